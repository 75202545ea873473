/* What the Pfaffian's functions say of bad matrices and bad arguments, and what they promise of memory and bits. */
#include "pfaffian/skew.h"

typedef enum fault {
  ONE_ENTRY_OFF,
  ON_THE_DIAGONAL,
  SYMMETRIC,
  OFF_IN_A_SMALL_ROW,
  A_NAN,
  INFINITIES,
  A_NAN_BESIDE_A_ZERO_ROW,
  ONLY_ROUNDING,
  FAULTS
} fault;

/* Returns the info that the matrix should get. */
static int32_t make_faulty(test *t, matrices a, fault kind) {
  const int64_t n = a.rows, i = random_below(t, n), j = (i + 1 + random_below(t, n - 1)) % n;
  const long double beyond = is_single(t->type) ? 0x1p-10 : 0x1p-33;
  switch (kind) {
  case ONE_ENTRY_OFF: *at(a, 0, i, j) += beyond * random_phase(t); return FDET_INFO_NOT_SKEW;
  case ON_THE_DIAGONAL: *at(a, 0, i, i) = beyond * random_phase(t); return FDET_INFO_NOT_SKEW;
  case SYMMETRIC:
    for (int64_t k = 0; k < n; k++) scale(column_range(row_range(a, k, 1), 0, k), -1);
    return FDET_INFO_NOT_SKEW;
  case OFF_IN_A_SMALL_ROW:
    combine_lines(a, i, 0x1p-60, i, 0);
    *at(a, 0, j, i) += 0x1p-60;
    return FDET_INFO_NOT_SKEW;
  case A_NAN: *at(a, 0, i, one_in(t, 4) ? i : j) = NAN; return FDET_INFO_NOT_FINITE;
  case INFINITIES:
    *at(a, 0, i, j) = INFINITY;
    *at(a, 0, j, i) = -INFINITY;
    return FDET_INFO_NOT_FINITE;
  case A_NAN_BESIDE_A_ZERO_ROW:
    combine_lines(a, n - 1, 0, 0, 0);
    *at(a, 0, 0, 1) = *at(a, 0, 1, 0) = NAN;
    return FDET_INFO_NOT_FINITE;
  default:
    for (int64_t k = 0; k < n * n; k++) *at(a, 0, k / n, k % n) += random_between(t, -1, 1) * epsilon(t->type);
    return n % 2 ? (int32_t)(n + 1) / 2 : 0;
  }
}

/* Every other matrix is sound. */
static void check_faults(test *t, int64_t n) {
  problem p = skew_problem(t, 2 * (int64_t)FAULTS, n, 2);
  for (int64_t w = 0; w < p.a.count; w += 2) {
    p.info[w] = make_faulty(t, slice(p.a, w), (fault)(w / 2));
    if (p.info[w] < 0) p.determinants[w] = (determinant){NAN, NAN};
  }
  round_all(t->type, p.a);
  check_skew_problem(t, &p, p.a, 0);
}

static void bad_matrices(test *t) {
  for_orders(t, skew_orders(t), check_faults);
  for_orders(t, (const int64_t[]){3, 35, -1}, check_faults);
}

static void check_nan_in_a_triangle(test *t, int64_t n) {
  problem p = skew_problem(t, 3, n, 2);
  *at(p.a, 1, 1, 2) = *at(p.a, 1, 2, 1) = NAN;
  combine_lines(slice(p.a, 1), n - 1, 0, 0, 0);
  p.info[1] = FDET_INFO_NOT_FINITE;
  p.determinants[1] = (determinant){NAN, NAN};
  static const uint32_t flags[] = {FDET_UPPER, FDET_LOWER, FDET_SKEW_PART};
  check_skew_problem(t, &p, p.a, flags[n / 2 % 3]);
}
static void nan_in_a_triangle(test *t) { for_orders(t, skew_orders(t), check_nan_in_a_triangle); }

static void check_zero(test *t, skew_results got, int64_t w, int64_t n) {
  CHECK(t, got.info[w] > 0 && got.info[w] <= n / 2, "info[%ld] is %d", w, got.info[w]);
  check_determinant(t, w, got.pfaffians[w], (determinant){0, -INFINITY}, 0);
  if (got.inverse.values) check_all_nan(t, "the inverse after a zero pivot", slice(got.inverse, w));
}

/* Rounding decides whether a pivot is exactly zero. */
static void check_singular(test *t, skew_results got, int64_t w, int64_t n) {
  if (got.info[w] > 0) {
    check_zero(t, got, w, n);
    return;
  }
  CHECK(t, got.info[w] == FDET_INFO_SINGULAR, "info[%ld] is %d", w, got.info[w]);
  CHECK(t, isfinite(largest_entry(slice(got.inverse, w))) && isfinite(got.pfaffians[w].logabs),
        "the results of matrix %ld are not the computed ones", w);
}

