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

/* The ratios of the caller's derivatives, one set after another. */
static void write_kept_ratios(const slater *s, const scalar *row, const fdet_kept *kept, int64_t e,
                              const cpu_matrix *out, const row_scratch *scratch) {
  for (int64_t set = 0, first = 0; set < kept->count; first += kept->of[set++].view.rows) {
    const cpu_matrix values = cpu_matrix_at(&kept->of[set].view, e), part = block_of(out, 0, first, 1, values.rows);
    write_ratios(s, row, &values, &part, scratch);
  }
}

/* Entry e of a query. A row of -1 gives NaN. With a list of walkers, other threads may have the same matrix. */
OUTLINE void answer(const slater *s, int64_t row, const fdet_query *asked, int64_t e) {
  arena memory = scratch_of(s);
  const row_scratch scratch = lay_out_rows(s->state, &memory);
  const scalar *line = row < 0          ? NULL
                       : asked->walkers ? true_dual_row(s, row, scratch.row)
                                        : visit_row(s, row, scratch.row);
  if (asked->line) copy_stepping(scalars_at(asked->line, e), asked->line->column_stride, line, 1, s->n);
  if (!asked->out || !asked->out->columns) return;
  const fdet_batch *all = asked->out;
  const cpu_matrix out = {
      scalars_at(all, e) + asked->out_row * all->row_stride, SCALAR_TYPE, 1, all->columns, 0, all->column_stride};
  if (!line) {
    fill_matrix(&out, NOT_A_NUMBER);
  } else if (asked->kept) {
    write_kept_ratios(s, line, asked->kept, e, &out, &scratch);
  } else if (asked->values) {
    const cpu_matrix vectors = cpu_matrix_at(asked->values, e);
    const cpu_matrix values = block_of(&vectors, asked->first_vector, 0, out.columns, s->n);
    write_ratios(s, line, &values, &out, &scratch);
  } else {
    copy_stepping(out.data, out.column_stride, line, 1, s->n);
  }
}

static void row_ratios(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  const cpu_matrix values = cpu_matrix_at(job->values, w), out = cpu_matrix_at(job->out, w);
  flush_window(&s);
  arena memory = scratch_of(&s);
  const row_scratch scratch = lay_out_rows(s.state, &memory);
  for (int64_t i = 0; out.data && i < s.n; i++) {
    const cpu_matrix own = block_of(&values, i * out.columns, 0, out.columns, s.n);
    const cpu_matrix line = block_of(&out, i, 0, 1, out.columns);
    write_ratios(&s, s.dual + i * s.ld, &own, &line, &scratch);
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
  for (int64_t j = 0; j < out.rows; j++)
    answer(&s, job->lines->first + j, &(fdet_query){.out = job->out, .out_row = j}, w);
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
