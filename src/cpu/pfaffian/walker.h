/* One walker of a Pfaffian state: its flush, the guard's care of it, and its ways in. */
#ifndef FDET_CPU_PFAFFIAN_WALKER_H
#define FDET_CPU_PFAFFIAN_WALKER_H

#include "cpu/pfaffian/one.h"
#include "cpu/pfaffian/state.h"

/* The padding of every row holds zeros. */
typedef struct walker {
  const cpu_pairs *state;
  cpu_pairs_head *head;
  triangle matrix, dual;
  scalar *window, *candidate, *own;
  int32_t *moved;
  int64_t n, ld, width;
  const cpu_worker *worker;
} walker;

INLINE walker walker_at(const cpu_pairs *state, int64_t w, const cpu_worker *worker) {
  char *record = (char *)cpu_pairs_at(state, w);
  scalar *dual = (scalar *)(record + state->dual);
  return (walker){state,
                  (cpu_pairs_head *)record,
                  {(scalar *)(record + state->matrix), state->n, state->ld},
                  {dual, state->n, state->ld},
                  dual + state->padded * state->ld,
                  (scalar *)(record + state->candidate),
                  (scalar *)(record + state->own),
                  (int32_t *)(record + state->moved),
                  state->n,
                  state->ld,
                  state->padded,
                  worker};
}

static void measure(cpu_pairs *state) {
  state->padded = whole_grains(state->n);
  state->ld = take_triangle(&(arena){0}, state->n).ld;
}

INLINE cpu_matrix square_of(const triangle *t) { return matrix_of(t->data, t->n, t->n, t->ld); }

INLINE fdet_batch batch_of(const triangle *t) {
  return (fdet_batch){t->data, NULL, SCALAR_TYPE, 1, t->n, t->n, 0, t->ld, 1};
}

OUTLINE void flush_walker(const walker *s) {
  const int64_t rows = 2 * (int64_t)s->head->pending;
  for (int64_t first = 0; first < rows; first += DEEPEST_PANEL) {
    const skew_elimination e = {s->dual, s->window + first * s->ld, .pending = fdet_min(DEEPEST_PANEL, rows - first),
                                .extent = s->n};
    for (int64_t band = 0; band < count_bands(&e); band++) flush_band(&e, band);
  }
  if (rows) mirror_triangle(&s->dual, REAL_MAX);
  s->head->pending = 0;
}

/* ---- The guard --------------------------------------------------------------------------------------------------- */

INLINE void clear_square(const walker *s, const triangle *t) { fill_row(t->data, s->width * s->ld, ZERO); }

static void break_walker(const walker *s) {
  const cpu_matrix dual = square_of(&s->dual);
  clear_square(s, &s->dual);
  fill_matrix(&dual, NOT_A_NUMBER);
  s->head->pfaffian = cpu_broken_determinant(FDET_INFO_NOT_FINITE);
}

/* Inverts the lower triangle of `from` into the dual, in double. */
static cpu_determinant invert_into_dual(const walker *s, const triangle *from) {
  cpu_determinant found = {.sign = {0, 0}};
  const fdet_skew_job call = {batch_of(from),
                              fdet_transposed(batch_of(&s->dual)),
                              true,
                              FDET_READING_LOWER,
                              fdet_double_of(SCALAR_TYPE),
                              .pfaffians = {found.sign, &found.logabsdet, &found.info}};
  s->state->wide->eliminate_one(&(cpu_skew_job){&call, s->state->wide, false}, 0, s->worker);
  return found;
}

/* Puts a regular matrix nearby into the dual. */
static void nudge_into_dual(const walker *s, int attempt) {
  double *lengths = s->worker->scratch, longest = 0;
  for (int64_t i = 0; i < s->n; i++) {
    lengths[i] = 0;
    for (int64_t j = 0; j < s->n; j++) lengths[i] = fmax(lengths[i], (double)size_of(s->matrix.data[i * s->ld + j]));
    longest = fmax(longest, lengths[i]);
  }
  for (int64_t i = 0; i < s->n; i++) {
    for (int64_t j = 0; j < i; j++) {
      const double nudge =
          fdet_guard_nudge(&s->state->rules, attempt, i, j) * fdet_nudge_unit(lengths[i], lengths[j], longest);
      s->dual.data[i * s->ld + j] = sum_of(s->matrix.data[i * s->ld + j], scalar_of((real)nudge, 0));
    }
  }
}

static bool passes_audit(const walker *s, fdet_duty duty) {
  const cpu_matrix matrix = square_of(&s->matrix), dual = square_of(&s->dual);
  const fdet_audit audit = s->state->plain_wide->audit(&matrix, &dual, s->worker);
  cpu_pairs_head *head = s->head;
  if (!fdet_guard_passes(&head->guard, &s->state->rules, duty, &audit, cpu_determinant_log(&head->pfaffian)))
    return false;
  head->pfaffian.info = head->guard.noted;
  return true;
}

