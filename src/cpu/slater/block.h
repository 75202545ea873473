/* Moves of several rows, or columns, at once.
 *
 * A proposal makes the block's rows of the dual true, and builds on the stage its *core*: the inverse of their overlaps
 * with the new rows. That is an elimination with pivoting, so no matrix between the old one and the new one need be
 * regular. Accepting multiplies those rows by the core. They then join the window or, if the block does not fit there,
 * are folded into the dual at once. Columns are rows of the transpose. */
#ifndef FDET_CPU_BLOCK_H
#define FDET_CPU_BLOCK_H

#include <string.h>

#include "cpu/slater/window.h"

typedef struct staged_block {
  const cpu_stage *stage;
  int32_t *lines;
  scalar *values, *core;
  scalar *fresh; /* its true rows of the dual, unless it is direct */
} staged_block;

INLINE staged_block staged_at(const cpu_state *state, int64_t w) {
  const cpu_stage *stage = &state->stage;
  char *part = stage->memory + w * stage->bytes_each;
  return (staged_block){stage, (int32_t *)part, (scalar *)(part + stage->values), (scalar *)(part + stage->core),
                        (scalar *)(part + stage->fresh)};
}

typedef struct block_scratch {
  int64_t ld;
  scalar *overlaps; /* of each of the block's lines of the dual with each new one */
  scalar *weights, *column;
} block_scratch;

INLINE block_scratch lay_out_block(const cpu_state *state, arena *memory, int64_t lines) {
  block_scratch scratch = {.ld = whole_vectors(fdet_round_up(lines, 4))};
  scratch.column = lay_out_rows(state, memory).row;
  scratch.overlaps = take_scalars(memory, lines * scratch.ld);
  scratch.weights = take_scalars(memory, lines + 4);
  return scratch;
}

/* Returns whether the lines are in range and distinct. */
static bool read_lines(const slater *s, const staged_block *block, const fdet_index *index, int64_t walker) {
  for (int64_t j = 0; j < index->count; j++) {
    block->lines[j] = (int32_t)fdet_index_at(index, walker, j, s->n);
    if (block->lines[j] < 0 || slot_of(block->lines, j, block->lines[j]) < j) return false;
  }
  return true;
}

static bool fits_window(const slater *s, const staged_block *block) {
  const int64_t moved = s->record->moved;
  int64_t count = moved;
  for (int64_t j = 0; j < block->stage->lines; j++) count += slot_of(s->record->rows, moved, block->lines[j]) == moved;
  return !block->stage->direct && count <= s->state->delay;
}

/* Leaves the run, and stages the block's true rows. */
static void enter_lines(const slater *s, const staged_block *block) {
  cpu_record *record = s->record;
  const int64_t count = block->stage->lines;
  settle_window(s);
  record->first = record->end;
  const projection all = projection_by(s, 0, record->moved);
  project_rows(&all, &(row_set){s->dual, s->ld, block->lines, count}, block->fresh);
  for (int64_t j = 0; j < count; j++) { /* those of the window were true already */
    const int64_t slot = slot_of(record->rows, record->moved, block->lines[j]);
    if (slot < record->moved) copy_row(block->fresh + j * s->ld, fresh_row(s, slot), s->width);
  }
}

/* Line j of the block in the true dual. A column is copied to `room`. */
static const scalar *true_line(const slater *s, const staged_block *block, int64_t j, scalar *room) {
  if (!block->stage->direct) return block->fresh + j * s->ld;
  if (!block->stage->columns) return s->dual + block->lines[j] * s->ld;
  import_rows(room, 0, &(cpu_matrix){s->dual + block->lines[j], SCALAR_TYPE, 1, s->n, 0, s->ld});
  return room;
}

/* The core starts as the identity. */
static void find_overlaps(const slater *s, const staged_block *block, const block_scratch *scratch) {
  const int64_t count = block->stage->lines, core_ld = block->stage->core_ld;
  const row_set values = {block->values, s->ld, NULL, count};
  fill_row(scratch->overlaps, count * scratch->ld, ZERO);
  fill_row(block->core, count * core_ld, ZERO);
  for (int64_t i = 0; i < count; i++) {
    dots(scratch->overlaps + i * scratch->ld, &values, true_line(s, block, i, scratch->column), s->width);
    put(block->core + i * core_ld, i, ONE);
  }
}

/* Row operations bring the overlaps to the identity. The same ones make the core. Returns the ratio. */
static scalar eliminate_block(const staged_block *block, const block_scratch *scratch) {
  const int64_t count = block->stage->lines, ld = scratch->ld, core_ld = block->stage->core_ld;
  const int64_t length = whole_vectors(count);
  scalar *overlaps = scratch->overlaps;
  if (!rows_within(overlaps, 0, 1, count * ld, REAL_MAX)) return NOT_A_NUMBER;
  cpu_product ratio = {1, 0, 0};
  for (int64_t j = 0; j < count; j++) {
    const int64_t start = vector_start(j);
    int64_t best = j;
    for (int64_t l = j + 1; l < count; l++) {
      if (size_of(overlaps[l * ld + j]) > size_of(overlaps[best * ld + j])) best = l;
    }
    const scalar pivot = overlaps[best * ld + j];
    if (is_zero(pivot) || !is_finite(pivot)) return is_zero(pivot) ? ZERO : NOT_A_NUMBER;
    ratio = product_times(ratio, best == j ? pivot : negated(pivot));

    scalar *own = overlaps + j * ld + start, *own_core = block->core + j * core_ld;
    swap_rows(own, overlaps + best * ld + start, ld - start);
    swap_rows(own_core, block->core + best * core_ld, length);
    divide_row(own, ld - start, pivot);
    divide_row(own_core, length, pivot);
    for (int64_t i = 0; i < count; i++) scratch->weights[i] = i == j ? ZERO : overlaps[i * ld + j];
    subtract_outer(overlaps + start, ld, count, scratch->weights, own, ld - start);
    subtract_outer(block->core, core_ld, count, scratch->weights, own_core, length);
  }
  return scalar_of((real)scalbln(ratio.re, ratio.exponent), (real)scalbln(ratio.im, ratio.exponent));
}

