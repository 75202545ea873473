/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef FERMIDET_PFAFFIAN_H
#define FERMIDET_PFAFFIAN_H

#include "../fermidet.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Pfaffians
 * ------------------------------------------------------------------------------------------------------------------
 * A matrix is skew if a(i, j) = -a(j, i), with no conjugation. Its Pfaffian squares to its determinant, and is a(0, 1)
 * at order 2. It is 1 at order 0, and 0 at every odd order.
 *
 * Without a flag, all of a[w] is read, and must be skew to within rounding: in each row i, the largest
 * `|a(i, j) + a(j, i)|` may be at most 2^-36 (in single precision 2^-13) of the largest `|a(i, j) - a(j, i)|`. Its skew
 * part then counts. Any other matrix gets FDET_INFO_NOT_SKEW, and NaN for all its results.
 *
 * `sign`, `logabspf` and `info` are as those of a determinant, and each may be NULL. A step of the elimination takes
 * two rows. A positive info[w] is the step of a zero pivot; for odd n it is (n + 1) / 2. */

/** info[w] of a matrix that is not skew. */
enum { FDET_INFO_NOT_SKEW = -7 };

/** Flags that say which skew matrix is meant, so that any matrix passes. A call takes at most one of them. */
enum {
  FDET_UPPER = 8,     /* the one with these entries above the diagonal; the others may hold anything */
  FDET_LOWER = 16,    /* likewise, below the diagonal */
  FDET_SKEW_PART = 32 /* (a - a^T) / 2 */
};

/** The Pfaffian of a[w], as sign * exp(logabspf), which neither overflows nor underflows; `a` is not changed. Two equal
 * rows count as a zero pivot at the last step, even where rounding left none. It never reports FDET_INFO_SINGULAR.
 * Flags: FDET_UPPER, FDET_LOWER, FDET_SKEW_PART, FDET_IN_DOUBLE. */
FDET_API fdet_status fdet_slogpf(fdet_context *context, const fdet_batch *a, double *sign, double *logabspf,
                                 int32_t *info, uint32_t flags);

/** As fdet_slogpf, with the Pfaffian itself: one double a matrix for a real type, and two for a complex type. It
 * overflows or underflows only if its true value is out of range, which `info` does not report. */
FDET_API fdet_status fdet_pf(fdet_context *context, const fdet_batch *a, double *pf, int32_t *info, uint32_t flags);

/** inverse[w] = a[w]^-1, with the Pfaffian, from one elimination. All of the inverse is written, and it is exactly
 * skew, so both of its residuals are small. `inverse` may be the same view as `a`. FDET_INFO_SINGULAR, the second try
 * in double, and the results of a bad matrix are as in fdet_invert.
 * Flags: FDET_UPPER, FDET_LOWER, FDET_SKEW_PART, FDET_TRANSPOSE, FDET_IN_DOUBLE. */
FDET_API fdet_status fdet_skew_invert(fdet_context *context, const fdet_batch *a, const fdet_batch *inverse,
                                      double *sign, double *logabspf, int32_t *info, uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
