/* The schedules of the guard's work between other calls. A kernel can invert a matrix alone, which costs no launch
 * but is slow. Where inversions are common, it lists the matrices for an elimination instead. */
#include "gpu/slater/state.h"

fdet_elimination fdet_gpu_inversion(const fdet_slater_state *state, fdet_goal goal, fdet_slots slots, int64_t count) {
  const fdet_walkers *s = &state->walkers;
  return (fdet_elimination){.goal = goal,
                            .type = state->inversion_type,
                            .a = fdet_transposed(fdet_gpu_squares(state, s->matrix)),
                            .out = fdet_gpu_squares(state, s->dual),
                            .determinants = s->determinants,
                            .slots = slots,
                            .count = count};
}

static fdet_status launch(const fdet_slater_state *state, const fdet_tending *tending) {
  fdet_port *port = state->device->port;
  return fdet_launch_tend(port, tending, fdet_tuned_guard_threads(&port->limits, &state->walkers));
}

fdet_status fdet_gpu_tend(const fdet_slater_state *state, fdet_duty duty, fdet_slots slots, int64_t count) {
  return launch(state, &(fdet_tending){.walkers = state->walkers, .duty = duty, .slots = slots, .count = count});
}

fdet_elimination fdet_gpu_inversion_of_marked(const fdet_slater_state *state) {
  return fdet_gpu_inversion(state, FDET_GOAL_INVERSE, (fdet_slots){.list = state->walkers.marks}, state->walkers.count);
}

fdet_status fdet_gpu_invert_marked(const fdet_slater_state *state) {
  const fdet_elimination job = fdet_gpu_inversion_of_marked(state);
  FDET_TRY(fdet_gpu_eliminate(state->device, &job));
  return fdet_gpu_tend(state, FDET_JUDGE, job.slots, job.count);
}

/* An elimination in blocks would multiply every matrix, listed or not. */
static bool lists_inversions(const fdet_slater_state *state, int64_t matrices) {
  const fdet_elimination job = fdet_gpu_inversion(state, FDET_GOAL_INVERSE, (fdet_slots){0}, matrices);
  return fdet_tuned_inverts_often(&state->walkers) && fdet_gpu_skips_unlisted(state->device, &job);
}

typedef struct workshop_plan {
  fdet_workshops workshops;
  int64_t bytes_each;
} workshop_plan;

static void lay_out_workshops(void *argument, fdet_arena *arena, int64_t count) {
  workshop_plan *plan = argument;
  plan->workshops.locks = fdet_take_indices(arena, count);
  plan->workshops.memory = fdet_take(arena, count, plan->bytes_each);
  plan->workshops.count = (int32_t)count;
}

/* The locks are open between kernels. */
fdet_status fdet_gpu_prepare_guard(fdet_slater_state *state, int64_t matrices) {
  fdet_device *device = state->device;
  const fdet_elimination job = fdet_gpu_inversion(state, FDET_GOAL_INVERSE, (fdet_slots){0}, matrices);
  if (lists_inversions(state, matrices)) FDET_TRY(fdet_gpu_prepare_elimination(device, &job));
  workshop_plan plan = {.bytes_each = fdet_workshop_bytes(state->walkers.type, state->walkers.n)};
  const int64_t count = fdet_tuned_workshops(&device->port->limits, matrices / FDET_MATRICES_PER_WORKSHOP,
                                             plan.bytes_each, device->host->options.workspace_limit);
  FDET_TRY(fdet_gpu_carve(device, &state->workshops, lay_out_workshops, &plan, count));
  state->walkers.workshops = plan.workshops;
  return fdet_port_fill(device->port, plan.workshops.locks, 0, (size_t)count * sizeof(int32_t));
}

fdet_status fdet_gpu_tend_flushed(const fdet_slater_state *state) {
  if (!fdet_is_guarded(&state->walkers.rules)) return FDET_OK;
  const bool lists = lists_inversions(state, state->walkers.count);
  FDET_TRY(launch(
      state,
      &(fdet_tending){.walkers = state->walkers, .duty = FDET_AUDIT, .count = state->walkers.count, .lists = lists}));
  return lists ? fdet_gpu_invert_marked(state) : FDET_OK;
}

fdet_status fdet_gpu_tend_block(const fdet_slater_state *state) {
  const fdet_tending tending = {.walkers = state->walkers,
                                .duty = FDET_AUDIT,
                                .count = state->walkers.count,
                                .after_block = true,
                                .band = fdet_gpu_band(state)};
  return launch(state, &tending);
}

fdet_status fdet_gpu_finish_sweep(const fdet_slater_state *state, const fdet_sweeping *sweeping) {
  fdet_port *port = state->device->port;
  const bool lists = lists_inversions(state, state->walkers.count);
  FDET_TRY(fdet_launch_finish_sweep(port, sweeping, lists, fdet_tuned_guard_threads(&port->limits, &state->walkers)));
  return lists ? fdet_gpu_invert_marked(state) : FDET_OK;
}
