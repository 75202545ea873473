/* Tiny matrices, one to each lane: Gauss-Jordan elimination, a few steps at a time, with a pack for each element. Step
 * k finds the pivot in row k, swaps its column with column k, and divides the row by it: that is the multiplier.
 *
 * Lanes never mix, so a matrix's bits do not depend on its neighbours. Only ordinary matrices are finished here: one
 * with a pivot that is zero, extreme or not finite is done again alone. */
#ifndef FDET_CPU_LANES_H
#define FDET_CPU_LANES_H

#include "cpu/kernels/invert.h"
#include "cpu/kernels/pack.h"

enum { LANE_STEPS = VECTOR_REGISTERS >= 32 * PARTS ? 4 : 2 }; /* in one pass over the matrix */

typedef struct lane_group {
  int64_t n, ld; /* ld counts packs */
  pack *matrix;  /* and one more row, in which each column carries its first number through the swaps */
  pack *entries; /* what each row has in the columns of the current steps */
  pack *pivots;
  vector_mask odd; /* whether the number of swaps is */
} lane_group;

INLINE void lay_out_lanes(lane_group *g, arena *memory, int64_t n) {
  g->n = n;
  g->ld = n | 1;
  g->matrix = take_bytes(memory, (n + 1) * g->ld * (int64_t)sizeof(pack));
  g->entries = take_bytes(memory, LANE_STEPS * n * (int64_t)sizeof(pack));
  g->pivots = take_bytes(memory, n * (int64_t)sizeof(pack));
}

static int64_t lanes_scratch(int64_t n) {
  arena counter = {0};
  lane_group g;
  lay_out_lanes(&g, &counter, n);
  return fdet_max(counter.used, invert_scratch(n, 1));
}

/* ---- In and out ------------------------------------------------------------------------------------------------- */

/* Reads n contiguous lines, `stride` apart, into the rows or the columns of the group. */
INLINE void import_lines(pack *to, int64_t line_step, int64_t step, int64_t n, void *const *matrices, int64_t stride) {
  const scalar *from[LANES];
  UNROLL for (int lane = 0; lane < LANES; lane++) from[lane] = matrices[lane];
  for (int64_t next = 0; next < n; next += SPAN) {
    const int64_t j = fdet_min(next, n - SPAN);
    pack *line = to + j * step;
    for (int64_t i = 0, at = j; i < n; i++, at += stride, line += line_step) {
      vector square[LANES];
      UNROLL for (int lane = 0; lane < LANES; lane++) square[lane] = load(from[lane] + at);
      transpose(square, 1);
      UNROLL for (int v = 0; v < LANES; v++) line[v / PARTS * step].part[v % PARTS] = square[v];
    }
  }
}

OUTLINE void import_lanes(const lane_group *g, const fdet_batch *view, void *const *matrices) {
  const int64_t n = g->n, ld = g->ld, row_stride = view->row_stride, column_stride = view->column_stride;
  const fdet_type type = view->type;
  pack *matrix = g->matrix;
  if (type == SCALAR_TYPE && n >= SPAN && (column_stride == 1 || row_stride == 1)) {
    const bool rows = column_stride == 1;
    import_lines(matrix, rows ? ld : 1, rows ? 1 : ld, n, matrices, rows ? row_stride : column_stride);
    return;
  }
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++) {
      UNROLL for (int lane = 0; lane < LANES; lane++)
          set_lane(matrix + i * ld + j, lane, read_element(matrices[lane], type, i * row_stride + j * column_stride));
    }
}

/* Adds NaN to `probe` in the lanes where the row is not finite. */
INLINE vector export_row(const pack *row, int64_t n, scalar *const *to, vector probe) {
  for (int64_t next = 0; next < n; next += SPAN) {
    const int64_t j = fdet_min(next, n - SPAN);
    vector square[LANES], zeros = splat(0);
    UNROLL for (int v = 0; v < LANES; v++) {
      square[v] = row[j + v / PARTS].part[v % PARTS];
      zeros = plus_product(zeros, square[v], splat(0));
    }
    probe += zeros;
    transpose(square, 1);
    UNROLL for (int lane = 0; lane < LANES; lane++) store(to[lane] + j, square[lane]);
  }
  return probe;
}

/* The group holds the inverses with their rows in the order of the swapped columns. Both ways out return the lanes
 * that did not overflow. This one writes every lane, and needs contiguous rows. */
OUTLINE vector_mask export_lanes(const lane_group *g, int64_t row_stride, void *const *matrices) {
  const int64_t n = g->n, ld = g->ld;
  const pack *row = g->matrix, *order = row + n * ld;
  vector probe = splat(0);
  for (int64_t i = 0; i < n; i++, row += ld) {
    scalar *to[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) to[lane] =
        (scalar *)matrices[lane] + (int64_t)real_part(lane_of(order + i, lane)) * row_stride;
    probe = export_row(row, n, to, probe);
  }
  return equal(probe, splat(0));
}

