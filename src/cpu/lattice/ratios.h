/* The ratios of many moves. Half of a Hamiltonian's hops apply, at random, so those are listed first, without a branch.
 */
#ifndef FDET_CPU_LATTICE_RATIOS_H
#define FDET_CPU_LATTICE_RATIOS_H

#include "cpu/lattice/move.h"

/* What a hop finds. If it does not apply, it points at the first entry. */
typedef struct glance {
  int32_t applies; /* all ones, or zero */
  int32_t hole, particle;
  double exponent;
} glance;

INLINE glance glance_at(const int32_t *slots, const double *field, const cpu_move *move) {
  const int32_t a = move->ends[0][0], b = move->ends[0][1], first = slots[a], second = slots[b];
  const int32_t applies = (first ^ second) >> 31, backwards = first >> 31;
  const int32_t particle = first ^ ((first ^ second) & backwards), from = a ^ ((a ^ b) & backwards);
  return (glance){applies, ~(first ^ second ^ particle) & applies, particle & applies,
                  field[a ^ b ^ from] - field[from] - move->coupling};
}

INLINE scalar weighted(scalar minor, double half) {
  return scalar_of((real)(real_part(minor) * half * half), (real)(imaginary_part(minor) * half * half));
}

/* Of up to RATIOS_AT_ONCE moves. With `flushed`, no tableau has pending pivots. */
INLINE void find_ratios(const walker *x, const cpu_move *moves, int64_t count, bool flushed, scalar *out,
                        int64_t step) {
  scalar minors[RATIOS_AT_ONCE];
  _Alignas(CACHE_LINE) double exponents[RATIOS_AT_ONCE + WIDE_LANES];
  int32_t applying[RATIOS_AT_ONCE];
  const uint8_t *occupied = x->occupied;
  int64_t found = 0;
  for (int64_t i = 0; i < count; i++) {
    applying[found] = (int32_t)i;
    found += (occupied[moves[i].ends[0][0]] ^ occupied[moves[i].ends[0][1]]) | !moves[i].pairs;
    out[i * step] = ZERO;
  }
  const int32_t *slots = x->slots;
  const double *field = x->field;
  for (int64_t k = 0; k < found; k++) {
    const cpu_move *move = &moves[applying[k]];
    if (flushed && move->block >= 0) {
      const tableau *t = &x->tableaus[move->block];
      const glance g = glance_at(slots, field, move);
      move_scalar(&minors[k], t->table + g.hole * t->ld + g.particle);
      exponents[k] = g.exponent;
    } else {
      offer o;
      make_offer(x, move, &o);
      minors[k] = o.minor;
      exponents[k] = o.exponent;
    }
  }
  *(wide *)(exponents + found) = (wide){0};
  for (int64_t k = 0; k < found; k += WIDE_LANES) *(wide *)(exponents + k) = half_exponential(*(wide *)(exponents + k));
  for (int64_t k = 0; k < found; k++) out[applying[k] * step] = weighted(minors[k], exponents[k]);
}

static void list_ratios(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_lattice_job *job = argument;
  const cpu_lattice *lattice = job->lattice;
  const int64_t count = job->out->columns, step = job->out->column_stride;
  walker x;
  take_walker(&x, lattice, w, worker);
  bool flushed = true;
  for (int b = 0; b < lattice->count; b++) {
    if (count * WORK_PER_STEP >= lattice->pivot_work) flush_tableau(&x.tableaus[b]);
    flushed &= x.tableaus[b].books->pending == 0;
  }
  scalar *out = fdet_matrix_at(job->out, w);
  for (int64_t first = 0; first < count; first += RATIOS_AT_ONCE)
    find_ratios(&x, lattice->moves + first, fdet_min(RATIOS_AT_ONCE, count - first), flushed, out + first * step, step);
}

static void propose_move(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_lattice_job *job = argument;
  walker x;
  take_walker(&x, job->lattice, w, worker);
  x.record->proposal = cpu_move_of(job->lattice, job->moves, w);
  if (!job->out) return;
  offer o;
  make_offer(&x, &x.record->proposal, &o);
  *(scalar *)fdet_matrix_at(job->out, w) = weighted(o.minor, half_exponential((wide){o.exponent})[0]);
}

#endif
