/* Solving, and inverting, with LU factors. The right-hand sides go through both triangles in groups of SOLVE_COLUMNS,
 * which lie along the vectors and stay in cache. */
#ifndef FDET_CPU_SOLVE_H
#define FDET_CPU_SOLVE_H

#include "cpu/kernels/invert.h"
#include "cpu/kernels/triangle.h"

typedef struct solver {
  const cpu_solve_job *job;
  cpu_matrix b;
  int64_t n, ld, threads;
  scalar *factors; /* those of operation(a): the lower triangle comes first either way */
  scalar *groups;  /* n x SOLVE_COLUMNS for each thread */
  int32_t *order;  /* the row of a that each row of the factors stands for */
  int32_t *places; /* and the reverse */
  atomic_bool *overflowed;
} solver;

INLINE void lay_out_solver(solver *s, arena *memory, int64_t n, int32_t threads) {
  s->n = n;
  s->ld = spread_stride(whole_vectors(n));
  s->threads = threads;
  s->factors = take_scalars(memory, n * s->ld);
  s->groups = take_scalars(memory, threads * n * SOLVE_COLUMNS);
  s->order = take_indices(memory, n);
  s->places = take_indices(memory, n);
}

static int64_t solve_scratch(int64_t n, int32_t threads) {
  arena counter = {0};
  solver s;
  lay_out_solver(&s, &counter, n, threads);
  return counter.used;
}

OUTLINE void conjugate_rows(scalar *rows, int64_t ld, int64_t count, int64_t width) {
  for (int64_t i = 0; PARTS == 2 && i < count; i++)
    for (int64_t j = 0; j < width; j += SPAN) store(rows + i * ld + j, conjugates(load(rows + i * ld + j)));
}

/* Returns whether they are in range. */
static bool import_pivots(const solver *s, int64_t w) {
  const int64_t n = s->n;
  const int32_t *pivots = n ? s->job->pivots + w * n : NULL;
  int32_t *order = s->order, *places = s->places;
  for (int64_t k = 0; k < n; k++) order[k] = (int32_t)k;
  for (int64_t k = 0; k < n; k++) {
    if (pivots[k] < 1 || pivots[k] > n) return false;
    swap_indices(order, k, pivots[k] - 1);
  }
  for (int64_t k = 0; k < n; k++) places[order[k]] = (int32_t)k;
  return true;
}

/* For so few right-hand sides, copying the factors would cost more than solving. A factor that is not finite always
 * spoils the result, so this changes nothing and returns false unless all is in order. */
static bool solve_few(const solver *s, int64_t w) {
  const cpu_matrix lu = cpu_matrix_at(s->job->lu, w), b = s->b;
  if (s->job->inverting || b.columns == 0 || b.columns > FEW_COLUMNS) return false;
  if (lu.row_stride != 1 && lu.column_stride != 1) return false;
  const bool plain = s->job->operation == 'N', conjugate = s->job->operation == 'C';
  const left_factor t = {lu.data, plain ? lu.row_stride : lu.column_stride, plain ? lu.column_stride : lu.row_stride};
  const int64_t n = s->n, width = whole_vectors(n);
  scalar *scales = s->factors, *vectors = s->groups, *column = b.data;
  for (int64_t k = 0; k < n; k++) {
    if (!is_ordinary(entry(t, k, k))) return false;
    scales[k] = ordinary_reciprocal(entry(t, k, k));
  }
  for (int64_t j = 0; j < b.columns; j++) {
    scalar *x = vectors + j * width;
    store(x + width - SPAN, splat(0));
    for (int64_t k = 0; k < n; k++) x[k] = column[(plain ? s->order[k] : k) * b.row_stride + j * b.column_stride];
    if (conjugate) conjugate_rows(x, 0, 1, width);
    substitute_vector(t, true, plain ? NULL : scales, x, n);
    substitute_vector(t, false, plain ? scales : NULL, x, n);
    if (conjugate) conjugate_rows(x, 0, 1, width);
  }
  if (!rows_within(vectors, width, b.columns, width, REAL_MAX)) return false;
  for (int64_t j = 0; j < b.columns; j++)
    for (int64_t k = 0; k < n; k++)
      column[(plain ? k : s->order[k]) * b.row_stride + j * b.column_stride] = vectors[j * width + k];
  return true;
}

/* Copies the factors in, and returns what is wrong with them. */
static int32_t import_factors(const solver *s, int64_t w) {
  const int64_t n = s->n, width = whole_vectors(n);
  const cpu_matrix lu = cpu_matrix_at(s->job->lu, w), factors = s->job->operation == 'N' ? lu : cpu_transposed(lu);
  import_rows(s->factors, s->ld, &factors);
  if (s->job->operation == 'C') conjugate_rows(s->factors, s->ld, n, width);
  if (!rows_within(s->factors, s->ld, n, width, REAL_MAX)) return FDET_INFO_NOT_FINITE;
  for (int64_t k = 0; k < n; k++) {
    if (is_zero(s->factors[k * (s->ld + 1)])) return (int32_t)k + 1;
  }
  return 0;
}

/* The swaps come before the triangles for a, and after them for its transpose. The identity's columns start with
 * zeros, which the first triangle skips. */
static void solve_group(const solver *s, int64_t first, scalar *x) {
  const int64_t n = s->n, columns = fdet_min(SOLVE_COLUMNS, s->b.columns - first), width = whole_vectors(columns);
  const bool plain = s->job->operation == 'N', inverting = s->job->inverting;
  const cpu_matrix b = block_of(&s->b, 0, first, n, columns), group = matrix_of(x, n, columns, width);
  fill_row(x, n * width, ZERO);
  if (inverting) {
    for (int64_t j = 0; j < columns; j++) x[(first + j) * width + j] = ONE;
  } else {
    copy_ordered(&group, &b, plain ? s->order : NULL);
  }
  const int64_t skipped = inverting ? first : 0;
  substitute((left_factor){s->factors + skipped * (s->ld + 1), s->ld, 1}, plain, x + skipped * width, width,
             n - skipped, width);
  substitute((left_factor){s->factors + (n - 1) * (s->ld + 1), -s->ld, -1}, !plain, x + (n - 1) * width, -width, n,
             width);
  copy_ordered(&b, &group, plain ? NULL : s->places);
  if (!rows_within(x, 0, 1, n * width, REAL_MAX)) atomic_store_explicit(s->overflowed, true, memory_order_relaxed);
}

static void solve_share(const void *argument, int64_t thread) {
  const solver *s = argument;
  for (int64_t first = thread * SOLVE_COLUMNS; first < s->b.columns; first += s->threads * SOLVE_COLUMNS)
    solve_group(s, first, s->groups + thread * s->n * SOLVE_COLUMNS);
}

static void lu_solve(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_solve_job *job = argument;
  atomic_bool overflowed = false;
  solver s = {.job = job, .b = cpu_matrix_at(job->b, w), .overflowed = &overflowed};
  lay_out_solver(&s, &(arena){worker->scratch, 0}, job->lu->rows, worker->threads);
  int32_t info = import_pivots(&s, w) ? 0 : FDET_INFO_BAD_INDEX;
  if (s.n && !info && !solve_few(&s, w)) {
    info = import_factors(&s, w);
    if (!info) fdet_cpu_divide(worker->threads, worker->threads, solve_share, &s);
  }
  if (info || (overflowed && job->inverting)) fill_matrix(&s.b, NOT_A_NUMBER);
  if (job->info) job->info[w] = overflowed ? FDET_INFO_NOT_FINITE : info;
}

#endif
