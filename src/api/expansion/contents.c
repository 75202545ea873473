/* Loading a sum of determinants, and reading it back. */
#include "api/expansion/expansion.h"

fdet_status fdet_expansion_load(fdet_expansion *expansion, int64_t species, const fdet_batch *orbitals,
                                const fdet_index *walkers) {
  fdet_call call;
  const fdet_species_plan *own = fdet_begin_species(&call, __func__, expansion, species);
  if (!own) return fdet_end(&call);
  fdet_state *state = &expansion->state;
  const fdet_selection selection = fdet_select(&call, state, walkers);
  const fdet_batch *from =
      fdet_check_matrices(&call, expansion, "orbitals", FDET_READ, orbitals, selection.members, own->n, own->orbitals);
  if (fdet_admit(&call, state) && selection.members)
    call.status = expansion->operations->load(state->population, (int32_t)species, from, fdet_listed(&selection));
  return fdet_end_cancelling(&call, state);
}

fdet_status fdet_expansion_orbitals(fdet_expansion *expansion, int64_t species, const fdet_batch *out) {
  fdet_call call;
  const fdet_species_plan *own = fdet_begin_species(&call, __func__, expansion, species);
  if (!own) return fdet_end(&call);
  const fdet_state *state = &expansion->state;
  const fdet_batch *to =
      fdet_check_matrices(&call, expansion, "out", FDET_WRITE, out, state->setup.walkers, own->n, own->orbitals);
  if (fdet_admit(&call, state) && own->n)
    call.status = expansion->operations->orbitals(state->population, (int32_t)species, to);
  return fdet_end(&call);
}

static fdet_status evaluate(fdet_call *call, fdet_expansion *expansion, fdet_determinants psi,
                            const fdet_batch *derivatives) {
  if (fdet_admit(call, &expansion->state))
    call->status = expansion->operations->evaluate(expansion->state.population, &psi, derivatives);
  return fdet_end_keeping(call, expansion);
}

fdet_status fdet_expansion_slogpsi(fdet_expansion *expansion, double *sign, double *logabspsi) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  const fdet_state_setup *setup = &expansion->state.setup;
  if (sign) fdet_check_array(&call, "sign", FDET_WRITE, sign, setup->walkers * fdet_parts(setup->type), sizeof *sign);
  if (logabspsi) fdet_check_array(&call, "logabspsi", FDET_WRITE, logabspsi, setup->walkers, sizeof *logabspsi);
  return evaluate(&call, expansion, (fdet_determinants){sign, logabspsi, NULL}, NULL);
}

fdet_status fdet_expansion_info(fdet_expansion *expansion, int32_t *info) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  fdet_check_array(&call, "info", FDET_WRITE, info, expansion->state.setup.walkers, sizeof *info);
  return evaluate(&call, expansion, (fdet_determinants){.info = info}, NULL);
}

fdet_status fdet_expansion_log_derivatives(fdet_expansion *expansion, const fdet_batch *out) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  const fdet_state_setup *setup = &expansion->state.setup;
  const fdet_batch *to =
      fdet_check_vectors(&call, "out", FDET_WRITE, out, setup->type, setup->walkers, 1, expansion->planner->plan.terms);
  return evaluate(&call, expansion, (fdet_determinants){0}, to);
}

fdet_status fdet_expansion_inversions(fdet_expansion *expansion, int32_t *inversions) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  const fdet_state *state = &expansion->state;
  fdet_check_array(&call, "inversions", FDET_WRITE, inversions, state->setup.walkers, sizeof *inversions);
  if (fdet_admit(&call, state)) call.status = expansion->operations->inversions(state->population, inversions);
  return fdet_end(&call);
}
