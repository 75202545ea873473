// The steps of one panel, by one group. A thread owns the same columns in every row, and brings the two rows of a step
// up to date from the panel. A step has two barriers: one for its pivot, and one before the next step reads the panel.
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

// Finds the last open row. Each lane of a sub-group watches one of the rows just before it.
class Lookout {
public:
  int extent; // that row, from 1

  explicit FDET_DEVICE Lookout(const Group &group, int rows) : extent(rows), row(rows + group.thread() % width) {}

  // Once rows k and j have closed. It does not read their marks, which may be on their way.
  FDET_DEVICE void pass(const Group &group, const int32_t *marks, int k, int j) {
    is_open = is_open && row != k && row != j;
    for (;;) {
      extent = static_cast<int>(group.sub_max(is_open ? row + 1 : 0));
      if (extent > 0 || row <= group.thread() % width) return;
      row -= width;
      is_open = row >= 0 && row != k && row != j && !marks[row];
    }
  }

private:
  int row;
  bool is_open = false;
};

// Unless it has `many` columns, a thread keeps what it knows of its one in registers, and reads a step ahead. A step
// is bound by latency, so it has few branches.
template <class Arrays> class SkewSteps {
  using T = typename Arrays::Scalar;
  static constexpr bool many = Arrays::staged;

public:
  Lookout last;
  bool odd = false; // this thread's part in the sign of the pairing

  FDET_DEVICE SkewSteps(const Group &whole, const fdet_skew_work &work, const Arrays &arrays, int rows)
      : last(whole, rows), group(whole), m(arrays), inverting(work.job.inverting), most(work.depth / 2) {
    while (tags < static_cast<uint32_t>(m.n - 1)) tags = 2 * tags + 1;
    own.i = group.thread();
  }

  // The rows that still take part.
  FDET_DEVICE int reach() const { return inverting ? m.n : last.extent; }

  // Fills the panel from this step on. Returns the matrix's info, or 0 to go on, and ends with a barrier.
  FDET_DEVICE int32_t take_panel(int step) {
    first = step;
    const int count = lesser(most, m.n / 2 - first);
    if constexpr (!many) for_own_columns([&](Column &c) { c.ahead = stored(last.extent - 1, c); });
    int32_t info = 0;
    FDET_NO_UNROLL
    for (int taken = 0; taken < count && !info; taken++) info = take_step(taken);
    if (inverting) for_own_columns([&](const Column &c) { complete_column(c, count); });
    group.barrier();
    return info;
  }

private:
  struct Column {
    int i, mark;
    T x, ahead; // its entry in row k; and in the next step's, as it is stored
  };

  template <class Visit> FDET_DEVICE void for_own_columns(Visit visit) {
    if constexpr (many) {
      FDET_NO_UNROLL
      for (int i = group.thread(); i < reach(); i += group.threads()) {
        Column c = {i, m.marks[i], {}, {}};
        visit(c);
      }
    } else if (own.i < reach()) {
      visit(own);
    }
  }

  // A closed column matters only to an inverse, and there it has been cleared if it closed in this panel.
  FDET_DEVICE bool is_stored(const Column &c) const { return c.mark <= (inverting ? first : 0); }

  FDET_DEVICE T stored(int k, const Column &c) const {
    const T *const at = m.row(greater(k, c.i)) + lesser(k, c.i);
    T x{};
    if (is_stored(c) && c.i != k) x = *at;
    return x;
  }

  // Entry (k, i) with the panel's first `taken` steps applied. Those before the column's own count for nothing.
  FDET_DEVICE T entry(int k, const Column &c, T as_stored, int taken) const {
    const int from = greater(c.mark - first - 1, 0);
    T added{}, taken_away{};
    FDET_NO_UNROLL
    for (int start = 0; start < taken; start += depth / 2) {
      const T *const of_row = m.pending(2 * start, k), *const of_column = m.pending(2 * start, c.i);
      FDET_UNROLL
      for (int s = 0; s < depth / 2; s++) {
        if (s < from - start || s >= taken - start) continue;
        const int offset = 2 * s * (many ? m.length : 1);
        const Pair<T> row = m.factors(of_row + offset), column = m.factors(of_column + offset);
        added = multiply_add(row.second, column.first, added);
        taken_away = multiply_add(row.first, column.second, taken_away);
      }
    }
    return choose(c.i == k, T{},
                  choose(is_stored(c), choose(c.i < k, as_stored, -as_stored), T{}) + (added - taken_away));
  }

  FDET_DEVICE int32_t take_step(int taken) {
    const auto u = [&](int i) -> T & { return *m.pending(2 * taken, i); };
    const auto v = [&](int i) -> T & { return *m.pending(2 * taken + 1, i); };
    for (int k = last.extent - 1;;) {
      uint32_t bid = 0;
      for_own_columns([&](Column &c) {
        c.x = u(c.i) = entry(k, c, many ? stored(k, c) : c.ahead, taken);
        bid = greater(bid, c.mark ? 0 : bid_for(c.x, c.i, tags));
      });
      bid = GroupJury(group).best_bid(bid);
      if (bid <= tags) return first + taken + 1;
      const int j = static_cast<int>(bid & tags);
      const T pivot = u(j); // one that is not finite shows in the product
      Lookout next = last;
      next.pass(group, m.marks, k, j);
      const Divisor<T> divisor = Divisor<T>::of(pivot);
      bool large = false;
      for_own_columns([&](Column &c) {
        const T as_stored = stored(j, c);
        if constexpr (!many) c.ahead = stored(greater(next.extent - 1, 0), c);
        const T y = entry(j, c, as_stored, taken);
        v(c.i) = choose(c.i == k || c.i == j, make<T>(c.i == j), y);
        if (c.i != j) u(c.i) = divisor.divide(choose(c.i == k, make<T>(1), many ? u(c.i) : c.x));
        large |= !c.mark && is_large_multiplier(y, pivot);
      });
      if (!group.barrier_any(inverting && large)) {
        close(k, j, pivot, taken);
        last = next;
        return 0;
      }
      k = j;
      if constexpr (!many) for_own_columns([&](Column &c) { c.ahead = stored(k, c); });
    }
  }

  // Until the next barrier, only their owners touch columns k and j.
  FDET_DEVICE void close(int k, int j, T pivot, int taken) {
    for_own_columns([&](Column &c) {
      const bool closing = c.i == k || c.i == j;
      if (closing) c.mark = m.marks[c.i] = first + taken + 1;
      if (c.i == j) *m.pending(2 * taken, j) = T{};
      if (c.i == j) m.pivots[first + taken] = choose(k < j, pivot, -pivot);
      odd ^= !c.mark && (c.i > k) != (c.i > j);
    });
  }

  // For the flush: zeros before the column's own step, and from the panel's last to a whole tile.
  FDET_DEVICE void complete_column(const Column &c, int count) const {
    FDET_NO_UNROLL
    for (int d = 0; d < 2 * (c.mark - first - 1); d += 2) {
      *m.pending(d, c.i) = T{};
      *m.pending(d + 1, c.i) = T{};
    }
    FDET_NO_UNROLL
    for (int d = 2 * count; d % depth; d++) *m.pending(d, c.i) = T{};
  }

  Group group;
  Arrays m;
  Column own = {};
  bool inverting;
  int most, first = 0;
  uint32_t tags = 1;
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
