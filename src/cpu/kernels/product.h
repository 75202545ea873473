/* The matrix product that carries nearly all the arithmetic, and triangular solves on top of it.
 *
 * A tile of C stays in registers while rows of B, as vectors, and single elements of A stream past. So A may have any
 * strides and is never packed. B is read in strips as wide as a tile, which stay in the first-level cache while the
 * tiles go down C; a large B is packed so that each strip is contiguous. */
#ifndef FDET_CPU_PRODUCT_H
#define FDET_CPU_PRODUCT_H

#include "cpu/kernels/rows.h"

enum { STRIP = TILE_VECTORS * SPAN, TILE_ROWS = VECTOR_REGISTERS / (TILE_VECTORS + 1), TALL_TILE_ROWS = 8 };

/* Element (i, k) is data[i * row + k * step]. */
typedef struct left_factor {
  const scalar *data;
  int64_t row, step;
} left_factor;

/* Element (k, s * STRIP + j) is data[s * strip + k * step + j]. */
typedef struct right_factor {
  const scalar *data;
  int64_t step, strip;
} right_factor;

/* c -= a * b, or c = a * b. */
typedef struct product {
  scalar *c;
  int64_t ld, rows, width, depth;
  left_factor a;
  right_factor b;
  bool overwrite;
} product;

INLINE right_factor plain_rows(const scalar *rows, int64_t ld) { return (right_factor){rows, ld, STRIP}; }

INLINE right_factor packed_strips(const scalar *strips, int64_t depth) {
  return (right_factor){strips, STRIP, depth * STRIP};
}

INLINE int64_t count_chunks(int64_t rows) { return (rows + CHUNK_ROWS - 1) / CHUNK_ROWS; }

INLINE int64_t whole_strips(int64_t width) { return fdet_round_up(width, STRIP); }

OUTLINE right_factor pack_strips(scalar *strips, const scalar *rows, int64_t ld, int64_t depth, int64_t width) {
  for (int64_t j = 0; j < width; j += STRIP)
    for (int64_t k = 0; k < depth; k++) {
      UNROLL for (int64_t v = 0; v < STRIP; v += SPAN) {
        if (j + v < width) store(strips + j * depth + k * STRIP + v, load(rows + k * ld + j + v));
      }
    }
  return packed_strips(strips, depth);
}

/* One step of depth. A complex step is two real ones, the second with b times i, so it needs no more registers. */
INLINE void tile_step(vector sums[][TILE_VECTORS], int rows, int vectors, const scalar *a, int64_t a_row,
                      const scalar *b) {
  vector right[TILE_VECTORS];
  UNROLL for (int part = 0; part < PARTS; part++) {
    UNROLL for (int64_t v = 0; v < vectors; v++) right[v] = part ? times_i(right[v]) : load(b + v * SPAN);
    UNROLL for (int i = 0; i < rows; i++) {
      const vector left = splat(((const real *)(a + i * a_row))[part]);
      UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = minus_product(sums[i][v], left, right[v]);
    }
  }
}

INLINE void multiply_tile(const product *p, scalar *c, const scalar *a, const scalar *b, int rows, int vectors) {
  const int64_t ld = p->ld, a_row = p->a.row, a_step = p->a.step, b_step = p->b.step;
  const bool overwrite = p->overwrite;
  vector sums[TALL_TILE_ROWS][TILE_VECTORS];
  UNROLL for (int i = 0; i < rows; i++) {
    UNROLL for (int64_t v = 0; v < vectors; v++) sums[i][v] = overwrite ? splat(0) : load(c + i * ld + v * SPAN);
  }
  for (int64_t k = 0; k < p->depth; k++) tile_step(sums, rows, vectors, a + k * a_step, a_row, b + k * b_step);
  UNROLL for (int i = 0; i < rows; i++) {
    UNROLL for (int64_t v = 0; v < vectors; v++)
        store(c + i * ld + v * SPAN, overwrite ? splat(0) - sums[i][v] : sums[i][v]);
  }
}

/* Goes down one strip from row `first`, in tiles of one shape, and returns the row where they no longer fit. */
INLINE int64_t multiply_tiles(const product *p, scalar *c, const scalar *b, int64_t first, int rows, int vectors) {
  for (; first + rows <= p->rows; first += rows)
    multiply_tile(p, c + first * p->ld, p->a.data + first * p->a.row, b, rows, vectors);
  return first;
}

INLINE void multiply_strip(const product *p, scalar *c, const scalar *b, int vectors) {
  int64_t first = 0;
  if (vectors == 1 || TILE_ROWS == TALL_TILE_ROWS) first = multiply_tiles(p, c, b, first, TALL_TILE_ROWS, vectors);
  first = multiply_tiles(p, c, b, first, 4, vectors);
  multiply_tiles(p, c, b, first, 1, vectors);
}

OUTLINE void multiply(const product *p) {
  const scalar *b = p->b.data;
  for (int64_t j = 0, s = 0; j < p->width; j += STRIP, s += p->b.strip) {
    const int64_t left = p->width - j;
    if (left >= STRIP) {
      multiply_strip(p, p->c + j, b + s, TILE_VECTORS);
    } else if (left > SPAN) {
      multiply_strip(p, p->c + j, b + s, 2);
    } else {
      multiply_strip(p, p->c + j, b + s, 1);
    }
  }
}

INLINE scalar entry(left_factor a, int64_t i, int64_t k) { return a.data[i * a.row + k * a.step]; }

INLINE left_factor from_entry(left_factor a, int64_t i, int64_t k) {
  return (left_factor){a.data + i * a.row + k * a.step, a.row, a.step};
}

INLINE void substitute_four(left_factor t, scalar *x, int64_t ld, int64_t width) {
  const scalar t10 = entry(t, 1, 0), t20 = entry(t, 2, 0), t21 = entry(t, 2, 1);
  const scalar t30 = entry(t, 3, 0), t31 = entry(t, 3, 1), t32 = entry(t, 3, 2);
  for (int64_t j = 0; j < width; j += SPAN) {
    const vector x0 = load(x + j), x1 = minus_scaled(load(x + ld + j), t10, x0);
    const vector x2 = minus_scaled(minus_scaled(load(x + 2 * ld + j), t20, x0), t21, x1);
    const vector x3 = minus_scaled(minus_scaled(minus_scaled(load(x + 3 * ld + j), t30, x0), t31, x1), t32, x2);
    store(x + ld + j, x1), store(x + 2 * ld + j, x2), store(x + 3 * ld + j, x3);
  }
}

/* Overwrites the `count` rows of x with t^-1 x, for lower triangular t. Negative strides make that upper triangular. */
OUTLINE void substitute(left_factor t, bool unit, scalar *x, int64_t ld, int64_t count, int64_t width) {
  for (int64_t first = 0; first < count; first += 4) {
    const int64_t rows = fdet_min(4, count - first);
    if (first)
      multiply(&(product){x + first * ld, ld, rows, width, first, from_entry(t, first, 0), plain_rows(x, ld), false});
    if (unit && rows == 4) {
      substitute_four(from_entry(t, first, first), x + first * ld, ld, width);
      continue;
    }
    for (int64_t i = first; i < first + rows; i++) {
      for (int64_t k = first; k < i; k++) subtract_row(x + i * ld, entry(t, i, k), x + k * ld, width);
      if (!unit) divide_row(x + i * ld, width, entry(t, i, i));
    }
  }
}

#endif
