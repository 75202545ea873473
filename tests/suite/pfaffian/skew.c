#include "skew.h"

void make_skew(matrices a) {
  for (int64_t w = 0; w < a.count; w++) {
    for (int64_t i = 0; i < a.rows; i++) {
      *at(a, w, i, i) = 0;
      for (int64_t j = 0; j < i; j++) *at(a, w, i, j) = -*at(a, w, j, i);
    }
  }
}

matrices random_skew(test *t, int64_t count, int64_t n) {
  const matrices a = random_matrices(t, count, n, n);
  make_skew(a);
  return a;
}

static void rotate_rows(matrices a, int64_t i, int64_t k, long double angle) {
  const long double c = cosl(angle), s = sinl(angle);
  for (int64_t j = 0; j < a.columns; j++) {
    wide *x = at(a, 0, i, j), *y = at(a, 0, k, j);
    const wide turned = c * *x + s * *y;
    *y = c * *y - s * *x;
    *x = turned;
  }
}

/* Rotations have determinant 1, and each round of them about doubles the entries in a row. */
determinant make_conditioned_skew(test *t, matrices a, double condition) {
  const int64_t n = a.rows;
  determinant pfaffian = {1, 0};
  fill(a, 0);
  for (int64_t i = 0; i + 1 < n; i += 2) {
    *at(a, 0, i, i + 1) = random_phase(t) * pow(condition, -(double)i / (double)greater(n - 2, 1));
    pfaffian = times(pfaffian, *at(a, 0, i, i + 1));
  }
  make_skew(a);
  for (int64_t reach = 1; reach < 2 * n; reach *= 3) {
    const int64_t *order = random_permutation(t, n);
    for (int64_t i = 0; i + 1 < n; i += 2) {
      const double angle = random_between(t, 0, 2 * M_PI);
      rotate_rows(a, order[i], order[i + 1], angle);
      rotate_rows(transposed(a), order[i], order[i + 1], angle);
    }
  }
  for (int64_t i = 0; i < n; i++) {
    const wide phase = random_phase(t);
    combine_lines(a, i, phase, i, 0);
    pfaffian = times(pfaffian, phase);
  }
  round_all(t->type, a);
  make_skew(a);
  return n % 2 ? (determinant){0, -INFINITY} : pfaffian;
}

problem skew_problem(test *t, int64_t count, int64_t n, double condition) {
  const problem p = {.a = zeros(t, count, n, n),
                     .determinants = scratch(t, count, sizeof(determinant)),
                     .conditions = scratch(t, count, sizeof(double)),
                     .info = scratch(t, count, sizeof(int32_t))};
  for (int64_t w = 0; w < count; w++) {
    p.determinants[w] = make_conditioned_skew(t, slice(p.a, w), condition);
    p.conditions[w] = condition;
    p.info[w] = n % 2 ? (int32_t)(n + 1) / 2 : 0;
  }
  return p;
}

void combine_lines(matrices a, int64_t i, wide own, int64_t other, wide factor) {
  for (int64_t j = 0; j < a.rows; j++) {
    if (j == i) continue;
    *at(a, 0, i, j) = own * *at(a, 0, i, j) + factor * *at(a, 0, other, j);
    *at(a, 0, j, i) = -*at(a, 0, i, j);
  }
}

void for_orders(test *t, const int64_t *orders, void (*check)(test *t, int64_t n)) {
  for (; *orders >= 0; orders++) {
    scope each = scope_begin(t);
    check(t, *orders);
    scope_end(t, each);
  }
}

const int64_t *skew_orders(const test *t) {
  static const int64_t light[] = {4, 14, 38, -1}, full[] = {4, 6, 14, 22, 32, 38, 70, 130, 230, -1};
  return t->light ? light : full;
}

int64_t skew_count(const test *t, int64_t n) { return n > 64 ? 2 : t->light ? (n > 8 ? 3 : 9) : 19; }

skew_results run_slogpf(test *t, matrices a, uint32_t flags) {
  const layout l = random_layout(t);
  const fdet_batch *from = put(t, a, l);
  const determinant_arrays out = output_determinants(t, a.count);
  describe(t, "slogpf, n %ld, count %ld, %s, flags %u", a.rows, a.count, layout_name(l), flags);
  OK(t, fdet_slogpf(t->context, from, out.sign, out.logabsdet, out.info, flags));
  check_view_untouched(t, from);
  return (skew_results){.pfaffians = get_determinants(t, out), .info = get_array(t, out.info)};
}

