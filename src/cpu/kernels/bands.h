/* How an elimination lies in memory.
 *
 * The matrix is stored in bands as high as a register tile. Within a band the rows are interleaved, vector by vector.
 * So a tile is contiguous, the elements of a column are a fixed distance apart, and a pass over the matrix is one
 * stream. The multipliers of a panel are interleaved in the same way, as one higher band. */
#ifndef FDET_CPU_BANDS_H
#define FDET_CPU_BANDS_H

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
  scalar *multipliers; /* a row for each step, with zeros in the columns of the panel's later steps */
  scalar *triangle;    /* (k, j): what multiplier j had in the column of step k */
} panel;

typedef struct elimination {
  elimination_goal goal;
  int64_t rows, width; /* padded to whole bands, and with zeros to whole vectors */
  int64_t steps, panel_rows, chunk_rows;
  int64_t height;     /* of the band of multipliers */
  int64_t fetch_step; /* bytes to fetch with each step of a panel, for each vector of a tile's width */
  scalar *matrix, *pivots;
  int32_t *swaps; /* the column that each step swapped with its own */
  int32_t *order, *places;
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
  const cpu_blocking *blocking = cpu_blocking_for(e->steps);
  e->panel_rows = blocking->panel;
  e->chunk_rows = fdet_max(blocking->chunk, SPAN);
  e->height = e->panel_rows + 1; /* odd, so that a multiplier spreads over the sets of the cache */
  e->fetch_step = (BAND * VECTOR_BYTES - 1) / (int32_t)e->panel_rows + 1;
  e->matrix = take_scalars(memory, e->rows * e->width);
  e->pivots = take_scalars(memory, e->steps);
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

/* In BAND rows of a band of this height: moves the column of step k out to `column`, and column k into its place. */
INLINE void take_column(scalar *rows, int64_t height, const int32_t *swaps, int64_t k, scalar *column) {
  scalar *swapped = opaque(rows + column_offset(swaps[k], height)), *own = opaque(rows + column_offset(k, height));
  UNROLL for (int64_t i = 0; i < BAND; i++) move_scalar(column + i, swapped + i * SPAN);
  UNROLL for (int64_t i = 0; i < BAND; i++) move_scalar(swapped + i * SPAN, own + i * SPAN);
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
