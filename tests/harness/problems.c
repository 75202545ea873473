#include "problems.h"

const int64_t *test_orders(const test *t) {
  static const int64_t light[] = {0, 1, 2, 3, 4, 5, 8, 9, 16, 17, 25, 32, 33, 41, 49, 65, 81, 97, 113, 129, -1};
  static const int64_t full[] = {
      0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,  22,  23,  24,  25,  26,
      27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48,  49,  50,  51,  52,  53,
      54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 80, 81, 96, 97, 112, 113, 127, 128, 129, -1};
  return t->light ? light : full;
}

const int64_t *large_orders(const test *t) {
  static const int64_t light[] = {161, 257, -1}, full[] = {160, 161, 192, 193, 256, 257, 384, 385, 512, 513, -1};
  return t->light ? light : full;
}

const int64_t *few_orders(const test *t) {
  static const int64_t light[] = {3, 13, 37, -1}, full[] = {1, 3, 8, 13, 27, 37, 64, 100, 170, -1};
  return t->light ? light : full;
}

wide random_phase(test *t) {
  if (!is_complex(t->type)) return one_in(t, 2) ? 1 : -1;
  wide z = make_wide(random_normal(t), random_normal(t));
  return z / modulus(z);
}

matrices random_matrices(test *t, int64_t count, int64_t rows, int64_t columns) {
  matrices m = zeros(t, count, rows, columns);
  double bound = sqrt((is_complex(t->type) ? 1.5 : 3.0) / (double)greater(columns, 1));
  for (int64_t k = 0; k < count * rows * columns; k++) {
    double re = random_between(t, -bound, bound);
    m.values[k] = rounded(t->type, make_wide(re, random_between(t, -bound, bound)));
  }
  return m;
}

/* A signed permutation: entry i goes to place[i], times phase[i]. */
typedef struct shuffle {
  const int64_t *place;
  wide *phase;
} shuffle;

static shuffle random_shuffle(test *t, int64_t n, determinant *d) {
  shuffle s = {random_permutation(t, n), scratch(t, n, sizeof(wide))};
  for (int64_t i = 0; i < n; i++) {
    s.phase[i] = random_phase(t);
    d->sign *= s.phase[i];
    for (int64_t j = 0; j < i; j++)
      if (s.place[j] > s.place[i]) d->sign = -d->sign;
  }
  return s;
}

/* m = left H diag(spectrum) H right^H, where H is the Hartley transform, which is its own inverse. The middle product
 * is a circulant plus a Hankel matrix, so 2n sums give all of it. */
static void synthesise(test *t, matrices m, const wide *spectrum, shuffle left, shuffle right) {
  int64_t n = m.rows;
  wide *roots = scratch(t, n, sizeof(wide)), *circulant = scratch(t, n, sizeof(wide));
  wide *hankel = scratch(t, n, sizeof(wide));
  for (int64_t k = 0; k < n; k++) roots[k] = cexpl(make_wide(0, 2 * acosl(-1) * (long double)k / (long double)n));
  for (int64_t i = 0; i < n; i++) {
    wide even = 0, odd = 0;
    for (int64_t k = 0; k < n; k++) {
      even += spectrum[k] * creall(roots[i * k % n]);
      odd += spectrum[k] * cimagl(roots[i * k % n]);
    }
    circulant[i] = even / (long double)n;
    hankel[i] = odd / (long double)n;
  }
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++)
      *at(m, 0, left.place[i], right.place[j]) =
          left.phase[i] * (circulant[(n + i - j) % n] + hankel[(i + j) % n]) * conjl(right.phase[j]);
}

static determinant make_conditioned(test *t, matrices a, const matrices *inverse, double condition) {
  scope local = scope_begin(t);
  int64_t n = a.rows;
  determinant d = {1, 0}, undone = {1, 0};
  shuffle left = random_shuffle(t, n, &d), right = random_shuffle(t, n, &undone);
  d.sign /= undone.sign;
  const int64_t *rank = random_permutation(t, n);
  wide *spectrum = scratch(t, n, sizeof(wide));
  for (int64_t k = 0; k < n; k++) {
    spectrum[k] = random_phase(t) * pow(condition, -((double)rank[k] + (n == 1 ? 0.3 : 0)) / (double)greater(n - 1, 1));
    d = times(d, spectrum[k]);
  }
  synthesise(t, a, spectrum, left, right);
  round_all(t->type, a);
  for (int64_t k = 0; k < n; k++) spectrum[k] = 1 / spectrum[k];
  if (inverse) synthesise(t, *inverse, spectrum, right, left);
  scope_end(t, local);
  return d;
}

