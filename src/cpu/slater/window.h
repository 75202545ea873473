/* One matrix of a Slater state, and its window of delayed rows.
 *
 * The window lists the rows that have moved since the last flush, and only those; no rejected row ever takes part. Let
 * V be their new rows of the matrix, and F their true rows of the dual. Any other row d of the stored dual is stale:
 * its true value is d - (d V^T) F. V and F lie in the matrix and the dual, but a state that borrows keeps them apart.
 *
 * A move meets only the *run*: copies of the next few rows, which are made true together, and are kept so by each
 * accepted move. So the window passes through the cache once a run, in a product of matrices. Rows that come in no
 * order have runs of one. Until the run is left, F lacks its moves: the *settled* rows all of them, and each of the
 * others those after its own. Every run has the same addresses, so that a cache learns to keep them.
 *
 * A matrix that is not regular has an empty window. */
#ifndef FDET_CPU_WINDOW_H
#define FDET_CPU_WINDOW_H

#include "cpu/blas/fold_unpadded.h"
#include "cpu/blas/project.h"
#include "cpu/blas/rank_one.h"
#include "cpu/slater/state.h"

enum { VECTOR_GROUP = 8 }; /* the caller's vectors are copied in, and multiplied, this many at a time */

typedef struct slater {
  const cpu_state *state;
  const cpu_worker *worker;
  cpu_record *record;
  int64_t w;
  scalar *matrix, *dual; /* if it borrows, these hold just V and F */
  int32_t *places;       /* of the window's rows in them */
  scalar *run, *candidate;
  int64_t n, width, ld;

  /* What the next matrices of a throng need. Otherwise these are all zero. */
  fetch_queue *later;
  uintptr_t apart;         /* the record of the next one to commit, if it has the same row */
  const scalar *next_dual; /* of the next one to flush, if this one is about to */
  bool started;            /* its own dual was the `next_dual` of another */
} slater;

INLINE scalar *part_of(cpu_record *record, int64_t offset) { return (scalar *)((char *)record + offset); }

INLINE slater slater_at(const cpu_state *state, int64_t w, const cpu_worker *worker) {
  cpu_record *record = cpu_record_at(state, w);
  return (slater){.state = state,
                  .worker = worker,
                  .record = record,
                  .w = w,
                  .matrix = part_of(record, state->matrix),
                  .dual = part_of(record, state->dual),
                  .places = (int32_t *)((char *)record + state->places),
                  .candidate = part_of(record, state->candidate),
                  .run = part_of(record, state->run),
                  .n = state->n,
                  .width = state->width,
                  .ld = state->ld};
}

INLINE arena scratch_of(const slater *s) { return (arena){s->worker->scratch, 0}; }

/* The state's own has its padding among its columns. */
INLINE cpu_matrix stored_dual(const slater *s) {
  const fdet_batch *lent = &s->state->duals;
  if (!s->state->borrowed) return matrix_of(s->dual, s->n, s->width, s->ld);
  return (cpu_matrix){scalars_at(lent, s->w), SCALAR_TYPE, s->n, s->n, lent->row_stride, lent->column_stride};
}

INLINE bool is_padded(const cpu_matrix *dual) { return dual->column_stride == 1 && dual->columns % SPAN == 0; }

/* Rows of the stored dual: where they lie if they are padded, or else in `room`. */
INLINE row_set stale_rows(const slater *s, int64_t first, int64_t count, scalar *room) {
  const cpu_matrix dual = stored_dual(s);
  const scalar *rows = (scalar *)dual.data + first * dual.row_stride;
  if (is_padded(&dual)) return (row_set){rows, dual.row_stride, NULL, count};
  for (int64_t i = 0; i < count; i++)
    import_run(room + i * s->ld, rows + i * dual.row_stride, dual.column_stride, s->n);
  return (row_set){room, s->ld, NULL, count};
}

/* The row's place in the window, or the next free one. */
INLINE int64_t slot_of(const int32_t *rows, int64_t count, int64_t row) {
  int64_t slot = 0;
  while (slot < count && rows[slot] != row) slot++;
  return slot;
}

