/* The inverse, the determinant and the LU factors of one matrix: into bands, through the elimination, and out. */
#ifndef FDET_CPU_INVERT_H
#define FDET_CPU_INVERT_H

#include "cpu/kernels/eliminate.h"
#include "cpu/kernels/transfer.h"

static void eliminate_matrix(elimination *e, elimination_goal goal, const cpu_matrix *a, const cpu_worker *worker) {
  lay_out_elimination(e, &(arena){worker->scratch, 0}, a->rows, a->columns);
  e->goal = goal;
  fdet_cpu_divide(worker->threads, count_slabs(a->rows), import_slab, &(transfer){.e = e, .outside = a});
  eliminate(e, worker->threads);
}

INLINE void swap_indices(int32_t *list, int64_t i, int64_t j) {
  const int32_t saved = list[i];
  list[i] = list[j];
  list[j] = saved;
}

/* Swapping columns of a matrix swaps the rows of its inverse: this undoes that. */
static void order_inverse(const elimination *e) {
  int32_t *places = e->places, *order = e->order;
  const int32_t *swaps = e->swaps;
  for (int32_t k = 0, n = (int32_t)e->steps; k < n; k++) places[k] = k;
  for (int32_t k = 0, n = (int32_t)e->steps; k < n; k++) {
    swap_indices(places, k, swaps[k]);
    order[places[k]] = k;
  }
}

/* Returns whether all that it wrote is finite. */
static bool export_matrix(const elimination *e, const cpu_matrix *to, int32_t threads) {
  const bool ordered = e->goal == FOR_INVERSE;
  if (ordered) order_inverse(e);
  atomic_bool overflowed = false;
  fdet_cpu_divide(threads, count_slabs(to->rows), export_slab,
                  &(transfer){e, to, ordered ? e->order : NULL, ordered ? e->places : NULL, &overflowed});
  return !overflowed;
}

/* The elimination skips no zero and stops at none, so a NaN or an infinity in a square matrix always reaches a pivot.
 */
static int32_t info_of_pivots(const elimination *e) {
  int32_t info = 0;
  for (int64_t k = 0; k < e->steps; k++) {
    if (is_ordinary(e->pivots[k])) continue;
    if (!is_finite(e->pivots[k])) return FDET_INFO_NOT_FINITE;
    if (is_zero(e->pivots[k]) && !info) info = (int32_t)k + 1;
  }
  return info;
}

static cpu_determinant determinant_of_pivots(const elimination *e) {
  const int32_t info = info_of_pivots(e);
  if (info) return cpu_broken_determinant(info);
  bool odd = false;
  for (int64_t k = 0; k < e->steps; k++) odd ^= e->swaps[k] != k;
  cpu_product pivots = {odd ? -1 : 1, 0, 0};
  for (int64_t k = 0; k < e->steps; k++) pivots = product_times(pivots, e->pivots[k]);
  return cpu_determinant_of(pivots, PARTS == 1);
}

static cpu_determinant invert(const cpu_matrix *a, const cpu_matrix *inverse, const cpu_worker *worker) {
  if (a->rows == 0) return (cpu_determinant){.sign = {1, 0}};
  elimination e;
  eliminate_matrix(&e, inverse ? FOR_INVERSE : FOR_DETERMINANT, a, worker);
  cpu_determinant determinant = determinant_of_pivots(&e);
  if (!inverse) return determinant;
  if (!determinant.info && !export_matrix(&e, inverse, worker->threads)) determinant.info = FDET_INFO_NOT_FINITE;
  if (determinant.info) fill_matrix(inverse, NOT_A_NUMBER);
  return determinant;
}

static void invert_one(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_invert_job *job = argument;
  const cpu_matrix a = cpu_matrix_at(job->a, w), inverse = job->inverse ? cpu_matrix_at(job->inverse, w) : a;
  const cpu_determinant determinant = invert(&a, job->inverse ? &inverse : NULL, worker);
  cpu_determinant_store(job->determinants, w, PARTS, &determinant);
}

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

static void lu_factor(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_factor_job *job = argument;
  const cpu_matrix columns = cpu_transposed(cpu_matrix_at(job->a, w));
  int32_t info = 0;
  if (columns.data) {
    elimination e;
    eliminate_matrix(&e, FOR_FACTORS, &columns, worker);
    fdet_cpu_divide(worker->threads, (e.steps + BAND - 1) / BAND, finish_swaps, &e);
    for (int64_t k = 0; k < e.steps; k++) job->pivots[w * e.steps + k] = e.swaps[k] + 1;
    info = export_matrix(&e, &columns, worker->threads) ? info_of_pivots(&e) : FDET_INFO_NOT_FINITE;
  }
  if (job->info) job->info[w] = info;
}

#endif
