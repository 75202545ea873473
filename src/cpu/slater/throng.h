/* A move or a query for a group of matrices, one after another.
 *
 * A *throng* is too large for the cache, and each visit meets a few short rows in as many places, which no processor
 * foresees. So they are queued some visits ahead, and the kernels fetch them as they work. */
#ifndef FDET_CPU_THRONG_H
#define FDET_CPU_THRONG_H

#include "cpu/slater/commit.h"

/* It reads no record past `end`, which other threads may be changing. */
typedef struct tour {
  const cpu_state_job *job;
  int64_t w, end;
  fetch_queue later;
} tour;

INLINE void start_tour(tour *t, const cpu_state_job *job, int64_t group) {
  const int64_t members = cpu_count_members(&job->state->population, job->walkers);
  const bool whole = job->groups == 1; /* a small move would feel the divisions */
  t->job = job;
  t->w = whole ? 0 : members * group / job->groups;
  t->end = whole ? members : members * (group + 1) / job->groups;
  t->later.taken = t->later.added = 0;
}

INLINE void queue_commit(tour *t, const fdet_commit *how, int64_t w) {
  const slater s = slater_at(t->job->state, w, NULL);
  const fdet_move *steps = t->job->move;
  const bool wanted = is_wanted(&s, how), proposed = how == steps->before || !steps->values;
  const int64_t row =
      proposed ? s.record->line : fdet_index_at(steps->row, cpu_walker_of(&s.state->population, w), 0, s.n);
  const int64_t place = s.state->borrowed ? s.record->moved : fdet_max(row, 0);
  queue_row_if(&t->later, s.matrix + place * s.ld, wanted);
  queue_row_if(&t->later, s.dual + place * s.ld, wanted);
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

/* `index`, `how` and `values` may be NULL. */
INLINE void look_ahead(tour *t, const fdet_index *index, const fdet_commit *how, const fdet_batch *values) {
  const int64_t left = t->end - t->w;
  trim_queue(&t->later, FETCH_BACKLOG);
  if (left > VISITS_AHEAD + 2) {
    const uintptr_t record = (uintptr_t)cpu_record_at(t->job->state, t->w + VISITS_AHEAD + 2);
    UNROLL for (uintptr_t at = 0; at <= sizeof(cpu_record); at += CACHE_LINE) fetch_line(record + at);
  }
  if (how && left > VISITS_AHEAD) queue_commit(t, how, t->w + VISITS_AHEAD);
  if (values && left > VISITS_AHEAD) queue_row(&t->later, scalars_at(values, t->w + VISITS_AHEAD));
  if (index && left > RUNS_AHEAD) queue_run(t, index, t->w + RUNS_AHEAD);
}

static void move(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const fdet_move *steps = job->move;
  const bool staged = job->state->stage.live;
  tour t;
  for (start_tour(&t, job, group); t.w < t.end; t.w++) {
    slater s = slater_at(job->state, t.w, worker);
    if (job->thronged) {
      look_ahead(&t, steps->values ? steps->row : NULL, steps->before ? steps->before : steps->after, steps->values);
      s.later = &t.later;
    }
    if (steps->before) commit(&s, steps->before, staged);
    /* A move that is rejected beforehand costs nothing, unless its ratio is asked for or its row may be bad. */
    if (steps->values && (!steps->after || steps->ratios || steps->row->data || is_wanted(&s, steps->after)))
      propose_row(&s, steps, t.w);
    if (steps->after && commit(&s, steps->after, !steps->values && staged) && steps->kept) keep_derivatives(steps, t.w);
  }
}

static void query(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const cpu_population *population = &job->state->population;
  tour t;
  for (start_tour(&t, job, group); t.w < t.end; t.w++) {
    slater s = slater_at(job->state, cpu_listed_member(population, job->walkers, t.w), worker);
    if (job->thronged) {
      look_ahead(&t, job->query->row, NULL, NULL);
      s.later = &t.later;
    }
    answer(&s, fdet_index_at(job->query->row, cpu_walker_of(population, t.w), 0, s.n), job->query, t.w);
  }
}

#endif
