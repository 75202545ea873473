/* The schedules of a lattice's calls. */
#include "gpu/blas/blas.h"
#include "gpu/lattice/faults.h"
#include "gpu/lattice/state.h"

static fdet_port *port_of(const fdet_lattice_state *state) { return state->population.device->port; }

static fdet_lattice_inspection inspection_of(const fdet_lattice_state *state) {
  return (fdet_lattice_inspection){.blocks = state->blocks,
                                   .status = state->walkers.parameters.status,
                                   .fault = &state->population.device->faults->earlier};
}

/* ---- Loading ---- */

static fdet_status await_inspection(const fdet_lattice_state *state, fdet_lattice_inspection *inspection) {
  const fdet_device *device = state->population.device;
  inspection->awaited = true;
  inspection->fault = &device->faults->awaited;
  inspection->fault->cause = FDET_NO_FAULT;
  FDET_TRY(fdet_launch_lattice_inspection(device->port, inspection));
  FDET_TRY(fdet_port_synchronize(device->port));
  return fdet_report_fault(device->host->fail, "", inspection->fault);
}

static fdet_status inspect_contents(fdet_lattice_state *state, const fdet_lattice_contents *contents) {
  fdet_lattice_inspection inspection = inspection_of(state);
  inspection.loads = true;
  inspection.has_orbitals = contents->orbitals != NULL;
  for (int b = 0; b < state->blocks.count && contents->orbitals; b++) inspection.orbitals[b] = contents->orbitals[b];
  if (contents->jastrow) inspection.jastrow = *contents->jastrow;
  if (contents->occupied) inspection.occupied = *contents->occupied;
  if (!contents->occupied || contents->occupied->count == state->walkers.count)
    return fdet_launch_lattice_inspection(port_of(state), &inspection);
  FDET_TRY(await_inspection(state, &inspection));
  return fdet_gpu_resize(&state->population, contents->occupied->count);
}

static fdet_status load(fdet_lattice_state *state, const fdet_lattice_contents *contents) {
  const size_t bytes = (size_t)fdet_jastrow_bytes(state->walkers.modes);
  if (contents->jastrow) FDET_TRY(fdet_gpu_grow(state->population.device, &state->jastrow, bytes));
  FDET_TRY(inspect_contents(state, contents));
  if (contents->jastrow)
    FDET_TRY(fdet_launch_store_jastrow(port_of(state), state->walkers.parameters.status, contents->jastrow,
                                       (double *)state->jastrow.data));
  if (contents->orbitals) FDET_TRY(fdet_gpu_store_orbitals(state, contents->orbitals));
  fdet_lattice_work work = fdet_gpu_lattice_task(state, FDET_TASK_LOAD);
  if (contents->occupied) work.occupied = *contents->occupied;
  return fdet_gpu_lattice_work(state, &work);
}

/* ---- Reading ---- */

static void lay_out_shares(void *plan, fdet_arena *arena, int64_t count) {
  fdet_batch *shares = plan;
  *shares = fdet_take_padded(arena, shares->type, count, shares->rows, shares->columns);
}

/* The tableau gives the reference's rows in terms of a walker's. So the walker's inverse is the reference's, times
 * those shares. */
static fdet_status read_derivatives(const fdet_lattice_state *state, int32_t block, const fdet_batch *out) {
  fdet_device *device = state->population.device;
  const fdet_lattice_walkers *s = &state->walkers;
  if (s->paired) return fdet_launch_paired_derivatives(device->port, s, out);
  fdet_batch inverse = fdet_block_matrix(s, block, s->parameters.inverse);
  fdet_batch shares = {.type = s->type, .rows = inverse.columns, .columns = inverse.rows};
  inverse.rows = inverse.columns;
  if (inverse.rows == 0) return FDET_OK;
  int64_t chunk = 0;
  FDET_TRY(fdet_gpu_plan_chunks(device, lay_out_shares, &shares, s->count, &chunk));
  for (int64_t first = 0; first < s->count; first += chunk) {
    inverse.count = fdet_min(chunk, s->count - first);
    fdet_gpu_carve_chunk(device, lay_out_shares, &shares, inverse.count);
    FDET_TRY(fdet_launch_lattice_shares(device->port, s, block, first, &shares));
    FDET_TRY(fdet_gpu_multiply(device, 1, fdet_transposed(shares), fdet_transposed(inverse), 0,
                               fdet_gpu_slice(*out, first, inverse.count)));
  }
  return FDET_OK;
}

