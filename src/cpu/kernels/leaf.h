/* The steps of one band, on its own rows: a leaf of the elimination.
 *
 * Each pivot depends on the one before, so what counts here is latency. One pass over the band makes a multiplier,
 * updates the later rows and searches the next row for its pivot. The columns of earlier leaves decide nothing, and
 * take all the steps at once at the end. */
#ifndef FDET_CPU_LEAF_H
#define FDET_CPU_LEAF_H

#include "cpu/kernels/bands.h"

/* For each lane, the largest size so far and the offset of the first vector that had it. NaN is passed over. */
typedef struct pivot_search {
  vector best;
  vector_bits where;
} pivot_search;

INLINE pivot_search start_search(vector a, vector_mask live, int64_t j) {
  return (pivot_search){only(live & equal(sizes(a), sizes(a)), sizes(a)), splat_bits(j * BAND)};
}

INLINE void extend_search(pivot_search *search, vector a, int64_t j) {
  const vector size = sizes(a);
  search->where = (vector_bits)choose(greater(size, search->best), (vector)splat_bits(j * BAND), (vector)search->where);
  search->best = larger(size, search->best);
}

INLINE int64_t break_tie(const real *best, const real_bits *offsets, int64_t k) {
  int64_t winner = 0;
  for (int64_t lane = PARTS; lane < LANES; lane += PARTS) {
    if (best[lane] > best[winner] || (best[lane] == best[winner] && offsets[lane] < offsets[winner])) winner = lane;
  }
  return best[winner] > 0 ? offsets[winner] : column_offset(k, BAND);
}

/* The offset in a band of the first column of largest size, or of column k if there are only zeros. The leading bits
 * nearly always decide. */
INLINE int64_t finish_search(const pivot_search *search, int64_t k) {
  const vector_bits leading = splat_bits(REAL_BYTES == 4 ? -1 : -0x100000000);
  const vector rough = (vector)((vector_bits)search->best & leading);
  vector peak = rough;
  UNROLL for (int level = PARTS - 1; level < LANE_LEVELS; level++) peak =
      roughly_larger(across(peak, 1 << level), peak);
  const uint32_t hits = bits_of(equal(rough, peak)) & (PARTS == 1 ? 0xFFFF : 0x5555);
  _Alignas(VECTOR_BYTES) real_bits offsets[LANES];
  store(offsets, (vector)(search->where + element_numbers()));
  if (__builtin_expect(SPAN > 1 && !(hits & (hits - 1)), 1)) return offsets[__builtin_ctz(hits)];
  _Alignas(VECTOR_BYTES) real best[LANES];
  store(best, search->best);
  return break_tie(best, offsets, k);
}

INLINE int64_t find_pivot(const scalar *row, int64_t k, int64_t width) {
  const int64_t home = vector_start(k);
  pivot_search search = start_search(load(row + home * BAND), ~before_element(k), home);
  for (int64_t j = home + SPAN; j < width; j += SPAN) extend_search(&search, load(row + j * BAND), j);
  return finish_search(&search, k);
}

typedef struct leaf_step {
  int64_t k, swap, width, height;
  int64_t swapped; /* the offset of column `swap` in a band */
  int64_t start;   /* of the vector that holds the leaf's first column */
  bool inverting;
  scalar *row, *multiplier;
  scalar scale;  /* turns the row into the multiplier */
  scalar *kept;  /* for the pivot's reciprocal, and then the later rows' entries */
  scalar corner; /* the multiplier's entry in column k */
} leaf_step;

/* Moves column k of a row to the pivot's column, and returns what was there. Only whole vectors are stored, because
 * loading one straight after a narrower store stalls the processor. */
INLINE scalar displace_entry(scalar *row, const leaf_step *s) {
  scalar *home = row + vector_start(s->swapped);
  const scalar entry = row[s->swapped];
  store(home, choose(at_element(s->swapped), load_repeated(row + column_offset(s->k, BAND)), load(home)));
  return entry;
}

/* Stores one vector of the multiplier, and takes it from what is to stay of the later rows. Returns the first of them.
 */
