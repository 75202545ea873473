/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef FERMIDET_SLATER_H
#define FERMIDET_SLATER_H

#include "../fermidet.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Slater matrices under Monte Carlo moves
 * ------------------------------------------------------------------------------------------------------------------
 * A state holds, for each walker, an n x n matrix whose row i is the orbitals at particle i, with its inverse and
 * determinant. Accepted rows gather in a window of up to `delay` rows, and a flush applies them to the inverse at once.
 * Every result takes the window into account; flushes happen by themselves, at moments that are not promised.
 *
 * With D determinants a walker, matrix w * D + d is determinant d of walker w. Views, determinants, `info`, `pending`
 * and `committed` then have one entry a matrix; rows, lists of walkers and input masks have one a walker.
 *
 * The ratio of a vector v at row i is det(a with row i replaced by v) / det(a) = sum_j v(j) * a^-1(j, i).
 *
 * A proposal lives until it is accepted. It survives fdet_slater_ratios, _inverse_row, _slogdet, _info, _pending,
 * _inversions and _describe, which never flush, and any call that fails. Every other call cancels it.
 *
 * A *guard* keeps every ratio within the state's tolerance of `max(1, |ratio|, |values| / |row|)`, or as good as a
 * fresh inverse gives, by inverting a matrix afresh within the call where it has lost that. See docs/guard.md.
 *
 * A matrix is *singular* while its info is positive or FDET_INFO_SINGULAR. Its determinant is zero, and its ratios and
 * inverse are those of a regular matrix a few roundings away. It is inverted after each move, until it is regular.
 * A matrix is *broken* while its info is FDET_INFO_NOT_FINITE or FDET_INFO_UNFLUSHED. Its ratios and inverse are NaN,
 * and it takes forced moves only. It recovers at a load or, once it is sound, at a refresh or (from the first code) a
 * forced move. The other two codes leave a matrix usable, and stay until a load, or a refresh with a tolerance of 0.
 *
 * A row out of range is an error of the call if the index has no `data`. Otherwise it gives NaN results and sets
 * FDET_INFO_BAD_INDEX, and that walker's move is never committed. A listed walker out of range is an error of the call
 * too, except that a GPU meets a list in `data` only later: it skips that entry, or gives NaN for it, and the next
 * fdet_synchronize fails with FDET_ERROR_ARGUMENT.
 *
 * Once a call has run with the same sizes, it neither allocates nor waits, and can be captured in a graph; packing,
 * unpacking and changing the number of walkers cannot. A captured region must start and end with the state flushed
 * and no proposal live. Breaking that rule gives FDET_ERROR_STATE or, at the launch, FDET_INFO_UNFLUSHED. A graph is
 * void once the number of walkers, or the capacity, has changed. */

/** The matrices of a population of walkers, with their inverses and determinants. */
typedef struct fdet_slater fdet_slater;

/** The options of a state.
 * Zero is the default of every field: write `fdet_slater_options o = {.size = sizeof o};` and set what you need. */
typedef struct fdet_slater_options {
  size_t size;
  int64_t delay;        /* 1 to n (more counts as n); 0: the library chooses */
  int64_t capacity;     /* walkers to reserve room for, so that growing to that many does not allocate */
  int64_t determinants; /* matrices a walker; 0: one */
  int64_t in_single;    /* not 0: invert single-precision matrices in single precision, not in double */
  double tolerance;     /* of the guard; 0: 1e-8 in double precision and 1e-3 in single; INFINITY: no guard */
  int64_t borrowed;     /* not 0: keep no matrices, and work on the caller's inverses. See fdet_slater_bind. */
} fdet_slater_options;

/** What a state, or a packed buffer, holds. Set `size` to sizeof(fdet_slater_shape) before asking. */
typedef struct fdet_slater_shape {
  size_t size;
  fdet_type type;
  int64_t n, walkers, determinants, delay, capacity;
  double tolerance; /* 0 for a packed buffer, which holds none */
} fdet_slater_shape;

/** Makes a state whose matrices are all the identity. `options` may be NULL. On failure `*slater` is NULL. */
FDET_API fdet_status fdet_slater_create(fdet_context *context, fdet_type type, int64_t n, int64_t walkers,
                                        const fdet_slater_options *options, fdet_slater **slater);