/* This one writes the lanes whose matrix is not NULL, in any layout and precision. */
OUTLINE vector_mask export_each_lane(const lane_group *g, const fdet_batch *view, void *const *matrices) {
  const int64_t n = g->n, row_stride = view->row_stride, column_stride = view->column_stride;
  const fdet_type type = view->type;
  vector_mask within = all_lanes();
  for (int64_t i = 0; i < n; i++) {
    const pack *row = g->matrix + i * g->ld;
    for (int64_t j = 0; j < n * PARTS; j++)
      within &= at_least(splat(range_of(type)), magnitudes(((const vector *)row)[j]));
    for (int64_t lane = 0; lane < LANES; lane++) {
      void *to = matrices[lane];
      const int64_t start = (int64_t)real_part(lane_of(g->matrix + n * g->ld + i, lane)) * row_stride;
      for (int64_t j = 0; to && j < n; j++) write_element(to, type, start + j * column_stride, lane_of(row + j, lane));
    }
  }
  return within;
}

/* ---- Elimination ------------------------------------------------------------------------------------------------ */

/* Swaps column k with each of `count` columns, in the lanes of its mask. A column that is named twice has the same
 * mask both times, and all are read before any is written. */
INLINE void swap_columns(pack *rows, const pack *end, int64_t ld, int64_t k, const int64_t *columns,
                         const vector_mask *masks, int count) {
  for (pack *row = rows; row < end; row += ld) {
    UNROLL for (int part = 0; part < PARTS; part++) {
      const vector own = row[k].part[part];
      vector others[4], swapped = own;
      UNROLL for (int v = 0; v < count; v++) others[v] = row[columns[v]].part[part];
      UNROLL for (int v = 0; v < count; v++) {
        swapped = choose(masks[v], others[v], swapped);
        row[columns[v]].part[part] = choose(masks[v], own, others[v]);
      }
      row[k].part[part] = swapped;
    }
  }
}

/* Swaps column k with each lane's column `swap`. It visits either every later column or each lane's own, whichever
 * are fewer, and a lane is done once its column has been visited. */
INLINE void swap_lanes(const lane_group *g, int64_t k, vector swap, pack *rows, const pack *end) {
  enum { AT_ONCE = LANES < 4 ? LANES : 4 };
  const int64_t last = g->n - 1, later = last - k;
  for (int64_t first = 0; first < fdet_min(later, LANES); first += AT_ONCE) {
    int64_t columns[AT_ONCE];
    vector_mask masks[AT_ONCE];
    UNROLL for (int v = 0; v < AT_ONCE; v++) {
      const real column = later > LANES ? swap[first + v] : (real)fdet_min(k + 1 + first + v, last);
      columns[v] = (int64_t)column;
      masks[v] = equal(swap, splat(column));
    }
    if (later - first <= 2) {
      swap_columns(rows, end, g->ld, k, columns, masks, 2);
    } else {
      swap_columns(rows, end, g->ld, k, columns, masks, AT_ONCE);
    }
    UNROLL for (int v = 0; v < AT_ONCE; v++) swap = choose(masks[v], splat((real)k), swap);
  }
}

/* Finds step k's pivot, swaps it into place, and turns row k into the negated multiplier, which is also what the step
 * makes of that row. `first` is the first step of the pass. */
INLINE void pivot_lanes(lane_group *g, int64_t k, int64_t first, bool inverting) {
  const int64_t n = g->n, ld = g->ld;
  pack *row = g->matrix + k * ld, pivot = get(row + k);
  const vector own = splat((real)k);
  vector best = pack_size(pivot), swap = own, column = own;
  for (int64_t j = k + 1; j < n; j++) {
    const pack candidate = get(row + j);
    const vector size = pack_size(candidate);
    column += splat(1);
    swap = choose(greater(size, best), column, swap);
    pivot = pack_choose(greater(size, best), candidate, pivot);
    best = larger(size, best);
  }
  const pack scale = pack_negated_reciprocal(pivot);
  set(g->pivots + k, pivot);
  g->odd ^= greater(swap, own);
  swap_lanes(g, k, swap, g->matrix + (inverting ? 0 : first) * ld, g->matrix + (inverting ? n + 1 : n) * ld);
  set(row + k, pack_of(-1));
  for (int64_t j = inverting ? 0 : k + 1; j < n; j++) set(row + j, pack_product(scale, get(row + j)));
}

