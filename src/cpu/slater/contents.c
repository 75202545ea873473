/* Loading a Slater state, reading it back, and measuring and mending its drift. */
#include "cpu/slater/tend.h"

/* A call that the kernels do not see. `common` comes first, so that a task can find the rest from it. */
typedef struct upkeep_job {
  cpu_state_job common;
  const fdet_contents *contents;
  const fdet_mask *mask;
  double tolerance, *drift;
} upkeep_job;

static const cpu_kernels *inverter_of(const cpu_state *state) {
  return state->rules.inverts_in_single ? state->kernels : state->in_double;
}

static int64_t invert_scratch(const cpu_state *state) {
  const int32_t threads = state->n >= ORDER_TO_DIVIDE ? state->population.runner->threads : 1;
  return fdet_max(inverter_of(state)->invert_scratch(state->n, threads), state->guard_scratch);
}

static void invert_afresh(const cpu_state *state, int64_t w, const cpu_worker *worker) {
  cpu_record *record = cpu_record_at(state, w);
  const cpu_matrix matrix = cpu_square_at(state, record, state->matrix);
  const cpu_matrix inverse = cpu_transposed(cpu_square_at(state, record, state->dual));
  fdet_cpu_discard_window(state, record);
  record->determinant = inverter_of(state)->invert(&matrix, &inverse, worker);
  fdet_cpu_tend(state, w, FDET_JUDGE, worker);
}

static cpu_determinant given_determinant(const fdet_determinants *given, int64_t e, int64_t parts) {
  return (cpu_determinant){
      {given->sign[e * parts], parts == 2 ? given->sign[e * parts + 1] : 0}, given->logabsdet[e], 0, 0};
}

/* The determinant that goes with a caller's inverse. A singular matrix has no finite one. */
static cpu_determinant vet(const cpu_state *state, cpu_record *record, cpu_determinant determinant) {
  const cpu_matrix matrix = cpu_square_at(state, record, state->matrix),
                   dual = cpu_square_at(state, record, state->dual);
  if (!state->kernels->is_finite(&matrix)) return cpu_broken_determinant(FDET_INFO_NOT_FINITE);
  if (determinant.info) return determinant;
  if (determinant.sign[0] == 0 && determinant.sign[1] == 0) return cpu_broken_determinant((int32_t)state->n);
  const bool finite = isfinite(determinant.sign[0]) && isfinite(determinant.sign[1]) && isfinite(determinant.logabsdet);
  return finite && state->kernels->is_finite(&dual) ? determinant : cpu_broken_determinant(FDET_INFO_NOT_FINITE);
}

static void load_one(const void *argument, int64_t e, const cpu_worker *worker) {
  const upkeep_job *job = argument;
  const cpu_state *state = job->common.state;
  const fdet_contents *contents = job->contents;
  const int64_t w = cpu_listed_member(&state->population, contents->walkers, e);
  if (!fdet_cpu_is_last_entry(&state->population, contents->walkers, e)) return;

  cpu_record *record = cpu_record_at(state, w);
  const cpu_matrix matrix = cpu_square_at(state, record, state->matrix), from = cpu_matrix_at(contents->matrix, e);
  state->kernels->copy(&matrix, &from);
  record->guard = (fdet_guard){0};
  if (!contents->dual) {
    invert_afresh(state, w, worker);
    return;
  }
  const cpu_matrix dual = cpu_square_at(state, record, state->dual), given = cpu_matrix_at(contents->dual, e);
  fdet_cpu_discard_window(state, record);
  state->kernels->copy(&dual, &given);
  record->determinant = contents->determinants.sign
                            ? given_determinant(&contents->determinants, e, fdet_parts(state->type))
                            : inverter_of(state)->invert(&matrix, NULL, worker);
  record->determinant = vet(state, record, record->determinant);
  fdet_cpu_adopt(state, w, worker);
}

