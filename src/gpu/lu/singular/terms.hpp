// One pass over the terms a(i, j) * inverse(j, i) of a suspect. singularity.h tells what their sums mean.
#pragma once

#include "gpu/lu/singular/launches.h"
#include "gpu/primitives/common.hpp"
#include "singularity.h"

namespace fdet {

// Threads lie in squares, so that both matrices are read in sectors. Each so keeps to one part of the rows, and one of
// the columns.
constexpr int term_side = 8;

template <class R> struct TermSums {
  R moduli, squares, shortfalls[2 * FDET_DEFECT_PARTS];

  FDET_DEVICE void add(const TermSums &other) {
    moduli += other.moduli;
    squares += other.squares;
    FDET_UNROLL
    for (int part = 0; part < 2 * FDET_DEFECT_PARTS; part++) shortfalls[part] += other.shortfalls[part];
  }

  FDET_DEVICE fdet_defects defects() const {
    R of_rows = 0, of_columns = 0;
    FDET_UNROLL
    for (int part = 0; part < FDET_DEFECT_PARTS; part++) {
      of_rows += magnitude(shortfalls[part]);
      of_columns += magnitude(shortfalls[FDET_DEFECT_PARTS + part]);
    }
    return {of_rows, of_columns};
  }

  FDET_DEVICE bool is_defective() const { return fdet_is_defective(defects(), moduli, !is_double<R>); }
  FDET_DEVICE bool is_cleared(bool single, int n) const {
    return fdet_is_cleared(moduli, defects(), single, !is_double<R>, n);
  }
};

// The sums over rows [top, end), for the whole group, where `top` is a multiple of `term_side`. `board` has room for
// each sub-group's. Calls see(i, j, term) for each term, and for some zeros. Only single precision gets the squares.
template <class T, class See>
FDET_DEVICE TermSums<RealOf<T>> sum_terms(const Group &group, const Matrix<T> &a, const Matrix<T> &inverse, int n,
                                          int top, int end, TermSums<RealOf<T>> *board, See see) {
  using R = RealOf<T>;
  constexpr int together = is_double<T> ? 4 : 64 / sizeof(T);
  const int down = group.thread() / term_side, across = group.thread() % term_side;
  R moduli = 0, squares = 0, shortfall = 0;
  for (int i = top + down; i < end; i += group.threads() / term_side) {
    if (i % term_side == across) shortfall += 1;
    for (int first = across; first < n; first += together * term_side) {
      FDET_UNROLL
      for (int j = first; j < first + together * term_side; j += term_side) {
        const T term = a.get_within(i, j, n, n) * inverse.get_within(j, i, n, n);
        moduli += magnitude(term);
        if constexpr (!is_double<T>) squares += squared_modulus(term);
        shortfall -= real(term);
        see(i, j, term);
      }
    }
  }
  TermSums<R> sums{sum_over(group, moduli, width), sum_over(group, squares, width), {}};
  FDET_UNROLL
  for (int part = 0; part < 2 * FDET_DEFECT_PARTS; part++) {
    const int own = part < FDET_DEFECT_PARTS ? down : across;
    sums.shortfalls[part] = sum_over(group, (own - part) % FDET_DEFECT_PARTS == 0 ? shortfall : R{0}, width);
  }
  if (group.thread() % width == 0) board[group.thread() / width] = sums;
  group.barrier();
  sums = {};
  FDET_NO_UNROLL
  for (int k = 0; k < group.threads() / width; k++) sums.add(board[k]);
  return sums;
}

// What a survey finds in a band of rows: its sums, and the leading bits of its largest term, with that one's place in
// the inverse, by rows.
struct SurveyedBand {
  TermSums<float> sums;
  uint32_t largest, place;
};
static_assert(sizeof(SurveyedBand) == FDET_BAND_BYTES);

} // namespace fdet
