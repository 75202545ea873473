/* Making and destroying states, and changing their number of walkers. */
#include "api/population/state.h"

#include <string.h>

#include "kinds.h"

int64_t fdet_most_walkers(const fdet_state_setup *setup) {
  const fdet_sections sections = fdet_sections_of(setup);
  int64_t member_bytes = 1;
  for (int i = 0; i < sections.count; i++) member_bytes += fdet_section_bytes(sections.of[i]);
  return fdet_min(FDET_MAX_COUNT, FDET_MAX_BYTES / 2 / member_bytes) / setup->determinants;
}

void fdet_check_population(fdet_call *call, const fdet_state_setup *setup, const char *name, int64_t walkers) {
  if (!fdet_ok(call)) return;
  if (walkers > fdet_most_walkers(setup))
    fdet_refuse(call, FDET_ERROR_LIMIT,
                "`%s`: %" PRId64 " walkers of %" PRId64 " determinants with n = %" PRId64
                " are past the limit of %" PRId64,
                name, walkers, setup->determinants, setup->n, fdet_most_walkers(setup));
  fdet_check_size(call, name, walkers, FDET_MAX_COUNT);
}

double fdet_choose_tolerance(fdet_call *call, fdet_type type, double asked) {
  if (!(asked >= 0)) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`options.tolerance` is %g; it must be 0 or more", asked);
  if (asked > 0) return asked;
  return fdet_is_single(type) ? 1e-3 : 1e-8;
}

void *fdet_state_create(fdet_call *call, const fdet_state_setup *setup, size_t bytes, fdet_populate *populate) {
  fdet_context *context = call->context;
  void *handle = NULL;
  fdet_check_not_capturing(call, "make a state");
  if (fdet_ok(call)) call->status = fdet_acquire(context, FDET_MEMORY_HOST, bytes, &handle);
  if (!handle) return NULL;
  fdet_state *state = memset(handle, 0, bytes);
  *state = (fdet_state){.context = context,
                        .operations = &context->backend->population,
                        .setup = *setup,
                        .staging = {.memory = FDET_MEMORY_PINNED}};
  call->status = populate(state);
  if (!fdet_ok(call)) {
    fdet_release(context, FDET_MEMORY_HOST, handle, bytes);
    return NULL;
  }
  context->references++;
  return handle;
}

void fdet_state_destroy(fdet_state *state, size_t bytes) {
  fdet_context *context = state->context;
  (void)fdet_wait(context);
  state->operations->destroy(state->population);
  fdet_scratch_release(context, &state->staging);
  fdet_release(context, FDET_MEMORY_HOST, state, bytes);
  fdet_context_drop(context);
}

fdet_selection fdet_select(fdet_call *call, const fdet_state *state, const fdet_index *walkers) {
  if (!walkers)
    return (fdet_selection){.list = {.bits = 64, .count = state->setup.walkers}, .members = fdet_members(state)};
  const fdet_index list = fdet_check_walkers(call, walkers, state->setup.walkers);
  if (!fdet_ok(call)) return (fdet_selection){0};
  const int64_t members = list.count * state->setup.determinants;
  fdet_check_size(call, "walkers.count * determinants", members, FDET_MAX_COUNT);
  return (fdet_selection){true, list, members};
}

void fdet_check_not_capturing(fdet_call *call, const char *what) {
  const fdet_context *context = call->context;
  if (!context->on_cpu && context->backend->capturing(context->device))
    fdet_refuse(call, FDET_ERROR_STATE, "cannot %s while the stream is being captured", what);
}

/* Growing by half at least keeps the cost of a population that creeps upwards linear. */
void fdet_make_room(fdet_call *call, fdet_state *state, int64_t walkers) {
  fdet_state_setup *setup = &state->setup;
  if (!fdet_ok(call) || walkers <= setup->capacity) return;
  const int64_t capacity = fdet_max(walkers, fdet_min(setup->capacity + setup->capacity / 2, fdet_most_walkers(setup)));
  call->status = state->operations->reserve(state->population, capacity);
  if (fdet_ok(call)) setup->capacity = capacity;
}

fdet_status fdet_state_flush(fdet_call *call, fdet_state *state) {
  if (fdet_admit(call, state)) call->status = state->operations->flush(state->population);
  return fdet_end_cancelling(call, state);
}

fdet_status fdet_state_gather(fdet_call *call, fdet_state *state, const fdet_index *walkers) {
  if (!fdet_check_given(call, "walkers", walkers)) return fdet_end(call);
  fdet_check_population(call, &state->setup, "walkers.count", walkers->count);
  const fdet_index parents = fdet_select(call, state, walkers).list;
  if (parents.count != state->setup.walkers) fdet_check_not_capturing(call, "change the number of walkers");
  if (!fdet_admit(call, state)) return fdet_end_cancelling(call, state);
  fdet_make_room(call, state, parents.count);
  if (fdet_ok(call))
    call->status = parents.count ? state->operations->gather(state->population, &parents)
                                 : state->operations->resize(state->population, 0);
  if (fdet_ok(call)) state->setup.walkers = parents.count;
  return fdet_end_cancelling(call, state);
}
