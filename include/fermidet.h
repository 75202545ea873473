/** fermidet: determinants, inverses and delayed updates for quantum Monte Carlo. This header, with those that
 * it includes at its end, is the reference manual.
 *
 * Memory. Descriptors (views, indices, masks, options) are host structs, read during the call only. The arrays that
 * they point to, and every other array argument, are in the context's memory unless a function says "host": any memory
 * on "cpu"; device, pinned or managed memory on a GPU. GPU calls are queued on the context's stream and return at once.
 * They read and write their arrays at their place in the stream, never later. A GPU that can read ordinary host memory
 * takes that too; such a call waits for its work, unless it is being captured.
 *
 * Failure. The return value reports misuse and run-time failure, and fdet_last_error() names the cause. A call that is
 * refused for its arguments or for lack of memory has changed nothing. What is wrong with one matrix is no failure of
 * the call: info[w] reports it, and the other matrices are not affected. The library never prints, aborts or exits.
 *
 * Threads. A context, with the states made from it, serves one thread at a time. Different contexts are independent.
 *
 * Notation. a[w](i, j) is row i and column j of matrix w, counted from 0. Outputs may not overlap inputs or each other,
 * except where a function says so. */
/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef FERMIDET_H
#define FERMIDET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define FDET_API __attribute__((visibility("default")))
#else
#define FDET_API
#endif

/** The version of this header. */
#define FDET_VERSION_MAJOR 0
#define FDET_VERSION_MINOR 1
#define FDET_VERSION_PATCH 0

/** The most rows or columns of a matrix that is factored, inverted or updated. */
#define FDET_MAX_ORDER 32768

/** The most matrices in a batch, and the most rows or columns of any other view. */
#define FDET_MAX_COUNT 2147483647

/** Results
 * ------------------------------------------------------------------------------------------------------------------ */

/** What a call returns. */
typedef enum fdet_status {
  FDET_OK = 0,
  FDET_ERROR_ARGUMENT = 1,    /* an argument is wrong */
  FDET_ERROR_STATE = 2,       /* the call is out of order, as an accept without a proposal is */
  FDET_ERROR_LIMIT = 3,       /* a size is past a stated limit */
  FDET_ERROR_MEMORY = 4,      /* an allocation failed */
  FDET_ERROR_UNAVAILABLE = 5, /* the plug-in, device, instruction set, type or vendor library is not there */
  FDET_ERROR_DEVICE = 6,      /* the vendor's run time or library failed */
  FDET_ERROR_FORMAT = 7,      /* a packed buffer is truncated, corrupt or made for another state */
  FDET_ERROR_INTERRUPTED = 8  /* the context's `interrupted` has stopped the call */
} fdet_status;

/** info[w] is 0, the 1-based step of the first exactly zero pivot, or one of these. */
enum {
  FDET_INFO_NOT_FINITE = -1, /* the matrix holds a NaN or an infinity, or its factors or inverse overflow */
  FDET_INFO_REFUSED = -2,    /* a move was refused: its ratio was zero or not finite, or its test met a NaN */
  FDET_INFO_BAD_INDEX = -3,  /* a row index or a pivot was out of range, or a block move named a row twice */
  FDET_INFO_UNFLUSHED = -4,  /* a captured graph was launched while this matrix had updates pending */
  FDET_INFO_SINGULAR = -5,   /* singular to working precision: rounding the entries could make the determinant zero */
  FDET_INFO_WORN = -6        /* a borrowed inverse may have lost the tolerance: invert its matrix afresh */
};

/** The version of the library that is loaded, as "major.minor.patch". */
FDET_API const char *fdet_version(void);

/** Why the calling thread's latest failed call failed; "" if none has. Valid until that thread's next failure. */
FDET_API const char *fdet_last_error(void);

/** Views
 * ------------------------------------------------------------------------------------------------------------------ */

/** A complex number is its real part, then its imaginary part. The names count the bits of the whole, as NumPy's do. */
typedef enum fdet_type { FDET_FLOAT32 = 1, FDET_FLOAT64 = 2, FDET_COMPLEX64 = 3, FDET_COMPLEX128 = 4 } fdet_type;

