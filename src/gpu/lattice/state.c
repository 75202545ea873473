/* A lattice as a population: its memory, and the steps of its kind. */
#include "gpu/lattice/state.h"
#include "gpu/lattice/faults.h"

/* ---- Work ---- */

fdet_lattice_work fdet_gpu_lattice_task(const fdet_lattice_state *state, fdet_lattice_task task) {
  const bool brief = task == FDET_TASK_COMMIT || task == FDET_TASK_FLUSH;
  return (fdet_lattice_work){.walkers = state->walkers,
                             .task = task,
                             .nearness = brief ? FDET_NOTHING_NEAR : state->nearness,
                             .count = state->walkers.count};
}

fdet_status fdet_gpu_lattice_work(const fdet_lattice_state *state, const fdet_lattice_work *work) {
  return fdet_launch_lattice_work(state->population.device->port, work, state->tuning.threads);
}

fdet_status fdet_gpu_store_orbitals(const fdet_lattice_state *state, const fdet_batch *orbitals) {
  fdet_port *port = state->population.device->port;
  if (state->walkers.paired) return fdet_launch_store_pairing(port, &state->walkers, orbitals);
  for (int b = 0; b < state->blocks.count; b++)
    FDET_TRY(fdet_launch_store_orbitals(port, &state->walkers, b, orbitals ? &orbitals[b] : NULL));
  return fdet_launch_find_references(port, &state->walkers, !orbitals, state->tuning.reference_threads);
}

/* ---- The kind ---- */

static fdet_lattice_state *lattice_of(fdet_population *population) { return (fdet_lattice_state *)population; }

static void destroy(fdet_population *population) {
  fdet_lattice_state *state = lattice_of(population);
  const fdet_host *host = population->device->host;
  fdet_gpu_release(population->device, &state->parameters);
  fdet_gpu_release(population->device, &state->jastrow);
  host->release(host->context, FDET_MEMORY_HOST, state, sizeof *state);
}

/* The host keeps no count that a graph could upset: each walker knows its pending pivots, and a commit judges its move
 * anew. */
static fdet_status admit(fdet_population *population, bool proposal_live) {
  (void)population;
  (void)proposal_live;
  return FDET_OK;
}

static fdet_status flush(fdet_population *population) {
  const fdet_lattice_work work = fdet_gpu_lattice_task(lattice_of(population), FDET_TASK_FLUSH);
  return fdet_gpu_lattice_work(lattice_of(population), &work);
}

static fdet_status prepare(fdet_population *population, int64_t members) {
  (void)population;
  (void)members;
  return FDET_OK;
}

static void recount(fdet_population *population) { lattice_of(population)->walkers.count = population->members; }

static int64_t packed_bytes(const fdet_lattice_state *state) { return fdet_round_up(state->walkers.modes, 4); }

static fdet_occupations packed_occupations(const fdet_lattice_state *state) {
  return (fdet_occupations){state->packed,       8, FDET_INTEGER, state->walkers.count, state->walkers.modes,
                            packed_bytes(state), 1};
}

static fdet_status rebuild(const fdet_lattice_state *state, fdet_lattice_task task, fdet_slots slots, int64_t count) {
  fdet_lattice_work work = fdet_gpu_lattice_task(state, task);
  work.slots = slots;
  work.count = count;
  work.occupied = packed_occupations(state);
  return fdet_gpu_lattice_work(state, &work);
}

static fdet_status depart(fdet_population *population, fdet_slots slots, int64_t count) {
  const fdet_lattice_state *state = lattice_of(population);
  const fdet_occupations occupied = packed_occupations(state);
  FDET_TRY(rebuild(state, FDET_TASK_DEPART, slots, count));
  return fdet_launch_lattice_read(population->device->port, &state->walkers,
                                  &(fdet_lattice_contents){.occupied = &occupied});
}

static fdet_status arrive(fdet_population *population, fdet_slots slots, int64_t count) {
  return rebuild(lattice_of(population), FDET_TASK_ARRIVE, slots, count);
}

static fdet_status start(fdet_population *population, const int32_t *sources) {
  fdet_lattice_work work = fdet_gpu_lattice_task(lattice_of(population), FDET_TASK_START);
  work.sources = sources;
  return fdet_gpu_lattice_work(lattice_of(population), &work);
}

static const fdet_gpu_kind lattice_kind = {destroy, admit, flush, prepare, recount, depart, arrive, start};

