/* What fdet_invert and fdet_slogdet say of matrices that are singular without a zero pivot, and of those that only look
 * so. */
#include "../harness/device.h"
#include "suite.h"

typedef struct outcome {
  matrices inverse;
  const determinant *determinants;
  const int32_t *info;
} outcome;

static outcome invert_as(test *t, matrices a, bool in_place, uint32_t flags) {
  const fdet_batch *from = put(t, a, ANY_LAYOUT);
  const fdet_batch *to = in_place ? from : output(t, a.count, a.rows, a.rows, ANY_LAYOUT);
  const bool turned = one_in(t, 2);
  const determinant_arrays out = output_determinants(t, a.count);
  describe(t, "n %ld, %s, flags %u", a.rows, in_place ? "in place" : "out of place", flags | turned);
  OK(t, fdet_invert(t->context, from, to, out.sign, out.logabsdet, out.info, flags | (turned ? FDET_TRANSPOSE : 0)));
  if (!in_place) check_view_untouched(t, from);
  return (outcome){turned ? transposed(get(t, to)) : get(t, to), get_determinants(t, out), get_array(t, out.info)};
}

static outcome slogdet_of(test *t, matrices a, uint32_t flags) {
  const determinant_arrays out = output_determinants(t, a.count);
  describe(t, "slogdet, n %ld, flags %u", a.rows, flags);
  OK(t, fdet_slogdet(t->context, put(t, a, ANY_LAYOUT), out.sign, out.logabsdet, out.info, flags));
  return (outcome){.determinants = get_determinants(t, out), .info = get_array(t, out.info)};
}

/* Rounding decides whether a pivot is exactly zero. */
static void check_singular(test *t, outcome got, int64_t w) {
  const determinant d = got.determinants[w];
  if (got.info[w] > 0) {
    check_all_nan(t, "the inverse after a zero pivot", slice(got.inverse, w));
    check_determinant(t, w, d, (determinant){0, -INFINITY}, 0);
    return;
  }
  CHECK(t, got.info[w] == FDET_INFO_SINGULAR, "info[%ld] is %d", w, got.info[w]);
  CHECK(t, isfinite(largest_entry(slice(got.inverse, w))), "inverse %ld is not finite", w);
  CHECK(t, isfinite(d.logabs) && fabsl(modulus(d.sign) - 1) < 1e-12, "determinant %ld is not the computed one", w);
}

static void check_regular(test *t, outcome got, matrices a, int64_t w) {
  CHECK(t, got.info[w] == 0, "info[%ld] is %d", w, got.info[w]);
  CHECK(t, isfinite(got.determinants[w].logabs), "determinant %ld is not finite", w);
  if (got.inverse.values) check_right_inverse(t, w, a, got.inverse);
}

/* One order for each family of kernels. */
static void for_each_order(test *t, void (*check)(test *t, int64_t n)) {
  static const int64_t light[] = {2, 7, 13, 37, 70, 161, -1};
  static const int64_t full[] = {2, 3, 4, 7, 13, 16, 20, 27, 37, 64, 100, 128, 170, 270, -1};
  for (const int64_t *n = t->light ? light : full; *n >= 0; n++) {
    scope each = scope_begin(t);
    check(t, *n);
    scope_end(t, each);
  }
}

static int64_t count_for(const test *t, int64_t n) { return n > 64 ? 3 : t->light || n > 20 ? 9 : 75; }

/* In turn, a matrix repeats a row, is regular, and repeats a column. Returns the steps of the zero pivots. */
static const int32_t *repeat_lines(test *t, matrices a) {
  int32_t *steps = scratch(t, a.count, sizeof *steps);
  for (int64_t w = 0; w < a.count; w++) {
    if (w % 3 == 1) {
      assign(slice(a, w), easy_problem(t, 1, a.rows).a);
      continue;
    }
    const matrices lines = w % 3 ? transposed(slice(a, w)) : slice(a, w);
    const int64_t later = 1 + random_below(t, a.rows - 1);
    assign(row_range(lines, later, 1), row_range(lines, random_below(t, later), 1));
    steps[w] = (int32_t)(w % 3 ? a.rows : later + 1);
  }
  return steps;
}

