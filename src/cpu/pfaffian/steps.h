/* The elimination of one skew matrix, as pfaffian.h describes it.
 *
 * For a Pfaffian alone, a step takes the last open row, and the row before it moves into its partner's place. The open
 * rows so stay the first ones, and the products shrink. For an inverse nothing moves. */
#ifndef FDET_CPU_PFAFFIAN_STEPS_H
#define FDET_CPU_PFAFFIAN_STEPS_H

#include "cpu/blas/product.h"
#include "cpu/pfaffian/triangle.h"
#include "cpu/pfaffian/tuning.h"

/* The rows of the caller's next matrix, which each step fetches two of. All is in bytes, and `row` may be NULL. */
typedef struct skew_fetch {
  const char *row;
  int64_t pitch, bytes;
} skew_fetch;

typedef struct skew_elimination {
  triangle matrix;
  scalar *panel;   /* u and v of each pending step, in rows as long as the matrix's */
  scalar *is_open; /* all bits set for an open row, and none for any other */
  int32_t *order;  /* of an inversion: the rows, as a Pfaffian alone would have moved them, */
  int32_t *places; /* and where each is in that list */
  int64_t depth, pending;
  int64_t open, extent; /* how many rows are open, and how many take part */
  cpu_product pfaffian;
  skew_fetch next;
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

/* Row k as it is stored, to this length. Its entry k means nothing. */
INLINE void gather_row(const skew_elimination *e, int64_t k, scalar *row, int64_t length) {
  const int64_t ld = e->matrix.ld;
  const scalar *column = e->matrix.data + k;
  copy_row(row, e->matrix.data + k * ld, whole_vectors(k + 1));
  for (int64_t i = k + 1; i < length; i++) row[i] = negated(column[i * ld]);
}

/* For each lane, the largest open entry so far, passing over NaN, and where its vector starts. */
typedef struct peak_search {
  vector best, starts;
} peak_search;

typedef struct row_peak {
  real size;
  int64_t column; /* if the size is not 0 */
} row_peak;

/* In vectors. Twice as many fit the registers, and their lanes fit a word. */
#define SHORT_ROW (VECTOR_BYTES == 64 ? 64 / LANES : 4)

/* Some vectors of row k, from column j on. The terms in u and in v have sums of their own, to halve the latency. */
INLINE void find_vectors(const skew_elimination *e, int64_t k, const scalar *stored, int64_t j, vector *row,
                         int count) {
  const int64_t ld = e->matrix.ld;
  vector others[SHORT_ROW];
  UNROLL for (int i = 0; i < count; i++) row[i] = others[i] = splat(0);
  for (const scalar *u = e->panel; u < e->panel + e->pending * ld; u += 2 * ld) {
    const scalar of_u = u[k], of_v = u[ld + k];
    UNROLL for (int64_t i = 0; i < count; i++) {
      row[i] = minus_scaled(row[i], of_u, load(u + ld + j + i * SPAN));
      others[i] = minus_scaled(others[i], of_v, load(u + j + i * SPAN));
    }
  }
  UNROLL for (int64_t i = 0; i < count; i++) row[i] = load(stored + j + i * SPAN) + (row[i] - others[i]);
}

INLINE void update_vectors(const skew_elimination *e, int64_t k, const scalar *stored, scalar *row, int64_t j,
                           int vectors, peak_search *search) {
  vector found[4];
  find_vectors(e, k, stored, j, found, vectors);
  UNROLL for (int i = 0; i < vectors; i++, j += SPAN) {
    const vector x = found[i];
    store(row + j, x);
    if (!search) continue;
    const vector size = sizes(open_only(e, j, x));
    search->starts = choose(greater(size, search->best), splat((real)j), search->starts);
    search->best = larger(size, search->best);
  }
}

/* Applies the pending steps to row k. The peak is found only if `searching`. */
INLINE row_peak update_row(const skew_elimination *e, int64_t k, const scalar *stored, scalar *row, int64_t width,
                           bool searching) {
  peak_search state = {splat(0), splat(0)}, *search = searching ? &state : NULL;
  const int64_t step = 4 * (int64_t)SPAN;
  int64_t j = 0;
  for (; j + step <= width; j += step) update_vectors(e, k, stored, row, j, 4, search);
  const int64_t left = (width - j) / SPAN;
  if (left == 1) update_vectors(e, k, stored, row, j, 1, search);
  if (left == 2) update_vectors(e, k, stored, row, j, 2, search);
  if (left == 3) update_vectors(e, k, stored, row, j, 3, search);
  const vector most = largest(state.best);
  const int lane = __builtin_ctz(bits_of(equal(state.best, most)));
  return (row_peak){most[0], (int64_t)state.starts[lane] + lane / PARTS};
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

/* Takes row j out of the matrix, as it is stored, and puts row `last` in its place. */
INLINE void replace_line(const skew_elimination *e, int64_t j, int64_t last, scalar *row) {
  const int64_t ld = e->matrix.ld;
  const scalar *from = e->matrix.data + last * ld;
  scalar *own = e->matrix.data + j * ld, *column = own + ld + j;
  for (int64_t i = 0; i <= j; i += SPAN) {
    store(row + i, load(own + i));
    store(own + i, load(from + i));
  }
  for (int64_t i = j + 1; i <= last; i++, column += ld) {
    row[i] = negated(*column);
    *column = negated(from[i]);
  }
}

/* Column j of the panel gives way too. Whole vectors are stored, which the next step can load at once. */
INLINE void close_alone(skew_elimination *e, int64_t j, scalar pivot) {
  const int64_t ld = e->matrix.ld, home = vector_start(j), last = e->open - 2;
  const vector_mask at_j = at_element(j);
  scalar *row = e->panel;
  for (int64_t d = 0; d <= e->pending; d += 2) {
    UNROLL for (int half = 0; half < 2; half++, row += ld)
        store(row + home, choose(at_j, load_repeated(row + last), load(row + home)));
  }
  take_factor(e, pivot, j == last);
  e->extent = e->open;
}

/* Each kind of step returns the matrix's info, or 0 to go on. */
INLINE int32_t step_alone(skew_elimination *e) {
  const int64_t ld = e->matrix.ld, k = e->open - 1, width = whole_vectors(k);
  scalar *u = e->panel + e->pending * ld, *v = u + ld;
  set_open(e, k, false);
  const row_peak found = update_row(e, k, e->matrix.data + k * ld, u, width, true);
  if (found.size == 0) return lack_of_pivot(e, u, width);
  const int64_t j = found.column;
  const scalar pivot = u[j];
  if (!is_finite(pivot)) return FDET_INFO_NOT_FINITE;
  replace_line(e, j, k - 1, v);
  const scalar factor = division_factor(u, width, pivot);
  for (int64_t i = 0; i < width; i += SPAN) store(u + i, scaled(factor, open_only(e, i, load(u + i))));
  update_row(e, j, v, v, width, false);
  set_open(e, k - 1, false);
  close_alone(e, j, pivot);
  return 0;
}

/* ---- The same step for a short row, which stays in registers. Such a step is bound by its latency. ---- */

/* The column of the largest entry, passing over NaN; or -1 if that is zero. */
INLINE int64_t find_short_peak(const vector *row, int count) {
  vector most[2] = {splat(0), splat(0)};
  UNROLL for (int i = 0; i < count; i++) most[i % 2] = larger(sizes(row[i]), most[i % 2]);
  const vector peak = largest(larger(most[0], most[1]));
  uint64_t places = 0;
  UNROLL for (int i = 0; i < count; i++) places |= (uint64_t)bits_of(equal(sizes(row[i]), peak)) << i * LANES;
  return peak[0] > 0 ? __builtin_ctzll(places) / PARTS : -1;
}

INLINE int32_t short_step_alone(skew_elimination *e, int count) {
  const int64_t ld = e->matrix.ld, k = e->open - 1, width = count * (int64_t)SPAN;
  scalar *u = e->panel + e->pending * ld, *v = u + ld;
  vector first[SHORT_ROW], second[SHORT_ROW];
  find_vectors(e, k, e->matrix.data + k * ld, 0, first, count);
  first[count - 1] = only(first_elements(k + SPAN - width), first[count - 1]);
  UNROLL for (int64_t i = 0; i < count; i++) store(u + i * SPAN, first[i]);
  const int64_t j = find_short_peak(first, count);
  if (j < 0) return lack_of_pivot(e, u, width);
  const scalar pivot = u[j];
  if (!is_finite(pivot)) return FDET_INFO_NOT_FINITE;
  replace_line(e, j, k - 1, v);
  const scalar factor = division_factor(u, width, pivot);
  find_vectors(e, j, v, 0, second, count);
  UNROLL for (int64_t i = 0; i < count; i++) {
    store(u + i * SPAN, scaled(factor, load(u + i * SPAN)));
    store(v + i * SPAN, second[i]);
  }
  close_alone(e, j, pivot);
  return 0;
}

INLINE int32_t any_step_alone(skew_elimination *e) {
  switch (whole_vectors(e->open - 1) / SPAN) {
  case 1: return short_step_alone(e, 1);
  case 2: return short_step_alone(e, 2);
  case 3: return short_step_alone(e, 3);
  case 4: return short_step_alone(e, 4);
#if SHORT_ROW > 4
  case 5: return short_step_alone(e, 5);
  case 6: return short_step_alone(e, 6);
  case 7: return short_step_alone(e, 7);
  case 8: return short_step_alone(e, 8);
#endif
  default: return step_alone(e);
  }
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

/* Closes row k, and brings it up to date. */
OUTLINE row_peak take_row(const skew_elimination *restrict e, int64_t k, scalar *row) {
  const int64_t width = whole_grains(e->matrix.n);
  set_open(e, k, false);
  gather_row(e, k, row, width);
  return update_row(e, k, row, row, width, true);
}

INLINE int32_t step_inverting(skew_elimination *e) {
  const int64_t width = whole_grains(e->matrix.n);
  scalar *u = e->panel + e->pending * e->matrix.ld, *v = u + e->matrix.ld;
  int64_t k = e->order[e->open - 1];
  row_peak found = take_row(e, k, u);
  if (found.size == 0) return lack_of_pivot(e, u, width);
  for (;;) {
    const row_peak other = take_row(e, found.column, v);
    if (!(other.size > FDET_LARGEST_MULTIPLIER * found.size)) break;
    set_open(e, k, true);
    copy_row(u, v, width);
    k = found.column;
    found = other;
  }
  const int64_t j = found.column;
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

INLINE void fetch_ahead(skew_elimination *e) {
  const skew_fetch next = e->next;
  if (!next.row) return;
  for (int64_t at = 0; at < next.bytes; at += CACHE_LINE) {
    __builtin_prefetch(next.row + at, 0, 2);
    __builtin_prefetch(next.row + next.pitch + at, 0, 2);
  }
  if (e->open > 2) e->next.row += 2 * next.pitch;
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
      fetch_ahead(&e);
      const int32_t info = inverting ? step_inverting(&e) : any_step_alone(&e);
      if (info) return info;
    }
    *result = e;
    if (!e.extent) break;
    fdet_cpu_divide(e.extent >= ORDER_TO_DIVIDE ? threads : 1, count_bands(result), flush_band, result);
    e.pending = 0;
  }
  return 0;
}

#endif