/* ---- Memory ---- */

static int64_t wide_bytes(const fdet_lattice_walkers *s) { return fdet_scalar_bytes(fdet_double_of(s->type)); }

static void plan_books(fdet_lattice_walkers *s, const fdet_blocks *blocks) {
  for (int b = 0; b < blocks->count; b++) {
    fdet_block_plan *plan = &s->blocks[b];
    plan->first_mode = blocks->first_mode[b];
    plan->columns = fdet_block_particles(blocks, b);
    plan->rows = fdet_block_modes(blocks, b) - plan->columns;
  }
  s->field_at = FDET_HEAD_BYTES + blocks->count * FDET_LEDGER_BYTES;
  s->slots_at = s->field_at + s->modes * (int32_t)sizeof(double);
  s->erased_at = s->slots_at + s->modes * (int32_t)sizeof(int16_t);
  s->books.bytes = fdet_round_up(s->erased_at + fdet_round_up(s->modes, s->paired ? FDET_SQUARE : 1), 16);
}

static void plan_skew_tableau(fdet_lattice_walkers *s) {
  s->blocks[0].v_stride = 2 * fdet_u_stride(wide_bytes(s), s->modes);
  s->table.bytes = fdet_skew_entries(s->modes) * wide_bytes(s);
  s->v.bytes = fdet_round_up(s->delay, FDET_LEAST_PANEL / 2) * s->blocks[0].v_stride * wide_bytes(s);
  s->v_used = (int32_t)s->v.bytes;
}

static void plan_tableaus(fdet_lattice_walkers *s, bool small) {
  const int64_t scalar = wide_bytes(s);
  const int32_t depth = (int32_t)fdet_max(s->delay, FDET_LEAST_PANEL);
  const int64_t core_depth = fdet_core_capacity(s->core_delay);
  int32_t table = 0, u = 0, v = 0;
  for (int b = 0; b < s->block_count; b++) {
    fdet_block_plan *plan = &s->blocks[b];
    plan->u_stride = fdet_u_stride(scalar, small ? FDET_SMALL_LINE : plan->rows);
    plan->v_stride = fdet_v_stride(scalar, small ? FDET_SMALL_LINE : plan->columns);
    plan->leading = (int32_t)fdet_gpu_leading(fdet_double_of(s->type), plan->columns);
    plan->table_at = table;
    plan->u_at = u;
    plan->v_at = v;
    table += plan->rows * plan->leading;
    u += depth * plan->u_stride;
    v += depth * plan->v_stride;
    s->v.bytes = fdet_max(s->v.bytes, fdet_max(v, core_depth * fdet_round_up(plan->columns, 16)) * scalar);
  }
  s->table.bytes = table * scalar;
  s->u.bytes = fdet_max(u, core_depth * core_depth) * scalar;
  s->u_used = u * (int32_t)scalar;
  s->v_used = v * (int32_t)scalar;
}

static void plan(fdet_lattice_state *state, const fdet_limits *limits) {
  fdet_lattice_walkers *s = &state->walkers;
  const bool small = state->tuning.is_small && s->core_delay <= FDET_LEAST_PANEL;
  plan_books(s, &state->blocks);
  if (s->paired)
    plan_skew_tableau(s);
  else
    plan_tableaus(s, small);
  state->nearness = FDET_PANELS_NEAR;
  while (fdet_lattice_scratch_bytes(s, state->nearness) > limits->scratch_bytes) state->nearness--;
  if (s->paired) return;
  if (small && state->nearness == FDET_PANELS_NEAR)
    state->hopping = FDET_WITH_PANELS;
  else if (fdet_core_walk_scratch_bytes(s) <= limits->scratch_bytes)
    state->hopping = FDET_WITH_CORES;
}

