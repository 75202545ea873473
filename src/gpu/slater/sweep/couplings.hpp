// What the coupling adds to the tests of a sweep's moves. Each row is read once, up to the diagonal, and a round ahead
// of its move, so that no decision waits for device memory.
#pragma once

#include "gpu/primitives/tile.hpp"
#include "gpu/slater/walker.hpp"

namespace fdet {

// One row of a coupling, from some column on.
class CouplingRow {
public:
  FDET_DEVICE CouplingRow(const fdet_batch &of, int64_t w, int row, int left)
      : coupling(of), matrix(fdet_matrix_at(&of, w)), start(row * of.row_stride + left * of.column_stride) {}

  // Hands use(j, entry) the entries j = first, first + step, ... below `end`. Any past `last` repeat that one.
  template <class Use> FDET_DEVICE void each(int first, int end, int step, int last, Use use) const {
    if (coupling.type == FDET_FLOAT32)
      each_of<float>(first, end, step, last, use);
    else
      each_of<double>(first, end, step, last, use);
  }

private:
  template <class Real, class Use> FDET_DEVICE void each_of(int first, int end, int step, int last, Use use) const {
    constexpr int together = 8;
    const Real *const row = static_cast<const Real *>(matrix) + start;
    FDET_IN_DEVICE_MEMORY(row);
    FDET_NO_UNROLL
    for (; first < end; first += together * step) {
      Real entries[together];
      FDET_UNROLL
      for (int u = 0; u < together; u++) entries[u] = row[lesser(first + u * step, last) * coupling.column_stride];
      FDET_UNROLL
      for (int u = 0; u < together; u++)
        if (first + u * step < end) use(first + u * step, double{entries[u]});
    }
  }

  const fdet_batch &coupling;
  const void *const matrix;
  const int64_t start;
};

// For a sub-group: the margin of a row, once the rows before `end` have moved wherever `work_row` is not zero.
template <class T>
FDET_DEVICE double margin_after(const Group &group, const fdet_sweeping &sweeping, const Walker<T> &walker, int row,
                                int end) {
  const double threshold = fdet_real_at(&sweeping.thresholds, walker.w, 0, row);
  if (sweeping.coupling.rows == 0) return threshold;
  double sum = 0;
  CouplingRow(sweeping.coupling, walker.w, row, 0)
      .each(group.thread() % width, end, width, end - 1,
            [&](int j, double entry) { sum += is_zero(walker.work_row()[j]) ? 0 : entry; });
  return threshold - sum_over(group, sum, width);
}

// The couplings of a round's 8 rows, in scratch memory. Up to `Helpers` sub-groups find them during the round before.
template <int Helpers> struct Couplings {
  double earlier[Helpers][depth]; // each helper's sum over the moves that were decided by then
  double near[2 * depth][depth];  // (s, i): of the round's row i to move s of the round before, and then of this one

  // The round starts at `first` among the `count` rows from `origin`, whose `ratios` are zero if they stayed.
  template <class T>
  FDET_DEVICE void fetch(const Group &group, const fdet_sweeping &sweeping, int64_t w, int origin, int count, int first,
                         const T *ratios, int helper) {
    constexpr int run = width / depth;
    const int i = group.thread() % width / run, row = lesser(first + i, count - 1), decided = first - depth;
    double sum = 0;
    CouplingRow(sweeping.coupling, w, origin + row, origin)
        .each(helper * run + group.thread() % run, first + depth, Helpers * run, row, [&](int j, double entry) {
          if (j < decided)
            sum += is_zero(ratios[j]) ? 0 : entry;
          else
            near[j - decided][i] = j < row ? entry : 0;
        });
    sum = sum_over(group, sum, run);
    if (group.thread() % run == 0) earlier[helper][i] = sum;
  }

  // The sum for the round's row i over all moves of earlier rounds.
  template <class T> FDET_DEVICE double before(int i, int first, const T *ratios) const {
    if (first == 0) return 0;
    double sums[2] = {};
    FDET_UNROLL
    for (int helper = 0; helper < Helpers; helper++) sums[0] += earlier[helper][i];
    FDET_UNROLL
    for (int s = 0; s < depth; s++) sums[1] += is_zero(ratios[first - depth + s]) ? 0 : near[s][i];
    return sums[0] + sums[1];
  }
};

} // namespace fdet
