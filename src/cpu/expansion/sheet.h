/* What the kernels of a sum of determinants work on: one species of one walker, and their scratch memory. */
#ifndef FDET_CPU_EXPANSION_SHEET_H
#define FDET_CPU_EXPANSION_SHEET_H

#include "cpu/expansion/state.h"
#include "cpu/lanes/pack.h"
#include "cpu/simd/copy.h"

typedef struct sheet {
  const cpu_species *own;
  const fdet_species_plan *plan;
  cpu_sum_record *record;
  cpu_books *books;
} sheet;

INLINE sheet sheet_of(const cpu_sum *state, cpu_sum_record *record, int32_t s) {
  return (sheet){&state->of[s], state->of[s].plan, record, &record->of[s]};
}

INLINE void *array_of(const sheet *s, int64_t offset) { return (char *)s->record + offset; }

/* n x M, without padding. */
INLINE scalar *orbitals_of(const sheet *s) { return array_of(s, s->own->orbitals); }

/* The walker's reference, and then its outer orbitals. */
INLINE int32_t *order_of(const sheet *s) { return array_of(s, s->own->order); }

/* The largest size in each row of the orbitals. */
INLINE real *lengths_of(const sheet *s) { return array_of(s, s->own->lengths); }

/* Entry (h, i), in both parts, is the size of the reference's orbital h at particle i. */
INLINE scalar *sizes_of(const sheet *s) { return array_of(s, s->own->sizes); }

INLINE scalar *tableau_of(const sheet *s) { return array_of(s, s->own->tableau); }
INLINE scalar *table_of(const sheet *s) { return tableau_of(s) + s->own->width; }

/* Over the sum, with rows of the plan's pitch. */
INLINE scalar *slope_of(const sheet *s) { return array_of(s, s->own->slope); }
INLINE int64_t slope_rows(const sheet *s) { return s->books->known & FDET_IS_AWAY ? s->plan->n : s->plan->active; }

INLINE scalar *line_of(const sheet *s) { return array_of(s, s->own->line); }
INLINE scalar *minors_of(const sheet *s) { return array_of(s, s->own->minors); }
INLINE scalar *weights_of(const sheet *s) { return array_of(s, s->own->weights); }

INLINE scalar times(scalar a, scalar b) {
  if (PARTS == 1) return scalar_of(real_part(a) * real_part(b), 0);
  return scalar_of(real_part(a) * real_part(b) - imaginary_part(a) * imaginary_part(b),
                   real_part(a) * imaginary_part(b) + imaginary_part(a) * real_part(b));
}

enum { CHUNK = 64, VECTORS_AT_ONCE = 8 }; /* scalars that pass through a buffer together, and a caller's vectors */

typedef struct workshop {
  scalar *row, *other_row, *column, *vectors;
  int32_t *place, *holes, *particles, *spare;
  scalar *block;
  scalar *tables[2], *results[2]; /* of a split */
  pack *packs;
} workshop;

INLINE workshop lay_out_workshop(arena *memory, const cpu_sum_extents *most) {
  workshop w;
  w.row = take_scalars(memory, most->ld);
  w.other_row = take_scalars(memory, most->ld);
  w.column = take_scalars(memory, most->n);
  w.vectors = take_scalars(memory, VECTORS_AT_ONCE * most->orbitals);
  w.place = take_indices(memory, most->orbitals);
  w.holes = take_indices(memory, most->n);
  w.particles = take_indices(memory, most->n);
  w.spare = take_indices(memory, most->n);
  w.block = take_scalars(memory, most->level * most->level);
  for (int i = 0; i < 2; i++) {
    w.tables[i] = take_scalars(memory, most->table);
    w.results[i] = take_scalars(memory, fdet_max(most->table, most->determinants));
  }
  w.packs = take_bytes(memory, most->packs * (int64_t)sizeof(pack));
  return w;
}

INLINE workshop workshop_of(const cpu_sum *state, const cpu_worker *worker) {
  return lay_out_workshop(&(arena){worker->scratch, 0}, &state->most);
}

static int64_t workshop_bytes(const cpu_sum_extents *most) {
  arena counter = {0};
  lay_out_workshop(&counter, most);
  return counter.used;
}

#endif
