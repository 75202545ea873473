/* How an elimination lies in memory.
 *
 * The matrix is stored in bands as high as a register tile. Within a band the rows are interleaved, vector by vector.
 * So a tile is contiguous, the elements of a column are a fixed distance apart, and a pass over the matrix is one
 * stream. The multipliers of a panel are interleaved in the same way, as one higher band. */
#ifndef FDET_CPU_BANDS_H
#define FDET_CPU_BANDS_H

#include <stdatomic.h>

#include "cpu/kernels/rows.h"
#include "cpu/kernels/tile.h"

enum {
  BAND = TILE_ROWS,
  TRIANGLE_LD = PANEL_MAX_ROWS + BAND,
};

typedef enum elimination_goal { FOR_INVERSE, FOR_DETERMINANT, FOR_FACTORS } elimination_goal;

/* Consecutive steps, kept for the rows that have yet to see them. */
typedef struct panel {
  int64_t first;
  scalar *multipliers;                /* a row for each step, with zeros in the columns of the panel's later steps */
  scalar *triangle;                   /* (k, j): what multiplier j had in the column of step k */
  int32_t offsets[PANEL_MAX_ROWS][2]; /* in a band: of the column that each step swapped, and of its own */
} panel;

typedef struct elimination_outcome {
  cpu_product pivots;
  bool odd; /* whether the number of swaps is */
  int32_t info;
  atomic_bool overflowed; /* in what was copied out */
} elimination_outcome;

typedef struct elimination {
  elimination_goal goal;
  int64_t rows, width; /* padded to whole bands, and with zeros to whole vectors */
  int64_t steps, panel_rows;
  int64_t height;     /* of the band of multipliers */
  int64_t fetch_step; /* bytes to fetch with each step of a panel, for each vector of a tile's width */
  scalar *matrix;
  int32_t *swaps; /* the column that each step swapped with its own */
  /* Swapping columns of a matrix swaps the rows of its inverse. Row i of ours is its row places[i], and `order` is the
   * reverse. */
  int32_t *order, *places;
  /* The caller's matrices, where their rows are copied during the first and the last panel; else NULL. */
  const cpu_matrix *source, *target;
  elimination_outcome *outcome;
  panel panels[2]; /* one is applied while the next is made */
} elimination;

INLINE int64_t whole_bands(int64_t rows) { return (rows + BAND - 1) & -(int64_t)BAND; }

/* Element (i, j) lies at the sum of these two. */
INLINE int64_t row_offset(int64_t i, int64_t width) { return (i & -(int64_t)BAND) * width + (i & (BAND - 1)) * SPAN; }
INLINE int64_t column_offset(int64_t j, int64_t height) { return vector_start(j) * height + (j & (SPAN - 1)); }

INLINE scalar *band_at(const elimination *e, int64_t first_row) { return e->matrix + first_row * e->width; }

INLINE void lay_out_elimination(elimination *e, arena *memory, int64_t rows, int64_t columns) {
  e->rows = whole_bands(rows);
  e->width = whole_vectors(columns);
  e->steps = fdet_min(rows, columns);
  e->panel_rows = cpu_blocking_for(e->steps)->panel;
  e->height = e->panel_rows + 1; /* odd, so that a multiplier spreads over the sets of the cache */
  e->fetch_step = (BAND * VECTOR_BYTES - 1) / (int32_t)e->panel_rows + 1;
  e->matrix = take_scalars(memory, e->rows * e->width);
  e->swaps = take_indices(memory, e->steps);
  e->places = take_indices(memory, e->steps);
  e->order = take_indices(memory, e->steps);
  for (int i = 0; i < 2; i++) {
    e->panels[i].multipliers = take_scalars(memory, e->height * e->width);
    e->panels[i].triangle = take_scalars(memory, e->panel_rows * TRIANGLE_LD);
  }
}

static int64_t elimination_scratch(int64_t rows, int64_t columns) {
  arena counter = {0};
  elimination e;
  lay_out_elimination(&e, &counter, rows, columns);
  return counter.used;
}

/* In `count` rows of a band: moves the column at offset `swapped` out to `column`, and that at `own` into its place. */
INLINE void take_column(scalar *rows, int64_t count, int64_t swapped, int64_t own, scalar *column) {
  scalar *pivots = opaque(rows + swapped), *displaced = opaque(rows + own);
  UNROLL for (int64_t i = 0; i < count; i++) move_scalar(column + i, pivots + i * SPAN);
  UNROLL for (int64_t i = 0; i < count; i++) move_scalar(pivots + i * SPAN, displaced + i * SPAN);
}

/* Zeroes the columns of whole leaves in BAND rows. A leaf is short only at the end, where padding follows. */
INLINE void clear_columns(scalar *rows, int64_t height, int64_t first, int64_t last) {
  const int64_t run = fdet_min(BAND, SPAN);
  for (int64_t k = first; k < last; k += run) {
    scalar *at = rows + column_offset(k, height);
    UNROLL for (int64_t i = 0; i < BAND; i++) memset(at + i * SPAN, 0, (size_t)run * sizeof(scalar));
  }
}

#endif
