/* The schedules of the ratios and rows of the inverse that change nothing. */
#include "gpu/slater/state.h"

static fdet_status launch_probe(const fdet_slater_state *state, const fdet_query *query, const fdet_probing *probing) {
  fdet_port *port = state->device->port;
  const int32_t threads = fdet_tuned_move_threads(&port->limits, &state->walkers, probing->count, 1);
  if (!state->borrowed) return fdet_launch_probe(port, probing, threads);
  const fdet_borrowed_probing borrowed = {*probing, state->borrowing, fdet_opening_of(query)};
  return fdet_launch_borrowed_probe(port, &borrowed, threads);
}

fdet_status fdet_gpu_query(fdet_slater_state *state, const fdet_query *query) {
  fdet_probing probing = {.walkers = state->walkers,
                          .row = *query->row,
                          .list = query->walkers ? *query->walkers : (fdet_index){0},
                          .values = query->values ? *query->values : (fdet_batch){0},
                          .out = query->out ? *query->out : (fdet_batch){0},
                          .first_vector = query->first_vector,
                          .out_row = query->out_row,
                          .band = fdet_gpu_band(state),
                          .depth = state->backlog.pending + 1};
  const int64_t items = query->line ? query->line->count : probing.out.columns ? probing.out.count : 0;
  for (; probing.first < items; probing.first += probing.count) {
    probing.count = fdet_min(state->walkers.count, items - probing.first);
    FDET_TRY(launch_probe(state, query, &probing));
  }
  return FDET_OK;
}

fdet_status fdet_gpu_inverse_rows(fdet_slater_state *state, int64_t first, const fdet_batch *out) {
  if (out->rows == 1) {
    const fdet_index row = {.bits = 64, .count = 1, .first = first};
    return fdet_gpu_query(state, &(fdet_query){.row = &row, .out = out});
  }
  FDET_TRY(fdet_gpu_flush(state));
  const fdet_batch dual = fdet_gpu_squares(state, state->walkers.dual);
  return fdet_gpu_copy(state->device, fdet_gpu_block(dual, first, out->rows, 0, dual.columns), *out);
}

fdet_status fdet_gpu_row_ratios(fdet_slater_state *state, const fdet_batch *values, const fdet_batch *ratios) {
  FDET_TRY(fdet_gpu_flush(state));
  return fdet_launch_row_ratios(state->device->port, &state->walkers, values, ratios);
}

/* Whether each matrix of a view starts where the next row of the one before would. */
static bool is_stacked(const fdet_batch *view) {
  return !view->pointers && view->stride == view->rows * view->row_stride && view->count * view->rows <= INT32_MAX;
}

static fdet_batch as_one_matrix(fdet_batch view) {
  view.rows *= view.count;
  view.count = 1;
  return view;
}

fdet_status fdet_gpu_ratio_table(fdet_slater_state *state, const fdet_batch *values, const fdet_batch *ratios) {
  FDET_TRY(fdet_gpu_flush(state));
  const fdet_batch duals = fdet_gpu_squares(state, state->walkers.dual), table = fdet_transposed(*values);
  /* One tall product fills the vendor's tiles, which many small ones do not. */
  if (table.stride == 0 && !table.pointers && is_stacked(ratios))
    return fdet_gpu_multiply(state->device, 1, as_one_matrix(duals), fdet_gpu_slice(table, 0, 1), 0,
                             as_one_matrix(*ratios));
  return fdet_gpu_multiply(state->device, 1, duals, table, 0, *ratios);
}
