/* A sum of determinants as a population, and the drivers of its calls. */
#include <string.h>

#include "cpu/expansion/state.h"
#include "cpu/runtime/tables.h"
#include "cpu/runtime/watch.h"

static const cpu_sum_kernels *kernels_for(const cpu_device *device, fdet_type type);
CPU_DEFINE_CHOICE(kernels_for, cpu_sum_kernels, _expansion)

/* ---- The kind --------------------------------------------------------------------------------------------------- */

static size_t bytes_of(const fdet_expansion_plan *plan) {
  return sizeof(cpu_sum) + (size_t)plan->species * sizeof(cpu_species);
}

static void destroy(cpu_population *population) {
  const fdet_host *host = &population->runner->host;
  host->release(host->context, FDET_MEMORY_HOST, population, bytes_of(((cpu_sum *)population)->plan));
}

static fdet_status flush(const cpu_population *population) {
  (void)population;
  return FDET_OK;
}

/* A pack holds the orbitals alone. The walker that left and the one that arrives both start from those. */
static void forget(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  (void)worker;
  const cpu_sum *state = (const cpu_sum *)population;
  cpu_sum_record *record = cpu_sum_record_at(state, w);
  record->noted = fdet_noted_of(record->noted);
  for (int32_t s = 0; s < state->plan->species; s++) record->of[s].known = 0;
}

static void arrive(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  forget(population, w, worker);
  cpu_sum_record_at((const cpu_sum *)population, w)->inversions = 0;
}

static const cpu_kind sum_kind = {destroy, flush, forget, forget, arrive};

static int64_t declare(cpu_sum *state, int64_t count, int64_t bytes_each) {
  return fdet_cpu_declare(&state->population, fdet_round_up(count * bytes_each, CACHE_LINE));
}

static void declare_species(cpu_sum *state, cpu_species *own, int64_t scalar) {
  const fdet_species_plan *plan = own->plan;
  const int64_t n = plan->n, determinants = fdet_padded_count(plan->determinants);
  own->width = fdet_padded_count(plan->n);
  own->ld = own->width + plan->pitch;
  own->order = declare(state, n + plan->outer, sizeof(int32_t));
  own->lengths = declare(state, n, sizeof(double));
  own->line = declare(state, plan->orbitals, scalar);
  own->tableau = declare(state, n * own->ld, scalar);
  own->sizes = declare(state, n * own->width, scalar);
  own->slope = declare(state, n * plan->pitch, scalar);
  own->weights = declare(state, determinants, scalar);
  own->minors = declare(state, determinants, scalar);

  cpu_sum_extents *most = &state->most;
  most->n = fdet_max(most->n, own->width);
  most->ld = fdet_max(most->ld, own->ld);
  most->level = fdet_max(most->level, fdet_padded_count(fdet_highest_level(plan)));
  most->table = fdet_max(most->table, fdet_node_of_one(plan));
  most->determinants = fdet_max(most->determinants, determinants);
  most->packs = fdet_max(most->packs, fdet_max(2 * (int64_t)plan->nodes, own->first_minor + determinants));
}

static void declare_arrays(cpu_sum *state, int64_t scalar) {
  const fdet_expansion_plan *plan = state->plan;
  declare(state, 1, (int64_t)(sizeof(cpu_sum_record) + (size_t)plan->species * sizeof(cpu_books)));
  state->most.orbitals = fdet_padded_count(plan->most_orbitals);
  state->candidate = declare(state, plan->most_orbitals, scalar);
  const int64_t orbitals = declare(state, plan->scalars, scalar);
  fdet_cpu_place_section(&state->population, FDET_EXPANSION_ORBITALS, (size_t)orbitals);
  fdet_cpu_place_section(&state->population, FDET_EXPANSION_INFO, offsetof(cpu_sum_record, noted));
  int64_t minors = 0;
  for (int32_t s = 0; s < plan->species; s++) {
    state->of[s] =
        (cpu_species){.plan = &plan->of[s], .first_minor = minors, .orbitals = orbitals + plan->of[s].offset * scalar};
    declare_species(state, &state->of[s], scalar);
    minors += fdet_padded_count(plan->of[s].determinants);
  }
}

static fdet_status create(fdet_device *opened, const fdet_state_setup *setup, const fdet_expansion_plan *plan,
                          fdet_population **population) {
  cpu_device *device = (cpu_device *)opened;
  const fdet_host *host = &device->runner.host;
  void *memory = NULL;
  fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, bytes_of(plan), &memory);
  if (status != FDET_OK) return status;
  cpu_sum *state = memory;
  *state = (cpu_sum){.population = fdet_cpu_start_population(&device->runner, &sum_kind, setup),
                     .kernels = kernels_for(device, fdet_double_of(setup->type)),
                     .plan = plan,
                     .allowance = fdet_allowance(setup->tolerance)};
  state->population.divisible = false;
  declare_arrays(state, fdet_scalar_bytes(fdet_double_of(setup->type)));
  state->scratch = state->kernels->scratch(&state->most);
  status = fdet_cpu_fill_population(&state->population, setup);
  if (status == FDET_OK) *population = memory;
  return status;
}

/* ---- Calls ------------------------------------------------------------------------------------------------------ */

static int64_t work_of_row(const cpu_sum *state, int32_t s) { return state->of[s].plan->n * state->of[s].ld; }

