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
 * in double, and the results of a bad matrix are as in fdet_invert; docs/pfaffians.md has the limits.
 * Flags: FDET_UPPER, FDET_LOWER, FDET_SKEW_PART, FDET_TRANSPOSE, FDET_IN_DOUBLE. */
FDET_API fdet_status fdet_skew_invert(fdet_context *context, const fdet_batch *a, const fdet_batch *inverse,
                                      double *sign, double *logabspf, int32_t *info, uint32_t flags);

/** Pfaffian states
 * ------------------------------------------------------------------------------------------------------------------
 * A state holds a skew matrix of even order for each walker, with its inverse and Pfaffian. A move replaces row i by
 * some values, and column i by their negatives; value i is ignored. Its ratio is the new Pfaffian over the old, which
 * is sum_j values(j) * a^-1(j, i).
 *
 * All that is said of Slater states holds here too: of the window, of proposals, of the guard, of singular and broken
 * matrices, and of indices. Each function does what the Slater function of its name does, but for what it says. A
 * captured region may start and end with moves pending, though not with a proposal live. */

/** The skew matrices of a population of walkers, with their inverses and Pfaffians. */
typedef struct fdet_pfaffian fdet_pfaffian;

/** The options of a Pfaffian state.
 * Zero is the default of every field: write `fdet_pfaffian_options o = {.size = sizeof o};` and set what you need. */
typedef struct fdet_pfaffian_options {
  size_t size;
  int64_t delay;    /* the most moves in the window: 1 to n (more counts as n); 0: the library chooses */
  int64_t capacity; /* walkers to reserve room for */
  double tolerance; /* of the guard; 0: 1e-8 in double precision and 1e-3 in single; INFINITY: no guard */
} fdet_pfaffian_options;

/** What a Pfaffian state holds. Set `size` to sizeof(fdet_pfaffian_shape) before asking. */
typedef struct fdet_pfaffian_shape {
  size_t size;
  fdet_type type;
  int64_t n, walkers, delay, capacity;
  double tolerance;
} fdet_pfaffian_shape;

/** Makes a state whose matrices have 1 at each (2i, 2i + 1), -1 at its mirror image, and so a Pfaffian of 1. An odd n
 * is refused. `options` may be NULL. On failure `*pfaffian` is NULL. */
FDET_API fdet_status fdet_pfaffian_create(fdet_context *context, fdet_type type, int64_t n, int64_t walkers,
                                          const fdet_pfaffian_options *options, fdet_pfaffian **pfaffian);

/** Frees the state. NULL is allowed. */
FDET_API void fdet_pfaffian_destroy(fdet_pfaffian *pfaffian);

/** Tells what a state holds. */
FDET_API fdet_status fdet_pfaffian_describe(const fdet_pfaffian *pfaffian, fdet_pfaffian_shape *shape);

/** Copies the skew matrices that `a` stands for into the listed walkers (NULL: all), and inverts them in double. One
 * that is not skew is stored as all NaN, and is broken, with FDET_INFO_NOT_SKEW; a pack holds it as not finite.
 * Flags: FDET_UPPER, FDET_LOWER, FDET_SKEW_PART. */
FDET_API fdet_status fdet_pfaffian_load(fdet_pfaffian *pfaffian, const fdet_batch *a, const fdet_index *walkers,
                                        uint32_t flags);

/** Offers each matrix a new row and column. `values` is m x n: vector 0 is the candidate, and `ratios` (a vector of m;
 * may be NULL) gets the ratio of each. If `accept` is not NULL, the live proposal is first committed where it is true.
 */
FDET_API fdet_status fdet_pfaffian_propose(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *values,
                                           const fdet_batch *ratios, const fdet_mask *accept);

/** Offers k distinct rows at once, with their columns. `values` is k x n. Where two of the rows cross, the later vector
 * counts. `ratio` (1 x 1) may be NULL. The matrices between the old one and the new one may be singular. */
FDET_API fdet_status fdet_pfaffian_propose_rows(fdet_pfaffian *pfaffian, const fdet_index *rows,
                                                const fdet_batch *values, const fdet_batch *ratio);

/** Commits the live proposal where `mask` is true (NULL: everywhere), and tells in `committed` (may be NULL) where it
 * did. Flags: FDET_FORCE. */
FDET_API fdet_status fdet_pfaffian_accept(fdet_pfaffian *pfaffian, const fdet_mask *mask, const fdet_mask *committed,
                                          uint32_t flags);

/** fdet_pfaffian_propose, then fdet_pfaffian_accept, in one call. */
FDET_API fdet_status fdet_pfaffian_update(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *values,
                                          const fdet_batch *ratios, const fdet_mask *mask, const fdet_mask *committed,
                                          uint32_t flags);

