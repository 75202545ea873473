/* Whether strided sets of bytes meet. That is a bounded linear equation in integers, hard in general but decided in a
 * few steps for layouts that occur: fields of records, columns or blocks of one array. */
#ifndef FDET_API_LATTICE_H
#define FDET_API_LATTICE_H

#include <stdbool.h>
#include <stdint.h>

/* The offsets step * x for x = 0 to last. Neither is negative, and a step of 0 has a `last` of 0. */
typedef struct fdet_axis {
  int64_t step, last;
} fdet_axis;

enum { FDET_AXES = 3 };

/* Elements of `element` bytes, at `low` plus one offset from each axis. */
typedef struct fdet_lattice {
  uintptr_t low;
  int64_t element;
  fdet_axis axes[FDET_AXES];
} fdet_lattice;

/* The bytes from `low` to the end of the last element. */
int64_t fdet_lattice_span(const fdet_lattice *lattice);

/* Each step of these searches is taken from `budget`. Once that is negative they give up, and answer true. */
bool fdet_lattices_meet(const fdet_lattice *a, const fdet_lattice *b, int64_t *budget);
bool fdet_lattice_meets_itself(const fdet_lattice *lattice, int64_t *budget);

#endif
