/* Tiny matrices, one to each lane: the elimination of eliminate.h, unblocked, with a vector for each element.
 *
 * Lanes never mix, and all do the same operations whatever they hold. Only ordinary matrices are finished here. One
 * with a pivot that is zero, extreme or not finite, or whose inverse overflows, is done again alone. */
#ifndef FDET_CPU_LANES_H
#define FDET_CPU_LANES_H

#include "cpu/kernels/invert.h"

/* One element of every matrix. */
typedef struct pack {
  vector part[PARTS];
} pack;

typedef struct lane_group {
  int64_t n, ld; /* ld counts packs */
  pack *matrix, *multiplier, *pivots;
  vector *swaps;
  vector_mask ordinary, odd; /* whether all pivots are ordinary, and the number of swaps is odd */
} lane_group;

INLINE void lay_out_lanes(lane_group *g, arena *memory, int64_t n) {
  g->n = n;
  g->ld = n | 1;
  g->matrix = take_bytes(memory, n * g->ld * (int64_t)sizeof(pack));
  g->multiplier = take_bytes(memory, n * (int64_t)sizeof(pack));
  g->pivots = take_bytes(memory, n * (int64_t)sizeof(pack));
  g->swaps = take_bytes(memory, n * VECTOR_BYTES);
}

static int64_t lanes_scratch(int64_t n) {
  arena counter = {0};
  lane_group g;
  lay_out_lanes(&g, &counter, n);
  return fdet_max(counter.used, elimination_scratch(n, n));
}

INLINE pack pack_of(real value) { return (pack){{splat(value)}}; }

INLINE vector pack_size(pack a) {
  return PARTS == 1 ? magnitudes(a.part[0]) : magnitudes(a.part[0]) + magnitudes(a.part[PARTS - 1]);
}

INLINE pack pack_choose(vector_mask mask, pack yes, pack no) {
  UNROLL for (int part = 0; part < PARTS; part++) no.part[part] = choose(mask, yes.part[part], no.part[part]);
  return no;
}

INLINE pack pack_minus_product(pack sum, pack a, pack b) {
  UNROLL for (int part = 0; part < PARTS; part++) sum.part[part] =
      minus_product(sum.part[part], a.part[0], b.part[part]);
#if PARTS == 2
  sum.part[0] = plus_product(sum.part[0], a.part[1], b.part[1]);
  sum.part[1] = minus_product(sum.part[1], a.part[1], b.part[0]);
#endif
  return sum;
}

INLINE pack pack_product(pack a, pack b) {
#if PARTS == 2
  return (pack){{minus_product(a.part[0] * b.part[0], a.part[1], b.part[1]),
                 plus_product(a.part[0] * b.part[1], a.part[1], b.part[0])}};
#else
  return (pack){{a.part[0] * b.part[0]}};
#endif
}

INLINE pack pack_reciprocal(pack a) {
#if PARTS == 2
  const vector scale = splat(1) / (a.part[0] * a.part[0] + a.part[1] * a.part[1]);
  return (pack){{a.part[0] * scale, -a.part[1] * scale}};
#else
  return (pack){{splat(1) / a.part[0]}};
#endif
}

INLINE scalar lane_of(const pack *a, int64_t lane) {
  return scalar_of(((const real *)a)[lane], ((const real *)a)[(PARTS - 1) * LANES + lane]);
}

INLINE void set_lane(pack *a, int64_t lane, scalar value) {
  ((real *)a)[(PARTS - 1) * LANES + lane] = imaginary_part(value);
  ((real *)a)[lane] = real_part(value);
}

INLINE bool has_vector_rows(const fdet_batch *view) {
  return view->type == SCALAR_TYPE && view->column_stride == 1 && view->columns >= SPAN;
}

static void import_lanes(const lane_group *g, const fdet_batch *view, void *const *matrices) {
  const int64_t n = g->n;
  for (int64_t i = 0; i < n; i++) {
    pack *row = g->matrix + i * g->ld;
    if (!has_vector_rows(view)) {
      for (int64_t lane = 0; lane < LANES; lane++)
        for (int64_t j = 0; j < n; j++)
          set_lane(row + j, lane,
                   read_element(matrices[lane], view->type, i * view->row_stride + j * view->column_stride));
      continue;
    }
    for (int64_t next = 0; next < n; next += SPAN) {
      const int64_t j = fdet_min(next, n - SPAN), at = i * view->row_stride + j;
      vector square[LANES];
      UNROLL for (int lane = 0; lane < LANES; lane++) square[lane] = load((const scalar *)matrices[lane] + at);
      transpose(square, 1);
      UNROLL for (int v = 0; v < LANES; v++) store((vector *)(row + j) + v, square[v]);
    }
  }
}

/* Swaps each lane's column `swap` with column k, in the rows from `first` on. It visits either every later column or
 * each lane's own, whichever are fewer. */
INLINE void swap_lane_columns(const lane_group *g, int64_t k, vector swap, int64_t first) {
  const int64_t n = g->n, ld = g->ld, later = n - 1 - k, visits = fdet_min(later, LANES);
  int64_t columns[LANES];
  vector_mask masks[LANES];
  for (int64_t v = 0; v < visits; v++) {
    columns[v] = later <= LANES ? k + 1 + v : (int64_t)swap[v];
    masks[v] =
        later <= LANES ? swap == splat((real)columns[v]) : (vector_mask){EACH_LANE(LANE_OVER, 1)} == splat_bits(v);
  }
  for (pack *row = g->matrix + first * ld; row < g->matrix + n * ld; row += ld) {
    const pack own = row[k];
    pack swapped = own;
    for (int64_t v = 0; v < visits; v++) {
      const pack other = row[columns[v]];
      swapped = pack_choose(masks[v], other, swapped);
      row[columns[v]] = pack_choose(masks[v], own, other);
    }
    row[k] = swapped;
  }
}

