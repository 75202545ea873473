/* Arrays in the context's memory. Guard bytes lie round each and in its padding, and are checked at every read. */
#ifndef TESTS_ARRAYS_H
#define TESTS_ARRAYS_H

#include "matrices.h"

/* Without `contents`, every byte is one that the library has no reason to write. */
void *put_array(test *t, const void *contents, int64_t count, size_t size);
void *get_array(test *t, const void *array); /* waits, and returns a host copy */
void check_untouched(test *t, const void *array);

typedef enum layout {
  ROW_MAJOR,
  COLUMN_MAJOR,
  PADDED_ROWS,
  PADDED_COLUMNS,
  ROW_POINTERS,
  COLUMN_POINTERS,
  SPREAD,      /* no stride is 1 */
  REVERSED,    /* every stride is negative */
  INTERLEAVED, /* the batch is the fastest index */
  MISALIGNED,  /* row-major, one real number past an aligned address */
  LAYOUTS,
  ANY_LAYOUT
} layout;

const char *layout_name(layout l);
layout random_layout(test *t);

/* A stride of 0 in `m` stays one in the view, if it has no pointers. */
fdet_batch *put_as(test *t, fdet_type type, matrices m, layout l);
fdet_batch *put(test *t, matrices m, layout l);
fdet_batch *output(test *t, int64_t count, int64_t rows, int64_t columns, layout l); /* finite, and wrong */
fdet_batch *as_either_vector(test *t, fdet_batch *view);                             /* 1 x m or m x 1 */
matrices get(test *t, const fdet_batch *view);
void check_view_untouched(test *t, const fdet_batch *view);
void spoil(test *t, const fdet_batch *view); /* overwrites it with NaNs, in stream order */

void store_element(fdet_type type, void *to, wide value);
wide load_element(fdet_type type, const void *from);

/* These draw a width, and a base and stride or the bit that stands for true. */
fdet_index *put_indices(test *t, const int64_t *values, int64_t walkers, int64_t count); /* one list a walker */
fdet_index *put_list(test *t, const int64_t *values, int64_t count);
fdet_mask *put_mask(test *t, const bool *values, int64_t count);
fdet_mask *output_mask(test *t, int64_t count);
bool *get_mask(test *t, const fdet_mask *mask, int64_t count);

typedef struct determinant_arrays {
  double *sign, *logabsdet;
  int32_t *info;
  int64_t count;
} determinant_arrays;

determinant_arrays output_determinants(test *t, int64_t count);
determinant_arrays put_determinants(test *t, const determinant *values, int64_t count);
determinant *get_determinants(test *t, determinant_arrays arrays);

#endif
