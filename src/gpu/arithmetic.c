/* Parts of views, and copies and products of them. */
#include "gpu/device.h"

fdet_batch fdet_gpu_padded(fdet_type type, void *data, int64_t count, int64_t rows, int64_t columns) {
  const int64_t leading = fdet_gpu_leading(type, columns);
  return (fdet_batch){data, NULL, type, count, rows, columns, rows * leading, leading, 1};
}

fdet_batch fdet_gpu_carve_padded(char **cursor, fdet_type type, int64_t count, int64_t rows, int64_t columns) {
  fdet_batch view = fdet_gpu_padded(type, NULL, count, rows, columns);
  if (cursor) view.data = fdet_gpu_carve(cursor, count * view.stride * fdet_scalar_bytes(type));
  return view;
}

fdet_batch fdet_gpu_slice(fdet_batch view, int64_t first, int64_t count) {
  if (view.pointers)
    view.pointers += first;
  else if (view.data)
    view.data = fdet_matrix_at(&view, first);
  view.count = count;
  return view;
}

fdet_batch fdet_gpu_block(fdet_batch view, int64_t top, int64_t rows, int64_t left, int64_t columns) {
  view.data = (char *)view.data + (top * view.row_stride + left * view.column_stride) * fdet_scalar_bytes(view.type);
  view.rows = rows;
  view.columns = columns;
  return view;
}

fdet_status fdet_gpu_copy(fdet_device *device, fdet_batch from, fdet_batch to) {
  return fdet_launch_add(device->port, &(fdet_sum){.a = fdet_gpu_term(from), .c = to, .count = to.count});
}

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
  const fdet_product product = {a, b, c, alpha, beta};
  const fdet_product transposed = {fdet_transposed(b), fdet_transposed(a), fdet_transposed(c), alpha, beta};
  fdet_blas_product blas;
  if (device->port->limits.gemm && a.columns > 0 && (as_product(&product, &blas) || as_product(&transposed, &blas)))
    return fdet_port_gemm(device->port, &blas);
  return fdet_launch_multiply(device->port, &product);
}