static problem new_problem(test *t, int64_t count, int64_t n) {
  return (problem){.a = zeros(t, count, n, n),
                   .determinants = scratch(t, count, sizeof(determinant)),
                   .conditions = scratch(t, count, sizeof(double)),
                   .info = scratch(t, count, sizeof(int32_t))};
}

problem conditioned_problem(test *t, int64_t count, int64_t n, double condition) {
  problem p = new_problem(t, count, n);
  p.inverse = zeros(t, count, n, n);
  for (int64_t w = 0; w < count; w++) {
    matrices inverse = slice(p.inverse, w);
    p.determinants[w] = make_conditioned(t, slice(p.a, w), &inverse, condition);
    p.conditions[w] = condition;
  }
  return p;
}

problem easy_problem(test *t, int64_t count, int64_t n) { return conditioned_problem(t, count, n, 2); }

typedef enum kind {
  DENSE,
  DIAGONAL,
  UPPER,
  LOWER,
  ZERO_FIRST,
  ILL_CONDITIONED,
  ZERO_LAST,
  WORST_CONDITIONED,
  ZERO_HALF,
  NEAR_UNDERFLOW,
  NEAR_OVERFLOW,
  SCALED_ROWS,
  SCALED_COLUMNS,
  KINDS
} kind;

static determinant keep_triangles(test *t, matrices a, bool upper, bool lower) {
  determinant d = {1, 0};
  for (int64_t i = 0; i < a.rows; i++) {
    *at(a, 0, i, i) = rounded(t->type, random_phase(t) * random_between(t, 1, 2));
    d = times(d, *at(a, 0, i, i));
    if (!lower) fill(column_range(row_range(a, i, 1), 0, i), 0);
    if (!upper) fill(row_range(column_range(a, i, 1), 0, i), 0);
  }
  return d;
}

/* Rows and columns are cleared alike, so that the step of the zero pivot is the same for a and its transpose. */
static void make_singular(problem *p, int64_t w, int64_t first, int64_t count, test *t) {
  matrices a = slice(p->a, w);
  assign(a, random_matrices(t, 1, a.rows, a.rows));
  fill(row_range(a, first, count), 0);
  fill(column_range(a, first, count), 0);
  p->info[w] = (int32_t)first + 1;
  p->determinants[w] = (determinant){0, -INFINITY};
}

static void scale_rows(test *t, matrices a, determinant *d, int low_exponent, int high_exponent) {
  for (int64_t i = 0; i < a.rows; i++) {
    long double factor = ldexpl(1, low_exponent + (int)random_below(t, high_exponent - low_exponent + 1));
    scale(row_range(a, i, 1), factor);
    *d = times(*d, factor);
  }
  round_all(t->type, a);
}

static void make_hard(test *t, problem *p, int64_t w, kind k) {
  matrices a = slice(p->a, w);
  determinant *d = &p->determinants[w];
  double worst = 0.1 / epsilon(t->type);
  int64_t n = a.rows;
  int extreme = largest_exponent(t->type) + ilogb(epsilon(t->type)), spread = largest_exponent(t->type) / 8;
  p->conditions[w] = k == WORST_CONDITIONED ? worst : k == ILL_CONDITIONED ? sqrt(worst) : 2;
  *d = make_conditioned(t, a, NULL, p->conditions[w]);
  if (n == 0) return;
  switch (k) {
  case DIAGONAL:
  case UPPER:
  case LOWER: *d = keep_triangles(t, a, k == UPPER, k == LOWER); break;
  case ZERO_FIRST: make_singular(p, w, 0, 1, t); break;
  case ZERO_LAST: make_singular(p, w, n - 1, 1, t); break;
  case ZERO_HALF: make_singular(p, w, n / 2, n - n / 2, t); break;
  case NEAR_UNDERFLOW: scale_rows(t, a, d, -extreme, -extreme); break;
  case NEAR_OVERFLOW: scale_rows(t, a, d, extreme, extreme); break;
  case SCALED_ROWS:
  case SCALED_COLUMNS:
    scale_rows(t, k == SCALED_ROWS ? a : transposed(a), d, -spread, spread);
    p->conditions[w] = sqrt(worst); /* the scales, not the entries, now pick the pivots */
    break;
  default: break;
  }
}

problem hard_problem(test *t, int64_t n) {
  static const kind few[] = {DENSE, ZERO_HALF, WORST_CONDITIONED};
  const bool all = n <= (t->light ? 17 : 200);
  const int64_t count = all ? KINDS : LENGTH(few);
  problem p = new_problem(t, count, n);
  for (int64_t w = 0; w < count; w++) make_hard(t, &p, w, all ? (kind)w : few[w]);
  return p;
}

matrices small_example(test *t, int64_t count) {
  return copy_of(t, repeated(literal(t, 1, 3, 3, (const double[]){2, 1, 0, 1, 3, 1, 0, 1, 4}), count));
}
