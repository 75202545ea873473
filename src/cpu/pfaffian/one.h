/* One skew matrix, from the caller's entries to its results: the checks, the elimination and the verdict. */
#ifndef FDET_CPU_PFAFFIAN_ONE_H
#define FDET_CPU_PFAFFIAN_ONE_H

#include "cpu/pfaffian/steps.h"
#include "skew.h"

static int64_t one_scratch(const cpu_skew_job *job) {
  arena counter = {0};
  skew_elimination e;
  lay_out_skew(&e, &counter, job->call->a.rows);
  return fdet_max(counter.used, REAL_BYTES == 4 && job->call->inverting ? job->wide->one_scratch(job) : 0);
}

/* The Pfaffian is `pfaffian` if `of_pivots` is 0, and otherwise the one which that info implies. */
INLINE void store_pfaffian(const fdet_skew_job *call, int64_t w, cpu_product pfaffian, int32_t of_pivots,
                           int32_t info) {
  cpu_determinant result = of_pivots ? cpu_broken_determinant(of_pivots) : cpu_determinant_of(pfaffian, PARTS == 1);
  result.info = info;
  cpu_determinant_store(&call->pfaffians, w, PARTS, &result);
  for (int part = 0; call->values && part < PARTS; part++)
    call->values[w * PARTS + part] =
        of_pivots ? result.sign[part] : scalbn(part ? pfaffian.im : pfaffian.re, (int)pfaffian.exponent);
}

OUTLINE int32_t find_fault(const fdet_skew_job *call, int64_t w, double excess) {
  const fdet_skew a = fdet_skew_of(call, w);
  int32_t fault = 0;
  for (int32_t i = 0; i < a.n && fault != FDET_INFO_NOT_FINITE; i++) {
    const int32_t found = fdet_skew_row_fault(&a, i, excess);
    if (found) fault = found;
  }
  return fault;
}

INLINE int32_t fault_of(const fdet_skew_job *call, int64_t w, double excess) {
  return fdet_skew_may_be_faulty(call->reading, excess) ? find_fault(call, w, excess) : 0;
}

INLINE real suspect_fraction(const fdet_skew_job *call) {
  return (real)fdet_suspect_fraction(REAL_BYTES == 4, call->a.rows, call->inverting);
}

OUTLINE bool repeats_a_row(const fdet_skew_job *call, int64_t w) {
  const fdet_skew a = fdet_skew_of(call, w);
  for (int32_t i = 1; i < a.n; i++) {
    fdet_cpu_stop_point();
    if (fdet_skew_row_repeats(&a, i)) return true;
  }
  return false;
}

OUTLINE bool is_doubtful(const cpu_skew_job *job, int64_t w, const triangle *inverse) {
  const fdet_skew a = fdet_skew_of(job->call, w);
  fdet_skew_terms terms = {0, 0, 0};
  for (int32_t i = 1; i < a.n; i++) {
    fdet_cpu_stop_point();
    for (int32_t j = 0; j < i; j++) {
      const scalar x = inverse->data[i * inverse->ld + j];
      fdet_skew_weigh(&terms, fdet_skew_entry(&a, j, i, 0), fdet_skew_entry(&a, j, i, 1), real_part(x),
                      imaginary_part(x));
    }
  }
  return fdet_skew_is_doubtful(&terms, REAL_BYTES == 4, a.n, job->second_try);
}

/* The matrix after w with its contiguous lines as rows, if it has such lines and is worth fetching. */
INLINE skew_fetch matrix_after(const fdet_batch *a, int64_t w) {
  const bool lined = a->column_stride == 1 || a->row_stride == 1;
  if (!lined || w + 1 == a->count || a->rows * a->rows * SCALAR_BYTES > LARGEST_FETCH) return (skew_fetch){0};
  const int64_t bytes = fdet_scalar_bytes(a->type), pitch = a->column_stride == 1 ? a->row_stride : a->column_stride;
  return (skew_fetch){fdet_matrix_at(a, w + 1), pitch * bytes, a->rows * bytes};
}

/* Nothing is written before the verdict, so an inversion in place needs no spare. */
static void eliminate_one(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_skew_job *job = argument;
  const fdet_skew_job *call = job->call;
  const cpu_matrix a = cpu_matrix_at(&call->a, w);
  skew_elimination e = {.pfaffian = {1, 0, 0}};
  if (a.rows == 0) {
    store_pfaffian(call, w, e.pfaffian, 0, 0);
    return;
  }
  lay_out_skew(&e, &(arena){worker->scratch, 0}, a.rows);
  e.next = matrix_after(&call->a, w);
  int32_t of_pivots = fault_of(call, w, import_triangle(&e.matrix, &a, call->reading));
  if (!of_pivots)
    of_pivots = a.rows % 2 ? (int32_t)(a.rows + 1) / 2 : eliminate_skew(&e, call->inverting, worker->threads);
  const bool suspect = !of_pivots && (job->second_try || e.least <= suspect_fraction(call) * e.most);
  const bool repeats = suspect && fdet_skew_seeks_repeats(call->inverting, REAL_BYTES == 4) && repeats_a_row(call, w);
  if (repeats && !call->inverting) of_pivots = (int32_t)a.rows / 2;
  int32_t info = of_pivots;
  if (call->inverting) {
    const cpu_matrix inverse = cpu_matrix_at(&call->inverse, w);
    if (!info && !mirror_triangle(&e.matrix, range_of(a.type))) info = FDET_INFO_NOT_FINITE;
    if (!info && suspect && (repeats || is_doubtful(job, w, &e.matrix))) info = FDET_INFO_SINGULAR;
    if (REAL_BYTES == 4 && info == FDET_INFO_SINGULAR) {
      job->wide->eliminate_one(&(cpu_skew_job){call, job->wide, true}, w, worker);
      return;
    }
    if (info && info != FDET_INFO_SINGULAR) {
      fill_matrix(&inverse, NOT_A_NUMBER);
    } else {
      export_rows(&inverse, e.matrix.data, e.matrix.ld);
    }
  }
  store_pfaffian(call, w, e.pfaffian, of_pivots, info);
}

#endif