static void break_matrix(const cpu_state *state, int64_t w, const cpu_determinant *determinant) {
  const slater s = slater_at(state, w, NULL);
  const cpu_matrix dual = matrix_of(s.dual, s.n, s.n, s.ld);
  fill_matrix(&dual, NOT_A_NUMBER);
  cpu_forget_window(s.record);
  s.record->determinant = *determinant;
}

/* Scratch for work on single rows. */
typedef struct row_scratch {
  scalar *overlaps;      /* for a projection, which finds them at the start of the scratch */
  scalar *row, *vectors; /* one row, and a group of them */
} row_scratch;

INLINE row_scratch lay_out_rows(const cpu_state *state, arena *memory) {
  row_scratch scratch;
  scratch.overlaps = take_scalars(memory, PROJECTED_ROWS * (state->delay + 1));
  scratch.row = take_scalars(memory, state->width);
  scratch.vectors = take_scalars(memory, VECTOR_GROUP * state->width);
  return scratch;
}

/* ---- Runs ---- */

INLINE scalar *new_row(const slater *s, int64_t slot) { return s->matrix + s->places[slot] * s->ld; }
INLINE scalar *fresh_row(const slater *s, int64_t slot) { return s->dual + s->places[slot] * s->ld; }

/* By the slots from `first` up to `end`. */
INLINE projection projection_by(const slater *s, int64_t first, int64_t end) {
  return (projection){s->matrix, s->dual,     s->places + first,  s->ld,
                      s->width,  end - first, s->worker->scratch, s->later};
}

INLINE bool is_in_run(const cpu_record *record, int64_t row) { return row >= record->first && row < record->end; }

INLINE scalar *row_of_run(const slater *s, int64_t row) { return s->run + (row & (s->state->run_rows - 1)) * s->ld; }

/* Its F is true. */
INLINE bool moved_last(const cpu_record *record, int64_t row) {
  return record->moved && record->rows[record->moved - 1] == row;
}

/* Only a commit starts on runs. Until then the stored dual is true, and a caller who has lent it may change it. */
INLINE bool has_runs(const cpu_record *record) { return record->end > 0; }

/* Makes all of F true. */
OUTLINE void settle_window(const slater *s) {
  cpu_record *record = s->record;
  for (int64_t end = record->moved; end > record->settled; end -= PROJECTED_ROWS) {
    const int64_t first = fdet_max(end - PROJECTED_ROWS, record->settled);
    const projection own = projection_by(s, first, end), after = projection_by(s, end, record->moved);
    if (after.count) project_rows(&after, &(row_set){s->dual, s->ld, own.places, own.count}, NULL);
    project_own_rows(&own);
  }
  const projection latest = projection_by(s, record->settled, record->moved);
  if (record->settled && latest.count)
    project_rows(&latest, &(row_set){s->dual, s->ld, s->places, record->settled}, NULL);
  record->settled = record->moved;
}

/* A run that follows the one before goes on to a multiple of its usual length. */
INLINE int64_t usual_end_of_run(const slater *s, int64_t row) {
  const cpu_record *record = s->record;
  if (has_runs(record) && row != (record->end == s->n ? 0 : record->end)) return row + 1;
  return fdet_min((row | (s->state->run_rows - 1)) + 1, s->n);
}

/* It holds no row of the window, unless that is its only one. */
INLINE int64_t end_of_run(const slater *s, int64_t row) {
  const cpu_record *record = s->record;
  uint32_t length = (uint32_t)(usual_end_of_run(s, row) - row);
  for (int64_t slot = 0; slot < record->moved; slot++) {
    const uint32_t ahead = (uint32_t)(record->rows[slot] - row);
    length = ahead < length ? ahead : length;
  }
  return row + fdet_max(length, 1);
}

/* Exchanges a slot of a settled window with the last. */
INLINE void put_last(const slater *s, int64_t slot) {
  const int64_t last = s->record->moved - 1;
  swap_indices(s->record->rows, slot, last);
  if (s->state->borrowed) swap_indices(s->places, slot, last);
}