static fdet_status visit(const cpu_sum_job *job, cpu_task *task, int64_t work) {
  return fdet_cpu_visit(
      &(cpu_visit){&job->state->population, job->walkers, task, job, work, job->state->scratch, NULL});
}

/* Of one walker, roughly. */
static int64_t work_to_settle(const cpu_sum *state, const cpu_sum_record *record, int32_t s, int32_t lacking) {
  const fdet_species_plan *plan = state->of[s].plan;
  const int32_t known = record->of[s].known;
  return 16 * ((int64_t)plan->nodes + plan->determinants) + 1024 * (int64_t)plan->far_count +
         (known & FDET_HAS_TABLEAU ? 0 : plan->n * work_of_row(state, s)) +
         (lacking & FDET_HAS_WEIGHTS ? 2 * (int64_t)state->plan->terms : 0);
}

/* Gives every walker the slope of one species or, with the minors too, of all. Those that lack any go in groups. */
static fdet_status settle(const cpu_sum *state, int32_t species) {
  const cpu_population *population = &state->population;
  cpu_runner *runner = population->runner;
  /* How many walkers are stale must not decide whether a call allocates. */
  const fdet_status status = fdet_cpu_reserve_workspace(runner, population->walkers, state->scratch);
  if (status != FDET_OK) return status;
  const bool all = species == FDET_EVERY_SPECIES;
  const int32_t wanted = FDET_HAS_SLOPE | FDET_HAS_WEIGHTS | (all ? FDET_HAS_MINORS : 0);
  int32_t *stale = population->places + population->capacity;
  cpu_sum_job job = {.state = state, .species = species, .stale = stale};
  int64_t work = 0;
  for (int32_t w = 0; w < population->walkers; w++) {
    const cpu_sum_record *record = cpu_sum_record_at(state, w);
    const int64_t before = work;
    for (int32_t s = all ? 0 : species; s < (all ? state->plan->species : species + 1); s++) {
      const int32_t lacking = wanted & ~record->of[s].known;
      if (lacking) work += work_to_settle(state, record, s, lacking);
    }
    if (work > before) stale[job.count++] = w;
  }
  if (!job.count) return FDET_OK;
  job.each = fdet_min(state->kernels->lanes, (job.count + runner->threads - 1) / runner->threads);
  const int64_t items = (job.count + job.each - 1) / job.each;
  const cpu_plan plan = {items, work / items, state->scratch, false};
  if (!fdet_cpu_is_watched(runner, &plan)) return fdet_cpu_run(runner, &plan, state->kernels->settle, &job);
  return fdet_cpu_run_undoable(runner, &plan, state->kernels->settle, &job, &(cpu_undo){0});
}

static fdet_status copy(const cpu_sum_job *job, cpu_task *task) {
  const int64_t work = job->view->rows * job->view->columns;
  return fdet_cpu_visit(&(cpu_visit){&job->state->population, job->walkers, task, job, work, 0, NULL});
}

static fdet_status load(fdet_population *population, int32_t species, const fdet_batch *from,
                        const fdet_index *walkers) {
  const cpu_sum *state = (cpu_sum *)population;
  fdet_cpu_find_last_entries(&state->population, walkers);
  return copy(&(cpu_sum_job){.state = state, .species = species, .walkers = walkers, .view = from},
              state->kernels->load);
}

static fdet_status orbitals(fdet_population *population, int32_t species, const fdet_batch *out) {
  const cpu_sum *state = (cpu_sum *)population;
  return copy(&(cpu_sum_job){.state = state, .species = species, .view = out}, state->kernels->orbitals);
}

static fdet_status move(fdet_population *population, const fdet_expansion_move *given) {
  const cpu_sum *state = (cpu_sum *)population;
  const fdet_expansion_query *offer = &given->offer;
  const fdet_status status = fdet_needs_ratio(given) ? settle(state, offer->species) : FDET_OK;
  if (status != FDET_OK) return status;
  const cpu_sum_job job = {.state = state, .species = offer->species, .query = offer, .commit = given->commit};
  return visit(&job, state->kernels->move, 3 * work_of_row(state, offer->species));
}

static fdet_status query(fdet_population *population, const fdet_expansion_query *given) {
  const cpu_sum *state = (cpu_sum *)population;
  const fdet_status status = settle(state, given->species);
  if (status != FDET_OK) return status;
  const int64_t work = given->out->rows * work_of_row(state, given->species) +
                       (given->values ? given->values->rows * given->values->columns : 0);
  return visit(&(cpu_sum_job){.state = state, .walkers = given->walkers, .query = given}, state->kernels->query, work);
}

static fdet_status evaluate(fdet_population *population, const fdet_determinants *psi, const fdet_batch *derivatives) {
  const cpu_sum *state = (cpu_sum *)population;
  const fdet_status status = settle(state, FDET_EVERY_SPECIES);
  if (status != FDET_OK) return status;
  const int64_t work = state->most.n * state->plan->scalars + (derivatives ? 8 * derivatives->columns : 0);
  return visit(&(cpu_sum_job){.state = state, .psi = psi, .view = derivatives}, state->kernels->evaluate, work);
}

static fdet_status inversions(fdet_population *population, int32_t *counts) {
  const cpu_sum *state = (cpu_sum *)population;
  for (int64_t w = 0; w < state->population.walkers; w++) counts[w] = cpu_sum_record_at(state, w)->inversions;
  return FDET_OK;
}

const struct fdet_expansion_operations fdet_cpu_expansion_operations = {create, load,     orbitals,  move,
                                                                        query,  evaluate, inversions};
