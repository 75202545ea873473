/* Folding moved rows into a dual. With V their new rows of the matrix and F their fresh rows of the dual, every other
 * row d loses (d V^T) F. Both products are made for one chunk of rows before the next, so the dual passes through the
 * cache once. */
#ifndef FDET_CPU_FOLD_H
#define FDET_CPU_FOLD_H

#include "cpu/blas/correct.h"

/* Packs the transpose of some padded rows as the right-hand factor of a product, with zeros up to whole vectors. It
 * takes the room of one more column, which spreads a strip over the sets of the cache. */
OUTLINE right_factor pack_transposed(scalar *packed, const row_set *set, int64_t width) {
  for (int64_t first = 0; first < set->count; first += SPAN) {
    scalar *to = packed + first * (width + 1);
    const scalar *rows[SPAN];
    UNROLL for (int v = 0; v < SPAN; v++) rows[v] = row_in(set, fdet_min(first + v, set->count - 1));
    const vector_mask present = first_elements(fdet_min(SPAN, set->count - first));
    for (int64_t j = 0; j < width; j += SPAN) {
      vector square[SPAN];
      UNROLL for (int v = 0; v < SPAN; v++) square[v] = load(rows[v] + j);
      transpose(square, PARTS);
      UNROLL for (int v = 0; v < SPAN; v++) store(to + (j + v) * SPAN, only(present, square[v]));
    }
  }
  return interleaved_rows(packed, width + 1);
}

typedef struct folding {
  int64_t n, width, ld;
  int64_t moved, others;
  scalar **moved_rows, **other_rows; /* of the dual */
  bool *has_moved;
  scalar *transposed, *fresh; /* V and F, as a `fold_part` takes them */
  scalar *stale;              /* room for a strip */
  scalar *overlaps;           /* of one chunk, or of each if threads share the fold */
  fetch_stack *later;         /* NULL, or what the caller needs next */
  bool cached;                /* the other rows need no fetching */
  bool started;               /* their first chunk needs none */
} folding;

INLINE int64_t chunk_overlaps(int64_t moved) { return FOLD_ROWS * fdet_round_up(moved, FOLD_DEPTH); }

/* All but the room for F. With `divided`, threads may share the fold. */
INLINE void lay_out_chunks(folding *f, int64_t n, int64_t ld, arena *memory, int64_t lines, bool divided) {
  f->n = n;
  f->width = whole_vectors(n);
  f->ld = ld;
  f->transposed = take_scalars(memory, whole_vectors(lines) * (f->width + 1));
  f->overlaps = take_scalars(memory, (divided ? f->n / FOLD_ROWS + 1 : 1) * chunk_overlaps(lines));
  f->moved_rows = take_bytes(memory, lines * (int64_t)sizeof(scalar *));
  f->other_rows = take_bytes(memory, (f->n + FOLD_ROWS + TALL_TILE_ROWS) * (int64_t)sizeof(scalar *));
  f->has_moved = take_bytes(memory, f->n);
  f->later = NULL;
  f->cached = f->started = false;
}

/* For a dual of n padded rows, `ld` apart, and up to `lines` moved ones. */
INLINE void lay_out_folding(folding *f, int64_t n, int64_t ld, arena *memory, int64_t lines) {
  lay_out_chunks(f, n, ld, memory, lines, n >= ORDER_TO_DIVIDE);
  f->fresh = take_scalars(memory, lines * f->width);
  f->stale = take_scalars(memory, lines * STRIP);
}

/* The rows from `first` up to `end` are true already, and are left out of the others. */
OUTLINE void list_rows(folding *f, scalar *dual, const int32_t *rows, int64_t count, int64_t first, int64_t end) {
  const int64_t n = f->n, ld = f->ld;
  bool *has_moved = memset(f->has_moved, 0, (size_t)n);
  memset(has_moved + first, true, (size_t)(end - first));
  for (int64_t i = 0; i < count; i++) {
    f->moved_rows[i] = dual + rows[i] * ld;
    has_moved[rows[i]] = true;
  }
  scalar **next = f->other_rows;
  UNROLL_FOUR for (int64_t i = 0; i < n; i++, dual += ld) {
    *next = dual;
    next += !has_moved[i];
  }
  f->others = next - f->other_rows;
  scalar *last = f->others ? next[-1] : NULL;
  UNROLL for (int i = 0; i < FOLD_ROWS + TALL_TILE_ROWS; i++) next[i] = last;
  f->moved = count;
}

