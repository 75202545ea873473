/* Applies a run of steps to rows that have yet to see them, a chunk of bands at a time.
 *
 * A chunk has an entry for each step and row: what the row would have had in the step's column, had it seen the steps
 * one at a time. So the columns are taken out, a substitution turns them into the entries, and each row loses its
 * entries times the multipliers. That product leaves the load and store units idle, so it fetches the next chunk
 * meanwhile, and takes that chunk's columns. In the first and last panel it fetches the caller's rows too. */
#ifndef FDET_CPU_APPLY_H
#define FDET_CPU_APPLY_H

#include "cpu/kernels/transfer.h"

typedef struct step_run {
  const elimination *e;
  int64_t first, depth;
  int64_t start;  /* the first column that the steps change */
  int64_t narrow; /* the column from which strips are narrower than a tile */
  int64_t blank_first,
      blank_last; /* for the inverse: whole strips among the steps' own columns, which start from zero */
  const scalar *multipliers, *triangle;
  const int32_t (*offsets)[2];
  const cpu_matrix *source, *target; /* if not NULL, rows come from there before the steps, or go there after them */
} step_run;

typedef struct row_chunk {
  scalar *rows, *entries; /* entry (k, i) is entries[k * STEP_ROWS + i] */
  int64_t first, count;
  int64_t taken; /* rows whose columns are out */
} row_chunk;

INLINE step_run run_of_steps(const elimination *e, const panel *p, int64_t first, int64_t last) {
  const int64_t offset = first - p->first;
  step_run run = {e,
                  first,
                  last - first,
                  .multipliers = p->multipliers + offset * SPAN,
                  .triangle = p->triangle + offset * (TRIANGLE_LD + 1),
                  .offsets = p->offsets + offset};
  run.start = e->goal == FOR_INVERSE ? 0 : vector_start(last);
  const int64_t odd = (e->width - run.start) % STRIP;
  run.narrow = fdet_max(e->width - (odd == SPAN ? odd + STRIP : odd), run.start); /* as strip_vectors has it */
  if (e->goal == FOR_INVERSE) {
    run.blank_first = fdet_min(fdet_round_up(first, STRIP), last);
    run.blank_last = fdet_max(fdet_min(last, run.narrow) / STRIP * STRIP, run.blank_first);
  }
  return run;
}

