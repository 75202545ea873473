/* The host's side of a sum of determinants, and the steps that its calls share. */
#ifndef FDET_API_EXPANSION_H
#define FDET_API_EXPANSION_H

#include "api/expansion/plan.h"
#include "api/population/state.h"

struct fdet_expansion {
  fdet_state state;
  const struct fdet_expansion_operations *operations;
  fdet_planner *planner;
  int32_t proposed; /* the species of the live proposal */
};

static inline bool fdet_begin_expansion(fdet_call *call, const char *function, const fdet_expansion *expansion) {
  fdet_begin(call, function);
  if (expansion) call->context = expansion->state.context;
  return fdet_check_given(call, "expansion", expansion);
}

/* For a call on one species. Returns its plan, or NULL if the call has failed. */
static inline const fdet_species_plan *fdet_begin_species(fdet_call *call, const char *function,
                                                          const fdet_expansion *expansion, int64_t species) {
  if (!fdet_begin_expansion(call, function, expansion)) return NULL;
  const fdet_expansion_plan *plan = &expansion->planner->plan;
  if (species >= 0 && species < plan->species) return &plan->of[species];
  fdet_refuse(call, FDET_ERROR_ARGUMENT, "`species` is %" PRId64 ", out of range for %" PRId32 " counted from 0",
              species, plan->species);
  return NULL;
}

/* Returns the call's own copy of a view of the state's type, or NULL if the call has failed. */
static inline const fdet_batch *fdet_check_matrices(fdet_call *call, const fdet_expansion *expansion, const char *name,
                                                    fdet_access access, const fdet_batch *view, int64_t count,
                                                    int64_t rows, int64_t columns) {
  const fdet_form form = {expansion->state.setup.type, count, rows, columns, false};
  const fdet_operand *operand = fdet_check_view(call, name, access, view, &form);
  return operand ? &operand->view : NULL;
}

/* Ends a call that leaves a proposal as it is, unless it was interrupted. */
static inline fdet_status fdet_end_keeping(const fdet_call *call, fdet_expansion *expansion) {
  return fdet_end_with_proposal(call, &expansion->state, expansion->state.proposal_live);
}

#endif