/** `count` matrices of one shape. Matrix w starts at data + w * stride, or at pointers[w]; a[w](i, j) lies
 * i * row_stride + j * column_stride further. Strides count elements and may be negative. An input may repeat itself
 * with a stride of 0; any other stride so short that elements coincide is refused. Padding is never read or written.
 * Elements need the alignment of their real part only. A view with no elements needs no memory.
 *
 * Where a function asks for one vector of length m per matrix, 1 x m and m x 1 both serve.
 * The entries of `pointers` are checked on "cpu". On a GPU the host cannot read them: they must be valid. */
typedef struct fdet_batch {
  void *data;            /* NULL if `pointers` is given */
  void *const *pointers; /* NULL if `data` is given */
  fdet_type type;
  int64_t count, rows, columns;
  int64_t stride, row_stride, column_stride;
} fdet_batch;

/** A view of matrices stored by rows, one after another, without padding. Change the fields for any other layout. */
FDET_API fdet_batch fdet_row_major(fdet_type type, const void *data, int64_t count, int64_t rows, int64_t columns);

/** A view of matrices stored by columns, one after another, without padding. */
FDET_API fdet_batch fdet_column_major(fdet_type type, const void *data, int64_t count, int64_t rows, int64_t columns);

/** `count` indices for each walker. Index j of walker w is data[w * stride + j] - base, or first + j - base when `data`
 * is NULL. A list of walkers is a single list: its stride is not used. */
typedef struct fdet_index {
  const void *data;
  int32_t bits; /* 32 or 64: the width of the signed integers in `data` */
  int32_t base; /* 0 or 1 */
  int64_t count, stride, first;
} fdet_index;

/** The same row for every walker, counted from 0. */
FDET_API fdet_index fdet_row(int64_t row);

/** Row rows[w] for walker w, counted from 0. */
FDET_API fdet_index fdet_row_each(const void *rows, int32_t bits);

/** `count` indices that all walkers share, counted from 0. */
FDET_API fdet_index fdet_list(const void *indices, int32_t bits, int64_t count);

/** Consecutive truth values. Any bit set is true; the library writes 1 and 0. */
typedef struct fdet_mask {
  void *data;
  int32_t bits; /* 8, 16, 32 or 64 */
} fdet_mask;

/** Flags, joined with `|`. A function refuses those that it does not name. */
enum {
  FDET_TRANSPOSE = 1, /* the inverse is stored transposed (not conjugated) */
  FDET_IN_DOUBLE = 2, /* single-precision data is factored in double and rounded back; no effect on double */
  FDET_FORCE = 4      /* store a move even if it makes the matrix singular; bind even if moves are pending */
};

/** Contexts
 * ------------------------------------------------------------------------------------------------------------------ */

/** A device, a stream and a workspace. */
typedef struct fdet_context fdet_context;

/** On "cpu" the three are the same. Pinned memory is host memory that the device can use too. */
typedef enum fdet_memory { FDET_MEMORY_DEVICE = 0, FDET_MEMORY_PINNED = 1, FDET_MEMORY_HOST = 2 } fdet_memory;

/** Who factors, solves, inverts and adds on a GPU. Matrix products go to the vendor's library in all three cases. */
typedef enum fdet_provider {
  FDET_PROVIDER_AUTO = 0,  /* whichever is faster for the shape */
  FDET_PROVIDER_OWN = 1,   /* fermidet's kernels */
  FDET_PROVIDER_VENDOR = 2 /* the vendor's; creating the context fails where there is none, as on "cpu" */
} fdet_provider;

/** The options of a context.
 * Zero is the default of every field: write `fdet_context_options o = {.size = sizeof o};` and set what you need. */
