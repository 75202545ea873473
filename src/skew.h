/* The rare checks of a skew matrix, which all back ends make with this code, a row at a time. They read the caller's
 * entries, of any type, in double. */
#ifndef FDET_SKEW_H
#define FDET_SKEW_H

#include <float.h>
#include <math.h>

#include "pfaffian.h"
#include "singularity.h"

/* One matrix of a job. Its strides count real numbers. */
typedef struct fdet_skew {
  const void *data;
  int64_t down, across;
  int32_t n, parts;
  bool single;
  fdet_reading reading;
} fdet_skew;

FDET_INLINE fdet_skew fdet_skew_of(const fdet_skew_job *job, int64_t w) {
  const fdet_batch *a = &job->a;
  const int64_t parts = fdet_parts(a->type);
  const fdet_skew matrix = {fdet_matrix_at(a, w), a->row_stride * parts, a->column_stride * parts,
                            (int32_t)a->rows,     (int32_t)parts,        fdet_is_single(a->type),
                            job->reading};
  return matrix;
}

/* The real or imaginary part of entry (i, j), as the caller has it or as the chosen triangle implies it. */
FDET_INLINE double fdet_skew_given(const fdet_skew *a, int32_t i, int32_t j, int32_t part) {
  const bool halved = a->reading == FDET_READING_UPPER || a->reading == FDET_READING_LOWER;
  if (part == a->parts || (halved && i == j)) return 0;
  const bool mirrored = halved && (a->reading == FDET_READING_UPPER) != (i < j);
  const int64_t at = (mirrored ? j * a->down + i * a->across : i * a->down + j * a->across) + part;
  const double x = a->single ? (double)((const float *)a->data)[at] : ((const double *)a->data)[at];
  return mirrored ? -x : x;
}

/* The same of the skew matrix. Halving first cannot overflow. */
FDET_INLINE double fdet_skew_entry(const fdet_skew *a, int32_t i, int32_t j, int32_t part) {
  const double x = fdet_skew_given(a, i, j, part), y = fdet_skew_given(a, j, i, part);
  return x == -y ? x : x / 2 - y / 2;
}

/* ---- Skewness ---- */

/* The *excess* of a matrix is a bound on the parts of its a(i, j) + a(j, i), and is not finite if an entry is not. A
 * back end finds it while it reads the matrix, and looks for faults only where this says so. */
FDET_INLINE bool fdet_skew_may_be_faulty(fdet_reading reading, double excess) {
  return reading == FDET_READING_CHECKED ? excess != 0 : !(excess <= DBL_MAX);
}

/* FDET_INFO_NOT_FINITE, which has precedence, FDET_INFO_NOT_SKEW, or 0. Where the excess is only rounding, the first
 * few entries clear the row. */
FDET_INLINE int32_t fdet_skew_row_fault(const fdet_skew *a, int32_t i, double excess) {
  const double tolerance = a->single ? 0x1p-13 : 0x1p-36;
  double symmetric = 0, skew = 0;
  for (int32_t j = 0; j < a->n; j++) {
    for (int32_t part = 0; part < a->parts; part++) {
      const double x = fdet_skew_given(a, i, j, part), y = fdet_skew_given(a, j, i, part);
      if (!(fabs(x) <= DBL_MAX && fabs(y) <= DBL_MAX)) return FDET_INFO_NOT_FINITE;
      if (fabs(x + y) > symmetric) symmetric = fabs(x + y);
      if (fabs(x / 2 - y / 2) > skew) skew = fabs(x / 2 - y / 2);
    }
    if (excess <= 2 * tolerance * skew) return 0;
  }
  return a->reading == FDET_READING_CHECKED && symmetric > 2 * tolerance * skew ? FDET_INFO_NOT_SKEW : 0;
}

/* ---- Suspects. The rules are those of singularity.h. ---- */

FDET_INLINE bool fdet_skew_rows_agree(const fdet_skew *a, int32_t i, int32_t k, int32_t j) {
  return fdet_skew_entry(a, i, j, 0) == fdet_skew_entry(a, k, j, 0) &&
         fdet_skew_entry(a, i, j, 1) == fdet_skew_entry(a, k, j, 1);
}

/* Whether a suspect is searched for a repeated row. In single arithmetic an inversion leaves that to its second try. */
FDET_INLINE bool fdet_skew_seeks_repeats(bool inverting, bool single) { return !inverting || !single; }

/* Whether row i equals an earlier one. Dense rows differ in their first entries, which the cache soon holds. Sparse
 * ones differ at their largest. */
FDET_INLINE bool fdet_skew_row_repeats(const fdet_skew *a, int32_t i) {
  const double start = fdet_skew_entry(a, i, 0, 0);
  int32_t alike = 0;
  while (alike < i && fdet_skew_entry(a, alike, 0, 0) != start) alike++;
  if (alike == i) return false;
  int32_t peak = 0;
  double height = 0;
  for (int32_t j = 0; j < a->n; j++) {
    const double size = fabs(fdet_skew_given(a, i, j, 0)) + fabs(fdet_skew_given(a, i, j, 1));
    peak = size > height ? j : peak;
    height = size > height ? size : height;
  }
  for (int32_t k = alike; k < i; k++) {
    if (!fdet_skew_rows_agree(a, i, k, peak)) continue;
    int32_t j = 0;
    while (j < a->n && fdet_skew_rows_agree(a, i, k, j)) j++;
    if (j == a->n) return true;
  }
  return false;
}

/* Sums over the terms a(i, j) * inverse(j, i). The defect has one part, and is what their trace lacks of n. */
typedef struct fdet_skew_terms {
  double moduli, squares, trace;
} fdet_skew_terms;

/* Adds that of a(j, i) and inverse(i, j), and its mirror image. */
FDET_INLINE void fdet_skew_weigh(fdet_skew_terms *terms, double a_re, double a_im, double re, double im) {
  const double term_re = a_re * re - a_im * im, term_im = a_re * im + a_im * re;
  terms->moduli += 2 * (fabs(term_re) + fabs(term_im));
  terms->squares += 2 * (term_re * term_re + term_im * term_im);
  terms->trace += 2 * term_re;
}

/* Whether the terms make a matrix singular or, in single arithmetic, call for a second try. Two rows that depend on
 * each other lie differently in the triangle, and are rounded differently. That leaves a singular matrix less sensitive
 * than an LU factorisation does, so the limits are lower. */
FDET_INLINE bool fdet_skew_is_doubtful(const fdet_skew_terms *terms, bool single, int64_t n, bool second_try) {
  const double defect = fabs(terms->trace - (double)n);
  const fdet_defects defects = {defect, defect};
  if (fdet_is_defective(defects, terms->moduli, single)) return true;
  if (second_try) return !(terms->squares < FDET_SQUARED_SCATTER_LIMIT);
  return !(terms->moduli < fdet_sensitivity_limit(single, n) / (single ? 4 : 2));
}

#endif