INLINE vector eliminate_vector(const leaf_step *s, int64_t j, vector quotient, vector_mask stay, const scalar *entries,
                               int64_t later) {
  vector next = quotient;
  UNROLL for (int64_t i = 0; i < later; i++) {
    scalar *at = s->row + j * BAND + (i + 1) * SPAN;
    const vector updated = minus_scaled(only(stay, load(at)), entries[i], quotient);
    store(at, updated);
    if (i == 0) next = updated;
  }
  store(s->multiplier + j * s->height, quotient);
  return next;
}

INLINE vector eliminate_whole_vector(const leaf_step *s, int64_t j, const scalar *entries, int64_t later) {
  return eliminate_vector(s, j, scaled(s->scale, load(s->row + j * BAND)), all_lanes(), entries, later);
}

/* The pass of one step, with `later` rows after its own in the band. Returns the offset of the next row's pivot. */
INLINE int64_t eliminate_step(const leaf_step *s, int64_t later) {
  const int64_t k = s->k, home = vector_start(k);
  scalar entries[BAND];
  UNROLL for (int64_t i = 0; i < later; i++) entries[i] = displace_entry(s->row + (i + 1) * SPAN, s);

  const vector_mask live = ~(before_element(k) | at_element(k));
  const vector own = scaled(s->scale, load(s->row + home * BAND));
  const vector quotient = choose(at_element(k), repeat(s->corner), s->inverting ? own : only(live, own));
  pivot_search search = start_search(eliminate_vector(s, home, quotient, ~at_element(k), entries, later), live, home);
  for (int64_t j = home + SPAN; j < s->width; j += SPAN) {
    const vector next = eliminate_whole_vector(s, j, entries, later);
    if (later) extend_search(&search, next, j);
  }
  const int64_t swapped = later ? finish_search(&search, k + 1) : 0;
  for (int64_t j = s->start; s->inverting && j < home && BAND - SPAN > 0; j += SPAN)
    eliminate_whole_vector(s, j, entries, later);
  UNROLL for (int64_t i = 0; i < later; i++) s->kept[i + 1] = entries[i];
  return swapped;
}

/* All the leaf's steps on the columns before `end`, where no pivot is sought. `kept` has a row for each step. */
INLINE void finish_columns(const scalar *rows, scalar *multipliers, int64_t height, int64_t end, scalar *kept) {
  for (int64_t j = 0; j < end; j += SPAN) {
    const scalar *step = opaque(kept);
    vector left[BAND];
    UNROLL for (int64_t i = 0; i < BAND; i++) left[i] = load(rows + j * BAND + i * SPAN);
    UNROLL for (int64_t k = 0; k < BAND; k++, step += BAND) {
      const vector quotient = scaled(step[0], left[k]);
      store(multipliers + j * height + k * SPAN, quotient);
      UNROLL for (int64_t i = k + 1; i < BAND; i++) left[i] = minus_scaled(left[i], step[i - k], quotient);
    }
  }
}

/* For a pivot whose reciprocal is not safe: scales the row as prepare_division does. */
OUTLINE scalar prepare_step(scalar *row, int64_t first, int64_t width, scalar pivot) {
  scalar scale = ONE;
  for (int64_t j = first; j < width; j++) scale = prepare_division(row + column_offset(j, BAND), 1, pivot);
  return scale;
}

/* In the factors, the pivot and the multiplier, which is a column of L, take the place of the row. */
INLINE void keep_multiplier(const leaf_step *s, scalar pivot) {
  const int64_t home = vector_start(s->k);
  const vector head = choose(at_element(s->k), repeat(pivot), load(s->multiplier + home * s->height));
  store(s->row + home * BAND, choose(before_element(s->k), load(s->row + home * BAND), head));
  for (int64_t j = home + SPAN; j < s->width; j += SPAN) store(s->row + j * BAND, load(s->multiplier + j * s->height));
}

