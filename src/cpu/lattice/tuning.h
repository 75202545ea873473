/* The tuning constants of lattices on the CPU. Work is counted in multiply-adds. */
#ifndef FDET_CPU_LATTICE_TUNING_H
#define FDET_CPU_LATTICE_TUNING_H

#include <stdint.h>

enum {
  LONGEST_DELAY = 64,
  BUILDING_DELAY = 8,          /* at least: a build has no steps that pending pivots would slow down */
  REFERENCE_GROWTH = 256,      /* a reference whose entries reached this on the way is made again, */
  REFERENCE_ATTEMPTS = 32,     /* up to so many times */
  WORK_PER_STEP = 128,         /* of a walk, besides its pivots; and of a ratio */
  STEPS_PER_PIVOT = 6,         /* in a typical walk */
  RATIOS_AT_ONCE = 128,        /* whose exponentials are taken together */
  HOPS_PER_FIELD = 1 << 16,    /* after so many the Jastrow field is summed afresh, lest it drift */
  ENTRIES_TO_DIVIDE = 1 << 16, /* from this size, threads may work together on one tableau */
};

/* The default, by the bytes of the largest tableau. */
static inline int64_t cpu_lattice_delay(int64_t bytes) {
  static const struct {
    int64_t bytes, delay;
  } table[] = {{24 << 10, 1}, {64 << 10, 8}, {256 << 10, 12}, {1 << 20, 16}, {8 << 20, 32}, {INT64_MAX, 48}};
  int k = 0;
  while (bytes > table[k].bytes) k++;
  return table[k].delay;
}

/* A pivot of a skew tableau is two terms, and half of the table is kept. */
static inline int64_t cpu_pairing_delay(int64_t bytes) {
  return bytes <= 256 << 10 ? 4 : cpu_lattice_delay(bytes / 2) / 2;
}

#endif
