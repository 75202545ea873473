/* The Jastrow factor, in double precision for every type. A walker's *field* at a mode is the mode's bias, plus its
 * entries of the Jastrow matrix at the other occupied modes: what a particle there adds to the logarithm. */
#ifndef FDET_CPU_LATTICE_FIELD_H
#define FDET_CPU_LATTICE_FIELD_H

#include "cpu/lattice/state.h"
#include "cpu/simd/vector.h"

enum { WIDE_LANES = VECTOR_BYTES / 8 };
typedef double wide __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
typedef int64_t wide_bits __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t wide_words __attribute__((vector_size(VECTOR_BYTES)));

/* A particle comes to a mode, or leaves it. */
INLINE void change_field(const cpu_lattice *lattice, double *field, int64_t mode, bool coming) {
  const cpu_extent extent = lattice->extents[mode];
  const double *row = lattice->jastrow + mode * lattice->padded_modes;
  for (int64_t j = extent.first; j < extent.end; j += WIDE_LANES) {
    const wide own = *(wide *)(field + j), change = *(const wide *)(row + j);
    *(wide *)(field + j) = coming ? own + change : own - change;
  }
}

/* `list` has room for one more than the modes of any block. */
OUTLINE void sum_field(const cpu_lattice *lattice, const uint8_t *occupied, double *field, int32_t *list) {
  memcpy(field, lattice->bias, (size_t)lattice->padded_modes * sizeof *field);
  for (int b = 0; lattice->jastrow && b < lattice->count; b++) {
    const int32_t first = lattice->blocks[b].first, end = first + lattice->blocks[b].modes;
    int32_t count = 0;
    for (int32_t m = first; m < end; m++) {
      list[count] = m;
      count += occupied[m];
    }
    for (int32_t i = 0; i < count; i++) change_field(lattice, field, list[i], true);
  }
}

INLINE wide wide_choice(wide_bits mask, wide yes, wide no) {
  return (wide)((mask & (wide_bits)yes) | (~mask & (wide_bits)no));
}

/* exp(x / 2), for any finite x, to a few roundings. It is finite, and applied twice: so a small entry can offset a
 * factor that would overflow, and an entry of zero stays zero. */
INLINE wide half_exponential(wide x) {
  const wide zero = {0}, limit = zero + 708;
  x *= 0.5;
  x = wide_choice(x > limit, limit, wide_choice(x < -limit, -limit, x));
  const wide rounded = x * 1.4426950408889634 + 0x1.8p52, twos = rounded - 0x1.8p52;
  const wide r = x - twos * 0x1.62e42feep-1 - twos * 0x1.a39ef35793c76p-33, r2 = r * r;
  /* The Pade approximant of order 6. */
  const wide even = 665280 + r2 * (75600 + r2 * (840 + r2));
  const wide odd = r * (332640 + r2 * (10080 + r2 * 42));
  return (1 + 2 * odd / (even - odd)) * (wide)(((wide_words)rounded + 1023) << 52);
}

#endif
