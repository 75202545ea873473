// The steps of one panel, by one group. A thread owns the same columns in every row, and brings the two rows of a step
// up to date from the panel. A step has two barriers: one for its pivot, and one before the next step reads the panel.
#pragma once

#include "gpu/pfaffian/passes.hpp"

namespace fdet {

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
    return GroupCrew<FDET_SKEW_THREADS>(group, boards.bids).max(value);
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

template <class T, int Padding> class SkewSteps {
public:
  int extent;       // the last open row, from 1
  bool odd = false; // this thread's part in the sign of the pairing

  FDET_DEVICE SkewSteps(const Group &whole, const fdet_skew_work &work, const SkewArrays<T, Padding> &arrays, int rows)
      : extent(rows), group(whole), m(arrays), inverting(work.job.inverting), most(work.depth / 2) {
    while (tags < static_cast<uint32_t>(m.n - 1)) tags = 2 * tags + 1;
  }

  // The rows that still take part.
  FDET_DEVICE int reach() const { return inverting ? m.n : extent; }

  // Fills the panel from this step on. Returns the matrix's info, or 0 to go on, and ends with a barrier.
  FDET_DEVICE int32_t take_panel(int step) {
    first = step;
    const int count = lesser(most, m.n / 2 - first);
    int32_t info = 0;
    FDET_NO_UNROLL
    for (int taken = 0; taken < count && !info; taken++) info = take_step(taken);
    for (int d = 2 * count; inverting && d % depth; d++)
      for (int i = group.thread(); i < m.n; i += group.threads()) m.panel[d * m.length + i] = T{};
    group.barrier();
    return info;
  }

private:
  // Entry (k, i), with the panel's first `taken` steps applied. Those have cleared the columns that they closed.
  FDET_DEVICE T entry(int k, int i, int taken) const {
    const int mark = m.marks[i];
    if (i == k || (mark && !inverting)) return T{};
    const T stored = mark > first ? T{} : m.row(greater(k, i))[lesser(k, i)];
    T added{}, taken_away{};
    const T *u = m.panel;
    FDET_UNROLL_4
    for (int s = 0; s < taken; s++, u += 2 * m.length) {
      added = multiply_add(u[m.length + k], u[i], added);
      taken_away = multiply_add(u[k], u[m.length + i], taken_away);
    }
    return choose(i < k, stored, -stored) + (added - taken_away);
  }

  template <class Visit> FDET_DEVICE void for_own_columns(Visit visit) const {
    FDET_NO_UNROLL
    for (int i = group.thread(); i < reach(); i += group.threads()) visit(i);
  }

  FDET_DEVICE int32_t take_step(int taken) {
    T *const u = m.panel + 2 * taken * m.length, *const v = u + m.length;
    for (int k = extent - 1;;) {
      uint32_t bid = 0;
      for_own_columns([&](int i) {
        const T x = u[i] = entry(k, i, taken);
        if (!m.marks[i]) bid = greater(bid, bid_for(x, i, tags));
      });
      bid = GroupJury(group).best_bid(bid);
      if (bid <= tags) return first + taken + 1;
      const int j = static_cast<int>(bid & tags);
      const T pivot = u[j];
      if (!is_finite(pivot)) return FDET_INFO_NOT_FINITE;
      const Divisor<T> divisor = Divisor<T>::of(pivot);
      bool large = false;
      for_own_columns([&](int i) {
        const T y = v[i] = entry(j, i, taken);
        if (i != j) u[i] = divisor.divide(choose(i == k, make<T>(1), u[i]));
        large |= inverting && !m.marks[i] && is_large_multiplier(y, pivot);
      });
      if (!group.barrier_any(large)) {
        close(k, j, pivot, taken);
        return 0;
      }
      k = j;
    }
  }

  // Until the next barrier, only their owners touch columns k and j.
  FDET_DEVICE void close(int k, int j, T pivot, int taken) {
    for_own_columns([&](int i) {
      if (i != k && i != j) {
        odd ^= !m.marks[i] && (i > k) != (i > j);
        return;
      }
      m.marks[i] = first + taken + 1;
      if (i == k) m.pivots[first + taken] = choose(k < j, pivot, -pivot);
      if (!inverting) return;
      for (int d = 0; d < 2 * taken + (i == j); d++) m.panel[d * m.length + i] = T{};
      m.panel[(2 * taken + 1) * m.length + i] = make<T>(i == j);
    });
    while (extent > 0 && (extent - 1 == k || extent - 1 == j || m.marks[extent - 1])) extent--;
  }

  Group group;
  SkewArrays<T, Padding> m;
  bool inverting;
  int most, first = 0;
  uint32_t tags = 1;
};

// Whether an odd number of the group's threads say so.
FDET_DEVICE bool parity_of(const Group &group, bool odd) { return static_cast<int>(GroupJury(group).sum(odd)) % 2; }

// Concludes a matrix whose steps are over. Each sub-group finds the product of the pivots for itself.
template <class T, int Padding>
FDET_DEVICE Fate conclude_steps(const Group &group, const fdet_skew_work &work, int64_t item,
                                const fdet_skew_progress &progress, const SkewArrays<T, Padding> &m) {
  Findings<T> found{{}, {}, progress.info, progress.overflowed != 0};
  const int steps = progress.info || m.n % 2 ? 0 : m.n / 2;
  for (int s = group.thread() % width; s < steps; s += width) {
    found.pfaffian.take(m.pivots[s], s, s == 0 && progress.odd);
    found.spread.take(m.pivots[s]);
  }
  found.pfaffian.template join<width>(group);
  found.spread.join(LaneCrew<width>(group));
  return conclude(GroupJury(group), work, item, found, [&](int i, int j) { return m.row(i)[j]; });
}

} // namespace fdet
