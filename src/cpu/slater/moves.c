/* Moves and ratios on a Slater state: each plans the work and scratch of its kernel. */
#include <string.h>

#include "cpu/slater/state.h"

/* What committing the live proposal needs, at most. */
static int64_t commit_scratch(const cpu_state *state) {
  const cpu_stage *stage = &state->stage;
  const int64_t lines = fdet_max(stage->lines, state->delay);
  const int64_t scratch = stage->live ? state->kernels->state_scratch(state, lines, stage->columns) : state->scratch;
  return fdet_max(scratch, state->guard_scratch);
}

/* A thread takes a long stretch of a throng, so that it can look ahead. `work` and `scratch` are those of one matrix.
 */
static inline fdet_status run_in_groups(cpu_state_job *job, cpu_task *task, int64_t work, int64_t scratch) {
  const cpu_state *state = job->state;
  const cpu_population *population = &state->population;
  const int64_t members = cpu_count_members(population, job->walkers), threads = population->runner->threads;
  if (members == 0) return FDET_OK;
  job->thronged = !job->walkers && members > threads * VISITS_AHEAD &&
                  members * state->n * state->n * fdet_scalar_bytes(state->type) > threads * THRONG_BYTES;
  job->groups = threads == 1 ? 1 : !job->thronged ? members : threads * (members / threads / GROUP_MEMBERS + 1);
  const cpu_plan plan = {job->groups, threads == 1 ? work : work * (members / job->groups), scratch,
                         population->divisible};
  return fdet_cpu_run_short(population->runner, &plan, task, job);
}

fdet_status fdet_cpu_flush(const cpu_state *state) {
  const int64_t work = state->delay > 1 ? state->n * state->n * state->delay : 0;
  return run_in_groups(&(cpu_state_job){.state = state}, state->kernels->flush, work, state->scratch);
}

static fdet_status query(fdet_slater_state *handle, const fdet_query *asked);

/* A move's share of the flushes counts as its work: any walker may need one now. */
static fdet_status move(fdet_slater_state *handle, const fdet_move *steps) {
  cpu_state *state = (cpu_state *)handle;
  const int64_t lines = steps->before && state->stage.live ? state->stage.lines : 1;
  cpu_state_job job = {.state = state, .move = steps};
  const fdet_status status =
      run_in_groups(&job, state->kernels->move, 2 * state->n * state->n * lines, commit_scratch(state));
  if (status == FDET_OK && steps->values) state->stage.live = false;
  return status == FDET_OK && steps->then ? query(handle, steps->then) : status;
}

static cpu_stage lay_out_stage(const cpu_state *state, int64_t lines, bool columns) {
  cpu_stage stage = state->stage;
  stage.live = true;
  stage.lines = lines;
  stage.columns = columns;
  stage.direct = columns || lines > state->delay || state->delay == 1;
  const int64_t scalar = fdet_scalar_bytes(state->type);
  stage.core_ld = fdet_round_up(lines, state->kernels->span);
  stage.values = fdet_round_up(lines * (int64_t)sizeof(int32_t), CACHE_LINE);
  stage.fresh = stage.values + lines * state->ld * scalar;
  stage.core = stage.fresh + (stage.direct ? 0 : lines * state->ld * scalar);
  stage.bytes_each = fdet_round_up(stage.core + fdet_max(lines * stage.core_ld * scalar, 1), CACHE_LINE);
  return stage;
}

/* The former stage is kept until nothing can fail, because its proposal survives a call that does. */
static fdet_status propose_block(fdet_slater_state *handle, bool columns, const fdet_index *lines,
                                 const fdet_batch *values, const fdet_batch *ratio) {
  cpu_state *state = (cpu_state *)handle;
  const fdet_host *host = &state->population.runner->host;
  const cpu_stage former = state->stage;
  cpu_stage stage = lay_out_stage(state, lines->count, columns);
  const size_t bytes = (size_t)cpu_count_members(&state->population, NULL) * (size_t)stage.bytes_each;
  if (bytes > stage.bytes) {
    void *memory = NULL;
    const fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, bytes, &memory);
    if (status != FDET_OK) return status;
    stage.memory = memory;
    stage.bytes = bytes;
  }
  state->stage = stage;
  const cpu_state_job job = {.state = state, .lines = lines, .values = values, .out = ratio};
  const fdet_status status = fdet_cpu_run_state_watched(&job, state->kernels->propose_block,
                                                        2 * state->n * state->n * lines->count, commit_scratch(state));
  if (status != FDET_OK) state->stage = former;
  const cpu_stage *unused = status == FDET_OK ? &former : &stage;
  if (stage.memory != former.memory) host->release(host->context, FDET_MEMORY_HOST, unused->memory, unused->bytes);
  return status;
}

