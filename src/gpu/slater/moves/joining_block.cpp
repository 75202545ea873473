// A block of rows that joins the window, with a group to each matrix. Each row is weighed as a single move's is. The
// table of their true rows' products with the new ones then takes the place of the ratio.
#include "gpu/slater/moves/window.hpp"

namespace fdet {
namespace {

// What a block's proposal leaves of one matrix. For each of its rows there are three vectors, with an entry to a slot.
template <class T> class BlockTerms {
  using Wide = DoubleOf<T>;

public:
  FDET_DEVICE BlockTerms(const fdet_block_move &move, int64_t w)
      : k(static_cast<int>(move.values.rows)), lines(move.lines + w * k), slots(move.slots + w * k),
        table(move.core, w), length(move.walkers.delay), vectors(static_cast<Wide *>(move.terms) + w * 3 * k * length) {
  }

  FDET_DEVICE Wide *weights(int j) const { return vectors + j * length; }
  FDET_DEVICE Wide *reaches(int j) const { return vectors + (k + j) * length; }
  FDET_DEVICE Wide *overlaps(int j) const { return vectors + (2 * k + j) * length; }

  const int k;
  const int32_t *const lines;
  int32_t *const slots;
  const Matrix<Wide> table;

private:
  const int length;
  Wide *const vectors;
};

template <class T, bool Lean> struct WeighBlock {
  static constexpr int threads = FDET_MOVE_THREADS, registers = 64;
  using Wide = DoubleOf<T>;

  static FDET_DEVICE void run(const Group &group, const fdet_block_move &move) {
    Window<T, Lean> window(group, move.walkers, group.index(), move.depth);
    const BlockTerms<T> terms(move, window.w);
    const bool sound = window.proposal().row >= 0;
    for (int j = group.thread(); j < terms.k; j += group.threads())
      for (int c = move.walkers.n; c < move.walkers.leading; c++) candidate_of(move, window.w, j)[c] = T{};
    const int grown = sound ? find_slots(window, terms) : 0;
    FDET_NO_UNROLL
    for (int j = 0; j < terms.k && sound; j++) weigh(window, move, terms, j, grown);
    for (int at = group.thread(); at < terms.k * terms.k; at += group.threads()) {
      const int i = at / terms.k, j = at % terms.k;
      Wide sum = sound ? Wide{} : not_a_number<Wide>();
      FDET_UNROLL_4
      for (int t = 0; t < grown; t++) sum = multiply_add(terms.weights(i)[t], terms.overlaps(j)[t], sum);
      terms.table.set(i, j, sum);
    }
  }

  static FDET_DEVICE T *candidate_of(const fdet_block_move &move, int64_t w, int j) {
    return static_cast<T *>(move.values.data) + w * move.values.stride + j * move.values.row_stride;
  }

  // Returns the size of the window with the block in it. Ends with a barrier.
  static FDET_DEVICE int find_slots(const Window<T, Lean> &window, const BlockTerms<T> &terms) {
    const Group &group = window.group;
    for (int s = group.thread(); s < room_for(window.depth); s += group.threads())
      window.slot_rows[s] = s < window.size ? window.rows()[s] : terms.lines[0];
    group.barrier();
    int grown = window.size;
    FDET_NO_UNROLL
    for (int j = 0; j < terms.k; j++) {
      const int found = window.slot_of(terms.lines[j]), slot = found < window.size ? found : grown++;
      if (group.thread() != 0) continue;
      terms.slots[j] = slot;
      if (slot >= window.size) window.slot_rows[slot] = terms.lines[j];
    }
    group.barrier();
    return grown;
  }

  // Ends with a barrier.
  static FDET_DEVICE void weigh(Window<T, Lean> &window, const fdet_block_move &move, const BlockTerms<T> &terms, int j,
                                int grown) {
    const Group &group = window.group;
    const int slot = terms.slots[j], next = lesser(slot, window.size);
    window.cross(candidate_of(move, window.w, j), window.dual(terms.lines[j]), grown);
    window.template pass<false, true>(window.first_piece(), -1, {}, next);
    group.barrier();
    if (group.thread() < width) {
      window.end_weighing(next, [&](int s, Wide weight, Wide reach) {
        terms.weights(j)[s] = weight;
        terms.reaches(j)[s] = reach;
      });
      for (int s = group.thread(); s < grown; s += width) {
        if (s >= window.size) terms.weights(j)[s] = make<Wide>(s == slot);
        terms.overlaps(j)[s] = convert<Wide>(window.sums[2 + 2 * s]);
      }
    }
    group.barrier();
  }
};

// The table is now inverted. The block's rows of the core, which take the overlaps' place, correct the others.
template <class T> struct AbsorbBlock {
  static constexpr int threads = 128, registers = 64;
  using Wide = DoubleOf<T>;

  static FDET_DEVICE void run(const Group &group, const fdet_block_move &move) {
    const Walker<T> walker(move.walkers, group.index());
    if (static_cast<Verdict>(move.walkers.marks[walker.w]) != Verdict::apply) return;
    const BlockTerms<T> terms(move, walker.w);
    const int size = walker.pending() - walker.banded();
    int grown = size;
    for (int j = 0; j < terms.k; j++) grown = greater(grown, terms.slots[j] + 1);
    for (int at = group.thread(); at < terms.k * grown; at += threads) {
      const int i = at / grown, t = at % grown;
      Wide sum{};
      for (int j = 0; j < terms.k; j++) sum = multiply_add(terms.table.get(i, j), terms.weights(j)[t], sum);
      terms.overlaps(i)[t] = sum;
    }
    group.barrier();
    for (int at = group.thread(); at < grown * grown; at += threads) {
      const int s = at / grown, t = at % grown;
      Wide entry = s < size && t < size ? walker.core(s)[t] : Wide{};
      int own = -1;
      for (int j = 0; j < terms.k; j++) {
        if (s < size) entry = multiply_add(-terms.reaches(j)[s], terms.overlaps(j)[t], entry);
        own = terms.slots[j] == s ? j : own;
      }
      walker.core(s)[t] = own < 0 ? entry : terms.overlaps(own)[t];
    }
    for (int j = group.thread(); j < terms.k; j += threads) walker.rows()[terms.slots[j]] = terms.lines[j];
    if (group.thread() == 0) walker.pending() = walker.banded() + grown;
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_weigh_block(fdet_port *port, const fdet_block_move *move, int32_t threads) {
  return fdet::launch_on_windows<fdet::WeighBlock, true>(port, move->walkers.count, threads, *move, *move);
}

fdet_status fdet_launch_absorb_block(fdet_port *port, const fdet_block_move *move) {
  return fdet::launch_typed<fdet::AbsorbBlock>(port, move->walkers.type, move->walkers.count, *move);
}
