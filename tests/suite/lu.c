/* The LU family. */
#include "suite.h"

typedef struct factors {
  fdet_batch *view;
  int32_t *pivots; /* on the device */
  matrices lu;
  int32_t *host_pivots;
} factors;

static int32_t *output_info(test *t, int64_t count) { return put_array(t, NULL, count, sizeof(int32_t)); }

static factors factor(test *t, matrices a, layout l, const int32_t *want_info) {
  describe(t, "factor, %ld x %ld, count %ld, %s", a.rows, a.columns, a.count, layout_name(l));
  factors f = {.view = put(t, a, l), .pivots = output_info(t, a.count * lesser(a.rows, a.columns))};
  int32_t *info = want_info || one_in(t, 2) ? output_info(t, a.count) : NULL;
  OK(t, fdet_lu_factor(t->context, f.view, f.pivots, info));
  if (info) check_integers(t, "info", info, want_info, a.count);
  f.lu = get(t, f.view);
  f.host_pivots = get_array(t, f.pivots);
  for (int64_t w = 0; w < a.count; w++)
    if (!want_info || want_info[w] >= 0) check_factors(t, w, a, f.lu, f.host_pivots);
  return f;
}

static factors put_factors(test *t, matrices lu, int32_t *pivots, layout l) {
  return (factors){put(t, lu, l), put_array(t, pivots, lu.count * lu.rows, sizeof *pivots), lu, pivots};
}

static void check_solve(test *t, const problem *p, factors f, char operation, int64_t sides, layout l) {
  scope local = scope_begin(t);
  int64_t n = p->a.rows, count = p->a.count;
  describe(t, "solve '%c', n %ld, %ld sides, count %ld, %s", operation, n, sides, count, layout_name(l));
  matrices a = operated(t, operation, p->a), b = random_matrices(t, count, n, sides);
  const fdet_batch *x = put(t, b, l);
  int32_t *info = one_in(t, 4) ? NULL : output_info(t, count);
  OK(t, fdet_lu_solve(t->context, operation, f.view, f.pivots, x, info));
  if (info) check_integers(t, "info", info, p->info, count);
  matrices solution = get(t, x);
  for (int64_t w = 0; w < count; w++) {
    if (p->info[w])
      check_all_nan(t, "the solution from bad factors", slice(solution, w));
    else
      check_solution(t, w, a, solution, b);
  }
  scope_end(t, local);
}

/* In place, this uses up the factors. */
static void check_lu_invert(test *t, const problem *p, factors f, bool in_place, layout l) {
  int64_t n = p->a.rows, count = p->a.count;
  describe(t, "lu_invert, n %ld, count %ld, to %s", n, count, in_place ? "itself" : layout_name(l));
  const fdet_batch *to = in_place ? f.view : output(t, count, n, n, l);
  int32_t *info = one_in(t, 4) ? NULL : output_info(t, count);
  OK(t, fdet_lu_invert(t->context, f.view, f.pivots, to, info));
  if (info) check_integers(t, "info", info, p->info, count);
  if (!in_place) check_equal(t, "the factors afterwards", get(t, f.view), f.lu);
  matrices inverse = get(t, to);
  for (int64_t w = 0; w < count; w++) {
    if (p->info[w])
      check_all_nan(t, "the inverse from bad factors", slice(inverse, w));
    else
      check_left_inverse(t, w, p->a, inverse);
  }
  if (p->inverse.values) check_close(t, "inverse", inverse, p->inverse, tolerance(t, n));
}

static wide reference_logdet(factors f, int64_t w) {
  wide sum = 0;
  for (int64_t k = 0; k < f.lu.rows; k++) {
    wide entry = *at(f.lu, w, k, k) * (f.host_pivots[w * f.lu.rows + k] == k + 1 ? 1 : -1);
    sum += clogl(make_wide(creall(entry), cimagl(entry) == 0 ? 0 : cimagl(entry))); /* -0 would give a phase of -pi */
  }
  return sum;
}