/* In turn: all zeros, a row of zeros, two equal rows, a rounded sum of two rows, and a regular matrix. */
static void check_true_zeros(test *t, int64_t n) {
  const problem p = skew_problem(t, n > 32 || t->light ? 5 : 40, n, 2);
  for (int64_t w = 0; w < p.a.count; w++) {
    const matrices a = slice(p.a, w);
    const int64_t *rows = random_permutation(t, n);
    if (w % 5 == 0) fill(a, 0);
    if (w % 5 < 4) combine_lines(a, rows[0], 0, rows[1], w % 5 > 1);
    if (w % 5 == 3) combine_lines(a, rows[0], 1, rows[2], 0.7L);
  }
  round_all(t->type, p.a);
  const skew_results alone = run_slogpf(t, p.a, 0);
  for (int64_t w = 0; w < p.a.count; w++) {
    if (w % 5 < 3) check_zero(t, alone, w, n);
    if (w % 5 == 4) check_determinant(t, w, alone.pfaffians[w], p.determinants[w], 2 * tolerance(t, n));
  }
  const skew_results got = run_skew_invert(t, p.a, 0);
  for (int64_t w = 0; w < p.a.count; w++) {
    if (w % 5 < 2) {
      check_zero(t, got, w, n);
    } else if (w % 5 < 4) {
      check_singular(t, got, w, n);
    } else {
      EXPECT(t, got.info[w] == 0);
      check_skew_inverse(t, w, p.a, got.inverse);
    }
  }
}
static void true_zeros(test *t) { for_orders(t, skew_orders(t), check_true_zeros); }

/* More than half of the rows may pair only with the others. The last matrix has just half, and is regular. */
static void check_blocks_of_zeros(test *t, int64_t n) {
  const matrices a = random_skew(t, n > 32 || t->light ? 3 : 20, n);
  for (int64_t w = 0; w < a.count; w++) {
    const int64_t *rows = random_permutation(t, n), apart = n / 2 + (w + 1 < a.count);
    for (int64_t k = 0; k < apart * apart; k++) *at(a, w, rows[k / apart], rows[k % apart]) = 0;
  }
  const skew_results got = run_skew_invert(t, a, 0);
  for (int64_t w = 0; w + 1 < a.count; w++) check_singular(t, got, w, n);
  EXPECT(t, got.info[a.count - 1] == 0);
  check_skew_inverse(t, a.count - 1, a, got.inverse);
}
static void blocks_of_zeros(test *t) { for_orders(t, skew_orders(t), check_blocks_of_zeros); }

/* Single precision cannot tell this matrix from a singular one, and double precision can. */
static void check_second_try(test *t, int64_t n) {
  if (n < 38) return;
  const problem p = skew_problem(t, 2, n, 2);
  make_conditioned_skew(t, slice(p.a, 1), 0x1p25);
  const skew_results got = run_skew_invert(t, p.a, 0), want = run_skew_invert(t, p.a, FDET_IN_DOUBLE);
  EXPECT(t, got.info[0] == 0 && want.info[1] == 0 && got.info[1] == 0);
  check_determinant(t, 1, got.pfaffians[1], want.pfaffians[1], 1e-6);
  check_skew_inverse(t, 0, p.a, got.inverse);
  check_skew_inverse(t, 1, p.a, got.inverse);
}
static void second_try(test *t) { for_orders(t, skew_orders(t), check_second_try); }

static void check_overflow(test *t, int64_t n) {
  const problem p = skew_problem(t, 3, n, 2);
  const matrices tiny = slice(p.a, 1);
  const long double least = ldexpl(1, -largest_exponent(t->type) - 3);
  fill(tiny, 0);
  for (int64_t i = 0; i < n; i += 2) *at(tiny, 0, i, i + 1) = i == 2 ? least : 1;
  make_skew(tiny);
  const skew_results got = run_skew_invert(t, p.a, 0);
  EXPECT(t, got.info[0] == 0 && got.info[1] == FDET_INFO_NOT_FINITE && got.info[2] == 0);
  check_all_nan(t, "an inverse that overflows", slice(got.inverse, 1));
  check_determinant(t, 1, got.pfaffians[1], (determinant){1, logl(least)}, tolerance(t, n));
  check_skew_inverse(t, 2, p.a, got.inverse);
}
static void inverse_that_overflows(test *t) { for_orders(t, skew_orders(t), check_overflow); }

/* Matrix 0's results, in one layout. */
static matrices bits_of_first(test *t, matrices a) {
  const fdet_batch *from = put(t, a, ROW_MAJOR), *to = output(t, a.count, a.rows, a.rows, ROW_MAJOR);
  const determinant_arrays out = output_determinants(t, a.count);
  OK(t, fdet_skew_invert(t->context, from, to, NULL, NULL, NULL, 0));
  OK(t, fdet_slogpf(t->context, from, out.sign, out.logabsdet, NULL, 0));
  const matrices bits = slice(get(t, to), 0);
  const determinant pfaffian = get_determinants(t, out)[0];
  *at(bits, 0, 0, 0) = pfaffian.sign;
  *at(bits, 0, 1, 1) = pfaffian.logabs;
  return bits;
}

