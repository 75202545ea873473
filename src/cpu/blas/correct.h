/* The two products of a fold, on one chunk of the dual's rows: their overlaps with the new rows of the matrix, and
 * their correction by the fresh rows of the dual.
 *
 * The tiles take their rows from a list, so the moved rows cost nothing wherever they lie. Each step of a tile also
 * fetches a little of what comes next, which spreads the traffic evenly over the arithmetic. */
#ifndef FDET_CPU_CORRECT_H
#define FDET_CPU_CORRECT_H

#include "cpu/blas/product.h"
#include "cpu/simd/fetch.h"

enum { PACED_PRODUCTS = 256 };

/* A chunk, against at most FOLD_DEPTH of the moved rows. */
typedef struct fold_part {
  scalar *const *rows; /* the list goes on for another chunk; where the dual ends, its last row is repeated */
  int64_t count, n, width;
  int64_t moved, first, depth; /* of all the moved rows, `depth` from `first` on */
  const scalar *transposed;    /* the new rows, by `pack_transposed` */
  const scalar *fresh;         /* strip by strip: see `fresh_strip` */
  scalar *overlaps;            /* FOLD_DEPTH for each row */
  fetch_stack *later;
  int64_t pace; /* the bytes of it to fetch in PACED_PRODUCTS multiply-adds of vectors */
} fold_part;

/* Where the strip of the fresh rows that starts at column j lies. Its rows follow each other without a gap. */
INLINE int64_t fresh_strip(int64_t moved, int64_t j) { return j * moved; }

/* sums += a * b or sums -= a * b, with the real or the imaginary parts of a. */
INLINE void fold_steps(tile_sums sums, int rows, int vectors, bool add, int part, int64_t depth, scalar *const *a,
                       right_factor b, const fold_part *p) {
  const uintptr_t pace =
      p->later->count ? (uintptr_t)fdet_min(p->pace * rows * vectors / PACED_PRODUCTS + 1, CACHE_LINE) : 0;
  uintptr_t ahead = p->later->count ? take_piece(p->later, pace * (uintptr_t)depth) : (uintptr_t)b.data;
  for (int64_t k = 0; k < depth; k++, b.data += b.step, ahead += pace) {
    vector right[TILE_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) right[v] = load(b.data + v * b.next_vector);
    fetch_line(ahead);
    UNROLL for (int i = 0; i < rows; i++) {
      const vector left = splat(((const real *)(a[i] + k))[part]);
      UNROLL for (int v = 0; v < vectors; v++) sums[i][v] =
          (add ? plus_product : minus_product)(sums[i][v], left, right[v]);
    }
  }
}

/* The overlaps from j on, of the rows from `first` on. */
INLINE void overlap_tile(const fold_part *p, int64_t first, int64_t j, int rows, int vectors) {
  const right_factor b = interleaved_rows(p->transposed + (p->first + j) * (p->width + 1), p->width + 1);
  scalar *left[TALL_TILE_ROWS];
  tile_sums sums;
  UNROLL for (int i = 0; i < rows; i++) {
    left[i] = p->rows[first + i];
    UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = splat(0);
  }
  if (PARTS == 2) {
    fold_steps(sums, rows, vectors, true, PARTS - 1, p->n, left, b, p);
    UNROLL for (int i = 0; i < rows; i++) { UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = times_i(sums[i][v]); }
  }
  fold_steps(sums, rows, vectors, true, 0, p->n, left, b, p);
  scalar *overlaps = p->overlaps + first * FOLD_DEPTH + j;
  UNROLL for (int64_t i = 0; i < rows; i++) {
    UNROLL for (int64_t v = 0; v < vectors; v++) store(overlaps + i * FOLD_DEPTH + v * SPAN, sums[i][v]);
  }
}

/* Corrects the rows from `first` on, in the strip at column j. All are read before any is written, so a row that is
 * repeated is corrected once. */
INLINE void correct_tile(const fold_part *p, int64_t first, int64_t j, int rows, int vectors) {
  const int64_t width = (int64_t)vectors * SPAN;
  const right_factor b = plain_rows(p->fresh + fresh_strip(p->moved, j) + p->first * width, width);
  scalar *left[TALL_TILE_ROWS], *const *list = p->rows + first;
  tile_sums sums;
  UNROLL for (int64_t i = 0; i < rows; i++) {
    left[i] = p->overlaps + (first + i) * FOLD_DEPTH;
    UNROLL for (int v = 0; v < vectors; v++) sums[i][v] = splat(0);
  }
  if (PARTS == 2) fold_steps(sums, rows, vectors, false, PARTS - 1, p->depth, left, b, p);
  UNROLL for (int i = 0; i < rows; i++) {
    const scalar *row = opaque(list[i] + j);
    UNROLL for (int64_t v = 0; v < vectors; v++) {
      const vector c = load(row + v * SPAN);
      sums[i][v] = PARTS == 1 ? c : plus_product(c, across(sums[i][v], 1), repeat(scalar_of(-1, 1)));
    }
  }
  fold_steps(sums, rows, vectors, false, 0, p->depth, left, b, p);
  UNROLL for (int i = 0; i < rows; i++) {
    scalar *row = opaque(list[i] + j);
    UNROLL for (int64_t v = 0; v < vectors; v++) store(row + v * SPAN, sums[i][v]);
  }
}

INLINE void fold_tile(const fold_part *p, bool correct, int64_t first, int64_t j, int rows, int vectors) {
  if (correct) {
    correct_tile(p, first, j, rows, vectors);
  } else {
    overlap_tile(p, first, j, rows, vectors);
  }
}

INLINE void fold_strip(const fold_part *p, bool correct, int64_t j, int vectors) {
  int64_t first = 0;
  if (vectors == 1 || TILE_ROWS == TALL_TILE_ROWS) {
    for (; first + 4 < p->count; first += TALL_TILE_ROWS) fold_tile(p, correct, first, j, TALL_TILE_ROWS, vectors);
  }
  for (; first < p->count; first += 4) fold_tile(p, correct, first, j, 4, vectors);
}

INLINE void fold_strips(const fold_part *p, bool correct, int64_t width) {
  int64_t j = 0;
  for (; strip_vectors(width - j) == TILE_VECTORS; j += STRIP) fold_strip(p, correct, j, TILE_VECTORS);
  for (; j + SPAN < width; j += 2 * (int64_t)SPAN) fold_strip(p, correct, j, 2);
  if (j < width) fold_strip(p, correct, j, 1);
}

OUTLINE void overlap_part(const fold_part *restrict p) { fold_strips(p, false, whole_vectors(p->depth)); }
OUTLINE void correct_part(const fold_part *restrict p) { fold_strips(p, true, p->width); }

#endif