static void check_logdet(test *t, factors f, const int32_t *want_info) {
  int64_t n = f.lu.rows, count = f.lu.count;
  describe(t, "logdet, n %ld, count %ld", n, count);
  double *logdet = put_array(t, NULL, 2 * count, sizeof *logdet);
  int32_t *info = one_in(t, 4) ? NULL : output_info(t, count);
  OK(t, fdet_lu_logdet(t->context, f.view, f.pivots, logdet, info));
  if (info) check_integers(t, "info", info, want_info, count);
  const double *got = get_array(t, logdet);
  for (int64_t w = 0; w < count; w++) {
    wide value = make_wide(got[2 * w], got[2 * w + 1]), want = reference_logdet(f, w);
    bool right = want_info[w] < 0   ? is_nan(value)
                 : want_info[w] > 0 ? got[2 * w] == -INFINITY
                                    : modulus(value - want) <= THRESHOLD * 0x1p-53 * ((double)n * 4 + modulus(want));
    CHECK(t, right, "logdet %ld is %.17g%+.17gi, not %.17Lg%+.17Lgi", w, got[2 * w], got[2 * w + 1], creall(want),
          cimagl(want));
  }
}

static char random_operation(test *t) { return "NTCntc"[random_below(t, 6)]; }

static void check_family(test *t, const problem *p, layout l, bool every_operation) {
  scope local = scope_begin(t);
  factors f = factor(t, p->a, l, p->info);
  for (const char *operation = "NTC"; every_operation && *operation; operation++)
    check_solve(t, p, f, *operation, 1 + random_below(t, 2), random_layout(t));
  if (!every_operation) check_solve(t, p, f, random_operation(t), 3, l);
  check_logdet(t, f, p->info);
  check_lu_invert(t, p, f, one_in(t, 2), one_in(t, 2) ? l : random_layout(t));
  scope_end(t, local);
}

static void hard_matrices(test *t) {
  for (const int64_t *n = test_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = hard_problem(t, *n);
    check_family(t, &p, random_layout(t), true);
    scope_end(t, each);
  }
}

static void check_large(test *t, int64_t count, int64_t n) {
  scope local = scope_begin(t);
  problem p = easy_problem(t, count, n);
  check_family(t, &p, one_in(t, 2) ? COLUMN_MAJOR : random_layout(t), false);
  scope_end(t, local);
}

static void large_matrices(test *t) {
  for (const int64_t *n = large_orders(t); *n >= 0; n++) check_large(t, *n > 200 || t->light ? 1 : 2, *n);
  if (t->light) return;
  problem p = hard_problem(t, 210);
  check_family(t, &p, COLUMN_MAJOR, true);
}

static void huge_matrix(test *t) {
  skip_if_light(t);
  check_large(t, 1, t->provider == FDET_PROVIDER_OWN ? 2049 : 3072);
}

static void layouts(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, *n > 32 ? 2 : 5, *n);
    for (layout l = ROW_MAJOR; l < LAYOUTS; l++) check_family(t, &p, l, false);
    scope_end(t, each);
  }
}

static void batch_sizes(test *t) {
  static const int64_t counts[] = {0, 1, 9, 33, 130};
  for (int64_t n = 3; n < 30; n *= 2)
    for (int64_t k = 0; k < LENGTH(counts) - t->light; k++) check_large(t, counts[k], n);
}

/* Tall matrices reach the panel kernels of every height at little cost. */
static void rectangular(test *t) {
  static const int64_t shapes[][2] = {{0, 3},
                                      {131, 170},
                                      {3, 0},
                                      {1, 7},
                                      {7, 1},
                                      {5, 3},
                                      {3, 5},
                                      {17, 33},
                                      {33, 17},
                                      {70, 9},
                                      {9, 70},
                                      {130, 66},
                                      {66, 130},
                                      {257, 35},
                                      {513, 19},
                                      {769, 35},
                                      {1537, 19},
                                      {3073, 9},
                                      {6145, 3},
                                      {768, 130},
                                      {1536, 70},
                                      {3072, 35},
                                      {6144, 19},
                                      {256, 140},
                                      {35, 1025},
                                      {140, 300},
                                      {259, 400},
                                      {400, 259},
                                      {FDET_MAX_ORDER, 5}};
  for (int64_t k = 0; k < (t->light ? 19 : LENGTH(shapes)); k++) {
    scope each = scope_begin(t);
    int64_t rows = shapes[k][0], columns = shapes[k][1], step = lesser(rows, columns) / 2;
    matrices a = random_matrices(t, t->light && rows > 256 ? 1 : 3, rows, columns);
    bool singular = a.count > 1 && rows * columns > 0;
    if (singular) fill(column_range(slice(a, 1), step, 1), 0);
    factor(t, a, random_layout(t), (const int32_t[]){0, singular ? (int32_t)step + 1 : 0, 0});
    scope_end(t, each);
  }
}

