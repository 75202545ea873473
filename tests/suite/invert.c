/* fdet_invert and fdet_slogdet. */
#include "suite.h"

typedef struct inversion {
  layout from, to;
  bool in_place;
  uint32_t flags;
} inversion;

static matrices invert(test *t, matrices a, inversion how, determinant_arrays out) {
  const fdet_batch *from = put(t, a, how.from);
  const fdet_batch *to = how.in_place ? from : output(t, a.count, a.rows, a.rows, how.to);
  OK(t, fdet_invert(t->context, from, to, out.sign, out.logabsdet, out.info, how.flags));
  if (!how.in_place) check_view_untouched(t, from);
  return how.flags & FDET_TRANSPOSE ? transposed(get(t, to)) : get(t, to);
}

static void check_inversion(test *t, const problem *p, inversion how) {
  scope local = scope_begin(t);
  describe(t, "n %ld, count %ld, %s to %s, flags %u", p->a.rows, p->a.count, layout_name(how.from),
           how.in_place ? "itself" : layout_name(how.to), how.flags);
  determinant_arrays out = output_determinants(t, p->a.count);
  matrices inverse = invert(t, p->a, how, out);
  check_problem_determinants(t, p, out);
  for (int64_t w = 0; w < p->a.count; w++) {
    if (p->info[w])
      check_all_nan(t, "the inverse of a bad matrix", slice(inverse, w));
    else
      check_right_inverse(t, w, p->a, inverse);
  }
  /* At large n in single precision, LAPACK's residual would let a wrong entry through. */
  if (p->inverse.values) check_close(t, "inverse", inverse, p->inverse, tolerance(t, p->a.rows));
  scope_end(t, local);
}

static void check_slogdet(test *t, const problem *p, layout l, uint32_t flags) {
  scope local = scope_begin(t);
  describe(t, "slogdet, n %ld, count %ld, %s, flags %u", p->a.rows, p->a.count, layout_name(l), flags);
  determinant_arrays out = output_determinants(t, p->a.count);
  const fdet_batch *a = put(t, p->a, l);
  OK(t, fdet_slogdet(t->context, a, out.sign, out.logabsdet, out.info, flags));
  check_problem_determinants(t, p, out);
  check_view_untouched(t, a);
  scope_end(t, local);
}

static inversion random_inversion(test *t) {
  inversion how = {.from = random_layout(t)};
  how.to = one_in(t, 2) ? how.from : random_layout(t);
  how.in_place = one_in(t, 3);
  how.flags = one_in(t, 2) ? FDET_TRANSPOSE : 0;
  return how;
}

static void check_both(test *t, const problem *p) {
  check_inversion(t, p, random_inversion(t));
  check_slogdet(t, p, random_layout(t), 0);
}

static void hard_matrices(test *t) {
  for (const int64_t *n = test_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = hard_problem(t, *n);
    check_both(t, &p);
    scope_end(t, each);
  }
}

static void check_large(test *t, int64_t count, int64_t n) {
  scope local = scope_begin(t);
  problem p = easy_problem(t, count, n);
  check_both(t, &p);
  scope_end(t, local);
}

static void large_matrices(test *t) {
  for (const int64_t *n = large_orders(t); *n >= 0; n++) check_large(t, *n > 200 || t->light ? 1 : 2, *n);
  if (t->light) return;
  problem p = hard_problem(t, 210);
  check_both(t, &p);
}

/* A case each, so that shards share them out. */
static void check_huge(test *t, int64_t n) {
  skip_if_light(t);
  check_large(t, 1, n);
}
static void order_385(test *t) { check_large(t, 1, 385); }
static void order_768(test *t) { check_huge(t, 768); }
static void order_769(test *t) { check_huge(t, 769); }
static void order_1536(test *t) { check_huge(t, 1536); }
static void order_1537(test *t) { check_huge(t, 1537); }
static void order_3072(test *t) { check_huge(t, 3072); }

static void layouts(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, *n > 32 ? 2 : 5, *n);
    for (layout l = ROW_MAJOR; l < LAYOUTS; l++) {
      check_inversion(t, &p, (inversion){l, l, true, one_in(t, 2) ? FDET_TRANSPOSE : 0});
      check_inversion(t, &p, (inversion){l, (layout)((l + *n) % LAYOUTS), false, one_in(t, 2) ? FDET_TRANSPOSE : 0});
      check_slogdet(t, &p, l, 0);
    }
    p.a = repeated(p.a, p.a.count);
    p.inverse = repeated(p.inverse, p.a.count);
    for (int64_t w = 1; w < p.a.count; w++) p.determinants[w] = p.determinants[0];
    check_inversion(t, &p, (inversion){.from = ROW_MAJOR, .to = COLUMN_MAJOR});
    check_inversion(t, &p, (inversion){.from = ROW_POINTERS, .to = ROW_MAJOR});
    scope_end(t, each);
  }
}