static void check_neighbours(test *t, int64_t n) {
  const matrices a = random_skew(t, skew_count(t, n), n), want = bits_of_first(t, a);
  for (int64_t w = 1; w < a.count; w++) make_faulty(t, slice(a, w), (fault)random_below(t, FAULTS));
  round_all(t->type, a);
  check_equal(t, "the results beside bad matrices", bits_of_first(t, a), want);
}
static void bits_whatever_the_neighbours(test *t) { for_orders(t, skew_orders(t), check_neighbours); }

static void bits_whatever_the_threads(test *t) {
  if (!t->device->is_cpu) skip(t, "only the CPU has threads");
  skip_if_light(t);
  const matrices a = random_skew(t, 1, 520);
  use_fresh_context(t, (fdet_context_options){.threads = 1});
  const matrices want = bits_of_first(t, a);
  use_fresh_context(t, (fdet_context_options){.threads = 3});
  check_equal(t, "the results on three threads", bits_of_first(t, a), want);
}

/* Under the least cap a batch goes a matrix at a time, and takes no more memory than one. A warm call takes none. */
static void memory(test *t) {
  const problem p = skew_problem(t, 3, t->light ? 12 : 226, 2);
  problem first = p;
  first.a = slice(p.a, 0);
  use_fresh_context(t, (fdet_context_options){.workspace_limit = 1});
  bits_of_first(t, first.a);
  const int64_t requests = t->pool->requests;
  bits_of_first(t, p.a);
  EXPECT(t, t->pool->requests == requests);
  check_skew_problem(t, &p, p.a, 0);
}

static int stop_at_once(void *observer) { return observer == NULL; }

static void interruption(test *t) {
  if (!t->device->is_cpu) skip(t, "only the CPU can be interrupted");
  skip_if_light(t);
  use_fresh_context(t, (fdet_context_options){.interrupted = stop_at_once});
  const fdet_batch *a = put(t, random_skew(t, 1, 500), ROW_MAJOR);
  REFUSED(t, FDET_ERROR_INTERRUPTED, "interrupted", fdet_slogpf(t->context, a, NULL, NULL, NULL, 0));
}

static void arguments(test *t) {
  fdet_context *c = t->context;
  const fdet_batch *a = put(t, random_skew(t, 2, 4), ROW_MAJOR), *to = output(t, 2, 4, 4, ROW_MAJOR);
  const determinant_arrays out = output_determinants(t, 2);
  fdet_batch vast = *a, none = *a;
  vast.rows = vast.columns = FDET_MAX_ORDER + 2;
  none.count = 0;
  REFUSED(t, FDET_ERROR_ARGUMENT, "`context`", fdet_slogpf(NULL, a, out.sign, NULL, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`a`", fdet_pf(c, NULL, out.sign, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`pf`", fdet_pf(c, a, NULL, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "square", fdet_slogpf(c, output(t, 2, 4, 6, ROW_MAJOR), out.sign, NULL, NULL, 0));
  REFUSED(t, FDET_ERROR_LIMIT, "limit", fdet_slogpf(c, &vast, out.sign, NULL, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "only one", fdet_slogpf(c, a, out.sign, NULL, NULL, FDET_UPPER | FDET_LOWER));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`flags`", fdet_slogpf(c, a, out.sign, NULL, NULL, FDET_TRANSPOSE));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`logabspf`", fdet_slogpf(c, a, out.sign, out.sign, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`inverse`", fdet_skew_invert(c, a, NULL, NULL, NULL, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`inverse`",
          fdet_skew_invert(c, a, output(t, 2, 6, 6, ROW_MAJOR), NULL, NULL, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`flags`", fdet_skew_invert(c, a, to, NULL, NULL, NULL, FDET_FORCE));
  OK(t, fdet_pf(c, &none, NULL, NULL, 0));
  check_untouched(t, out.sign);
  check_view_untouched(t, to);
}

const test_case pfaffian_faults_cases[] = {
    {"pfaffian/bad_matrices", bad_matrices, ALL_TYPES, AUTO},
    {"pfaffian/nan_in_a_triangle", nan_in_a_triangle, ALL_TYPES, AUTO},
    {"pfaffian/true_zeros", true_zeros, ALL_TYPES, AUTO},
    {"pfaffian/blocks_of_zeros", blocks_of_zeros, ALL_TYPES, AUTO},
    {"pfaffian/second_try", second_try, FLOAT32 | COMPLEX64, AUTO},
    {"pfaffian/inverse_that_overflows", inverse_that_overflows, ALL_TYPES, AUTO},
    {"pfaffian/bits_whatever_the_neighbours", bits_whatever_the_neighbours, ALL_TYPES, AUTO},
    {"pfaffian/bits_whatever_the_threads", bits_whatever_the_threads, FLOAT64 | COMPLEX64, AUTO},
    {"pfaffian/memory", memory, FLOAT32 | COMPLEX128, AUTO},
    {"pfaffian/interruption", interruption, FLOAT64, AUTO},
    {"pfaffian/arguments", arguments, FLOAT64, AUTO},
    {0},
};