/* Makes the step's swap in the `count` multipliers before its own, and moves their column k to the triangle. */
INLINE void extend_triangle(const leaf_step *s, scalar *diagonal, int64_t count) {
  scalar *own = s->multiplier + column_offset(s->k, s->height);
  scalar *swapped = s->multiplier + column_offset(s->swap, s->height);
  UNROLL for (int64_t j = 1; j <= count; j++) {
    move_scalar(diagonal - j, swapped - j * SPAN);
    move_scalar(swapped - j * SPAN, own - j * SPAN);
    memset(own - j * SPAN, 0, sizeof(scalar));
  }
}

/* The elimination skips no zero and stops at none, so a NaN or an infinity in a square matrix always reaches a pivot.
 */
INLINE void note_step(const elimination *e, const leaf_step *s, scalar pivot, int32_t *offsets) {
  offsets[0] = (int32_t)s->swapped;
  offsets[1] = (int32_t)column_offset(s->k, BAND);
  e->swaps[s->k] = (int32_t)s->swap;
  if (s->inverting) swap_indices(e->places, s->k, s->swap);
  elimination_outcome *outcome = e->outcome;
  outcome->odd ^= s->swap != s->k;
  if (__builtin_expect(is_ordinary(pivot), 1) || (is_finite(pivot) && !is_zero(pivot))) {
    outcome->pivots = product_times(outcome->pivots, pivot);
  } else if (!is_finite(pivot) || !outcome->info) {
    outcome->info = is_finite(pivot) ? (int32_t)s->k + 1 : FDET_INFO_NOT_FINITE;
  }
}

/* The band from row `first` has seen all earlier steps. */
OUTLINE void eliminate_leaf(const elimination *restrict e, panel *restrict p, int64_t first) {
  const int64_t count = fdet_min(BAND, e->steps - first), offset = first - p->first;
  leaf_step s = {.k = first,
                 .start = vector_start(first),
                 .width = e->width,
                 .height = e->height,
                 .inverting = e->goal == FOR_INVERSE,
                 .row = band_at(e, first),
                 .multiplier = p->multipliers + offset * SPAN};
  scalar *triangle = p->triangle + offset * TRIANGLE_LD;
  scalar kept[BAND * BAND];
  for (int64_t k = count; k < BAND; k++) { /* the steps that a short leaf lacks do nothing */
    memset(triangle + k * TRIANGLE_LD, 0, (size_t)(offset + BAND) * sizeof(scalar));
    memset(kept + k * BAND, 0, BAND * sizeof(scalar));
  }

  int64_t swapped = find_pivot(s.row, first, s.width);
  for (int64_t i = 0; i < count; i++, s.k++, s.row += SPAN, s.multiplier += SPAN) {
    s.swapped = swapped;
    s.swap = (int64_t)((uint64_t)vector_start(swapped) / BAND) + (swapped & (SPAN - 1));
    s.kept = kept + i * BAND;
    const scalar pivot = displace_entry(s.row, &s);
    if (__builtin_expect(is_ordinary(pivot), 1)) {
      s.scale = s.corner = ordinary_reciprocal(pivot);
    } else {
      s.scale = prepare_step(s.row, s.inverting ? s.start : s.k, s.width, pivot);
      s.corner = reciprocal(pivot);
    }
    s.kept[0] = s.corner;
    s.corner = s.inverting ? negated(s.corner) : scalar_of(-1, 0);
    UNROLL for (int64_t earlier = 0; earlier < BAND; earlier++) {
      if (earlier != i) continue;
      swapped = eliminate_step(&s, BAND - 1 - earlier);
      extend_triangle(&s, triangle + offset + earlier * (TRIANGLE_LD + 1), earlier);
    }
    note_step(e, &s, pivot, p->offsets[offset + i]);
    if (e->goal == FOR_FACTORS) keep_multiplier(&s, pivot);
  }
  if (s.inverting) finish_columns(band_at(e, first), p->multipliers + offset * SPAN, s.height, s.start, kept);
  for (int64_t j = 0; j < offset; j += BAND) {
    scalar *earlier = p->multipliers + j * SPAN;
    for (int64_t k = 0; k < count; k++)
      take_column(earlier, BAND, column_offset(e->swaps[first + k], s.height), column_offset(first + k, s.height),
                  triangle + k * TRIANGLE_LD + j);
    if (s.inverting) clear_columns(earlier, s.height, first, first + count);
  }
}

#endif
