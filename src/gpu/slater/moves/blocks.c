/* The schedule of a move of several rows or columns. It takes no one-line step, so none can be singular: the ratio is
 * the determinant of the k x k overlaps of the new lines with the dual's, and the update multiplies by their inverse.
 * A few rows do that to the window's core, and anything else to the whole dual. */
#include "gpu/slater/state.h"

/* The number of lines is that of the rows of `values`. */
static void lay_out(void *plan, fdet_arena *arena, int64_t count) {
  fdet_block_move *move = plan;
  const fdet_type type = move->walkers.type;
  const int64_t k = move->values.rows, n = move->walkers.n;
  move->values = fdet_take_padded(arena, type, count, k, n);
  move->stale = fdet_take_padded(arena, type, count, k, n);
  move->core = fdet_take_padded(arena, move->joins ? fdet_double_of(type) : type, count, k, k);
  if (move->joins) {
    move->slots = fdet_take_indices(arena, count * k);
    move->terms = fdet_take(arena, count * 3 * k * move->walkers.delay, fdet_scalar_bytes(move->core.type));
  } else {
    move->fresh = fdet_take_padded(arena, type, count, k, n);
  }
  move->determinants.sign = fdet_take(arena, count, fdet_scalar_bytes(fdet_double_of(type)));
  move->determinants.logabsdet = fdet_take(arena, count, sizeof(double));
  move->determinants.info = fdet_take_indices(arena, count);
  move->lines = fdet_take_indices(arena, count * k);
}

static fdet_status open_block(fdet_slater_state *state, bool columns, bool joins, int64_t k) {
  const fdet_walkers *s = &state->walkers;
  const fdet_batch matrix = fdet_gpu_squares(state, s->matrix), dual = fdet_gpu_squares(state, s->dual);
  fdet_block_move move = {.walkers = *s,
                          .matrix = columns ? fdet_transposed(matrix) : matrix,
                          .dual = columns ? fdet_transposed(dual) : dual,
                          .values.rows = k,
                          .serial = state->serial + 1,
                          .joins = joins};
  FDET_TRY(fdet_gpu_carve(state->device, &state->block_arrays, lay_out, &move, s->count));
  state->block = move;
  state->serial++;
  return FDET_OK;
}

static fdet_status multiply_lines(fdet_device *device, const fdet_block_move *move) {
  if (!move->joins) return fdet_gpu_multiply(device, 1, move->stale, fdet_transposed(move->values), 0, move->core);
  const int32_t threads = fdet_tuned_move_threads(&device->port->limits, &move->walkers, move->walkers.count, 1);
  return fdet_launch_weigh_block(device->port, move, threads);
}

fdet_status fdet_gpu_propose_block(fdet_slater_state *state, bool columns, const fdet_index *lines,
                                   const fdet_batch *values, const fdet_batch *ratio) {
  fdet_device *device = state->device;
  const int64_t k = values->rows;
  const bool joins = !columns && k > 0 && k <= state->windows.alone;
  fdet_elimination inversion = {.goal = FDET_GOAL_INVERSE,
                                .type = joins ? fdet_double_of(values->type) : state->inversion_type,
                                .a = {.rows = k, .columns = k},
                                .count = values->count};
  /* The state's own arrays grow last: growing them drops the live proposal, which must survive a failure. */
  FDET_TRY(fdet_gpu_prepare_elimination(device, &inversion));
  FDET_TRY(open_block(state, columns, joins, k));
  fdet_block_move *move = &state->block;
  inversion.a = inversion.out = move->core;
  inversion.determinants = move->determinants;

  state->proposed_row = fdet_known_row(lines);
  FDET_TRY(joins ? fdet_gpu_make_room(state, state->proposed_row, (int32_t)k) : fdet_gpu_flush(state));
  move->depth = state->backlog.pending - state->backlog.banded + (int32_t)k + 1;
  FDET_TRY(fdet_gpu_copy(device, *values, move->values));
  FDET_TRY(fdet_launch_fetch_lines(device->port, move, lines));
  FDET_TRY(multiply_lines(device, move));
  FDET_TRY(fdet_gpu_eliminate(device, &inversion));
  return ratio ? fdet_launch_block_ratio(device->port, move, ratio) : FDET_OK;
}

fdet_status fdet_gpu_commit_block(fdet_slater_state *state, const fdet_decision *decision) {
  fdet_device *device = state->device;
  fdet_block_move *move = &state->block;
  /* A call that failed may have moved the state's arrays since the proposal. */
  move->walkers = state->walkers;
  move->matrix.data = state->walkers.matrix;
  move->dual.data = state->walkers.dual;
  FDET_TRY(fdet_launch_commit_lines(device->port, move, decision));
  if (move->joins) {
    FDET_TRY(fdet_launch_absorb_block(device->port, move));
    state->backlog = fdet_gpu_after_commit(state, (int32_t)move->values.rows);
    FDET_TRY(fdet_gpu_tend_block(state));
    return fdet_gpu_flush_if_due(state);
  }
  FDET_TRY(fdet_gpu_multiply(device, 1, move->core, move->stale, 0, move->fresh));
  FDET_TRY(fdet_gpu_correct(device, move->dual, move->values, move->fresh, move->stale));
  FDET_TRY(fdet_launch_store_lines(device->port, move));
  return fdet_gpu_tend_block(state);
}
