#include "arrays.h"

#include <stdlib.h>
#include <string.h>

#include "device.h"

enum { GUARD_BYTES = 256, GUARD = 0xff, UNWRITTEN = 0x5a };

/* An array with its guards. `image` is what was uploaded. */
typedef struct buffer {
  unsigned char *start, *image;
  size_t bytes, contents_bytes, slab_bytes;
  struct buffer *target; /* what an array of pointers points into */
} buffer;

static void free_buffer(test *t, void *object) {
  buffer *b = object;
  fdet_status waited = fdet_synchronize(t->context);
  if (!b->slab_bytes) device_free(t->device, FDET_MEMORY_DEVICE, b->start);
  t->device->slab_used -= b->slab_bytes;
  OK(t, waited);
}

static buffer *new_buffer(test *t, size_t contents_bytes) {
  /* A guard catches stray writes, and a sanitizer stray reads, but only where there is no guard. */
  size_t after = t->light && one_in(t, 2) ? 0 : GUARD_BYTES;
  buffer *b = scratch(t, 1, sizeof *b);
  *b = (buffer){.bytes = GUARD_BYTES + contents_bytes + after, .contents_bytes = contents_bytes};
  if (!contents_bytes) b->bytes = (size_t)2 * GUARD_BYTES;
  b->image = memset(scratch(t, 1, b->bytes), GUARD, b->bytes);
  device *d = t->device;
  size_t aligned = (b->bytes + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES;
  if (d->slab_used + aligned <= d->slab_bytes) b->slab_bytes = aligned;
  b->start = b->slab_bytes ? d->slab + d->slab_used : device_allocate(d, FDET_MEMORY_DEVICE, b->bytes);
  d->slab_used += b->slab_bytes;
  if (!b->start) OK(t, FDET_ERROR_MEMORY);
  defer(t, free_buffer, b);
  return b;
}

static buffer *find_buffer(const test *t, const void *pointer) {
  for (const cleanup *c = t->cleanups; c; c = c->older) {
    buffer *b = c->object;
    if (c->run == free_buffer && (uintptr_t)pointer - (uintptr_t)b->start < b->bytes) return b;
  }
  abort();
}

static buffer *find_view(const test *t, const fdet_batch *view) {
  return view->pointers ? find_buffer(t, view->pointers)->target : find_buffer(t, view->data);
}

static void upload(test *t, const buffer *b) { OK(t, fdet_copy(t->context, b->start, b->image, b->bytes)); }

static unsigned char *download(test *t, const buffer *b) {
  unsigned char *copy = scratch(t, 1, b->bytes);
  OK(t, fdet_copy(t->context, copy, b->start, b->bytes));
  OK(t, fdet_synchronize(t->context));
  return copy;
}

static void check_image(test *t, const buffer *b, const unsigned char *copy, size_t first, size_t last) {
  if (memcmp(copy + first, b->image + first, last - first) == 0) return;
  while (copy[first] == b->image[first]) first++;
  CHECK(t, false, "a stray write at byte %ld of an array of %zu", (int64_t)first - GUARD_BYTES, b->contents_bytes);
}

void *put_array(test *t, const void *contents, int64_t count, size_t size) {
  buffer *b = new_buffer(t, (size_t)count * size);
  if (contents)
    memcpy(b->image + GUARD_BYTES, contents, b->contents_bytes);
  else
    memset(b->image + GUARD_BYTES, UNWRITTEN, b->contents_bytes);
  upload(t, b);
  return b->start + GUARD_BYTES;
}

void *get_array(test *t, const void *array) {
  const buffer *b = find_buffer(t, array);
  unsigned char *copy = download(t, b);
  check_image(t, b, copy, 0, GUARD_BYTES);
  check_image(t, b, copy, GUARD_BYTES + b->contents_bytes, b->bytes);
  return copy + GUARD_BYTES;
}

void check_untouched(test *t, const void *array) {
  const buffer *b = find_buffer(t, array);
  check_image(t, b, download(t, b), 0, b->bytes);
}

void check_view_untouched(test *t, const fdet_batch *view) { check_untouched(t, find_view(t, view)->start); }

void spoil(test *t, const fdet_batch *view) {
  buffer *b = find_view(t, view);
  OK(t, fdet_synchronize(t->context));
  memset(b->image, GUARD, b->bytes);
  upload(t, b);
}

void store_element(fdet_type type, void *to, wide value) {
  long double parts[] = {creall(value), cimagl(value)};
  for (int k = 0; k <= is_complex(type); k++)
    if (is_single(type))
      ((float *)to)[k] = (float)parts[k];
    else
      ((double *)to)[k] = (double)parts[k];
}

wide load_element(fdet_type type, const void *from) {
  long double parts[2] = {0};
  for (int k = 0; k <= is_complex(type); k++)
    parts[k] = is_single(type) ? ((const float *)from)[k] : ((const double *)from)[k];
  return make_wide(parts[0], parts[1]);
}

const char *layout_name(layout l) {
  static const char *const names[] = {"row-major",    "column-major",    "padded rows", "padded columns",
                                      "row pointers", "column pointers", "spread",      "reversed",
                                      "interleaved",  "misaligned"};
  return l < LAYOUTS ? names[l] : "any layout";
}

/* Plain rows are favoured, since the fast paths are theirs. */
layout random_layout(test *t) { return one_in(t, 3) ? ROW_MAJOR : (layout)random_below(t, LAYOUTS); }

/* Strides of at least 1. */
static fdet_batch arrange(fdet_type type, matrices m, layout l) {
  bool by_columns = l == COLUMN_MAJOR || l == PADDED_COLUMNS || l == COLUMN_POINTERS;
  bool padded = l != ROW_MAJOR && l != COLUMN_MAJOR && l != INTERLEAVED && l != MISALIGNED;
  int64_t lines = greater(by_columns ? m.columns : m.rows, 1), length = greater(by_columns ? m.rows : m.columns, 1);
  int64_t step = l == SPREAD ? 2 : l == INTERLEAVED ? greater(m.count, 1) : 1, line = length * step + (padded ? 3 : 0);
  return (fdet_batch){.type = type,
                      .count = m.count,
                      .rows = m.rows,
                      .columns = m.columns,
                      .stride = l == INTERLEAVED ? 1 : lines * line + (padded ? 5 : 0),
                      .row_stride = by_columns ? step : line,
                      .column_stride = by_columns ? line : step};
}

static int64_t element_offset(const fdet_batch *view, int64_t w, int64_t i, int64_t j) {
  return (w * view->stride + i * view->row_stride + j * view->column_stride) * element_bytes(view->type);
}

static void point_at_each(test *t, fdet_batch *view, buffer *b) {
  void **pointers = scratch(t, view->count, sizeof(void *));
  for (int64_t w = 0; w < view->count; w++) pointers[w] = (char *)view->data + element_offset(view, w, 0, 0);
  view->pointers = put_array(t, pointers, view->count, sizeof(void *));
  view->data = NULL;
  view->stride = 0;
  find_buffer(t, view->pointers)->target = b;
}

fdet_batch *put_as(test *t, fdet_type type, matrices m, layout l) {
  if (l == ANY_LAYOUT) l = random_layout(t);
  bool has_pointers = l == ROW_POINTERS || l == COLUMN_POINTERS, empty = m.count * m.rows * m.columns == 0;
  fdet_batch *view = scratch(t, 1, sizeof *view);
  *view = arrange(type, m, l);
  if (!empty && m.stride == 0) view->stride = 0;
  if (!empty && m.row_stride == 0) view->row_stride = 0;
  int64_t last = empty ? 0 : element_offset(view, m.count - 1, m.rows - 1, m.columns - 1);
  int64_t origin = l == MISALIGNED ? part_bytes(type) : 0;
  buffer *b = new_buffer(t, empty ? 0 : (size_t)(origin + last + element_bytes(type)));
  if (!empty && (l == REVERSED || has_pointers)) { /* pointers run backwards, so that they cannot pass for `data` */
    origin = l == REVERSED ? last : element_offset(view, m.count - 1, 0, 0);
    view->stride *= -1;
    view->row_stride *= l == REVERSED ? -1 : 1;
    view->column_stride *= l == REVERSED ? -1 : 1;
  }
  origin += GUARD_BYTES;
  for (int64_t w = 0; w < m.count; w++)
    for (int64_t i = 0; i < m.rows; i++)
      for (int64_t j = 0; j < m.columns; j++)
        store_element(type, b->image + origin + element_offset(view, w, i, j), *at(m, w, i, j));
  upload(t, b);
  view->data = b->start + origin;
  if (has_pointers && !empty) point_at_each(t, view, b);
  return view;
}

fdet_batch *put(test *t, matrices m, layout l) { return put_as(t, t->type, m, l); }

fdet_batch *output(test *t, int64_t count, int64_t rows, int64_t columns, layout l) {
  return put(t, filled(t, count, rows, columns, make_wide(777, -555)), l);
}

fdet_batch *as_either_vector(test *t, fdet_batch *view) {
  if (one_in(t, 2)) return view;
  fdet_batch *turned = scratch(t, 1, sizeof *turned);
  *turned = *view;
  turned->rows = view->columns;
  turned->columns = view->rows;
  turned->row_stride = view->column_stride;
  turned->column_stride = view->row_stride;
  return turned;
}

matrices get(test *t, const fdet_batch *view) {
  matrices m = zeros(t, view->count, view->rows, view->columns);
  scope local = scope_begin(t);
  const buffer *b = find_view(t, view);
  unsigned char *copy = download(t, b);
  void *const *pointers = view->pointers ? (void *)(find_buffer(t, view->pointers)->image + GUARD_BYTES) : NULL;
  for (int64_t w = 0; w < m.count; w++) {
    int64_t origin = (unsigned char *)(pointers ? pointers[w] : view->data) - b->start;
    for (int64_t i = 0; i < m.rows; i++)
      for (int64_t j = 0; j < m.columns; j++) {
        int64_t offset = origin + element_offset(view, w, i, j);
        *at(m, w, i, j) = load_element(view->type, copy + offset);
        memcpy(copy + offset, b->image + offset, (size_t)element_bytes(view->type));
      }
  }
  check_image(t, b, copy, 0, b->bytes); /* with the elements put back, only stray writes differ */
  scope_end(t, local);
  return m;
}

static void store_integer(void *array, int32_t bits, int64_t k, uint64_t value) {
  if (bits == 8) ((uint8_t *)array)[k] = (uint8_t)value;
  if (bits == 16) ((uint16_t *)array)[k] = (uint16_t)value;
  if (bits == 32) ((uint32_t *)array)[k] = (uint32_t)value;
  if (bits == 64) ((uint64_t *)array)[k] = value;
}

static uint64_t load_integer(const void *array, int32_t bits, int64_t k) {
  if (bits == 8) return ((const uint8_t *)array)[k];
  if (bits == 16) return ((const uint16_t *)array)[k];
  return bits == 32 ? ((const uint32_t *)array)[k] : ((const uint64_t *)array)[k];
}

fdet_index *put_indices(test *t, const int64_t *values, int64_t walkers, int64_t count) {
  fdet_index *index = scratch(t, 1, sizeof *index);
  index->bits = one_in(t, 2) ? 32 : 64;
  for (int64_t k = 0; k < walkers * count; k++)
    if (values[k] < INT32_MIN || values[k] >= INT32_MAX) index->bits = 64;
  index->base = one_in(t, 2);
  index->count = count;
  index->stride = count + random_below(t, 2);
  int64_t length = walkers ? (walkers - 1) * index->stride + count : 0;
  void *image = memset(scratch(t, length, sizeof(int64_t)), UNWRITTEN, (size_t)length * sizeof(int64_t));
  for (int64_t w = 0; w < walkers; w++)
    for (int64_t j = 0; j < count; j++)
      store_integer(image, index->bits, w * index->stride + j, (uint64_t)values[w * count + j] + (uint64_t)index->base);
  index->data = put_array(t, image, length, (size_t)index->bits / 8);
  return index;
}

fdet_index *put_list(test *t, const int64_t *values, int64_t count) {
  fdet_index *list = put_indices(t, values, 1, count);
  list->stride = 0;
  return list;
}

fdet_mask *put_mask(test *t, const bool *values, int64_t count) {
  fdet_mask *mask = scratch(t, 1, sizeof *mask);
  mask->bits = 8 << random_below(t, 4);
  void *image = values ? scratch(t, count, sizeof(uint64_t)) : NULL;
  for (int64_t k = 0; values && k < count; k++)
    store_integer(image, mask->bits, k, (uint64_t)values[k] << random_below(t, mask->bits));
  mask->data = put_array(t, image, count, (size_t)mask->bits / 8);
  return mask;
}

fdet_mask *output_mask(test *t, int64_t count) { return put_mask(t, NULL, count); }

bool *get_mask(test *t, const fdet_mask *mask, int64_t count) {
  const void *image = get_array(t, mask->data);
  bool *values = scratch(t, count, sizeof *values);
  for (int64_t k = 0; k < count; k++) {
    uint64_t value = load_integer(image, mask->bits, k);
    CHECK(t, value <= 1, "entry %ld of a mask of %d bits is %#lx", k, mask->bits, value);
    values[k] = value;
  }
  return values;
}

static fdet_type sign_type(const test *t) { return is_complex(t->type) ? FDET_COMPLEX128 : FDET_FLOAT64; }

determinant_arrays output_determinants(test *t, int64_t count) {
  return (determinant_arrays){put_array(t, NULL, count, (size_t)element_bytes(sign_type(t))),
                              put_array(t, NULL, count, sizeof(double)), put_array(t, NULL, count, sizeof(int32_t)),
                              count};
}

determinant_arrays put_determinants(test *t, const determinant *values, int64_t count) {
  int64_t size = element_bytes(sign_type(t));
  char *signs = scratch(t, count, (size_t)size);
  double *logs = scratch(t, count, sizeof *logs);
  for (int64_t w = 0; w < count; w++) {
    store_element(sign_type(t), signs + w * size, values[w].sign);
    logs[w] = (double)values[w].logabs;
  }
  return (determinant_arrays){put_array(t, signs, count, (size_t)size), put_array(t, logs, count, sizeof *logs), NULL,
                              count};
}

determinant *get_determinants(test *t, determinant_arrays arrays) {
  const char *signs = get_array(t, arrays.sign);
  const double *logs = get_array(t, arrays.logabsdet);
  determinant *values = scratch(t, arrays.count, sizeof *values);
  for (int64_t w = 0; w < arrays.count; w++)
    values[w] = (determinant){load_element(sign_type(t), signs + w * element_bytes(sign_type(t))), logs[w]};
  return values;
}
