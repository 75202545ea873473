/* A sum of determinants as a population, and the schedules of its calls. Each walker's flags on the device say what is
 * stale, so the host keeps no count, and a graph may be launched at any time. */
#include "gpu/expansion/state.h"

static fdet_gpu_sum *sum_of(fdet_population *population) { return (fdet_gpu_sum *)population; }

static fdet_status transfer(fdet_population *population, fdet_sum_transfer job) {
  job.sums = sum_of(population)->sums;
  return fdet_launch_sum_transfer(population->device->port, &job);
}

/* ---- The kind --------------------------------------------------------------------------------------------------- */

static void destroy(fdet_population *population) {
  const fdet_host *host = population->device->host;
  fdet_gpu_release(population->device, &sum_of(population)->plan_memory);
  host->release(host->context, FDET_MEMORY_HOST, population, sizeof(fdet_gpu_sum));
}

static fdet_status flush(fdet_population *population) {
  (void)population;
  return FDET_OK;
}

static fdet_status admit(fdet_population *population, bool proposal_live) {
  (void)proposal_live;
  return flush(population);
}

static fdet_status prepare(fdet_population *population, int64_t members) {
  (void)members;
  return flush(population);
}

static void recount(fdet_population *population) { sum_of(population)->sums.count = population->members; }

static fdet_status depart(fdet_population *population, fdet_slots slots, int64_t count) {
  return transfer(population, (fdet_sum_transfer){.event = FDET_SUM_DEPART, .slots = slots, .count = count});
}

static fdet_status arrive(fdet_population *population, fdet_slots slots, int64_t count) {
  return transfer(population, (fdet_sum_transfer){.event = FDET_SUM_ARRIVE, .slots = slots, .count = count});
}

static fdet_status lose(fdet_population *population, const int32_t *sources) {
  return transfer(population,
                  (fdet_sum_transfer){.event = FDET_SUM_LOSE, .slots.list = sources, .count = population->members});
}

static const fdet_gpu_kind sum_kind = {destroy, admit, flush, prepare, recount, depart, arrive, lose};

static fdet_arrays arrays_of(fdet_sums *s) {
  const int64_t scalar = fdet_scalar_bytes(fdet_double_of(s->type));
  return (fdet_arrays){{
      {&s->orbitals, s->scalars * scalar, FDET_GATHER_AND_PACK, FDET_EXPANSION_ORBITALS},
      {&s->noted, sizeof(int32_t), FDET_GATHER_AND_PACK, FDET_EXPANSION_INFO},
      {&s->records, s->record_bytes, .keeper = FDET_GATHER},
      {&s->inversions, sizeof(int32_t), .keeper = FDET_GATHER},
      {&s->candidates, .bytes = s->most_orbitals * scalar},
      {&s->proposals, .bytes = sizeof(fdet_sum_proposal)},
  }};
}

static fdet_status create(fdet_device *device, const fdet_state_setup *setup, const fdet_expansion_plan *plan,
                          fdet_population **population) {
  const fdet_host *host = device->host;
  void *memory = NULL;
  FDET_TRY(host->acquire(host->context, FDET_MEMORY_HOST, sizeof(fdet_gpu_sum), &memory));
  fdet_gpu_sum *self = memory;
  *self = (fdet_gpu_sum){.population = {.device = device, .kind = &sum_kind},
                         .plan = plan,
                         .sums = {.type = setup->type,
                                  .species = plan->species,
                                  .terms = plan->terms,
                                  .most_orbitals = plan->most_orbitals,
                                  .scalars = plan->scalars,
                                  .allowance = fdet_allowance(setup->tolerance)}};
  fdet_status status = fdet_gpu_upload_plan(device, self);
  self->population.arrays = arrays_of(&self->sums);
  if (!status) status = fdet_gpu_fill_population(&self->population, device, &sum_kind, setup);
  self->sums.bad_walker = device->bad_walker;
  if (status) {
    fdet_gpu_destroy(&self->population);
  } else {
    *population = &self->population;
  }
  return status;
}

/* ---- Calls ------------------------------------------------------------------------------------------------------ */

