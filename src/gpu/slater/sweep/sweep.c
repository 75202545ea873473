/* The schedule of a sweep in one call: one kernel if the dual fits on a processor, and otherwise, for each block of
 * rows, the decisions between matrix products. A block corrects only the other rows of its *band*; the band then
 * corrects the rest at once, since a deeper product is faster. */
#include "gpu/slater/state.h"
#include "gpu/slater/tuning.h"

typedef struct plan {
  const fdet_slater_state *state;
  fdet_sweep_block block;
  int64_t rows, band_rows;
  fdet_batch dual, products, stale, core; /* of a chunk of the matrices; `products` has a row for each of a band's */
} plan;

static void lay_out(void *argument, fdet_arena *arena, int64_t count) {
  plan *p = argument;
  const int64_t n = p->state->walkers.n;
  p->dual = fdet_gpu_slice(fdet_gpu_squares(p->state, p->state->walkers.dual), p->block.first_matrix, count);
  p->block.margins = fdet_take(arena, count * n, sizeof(double));
  p->block.moved = fdet_take_indices(arena, count * p->rows);
  p->products = fdet_take_padded(arena, p->dual.type, count, p->band_rows, n);
  p->stale = fdet_take_padded(arena, p->dual.type, count, p->rows, n);
  p->core = fdet_take_padded(arena, p->dual.type, count, p->rows, p->rows);
}

/* Rows [first, last), which are fresh, correct the others of [top, bottom). `products` has a row for each. */
static fdet_status correct_around(const plan *p, fdet_batch products, int64_t first, int64_t top, int64_t bottom) {
  const int64_t n = p->dual.columns, rows = products.rows, last = first + rows;
  const int64_t tops[] = {top, last}, heights[] = {first - top, bottom - last};
  for (int i = 0; i < 2; i++) {
    FDET_TRY(fdet_gpu_multiply(
        p->state->device, -1, fdet_transposed(fdet_gpu_block(products, 0, rows, tops[i], heights[i])),
        fdet_gpu_block(p->dual, first, rows, 0, n), 1, fdet_gpu_block(p->dual, tops[i], heights[i], 0, n)));
  }
  return FDET_OK;
}

/* Takes the moves of a block, and makes its rows fresh. */
static fdet_status move_block(const plan *p) {
  fdet_device *device = p->state->device;
  const fdet_sweep_block *block = &p->block;
  const int64_t n = p->dual.columns, count = p->dual.count, first = block->first, rows = block->products.rows;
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
  FDET_TRY(fdet_gpu_multiply(device, 1, proposals, fdet_transposed(p->dual), 0, block->products));
  FDET_TRY(fdet_launch_decide(device->port, block));
  const fdet_batch fresh = fdet_gpu_block(p->dual, first, rows, 0, n);
  FDET_TRY(fdet_gpu_multiply(device, 1, block->core, block->stale, 0, fresh));
  const fdet_guard_rules *rules = &p->state->walkers.rules;
  if (!rules->single || !fdet_is_guarded(rules)) return FDET_OK;
  /* A product with so large an explicit inverse is not stable in single precision. One step of refinement is. */
  const fdet_batch table = fdet_transposed(fdet_gpu_block(block->products, 0, rows, first, rows));
  FDET_TRY(fdet_gpu_multiply(device, -1, table, fresh, 1, block->stale));
  return fdet_gpu_multiply(device, 1, block->core, block->stale, 1, fresh);
}

static fdet_status sweep_band(plan *p, int64_t top) {
  const int64_t n = p->dual.columns, bottom = fdet_min(top + p->band_rows, n);
  for (int64_t first = top; first < bottom; first += p->rows) {
    const int64_t rows = fdet_min(p->rows, bottom - first);
    p->block.first = (int32_t)first;
    p->block.products = fdet_gpu_block(p->products, first - top, rows, 0, n);
    p->block.stale = fdet_gpu_block(p->stale, 0, rows, 0, n);
    p->block.core = fdet_gpu_block(p->core, 0, rows, 0, rows);
    FDET_TRY(move_block(p));
    FDET_TRY(correct_around(p, p->block.products, first, top, bottom));
  }
  return correct_around(p, fdet_gpu_block(p->products, 0, bottom - top, 0, n), top, 0, n);
}

fdet_status fdet_gpu_sweep(fdet_slater_state *state, const fdet_sweep *sweep) {
  const fdet_walkers *s = &state->walkers;
  const fdet_sweeping sweeping = {*s,
                                  *sweep->proposals,
                                  *sweep->thresholds,
                                  sweep->coupling ? *sweep->coupling : (fdet_batch){0},
                                  sweep->accepted ? *sweep->accepted : (fdet_mask){0},
                                  sweep->power};
  if (fdet_fits_resident_sweep(&state->device->port->limits, s)) {
    FDET_TRY(fdet_gpu_flush(state));
    FDET_TRY(fdet_launch_resident_sweep(state->device->port, &sweeping));
    return fdet_gpu_finish_sweep(state, &sweeping);
  }
  const int64_t rows = fdet_tuned_sweep_block(s->type, s->n);
  plan p = {.state = state, .block = {.sweeping = sweeping}, .rows = rows, .band_rows = fdet_tuned_sweep_band(rows)};
  p.block.sweeping.walkers.urgency.in_sweep = fdet_tuned_caution_in_blocks(s->type);
  int64_t chunk = 0;
  FDET_TRY(fdet_gpu_plan_chunks(state->device, lay_out, &p, s->count, &chunk));
  FDET_TRY(fdet_gpu_flush(state));
  for (; p.block.first_matrix < s->count; p.block.first_matrix += chunk) {
    fdet_gpu_carve_chunk(state->device, lay_out, &p, fdet_min(chunk, s->count - p.block.first_matrix));
    for (int64_t top = 0; top < s->n; top += p.band_rows) FDET_TRY(sweep_band(&p, top));
  }
  return fdet_gpu_finish_sweep(state, &sweeping);
}
