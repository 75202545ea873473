/* Applies a run of steps to rows that have yet to see them, a chunk of bands at a time.
 *
 * A chunk has an entry for each step and row: what the row would have had in the step's column, had it seen the steps
 * one at a time. So the columns are taken out, a substitution turns them into the entries, and each row loses its
 * entries times the multipliers. That product leaves the load and store units idle, so it fetches the next chunk
 * meanwhile, and takes that chunk's columns. */
#ifndef FDET_CPU_APPLY_H
#define FDET_CPU_APPLY_H

#include "cpu/kernels/bands.h"

enum { ENTRY_LD = CHUNK_MAX_ROWS + SPAN };

typedef struct step_run {
  const elimination *e;
  int64_t first, depth;
  int64_t start; /* the first column that the steps change */
  const scalar *multipliers, *triangle;
} step_run;

typedef struct row_chunk {
  scalar *rows, *entries; /* entry (k, i) is entries[k * ENTRY_LD + i] */
  int64_t count;
  int64_t taken; /* rows whose columns are out */
} row_chunk;

INLINE step_run run_of_steps(const elimination *e, const panel *p, int64_t first, int64_t last) {
  const int64_t offset = first - p->first;
  const scalar *multipliers = p->multipliers + offset * SPAN, *triangle = p->triangle + offset * (TRIANGLE_LD + 1);
  return (step_run){e, first, last - first, e->goal == FOR_INVERSE ? 0 : vector_start(last), multipliers, triangle};
}

/* For some vectors of rows, a leaf at a time. Multiplying by an inverted block instead would be unstable. */
INLINE void substitute_vectors(scalar *entries, const scalar *triangle, int64_t depth, int vectors) {
  for (int64_t k = depth; k < whole_bands(depth); k++) {
    UNROLL for (int64_t v = 0; v < vectors; v++) store(entries + k * ENTRY_LD + v * SPAN, splat(0));
  }
  for (int64_t done = 0; done < depth; done += BAND, triangle += (int64_t)BAND * TRIANGLE_LD) {
    const tile_target own = {entries + done * ENTRY_LD, ENTRY_LD, SPAN};
    const register_tile t = {BAND, vectors, done, own, {triangle, TRIANGLE_LD, 1}, {entries, ENTRY_LD, SPAN}, false};
    tile_sums sums;
    start_tile(sums, &t);
    for (int64_t k = 0; k < done; k++) step_tile(sums, &t, k, 0);
    solve_tile(sums, &t, done, NULL);
    store_tile(sums, &t);
  }
}

OUTLINE void substitute_entries(scalar *entries, int64_t rows, const scalar *triangle, int64_t depth) {
  int64_t i = 0;
  for (; i + SPAN < rows; i += 2 * (int64_t)SPAN) substitute_vectors(entries + i, triangle, depth, 2);
  if (i < rows) substitute_vectors(entries + i, triangle, depth, 1);
}

OUTLINE void find_entries(const step_run *restrict run, const row_chunk *restrict part) {
  const elimination *e = run->e;
  const int64_t first = run->first, depth = run->depth;
  const int32_t *swaps = e->swaps;
  for (int64_t i = 0; i < part->count; i += BAND) {
    scalar *rows = part->rows + i * e->width, *entries = part->entries + i;
    for (int64_t k = 0; i >= part->taken && k < depth; k++)
      take_column(rows, BAND, swaps, first + k, entries + k * ENTRY_LD);
    if (e->goal == FOR_INVERSE) clear_columns(rows, BAND, first, first + depth);
  }
  for (int64_t k = 0; BAND % SPAN && part->count % SPAN && k < depth; k++)
    memset(part->entries + k * ENTRY_LD + part->count, 0, BAND * sizeof(scalar));
  substitute_entries(part->entries, part->count, run->triangle, depth);
}

