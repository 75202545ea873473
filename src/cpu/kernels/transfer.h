/* Copies between the caller's matrix and the bands of an elimination, in slabs of COPY_TILE rows for threads. Rows that
 * are contiguous and of our type go directly, and any others through a tile on the stack. */
#ifndef FDET_CPU_TRANSFER_H
#define FDET_CPU_TRANSFER_H

#include "cpu/kernels/bands.h"
#include "cpu/kernels/copy.h"

typedef struct transfer {
  const elimination *e;
  const cpu_matrix *outside;
} transfer;

INLINE int64_t count_slabs(int64_t rows) { return (rows + COPY_TILE - 1) / COPY_TILE; }

INLINE bool has_plain_rows(const cpu_matrix *a) { return a->type == SCALAR_TYPE && a->column_stride == 1; }

/* `from` has plain rows, and goes to row i and column j. Copies of its last row fill the last band. */
OUTLINE void import_block(const elimination *e, int64_t i, int64_t j, const cpu_matrix *from) {
  const int64_t whole = vector_start(from->columns), rest = from->columns - whole;
  for (int64_t first = 0; first < from->rows; first += BAND) {
    const scalar *rows[BAND];
    UNROLL for (int64_t r = 0; r < BAND; r++) rows[r] =
        (const scalar *)from->data + fdet_min(first + r, from->rows - 1) * from->row_stride;
    scalar *to = band_at(e, i + first) + j * BAND;
    for (int64_t c = 0; c < whole; c += SPAN) {
      UNROLL for (int64_t r = 0; r < BAND; r++, to += SPAN) store(to, load(rows[r] + c));
    }
    for (int64_t r = 0; rest && r < BAND; r++) store(to + r * SPAN, load_some(rows[r] + whole, rest));
  }
}

static void import_plain_rows(const elimination *e, const cpu_matrix *from, int64_t first, int64_t count) {
  const cpu_matrix own = block_of(from, first, 0, fdet_min(count, from->rows - first), from->columns);
  import_block(e, first, 0, &own);
}

static void import_slab(const void *argument, int64_t slab) {
  const transfer *t = argument;
  const int64_t first = slab * COPY_TILE, rows = fdet_min(COPY_TILE, t->outside->rows - first);
  if (has_plain_rows(t->outside)) {
    import_plain_rows(t->e, t->outside, first, rows);
    return;
  }
  const cpu_matrix all = block_of(t->outside, first, 0, rows, t->outside->columns);
  _Alignas(CACHE_LINE) scalar stage[COPY_TILE * COPY_TILE];
  for (int64_t j = 0; j < all.columns; j += COPY_TILE) {
    const cpu_matrix from = block_of(&all, 0, j, rows, fdet_min(COPY_TILE, all.columns - j));
    const cpu_matrix staged = matrix_of(stage, rows, from.columns, COPY_TILE);
    copy_matrix(&staged, &from);
    import_block(t->e, first, j, &staged);
  }
}

/* For r from `first` to `last` - 1: row places[r] of `to`, which has plain rows, is row order[r] of ours from column j
 * on. Without `order` that is r, and without `places` r - first. */
OUTLINE void export_block(const transfer *t, const int32_t *order, const int32_t *places, int64_t first, int64_t last,
                          int64_t j, const cpu_matrix *to) {
  enum { AT_ONCE = 4 };
  const int64_t whole = vector_start(to->columns), rest = to->columns - whole;
  const real limit = range_of(t->outside->type);
  vector_bits excess = splat_bits(0);
  for (int64_t next = first; next < last; next += AT_ONCE) {
    const scalar *from[AT_ONCE];
    scalar *rows[AT_ONCE];
    UNROLL for (int64_t i = 0; i < AT_ONCE; i++) {
      const int64_t r = fdet_min(next + i, last - 1);
      from[i] = t->e->matrix + row_offset(order ? order[r] : r, t->e->width) + j * BAND;
      rows[i] = (scalar *)to->data + (places ? places[r] : r - first) * to->row_stride;
    }
    for (int64_t c = 0; c < whole; c += SPAN) {
      UNROLL for (int64_t i = 0; i < AT_ONCE; i++) {
        const vector a = load(from[i] + c * BAND);
        excess = note_excess(excess, a, limit);
        store(rows[i] + c, a);
      }
    }
    if (!rest) continue;
    UNROLL for (int64_t i = 0; i < AT_ONCE; i++) {
      excess = note_excess(excess, load(from[i] + whole * BAND), limit);
      store_some(rows[i] + whole, load(from[i] + whole * BAND), rest);
    }
  }
  if (has_excess(excess)) atomic_store_explicit(&t->e->outcome->overflowed, true, memory_order_relaxed);
}

/* Our rows from `first` on, to wherever they belong among plain rows. */
static void export_plain_rows(const elimination *e, const cpu_matrix *to, int64_t first, int64_t count) {
  const int64_t last = fdet_min(first + count, to->rows);
  const cpu_matrix own = block_of(to, first, 0, last - first, to->columns);
  const bool ordered = e->goal == FOR_INVERSE;
  export_block(&(transfer){e, to}, NULL, ordered ? e->places : NULL, first, last, 0, ordered ? to : &own);
}

/* A slab is consecutive among our rows if it goes directly, and else among the caller's. */
static void export_slab(const void *argument, int64_t slab) {
  const transfer *t = argument;
  const int64_t first = slab * COPY_TILE, rows = fdet_min(COPY_TILE, t->outside->rows - first);
  if (has_plain_rows(t->outside)) {
    export_plain_rows(t->e, t->outside, first, rows);
    return;
  }
  const cpu_matrix all = block_of(t->outside, first, 0, rows, t->outside->columns);
  _Alignas(CACHE_LINE) scalar stage[COPY_TILE * COPY_TILE];
  for (int64_t j = 0; j < all.columns; j += COPY_TILE) {
    const cpu_matrix to = block_of(&all, 0, j, rows, fdet_min(COPY_TILE, all.columns - j));
    const cpu_matrix staged = matrix_of(stage, rows, to.columns, COPY_TILE);
    export_block(t, t->e->goal == FOR_INVERSE ? t->e->order : NULL, NULL, first, first + rows, j, &staged);
    copy_matrix(&to, &staged);
  }
}

#endif
