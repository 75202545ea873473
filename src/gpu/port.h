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
const char *fdet_port_unreachable(fdet_port *port, const void *pointer);

fdet_status fdet_port_synchronize(fdet_port *port);
fdet_status fdet_port_set_stream(fdet_port *port, void *stream);
void *fdet_port_stream(const fdet_port *port);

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

#ifdef __cplusplus
}
#endif

#endif
