/* Making the plan of a sum. As in every call, the first failure sticks, and what follows it does nothing. */
#ifndef FDET_API_EXPANSION_PLAN_H
#define FDET_API_EXPANSION_PLAN_H

#include "api/check/call.h"
#include "expansion_rules.h"

/* A plan, with the host memory that it has taken. */
typedef struct fdet_planner {
  fdet_expansion_plan plan;
  fdet_context *context;
  struct fdet_plan_block *blocks;
} fdet_planner;

/* ---- plan.c ---- */

/* Checks the sum and plans it. Returns NULL if the call has failed. */
fdet_planner *fdet_plan_sum(fdet_call *call, fdet_type type, const fdet_expansion_sum *sum);
void fdet_drop_plan(fdet_planner *planner);

/* Zeroed memory that lives until it is given back, or the plan is dropped. It is NULL only if the call has failed. */
void *fdet_plan_take(fdet_call *call, fdet_planner *planner, int64_t count, size_t each);
void fdet_plan_give(fdet_planner *planner, void *memory);

/* ---- sum.c ---- */

/* The sizes and descriptors alone. */
bool fdet_check_sum(fdet_call *call, fdet_type type, const fdet_expansion_sum *sum);

/* Each checks the entries that it copies. `seen` is zero, with an entry for each orbital. */
void fdet_read_occupations(fdet_call *call, const fdet_expansion_sum *sum, int32_t species, int32_t *occupations,
                           int32_t *seen);
void fdet_read_terms(fdet_call *call, const fdet_expansion_sum *sum, int32_t *determinants);
void fdet_read_coefficients(fdet_call *call, fdet_type type, const fdet_expansion_sum *sum, double *coefficients);

/* ---- graph.c ---- */

/* For a species whose home is chosen. `place` is that of fdet_excite. */
void fdet_plan_graph(fdet_call *call, fdet_planner *planner, fdet_species_plan *species, const int32_t *place);

#endif
