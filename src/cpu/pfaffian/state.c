/* The driver of Pfaffian states: their records, and the plans of their calls. */
#include "cpu/pfaffian/state.h"

#include "cpu/pfaffian/tuning.h"

static cpu_visit visit_of(const cpu_pairs_job *job, cpu_task *task, int64_t passes) {
  const cpu_pairs *state = job->state;
  return (cpu_visit){&state->population, job->walkers, task, job, passes * state->n * state->n, state->scratch, NULL};
}

/* ---- The steps of the kind ---- */

static void release_stage(const cpu_pairs *state) {
  const fdet_host *host = &state->population.runner->host;
  host->release(host->context, FDET_MEMORY_HOST, state->stage, state->stage_bytes);
}

static void destroy(cpu_population *population) {
  const fdet_host *host = &population->runner->host;
  release_stage((cpu_pairs *)population);
  host->release(host->context, FDET_MEMORY_HOST, population, sizeof(cpu_pairs));
}

static fdet_status flush(const cpu_population *population) {
  const cpu_pairs_job job = {.state = (const cpu_pairs *)population};
  const cpu_visit visit = visit_of(&job, job.state->kernels->flush, job.state->delay);
  return fdet_cpu_visit(&visit);
}

static void begin(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job job = {.state = (const cpu_pairs *)population};
  job.state->kernels->begin(&job, w, worker);
}

static void depart(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job job = {.state = (const cpu_pairs *)population};
  job.state->kernels->restart(&job, w, worker);
}

static void arrive(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job job = {.state = (const cpu_pairs *)population};
  job.state->kernels->arrive(&job, w, worker);
}

static const cpu_kind pairs_kind = {destroy, flush, begin, depart, arrive};

/* ---- Making one ---- */

static void declare_arrays(cpu_pairs *state) {
  cpu_population *population = &state->population;
  const int64_t row = state->ld * fdet_scalar_bytes(population->type), padding = (state->padded - state->n) * row;
  fdet_cpu_declare(population, fdet_round_up(sizeof(cpu_pairs_head), CACHE_LINE));
  fdet_cpu_place_section(population, FDET_SLATER_SIGN, offsetof(cpu_pairs_head, pfaffian.sign));
  fdet_cpu_place_section(population, FDET_SLATER_LOGABSDET, offsetof(cpu_pairs_head, pfaffian.logabsdet));
  fdet_cpu_place_section(population, FDET_SLATER_INFO, offsetof(cpu_pairs_head, pfaffian.info));
  state->matrix = fdet_cpu_declare_section(population, FDET_SLATER_MATRIX, row);
  fdet_cpu_declare(population, padding);
  state->dual = fdet_cpu_declare_section(population, FDET_SLATER_DUAL, row);
  fdet_cpu_declare(population, padding + 2 * state->delay * row);
  state->candidate = fdet_cpu_declare(population, row);
  state->own = fdet_cpu_declare(population, row);
  state->moved = fdet_cpu_declare(population, fdet_round_up(state->n * (int64_t)sizeof(int32_t), CACHE_LINE));
}

fdet_status fdet_cpu_create_pairs(fdet_device *device, fdet_state_setup *setup, fdet_population **handle) {
  cpu_device *cpu = (cpu_device *)device;
  const fdet_host *host = &cpu->runner.host;
  void *memory = NULL;
  fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, sizeof(cpu_pairs), &memory);
  if (status != FDET_OK) return status;
  if (!setup->delay) setup->delay = fdet_min(cpu_pairs_delay(setup->n), fdet_max(setup->n, 1));
  const fdet_type wide = fdet_double_of(setup->type);
  cpu_pairs *state = memory;
  *state = (cpu_pairs){.population = fdet_cpu_start_population(&cpu->runner, &pairs_kind, setup),
                       .kernels = fdet_cpu_pfaffian_kernels_for(cpu, setup->type),
                       .wide = fdet_cpu_pfaffian_kernels_for(cpu, wide),
                       .plain = cpu_kernels_for(cpu, setup->type),
                       .plain_wide = cpu_kernels_for(cpu, wide),
                       .rules = fdet_pairs_guard_rules(setup),
                       .n = setup->n,
                       .delay = setup->delay,
                       .block = -1};
  state->population.divisible = false;
  state->kernels->measure(state);
  declare_arrays(state);
  state->scratch = state->population.step_scratch = state->kernels->state_scratch(state, 0);
  status = fdet_cpu_fill_population(&state->population, setup);
  if (status == FDET_OK) *handle = memory;
  return status;
}

/* ---- Calls ---- */

fdet_status fdet_cpu_load_pairs(fdet_population *handle, const fdet_batch *a, const fdet_index *walkers,
                                fdet_reading reading) {
  const cpu_pairs_job job = {(cpu_pairs *)handle, .walkers = walkers, .values = a, .reading = reading};
  const cpu_visit visit = visit_of(&job, job.state->kernels->load, job.state->n / 2);
  fdet_cpu_find_last_entries(visit.population, walkers);
  return fdet_cpu_visit_watched(&visit);
}

typedef struct reading_job {
  const cpu_pairs *state;
  const fdet_contents *contents;
} reading_job;

static void copy_square(const cpu_pairs *state, int64_t w, int64_t offset, const fdet_batch *out) {
  if (!out || !state->n) return;
  const cpu_matrix to = cpu_matrix_at(out, w), from = cpu_pairs_square(state, cpu_pairs_at(state, w), offset);
  state->plain->copy(&to, &from);
}