/** A Metropolis pass over rows 0 to n - 1. A move changes a column too, so what row i is offered depends on which rows
 * have moved before it. Its value j is crossings[w](i, j) if j < i and row j has moved in this sweep, and otherwise
 * proposals[w](i, j). For a pair function f, from the places r to the places s::
 *
 *     proposals(i, j) = f(s_i, r_j)        crossings(i, j) = f(s_i, s_j).
 *
 * Both are n x n, and may be the same view. Only what lies below the diagonal of `crossings` is read. The test, the
 * other arguments and the refusals are those of fdet_slater_sweep. The state ends flushed. */
FDET_API fdet_status fdet_pfaffian_sweep(fdet_pfaffian *pfaffian, const fdet_batch *proposals,
                                         const fdet_batch *crossings, const fdet_batch *thresholds,
                                         const fdet_batch *coupling, double power, const fdet_mask *accepted);

/** The ratios (a vector of m) of the m x n `values` at one row, for the listed walkers (NULL: all). */
FDET_API fdet_status fdet_pfaffian_ratios(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *values,
                                          const fdet_batch *ratios, const fdet_index *walkers);

/** Each row against its own m vectors. `values` is (n * m) x n; ratios[w](i, j) is the ratio of vector i * m + j at row
 * i, and is n x m. */
FDET_API fdet_status fdet_pfaffian_row_ratios(fdet_pfaffian *pfaffian, const fdet_batch *values,
                                              const fdet_batch *ratios);

/** Each row against the same m vectors. `values` is m x n; ratios[w](i, j) is the ratio of vector j at row i, and is
 * not finite unless all of that vector is. With a count of 1, and `data`, the same `values` serve every matrix. */
FDET_API fdet_status fdet_pfaffian_ratio_table(fdet_pfaffian *pfaffian, const fdet_batch *values,
                                               const fdet_batch *ratios);

/** out[w](j) = a[w]^-1(j, row): the vector whose plain dot product with a candidate is its ratio. */
FDET_API fdet_status fdet_pfaffian_inverse_row(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *out);

/** As fdet_pfaffian_inverse_row, for rows `first` (from 0) to first + k - 1, as the rows of the k x n `out`. */
FDET_API fdet_status fdet_pfaffian_inverse_rows(fdet_pfaffian *pfaffian, int64_t first, const fdet_batch *out);

/** Applies the window to the inverse. */
FDET_API fdet_status fdet_pfaffian_flush(fdet_pfaffian *pfaffian);

/** Copies out the matrices. */
FDET_API fdet_status fdet_pfaffian_matrix(fdet_pfaffian *pfaffian, const fdet_batch *out);

/** Copies out the inverses, which are exactly skew. Flags: FDET_TRANSPOSE. */
FDET_API fdet_status fdet_pfaffian_inverse(fdet_pfaffian *pfaffian, const fdet_batch *out, uint32_t flags);

/** Copies out the Pfaffians. Either array may be NULL. */
FDET_API fdet_status fdet_pfaffian_slogpf(fdet_pfaffian *pfaffian, double *sign, double *logabspf);

/** Copies out the info of each matrix. That of a singular one is a step of two rows, or FDET_INFO_SINGULAR. */
FDET_API fdet_status fdet_pfaffian_info(fdet_pfaffian *pfaffian, int32_t *info);

/** How many moves each matrix has accepted since its last flush. */
FDET_API fdet_status fdet_pfaffian_pending(fdet_pfaffian *pfaffian, int32_t *pending);

/** How often each matrix has been inverted afresh, by the guard or by a refresh, since it was loaded or unpacked. */
FDET_API fdet_status fdet_pfaffian_inversions(fdet_pfaffian *pfaffian, int32_t *inversions);

/** Flushes, and estimates in O(n^2) how far each a * inverse is from the identity. A singular or broken matrix gives
 * NaN. */
FDET_API fdet_status fdet_pfaffian_drift(fdet_pfaffian *pfaffian, double *drift);

/** Flushes. Then, among the walkers where `mask` is true (NULL: all), inverts afresh the matrices whose drift is over
 * `tolerance` or NaN. A tolerance of 0 inverts them all, and clears FDET_INFO_REFUSED and FDET_INFO_BAD_INDEX. */
FDET_API fdet_status fdet_pfaffian_refresh(fdet_pfaffian *pfaffian, double tolerance, const fdet_mask *mask);

/** Flushes, and makes walker w a copy of the former walker number w of the list, which may have any length. */
FDET_API fdet_status fdet_pfaffian_gather(fdet_pfaffian *pfaffian, const fdet_index *walkers);

/** The size of a buffer for that many packed walkers. */
FDET_API fdet_status fdet_pfaffian_packed_bytes(const fdet_pfaffian *pfaffian, int64_t walkers, size_t *bytes);

/** Flushes, audits, and writes the listed walkers (NULL: all) into a host buffer. */
FDET_API fdet_status fdet_pfaffian_pack(fdet_pfaffian *pfaffian, const fdet_index *walkers, void *buffer, size_t bytes);

/** Restores the walkers of a host buffer into the listed ones or, for NULL, in place of the whole population. */
FDET_API fdet_status fdet_pfaffian_unpack(fdet_pfaffian *pfaffian, const fdet_index *walkers, const void *buffer,
                                          size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
