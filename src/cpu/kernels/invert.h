/* The inverse, the determinant and the LU factors of one matrix. */
#ifndef FDET_CPU_INVERT_H
#define FDET_CPU_INVERT_H

#include "cpu/kernels/eliminate.h"
#include "cpu/kernels/sides.h"

static int64_t elimination_scratch(int64_t rows, int64_t columns) {
  arena counter = {0};
  elimination e;
  lay_out_elimination(&e, &counter, rows, columns);
  return counter.used;
}

static int64_t invert_scratch(int64_t n, int32_t threads) {
  arena counter = {NULL, elimination_scratch(n, n)};
  solver s;
  lay_out_solver(&s, &counter, n, n, threads);
  return counter.used;
}

static void finish_panel(const void *argument, int64_t index) { finish_swaps(argument, index * PANEL); }

/* The factors are those of the transpose, so each column of the inverse solves a system of its own with `a`, which is
 * what keeps a * inverse - I small. */
static cpu_determinant invert(const cpu_matrix *a, const cpu_matrix *inverse, const cpu_worker *worker) {
  const int64_t n = a->rows;
  if (n == 0) return (cpu_determinant){.sign = {1, 0}};
  const cpu_matrix transposed = cpu_transposed(*a);
  arena memory = {worker->scratch, 0};
  elimination e;
  lay_out_elimination(&e, &memory, n, n);
  eliminate(&e, &transposed, worker->threads);
  cpu_determinant determinant =
      e.info ? cpu_broken_determinant(e.info)
             : cpu_determinant_of(product_times(e.pivots, e.odd ? negated(ONE) : ONE), PARTS == 1);
  if (!inverse) return determinant;
  if (!e.info) {
    if (n > e.block) fdet_cpu_divide(worker->threads, count_panels(n), finish_panel, &e);
    solver s;
    lay_out_solver(&s, &memory, n, n, worker->threads);
    prepare_solver(&s, &e.factors, e.swaps, true);
    if (!solve_sides(&s, inverse, true)) determinant.info = FDET_INFO_NOT_FINITE;
  }
  if (determinant.info) fill_matrix(inverse, NOT_A_NUMBER);
  return determinant;
}

static void invert_one(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_invert_job *job = argument;
  const cpu_matrix a = cpu_matrix_at(job->a, w), inverse = job->inverse ? cpu_matrix_at(job->inverse, w) : a;
  const cpu_determinant determinant = invert(&a, job->inverse ? &inverse : NULL, worker);
  cpu_determinant_store(job->determinants, w, PARTS, &determinant);
}

typedef struct factor_export {
  const elimination *e;
  atomic_bool *overflowed;
} factor_export;

/* The last panels go first, since they are still in the cache. In a square matrix, the pivots have shown whatever
 * is not finite. */
static void export_factors(const void *argument, int64_t index) {
  const factor_export *job = argument;
  const panels *f = &job->e->factors;
  const int64_t first = (count_panels(f->columns) - 1 - index) * PANEL;
  const cpu_matrix to = panel_of(job->e->source, first);
  if (f->rows != f->columns && !panel_within(panel_at(f, first), &to, REAL_MAX))
    atomic_store_explicit(job->overflowed, true, memory_order_relaxed);
  finish_swaps(job->e, first);
  export_rows(&to, panel_at(f, first), PANEL);
}

static void lu_factor(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_factor_job *job = argument;
  const cpu_matrix a = cpu_matrix_at(job->a, w);
  int32_t info = 0;
  if (a.rows && a.columns) {
    elimination e;
    atomic_bool overflowed = false;
    lay_out_elimination(&e, &(arena){worker->scratch, 0}, a.rows, a.columns);
    eliminate(&e, &a, worker->threads);
    fdet_cpu_divide(worker->threads, count_panels(a.columns), export_factors, &(factor_export){&e, &overflowed});
    for (int64_t k = 0; k < e.steps; k++) job->pivots[w * e.steps + k] = e.swaps[k] + 1;
    info = overflowed ? FDET_INFO_NOT_FINITE : e.info;
  }
  if (job->info) job->info[w] = info;
}

#endif
