/* What can be asked of a Slater matrix without moving it: ratios, rows of the dual, and the drift. */
#ifndef FDET_CPU_RATIOS_H
#define FDET_CPU_RATIOS_H

#include "cpu/blas/table.h"
#include "cpu/guard/drift.h"
#include "cpu/slater/window.h"

/* Element (0, j) of `out` = row . vector j of `values`. */
static void write_ratios(const slater *s, const scalar *row, const cpu_matrix *values, const cpu_matrix *out,
                         const row_scratch *scratch) {
  for (int64_t first = 0; first < values->rows; first += VECTOR_GROUP) {
    const cpu_matrix from = block_of(values, first, 0, fdet_min(VECTOR_GROUP, values->rows - first), s->n);
    row_set group = {from.data, from.row_stride, NULL, from.rows};
    if (from.column_stride != 1 || s->n != s->width) {
      import_rows(scratch->vectors, s->width, &from);
      group = (row_set){scratch->vectors, s->width, NULL, from.rows};
    }
    scalar results[VECTOR_GROUP];
    dots(results, &group, row, s->width);
    for (int64_t j = 0; j < from.rows; j++) ((scalar *)out->data)[(first + j) * out->column_stride] = results[j];
  }
}

/* A row of -1 gives NaN. */
OUTLINE void ratios_at_row(const slater *s, int64_t row, const cpu_matrix *values, const cpu_matrix *out) {
  arena memory = scratch_of(s);
  const row_scratch scratch = lay_out_rows(s->state, &memory);
  if (row < 0) {
    fill_matrix(out, NOT_A_NUMBER);
  } else {
    write_ratios(s, true_dual_row(s, row, &scratch), values, out, &scratch);
  }
}

/* A row of -1 gives NaN. */
static void write_dual_row(const slater *s, int64_t row, const cpu_matrix *out) {
  arena memory = scratch_of(s);
  const row_scratch scratch = lay_out_rows(s->state, &memory);
  if (row < 0) {
    fill_matrix(out, NOT_A_NUMBER);
  } else {
    export_rows(out, true_dual_row(s, row, &scratch), 0);
  }
}

static void query(const void *argument, int64_t e, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const fdet_query *asked = job->query;
  const cpu_population *population = &job->state->population;
  const slater s = slater_at(job->state, cpu_listed_member(population, job->walkers, e), worker);
  const int64_t row = fdet_index_at(asked->row, cpu_walker_of(population, e), 0, s.n);
  const cpu_matrix whole = cpu_matrix_at(asked->out, e);
  if (!whole.data) return;
  const cpu_matrix out = block_of(&whole, asked->out_row, 0, 1, whole.columns);
  if (asked->values) {
    const cpu_matrix all = cpu_matrix_at(asked->values, e);
    const cpu_matrix values = block_of(&all, asked->first_vector, 0, out.columns, s.n);
    ratios_at_row(&s, row, &values, &out);
  } else {
    write_dual_row(&s, row, &out);
  }
}

static void row_ratios(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  const cpu_matrix values = cpu_matrix_at(job->values, w), out = cpu_matrix_at(job->out, w);
  flush_window(&s);
  for (int64_t i = 0; out.data && i < s.n; i++) {
    const cpu_matrix own = block_of(&values, i * out.columns, 0, out.columns, s.n);
    const cpu_matrix line = block_of(&out, i, 0, 1, out.columns);
    ratios_at_row(&s, i, &own, &line);
  }
}

static int64_t table_scratch(const cpu_state *state, int64_t vectors) {
  arena counter = {0};
  lay_out_table(&counter, fdet_max(state->n, vectors), state->n);
  return counter.used;
}

/* Vectors that would fill little of a tile pass the dual one at a time. */
static void write_narrow_table(const slater *s, const cpu_matrix *values, const cpu_matrix *out) {
  arena memory = scratch_of(s);
  const row_scratch scratch = lay_out_rows(s->state, &memory);
  for (int64_t j = 0; j < values->rows; j++) {
    const cpu_matrix from = block_of(values, j, 0, 1, s->n), to = cpu_transposed(block_of(out, 0, j, s->n, 1));
    import_rows(scratch.row, 0, &from);
    dots(scratch.vectors, &(row_set){s->dual, s->ld, NULL, s->n}, scratch.row, s->width);
    export_rows(&to, scratch.vectors, 0);
  }
}

static void ratio_table(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  const cpu_matrix values = cpu_matrix_at(job->values, w), out = cpu_matrix_at(job->out, w);
  flush_window(&s);
  if (2 * values.rows <= SPAN) {
    write_narrow_table(&s, &values, &out);
    return;
  }
  arena memory = scratch_of(&s);
  table_memory t = lay_out_table(&memory, fdet_max(s.n, values.rows), s.n);
  t.ready = job->packed_values;
  const cpu_matrix dual = matrix_of(s.dual, s.n, s.n, s.ld);
  write_table(&out, &dual, &values, &t);
}

/* A row costs 2 n multiply-adds for each one in the window, so for a few rows a flush would not pay. */
static void inverse_rows(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  const cpu_matrix out = cpu_matrix_at(job->out, w);
  if (out.rows > 1 && 4 * out.rows > s.n) flush_window(&s);
  for (int64_t j = 0; j < out.rows; j++) {
    const cpu_matrix line = block_of(&out, j, 0, 1, s.n);
    write_dual_row(&s, job->lines->first + j, &line);
  }
}

static double drift(const cpu_state *state, int64_t w, const cpu_worker *worker) {
  const slater s = slater_at(state, w, worker);
  if (!fdet_is_regular(s.record->determinant.info)) return NAN;
  if (s.n == 0) return 0;
  flush_window(&s);
  const cpu_matrix matrix = matrix_of(s.matrix, s.n, s.n, s.ld), dual = matrix_of(s.dual, s.n, s.n, s.ld);
  return drift_of(&matrix, &dual, worker);
}

#endif