static void check_repeated_lines(test *t, int64_t n) {
  const matrices a = random_matrices(t, count_for(t, n), n, n);
  const int32_t *steps = repeat_lines(t, a);
  for (int turn = 0; turn < (is_single(t->type) ? 3 : 2); turn++) {
    const uint32_t flags = turn == 2 ? FDET_IN_DOUBLE : 0;
    const outcome inverted = invert_as(t, a, turn > 0, flags), alone = slogdet_of(t, a, flags);
    for (int64_t w = 0; w < a.count; w++) {
      if (steps[w]) {
        check_singular(t, inverted, w);
        CHECK(t, alone.info[w] >= steps[w] && alone.info[w] <= n, "info[%ld] of slogdet is %d, for a zero at step %d",
              w, alone.info[w], steps[w]);
        check_determinant(t, w, alone.determinants[w], (determinant){0, -INFINITY}, 0);
      } else {
        check_regular(t, inverted, a, w);
        check_regular(t, alone, a, w);
      }
    }
  }
}
static void repeated_lines(test *t) { for_each_order(t, check_repeated_lines); }

/* About one in a hundred of these stays under the limit of sensitivity. */
static void many_repeated_rows(test *t) {
  skip_if_light(t);
  for (int round = 0; round < 20; round++) {
    scope each = scope_begin(t);
    const matrices a = random_matrices(t, 10, 170, 170);
    assign(row_range(a, 1 + random_below(t, a.rows - 1), 1), row_range(a, 0, 1));
    const outcome got = invert_as(t, a, false, 0);
    for (int64_t w = 0; w < a.count; w++)
      CHECK(t, got.info[w] > 0 || got.info[w] == FDET_INFO_SINGULAR, "info[%ld] is %d", w, got.info[w]);
    scope_end(t, each);
  }
}

/* The last row is a sum of two others, rounded, and then so large that its pivot looks like any other. */
static void check_dependent_rows(test *t, int64_t n) {
  if (n < 3) return;
  const matrices a = random_matrices(t, n > 64 ? 2 : 8, n, n), last = row_range(a, n - 1, 1);
  assign(last, row_range(a, 0, 1));
  add_multiple(last, 0.7L, row_range(a, 1, 1));
  scale(slices(last, 0, a.count / 2), 1 / epsilon(t->type));
  round_all(t->type, a);
  const outcome got = invert_as(t, a, one_in(t, 2), 0), alone = slogdet_of(t, a, 0);
  for (int64_t w = 0; w < a.count; w++) {
    check_singular(t, got, w);
    EXPECT(t, alone.info[w] >= 0);
  }
}
static void dependent_rows(test *t) { for_each_order(t, check_dependent_rows); }

/* Some rows and columns, n + 1 in all, cross in zeros. So no change of the other entries makes the matrix regular, and
 * the terms of its inverse are small. Every fourth matrix has one row fewer, and is regular. */
static void check_blocks_of_zeros(test *t, int64_t n) {
  if (n < 4) return;
  const matrices a = random_matrices(t, n > 64 ? 2 : 12, n, n);
  for (int64_t w = 0; w < a.count; w++) {
    const int64_t *rows = random_permutation(t, n), *columns = random_permutation(t, n);
    const int64_t wide_by = n / 4 + 1 + random_below(t, n / 2), high_by = n - wide_by + (w % 4 != 1);
    for (int64_t k = 0; k < high_by * wide_by; k++) *at(a, w, rows[k / wide_by], columns[k % wide_by]) = 0;
  }
  for (int turn = 0; turn < (is_single(t->type) ? 2 : 1); turn++) {
    const outcome got = invert_as(t, a, one_in(t, 2), turn ? FDET_IN_DOUBLE : 0);
    for (int64_t w = 0; w < a.count; w++) {
      if (w % 4 != 1)
        check_singular(t, got, w);
      else
        CHECK(t, got.info[w] == 0, "info[%ld] is %d", w, got.info[w]);
    }
  }
}
static void blocks_of_zeros(test *t) { for_each_order(t, check_blocks_of_zeros); }

