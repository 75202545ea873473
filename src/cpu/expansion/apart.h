/* The guard's last way, where no one table serves: an inverse for each determinant. */
#ifndef FDET_CPU_EXPANSION_APART_H
#define FDET_CPU_EXPANSION_APART_H

#include "cpu/expansion/minors.h"

/* Once the minors have been eliminated. */
INLINE bool trusts_away(const sheet *s, double cofactor, double terms, double allowance, const workshop *w) {
  const fdet_species_plan *plan = s->plan;
  double size = 0, cancellation = 0;
  for (int32_t j = 0; j < plan->n + plan->outer; j++) {
    const int32_t h = w->place[plan->order[j]];
    const double own = h < plan->n ? size_of_row(s, h, &cancellation) : 0;
    if (fdet_may_be_hole(plan, j)) size = fdet_worse(size, own);
  }
  return fdet_trusts_away(size, cancellation, cofactor, terms, allowance);
}

/* Where the dual is summed, for particle i and place j of the plan's order. Only the home needs the sizes. */
INLINE scalar *dual_at(const sheet *s, int64_t i, int64_t j) {
  const int64_t n = s->plan->n;
  return j < n ? sizes_of(s) + j * s->own->width + i : slope_of(s) + i * s->plan->pitch + j - n;
}

/* The dual becomes `kept` times itself, plus `factor` times the inverse. */
INLINE void add_inverse(const sheet *s, scalar kept, scalar factor, const workshop *w) {
  const int64_t n = s->plan->n;
  for (int64_t j = 0; j < n + s->plan->outer; j++) {
    const int64_t h = w->place[s->plan->order[j]];
    for (int64_t i = 0; i < n; i++) {
      const scalar added = h < n ? times(factor, tableau_of(s)[h * s->own->ld + i]) : ZERO;
      *dual_at(s, i, j) = sum_of(times(kept, *dual_at(s, i, j)), added);
    }
  }
}

/* Stores the minors over a new reference value, or else sums the dual. Its home's part takes the place of the inverse,
 * and its outer part that of the slope. Neither is yet over the sum. */
OUTLINE tally take_apart(const sheet *s, bool sloping, double allowance, const workshop *w) {
  const int32_t n = s->plan->n;
  tally found = {.sum = ZERO};
  double top = -DBL_MAX;
  if (sloping) {
    fill_row(sizes_of(s), n * s->own->width, ZERO);
    fill_row(slope_of(s), (int64_t)n * s->plan->pitch, ZERO);
  }
  for (int32_t u = 0; u < s->plan->determinants; u++) {
    if (sloping && is_zero(weights_of(s)[u])) continue;
    build_tableau(s, u, true, allowance, w);
    if (s->books->known & FDET_IS_BROKEN) return (tally){.sum = NOT_A_NUMBER};
    place_orbitals(s, w);
    const int32_t *occupation = s->plan->occupations + (int64_t)u * n;
    const bool negative = fdet_excite(occupation, n, w->place, w->holes, w->particles, w->spare).negative;
    const cpu_determinant *own = &s->books->reference;
    const bool zero = s->books->known & FDET_IS_DEFICIENT;
    const double logarithm = zero && !sloping ? top : cpu_determinant_log(own), kept = fdet_raise_top(&top, logarithm);
    const double size = (negative ? -1 : 1) * exp(logarithm - top);
    const scalar factor = times(scalar_of(size * own->sign[0], size * own->sign[1]), sloping ? weights_of(s)[u] : ONE);
    const scalar term = zero ? ZERO : factor;
    found.sum = sum_of(times(scalar_of(kept, 0), found.sum), term);
    found.largest = fdet_worse(kept * found.largest, size_of(term));
    if (sloping) {
      add_inverse(s, scalar_of(kept, 0), factor, w);
    } else {
      for (int32_t v = 0; kept < 1 && v < u; v++) minors_of(s)[v] = times(scalar_of(kept, 0), minors_of(s)[v]);
      minors_of(s)[u] = term;
    }
  }
  for (int64_t h = 0; sloping && h < n; h++) copy_row(tableau_of(s) + h * s->own->ld, dual_at(s, 0, h), s->own->width);
  s->books->reference = cpu_determinant_of(product_of(ONE), PARTS == 1);
  s->books->reference.logabsdet += top;
  s->books->known = (s->books->known & ~FDET_IS_DEFICIENT) | FDET_IS_APART | (sloping ? 0 : FDET_ARE_FINE);
  return found;
}

#endif
