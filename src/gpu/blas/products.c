/* Matrix products, by the vendor's library where it takes the layouts. */
#include "gpu/blas/blas.h"

bool fdet_gpu_as_operand(fdet_batch view, fdet_blas_operand *operand) {
  if (view.pointers || view.stride < 0 || (uintptr_t)view.data % (uintptr_t)fdet_scalar_bytes(view.type)) return false;
  const bool transposed = view.row_stride != 1 || view.column_stride < view.rows;
  if (transposed) view = fdet_transposed(view);
  if (view.row_stride != 1 || view.column_stride < view.rows || view.column_stride > INT32_MAX) return false;
  *operand = (fdet_blas_operand){view.data, view.stride, (int32_t)view.column_stride, transposed};
  return true;
}

static bool as_product(const fdet_product *p, fdet_blas_product *blas) {
  *blas = (fdet_blas_product){.type = p->c.type,
                              .count = (int32_t)p->c.count,
                              .rows = (int32_t)p->c.rows,
                              .columns = (int32_t)p->c.columns,
                              .depth = (int32_t)p->a.columns,
                              .alpha = p->alpha,
                              .beta = p->beta};
  return fdet_gpu_as_operand(p->a, &blas->a) && fdet_gpu_as_operand(p->b, &blas->b) &&
         fdet_gpu_as_operand(p->c, &blas->c) && !blas->c.transposed;
}

fdet_status fdet_gpu_multiply(fdet_device *device, double alpha, fdet_batch a, fdet_batch b, double beta,
                              fdet_batch c) {
  if (c.rows == 0 || c.columns == 0) return FDET_OK;
  const fdet_product product = {a, b, c, .alpha = alpha, .beta = beta};
  const fdet_product transposed = {fdet_transposed(b), fdet_transposed(a), fdet_transposed(c), .alpha = alpha,
                                   .beta = beta};
  fdet_blas_product blas;
  if (device->port->limits.gemm && a.columns > 0 && (as_product(&product, &blas) || as_product(&transposed, &blas)))
    return fdet_port_gemm(device->port, &blas);
  return fdet_launch_multiply(device->port, &product);
}

fdet_status fdet_gpu_correct(fdet_device *device, fdet_batch dual, fdet_batch news, fdet_batch fresh,
                             fdet_batch products) {
  FDET_TRY(fdet_gpu_multiply(device, 1, news, fdet_transposed(dual), 0, products));
  return fdet_gpu_multiply(device, -1, fdet_transposed(products), fresh, 1, dual);
}