skew_results run_skew_invert(test *t, matrices a, uint32_t flags) {
  const layout l = random_layout(t);
  const bool in_place = one_in(t, 3), turned = one_in(t, 2);
  const fdet_batch *from = put(t, a, l), *to = in_place ? from : output(t, a.count, a.rows, a.rows, ANY_LAYOUT);
  const determinant_arrays out = output_determinants(t, a.count);
  flags |= turned ? FDET_TRANSPOSE : 0;
  describe(t, "skew_invert, n %ld, count %ld, %s%s, flags %u", a.rows, a.count, layout_name(l),
           in_place ? " in place" : "", flags);
  OK(t, fdet_skew_invert(t->context, from, to, out.sign, out.logabsdet, out.info, flags));
  if (!in_place) check_view_untouched(t, from);
  return (skew_results){get_determinants(t, out), get_array(t, out.info), turned ? transposed(get(t, to)) : get(t, to)};
}

const wide *run_pf(test *t, matrices a, uint32_t flags, const int32_t *info) {
  const int64_t parts = is_complex(t->type) ? 2 : 1;
  double *out = put_array(t, NULL, a.count * parts, sizeof *out);
  int32_t *codes = put_array(t, NULL, a.count, sizeof *codes);
  describe(t, "pf, n %ld, count %ld, flags %u", a.rows, a.count, flags);
  OK(t, fdet_pf(t->context, put(t, a, ANY_LAYOUT), out, codes, flags));
  check_integers(t, "info", codes, info, a.count);
  const double *got = get_array(t, out);
  wide *values = scratch(t, a.count, sizeof *values);
  for (int64_t w = 0; w < a.count; w++) values[w] = make_wide(got[w * parts], parts == 2 ? got[2 * w + 1] : 0);
  return values;
}

void check_skew_inverse(test *t, int64_t w, matrices a, matrices inverse) {
  scope local = scope_begin(t);
  const matrices mirrored = operated(t, 'T', slice(inverse, w));
  scale(mirrored, -1);
  check_equal(t, "the inverse against its negated transpose", slice(inverse, w), mirrored);
  if (a.rows) check_right_inverse(t, w, a, inverse);
  scope_end(t, local);
}

static void check_pfaffians(test *t, const problem *p, skew_results got) {
  for (int64_t w = 0; w < p->a.count; w++) {
    CHECK(t, got.info[w] == p->info[w], "info[%ld] is %d, not %d", w, got.info[w], p->info[w]);
    check_determinant(t, w, got.pfaffians[w], p->determinants[w], tolerance(t, p->a.rows) * p->conditions[w]);
  }
}

static void check_value(test *t, const problem *p, int64_t w, wide got) {
  const determinant want = p->determinants[w];
  const wide value = want.sign * expl(want.logabs);
  const long double allowed = tolerance(t, p->a.rows) * p->conditions[w] + 0x1p-50 * fabsl(want.logabs);
  bool right = isnan(want.logabs) ? is_nan(got) : want.logabs < -750 ? got == 0 : true;
  if (want.logabs > 711) right = isinf(creall(got)) || isinf(cimagl(got));
  if (fabsl(want.logabs) < 700) right = modulus(got - value) <= allowed * modulus(value);
  CHECK(t, right, "pf[%ld] is %Lg%+Lgi, not %Lg%+Lgi", w, creall(got), cimagl(got), creall(value), cimagl(value));
}

void check_skew_problem(test *t, const problem *p, matrices given, uint32_t flags) {
  scope local = scope_begin(t);
  check_pfaffians(t, p, run_slogpf(t, given, flags));
  const skew_results got = run_skew_invert(t, given, flags);
  check_pfaffians(t, p, got);
  for (int64_t w = 0; w < given.count; w++) {
    if (p->info[w]) {
      check_all_nan(t, "the inverse of a bad matrix", slice(got.inverse, w));
    } else {
      check_skew_inverse(t, w, p->a, got.inverse);
    }
  }
  const wide *values = given.rows <= (t->light ? 16 : 70) ? run_pf(t, given, flags, p->info) : NULL;
  for (int64_t w = 0; values && w < given.count; w++) check_value(t, p, w, values[w]);
  scope_end(t, local);
}
