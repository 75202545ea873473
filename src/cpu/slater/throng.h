/* A move, a flush or a query for a group of matrices, one after another. They go in *legs*, and each step of a move
 * passes over a whole leg. The matrices that commit are listed first, so that no branch depends on a decision.
 *
 * A *throng* is too large for the cache, and each visit meets a few short rows in as many places, which no processor
 * foresees. So a visit tells the kernels what later ones need, and they fetch it as they work. */
#ifndef FDET_CPU_THRONG_H
#define FDET_CPU_THRONG_H

#include "cpu/slater/borrowed.h"
#include "cpu/slater/commit.h"

/* It reads no record outside its group, which other threads may be changing. */
typedef struct tour {
  const cpu_state_job *job;
  const cpu_worker *worker;
  int64_t first, end; /* of the leg */
  int64_t last;       /* the end of the group */
  int64_t count;      /* of the listed matrices */
  int64_t next_flush; /* the one whose dual is being fetched, or -1 */
  int64_t listed[LEG_MEMBERS];
  fetch_queue later;
} tour;

INLINE void start_tour(tour *t, const cpu_state_job *job, int64_t group, const cpu_worker *worker) {
  const int64_t members = cpu_count_members(&job->state->population, job->walkers);
  const bool whole = job->groups == 1; /* a small move would feel the divisions */
  t->job = job;
  t->worker = worker;
  t->end = whole ? 0 : members * group / job->groups;
  t->last = whole ? members : members * (group + 1) / job->groups;
  t->next_flush = -1;
  t->later.taken = t->later.added = 0;
}

INLINE bool next_leg(tour *t) {
  t->first = t->end;
  t->end = fdet_min(t->first + LEG_MEMBERS, t->last);
  return t->first < t->end;
}

/* ---- Looking ahead ---- */

INLINE void fetch_record(const cpu_state *state, int64_t w) {
  const uintptr_t record = (uintptr_t)cpu_record_at(state, w);
  UNROLL for (uintptr_t at = 0; at <= sizeof(cpu_record); at += CACHE_LINE) fetch_line(record + at);
}

/* What it takes to make a row true, unless it is. */
INLINE void queue_run(tour *t, const fdet_index *index, int64_t w) {
  const slater s = slater_at(t->job->state, w, NULL);
  const int64_t row = fdet_index_at(index, cpu_walker_of(&s.state->population, w), 0, s.n);
  if (row < 0 || is_in_run(s.record, row)) return;
  const cpu_matrix dual = stored_dual(&s);
  const int64_t end = has_runs(s.record) && s.state->delay > 1 ? usual_end_of_run(&s, row) : row + 1;
  for (int64_t i = row; i < end; i++) queue_row(&t->later, (scalar *)dual.data + i * dual.row_stride);
  if (end == row + 1) return; /* every move in no order meets the window, so the cache has kept it */
  for (int64_t slot = 0; slot < fdet_min(s.record->moved, FETCHED_SLOTS); slot++) {
    queue_row(&t->later, fresh_row(&s, slot));
    queue_row(&t->later, new_row(&s, slot));
  }
}

/* For a visit of a row. `values` may be NULL. Where all have one row, those that follow are likely to be in their runs
 * if this one is. */
INLINE void foresee_rows(tour *t, slater *s, const fdet_index *index, const fdet_batch *values) {
  const int64_t left = t->last - s->w, ahead = s->state->rows_ahead;
  s->later = &t->later;
  if (left > ahead + 1) fetch_record(s->state, s->w + ahead + 1);
  if (values && left > ahead) queue_row(&t->later, scalars_at(values, s->w + ahead));
  if (left <= RUNS_AHEAD || (!index->data && is_in_run(s->record, index->first - index->base))) return;
  trim_queue(&t->later, FETCH_BACKLOG);
  queue_run(t, index, s->w + RUNS_AHEAD);
}

/* For a flush of entry k of the list. The next is that of a matrix with at least so many moved rows. */
INLINE void foresee_flush(tour *t, slater *s, int64_t k, int64_t moved) {
  s->later = &t->later;
  s->started = t->next_flush == s->w;
  trim_queue(&t->later, VISITS_AHEAD);
  for (int64_t later = k + 1; later < fdet_min(t->count, k + FLUSHES_AHEAD); later++) {
    const slater next = slater_at(s->state, t->listed[later], NULL);
    if (next.record->moved < moved) continue;
    t->next_flush = next.w;
    s->next_dual = stored_dual(&next).data;
    return;
  }
}