INLINE pack take_entry(pack *row, int64_t k) {
  const pack value = get(row + k);
  set(row + k, pack_of(0));
  return value;
}

/* `sum`, plus weights[k] times what multiplier k has in a column, for k from `from` to `to` - 1. */
INLINE pack plus_steps(pack sum, const pack *weights, const pack *column, int64_t ld, int from, int to) {
  UNROLL for (int k = from; k < to; k++) sum = pack_plus_product(sum, weights[k], get(column + k * ld));
  return sum;
}

/* Applies the `count` steps from `first` on to the next row. The columns that hold its pivot come first. */
INLINE void step_lane_row(const lane_group *g, int64_t first, int count, bool inverting) {
  const int64_t ld = g->ld;
  const pack *multipliers = g->matrix + first * ld, *own = multipliers + first;
  pack *row = g->matrix + (first + count) * ld, weights[LANE_STEPS];
  UNROLL for (int k = 0; k < count; k++) weights[k] = plus_steps(get(row + first + k), weights, own + k, ld, 0, k);
  for (int64_t j = first + count; j < g->n; j++)
    set(row + j, plus_steps(get(row + j), weights, multipliers + j, ld, 0, count));
  if (!inverting) return;
  UNROLL for (int k = 0; k < count; k++) set(row + first + k, plus_steps(pack_of(0), weights, own + k, ld, k, count));
  for (int64_t j = 0; j < first; j++) set(row + j, plus_steps(get(row + j), weights, multipliers + j, ld, 0, count));
}

/* Applies the steps from `first` on to `count` columns from j on. The multipliers stay in registers while the rows go
 * by. */
INLINE void step_lane_columns(const lane_group *g, int64_t first, int64_t start, int64_t j, int count) {
  const int64_t ld = g->ld;
  pack multipliers[LANE_STEPS][4], *row = g->matrix + start * ld + j;
  UNROLL for (int k = 0; k < LANE_STEPS; k++) {
    UNROLL for (int v = 0; v < count; v++) multipliers[k][v] =
        get(g->matrix + fdet_min(first + k, g->n - 1) * ld + j + v);
  }
  for (const pack *weights = g->entries + LANE_STEPS * start, *end = g->entries + LANE_STEPS * g->n; weights < end;
       weights += LANE_STEPS, row += ld) {
    pack sums[4];
    UNROLL for (int v = 0; v < count; v++) sums[v] = get(row + v);
    UNROLL for (int k = 0; k < LANE_STEPS; k++) {
      const pack weight = get(weights + k);
      UNROLL for (int v = 0; v < count; v++) sums[v] = pack_plus_product(sums[v], weight, multipliers[k][v]);
    }
    UNROLL for (int v = 0; v < count; v++) set(row + v, sums[v]);
  }
}

/* Takes out what a row has in the columns of the steps from `from` to `count` - 1 of a pass, and finds what it would
 * have had there after the earlier ones. links[j][k] is what multiplier j has in the column of step k. If `own`, the
 * row is multiplier `from` - 1. */
INLINE void find_weights(pack *weights, pack *columns, pack (*links)[LANE_STEPS], int from, int64_t count, bool own) {
  pack found[LANE_STEPS];
  UNROLL for (int k = 0; k < LANE_STEPS; k++) {
    found[k] = pack_of(0);
    if (k >= from && k < count) {
      found[k] = own ? links[from - 1][k] : take_entry(columns, k);
      UNROLL for (int j = from; j < k; j++) found[k] = pack_plus_product(found[k], found[j], links[j][k]);
    }
    set(weights + k, found[k]);
  }
}

/* Applies `count` steps from `first` on. Their own rows need only the later ones, and a determinant only the rest. */
INLINE void step_lanes(const lane_group *g, int64_t first, int64_t count, bool inverting) {
  enum { AT_ONCE = VECTOR_REGISTERS >= 16 * PARTS ? 4 : 2 };
  const int64_t n = g->n, ld = g->ld, start = inverting ? 0 : first + count;
  pack *columns = g->matrix + first, links[LANE_STEPS][LANE_STEPS];
  UNROLL for (int j = 0; j < LANE_STEPS; j++) {
    UNROLL for (int k = j + 1; k < LANE_STEPS; k++) links[j][k] =
        k < count ? take_entry(columns + (first + j) * ld, k) : pack_of(0);
  }
  UNROLL for (int j = 0; j < LANE_STEPS; j++) {
    if (inverting && j < count) find_weights(g->entries + (first + j) * LANE_STEPS, NULL, links, j + 1, count, true);
  }
  for (int64_t i = start; i < n; i++) {
    if ((i & -LANE_STEPS) != first) find_weights(g->entries + i * LANE_STEPS, columns + i * ld, links, 0, count, false);
  }
  int64_t j = start;
  for (; j + AT_ONCE <= n; j += AT_ONCE) step_lane_columns(g, first, start, j, AT_ONCE);
  for (; j < n; j++) step_lane_columns(g, first, start, j, 1);
}

