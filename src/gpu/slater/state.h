/* A Slater state on a GPU, and the operations on it of the back end's table. */
#ifndef FDET_GPU_STATE_H
#define FDET_GPU_STATE_H

#include "gpu/blas/blas.h"
#include "gpu/lu/eliminate.h"
#include "gpu/population/population.h"
#include "gpu/slater/launches.h"
#include "gpu/slater/tuning.h"

/* The host never learns which moves were accepted, so it flushes by counting commits. All zero is a flushed state. */
typedef struct fdet_backlog {
  int32_t pending, banded; /* no matrix has more rows pending, nor more than the difference in its window */
  int32_t top;             /* the first row that was committed */
  bool has_band;           /* whether any matrix may have banded rows */
  bool scattered;          /* whether the rows were anything but top, top + 1 and so on, in every matrix */
} fdet_backlog;

struct fdet_slater_state {
  fdet_population population;
  fdet_device *device;
  fdet_walkers walkers; /* its arrays are the population's */
  fdet_type inversion_type;
  fdet_buffer workshops;

  bool borrowed;
  fdet_borrowing borrowing;
  void **pointers; /* the state's own copy of those to the borrowed duals */

  fdet_window_lengths windows;
  fdet_backlog backlog;
  uint64_t serial;      /* of the latest proposal, */
  int32_t proposed_row; /* and its first row; -1 if only the device knows */

  fdet_buffer block_arrays;
  fdet_block_move block; /* the live proposal, if its serial is the latest */

  uint64_t capture;   /* the one in which the latest call was made, or 0 */
  bool unsound_graph; /* a capture ended with updates pending */
};

/* The state's matrices, or their duals. */
static inline fdet_batch fdet_gpu_squares(const fdet_slater_state *state, void *array) {
  return fdet_gpu_padded(state->walkers.type, array, state->walkers.count, state->walkers.n, state->walkers.n);
}

/* The first row of an index, or -1 if only the device knows it. */
static inline int32_t fdet_known_row(const fdet_index *row) {
  return row->data ? -1 : (int32_t)(row->first - row->base);
}

/* The rows that know of the banded ones. */
static inline fdet_band fdet_gpu_band(const fdet_slater_state *state) {
  const int32_t top = state->backlog.top;
  return (fdet_band){top, (int32_t)fdet_min(state->walkers.delay, state->walkers.n - top)};
}

/* Each of these files calls only those above it. */

/* ---- guard/duties.c ---- */

/* Inverts matrices of the state, or only finds their determinants. The second is for those that `marks` lists. */
fdet_elimination fdet_gpu_inversion(const fdet_slater_state *state, fdet_goal goal, fdet_slots slots, int64_t count);
fdet_elimination fdet_gpu_inversion_of_marked(const fdet_slater_state *state);
fdet_status fdet_gpu_invert_marked(const fdet_slater_state *state);

/* Takes the memory that the guard's work on this many matrices needs, so that it cannot fail for lack of any. */
fdet_status fdet_gpu_prepare_guard(fdet_slater_state *state, int64_t matrices);

/* The guard's work: a duty for some matrices, and what is due after a flush, a block move and a sweep. */
fdet_status fdet_gpu_tend(const fdet_slater_state *state, fdet_duty duty, fdet_slots slots, int64_t count);
fdet_status fdet_gpu_tend_flushed(const fdet_slater_state *state);
fdet_status fdet_gpu_tend_block(const fdet_slater_state *state);
fdet_status fdet_gpu_finish_sweep(const fdet_slater_state *state, const fdet_sweeping *sweeping);

/* ---- backlog.c ---- */

fdet_status fdet_gpu_flush(fdet_slater_state *state);
fdet_status fdet_gpu_admit_slater(fdet_slater_state *state, bool proposal_live);

/* The count once the live proposal, of so many rows, is committed; and the flush that a count may then call for. */
fdet_backlog fdet_gpu_after_commit(const fdet_slater_state *state, int32_t rows);
fdet_status fdet_gpu_flush_if_due(fdet_slater_state *state);

/* Whether a proposal at this row (-1: not known) needs no flush after the commit of the live one. */
bool fdet_gpu_can_follow_commit(const fdet_slater_state *state, int32_t row);

/* Flushes, unless the windows can take a proposal of `rows` rows from `row` as they are. */
fdet_status fdet_gpu_make_room(fdet_slater_state *state, int32_t row, int32_t rows);

/* ---- moves/blocks.c ---- */

fdet_status fdet_gpu_propose_block(fdet_slater_state *state, bool columns, const fdet_index *lines,
                                   const fdet_batch *values, const fdet_batch *ratio);
fdet_status fdet_gpu_commit_block(fdet_slater_state *state, const fdet_decision *decision);

/* ---- The rest of the back end's table: moves/rows.c, moves/queries.c, sweep/sweep.c, contents.c and state.c ---- */

fdet_status fdet_gpu_move(fdet_slater_state *state, const fdet_move *move);

fdet_status fdet_gpu_query(fdet_slater_state *state, const fdet_query *query);
fdet_status fdet_gpu_inverse_rows(fdet_slater_state *state, int64_t first, const fdet_batch *out);
fdet_status fdet_gpu_row_ratios(fdet_slater_state *state, const fdet_batch *values, const fdet_batch *ratios);
fdet_status fdet_gpu_ratio_table(fdet_slater_state *state, const fdet_batch *values, const fdet_batch *ratios);

fdet_status fdet_gpu_sweep(fdet_slater_state *state, const fdet_sweep *sweep);

fdet_status fdet_gpu_load(fdet_slater_state *state, const fdet_contents *contents);
fdet_status fdet_gpu_read(fdet_slater_state *state, const fdet_contents *contents);
fdet_status fdet_gpu_drift(fdet_slater_state *state, double *drift);
fdet_status fdet_gpu_refresh(fdet_slater_state *state, double tolerance, const fdet_mask *mask);

fdet_status fdet_gpu_create_slater(fdet_device *device, fdet_state_setup *setup, fdet_slater_state **state);
fdet_status fdet_gpu_bind(fdet_slater_state *state, const fdet_batch *duals);

static inline fdet_opening fdet_opening_of(const fdet_query *query) {
  fdet_opening opening = {0};
  if (query->kept) opening.kept = *query->kept;
  if (query->line) opening.line = *query->line;
  if (query->kept && query->out) opening.ratios = *query->out;
  return opening;
}

#endif
