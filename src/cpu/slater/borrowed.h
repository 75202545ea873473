/* Commits on a dual that is the caller's. With no matrix to audit against, the guard can only estimate the wear. */
#ifndef FDET_CPU_BORROWED_H
#define FDET_CPU_BORROWED_H

#include "cpu/slater/window.h"

INLINE bool wears_out(const slater *s, const scalar *candidate, scalar ratio, double cancellation) {
  const fdet_guard_rules *rules = &s->state->rules;
  const real range = (real)fdet_guard_range(rules);
  vector peaks = splat(0);
  for (int64_t j = 0; j < s->width; j += SPAN) peaks = larger(magnitudes(load(candidate + j)), peaks);
  const real peak = largest(peaks)[0]; /* a row with a finite ratio is finite */
  if (peak > range || peak <= 1 / range) return true;
  return fdet_guard_wears_out(&s->record->guard, rules, size_of(ratio), size_of(sum_of(ratio, negated(ONE))),
                              cancellation);
}

/* Returns whether the live proposal was stored. */
static bool commit_borrowed(const slater *s) {
  cpu_record *record = s->record;
  if (record->line < 0) return false;
  const scalar ratio = scalar_of((real)record->ratio[0], (real)record->ratio[1]), scale = reciprocal(ratio);
  if (!is_finite(ratio) || !is_finite(scale)) {
    cpu_flag(record, FDET_INFO_REFUSED);
    return false;
  }
  const cancellations found = delay_move(s, scale);
  if (fdet_is_guarded(&s->state->rules) && wears_out(s, s->candidate, ratio, fmax(found.fresh, found.stale)))
    record->determinant.info = FDET_INFO_WORN;
  if (closes_window(s, found)) empty_window(s);
  return true;
}

static void keep_derivatives(const fdet_move *move, int64_t w) {
  const cpu_matrix values = cpu_matrix_at(move->values, w);
  for (int64_t set = 0, first = 1; set < move->kept->count; first += move->kept->of[set++].view.rows) {
    const cpu_matrix to = cpu_matrix_at(&move->kept->of[set].view, w);
    const cpu_matrix from = block_of(&values, first, 0, to.rows, to.columns);
    if (to.data) copy_matrix(&to, &from);
  }
}

#endif