/* A GPU's slabs leave such results to be permuted in place, by whichever group ends last. */
static void layouts_in_slabs(test *t) {
  for (int64_t n = 163; n < (t->light ? 164 : 512); n += 112) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, t->light ? 1 : 3, n);
    check_inversion(t, &p, (inversion){PADDED_COLUMNS, PADDED_COLUMNS, .in_place = true});
    for (layout l = ROW_MAJOR; l < LAYOUTS && !t->light; l++)
      check_inversion(t, &p, (inversion){.to = l, .flags = FDET_TRANSPOSE | (l % 2 ? FDET_IN_DOUBLE : 0)});
    scope_end(t, each);
  }
}

/* Kernels that share a vector or a group among matrices meet every remainder. */
static void batch_sizes(test *t) {
  static const int64_t counts[] = {0, 1, 2, 7, 9, 16, 17, 33, 67, 130, 300}, orders[] = {2, 4, 7, 11, 20};
  for (int64_t k = 0; k < LENGTH(orders); k++) {
    scope each = scope_begin(t);
    int64_t most = t->light ? 33 : 300;
    problem p = easy_problem(t, most, orders[k]);
    for (int64_t c = 0; c < LENGTH(counts) && counts[c] <= most; c++) {
      p.a.count = p.inverse.count = counts[c];
      check_both(t, &p);
    }
    scope_end(t, each);
  }
}

/* A full vector of tiny matrices has its own way out, and each order its own steps. */
static void full_vectors(test *t) {
  for (int64_t n = 1; n <= 21; n += t->light ? 4 : 1) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, 16, n);
    check_inversion(t, &p, (inversion){.from = PADDED_COLUMNS, .to = PADDED_ROWS});
    check_inversion(t, &p, (inversion){.from = ROW_MAJOR, .to = ROW_MAJOR, .in_place = true});
    check_slogdet(t, &p, PADDED_ROWS, 0);
    scope_end(t, each);
  }
}

static void optional_outputs(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    describe(t, "n %ld", *n);
    problem p = easy_problem(t, 2, *n);
    const fdet_batch *a = put(t, p.a, ROW_MAJOR);
    determinant_arrays out = output_determinants(t, 2), alone = output_determinants(t, 2);
    const determinant_arrays parts[] = {{.sign = out.sign}, {.logabsdet = out.logabsdet}, {.info = out.info}, {0}};
    for (int64_t k = 0; k < LENGTH(parts); k++)
      check_close(t, "inverse", invert(t, p.a, (inversion){0}, parts[k]), p.inverse, tolerance(t, *n));
    check_problem_determinants(t, &p, out);
    OK(t, fdet_slogdet(t->context, a, alone.sign, NULL, NULL, 0));
    OK(t, fdet_slogdet(t->context, a, NULL, alone.logabsdet, NULL, 0));
    OK(t, fdet_slogdet(t->context, a, NULL, NULL, alone.info, 0));
    check_problem_determinants(t, &p, alone);
    scope_end(t, each);
  }
}

/* At a condition number of 1e5, single precision would keep two digits. Double keeps all that a float can hold. */
static void check_in_double(test *t, int64_t n) {
  const double condition = 1e5, allowed = THRESHOLD * (double)n * 0x1p-53 * condition;
  scope local = scope_begin(t);
  problem p = conditioned_problem(t, n > 64 ? 1 : 3, n, condition);
  inversion how = random_inversion(t);
  how.flags |= FDET_IN_DOUBLE;
  describe(t, "n %ld, %s, flags %u", n, layout_name(how.from), how.flags);
  determinant_arrays out = output_determinants(t, p.a.count), alone = output_determinants(t, p.a.count);
  matrices got = invert(t, p.a, how, out), want = zeros(t, 1, n, n);
  OK(t, fdet_slogdet(t->context, put(t, p.a, ANY_LAYOUT), alone.sign, alone.logabsdet, NULL, FDET_IN_DOUBLE));
  check_integers(t, "info", out.info, NULL, p.a.count);
  for (int64_t w = 0; w < p.a.count; w++) {
    determinant exact = reference_invert(t, slice(p.a, w), &want);
    check_close(t, "inverse", slice(got, w), want, (epsilon(t->type) + allowed) * largest_entry(want));
    check_determinant(t, w, get_determinants(t, out)[w], exact, allowed);
    check_determinant(t, w, get_determinants(t, alone)[w], exact, allowed);
  }
  scope_end(t, local);
}

