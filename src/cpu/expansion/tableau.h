/* A walker's tableau: building it by Gauss-Jordan elimination, updating it by rank 1, and measuring its health. */
#ifndef FDET_CPU_EXPANSION_TABLEAU_H
#define FDET_CPU_EXPANSION_TABLEAU_H

#include "cpu/expansion/sheet.h"

/* One step in place, on the pivot at (i, i). `column` has room for one. */
INLINE void exchange(scalar *rows, int64_t ld, int64_t count, int64_t i, scalar *column) {
  scalar *row = rows + i * ld;
  const scalar pivot = row[i];
  for (int64_t r = 0; r < count; r++) {
    column[r] = rows[r * ld + i];
    put(rows + r * ld, i, r == i ? ONE : ZERO);
  }
  scale_row(row, division_factor(row, ld, pivot), row, ld);
  subtract_outer(rows, ld, i, column, row, ld);
  subtract_outer(row + ld, ld, count - i - 1, column + i + 1, row, ld);
}

INLINE void swap_columns(scalar *rows, int64_t ld, int64_t count, int64_t a, int64_t b) {
  for (int64_t r = 0; r < count; r++) {
    const scalar saved = rows[r * ld + a];
    rows[r * ld + a] = rows[r * ld + b];
    rows[r * ld + b] = saved;
  }
}

/* Puts the orbitals at particle i into the tableau's order, and notes their length. */
INLINE void take_row(const sheet *s, int64_t i, scalar *restrict row) {
  const scalar *values = orbitals_of(s) + i * s->plan->orbitals;
  const int32_t *order = order_of(s);
  const int64_t n = s->plan->n, width = s->own->width, outer = s->plan->outer;
  fill_row(row, s->own->ld, ZERO);
  for (int64_t h = 0; h < n; h++) row[h] = values[order[h]];
  for (int64_t p = 0; p < outer; p++) row[width + p] = values[order[n + p]];
  vector longest = splat(0);
  for (int64_t j = 0; j < s->own->ld; j += SPAN) longest = larger(sizes(load(row + j)), longest);
  lengths_of(s)[i] = largest(longest)[0];
}

INLINE void note_sizes(const sheet *s, int64_t i) {
  const scalar *values = orbitals_of(s) + i * s->plan->orbitals;
  const int32_t *order = order_of(s);
  scalar *column = sizes_of(s) + i;
  for (int64_t h = 0, n = s->plan->n, width = s->own->width; h < n; h++)
    column[h * width] = scalar_of(size_of(values[order[h]]), size_of(values[order[h]]));
}

/* The size and the scatter. A NaN in the inverse makes both infinite. */
OUTLINE fdet_health measure(const sheet *s) {
  const int64_t n = s->plan->n, ld = s->own->ld, width = s->own->width;
  const scalar *inverse = tableau_of(s), *matrix = sizes_of(s);
  fdet_health health = {0};
  for (int64_t first = 0; first < n; first += SPAN) {
    vector most[2] = {splat(0), splat(0)}, squares[2] = {splat(0), splat(0)};
    for (int64_t h = 0; h < n; h += 2) {
      UNROLL for (int64_t r = 0; r < 2; r++) {
        if (h + r == n) break;
        const vector size = sizes(load(inverse + (h + r) * ld + first));
        const vector term = size * load(matrix + (h + r) * width + first);
        most[r] = larger(size, most[r]);
        squares[r] = plus_product(squares[r], term, term);
      }
    }
    const vector size = larger(most[0], most[1]), scatter = squares[0] + squares[1];
    for (int64_t i = 0; i < fdet_min(SPAN, n - first); i++) {
      health.size = fdet_worse(health.size, size[i * PARTS] * lengths_of(s)[first + i]);
      health.scatter = fdet_worse(health.scatter, scatter[i * PARTS]);
    }
  }
  health.scatter = sqrt(health.scatter);
  if (health.scatter > DBL_MAX) health.size = HUGE_VAL;
  return health;
}

/* While a tableau is built: for each place in the walker's order, that orbital's place in the plan's; and for each of
 * those, its weight. */
