/* Walks, ratios and single moves on a lattice. */
#include "api/lattice/lattice.h"

/* A vector of the lattice's type for each walker. Returns NULL if the call has failed. */
static const fdet_batch *check_ratios(fdet_call *call, const fdet_state *state, const fdet_batch *ratios,
                                      int64_t length) {
  const fdet_form form = {state->setup.type, state->setup.walkers, 1, length, true};
  const fdet_operand *operand = fdet_check_view(call, "ratios", FDET_WRITE, ratios, &form);
  return operand ? &operand->view : NULL;
}

fdet_status fdet_lattice_walk(fdet_lattice *lattice, const fdet_moves *moves, const fdet_index *choices,
                              const fdet_batch *thresholds, double power, int32_t *accepted, int32_t *applied) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice) || !fdet_check_given(&call, "choices", choices))
    return fdet_end(&call);
  const int64_t walkers = lattice->state.setup.walkers;
  const fdet_moves list = fdet_check_moves(&call, moves, FDET_ANY);
  fdet_check_size(&call, "choices.count", choices->count, FDET_MAX_COUNT);
  fdet_check_lines(&call, "choices", choices, choices->count, walkers, list.count);
  const fdet_operand *tests =
      fdet_check_view(&call, "thresholds", FDET_READ, thresholds, &(fdet_form){0, walkers, 1, choices->count, true});
  if (tests && fdet_is_complex(tests->view.type))
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`thresholds` has type %s, and must be real",
                fdet_type_name(tests->view.type));
  if (!(power > 0 && power <= DBL_MAX))
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`power` is %g; it must be finite and positive", power);
  if (accepted) fdet_check_array(&call, "accepted", FDET_WRITE, accepted, walkers, sizeof *accepted);
  if (applied) fdet_check_array(&call, "applied", FDET_WRITE, applied, walkers, sizeof *applied);
  fdet_check_move_entries(&call, &list, lattice->state.setup.n);
  fdet_check_choice_entries(&call, choices, walkers, list.count);
  if (tests && fdet_admit(&call, &lattice->state)) {
    fdet_index steps = *choices;
    if (walkers == 1 || !steps.count || !steps.data) steps.stride = 0;
    call.status =
        lattice->operations->walk(lattice->own, &(fdet_walk){&list, &steps, &tests->view, power, accepted, applied});
  }
  return fdet_end_cancelling(&call, &lattice->state);
}

fdet_status fdet_lattice_ratios(fdet_lattice *lattice, const fdet_moves *moves, const fdet_batch *ratios) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  const fdet_moves list = fdet_check_moves(&call, moves, FDET_ANY);
  const fdet_batch *out = check_ratios(&call, &lattice->state, ratios, list.count);
  fdet_check_move_entries(&call, &list, lattice->state.setup.n);
  if (fdet_admit(&call, &lattice->state) && list.count)
    call.status = lattice->operations->ratios(lattice->own, &list, out);
  return fdet_end(&call);
}

fdet_status fdet_lattice_propose(fdet_lattice *lattice, const fdet_moves *moves, const fdet_batch *ratios) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  const fdet_moves list = fdet_check_moves(&call, moves, lattice->state.setup.walkers);
  const fdet_batch *out = ratios ? check_ratios(&call, &lattice->state, ratios, 1) : NULL;
  fdet_check_move_entries(&call, &list, lattice->state.setup.n);
  if (fdet_admit(&call, &lattice->state)) call.status = lattice->operations->propose(lattice->own, &list, out);
  return fdet_end_with_proposal(&call, &lattice->state, true);
}

fdet_status fdet_lattice_accept(fdet_lattice *lattice, const fdet_mask *mask, const fdet_mask *committed) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  fdet_check_mask(&call, "mask", FDET_READ, mask, lattice->state.setup.walkers);
  fdet_check_mask(&call, "committed", FDET_WRITE, committed, lattice->state.setup.walkers);
  if (!lattice->state.proposal_live)
    fdet_refuse(&call, FDET_ERROR_STATE, "no proposal is live: none was made, or it was accepted or cancelled");
  if (fdet_admit(&call, &lattice->state)) call.status = lattice->operations->accept(lattice->own, mask, committed);
  return fdet_end_cancelling(&call, &lattice->state);
}
