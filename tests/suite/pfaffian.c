/* The values of fdet_slogpf, fdet_pf and fdet_skew_invert. */
#include "pfaffian/skew.h"

static void check_known(test *t, matrices a, wide pfaffian, double condition) {
  make_skew(a);
  determinant want = times((determinant){1, 0}, pfaffian);
  check_skew_problem(t, &(problem){a, .determinants = &want, &condition, &(int32_t){0}}, a, 0);
}

/* The entry that an elimination without pivoting would divide by first is zero, from either end. */
static void zero_first_pivot(test *t) {
  const matrices a = zeros(t, 17, 4, 4);
  for (int64_t w = 0; w < a.count; w++) {
    *at(a, w, 0, 2) = 2;
    *at(a, w, 1, 3) = 3;
  }
  make_skew(a);
  check_known(t, slice(a, 0), -6, 2);
  const wide *values = run_pf(t, a, 0, NULL);
  for (int64_t w = 0; w < a.count; w++) EXPECT(t, values[w] == -6);
}

static void nothing_is_conjugated(test *t) {
  const matrices a = zeros(t, 1, 4, 4);
  *at(a, 0, 0, 1) = make_wide(1, 2);
  *at(a, 0, 2, 3) = make_wide(3, -1);
  *at(a, 0, 0, 3) = make_wide(0, 1);
  *at(a, 0, 1, 2) = make_wide(2, 1);
  check_known(t, a, make_wide(4, 7), 4);
}

/* Kasteleyn's orientation of the board's edges. */
static void domino_tilings(test *t) {
  const matrices a = zeros(t, 1, 64, 64);
  for (int64_t site = 0; site < 64; site++) {
    if (site % 8 < 7) *at(a, 0, site, site + 1) = 1;
    if (site < 56) *at(a, 0, site, site + 8) = site % 2 ? -1 : 1;
  }
  check_known(t, a, 12988816, 6);
  EXPECT(t, roundl(creall(run_pf(t, a, FDET_IN_DOUBLE, NULL)[0])) == 12988816);
}

/* The values are those of PFAPACK 1.1.1's skpfa, in double. */
static void values_of_pfapack(test *t) {
  static const struct {
    int64_t n;
    double real, re, im, condition;
  } known[] = {{6, -0.4833984375, -0.25659179687500017, -0.9191894531249997, 10},
               {14, 11.790499597787852, 12.060994517058125, 8.499555330723505, 27},
               {40, 2313971.509902479, 2650373418.3531966, -1018431843.6548662, 167}};
  for (int64_t k = 0; k < LENGTH(known); k++) {
    const matrices a = zeros(t, 1, known[k].n, known[k].n);
    for (int64_t i = 0; i < a.rows; i++) {
      for (int64_t j = i + 1; j < a.rows; j++) {
        const int64_t re = (i * 37 + j * j * 11 + i * j * 5) % 31 - 15, im = (i * i * 7 + j * 13 + i * j * 3) % 29 - 14;
        *at(a, 0, i, j) = rounded(t->type, make_wide(re, im) / 16);
      }
    }
    check_known(t, a, is_complex(t->type) ? make_wide(known[k].re, known[k].im) : known[k].real, known[k].condition);
  }
}

/* The definition, over the rows whose bits are set. `size` gets the sum of the terms' moduli. */
static wide sum_over_matchings(matrices a, unsigned rows, long double *size) { // NOLINT(misc-no-recursion)
  *size = !rows;
  if (!rows) return 1;
  const int i = __builtin_ctz(rows);
  wide sum = 0, sign = 1;
  for (int j = i + 1; j < a.rows; j++) {
    if (!(rows >> j & 1)) continue;
    long double rest = 0;
    sum += sign * *at(a, 0, i, j) * sum_over_matchings(a, rows ^ 1U << i ^ 1U << j, &rest);
    *size += modulus(*at(a, 0, i, j)) * rest;
    sign = -sign;
  }
  return sum;
}

static void matchings(test *t) {
  for (int64_t n = 0; n <= 10; n += 2) {
    const matrices a = random_skew(t, t->light ? 5 : 35, n);
    const wide *got = run_pf(t, a, 0, NULL);
    for (int64_t w = 0; w < a.count; w++) {
      long double size = 0;
      const wide want = sum_over_matchings(slice(a, w), (1U << n) - 1, &size);
      CHECK(t, modulus(got[w] - want) <= tolerance(t, n) * size, "pf[%ld] is %Lg, not %Lg", w, creall(got[w]),
            creall(want));
    }
  }
}

