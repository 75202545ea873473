/* A Slater state as a population: its arrays, and the steps of its kind. */
#include "gpu/slater/state.h"

static fdet_arrays arrays_of(fdet_walkers *s) {
  const int64_t n = s->n, delay = s->delay, row = s->leading * fdet_scalar_bytes(s->type);
  const int64_t wide = fdet_scalar_bytes(fdet_double_of(s->type)), index = sizeof(int32_t);
  return (fdet_arrays){{
      {&s->matrix, n * row, FDET_GATHER_AND_PACK, FDET_SLATER_MATRIX},
      {&s->dual, n * row, FDET_GATHER_AND_PACK, FDET_SLATER_DUAL},
      {&s->determinants.sign, wide, FDET_GATHER_AND_PACK, FDET_SLATER_SIGN},
      {&s->determinants.logabsdet, sizeof(double), FDET_GATHER_AND_PACK, FDET_SLATER_LOGABSDET},
      {&s->determinants.info, index, FDET_GATHER_AND_PACK, FDET_SLATER_INFO},
      {&s->guards, sizeof(fdet_guard), .keeper = FDET_GATHER},
      {&s->pending, index, .keeper = FDET_GATHER},
      {&s->banded, index, .keeper = FDET_GATHER},
      {&s->core, .bytes = delay * delay * wide},
      {&s->candidate, .bytes = row},
      {&s->work_row, .bytes = row},
      {&s->terms, .bytes = (2 * delay + 1) * wide},
      {&s->spare[0], .bytes = delay * row},
      {&s->spare[1], .bytes = delay * row},
      {&s->spare[2], .bytes = delay * row},
      {&s->rows, .bytes = delay * index},
      {&s->banded_rows, .bytes = delay * index},
      {&s->marks, .bytes = index},
      {&s->stops, .bytes = index},
      {&s->arrivals, .bytes = index},
      {&s->notes, .bytes = (int64_t)s->leading * fdet_note_bytes(s->type)},
      {&s->proposal, .bytes = sizeof(fdet_proposal)},
  }};
}

static fdet_arrays borrowers_arrays(fdet_slater_state *state) {
  fdet_walkers *s = &state->walkers;
  const int64_t delay = s->delay, row = s->leading * fdet_scalar_bytes(s->type);
  const int64_t wide = fdet_scalar_bytes(fdet_double_of(s->type)), index = sizeof(int32_t);
  return (fdet_arrays){{
      {&s->matrix, .bytes = delay * row},
      {&s->dual, .bytes = delay * row},
      {&s->spare[0], .bytes = delay * row},
      {&s->core, .bytes = delay * delay * wide},
      {&s->candidate, .bytes = row},
      {&s->work_row, .bytes = row},
      {&s->terms, .bytes = (2 * delay + 1) * wide},
      {&s->rows, .bytes = delay * index},
      {&state->borrowing.homes, .bytes = delay * index},
      {&state->borrowing.crossed, .bytes = index},
      {&state->borrowing.crossings, .bytes = delay * fdet_scalar_bytes(s->type)},
      {(void *)&state->pointers, .bytes = sizeof(void *)},
      {&s->determinants.info, .bytes = index},
      {&s->guards, .bytes = sizeof(fdet_guard)},
      {&s->pending, .bytes = index},
      {&s->banded, .bytes = index},
      {&s->marks, .bytes = index},
      {&s->arrivals, .bytes = index},
      {&s->proposal, .bytes = sizeof(fdet_proposal)},
  }};
}

static fdet_slater_state *slater_of(fdet_population *population) { return (fdet_slater_state *)population; }

static void destroy(fdet_population *population) {
  fdet_slater_state *state = slater_of(population);
  const fdet_host *host = state->device->host;
  fdet_gpu_release(state->device, &state->workshops);
  fdet_gpu_release(state->device, &state->block_arrays);
  host->release(host->context, FDET_MEMORY_HOST, state, sizeof *state);
}

static fdet_status admit(fdet_population *population, bool proposal_live) {
  return fdet_gpu_admit_slater(slater_of(population), proposal_live);
}

static fdet_status flush(fdet_population *population) { return fdet_gpu_flush(slater_of(population)); }

static fdet_status prepare(fdet_population *population, int64_t members) {
  fdet_slater_state *state = slater_of(population);
  return state->borrowed ? FDET_OK : fdet_gpu_prepare_guard(state, members);
}

static void recount(fdet_population *population) {
  slater_of(population)->walkers.count = population->members;
  slater_of(population)->backlog = (fdet_backlog){0};
}

static fdet_status depart(fdet_population *population, fdet_slots slots, int64_t count) {
  return fdet_gpu_tend(slater_of(population), FDET_RESTART, slots, count);
}

static fdet_status arrive(fdet_population *population, fdet_slots slots, int64_t count) {
  const fdet_slater_state *state = slater_of(population);
  FDET_TRY(fdet_launch_adopt(state->device->port,
                             &(fdet_adopting){.walkers = state->walkers, .slots = slots, .count = count}));
  return fdet_gpu_tend(state, FDET_RESTART, slots, count);
}

static fdet_status lose(fdet_population *population, const int32_t *sources) {
  return fdet_launch_lose(population->device->port, &slater_of(population)->walkers, sources);
}

static const fdet_gpu_kind slater_kind = {destroy, admit, flush, prepare, recount, depart, arrive, lose};

fdet_status fdet_gpu_create_slater(fdet_device *device, fdet_state_setup *setup, fdet_slater_state **state) {
  const fdet_host *host = device->host;
  if (setup->delay == 0) setup->delay = setup->borrowed ? fdet_tuned_lone_delay(setup->n) : fdet_tuned_delay(setup->n);
  void *memory = NULL;
  FDET_TRY(host->acquire(host->context, FDET_MEMORY_HOST, sizeof(fdet_slater_state), &memory));
  fdet_slater_state *self = memory;
  *self = (fdet_slater_state){.device = device,
                              .walkers = {.type = setup->type,
                                          .n = (int32_t)setup->n,
                                          .leading = (int32_t)fdet_gpu_leading(setup->type, setup->n),
                                          .delay = (int32_t)fdet_min(setup->delay, FDET_LONGEST_WINDOW),
                                          .share = (int32_t)setup->determinants,
                                          .rules = fdet_guard_rules_of(setup),
                                          .urgency = fdet_tuned_urgency(setup->type)},
                              .inversion_type = setup->in_double ? fdet_double_of(setup->type) : setup->type,
                              .borrowed = setup->borrowed,
                              .serial = 1};
  fdet_walkers *walkers = &self->walkers;
  self->windows =
      setup->borrowed ? (fdet_window_lengths){.alone = walkers->delay} : fdet_tuned_windows(setup->n, walkers->delay);
  self->population.arrays = setup->borrowed ? borrowers_arrays(self) : arrays_of(walkers);
  fdet_status status = fdet_gpu_fill_population(&self->population, device, &slater_kind, setup);
  self->walkers.bad_walker = device->bad_walker;
  if (!status && setup->walkers > 0) status = fdet_launch_identities(device->port, &self->walkers);
  if (status)
    fdet_gpu_destroy(&self->population);
  else
    *state = self;
  return status;
}

fdet_status fdet_gpu_bind(fdet_slater_state *state, const fdet_batch *duals) {
  FDET_TRY(fdet_gpu_resize(&state->population, duals->count / state->walkers.share));
  state->borrowing.duals = *duals;
  if (duals->pointers) state->borrowing.duals.pointers = state->pointers;
  return duals->count ? fdet_launch_bind(state->device->port, &state->walkers, duals->pointers, state->pointers)
                      : FDET_OK;
}
