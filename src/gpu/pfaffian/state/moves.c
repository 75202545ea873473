/* The schedules of a Pfaffian state's moves and ratios. */
#include "gpu/pfaffian/state/state.h"

/* ---- Blocks ---- */

static void lay_out_block(void *plan, fdet_arena *arena, int64_t count) {
  fdet_pairs_block *block = plan;
  const fdet_type type = block->pairs.walkers.type;
  const int64_t n = block->pairs.walkers.n, k = block->vectors.rows;
  block->vectors = fdet_take_padded(arena, type, count, k, n);
  block->border = fdet_take_padded(arena, type, count, 2 * k, n);
  block->images = fdet_take_padded(arena, type, count, 2 * k, n);
  block->schur = fdet_take_padded(arena, type, count, 2 * k, 2 * k);
  block->values = fdet_take(arena, count, fdet_scalar_bytes(fdet_double_of(type)));
  block->info = fdet_take_indices(arena, count);
  block->rows = fdet_take_indices(arena, count * k);
}

static fdet_skew_job elimination_of(const fdet_pairs_block *block) {
  return (fdet_skew_job){block->schur,      block->schur,          true,         FDET_READING_LOWER,
                         block->schur.type, {.info = block->info}, block->values};
}

/* It takes all its memory first, so that a failure leaves the former proposal live. */
fdet_status fdet_gpu_propose_pairs(fdet_population *population, const fdet_index *rows, const fdet_batch *values,
                                   const fdet_batch *ratio) {
  fdet_pairs_state *state = fdet_pairs_of(population);
  fdet_device *device = state->device;
  fdet_pairs_block block = {state->pairs, .vectors.rows = rows->count, .serial = state->serial + 1};
  const int64_t count = state->pairs.walkers.count;
  fdet_layout_bytes(lay_out_block, &block, count);
  fdet_skew_job job = elimination_of(&block);
  FDET_TRY(fdet_gpu_prepare_skew(device, &job));
  FDET_TRY(fdet_gpu_carve(device, &state->block_arrays, lay_out_block, &block, count));
  job = elimination_of(&block);
  state->block = block;
  state->serial++;
  FDET_TRY(fdet_gpu_complete_duals(population));
  FDET_TRY(fdet_launch_pairs_border(device->port, &block, rows, values));
  FDET_TRY(
      fdet_gpu_multiply(device, 1, block.border, fdet_pairs_squares(state, block.pairs.walkers.dual), 0, block.images));
  FDET_TRY(fdet_gpu_multiply(device, -1, block.images, fdet_transposed(block.border), 1, block.schur));
  FDET_TRY(fdet_gpu_eliminate_skew(device, &job));
  return fdet_launch_pairs_block_ratio(device->port, &block, ratio);
}

static fdet_status commit_block(fdet_pairs_state *state, const fdet_decision *decision) {
  fdet_device *device = state->device;
  fdet_pairs_block *block = &state->block;
  block->pairs = state->pairs; /* the capacity may have grown */
  FDET_TRY(fdet_launch_pairs_commit_block(device->port, block, decision));
  if (block->vectors.rows == 0) return FDET_OK;
  FDET_TRY(fdet_gpu_multiply(device, 1, block->schur, block->images, 0, block->border));
  FDET_TRY(fdet_gpu_multiply(device, -1, fdet_transposed(block->images), block->border, 1,
                             fdet_pairs_squares(state, block->pairs.walkers.dual)));
  return fdet_gpu_tend_pairs(state, FDET_PAIRS_BLOCK_MOVED, (fdet_slots){0}, block->pairs.walkers.count);
}

/* ---- Single rows ---- */

static fdet_status launch(fdet_pairs_state *state, fdet_pairs_moving *moving) {
  fdet_port *port = state->device->port;
  state->pairs.backwards = !state->pairs.backwards; /* and so starts with what the cache still holds */
  moving->pairs = state->pairs;
  if (moving->passed) FDET_TRY(fdet_gpu_pass_pairs(state, FDET_PAIRS_MULTIPLY, moving->before));
  moving->serial = state->serial;
  state->serial += moving->count > 0;
  return fdet_launch_pairs_move(port, moving, fdet_tuned_pairs_threads(&port->limits, state->pairs.walkers.n));
}