INLINE void update_lane_rows(const lane_group *g, pack *rows, int count, int64_t k, int64_t start) {
  const int64_t n = g->n, ld = g->ld;
  const pack *multiplier = g->multiplier;
  pack entries[4];
  UNROLL for (int i = 0; i < count; i++) {
    entries[i] = rows[i * ld + k];
    rows[i * ld + k] = pack_of(0);
  }
  for (int64_t j = start; j < n; j++) {
    const pack quotient = multiplier[j];
    UNROLL for (int i = 0; i < count; i++) rows[i * ld + j] =
        pack_minus_product(rows[i * ld + j], entries[i], quotient);
  }
}

static void eliminate_lanes(lane_group *g, bool inverting) {
  const int64_t n = g->n, ld = g->ld;
  g->ordinary = splat_bits(-1);
  g->odd = splat_bits(0);
  for (int64_t k = 0; k < n; k++) {
    pack *row = g->matrix + k * ld;
    vector best = pack_size(row[k]), swap = splat((real)k);
    for (int64_t j = k + 1; j < n; j++) {
      const vector size = pack_size(row[j]);
      swap = choose(size > best, splat((real)j), swap);
      best = larger(size, best);
    }
    g->swaps[k] = swap;
    g->odd ^= swap != splat((real)k);
    g->ordinary &= (best >= splat(ORDINARY_MIN)) & (best <= splat(1 / ORDINARY_MIN));
    swap_lane_columns(g, k, swap, inverting ? 0 : k);
    g->pivots[k] = row[k];

    /* With 1 in column k and zeros elsewhere, the pivot's row takes the same update as the others. */
    const int64_t start = inverting ? 0 : k + 1;
    const pack scale = pack_reciprocal(row[k]);
    row[k] = pack_of(-1);
    for (int64_t j = start; j < n; j++) {
      g->multiplier[j] = pack_product(scale, row[j]);
      row[j] = pack_of(0);
    }
    row[k] = pack_of(1);
    int64_t i = start;
    for (; i + 4 <= n; i += 4) update_lane_rows(g, g->matrix + i * ld, 4, k, start);
    for (; i < n; i++) update_lane_rows(g, g->matrix + i * ld, 1, k, start);
  }
}

static vector_mask lanes_within(const lane_group *g, real limit) {
  vector_mask within = splat_bits(-1);
  for (int64_t i = 0; i < g->n; i++) {
    const vector *row = (const vector *)(g->matrix + i * g->ld);
    for (int64_t j = 0; j < g->n * PARTS; j++) within &= magnitudes(row[j]) <= splat(limit);
  }
  return within;
}

/* Writes the inverses of the lanes whose matrix is not NULL, each with its own order of rows. */
static void export_lanes(const lane_group *g, const fdet_batch *view, void *const *matrices) {
  const int64_t n = g->n;
  int32_t order[LANES][LANE_MAX_ORDER];
  for (int64_t lane = 0; lane < LANES; lane++)
    for (int64_t k = 0; k < n; k++) order[lane][k] = (int32_t)k;
  for (int64_t i = 0; i < n; i++) {
    const pack *row = g->matrix + i * g->ld;
    int64_t starts[LANES];
    for (int64_t lane = 0; lane < LANES; lane++) {
      swap_indices(order[lane], i, (int64_t)g->swaps[i][lane]);
      starts[lane] = order[lane][i] * view->row_stride;
    }
    if (!has_vector_rows(view)) {
      for (int64_t lane = 0; lane < LANES; lane++)
        for (int64_t j = 0; matrices[lane] && j < n; j++)
          write_element(matrices[lane], view->type, starts[lane] + j * view->column_stride, lane_of(row + j, lane));
      continue;
    }
    for (int64_t next = 0; next < n; next += SPAN) {
      const int64_t j = fdet_min(next, n - SPAN);
      vector square[LANES];
      UNROLL for (int v = 0; v < LANES; v++) square[v] = load((const vector *)(row + j) + v);
      transpose(square, 1);
      UNROLL for (int lane = 0; lane < LANES; lane++) {
        if (matrices[lane]) store((scalar *)matrices[lane] + starts[lane] + j, square[lane]);
      }
    }
  }
}

static cpu_determinant determinant_of_lane(const lane_group *g, int64_t lane) {
  cpu_product pivots = {g->odd[lane] ? -1 : 1, 0, 0};
  for (int64_t k = 0; k < g->n; k++) pivots = product_times(pivots, lane_of(g->pivots + k, lane));
  return cpu_determinant_of(pivots);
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
  if (job->inverse) {
    g.ordinary &= lanes_within(&g, range_of(job->inverse->type));
    for (int64_t lane = 0; lane < LANES; lane++)
      matrices[lane] = lane < count && g.ordinary[lane] ? fdet_matrix_at(job->inverse, first + lane) : NULL;
    export_lanes(&g, job->inverse, matrices);
  }
  for (int64_t lane = 0; lane < count; lane++) {
    if (!g.ordinary[lane]) continue;
    const cpu_determinant determinant = determinant_of_lane(&g, lane);
    cpu_determinant_store(job->determinants, first + lane, PARTS, &determinant);
  }
  for (int64_t lane = 0; lane < count; lane++) {
    if (!g.ordinary[lane]) invert_one(job, first + lane, worker);
  }
}

#endif