static void read_walker(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_pairs *state = ((const reading_job *)argument)->state;
  const fdet_contents *contents = ((const reading_job *)argument)->contents;
  const cpu_pairs_head *head = cpu_pairs_at(state, w);
  if (contents->dual) state->kernels->flush(&(cpu_pairs_job){.state = state}, w, worker);
  copy_square(state, w, state->matrix, contents->matrix);
  copy_square(state, w, state->dual, contents->dual);
  cpu_determinant pfaffian = head->pfaffian;
  if (head->guard.noted == FDET_INFO_NOT_SKEW) pfaffian.info = FDET_INFO_NOT_SKEW;
  cpu_determinant_store(&contents->determinants, w, fdet_parts(state->population.type), &pfaffian);
  if (contents->pending) contents->pending[w] = head->pending;
  if (contents->inversions) contents->inversions[w] = head->guard.inversions;
}

fdet_status fdet_cpu_read_pairs(fdet_population *handle, const fdet_contents *contents) {
  const reading_job job = {(cpu_pairs *)handle, contents};
  const int64_t work = contents->matrix || contents->dual ? job.state->n * job.state->n : 0;
  return fdet_cpu_visit(&(cpu_visit){&job.state->population, .task = read_walker, .job = &job, .work = work});
}

fdet_status fdet_cpu_move_pairs(fdet_population *handle, const fdet_move *move) {
  cpu_pairs *state = (cpu_pairs *)handle;
  const cpu_pairs_job job = {state, .move = move};
  cpu_visit visit = visit_of(&job, state->kernels->move, 1);
  if (!move->before && !move->after) visit.work = state->n * (state->delay + move->values->rows);
  if (move->before && state->block >= 0) visit.scratch = state->kernels->state_scratch(state, state->block);
  const fdet_status status = fdet_cpu_visit(&visit);
  if (status == FDET_OK) state->block = -1;
  return status;
}

/* It takes all its memory first, so that a failure leaves the former proposal live. */
fdet_status fdet_cpu_propose_pairs(fdet_population *handle, const fdet_index *rows, const fdet_batch *values,
                                   const fdet_batch *ratio) {
  cpu_pairs *state = (cpu_pairs *)handle;
  cpu_runner *runner = state->population.runner;
  const int64_t k = rows->count, walkers = state->population.walkers;
  const int64_t each = fdet_round_up(k * (state->ld * fdet_scalar_bytes(values->type) + 4) + 1, CACHE_LINE);
  const cpu_pairs_job job = {state, rows, .values = values, .out = ratio};
  cpu_visit visit = visit_of(&job, state->kernels->propose_block, k);
  visit.scratch = state->kernels->state_scratch(state, k);
  fdet_status status = fdet_cpu_reserve_workspace(runner, walkers, visit.scratch);
  const size_t bytes = (size_t)(walkers * each);
  if (status == FDET_OK && bytes > state->stage_bytes) {
    void *stage = NULL;
    status = runner->host.acquire(runner->host.context, FDET_MEMORY_HOST, bytes, &stage);
    if (status != FDET_OK) return status;
    release_stage(state);
    state->stage = stage;
    state->stage_bytes = bytes;
  }
  if (status != FDET_OK) return status;
  state->block = k;
  state->staged_bytes = each;
  return fdet_cpu_visit_watched(&visit);
}

/* A walker that a sweep did not reach has accepted nothing. */
static void accept_nothing(const void *argument, int64_t w) {
  const cpu_pairs_job *job = argument;
  for (int64_t i = 0; i < job->state->n; i++) fdet_mask_set(job->sweep->accepted, w * job->state->n + i, false);
}

fdet_status fdet_cpu_sweep_pairs(fdet_population *handle, const fdet_sweep *sweep, const fdet_batch *crossings) {
  const cpu_pairs_job job = {(cpu_pairs *)handle, .values = crossings, .sweep = sweep};
  cpu_visit visit = visit_of(&job, job.state->kernels->sweep, job.state->n);
  visit.skipped = accept_nothing;
  return fdet_cpu_visit_watched(&visit);
}

fdet_status fdet_cpu_query_pairs(fdet_population *handle, const fdet_pairs_query *query) {
  const cpu_pairs_job job = {(cpu_pairs *)handle, .walkers = query->walkers, .query = query};
  cpu_visit visit = visit_of(&job, job.state->kernels->query, 0);
  visit.work = query->out->rows * job.state->n * (job.state->delay + (query->values ? query->out->columns : 0));
  return query->values && query->out->rows > 1 ? fdet_cpu_visit_watched(&visit) : fdet_cpu_visit(&visit);
}

fdet_status fdet_cpu_tabulate_pairs(fdet_population *handle, const fdet_batch *values, const fdet_batch *ratios) {
  const cpu_pairs_job job = {(cpu_pairs *)handle, .values = values, .out = ratios};
  cpu_visit visit = visit_of(&job, job.state->kernels->tabulate, job.state->delay + ratios->columns);
  visit.scratch = job.state->kernels->table_scratch(job.state, ratios->columns);
  return fdet_cpu_visit_watched(&visit);
}

fdet_status fdet_cpu_drift_pairs(fdet_population *handle, double *drift) {
  const cpu_pairs_job job = {(cpu_pairs *)handle, .drift = drift};
  const cpu_visit visit = visit_of(&job, job.state->kernels->drift, job.state->delay + 8);
  return fdet_cpu_visit(&visit);
}

fdet_status fdet_cpu_refresh_pairs(fdet_population *handle, double tolerance, const fdet_mask *mask) {
  const cpu_pairs_job job = {(cpu_pairs *)handle, .mask = mask, .tolerance = tolerance};
  const cpu_visit visit = visit_of(&job, job.state->kernels->refresh, job.state->n / 2);
  return fdet_cpu_visit_watched(&visit);
}
