/* Moves of a Slater state. */
#include "api/check/sweeps.h"
#include "api/slater/slater.h"

static inline void check_commit(fdet_call *call, const fdet_slater *slater, const fdet_commit *commit, uint32_t flags) {
  if (flags) fdet_check_flags(call, flags, FDET_FORCE);
  if (flags && slater->state.setup.borrowed)
    fdet_refuse(call, FDET_ERROR_STATE, "FDET_FORCE needs the matrix, and a state that borrows keeps none");
  if (commit->mask) fdet_check_mask(call, "mask", FDET_READ, commit->mask, slater->state.setup.walkers);
  if (commit->committed)
    fdet_check_mask(call, "committed", FDET_WRITE, commit->committed, fdet_members(&slater->state));
}

static inline void check_proposal_live(fdet_call *call, const fdet_slater *slater) {
  if (!slater->state.proposal_live)
    fdet_refuse(call, FDET_ERROR_STATE, "there is no live proposal to accept: none was made, or a later call ended it");
}

/* Replaces the move's views by the call's own copies. */
static void check_proposal(fdet_call *call, const fdet_slater *slater, fdet_move *move) {
  const fdet_state_setup *setup = &slater->state.setup;
  const int64_t matrices = fdet_members(&slater->state);
  fdet_check_lines(call, "row", move->row, 1, setup->walkers, setup->n);
  move->values = fdet_check_vectors(call, "values", FDET_READ, move->values, setup->type, matrices, FDET_ANY, setup->n);
  if (!move->values) return;
  if (!move->values->rows) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`values` has 0 rows, and so no candidate");
  if (move->ratios)
    move->ratios =
        fdet_check_vectors(call, "ratios", FDET_WRITE, move->ratios, setup->type, matrices, 1, move->values->rows);
}

static inline fdet_status run_move(fdet_call *call, fdet_slater *slater, const fdet_move *move,
                                   const fdet_row_call *given) {
  fdet_state *state = &slater->state;
  if (fdet_admit(call, state)) {
    fdet_set_precedent(&slater->last_move, call, given, state->setup.walkers);
    call->status = slater->operations->move(slater->own, move);
    slater->loan.stale |= move->before || move->after;
  }
  return fdet_end_with_proposal(call, state, move->values && !move->after);
}

__attribute__((always_inline)) static inline bool is_known(const fdet_slater *slater, const fdet_row_call *given) {
  return slater && fdet_follows_precedent(&slater->last_move, given, &slater->state.setup);
}

static inline fdet_status run_known_move(const char *function, fdet_slater *slater, const fdet_move *move) {
  const fdet_status status = slater->operations->move(slater->own, move);
  slater->loan.stale |= move->before || move->after;
  if (status == FDET_OK) slater->state.proposal_live = move->values && !move->after;
  return fdet_end_short(function, status);
}

fdet_status fdet_slater_propose(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                                const fdet_batch *ratios, const fdet_mask *accept) {
  const fdet_row_call given = {row, values, ratios, .mask = accept};
  const fdet_commit commit = {.mask = accept};
  fdet_move move = {.before = accept ? &commit : NULL, .row = row, .values = values, .ratios = ratios};
  if (row && values && is_known(slater, &given) && (!accept || slater->state.proposal_live))
    return run_known_move(__func__, slater, &move);

  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  check_proposal(&call, slater, &move);
  if (accept) {
    fdet_check_mask(&call, "accept", FDET_READ, accept, slater->state.setup.walkers);
    check_proposal_live(&call, slater);
  }
  return run_move(&call, slater, &move, &given);
}

fdet_status fdet_slater_accept(fdet_slater *slater, const fdet_mask *mask, const fdet_mask *committed, uint32_t flags) {
  const fdet_row_call given = {.mask = mask, .committed = committed};
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  const fdet_move move = {.before = &commit};
  if (!flags && is_known(slater, &given) && slater->state.proposal_live) return run_known_move(__func__, slater, &move);

  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  check_commit(&call, slater, &commit, flags);
  check_proposal_live(&call, slater);
  return run_move(&call, slater, &move, &given);
}

fdet_status fdet_slater_update(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                               const fdet_batch *ratios, const fdet_mask *mask, const fdet_mask *committed,
                               uint32_t flags) {
  const fdet_row_call given = {row, values, ratios, mask, committed};
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  fdet_move move = {.row = row, .values = values, .ratios = ratios, .after = &commit};
  if (!flags && row && values && is_known(slater, &given)) return run_known_move(__func__, slater, &move);

  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  check_proposal(&call, slater, &move);
  check_commit(&call, slater, &commit, flags);
  return run_move(&call, slater, &move, &given);
}

static bool begin_many_rows(fdet_call *call, const char *function, const fdet_slater *slater) {
  if (fdet_begin_slater(call, function, slater) && slater->state.setup.borrowed)
    fdet_refuse(call, FDET_ERROR_STATE,
                "this call stores rows in the matrix, and a state that borrows keeps none: move one row at a time");
  return slater && fdet_ok(call);
}

static fdet_status propose_block(const char *function, fdet_slater *slater, bool columns, const fdet_index *lines,
                                 const fdet_batch *values, const fdet_batch *ratio) {
  fdet_call call;
  if (!begin_many_rows(&call, function, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->state.setup;
  if (!fdet_check_lines(&call, columns ? "columns" : "rows", lines, FDET_ANY, setup->walkers, setup->n))
    return fdet_end(&call);
  const fdet_batch *block = fdet_check_vectors(&call, "values", FDET_READ, values, setup->type,
                                               fdet_members(&slater->state), lines->count, setup->n);
  const fdet_batch *result =
      ratio ? fdet_check_per_matrix(&call, &slater->state, "ratio", FDET_WRITE, ratio, 1, 1) : NULL;
  if (fdet_admit(&call, &slater->state))
    call.status = slater->operations->propose_block(slater->own, columns, lines, block, result);
  return fdet_end_with_proposal(&call, &slater->state, true);
}

fdet_status fdet_slater_propose_rows(fdet_slater *slater, const fdet_index *rows, const fdet_batch *values,
                                     const fdet_batch *ratio) {
  return propose_block(__func__, slater, false, rows, values, ratio);
}

fdet_status fdet_slater_propose_columns(fdet_slater *slater, const fdet_index *columns, const fdet_batch *values,
                                        const fdet_batch *ratio) {
  return propose_block(__func__, slater, true, columns, values, ratio);
}

fdet_status fdet_slater_sweep(fdet_slater *slater, const fdet_batch *proposals, const fdet_batch *thresholds,
                              const fdet_batch *coupling, double power, const fdet_mask *accepted) {
  fdet_call call;
  if (!begin_many_rows(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->state.setup;
  if (setup->determinants != 1)
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`slater` has %" PRId64 " determinants a walker; a sweep needs one",
                setup->determinants);
  fdet_sweep sweep = {proposals, thresholds, coupling, power, accepted};
  fdet_check_sweep(&call, setup, &sweep);
  if (fdet_admit(&call, &slater->state) && setup->n) call.status = slater->operations->sweep(slater->own, &sweep);
  return fdet_end_cancelling(&call, &slater->state);
}
