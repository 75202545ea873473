/* Folding a window into a dual that may have the caller's layout. The whole vectors of contiguous rows are corrected
 * where they lie. The rest of each row, or all of one that is not contiguous, passes through scratch memory. */
#ifndef FDET_CPU_FOLD_UNPADDED_H
#define FDET_CPU_FOLD_UNPADDED_H

#include "cpu/blas/fold.h"
#include "cpu/simd/copy.h"

typedef struct unpadded_fold {
  fold_job job;
  folding folding;
  int32_t threads;
  int64_t step;     /* from one element of a row to the next */
  int64_t in_place; /* columns */
  scalar *staging;  /* the other columns: of each chunk, or of one if they are all */
} unpadded_fold;

INLINE void lay_out_unpadded_fold(unpadded_fold *u, int64_t n, int64_t ld, arena *memory, int64_t lines, bool divided) {
  lay_out_chunks(&u->folding, n, ld, memory, lines, divided);
  u->staging = take_scalars(memory, FOLD_ROWS * (whole_vectors(n) + SPAN));
}

INLINE void copy_stepping(scalar *to, int64_t to_step, const scalar *from, int64_t step, int64_t count) {
  if (to_step == 1 && step == 1) {
    copy_run(to, from, count);
  } else {
    for (int64_t j = 0; j < count; j++) to[j * to_step] = from[j * step];
  }
}

/* Fills a padded row. */
INLINE void import_run(scalar *to, const scalar *from, int64_t step, int64_t count) {
  if (count % SPAN) store(to + vector_start(count), splat(0));
  copy_stepping(to, 1, from, step, count);
}

static void fold_unpadded_chunk(const void *argument, int64_t chunk) {
  const unpadded_fold *u = argument;
  fetch_stack own;
  fold_part whole = part_for(&u->job, chunk, &own), rest = whole;
  const int64_t left = u->in_place, columns = whole.n - left;
  scalar *staged[2 * FOLD_ROWS + TALL_TILE_ROWS];
  if (u->step == 1) each_piece(&whole, overlap_part);
  whole.width = left;
  each_piece(&whole, correct_part);
  if (columns <= 0) return;

  rest.rows = staged;
  rest.width -= left;
  rest.fresh += fresh_strip(rest.moved, left);
  scalar *staging = u->staging + (u->step == 1 ? chunk * FOLD_ROWS * SPAN : 0);
  for (int64_t i = 0; i < 2 * FOLD_ROWS + TALL_TILE_ROWS; i++)
    staged[i] = staging + fdet_min(i, rest.count - 1) * rest.width;
  for (int64_t i = 0; i < rest.count; i++) import_run(staged[i], whole.rows[i] + left, u->step, columns);
  if (u->step != 1) each_piece(&rest, overlap_part);
  each_piece(&rest, correct_part);
  for (int64_t i = 0; i < rest.count; i++) copy_stepping(whole.rows[i] + left, u->step, staged[i], 1, columns);
}

/* The caller then lists the rows, and gives the room for F. */
INLINE void start_unpadded_fold(unpadded_fold *u, const cpu_matrix *dual, arena *memory, int64_t moved,
                                int32_t threads) {
  u->step = dual->column_stride;
  u->in_place = u->step == 1 ? vector_start(dual->columns) : 0;
  u->threads = u->step == 1 ? threads : 1;
  lay_out_unpadded_fold(u, dual->rows, dual->row_stride, memory, moved, u->threads > 1);
}

/* Corrects the other rows. F is packed after V, so the room for it may be where V lies. */
OUTLINE void fold_unpadded(unpadded_fold *u, const row_set *new_rows, const row_set *fresh) {
  folding *f = &u->folding;
  if (f->others == 0) return;
  pack_transposed(f->transposed, new_rows, f->width);
  pack_fresh(f, fresh, 0, u->in_place);
  pack_fresh(f, fresh, u->in_place, f->width);
  u->job = (fold_job){.folding = f, .apart = u->threads > 1 ? chunk_overlaps(f->moved) : 0};
  fdet_cpu_divide(u->threads, count_chunks(f), fold_unpadded_chunk, u);
}

#endif