/** Waits for queued work, and frees the state. NULL is allowed. */
FDET_API void fdet_slater_destroy(fdet_slater *slater);

/** Tells what a state holds. */
FDET_API fdet_status fdet_slater_describe(const fdet_slater *slater, fdet_slater_shape *shape);

/** Copies `a` into the listed walkers (NULL: all), inverts it, and resets their info. If a walker is listed twice, the
 * last entry counts. */
FDET_API fdet_status fdet_slater_load(fdet_slater *slater, const fdet_batch *a, const fdet_index *walkers);

/** As fdet_slater_load, with the caller's inverse and, unless both arrays are NULL, determinant. The guard audits the
 * inverse, and computes both afresh if it is wrong or the sign is 0. Anything that is not finite sets
 * FDET_INFO_NOT_FINITE. Flags: FDET_TRANSPOSE. */
FDET_API fdet_status fdet_slater_load_inverse(fdet_slater *slater, const fdet_batch *a, const fdet_index *walkers,
                                              const fdet_batch *inverse, const double *sign, const double *logabsdet,
                                              uint32_t flags);

/** Offers each matrix a new row. `values` is m x n: vector 0 is the candidate, which is copied, and the others (its
 * gradient and Laplacian, say) ride along. `ratios` (a vector of m; may be NULL) gets the ratio of each at that row.
 * If `accept` is not NULL, the live proposal is first committed where it is true, which on a GPU saves a launch. */
FDET_API fdet_status fdet_slater_propose(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                                         const fdet_batch *ratios, const fdet_mask *accept);

/** Offers k distinct rows at once, for any k up to n. `values` is k x n, and is copied: its vector j is the new row
 * number j of the index. `ratio` (1 x 1; may be NULL) gets the new determinant over the old. The matrices between the
 * old one and the new one may be singular. */
FDET_API fdet_status fdet_slater_propose_rows(fdet_slater *slater, const fdet_index *rows, const fdet_batch *values,
                                              const fdet_batch *ratio);

/** As fdet_slater_propose_rows, where vector j of `values` is the new column number j of the index. */
FDET_API fdet_status fdet_slater_propose_columns(fdet_slater *slater, const fdet_index *columns,
                                                 const fdet_batch *values, const fdet_batch *ratio);

/** Commits the live proposal where `mask` is true (NULL: everywhere), and tells in `committed` (may be NULL) where it
 * did. A move whose ratio is zero, not finite or too small to have a finite reciprocal is refused: the matrix keeps
 * its state and gets FDET_INFO_REFUSED. A singular matrix takes any move of finite ratio. With FDET_FORCE
 * the move is stored all the same, and the matrix is inverted afresh; if that finds it singular, its info is the
 * 1-based first index of the move. */
FDET_API fdet_status fdet_slater_accept(fdet_slater *slater, const fdet_mask *mask, const fdet_mask *committed,
                                        uint32_t flags);

/** fdet_slater_propose, then fdet_slater_accept, in one call. */
FDET_API fdet_status fdet_slater_update(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                                        const fdet_batch *ratios, const fdet_mask *mask, const fdet_mask *committed,
                                        uint32_t flags);

/** A Metropolis pass over rows 0 to n - 1, for a state with one determinant a walker. Row i is offered row i of
 * proposals[w] (n x n), and takes it when::
 *
 *     power * log|ratio| + (the sum of coupling[w](i, j) over the accepted j < i) > thresholds[w](i).
 *
 * `thresholds` (a vector of n) and `coupling` (n x n; may be NULL) are FDET_FLOAT32 or FDET_FLOAT64, in units of
 * `log|psi|^2`: `power`, which is finite and positive, does not scale them. A move that passes the test but cannot be
 * committed is refused as in fdet_slater_accept, and so is one whose test meets a NaN, unless its threshold is
 * +infinity. Entry w * n + i of `accepted` (may be NULL) tells whether row i moved.
 * The state ends flushed. */
FDET_API fdet_status fdet_slater_sweep(fdet_slater *slater, const fdet_batch *proposals, const fdet_batch *thresholds,
                                       const fdet_batch *coupling, double power, const fdet_mask *accepted);

/** The ratios (a vector of m) of the m x n `values` at one row, for the listed walkers (NULL: all). With a list, `row`,
 * `values` and `ratios` follow the list's order, and a walker may be listed many times. */
