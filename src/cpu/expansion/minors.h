/* Minors one by one, under any reference and of any level, by elimination with complete pivoting. The last pivot is
 * never divided by, so the cofactors of a singular minor come out right. */
#ifndef FDET_CPU_EXPANSION_MINORS_H
#define FDET_CPU_EXPANSION_MINORS_H

#include "cpu/expansion/graph.h"
#include "cpu/expansion/tableau.h"

/* Brings the largest entry past (i, i) there. Returns whether that changes the sign. */
INLINE bool bring_pivot(const workshop *w, int64_t k, int64_t ld, int64_t i) {
  int64_t row = i, column = i;
  real best = 0;
  for (int64_t r = i; r < k; r++) {
    for (int64_t c = i; c < k; c++) {
      const real size = size_of(w->block[r * ld + c]);
      row = size > best ? r : row;
      column = size > best ? c : column;
      best = size > best ? size : best;
    }
  }
  swap_columns(w->block, ld, k, i, column);
  swap_indices(w->particles, i, column);
  swap_rows(w->block + i * ld, w->block + row * ld, ld);
  swap_indices(w->holes, i, row);
  return (row != i) != (column != i);
}

/* The determinant is `leading` times `last`. */
typedef struct minor_factors {
  cpu_product leading;
  scalar last;
  bool null; /* it is zero, and so are all its cofactors */
} minor_factors;

INLINE minor_factors eliminate_minor(const workshop *w, fdet_excitation found, int64_t ld) {
  const int64_t k = found.level;
  cpu_product leading = {found.negative ? -1 : 1, 0, 0};
  for (int64_t i = 0; i + 1 < k; i++) {
    const bool turned = bring_pivot(w, k, ld, i);
    const scalar pivot = w->block[i * ld + i];
    if (is_zero(pivot)) return (minor_factors){.null = true};
    if (!is_finite(pivot)) return (minor_factors){leading, NOT_A_NUMBER, false};
    leading = product_times(leading, turned ? negated(pivot) : pivot);
    exchange(w->block, ld, k, i, w->column);
  }
  return (minor_factors){leading, k ? w->block[(k - 1) * ld + k - 1] : ONE, false};
}

/* The last step, times its pivot, turns the block into the adjugate over `leading`. */
INLINE void add_cofactors(const sheet *s, const workshop *w, int64_t k, int64_t ld, scalar factor) {
  scalar *last_row = w->block + (k - 1) * ld;
  const scalar pivot = last_row[k - 1];
  last_row[k - 1] = ONE;
  for (int64_t a = 0; a < k; a++) {
    const scalar *row = w->block + a * ld;
    const scalar across_last = a + 1 < k ? negated(times(factor, row[k - 1])) : factor, own = times(factor, pivot);
    for (int64_t b = 0; b < k; b++) {
      scalar *entry = slope_of(s) + (int64_t)w->holes[b] * s->plan->pitch + w->particles[a];
      *entry = sum_of(*entry, times(across_last, last_row[b]));
      if (a + 1 < k && b + 1 < k) *entry = sum_of(*entry, times(own, row[b]));
    }
  }
}

INLINE scalar scalar_of_product(cpu_product product, int64_t shift) {
  const scalar mantissa = scalar_of(product.re, product.im);
  const int64_t exponent = fdet_max(fdet_min(product.exponent - shift, 4096), -4096);
  return exponent ? shifted(mantissa, (int)exponent) : mantissa;
}

/* Some determinants of one walker, over 2^shift: `list`, or the first `count` if that is NULL. */
typedef struct elimination {
  const int32_t *list;
  int64_t count, shift;
  bool sloping;
} elimination;

INLINE void place_orbitals(const sheet *s, const workshop *w) {
  for (int32_t j = 0; j < s->plan->n + s->plan->outer; j++) w->place[order_of(s)[j]] = j;
}

/* Stores their minors, or adds them to the slope and the tally. */
OUTLINE fdet_leader eliminate_minors(const sheet *s, elimination job, tally *found, const workshop *w) {
  const int32_t n = s->plan->n;
  place_orbitals(s, w);
  fdet_leader leader = {-1, 0, 0};
  for (int64_t e = 0; e < job.count; e++) {
    const int64_t u = job.list ? job.list[e] : e;
    if (job.sloping && is_zero(weights_of(s)[u])) continue;
    const fdet_excitation excitation =
        fdet_excite(s->plan->occupations + u * n, n, w->place, w->holes, w->particles, w->spare);
    const int64_t k = excitation.level, ld = whole_vectors(k);
    for (int64_t r = 0; r < k; r++) {
      const scalar *row = table_of(s) + w->holes[r] * s->own->ld;
      store(w->block + (r + 1) * ld - SPAN, splat(0));
      for (int64_t c = 0; c < k; c++) w->block[r * ld + c] = row[w->particles[c]];
    }
    const minor_factors factors = eliminate_minor(w, excitation, ld);
    scalar minor = factors.last;
    if (!is_zero(minor) && is_finite(minor)) {
      const cpu_product whole = product_times(factors.leading, minor);
      const int32_t exponent = (int32_t)whole.exponent + exponent_of(scalar_of(whole.re, whole.im));
      if (leader.determinant < 0 || exponent > leader.exponent)
        leader = (fdet_leader){(int32_t)u, exponent, leader.cofactor};
      minor = scalar_of_product(whole, job.shift);
    }
    const scalar weight = job.sloping ? weights_of(s)[u] : ONE;
    const scalar cofactor = times(weight, scalar_of_product(factors.leading, job.shift));
    leader.cofactor = fdet_worse(leader.cofactor, size_of(cofactor));
    if (!job.sloping) {
      minors_of(s)[u] = minor;
      found->largest += size_of(minor);
      continue;
    }
    const scalar term = times(weight, minor);
    found->sum = sum_of(found->sum, term);
    found->largest = fdet_worse(found->largest, size_of(term));
    if (k && !factors.null) add_cofactors(s, w, k, ld, cofactor);
  }
  return leader;
}

#endif
