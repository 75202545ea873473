/* Tiny matrices, one to each lane: Gauss-Jordan elimination, two steps at a time, with a pack for each element. Step k
 * finds the pivot in row k, swaps its column with column k, and divides the row by it: that is the multiplier.
 *
 * Lanes never mix, so a matrix's bits do not depend on its neighbours. Only ordinary matrices are finished here: one
 * with a pivot that is zero, extreme or not finite is done again alone. */
#ifndef FDET_CPU_LANES_H
#define FDET_CPU_LANES_H

#include "cpu/kernels/invert.h"
#include "cpu/kernels/pack.h"

typedef struct lane_group {
  int64_t n, ld; /* ld counts packs */
  pack *matrix;  /* and one more row, in which each column carries its first number through the swaps */
  pack *entries; /* what each row has in the columns of the two current steps */
  pack *pivots;
  vector_mask odd; /* whether the number of swaps is */
} lane_group;

INLINE void lay_out_lanes(lane_group *g, arena *memory, int64_t n) {
  g->n = n;
  g->ld = n | 1;
  g->matrix = take_bytes(memory, (n + 1) * g->ld * (int64_t)sizeof(pack));
  g->entries = take_bytes(memory, 2 * n * (int64_t)sizeof(pack));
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
 * makes of that row. `first` is the first step of the pair. */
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

/* Applies step k to one row. */
INLINE void step_lane_row(pack *row, const pack *multiplier, int64_t k, int64_t start, int64_t n) {
  const pack weight = take_entry(row, k);
  for (int64_t j = start; j < n; j++) set(row + j, pack_plus_product(get(row + j), weight, get(multiplier + j)));
}

/* Applies steps k and k + 1 to `count` columns from j on. The multipliers stay in registers while the rows go by. */
INLINE void step_lane_columns(const lane_group *g, int64_t k, int64_t start, int64_t j, int count) {
  const int64_t ld = g->ld;
  pack early[4], late[4], *row = g->matrix + start * ld + j;
  UNROLL for (int v = 0; v < count; v++) {
    early[v] = get(g->matrix + k * ld + j + v);
    late[v] = get(g->matrix + (k + 1) * ld + j + v);
  }
  for (const pack *weights = g->entries + 2 * start, *end = g->entries + 2 * g->n; weights < end;
       weights += 2, row += ld) {
    const pack first = get(weights), second = get(weights + 1);
    UNROLL for (int v = 0; v < count; v++)
        set(row + v, pack_plus_product(pack_plus_product(get(row + v), first, early[v]), second, late[v]));
  }
}

/* Applies steps k and k + 1 to the rows and columns from `start` on. Row k needs only the second. */
INLINE void step_lane_pair(const lane_group *g, int64_t k, int64_t start) {
  enum { AT_ONCE = VECTOR_REGISTERS >= 16 * PARTS ? 4 : 2 };
  const int64_t n = g->n, ld = g->ld;
  pack *matrix = g->matrix, *entries = g->entries;
  const pack link = take_entry(matrix + k * ld, k + 1);
  set(entries + 2 * k, pack_of(0)), set(entries + 2 * k + 1, link);
  set(entries + 2 * k + 2, pack_of(0)), set(entries + 2 * k + 3, pack_of(0));
  for (int64_t i = start; i < n; i++) {
    if (i >> 1 == k >> 1) continue;
    const pack first = take_entry(matrix + i * ld, k);
    set(entries + 2 * i, first);
    set(entries + 2 * i + 1, pack_plus_product(take_entry(matrix + i * ld, k + 1), first, link));
  }
  int64_t j = start;
  for (; j + AT_ONCE <= n; j += AT_ONCE) step_lane_columns(g, k, start, j, AT_ONCE);
  for (; j < n; j++) step_lane_columns(g, k, start, j, 1);
}

OUTLINE void eliminate_lanes(lane_group *group, bool inverting) {
  lane_group g = *group; /* a copy that no store can alias */
  const int64_t n = g.n, ld = g.ld;
  g.odd = first_elements(0);
  for (int64_t j = 0; j < n; j++) set(g.matrix + n * ld + j, pack_of((real)j));
  for (int64_t k = 0; k < n; k++) {
    pack *row = g.matrix + k * ld;
    pivot_lanes(&g, k, k & ~1, inverting);
    if (k % 2) {
      step_lane_pair(&g, k - 1, inverting ? 0 : k + 1);
    } else if (k + 1 < n) {
      step_lane_row(row + ld, row, k, inverting ? 0 : k + 1, n);
    } else {
      for (int64_t i = 0; inverting && i < k; i++) step_lane_row(g.matrix + i * ld, row, k, 0, n);
    }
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