/* The scales spread the pivots as widely as a singular matrix does. Two rows differ in one entry alone. */
static void check_badly_scaled(test *t, int64_t n) {
  const problem p = easy_problem(t, n > 64 ? 2 : 8, n);
  const int reach = is_single(t->type) ? 20 : 100;
  for (int64_t w = 0; w < p.a.count; w++) {
    const matrices lines = w % 2 ? transposed(slice(p.a, w)) : slice(p.a, w);
    if (w % 4 < 2 && n > 2) {
      assign(lines, identities(t, 1, n));
      *at(lines, 0, 1, 0) = 1;
      *at(lines, 0, 1, 1) = 0.5;
    }
    for (int64_t i = n > 2 ? 2 : 1; i < n; i++) scale(row_range(lines, i, 1), ldexpl(1, i % 2 ? reach : -reach));
  }
  for (int in_place = 0; in_place < 2; in_place++) {
    const outcome got = invert_as(t, p.a, in_place, 0), alone = slogdet_of(t, p.a, 0);
    for (int64_t w = 0; w < p.a.count; w++) {
      check_regular(t, got, p.a, w);
      check_regular(t, alone, p.a, w);
    }
  }
}
static void badly_scaled(test *t) { for_each_order(t, check_badly_scaled); }

/* A Gaussian kernel, with a little added to its diagonal, has many small singular values. Its inverse has right digits,
 * though one of its two residuals may be far over 1. */
static void check_kernel_matrices(test *t, int64_t n) {
  const matrices a = zeros(t, n > 64 ? 2 : 6, n, n);
  double *places = scratch(t, n, sizeof *places);
  for (int64_t w = 0; w < a.count; w++) {
    const long double added = epsilon(t->type) * (long double)n * (w % 2 ? 100 : 3000);
    for (int64_t i = 0; i < n; i++) places[i] = random_between(t, 0, 1);
    for (int64_t k = 0; k < n * n; k++) {
      const double distance = places[k / n] - places[k % n];
      *at(a, w, k / n, k % n) = exp(-20 * distance * distance) + (k / n == k % n ? added : 0);
    }
  }
  round_all(t->type, a);
  const outcome got = invert_as(t, a, one_in(t, 2), 0);
  for (int64_t w = 0; w < a.count; w++) CHECK(t, got.info[w] == 0, "info[%ld] is %d", w, got.info[w]);
}
static void kernel_matrices(test *t) { for_each_order(t, check_kernel_matrices); }

/* One singular value is so small that single precision finds one digit of it, yet rounding the entries would not make
 * it zero. The results must be those of double precision. */
static void check_second_try(test *t, int64_t n) {
  if (n < 13) return;
  const problem p = conditioned_problem(t, 1, n, 1);
  const matrices v = filled(t, 1, n, 1, 1 / sqrtl((long double)n));
  add_multiple(p.a, 8 * epsilon(t->type) / sqrtl((long double)n) - 1, product(t, product(t, p.a, v), transposed(v)));
  round_all(t->type, p.a);
  matrices want = zeros(t, 1, n, n);
  const determinant exact = reference_invert(t, p.a, &want);
  const double allowed = THRESHOLD * (double)n * 0x1p-53 * (double)(one_norm(p.a) * one_norm(want));
  for (int in_place = 0; in_place < 2; in_place++) {
    const outcome got = invert_as(t, p.a, in_place, 0);
    EXPECT(t, got.info[0] == 0);
    check_determinant(t, 0, got.determinants[0], exact, allowed);
    check_close(t, "inverse", got.inverse, want, (2 * epsilon(t->type) + allowed) * largest_entry(want));
  }
}
static void second_try(test *t) { for_each_order(t, check_second_try); }

static void random_matrices_pass(test *t) {
  static const int64_t sizes[][2] = {{2, 2000}, {8, 1000}, {40, 200}, {200, 10}, {700, 2}};
  for (int64_t k = 0; k < (t->light ? 3 : LENGTH(sizes)); k++) {
    scope each = scope_begin(t);
    const matrices a = random_matrices(t, sizes[k][1] / (t->light ? 20 : 1), sizes[k][0], sizes[k][0]);
    const outcome got = invert_as(t, a, one_in(t, 2), 0);
    for (int64_t w = 0; w < a.count; w++) CHECK(t, got.info[w] == 0, "info[%ld] is %d", w, got.info[w]);
    scope_end(t, each);
  }
}

