/* The LU factors of tiny square matrices, one to each lane. Every lane has its own pivots, and swaps rows by masks. A
 * matrix with a pivot that is zero, extreme or not finite is done again alone. */
#ifndef FDET_CPU_FACTOR_GROUP_H
#define FDET_CPU_FACTOR_GROUP_H

#include "cpu/lanes/invert_group.h"

/* A column from its row k on, in step k. Row i is the pivot's in the lanes of masks[i]. */
typedef struct lane_step {
  int64_t count, down; /* its entries, and the packs from one to the next */
  vector_mask masks[LANE_MAX_ORDER];
} lane_step;

/* Returns the column's entry in the pivot's row, and puts its first there. */
INLINE pack swap_in_column(const lane_step *step, pack *column) {
  const pack first = get_once(column);
  pack found = first;
  for (int64_t i = 1; i < step->count; i++) {
    const pack value = get_once(column += step->down);
    found = pack_choose(step->masks[i], value, found);
    set(column, pack_choose(step->masks[i], first, value));
  }
  return found;
}

/* Returns the lanes whose pivots were all ordinary. `distances` gets how far below the diagonal each was. */
OUTLINE vector_mask factor_lanes_of(const lane_group *g, int64_t down, int64_t along, vector *distances) {
  const int64_t n = g->n;
  vector_mask ordinary = all_lanes();
  for (int64_t k = 0; k < n; k++) {
    pack *const row = g->matrix + k * down, *const own = row + k * along;
    lane_pivot pivot = first_candidate(get(own));
    vector distance = splat(0);
    for (int64_t i = 1; i < n - k; i++) consider_candidate(&pivot, get(own + i * down), distance += splat(1));
    distances[k] = pivot.distance;
    ordinary &= ordinary_sizes(pack_size(pivot.value));
    const pack reciprocal = pack_product(pack_negated_reciprocal(pivot.value), pack_of(-1));
    lane_step step;
    step.count = n - k;
    step.down = down;
    distance = splat(0);
    for (int64_t i = 1; i < n - k; i++) step.masks[i] = equal(pivot.distance, distance += splat(1));
    for (int64_t j = 0; j < n; j++) set(row + j * along, swap_in_column(&step, row + j * along));
    for (int64_t i = 1; i < n - k; i++) {
      pack *const below = own + i * down;
      const pack multiplier = pack_product(get(below), reciprocal);
      set(below, multiplier);
      pack weight;
      UNROLL for (int part = 0; part < PARTS; part++) weight.part[part] = -multiplier.part[part];
      for (int64_t j = along; j < (n - k) * along; j += along)
        set(below + j, pack_plus_product(get(below + j), weight, get(own + j)));
    }
  }
  return ordinary;
}

static int64_t factor_lanes_scratch(int64_t n) {
  arena counter = {0};
  lane_group g;
  lay_out_lanes(&g, &counter, n);
  return fdet_max(counter.used, elimination_scratch(n, n));
}

/* The group's rows are the matrices' contiguous lines. */
static void factor_lanes(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_factor_job *job = argument;
  const bool by_columns = job->a->column_stride != 1;
  const fdet_batch lines = by_columns ? fdet_transposed(*job->a) : *job->a;
  const int64_t n = lines.rows, first = group * LANES, count = fdet_min(LANES, lines.count - first);
  lane_group g;
  lay_out_lanes(&g, &(arena){worker->scratch, 0}, n);
  void *matrices[LANES];
  for (int64_t lane = 0; lane < LANES; lane++)
    matrices[lane] = fdet_matrix_at(&lines, first + fdet_min(lane, count - 1));
  import_lanes(&g, &lines, matrices);
  vector distances[LANE_MAX_ORDER];
  const vector_mask ordinary = factor_lanes_of(&g, by_columns ? 1 : g.ld, by_columns ? g.ld : 1, distances);
  for (int64_t j = 0; j < n; j++) set(g.matrix + n * g.ld + j, pack_of((real)j));
  export_group(&g, &lines, first, ordinary);
  for (int64_t lane = 0; lane < count; lane++) {
    if (!holds_in(ordinary, lane)) {
      lu_factor(job, first + lane, worker);
      continue;
    }
    int32_t *pivots = job->pivots + (first + lane) * n;
    for (int32_t k = 0; k < n; k++) pivots[k] = k + 1 + (int32_t)distances[k][lane];
    if (job->info) job->info[first + lane] = 0;
  }
}

#endif
