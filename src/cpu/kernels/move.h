/* Proposing one row, and committing a proposal of any kind. A row enters the window only when it is accepted: until
 * then its line of the core lies just past the window's end, where nothing else looks. */
#ifndef FDET_CPU_MOVE_H
#define FDET_CPU_MOVE_H

#include "cpu/kernels/block.h"
#include "cpu/kernels/ratios.h"

/* Returns the candidate's ratio, and keeps its overlaps with the window's stale rows for the commit. */
INLINE scalar enter_candidate(const slater *s, int64_t row, const scalar *candidate, int64_t *slot) {
  const cpu_state *state = s->state;
  cpu_record *record = s->record;
  *slot = slot_of(record->rows, record->moved, row);
  if (*slot == state->delay) {
    flush_window(s);
    *slot = 0;
  }
  scalar *line = s->core + *slot * state->core_ld, *overlaps = part_of(record, state->overlaps);
  if (*slot == record->moved) {
    record->rows[*slot] = (int32_t)row;
    mix_window(s, row, s->worker->scratch, line, state->core_ld);
    put(line, *slot, ONE);
  }
  const row_set stale = window_rows(s, s->dual, fdet_max(record->moved, *slot + 1));
  store(overlaps + vector_start(stale.count - 1), splat(0));
  dots(overlaps, &stale, candidate, s->width);
  return dot(line, overlaps, whole_vectors(stale.count));
}

INLINE void propose_row(const slater *s, const fdet_move *move, int64_t w) {
  const int64_t row = fdet_index_at(move->row, cpu_walker_of(s->state, w), 0, s->n);
  scalar *candidate = part_of(s->record, s->state->candidate), ratio = NOT_A_NUMBER;
  int64_t slot = 0;
  if (row >= 0) {
    const scalar *values = scalars_at(move->values, w);
    const int64_t step = move->values->column_stride;
    if (step == 1) {
      copy_run(candidate, values, s->n);
    } else {
      for (int64_t j = 0; j < s->n; j++) candidate[j] = values[j * step];
    }
    ratio = s->state->delay == 1 ? dot(s->dual + row * s->ld, candidate, s->width)
                                 : enter_candidate(s, row, candidate, &slot);
  }
  note_proposal(s->record, row, slot, ratio);
  if (!move->ratios) return;
  if (move->values->rows > 1) {
    const cpu_matrix values = cpu_matrix_at(move->values, w), out = cpu_matrix_at(move->ratios, w);
    ratios_at_row(s, row, &values, &out);
  }
  *scalars_at(move->ratios, w) = ratio;
}

/* `scale` is the reciprocal of the ratio. A delay of 1 has no window: it updates the dual itself. */
INLINE void apply_row(const slater *s, scalar scale) {
  const cpu_state *state = s->state;
  cpu_record *record = s->record;
  if (state->delay == 1) {
    replace_row(s->dual, s->ld, s->n, s->width, record->line, part_of(record, state->candidate), scale);
    return;
  }
  if (record->slot == record->moved) record->moved++;
  replace_row(s->core, state->core_ld, record->moved, whole_vectors(record->moved), record->slot,
              part_of(record, state->overlaps), scale);
}

/* Returns whether the live proposal was stored. */
static bool commit_proposal(const slater *s, int64_t w, bool block, bool force) {
  cpu_record *record = s->record;
  if (record->line < 0) return false;
  const scalar ratio = scalar_of((real)record->ratio[0], (real)record->ratio[1]), scale = reciprocal(ratio);
  if (!is_finite(scale) && !force) {
    cpu_flag(record, FDET_INFO_REFUSED);
    return false;
  }
  if (block) {
    store_block(s, w);
  } else {
    copy_row(s->matrix + record->line * s->ld, part_of(record, s->state->candidate), s->width);
  }
  if (is_finite(scale)) {
    block ? apply_block(s, w) : apply_row(s, scale);
    cpu_determinant_scale(&record->determinant, product_of(ratio), PARTS == 1);
  } else if (!fdet_is_broken(record->determinant.info)) {
    const cpu_determinant broken = cpu_broken_determinant(is_finite(ratio) ? record->line + 1 : FDET_INFO_NOT_FINITE);
    break_matrix(s->state, w, &broken);
  }
  return true;
}

INLINE void commit(const slater *s, const fdet_commit *how, int64_t w, bool block) {
  const bool wanted = fdet_mask_at(how->mask, cpu_walker_of(s->state, w));
  fdet_mask_set(how->committed, w, wanted && commit_proposal(s, w, block, how->force));
}

static void move(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  if (job->move->before) commit(&s, job->move->before, w, s.state->stage.live);
  if (job->move->values) propose_row(&s, job->move, w);
  if (job->move->after) commit(&s, job->move->after, w, !job->move->values && s.state->stage.live);
}

#endif
