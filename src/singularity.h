/* When fdet_invert calls a matrix singular to working precision. Every back end follows these rules.
 *
 * The terms a(i, j) * inverse(j, i) tell how much the determinant changes with each entry, both relatively. No scaling
 * of rows or columns changes them. Their moduli add up to the matrix's *sensitivity*, and the root of the sum of their
 * squares is its *scatter*: what errors of random sign do. Those of each row, and of each column, add up to 1. Rows
 * are dealt in turn into a few *parts*, and so are columns. The real amounts by which the parts fall short add up, by
 * size, to a *defect* of the rows and one of the columns.
 *
 * 1. Only a *suspect* is looked at: a matrix with a pivot far below the other pivots, or below the entries of one line.
 *    That line shows a scale that would hide a small pivot.
 * 2. In double arithmetic, a suspect is singular if its sensitivity reaches the limit.
 * 3. In single arithmetic, that limit does not part singular matrices from unlucky random ones. A suspect that reaches
 *    it is inverted again in double, and is singular if the scatter of that inverse reaches its own limit. A GPU
 *    first clears, in O(n^2), those whose inverse has a small scatter and a right leading digit.
 * 4. A defect counts as reaching either limit. It shows a determinant that consists of roundings in places where the
 *    matrix has zeros, or tiny entries, and where the terms are therefore small. */
#ifndef FDET_SINGULARITY_H
#define FDET_SINGULARITY_H

#include "views.h"

/* A pivot of at most this fraction of the largest makes a suspect. For a determinant alone, suspects are only searched
 * for a repeated line, which leaves a smaller pivot than other singular matrices need to. */
FDET_INLINE double fdet_suspect_fraction(bool single, int64_t n, bool inverting) {
  if (!single) return 0x1p-26;
  return 0x1p-16 * (double)(inverting ? fdet_max(n, 16) : 16);
}

/* The rounding errors of an elimination grow with n, and so does the sensitivity that a singular matrix shows. Where
 * the limit is the verdict, it lets a condition number of 0.1 / epsilon pass at small n too. */
FDET_INLINE double fdet_sensitivity_limit(bool single, int64_t n) {
  const double fraction = (double)fdet_min(fdet_max(n + 2, single ? 0 : 64), 128) / 256;
  return fraction * (single ? 0x1p24 : 0x1p53);
}

/* Of the square. Rounding a singular matrix to single precision leaves it a scatter of 2.4 / (epsilon * |g|), where g
 * is normally distributed. */
#define FDET_SQUARED_SCATTER_LIMIT 0x1p46

/* Of rows, and of columns. Solving with LU factors leaves a singular matrix random shortfalls, of which one may vanish
 * by chance. Gauss-Jordan elimination leaves it a whole number in all, and needs only one part. */
enum { FDET_DEFECT_PARTS = 4 };

/* An elimination keeps only one of a * inverse and inverse * a near the identity. The other's defect can grow with the
 * square of the condition number while the inverse is good, so it counts only as far as the first bears it out. */
typedef struct fdet_defects {
  double of_rows, of_columns;
} fdet_defects;

FDET_INLINE bool fdet_defects_exceed(fdet_defects defects, double one, double both) {
  return (defects.of_rows > one || defects.of_columns > one) && defects.of_rows > both && defects.of_columns > both;
}

/* Only a defect that the sensitivity does not explain counts. `single` is the precision that the inverse was rounded
 * to. In double the verdict is final, and there is room for wide margins. */
FDET_INLINE bool fdet_is_defective(fdet_defects defects, double sensitivity, bool single) {
  const double bar = 0.125 + (single ? 0x1p-20 : 0x1p-33) * sensitivity;
  return fdet_defects_exceed(defects, bar, bar / 64);
}

/* Whether a suspect is regular at first sight. Some large singular matrices stay just under the limit, with defects
 * that regular ones of that sensitivity do not have. `stored_in_single` tells how the inverse was rounded. */
FDET_INLINE bool fdet_is_cleared(double sensitivity, fdet_defects defects, bool single, bool stored_in_single,
                                 int64_t n) {
  if (n >= 64 && single == stored_in_single && fdet_defects_exceed(defects, 0.5, 0.25)) return false;
  return sensitivity < fdet_sensitivity_limit(single, n) && !fdet_is_defective(defects, sensitivity, stored_in_single);
}

/* Whether an inversion overwrites its matrices. src/api gives both arguments the same descriptor then. */
FDET_INLINE bool fdet_is_in_place(const fdet_batch *a, const fdet_batch *inverse) {
  return a->data == inverse->data && a->pointers == inverse->pointers;
}

#endif