/* Returns the true row. One that is in the window takes its last slot, and starts no run. */
OUTLINE scalar *enter_run(const slater *s, int64_t row) {
  cpu_record *record = s->record;
  settle_window(s);
  record->end = (int32_t)end_of_run(s, row);
  const int64_t slot = record->end == row + 1 ? slot_of(record->rows, record->moved, row) : record->moved;
  if (slot < record->moved) {
    put_last(s, slot);
    record->first = record->end;
    return fresh_row(s, record->moved - 1);
  }
  record->first = (int32_t)row;
  const projection all = projection_by(s, 0, record->moved);
  const row_set stale = stale_rows(s, row, record->end - row, row_of_run(s, row));
  project_rows(&all, &stale, row_of_run(s, row));
  return row_of_run(s, row);
}

INLINE scalar *enter_row(const slater *s, int64_t row) {
  if (is_in_run(s->record, row)) return row_of_run(s, row);
  return moved_last(s->record, row) ? fresh_row(s, s->record->moved - 1) : enter_run(s, row);
}

/* A true row of the dual, where it lies or in `room`, at which a move is likely to follow. */
INLINE const scalar *visit_row(const slater *s, int64_t row, scalar *room) {
  return has_runs(s->record) ? enter_row(s, row) : stale_rows(s, row, 1, room).base;
}

/* The same with no change to the record, so that threads may share it. */
static const scalar *true_dual_row(const slater *s, int64_t row, scalar *room) {
  const cpu_record *record = s->record;
  if (is_in_run(record, row)) return row_of_run(s, row);
  if (record->moved == 0) return stale_rows(s, row, 1, room).base;
  int64_t slot = slot_of(record->rows, record->moved, row);
  if (slot < record->moved) {
    copy_row(room, fresh_row(s, slot), s->width);
    slot = fdet_max(slot + 1, record->settled);
  } else {
    const projection settled = projection_by(s, 0, slot = record->settled);
    project_row(&settled, stale_rows(s, row, 1, room).base, room);
  }
  for (; slot < record->moved; slot++)
    subtract_row(room, dot(room, new_row(s, slot), s->width), fresh_row(s, slot), s->width);
  return room;
}

/* ---- Moves ---- */

/* A move's cancellation, as guard.h has it: at its true row of the dual, and at the stale one. */
typedef struct cancellations {
  real fresh, stale;
} cancellations;

/* Stores the live proposal, whose true row is `line`, as a row of V and the row `fresh` of F. `scale` is the reciprocal
 * of the ratio. */
INLINE cancellations store_move(const slater *s, int64_t place, const scalar *line, const scalar *stale, scalar scale,
                                scalar *fresh) {
  const scalar *candidate = s->candidate;
  scalar *kept = s->matrix + place * s->ld;
  const uintptr_t ahead = row_to_fetch(s->later, line), second = row_to_fetch(s->later, line), apart = s->apart;
  const int64_t width = s->width;
  vector sums[2] = {splat(0), splat(0)};
  for (int64_t j = 0; j < width; j += SPAN) {
    const vector x = load(candidate + j), d = load(line + j);
    fetch_element(ahead, j);
    fetch_element(second, j);
    sums[0] += sizes(x) * magnitudes(d);
    sums[1] += sizes(x) * magnitudes(load(stale + j));
    store(kept + j, x);
    store(fresh + j, scaled(scale, d));
    if (!apart) continue;
    fetch_counterpart(candidate + j, apart);
    fetch_counterpart(line + j, apart);
    fetch_counterpart(fresh + j, apart);
  }
  return (cancellations){total(sums[0]), total(sums[1])};
}

/* Applies a move, whose F is apart from the dual, to all its padded rows. */
INLINE void update_at_once(const slater *s, scalar *dual, int64_t ld, int64_t row, const scalar *x, const scalar *f) {
  const uintptr_t apart = s->next_dual ? (uintptr_t)s->next_dual - (uintptr_t)dual : 0;
  update_rows(&(rank_one){dual, ld, s->n, s->width, x, f, s->later, apart});
  copy_row(dual + row * ld, f, s->width);
}

