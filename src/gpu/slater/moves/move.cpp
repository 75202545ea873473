// Single-row moves: committing one proposal, making the next and committing that, in one launch. A matrix has one
// group or, where that would leave processors idle, several *parts* that share its columns. The part that ends last
// does the rest, and only that one changes anything but its own columns.
#include "gpu/slater/guard/tend.hpp"
#include "gpu/slater/moves/short_move.hpp"
#include "gpu/slater/moves/window.hpp"

namespace fdet {
namespace {

// A move is a short chain of trips to memory, and of instructions that one sub-group takes in turn. The first trip
// brings all that depends on no other read, and the next the window's rows, which do not wait for the core.
template <class T, bool Lean> class Move {
  using Wide = DoubleOf<T>;
  using Piece = typename Window<T, Lean>::Piece;

public:
  static constexpr int threads = FDET_MOVE_THREADS, registers = Lean ? 64 : 128;

  static FDET_DEVICE void run(const Group &group, const fdet_moving &moving) {
    if (moving.is_short && ShortMove<T, Lean>(group, moving, matrix_of(group, moving)).run(goes_backwards(moving)))
      return;
    Move self(group, moving);
    auto &window = self.window;
    const int start = part_of(group, moving) * group.threads();
    const int listed = window.rows()[lesser(group.thread() % width, moving.walkers.delay - 1)];
    Arrears arrears = self.arrears();
    const Offer<T> former = window.offer(group, moving.before);
    int row = -1;
    const Columns columns = self.fetch(start + group.thread(), row);

    const Ruling ruling = window.judge(group, moving.before, former, moving.serial);
    const int taken = ruling.verdict == Verdict::apply ? former.proposal.slot : -1;
    const int slots = greater(window.size, taken + 1);
    self.list_rows(listed, taken, former.proposal.row, slots);
    self.stream(columns, start, moving.parts * group.threads(), is_stored(ruling.verdict) ? former.proposal.row : -1,
                slots);
    if (Lean) arrears = self.arrears();
    if (!self.join_parts(slots)) return;

    const int slot = self.slot_of(row, slots);
    window.template pass<true, true>(arrears.piece, taken, arrears.ratio, slot);
    const bool interrupted = moving.before.given && self.commit(moving.before, ruling, former.proposal, arrears);
    fdet_duty duty = duty_after(ruling);
    if (interrupted || self.finish(row, slot, duty)) resume(group, moving, duty, interrupted);
  }

private:
  // What applying a move reads. A lean thread has no room for it until the rows have passed.
  struct Arrears {
    Piece piece;
    Wide ratio, sign;
    double logarithm;
  };

  // One packet each of the former candidate, the new one, and the row of the dual that would enter the window.
  struct Columns {
    Packet<T> former, candidate, entering;
  };

  // Alternate moves go through the window in opposite orders, and so start with what the cache still holds.
  static FDET_DEVICE bool goes_backwards(const fdet_moving &moving) { return static_cast<int>(moving.serial) & 1; }
  static FDET_DEVICE bool is_whole(const fdet_moving &moving) { return Lean || moving.parts == 1; }
  static FDET_DEVICE int part_of(const Group &group, const fdet_moving &moving) {
    return is_whole(moving) ? 0 : group.index() & (moving.parts - 1);
  }
  static FDET_DEVICE uint32_t matrix_of(const Group &group, const fdet_moving &moving) {
    return Lean ? group.index() : group.index() >> moving.part_bits;
  }

  FDET_DEVICE Move(const Group &whole, const fdet_moving &given)
      : group(whole), moving(given), state(given.walkers),
        window(whole, given.walkers, matrix_of(whole, given), given.depth) {}

  // The guard's turn, which empties the window, and then what it has interrupted. Starting afresh here spares the usual
  // path from keeping its registers through a call.
  static FDET_RARE_END void resume(const Group group, const fdet_moving &moving, fdet_duty duty, bool interrupted) {
    FDET_NO_UNROLL
    for (bool due = true; due; interrupted = false) {
      tend(group, Walker<T>(moving.walkers, matrix_of(group, moving)), duty, moving.band, true);
      if (!interrupted) return;
      Move self(group, moving);
      int row = -1;
      self.stream(self.fetch(group.thread(), row), 0, group.threads(), -1, 0);
      self.window.add_up(0);
      due = self.finish(row, 0, duty);
    }
  }

  FDET_DEVICE bool proposes() const { return static_cast<int>(moving.values.rows) > 0; }

  FDET_DEVICE Arrears arrears() const {
    return {window.first_piece(), window.terms()[2 * state.delay], load_sign<Wide>(state.determinants.sign, window.w),
            state.determinants.logabsdet[window.w]};
  }

  // Also finds the proposal's row.
  FDET_DEVICE Columns fetch(int j, int &row) const {
    const unsigned at = j;
    Columns columns{};
    if (j < window.packets) columns.former = packets_of(window.candidate())[at];
    if (!proposes()) return columns;
    const auto values = Matrix<T>(moving.values, window.w).from(0, at * Packet<T>::size);
    FDET_UNROLL
    for (int e = 0; e < Packet<T>::size; e++)
      if (j * Packet<T>::size + e < state.n) columns.candidate.item[e] = values.get(0, e);
    row = window.row_of(moving.row);
    if (j < window.packets)
      columns.entering = packets_of(window.dual(0))[static_cast<unsigned>(greater(row, 0) * window.packets) + at];
    return columns;
  }

  // As Window::list_rows, once the row is in the slot `taken`. All sub-groups write the same, and so need no barrier.
  FDET_DEVICE void list_rows(int listed, int taken, int row, int slots) const {
    const int lane = group.thread() % width, first = group.shuffle(taken == 0 ? row : listed, 0);
    FDET_NO_UNROLL
    for (int s = lane; s < room_for(slots); s += width) {
      if (s > lane && s < slots) listed = window.rows()[s];
      window.slot_rows[s] = s == taken ? row : s < slots ? listed : first;
    }
    group.sub_barrier();
  }

  FDET_DEVICE int slot_of(int row, int slots) const { return window.slot_among(window.slot_rows, slots, row); }

  // Takes the packets from `start`, a group's worth every `step`. It stores the former candidate as row `stored`, if
  // that is one, keeps the new candidate in its place, and finds the sums of that for a window of `slots`.
  FDET_DEVICE void stream(Columns columns, int start, int step, int stored, int slots) const {
    FDET_NO_UNROLL
    for (int first = start;;) {
      const int j = first + group.thread();
      const bool inside = j < window.packets;
      if (stored >= 0 && inside)
        packets_of(window.matrix(0))[static_cast<unsigned>(stored * window.packets + j)] = columns.former;
      if (proposes()) {
        window.meet(j, columns.candidate, columns.entering, slots, first != start, goes_backwards(moving));
        Portion<T> own{};
        if (inside) {
          packets_of(window.candidate())[j] = columns.candidate;
          own.overlap = dot_add(columns.candidate, columns.entering, T{});
          FDET_UNROLL
          for (int e = 0; e < Packet<T>::size; e++)
            own.cancellation += magnitude(columns.candidate.item[e]) * magnitude(columns.entering.item[e]);
        }
        window.enter(own, first != start);
      }
      first += step;
      if (first >= window.packets) return;
      int row = 0;
      columns = fetch(first + group.thread(), row);
    }
  }

  // Adds up the sums of the sub-groups, and in a fixed order those of the parts, which pass through the spare rows.
  // Returns whether this group goes on, after a barrier.
  FDET_DEVICE bool join_parts(int slots) const {
    if (is_whole(moving)) {
      window.add_up(slots);
      return true;
    }
    T *const shares = window.spare(0, 0);
    int32_t *const arrivals = state.arrivals + window.w;
    const int length = sums_for(slots), part = part_of(group, moving);
    group.barrier();
    window.each_total(slots, [&](int i, T sum) { shares[part * length + i] = sum; });
    group.barrier();
    if (!group.barrier_any(group.thread() == 0 && port::arrive(arrivals) == moving.parts - 1)) return false;
    if (group.thread() == 0) *arrivals = 0;
    FDET_NO_UNROLL
    for (int i = group.thread(); i < length; i += group.threads()) {
      T sum{};
      FDET_UNROLL_4
      for (int other = 0; other < moving.parts; other++) sum = sum + shares[other * length + i];
      window.sums[i] = sum;
    }
    group.barrier();
    return true;
  }

  // The books of a move whose row is stored, and in the core. Returns whether the guard must have its turn now.
  FDET_DEVICE bool commit(const fdet_decision &decision, const Ruling &ruling, const fdet_proposal &proposal,
                          const Arrears &arrears) const {
    const Verdict verdict = ruling.verdict;
    if (verdict == Verdict::apply && group.thread() == 0) window.note_absorbed(proposal.row, proposal.slot);
    window.commit(group, decision, ruling, proposal.row, convert<T>(arrears.ratio),
                  [&] { window.scale_determinant(arrears.sign, arrears.logarithm, arrears.ratio); });
    return verdict == Verdict::renew || verdict == Verdict::void_proposal ||
           (verdict == Verdict::apply && ruling.urgent);
  }

  // Ends the proposal, and commits it if asked. Returns whether the guard must then have its turn, and for what.
  FDET_DEVICE bool finish(int row, int slot, fdet_duty &duty) {
    if (!proposes()) return false;
    group.barrier();
    if (group.thread() < width) propose(row, slot);
    const int vectors = static_cast<int>(moving.ratios.columns);
    if (vectors <= 1 && !moving.after.given) return false;
    group.barrier();
    if (vectors > 1) write_other_ratios(row, slot, vectors);
    return moving.after.given && commit_at_once(duty);
  }

  // For the first sub-group.
  FDET_DEVICE void propose(int row, int slot) const {
    const Wide ratio = row >= 0 ? window.store_terms(slot, [](Wide, Wide) {}) : not_a_number<Wide>();
    if (group.thread() != 0) return;
    if (static_cast<int>(moving.ratios.columns) > 0) Matrix<T>(moving.ratios, window.w).set(0, 0, convert<T>(ratio));
    window.proposal() = {row, slot, moving.serial + 1, window.cancellation()};
    window.terms()[2 * state.delay] = ratio;
    if (row < 0) window.flag(FDET_INFO_BAD_INDEX);
  }

  FDET_DEVICE void write_other_ratios(int row, int slot, int vectors) const {
    const Matrix<T> ratios(moving.ratios, window.w);
    if (row >= 0) {
      return window.write_ratios(slot == window.size ? window.dual(row) : nullptr, window.work_row(),
                                 Matrix<T>(moving.values, window.w), 1, vectors, ratios);
    }
    FDET_NO_UNROLL
    for (int v = 1 + group.thread(); v < vectors; v += group.threads()) ratios.set(0, v, not_a_number<T>());
  }

  FDET_DEVICE bool commit_at_once(fdet_duty &duty) {
    const Arrears due = arrears();
    const Offer<T> offer = window.offer(group, moving.after);
    const Ruling ruling = window.judge(group, moving.after, offer, offer.proposal.serial);
    group.barrier();
    if (is_stored(ruling.verdict))
      copy_row(window.matrix(offer.proposal.row), window.candidate(), state.leading, group.thread(), group.threads());
    if (ruling.verdict == Verdict::apply)
      window.template pass<true, false>(due.piece, offer.proposal.slot, due.ratio, 0);
    duty = duty_after(ruling);
    return commit(moving.after, ruling, offer.proposal, due);
  }

  const Group &group;
  const fdet_moving &moving;
  const fdet_walkers &state;
  Window<T, Lean> window;
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_move(fdet_port *port, const fdet_moving *moving, int32_t threads) {
  using namespace fdet;
  fdet_moving own = *moving;
  own.is_short = is_short(own);
  if (own.is_short) own.depth = static_cast<int32_t>(fdet_max(own.depth, short_window)); // for its scratch memory
  const int64_t groups = own.walkers.count * own.parts;
  // Lean, unless all threads can run at once without.
  if (own.parts == 1 && groups * threads > int64_t{FDET_MOVE_THREADS} * port->limits.processors)
    return launch_on_windows<Move, true>(port, groups, threads, own, own);
  return launch_on_windows<Move, false>(port, groups, threads, own, own);
}
