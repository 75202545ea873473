/* A Metropolis sweep in one call, a block of rows at a time. One product gives the block's table of overlaps, on which
 * its moves are decided. The accepted ones are then folded into the dual together. A move that the guard has to see
 * ends the block, and is made alone. */
#ifndef FDET_CPU_SWEEP_H
#define FDET_CPU_SWEEP_H

#include "cpu/slater/commit.h"
#include "cpu/slater/overlaps.h"

typedef struct sweeper {
  folding folding;
  overlap_table table;
  scalar *proposals;
  int32_t *accepted; /* the rows that have moved in this sweep */
  int64_t count;
  fetch_stack later;
  bool held_up; /* the block ended at a move that is wanted, and is not calm */
} sweeper;

INLINE void lay_out_sweeper(sweeper *k, const cpu_state *state, arena *memory, int64_t lines) {
  lay_out_folding(&k->folding, state->n, state->ld, memory, lines);
  k->table.entries = take_scalars(memory, lines * whole_vectors(lines));
  k->table.slots = take_indices(memory, lines);
  k->table.scales = take_scalars(memory, lines);
  k->proposals = take_scalars(memory, lines * state->width);
  k->accepted = take_indices(memory, state->n);
  k->count = 0;
}

/* Each operation starts at the beginning of the scratch, after any flush that it needs. */
static int64_t state_scratch(const cpu_state *state, int64_t lines, bool columns) {
  arena block = {0}, folds = {0};
  sweeper k;
  lay_out_block(state, &block, lines);
  lay_out_sweeper(&k, state, &folds, lines);
  if (columns) take_scalars(&folds, state->n * state->ld);
  return fdet_max(flush_scratch(state), fdet_max(block.used, folds.used));
}

