/* Proposing one row, and committing a proposal of any kind. A row enters the window only when it is accepted. */
#ifndef FDET_CPU_COMMIT_H
#define FDET_CPU_COMMIT_H

#include "cpu/slater/block.h"
#include "cpu/slater/ratios.h"
#include "cpu/slater/tend.h"

/* Copies a candidate, and returns its dot product with `line`. */
INLINE scalar take_candidate(const slater *s, const scalar *values, int64_t step, const scalar *line) {
  scalar *candidate = s->candidate;
  const int64_t n = s->n, whole = vector_start(n);
  if (step != 1) {
    for (int64_t j = 0; j < n; j++) candidate[j] = values[j * step];
    values = candidate;
  }
  const uintptr_t ahead = row_to_fetch(s->later, line), also = row_to_fetch(s->later, line);
  vector even[2] = {splat(0), splat(0)}, odd[2] = {splat(0), splat(0)}; /* two chains of additions, to halve the wait */
  int64_t j = 0;
  for (; j + SPAN < whole; j += 2 * (int64_t)SPAN) {
    const vector first = load(values + j), second = load(values + j + SPAN);
    fetch_element(ahead, j);
    fetch_element(ahead, j + SPAN);
    fetch_element(also, j);
    fetch_element(also, j + SPAN);
    store(candidate + j, first);
    store(candidate + j + SPAN, second);
    add_to_dot(even, load(line + j), first);
    add_to_dot(odd, load(line + j + SPAN), second);
  }
  for (; j < n; j += SPAN) {
    const vector last = j < whole ? load(values + j) : load_some(values + j, n - j);
    fetch_element(ahead, j);
    fetch_element(also, j);
    store(candidate + j, last);
    add_to_dot(even, load(line + j), last);
  }
  return scalar_of(total(even[0] + odd[0]), total(even[1] + odd[1]));
}

INLINE void propose_row(const slater *s, const fdet_move *move, int64_t w) {
  const int64_t row = fdet_index_at(move->row, cpu_walker_of(&s->state->population, w), 0, s->n);
  scalar ratio = NOT_A_NUMBER;
  if (row >= 0) {
    const scalar *line = visit_row(s, row, s->worker->scratch);
    ratio = take_candidate(s, scalars_at(move->values, w), move->values->column_stride, line);
  }
  note_proposal(s->record, row, ratio);
  if (!move->ratios) return;
  if (move->values->rows > 1) answer(s, row, &(fdet_query){.values = move->values, .out = move->ratios}, w);
  *scalars_at(move->ratios, w) = ratio;
}

INLINE double row_cancellation(const slater *s, const scalar *line, const scalar *candidate) {
  return fdet_is_guarded(&s->state->rules) ? cancellation_of(candidate, line, s->width) : 0;
}

/* Whether a move of these many lines needs no audit after it. */
INLINE bool is_calm(const cpu_record *record, scalar ratio, double cancellation, int64_t lines) {
  const fdet_guard *guard = &record->guard;
  return guard->patience > lines &&
         fdet_is_calm(guard->ratio_limit, guard->cancellation_limit, (float)size_of(ratio), (float)cancellation);
}

/* The book-keeping of every move that updates the dual, be it of a row, of a block or in a sweep. */
INLINE void count_move(cpu_record *record, scalar ratio, int64_t lines) {
  cpu_determinant_scale(&record->determinant, product_of(ratio), PARTS == 1);
  record->guard.patience -= (int32_t)lines;
}

/* A delay of 1 has no window: it updates the dual itself. */
INLINE cancellations apply_row(const slater *s, scalar scale) {
  if (s->state->delay > 1) return delay_move(s, scale);
  const int64_t row = s->record->line;
  const scalar *line = s->dual + row * s->ld;
  const cancellations found = store_move(s, row, line, line, scale, s->run);
  update_at_once(s, s->dual, s->ld, row, s->candidate, s->run);
  return found;
}

/* Returns whether the live proposal was stored. */
static bool commit_proposal(const slater *s, bool block, bool force) {
  cpu_record *record = s->record;
  if (record->line < 0) return false;
  const scalar ratio = scalar_of((real)record->ratio[0], (real)record->ratio[1]), scale = reciprocal(ratio);
  const fdet_fate fate = fdet_fate_of(record->determinant.info, is_finite(ratio), is_finite(scale), force);
  if (fate == FDET_REFUSE) {
    cpu_flag(record, FDET_INFO_REFUSED);
    return false;
  }
  if (block) store_block(s);
  if (fate == FDET_RENEW) {
    if (!block) copy_row(s->matrix + record->line * s->ld, s->candidate, s->width);
    if (fdet_is_regular(record->determinant.info) && is_finite(ratio)) record->determinant.info = record->line + 1;
    fdet_cpu_tend(s->state, s->w, FDET_INVERSION, s->worker);
    return true;
  }
  const int64_t lines = block ? s->state->stage.lines : 1;
  const cancellations found = block ? apply_block(s) : apply_row(s, scale);
  const bool calm = is_calm(record, ratio, fdet_is_guarded(&s->state->rules) ? found.fresh : 0, lines);
  count_move(record, ratio, lines);
  if (!calm) {
    flush_window(s);
    fdet_cpu_tend(s->state, s->w, FDET_AUDIT, s->worker);
  } else if (closes_window(s, found)) {
    empty_window(s);
  }
  return true;
}

#endif