static void in_double(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) check_in_double(t, *n);
  if (is_single(t->type)) check_in_double(t, 161);
}

/* A NaN or an infinity anywhere, in either part, flags its own matrix alone. */
static void make_not_finite(problem *p, int64_t w, int64_t i, int64_t j, wide value) {
  *at(p->a, w, i, j) = value;
  fill(slice(p->inverse, w), NAN);
  p->info[w] = FDET_INFO_NOT_FINITE;
  p->determinants[w] = (determinant){NAN, NAN};
}

static void not_finite_anywhere(test *t) {
  for (int64_t n = 1; n <= (t->light ? 5 : 19); n += 2) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, n * n, n);
    for (int64_t w = 0; w < n * n; w++) {
      if (one_in(t, 2)) assign(slice(p.a, w), identities(t, 1, n));
      make_not_finite(&p, w, w / n, w % n, one_in(t, 2) ? NAN : INFINITY);
    }
    check_both(t, &p);
    scope_end(t, each);
  }
}

static void not_finite(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, 7, *n);
    const wide bad[] = {NAN, -INFINITY, is_complex(t->type) ? make_wide(1, INFINITY) : INFINITY};
    for (int64_t k = 0; k < LENGTH(bad); k++) {
      int64_t w = 2 * k + 1;
      if (k == 2) assign(slice(p.a, w), identities(t, 1, *n)); /* where zeros keep it from spreading */
      make_not_finite(&p, w, random_below(t, *n), random_below(t, *n), bad[k]);
    }
    check_both(t, &p);
    fill(row_range(slice(p.a, 1), 0, 1), 0); /* not finite comes before singular */
    fill(column_range(slice(p.a, 1), 0, 1), 0);
    *at(p.a, 1, *n - 1, *n - 1) = NAN;
    check_both(t, &p);
    scope_end(t, each);
  }
}

static problem diagonal_problem(test *t, int64_t n, wide first, wide rest) {
  problem p = easy_problem(t, 1, n);
  p.inverse.values = NULL;
  fill(p.a, 0);
  p.determinants[0] = (determinant){1, 0};
  for (int64_t i = 0; i < n; i++) {
    *at(p.a, 0, i, i) = rounded(t->type, i == 0 ? first : rest);
    p.determinants[0] = times(p.determinants[0], *at(p.a, 0, i, i));
  }
  return p;
}

/* The square of such a pivot is out of range, and so is the product of any two. */
static void extreme_pivots(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++)
    for (int sign = -1; sign <= 1; sign += 2) {
      scope each = scope_begin(t);
      wide pivot = make_wide(-0.75, 1) * ldexpl(1, sign * (largest_exponent(t->type) - 3));
      problem p = diagonal_problem(t, *n, pivot, pivot);
      check_both(t, &p);
      scope_end(t, each);
    }
}

static void subnormal_pivot(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = diagonal_problem(t, *n, ldexpl(3, -largest_exponent(t->type) - 10), -2);
    check_slogdet(t, &p, ROW_MAJOR, 0);
    p.info[0] = FDET_INFO_NOT_FINITE; /* its reciprocal overflows */
    check_inversion(t, &p, random_inversion(t));
    scope_end(t, each);
  }
}

static void only_the_inverse_overflows(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    if (*n < 2) continue;
    scope each = scope_begin(t);
    long double tiny = ldexpl(1, -largest_exponent(t->type) * 2 / 3);
    problem p = diagonal_problem(t, *n, tiny, -1);
    *at(p.a, 0, *n - 1, *n - 1) *= tiny;
    p.determinants[0] = times(p.determinants[0], tiny);
    *at(p.a, 0, *n - 1, 0) = 1; /* a lower triangle, whose transpose needs no pivoting */
    p.info[0] = FDET_INFO_NOT_FINITE;
    check_inversion(t, &p, random_inversion(t));
    if (is_single(t->type)) check_inversion(t, &p, (inversion){.flags = FDET_IN_DOUBLE});
    scope_end(t, each);
  }
}

/* A GPU inverts the unit triangle of 8 steps. With all its multipliers near -1, that inverse is as large as it can be.
 */
