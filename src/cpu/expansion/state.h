/* How a sum of determinants lies in memory, and what its drivers ask of the kernels. Each walker is one member. */
#ifndef FDET_CPU_EXPANSION_STATE_H
#define FDET_CPU_EXPANSION_STATE_H

#include "cpu/population/population.h"
#include "cpu/runtime/device.h"
#include "expansion_rules.h"

/* The numbers that a walker keeps of one species. */
typedef struct cpu_books {
  int32_t known;
  int32_t line; /* the row of the dual that is kept, plus 1; it goes with the slope */
  fdet_health health;
  cpu_determinant reference, scale; /* the minors are over the second */
} cpu_books;

/* The start of a record. All zero is a walker that has just been loaded. */
typedef struct cpu_sum_record {
  int32_t noted, inversions;
  int32_t row; /* of the live proposal; -1 if its index was bad */
  double ratio[2];
  cpu_books of[];
} cpu_sum_record;

typedef struct cpu_species {
  const fdet_species_plan *plan;
  int64_t width, ld;   /* a row of the tableau has n, padded to `width`, and then the plan's pitch */
  int64_t first_minor; /* the padded determinants of the earlier species */
  /* Byte offsets in a record. */
  int64_t orbitals, order, lengths, sizes, tableau, slope, line, minors, weights;
} cpu_species;

/* The largest of any species, by which scratch memory is laid out. */
typedef struct cpu_sum_extents {
  int64_t n, ld, orbitals, level, table, determinants, packs;
} cpu_sum_extents;

typedef struct cpu_sum {
  cpu_population population;
  const struct cpu_sum_kernels *kernels;
  const fdet_expansion_plan *plan;
  double allowance;
  cpu_sum_extents most;
  int64_t candidate; /* a byte offset in a record */
  int64_t scratch;
  cpu_species of[];
} cpu_sum;

/* The arguments of a call. Each task reads those that its operation has. */
typedef struct cpu_sum_job {
  const cpu_sum *state;
  int32_t species;
  const fdet_index *walkers;
  const fdet_batch *view;
  const fdet_expansion_query *query;
  const fdet_commit *commit;
  const fdet_determinants *psi;

  /* For `settle`: the walkers that lack a slope, and how many make an item. */
  const int32_t *stale;
  int64_t count, each;
} cpu_sum_job;

/* Those of the types in single precision are empty. */
typedef struct cpu_sum_kernels {
  int64_t lanes;
  cpu_task *load, *orbitals, *settle, *query, *move, *evaluate;
  int64_t (*scratch)(const cpu_sum_extents *most);
} cpu_sum_kernels;

static inline cpu_sum_record *cpu_sum_record_at(const cpu_sum *state, int64_t w) {
  return cpu_member_at(&state->population, w);
}

/* Forgets what depends on the orbitals of species s, but for the flags in `kept`. */
static inline void cpu_note_change(const cpu_sum *state, cpu_sum_record *record, int32_t s, int32_t kept) {
  for (int32_t o = 0; o < state->plan->species; o++) {
    const int32_t known = record->of[o].known;
    record->of[o].known = o == s ? fdet_after_own(known) | kept : fdet_after_other(known);
  }
}

#endif
