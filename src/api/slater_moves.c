/* Moves and ratios of a Slater state. */
#include <math.h>

#include "check_plain.h"

/* A view of `rows` (or FDET_ANY) vectors of `length` for each of `count` matrices. A single vector may stand upright.
 */
static inline const fdet_batch *check_vectors(fdet_call *call, const char *name, fdet_access access,
                                              const fdet_batch *view, fdet_type type, int64_t count, int64_t rows,
                                              int64_t length) {
  const fdet_operand *operand =
      fdet_check_view(call, name, access, view, &(fdet_form){type, count, rows, length, rows == 1 || rows == FDET_ANY});
  return operand ? &operand->view : NULL;
}

static inline void check_commit(fdet_call *call, const fdet_slater *slater, const fdet_commit *commit, uint32_t flags) {
  if (flags) fdet_check_flags(call, flags, FDET_FORCE);
  if (commit->mask) fdet_check_mask(call, "mask", FDET_READ, commit->mask, slater->setup.walkers);
  if (commit->committed) fdet_check_mask(call, "committed", FDET_WRITE, commit->committed, fdet_matrices(slater));
}

static inline void check_proposal_live(fdet_call *call, const fdet_slater *slater) {
  if (!slater->proposal_live)
    fdet_refuse(call, FDET_ERROR_STATE, "there is no live proposal to accept: none was made, or a later call ended it");
}

/* Replaces the move's views by the call's own copies. */
static void check_proposal(fdet_call *call, const fdet_slater *slater, fdet_move *move) {
  const fdet_state_setup *setup = &slater->setup;
  const int64_t matrices = fdet_matrices(slater);
  fdet_check_lines(call, "row", move->row, 1, setup->walkers, setup->n);
  move->values = check_vectors(call, "values", FDET_READ, move->values, setup->type, matrices, FDET_ANY, setup->n);
  if (!move->values) return;
  if (!move->values->rows) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`values` has 0 rows, and so no candidate");
  if (move->ratios)
    move->ratios =
        check_vectors(call, "ratios", FDET_WRITE, move->ratios, setup->type, matrices, 1, move->values->rows);
}

static inline fdet_status run_move(fdet_call *call, fdet_slater *slater, const fdet_move *move) {
  if (fdet_admit(call, slater)) call->status = slater->operations->move(slater->state, move);
  return fdet_end_with_proposal(call, slater, move->values && !move->after);
}

/* The short way, for a move whose arguments are plain. */
static inline fdet_status run_plain_move(const char *function, fdet_slater *slater, const fdet_move *move) {
  const fdet_status status = slater->operations->move(slater->state, move);
  if (status == FDET_OK)
    slater->proposal_live = move->values && !move->after;
  else
    fdet_publish_failure(function);
  return status;
}

fdet_status fdet_slater_propose(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                                const fdet_batch *ratios, const fdet_mask *accept) {
  const fdet_commit commit = {.mask = accept};
  fdet_move move = {accept ? &commit : NULL, row, values, ratios, NULL};
  if (fdet_is_plain_proposal(slater, &move, accept) && (!accept || slater->proposal_live))
    return run_plain_move(__func__, slater, &move);

  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  check_proposal(&call, slater, &move);
  if (accept) {
    fdet_check_mask(&call, "accept", FDET_READ, accept, slater->setup.walkers);
    check_proposal_live(&call, slater);
  }
  return run_move(&call, slater, &move);
}

fdet_status fdet_slater_accept(fdet_slater *slater, const fdet_mask *mask, const fdet_mask *committed, uint32_t flags) {
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  const fdet_move move = {.before = &commit};
  if (!committed && !flags && fdet_is_plain_state(slater) && slater->proposal_live &&
      fdet_is_plain_mask(slater, mask, &(fdet_bytes){0}))
    return run_plain_move(__func__, slater, &move);

  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  check_commit(&call, slater, &commit, flags);
  check_proposal_live(&call, slater);
  return run_move(&call, slater, &move);
}

fdet_status fdet_slater_update(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                               const fdet_batch *ratios, const fdet_mask *mask, const fdet_mask *committed,
                               uint32_t flags) {
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  fdet_move move = {NULL, row, values, ratios, &commit};
  if (!committed && !flags && fdet_is_plain_proposal(slater, &move, mask))
    return run_plain_move(__func__, slater, &move);

  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  check_proposal(&call, slater, &move);
  check_commit(&call, slater, &commit, flags);
  return run_move(&call, slater, &move);
}