/* One strip of a chunk. If `taking`, its first bands take the columns of as many of the next chunk's. */
INLINE void update_strip(const step_run *run, const row_chunk *part, const row_chunk *next, int64_t j, int vectors,
                         bool taking) {
  const elimination *e = run->e;
  const int64_t width = e->width, fetch_step = e->fetch_step * vectors;
  const right_factor multipliers = {run->multipliers + j * e->height, SPAN, e->height * SPAN};
  const bool restarting = part->rows == band_at(e, run->first);
  const int64_t depth = run->depth;
  for (int64_t i = 0; i < part->count; i += BAND) {
    const tile_target own = {part->rows + i * width + j * BAND, SPAN, (int64_t)BAND * SPAN};
    const register_tile t = {BAND, vectors, depth, own, {part->entries + i, 1, ENTRY_LD}, multipliers, restarting};
    tile_sums sums;
    start_tile(sums, &t);
    if (taking && i < next->taken) {
      scalar *rows = next->rows + i * width, *entries = next->entries + i;
      const int32_t *swaps = e->swaps;
      for (int64_t k = 0, first = run->first; k < t.depth; k++) {
        step_tile(sums, &t, k, 0);
        take_column(rows, BAND, swaps, first + k, entries + k * ENTRY_LD);
      }
    } else {
      const char *ahead = (const char *)(next->rows + i * width + j * BAND);
      for (int64_t k = 0; k < t.depth; k++, ahead += fetch_step) {
        step_tile(sums, &t, k, 0);
        __builtin_prefetch(ahead, 0, 2);
      }
    }
    store_tile(sums, &t);
  }
}

/* Two strips of two vectors are faster than one of three and one of one. The whole strips come last, so that the next
 * chunk has arrived when the last of them takes its columns. */
OUTLINE void update_chunk(const step_run *restrict run, const row_chunk *restrict part, row_chunk *restrict next) {
  const int64_t width = run->e->width;
  int64_t j = run->start;
  if (j + SPAN == width) update_strip(run, part, next, j, 1, false), j = width;
  for (; (width - j) % STRIP; j += 2 * (int64_t)SPAN) update_strip(run, part, next, j, 2, false);
  next->taken = PARTS == 1 && j < width ? fdet_min(part->count, next->count) : 0;
  for (; j < width; j += STRIP) update_strip(run, part, next, j, TILE_VECTORS, PARTS == 1 && j + STRIP == width);
}

/* The entries are the factor U, which goes where they were taken from. */
INLINE void keep_entries(const step_run *run, const row_chunk *part) {
  for (int64_t i = 0; i < part->count; i += BAND) {
    scalar *rows = part->rows + i * run->e->width;
    const scalar *entries = part->entries + i;
    for (int64_t k = run->first, last = k + run->depth; k < last; k++, entries += ENTRY_LD) {
      UNROLL for (int64_t r = 0; r < BAND; r++) move_scalar(rows + column_offset(k, BAND) + r * SPAN, entries + r);
    }
  }
}

/* Whole bands from `first` to `last` - 1, but for those from `gap` to `resume` - 1. */
typedef struct row_range {
  int64_t first, last, gap, resume;
} row_range;

/* Past the end, a chunk is empty. */
INLINE row_chunk next_chunk(const elimination *e, row_range *range, scalar *entries) {
  if (range->first >= range->gap) range->first = fdet_max(range->first, range->resume);
  const int64_t end = range->first < range->gap ? fdet_min(range->gap, range->last) : range->last;
  const int64_t first = fdet_min(range->first, end), count = fdet_min(e->chunk_rows, end - first);
  range->first += count;
  return (row_chunk){count ? band_at(e, first) : e->matrix, entries, count, 0};
}

OUTLINE void apply_steps(const step_run *run, row_range range) {
  _Alignas(CACHE_LINE) scalar entries[PARTS == 1 ? 2 : 1][PANEL_MAX_ROWS * ENTRY_LD];
  row_chunk part = next_chunk(run->e, &range, entries[0]);
  for (int turn = 1; part.count; turn ^= 1) {
    row_chunk next = next_chunk(run->e, &range, entries[PARTS == 1 ? turn : 0]);
    find_entries(run, &part);
    update_chunk(run, &part, &next);
    if (run->e->goal == FOR_FACTORS) keep_entries(run, &part);
    part = next;
  }
}

/* The rows of the run's first leaf have become its multipliers. For the inverse they start again from zero: each takes
 * its own multiplier once, and then the later steps. */
OUTLINE void restart_band(const step_run *run) {
  _Alignas(CACHE_LINE) scalar entries[PANEL_MAX_ROWS * ENTRY_LD];
  for (int64_t i = 0; i < BAND; i += SPAN) {
    for (int64_t k = 0; k < run->depth; k++) store(entries + k * ENTRY_LD + i, splat(0));
    UNROLL for (int64_t k = 0; k < fdet_min(BAND, SPAN); k++)
        store(entries + (i + k) * ENTRY_LD + i, only(at_element(k), repeat(ONE)));
  }
  substitute_entries(entries, BAND, run->triangle, run->depth);
  scalar *rows = band_at(run->e, run->first);
  update_chunk(run, &(row_chunk){rows, entries, BAND, 0}, &(row_chunk){.rows = rows});
}

#endif
