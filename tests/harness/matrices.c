#include "matrices.h"

#include <ctype.h>

fdet_type other_precision(fdet_type type) {
  if (is_complex(type)) return is_single(type) ? FDET_COMPLEX128 : FDET_COMPLEX64;
  return is_single(type) ? FDET_FLOAT64 : FDET_FLOAT32;
}

wide rounded(fdet_type type, wide value) {
  long double re = creall(value), im = is_complex(type) ? cimagl(value) : 0;
  return is_single(type) ? make_wide((float)re, (float)im) : make_wide((double)re, (double)im);
}

matrices zeros(test *t, int64_t count, int64_t rows, int64_t columns) {
  return (matrices){scratch(t, count * rows * columns, sizeof(wide)), count, rows, columns, rows * columns, columns, 1};
}

matrices filled(test *t, int64_t count, int64_t rows, int64_t columns, wide value) {
  matrices m = zeros(t, count, rows, columns);
  fill(m, value);
  return m;
}

matrices identities(test *t, int64_t count, int64_t n) {
  matrices m = zeros(t, count, n, n);
  for (int64_t w = 0; w < count; w++)
    for (int64_t i = 0; i < n; i++) *at(m, w, i, i) = 1;
  return m;
}

matrices literal(test *t, int64_t count, int64_t rows, int64_t columns, const double *row_major) {
  matrices m = zeros(t, count, rows, columns);
  for (int64_t k = 0; k < count * rows * columns; k++) m.values[k] = row_major[k];
  return m;
}

matrices copy_of(test *t, matrices m) {
  matrices copy = zeros(t, m.count, m.rows, m.columns);
  assign(copy, m);
  return copy;
}

matrices operated(test *t, char operation, matrices m) {
  matrices copy = copy_of(t, toupper(operation) == 'N' ? m : transposed(m));
  if (toupper(operation) == 'C')
    for (int64_t k = 0; k < m.count * m.rows * m.columns; k++) copy.values[k] = conjl(copy.values[k]);
  return copy;
}

matrices transposed(matrices m) {
  return (matrices){m.values, m.count, m.columns, m.rows, m.stride, m.column_stride, m.row_stride};
}

matrices slice(matrices m, int64_t w) { return slices(m, w, 1); }

matrices slices(matrices m, int64_t first, int64_t count) {
  m.values += first * m.stride;
  m.count = count;
  return m;
}

matrices row_range(matrices m, int64_t first, int64_t count) {
  m.values += first * m.row_stride;
  m.rows = count;
  return m;
}

matrices column_range(matrices m, int64_t first, int64_t count) {
  return transposed(row_range(transposed(m), first, count));
}

matrices repeated(matrices m, int64_t count) {
  m.stride = 0;
  m.count = count;
  return m;
}

void assign(matrices to, matrices from) {
  for (int64_t w = 0; w < to.count; w++)
    for (int64_t i = 0; i < to.rows; i++)
      for (int64_t j = 0; j < to.columns; j++) *at(to, w, i, j) = *at(from, w, i, j);
}

void fill(matrices m, wide value) { assign(m, (matrices){.values = &value}); }

void scale(matrices m, wide factor) {
  for (int64_t w = 0; w < m.count; w++)
    for (int64_t i = 0; i < m.rows; i++)
      for (int64_t j = 0; j < m.columns; j++) *at(m, w, i, j) *= factor;
}

void add_multiple(matrices to, wide factor, matrices from) {
  for (int64_t w = 0; w < to.count; w++)
    for (int64_t i = 0; i < to.rows; i++)
      for (int64_t j = 0; j < to.columns; j++) *at(to, w, i, j) += factor * *at(from, w, i, j);
}

void round_all(fdet_type type, matrices m) {
  for (int64_t w = 0; w < m.count; w++)
    for (int64_t i = 0; i < m.rows; i++)
      for (int64_t j = 0; j < m.columns; j++) *at(m, w, i, j) = rounded(type, *at(m, w, i, j));
}

void swap_rows(matrices m, int64_t first, int64_t second) {
  for (int64_t j = 0; j < m.columns; j++) {
    wide kept = *at(m, 0, first, j);
    *at(m, 0, first, j) = *at(m, 0, second, j);
    *at(m, 0, second, j) = kept;
  }
}

