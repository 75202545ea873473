/* What the schedules need from a vendor's run time and libraries. Each port implements all of it; the half of a port
 * that the kernels see is its port.hpp. Every function leaves the calling thread's current device as it found it, and
 * reports a vendor's failure through host->fail, with the name of the status and of the call. */
#ifndef FDET_GPU_PORT_H
#define FDET_GPU_PORT_H

#include "backend.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdet_limits {
  int32_t processors;    /* multiprocessors, or compute units */
  int32_t width;         /* lanes in a sub-group */
  int32_t threads;       /* the most in a group */
  int64_t scratch_bytes; /* the most local memory that a group may ask for */
  bool gemm, solver;     /* whether the port has the vendor's products, and its LU family */
  char name[128];
  bool getri; /* whether that family has an inversion with LAPACK's residual; if not, the identity is solved for */
  bool splits_products; /* whether three products on its tensor cores beat one in single precision */
} fdet_limits;

/* The start of each port's own struct. */
typedef struct fdet_port {
  const fdet_host *host;
  fdet_limits limits;
} fdet_port;

fdet_status fdet_port_count(fdet_fail_function *fail, int32_t *count);
fdet_status fdet_port_open(const fdet_host *host, int32_t ordinal, fdet_port **port);
void fdet_port_close(fdet_port *port);

fdet_status fdet_port_allocate(fdet_port *port, fdet_memory memory, size_t bytes, void **pointer);
void fdet_port_free(fdet_port *port, fdet_memory memory, void *pointer);
fdet_status fdet_port_copy(fdet_port *port, void *to, const void *from, size_t bytes);
fdet_status fdet_port_fill(fdet_port *port, void *to, int byte, size_t bytes);
const char *fdet_port_unreachable(fdet_port *port, const void *pointer, bool *pageable);

/* Waits for what is queued. Like opening, closing, allocating and freeing, it leaves every capture valid. */
fdet_status fdet_port_synchronize(fdet_port *port);
fdet_status fdet_port_set_stream(fdet_port *port, void *stream);
void *fdet_port_stream(const fdet_port *port);

/* Calls work(argument), which may launch kernels of ours and nothing else. They come after what is queued, and may run
 * beside and before what is queued until fdet_port_join, which must follow if this call succeeds. */
fdet_status fdet_port_run_aside(fdet_port *port, fdet_status (*work)(void *argument), void *argument);
fdet_status fdet_port_join(fdet_port *port);

/* A number that tells this capture of the stream from every other; 0 outside a capture. */
uint64_t fdet_port_capture(fdet_port *port);

/* Column-major matrices at a constant stride, as the vendors' libraries take them. */
typedef struct fdet_blas_operand {
  void *data;
  int64_t stride;
  int32_t leading;
  bool transposed;
} fdet_blas_operand;

/* c = alpha * a * b + beta * c, where c is rows x columns and is not transposed. */
typedef struct fdet_blas_product {
  fdet_type type;
  int32_t count, rows, columns, depth;
  double alpha, beta;
  fdet_blas_operand a, b, c;
} fdet_blas_product;

/* Called only where limits.gemm is set. */
fdet_status fdet_port_gemm(fdet_port *port, const fdet_blas_product *product);

/* ---- The vendor's LU family. Called only where limits.solver is set, and never while the stream is captured. ---- */

typedef enum fdet_routine {
  FDET_GETRF, /* a = its factors, completed past a zero pivot; sets the pivots */
  FDET_GETRS, /* b = operation(a)^-1 * b, from the factors in a */
  FDET_GETRI  /* a = a^-1, from the factors in a; only where limits.getri is set */
} fdet_routine;

/* LAPACK's routine on each of `count` matrices, batched or one by one. No size is 0, and every array is aligned device
 * memory of the workspace. The schedule reads what is wrong with a matrix from its factors, so a singular one is no
 * failure of the call. Matrices given to getrf are finite; factors are regular, with pivots that swap nothing. */
typedef struct fdet_solver_call {
  fdet_routine routine;
  fdet_type type;
  char operation;                              /* of getrs: 'N' or 'T' */
  int32_t count, rows, columns, sides;         /* a is rows x columns, and b is rows x sides */
  fdet_blas_operand a, b;                      /* not transposed; b is set for getrs only */
  void *const *a_pointers, *const *b_pointers; /* the same matrices, for a library that takes no stride */
  int32_t *pivots;                             /* from 1; min(rows, columns) for each matrix, contiguous */
  int32_t *info;                               /* one for each matrix, for the library to write */
  void *scratch;
  size_t scratch_bytes; /* at least what fdet_port_solver_scratch asks */
  /* Allows a getrf that stops at a zero pivot, and that compares complex pivots by a squared modulus which may overflow
   * or underflow. The schedule then takes back every matrix where that can have mattered. */
  bool may_be_rough;
} fdet_solver_call;

/* The scratch memory that a call needs, which may not fall as `count` grows. The call's addresses are not set yet.
 * FDET_ERROR_UNAVAILABLE says that the call needs a library which is not installed. */
fdet_status fdet_port_solver_scratch(fdet_port *port, const fdet_solver_call *call, size_t *bytes);

fdet_status fdet_port_solver(fdet_port *port, const fdet_solver_call *call);

/* One term of a geam. A matrix is conjugated only if it is also transposed. */
typedef struct fdet_blas_term {
  fdet_blas_operand matrix; /* always read: a sum with a factor of 0 arrives with its other term in both places */
  double factor[2];         /* real and imaginary part */
  bool conjugate;
} fdet_blas_term;

/* c = a + b, where c is rows x columns and is not transposed. It may be the same operand as either term's. */
typedef struct fdet_blas_sum {
  fdet_type type;
  int32_t count, rows, columns;
  fdet_blas_term a, b;
  fdet_blas_operand c;
} fdet_blas_sum;

fdet_status fdet_port_geam(fdet_port *port, const fdet_blas_sum *sum);

#ifdef __cplusplus
}
#endif

#endif
