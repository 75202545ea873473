/* Loading a Slater state, reading it back, and keeping its inverse accurate. */
#include "api/check/sweeps.h"
#include "api/slater/slater.h"

static fdet_status load(fdet_call *call, fdet_slater *slater, const fdet_batch *a, const fdet_index *walkers,
                        const fdet_batch *inverse, fdet_determinants determinants, uint32_t flags) {
  const fdet_state_setup *setup = &slater->state.setup;
  const fdet_selection selection = fdet_select(call, &slater->state, walkers);
  const fdet_form form = {setup->type, selection.members, setup->n, setup->n, false};
  const fdet_operand *matrix = fdet_check_view(call, "a", FDET_READ, a, &form);
  const fdet_operand *known = inverse ? fdet_check_view(call, "inverse", FDET_READ, inverse, &form) : NULL;
  fdet_check_determinants(call, FDET_READ, &determinants, setup->type, selection.members);
  if (matrix && fdet_admit(call, &slater->state) && selection.members) {
    const fdet_batch dual = known ? fdet_dual_of(&known->view, flags) : (fdet_batch){0};
    const fdet_contents contents = {.walkers = fdet_listed(&selection),
                                    .matrix = &matrix->view,
                                    .dual = known ? &dual : NULL,
                                    .determinants = determinants};
    call->status = slater->operations->load(slater->own, &contents);
  }
  return fdet_end_cancelling(call, &slater->state);
}

fdet_status fdet_slater_load(fdet_slater *slater, const fdet_batch *a, const fdet_index *walkers) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  return load(&call, slater, a, walkers, NULL, (fdet_determinants){0}, 0);
}

fdet_status fdet_slater_load_inverse(fdet_slater *slater, const fdet_batch *a, const fdet_index *walkers,
                                     const fdet_batch *inverse, const double *sign, const double *logabsdet,
                                     uint32_t flags) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater) || !fdet_check_given(&call, "inverse", inverse))
    return fdet_end(&call);
  fdet_check_flags(&call, flags, FDET_TRANSPOSE);
  if (!sign != !logabsdet)
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`%s` is NULL; give both `sign` and `logabsdet`, or neither",
                sign ? "logabsdet" : "sign");
  return load(&call, slater, a, walkers, inverse, (fdet_determinants){(double *)sign, (double *)logabsdet, NULL},
              flags);
}

static void read_contents(fdet_call *call, fdet_slater *slater, const fdet_contents *contents) {
  if (fdet_admit(call, &slater->state)) call->status = slater->operations->read(slater->own, contents);
}

fdet_status fdet_slater_matrix(fdet_slater *slater, const fdet_batch *out) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  const fdet_batch *matrix = fdet_check_per_matrix(&call, &slater->state, "out", FDET_WRITE, out, slater->state.setup.n,
                                                   slater->state.setup.n);
  read_contents(&call, slater, &(fdet_contents){.matrix = matrix});
  return fdet_end_cancelling(&call, &slater->state);
}

fdet_status fdet_slater_inverse(fdet_slater *slater, const fdet_batch *out, uint32_t flags) {
  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  fdet_check_flags(&call, flags, FDET_TRANSPOSE);
  const fdet_batch *inverse = fdet_check_per_matrix(&call, &slater->state, "out", FDET_WRITE, out,
                                                    slater->state.setup.n, slater->state.setup.n);
  if (!inverse) return fdet_end(&call);
  const fdet_batch dual = fdet_dual_of(inverse, flags);
  read_contents(&call, slater, &(fdet_contents){.dual = &dual});
  return fdet_end_cancelling(&call, &slater->state);
}

fdet_status fdet_slater_slogdet(fdet_slater *slater, double *sign, double *logabsdet) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  const fdet_contents contents = {.determinants = {sign, logabsdet, NULL}};
  fdet_check_determinants(&call, FDET_WRITE, &contents.determinants, slater->state.setup.type,
                          fdet_members(&slater->state));
  read_contents(&call, slater, &contents);
  return fdet_end(&call);
}

fdet_status fdet_slater_info(fdet_slater *slater, int32_t *info) {
  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  fdet_check_array(&call, "info", FDET_WRITE, info, fdet_members(&slater->state), sizeof *info);
  read_contents(&call, slater, &(fdet_contents){.determinants.info = info});
  return fdet_end(&call);
}

fdet_status fdet_slater_pending(fdet_slater *slater, int32_t *pending) {
  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  fdet_check_array(&call, "pending", FDET_WRITE, pending, fdet_members(&slater->state), sizeof *pending);
  read_contents(&call, slater, &(fdet_contents){.pending = pending});
  return fdet_end(&call);
}

fdet_status fdet_slater_inversions(fdet_slater *slater, int32_t *inversions) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  fdet_check_array(&call, "inversions", FDET_WRITE, inversions, fdet_members(&slater->state), sizeof *inversions);
  read_contents(&call, slater, &(fdet_contents){.inversions = inversions});
  return fdet_end(&call);
}

fdet_status fdet_slater_drift(fdet_slater *slater, double *drift) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  fdet_check_array(&call, "drift", FDET_WRITE, drift, fdet_members(&slater->state), sizeof *drift);
  if (fdet_admit(&call, &slater->state)) call.status = slater->operations->drift(slater->own, drift);
  return fdet_end_cancelling(&call, &slater->state);
}

fdet_status fdet_slater_refresh(fdet_slater *slater, double tolerance, const fdet_mask *mask) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  fdet_check_refresh(&call, &slater->state.setup, tolerance, mask);
  if (fdet_admit(&call, &slater->state)) call.status = slater->operations->refresh(slater->own, tolerance, mask);
  return fdet_end_cancelling(&call, &slater->state);
}
