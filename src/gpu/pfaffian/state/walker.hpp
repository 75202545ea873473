// One walker of a Pfaffian state: its arrays, the rules of a commit, and the true rows of its dual.
#pragma once

#include "gpu/pfaffian/state/launches.h"
#include "gpu/primitives/lookahead.hpp"
#include "gpu/primitives/tile.hpp"
#include "gpu/slater/walker.hpp"

namespace fdet::pairs {

template <class T> struct Offer {
  fdet_proposal proposal;
  T ratio;
};

template <class T> class PairedWalker : public Walker<T> {
public:
  using Walker<T>::state, Walker<T>::w, Walker<T>::dual, Walker<T>::info, Walker<T>::guard;

  FDET_DEVICE PairedWalker(const fdet_pairs &of, int64_t index) : Walker<T>(of.walkers, index), pairs(of) {}

  FDET_DEVICE T *patches() const { return this->template part<T>(pairs.patches, fdet_patch_start(state.n + 7)); }
  FDET_DEVICE T &stored(int i, int j) const { return patches()[fdet_patch_place(i, j)]; }

  // A move's u is an even line of the window, and its v the next.
  FDET_DEVICE T *line(int d) const {
    return this->template part<T>(pairs.window, pairs.lines * pairs.padded) + d * pairs.padded;
  }
  FDET_DEVICE T *offered() const { return this->template part<T>(pairs.offered, pairs.padded); }
  FDET_DEVICE T *partials() const { return this->template part<T>(pairs.partials, pairs.layers * pairs.padded); }
  FDET_DEVICE T &ratio() const { return static_cast<T *>(pairs.ratios)[w]; }
  FDET_DEVICE uint32_t *stamps() const { return this->template part<uint32_t>(pairs.stamps, state.n + 1); }
  FDET_DEVICE int32_t *moved() const { return this->template part<int32_t>(pairs.moved, state.n); }
  FDET_DEVICE Offer<T> offer() const { return {this->proposal(), ratio()}; }

  // The sum over so many pending moves of v(j) * u's weight - u(j) * v's weight. Each line's is `step` past the last.
  FDET_DEVICE T correction(int j, int moves, const T *weight, int step) const {
    constexpr int together = sizeof(T) > 8 ? 2 : 4; // moves whose reads are under way at once
    const T *entry = line(0) + j;
    T added{}, taken_away{};
    FDET_NO_UNROLL
    for (; moves > 0; moves -= together) {
      T entries[2 * together] = {}, weights[2 * together] = {};
      FDET_UNROLL
      for (int d = 0; d < 2 * together; d++, entry += pairs.padded, weight += step) {
        FDET_IN_DEVICE_MEMORY(entry);
        if (d / 2 >= moves) continue;
        entries[d] = *entry;
        weights[d] = *weight;
      }
      FDET_UNROLL
      for (int d = 0; d < 2 * together; d += 2) {
        added = multiply_add(entries[d + 1], weights[d], added);
        taken_away = multiply_add(entries[d], weights[d + 1], taken_away);
      }
    }
    return added - taken_away;
  }

  // Entry (row, j) of the true dual.
  FDET_DEVICE T true_entry(int row, int j, int moves) const {
    const bool broken = fdet_is_broken(info());
    const T entry = stored(greater(row, j), lesser(row, j));
    const T change = correction(j, moves, line(0) + row, pairs.padded);
    return choose(j == row, T{}, choose(broken, not_a_number<T>(), choose(j < row, entry, -entry) - change));
  }

  FDET_DEVICE Ruling judge(const fdet_decision &decision, const Offer<T> &offer, uint64_t serial) const {
    const bool wanted = fdet_mask_at(&decision.mask, w);
    return ruling_if(wanted, offer.proposal, serial,
                     this->rule_on(offer.ratio, offer.proposal.cancellation, 1, decision.force));
  }

  // The books of a commit, for the whole group, after a barrier since the ruling.
  FDET_DEVICE void record(const Group &group, const Ruling &ruling, T ratio) const {
    if (ruling.verdict == Verdict::void_proposal) this->break_as(group, FDET_INFO_UNFLUSHED);
    if (group.thread() != 0) return;
    if (ruling.verdict == Verdict::refuse) flag(FDET_INFO_REFUSED);
    if (ruling.verdict != Verdict::apply) return;
    guard().patience = ruling.patience;
    this->multiply_determinant(ratio);
  }

  // The rest are for one thread. The note of a broken matrix tells whether it was skew, and so is kept.
  FDET_DEVICE void flag(int32_t code) const {
    if (fdet_is_regular(info())) info() = guard().noted = code;
  }
  FDET_DEVICE void stamp(int row) const { stamps()[row] = ++stamps()[state.n]; }

  const fdet_pairs &pairs;
};

FDET_DEVICE int64_t walker_at(const fdet_pairs &pairs, int turn) {
  return static_cast<uint32_t>(pairs.backwards ? pairs.walkers.count - 1 - turn : turn);
}

// The start of a group's scratch memory. The partial sums of a pass may follow.
template <class T> struct alignas(16) Boards {
  static constexpr int vectors = 4, sub_groups = FDET_PAIRS_THREADS / width;

  char of_elimination[FDET_SKEW_BOARD_BYTES];
  T weights[2 * FDET_PAIRS_LONGEST_WINDOW];
  T ratios[vectors][sub_groups];
  double couplings[sub_groups];
  float cancellations[sub_groups];

  static FDET_DEVICE Boards &of(const Group &group) { return *static_cast<Boards *>(group.scratch()); }
};

// A sum over the group: all post their parts, and after a barrier any may take the total.
template <class T> FDET_DEVICE void post(const Group &group, T part, T *board) {
  part = sum_over(group, part, width);
  if (group.thread() % width == 0) board[group.thread() / width] = part;
}
template <class T> FDET_DEVICE T total(const Group &group, const T *board) {
  T sum = board[0];
  FDET_NO_UNROLL
  for (int s = 1; s < group.threads() / width; s++) sum = sum + board[s];
  return sum;
}

// out(0, v) = the ratio at `row` of vector v, for v in [first, count). own(j) is the true row of the dual. Each round
// ends with a barrier.
template <class T, class Own>
FDET_DEVICE void write_ratios(const Group &group, int n, int row, Own own, const Matrix<T> &values, int64_t first,
                              int64_t count, const Matrix<T> &out) {
  constexpr int together = Boards<T>::vectors;
  Boards<T> &boards = Boards<T>::of(group);
  FDET_NO_UNROLL
  for (; first < count; first += together) {
    T sums[together] = {};
    FDET_NO_UNROLL
    for (int j = group.thread(); j < n; j += group.threads()) {
      T entries[together] = {};
      FDET_UNROLL
      for (int v = 0; v < together; v++)
        if (first + v < count && j != row) entries[v] = values.get(first + v, j);
      const T factor = own(j);
      FDET_UNROLL
      for (int v = 0; v < together; v++) sums[v] = multiply_add(factor, entries[v], sums[v]);
    }
    FDET_UNROLL
    for (int v = 0; v < together; v++)
      if (first + v < count) post(group, sums[v], boards.ratios[v]);
    group.barrier();
    if (const int v = group.thread(); v < together && first + v < count)
      out.set(0, first + v, total(group, boards.ratios[v]));
    group.barrier();
  }
}

template <class T> FDET_DEVICE void write_nans(const Group &group, int64_t count, const Matrix<T> &out) {
  FDET_NO_UNROLL
  for (int64_t v = group.thread(); v < count; v += group.threads()) out.set(0, v, not_a_number<T>());
}

// Launches Kernel<T>, with its boards and so many more scalars of scratch memory.
template <template <class> class Kernel, class Arguments>
fdet_status launch_on_pairs(fdet_port *port, const fdet_pairs &pairs, int64_t groups, int threads,
                            const Arguments &arguments, int64_t scalars = 0) {
  if (groups == 0) return FDET_OK;
  return by_type(port, pairs.walkers.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    return port::launch<Kernel<T>>(port, groups, threads, sizeof(Boards<T>) + scalars * sizeof(T), arguments);
  });
}

} // namespace fdet::pairs
