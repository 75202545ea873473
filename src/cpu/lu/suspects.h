/* The rare path of fdet_invert and fdet_slogdet, for matrices with a small pivot. singularity.h has the rules. */
#ifndef FDET_CPU_SUSPECTS_H
#define FDET_CPU_SUSPECTS_H

#include "cpu/simd/copy.h"
#include "singularity.h"

INLINE real suspect_fraction(const cpu_invert_job *job) {
  return (real)fdet_suspect_fraction(REAL_BYTES == 4, job->a->rows, job->inverse);
}

INLINE scalar entry_of(const cpu_matrix *a, int64_t i, int64_t j) {
  return read_element(a->data, a->type, i * a->row_stride + j * a->column_stride);
}

/* ---- Repeated lines --------------------------------------------------------------------------------------------- */

INLINE bool agree_at(const cpu_matrix *a, int64_t i, int64_t k, int64_t j) {
  const scalar x = entry_of(a, i, j), y = entry_of(a, k, j);
  return real_part(x) == real_part(y) && imaginary_part(x) == imaginary_part(y);
}

/* The first row, from 1, that equals an earlier one; or 0. Its largest entry goes first, where sparse rows differ. */
static int32_t find_repeated_row(const cpu_matrix *a) {
  const int64_t n = a->rows;
  for (int64_t i = 1; i < n; i++) {
    fdet_cpu_stop_point();
    int64_t peak = 0;
    real height = 0;
    for (int64_t j = 0; j < n; j++) {
      const real size = size_of(entry_of(a, i, j));
      peak = size > height ? j : peak;
      height = size > height ? size : height;
    }
    for (int64_t k = 0; k < i; k++) {
      if (!agree_at(a, i, k, peak)) continue;
      int64_t j = 0;
      while (j < n && agree_at(a, i, k, j)) j++;
      if (j == n) return (int32_t)i + 1;
    }
  }
  return 0;
}

/* The step at which a repeated line gives exact arithmetic a zero pivot, at the latest; or 0. */
static int32_t step_of_repeated_line(const cpu_matrix *a) {
  const cpu_matrix transposed = cpu_transposed(*a);
  const int32_t row = find_repeated_row(a);
  return row || !find_repeated_row(&transposed) ? row : (int32_t)a->rows;
}

/* ---- Sensitivity ------------------------------------------------------------------------------------------------ */

/* Of the terms a(i, j) * inverse(j, i). A complex modulus counts as |re| + |im|. */
typedef struct term_sums {
  double moduli, squares, shortfalls[2][FDET_DEFECT_PARTS]; /* the rows', and the columns' */
} term_sums;

typedef struct term_job {
  cpu_matrix a, dual;
  term_sums *parts;
} term_job;

INLINE void add_tile_of_terms(term_sums *sums, const cpu_matrix *a, const cpu_matrix *dual) {
  _Alignas(CACHE_LINE) scalar left[COPY_TILE * COPY_TILE], right[COPY_TILE * COPY_TILE], columns[COPY_TILE];
  const int64_t width = whole_vectors(a->columns);
  import_rows(left, width, a);
  import_rows(right, width, dual);
  fill_row(columns, width, ZERO);
  vector moduli = splat(0), squares = splat(0);
  for (int64_t part = 0; part < FDET_DEFECT_PARTS; part++) {
    vector traces[2] = {splat(0), splat(0)};
    for (int64_t i = part; i < a->rows; i += FDET_DEFECT_PARTS) {
      for (int64_t j = 0; j < width; j += SPAN) {
        const vector x = load(left + i * width + j), y = load(right + i * width + j);
        const vector terms =
            PARTS == 1 ? x * y : plus_product(lower_blocks(x, x, 1) * y, upper_blocks(x, x, 1), times_i(y));
        moduli += magnitudes(terms);
        squares = plus_product(squares, terms, terms);
        add_to_dot(traces, x, y);
        store(columns + j, load(columns + j) + terms);
      }
    }
    sums->shortfalls[0][part] -= (double)total(traces[0]);
  }
  for (int64_t j = 0; j < a->columns; j++) sums->shortfalls[1][j % FDET_DEFECT_PARTS] -= (double)real_part(columns[j]);
  sums->moduli += (double)total(moduli);
  sums->squares += (double)total(squares);
}

