/* The host's count of a state's delayed rows: flushing them, and the rules that it sets for capturing calls. */
#include "gpu/flush/flush.h"
#include "gpu/slater/state.h"

static fdet_status apply(const fdet_slater_state *state, fdet_reach reach, int32_t depth, int32_t spared) {
  const fdet_walkers *s = &state->walkers;
  const fdet_windows windows = {.type = s->type,
                                .n = s->n,
                                .leading = s->leading,
                                .delay = s->delay,
                                .count = s->count,
                                .matrix = s->matrix,
                                .dual = s->dual,
                                .core = s->core,
                                .spare = {s->spare[0], s->spare[1], s->spare[2]},
                                .rows = s->rows,
                                .banded_rows = s->banded_rows,
                                .pending = s->pending,
                                .banded = s->banded,
                                .marks = s->marks,
                                .arrivals = s->arrivals};
  return fdet_gpu_apply_flush(state->device,
                              &(fdet_flushing){windows, reach, fdet_gpu_band(state), depth, state->borrowing, spared});
}

static fdet_status flush_to_band(fdet_slater_state *state, bool early) {
  const int32_t depth = state->backlog.pending - state->backlog.banded;
  FDET_TRY(apply(state, FDET_TO_BAND, depth, early ? depth - depth / 4 : 0));
  if (!early) state->backlog.banded = state->backlog.pending;
  state->backlog.has_band = true;
  return FDET_OK;
}

fdet_status fdet_gpu_flush(fdet_slater_state *state) {
  if (state->backlog.pending == 0) return FDET_OK;
  const bool in_band = state->backlog.has_band;
  if (in_band) FDET_TRY(flush_to_band(state, false));
  FDET_TRY(apply(state, in_band ? FDET_TO_REST : FDET_TO_ALL, state->backlog.pending, 0));
  state->backlog = (fdet_backlog){0};
  return state->borrowed ? FDET_OK : fdet_gpu_tend_flushed(state);
}

fdet_backlog fdet_gpu_after_commit(const fdet_slater_state *state, int32_t rows) {
  fdet_backlog b = state->backlog;
  if (b.pending == 0) b.top = (int32_t)fdet_max(state->proposed_row, 0);
  b.scattered |= state->proposed_row != b.top + b.pending;
  b.pending += rows;
  return b;
}

static int32_t most_pending(const fdet_slater_state *state, fdet_backlog b) {
  return b.scattered ? state->windows.alone : state->walkers.delay;
}

static bool is_due_to_band(const fdet_slater_state *state, fdet_backlog b) {
  const int32_t window = b.pending - b.banded;
  if (b.scattered || state->windows.in_band == 0) return false;
  return window > 0 && (window >= state->windows.in_band || window == state->windows.early);
}

fdet_status fdet_gpu_flush_if_due(fdet_slater_state *state) {
  if (state->backlog.pending >= most_pending(state, state->backlog)) return fdet_gpu_flush(state);
  if (!is_due_to_band(state, state->backlog)) return FDET_OK;
  return flush_to_band(state, state->backlog.pending - state->backlog.banded < state->windows.in_band);
}

/* Banded rows are right only for a proposal at the next rows. */
static bool has_room(const fdet_slater_state *state, fdet_backlog b, int32_t row, int32_t rows) {
  return (!b.has_band || row == b.top + b.pending) && b.pending + rows <= most_pending(state, b);
}

bool fdet_gpu_can_follow_commit(const fdet_slater_state *state, int32_t row) {
  const fdet_backlog then = fdet_gpu_after_commit(state, 1);
  return !is_due_to_band(state, then) && has_room(state, then, row, 1);
}

fdet_status fdet_gpu_make_room(fdet_slater_state *state, int32_t row, int32_t rows) {
  return has_room(state, state->backlog, row, rows) ? FDET_OK : fdet_gpu_flush(state);
}

/* A graph replays the flushes that were scheduled while it was captured, which is right only from a flushed state. The
 * host refuses what it can see. What it cannot, a launch at the wrong moment, meets a kernel at the head of the graph.
 */
fdet_status fdet_gpu_admit_slater(fdet_slater_state *state, bool proposal_live) {
  fdet_port *port = state->device->port;
  fdet_fail_function *fail = state->device->host->fail;
  const uint64_t capture = fdet_port_capture(port);
  if (capture == state->capture) {
    const bool suspect = state->unsound_graph && !capture;
    return suspect ? fdet_launch_check_pending(port, &state->walkers, state->borrowed, state->backlog.pending, false)
                   : FDET_OK;
  }
  if (state->capture) {
    state->capture = 0;
    if (state->backlog.pending > 0 || proposal_live) {
      state->unsound_graph = true;
      state->windows.in_band = 0;                    /* the host could not know where that graph leaves a band */
      if (!capture) FDET_TRY(fdet_gpu_flush(state)); /* the graph may have run once already */
      state->serial++;                               /* a commit of that proposal is flagged, not carried out */
      return fail(FDET_ERROR_STATE, "the graph captured last ended with updates pending or a proposal live: end a "
                                    "captured region with fdet_slater_flush");
    }
  }
  if (!capture) return FDET_OK;
  if (state->backlog.pending > 0 || proposal_live)
    return fail(FDET_ERROR_STATE,
                "a capture began with updates pending or a proposal live: call fdet_slater_flush before it");
  state->capture = capture;
  return fdet_launch_check_pending(port, &state->walkers, state->borrowed, 0, true);
}
