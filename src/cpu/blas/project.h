/* Folding moved rows into a few rows of a dual, with nothing packed. With V their new rows of the matrix and F their
 * true rows of the dual, a row d loses (d V^T) F. Rows go four at a time, and their overlaps are dot products. */
#ifndef FDET_CPU_PROJECT_H
#define FDET_CPU_PROJECT_H

#include "cpu/simd/fetch.h"
#include "cpu/simd/rows.h"

/* Four rows meet so many of V at once, and are corrected in so many vectors. */
enum { PROJECTED_ROWS = 4, PROJECTED_DEPTH = VECTOR_REGISTERS / 8 / PARTS, PROJECTED_VECTORS = VECTOR_REGISTERS / 8 };

typedef struct projection {
  const scalar *new_rows, *fresh;
  const int32_t *places; /* of V and F among them */
  int64_t ld, width, count;
  scalar *overlaps;   /* room for PROJECTED_ROWS * (count + 1) */
  fetch_queue *later; /* may be NULL */
} projection;

/* With `depth` of V from `first` on. Past its end, the last row stands in. */
INLINE void overlap_four(const projection *p, const scalar *const *rows, int64_t first, int depth) {
  uintptr_t ahead[PROJECTED_DEPTH];
  const scalar *moved[PROJECTED_DEPTH];
  vector sums[PROJECTED_DEPTH][PROJECTED_ROWS * PARTS];
  UNROLL for (int l = 0; l < depth; l++) {
    moved[l] = p->new_rows + p->places[fdet_min(first + l, p->count - 1)] * p->ld;
    ahead[l] = row_to_fetch(p->later, rows[0]);
    UNROLL for (int i = 0; i < PROJECTED_ROWS * PARTS; i++) sums[l][i] = splat(0);
  }
  for (int64_t j = 0; j < p->width; j += SPAN) {
    vector own[PROJECTED_ROWS];
    UNROLL for (int l = 0; l < depth; l++) fetch_element(ahead[l], j);
    UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) own[i] = held(load(rows[i] + j));
    UNROLL for (int l = 0; l < depth; l++) {
      const vector other = held(load(moved[l] + j));
      UNROLL for (int64_t i = 0; i < PROJECTED_ROWS; i++) add_to_dot(sums[l] + i * PARTS, own[i], other);
    }
  }
  UNROLL for (int l = 0; l < depth; l++) {
    real *to = (real *)(p->overlaps + (first + l) * PROJECTED_ROWS);
    UNROLL for (int i = 0; i < PROJECTED_ROWS * PARTS; i += 4) store_four_totals(to + i, sums[l] + i);
  }
}

/* All are read before any is written, so a row that is repeated is corrected once. */
INLINE void correct_four(const projection *p, const scalar *const *rows, scalar *const *to, const uintptr_t *ahead,
                         int64_t j, int vectors) {
  vector sums[PROJECTED_ROWS][PROJECTED_VECTORS];
  UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) {
    UNROLL for (int64_t v = 0; v < vectors; v++) sums[i][v] = load(rows[i] + j + v * SPAN);
  }
  if (p->later) {
    UNROLL for (int64_t v = 0; v < vectors; v++) {
      UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) fetch_element(ahead[i], j + v * SPAN);
    }
  }
  const scalar *overlaps = p->overlaps;
  for (int64_t l = 0; l < p->count; l++, overlaps += PROJECTED_ROWS) {
    const scalar *fresh = p->fresh + p->places[l] * p->ld + j;
    vector right[PROJECTED_VECTORS];
    UNROLL for (int64_t v = 0; v < vectors; v++) right[v] = held(load(fresh + v * SPAN));
    UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) {
      UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = minus_scaled(sums[i][v], overlaps[i], right[v]);
    }
  }
  UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) {
    UNROLL for (int64_t v = 0; v < vectors; v++) store(to[i] + j + v * SPAN, sums[i][v]);
  }
}

/* `row` is none of F, and may be `to`. */
OUTLINE void project_row(const projection *p, const scalar *row, scalar *to) {
  if (to != row) copy_row(to, row, p->width);
  if (p->count == 0) return;
  dots(p->overlaps, &(row_set){p->new_rows, p->ld, p->places, p->count}, row, p->width);
  subtract_rows(to, p->overlaps, &(row_set){p->fresh, p->ld, p->places, p->count}, p->width);
}