/* No output but the sign is needed to carry the verdict, and a small workspace does not mix the matrices up. */
static void check_in_chunks(test *t, int64_t n) {
  const matrices a = random_matrices(t, n > 64 ? 3 : 9, n, n);
  const int32_t *steps = repeat_lines(t, a);
  use_fresh_context(t, (fdet_context_options){.workspace_limit = (size_t)(2 * n * n * element_bytes(t->type))});
  const outcome got = invert_as(t, a, true, 0);
  const determinant_arrays out = output_determinants(t, a.count);
  const fdet_batch *view = put(t, a, ANY_LAYOUT);
  OK(t, fdet_slogdet(t->context, view, out.sign, NULL, NULL, 0));
  OK(t, fdet_invert(t->context, view, view, NULL, NULL, NULL, 0));
  const determinant *alone = get_determinants(t, out);
  for (int64_t w = 0; w < a.count; w++) {
    EXPECT(t, (alone[w].sign == 0) == (steps[w] != 0));
    if (steps[w]) {
      check_singular(t, got, w);
    } else {
      check_regular(t, got, a, w);
      check_right_inverse(t, w, a, get(t, view));
    }
  }
}
static void in_chunks(test *t) { for_each_order(t, check_in_chunks); }

/* What is not finite comes before a repeated line. */
static void check_not_finite(test *t, int64_t n) {
  if (n < 3) return;
  const matrices a = random_matrices(t, 1, n, n);
  assign(row_range(a, 1, 1), row_range(a, 0, 1));
  *at(a, 0, n - 1, n - 1) = NAN;
  EXPECT(t, invert_as(t, a, true, 0).info[0] == FDET_INFO_NOT_FINITE);
  EXPECT(t, slogdet_of(t, a, 0).info[0] == FDET_INFO_NOT_FINITE);
}
static void not_finite(test *t) { for_each_order(t, check_not_finite); }

static void small_examples(test *t) {
  const matrices equal_rows = literal(t, 1, 2, 2, (const double[]){3, 1, 3, 1});
  check_singular(t, invert_as(t, equal_rows, false, 0), 0);
  EXPECT(t, slogdet_of(t, equal_rows, 0).info[0] == 2);
  check_singular(t, invert_as(t, literal(t, 1, 3, 3, (const double[]){1, 2, 3, 4, 5, 6, 7, 8, 9}), true, 0), 0);
  /* Every step is exact, and the last pivot is one unit in the last place. */
  const double ulp = 2 * epsilon(t->type);
  const matrices close = literal(t, 1, 2, 2, (const double[]){1, 1, 1, 1 + ulp});
  const outcome got = invert_as(t, close, true, 0), alone = slogdet_of(t, close, 0);
  EXPECT(t, got.info[0] == FDET_INFO_SINGULAR && alone.info[0] == 0);
  check_equal(t, "inverse", got.inverse,
              literal(t, 1, 2, 2, (const double[]){1 / ulp + 1, -1 / ulp, -1 / ulp, 1 / ulp}));
  check_determinant(t, 0, got.determinants[0], (determinant){1, logl(ulp)}, 0);
  check_determinant(t, 0, alone.determinants[0], (determinant){1, logl(ulp)}, 0);
  if (is_single(t->type)) EXPECT(t, invert_as(t, close, false, FDET_IN_DOUBLE).info[0] == 0);
}

const test_case singular_cases[] = {{"singular/small_examples", small_examples, ALL_TYPES, ALL_PROVIDERS},
                                    {"singular/repeated_lines", repeated_lines, ALL_TYPES, OWN | VENDOR},
                                    {"singular/many_repeated_rows", many_repeated_rows, COMPLEX128, OWN},
                                    {"singular/dependent_rows", dependent_rows, ALL_TYPES, OWN | VENDOR},
                                    {"singular/blocks_of_zeros", blocks_of_zeros, ALL_TYPES, OWN | VENDOR},
                                    {"singular/badly_scaled", badly_scaled, ALL_TYPES, OWN | VENDOR},
                                    {"singular/kernel_matrices", kernel_matrices, ALL_TYPES, OWN | VENDOR},
                                    {"singular/second_try", second_try, FLOAT32 | COMPLEX64, OWN | VENDOR},
                                    {"singular/random_matrices_pass", random_matrices_pass, ALL_TYPES, AUTO},
                                    {"singular/in_chunks", in_chunks, ALL_TYPES, OWN | VENDOR},
                                    {"singular/not_finite", not_finite, ALL_TYPES, OWN | VENDOR},
                                    {0}};
