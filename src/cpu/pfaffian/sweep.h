/* A sweep of a Pfaffian state's walker: its moves one by one, while its dual stays in the cache. */
#ifndef FDET_CPU_PFAFFIAN_SWEEP_H
#define FDET_CPU_PFAFFIAN_SWEEP_H

#include "cpu/pfaffian/moves.h"

/* Puts the row's candidate together, and returns its coupling to the `count` rows that have moved. */
INLINE double take_offer(const walker *s, const cpu_pairs_job *job, int64_t w, int64_t row, int64_t count) {
  const cpu_matrix proposals = cpu_matrix_at(job->sweep->proposals, w), crossings = cpu_matrix_at(job->values, w);
  const scalar *crossing = (const scalar *)crossings.data + row * crossings.row_stride;
  take_vector(s, &proposals, row, row, s->candidate);
  double coupled = 0;
  for (int64_t k = 0; k < count; k++) {
    const int64_t j = s->moved[k];
    s->candidate[j] = crossing[j * crossings.column_stride];
    if (job->sweep->coupling) coupled += fdet_real_at(job->sweep->coupling, w, row, j);
  }
  return coupled;
}

static void sweep_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const fdet_sweep *sweep = job->sweep;
  const walker s = walker_at(job->state, w, worker);
  for (int64_t row = 0, count = 0; row < s.n; row++) {
    const double threshold = fdet_real_at(sweep->thresholds, w, 0, row);
    const double margin = threshold - take_offer(&s, job, w, row, count);
    find_true_row(&s, row, s.own);
    const scalar ratio = dot(s.own, s.candidate, s.width);
    const double logarithm = log(PARTS == 1 ? (double)size_of(ratio) : hypot(real_part(ratio), imaginary_part(ratio)));
    const bool wanted = threshold != INFINITY && !(sweep->power * logarithm <= margin);
    note_proposal(s.head, row, isnan(margin) ? NOT_A_NUMBER : ratio);
    const bool moved = wanted && commit_proposal(&s, w, false, false);
    fdet_mask_set(sweep->accepted, w * s.n + row, moved);
    if (moved) s.moved[count++] = (int32_t)row;
  }
  flush_walker(&s);
}

#endif