/* The set has none of F. The results are as far apart as F's rows; without any, the set is overwritten. */
OUTLINE void project_rows(const projection *given, const row_set *set, scalar *results) {
  const projection p = *given;
  for (int64_t first = 0; first < set->count; first += PROJECTED_ROWS) {
    const scalar *rows[PROJECTED_ROWS];
    scalar *to[PROJECTED_ROWS];
    UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) {
      rows[i] = row_in(set, fdet_min(first + i, set->count - 1));
      to[i] = results ? results + fdet_min(first + i, set->count - 1) * p.ld : (scalar *)rows[i];
    }
    if (first + 1 == set->count) {
      project_row(given, rows[0], to[0]);
      return;
    }
    int64_t l = 0, j = 0;
    for (; 2 * (p.count - l) > PROJECTED_DEPTH; l += PROJECTED_DEPTH) overlap_four(&p, rows, l, PROJECTED_DEPTH);
    if (PROJECTED_DEPTH > 2 && p.count - l == 2) overlap_four(&p, rows, l, 2);
    if (PROJECTED_DEPTH > 1 && p.count - l == 1) overlap_four(&p, rows, l, 1);
    uintptr_t ahead[PROJECTED_ROWS];
    UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) ahead[i] = row_to_fetch(p.later, rows[0]);
    const int64_t step = (int64_t)PROJECTED_VECTORS * SPAN;
    for (; j + step <= p.width; j += step) correct_four(&p, rows, to, ahead, j, PROJECTED_VECTORS);
    UNROLL for (int vectors = 1; vectors < PROJECTED_VECTORS; vectors++) {
      if (p.width - j == (int64_t)vectors * SPAN) correct_four(&p, rows, to, ahead, j, vectors);
    }
  }
}

/* The place of the overlap of row i with move l, among those with i < l. */
INLINE int64_t pair_at(int64_t i, int64_t l) { return l * (l - 1) / 2 + i; }

INLINE void project_triangle(const projection *p, int count) {
  enum { ROOM = 8 }; /* for the pairs, in fours */
  const int64_t width = p->width, pairs = pair_at(0, count);
  const scalar *moved[PROJECTED_ROWS];
  scalar *fresh[PROJECTED_ROWS], overlaps[ROOM], weights[ROOM];
  vector sums[ROOM * PARTS] = {0};
  UNROLL for (int i = 0; i < count; i++) {
    fresh[i] = (scalar *)p->fresh + p->places[i] * p->ld;
    moved[i] = p->new_rows + p->places[i] * p->ld;
  }
  uintptr_t ahead = row_to_fetch(p->later, fresh[0]);
  for (int64_t j = 0; j < width; j += SPAN) {
    fetch_element(ahead, j);
    UNROLL for (int l = 1; l < count; l++) {
      UNROLL for (int i = 0; i < l; i++)
          add_to_dot(sums + pair_at(i, l) * PARTS, load(fresh[i] + j), load(moved[l] + j));
    }
  }
  UNROLL for (int64_t i = 0; i < pairs * PARTS; i += 4) store_four_totals((real *)overlaps + i, sums + i);
  const scalar *stored = opaque(overlaps);
  UNROLL for (int64_t i = 0; i < pairs; i++) weights[i] = stored[i];
  ahead = row_to_fetch(p->later, fresh[0]);
  for (int64_t j = 0; j < width; j += SPAN) {
    vector rows[PROJECTED_ROWS];
    fetch_element(ahead, j);
    UNROLL for (int i = 0; i < count; i++) rows[i] = load(fresh[i] + j);
    UNROLL for (int l = count - 1; l > 0; l--) {
      UNROLL for (int i = 0; i < l; i++) rows[i] = minus_scaled(rows[i], weights[pair_at(i, l)], rows[l]);
    }
    UNROLL for (int i = 0; i < count - 1; i++) store(fresh[i] + j, rows[i]);
  }
}

/* For up to PROJECTED_ROWS moves, where each row of F lacks those after its own. Makes them all true. */
OUTLINE void project_own_rows(const projection *p) {
  switch (p->count) {
  case 2: project_triangle(p, 2); return;
  case 3: project_triangle(p, 3); return;
  case 4: project_triangle(p, 4); return;
  default: return;
  }
}

#endif
