/* A Pfaffian state as a population: its arrays, the steps of its kind, and the back end's table. */
#include "gpu/pfaffian/state/state.h"

#include "gpu/slater/tuning.h"

static fdet_arrays arrays_of(fdet_pairs *pairs) {
  fdet_walkers *s = &pairs->walkers;
  const int64_t n = s->n, scalar = fdet_scalar_bytes(s->type), row = s->leading * scalar, index = sizeof(int32_t);
  const int64_t line = pairs->padded * scalar;
  return (fdet_arrays){{
      {&s->matrix, n * row, FDET_GATHER_AND_PACK, FDET_SLATER_MATRIX},
      {&s->dual, n * row, FDET_GATHER_AND_PACK, FDET_SLATER_DUAL},
      {&s->determinants.sign, fdet_scalar_bytes(fdet_double_of(s->type)), FDET_GATHER_AND_PACK, FDET_SLATER_SIGN},
      {&s->determinants.logabsdet, sizeof(double), FDET_GATHER_AND_PACK, FDET_SLATER_LOGABSDET},
      {&s->determinants.info, index, FDET_GATHER_AND_PACK, FDET_SLATER_INFO},
      {&pairs->patches, fdet_patch_start(s->n + 7) * scalar, .keeper = FDET_GATHER},
      {&s->guards, sizeof(fdet_guard), .keeper = FDET_GATHER},
      {&s->pending, index, .keeper = FDET_GATHER},
      {&pairs->stamps, (n + 1) * index, .keeper = FDET_GATHER},
      {&s->banded, .bytes = index},
      {&s->candidate, .bytes = row},
      {&s->work_row, .bytes = row},
      {&s->marks, .bytes = index},
      {&s->notes, .bytes = (int64_t)s->leading * fdet_note_bytes(s->type)},
      {&s->proposal, .bytes = sizeof(fdet_proposal)},
      {&pairs->offered, .bytes = line},
      {&pairs->window, .bytes = pairs->lines * line},
      {&pairs->partials, .bytes = n > FDET_PAIRS_SCRATCH_ORDER ? pairs->layers * line : 0},
      {&pairs->ratios, .bytes = scalar},
      {&pairs->moved, .bytes = n * index},
  }};
}

static void destroy(fdet_population *population) {
  fdet_pairs_state *state = fdet_pairs_of(population);
  const fdet_host *host = state->device->host;
  fdet_gpu_release(state->device, &state->workshops);
  fdet_gpu_release(state->device, &state->block_arrays);
  host->release(host->context, FDET_MEMORY_HOST, state, sizeof *state);
}

/* Each walker keeps its own count of pending moves, so a graph may begin and end with some. A proposal may not cross
 * its bounds: the host refuses what it can see, and a kernel at the head of the graph voids the rest. */
static fdet_status admit(fdet_population *population, bool proposal_live) {
  fdet_pairs_state *state = fdet_pairs_of(population);
  fdet_port *port = state->device->port;
  fdet_fail_function *fail = state->device->host->fail;
  const uint64_t capture = fdet_port_capture(port), former = state->capture;
  if (capture == former) return FDET_OK;
  state->capture = 0;
  if (former && proposal_live) {
    state->serial++; /* a commit of that proposal is flagged, not carried out */
    return fail(FDET_ERROR_STATE, "the graph captured last ended with a proposal live: accept it within the region");
  }
  if (!capture) return FDET_OK;
  if (proposal_live) return fail(FDET_ERROR_STATE, "a capture began with a proposal live: accept it, or flush, before");
  state->capture = capture;
  return fdet_launch_check_pending(port, &state->pairs.walkers, false, INT32_MAX, true);
}

static void lay_out_workshops(void *plan, fdet_arena *arena, int64_t count) {
  fdet_pairs *pairs = plan;
  fdet_walkers *s = &pairs->walkers;
  s->workshops.locks = fdet_take_indices(arena, count);
  s->workshops.memory = fdet_take(arena, count, fdet_pairs_workshop_of(pairs).bytes);
  s->workshops.count = (int32_t)count;
}

