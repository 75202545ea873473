#include "checks.h"

#include "device.h"

enum { LARGEST_EXACT_ORDER = 70 };

double tolerance(const test *t, int64_t n) { return THRESHOLD * (double)greater(n, 1) * epsilon(t->type); }

static bool agrees(wide got, wide want, long double allowed) {
  return is_nan(want) ? is_nan(got) : got == want || modulus(got - want) <= allowed;
}

void check_close(test *t, const char *what, matrices got, matrices want, long double allowed) {
  EXPECT(t, got.count == want.count && got.rows == want.rows && got.columns == want.columns);
  for (int64_t w = 0; w < want.count; w++)
    for (int64_t i = 0; i < want.rows; i++)
      for (int64_t j = 0; j < want.columns; j++) {
        wide x = *at(got, w, i, j), y = *at(want, w, i, j);
        if (agrees(x, y, allowed)) continue;
        CHECK(t, false, "%s[%ld](%ld, %ld) is %.17Lg%+.9Lgi, not %.17Lg%+.9Lgi within %.1Le", what, w, i, j, creall(x),
              cimagl(x), creall(y), cimagl(y), allowed);
        return;
      }
}

void check_equal(test *t, const char *what, matrices got, matrices want) { check_close(t, what, got, want, 0); }

void check_all_nan(test *t, const char *what, matrices got) {
  check_equal(t, what, got, (matrices){&(wide){NAN}, got.count, got.rows, got.columns, 0, 0, 0});
}

void check_determinant(test *t, int64_t w, determinant got, determinant want, double allowed) {
  bool regular = isfinite(want.logabs);
  /* The logarithm is rounded to double however exact the determinant is. */
  long double allowed_in_log = regular ? allowed + THRESHOLD * 0x1p-53 * fabsl(want.logabs) : 0;
  CHECK(t, agrees(got.sign, want.sign, regular ? allowed : 0) && agrees(got.logabs, want.logabs, allowed_in_log),
        "determinant %ld is (%.17Lg%+.9Lgi) exp(%.17Lg), not (%.17Lg%+.9Lgi) exp(%.17Lg) within %.1e", w,
        creall(got.sign), cimagl(got.sign), got.logabs, creall(want.sign), cimagl(want.sign), want.logabs, allowed);
  if (regular)
    CHECK(t, !(fabsl(modulus(got.sign) - 1) > (is_complex(t->type) ? 1e-12 : 0)), "sign %ld has modulus %.17Lg", w,
          modulus(got.sign));
}

void check_integers(test *t, const char *what, const int32_t *array, const int32_t *want, int64_t count) {
  const int32_t *got = get_array(t, array);
  for (int64_t k = 0; k < count; k++)
    CHECK(t, got[k] == (want ? want[k] : 0), "%s[%ld] is %d, not %d", what, k, got[k], want ? want[k] : 0);
}

void check_mask(test *t, const char *what, const fdet_mask *mask, const bool *want, int64_t count) {
  const bool *got = get_mask(t, mask, count);
  for (int64_t k = 0; k < count; k++) CHECK(t, got[k] == want[k], "%s[%ld] is %d", what, k, got[k]);
}

void check_problem_determinants(test *t, const problem *p, determinant_arrays got) {
  check_integers(t, "info", got.info, p->info, got.count);
  const determinant *values = get_determinants(t, got);
  for (int64_t w = 0; w < got.count; w++)
    check_determinant(t, w, values[w], p->determinants[w], tolerance(t, p->a.rows) * p->conditions[w]);
}

/* Vectors of length 1, whose images stand for the columns of a residual. */
static matrices probes(test *t, int64_t n) {
  if (n <= (t->light ? LARGEST_EXACT_ORDER / 4 : LARGEST_EXACT_ORDER)) return identities(t, 1, n);
  matrices v = zeros(t, 1, n, 2);
  for (int64_t k = 0; k < 2 * n; k++) v.values[k] = (one_in(t, 2) ? 1 : -1) / sqrt((double)n);
  return v;
}

static void check_residual(test *t, residual_kind kind, int64_t w, matrices residual, long double unit) {
  static const char *const names[] = {"a * inverse - I", "L U - P a", "a x - b", "inverse * a - I"};
  long double norm = one_norm(residual);
  double scaled = norm == 0 ? 0 : (double)(norm / (unit * epsilon(t->type)));
  CHECK(t, scaled < THRESHOLD, "the scaled residual %s of matrix %ld is %.3g", names[kind], w, scaled);
  t->device->worst[kind][t->type] = fmax(t->device->worst[kind][t->type], scaled);
}

static void check_product_is_identity(test *t, residual_kind kind, int64_t w, matrices left, matrices right) {
  scope local = scope_begin(t);
  matrices v = probes(t, left.rows), residual = product(t, left, product(t, right, v));
  add_multiple(residual, -1, v);
  check_residual(t, kind, w, residual, (long double)left.rows * one_norm(left) * one_norm(right));
  scope_end(t, local);
}

void check_right_inverse(test *t, int64_t w, matrices a, matrices x) {
  check_product_is_identity(t, RESIDUAL_INVERT, w, slice(a, w), slice(x, w));
}

void check_left_inverse(test *t, int64_t w, matrices a, matrices x) {
  check_product_is_identity(t, RESIDUAL_LU_INVERT, w, slice(x, w), slice(a, w));
}

void check_factors(test *t, int64_t w, matrices a, matrices lu, const int32_t *pivots) {
  scope local = scope_begin(t);
  int64_t steps = lesser(a.rows, a.columns);
  matrices lower = copy_of(t, column_range(slice(lu, w), 0, steps));
  matrices upper = copy_of(t, row_range(slice(lu, w), 0, steps));
  matrices v = probes(t, a.columns), permuted = product(t, slice(a, w), v);
  for (int64_t k = 0; k < steps; k++) {
    *at(lower, 0, k, k) = 1;
    fill(row_range(column_range(lower, k, 1), 0, k), 0);
    fill(column_range(row_range(upper, k, 1), 0, k), 0);
    int32_t pivot = pivots[w * steps + k];
    CHECK(t, pivot > k && pivot <= a.rows, "pivot %ld of matrix %ld is %d", k, w, pivot);
    if (pivot > k && pivot <= a.rows) swap_rows(permuted, k, pivot - 1);
  }
  /* Pivoting bounds the multipliers. Choosing by |re| + |im| allows a modulus of up to the root of 2. */
  CHECK(t, largest_entry(lower) <= (is_complex(t->type) ? M_SQRT2 : 1) + tolerance(t, 1),
        "matrix %ld has a multiplier of %Lg", w, largest_entry(lower));
  matrices residual = product(t, lower, product(t, upper, v));
  add_multiple(residual, -1, permuted);
  check_residual(t, RESIDUAL_FACTOR, w, residual, (long double)a.columns * one_norm(slice(a, w)));
  scope_end(t, local);
}

void check_solution(test *t, int64_t w, matrices a, matrices x, matrices b) {
  scope local = scope_begin(t);
  matrices residual = product(t, slice(a, w), slice(x, w));
  add_multiple(residual, -1, slice(b, w));
  long double unit = (long double)a.rows * one_norm(slice(a, w));
  for (int64_t j = 0; j < b.columns; j++)
    check_residual(t, RESIDUAL_SOLVE, w, column_range(residual, j, 1),
                   unit * one_norm(column_range(slice(x, w), j, 1)));
  scope_end(t, local);
}