typedef struct fdet_context_options {
  size_t size;
  size_t workspace_limit; /* bytes; 0: 2 GiB. A batch that needs more runs in chunks; one matrix always runs. */
  void *stream;           /* the caller's stream (see fdet_context_set_stream); NULL: the context makes its own */
  int32_t threads;        /* on "cpu"; 0: OpenMP's default, within the CPU quota. See `nested` too. */
  fdet_provider provider;
  /* The caller's pool, for all memory that the context and its states take; give both functions or neither.
   * `allocate` returns memory aligned to 256 bytes, or NULL. `release` gets memory that no queued work still uses. */
  void *(*allocate)(void *pool, fdet_memory memory, size_t bytes);
  void (*release)(void *pool, fdet_memory memory, void *pointer);
  void *pool;
  /* On "cpu", a long call asks this every millisecond or so, on the calling thread. It must not use the context. If it
   * returns other than 0, the call stops with FDET_ERROR_INTERRUPTED, and its outputs hold anything. Each matrix of a
   * state is then as it was or as the call would have left it, a sweep's `accepted` tells what moved, and no proposal
   * is live. docs/cpu.md says which calls ask, and what memory that takes. */
  int (*interrupted)(void *observer);
  void *observer;
  /* Not 0: use `threads` inside the caller's parallel region too, as far as OpenMP allows nesting. 0: one thread. */
  int64_t nested;
} fdet_context_options;

/** Opens "cpu", "cuda:0", "hip:0", "sycl:0" and so on, in either letter case; "cuda" is "cuda:0". A GPU's plug-in is
 * loaded from the library's own folder. On "cpu", the environment variable FERMIDET_ISA (avx512, avx2, neon, baseline),
 * read here, overrides the choice of instruction set. `options` may be NULL. On failure `*context` is NULL. */
FDET_API fdet_status fdet_context_create(const char *device, const fdet_context_options *options,
                                         fdet_context **context);

/** Waits for queued work and frees the context, once its states are destroyed too. NULL is allowed. */
FDET_API void fdet_context_destroy(fdet_context *context);

/** How many devices the back end "cpu", "cuda", "hip" or "sycl" has. Fails, with the reason, if it has none. */
FDET_API fdet_status fdet_device_count(const char *back_end, int32_t *count);

/** The device in words, such as "NVIDIA H100 80GB HBM3" or "cpu, avx2, 16 threads". Lives as long as the context. */
FDET_API const char *fdet_context_description(const fdet_context *context);

/** The bytes that the context and its states hold now, not counting those of fdet_allocate. */
FDET_API size_t fdet_context_bytes(const fdet_context *context);

/** The stream is a cudaStream_t, a hipStream_t, or a pointer to an in-order sycl::queue; on "cpu" it is NULL. Setting
 * NULL selects CUDA's or HIP's default stream, or SYCL's own queue. Work on the new stream is ordered after the work
 * on the old one, which must still exist; where either is being captured, the order is the caller's to keep.
 * With cudaStreamPerThread or hipStreamPerThread, each call runs on its own thread's stream, after the call before. */
FDET_API fdet_status fdet_context_set_stream(fdet_context *context, void *stream);

/** The stream that calls are queued on. */
FDET_API void *fdet_context_stream(const fdet_context *context);

/** Memory aligned to 256 bytes; 0 bytes give NULL. */
FDET_API fdet_status fdet_allocate(fdet_context *context, fdet_memory memory, size_t bytes, void **pointer);

/** Waits for queued work, and frees memory from fdet_allocate. NULL is allowed. */
FDET_API fdet_status fdet_free(fdet_context *context, fdet_memory memory, void *pointer);

/** Queues a copy between any two kinds of memory, ordinary host memory included. Synchronize before you read `to`, or
 * change `from`, on the host. */
FDET_API fdet_status fdet_copy(fdet_context *context, void *to, const void *from, size_t bytes);

/** Waits for queued work, and reports what failed in it. */
FDET_API fdet_status fdet_synchronize(fdet_context *context);

/** Inverses and determinants
 * ------------------------------------------------------------------------------------------------------------------
 * A determinant is sign * exp(logabsdet), in double for every type. `sign` holds one double a matrix (+1 or -1) for a
 * real type, and two (a complex number of modulus 1) for a complex type. A singular matrix has sign 0 and logabsdet
 * -inf; one that is not finite has NaN for both; one of order 0 has 1 and 0. `sign`, `logabsdet` and `info` are
 * contiguous, and each may be NULL. */

