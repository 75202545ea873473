// The window of one matrix, worked on by one group. The long rows stay in device memory, and a thread keeps to the same
// columns of all of them; the vectors with an entry to a slot live in scratch memory.
#pragma once

#include "gpu/slater/walker.hpp"

namespace fdet {

// Room for one sub-group's sums: the entering overlap and its cancellation, and then an overlap and a crossing for each
// slot.
FDET_INLINE int sums_for(int slots) { return 2 * slots + 2; }

FDET_INLINE int room_for(int slots) { return (slots + 7) & ~7; } // in whole rounds

// One thread's share of a candidate's overlap with the entering row, and of the cancellation in it.
template <class T> struct Portion {
  T overlap;
  RealOf<T> cancellation;
};

// With `Lean`, fewer reads are under way at once, so that a thread needs half the registers.
template <class T, bool Lean, bool Borrowed = false> class Window : public Walker<T, Borrowed> {
  static constexpr int together = (sizeof(T) > 8 ? 2 : 4) * (Lean ? 1 : 2);
  static constexpr int broad = width / 4, each = Lean ? 2 : 4; // a sub-group's columns of the core; a lane's rows
  using Wide = DoubleOf<T>;

public:
  // A lane's entries of one column of the core, and what the live proposal has for their rows and that column.
  struct Piece {
    Wide entries[each], reaches[each], weight;
  };

  // `depth` is the most slots that the launch can meet or make.
  static size_t scratch_bytes(int depth, int sub_groups) {
    return room_for(depth) * (sizeof(int) + (sub_groups + 1) * sizeof(Wide)) +
           size_t(sub_groups) * sums_for(depth) * sizeof(T);
  }

  FDET_DEVICE Window(const Group &whole, const fdet_walkers &of, int64_t index, int most)
      : Walker<T, Borrowed>(of, index), group(whole), depth(most),
        packets(static_cast<unsigned>(of.leading) / Packet<T>::size), slot_rows(static_cast<int *>(whole.scratch())),
        weights(reinterpret_cast<Wide *>(slot_rows + room_for(most))), reaches(weights + room_for(most)),
        sums(reinterpret_cast<T *>(reaches + whole.threads() / width * room_for(most))), outside(this->banded()),
        size(this->pending() - outside) {}

  // Fills `slot_rows` with list[s], to the end of a round with any of those. A barrier must follow.
  FDET_DEVICE void list_rows(const int32_t *list) const {
    for (int s = group.thread(); s < room_for(size); s += group.threads()) slot_rows[s] = list[s < size ? s : 0];
  }

  // The slot of a row, which is `size` if the row is not in the window.
  FDET_DEVICE int slot_of(int row) const { return slot_among(slot_rows, size, row); }
  FDET_DEVICE int slot_among(const int *list, int slots, int row) const {
    uint32_t found = 0;
    FDET_NO_UNROLL
    for (int s = group.thread() % width; s < slots; s += width) found = list[s] == row ? s + 1 : found;
    found = group.sub_max(found);
    return found ? static_cast<int>(found) - 1 : slots;
  }

  // For the whole sub-group, with each lane's packet j of both rows: adds to its sums each stale row's overlap with the
  // candidate, and each new row's crossing with the row of the dual that would enter. `add_up` must follow.
  FDET_DEVICE void meet(int j, const Packet<T> &candidate, const Packet<T> &entering, int slots, bool adds,
                        bool backwards) const {
    constexpr int run = width / (2 * together);
    const int lane = group.thread() % width, rounds = static_cast<unsigned>(slots + together - 1) / together;
    const auto row_bytes = static_cast<uint32_t>(packets * sizeof(Packet<T>));
    const auto *const stale = reinterpret_cast<const char *>(packets_of(this->dual(0)) + j);
    const auto *const news = reinterpret_cast<const char *>(packets_of(this->matrix(0)) + j);
    FDET_NO_UNROLL
    for (int round = 0; round < rounds; round++) {
      const int first = (backwards ? rounds - 1 - round : round) * together;
      T parts[2 * together] = {};
      if (j < packets) {
        Packet<T> far[2 * together];
        FDET_UNROLL
        for (int u = 0; u < 2 * together; u++) {
          const uint64_t offset = uint64_t{static_cast<uint32_t>(slot_rows[first + u / 2])} * row_bytes;
          far[u] = *reinterpret_cast<const Packet<T> *>((u % 2 ? news : stale) + offset);
        }
        FDET_UNROLL
        for (int u = 0; u < 2 * together; u++) parts[u] = dot_add(far[u], u % 2 ? entering : candidate, T{});
      }
      const T sum = sum_each(group, parts);
      if (const int at = 2 * first + lane / run; lane % run == 0 && at < 2 * slots) put(2 + at, sum, adds);
    }
  }

  // Finds those sums of two padded rows, for some slots. Ends with a barrier.
  FDET_DEVICE void cross(T *candidate, T *entering, int slots) const {
    FDET_NO_UNROLL
    for (int first = 0; first < packets; first += group.threads()) {
      const int j = first + group.thread(), at = lesser(j, packets - 1);
      const Packet<T> near[2] = {packets_of(candidate)[at], packets_of(entering)[at]};
      meet(j, near[0], near[1], slots, first > 0, false);
    }
    enter({});
    add_up(slots);
  }

  FDET_DEVICE T *own_sums() const { return sums + group.thread() / width * sums_for(depth); }

  FDET_DEVICE void put(int place, T sum, bool adds) const { own_sums()[place] = adds ? own_sums()[place] + sum : sum; }

  FDET_DEVICE void enter(Portion<T> own, bool adds = false) const {
    const int lane = group.thread() % width;
    T shares[2] = {own.overlap, make<T>(own.cancellation)};
    const T whole = sum_each(group, shares);
    if (lane % (width / 2) == 0) put(lane / (width / 2), whole, adds);
  }

  // After a barrier: hands use(place, sum) the total of the sub-groups' sums for some slots.
  template <class Use> FDET_DEVICE void each_total(int slots, Use use) const {
    const int sub_groups = group.threads() / width, stride = sums_for(depth);
    FDET_NO_UNROLL
    for (int i = group.thread(); i < sums_for(slots); i += group.threads()) {
      T sum = sums[i];
      FDET_UNROLL_4
      for (int other = 1; other < sub_groups; other++) sum = sum + sums[other * stride + i];
      use(i, sum);
    }
  }

  // Adds the other sub-groups' sums to the first one's. Ends with a barrier.
  FDET_DEVICE void add_up(int slots) const {
    group.barrier();
    if (group.threads() == width) return;
    each_total(slots, [&](int i, T sum) { sums[i] = sum; });
    group.barrier();
  }

  FDET_DEVICE float cancellation() const { return static_cast<float>(real(sums[1])); }
  FDET_DEVICE Wide overlap(int slot) const { return convert<Wide>(sums[slot < size ? 2 + 2 * slot : 0]); }
  FDET_DEVICE Wide crossing(int slot) const { return convert<Wide>(sums[3 + 2 * slot]); }

  // The piece that this lane takes first, or from some row and column on. Past the window it holds anything.
  FDET_DEVICE Piece first_piece() const { return piece_at(0, group.thread() / width * broad); }
  FDET_DEVICE Piece piece_at(int top, int left) const {
    const unsigned delay = this->state.delay, last = lesser<unsigned>(depth, delay) - 1;
    const unsigned t = lesser<unsigned>(left + group.thread() % broad, last);
    Piece piece;
    piece.weight = this->terms()[t];
    FDET_UNROLL
    for (int e = 0; e < each; e++) {
      const unsigned s = lesser<unsigned>(row_in_piece(top, e), last);
      piece.entries[e] = this->core(0)[s * delay + t];
      piece.reaches[e] = this->terms()[delay + s];
    }
    return piece;
  }

  // One pass over the core. With `Absorbs`, it takes in the live proposal, if `taken` is its slot and not -1. With
  // `Weighs`, it starts on the terms of a move at the slot `next`, from the sums: `end_weighing` may follow, after a
  // barrier. The *weights* are those of the stale rows in that slot's true row, and the *reaches* are the products of
  // the candidate with the window's true rows.
  template <bool Absorbs, bool Weighs> FDET_DEVICE void pass(Piece piece, int taken, Wide ratio, int next) {
    const int before = size, own = group.thread() / width;
    const bool absorbs = Absorbs && taken >= 0;
    if (absorbs) size = greater(size, taken + 1);
    if (own * broad >= size) return;
    const Wide inverse = absorbs ? Divisor<Wide>::of(ratio).reciprocal() : Wide{};
    FDET_NO_UNROLL
    for (int left = own * broad; left < size; left += group.threads() / width * broad) {
      const int t = left + group.thread() % broad;
      const Wide overlap = Weighs ? convert<Wide>(sums[2 + 2 * lesser(t, size - 1)]) : Wide{};
      Wide weight{};
      if (left > own * broad) piece = piece_at(0, left);
      FDET_NO_UNROLL
      for (int top = 0; top < size; top += 4 * each) {
        const Piece now = piece;
        if (top + 4 * each < size) piece = piece_at(top + 4 * each, left);
        const Wide scale = now.weight * inverse;
        Wide parts[each];
        FDET_UNROLL
        for (int e = 0; e < each; e++) {
          const int s = row_in_piece(top, e);
          Wide entry = now.entries[e];
          if (absorbs) {
            entry = choose(s == taken, scale, multiply_add(-now.reaches[e], scale, choose(t < before, entry, Wide{})));
            if (s < size && t < size) this->core(0)[static_cast<unsigned>(s * this->state.delay + t)] = entry;
          }
          if constexpr (Weighs) {
            const Wide factor = choose(next < size, make<Wide>(s == next), -crossing(lesser(s, size - 1)));
            weight = choose(s < size, multiply_add(factor, entry, weight), weight);
            parts[e] = choose(t < size, entry * overlap, Wide{});
          }
        }
        if constexpr (Weighs) {
          const Wide sum = sum_each<broad>(group, parts);
          const int s = row_in_piece(top, group.thread() % broad / (broad / each));
          Wide *const share = reaches + own * room_for(depth) + s;
          if (group.thread() % (broad / each) == 0 && s < size) *share = left > own * broad ? *share + sum : sum;
        }
      }
      if constexpr (Weighs) {
        weight = weight + shuffle_xor(group, weight, broad);
        weight = weight + shuffle_xor(group, weight, 2 * broad);
        if (group.thread() % width < broad && t < size) weights[t] = weight;
      }
    }
  }

  // For the first sub-group. Hands use(slot, weight, reach) the terms of each slot, the move's own among them.
  template <class Use> FDET_DEVICE void end_weighing(int next, Use use) const {
    const int shares = lesser(group.threads() / width, (size + broad - 1) / broad);
    FDET_NO_UNROLL
    for (int s = group.thread(); s < greater(size, next + 1); s += width) {
      Wide reach{};
      FDET_UNROLL_4
      for (int share = 0; share < (s < size ? shares : 0); share++)
        reach = reach + reaches[share * room_for(depth) + s];
      use(s, choose(s < size, weights[s], make<Wide>(1)), reach);
    }
  }

  // Likewise, for a proposal: stores its terms, and returns its ratio. Hands use(weight, overlap) this lane's terms.
  template <class Use> FDET_DEVICE Wide store_terms(int next, Use use) const {
    Wide sum{};
    end_weighing(next, [&](int s, Wide weight, Wide reach) {
      this->terms()[s] = weight;
      this->terms()[this->state.delay + s] = reach;
      sum = multiply_add(weight, overlap(s), sum);
      use(weight, overlap(s));
    });
    return sum_over(group, sum, width);
  }

  // Finds the weights of a slot's true row, from the sums. Ends with a barrier.
  FDET_DEVICE void weigh(int slot) {
    pass<false, true>(first_piece(), -1, {}, slot);
    group.barrier();
  }

  // Hands use(column, entry) each entry of the weighted sum of the stale rows and, if there is one, the entering row.
  template <class Use> FDET_DEVICE void each_of_true_row(const T *entering, Use use) const {
    for (int j = group.thread(); j < this->state.n; j += group.threads()) {
      T sum = entering ? entering[j] : T{};
      FDET_UNROLL_4
      for (int s = 0; s < size; s++) sum = multiply_add(convert<T>(weights[s]), this->dual(slot_rows[s])[j], sum);
      use(j, sum);
    }
  }

  // The ratios of vectors `first` and up, by way of the true row, which `line` has room for.
  FDET_DEVICE void write_ratios(const T *entering, T *line, const Matrix<T> &values, int first, int vectors,
                                const Matrix<T> &ratios) const {
    each_of_true_row(entering, [&](int j, T entry) { line[j] = entry; });
    group.barrier();
    write_products(line, values, first, vectors, ratios);
  }

  FDET_DEVICE void write_products(const T *line, const Matrix<T> &values, int first, int vectors,
                                  const Matrix<T> &ratios) const {
    int lanes = width;
    while (lanes > 8 && lanes * (vectors - first) > group.threads()) lanes /= 2;
    const int lane = group.thread() & (lanes - 1), run = group.thread() / lanes;
    for (; first < vectors; first += group.threads() / lanes) {
      const int v = lesser(first + run, vectors - 1);
      T sum{};
      FDET_UNROLL_4
      for (int j = lane; j < this->state.n; j += lanes) sum = multiply_add(line[j], values.get(v, j), sum);
      sum = sum_over(group, sum, lanes);
      if (first + run < vectors && lane == 0) ratios.set(0, v, sum);
    }
  }

  // For one thread, once a pass has taken in the proposal at this slot.
  FDET_DEVICE void note_absorbed(int row, int slot) const {
    this->rows()[slot] = row;
    this->pending() = outside + size;
  }

  const Group &group;
  const int depth, packets;
  int *const slot_rows;
  Wide *const weights, *const reaches; // each sub-group has its share of the reaches
  T *const sums;
  int outside, size; // the pending rows that are banded, and those in the window

private:
  FDET_DEVICE int row_in_piece(int top, int entry) const { return top + group.thread() % width / broad * each + entry; }
};

// `basis` is the arguments, or their part that has the walkers and the depth.
template <template <class, bool> class Kernel, bool Lean, class Basis, class Arguments>
fdet_status launch_on_windows(fdet_port *port, int64_t groups, int threads, const Basis &basis,
                              const Arguments &arguments) {
  return by_type(port, basis.walkers.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    constexpr size_t most_bytes = size_t{48} << 10;
    while (Window<T, Lean>::scratch_bytes(basis.depth, threads / width) > most_bytes) threads -= port::widest;
    return port::launch<Kernel<T, Lean>>(port, groups, threads,
                                         Window<T, Lean>::scratch_bytes(basis.depth, threads / width), arguments);
  });
}

} // namespace fdet
