/* A Slater state as a population: its arrays, and the steps of its kind. */
#include "cpu/slater/state.h"

#include <string.h>

#include "cpu/slater/tend.h"

static void declare_arrays(cpu_state *state) {
  cpu_population *population = &state->population;
  const int64_t scalar = fdet_scalar_bytes(state->type), span = state->kernels->span, cached = CACHE_LINE / scalar;
  state->width = fdet_round_up(state->n, span);
  /* Rows a multiple of 16 cache lines apart would crowd into few sets. A long delay leaves room to pad them. */
  state->ld = state->width + (state->width % (16 * cached) == 0 && state->delay >= cached ? cached : 0);

  const int64_t head = (int64_t)sizeof(cpu_record) + state->delay * (int64_t)sizeof(int32_t);
  fdet_cpu_declare(population, fdet_round_up(head, CACHE_LINE));
  fdet_cpu_place_section(population, FDET_SLATER_SIGN, offsetof(cpu_record, determinant.sign));
  fdet_cpu_place_section(population, FDET_SLATER_LOGABSDET, offsetof(cpu_record, determinant.logabsdet));
  fdet_cpu_place_section(population, FDET_SLATER_INFO, offsetof(cpu_record, determinant.info));
  const int64_t pitch = state->ld * scalar;
  state->places = offsetof(cpu_record, rows);
  state->candidate = fdet_cpu_declare(population, fdet_round_up(state->width * scalar, CACHE_LINE));
  state->run = fdet_cpu_declare(population, state->run_rows * pitch);
  if (state->borrowed) {
    state->matrix = fdet_cpu_declare(population, state->delay * pitch);
    state->dual = fdet_cpu_declare(population, state->delay * pitch);
    state->places = fdet_cpu_declare(population, state->delay * (int64_t)sizeof(int32_t));
    return;
  }
  state->matrix = fdet_cpu_declare_section(population, FDET_SLATER_MATRIX, pitch);
  state->dual = fdet_cpu_declare_section(population, FDET_SLATER_DUAL, pitch);
}

void fdet_cpu_discard_window(const cpu_state *state, cpu_record *record) {
  const int64_t scalar = fdet_scalar_bytes(state->type);
  char *padding = (char *)record + state->dual + state->n * scalar;
  for (int64_t i = 0; state->width > state->n && i < state->n; i++)
    memset(padding + i * state->ld * scalar, 0, (size_t)((state->width - state->n) * scalar));
  cpu_forget_window(record);
}

void fdet_cpu_adopt(const cpu_state *state, int64_t w, const cpu_worker *worker) {
  cpu_record *record = cpu_record_at(state, w);
  const int32_t info = record->determinant.info;
  record->guard = (fdet_guard){.noted = fdet_is_regular(info) ? info : 0};
  if (fdet_is_broken(info)) state->kernels->break_matrix(state, w, &record->determinant);
  fdet_cpu_tend(state, w, FDET_RESTART, worker);
}

/* ---- The steps of the kind ---- */

static void destroy(cpu_population *population) {
  cpu_state *state = (cpu_state *)population;
  const fdet_host *host = &population->runner->host;
  host->release(host->context, FDET_MEMORY_HOST, state->stage.memory, state->stage.bytes);
  host->release(host->context, FDET_MEMORY_HOST, state, sizeof *state);
}

static fdet_status flush(const cpu_population *population) { return fdet_cpu_flush((const cpu_state *)population); }

static void set_identity(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  (void)worker;
  const cpu_state *state = (const cpu_state *)population;
  cpu_record *record = cpu_record_at(state, w);
  record->determinant.sign[0] = 1;
  for (int64_t i = 0; i < 2 * state->n; i++) { /* the dual's rows follow the matrix's */
    void *diagonal = (char *)record + state->matrix + (i * state->ld + i % state->n) * fdet_scalar_bytes(state->type);
    if (fdet_is_single(state->type)) {
      *(float *)diagonal = 1;
    } else {
      *(double *)diagonal = 1;
    }
  }
}

static void depart(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  fdet_cpu_tend((const cpu_state *)population, w, FDET_RESTART, worker);
}

