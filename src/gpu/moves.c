/* The schedules of single-row moves, of flushes, and of the ratios that change nothing. */
#include "gpu/state.h"
#include "gpu/tuning.h"

fdet_status fdet_gpu_correct(fdet_device *device, fdet_batch dual, fdet_batch news, fdet_batch fresh,
                             fdet_batch products) {
  FDET_TRY(fdet_gpu_multiply(device, 1, news, fdet_transposed(dual), 0, products));
  return fdet_gpu_multiply(device, -1, fdet_transposed(products), fresh, 1, dual);
}

static fdet_status flush_by_products(const fdet_state *state, int32_t depth) {
  fdet_device *device = state->device;
  const fdet_walkers *s = &state->walkers;
  fdet_batch spare[3];
  for (int i = 0; i < 3; i++)
    spare[i] = fdet_gpu_block(fdet_gpu_padded(s->type, s->spare[i], s->count, s->delay, s->n), 0, depth, 0, s->n);
  const fdet_batch core = {s->core, NULL, s->type, s->count, depth, depth, (int64_t)s->delay * s->delay, s->delay, 1};
  FDET_TRY(fdet_launch_open_window(device->port, s, depth));
  FDET_TRY(fdet_gpu_multiply(device, 1, core, spare[1], 0, spare[2]));
  FDET_TRY(fdet_gpu_correct(device, fdet_gpu_squares(state, s->dual), spare[0], spare[2], spare[1]));
  return fdet_launch_close_window(device->port, s, depth);
}

fdet_status fdet_gpu_flush(fdet_state *state) {
  fdet_port *port = state->device->port;
  const int32_t depth = state->most_pending;
  if (depth == 0) return FDET_OK;
  const int32_t threads = fdet_tuned_flush_threads(&port->limits, &state->walkers, depth);
  FDET_TRY(threads ? fdet_launch_fused_flush(port, &state->walkers, depth, threads) : flush_by_products(state, depth));
  state->most_pending = 0;
  return FDET_OK;
}

static fdet_decision decision_of(const fdet_commit *commit) {
  if (!commit) return (fdet_decision){0};
  return (fdet_decision){.given = true,
                         .force = commit->force,
                         .mask = commit->mask ? *commit->mask : (fdet_mask){0},
                         .committed = commit->committed ? *commit->committed : (fdet_mask){0}};
}

/* Launches a move in which the windows do not fill before the end, and flushes if they may have filled by then. */
static fdet_status launch_move(fdet_state *state, const fdet_move *move) {
  fdet_port *port = state->device->port;
  fdet_moving moving = {.walkers = state->walkers,
                        .before = decision_of(move->before),
                        .after = decision_of(move->after),
                        .serial = state->serial};
  if (move->values) {
    moving.row = *move->row;
    moving.values = *move->values;
    if (move->ratios) moving.ratios = *move->ratios;
  }
  FDET_TRY(
      fdet_launch_move(port, &moving, fdet_tuned_move_threads(&port->limits, &state->walkers, state->walkers.count)));
  state->serial += move->values != NULL;
  state->most_pending += (move->before != NULL) + (move->after != NULL);
  return state->most_pending == state->walkers.delay ? fdet_gpu_flush(state) : FDET_OK;
}

fdet_status fdet_gpu_move(fdet_state *state, const fdet_move *move) {
  fdet_move rest = *move;
  if (move->before && state->block.serial == state->serial) {
    const fdet_decision decision = decision_of(move->before);
    FDET_TRY(fdet_gpu_commit_block(state, &decision));
    rest.before = NULL;
  } else if (move->before && state->most_pending + 1 == state->walkers.delay) {
    FDET_TRY(launch_move(state, &(fdet_move){.before = move->before}));
    rest.before = NULL;
  }
  return rest.before || rest.values ? launch_move(state, &rest) : FDET_OK;
}

static fdet_status probe(const fdet_state *state, const fdet_index *row, const fdet_batch *values,
                         const fdet_batch *out, const fdet_index *walkers) {
  fdet_port *port = state->device->port;
  fdet_probing probing = {.walkers = state->walkers,
                          .row = *row,
                          .list = walkers ? *walkers : (fdet_index){0},
                          .values = values ? *values : (fdet_batch){0},
                          .out = *out};
  if (out->columns == 0) return FDET_OK;
  for (; probing.first < out->count; probing.first += probing.count) {
    probing.count = fdet_min(state->walkers.count, out->count - probing.first);
    FDET_TRY(fdet_launch_probe(port, &probing, fdet_tuned_move_threads(&port->limits, &state->walkers, probing.count)));
  }
  return FDET_OK;
}

fdet_status fdet_gpu_ratios(fdet_state *state, const fdet_index *row, const fdet_batch *values,
                            const fdet_batch *ratios, const fdet_index *walkers) {
  return probe(state, row, values, ratios, walkers);
}

fdet_status fdet_gpu_inverse_rows(fdet_state *state, const fdet_index *rows, const fdet_batch *out) {
  if (rows->count == 1) return probe(state, rows, NULL, out, NULL);
  FDET_TRY(fdet_gpu_flush(state));
  const fdet_batch dual = fdet_gpu_squares(state, state->walkers.dual);
  return fdet_gpu_copy(state->device, fdet_gpu_block(dual, rows->first - rows->base, rows->count, 0, dual.columns),
                       *out);
}

fdet_status fdet_gpu_row_ratios(fdet_state *state, const fdet_batch *values, const fdet_batch *ratios) {
  FDET_TRY(fdet_gpu_flush(state));
  return fdet_launch_row_ratios(state->device->port, &state->walkers, values, ratios);
}

fdet_status fdet_gpu_ratio_table(fdet_state *state, const fdet_batch *values, const fdet_batch *ratios) {
  FDET_TRY(fdet_gpu_flush(state));
  return fdet_gpu_multiply(state->device, 1, fdet_gpu_squares(state, state->walkers.dual), fdet_transposed(*values), 0,
                           *ratios);
}