OUTLINE void eliminate_lanes(lane_group *group, bool inverting) {
  lane_group g = *group; /* a copy that no store can alias */
  const int64_t n = g.n, ld = g.ld;
  g.odd = first_elements(0);
  for (int64_t j = 0; j < n; j++) set(g.matrix + n * ld + j, pack_of((real)j));
  for (int64_t first = 0; first < n; first += LANE_STEPS) {
    const int64_t last = fdet_min(first + LANE_STEPS, n);
    for (int64_t k = first; k < last; k++) {
      UNROLL for (int earlier = 1; earlier < LANE_STEPS; earlier++) {
        if (earlier == k - first) step_lane_row(&g, first, earlier, inverting);
      }
      pivot_lanes(&g, k, first, inverting);
    }
    if (inverting || last < n) step_lanes(&g, first, last - first, inverting);
  }
  group->odd = g.odd;
}

/* ---- Results ---------------------------------------------------------------------------------------------------- */

typedef struct lane_results {
  pack determinant;
  vector_mask ordinary; /* every pivot is */
  vector_mask in_range; /* so is every partial product, which makes `determinant` good */
} lane_results;

INLINE lane_results multiply_pivots(const lane_group *g) {
  lane_results r = {pack_choose(g->odd, pack_of(-1), pack_of(1)), all_lanes(), all_lanes()};
  for (int64_t k = 0; k < g->n; k++) {
    const pack pivot = get(g->pivots + k);
    r.determinant = pack_product(r.determinant, pivot);
    r.ordinary &= ordinary_sizes(pack_size(pivot));
    r.in_range &= ordinary_sizes(pack_size(r.determinant));
  }
  return r;
}

INLINE cpu_determinant determinant_of_lane(const lane_group *g, const lane_results *r, int64_t lane) {
  if (holds_in(r->in_range, lane)) return cpu_determinant_of(product_of(lane_of(&r->determinant, lane)), PARTS == 1);
  cpu_product pivots = {holds_in(g->odd, lane) ? -1 : 1, 0, 0};
  for (int64_t k = 0; k < g->n; k++) pivots = product_times(pivots, lane_of(g->pivots + k, lane));
  return cpu_determinant_of(pivots, PARTS == 1);
}

/* Writes the inverses of the ordinary matrices; the others may lie where their inverses go, and are still needed. */
INLINE vector_mask export_group(const lane_group *g, const fdet_batch *view, int64_t first, vector_mask ordinary) {
  void *matrices[LANES];
  bool whole = view->type == SCALAR_TYPE && view->column_stride == 1 && g->n >= SPAN;
  for (int64_t lane = 0; lane < LANES; lane++) {
    matrices[lane] = first + lane < view->count && holds_in(ordinary, lane) ? fdet_matrix_at(view, first + lane) : NULL;
    whole &= matrices[lane] != NULL;
  }
  return whole ? export_lanes(g, view->row_stride, matrices) : export_each_lane(g, view, matrices);
}

static void invert_lanes(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_invert_job *job = argument;
  const int64_t first = group * LANES, count = fdet_min(LANES, job->a->count - first);
  lane_group g;
  lay_out_lanes(&g, &(arena){worker->scratch, 0}, job->a->rows);
  void *matrices[LANES];
  for (int64_t lane = 0; lane < LANES; lane++)
    matrices[lane] = fdet_matrix_at(job->a, first + fdet_min(lane, count - 1));
  import_lanes(&g, job->a, matrices);
  eliminate_lanes(&g, job->inverse);
  const lane_results results = multiply_pivots(&g);
  const vector_mask finite = job->inverse ? export_group(&g, job->inverse, first, results.ordinary) : all_lanes();
  for (int64_t lane = 0; lane < count; lane++) {
    if (!holds_in(results.ordinary, lane)) continue;
    cpu_determinant determinant = determinant_of_lane(&g, &results, lane);
    if (job->inverse && !holds_in(finite, lane)) {
      const cpu_matrix inverse = cpu_matrix_at(job->inverse, first + lane);
      fill_matrix(&inverse, NOT_A_NUMBER);
      determinant.info = FDET_INFO_NOT_FINITE;
    }
    cpu_determinant_store(job->determinants, first + lane, PARTS, &determinant);
  }
  for (int64_t lane = 0; lane < count; lane++) {
    if (!holds_in(results.ordinary, lane)) invert_one(job, first + lane, worker);
  }
}

#endif