/** inverse[w] = a[w]^-1, with the determinant, from one elimination with partial pivoting. The small residual is
 * a * inverse - I. `inverse` may be the same view as `a`.
 * FDET_INFO_SINGULAR says that `epsilon * sum |a[w](i, j) * inverse[w](j, i)|` is near 1 or more, which no scaling of
 * rows or columns changes. The inverse and the determinant are then finite, as computed, and may have no correct digit.
 * Single-precision data that is in doubt is inverted again in double, and gets those results. docs/accuracy.md has the
 * rule. Where info[w] is anything else but 0, inverse[w] is all NaN; if only the inverse overflowed, the determinant
 * still holds. Flags: FDET_TRANSPOSE, FDET_IN_DOUBLE. */
FDET_API fdet_status fdet_invert(fdet_context *context, const fdet_batch *a, const fdet_batch *inverse, double *sign,
                                 double *logabsdet, int32_t *info, uint32_t flags);

/** The determinant alone; `a` is not changed. Two equal rows or columns count as a zero pivot, even where rounding left
 * none: its step is then the later row's, or n for columns. It never reports FDET_INFO_SINGULAR.
 * Flags: FDET_IN_DOUBLE. */
FDET_API fdet_status fdet_slogdet(fdet_context *context, const fdet_batch *a, double *sign, double *logabsdet,
                                  int32_t *info, uint32_t flags);

/** The LU family
 * ------------------------------------------------------------------------------------------------------------------
 * Pivots are LAPACK's, min(rows, columns) a matrix, contiguous: step k swapped rows k and pivots[k] - 1. An operation
 * is 'N' (none), 'T' (transpose) or 'C' (conjugate transpose), in either case. `info` may be NULL. The functions that
 * take factors report there a pivot outside 1..n, a factor that is not finite, or a zero on the diagonal, in that
 * order of precedence, and last a result that is not finite. */

/** getrf: overwrites the m x n matrix a[w] with L (its unit diagonal implied) and U, where P a[w] = L U. The pivot is
 * the first entry of largest `|re| + |im|`. A zero pivot is reported, and the factorisation still completes. */
FDET_API fdet_status fdet_lu_factor(fdet_context *context, const fdet_batch *a, int32_t *pivots, int32_t *info);

/** getrs: overwrites the n x m matrix b[w] with x, where operation(a[w]) x = b[w]. Bad factors give an x of all NaN. */
FDET_API fdet_status fdet_lu_solve(fdet_context *context, char operation, const fdet_batch *lu, const int32_t *pivots,
                                   const fdet_batch *b, int32_t *info);

/** getri: inverse[w] = a[w]^-1. The small residual is inverse * a - I. `inverse` may be the same view as `lu`. Where
 * info[w] is not 0, inverse[w] is all NaN. */
FDET_API fdet_status fdet_lu_invert(fdet_context *context, const fdet_batch *lu, const int32_t *pivots,
                                    const fdet_batch *inverse, int32_t *info);

/** logdet[2w] + i logdet[2w + 1] = the sum over k of log(u(k, k)), each entry negated where step k swapped rows. Each
 * logarithm has its phase in (-pi, pi], and the sum is not wrapped. Only the diagonal is read. A zero on it gives a
 * real part of -inf; a bad pivot or an entry that is not finite gives NaN. */
FDET_API fdet_status fdet_lu_logdet(fdet_context *context, const fdet_batch *lu, const int32_t *pivots, double *logdet,
                                    int32_t *info);

/** c[w] = alpha * operation_a(a[w]) + beta * operation_b(b[w]). `alpha` and `beta` each point to one host scalar of the
 * matrices' type. A term whose factor is 0 is not read, and its view may be NULL. `c` may be the same view as an
 * operand whose operation is 'N'. */
FDET_API fdet_status fdet_geam(fdet_context *context, char operation_a, char operation_b, const void *alpha,
                               const fdet_batch *a, const void *beta, const fdet_batch *b, const fdet_batch *c);

/** to[w] = operation(from[w]), converted between single and double precision. Both are real, or both complex. */
FDET_API fdet_status fdet_convert(fdet_context *context, char operation, const fdet_batch *from, const fdet_batch *to);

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

#include "fermidet/expansion.h"
#include "fermidet/lattice.h"
#include "fermidet/pfaffian.h"

#endif
