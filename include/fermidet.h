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

#ifdef __cplusplus
}
#endif

#include "fermidet/expansion.h"
#include "fermidet/lattice.h"
#include "fermidet/pfaffian.h"
#include "fermidet/slater.h"

#endif