INLINE void note_proposal(cpu_record *record, int64_t line, scalar ratio) {
  record->line = (int32_t)line;
  record->ratio[0] = real_part(ratio);
  record->ratio[1] = imaginary_part(ratio);
  if (line < 0) cpu_flag(record, FDET_INFO_BAD_INDEX);
}

static void propose_block(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  const staged_block block = staged_at(s.state, w);
  const int64_t lines = block.stage->lines;
  const bool valid = read_lines(&s, &block, job->lines, cpu_walker_of(&s.state->population, w));
  scalar ratio = NOT_A_NUMBER;
  const cpu_matrix values = cpu_matrix_at(job->values, w);
  import_rows(block.values, s.ld, &values);
  if (valid && !fdet_is_broken(s.record->determinant.info)) {
    if (!fits_window(&s, &block)) flush_window(&s);
    arena memory = scratch_of(&s);
    const block_scratch scratch = lay_out_block(s.state, &memory, lines);
    if (!block.stage->direct) enter_lines(&s, &block);
    find_overlaps(&s, &block, &scratch);
    ratio = eliminate_block(&block, &scratch);
  }
  note_proposal(s.record, !valid ? -1 : lines ? block.lines[0] : 0, ratio);
  if (job->out) *(scalar *)fdet_matrix_at(job->out, w) = ratio;
}

static void store_block(const slater *s) {
  const staged_block block = staged_at(s->state, s->w);
  for (int64_t j = 0; j < block.stage->lines; j++) {
    const cpu_matrix row = matrix_of(s->matrix + block.lines[j] * s->ld, 1, s->n, 0);
    const cpu_matrix column = {s->matrix + block.lines[j], SCALAR_TYPE, 1, s->n, 0, s->ld};
    export_rows(block.stage->columns ? &column : &row, block.values + j * s->ld, 0);
  }
}

/* The block's rows take the last slots, and the window's others take their moves. Its values are in the
 * matrix by now, and their room is free. */
static void join_window(const slater *s, const staged_block *block) {
  cpu_record *record = s->record;
  const int64_t count = block->stage->lines;
  for (int64_t j = 0; j < count; j++) {
    const int64_t slot = slot_of(record->rows, record->moved, block->lines[j]);
    if (slot == record->moved) continue;
    put_last(s, slot);
    record->moved--;
  }
  const left_factor core = {block->core, block->stage->core_ld, 1};
  multiply(&(product){block->values, s->ld, count, s->width, count, core, plain_rows(block->fresh, s->ld), true});
  for (int64_t j = 0; j < count; j++) copy_row(s->dual + block->lines[j] * s->ld, block->values + j * s->ld, s->width);
  memcpy(record->rows + record->moved, block->lines, (size_t)count * sizeof *block->lines);
  record->settled = record->moved;
  record->moved += (int32_t)count;
  record->first = record->end = block->lines[count - 1] + 1;
  settle_window(s);
}

static void fold_block(const slater *s, const staged_block *block) {
  const int64_t count = block->stage->lines;
  arena memory = scratch_of(s);
  folding f;
  lay_out_folding(&f, s->state->n, s->state->ld, &memory, count);
  const cpu_matrix inverse = cpu_transposed(matrix_of(s->dual, s->n, s->n, s->ld));
  scalar *dual = block->stage->columns ? take_scalars(&memory, s->n * s->ld) : s->dual;
  if (block->stage->columns) import_rows(dual, s->ld, &inverse);
  list_rows(&f, dual, block->lines, count, 0, 0);
  make_fresh_rows(&f, (left_factor){block->core, block->stage->core_ld, 1});
  if (f.others) pack_transposed(f.transposed, &(row_set){block->values, s->ld, NULL, count}, s->width);
  fold(&f, s->worker->threads);
  if (block->stage->columns) export_rows(&inverse, dual, s->ld);
}

/* Returns the largest cancellations of its lines. */
static cancellations apply_block(const slater *s) {
  const staged_block block = staged_at(s->state, s->w);
  cancellations most = {0, 0};
  if (block.stage->lines == 0) return most;
  for (int64_t j = 0; j < block.stage->lines; j++) {
    const scalar *values = block.values + j * s->ld;
    most.fresh = (real)fmax(most.fresh, cancellation_of(values, true_line(s, &block, j, s->worker->scratch), s->width));
    if (!block.stage->direct)
      most.stale = (real)fmax(most.stale, cancellation_of(values, s->dual + block.lines[j] * s->ld, s->width));
  }
  (block.stage->direct ? fold_block : join_window)(s, &block);
  return most;
}

#endif