static void check_identities(test *t, int64_t n) {
  if (n > 70) return;
  const problem a = skew_problem(t, 2, n, 2), b = easy_problem(t, 2, n);
  const matrices congruent = product(t, b.a, product(t, a.a, transposed(b.a)));
  round_all(t->type, congruent);
  const determinant *of_a = run_slogpf(t, a.a, 0).pfaffians, *got = run_slogpf(t, congruent, 0).pfaffians;
  for (int64_t w = 0; w < 2; w++) {
    const determinant x = of_a[w], of_b = b.determinants[w];
    check_determinant(t, w, (determinant){x.sign * x.sign, 2 * x.logabs}, reference_invert(t, slice(a.a, w), NULL),
                      4 * tolerance(t, n));
    check_determinant(t, w, got[w], (determinant){of_b.sign * x.sign, of_b.logabs + x.logabs}, 8 * tolerance(t, n));
  }
}

/* Pf(A)^2 = det(A), and Pf(B A B^T) = det(B) Pf(A). */
static void identities_with_determinants(test *t) { for_orders(t, skew_orders(t), check_identities); }

static void check_order(test *t, int64_t n) {
  const problem p = skew_problem(t, skew_count(t, n), n, 4);
  check_skew_problem(t, &p, p.a, is_single(t->type) && one_in(t, 4) ? FDET_IN_DOUBLE : 0);
  if (t->light || n > 64) return;
  problem first = p;
  first.a = slice(p.a, 0);
  check_skew_problem(t, &first, first.a, 0);
}

static void every_order(test *t) {
  static const int64_t light[] = {0, 1, 2, 3, 4, 6, 8, 10, 16, 18, 32, 34, 35, 66, -1};
  static const int64_t more[] = {82, 98, 114, 142, 144, 146, 194, 210, -1};
  for_orders(t, t->light ? light : test_orders(t), check_order);
  if (!t->light) for_orders(t, more, check_order);
}

/* Two matrices are repeated, so that a GPU meets both a batch that fills it and one that does not. */
static void large_matrices(test *t) {
  const int64_t light[][2] = {{t->device->is_cpu || is_complex(t->type) ? 226 : 386, 1}, {226, 2}, {0}};
  static const int64_t full[][2] = {{226, 70}, {258, 2}, {258, 70}, {391, 1}, {514, 2}, {770, 3}, {0}};
  for (const int64_t(*shape)[2] = t->light ? light : full; (*shape)[0]; shape++) {
    scope each = scope_begin(t);
    const int64_t count = t->device->is_cpu ? lesser((*shape)[1], 2) : (*shape)[1];
    const problem two = skew_problem(t, lesser(count, 2), (*shape)[0], 4), p = skew_problem(t, count, 0, 4);
    const matrices a = zeros(t, count, two.a.rows, two.a.rows);
    for (int64_t w = 0; w < count; w++) {
      assign(slice(a, w), slice(two.a, w % 2));
      p.determinants[w] = two.determinants[w % 2];
      p.info[w] = two.info[w % 2];
    }
    check_skew_problem(t, &(problem){a, .determinants = p.determinants, p.conditions, p.info}, a, 0);
    scope_end(t, each);
  }
}

static void check_readings(test *t, int64_t n) {
  const problem p = skew_problem(t, skew_count(t, n), n, 2);
  const matrices halved = copy_of(t, p.a), shifted = copy_of(t, p.a);
  for (int64_t w = 0; w < p.a.count; w++) {
    for (int64_t i = 0; i < n; i++) {
      for (int64_t j = 0; j <= i; j++) {
        *at(halved, w, i, j) = one_in(t, 2) ? NAN : 7;
        /* Moving an entry wholly to one side leaves the skew part exact. */
        *at(shifted, w, j, i) *= 2;
        *at(shifted, w, i, j) = i == j ? 5 : 0;
      }
    }
  }
  check_skew_problem(t, &p, halved, FDET_UPPER);
  check_skew_problem(t, &p, shifted, FDET_SKEW_PART);
  scale(halved, -1);
  check_skew_problem(t, &p, transposed(halved), FDET_LOWER);
}
static void triangles_and_skew_parts(test *t) { for_orders(t, skew_orders(t), check_readings); }

typedef enum hardness {
  ILL_CONDITIONED,
  WORST_CONDITIONED,
  DEPENDENT_ROW,
  DEPENDENT_LAST_ROW,
  SCALED_LINES,
  TINY,
  HUGE_ENTRIES,
  TINY_AND_HUGE_BLOCKS,
  PAIRED,
  HARDNESSES
} hardness;

static void scale_line(problem *p, int64_t w, int64_t i, int exponent) {
  combine_lines(slice(p->a, w), i, ldexpl(1, exponent), i, 0);
  p->determinants[w] = times(p->determinants[w], ldexpl(1, exponent));
}

