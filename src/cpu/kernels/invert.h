/* The inverse, the determinant and the LU factors of one matrix: into bands, through the elimination, and out. */
#ifndef FDET_CPU_INVERT_H
#define FDET_CPU_INVERT_H

#include "cpu/kernels/eliminate.h"

INLINE void swap_scalars(scalar *a, scalar *b) {
  scalar saved;
  move_scalar(&saved, a), move_scalar(a, b), move_scalar(b, &saved);
}

/* A finished column of L has yet to see the swaps of the later steps. */
static void finish_swaps(const void *argument, int64_t band) {
  const elimination *e = argument;
  const int64_t first = band * BAND;
  scalar *rows = band_at(e, first);
  for (int64_t k = first + 1; k < e->steps; k++) {
    scalar *own = rows + column_offset(k, BAND), *other = rows + column_offset(e->swaps[k], BAND);
    if (k < first + BAND) {
      for (int64_t i = 0; i < k - first; i++) swap_scalars(own + i * SPAN, other + i * SPAN);
    } else {
      UNROLL for (int64_t i = 0; i < BAND; i++) swap_scalars(own + i * SPAN, other + i * SPAN);
    }
  }
}

/* Eliminates `a`, and copies the result to `to`, which may be `a` or NULL. A large matrix with plain rows is copied
 * while the first and the last panel are applied, which hides the wait for memory. Returns the swaps. */
static const int32_t *eliminate_matrix(elimination_goal goal, const cpu_matrix *a, const cpu_matrix *to,
                                       elimination_outcome *outcome, const cpu_worker *worker) {
  elimination e;
  lay_out_elimination(&e, &(arena){worker->scratch, 0}, a->rows, a->columns);
  const bool large = e.steps > e.panel_rows && e.rows * e.width * SCALAR_BYTES >= BYTES_TO_STREAM;
  const bool inverting = goal == FOR_INVERSE;
  e.goal = goal;
  e.source = large && has_plain_rows(a) ? a : NULL;
  e.target = large && inverting && has_plain_rows(to) ? to : NULL;
  e.outcome = outcome;
  for (int32_t k = 0; inverting && k < e.steps; k++) e.places[k] = k;
  if (!e.source) fdet_cpu_divide(worker->threads, count_slabs(a->rows), import_slab, &(transfer){&e, a});
  eliminate(&e, worker->threads);
  if (goal == FOR_FACTORS) fdet_cpu_divide(worker->threads, whole_bands(e.steps) / BAND, finish_swaps, &e);
  for (int32_t k = 0; inverting && !has_plain_rows(to) && k < e.steps; k++) e.order[e.places[k]] = k;
  if (to && !e.target) fdet_cpu_divide(worker->threads, count_slabs(to->rows), export_slab, &(transfer){&e, to});
  return e.swaps;
}

static int64_t invert_scratch(int64_t n, int32_t threads) { return (void)threads, elimination_scratch(n, n); }

static cpu_determinant invert(const cpu_matrix *a, const cpu_matrix *inverse, const cpu_worker *worker) {
  if (a->rows == 0) return (cpu_determinant){.sign = {1, 0}};
  elimination_outcome outcome = {.pivots = {1, 0, 0}};
  eliminate_matrix(inverse ? FOR_INVERSE : FOR_DETERMINANT, a, inverse, &outcome, worker);
  cpu_determinant determinant =
      outcome.info ? cpu_broken_determinant(outcome.info)
                   : cpu_determinant_of(product_times(outcome.pivots, outcome.odd ? negated(ONE) : ONE), PARTS == 1);
  if (!determinant.info && outcome.overflowed) determinant.info = FDET_INFO_NOT_FINITE;
  if (determinant.info && inverse) fill_matrix(inverse, NOT_A_NUMBER);
  return determinant;
}

static void invert_one(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_invert_job *job = argument;
  const cpu_matrix a = cpu_matrix_at(job->a, w), inverse = job->inverse ? cpu_matrix_at(job->inverse, w) : a;
  const cpu_determinant determinant = invert(&a, job->inverse ? &inverse : NULL, worker);
  cpu_determinant_store(job->determinants, w, PARTS, &determinant);
}

static void lu_factor(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_factor_job *job = argument;
  const cpu_matrix columns = cpu_transposed(cpu_matrix_at(job->a, w));
  const int64_t steps = fdet_min(columns.rows, columns.columns);
  elimination_outcome outcome = {.pivots = {1, 0, 0}};
  if (steps) {
    const int32_t *swaps = eliminate_matrix(FOR_FACTORS, &columns, &columns, &outcome, worker);
    for (int64_t k = 0; k < steps; k++) job->pivots[w * steps + k] = swaps[k] + 1;
  }
  if (job->info) job->info[w] = outcome.overflowed ? FDET_INFO_NOT_FINITE : outcome.info;
}

#endif
