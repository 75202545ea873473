/* The schedules that put whole matrices into a Pfaffian state, take them out, and renew them. */
#include "gpu/pfaffian/state/state.h"

fdet_status fdet_gpu_pass_pairs(const fdet_pairs_state *state, fdet_pairs_pass pass, fdet_decision decision) {
  fdet_port *port = state->device->port;
  int32_t threads = 0;
  const int32_t groups = fdet_tuned_pairs_groups(&port->limits, &state->pairs.walkers, &threads);
  return fdet_launch_pairs_pass(port, &(fdet_pairs_passing){state->pairs, pass, groups, decision, state->serial},
                                threads);
}

static fdet_status run_pass(const fdet_pairs_state *state, fdet_pairs_pass pass) {
  return fdet_gpu_pass_pairs(state, pass, (fdet_decision){0});
}

static fdet_status tend(const fdet_pairs_state *state, const fdet_pairs_tending *tending) {
  fdet_port *port = state->device->port;
  return fdet_launch_pairs_tend(port, tending, fdet_tuned_pairs_guard_threads(&port->limits, state->pairs.walkers.n));
}

fdet_status fdet_gpu_tend_pairs(const fdet_pairs_state *state, fdet_pairs_event event, fdet_slots slots,
                                int64_t count) {
  return tend(state, &(fdet_pairs_tending){state->pairs, event, false, slots, count});
}

fdet_status fdet_gpu_flush_pairs(fdet_population *population) {
  const fdet_pairs_state *state = fdet_pairs_of(population);
  const fdet_walkers *s = &state->pairs.walkers;
  FDET_TRY(run_pass(state, FDET_PAIRS_FLUSH));
  return fdet_port_fill(state->device->port, s->pending, 0, (size_t)s->count * sizeof *s->pending);
}

fdet_status fdet_gpu_complete_duals(fdet_population *population) {
  FDET_TRY(fdet_gpu_flush_pairs(population));
  return run_pass(fdet_pairs_of(population), FDET_PAIRS_COMPLETE_DUAL);
}

/* ---- Inverting many walkers at once ---- */

/* A plug-in that was built without that type leaves it to the guard's own inversions. */
static bool can_invert_all(const fdet_pairs_state *state) {
  return FDET_GPU_TYPES >> fdet_double_of(state->pairs.walkers.type) & 1;
}

static fdet_skew_job inversion_of(const fdet_pairs_state *state, int64_t first, int64_t count) {
  const fdet_walkers *s = &state->pairs.walkers;
  const fdet_determinants *to = &s->determinants;
  return (fdet_skew_job){
      fdet_gpu_slice(fdet_pairs_squares(state, s->matrix), first, count),
      fdet_transposed(fdet_gpu_slice(fdet_pairs_squares(state, s->dual), first, count)),
      true,
      FDET_READING_LOWER,
      fdet_double_of(s->type),
      .pfaffians = {to->sign + first * fdet_parts(s->type), to->logabsdet + first, to->info + first}};
}

fdet_status fdet_gpu_load_pairs(fdet_population *population, const fdet_batch *a, const fdet_index *walkers,
                                fdet_reading reading) {
  const fdet_pairs_state *state = fdet_pairs_of(population);
  fdet_device *device = state->device;
  fdet_slots slots;
  FDET_TRY(fdet_gpu_claim(population, walkers, &slots));
  const bool at_once = !slots.list && can_invert_all(state);
  const fdet_skew_job job = inversion_of(state, slots.first, a->count);
  if (at_once) FDET_TRY(fdet_gpu_prepare_skew(device, &job));
  FDET_TRY(fdet_launch_pairs_load(device->port, &state->pairs, &(fdet_skew_job){*a, .reading = reading}, slots,
                                  fdet_tuned_pairs_guard_threads(&device->port->limits, a->rows)));
  if (at_once) FDET_TRY(fdet_gpu_eliminate_skew(device, &job));
  return tend(state, &(fdet_pairs_tending){state->pairs, at_once ? FDET_PAIRS_INVERTED : FDET_PAIRS_STALE, true, slots,
                                           a->count});
}

/* ---- Reading ---- */

static fdet_status copy_array(const fdet_pairs_state *state, void *to, const void *from, int64_t bytes_each) {
  const size_t bytes = (size_t)(state->pairs.walkers.count * bytes_each);
  return to ? fdet_port_copy(state->device->port, to, from, bytes) : FDET_OK;
}

fdet_status fdet_gpu_read_pairs(fdet_population *population, const fdet_contents *contents) {
  const fdet_pairs_state *state = fdet_pairs_of(population);
  const fdet_walkers *s = &state->pairs.walkers;
  const fdet_determinants *from = &s->determinants, *to = &contents->determinants;
  fdet_port *port = state->device->port;
  if (contents->matrix) {
    FDET_TRY(run_pass(state, FDET_PAIRS_COMPLETE_MATRIX));
    FDET_TRY(fdet_gpu_copy(state->device, fdet_pairs_squares(state, s->matrix), *contents->matrix));
  }
  if (contents->dual) {
    FDET_TRY(fdet_gpu_complete_duals(population));
    FDET_TRY(fdet_gpu_copy(state->device, fdet_pairs_squares(state, s->dual), *contents->dual));
  }
  FDET_TRY(copy_array(state, to->sign, from->sign, fdet_scalar_bytes(fdet_double_of(s->type))));
  FDET_TRY(copy_array(state, to->logabsdet, from->logabsdet, sizeof(double)));
  if (to->info) FDET_TRY(fdet_launch_pairs_info(port, &state->pairs, to->info));
  if (contents->inversions) FDET_TRY(fdet_launch_read_inversions(port, s, contents->inversions));
  return copy_array(state, contents->pending, s->pending, sizeof(int32_t));
}

/* ---- Drift ---- */

static fdet_status measure(fdet_population *population, double *drift, double tolerance, fdet_mask mask) {
  const fdet_pairs_state *state = fdet_pairs_of(population);
  FDET_TRY(fdet_gpu_complete_duals(population));
  FDET_TRY(run_pass(state, FDET_PAIRS_COMPLETE_MATRIX));
  return fdet_launch_drift(state->device->port, &state->pairs.walkers, drift, tolerance, mask);
}

fdet_status fdet_gpu_drift_pairs(fdet_population *population, double *drift) {
  return measure(population, drift, 0, (fdet_mask){0});
}

fdet_status fdet_gpu_refresh_pairs(fdet_population *population, double tolerance, const fdet_mask *mask) {
  const fdet_pairs_state *state = fdet_pairs_of(population);
  const fdet_walkers *s = &state->pairs.walkers;
  const bool at_once = tolerance == 0 && !(mask && mask->data) && can_invert_all(state);
  const fdet_skew_job job = inversion_of(state, 0, s->count);
  if (at_once) FDET_TRY(fdet_gpu_prepare_skew(state->device, &job));
  FDET_TRY(measure(population, NULL, tolerance, mask ? *mask : (fdet_mask){0}));
  if (at_once) FDET_TRY(fdet_gpu_eliminate_skew(state->device, &job));
  return fdet_gpu_tend_pairs(state, at_once ? FDET_PAIRS_INVERTED : FDET_PAIRS_STALE, (fdet_slots){.list = s->marks},
                             s->count);
}