FDET_API fdet_status fdet_slater_ratios(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                                        const fdet_batch *ratios, const fdet_index *walkers);

/** Each row against its own m vectors. `values` is (n * m) x n; ratios[w](i, j) is the ratio of vector i * m + j at row
 * i, and is n x m. With the orbitals' gradients and Laplacians, this is the kinetic energy in one call. */
FDET_API fdet_status fdet_slater_row_ratios(fdet_slater *slater, const fdet_batch *values, const fdet_batch *ratios);

/** Each row against the same m vectors. `values` is m x n; ratios[w](i, j) is the ratio of vector j at row i.
 * With a count of 1, and `data`, the same `values` serve every matrix. */
FDET_API fdet_status fdet_slater_ratio_table(fdet_slater *slater, const fdet_batch *values, const fdet_batch *ratios);

/** out[w](j) = a[w]^-1(j, row): the vector whose plain dot product with a candidate is its ratio. */
FDET_API fdet_status fdet_slater_inverse_row(fdet_slater *slater, const fdet_index *row, const fdet_batch *out);

/** As fdet_slater_inverse_row, for rows `first` (from 0) to first + k - 1, as the rows of the k x n `out`. */
FDET_API fdet_status fdet_slater_inverse_rows(fdet_slater *slater, int64_t first, const fdet_batch *out);

/** Applies the window to the inverse. */
FDET_API fdet_status fdet_slater_flush(fdet_slater *slater);

/** Copies out the matrices. */
FDET_API fdet_status fdet_slater_matrix(fdet_slater *slater, const fdet_batch *out);

/** Copies out the inverses. Flags: FDET_TRANSPOSE. */
FDET_API fdet_status fdet_slater_inverse(fdet_slater *slater, const fdet_batch *out, uint32_t flags);

/** Copies out the determinants. Either array may be NULL. */
FDET_API fdet_status fdet_slater_slogdet(fdet_slater *slater, double *sign, double *logabsdet);

/** Copies out the info of each matrix. */
FDET_API fdet_status fdet_slater_info(fdet_slater *slater, int32_t *info);

/** How many distinct rows each matrix has accepted since its last flush. */
FDET_API fdet_status fdet_slater_pending(fdet_slater *slater, int32_t *pending);

/** How often each matrix has been inverted afresh, by the guard or by fdet_slater_refresh, since it was loaded or
 * unpacked. fdet_slater_gather copies the count. */
FDET_API fdet_status fdet_slater_inversions(fdet_slater *slater, int32_t *inversions);

/** Flushes, and estimates in O(n^2) how far each a * inverse is from the identity, whatever the scale of the rows of a.
 * A singular or broken matrix gives NaN. */
FDET_API fdet_status fdet_slater_drift(fdet_slater *slater, double *drift);

/** Flushes. Then, among the walkers where `mask` is true (NULL: all), inverts afresh the matrices whose drift is over
 * `tolerance` or NaN. A tolerance of 0 inverts them all, and clears FDET_INFO_REFUSED and FDET_INFO_BAD_INDEX. The
 * guard makes this needless, but for digits beyond its own tolerance. Nothing travels to the host. */
FDET_API fdet_status fdet_slater_refresh(fdet_slater *slater, double tolerance, const fdet_mask *mask);

/** Flushes, and makes walker w a copy of the former walker number w of the list. The list's length is the new number of
 * walkers; past the capacity, the state grows. */
FDET_API fdet_status fdet_slater_gather(fdet_slater *slater, const fdet_index *walkers);

/** The size of a buffer for that many packed walkers. */
FDET_API fdet_status fdet_slater_packed_bytes(const fdet_slater *slater, int64_t walkers, size_t *bytes);

/** Flushes, audits, waits, and writes the matrices, inverses, determinants and info of the listed walkers (NULL: all)
 * into a host buffer of at least fdet_slater_packed_bytes. The format is the same on every back end, and every later
 * release reads it. */
FDET_API fdet_status fdet_slater_pack(fdet_slater *slater, const fdet_index *walkers, void *buffer, size_t bytes);

/** Flushes, and restores the walkers of a host buffer into the listed ones or, for NULL, in place of the whole
 * population. The buffer may hold several packs end to end, whose walkers count in order; other bytes after them are
 * ignored. The type, n and determinants of each must match. A buffer that is refused changes nothing. */