static void arrive(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  const cpu_state *state = (const cpu_state *)population;
  cpu_record *record = cpu_record_at(state, w);
  if (!fdet_is_complex(state->type)) record->determinant.sign[1] = 0;
  record->determinant.pending = 0;
  fdet_cpu_discard_window(state, record);
  fdet_cpu_adopt(state, w, worker);
}

static const cpu_kind slater_kind = {destroy, flush, set_identity, depart, arrive};

/* ---- Making one ---- */

/* Sets the delay if the caller has not. Returns the rows that a sweep decides together, which follow from n and the
 * delay alone, so that a restored run repeats. */
static int64_t choose_delay(fdet_state_setup *setup, int64_t span) {
  const cpu_blocking *blocking = cpu_blocking_for(setup->n);
  const int64_t bytes = setup->n * setup->n * fdet_scalar_bytes(setup->type);
  const int64_t delayed = setup->n > TWO_VECTOR_ORDER ? fdet_max(blocking->delay, 2 * span) : blocking->delay;
  const bool throng = (double)(setup->walkers * setup->determinants) * (double)bytes > UNCACHED_BYTES;
  const bool small = bytes <= UNDELAYED_BYTES && setup->n * fdet_scalar_bytes(setup->type) <= UNDELAYED_ROW_BYTES;
  if (setup->delay == 0) setup->delay = small && (!throng || bytes <= UNDELAYED_THRONG_BYTES) ? 1 : delayed;
  return setup->delay == delayed || (setup->delay == 1 && small) ? blocking->sweep : setup->delay;
}

static fdet_status create(fdet_device *opened, fdet_state_setup *setup, fdet_slater_state **handle) {
  cpu_device *device = (cpu_device *)opened;
  const fdet_host *host = &device->runner.host;
  void *memory = NULL;
  fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, sizeof(cpu_state), &memory);
  if (status != FDET_OK) return status;

  const cpu_kernels *kernels = cpu_kernels_for(device, setup->type);
  const int64_t sweep_rows = choose_delay(setup, kernels->span);
  cpu_state *state = memory;
  *state = (cpu_state){
      .population = fdet_cpu_start_population(&device->runner, &slater_kind, setup),
      .kernels = kernels,
      .in_double = cpu_kernels_for(device, fdet_double_of(setup->type)),
      .rules = fdet_guard_rules_of(setup),
      .type = setup->type,
      .n = setup->n,
      .delay = setup->delay,
      .run_rows = cpu_run_rows(setup->delay),
      .sweep_rows = sweep_rows,
      .borrowed = setup->borrowed,
  };
  state->window_limit = cpu_window_limit(fdet_guard_leeway(&state->rules));
  declare_arrays(state);
  state->rows_ahead =
      fdet_max(BYTES_AHEAD / fdet_max(state->width * fdet_scalar_bytes(state->type), SHORT_ROW_BYTES), VISITS_AHEAD);
  if (setup->borrowed) {
    state->scratch = kernels->flush_scratch(state);
    status = fdet_cpu_reserve_workspace(&device->runner, setup->capacity * setup->determinants, state->scratch);
  } else {
    state->scratch = kernels->state_scratch(state, state->delay, false);
    state->guard_scratch = state->population.step_scratch = fdet_cpu_guard_scratch(state);
  }
  if (status != FDET_OK) {
    destroy(&state->population);
    return status;
  }
  status = fdet_cpu_fill_population(&state->population, setup);
  if (status == FDET_OK) *handle = memory;
  return status;
}

static fdet_status bind(fdet_slater_state *handle, const fdet_batch *duals) {
  cpu_state *state = (cpu_state *)handle;

  state->duals = *duals;
  state->population.walkers = duals->count / state->population.share;
  for (int64_t w = 0; w < duals->count; w++) {
    cpu_record *record = cpu_record_at(state, w);
    *record = (cpu_record){0};
    int32_t *places = (int32_t *)((char *)record + state->places);
    for (int32_t slot = 0; slot < state->delay; slot++) places[slot] = slot;
  }
  return FDET_OK;
}

void fdet_cpu_slater_life_operations(fdet_slater_operations *operations) {
  operations->create = create;
  operations->bind = bind;
}