/* On the CPU, a block of these factors exceeds the cache, so that several panels share each pass over it. */
static void tall_blocks(test *t) { factor(t, random_matrices(t, 1, 520, 257), COLUMN_MAJOR, NULL); }

/* A GPU has other kernels for tall matrices if they are many. */
static void many_tall(test *t) {
  enum { COUNT = 48, SINGULAR = 17, STEP = 10 };
  const matrices a = random_matrices(t, COUNT, 768, t->light ? 12 : 60);
  fill(column_range(slice(a, SINGULAR), STEP, 1), 0);
  factor(t, a, random_layout(t), (const int32_t[COUNT]){[SINGULAR] = STEP + 1});
}

static void right_hand_sides(test *t) {
  static const int64_t sides[] = {0, 1, 2, 5, 16, 33, 70, 300};
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, 2, *n);
    factors f = factor(t, p.a, random_layout(t), NULL);
    for (int64_t k = 0; k < LENGTH(sides) - t->light; k++)
      check_solve(t, &p, f, random_operation(t), sides[k], random_layout(t));
    scope_end(t, each);
  }
}

/* The CPU solves these with the factors where they lie, four sides at a time or one by one. */
static void few_sides(test *t) {
  problem p = easy_problem(t, 1, 77);
  for (int by_rows = 0; by_rows < 2; by_rows++) {
    factors f = factor(t, p.a, by_rows ? ROW_MAJOR : COLUMN_MAJOR, NULL);
    for (const char *operation = "NTC"; *operation; operation++)
      for (int64_t sides = 4; sides <= 6; sides += 2) check_solve(t, &p, f, *operation, sides, random_layout(t));
  }
}

/* On a GPU, these orders are past what one launch solves with many sides, and with few. */
static void solves_in_blocks(test *t) {
  static const int64_t shapes[][2] = {{140, 0}, {140, 19}, {520, 1}};
  for (int64_t k = 0; k < LENGTH(shapes); k++) {
    scope each = scope_begin(t);
    const int64_t n = shapes[k][0];
    problem p = {.a = random_matrices(t, 3, n, n), .info = (int32_t[]){FDET_INFO_NOT_FINITE, 0, FDET_INFO_BAD_INDEX}};
    int32_t *pivots = scratch(t, 3 * n, sizeof *pivots);
    for (int64_t i = 0; i < 3 * n; i++) pivots[i] = (int32_t)(i % n) + 1;
    /* An upper triangle is its own factor. */
    for (int64_t i = 0; i < n; i++) {
      fill(column_range(row_range(p.a, i, 1), 0, i), 0);
      fill(column_range(row_range(p.a, i, 1), i, 1), 2);
    }
    matrices lu = copy_of(t, p.a);
    swap_rows(slice(p.a, 1), 1, n - 1);
    pivots[n + 1] = (int32_t)n;
    *at(lu, 0, n - 1, 0) = INFINITY;
    pivots[3 * n - 1] = (int32_t)n + 1;
    for (const char *operation = "NC"; *operation; operation++) {
      factors f = put_factors(t, lu, pivots, *operation == 'N' ? COLUMN_MAJOR : ROW_POINTERS);
      check_solve(t, &p, f, *operation, shapes[k][1], random_layout(t));
    }
    scope_end(t, each);
  }
}

/* Of equal entries the first wins, and 3 + 3i beats 5 although its modulus is less. */
static void check_choice(test *t, int64_t n) {
  scope local = scope_begin(t);
  matrices a = random_matrices(t, 3, n, n);
  int64_t first = random_below(t, n - 1);
  for (int64_t i = first; i < n; i++) *at(a, 0, i, 0) = i % 2 ? 4 : -4;
  *at(a, 1, 0, 0) = 5;
  *at(a, 1, n - 1, 0) = is_complex(t->type) ? make_wide(3, -3) : -6;
  *at(a, 2, 1, 0) = 4;
  *at(a, 2, n - 1, 0) = 4 * (1 + 2 * epsilon(t->type)); /* larger in the last bit only */
  const int32_t *pivots = factor(t, a, random_layout(t), NULL).host_pivots;
  CHECK(t, pivots[0] == first + 1 && pivots[n] == n && pivots[2 * n] == n, "the first pivots are %d, %d and %d",
        pivots[0], pivots[n], pivots[2 * n]);
  scope_end(t, local);
}