static void steep_triangles(test *t) {
  for (int64_t n = 17; n < 200; n += 72) {
    scope each = scope_begin(t);
    describe(t, "n %ld", n);
    matrices lower = identities(t, 1, n), upper = random_matrices(t, 1, n, n);
    for (int64_t i = 0; i < n; i++) {
      fill(column_range(row_range(upper, i, 1), 0, i), 0);
      fill(column_range(row_range(lower, i, 1), i - i % 8, i % 8), -0.9375);
      *at(upper, 0, i, i) = 1;
    }
    const matrices a = transposed(product(t, lower, upper));
    round_all(t->type, a);
    check_right_inverse(t, 0, a, invert(t, a, (inversion){0}, (determinant_arrays){0}));
    scope_end(t, each);
  }
}

enum { MOST_LITERALS = 3 };

static void check_literal(test *t, matrices a, const double determinants[MOST_LITERALS],
                          const int32_t info[MOST_LITERALS]) {
  problem p = easy_problem(t, a.count, a.rows);
  p.a = a;
  for (int64_t w = 0; w < a.count && w < MOST_LITERALS; w++) {
    matrices inverse = slice(p.inverse, w);
    reference_invert(t, slice(a, w), &inverse);
    p.determinants[w] = times((determinant){1, 0}, determinants[w]);
    p.info[w] = info[w];
    if (info[w]) fill(inverse, NAN);
  }
  check_both(t, &p);
}

/* Faults that users of other libraries have reported. */
static void reported_faults(test *t) {
  check_literal(t, literal(t, 1, 2, 2, (const double[]){0, 1, 1, 0}), (const double[MOST_LITERALS]){-1},
                (const int32_t[MOST_LITERALS]){0});
  check_literal(t, filled(t, 2, 1, 1, -0.25), (const double[MOST_LITERALS]){-0.25, -0.25},
                (const int32_t[MOST_LITERALS]){0});
  matrices a = small_example(t, 3);
  fill(slice(a, 1), 0.5);
  check_literal(t, a, (const double[]){18, 0, 18}, (const int32_t[]){0, 2, 0});
  fill(slice(a, 1), NAN);
  check_literal(t, a, (const double[]){18, NAN, 18}, (const int32_t[]){0, FDET_INFO_NOT_FINITE, 0});
  a = small_example(t, 3);
  *at(a, 1, 1, 1) = INFINITY;
  check_literal(t, a, (const double[]){18, NAN, 18}, (const int32_t[]){0, FDET_INFO_NOT_FINITE, 0});
}

const test_case invert_cases[] = {
    {"invert/hard_matrices", hard_matrices, ALL_TYPES, OWN | VENDOR},
    {"invert/large_matrices", large_matrices, ALL_TYPES, ALL_PROVIDERS},
    {"invert/order_385", order_385, ALL_TYPES, OWN | GPU_ONLY},
    {"invert/order_768", order_768, ALL_TYPES, OWN | GPU_ONLY},
    {"invert/order_769", order_769, ALL_TYPES, OWN},
    {"invert/order_1536", order_1536, ALL_TYPES, OWN | GPU_ONLY},
    {"invert/order_1537", order_1537, FLOAT64 | COMPLEX64, OWN | GPU_ONLY},
    {"invert/order_3072", order_3072, FLOAT64, AUTO | GPU_ONLY},
    {"invert/layouts", layouts, ALL_TYPES, OWN | VENDOR},
    {"invert/layouts_in_slabs", layouts_in_slabs, ALL_TYPES, OWN | GPU_ONLY},
    {"invert/batch_sizes", batch_sizes, ALL_TYPES, OWN | VENDOR},
    {"invert/full_vectors", full_vectors, ALL_TYPES, CPU_ONLY},
    {"invert/optional_outputs", optional_outputs, ALL_TYPES, OWN | VENDOR},
    {"invert/in_double", in_double, ALL_TYPES, OWN | VENDOR},
    {"invert/not_finite", not_finite, ALL_TYPES, OWN | VENDOR},
    {"invert/not_finite_anywhere", not_finite_anywhere, ALL_TYPES, CPU_ONLY},
    {"invert/extreme_pivots", extreme_pivots, ALL_TYPES, OWN | VENDOR},
    {"invert/subnormal_pivot", subnormal_pivot, ALL_TYPES, OWN},
    {"invert/only_the_inverse_overflows", only_the_inverse_overflows, ALL_TYPES, OWN | VENDOR},
    {"invert/steep_triangles", steep_triangles, ALL_TYPES, OWN},
    {"invert/reported_faults", reported_faults, ALL_TYPES, ALL_PROVIDERS},
    {0}};
