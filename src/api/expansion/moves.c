/* Moves and ratios of a sum of determinants. */
#include "api/expansion/expansion.h"

/* Replaces the query's views by the call's own copies. It may lack `out`. */
static void check_query(fdet_call *call, const fdet_expansion *expansion, int64_t count, fdet_expansion_query *query) {
  const fdet_species_plan *own = &expansion->planner->plan.of[query->species];
  const fdet_type type = expansion->state.setup.type;
  fdet_check_lines(call, "row", query->row, 1, count, own->n);
  query->values = fdet_check_vectors(call, "values", FDET_READ, query->values, type, count, FDET_ANY, own->orbitals);
  if (query->values && query->out)
    query->out = fdet_check_vectors(call, "ratios", FDET_WRITE, query->out, type, count, 1, query->values->rows);
}

static void check_commit(fdet_call *call, const fdet_state *state, const fdet_commit *commit, uint32_t flags) {
  fdet_check_flags(call, flags, FDET_FORCE);
  fdet_check_mask(call, "mask", FDET_READ, commit->mask, state->setup.walkers);
  fdet_check_mask(call, "committed", FDET_WRITE, commit->committed, state->setup.walkers);
}

static void check_offer(fdet_call *call, const fdet_expansion *expansion, fdet_expansion_query *offer) {
  check_query(call, expansion, expansion->state.setup.walkers, offer);
  if (offer->values && !offer->values->rows)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`values` has 0 rows, and so no candidate");
}

static fdet_status run_move(fdet_call *call, fdet_expansion *expansion, const fdet_expansion_move *move) {
  fdet_state *state = &expansion->state;
  if (fdet_admit(call, state)) call->status = expansion->operations->move(state->population, move);
  if (fdet_ok(call)) expansion->proposed = move->offer.species;
  return fdet_end_with_proposal(call, state, !move->commit);
}

fdet_status fdet_expansion_propose(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                   const fdet_batch *values, const fdet_batch *ratios) {
  fdet_call call;
  if (!fdet_begin_species(&call, __func__, expansion, species)) return fdet_end(&call);
  fdet_expansion_move move = {.offer = {(int32_t)species, row, NULL, values, ratios}};
  check_offer(&call, expansion, &move.offer);
  return run_move(&call, expansion, &move);
}

fdet_status fdet_expansion_accept(fdet_expansion *expansion, const fdet_mask *mask, const fdet_mask *committed,
                                  uint32_t flags) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  check_commit(&call, &expansion->state, &commit, flags);
  if (!expansion->state.proposal_live)
    fdet_refuse(&call, FDET_ERROR_STATE,
                "there is no live proposal to accept: none was made, or a later call ended it");
  return run_move(&call, expansion, &(fdet_expansion_move){{.species = expansion->proposed}, &commit});
}

fdet_status fdet_expansion_update(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                  const fdet_batch *values, const fdet_batch *ratios, const fdet_mask *mask,
                                  const fdet_mask *committed, uint32_t flags) {
  fdet_call call;
  if (!fdet_begin_species(&call, __func__, expansion, species)) return fdet_end(&call);
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  fdet_expansion_move move = {{(int32_t)species, row, NULL, values, ratios}, &commit};
  check_offer(&call, expansion, &move.offer);
  check_commit(&call, &expansion->state, &commit, flags);
  return run_move(&call, expansion, &move);
}

static fdet_status run_query(fdet_call *call, fdet_expansion *expansion, const fdet_expansion_query *query) {
  if (fdet_admit(call, &expansion->state) && query->out && fdet_has_elements(query->out))
    call->status = expansion->operations->query(expansion->state.population, query);
  return fdet_end_keeping(call, expansion);
}

fdet_status fdet_expansion_ratios(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                  const fdet_batch *values, const fdet_batch *ratios, const fdet_index *walkers) {
  fdet_call call;
  if (!fdet_begin_species(&call, __func__, expansion, species) || !fdet_check_given(&call, "ratios", ratios))
    return fdet_end(&call);
  const fdet_selection selection = fdet_select(&call, &expansion->state, walkers);
  fdet_expansion_query query = {(int32_t)species, row, fdet_listed(&selection), values, ratios};
  check_query(&call, expansion, selection.members, &query);
  return run_query(&call, expansion, &query);
}

fdet_status fdet_expansion_row_ratios(fdet_expansion *expansion, int64_t species, const fdet_batch *values,
                                      const fdet_batch *ratios) {
  fdet_call call;
  const fdet_species_plan *own = fdet_begin_species(&call, __func__, expansion, species);
  if (!own) return fdet_end(&call);
  const fdet_state_setup *setup = &expansion->state.setup;
  fdet_expansion_query query = {.species = (int32_t)species};
  query.out = fdet_check_matrices(&call, expansion, "ratios", FDET_WRITE, ratios, setup->walkers, own->n, FDET_ANY);
  if (!query.out) return fdet_end(&call);
  query.values = fdet_check_vectors(&call, "values", FDET_READ, values, setup->type, setup->walkers,
                                    own->n * query.out->columns, own->orbitals);
  return run_query(&call, expansion, &query);
}

fdet_status fdet_expansion_inverse_row(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                       const fdet_batch *out) {
  fdet_call call;
  const fdet_species_plan *own = fdet_begin_species(&call, __func__, expansion, species);
  if (!own) return fdet_end(&call);
  const fdet_state_setup *setup = &expansion->state.setup;
  fdet_check_lines(&call, "row", row, 1, setup->walkers, own->n);
  fdet_expansion_query query = {.species = (int32_t)species, .row = row};
  query.out = fdet_check_vectors(&call, "out", FDET_WRITE, out, setup->type, setup->walkers, 1, own->orbitals);
  return run_query(&call, expansion, &query);
}
