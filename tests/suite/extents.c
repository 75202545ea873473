/* Counts and offsets past what a grid's dimension or a 32-bit integer holds. Matrix w is [[w + 2, 1], [1, 1]]. */
#include <string.h>
#include <sys/mman.h>

#include "../harness/device.h"
#include "suite.h"

enum { PAST_A_GRID = 65537 };

static matrices numbered(test *t, int64_t count) {
  matrices a = filled(t, count, 2, 2, 1);
  for (int64_t w = 0; w < count; w++) *at(a, w, 0, 0) = (double)w + 2;
  return a;
}

static void check_numbered(test *t, const determinant *got, int64_t count, double factor) {
  for (int64_t w = 0; w < count; w++)
    check_determinant(t, w, got[w], times((determinant){1, 0}, factor * (double)(w + 1)), tolerance(t, 2));
}

static matrices numbered_inverses(test *t, int64_t count) {
  matrices inverse = zeros(t, count, 2, 2);
  for (int64_t w = 0; w < count; w++) {
    long double unit = 1 / (long double)(w + 1);
    memcpy(at(inverse, w, 0, 0), (const wide[]){unit, -unit, -unit, 1 + unit}, 4 * sizeof(wide));
  }
  return inverse;
}

static void many_matrices(test *t) {
  skip_if_light(t);
  matrices a = numbered(t, PAST_A_GRID), want = numbered_inverses(t, PAST_A_GRID);
  const fdet_batch *view = put(t, a, ROW_MAJOR), *inverse = output(t, a.count, 2, 2, ROW_POINTERS);
  determinant_arrays out = output_determinants(t, a.count), alone = output_determinants(t, a.count);
  OK(t, fdet_invert(t->context, view, inverse, out.sign, out.logabsdet, out.info, 0));
  OK(t, fdet_slogdet(t->context, view, alone.sign, alone.logabsdet, alone.info, 0));
  check_numbered(t, get_determinants(t, out), a.count, 1);
  check_numbered(t, get_determinants(t, alone), a.count, 1);
  check_integers(t, "info", out.info, NULL, a.count);
  check_close(t, "inverse", get(t, inverse), want, tolerance(t, 2));

  const fdet_batch *lu = output(t, a.count, 2, 2, COLUMN_MAJOR), *x = put(t, identities(t, a.count, 2), COLUMN_MAJOR);
  int32_t *pivots = put_array(t, NULL, 2 * a.count, sizeof *pivots);
  double *logdet = put_array(t, NULL, 2 * a.count, sizeof *logdet);
  OK(t, fdet_convert(t->context, 'T', view, lu));
  OK(t, fdet_lu_factor(t->context, lu, pivots, NULL));
  OK(t, fdet_lu_solve(t->context, 'N', lu, pivots, x, NULL));
  OK(t, fdet_lu_logdet(t->context, lu, pivots, logdet, NULL));
  OK(t, fdet_lu_invert(t->context, lu, pivots, lu, NULL));
  check_close(t, "solution", get(t, x), want, tolerance(t, 2));
  check_close(t, "inverse from factors", get(t, lu), want, tolerance(t, 2));
  double last = ((const double *)get_array(t, logdet))[2 * a.count - 2];
  CHECK(t, fabs(last - log(PAST_A_GRID)) < tolerance(t, 2), "the last logdet is %.17g", last);
}

/* Each of the three kinds of move doubles row 1. */
static void many_walkers(test *t) {
  skip_if_light(t);
  matrices a = numbered(t, PAST_A_GRID);
  fdet_slater *slater = slater_of(t, a, 0);
  fdet_index row = fdet_row(1);
  scale(row_range(a, 1, 1), 2);
  OK(t, fdet_slater_update(slater, &row, put(t, row_range(a, 1, 1), ROW_MAJOR), NULL, NULL, NULL, 0));
  scale(row_range(a, 1, 1), 2);
  OK(t, fdet_slater_propose_rows(slater, &row, put(t, row_range(a, 1, 1), ROW_MAJOR), NULL));
  OK(t, fdet_slater_accept(slater, NULL, NULL, 0));
  scale(row_range(a, 1, 1), 2);
  const fdet_batch *thresholds = put_as(t, FDET_FLOAT64, filled(t, a.count, 1, 2, 1), ROW_MAJOR);
  OK(t, fdet_slater_sweep(slater, put(t, a, ROW_MAJOR), thresholds, NULL, 2, NULL));
  OK(t, fdet_slater_gather(slater, &(fdet_index){.bits = 32, .count = a.count}));
  check_numbered(t, determinants_of(t, slater), a.count, 8);
  check_equal(t, "matrix", matrix_of(t, slater), a);
  OK(t, fdet_slater_refresh(slater, 0, NULL));
  check_numbered(t, determinants_of(t, slater), a.count, 8);
}

typedef struct reservation {
  char *start;
  size_t bytes;
} reservation;

static void unreserve(test *t, void *object) {
  const reservation *r = object;
  if (t->device->is_cpu)
    munmap(r->start, r->bytes);
  else
    fdet_free(t->device->plain, FDET_MEMORY_DEVICE, r->start);
}

/* Gigabytes of addresses, of which the CPU touches a few pages. */
static char *reserve(test *t, size_t bytes) {
  reservation *r = scratch(t, 1, sizeof *r);
  r->bytes = bytes;
  r->start = t->device->is_cpu
                 ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                 : device_allocate(t->device, FDET_MEMORY_DEVICE, bytes);
  if (!r->start || r->start == MAP_FAILED)
    skip(t, "the device has too little memory"); // NOLINT(performance-no-int-to-ptr)
  defer(t, unreserve, r);
  return r->start;
}

static void long_stride(test *t) {
  skip_if_light(t);
  const int64_t stride = (int64_t)1 << 30, size = element_bytes(t->type);
  fdet_batch far = fdet_row_major(t->type, reserve(t, (size_t)((2 * stride + 4) * size)), 3, 2, 2);
  far.stride = stride;
  const fdet_batch *near = put(t, numbered(t, 3), ROW_MAJOR), *back = output(t, 3, 2, 2, ROW_MAJOR);
  for (int64_t w = 0; w < 3; w++)
    OK(t, fdet_copy(t->context, (char *)far.data + w * stride * size, (char *)near->data + w * 4 * size,
                    (size_t)(4 * size)));
  fdet_slater *slater = new_slater(t, 2, 3, (fdet_slater_options){0});
  OK(t, fdet_slater_load(slater, &far, NULL));
  check_numbered(t, determinants_of(t, slater), 3, 1);

  determinant_arrays out = output_determinants(t, 3);
  OK(t, fdet_invert(t->context, &far, &far, out.sign, out.logabsdet, NULL, 0));
  OK(t, fdet_convert(t->context, 'N', &far, back));
  check_numbered(t, get_determinants(t, out), 3, 1);
  check_close(t, "inverse", get(t, back), numbered_inverses(t, 3), tolerance(t, 2));

  int32_t *pivots = put_array(t, NULL, 6, sizeof *pivots);
  OK(t, fdet_lu_factor(t->context, &far, pivots, NULL));
  OK(t, fdet_lu_invert(t->context, &far, pivots, back, NULL));
  check_close(t, "the inverse's inverse", get(t, back), numbered(t, 3), 4 * tolerance(t, 2));
}

const test_case extents_cases[] = {{"extents/many_matrices", many_matrices, ALL_TYPES, OWN | VENDOR},
                                   {"extents/many_walkers", many_walkers, FLOAT64 | COMPLEX64, AUTO},
                                   {"extents/long_stride", long_stride, FLOAT32, OWN | VENDOR},
                                   {0}};