static void add_part_of_terms(const void *argument, int64_t part) {
  const term_job *job = argument;
  const int64_t n = job->a.rows;
  term_sums sums = {0};
  for (int64_t i = part * COPY_TILE; i < n; i += (int64_t)SENSITIVITY_PARTS * COPY_TILE) {
    for (int64_t j = 0; j < n; j += COPY_TILE) {
      const int64_t rows = fdet_min(COPY_TILE, n - i), columns = fdet_min(COPY_TILE, n - j);
      const cpu_matrix a = block_of(&job->a, i, j, rows, columns), dual = block_of(&job->dual, i, j, rows, columns);
      add_tile_of_terms(&sums, &a, &dual);
    }
  }
  job->parts[part] = sums;
}

/* The parts do not depend on the threads, so neither do the bits. */
static term_sums sum_terms(const cpu_matrix *a, const cpu_matrix *inverse, int32_t threads) {
  term_sums parts[SENSITIVITY_PARTS], sums = {0};
  const int64_t count = fdet_min((a->rows + COPY_TILE - 1) / COPY_TILE, SENSITIVITY_PARTS);
  fdet_cpu_divide(threads, count, add_part_of_terms, &(term_job){*a, cpu_transposed(*inverse), parts});
  for (int64_t part = 0; part < count; part++) {
    sums.moduli += parts[part].moduli;
    sums.squares += parts[part].squares;
    for (int k = 0; k < FDET_DEFECT_PARTS; k++) {
      sums.shortfalls[0][k] += parts[part].shortfalls[0][k];
      sums.shortfalls[1][k] += parts[part].shortfalls[1][k];
    }
  }
  for (int64_t i = 0; i < a->rows; i++) {
    sums.shortfalls[0][i % FDET_DEFECT_PARTS]++;
    sums.shortfalls[1][i % FDET_DEFECT_PARTS]++;
  }
  return sums;
}

INLINE fdet_defects defects_of(const term_sums *sums) {
  fdet_defects defects = {0, 0};
  for (int k = 0; k < FDET_DEFECT_PARTS; k++) {
    defects.of_rows += fabs(sums->shortfalls[0][k]);
    defects.of_columns += fabs(sums->shortfalls[1][k]);
  }
  return defects;
}

/* ---- The judgement ---------------------------------------------------------------------------------------------- */

/* Room for the suspects of an item whose inverses overwrite them. It comes first in the scratch memory. */
INLINE scalar *take_spares(arena *memory, const cpu_invert_job *job, int64_t count) {
  const bool needed = job->inverse && fdet_is_in_place(job->a, job->inverse);
  scalar *spares = take_scalars(memory, needed ? count * job->a->rows * job->a->rows : 0);
  return needed ? spares : NULL;
}

/* The matrix that will be judged: `a`, or its copy among the spares if there are any. */
static cpu_matrix keep_suspect(const cpu_matrix *a, scalar *spares, int64_t index) {
  if (!spares) return *a;
  const cpu_matrix copy = matrix_of(spares + index * a->rows * a->rows, a->rows, a->rows, a->rows);
  copy_matrix(&copy, a);
  return copy;
}

/* Judges suspect w, whose results are stored and finite, and stores them again if they change. */
OUTLINE void judge_suspect(const cpu_invert_job *job, int64_t w, const cpu_matrix *a, const cpu_worker *worker) {
  if (!job->inverse) {
    const cpu_determinant zero = cpu_broken_determinant(step_of_repeated_line(a));
    if (zero.info) cpu_determinant_store(job->determinants, w, PARTS, &zero);
    return;
  }
  const cpu_matrix inverse = cpu_matrix_at(job->inverse, w);
  term_sums sums = sum_terms(a, &inverse, worker->threads);
  if (fdet_is_cleared(sums.moduli, defects_of(&sums), REAL_BYTES == 4, fdet_is_single(inverse.type), a->rows)) return;
  /* A zero pivot in double must not cost the inverse that there is. */
  if (REAL_BYTES == 4 && job->wide->invert(a, NULL, worker).info == 0) {
    const cpu_determinant determinant = job->wide->invert(a, &inverse, worker);
    cpu_determinant_store(job->determinants, w, PARTS, &determinant);
    if (determinant.info) return;
    sums = sum_terms(a, &inverse, worker->threads);
    if (sums.squares < FDET_SQUARED_SCATTER_LIMIT && !fdet_is_defective(defects_of(&sums), sums.moduli, true)) return;
  }
  if (job->determinants->info) job->determinants->info[w] = FDET_INFO_SINGULAR;
}

#endif