static void choice_of_pivot(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++)
    if (*n >= 3) check_choice(t, *n);
}

static void not_finite(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    matrices a = easy_problem(t, 5, *n).a;
    *at(a, 1, random_below(t, *n), random_below(t, *n)) = NAN;
    assign(slice(a, 3), identities(t, 1, *n));
    *at(a, 3, 0, *n - 1) = INFINITY;
    factors f = factor(t, a, random_layout(t), (const int32_t[]){0, FDET_INFO_NOT_FINITE, 0, FDET_INFO_NOT_FINITE, 0});
    for (int64_t k = 0; k < 5 * *n; k++)
      CHECK(t, f.host_pivots[k] >= 1 && f.host_pivots[k] <= *n, "pivot %ld is %d", k, f.host_pivots[k]);
    scope_end(t, each);
  }
}

static void extreme_pivots(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++)
    for (int sign = -1; sign <= 1; sign += 2) {
      scope each = scope_begin(t);
      problem p = easy_problem(t, 1, *n);
      p.inverse.values = NULL;
      p.a = identities(t, 1, *n);
      *at(p.a, 0, *n - 1, 0) = 0.5;
      scale(p.a, rounded(t->type, make_wide(-0.75, 1)) * ldexpl(1, sign * (largest_exponent(t->type) - 4)));
      check_family(t, &p, random_layout(t), false);
      scope_end(t, each);
    }
}

/* A vendor has other kernels for such orders, and ours go in blocks. */
static void large_and_hard(test *t) {
  skip_if_light(t);
  const int64_t n = 1030;
  check_choice(t, n);
  scope local = scope_begin(t);
  problem p = hard_problem(t, n);
  check_family(t, &p, COLUMN_MAJOR, false);
  scope_end(t, local);
  p = easy_problem(t, 3, n);
  p.inverse.values = NULL;
  const int extreme = largest_exponent(t->type) + ilogb(epsilon(t->type));
  scale(slice(p.a, 0), ldexpl(1, -extreme));
  scale(slice(p.a, 1), ldexpl(1, extreme));
  round_all(t->type, p.a);
  fill(column_range(slice(p.a, 2), 5, 1), 0);
  p.info[2] = 6;
  check_family(t, &p, COLUMN_MAJOR, false);
}

/* Each bad matrix also has the faults that rank below its own. */
static void bad_factors(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    if (*n < 3) continue;
    scope each = scope_begin(t);
    const int32_t wild[] = {0, (int32_t)*n + 1, INT32_MAX, INT32_MIN};
    problem p = easy_problem(t, 4 + LENGTH(wild), *n);
    factors f = factor(t, p.a, ROW_MAJOR, NULL);
    for (int64_t w = 1; w < p.a.count - 1; w++) {
      *at(f.lu, w, 1, 1) = *at(f.lu, w, 2, 2) = 0;
      if (w >= 2) *at(f.lu, w, *n - 1, *n - 1) = NAN;
      if (w >= 3) f.host_pivots[w * *n + random_below(t, *n)] = wild[w - 3];
      p.info[w] = w >= 3 ? FDET_INFO_BAD_INDEX : w == 2 ? FDET_INFO_NOT_FINITE : 2;
      fill(slice(p.inverse, w), NAN);
    }
    f = put_factors(t, f.lu, f.host_pivots, random_layout(t));
    check_logdet(t, f, p.info);
    *at(f.lu, 2, *n - 1, *n - 1) = 1;
    *at(f.lu, 2, *n - 1, 0) = INFINITY;
    f = put_factors(t, f.lu, f.host_pivots, random_layout(t));
    for (const char *operation = "NTC"; *operation; operation++) check_solve(t, &p, f, *operation, 2, random_layout(t));
    check_lu_invert(t, &p, f, one_in(t, 2), random_layout(t));
    scope_end(t, each);
  }
}

/* LAPACK never makes a pivot that points backwards, but any in 1..n is a swap. */
static void any_pivots_in_range(test *t) {
  for (const int64_t *n = few_orders(t); *n >= 0; n++) {
    scope each = scope_begin(t);
    problem p = easy_problem(t, 1, *n);
    factors f = factor(t, p.a, ROW_MAJOR, NULL);
    for (int64_t k = 0; k < *n; k++) {
      swap_rows(p.a, k, f.host_pivots[k] - 1);
      f.host_pivots[k] = 1 + (int32_t)random_below(t, *n);
    }
    for (int64_t k = *n - 1; k >= 0; k--) swap_rows(p.a, k, f.host_pivots[k] - 1);
    p.inverse.values = NULL;
    f = put_factors(t, f.lu, f.host_pivots, random_layout(t));
    for (const char *operation = "NT"; *operation; operation++) check_solve(t, &p, f, *operation, 2, random_layout(t));
    check_lu_invert(t, &p, f, false, random_layout(t));
    scope_end(t, each);
  }
}

