/* What the benchmark asks of other libraries, and of the CUDA run time. A function that returns false has said why. */
#ifndef BENCH_PEERS_H
#define BENCH_PEERS_H

#include "jobs.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Prints a failure, counts it for the exit status, and returns false. */
bool fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef enum operation { OP_INVERSE, OP_SLOGDET, OP_GETRF, OP_GETRS, OP_GETRI, OP_GEAM_N, OP_GEAM_T } operation;

/* Contiguous column-major matrices. `lu` holds the n x n input, or its factors, and may be overwritten. `x` takes the
 * result: it starts as the identity for an inverse, and as the n x columns right-hand sides for a solve. geam computes
 * x = op(lu) + b. */
typedef struct dense_problem {
  fdet_type type;
  int n, batch, columns;
  void *lu, *x, *b;
  void **lu_pointers, **x_pointers;
  int32_t *pivots, *info;
} dense_problem;

/* One way in which a library does an operation. */
typedef struct dense_method {
  operation op;
  bool in_place; /* the inverse is left in `lu` */
  const char *variant;
  bool (*suits)(const dense_problem *problem); /* NULL: always. False where it cannot run, or stands no chance. */
  bool (*run)(const void *state, const dense_problem *problem);
} dense_method;

/* Row i of each walker is offered row i of `proposals`, in order, and takes it by the rule of is_accepted(). `dual` is
 * the inverse, transposed. All arrays are contiguous and row-major, and `scratch` has sweep_scratch() scalars a walker.
 */
typedef struct sweep_problem {
  fdet_type type;
  int n, walkers;
  bool by_walker; /* each walker finishes before the next starts; otherwise all make each move in step */
  const void *proposals;
  const double *thresholds; /* n a walker; NULL: every move is accepted, with no decision */
  const double *coupling;   /* n x n a walker; may be NULL */
  int32_t *accepted;        /* takes the n decisions of each walker */
  void *dual, *ratios, *scratch;
} sweep_problem;

enum { MOST_PEER_DELAY = 128 };

static inline size_t sweep_scratch(size_t n, size_t delay) { return (3 * n + delay + 2) * delay + 2 * n + 8; }

typedef struct peer {
  const char *name;
  char version[200];
  const void *state;
  const dense_method *methods;
  int method_count;
  /* These may be NULL. `gemm` is c = a b for column-major matrices of order n. */
  bool (*sweep_suits)(const sweep_problem *problem, int delay);
  bool (*sweep)(const void *state, const sweep_problem *problem, int delay);
  bool (*gemm)(const void *state, fdet_type type, int n, const void *a, const void *b, void *c);
} peer;

/* Each loads its library from `path`, or by its usual name if that is NULL, and tells whether it is there. */
bool open_openblas(const char *path, peer *library);
bool open_mkl(const char *path, peer *library);
/* geam on the CPU as one would write it without a library. */
peer loop_peer(void);

/* Everything is queued on the stream given to open_cuda. */
typedef struct gpu_runtime {
  bool (*run_job)(const job *task);
  bool (*start_timer)(void);
  bool (*stop_timer)(double *seconds);
  bool (*begin_capture)(void);
  bool (*end_capture)(void **graph);
  bool (*launch_graph)(void *graph);
  void (*destroy_graph)(void *graph);
} gpu_runtime;

/* Fills in the peers: cuBLAS, cuSOLVER, plain kernels for geam, and cuSolverDx if it is there. Returns NULL on failure.
 */
const gpu_runtime *open_cuda(int ordinal, void *stream, peer *libraries, int *count);

#ifdef __cplusplus
}
#endif

#endif
