// The steps of one panel, by one group. A thread owns the same columns in every row, and brings the two rows of a step
// up to date from the panel. One pass over that serves both row j and the next step's row k, which then lacks only this
// step. A step has two barriers: one for its pivot, and one before the panel is read again.
#pragma once

#include "gpu/pfaffian/passes.hpp"

namespace fdet::skew {

class GroupJury {
public:
  struct Boards {
    double sums[FDET_SKEW_THREADS / width];
    GroupCrew<FDET_SKEW_THREADS>::Board bids;
  };
  static_assert(sizeof(Boards) <= FDET_SKEW_BOARD_BYTES);

  explicit FDET_DEVICE GroupJury(const Group &whole) : group(whole), boards(*static_cast<Boards *>(whole.scratch())) {}
  FDET_DEVICE int member() const { return group.thread(); }
  FDET_DEVICE int members() const { return group.threads(); }
  FDET_DEVICE bool any_crew(bool value) const { return value; }

  // A barrier must part this from the next reduction.
  FDET_DEVICE uint32_t best_bid(uint32_t value) const {
    if (group.threads() > width) return GroupCrew<FDET_SKEW_THREADS>(group, boards.bids).max(value);
    group.sub_barrier();
    return group.sub_max(value);
  }

  FDET_DEVICE uint32_t largest(uint32_t value) const {
    value = best_bid(value);
    group.barrier();
    return value;
  }

  FDET_DEVICE double sum(double value) const {
    value = sum_over(group, value, width);
    if (group.thread() % width == 0) boards.sums[group.thread() / width] = value;
    group.barrier();
    double total = 0;
    for (int s = 0; s < group.threads() / width; s++) total += boards.sums[s];
    group.barrier();
    return total;
  }

private:
  Group group;
  Boards &boards;
};

// Finds the last open row. Each lane of a sub-group watches one of the rows just before it.
class Lookout {
public:
  int extent; // that row, from 1

  explicit FDET_DEVICE Lookout(int rows) : extent(rows), lowest(rows) {}

  // The extent without row k, or 0 if that takes a search.
  FDET_DEVICE int guess(const Group &group, int k) const {
    return static_cast<int>(group.sub_max(watched == k ? 0 : watched + 1));
  }

  // Rows k and j have closed, and the guess was right.
  FDET_DEVICE void pass_to(int guessed, int k, int j) {
    watched = watched == k || watched == j ? none : watched;
    extent = guessed;
  }

