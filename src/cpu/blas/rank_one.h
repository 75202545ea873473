/* The Sherman-Morrison update. With x a new row of the matrix and f its true row of the dual, a row d of the dual loses
 * (d . x) f. Past the end of the rows, the last stands in; all of a group are read before any is written. */
#ifndef FDET_CPU_RANK_ONE_H
#define FDET_CPU_RANK_ONE_H

#include "cpu/simd/fetch.h"
#include "cpu/simd/rows.h"

enum { SHORT_ROW_VECTORS = 4, SHORT_ROWS = 4 / PARTS, LONG_ROWS = 8 / PARTS };

typedef struct rank_one {
  scalar *rows;
  int64_t ld, count, width;
  const scalar *x, *f;
  fetch_queue *later; /* may be NULL */
  uintptr_t apart;    /* 0, or as `fetch_counterpart` takes it */
} rank_one;

/* Short rows stay in registers from their overlap to their update, so they are read once. */
INLINE void update_short_rows(const rank_one *u, int vectors, bool fetching) {
  const int64_t ld = u->ld;
  const uintptr_t ahead = row_to_fetch(u->later, u->x), apart = u->apart;
  vector offered[SHORT_ROW_VECTORS], fresh[SHORT_ROW_VECTORS];
  UNROLL for (int64_t v = 0; v < vectors; v++) {
    offered[v] = load(u->x + v * SPAN);
    fresh[v] = load(u->f + v * SPAN);
    fetch_element(ahead, v * SPAN);
  }
  const scalar *last = u->rows + (u->count - 1) * ld;
  for (scalar *first = u->rows; first <= last; first += SHORT_ROWS * ld) {
    scalar *rows[SHORT_ROWS], overlaps[SHORT_ROWS];
    vector held[SHORT_ROWS][SHORT_ROW_VECTORS], sums[4] = {0};
    UNROLL for (int64_t i = 0; i < SHORT_ROWS; i++) {
      rows[i] = i == 0 ? first : rows[i - 1] == last ? rows[i - 1] : rows[i - 1] + ld;
      UNROLL for (int64_t v = 0; v < vectors; v++) {
        held[i][v] = load(rows[i] + v * SPAN);
        add_to_dot(sums + i * PARTS, held[i][v], offered[v]);
      }
    }
    if (fetching) {
      UNROLL for (int64_t i = 0; i < SHORT_ROWS; i++) {
        UNROLL for (int64_t v = 0; v < vectors; v++) fetch_counterpart(rows[i] + v * SPAN, apart);
      }
    }
    store_four_totals((real *)overlaps, sums);
    const scalar *weights = opaque(overlaps);
    vector updated[SHORT_ROWS][SHORT_ROW_VECTORS];
    UNROLL for (int64_t i = 0; i < SHORT_ROWS; i++) {
      UNROLL for (int64_t v = 0; v < vectors; v++) updated[i][v] = minus_scaled(held[i][v], weights[i], fresh[v]);
    }
    UNROLL for (int64_t i = 0; i < SHORT_ROWS; i++) {
      UNROLL for (int64_t v = 0; v < vectors; v++) store(rows[i] + v * SPAN, updated[i][v]);
    }
  }
}

INLINE void update_short_rows_of(const rank_one *u, int vectors) {
  if (u->apart) {
    update_short_rows(u, vectors, true);
  } else {
    update_short_rows(u, vectors, false);
  }
}

/* Longer ones are read twice: `rows` of them from `first` on. */
INLINE void update_long_rows(const rank_one *u, int64_t first, int rows) {
  const scalar *x = u->x, *f = u->f;
  const int64_t width = u->width;
  const uintptr_t apart = u->apart;
  scalar *at[LONG_ROWS], overlaps[LONG_ROWS], weights[LONG_ROWS];
  vector sums[LONG_ROWS * PARTS] = {0};
  UNROLL for (int64_t i = 0; i < rows; i++) at[i] = u->rows + fdet_min(first + i, u->count - 1) * u->ld;
  uintptr_t ahead = row_to_fetch(u->later, x);
  for (int64_t j = 0; j < width; j += SPAN) {
    const vector offered = load(x + j);
    fetch_element(ahead, j);
    UNROLL for (int64_t i = 0; i < rows; i++) add_to_dot(sums + i * PARTS, load(at[i] + j), offered);
  }
  UNROLL for (int i = 0; i < rows * PARTS; i += 4) store_four_totals((real *)overlaps + i, sums + i);
  const scalar *stored = opaque(overlaps);
  UNROLL for (int i = 0; i < rows; i++) weights[i] = stored[i];
  ahead = row_to_fetch(u->later, x);
  for (int64_t j = 0; j < width; j += SPAN) {
    const vector fresh = load(f + j);
    vector updated[LONG_ROWS];
    fetch_element(ahead, j);
    UNROLL for (int i = 0; i < rows; i++) updated[i] = minus_scaled(load(at[i] + j), weights[i], fresh);
    UNROLL for (int i = 0; i < rows; i++) store(at[i] + j, updated[i]);
    if (!apart) continue;
    UNROLL for (int i = 0; i < rows; i++) fetch_counterpart(at[i] + j, apart);
  }
}

/* f is none of the rows, of which there is at least one. */
OUTLINE void update_rows(const rank_one *u) {
  switch (u->width / SPAN) {
  case 1: update_short_rows_of(u, 1); return;
  case 2: update_short_rows_of(u, 2); return;
  case 3: update_short_rows_of(u, 3); return;
  case 4: update_short_rows_of(u, 4); return;
  default: break;
  }
  int64_t first = 0;
  for (; u->count - first > LONG_ROWS * 3 / 4; first += LONG_ROWS) update_long_rows(u, first, LONG_ROWS);
  const int64_t left = u->count - first;
  if (left > LONG_ROWS / 2) {
    update_long_rows(u, first, LONG_ROWS * 3 / 4);
  } else if (left > LONG_ROWS / 4) {
    update_long_rows(u, first, LONG_ROWS / 2);
  } else if (left > 0) {
    update_long_rows(u, first, LONG_ROWS / 4);
  }
}

#endif