static void lay_out_parameters(void *argument, fdet_arena *arena, int64_t modes) {
  fdet_lattice_walkers *s = argument;
  const int64_t scalar = fdet_scalar_bytes(s->type), wide = wide_bytes(s);
  int32_t entries = 0, working = 0;
  for (int b = 0; b < s->block_count; b++) {
    fdet_block_plan *plan = &s->blocks[b];
    const int32_t rows = plan->rows + plan->columns;
    plan->orbitals_at = entries;
    plan->working_at = working;
    entries += rows * fdet_orbitals_leading(s, b);
    working += FDET_REFERENCE_DELAY * (fdet_u_stride(wide, rows) + fdet_v_stride(wide, plan->columns));
  }
  fdet_shared_parameters *p = &s->parameters;
  p->status = fdet_take(arena, 1, sizeof *p->status);
  p->orbitals = fdet_take(arena, entries, scalar);
  p->reference = fdet_take(arena, s->paired ? fdet_skew_entries(modes) : entries, wide);
  p->inverse = fdet_take(arena, s->paired ? 0 : entries, scalar);
  p->working = fdet_take(arena, s->paired ? 2 * modes : working, wide);
  p->ledgers = fdet_take(arena, s->block_count, FDET_LEDGER_BYTES);
  p->exponents = fdet_take_indices(arena, modes);
  p->column_exponents = fdet_take_indices(arena, modes);
  p->slots = fdet_take(arena, modes, sizeof *p->slots);
  p->modes = fdet_take(arena, modes, sizeof *p->modes);
  p->erased = fdet_take(arena, 2 * modes, sizeof *p->erased);
}

static fdet_arrays arrays_of(fdet_lattice_state *state) {
  fdet_lattice_walkers *s = &state->walkers;
  return (fdet_arrays){{
      {&state->packed, packed_bytes(state), FDET_GATHER_AND_PACK, FDET_LATTICE_OCCUPIED},
      {&s->info, sizeof(int32_t), FDET_GATHER_AND_PACK, FDET_LATTICE_INFO},
      {&s->books.data, s->books.bytes, .keeper = FDET_GATHER},
      {&s->table.data, s->table.bytes, .keeper = FDET_GATHER},
      {&s->u.data, .bytes = s->u.bytes},
      {&s->v.data, .bytes = s->v.bytes},
  }};
}

static fdet_status open_faults(fdet_device *device) {
  if (device->faults) return FDET_OK;
  void *memory = NULL;
  FDET_TRY(device->host->acquire(device->host->context, FDET_MEMORY_PINNED, sizeof *device->faults, &memory));
  device->faults = memory;
  *device->faults = (struct fdet_gpu_faults){0};
  return FDET_OK;
}

static fdet_status fill(fdet_lattice_state *state, fdet_device *device, const fdet_state_setup *setup) {
  fdet_lattice_walkers *s = &state->walkers;
  FDET_TRY(fdet_gpu_fill_population(&state->population, device, &lattice_kind, setup));
  FDET_TRY(open_faults(device));
  FDET_TRY(fdet_gpu_carve(device, &state->parameters, lay_out_parameters, s, s->modes));
  FDET_TRY(fdet_port_fill(device->port, state->parameters.data, 0, state->parameters.bytes));
  FDET_TRY(fdet_gpu_store_orbitals(state, NULL));
  return start(&state->population, NULL);
}

fdet_status fdet_gpu_create_lattice(fdet_device *device, fdet_state_setup *setup, const fdet_blocks *blocks,
                                    fdet_lattice_state **state) {
  const fdet_host *host = device->host;
  const fdet_lattice_tuning tuning = fdet_tuned_lattice(&device->port->limits, setup->type, blocks);
  const int64_t longest = fdet_min(fdet_max(setup->n, 1), blocks->paired ? tuning.panel_delay : FDET_DEEPEST_CORE);
  setup->delay = fdet_min(setup->delay ? setup->delay : tuning.delay, longest);
  int64_t most_particles = 0;
  for (int b = 0; b < blocks->count; b++) most_particles = fdet_max(most_particles, fdet_block_particles(blocks, b));
  void *memory = NULL;
  FDET_TRY(host->acquire(host->context, FDET_MEMORY_HOST, sizeof(fdet_lattice_state), &memory));
  fdet_lattice_state *self = memory;
  *self = (fdet_lattice_state){
      .blocks = *blocks,
      .walkers = {.type = setup->type,
                  .paired = blocks->paired,
                  .modes = (int32_t)setup->n,
                  .delay = (int32_t)fdet_min(setup->delay, tuning.panel_delay),
                  .core_delay = (int32_t)setup->delay,
                  .block_count = blocks->count,
                  .rules = fdet_tableau_rules_of(setup, fdet_double_of(setup->type), most_particles)},
      .tuning = tuning};
  plan(self, &device->port->limits);
  self->population.arrays = arrays_of(self);
  const fdet_status status = fill(self, device, setup);
  if (status)
    fdet_gpu_destroy(&self->population);
  else
    *state = self;
  return status;
}
