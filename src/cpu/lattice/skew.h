/* A skew tableau S, whose entry (to, from) is the ratio of that hop. Only the entries below the diagonal count, which
 * halves a flush and keeps S exactly skew. Each row is kept to the end of the vector that holds its diagonal.
 *
 * A pivot on the modes a and b, with the entry r, flips both. With u = row a - e_a and v = row b - e_b, it is the two
 * pending terms (u v^T - v u^T) / r. */
#ifndef FDET_CPU_LATTICE_SKEW_H
#define FDET_CPU_LATTICE_SKEW_H

#include "cpu/lattice/tableau.h"

typedef struct mode_pair {
  int32_t first, second;
} mode_pair;

/* The modes differ. */
INLINE scalar skew_entry(const tableau *t, int64_t i, int64_t j) {
  const real sign = (real)(2 * (i > j) - 1);
  const scalar below = entry_of(t, fdet_max(i, j), fdet_min(i, j));
  return scalar_of(sign * real_part(below), sign * imaginary_part(below));
}

/* A flush rounds a row up to the end of its part, so all that it reads is copied. */
INLINE void copy_triangle(const tableau *t, const scalar *from) {
  for (int64_t first = 0; first < t->height; first += part_rows(t)) {
    const int64_t end = fdet_min(first + part_rows(t), t->height);
    for (int64_t i = first; i < end; i++) copy_row(t->table + i * t->ld, from + i * t->ld, whole_vectors(end));
  }
}

/* Fetches a mode's whole row as the next pending one, or as the one after. Returns the largest part in each lane. */
OUTLINE vector fetch_skew_line(const tableau *t, int64_t mode, int64_t place) {
  scalar *line = next_row(t) + place * t->ld;
  const scalar *row = t->table + mode * t->ld, *column = t->table + mode;
  const int64_t middle = vector_start(mode);
  copy_row(line, row, middle);
  for (int64_t j = middle + SPAN; j < t->width; j += SPAN) store(line + j, -load_downwards(column + j * t->ld, t->ld));
  for (int64_t j = middle; j < middle + SPAN; j++)
    line[j] = j < mode ? row[j] : j == mode ? ZERO : negated(column[j * t->ld]);
  const vector most = fetch_line(
      &(fetch){line, line, t->rows, t->columns + mode, t->width, 1, t->ld, t->column_ld, t->books->pending}, false);
  put(line, mode, ZERO);
  return most;
}

/* Both rows have been fetched, in this order. The entry must be ordinary. */
INLINE void skew_pivot(const tableau *t, mode_pair pair) {
  scalar *u = next_row(t), *v = u + t->ld, *columns = next_column(t);
  const scalar value = u[pair.second], inverse = ordinary_reciprocal(value);
  put(u, pair.first, negated(ONE));
  put(v, pair.first, negated(value));
  put(v, pair.second, negated(ONE));
  scale_row(columns, negated(inverse), v, t->width);
  scale_row(columns + t->column_ld, inverse, u, t->width);
  t->books->pending += 2;
  if (t->books->pending >= t->delay) flush_tableau(t);
}

/* From an open mode, finds two whose entry is at least half of any other open one in their rows. It fetches both, and
 * closes them. */
INLINE mode_pair find_skew_pivot(const tableau *t, scalar *open, int32_t start) {
  scalar *u = next_row(t), *v = u + t->ld;
  mode_pair pair = {start, 0};
  fetch_skew_line(t, start, 0);
  for (;;) {
    put(open, pair.first, ZERO);
    pair.second = (int32_t)largest_open(u, open, t->width);
    fetch_skew_line(t, pair.second, 1);
    if (!(size_of(v[largest_open(v, open, t->width)]) > 2 * size_of(u[pair.second]))) break;
    put(open, pair.first, OPEN);
    copy_row(u, v, t->width);
    pair.first = pair.second;
  }
  put(open, pair.second, ZERO);
  return pair;
}

/* Changes a fetched entry that is too small for a pivot. */
INLINE void raise_skew_pivot(const tableau *t, mode_pair pair, real least) {
  scalar *stored = t->table + fdet_max(pair.first, pair.second) * t->ld + fdet_min(pair.first, pair.second);
  const scalar change = sum_of(scalar_of(least, 0), negated(next_row(t)[pair.second]));
  *stored = sum_of(*stored, pair.first > pair.second ? change : negated(change));
  next_row(t)[pair.second] = scalar_of(least, 0);
}

/* Removes from a list the two modes with the largest entry. */
INLINE mode_pair take_largest_pair(const tableau *t, int32_t *modes, int count) {
  int first = 1, second = 0;
  real most = -1;
  for (int i = 1; count > 2 && i < count; i++)
    for (int j = 0; j < i; j++) {
      const real size = size_of(skew_entry(t, modes[i], modes[j]));
      if (size <= most) continue;
      most = size;
      first = i;
      second = j;
    }
  const mode_pair pair = {modes[first], modes[second]};
  modes[first] = modes[count - 1];
  modes[second] = modes[count - 2];
  return pair;
}

enum { MOST_FLIPS = 2 * FDET_MAX_PAIRS };

INLINE void swap_modes(scalar a[MOST_FLIPS][MOST_FLIPS], int order, int i, int j) {
  for (int k = 0; k < order; k++) {
    const scalar saved = a[i][k];
    a[i][k] = a[j][k];
    a[j][k] = saved;
  }
  for (int k = 0; k < order; k++) {
    const scalar saved = a[k][i];
    a[k][i] = a[k][j];
    a[k][j] = saved;
  }
}

/* Eliminates the last two modes, once the largest entry has been moved there. Returns the Pfaffian's factor. */
static scalar eliminate_pair(scalar a[MOST_FLIPS][MOST_FLIPS], int order) {
  const int u = order - 2, v = order - 1;
  int first = u, second = v;
  for (int j = 1; j < order; j++)
    for (int i = 0; i < j; i++) {
      if (size_of(a[i][j]) <= size_of(a[first][second])) continue;
      first = i;
      second = j;
    }
  swap_modes(a, order, second, v);
  swap_modes(a, order, first, u);
  const scalar inverse = reciprocal(a[u][v]);
  if (!is_finite(inverse)) return ZERO;
  for (int j = 1; j < u; j++)
    for (int i = 0; i < j; i++) {
      a[i][j] = less_product(a[i][j], inverse, less_product(times(a[u][i], a[v][j]), a[v][i], a[u][j]));
      a[j][i] = negated(a[i][j]);
    }
  return (first == u) == (second == v) ? a[u][v] : negated(a[u][v]);
}

/* The Pfaffian of the entries of these modes, in this order. */
INLINE scalar skew_minor(const tableau *t, const int32_t *modes, int count) {
  if (count < 4) return count ? skew_entry(t, modes[0], modes[1]) : ONE;
  scalar a[MOST_FLIPS][MOST_FLIPS], factor = ONE;
  for (int i = 0; i < count; i++) {
    a[i][i] = ZERO;
    for (int j = 0; j < i; j++) {
      a[i][j] = skew_entry(t, modes[i], modes[j]);
      a[j][i] = negated(a[i][j]);
    }
  }
  for (; count > 4; count -= 2) factor = times(factor, eliminate_pair(a, count));
  const scalar two = less_product(times(a[0][1], a[2][3]), a[0][2], a[1][3]);
  return times(factor, sum_of(two, times(a[0][3], a[1][2])));
}

#endif