/* As `store_move`, in the window and the run. */
INLINE cancellations delay_move(const slater *s, scalar scale) {
  cpu_record *record = s->record;
  const int32_t row = record->line;
  const scalar *line = enter_row(s, row);
  const int64_t slot = is_in_run(record, row) ? record->moved++ : record->moved - 1;
  record->rows[slot] = row;
  const scalar *stale = stale_rows(s, row, 1, s->worker->scratch).base;
  const cancellations found = store_move(s, s->places[slot], line, stale, scale, fresh_row(s, slot));
  record->settled = (int32_t)fdet_min(record->settled, slot);
  record->first = (int32_t)fdet_min(fdet_max(record->first, row + 1), record->end);
  if (record->first < record->end)
    update_rows(&(rank_one){row_of_run(s, record->first), s->ld, record->end - record->first, s->width, s->candidate,
                            fresh_row(s, slot), s->later, s->apart});
  return found;
}

/* Whatever cancels between a stale row and its true one takes the errors of F along, and would do so in every row of
 * the flush. So a window closes when the stale dual has grown much the larger, long before the guard would look. */
INLINE bool closes_window(const slater *s, cancellations latest) {
  return s->record->moved == s->state->delay ||
         (s->record->moved && latest.stale > s->state->window_limit * latest.fresh);
}

/* ---- Flushes ---- */

static int64_t flush_scratch(const cpu_state *state) {
  arena counter = {0};
  unpadded_fold u;
  lay_out_rows(state, &counter);
  const bool divided = state->population.divisible && state->population.runner->threads > 1;
  lay_out_unpadded_fold(&u, state->n, 0, &counter, state->delay, divided);
  take_scalars(&counter, state->borrowed ? 0 : state->delay * state->width);
  return counter.used;
}

INLINE void put_row(const slater *s, const cpu_matrix *dual, int64_t row, const scalar *from) {
  copy_stepping((scalar *)dual->data + row * dual->row_stride, dual->column_stride, from, 1, s->n);
}

/* Settling fetches the start of the fold, and the fold the start of the next one. `next` is room for a stack. */
INLINE void fetch_for_fold(const slater *s, folding *f, fetch_stack *next) {
  for (int64_t slot = 0; slot < fdet_min(s->record->settled, FETCHED_SLOTS); slot++)
    queue_row(s->later, new_row(s, slot));
  for (int64_t i = 0; !s->started && f->others && i < TALL_TILE_ROWS; i++) queue_row(s->later, f->other_rows[i]);
  next->count = 0;
  if (s->next_dual)
    stack_stretch(next, s->next_dual, fdet_min(FOLD_ROWS + TALL_TILE_ROWS, s->n) * f->ld * SCALAR_BYTES);
  f->later = next;
  f->started = s->started;
}

/* Makes the stored dual true. The run goes on, and its rows are only copied. */
OUTLINE void empty_window(const slater *s) {
  cpu_record *record = s->record;
  const cpu_matrix dual = stored_dual(s);
  const int64_t moved = record->moved;
  arena memory = scratch_of(s);
  const row_scratch scratch = lay_out_rows(s->state, &memory);
  if (moved == 1 && is_padded(&dual) && dual.row_stride > 0) {
    copy_row(scratch.row, fresh_row(s, 0), s->width);
    update_at_once(s, dual.data, dual.row_stride, record->rows[0], new_row(s, 0), scratch.row);
  } else {
    unpadded_fold u;
    start_unpadded_fold(&u, &dual, &memory, moved, s->worker->threads);
    list_rows(&u.folding, dual.data, record->rows, moved, record->first, record->end);
    fetch_stack next;
    if (s->later) fetch_for_fold(s, &u.folding, &next);
    settle_window(s);
    u.folding.fresh = s->state->borrowed ? s->matrix : take_scalars(&memory, moved * s->width);
    fold_unpadded(&u, &(row_set){s->matrix, s->ld, s->places, moved}, &(row_set){s->dual, s->ld, s->places, moved});
    for (int64_t slot = 0; s->state->borrowed && slot < moved; slot++)
      put_row(s, &dual, record->rows[slot], fresh_row(s, slot));
    for (int64_t row = record->first; row < record->end; row++) put_row(s, &dual, row, row_of_run(s, row));
  }
  for (int32_t slot = 0; s->state->borrowed && slot < moved; slot++) s->places[slot] = slot;
  record->moved = record->settled = 0;
}

/* Afterwards anyone may change the stored dual. */
INLINE void flush_window(const slater *s) {
  if (s->record->moved) empty_window(s);
  cpu_forget_window(s->record);
}

#endif
