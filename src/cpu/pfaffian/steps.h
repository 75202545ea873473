/* The elimination of one skew matrix, as pfaffian.h describes it.
 *
 * For a Pfaffian alone, a step takes the last open row, and the row before it moves into its partner's place. The open
 * rows so stay the first ones, and the products shrink. For an inverse nothing moves. */
#ifndef FDET_CPU_PFAFFIAN_STEPS_H
#define FDET_CPU_PFAFFIAN_STEPS_H

#include "cpu/blas/product.h"
#include "cpu/pfaffian/triangle.h"
#include "cpu/pfaffian/tuning.h"

typedef struct skew_elimination {
  triangle matrix;
  scalar *panel;   /* u and v of each pending step, in rows as long as the matrix's */
  scalar *is_open; /* all bits set for an open row, and none for any other */
  int32_t *order;  /* of an inversion: the rows, as a Pfaffian alone would have moved them, */
  int32_t *places; /* and where each is in that list */
  int64_t depth, pending;
  int64_t open, extent; /* how many rows are open, and how many take part */
  cpu_product pfaffian;
  real least, most; /* of the pivots */
} skew_elimination;

INLINE void lay_out_skew(skew_elimination *e, arena *memory, int64_t n) {
  e->matrix = take_triangle(memory, n);
  e->depth = cpu_panel_depth(n);
  e->panel = take_scalars(memory, e->depth * e->matrix.ld);
  e->is_open = take_scalars(memory, e->matrix.ld);
  e->order = take_indices(memory, n);
  e->places = take_indices(memory, n);
}

/* ---- The flush --------------------------------------------------------------------------------------------------- */

/* A band of rows is whole strips and whole tiles. It meets the diagonal in stairs of one grain. */
enum { BAND = TILE_VECTORS * ((int)GRAIN > TALL_TILE_ROWS ? (int)GRAIN : TALL_TILE_ROWS) };

INLINE int64_t count_bands(const skew_elimination *e) { return (e->extent + BAND - 1) / BAND; }

/* The longest bands go first. */
static void flush_band(const void *argument, int64_t part) {
  const skew_elimination *e = argument;
  const int64_t ld = e->matrix.ld, top = (count_bands(e) - 1 - part) * BAND;
  const int64_t rows = fdet_min(BAND, whole_grains(e->extent) - top);
  _Alignas(CACHE_LINE) scalar left[DEEPEST_PANEL * BAND];
  for (int64_t d = 0; d < e->pending; d += 2) {
    for (int64_t i = 0; i < rows; i += SPAN) {
      store(left + d * BAND + i, -load(e->panel + (d + 1) * ld + top + i));
      store(left + (d + 1) * BAND + i, load(e->panel + d * ld + top + i));
    }
  }
  scalar *band = e->matrix.data + top * ld;
  multiply(&(product){band, ld, rows, top, e->pending, {left, 1, BAND}, plain_rows(e->panel, ld), false});
  const right_factor corner = plain_rows(e->panel + top, ld);
  for (int64_t i = 0; i < rows; i += GRAIN)
    multiply(&(product){band + i * ld + top, ld, GRAIN, i + GRAIN, e->pending, {left + i, 1, BAND}, corner, false});
}

/* ---- Steps ------------------------------------------------------------------------------------------------------- */

INLINE vector open_only(const skew_elimination *e, int64_t j, vector a) {
  return (vector)((vector_bits)a & (vector_bits)load(e->is_open + j));
}

INLINE void set_open(const skew_elimination *e, int64_t i, bool open) {
  scalar *home = e->is_open + vector_start(i);
  store(home, choose(at_element(i), (vector)splat_bits(open ? -1 : 0), load(home)));
}

/* Row k with the pending steps applied. Its entry k means nothing. */
INLINE void find_row(const skew_elimination *e, int64_t k, scalar *row, int64_t height) {
  const int64_t ld = e->matrix.ld;
  const scalar *column = e->matrix.data + k;
  scalar weights[DEEPEST_PANEL];
  copy_row(row, e->matrix.data + k * ld, whole_vectors(k + 1));
  for (int64_t i = k + 1; i < height; i++) row[i] = negated(column[i * ld]);
  for (int64_t d = 0; d < e->pending; d += 2) {
    weights[d] = negated(e->panel[(d + 1) * ld + k]);
    weights[d + 1] = e->panel[d * ld + k];
  }
  subtract_rows(row, weights, &(row_set){e->panel, ld, NULL, e->pending}, whole_vectors(height));
}

typedef struct row_peak {
  real size;
  int64_t column; /* if the size is not 0 */
} row_peak;

/* The largest open entry, passing over NaN. */
INLINE row_peak find_peak(const skew_elimination *e, const scalar *row, int64_t width) {
  vector best = splat(0), starts = splat(0), start = splat(0);
  for (int64_t j = 0; j < width; j += SPAN, start += splat(SPAN)) {
    const vector size = sizes(open_only(e, j, load(row + j)));
    starts = choose(greater(size, best), start, starts);
    best = larger(size, best);
  }
  const vector most = largest(best);
  const int lane = __builtin_ctz(bits_of(equal(best, most)));
  return (row_peak){most[0], (int64_t)starts[lane] + lane / PARTS};
}

/* The info of a step that has found no pivot. Overflow leaves a row of NaN. */
OUTLINE int32_t lack_of_pivot(const skew_elimination *e, scalar *row, int64_t width) {
  for (int64_t j = 0; j < width; j += SPAN) store(row + j, open_only(e, j, load(row + j)));
  return rows_within(row, 0, 1, width, REAL_MAX) ? (int32_t)((e->matrix.n - e->open) / 2 + 1) : FDET_INFO_NOT_FINITE;
}