static void lay_out_workshops(void *plan, fdet_arena *arena, int64_t count) {
  fdet_sum_workshops *workshops = plan;
  workshops->memory = fdet_take(arena, count, workshops->bytes_each);
}

typedef fdet_status launcher(fdet_port *port, const fdet_sum_job *job);

static fdet_status in_chunks(fdet_gpu_sum *state, launcher *launch, fdet_sum_job job, int64_t items) {
  fdet_device *device = state->population.device;
  fdet_sum_workshops *workshops = &job.workshops;
  int64_t chunk = 0;
  FDET_TRY(fdet_gpu_plan_chunks(device, lay_out_workshops, workshops, fdet_min(items, FDET_SUM_GROUPS), &chunk));
  fdet_gpu_carve_chunk(device, lay_out_workshops, workshops, chunk);
  job.sums = state->sums;
  for (; workshops->first < items; workshops->first += chunk) {
    workshops->count = fdet_min(chunk, items - workshops->first);
    FDET_TRY(launch(device->port, &job));
  }
  return FDET_OK;
}

static fdet_status settle(fdet_gpu_sum *state, int32_t species) {
  const fdet_sum_job job = {.workshops = state->for_settling, .species = species};
  return in_chunks(state, fdet_launch_settle, job, state->sums.count);
}

static fdet_sum_job job_of(const fdet_gpu_sum *state, const fdet_expansion_query *query) {
  fdet_sum_job job = {.workshops = state->for_rows,
                      .species = query->species,
                      .has_row = query->row,
                      .has_walkers = query->walkers,
                      .has_values = query->values,
                      .has_out = query->out};
  if (query->row) job.row = *query->row;
  if (query->walkers) job.walkers = *query->walkers;
  if (query->values) job.values = *query->values;
  if (query->out) job.out = *query->out;
  return job;
}

static fdet_status load(fdet_population *population, int32_t species, const fdet_batch *from,
                        const fdet_index *walkers) {
  fdet_sum_transfer job = {.event = FDET_SUM_LOAD, .count = from->count, .species = species, .view = *from};
  FDET_TRY(fdet_gpu_claim(population, walkers, &job.slots));
  return transfer(population, job);
}

static fdet_status orbitals(fdet_population *population, int32_t species, const fdet_batch *out) {
  return transfer(population,
                  (fdet_sum_transfer){.event = FDET_SUM_READ, .count = out->count, .species = species, .view = *out});
}

static fdet_status move(fdet_population *population, const fdet_expansion_move *given) {
  fdet_gpu_sum *state = sum_of(population);
  const fdet_commit *commit = given->commit;
  fdet_sum_job job = job_of(state, &given->offer);
  job.commits = commit;
  job.force = commit && commit->force;
  if (commit && commit->mask) job.mask = *commit->mask;
  if (commit && commit->committed) job.committed = *commit->committed;
  if (fdet_needs_ratio(given)) FDET_TRY(settle(state, job.species));
  return in_chunks(state, fdet_launch_sum_move, job, state->sums.count);
}

static fdet_status query(fdet_population *population, const fdet_expansion_query *given) {
  fdet_gpu_sum *state = sum_of(population);
  FDET_TRY(settle(state, given->species));
  return in_chunks(state, fdet_launch_sum_query, job_of(state, given), given->out->count * given->out->rows);
}

static fdet_status evaluate(fdet_population *population, const fdet_determinants *psi, const fdet_batch *derivatives) {
  fdet_gpu_sum *state = sum_of(population);
  FDET_TRY(settle(state, FDET_EVERY_SPECIES));
  fdet_sum_job job = job_of(state, &(fdet_expansion_query){.out = derivatives});
  job.psi = *psi;
  return in_chunks(state, fdet_launch_sum_evaluate, job, state->sums.count);
}

static fdet_status inversions(fdet_population *population, int32_t *counts) {
  const fdet_sums *sums = &sum_of(population)->sums;
  return fdet_port_copy(population->device->port, counts, sums->inversions, (size_t)sums->count * sizeof *counts);
}

const struct fdet_expansion_operations fdet_gpu_expansion_operations = {create, load,     orbitals,  move,
                                                                        query,  evaluate, inversions};
