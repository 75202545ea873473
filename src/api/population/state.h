/* The host's side of a state of any kind, and the steps that the calls on all kinds share. */
#ifndef FDET_API_STATE_H
#define FDET_API_STATE_H

#include "api/check/call.h"

/* The start of each kind's public handle. */
typedef struct fdet_state {
  fdet_context *context;
  const fdet_population_operations *operations;
  fdet_population *population;
  fdet_state_setup setup; /* kept current as the population changes */
  bool proposal_live;
  fdet_scratch staging; /* for packing */
} fdet_state;

/* The walkers that a call works on: a checked list, or all. */
typedef struct fdet_selection {
  bool listed;
  fdet_index list; /* set in both cases */
  int64_t members;
} fdet_selection;

static inline const fdet_index *fdet_listed(const fdet_selection *selection) {
  return selection->listed ? &selection->list : NULL;
}

static inline int64_t fdet_members(const fdet_state *state) { return state->setup.walkers * state->setup.determinants; }

/* Ends the checks, and tells whether the back end lets the call go ahead and has walkers to work on. */
static inline bool fdet_admit(fdet_call *call, const fdet_state *state) {
  if (fdet_ready(call) && state->operations->admit)
    call->status = state->operations->admit(state->population, state->proposal_live);
  return fdet_ok(call) && state->setup.walkers;
}

/* Ends a call that, if it has succeeded, leaves a proposal live or leaves none. */
static inline fdet_status fdet_end_with_proposal(const fdet_call *call, fdet_state *state, bool live) {
  if (fdet_ok(call)) state->proposal_live = live;
  if (call->status == FDET_ERROR_INTERRUPTED) state->proposal_live = false;
  return fdet_end(call);
}

static inline fdet_status fdet_end_cancelling(const fdet_call *call, fdet_state *state) {
  return fdet_end_with_proposal(call, state, false);
}

/* ---- state.c ---- */

/* Has the back end make the population of a kind's handle. It may fill in the setup. */
typedef fdet_status fdet_populate(fdet_state *state);

/* Makes a handle of `bytes` that are zero past its fdet_state. Returns NULL if the call has failed. */
void *fdet_state_create(fdet_call *call, const fdet_state_setup *setup, size_t bytes, fdet_populate *populate);
void fdet_state_destroy(fdet_state *state, size_t bytes);

fdet_selection fdet_select(fdet_call *call, const fdet_state *state, const fdet_index *walkers);

/* The most walkers of this setup whose members can be counted, and whose bytes can. */
int64_t fdet_most_walkers(const fdet_state_setup *setup);
void fdet_check_population(fdet_call *call, const fdet_state_setup *setup, const char *name, int64_t walkers);

/* Checks that option, and gives the type's default for 0. */
double fdet_choose_tolerance(fdet_call *call, fdet_type type, double asked);

/* Refuses to do `what` while the stream is being captured. */
void fdet_check_not_capturing(fdet_call *call, const char *what);

/* Raises the capacity to at least `walkers`. */
void fdet_make_room(fdet_call *call, fdet_state *state, int64_t walkers);

/* ---- Whole public calls, which a kind only begins. All but the first two are in packing.c. ---- */

fdet_status fdet_state_flush(fdet_call *call, fdet_state *state);
fdet_status fdet_state_gather(fdet_call *call, fdet_state *state, const fdet_index *walkers);
fdet_status fdet_state_packed_bytes(fdet_call *call, const fdet_state *state, int64_t walkers, size_t *bytes);
fdet_status fdet_state_pack(fdet_call *call, fdet_state *state, const fdet_index *walkers, void *buffer, size_t bytes);
fdet_status fdet_state_unpack(fdet_call *call, fdet_state *state, const fdet_index *walkers, const void *buffer,
                              size_t bytes);

#endif