INLINE void take_factor(skew_elimination *e, scalar pivot, bool negative) {
  const real size = size_of(pivot);
  e->pfaffian = product_times(e->pfaffian, negative ? negated(pivot) : pivot);
  e->least = size < e->least ? size : e->least;
  e->most = size > e->most ? size : e->most;
  e->open -= 2;
  e->pending += 2;
}

/* Row and column `last` take the place of j. */
INLINE void move_line(const skew_elimination *e, int64_t last, int64_t j) {
  const int64_t ld = e->matrix.ld;
  const scalar *from = e->matrix.data + last * ld;
  scalar *column = e->matrix.data + j;
  for (int64_t d = 0; d < e->pending; d++) move_scalar(e->panel + d * ld + j, e->panel + d * ld + last);
  copy_row(e->matrix.data + j * ld, from, whole_vectors(j));
  for (int64_t i = j + 1; i < last; i++) column[i * ld] = negated(from[i]);
}

/* Each of these two returns the matrix's info, or 0 to go on. */
INLINE int32_t step_alone(skew_elimination *e) {
  const int64_t k = e->open - 1, width = whole_vectors(k);
  scalar *u = e->panel + e->pending * e->matrix.ld, *v = u + e->matrix.ld;
  set_open(e, k, false);
  find_row(e, k, u, k);
  const row_peak found = find_peak(e, u, width);
  if (found.size == 0) return lack_of_pivot(e, u, width);
  const int64_t j = found.column;
  const scalar pivot = u[j];
  if (!is_finite(pivot)) return FDET_INFO_NOT_FINITE;
  const scalar factor = division_factor(u, width, pivot);
  for (int64_t i = 0; i < width; i += SPAN) store(u + i, scaled(factor, open_only(e, i, load(u + i))));
  find_row(e, j, v, k);
  set_open(e, k - 1, false);
  take_factor(e, pivot, j == k - 1);
  move_line(e, k - 1, j);
  e->extent = e->open;
  return 0;
}

/* Takes a row out of the list, whose last entry, at `last`, fills the gap. Tells whether that was a swap. */
INLINE bool unlist(const skew_elimination *e, int64_t row, int64_t last) {
  const int32_t place = e->places[row];
  e->order[place] = e->order[last];
  e->places[e->order[last]] = place;
  return place != last;
}

INLINE void clear_line(const skew_elimination *e, int64_t k) {
  const int64_t ld = e->matrix.ld;
  fill_row(e->matrix.data + k * ld, whole_vectors(k), ZERO);
  for (int64_t i = k + 1; i < e->matrix.n; i++) e->matrix.data[i * ld + k] = ZERO;
  for (int64_t d = 0; d < e->pending + 2; d++) e->panel[d * ld + k] = ZERO;
}

INLINE int32_t step_inverting(skew_elimination *e) {
  const int64_t width = whole_grains(e->matrix.n);
  scalar *u = e->panel + e->pending * e->matrix.ld, *v = u + e->matrix.ld;
  int64_t k = e->order[e->open - 1], j = 0;
  set_open(e, k, false);
  find_row(e, k, u, width);
  for (;;) {
    const row_peak found = find_peak(e, u, width);
    if (found.size == 0) return lack_of_pivot(e, u, width);
    j = found.column;
    set_open(e, j, false);
    find_row(e, j, v, width);
    if (!(find_peak(e, v, width).size > FDET_LARGEST_MULTIPLIER * found.size)) break;
    set_open(e, k, true);
    copy_row(u, v, width);
    k = j;
  }
  const scalar pivot = u[j];
  if (!is_finite(pivot)) return FDET_INFO_NOT_FINITE;
  scale_row(u, division_factor(u, width, pivot), u, width);
  clear_line(e, k);
  clear_line(e, j);
  u[k] = reciprocal(pivot);
  v[j] = ONE;
  const bool k_moves = unlist(e, k, e->open - 1), j_moves = unlist(e, j, e->open - 2);
  take_factor(e, pivot, k_moves == j_moves);
  return 0;
}

/* For a finite matrix of even order. Returns its info. */
static int32_t eliminate_skew(skew_elimination *result, bool inverting, int32_t threads) {
  skew_elimination e = *result;
  const int64_t n = e.matrix.n;
  e.open = e.extent = n;
  e.pending = 0;
  e.pfaffian = (cpu_product){1, 0, 0};
  e.least = REAL_MAX;
  e.most = 0;
  for (int64_t j = 0; j < whole_grains(n); j += SPAN)
    store(e.is_open + j, only(first_elements(fdet_max(fdet_min(n - j, SPAN), 0)), (vector)splat_bits(-1)));
  for (int32_t i = 0; inverting && i < n; i++) e.order[i] = e.places[i] = i;
  while (e.open) {
    /* The first panel is the short one, so that the later products are whole tiles. */
    for (int64_t steps = ((e.open - 1) % e.depth + 1) / 2; steps > 0; steps--) {
      const int32_t info = inverting ? step_inverting(&e) : step_alone(&e);
      if (info) return info;
    }
    *result = e;
    fdet_cpu_divide(e.extent >= ORDER_TO_DIVIDE ? threads : 1, count_bands(result), flush_band, result);
    e.pending = 0;
  }
  return 0;
}

#endif