static fdet_status read(fdet_lattice_state *state, const fdet_lattice_contents *contents) {
  const fdet_lattice_walkers *s = &state->walkers;
  for (int b = 0; b < s->block_count; b++) {
    const fdet_batch orbitals = fdet_block_matrix(s, b, s->parameters.orbitals);
    if (contents->orbitals && orbitals.columns > 0)
      FDET_TRY(fdet_gpu_copy(state->population.device, orbitals, contents->orbitals[b]));
    if (contents->derivatives && s->count > 0) FDET_TRY(read_derivatives(state, b, &contents->derivatives[b]));
  }
  if (contents->jastrow) FDET_TRY(fdet_launch_read_jastrow(port_of(state), s->parameters.status, contents->jastrow));
  const fdet_determinants *amplitudes = &contents->amplitudes;
  const bool wanted =
      contents->occupied || contents->inversions || amplitudes->sign || amplitudes->logabsdet || amplitudes->info;
  return wanted ? fdet_launch_lattice_read(port_of(state), s, contents) : FDET_OK;
}

/* ---- Moves ---- */

static fdet_status inspect_moves(const fdet_lattice_state *state, const fdet_moves *moves, const fdet_index *choices) {
  fdet_lattice_inspection inspection = inspection_of(state);
  inspection.moves = *moves;
  if (choices && choices->data) {
    inspection.choices = *choices;
    inspection.choosers = state->walkers.count;
  }
  return fdet_launch_lattice_inspection(port_of(state), &inspection);
}

/* The slowest walker sets the time. So one that the guard stops is mended, and gets a second turn. */
static fdet_status walk_with_cores(const fdet_lattice_state *state, fdet_lattice_work work) {
  FDET_TRY(fdet_launch_core_walk(port_of(state), &work, state->tuning.core_threads));
  work.resumes = true;
  work.task = FDET_TASK_MEND;
  FDET_TRY(fdet_gpu_lattice_work(state, &work));
  return fdet_launch_core_walk(port_of(state), &work, state->tuning.core_threads);
}

static fdet_status walk(fdet_lattice_state *state, const fdet_walk *steps) {
  FDET_TRY(inspect_moves(state, steps->moves, steps->choices));
  fdet_lattice_work work = fdet_gpu_lattice_task(state, FDET_TASK_WALK);
  work.moves = *steps->moves;
  work.choices = *steps->choices;
  work.thresholds = *steps->thresholds;
  work.power = steps->power;
  work.accepted = steps->accepted;
  work.applied = steps->applied;
  const bool hops = steps->moves->pairs == 1 && steps->choices->count >= state->tuning.fewest_steps;
  const fdet_hopping hopping = hops ? state->hopping : FDET_NO_HOPPING;
  if (hopping == FDET_WITH_PANELS) FDET_TRY(fdet_launch_panel_walk(port_of(state), &work));
  if (hopping == FDET_WITH_CORES) FDET_TRY(walk_with_cores(state, work));
  work.resumes = hopping != FDET_NO_HOPPING;
  return fdet_gpu_lattice_work(state, &work);
}

static fdet_status ratios(fdet_lattice_state *state, const fdet_moves *moves, const fdet_batch *out) {
  FDET_TRY(inspect_moves(state, moves, NULL));
  return fdet_launch_lattice_ratios(port_of(state), &state->walkers, moves, out, false);
}

static fdet_status propose(fdet_lattice_state *state, const fdet_moves *moves, const fdet_batch *out) {
  FDET_TRY(inspect_moves(state, moves, NULL));
  return fdet_launch_lattice_ratios(port_of(state), &state->walkers, moves, out, true);
}

static fdet_status accept(fdet_lattice_state *state, const fdet_mask *mask, const fdet_mask *committed) {
  fdet_lattice_work work = fdet_gpu_lattice_task(state, FDET_TASK_COMMIT);
  if (mask) work.mask = *mask;
  if (committed) work.committed = *committed;
  return fdet_gpu_lattice_work(state, &work);
}

const fdet_lattice_operations fdet_gpu_lattice_operations = {.create = fdet_gpu_create_lattice,
                                                             .load = load,
                                                             .read = read,
                                                             .walk = walk,
                                                             .ratios = ratios,
                                                             .propose = propose,
                                                             .accept = accept,
                                                             .check = fdet_gpu_report_fault};