/* For a commit of entry k of the list. */
INLINE void foresee_commits(tour *t, slater *s, int64_t k) {
  const cpu_state *state = s->state;
  const int64_t left = t->count - k;
  s->later = &t->later;
  if (s->record->moved == state->delay - 1) foresee_flush(t, s, k, state->delay - 1);
  if (left > VISITS_AHEAD + 2) fetch_record(state, t->listed[k + VISITS_AHEAD + 2]);
  if (left > VISITS_AHEAD) {
    const slater ahead = slater_at(state, t->listed[k + VISITS_AHEAD], NULL);
    const int64_t place = state->borrowed ? ahead.record->moved : fdet_max(ahead.record->line, 0);
    queue_row(&t->later, ahead.matrix + place * s->ld);
    if (state->borrowed || ahead.record->line != s->record->line) queue_row(&t->later, ahead.dual + place * s->ld);
  }
  const cpu_record *next = left > 1 ? cpu_record_at(state, t->listed[k + 1]) : s->record;
  if (next->line == s->record->line) s->apart = (uintptr_t)next - (uintptr_t)s->record;
}

/* ---- The steps of a leg ---- */

INLINE bool is_wanted(const tour *t, const fdet_commit *how, int64_t w) {
  return fdet_mask_at(how->mask, cpu_walker_of(&t->job->state->population, w));
}

/* `kept` is NULL, or the move whose derivatives are kept. */
INLINE void commit_leg(tour *t, const fdet_commit *how, bool block, const fdet_move *kept) {
  const cpu_state *state = t->job->state;
  const int64_t first = t->first, end = t->end;
  int64_t count = 0;
  for (int64_t w = end - 1; w >= first; w--) { /* the cache has kept the latest proposals */
    t->listed[count] = w;
    count += is_wanted(t, how, w);
    fdet_mask_set(how->committed, w, false);
  }
  t->count = count;
  for (int64_t k = 0; k < count; k++) {
    slater s = slater_at(state, t->listed[k], t->worker);
    if (t->job->thronged) foresee_commits(t, &s, k);
    if (!(state->borrowed ? commit_borrowed(&s) : commit_proposal(&s, block, how->force))) continue;
    fdet_mask_set(how->committed, s.w, true);
    if (kept) keep_derivatives(kept, s.w);
  }
}

INLINE void propose_leg(tour *t, const fdet_move *steps) {
  /* A move that is rejected beforehand costs nothing, unless its ratio is asked for or its row may be bad. */
  const bool all = !steps->after || steps->ratios || steps->row->data;
  for (int64_t w = t->first; w < t->end; w++) {
    slater s = slater_at(t->job->state, w, t->worker);
    if (t->job->thronged) foresee_rows(t, &s, steps->row, steps->values);
    if (all || is_wanted(t, steps->after, w)) propose_row(&s, steps, w);
  }
}

/* ---- The tasks ---- */

static void move(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const fdet_move *steps = job->move;
  const bool staged = job->state->stage.live;
  tour t;
  for (start_tour(&t, job, group, worker); next_leg(&t);) {
    if (steps->before) commit_leg(&t, steps->before, staged, NULL);
    if (steps->values) propose_leg(&t, steps);
    if (steps->after) commit_leg(&t, steps->after, !steps->values && staged, steps->kept ? steps : NULL);
  }
}

static void flush(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  tour t;
  for (start_tour(&t, job, group, worker); next_leg(&t);) {
    t.count = t.end - t.first;
    for (int64_t k = 0; k < t.count; k++) t.listed[k] = t.first + k;
    for (int64_t k = 0; k < t.count; k++) {
      slater s = slater_at(job->state, t.listed[k], worker);
      if (job->thronged && s.record->moved) foresee_flush(&t, &s, k, 1);
      flush_window(&s);
      cpu_determinant_update_log(&s.record->determinant); /* so that a packed walker goes on with the same bits */
    }
  }
}

static void query(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const cpu_population *population = &job->state->population;
  tour t;
  for (start_tour(&t, job, group, worker); next_leg(&t);) {
    for (int64_t e = t.first; e < t.end; e++) {
      slater s = slater_at(job->state, cpu_listed_member(population, job->walkers, e), worker);
      if (job->thronged) foresee_rows(&t, &s, job->query->row, NULL);
      answer(&s, fdet_index_at(job->query->row, cpu_walker_of(population, e), 0, s.n), job->query, e);
    }
  }
}

#endif
