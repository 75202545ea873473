/* Parts of views, and the lists that pick matrices from them. */
#ifndef FDET_GPU_BLOCKS_H
#define FDET_GPU_BLOCKS_H

#include "views.h"

/* Which matrix of a view a kernel's item i is: number first + i or, with a list, list[first + i], where a negative
 * entry skips the item or, where it would be read, reads as zeros. All zero means matrix i. */
typedef struct fdet_slots {
  const int32_t *list;
  int64_t first;
} fdet_slots;

/* The group that takes matrix w of a view asks the cache for matrix w + `matrices`, if that is before `end`. All zero
 * asks for nothing. */
typedef struct fdet_lookahead {
  int64_t end, stride; /* the stride is the view's, in bytes */
  int32_t matrices, bytes;
} fdet_lookahead;

#define FDET_SECTOR_BYTES 32 /* the least that a device reads or writes */

/* The row length of our own matrices: rows start on a sector. */
static inline int64_t fdet_gpu_leading(fdet_type type, int64_t columns) {
  return fdet_round_up(columns, FDET_SECTOR_BYTES / fdet_scalar_bytes(type));
}

/* A row-major view with that row length. */
static inline fdet_batch fdet_gpu_padded(fdet_type type, void *data, int64_t count, int64_t rows, int64_t columns) {
  const int64_t leading = fdet_gpu_leading(type, columns);
  const fdet_batch view = {data, NULL, type, count, rows, columns, rows * leading, leading, 1};
  return view;
}

/* Matrices [first, first + count) of a view. */
static inline fdet_batch fdet_gpu_slice(fdet_batch view, int64_t first, int64_t count) {
  if (view.pointers)
    view.pointers += first;
  else if (view.data)
    view.data = fdet_matrix_at(&view, first);
  view.count = count;
  return view;
}

/* The block of each matrix that starts at (top, left). The view may not be an array of pointers. */
static inline fdet_batch fdet_gpu_block(fdet_batch view, int64_t top, int64_t rows, int64_t left, int64_t columns) {
  view.data = (char *)view.data + (top * view.row_stride + left * view.column_stride) * fdet_scalar_bytes(view.type);
  view.rows = rows;
  view.columns = columns;
  return view;
}

#endif