static fdet_status propose_block(const char *function, fdet_slater *slater, bool columns, const fdet_index *lines,
                                 const fdet_batch *values, const fdet_batch *ratio) {
  fdet_call call;
  if (!fdet_begin_slater(&call, function, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->setup;
  if (!fdet_check_lines(&call, columns ? "columns" : "rows", lines, FDET_ANY, setup->walkers, setup->n))
    return fdet_end(&call);
  const fdet_batch *block =
      check_vectors(&call, "values", FDET_READ, values, setup->type, fdet_matrices(slater), lines->count, setup->n);
  const fdet_batch *result = ratio ? fdet_check_per_matrix(&call, slater, "ratio", FDET_WRITE, ratio, 1, 1) : NULL;
  if (fdet_admit(&call, slater))
    call.status = slater->operations->propose_block(slater->state, columns, lines, block, result);
  return fdet_end_with_proposal(&call, slater, true);
}

fdet_status fdet_slater_propose_rows(fdet_slater *slater, const fdet_index *rows, const fdet_batch *values,
                                     const fdet_batch *ratio) {
  return propose_block(__func__, slater, false, rows, values, ratio);
}

fdet_status fdet_slater_propose_columns(fdet_slater *slater, const fdet_index *columns, const fdet_batch *values,
                                        const fdet_batch *ratio) {
  return propose_block(__func__, slater, true, columns, values, ratio);
}

/* `rows` vectors of n for each walker, of either real type. */
static const fdet_batch *check_real(fdet_call *call, const fdet_slater *slater, const char *name,
                                    const fdet_batch *view, int64_t rows) {
  if (!fdet_check_given(call, name, view)) return NULL;
  fdet_check_type(call, name, view->type);
  if (fdet_is_complex(view->type))
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has type %s, and must be real: float32 or float64", name,
                fdet_type_name(view->type));
  return check_vectors(call, name, FDET_READ, view, view->type, slater->setup.walkers, rows, slater->setup.n);
}

fdet_status fdet_slater_sweep(fdet_slater *slater, const fdet_batch *proposals, const fdet_batch *thresholds,
                              const fdet_batch *coupling, double power, const fdet_mask *accepted) {
  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->setup;
  if (setup->determinants != 1)
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`slater` has %" PRId64 " determinants a walker; a sweep needs one",
                setup->determinants);
  if (!isfinite(power) || power <= 0)
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`power` is %g; it must be finite and positive", power);
  fdet_sweep sweep = {.power = power, .accepted = accepted};
  sweep.proposals = fdet_check_per_matrix(&call, slater, "proposals", FDET_READ, proposals, setup->n, setup->n);
  sweep.thresholds = check_real(&call, slater, "thresholds", thresholds, 1);
  if (coupling) sweep.coupling = check_real(&call, slater, "coupling", coupling, setup->n);
  fdet_check_mask(&call, "accepted", FDET_WRITE, accepted, setup->walkers * setup->n);
  if (fdet_admit(&call, slater) && setup->n) call.status = slater->operations->sweep(slater->state, &sweep);
  return fdet_end_cancelling(&call, slater);
}

/* ---- Ratios without a move ---- */

fdet_status fdet_slater_ratios(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                               const fdet_batch *ratios, const fdet_index *walkers) {
  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->setup;
  const fdet_selection selection = fdet_select(&call, slater, walkers);
  fdet_check_lines(&call, "row", row, 1, selection.list.count, setup->n);
  const fdet_batch *vectors =
      check_vectors(&call, "values", FDET_READ, values, setup->type, selection.matrices, FDET_ANY, setup->n);
  if (!vectors) return fdet_end(&call);
  const fdet_batch *results =
      check_vectors(&call, "ratios", FDET_WRITE, ratios, setup->type, selection.matrices, 1, vectors->rows);
  if (results && fdet_admit(&call, slater) && fdet_has_elements(results))
    call.status = slater->operations->ratios(slater->state, row, vectors, results, fdet_listed(&selection));
  return fdet_end(&call);
}

/* Checks n x m ratios, against m vectors for each row or m for all. */
static fdet_status ratios_of_all_rows(const char *function, fdet_slater *slater, bool own_vectors,
                                      const fdet_batch *values, const fdet_batch *ratios) {
  fdet_call call;
  if (!fdet_begin_slater(&call, function, slater)) return fdet_end(&call);
  const int64_t n = slater->setup.n;
  const fdet_batch *results = fdet_check_per_matrix(&call, slater, "ratios", FDET_WRITE, ratios, n, FDET_ANY);
  if (!results) return fdet_end(&call);
  const int64_t rows = (own_vectors ? n : 1) * results->columns;
  const fdet_batch *vectors =
      check_vectors(&call, "values", FDET_READ, values, slater->setup.type, fdet_matrices(slater), rows, n);
  if (fdet_admit(&call, slater) && fdet_has_elements(results))
    call.status = (own_vectors ? slater->operations->row_ratios : slater->operations->ratio_table)(slater->state,
                                                                                                   vectors, results);
  return fdet_end_cancelling(&call, slater);
}

fdet_status fdet_slater_row_ratios(fdet_slater *slater, const fdet_batch *values, const fdet_batch *ratios) {
  return ratios_of_all_rows(__func__, slater, true, values, ratios);
}

fdet_status fdet_slater_ratio_table(fdet_slater *slater, const fdet_batch *values, const fdet_batch *ratios) {
  return ratios_of_all_rows(__func__, slater, false, values, ratios);
}

fdet_status fdet_slater_inverse_row(fdet_slater *slater, const fdet_index *row, const fdet_batch *out) {
  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->setup;
  fdet_check_lines(&call, "row", row, 1, setup->walkers, setup->n);
  const fdet_batch *result =
      check_vectors(&call, "out", FDET_WRITE, out, setup->type, fdet_matrices(slater), 1, setup->n);
  if (fdet_admit(&call, slater)) call.status = slater->operations->inverse_rows(slater->state, row, result);
  return fdet_end(&call);
}

fdet_status fdet_slater_inverse_rows(fdet_slater *slater, int64_t first, const fdet_batch *out) {
  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->setup;
  const fdet_batch *result =
      check_vectors(&call, "out", FDET_WRITE, out, setup->type, fdet_matrices(slater), FDET_ANY, setup->n);
  if (!result) return fdet_end(&call);
  if (first < 0 || first > setup->n - result->rows)
    fdet_refuse(&call, FDET_ERROR_ARGUMENT,
                "`first` is %" PRId64 " and `out` has %" PRId64 " rows, out of range for n = %" PRId64, first,
                result->rows, setup->n);
  const fdet_index rows = {.bits = 64, .count = result->rows, .first = first};
  if (fdet_admit(&call, slater) && rows.count)
    call.status = slater->operations->inverse_rows(slater->state, &rows, result);
  return fdet_end_cancelling(&call, slater);
}
