// The usual move: a short window, one ratio, and a former proposal that is rejected or that the guard lets pass. Such a
// move waits on its own instructions more than on memory, so here the sizes are constants and the core stays in the
// registers of one sub-group. Its steps, and what it leaves, are those of Window.
#pragma once

#include "gpu/slater/walker.hpp"

namespace fdet {

constexpr int short_window = 16, shortest_window = 8;

// Whether a launch may have such moves. A core is read in whole tiles, and a matrix's bytes are counted in 32 bits.
inline bool is_short(const fdet_moving &moving) {
  const fdet_walkers &state = moving.walkers;
  return state.delay >= shortest_window && moving.parts == 1 && !moving.after.given && moving.ratios.columns <= 1 &&
         (moving.values.rows == 0 || moving.values.column_stride == 1) &&
         int64_t{state.n} * state.leading * fdet_scalar_bytes(state.type) <= INT32_MAX;
}

template <class T, bool Lean> class ShortMove {
  static constexpr int together = (sizeof(T) > 8 ? 2 : 4) * (Lean ? 1 : 2);
  using Wide = DoubleOf<T>;

public:
  // A sub-group's sums, in scratch memory: as in Window.
  using Sums = T[2 + 2 * short_window];

  FDET_DEVICE ShortMove(const Group &whole, const fdet_moving &given, uint32_t index)
      : group(whole), moving(given), state(given.walkers), walker(given.walkers, index), w(index),
        lane(whole.thread() % width), sums(static_cast<Sums *>(whole.scratch())) {}

  // Returns false, and has changed nothing, if the move is not of this kind.
  FDET_DEVICE bool run(bool backwards) {
    const int packets = static_cast<unsigned>(state.leading) / Packet<T>::size;
    int listed = at<int32_t>(state.rows, state.delay)[lesser<unsigned>(lane, state.delay - 1)];
    const int pending = walker.pending();
    outside = walker.banded();
    const Offer<T> offer = walker.offer(group, moving.before);
    Packet<T> former = packet(state.candidate, 1, lesser(group.thread(), packets - 1));
    const int row = moving.values.rows > 0 ? walker.row_of(moving.row) : -1;

    const Ruling ruling = walker.judge(group, moving.before, offer, moving.serial);
    const bool applies = ruling.verdict == Verdict::apply;
    if (applies ? ruling.urgent : ruling.verdict != Verdict::keep) return false;
    if (moving.values.rows > 0 && row < 0) return false;
    before = pending - outside;
    taken = applies ? offer.proposal.slot : -1;
    taken_row = offer.proposal.row;
    patience = ruling.patience;
    size = greater(before, taken + 1);
    if (size > (state.delay < short_window ? shortest_window : short_window)) return false;
    listed = lane == taken ? taken_row : listed;
    const int any_listed = group.shuffle(listed, 0);
    listed = lane < size ? listed : any_listed;

    Portion own{};
    FDET_NO_UNROLL
    for (int j = group.thread(); j - group.thread() < packets; j += group.threads()) {
      if (applies && j < packets) {
        if (j >= group.threads()) former = packet(state.candidate, 1, j);
        packet(state.matrix, state.n, taken_row * packets + j) = former;
      }
      if (row >= 0) meet(j, packets, row, listed, backwards, own);
    }
    const uint32_t found = group.sub_max(lane < size && listed == row ? lane + 1 : 0);
    const int slot = found ? static_cast<int>(found) - 1 : size;
    if (size <= shortest_window)
      finish<shortest_window>(row, slot, own);
    else
      finish<short_window>(row, slot, own);
    return true;
  }

private:
  struct Portion {
    T overlap;
    RealOf<T> cancellation;
  };

  template <class Item> FDET_DEVICE Item *at(void *array, uint32_t items) const {
    return reinterpret_cast<Item *>(static_cast<char *>(array) + uint64_t{w} * (items * uint32_t{sizeof(Item)}));
  }
  FDET_DEVICE Packet<T> &packet(void *array, uint32_t rows, uint32_t j) const {
    return packets_of(at<T>(array, rows * state.leading))[j];
  }

  // Takes packet j of the candidate, and of each row of the window.
  FDET_DEVICE void meet(int j, int packets, int row, int listed, bool backwards, Portion &own) const {
    constexpr int run = width / (2 * together);
    const bool inside = j < packets;
    const auto *const stale = reinterpret_cast<const char *>(&packet(state.dual, state.n, j));
    const auto *const news = reinterpret_cast<const char *>(&packet(state.matrix, state.n, j));
    const auto read = [&](const char *first, uint32_t i) {
      return *reinterpret_cast<const Packet<T> *>(first + uint64_t{i} * (state.leading * uint32_t{sizeof(T)}));
    };
    Packet<T> candidate{}, entering{};
    const RealOf<T> *const values = Matrix<T>(moving.values, w).address(0, 0) + j * Packet<RealOf<T>>::size;
    FDET_UNROLL
    for (int e = 0; e < Packet<T>::size; e++) {
      constexpr int parts = is_complex<T> ? 2 : 1;
      if (j * Packet<T>::size + e < state.n)
        candidate.item[e] = make<T>(values[e * parts], values[e * parts + parts - 1]);
    }
    if (inside) entering = read(stale, row);
    T *const mine = sums[group.thread() / width] + 2 + lane / run;
    const int step = backwards ? -together : together;
    FDET_NO_UNROLL
    for (int first = backwards ? (size - 1) & -together : 0; static_cast<unsigned>(first) < static_cast<unsigned>(size);
         first += step) {
      int rows[together];
      FDET_UNROLL
      for (int u = 0; u < together; u++) rows[u] = group.shuffle(listed, first + u);
      T parts[2 * together] = {};
      if (inside) {
        Packet<T> far[2 * together];
        FDET_UNROLL
        for (int u = 0; u < 2 * together; u++) far[u] = read(u % 2 ? news : stale, rows[u / 2]);
        FDET_UNROLL
        for (int u = 0; u < 2 * together; u++) parts[u] = dot_add(far[u], u % 2 ? entering : candidate, T{});
      }
      const T sum = sum_each(group, parts);
      if (lane % run == 0) mine[2 * first] = j >= group.threads() ? mine[2 * first] + sum : sum;
    }
    if (inside) packet(state.candidate, 1, j) = candidate;
    own.overlap = dot_add(candidate, entering, own.overlap);
    FDET_UNROLL
    for (int e = 0; e < Packet<T>::size; e++)
      own.cancellation += magnitude(candidate.item[e]) * magnitude(entering.item[e]);
  }

  // The first sub-group takes the core, of which a lane has `each` entries of one column, and the last keeps the books.
  template <int Slots> FDET_DEVICE void finish(int row, int slot, const Portion &own) const {
    constexpr int each = Slots * Slots / width;
    const unsigned t = lane % Slots, top = lane / Slots * each;
    Wide *const core = at<Wide>(state.core, state.delay * state.delay) + (top * state.delay + t);
    Wide *const terms = at<Wide>(state.terms, 2 * state.delay + 1);
    const bool first = group.thread() < width, last = group.thread() >= group.threads() - width;
    Wide entries[each] = {}, reaches[each] = {}, weight{};
    const Wide former = terms[2U * state.delay], sign = load_sign<Wide>(state.determinants.sign, w);
    const double logarithm = state.determinants.logabsdet[w];
    if (first) {
      FDET_UNROLL
      for (int e = 0; e < each; e++) {
        if (static_cast<int>(top) + e < before) entries[e] = core[static_cast<unsigned>(e * state.delay)];
        reaches[e] = (terms + (state.delay + top))[e];
      }
      weight = terms[t];
    }
    T shares[2] = {own.overlap, make<T>(own.cancellation)};
    const T share = sum_each(group, shares);
    if (lane % (width / 2) == 0) sums[group.thread() / width][lane / (width / 2)] = share;
    group.barrier();

    if (first) {
      if (taken >= 0) {
        weight = weight * Divisor<Wide>::of(former).reciprocal();
        FDET_UNROLL
        for (int e = 0; e < each; e++) {
          const int s = static_cast<int>(top) + e;
          const Wide entry = choose(static_cast<int>(t) < before, entries[e], Wide{});
          entries[e] = choose(s == taken, weight, multiply_add(-reaches[e], weight, entry));
          if (s < size) core[static_cast<unsigned>(e * state.delay)] = entries[e];
        }
      }
      if (row >= 0) propose<Slots>(row, slot, entries, terms);
    }
    if (!last || lane != 0 || !moving.before.given) return;
    fdet_mask_set(&moving.before.committed, w, taken >= 0);
    if (taken < 0) return;
    walker.guard().patience = patience;
    at<int32_t>(state.rows, state.delay)[static_cast<unsigned>(taken)] = taken_row;
    walker.pending() = outside + size;
    walker.scale_determinant(sign, logarithm, former);
  }

  // Entries past the window hold anything.
  template <int Slots, int Each> FDET_DEVICE void propose(int row, int slot, Wide (&entries)[Each], Wide *terms) const {
    T *const totals = sums[0];
    if (group.threads() > width) add_up();
    group.sub_barrier();
    const int t = lane % Slots, top = lane / Slots * Each, own = top + t / (Slots / Each);
    const Wide overlap = convert<Wide>(totals[2 + 2 * t]);
    Wide weight{};
    FDET_UNROLL
    for (int e = 0; e < Each; e++) {
      const Wide factor = choose(slot < size, make<Wide>(top + e == slot), -convert<Wide>(totals[3 + 2 * (top + e)]));
      weight = choose(top + e < size, multiply_add(factor, entries[e], weight), weight);
      entries[e] = choose(t < size, entries[e] * overlap, Wide{});
    }
    FDET_UNROLL
    for (int step = Slots; step < width; step *= 2) weight = weight + shuffle_xor(group, weight, step);
    const Wide reach = sum_each<Slots>(group, entries);
    Wide ratio = sum_over(group, choose(t < size, weight * overlap, Wide{}), Slots);
    Wide *const reaches = terms + state.delay;
    if (own < size && t % (Slots / Each) == 0) reaches[own] = reach;
    if (lane < size) terms[lane] = weight;
    if (lane != 0) return;
    if (slot == size) {
      ratio = ratio + convert<Wide>(totals[0]);
      terms[static_cast<unsigned>(size)] = make<Wide>(1);
      reaches[static_cast<unsigned>(size)] = Wide{};
    }
    reaches[state.delay] = ratio;
    walker.proposal() = {row, slot, moving.serial + 1, static_cast<float>(real(totals[1]))};
    if (moving.ratios.columns > 0) Matrix<T>(moving.ratios, w).set(0, 0, convert<T>(ratio));
  }

  FDET_DEVICE void add_up() const {
    FDET_NO_UNROLL
    for (int i = lane; i < 2 + 2 * size; i += width) {
      T sum = sums[0][i];
      FDET_UNROLL
      for (int other = 1; other < FDET_MOVE_THREADS / width; other++) {
        if (other % 4 == 0 && other * width >= group.threads()) break;
        if (other * width < group.threads()) sum = sum + sums[other][i];
      }
      sums[0][i] = sum;
    }
  }

  const Group &group;
  const fdet_moving &moving;
  const fdet_walkers &state;
  const Walker<T> walker;
  const uint32_t w;
  const int lane;
  Sums *const sums;
  int outside = 0, before = 0, size = 0;       // the banded rows, and the window's before and after the commit
  int taken = -1, taken_row = 0, patience = 0; // the slot and row that it applies, and what that leaves the guard
};

} // namespace fdet