  // The same with no guess. It does not read their marks, which may be on their way.
  FDET_DEVICE void pass(const Group &group, const int32_t *marks, int k, int j) {
    pass_to(0, k, j);
    extent = guess(group, k);
    while (extent == 0 && lowest > 0) {
      lowest -= width;
      const int row = lowest + group.thread() % width;
      watched = row >= 0 && row != k && row != j && !marks[row] ? row : none;
      extent = guess(group, k);
    }
  }

private:
  static constexpr int none = -1;
  int lowest, watched = none; // the first of those rows; and this lane's, if it is open
};

// The entry of a column in some row, from what the triangle holds for it and what the panel adds.
template <class T> FDET_DEVICE T entry_of(bool below_diagonal, T as_stored, T added = {}) {
  const RealOf<T> sign = below_diagonal ? RealOf<T>{1} : RealOf<T>{-1};
  return make<T>(sign * real(as_stored) + real(added), sign * imag(as_stored) + imag(added));
}

// Adds one step's update, from its factors at the row and at the column.
template <class T> FDET_DEVICE T with_step(const Pair<T> &row, const Pair<T> &column, T sum) {
  return multiply_add(-row.first, column.second, multiply_add(row.second, column.first, sum));
}

// Negative if an open column, other than k, changes the sign of the pairing: it lies between k and j, or is j before k.
FDET_DEVICE int32_t crossing(int column, int k, int j) { return (k - column) ^ (j - 1 - column); }

// A barrier. The count lets the compiler see that all lanes agree.
FDET_DEVICE bool anyone_says(const Group &group, bool value) { return group.sub_count(group.barrier_any(value)) != 0; }

// For any number of columns to a thread. All that it knows of them is in memory: row k lies in the place of the step's
// u until the pivot is known. What a closed column holds matters only to an inverse.
template <class Arrays> class SkewSteps {
  using T = typename Arrays::Scalar;
  static_assert(Arrays::flush_clears);

public:
  Lookout last;
  bool odd = false; // this thread's part in the sign of the pairing

  FDET_DEVICE SkewSteps(const Group &whole, const fdet_skew_work &work, const Arrays &arrays, int rows)
      : last(rows), group(whole), m(arrays), inverting(work.job.inverting), most(work.depth / 2),
        tags(tags_for(arrays.n)) {}

  // The rows that still take part.
  FDET_DEVICE int reach() const { return inverting ? m.n : last.extent; }

  // Fills the panel from this step on. Returns the matrix's info, or 0 to go on, and ends with a barrier.
  FDET_DEVICE int32_t take_panel(int step) {
    first = step;
    const int count = lesser(most, m.n / 2 - first);
    k = last.extent - 1;
    bid = 0;
    for_own_columns([&](int i) { offer(i, 0, entry_of(i < k, stored(k, i))); });
    int taken = 0;
    while (taken < count && take_step(taken, taken + 1 < count)) taken++;
    if (taken % (depth / 2)) for_own_columns([&](int i) { m.complete_tile(taken, i); });
    group.barrier();
    return taken < count ? first + taken + 1 : 0;
  }

private:
  template <class Visit> FDET_DEVICE void for_own_columns(Visit visit) const {
    FDET_NO_UNROLL
    for (int i = group.thread(); i < reach(); i += group.threads()) visit(i);
  }

  // The columns that this panel has closed count as zero, though only the flush clears them.
  FDET_DEVICE T stored(int row, int i) const {
    T x{};
    if (m.marks[i] <= (inverting ? first : 0)) x = *m.place(row, i);
    return x;
  }

  FDET_DEVICE void offer(int i, int step, T x) {
    *m.pending(2 * step, i) = x;
    if (!m.marks[i] && i != k) bid = greater(bid, bid_for(x, i, tags));
  }

  // Returns false if its pivot is zero.
  FDET_DEVICE bool take_step(int step, bool more) {
    for (;;) {
      const uint32_t best = GroupJury(group).best_bid(bid);
      if (best <= tags) {
        group.barrier();
        return false;
      }
      const int j = static_cast<int>(best & tags), row = k;
      const T pivot = *m.pending(2 * step, j); // one that is not finite shows in the product
      const Divisor<T> divisor = Divisor<T>::of(pivot);
      Lookout next = last;
      next.pass(group, m.marks, k, j);
      const int after = greater(next.extent - 1, 0);
      bool large = false;
      for_own_columns([&](int i) {
        const T in_j = stored(j, i), in_after = stored(after, i);
        T y{}, ahead{};
        FDET_UNROLL_4
        for (int earlier = 0; earlier < step; earlier++) {
          const Pair<T> column = m.factors_of(earlier, i);
          y = with_step(m.factors_of(earlier, j), column, y);
          ahead = with_step(m.factors_of(earlier, after), column, ahead);
        }
        y = entry_of(i < j, in_j, y);
        if (i != j) m.set_factors(step, i, {divisor.divide(*m.pending(2 * step, i)), y});
        if (more) *m.pending(2 * step + 2, i) = entry_of(i < after, in_after, ahead);
        large |= !m.marks[i] && i != j && size_bits(y) > multiplier_limit(pivot);
      });
      bid = 0;
      if (anyone_says(group, inverting && large)) {
        k = j;
        for_own_columns([&](int i) { offer(i, step, *m.pending(2 * step + 1, i)); });
        continue;
      }
      k = after;
      for_own_columns([&](int i) {
        odd ^= !m.marks[i] && i != row && crossing(i, row, j) < 0;
        if (i == row || i == j) close(i, step, i == j, pivot, divisor);
        if (!more) return;
        const T ahead = choose(i == row || i == j, T{}, *m.pending(2 * step + 2, i));
        offer(i, step + 1, with_step(m.factors_of(step, after), m.factors_of(step, i), ahead));
      });
      last = next;
      return true;
    }
  }

  // From here on, only its owner touches this column of the panel.
  FDET_DEVICE void close(int i, int step, bool is_j, T pivot, const Divisor<T> &divisor) const {
    m.marks[i] = first + step + 1;
    if (is_j) m.pivots[first + step] = pivot;
    if (!inverting) return;
    FDET_NO_UNROLL
    for (int earlier = 0; earlier < step; earlier++) m.set_factors(earlier, i, {});
    m.set_factors(step, i, {choose(is_j, T{}, divisor.reciprocal()), make<T>(is_j)});
  }

  Group group;
  Arrays m;
  bool inverting;
  int most, first = 0, k = 0;
  uint32_t tags, bid = 0; // this thread's best for row k
};

// Whether an odd number of the group's threads say so.
FDET_DEVICE bool parity_of(const Group &group, bool odd) { return static_cast<int>(GroupJury(group).sum(odd)) % 2; }

// Concludes a matrix whose steps are over. Each sub-group finds the product of the pivots for itself.
template <class Arrays, class T = typename Arrays::Scalar>
FDET_DEVICE Fate conclude_steps(const Group &group, const fdet_skew_work &work, int64_t item,
                                const fdet_skew_progress &progress, const Arrays &m) {
  Findings<T> found{{}, {}, progress.info, progress.overflowed != 0};
  const int steps = progress.info < 0 || m.n % 2 ? 0 : progress.info ? progress.info - 1 : m.n / 2;
  for (int s = group.thread() % width; s < steps; s += width) {
    found.pfaffian.take(m.pivots[s], s, s == 0 && progress.odd);
    found.spread.take(m.pivots[s]);
  }
  found.pfaffian.template join<width>(group);
  found.spread.join(LaneCrew<width>(group));
  if (found.pfaffian.info() < 0) found.info = 0; // a zero pivot after an overflow means nothing
  return conclude(GroupJury(group), work, item, found, [&](int i, int j) { return m.row(i)[j]; });
}

} // namespace fdet::skew