/* Any walker may have a workshop, since a move waits for them all. The locks are open between kernels. */
static fdet_status prepare(fdet_population *population, int64_t members) {
  fdet_pairs_state *state = fdet_pairs_of(population);
  fdet_device *device = state->device;
  fdet_pairs plan = state->pairs;
  const int64_t count = fdet_tuned_workshops(&device->port->limits, members, fdet_pairs_workshop_of(&plan).bytes,
                                             device->host->options.workspace_limit);
  FDET_TRY(fdet_gpu_carve(device, &state->workshops, lay_out_workshops, &plan, count));
  state->pairs.walkers.workshops = plan.walkers.workshops;
  return fdet_port_fill(device->port, plan.walkers.workshops.locks, 0, (size_t)count * sizeof(int32_t));
}

static void recount(fdet_population *population) {
  fdet_pairs_of(population)->pairs.walkers.count = population->members;
}

static fdet_status depart(fdet_population *population, fdet_slots slots, int64_t count) {
  return fdet_gpu_tend_pairs(fdet_pairs_of(population), FDET_PAIRS_DEPART, slots, count);
}

static fdet_status arrive(fdet_population *population, fdet_slots slots, int64_t count) {
  return fdet_gpu_tend_pairs(fdet_pairs_of(population), FDET_PAIRS_ARRIVE, slots, count);
}

static fdet_status lose(fdet_population *population, const int32_t *sources) {
  return fdet_launch_lose(population->device->port, &fdet_pairs_of(population)->pairs.walkers, sources);
}

static const fdet_gpu_kind pairs_kind = {destroy, admit, fdet_gpu_flush_pairs, prepare, recount, depart, arrive, lose};

static fdet_pairs pairs_of(const fdet_state_setup *setup, const fdet_limits *limits) {
  const int32_t delay = (int32_t)fdet_min(setup->delay, FDET_PAIRS_LONGEST_WINDOW);
  const int32_t bands = (int32_t)((setup->n + FDET_PAIRS_BLOCK - 1) / FDET_PAIRS_BLOCK);
  return (fdet_pairs){.walkers = {.type = setup->type,
                                  .n = (int32_t)setup->n,
                                  .leading = (int32_t)fdet_gpu_leading(setup->type, setup->n),
                                  .delay = delay,
                                  .share = 1,
                                  .rules = fdet_pairs_guard_rules(setup)},
                      .padded = bands * FDET_PAIRS_BLOCK,
                      .lines = (int32_t)fdet_round_up(2 * (int64_t)delay, 8),
                      .layers = (limits->width < FDET_PAIRS_BLOCK ? 2 : 1) * bands + 1,
                      .panel = fdet_tuned_pairs_panel(setup->n)};
}

static fdet_status create(fdet_device *device, fdet_state_setup *setup, fdet_population **handle) {
  const fdet_host *host = device->host;
  if (setup->delay == 0) setup->delay = fdet_min(fdet_tuned_pairs_delay(setup->n), fdet_max(setup->n, 1));
  void *memory = NULL;
  FDET_TRY(host->acquire(host->context, FDET_MEMORY_HOST, sizeof(fdet_pairs_state), &memory));
  fdet_pairs_state *state = memory;
  *state = (fdet_pairs_state){.device = device, .pairs = pairs_of(setup, &device->port->limits), .serial = 1};
  state->population.arrays = arrays_of(&state->pairs);
  fdet_status status = fdet_gpu_fill_population(&state->population, device, &pairs_kind, setup);
  state->pairs.walkers.bad_walker = device->bad_walker;
  if (!status) status = fdet_launch_pairs_begin(device->port, &state->pairs);
  if (status)
    fdet_gpu_destroy(&state->population);
  else
    *handle = &state->population;
  return status;
}

const struct fdet_pfaffian_operations fdet_gpu_pfaffians = {
    .eliminate = fdet_gpu_eliminate_skew,
    .create = create,
    .load = fdet_gpu_load_pairs,
    .read = fdet_gpu_read_pairs,
    .move = fdet_gpu_move_pairs,
    .propose_block = fdet_gpu_propose_pairs,
    .sweep = fdet_gpu_sweep_pairs,
    .query = fdet_gpu_query_pairs,
    .ratio_table = fdet_gpu_tabulate_pairs,
    .drift = fdet_gpu_drift_pairs,
    .refresh = fdet_gpu_refresh_pairs,
};
