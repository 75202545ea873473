/* The schedule of a sweep in one call: one kernel if the dual fits on a processor, and otherwise, for each block of
 * rows, the decisions between matrix products. */
#include "gpu/state.h"
#include "gpu/tuning.h"

enum { SWEEP_ARRAYS = 5 };

static fdet_status sweep_block(const fdet_state *state, fdet_sweep_block *block, int64_t count, int64_t rows) {
  fdet_device *device = state->device;
  const fdet_walkers *s = &state->walkers;
  const int64_t n = s->n, first = block->first, last = first + rows, scalar = fdet_scalar_bytes(s->type);
  char *cursor = device->workspace.data;
  block->margins = fdet_gpu_carve(&cursor, count * n * (int64_t)sizeof(double));
  block->moved = fdet_gpu_carve(&cursor, count * rows * (int64_t)sizeof(int32_t));
  block->products =
      fdet_gpu_padded(s->type, fdet_gpu_carve(&cursor, count * rows * s->leading * scalar), count, rows, n);
  block->stale = fdet_gpu_padded(s->type, fdet_gpu_carve(&cursor, count * rows * s->leading * scalar), count, rows, n);
  block->core = fdet_gpu_padded(s->type, cursor, count, rows, rows);

  const fdet_batch dual = fdet_gpu_slice(fdet_gpu_squares(state, s->dual), block->first_matrix, count);
  const fdet_batch fresh = fdet_gpu_block(dual, first, rows, 0, n), products = fdet_transposed(block->products);
  /* A block of an array of pointers is no view, so it is copied, into the room that `stale` takes later. */
  fdet_batch proposals = fdet_gpu_slice(block->sweeping.proposals, block->first_matrix, count);
  if (proposals.pointers) {
    proposals.rows = rows;
    const fdet_sum copy = {.a = fdet_gpu_term(proposals), .a_top = first, .c = block->stale, .count = count};
    FDET_TRY(fdet_launch_add(device->port, &copy));
    proposals = block->stale;
  } else {
    proposals = fdet_gpu_block(proposals, first, rows, 0, n);
  }
  FDET_TRY(fdet_gpu_multiply(device, 1, proposals, fdet_transposed(dual), 0, block->products));
  FDET_TRY(fdet_launch_decide(device->port, block));
  FDET_TRY(fdet_gpu_multiply(device, 1, block->core, block->stale, 0, fresh));
  FDET_TRY(fdet_gpu_multiply(device, -1, fdet_gpu_block(products, 0, first, 0, rows), fresh, 1,
                             fdet_gpu_block(dual, 0, first, 0, n)));
  return fdet_gpu_multiply(device, -1, fdet_gpu_block(products, last, n - last, 0, rows), fresh, 1,
                           fdet_gpu_block(dual, last, n - last, 0, n));
}

fdet_status fdet_gpu_sweep(fdet_state *state, const fdet_sweep *sweep) {
  const fdet_walkers *s = &state->walkers;
  const fdet_sweeping sweeping = {*s,
                                  *sweep->proposals,
                                  *sweep->thresholds,
                                  sweep->coupling ? *sweep->coupling : (fdet_batch){0},
                                  sweep->accepted ? *sweep->accepted : (fdet_mask){0},
                                  sweep->power};
  if (fdet_fits_resident_sweep(&state->device->port->limits, s)) {
    FDET_TRY(fdet_gpu_flush(state));
    return fdet_launch_resident_sweep(state->device->port, &sweeping);
  }
  const int64_t rows = fdet_tuned_sweep_block(s->type, s->n);
  const int64_t scalars = rows * (2 * (int64_t)s->leading + fdet_gpu_leading(s->type, rows));
  const int64_t item_bytes =
      scalars * fdet_scalar_bytes(s->type) + s->n * (int64_t)sizeof(double) + rows * (int64_t)sizeof(int32_t);
  int64_t chunk = 0;
  FDET_TRY(fdet_gpu_workspace(state->device, s->count, item_bytes, SWEEP_ARRAYS, &chunk));
  FDET_TRY(fdet_gpu_flush(state));
  for (fdet_sweep_block block = {.sweeping = sweeping}; block.first_matrix < s->count; block.first_matrix += chunk) {
    for (block.first = 0; block.first < s->n; block.first += (int32_t)rows)
      FDET_TRY(sweep_block(state, &block, fdet_min(chunk, s->count - block.first_matrix),
                           fdet_min(rows, s->n - block.first)));
  }
  return FDET_OK;
}