INLINE int32_t *origins_in(const workshop *w) { return w->place; }
INLINE real *weights_in(const workshop *w) { return (real *)w->other_row; }

/* The place of the pivot of row i, below `end`. */
INLINE int64_t find_pivot(const sheet *s, int64_t i, int64_t end, const workshop *w) {
  const int64_t n = s->plan->n;
  const scalar *row = tableau_of(s) + i * s->own->ld;
  int64_t found = i;
  real best = 0;
  for (int64_t j = i; j < end; j++) {
    const real size = size_of(row[j < n ? j : j - n + s->own->width]) * weights_in(w)[origins_in(w)[j]];
    if (size > best) {
      best = size;
      found = j;
    }
  }
  return found;
}

/* With pivots among the first `end` orbitals. Returns the flags that the tableau earns. If `exact`, a row with no pivot
 * is left to the last, and the determinant times the inverse is then the adjugate, with no trace of the stand-in. */
OUTLINE int32_t eliminate_orbitals(const sheet *s, bool away, bool exact, int64_t end, const workshop *w) {
  const fdet_species_plan *plan = s->plan;
  const int64_t n = plan->n, ld = s->own->ld;
  scalar *rows = tableau_of(s);
  int32_t *origins = origins_in(w), flags = 0;
  for (int64_t i = 0; i < n; i++) take_row(s, i, rows + i * ld);
  cpu_product determinant = {1, 0, 0};
  int64_t last = n - 1;
  for (int64_t i = 0; i < n; i++) {
    int64_t j = find_pivot(s, i, end, w);
    if (exact && i < last && last == n - 1 && is_zero(rows[i * ld + j])) {
      swap_rows(rows + i * ld, rows + last * ld, ld);
      determinant = (cpu_product){-determinant.re, -determinant.im, determinant.exponent};
      last = i;
      j = find_pivot(s, i, end, w);
    }
    if (j != i) swap_columns(rows, ld, n, i, j < n ? j : j - n + s->own->width);
    swap_indices(origins, i, j);
    scalar *pivot = rows + i * ld + i;
    if (is_zero(*pivot)) {
      *pivot = scalar_of(fdet_least_pivot(lengths_of(s)[i]), 0);
      flags = FDET_IS_DEFICIENT;
      for (int64_t h = 0; exact && h < i; h++)
        for (int64_t c = 0; c < i; c++) rows[h * ld + c] = ZERO;
      if (exact && i < n - 1) { /* two ranks are lost, and the adjugate is 0 */
        fill_row(rows, n * ld, ZERO);
        break;
      }
    }
    if (!is_finite(*pivot)) return FDET_IS_BROKEN;
    determinant = product_times(determinant, *pivot);
    exchange(rows, ld, n, i, w->column);
  }
  if (last < n - 1) swap_columns(rows, ld, n, last, n - 1);
  for (int64_t h = 0; !away && h < n; h++) {
    while (origins[h] != h) {
      swap_rows(rows + h * ld, rows + origins[h] * ld, ld);
      swap_indices(origins, h, origins[h]);
      determinant = (cpu_product){-determinant.re, -determinant.im, determinant.exponent};
    }
  }
  for (int64_t j = 0; j < n + plan->outer; j++) order_of(s)[j] = plan->order[origins[j]];
  s->books->reference = cpu_determinant_of(determinant, PARTS == 1);
  return rows_within(rows, ld, n, ld, REAL_MAX) ? flags : FDET_IS_BROKEN;
}

INLINE bool are_finite(const scalar *values, int64_t count) {
  vector_bits excess = splat_bits(0);
  for (int64_t j = 0; j < count; j += SPAN)
    excess = note_excess(excess, j + SPAN <= count ? load(values + j) : load_some(values + j, count - j), REAL_MAX);
  return !has_excess(excess);
}

/* The size of row h of the inverse. Adds its part to the cancellation. */
INLINE real size_of_row(const sheet *s, int64_t h, double *cancellation) {
  const scalar *row = tableau_of(s) + h * s->own->ld, *column = orbitals_of(s) + order_of(s)[h];
  real size = 0;
  for (int64_t i = 0; i < s->plan->n; i++) {
    size = fdet_worse(size, size_of(row[i]) * lengths_of(s)[i]);
    *cancellation += size_of(row[i]) * size_of(column[i * s->plan->orbitals]);
  }
  return size;
}

