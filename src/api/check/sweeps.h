/* The arguments of a sweep and of a refresh, which are the same for every state that moves rows of an n x n matrix. */
#ifndef FDET_API_SWEEPS_H
#define FDET_API_SWEEPS_H

#include <math.h>

#include "api/check/call.h"

/* `rows` vectors of n for each walker, of either real type. */
static inline const fdet_batch *fdet_check_real(fdet_call *call, const fdet_state_setup *setup, const char *name,
                                                const fdet_batch *view, int64_t rows) {
  if (!fdet_check_given(call, name, view)) return NULL;
  fdet_check_type(call, name, view->type);
  if (fdet_is_complex(view->type))
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has type %s, and must be real: float32 or float64", name,
                fdet_type_name(view->type));
  return fdet_check_vectors(call, name, FDET_READ, view, view->type, setup->walkers, rows, setup->n);
}

/* An n x n matrix for each walker. */
static inline const fdet_batch *fdet_check_offers(fdet_call *call, const fdet_state_setup *setup, const char *name,
                                                  const fdet_batch *view) {
  const fdet_form form = {setup->type, setup->walkers, setup->n, setup->n, false};
  const fdet_operand *operand = fdet_check_view(call, name, FDET_READ, view, &form);
  return operand ? &operand->view : NULL;
}

/* Replaces the views by the call's own copies. */
static inline void fdet_check_sweep(fdet_call *call, const fdet_state_setup *setup, fdet_sweep *sweep) {
  if (!isfinite(sweep->power) || sweep->power <= 0)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`power` is %g; it must be finite and positive", sweep->power);
  sweep->proposals = fdet_check_offers(call, setup, "proposals", sweep->proposals);
  sweep->thresholds = fdet_check_real(call, setup, "thresholds", sweep->thresholds, 1);
  if (sweep->coupling) sweep->coupling = fdet_check_real(call, setup, "coupling", sweep->coupling, setup->n);
  fdet_check_mask(call, "accepted", FDET_WRITE, sweep->accepted, setup->walkers * setup->n);
}

static inline void fdet_check_refresh(fdet_call *call, const fdet_state_setup *setup, double tolerance,
                                      const fdet_mask *mask) {
  if (!(tolerance >= 0)) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`tolerance` is %g; it must be 0 or more", tolerance);
  fdet_check_mask(call, "mask", FDET_READ, mask, setup->walkers);
}

/* `count` rows from `first` on. */
static inline void fdet_check_row_range(fdet_call *call, const fdet_state_setup *setup, int64_t first, int64_t count) {
  if (first < 0 || first > setup->n - count)
    fdet_refuse(call, FDET_ERROR_ARGUMENT,
                "`first` is %" PRId64 " and `out` has %" PRId64 " rows, out of range for n = %" PRId64, first, count,
                setup->n);
}

#endif