INLINE double sum_listed(const void *row, bool single, int64_t step, const int32_t *list, int64_t count) {
  double sums[4] = {0}; /* four chains of additions, to shorten the wait */
  int64_t j = 0;
  for (; j + 4 <= count; j += 4) {
    UNROLL for (int i = 0; i < 4; i++) sums[i] +=
        single ? ((const float *)row)[list[j + i] * step] : ((const double *)row)[list[j + i] * step];
  }
  for (; j < count; j++)
    sums[0] += single ? ((const float *)row)[list[j] * step] : ((const double *)row)[list[j] * step];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

INLINE double coupling_sum(const cpu_matrix *coupling, int64_t row, const sweeper *k) {
  const void *line = block_of(coupling, row, 0, 1, 1).data;
  if (coupling->type == FDET_FLOAT32) return sum_listed(line, true, coupling->column_stride, k->accepted, k->count);
  return sum_listed(line, false, coupling->column_stride, k->accepted, k->count);
}

/* Whether power * log|ratio| + coupled > threshold, or NaN leaves that open below an infinite threshold. The bits of a
 * double, read as an integer, give its logarithm to base 2 within 0.09, which nearly always decides. The next row waits
 * for this, so the ratio comes in last. */
INLINE bool passes(scalar ratio, double power, double bits_per_unit, double coupled, double threshold) {
  if (is_ordinary(ratio)) {
    const double square = PARTS == 1 ? (double)real_part(ratio) * real_part(ratio)
                                     : (double)real_part(ratio) * real_part(ratio) +
                                           (double)imaginary_part(ratio) * imaginary_part(ratio);
    const double needed = (threshold - coupled) * bits_per_unit;
    int64_t bits = 0;
    memcpy(&bits, &square, sizeof bits);
    if ((double)bits > needed + (1023 + 0.003) * 0x1p52) return true;
    if ((double)bits < needed + (1023 - 0.09) * 0x1p52) return false;
  }
  const bool regular = is_finite(ratio) && !is_zero(ratio);
  const double logarithm = regular ? cpu_product_log(product_of(ratio)) : log(size_of(ratio));
  return threshold != INFINITY && !(power * logarithm + coupled <= threshold);
}

/* A fold costs by whole vectors of accepted rows. So a block ends on one, unless the rest is likely to fill another. */
INLINE bool is_good_end(int64_t accepted, int64_t decided, int64_t left) {
  return accepted % SPAN == 0 && 4 * left * accepted < 3 * decided * SPAN;
}

/* Makes the Metropolis tests of a block, and returns how many. */
OUTLINE int64_t decide_rows(sweeper *restrict k, const slater *s, const fdet_sweep *sweep, int64_t w, int64_t first,
                            const row_set *offered) {
  cpu_record *record = s->record;
  const int64_t count = offered->count;
  const bool regular = fdet_is_regular(record->determinant.info);
  const int64_t n = k->folding.n, ld = k->table.ld, earlier = k->count;
  const cpu_matrix thresholds = cpu_matrix_at(sweep->thresholds, w);
  const cpu_matrix coupling = sweep->coupling ? cpu_matrix_at(sweep->coupling, w) : (cpu_matrix){0};
  const double bits_per_unit = 0x1p53 / CPU_LOG_2 / sweep->power;
  scalar *table = k->table.entries;
  int64_t decided = 0, accepted = 0;
  while (decided < count) {
    const int64_t slot = decided++, row = first + slot, at = row * thresholds.column_stride;
    const double threshold =
        thresholds.type == FDET_FLOAT32 ? ((float *)thresholds.data)[at] : ((double *)thresholds.data)[at];
    const double coupled = coupling.data ? coupling_sum(&coupling, row, k) : 0;
    const scalar ratio = table[slot * ld + slot], scale = reciprocal(ratio);
    if (!passes(ratio, sweep->power, bits_per_unit, coupled, threshold)) continue;
    if (isnan(threshold) || isnan(coupled)) {
      cpu_flag(record, FDET_INFO_REFUSED);
      continue;
    }
    const double cancellation = row_cancellation(s, s->dual + row * s->ld, row_in(offered, slot));
    k->held_up = !regular || !is_ordinary(ratio) || !is_calm(record, ratio, cancellation, 1);
    if (k->held_up) break;
    eliminate_slot(table, ld, count, slot, scale);
    count_move(record, ratio, 1);
    k->table.slots[accepted] = (int32_t)slot;
    k->table.scales[accepted] = scale;
    k->accepted[earlier + accepted] = (int32_t)row;
    k->count = earlier + ++accepted;
    if (first + count < n && is_good_end(accepted, decided, count - decided)) break;
  }
  k->table.accepted = accepted;
  return decided;
}

INLINE void stack_rows(fetch_stack *stack, const fdet_batch *view, int64_t w, int64_t first, int64_t count) {
  if (!view || view->column_stride != 1 || view->row_stride > 2 * view->columns) return;
  const int64_t pitch = view->row_stride * fdet_scalar_bytes(view->type);
  stack_stretch(stack, (char *)fdet_matrix_at(view, w) + first * pitch, count * pitch);
}

/* Stacks what the block that starts at this row needs. Past the last row, that is the next matrix's first block, with
 * the start of its dual, or all of a small one. */
static void stack_block(fetch_stack *stack, const slater *s, const fdet_sweep *sweep, int64_t first) {
  const int64_t w = s->w + (first == s->n), start = first == s->n ? 0 : first, pitch = s->ld * SCALAR_BYTES;
  const int64_t count = fdet_min(s->state->sweep_rows, s->n - start);
  stack->count = 0;
  if (w == s->state->population.walkers) return;
  const slater next = slater_at(s->state, w, NULL);
  stack_stretch(stack, next.matrix + start * s->ld, count * pitch);
  stack_rows(stack, sweep->coupling, w, start, count);
  if (start == 0) stack_stretch(stack, next.dual, fdet_min(count + TALL_TILE_ROWS, s->n) * pitch);
  stack_rows(stack, sweep->proposals, w, start, count);
}

/* Returns the number of rows that it has decided. */
static int64_t sweep_block(const slater *s, const fdet_sweep *sweep, int64_t w, int64_t first, sweeper *k) {
  const int64_t count = fdet_min(s->state->sweep_rows, s->n - first);
  const cpu_matrix all = cpu_matrix_at(sweep->proposals, w), proposals = block_of(&all, first, 0, count, s->n);
  row_set offered = {proposals.data, proposals.row_stride, NULL, count};
  if (proposals.column_stride != 1 || s->n != s->width) {
    import_rows(k->proposals, s->width, &proposals);
    offered = (row_set){k->proposals, s->width, NULL, count};
  }
  folding *f = &k->folding;
  overlap_table *t = &k->table;
  t->ld = whole_vectors(count);
  const right_factor transposed = pack_transposed(f->transposed, &offered, s->width);
  multiply(&(product){t->entries, t->ld, count, t->ld, s->n, {s->dual + first * s->ld, s->ld, 1}, transposed, true});
  const int64_t decided = decide_rows(k, s, sweep, w, first, &offered);
  if (t->accepted == 0) return decided;

  const row_set new_rows = {offered.base, offered.ld, t->slots, t->accepted};
  for (int64_t i = 0; i < t->accepted; i++)
    copy_row(s->matrix + (first + t->slots[i]) * s->ld, row_in(&new_rows, i), s->width);
  if (t->accepted < decided) {
    close_table(t);
    pack_transposed(f->transposed, &new_rows, s->width);
  }
  list_rows(f, s->dual, k->accepted + k->count - t->accepted, t->accepted, 0, 0);
  solve_fresh_rows(t, f);
  stack_block(f->later = &k->later, s, sweep, first + decided);
  f->cached = first > 0 && s->n * s->ld * SCALAR_BYTES <= CACHED_DUAL_BYTES;
  fold(f, s->worker->threads);
  return decided;
}

/* Makes a move that has passed its test, as a single one. Returns whether it was stored. */
OUTLINE bool move_alone(const slater *s, const fdet_sweep *sweep, int64_t w, int64_t row) {
  const cpu_matrix all = cpu_matrix_at(sweep->proposals, w), proposal = block_of(&all, row, 0, 1, s->n);
  const fdet_batch values = {proposal.data, NULL, SCALAR_TYPE, 1, 1, s->n, 0, 0, proposal.column_stride};
  const fdet_index index = {.bits = 64, .count = 1, .first = row};
  propose_row(s, &(fdet_move){.row = &index, .values = &values}, 0);
  const bool stored = commit_proposal(s, false, false);
  flush_window(s);
  return stored;
}

static void sweep(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  flush_window(&s);
  arena memory = scratch_of(&s);
  sweeper k;
  lay_out_sweeper(&k, s.state, &memory, s.state->sweep_rows);
  const cpu_worker beyond = {memory.memory + memory.used, worker->threads};
  const slater alone = slater_at(job->state, w, &beyond);
  for (int64_t first = 0; first < s.n && !fdet_is_broken(s.record->determinant.info);) {
    k.held_up = false;
    first += sweep_block(&s, job->sweep, w, first, &k);
    if (k.held_up && move_alone(&alone, job->sweep, w, first - 1)) k.accepted[k.count++] = (int32_t)first - 1;
  }
  cpu_determinant_update_log(&s.record->determinant);
  if (!job->sweep->accepted) return;
  const fdet_mask mask = *job->sweep->accepted;
  memset((char *)mask.data + w * s.n * (mask.bits >> 3), 0, (size_t)(s.n * (mask.bits >> 3)));
  for (int64_t i = 0; i < k.count; i++) fdet_mask_set(&mask, w * s.n + k.accepted[i], true);
}

#endif
