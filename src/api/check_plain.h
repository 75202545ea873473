/* A quick test for the arguments that nearly every move on a CPU has. At small n the full checks cost as much as the
 * arithmetic. Whatever passes here would pass them unchanged; anything else is left to them, to accept or to refuse. */
#ifndef FDET_API_CHECK_PLAIN_H
#define FDET_API_CHECK_PLAIN_H

#include "slater.h"

/* With strides below this, the extent of a view cannot overflow. */
enum { FDET_PLAIN_STRIDE = 1 << 20 };

/* The first byte of an operand, and one past its last. */
typedef struct fdet_bytes {
  uintptr_t low, high;
} fdet_bytes;

static inline bool fdet_apart(fdet_bytes a, fdet_bytes b) { return a.high <= b.low || b.high <= a.low; }

static inline bool fdet_is_plain_array(const void *data, int64_t count, int64_t element, int64_t alignment,
                                       fdet_bytes *bytes) {
  *bytes = (fdet_bytes){(uintptr_t)data, (uintptr_t)data + (uintptr_t)(count * element)};
  return data && !(bytes->low & (uintptr_t)(alignment - 1)) && bytes->low < bytes->high;
}

/* `rows` contiguous vectors of `length` for each matrix, one after another. */
__attribute__((always_inline)) static inline bool fdet_is_plain_view(const fdet_slater *slater, const fdet_batch *view,
                                                                     int64_t rows, int64_t length, fdet_bytes *bytes) {
  const fdet_type type = slater->setup.type;
  if (view->type != type || view->count != fdet_matrices(slater) || view->rows != rows || view->columns != length ||
      view->pointers || view->column_stride != 1 || (uint64_t)(view->stride | view->row_stride) >= FDET_PLAIN_STRIDE)
    return false;
  const int64_t each = (rows - 1) * view->row_stride + length, elements = (view->count - 1) * view->stride + each;
  return (rows == 1 || view->row_stride >= length) && (view->count == 1 || view->stride >= each) &&
         fdet_is_plain_array(view->data, elements, fdet_scalar_bytes(type), fdet_is_single(type) ? 4 : 8, bytes);
}

static inline bool fdet_is_plain_row(const fdet_slater *slater, const fdet_index *row, fdet_bytes *bytes) {
  if (row->count != 1 || (uint32_t)row->base > 1) return false;
  if (!row->data) return row->first >= row->base && row->first - row->base < slater->setup.n;
  return (row->bits == 32 || row->bits == 64) && (uint64_t)row->stride < FDET_PLAIN_STRIDE &&
         fdet_is_plain_array(row->data, (slater->setup.walkers - 1) * row->stride + 1, row->bits >> 3, row->bits >> 3,
                             bytes);
}

static inline bool fdet_is_plain_mask(const fdet_slater *slater, const fdet_mask *mask, fdet_bytes *bytes) {
  return !mask || ((mask->bits == 8 || mask->bits == 16 || mask->bits == 32 || mask->bits == 64) &&
                   fdet_is_plain_array(mask->data, slater->setup.walkers, mask->bits >> 3, mask->bits >> 3, bytes));
}

static inline bool fdet_is_plain_state(const fdet_slater *slater) {
  return slater && slater->context->on_cpu && slater->setup.walkers;
}

/* A proposal, and a mask that is only read. */
__attribute__((always_inline)) static inline bool fdet_is_plain_proposal(const fdet_slater *slater,
                                                                         const fdet_move *move, const fdet_mask *mask) {
  fdet_bytes row = {0}, values = {0}, ratios = {0}, decisions = {0};
  if (!fdet_is_plain_state(slater) || !move->row || !move->values) return false;
  const int64_t vectors = move->values->rows;
  if (vectors < 1 || vectors >= FDET_PLAIN_STRIDE || !fdet_is_plain_row(slater, move->row, &row) ||
      !fdet_is_plain_view(slater, move->values, vectors, slater->setup.n, &values) ||
      !fdet_is_plain_mask(slater, mask, &decisions))
    return false;
  return !move->ratios || (fdet_is_plain_view(slater, move->ratios, 1, vectors, &ratios) && fdet_apart(ratios, row) &&
                           fdet_apart(ratios, values) && fdet_apart(ratios, decisions));
}

#endif