/* Row i of a times column j of b, over the terms from `first` up to `last`, in matrix w. */
static wide dot(const matrices *a, const matrices *b, int64_t w, int64_t i, int64_t j, int64_t first, int64_t last) {
  const wide *row = at(*a, w, i, 0), *column = at(*b, w, 0, j);
  /* Long double arithmetic on NaNs is very slow. */
  if (first < last && (is_nan(row[first * a->column_stride]) || is_nan(column[first * b->row_stride])))
    return make_wide(NAN, NAN);
  long double re = 0, im = 0;
  for (int64_t k = first; k < last; k++) {
    wide x = row[k * a->column_stride], y = column[k * b->row_stride];
    re += creall(x) * creall(y) - cimagl(x) * cimagl(y);
    im += creall(x) * cimagl(y) + cimagl(x) * creall(y);
  }
  return make_wide(re, im);
}

matrices product(test *t, matrices a, matrices b) {
  matrices c = zeros(t, a.count, a.rows, b.columns);
  for (int64_t w = 0; w < c.count; w++)
    for (int64_t j = 0; j < c.columns; j++) {
      /* Zeros at the ends of a column are passed over, which makes identities and triangles cheap. */
      int64_t first = 0, last = b.rows;
      while (first < last && *at(b, w, first, j) == 0) first++;
      while (first < last && *at(b, w, last - 1, j) == 0) last--;
      for (int64_t i = 0; i < c.rows; i++) *at(c, w, i, j) = dot(&a, &b, w, i, j, first, last);
    }
  return c;
}

static long double larger_or_nan(long double a, long double b) { return isnan(a) || a > b ? a : b; }

long double one_norm(matrices m) {
  long double norm = 0;
  for (int64_t j = 0; j < m.columns; j++) {
    long double sum = 0;
    for (int64_t i = 0; i < m.rows; i++) sum += modulus(*at(m, 0, i, j));
    norm = larger_or_nan(norm, sum);
  }
  return norm;
}

long double largest_entry(matrices m) {
  long double largest = 0;
  for (int64_t i = 0; i < m.rows; i++)
    for (int64_t j = 0; j < m.columns; j++) largest = larger_or_nan(largest, modulus(*at(m, 0, i, j)));
  return largest;
}

determinant times(determinant d, wide factor) {
  long double size = modulus(factor);
  return (determinant){size == 0 ? 0 : d.sign * (factor / size), d.logabs + logl(size)};
}

wide quotient(determinant a, determinant b) { return a.sign / b.sign * expl(a.logabs - b.logabs); }

/* Crout's order, so that every entry is one dot product. The rows of `b` are swapped along. */
static determinant factor(matrices lu, matrices b) {
  determinant d = {1, 0};
  for (int64_t k = 0; k < lu.rows; k++) {
    int64_t pivot = k;
    for (int64_t i = k; i < lu.rows; i++) {
      *at(lu, 0, i, k) -= dot(&lu, &lu, 0, i, k, 0, k);
      if (modulus(*at(lu, 0, i, k)) > modulus(*at(lu, 0, pivot, k))) pivot = i;
    }
    swap_rows(lu, k, pivot);
    swap_rows(b, k, pivot);
    d = times(d, pivot == k ? *at(lu, 0, k, k) : -*at(lu, 0, k, k));
    if (d.sign == 0 || is_nan(d.sign)) break;
    for (int64_t j = k + 1; j < lu.rows; j++) {
      *at(lu, 0, k, j) -= dot(&lu, &lu, 0, k, j, 0, k);
      *at(lu, 0, j, k) /= *at(lu, 0, k, k);
    }
  }
  return d;
}

determinant reference_invert(test *t, matrices a, const matrices *inverse) {
  scope local = scope_begin(t);
  int64_t n = a.rows;
  matrices lu = copy_of(t, slice(a, 0)), x = inverse ? identities(t, 1, n) : zeros(t, 1, n, 0);
  determinant d = factor(lu, x);
  if (!isfinite(d.logabs)) fill(x, NAN);
  for (int64_t j = 0; j < x.columns && isfinite(d.logabs); j++) {
    for (int64_t i = 0; i < n; i++) *at(x, 0, i, j) -= dot(&lu, &x, 0, i, j, 0, i);
    for (int64_t i = n - 1; i >= 0; i--)
      *at(x, 0, i, j) = (*at(x, 0, i, j) - dot(&lu, &x, 0, i, j, i + 1, n)) / *at(lu, 0, i, i);
  }
  if (inverse) assign(slice(*inverse, 0), x);
  scope_end(t, local);
  return d;
}