FDET_API fdet_status fdet_slater_unpack(fdet_slater *slater, const fdet_index *walkers, const void *buffer,
                                        size_t bytes);

/** Checks a host buffer and tells what all its packs hold, with the delay of the state that packed the first. */
FDET_API fdet_status fdet_packed_describe(const void *buffer, size_t bytes, fdet_slater_shape *shape);

/** States that borrow
 * ------------------------------------------------------------------------------------------------------------------
 * A state made with the option `borrowed` keeps only its window, and updates the caller's inverses where they lie. It
 * has room for `walkers` or `capacity`, whichever is more, and has no walkers until the first bind.
 *
 * It takes the calls below, single-row moves without FDET_FORCE, all ratios, rows of the inverse, and
 * fdet_slater_flush, _inverse, _info, _pending and _describe. Every other call fails with FDET_ERROR_STATE.
 *
 * With no matrix the guard can neither audit nor repair. It estimates the error from the moves themselves, and sets
 * FDET_INFO_WORN where that may be past the tolerance. The walker goes on moving. Read the info before the next bind,
 * which resets it, and invert those walkers afresh. Do the same at FDET_INFO_UNFLUSHED: ratios and rows are then NaN,
 * but the inverse stays finite, and lacks moves. */

/** Lends the state these n x n inverses, with any strides. Their count, from 0 to the capacity, becomes the number of
 * walkers (times D). An array of `pointers` is copied. The call voids a graph. It does not allocate, and waits only
 * for ordinary host memory on a GPU, as every later call on such inverses does.
 *
 * From a commit until the next fdet_slater_flush the inverses are stale, and the caller must leave them alone. At all
 * other times they are exact and the caller's, who may read or replace them while no proposal is live. To bind before
 * that flush fails with FDET_ERROR_STATE, unless FDET_FORCE drops the pending moves; fdet_slater_destroy drops them
 * too. Flags: FDET_TRANSPOSE, FDET_FORCE. It is fastest where a column of each inverse is contiguous. */
FDET_API fdet_status fdet_slater_bind(fdet_slater *slater, const fdet_batch *inverses, uint32_t flags);

/** Derivatives of the orbitals that the caller keeps for every row, such as gradients. Those of row i are the m x n
 * `vectors`, moved on by i * step elements. So one array of pointers serves a whole sweep. */
typedef struct fdet_derivatives {
  fdet_batch vectors;
  int64_t step;
} fdet_derivatives;

/** The most sets of derivatives in one call. */
#define FDET_MAX_DERIVATIVES 3

/** Opens a drifted move of `row` (from 0), in one launch. `inverse_row` (a vector of n) gets what
 * fdet_slater_inverse_row gives. `ratios` gets the ratios of that row's vectors in each of `count` sets of derivatives,
 * one set after another. Either output may be NULL. A live proposal survives. */
FDET_API fdet_status fdet_slater_begin_move(fdet_slater *slater, int64_t row, const fdet_derivatives *derivatives,
                                            int32_t count, const fdet_batch *ratios, const fdet_batch *inverse_row);

/** Closes it as fdet_slater_update does, in one launch and, if the window is then full, a flush. No
 * fdet_slater_begin_move is needed. Vector 0 of `values` is the candidate. Where it is committed, the other vectors
 * replace that row's in the `count` sets of derivatives, one set after another. `mask` and `committed` may be NULL. */
FDET_API fdet_status fdet_slater_end_move(fdet_slater *slater, int64_t row, const fdet_batch *values,
                                          const fdet_mask *mask, const fdet_mask *committed,
                                          const fdet_derivatives *derivatives, int32_t count);

/** fdet_slater_end_move at `row`, and then fdet_slater_begin_move at row + 1 with the first set of derivatives, if
 * there is one. Between flushes that is one launch. */
FDET_API fdet_status fdet_slater_next_move(fdet_slater *slater, int64_t row, const fdet_batch *values,
                                           const fdet_mask *mask, const fdet_mask *committed,
                                           const fdet_derivatives *derivatives, int32_t count, const fdet_batch *ratios,
                                           const fdet_batch *inverse_row);

#ifdef __cplusplus
}
#endif

#endif