/* A walker that a sweep did not reach has accepted nothing. */
static void accept_nothing(const void *argument, int64_t w) {
  const cpu_state_job *job = argument;
  if (!job->sweep->accepted) return;
  const size_t bytes = (size_t)(job->state->n * (job->sweep->accepted->bits / 8));
  memset((char *)job->sweep->accepted->data + (size_t)w * bytes, 0, bytes);
}

static fdet_status sweep(fdet_slater_state *handle, const fdet_sweep *arguments) {
  const cpu_state *state = (cpu_state *)handle;
  const int64_t n = state->n, lines = fdet_max(state->sweep_rows, state->delay);
  const int64_t for_blocks = state->kernels->state_scratch(state, lines, false);
  const int64_t for_moves_alone = fdet_max(state->scratch, state->guard_scratch);
  const cpu_state_job job = {.state = state, .sweep = arguments};
  cpu_visit visit = cpu_visit_of(&job, state->kernels->sweep, 2 * n * n * (n + 16), for_blocks + for_moves_alone);
  visit.skipped = accept_nothing;
  return fdet_cpu_visit_watched(&visit);
}

/* A walker may be listed many times, so bad rows are flagged here, by one thread. */
static fdet_status query(fdet_slater_state *handle, const fdet_query *asked) {
  const cpu_state *state = (cpu_state *)handle;
  const cpu_population *population = &state->population;
  cpu_state_job job = {.state = state, .walkers = asked->walkers, .query = asked};
  const int64_t work = 2 * state->n * (state->delay + (asked->values ? asked->out->columns : state->delay));
  const fdet_status status = run_in_groups(&job, state->kernels->query, work, state->scratch);
  if (status != FDET_OK || !asked->row->data) return status;
  for (int64_t e = 0; e < cpu_count_members(population, asked->walkers); e++) {
    if (fdet_index_at(asked->row, cpu_walker_of(population, e), 0, state->n) < 0)
      cpu_flag(cpu_record_at(state, cpu_listed_member(population, asked->walkers, e)), FDET_INFO_BAD_INDEX);
  }
  return FDET_OK;
}

static fdet_status inverse_rows(fdet_slater_state *handle, int64_t first, const fdet_batch *out) {
  const cpu_state *state = (cpu_state *)handle;
  const fdet_index rows = {.bits = 64, .count = out->rows, .first = first};
  return fdet_cpu_run_state(&(cpu_state_job){.state = state, .lines = &rows, .out = out}, state->kernels->inverse_rows,
                            2 * state->n * state->delay * (rows.count + 1), state->scratch);
}

static fdet_status row_ratios(fdet_slater_state *handle, const fdet_batch *values, const fdet_batch *out) {
  const cpu_state *state = (cpu_state *)handle;
  return fdet_cpu_run_state_watched(&(cpu_state_job){.state = state, .values = values, .out = out},
                                    state->kernels->row_ratios, state->n * (2 * values->rows + state->n * state->delay),
                                    state->scratch);
}

static fdet_status ratio_table(fdet_slater_state *handle, const fdet_batch *values, const fdet_batch *out) {
  const cpu_state *state = (cpu_state *)handle;
  const cpu_matrix first_values = cpu_matrix_at(values, 0), first_table = cpu_matrix_at(out, 0);
  _Alignas(CACHE_LINE) char packed[SHARED_TABLE_BYTES];
  cpu_state_job job = {.state = state, .values = values, .out = out};
  if (!values->pointers && !values->stride &&
      state->kernels->pack_table(packed, sizeof packed, &first_table, &first_values))
    job.packed_values = packed;
  return fdet_cpu_run_state_watched(&job, state->kernels->ratio_table,
                                    state->n * state->n * (values->rows + state->delay),
                                    fdet_max(state->scratch, state->kernels->table_scratch(state, values->rows)));
}

void fdet_cpu_slater_move_operations(fdet_slater_operations *operations) {
  operations->move = move;
  operations->propose_block = propose_block;
  operations->sweep = sweep;
  operations->query = query;
  operations->row_ratios = row_ratios;
  operations->ratio_table = ratio_table;
  operations->inverse_rows = inverse_rows;
}