static void renew(const walker *s) {
  cpu_pairs_head *head = s->head;
  const int32_t former = head->pfaffian.info;
  head->pending = 0;
  if (head->guard.noted == FDET_INFO_NOT_SKEW) head->guard.noted = 0;
  clear_square(s, &s->dual);
  const cpu_determinant found = head->pfaffian = invert_into_dual(s, &s->matrix);
  if (found.info == 0 && passes_audit(s, FDET_INVERSION)) return;
  head->pfaffian = cpu_broken_determinant(fdet_singular_info(former, found.info));
  for (int attempt = 0; attempt < FDET_NUDGES && found.info != FDET_INFO_NOT_FINITE; attempt++) {
    nudge_into_dual(s, attempt);
    const int32_t info = invert_into_dual(s, &s->dual).info;
    if (info == 0 || info == FDET_INFO_SINGULAR) return;
  }
  break_walker(s);
}

/* For a walker that is flushed, unless the duty is an inversion. */
OUTLINE void tend(const walker *s, fdet_duty duty) {
  const int32_t info = s->head->pfaffian.info;
  if (fdet_guard_leaves(info, duty)) return;
  if (duty != FDET_INVERSION && fdet_is_regular(info) && passes_audit(s, duty)) return;
  fdet_guard_condemn(&s->head->guard, duty);
  renew(s);
}

static int64_t guard_scratch(const cpu_pairs *state) {
  const fdet_skew_job call = {.a.rows = state->n, .inverting = true};
  const int64_t inversion = state->wide->one_scratch(&(cpu_skew_job){&call, state->wide, false});
  const int64_t drift = 4 * (state->ld + 1) * SCALAR_BYTES;
  return fdet_max(fdet_max(inversion, drift), state->plain_wide->audit_scratch(state->n));
}

/* ---- Tasks ------------------------------------------------------------------------------------------------------- */

/* This matrix is its own dual. */
static void begin_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const walker s = walker_at(((const cpu_pairs_job *)argument)->state, w, worker);
  s.head->pfaffian.sign[0] = 1;
  for (int64_t i = 0; i < s.n; i++)
    s.matrix.data[i * s.ld + (i ^ 1)] = s.dual.data[i * s.ld + (i ^ 1)] = scalar_of(i % 2 ? -1 : 1, 0);
}

static void load_pairs(const void *argument, int64_t e, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const cpu_population *population = &job->state->population;
  if (!job->state->n || !fdet_cpu_is_last_entry(population, job->walkers, e)) return;
  const walker s = walker_at(job->state, cpu_listed_member(population, job->walkers, e), worker);
  const cpu_matrix a = cpu_matrix_at(job->values, e), matrix = square_of(&s.matrix);
  *s.head = (cpu_pairs_head){.row = -1};
  clear_square(&s, &s.matrix);
  const double excess = import_triangle(&s.matrix, &a, job->reading);
  const int32_t fault = fault_of(&(fdet_skew_job){*job->values, .reading = job->reading}, e, excess);
  if (fault == FDET_INFO_NOT_SKEW) {
    fill_matrix(&matrix, NOT_A_NUMBER);
    s.head->guard.noted = fault;
  }
  mirror_triangle(&s.matrix, REAL_MAX);
  (fault ? break_walker : renew)(&s);
}

static void flush_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const walker s = walker_at(((const cpu_pairs_job *)argument)->state, w, worker);
  flush_walker(&s);
}

static double drift_of(const walker *s) {
  if (!fdet_is_regular(s->head->pfaffian.info)) return NAN;
  const cpu_matrix matrix = square_of(&s->matrix), dual = square_of(&s->dual);
  return s->n ? s->state->plain->drift_of(&matrix, &dual, s->worker) : 0;
}

static void drift_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const walker s = walker_at(job->state, w, worker);
  flush_walker(&s);
  job->drift[w] = drift_of(&s);
}

static void refresh_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const walker s = walker_at(job->state, w, worker);
  flush_walker(&s);
  if (!fdet_mask_at(job->mask, w) || (job->tolerance > 0 && drift_of(&s) <= job->tolerance)) return;
  if (job->tolerance == 0) s.head->guard.noted = 0;
  fdet_guard_count_inversion(&s.head->guard);
  if (s.n) renew(&s);
}

static void restart_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const walker s = walker_at(((const cpu_pairs_job *)argument)->state, w, worker);
  cpu_determinant_update_log(&s.head->pfaffian);
  if (s.n) tend(&s, FDET_RESTART);
}

/* Another program may have written the pack, so only its lower triangles count. */
static void arrive_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const walker s = walker_at(((const cpu_pairs_job *)argument)->state, w, worker);
  cpu_determinant *pfaffian = &s.head->pfaffian;
  if (PARTS == 1) pfaffian->sign[1] = 0;
  pfaffian->pending = 0;
  s.head->pending = 0;
  s.head->guard = (fdet_guard){.noted = fdet_is_regular(pfaffian->info) ? pfaffian->info : 0};
  for (int64_t i = 0; i < s.width; i++) {
    for (int64_t j = i < s.n ? s.n : 0; j < s.width; j++) s.dual.data[i * s.ld + j] = ZERO;
  }
  mirror_triangle(&s.matrix, REAL_MAX);
  mirror_triangle(&s.dual, REAL_MAX);
  if (fdet_is_broken(pfaffian->info)) break_walker(&s);
  restart_pairs(argument, w, worker);
}

#endif
