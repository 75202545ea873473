/* The schedules of single-row moves. */
#include "gpu/slater/state.h"

/* Launches a move in which no flush falls due before the end, and then the flush that has. */
static fdet_status launch_move(fdet_slater_state *state, const fdet_move *move) {
  fdet_port *port = state->device->port;
  fdet_moving moving = {.walkers = state->walkers,
                        .before = fdet_decision_of(move->before),
                        .after = fdet_decision_of(move->after),
                        .serial = state->serial,
                        .band = fdet_gpu_band(state),
                        .depth = state->backlog.pending - state->backlog.banded + 2};
  if (move->values) {
    moving.row = *move->row;
    moving.values = *move->values;
    if (move->ratios) moving.ratios = *move->ratios;
  }
  moving.part_bits = state->borrowed ? 0 : fdet_tuned_part_bits(&port->limits, &moving);
  moving.parts = 1 << moving.part_bits;
  const int32_t threads = fdet_tuned_move_threads(&port->limits, &state->walkers, state->walkers.count, moving.parts);
  if (state->borrowed) {
    fdet_borrowed_moving borrowed = {moving, state->borrowing, .next_row = -1};
    if (move->kept) borrowed.kept = *move->kept;
    if (move->then) {
      borrowed.next_row = fdet_known_row(move->then->row);
      borrowed.opening = fdet_opening_of(move->then);
    }
    FDET_TRY(fdet_launch_borrowed_move(port, &borrowed, threads));
  } else {
    FDET_TRY(fdet_launch_move(port, &moving, threads));
  }
  if (move->before) state->backlog = fdet_gpu_after_commit(state, 1);
  if (move->values) {
    state->serial++;
    state->proposed_row = fdet_known_row(move->row);
  }
  if (move->after) state->backlog = fdet_gpu_after_commit(state, 1);
  return move->before || move->after ? fdet_gpu_flush_if_due(state) : FDET_OK;
}

fdet_status fdet_gpu_move(fdet_slater_state *state, const fdet_move *move) {
  fdet_move rest = *move;
  if (move->before && state->block.serial == state->serial) {
    const fdet_decision decision = fdet_decision_of(move->before);
    FDET_TRY(fdet_gpu_commit_block(state, &decision));
    rest.before = NULL;
  }
  if (!rest.values) return rest.before ? launch_move(state, &rest) : FDET_OK;
  const int32_t row = fdet_known_row(move->row);
  if (rest.before) {
    if (fdet_gpu_can_follow_commit(state, row)) return launch_move(state, &rest);
    FDET_TRY(launch_move(state, &(fdet_move){.before = move->before}));
    rest.before = NULL;
  }
  FDET_TRY(fdet_gpu_make_room(state, row, 1));
  return launch_move(state, &rest);
}
