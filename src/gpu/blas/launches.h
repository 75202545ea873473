/* Launches of the kernels that add and multiply whole matrices, in any layout. */
#ifndef FDET_GPU_BLAS_LAUNCHES_H
#define FDET_GPU_BLAS_LAUNCHES_H

#include "gpu/port.h"
#include "gpu/primitives/blocks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* c = a + b for `count` items, as the back end's `add` defines it. b's matrix is always the item's own. */
typedef struct fdet_sum {
  fdet_term a, b;
  fdet_batch c;
  fdet_slots a_slots, c_slots;
  int64_t a_top; /* the row of a that is its term's row 0 */
  int64_t count;
} fdet_sum;

fdet_status fdet_launch_add(fdet_port *port, const fdet_sum *sum);

/* c = alpha * a * b + beta * c, all of one type. With a beta of 0, c is not read. */
typedef struct fdet_product {
  fdet_batch a, b, c;
  double alpha, beta;
  const int32_t *widths, *depths; /* NULL, or for each matrix how many columns of c, and of a, take part */
} fdet_product;

fdet_status fdet_launch_multiply(fdet_port *port, const fdet_product *product);

#ifdef __cplusplus
}
#endif

#endif