static void result_not_finite(test *t) {
  matrices lu = identities(t, 2, 3), b = filled(t, 2, 3, 2, 1);
  *at(lu, 1, 0, 2) = 1;
  *at(lu, 1, 0, 0) = *at(lu, 1, 2, 2) = ldexpl(1, -largest_exponent(t->type) * 2 / 3);
  factors f = put_factors(t, lu, (int32_t[]){1, 2, 3, 1, 2, 3}, ANY_LAYOUT);
  const int32_t want[] = {0, FDET_INFO_NOT_FINITE};
  int32_t *info = output_info(t, 2);
  OK(t, fdet_lu_solve(t->context, 'N', f.view, f.pivots, put(t, b, ANY_LAYOUT), info));
  check_integers(t, "the info of a solve", info, want, 2);
  info = output_info(t, 2);
  OK(t, fdet_lu_invert(t->context, f.view, f.pivots, f.view, info));
  check_integers(t, "the info of an inversion", info, want, 2);
  check_all_nan(t, "inverse", slice(get(t, f.view), 1));
}

/* Only the diagonal is read, and a negative entry has a phase of +pi whatever the sign of its zero imaginary part. */
static void logdet_phases(test *t) {
  matrices lu = filled(t, 2, 4, 4, NAN);
  for (int64_t k = 0; k < 4; k++) {
    *at(lu, 0, k, k) = make_wide(-2, k % 2 ? 0.0 : -0.0);
    *at(lu, 1, k, k) = 2;
  }
  factors f = put_factors(t, lu, (int32_t[]){1, 2, 3, 4, 2, 3, 4, 1}, ANY_LAYOUT);
  for (int64_t w = 0; w < 2; w++) EXPECT(t, modulus(reference_logdet(f, w) - make_wide(log(16), 4 * M_PI)) < 1e-14);
  check_logdet(t, f, (const int32_t[]){0, 0});
}

const test_case lu_cases[] = {{"lu/hard_matrices", hard_matrices, ALL_TYPES, OWN | VENDOR},
                              {"lu/large_matrices", large_matrices, ALL_TYPES, ALL_PROVIDERS},
                              {"lu/huge_matrix", huge_matrix, FLOAT64, AUTO | OWN | GPU_ONLY},
                              {"lu/layouts", layouts, ALL_TYPES, OWN | VENDOR},
                              {"lu/batch_sizes", batch_sizes, ALL_TYPES, ALL_PROVIDERS},
                              {"lu/rectangular", rectangular, ALL_TYPES, OWN | VENDOR},
                              {"lu/many_tall", many_tall, FLOAT32 | FLOAT64, OWN | GPU_ONLY},
                              {"lu/tall_blocks", tall_blocks, COMPLEX128, OWN | CPU_ONLY},
                              {"lu/right_hand_sides", right_hand_sides, ALL_TYPES, ALL_PROVIDERS},
                              {"lu/few_sides", few_sides, ALL_TYPES, OWN | CPU_ONLY},
                              {"lu/solves_in_blocks", solves_in_blocks, FLOAT64 | COMPLEX64, OWN | VENDOR},
                              {"lu/choice_of_pivot", choice_of_pivot, ALL_TYPES, OWN | VENDOR},
                              {"lu/not_finite", not_finite, ALL_TYPES, OWN | VENDOR},
                              {"lu/extreme_pivots", extreme_pivots, ALL_TYPES, OWN | VENDOR},
                              {"lu/large_and_hard", large_and_hard, ALL_TYPES, VENDOR},
                              {"lu/bad_factors", bad_factors, ALL_TYPES, OWN | VENDOR},
                              {"lu/any_pivots_in_range", any_pivots_in_range, ALL_TYPES, OWN | VENDOR},
                              {"lu/result_not_finite", result_not_finite, ALL_TYPES, OWN | VENDOR},
                              {"lu/logdet_phases", logdet_phases, ALL_TYPES, OWN},
                              {0}};