/* Gives the reference's orbitals their next weights, and tells whether those are worth another elimination. */
OUTLINE bool survey(const sheet *s, double allowance, const workshop *w) {
  fdet_survey found = {0};
  for (int64_t h = 0; h < s->plan->n; h++) {
    const real size = size_of_row(s, h, &found.cancellation);
    real *weight = weights_in(w) + origins_in(w)[h];
    fdet_survey_column(&found, size, fdet_weight_of(size, false) / *weight);
    *weight = fdet_weight_of(size, false);
  }
  return fdet_wants_balance(&found, allowance);
}

OUTLINE void build_tableau(const sheet *s, int32_t reference, bool apart, double allowance, const workshop *w) {
  const bool away = reference != FDET_AT_HOME;
  const fdet_species_plan *plan = s->plan;
  for (int32_t j = 0; j < plan->n + plan->outer; j++) {
    origins_in(w)[j] = j;
    weights_in(w)[j] = fdet_first_weight(plan, reference, j);
  }
  if (reference >= 0) fdet_bring_forward(plan, weights_in(w), origins_in(w));
  for (int32_t j = 0; j < plan->n + plan->outer; j++) order_of(s)[j] = plan->order[origins_in(w)[j]];
  int32_t flags = are_finite(orbitals_of(s), (int64_t)plan->n * plan->orbitals) ? 0 : FDET_IS_BROKEN;
  for (int pass = 1, zero_pivots = 0; flags != FDET_IS_BROKEN; pass++) {
    flags =
        eliminate_orbitals(s, away, false, plan->n + (reference == FDET_BY_PIVOTING && pass == 1 ? plan->outer : 0), w);
    zero_pivots += flags == FDET_IS_DEFICIENT;
    if (flags == FDET_IS_BROKEN || !fdet_may_balance(plan, away, pass, zero_pivots) || !survey(s, allowance, w)) break;
  }
  if (apart && flags == FDET_IS_DEFICIENT) flags |= eliminate_orbitals(s, away, true, plan->n, w);
  const int32_t kept = s->books->known & FDET_OUTLIVES_TABLEAU;
  s->books->known = kept | FDET_HAS_TABLEAU | FDET_HAD_TABLEAU | flags | (away ? FDET_IS_AWAY : 0);
  if (away || flags) return;
  for (int64_t i = 0; i < plan->n; i++) note_sizes(s, i);
  s->books->health = measure(s);
}

INLINE bool has_moderate_rows(const sheet *s) {
  const real *lengths = lengths_of(s);
  bool moderate = true;
  for (int64_t i = 0; i < s->plan->n; i++) moderate &= fdet_is_moderate_row(lengths[i]);
  return moderate;
}

/* Once row i of the orbitals has changed. Tells whether the tableau may be kept. */
OUTLINE bool update_tableau(const sheet *s, int64_t i, double allowance, const workshop *w) {
  const int64_t n = s->plan->n, ld = s->own->ld, width = s->own->width;
  scalar *rows = tableau_of(s), *change = w->row, *column = w->column;
  take_row(s, i, change);
  if (!has_moderate_rows(s)) return false;
  copy_row(column, change, width);
  fill_row(change, width, ZERO);
  subtract_rows(change, column, &(row_set){rows, ld, NULL, n}, ld);
  const scalar ratio = negated(change[i]);
  if (!is_ordinary(ratio)) return false;
  const scalar factor = negated(ordinary_reciprocal(ratio));
  for (int64_t h = 0; h < n; h++) column[h] = times(rows[h * ld + i], factor);
  subtract_outer(rows, ld, n, column, change, ld);
  for (int64_t h = 0; h < n; h++) rows[h * ld + i] = negated(column[h]);
  cpu_determinant_scale(&s->books->reference, product_of(ratio), PARTS == 1);
  note_sizes(s, i);
  const fdet_health now = measure(s);
  return fdet_survives_move(&s->books->health, now.size, now.scatter, allowance);
}

#endif
