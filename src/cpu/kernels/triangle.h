/* Triangular solves: for many right-hand sides, which lie along the vectors, and for one. */
#ifndef FDET_CPU_TRIANGLE_H
#define FDET_CPU_TRIANGLE_H

#include "cpu/kernels/product.h"

/* TILE_ROWS rows from `first` on, in one strip. */
INLINE void substitute_strip(left_factor t, const scalar *scales, scalar *x, int64_t ld, int64_t first, int vectors) {
  const tile_target target = {x + first * ld, ld, SPAN};
  const register_tile tile = {TILE_ROWS, vectors, first, target, from_entry(t, first, 0), plain_rows(x, ld), false};
  tile_sums sums;
  start_tile(sums, &tile);
  for (int64_t k = 0; k < first; k++) step_tile(sums, &tile, k, 0);
  solve_tile(sums, &tile, first, scales);
  store_tile(sums, &tile);
}

/* Any rows from `first` on, whatever their diagonal. */
OUTLINE void substitute_rows(left_factor t, bool unit, scalar *x, int64_t ld, int64_t first, int64_t rows,
                             int64_t width) {
  if (first)
    multiply(&(product){x + first * ld, ld, rows, width, first, from_entry(t, first, 0), plain_rows(x, ld), false});
  for (int64_t i = first; i < first + rows; i++) {
    for (int64_t k = first; k < i; k++) subtract_row(x + i * ld, entry(t, i, k), x + k * ld, width);
    if (!unit) divide_row(x + i * ld, width, entry(t, i, i));
  }
}

/* Overwrites the `count` rows of x with t^-1 x, for lower triangular t. Negative strides make that upper triangular.
 * Rows that fill no tile come first, where they have the least to do. */
OUTLINE void substitute(left_factor t, bool unit, scalar *x, int64_t ld, int64_t count, int64_t width) {
  substitute_rows(t, unit, x, ld, 0, count % TILE_ROWS, width);
  for (int64_t first = count % TILE_ROWS; first < count; first += TILE_ROWS) {
    scalar scales[TILE_ROWS];
    bool ordinary = true;
    for (int64_t i = 0; i < TILE_ROWS && !unit; i++) {
      ordinary &= is_ordinary(entry(t, first + i, first + i));
      scales[i] = ordinary_reciprocal(entry(t, first + i, first + i));
    }
    int64_t j = 0;
    for (; ordinary && j + SPAN < width; j += strip_vectors(width - j) * SPAN) {
      if (strip_vectors(width - j) == 2) {
        substitute_strip(t, unit ? NULL : scales, x + j, ld, first, 2);
      } else {
        substitute_strip(t, unit ? NULL : scales, x + j, ld, first, TILE_VECTORS);
      }
    }
    if (j < width) substitute_rows(t, unit, x + j, ld, first, TILE_ROWS, width - j);
  }
}

enum { VECTOR_BLOCK = SPAN < 4 ? 4 : SPAN };

/* Overwrites the vector x with t^-1 x, reading the triangle where it lies: its rows or its columns are contiguous.
 * `scales` has the reciprocals of its diagonal, or is NULL for ones. The blocks are cut so that what lies beside each
 * is whole vectors. */
OUTLINE void substitute_vector(left_factor t, bool lower, const scalar *scales, scalar *x, int64_t n) {
  const bool by_rows = t.step == 1, before = lower == by_rows; /* the triangle's part of a line */
  const int64_t ld = by_rows ? t.row : t.step, blocks = (n + VECTOR_BLOCK - 1) / VECTOR_BLOCK, way = lower ? 1 : -1;
  for (int64_t b = 0; b < blocks; b++) {
    const int64_t edge = (lower ? b : blocks - 1 - b) * VECTOR_BLOCK + (before ? 0 : n - blocks * VECTOR_BLOCK);
    const int64_t first = fdet_max(edge, 0), last = fdet_min(edge + VECTOR_BLOCK, n), count = last - first;
    const int64_t beside = before ? 0 : last, width = before ? first : n - last;
    const row_set lines = {t.data + first * ld + beside, ld, NULL, count};
    scalar sums[VECTOR_BLOCK] = {0};
    if (by_rows && width) dots(sums, &lines, x + beside, width);
    for (int64_t done = 0, start = lower ? first : last - 1, i = start; done < count; done++, i += way) {
      scalar value = less_product(x[i], ONE, sums[i - first]);
      for (int64_t k = start; k != i; k += way) value = less_product(value, entry(t, i, k), x[k]);
      x[i] = scales ? less_product(ZERO, negated(scales[i]), value) : value;
    }
    if (!by_rows && width) subtract_rows(x + beside, x + first, &lines, width);
  }
}

#endif