/* One launch or, where many groups share each pass, one from each commit to the next. */
static fdet_status run_moves(fdet_pairs_state *state, fdet_pairs_moving *moving) {
  if (!fdet_tuned_pairs_shares_moves(&state->device->port->limits, &state->pairs.walkers, moving->thresholds.rows > 0))
    return launch(state, moving);
  const fdet_decision after = moving->after;
  moving->after = (fdet_decision){0};
  for (int32_t left = moving->count; left > 0 || moving->before.given; left--) {
    moving->count = left > 0;
    moving->passed = moving->before.given;
    FDET_TRY(launch(state, moving));
    moving->before = left > 0 ? after : (fdet_decision){0};
    moving->first++;
  }
  return FDET_OK;
}

fdet_status fdet_gpu_move_pairs(fdet_population *population, const fdet_move *move) {
  fdet_pairs_state *state = fdet_pairs_of(population);
  fdet_pairs_moving moving = {state->pairs, fdet_decision_of(move->before), .after = fdet_decision_of(move->after)};
  if (move->before && state->block.serial == state->serial) {
    FDET_TRY(commit_block(state, &moving.before));
    if (!move->values) return FDET_OK;
    moving.before = (fdet_decision){0};
  }
  if (move->values) {
    moving.count = 1;
    moving.row = *move->row;
    moving.values = *move->values;
    if (move->ratios) moving.ratios = *move->ratios;
  }
  return run_moves(state, &moving);
}

fdet_status fdet_gpu_sweep_pairs(fdet_population *population, const fdet_sweep *sweep, const fdet_batch *crossings) {
  fdet_pairs_state *state = fdet_pairs_of(population);
  fdet_pairs_moving moving = {
      .pairs = state->pairs,
      .after = fdet_decision_of(&(fdet_commit){.committed = sweep->accepted}),
      .count = state->pairs.walkers.n,
      .values = *sweep->proposals,
      .crossings = *crossings,
      .thresholds = *sweep->thresholds,
      .coupling = sweep->coupling ? *sweep->coupling : (fdet_batch){0},
      .power = sweep->power,
      .to_bits = sweep->power > 1e-6 && sweep->power < 1e6 ? (float)(1 / (sweep->power * log(2))) : NAN};
  FDET_TRY(run_moves(state, &moving));
  return fdet_gpu_flush_pairs(population);
}

/* ---- Ratios ---- */

fdet_status fdet_gpu_query_pairs(fdet_population *population, const fdet_pairs_query *query) {
  const fdet_pairs_state *state = fdet_pairs_of(population);
  fdet_port *port = state->device->port;
  const int64_t n = state->pairs.walkers.n;
  const fdet_pairs_probing probing = {.pairs = state->pairs,
                                      .row = *query->rows,
                                      .list = query->walkers ? *query->walkers : (fdet_index){0},
                                      .values = query->values ? *query->values : (fdet_batch){0},
                                      .out = *query->out,
                                      .listed = query->walkers != NULL,
                                      .complete = fdet_query_flushes(query, n)};
  if (probing.complete) FDET_TRY(fdet_gpu_complete_duals(population));
  return fdet_launch_pairs_probe(port, &probing, fdet_tuned_pairs_threads(&port->limits, probing.complete ? n / 8 : n));
}

fdet_status fdet_gpu_tabulate_pairs(fdet_population *population, const fdet_batch *values, const fdet_batch *ratios) {
  const fdet_pairs_state *state = fdet_pairs_of(population);
  FDET_TRY(fdet_gpu_complete_duals(population));
  return fdet_gpu_multiply(state->device, 1, fdet_pairs_squares(state, state->pairs.walkers.dual),
                           fdet_transposed(*values), 0, *ratios);
}
