/* The schedules of single-row moves. */
#include "gpu/slater/state.h"

static fdet_backlog after_commit(const fdet_slater_state *state) {
  fdet_backlog b = state->backlog;
  if (b.pending == 0) b.top = (int32_t)fdet_max(state->proposed_row, 0);
  b.scattered |= state->windows.in_band == 0 || state->proposed_row != b.top + b.pending;
  b.pending++;
  return b;
}

static bool must_flush_to_band(const fdet_slater_state *state, fdet_backlog b) {
  return !b.scattered && b.pending > 0 && b.pending - b.banded == state->windows.in_band;
}

static bool must_flush(const fdet_slater_state *state, fdet_backlog b) {
  return b.pending >= (b.scattered ? state->windows.alone : state->walkers.delay);
}

/* Banded rows are right only for a proposal at the next row. */
static bool leaves_band(fdet_backlog b, int32_t row) { return b.banded > 0 && row != b.top + b.pending; }

static int32_t known_row(const fdet_index *row) { return row->data ? -1 : (int32_t)(row->first - row->base); }

static fdet_decision decision_of(const fdet_commit *commit) {
  if (!commit) return (fdet_decision){0};
  return (fdet_decision){.given = true,
                         .force = commit->force,
                         .mask = commit->mask ? *commit->mask : (fdet_mask){0},
                         .committed = commit->committed ? *commit->committed : (fdet_mask){0}};
}

/* Launches a move in which no flush falls due before the end, and then the flush that has. */
static fdet_status launch_move(fdet_slater_state *state, const fdet_move *move) {
  fdet_port *port = state->device->port;
  fdet_moving moving = {.walkers = state->walkers,
                        .before = decision_of(move->before),
                        .after = decision_of(move->after),
                        .serial = state->serial,
                        .band = fdet_gpu_band(state),
                        .depth = state->backlog.pending - state->backlog.banded + 2};
  if (move->values) {
    moving.row = *move->row;
    moving.values = *move->values;
    if (move->ratios) moving.ratios = *move->ratios;
  }
  const int32_t threads = fdet_tuned_move_threads(&port->limits, &state->walkers, state->walkers.count);
  if (state->borrowed) {
    fdet_borrowed_moving borrowed = {moving, state->borrowing, .next_row = -1};
    if (move->kept) borrowed.kept = *move->kept;
    if (move->then) {
      borrowed.next_row = known_row(move->then->row);
      borrowed.opening = fdet_opening_of(move->then);
    }
    FDET_TRY(fdet_launch_borrowed_move(port, &borrowed, threads));
  } else {
    FDET_TRY(fdet_launch_move(port, &moving, threads));
  }
  if (move->before) state->backlog = after_commit(state);
  if (move->values) {
    state->serial++;
    state->proposed_row = known_row(move->row);
  }
  if (move->after) state->backlog = after_commit(state);
  if (must_flush(state, state->backlog)) return fdet_gpu_flush(state);
  return must_flush_to_band(state, state->backlog) ? fdet_gpu_flush_to_band(state) : FDET_OK;
}

fdet_status fdet_gpu_move(fdet_slater_state *state, const fdet_move *move) {
  fdet_move rest = *move;
  if (move->before && state->block.serial == state->serial) {
    const fdet_decision decision = decision_of(move->before);
    FDET_TRY(fdet_gpu_commit_block(state, &decision));
    rest.before = NULL;
  }
  if (!rest.values) return rest.before ? launch_move(state, &rest) : FDET_OK;
  const int32_t row = known_row(move->row);
  if (rest.before) {
    const fdet_backlog then = after_commit(state);
    if (!must_flush(state, then) && !must_flush_to_band(state, then) && !leaves_band(then, row))
      return launch_move(state, &rest);
    FDET_TRY(launch_move(state, &(fdet_move){.before = move->before}));
    rest.before = NULL;
  }
  if (leaves_band(state->backlog, row)) FDET_TRY(fdet_gpu_flush(state));
  return launch_move(state, &rest);
}