typedef struct fold_job {
  const folding *folding;
  int64_t apart; /* the overlaps of two chunks, if threads share the fold */
} fold_job;

INLINE int64_t count_chunks(const folding *f) { return (f->others + FOLD_ROWS - 1) / FOLD_ROWS; }

/* A chunk fetches the next, and its share of what the caller needs. Unless it is started, the first has to fetch itself
 * too, but for one tile. `own` is room for a stack. */
INLINE fold_part part_for(const fold_job *job, int64_t chunk, fetch_stack *own) {
  const folding *f = job->folding;
  scalar *const *rows = f->other_rows + chunk * FOLD_ROWS;
  const int64_t left = f->others - chunk * FOLD_ROWS, count = fdet_min(FOLD_ROWS, left);
  const int64_t from = chunk || f->started ? FOLD_ROWS : TALL_TILE_ROWS,
                last = fdet_min(left, 2 * (int64_t)FOLD_ROWS) - 1;
  const int64_t next = f->cached || last < from ? 0 : fdet_max(rows[last] - rows[from] + f->width, 0) * SCALAR_BYTES;
  const int64_t products = count * PARTS * (whole_vectors(f->moved) * f->n + f->width * f->moved) / SPAN;
  own->count = 0;
  fetch_stack *later = f->later && !job->apart ? f->later : own;
  const int64_t bytes = next + (later->count ? stacked_bytes(later) * count / left : 0);
  if (later->count < MOST_STRETCHES) stack_stretch(later, rows[from], next);
  return (fold_part){.rows = rows,
                     .count = count,
                     .n = f->n,
                     .width = f->width,
                     .moved = f->moved,
                     .transposed = f->transposed,
                     .fresh = f->fresh,
                     .overlaps = f->overlaps + chunk * job->apart,
                     .later = later,
                     .pace = bytes * 5 / 4 * PACED_PRODUCTS / (products + 1)};
}

/* Many moved rows are taken piece by piece. */
INLINE void each_piece(fold_part *p, void (*step)(const fold_part *restrict)) {
  scalar *overlaps = p->overlaps;
  for (p->first = 0; p->first < p->moved; p->first += FOLD_DEPTH) {
    p->depth = fdet_min(FOLD_DEPTH, p->moved - p->first);
    p->overlaps = overlaps + p->first * FOLD_ROWS;
    step(p);
  }
  p->overlaps = overlaps;
}

/* All the overlaps come first: taking later ones from rows that are partly corrected is the same on paper, but less
 * accurate. */
static void fold_chunk(const void *argument, int64_t chunk) {
  fetch_stack own;
  fold_part p = part_for(argument, chunk, &own);
  each_piece(&p, overlap_part);
  each_piece(&p, correct_part);
}

/* The rows must be listed, V packed, and F made. */
INLINE void fold(const folding *f, int32_t threads) {
  const fold_job job = {f, threads > 1 ? chunk_overlaps(f->moved) : 0};
  fdet_cpu_divide(threads, count_chunks(f), fold_chunk, &job);
}

INLINE void copy_strip_row(scalar *to, const scalar *from, int64_t width) {
  UNROLL for (int64_t j = 0; j < STRIP; j += SPAN) {
    if (j < width) store(to + j, load(from + j));
  }
}

/* Makes F as `core` times the listed rows that have moved, which it replaces. */
OUTLINE void make_fresh_rows(const folding *f, left_factor core) {
  const int64_t count = f->moved;
  for (int64_t j = 0, width = 0; j < f->width; j += width) {
    width = strip_vectors(f->width - j) * SPAN;
    scalar *fresh = f->fresh + fresh_strip(count, j);
    for (int64_t i = 0; i < count; i++) copy_strip_row(f->stale + i * width, f->moved_rows[i] + j, width);
    multiply(&(product){fresh, width, count, width, count, core, plain_rows(f->stale, width), true});
    for (int64_t i = 0; i < count; i++) copy_strip_row(f->moved_rows[i] + j, fresh + i * width, width);
  }
}

/* Packs columns [j, end) of F. */
INLINE void pack_fresh(const folding *f, const row_set *fresh, int64_t j, int64_t end) {
  for (int64_t width = 0; j < end; j += width) {
    width = strip_vectors(end - j) * SPAN;
    scalar *strip = f->fresh + fresh_strip(f->moved, j);
    for (int64_t i = 0; i < f->moved; i++) copy_strip_row(strip + i * width, row_in(fresh, i) + j, width);
  }
}

#endif
