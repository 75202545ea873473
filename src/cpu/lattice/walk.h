/* Metropolis steps. Most are rejected, by a bound that takes no logarithm. */
#ifndef FDET_CPU_LATTICE_WALK_H
#define FDET_CPU_LATTICE_WALK_H

#include "cpu/lattice/ratios.h"

INLINE double squared_modulus(scalar a) {
  const double square = (double)real_part(a) * real_part(a);
  return PARTS == 1 ? square : square + (double)imaginary_part(a) * imaginary_part(a);
}

/* Over log|a| by at most 0.04, unless the square underflows. The bits of a double are nearly its logarithm. */
INLINE double log_bound(scalar a) {
  const double square = squared_modulus(a);
  int64_t bits = 0;
  memcpy(&bits, &square, sizeof bits);
  return (double)bits * (0x1p-53 * CPU_LOG_2) + (0.1 - 1023) / 2 * CPU_LOG_2;
}

INLINE bool passes(const walker *x, scalar minor, double exponent, double power, double threshold) {
  if (isnan(threshold)) x->record->noted = FDET_INFO_REFUSED;
  if (is_zero(minor)) return false;
  if (power * (log_bound(minor) - 0.05 + exponent) > threshold && is_ordinary(minor)) return true;
  const double logarithm =
      is_ordinary(minor) ? log(squared_modulus(minor)) / 2 : log(hypot(real_part(minor), imaginary_part(minor)));
  return power * (logarithm + exponent) > threshold;
}

enum { STEPS_AT_ONCE = 256 };

/* Some steps, read from the caller's layout. */
typedef struct steps {
  int64_t count;
  int32_t choices[STEPS_AT_ONCE];
  double thresholds[STEPS_AT_ONCE];
} steps;

INLINE void read_steps(steps *s, const fdet_walk *walk, int64_t w, int64_t first) {
  const fdet_index choices = *walk->choices;
  const int64_t count = fdet_min(STEPS_AT_ONCE, choices.count - first), at = w * choices.stride + first;
  s->count = count;
  if (!choices.data) {
    for (int64_t i = 0; i < count; i++) s->choices[i] = (int32_t)(choices.first + first + i);
  } else if (choices.bits == 32) {
    memcpy(s->choices, (const int32_t *)choices.data + at, (size_t)count * sizeof(int32_t));
  } else {
    for (int64_t i = 0; i < count; i++) s->choices[i] = (int32_t)((const int64_t *)choices.data)[at + i];
  }
  const void *thresholds = fdet_matrix_at(walk->thresholds, w);
  const int64_t step = walk->thresholds->column_stride;
  if (walk->thresholds->type == FDET_FLOAT32) {
    for (int64_t i = 0; i < count; i++) s->thresholds[i] = ((const float *)thresholds)[(first + i) * step];
  } else if (step == 1) {
    memcpy(s->thresholds, (const double *)thresholds + first, (size_t)count * sizeof(double));
  } else {
    for (int64_t i = 0; i < count; i++) s->thresholds[i] = ((const double *)thresholds)[(first + i) * step];
  }
}

typedef struct tally {
  int32_t accepted, applied;
} tally;

INLINE tally take_steps(const walker *x, const steps *s, const fdet_walk *walk, tally counts, bool delayed) {
  const cpu_move *moves = x->lattice->moves;
  const int32_t *slots = x->slots, base = walk->choices->base;
  const double *field = x->field, power = walk->power;
  for (int64_t i = 0; i < s->count; i++) {
    const cpu_move *move = &moves[s->choices[i] - base];
    const double threshold = s->thresholds[i];
    if (move->block < 0) {
      offer o;
      if (!make_offer(x, move, &o)) continue;
      counts.applied++;
      if (!passes(x, o.minor, o.exponent, power, threshold)) continue;
      commit(x, &o);
      counts.accepted++;
      continue;
    }
    const tableau *t = &x->tableaus[move->block];
    const glance g = glance_at(slots, field, move);
    counts.applied -= g.applies;
    if (delayed && !g.applies) continue;
    const scalar value = delayed ? entry_of(t, g.hole, g.particle) : t->table[g.hole * t->ld + g.particle];
    int32_t hopeful = g.applies & !(power * (log_bound(value) + g.exponent) <= threshold);
    __asm__("" : "+r"(hopeful)); /* or the compiler would branch on each half */
    if (!hopeful || !passes(x, value, g.exponent, power, threshold)) continue;
    const int forwards = slots[move->ends[0][0]] >= 0;
    hop(x, move->block, move->ends[0][1 - forwards], move->ends[0][forwards]);
    end_move(x);
    counts.accepted++;
  }
  return counts;
}

static void walk_walker(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_lattice_job *job = argument;
  const fdet_walk *walk = job->walk;
  walker x;
  take_walker(&x, job->lattice, w, worker);
  tally counts = {0, 0};
  int64_t work = 0;
  for (int64_t first = 0; first < walk->choices->count; first += STEPS_AT_ONCE) {
    steps s;
    read_steps(&s, walk, w, first);
    counts = job->lattice->terms > 1 ? take_steps(&x, &s, walk, counts, true) : take_steps(&x, &s, walk, counts, false);
    work += s.count * (WORK_PER_STEP + job->lattice->pivot_work / STEPS_PER_PIVOT);
    if (work < WORK_TO_ASK) continue;
    work = 0;
    fdet_cpu_stop_point();
  }
  if (walk->accepted) walk->accepted[w] = counts.accepted;
  if (walk->applied) walk->applied[w] = counts.applied;
}

#endif
