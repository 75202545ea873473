/* The inverse, the determinant and the LU factors of one matrix: into padded rows, through the elimination, and out. */
#ifndef FDET_CPU_INVERT_H
#define FDET_CPU_INVERT_H

#include <stdatomic.h>

#include "cpu/kernels/copy.h"
#include "cpu/kernels/eliminate.h"

/* A copy between the caller's matrix and the elimination's, in chunks of rows for threads. */
typedef struct transfer {
  const elimination *e;
  const cpu_matrix *outside;
  const int32_t *order; /* on the way out: which row of the elimination each row is; may be NULL */
  atomic_bool *overflowed;
} transfer;

static void import_chunk(const void *argument, int64_t chunk) {
  const transfer *t = argument;
  const int64_t first = chunk * CHUNK_ROWS, rows = fdet_min(CHUNK_ROWS, t->outside->rows - first);
  const cpu_matrix from = block_of(t->outside, first, 0, rows, t->outside->columns);
  import_rows(t->e->matrix + first * t->e->ld, t->e->ld, &from);
}

static void export_chunk(const void *argument, int64_t chunk) {
  const transfer *t = argument;
  const elimination *e = t->e;
  const int64_t first = chunk * CHUNK_ROWS, rows = fdet_min(CHUNK_ROWS, t->outside->rows - first);
  const cpu_matrix to = block_of(t->outside, first, 0, rows, e->columns);
  const cpu_matrix from = matrix_of(e->matrix + (t->order ? 0 : first * e->ld), rows, e->columns, e->ld);
  copy_ordered(&to, &from, t->order ? t->order + first : NULL);
  if (!rows_within(e->matrix + first * e->ld, e->ld, rows, e->width, range_of(to.type)))
    atomic_store_explicit(t->overflowed, true, memory_order_relaxed);
}

static void eliminate_matrix(elimination *e, elimination_goal goal, const cpu_matrix *a, const cpu_worker *worker) {
  lay_out_elimination(e, &(arena){worker->scratch, 0}, a->rows, a->columns);
  e->goal = goal;
  fdet_cpu_divide(worker->threads, count_chunks(a->rows), import_chunk, &(transfer){.e = e, .outside = a});
  for (int64_t i = a->rows; i < e->rows; i++) fill_row(e->matrix + i * e->ld, e->width, ZERO);
  eliminate(e, worker->threads);
}

/* Returns whether all that it wrote is finite. */
static bool export_matrix(const elimination *e, const cpu_matrix *to, const int32_t *order, int32_t threads) {
  atomic_bool overflowed = false;
  fdet_cpu_divide(threads, count_chunks(to->rows), export_chunk, &(transfer){e, to, order, &overflowed});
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
  return cpu_determinant_of(pivots);
}

INLINE void swap_indices(int32_t *list, int64_t i, int64_t j) {
  const int32_t saved = list[i];
  list[i] = list[j];
  list[j] = saved;
}

/* Swapping columns of a matrix swaps the rows of its inverse: this undoes that. */
static const int32_t *order_of_inverse(const elimination *e) {
  for (int64_t k = 0; k < e->steps; k++) e->order[k] = (int32_t)k;
  for (int64_t k = e->steps - 1; k >= 0; k--) swap_indices(e->order, k, e->swaps[k]);
  return e->order;
}

static cpu_determinant invert(const cpu_matrix *a, const cpu_matrix *inverse, const cpu_worker *worker) {
  if (a->rows == 0) return (cpu_determinant){{1, 0}, 0, 0};
  elimination e;
  eliminate_matrix(&e, inverse ? FOR_INVERSE : FOR_DETERMINANT, a, worker);
  cpu_determinant determinant = determinant_of_pivots(&e);
  if (!inverse) return determinant;
  if (!determinant.info && !export_matrix(&e, inverse, order_of_inverse(&e), worker->threads))
    determinant.info = FDET_INFO_NOT_FINITE;
  if (determinant.info) fill_matrix(inverse, NOT_A_NUMBER);
  return determinant;
}

static void invert_one(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_invert_job *job = argument;
  const cpu_matrix a = cpu_matrix_at(job->a, w), inverse = job->inverse ? cpu_matrix_at(job->inverse, w) : a;
  const cpu_determinant determinant = invert(&a, job->inverse ? &inverse : NULL, worker);
  cpu_determinant_store(job->determinants, w, PARTS, &determinant);
}

/* A finished column of L has yet to see the swaps of the later steps. */
static void finish_swaps(const void *argument, int64_t chunk) {
  const elimination *e = argument;
  for (int64_t i = chunk * CHUNK_ROWS; i < fdet_min((chunk + 1) * CHUNK_ROWS, e->steps); i++) {
    scalar *row = e->matrix + i * e->ld;
    for (int64_t k = i + 1; k < e->steps; k++) {
      const scalar saved = row[k];
      row[k] = row[e->swaps[k]];
      row[e->swaps[k]] = saved;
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
    fdet_cpu_divide(worker->threads, count_chunks(e.steps), finish_swaps, &e);
    for (int64_t k = 0; k < e.steps; k++) job->pivots[w * e.steps + k] = e.swaps[k] + 1;
    info = export_matrix(&e, &columns, NULL, worker->threads) ? info_of_pivots(&e) : FDET_INFO_NOT_FINITE;
  }
  if (job->info) job->info[w] = info;
}

#endif