/* One entry in each row, at the places of a random pairing. */
static determinant make_paired(test *t, matrices a) {
  const int64_t *order = random_permutation(t, a.rows);
  determinant pfaffian = {1, 0};
  fill(a, 0);
  for (int64_t i = 0; i < a.rows; i++) {
    for (int64_t j = 0; j < i; j++) pfaffian.sign *= order[j] > order[i] ? -1 : 1;
    if (i % 2) continue;
    const wide entry = rounded(t->type, random_phase(t) * random_between(t, 1, 2));
    *at(a, 0, order[i], order[i + 1]) = entry;
    *at(a, 0, order[i + 1], order[i]) = -entry;
    pfaffian = times(pfaffian, entry);
  }
  return pfaffian;
}

static void make_blocks(test *t, problem *p, int64_t w, int exponent) {
  const matrices a = slice(p->a, w);
  const int64_t n = a.rows, cut = n / 4 * 2;
  fill(a, 0);
  const determinant x = make_conditioned_skew(t, row_range(column_range(a, 0, cut), 0, cut), 2);
  const determinant y = make_conditioned_skew(t, row_range(column_range(a, cut, n - cut), cut, n - cut), 2);
  p->determinants[w] = (determinant){x.sign * y.sign, x.logabs + y.logabs};
  for (int64_t i = 0; i < n; i++) scale_line(p, w, i, i < cut ? exponent : -exponent);
}

static void make_hard_skew(test *t, problem *p, int64_t w, hardness kind) {
  const matrices a = slice(p->a, w);
  const int64_t n = a.rows;
  const double worst = 0.01 / epsilon(t->type);
  const int half = is_single(t->type) ? 45 : 300; /* entries are scaled by twice this power of two */
  switch (kind) {
  case ILL_CONDITIONED:
  case WORST_CONDITIONED:
    p->conditions[w] = kind == ILL_CONDITIONED ? sqrt(worst) : worst / sqrt((double)n);
    p->determinants[w] = make_conditioned_skew(t, a, p->conditions[w]);
    break;
  case DEPENDENT_ROW:
  case DEPENDENT_LAST_ROW: {
    /* A row all but cancels early on. Without rook pivoting, the residual is then as large as the condition number. */
    const int64_t i = kind == DEPENDENT_ROW ? random_below(t, n - 1) : n - 3;
    p->conditions[w] = 8 * sqrt(worst);
    combine_lines(a, i, 1 / sqrt(worst), n - 1, 0.7L);
    p->determinants[w] = times(p->determinants[w], 1 / sqrt(worst));
    break;
  }
  case SCALED_LINES:
    for (int64_t i = 0; i < n; i++) scale_line(p, w, i, (int)random_below(t, half / 4) - half / 8);
    p->conditions[w] = sqrt(worst); /* the scales, not the entries, now pick the pivots */
    break;
  case TINY:
  case HUGE_ENTRIES:
    for (int64_t i = 0; i < n; i++) scale_line(p, w, i, kind == TINY ? -half : half);
    break;
  case TINY_AND_HUGE_BLOCKS: make_blocks(t, p, w, one_in(t, 2) ? half : -half); break;
  default: p->determinants[w] = make_paired(t, a);
  }
  round_all(t->type, a);
}

static void check_hard(test *t, int64_t n) {
  problem p = skew_problem(t, (int64_t)HARDNESSES * (n <= 32 && !t->light ? 4 : 1), n, 2);
  for (int64_t w = 0; w < p.a.count; w++) make_hard_skew(t, &p, w, (hardness)(w % HARDNESSES));
  check_skew_problem(t, &p, p.a, 0);
}
static void hard_matrices(test *t) { for_orders(t, skew_orders(t), check_hard); }

const test_case pfaffian_cases[] = {
    {"pfaffian/zero_first_pivot", zero_first_pivot, ALL_TYPES, AUTO},
    {"pfaffian/nothing_is_conjugated", nothing_is_conjugated, COMPLEX64 | COMPLEX128, AUTO},
    {"pfaffian/domino_tilings", domino_tilings, ALL_TYPES, AUTO},
    {"pfaffian/values_of_pfapack", values_of_pfapack, ALL_TYPES, AUTO},
    {"pfaffian/matchings", matchings, ALL_TYPES, AUTO},
    {"pfaffian/identities_with_determinants", identities_with_determinants, ALL_TYPES, AUTO},
    {"pfaffian/every_order", every_order, ALL_TYPES, AUTO},
    {"pfaffian/large_matrices", large_matrices, ALL_TYPES, AUTO},
    {"pfaffian/triangles_and_skew_parts", triangles_and_skew_parts, ALL_TYPES, AUTO},
    {"pfaffian/hard_matrices", hard_matrices, ALL_TYPES, AUTO},
    {0},
};
