/* fdet_geam and fdet_convert. */
#include "suite.h"

static const int64_t shapes[][2] = {{0, 4},  {4, 0},   {1, 1},   {3, 5},    {1, 70},
                                    {70, 1}, {32, 32}, {33, 31}, {65, 130}, {300, 7}};
static const char operations[] = "NTCntc";

static const void *scalar(test *t, wide value) {
  void *memory = scratch(t, 1, (size_t)element_bytes(t->type));
  store_element(t->type, memory, value);
  return memory;
}

/* An operand that becomes `m` under `operation`. */
static fdet_batch *put_operand(test *t, char operation, matrices m, layout l) {
  return put(t, operated(t, operation, m), l);
}

static void check_sum(test *t, int64_t rows, int64_t columns, char operation_a, char operation_b) {
  scope local = scope_begin(t);
  int64_t count = 1 + random_below(t, 3);
  layout l = random_layout(t), other = one_in(t, 2) ? l : random_layout(t);
  bool over_a = operation_a == 'N' && one_in(t, 2), over_b = !over_a && operation_b == 'N' && one_in(t, 2);
  describe(t, "%ld x %ld, '%c' %s, '%c' %s, in place %d %d", rows, columns, operation_a, layout_name(l), operation_b,
           layout_name(other), over_a, over_b);
  matrices a = random_matrices(t, count, rows, columns), b = random_matrices(t, count, rows, columns);
  wide alpha = rounded(t->type, make_wide(1.25, -0.5)),
       beta = one_in(t, 4) ? 1 : rounded(t->type, make_wide(-0.3, 0.7));
  const fdet_batch *a_view = put_operand(t, operation_a, a, l), *b_view = put_operand(t, operation_b, b, other);
  const fdet_batch *c = over_a ? a_view : over_b ? b_view : output(t, count, rows, columns, l);
  OK(t, fdet_geam(t->context, operation_a, operation_b, scalar(t, alpha), a_view, scalar(t, beta), b_view, c));
  scale(a, alpha);
  add_multiple(a, beta, b);
  check_close(t, "c", get(t, c), a, tolerance(t, 1));
  if (!over_a) check_view_untouched(t, a_view);
  if (!over_b) check_view_untouched(t, b_view);
  scope_end(t, local);
}

static void sums(test *t) {
  for (int64_t k = 0; k < LENGTH(shapes); k++)
    for (int64_t pair = 0; pair < 9; pair++)
      check_sum(t, shapes[k][0], shapes[k][1], operations[pair / 3 + (one_in(t, 4) ? 3 : 0)],
                operations[pair % 3 + (one_in(t, 4) ? 3 : 0)]);
}

/* A GPU has a kernel of its own for whole squares of 32 x 32. */
static void transposed_squares(test *t) {
  matrices a = random_matrices(t, 2, 64, 96), b = random_matrices(t, 2, 64, 96);
  const fdet_batch *a_view = put_operand(t, 'C', a, ROW_MAJOR), *b_view = put(t, b, ROW_MAJOR);
  OK(t, fdet_geam(t->context, 'C', 'N', scalar(t, 2), a_view, scalar(t, -1), b_view, b_view));
  scale(a, 2);
  add_multiple(a, -1, b);
  check_close(t, "c", get(t, b_view), a, tolerance(t, 1));
}

/* A term whose factor is 0 may be NaN or NULL, and what c held does not matter. */
static void zero_factors(test *t) {
  const void *zero = scalar(t, 0), *two = scalar(t, 2);
  matrices a = random_matrices(t, 2, 5, 34), want = copy_of(t, a), nans = filled(t, 2, 5, 34, NAN);
  scale(want, 2);
  for (layout l = ROW_MAJOR; l < LAYOUTS; l++) {
    scope each = scope_begin(t);
    char operation = operations[l % 3];
    describe(t, "'%c', %s", operation, layout_name(l));
    const fdet_batch *read = put_operand(t, operation, a, l), *unread = one_in(t, 2) ? put(t, nans, l) : NULL;
    const fdet_batch *c[] = {put(t, nans, l), put(t, nans, l), put(t, nans, l)};
    OK(t, fdet_geam(t->context, operation, 'N', two, read, zero, unread, c[0]));
    OK(t, fdet_geam(t->context, 'N', operation, zero, unread, two, read, c[1]));
    OK(t, fdet_geam(t->context, 'N', 'N', zero, unread, zero, NULL, c[2]));
    check_equal(t, "2 a", get(t, c[0]), want);
    check_equal(t, "2 b", get(t, c[1]), want);
    check_equal(t, "0", get(t, c[2]), zeros(t, 2, 5, 34));
    scope_end(t, each);
  }
}

/* One matrix stands for the batch, and one row for a matrix. */
static void repeated_operands(test *t) {
  matrices a = repeated(random_matrices(t, 1, 6, 9), 4), b = random_matrices(t, 4, 6, 9), want = copy_of(t, a);
  b.row_stride = 0;
  add_multiple(want, -1, b);
  const fdet_batch *c = output(t, 4, 6, 9, ANY_LAYOUT);
  OK(t, fdet_geam(t->context, 'N', 'N', scalar(t, 1), put(t, a, ROW_MAJOR), scalar(t, -1), put(t, b, ROW_MAJOR), c));
  check_close(t, "c", get(t, c), want, tolerance(t, 1));
}

static void conversions(test *t) {
  for (int64_t k = 0; k < LENGTH(shapes); k++)
    for (const char *operation = operations; *operation; operation++) {
      scope each = scope_begin(t);
      fdet_type to_type = one_in(t, 4) ? t->type : other_precision(t->type);
      layout from_layout = random_layout(t), to_layout = random_layout(t);
      describe(t, "%ld x %ld, '%c', %s to %s of type %d", shapes[k][0], shapes[k][1], *operation,
               layout_name(from_layout), layout_name(to_layout), to_type);
      matrices a = random_matrices(t, 2, shapes[k][0], shapes[k][1]);
      if (a.rows * a.columns > 0)
        *at(a, 1, 0, 0) = rounded(t->type, make_wide(-INFINITY, 2)); /* copied, not multiplied */
      const fdet_batch *from = put_operand(t, *operation, a, from_layout);
      const fdet_batch *to = put_as(t, to_type, filled(t, 2, a.rows, a.columns, NAN), to_layout);
      OK(t, fdet_convert(t->context, *operation, from, to));
      round_all(to_type, a);
      check_equal(t, "the copy", get(t, to), a);
      scope_end(t, each);
    }
}

const test_case geam_cases[] = {{"geam/sums", sums, ALL_TYPES, ALL_PROVIDERS},
                                {"geam/transposed_squares", transposed_squares, ALL_TYPES, OWN},
                                {"geam/zero_factors", zero_factors, ALL_TYPES, OWN | VENDOR},
                                {"geam/repeated_operands", repeated_operands, ALL_TYPES, OWN | VENDOR},
                                {"geam/conversions", conversions, ALL_TYPES, OWN | VENDOR},
                                {0}};