/* For some vectors of rows, a leaf at a time. Multiplying by an inverted block instead would be unstable. */
INLINE void substitute_vectors(scalar *entries, const scalar *triangle, int64_t depth, int vectors) {
  for (int64_t k = depth; k < whole_bands(depth); k++) {
    UNROLL for (int64_t v = 0; v < vectors; v++) store(entries + k * STEP_ROWS + v * SPAN, splat(0));
  }
  for (int64_t done = 0; done < depth; done += BAND, triangle += (int64_t)BAND * TRIANGLE_LD) {
    const tile_target own = {entries + done * STEP_ROWS, STEP_ROWS, SPAN};
    const register_tile t = {BAND, vectors, done, own, {triangle, TRIANGLE_LD, 1}, {entries, STEP_ROWS, SPAN}, false};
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
  const int32_t(*offsets)[2] = run->offsets;
  for (int64_t i = 0; i < part->count; i += BAND) {
    scalar *rows = part->rows + i * e->width, *entries = part->entries + i;
    for (int64_t k = 0; i >= part->taken && k < depth; k++)
      take_column(rows, BAND, offsets[k][0], offsets[k][1], entries + k * STEP_ROWS);
    if (e->goal != FOR_INVERSE) continue;
    clear_columns(rows, BAND, first, run->blank_first);
    clear_columns(rows, BAND, run->blank_last, first + depth);
  }
  for (int64_t k = 0; BAND % SPAN && part->count % SPAN && k < depth; k++)
    memset(part->entries + k * STEP_ROWS + part->count, 0, BAND * sizeof(scalar));
  substitute_entries(part->entries, part->count, run->triangle, depth);
}

/* Fetches one strip of a band's rows from the caller's matrix. */
INLINE void fetch_outside(const cpu_matrix *a, const int32_t *places, int64_t first, int64_t j, int vectors) {
  for (int64_t i = first; i < fdet_min(first + BAND, a->rows); i++) {
    const scalar *row = (const scalar *)a->data + (places ? places[i] : i) * a->row_stride + j;
    UNROLL for (int64_t v = 0; v < vectors; v += (CACHE_LINE / VECTOR_BYTES)) __builtin_prefetch(row + v * SPAN, 0, 3);
  }
}

/* The steps of a tile, which meanwhile take the columns of half a band. */
INLINE void step_and_take(tile_sums sums, const register_tile *t, const step_run *run, scalar *rows, scalar *entries) {
  const int32_t(*offsets)[2] = run->offsets;
  for (int64_t k = 0; k < t->depth; k++) {
    step_tile(sums, t, k, 0);
    take_column(rows, BAND / 2, offsets[k][0], offsets[k][1], entries + k * STEP_ROWS);
  }
}

/* The same, fetching the band's next tile into the first-level cache, and the one at `far` into the second. */
INLINE void step_and_fetch(tile_sums sums, const register_tile *t, const step_run *run, const scalar *far) {
  const char *near = (const char *)(t->c.data + (int64_t)t->vectors * BAND * SPAN);
  const int64_t step = run->e->fetch_step * t->vectors, apart = (const char *)far - near;
  UNROLL_FOUR for (int64_t k = 0; k < t->depth; k++, near += step) {
    step_tile(sums, t, k, 0);
    __builtin_prefetch(near + apart, 0, 2);
    __builtin_prefetch(near, 0, 3);
  }
}

/* One strip of a chunk. Unless `half` is negative, it takes that half of the columns of the next chunk's bands. */
INLINE void update_strip(const step_run *run, const row_chunk *part, const row_chunk *next, int64_t j, int vectors,
                         int64_t half) {
  const elimination *e = run->e;
  const int64_t width = e->width;
  const bool blank = vectors == TILE_VECTORS && j >= run->blank_first && j < run->blank_last;
  const int64_t skipped = blank && half < 0 ? j - run->first : 0; /* a multiplier is zero in later steps' columns */
  register_tile t = {BAND,
                     vectors,
                     run->depth - skipped,
                     {part->rows + j * BAND, SPAN, (int64_t)BAND * SPAN},
                     {part->entries + skipped * STEP_ROWS, 1, STEP_ROWS},
                     {run->multipliers + j * e->height + skipped * SPAN, SPAN, e->height * SPAN},
                     blank || part->first == run->first};
  for (int64_t i = 0; i < part->count; i += BAND, t.c.data += BAND * width, t.a.data += BAND) {
    tile_sums sums;
    start_tile(sums, &t);
    if (__builtin_expect(run->source || run->target, 0)) {
      if (run->source && i < next->count) fetch_outside(run->source, NULL, next->first + i, j, vectors);
      if (run->target) fetch_outside(run->target, e->places, part->first + i, j, vectors);
    }
    if (half >= 0 && i < next->taken) {
      const int64_t row = half * (BAND / 2);
      step_and_take(sums, &t, run, next->rows + i * width + row * SPAN, next->entries + i + row);
    } else {
      step_and_fetch(sums, &t, run, t.c.data + (next->rows - part->rows));
    }
    store_tile(sums, &t);
  }
}

/* The whole strips come last, so that the next chunk has arrived when the last two of them take its columns. */
OUTLINE void update_chunk(const step_run *restrict run, const row_chunk *restrict part, row_chunk *restrict next) {
  const int64_t width = run->e->width, narrow = run->narrow, taking = narrow - 2 * (int64_t)STRIP;
  int64_t j = narrow;
  for (; j + SPAN < width; j += 2 * (int64_t)SPAN) update_strip(run, part, next, j, 2, -1);
  if (j < width) update_strip(run, part, next, j, 1, -1);
  next->taken = run->start <= taking && !run->source && PARTS == 1 ? fdet_min(part->count, next->count) : 0;
  for (j = run->start; j < narrow; j += STRIP)
    update_strip(run, part, next, j, TILE_VECTORS, PARTS == 1 && next->taken && j >= taking ? j > taking : -1);
}

/* The entries are the factor U, which goes where they were taken from. */
INLINE void keep_entries(const step_run *run, const row_chunk *part) {
  for (int64_t i = 0; i < part->count; i += BAND) {
    scalar *rows = part->rows + i * run->e->width;
    const scalar *entries = part->entries + i;
    for (int64_t k = run->first, last = k + run->depth; k < last; k++, entries += STEP_ROWS) {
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
  const int64_t first = fdet_min(range->first, end), count = fdet_min(STEP_ROWS, end - first);
  range->first += count;
  return (row_chunk){count ? band_at(e, first) : e->matrix, entries, first, count, 0};
}

OUTLINE void apply_steps(const step_run *run, row_range range) {
  _Alignas(CACHE_LINE) scalar entries[PARTS == 1 ? 2 : 1][PANEL_MAX_ROWS * STEP_ROWS];
  row_chunk part = next_chunk(run->e, &range, entries[0]);
  for (int turn = 1; part.count; turn ^= 1) {
    row_chunk next = next_chunk(run->e, &range, entries[PARTS == 1 ? turn : 0]);
    if (run->source) import_plain_rows(run->e, run->source, part.first, part.count);
    find_entries(run, &part);
    update_chunk(run, &part, &next);
    if (run->e->goal == FOR_FACTORS) keep_entries(run, &part);
    if (run->target) export_plain_rows(run->e, run->target, part.first, part.count);
    part = next;
  }
}

/* The rows of the run's first leaf have become its multipliers. For the inverse they start again from zero: each takes
 * its own multiplier once, and then the later steps. */
OUTLINE void restart_band(const step_run *run) {
  _Alignas(CACHE_LINE) scalar entries[PANEL_MAX_ROWS * STEP_ROWS];
  for (int64_t i = 0; i < BAND; i += SPAN) {
    for (int64_t k = 0; k < run->depth; k++) store(entries + k * STEP_ROWS + i, splat(0));
    UNROLL for (int64_t k = 0; k < fdet_min(BAND, SPAN); k++)
        store(entries + (i + k) * STEP_ROWS + i, only(at_element(k), repeat(ONE)));
  }
  substitute_entries(entries, BAND, run->triangle, run->depth);
  scalar *rows = band_at(run->e, run->first);
  update_chunk(run, &(row_chunk){rows, entries, run->first, BAND, 0}, &(row_chunk){.rows = rows});
  if (run->target) export_plain_rows(run->e, run->target, run->first, BAND);
}

#endif