static fdet_status load(fdet_slater_state *handle, const fdet_contents *contents) {
  const cpu_state *state = (cpu_state *)handle;
  const fdet_index *walkers = contents->walkers;
  fdet_cpu_find_last_entries(&state->population, walkers);
  const int64_t n = state->n;
  const bool complete = contents->dual && contents->determinants.sign;
  const upkeep_job job = {{.state = state, .walkers = walkers}, .contents = contents};
  const int64_t work = n * n * (complete ? 8 : n + 16);
  return fdet_cpu_run_state_watched(&job.common, load_one, work, invert_scratch(state));
}

static void read_square(const cpu_state *state, cpu_record *record, int64_t offset, const fdet_batch *out, int64_t e) {
  if (!out) return;
  const cpu_matrix to = cpu_matrix_at(out, e);
  const cpu_matrix from = state->borrowed ? cpu_matrix_at(&state->duals, e) : cpu_square_at(state, record, offset);
  state->kernels->copy(&to, &from);
}

static void read_one(const void *argument, int64_t e, const cpu_worker *worker) {
  (void)worker;
  const upkeep_job *job = argument;
  const cpu_state *state = job->common.state;
  const fdet_contents *contents = job->contents;
  cpu_record *record = cpu_record_at(state, e);
  read_square(state, record, state->matrix, contents->matrix, e);
  read_square(state, record, state->dual, contents->dual, e);
  cpu_determinant_store(&contents->determinants, e, fdet_parts(state->type), &record->determinant);
  if (contents->pending) contents->pending[e] = record->moved;
  if (contents->inversions) contents->inversions[e] = record->guard.inversions;
}

static fdet_status read_contents(fdet_slater_state *handle, const fdet_contents *contents) {
  const cpu_state *state = (cpu_state *)handle;
  const fdet_status status = contents->dual ? fdet_cpu_flush(state) : FDET_OK;
  if (status != FDET_OK) return status;
  const upkeep_job job = {{.state = state}, .contents = contents};
  return fdet_cpu_run_state(&job.common, read_one, contents->matrix || contents->dual ? state->n * state->n : 0, 0);
}

/* ---- Drift ------------------------------------------------------------------------------------------------------ */

static void measure_one(const void *argument, int64_t w, const cpu_worker *worker) {
  const upkeep_job *job = argument;
  job->drift[w] = job->common.state->kernels->drift(job->common.state, w, worker);
}

static fdet_status measure_drift(fdet_slater_state *handle, double *drift) {
  const cpu_state *state = (cpu_state *)handle;
  const upkeep_job job = {{.state = state}, .drift = drift};
  return fdet_cpu_run_state(&job.common, measure_one, state->n * state->n * (state->delay + 8), state->scratch);
}

static void refresh_one(const void *argument, int64_t w, const cpu_worker *worker) {
  const upkeep_job *job = argument;
  const cpu_state *state = job->common.state;
  cpu_record *record = cpu_record_at(state, w);
  if (!fdet_mask_at(job->mask, cpu_walker_of(&state->population, w))) {
    state->kernels->flush(&job->common, w, worker);
  } else if (job->tolerance == 0 || !(state->kernels->drift(state, w, worker) <= job->tolerance)) {
    if (job->tolerance == 0) record->guard.noted = 0;
    fdet_guard_count_inversion(&record->guard);
    invert_afresh(state, w, worker);
  }
}

static fdet_status refresh(fdet_slater_state *handle, double tolerance, const fdet_mask *mask) {
  const cpu_state *state = (cpu_state *)handle;
  const int64_t n = state->n, scratch = fdet_max(state->scratch, invert_scratch(state));
  const upkeep_job job = {
      {.state = state, .groups = cpu_count_members(&state->population, NULL)}, .mask = mask, .tolerance = tolerance};
  return fdet_cpu_run_state_watched(&job.common, refresh_one, n * n * (n + 16), scratch);
}

void fdet_cpu_slater_content_operations(fdet_slater_operations *operations) {
  operations->load = load;
  operations->read = read_contents;
  operations->drift = measure_drift;
  operations->refresh = refresh;
}
