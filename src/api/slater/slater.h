/* The host's side of a Slater state, and the steps that its calls share. */
#ifndef FDET_API_SLATER_H
#define FDET_API_SLATER_H

#include "api/check/precedent.h"
#include "api/population/state.h"

/* What a state that borrows knows of the caller's inverses. */
typedef struct fdet_loan {
  bool bound;
  bool pageable;        /* they lie in ordinary host memory, which a GPU reads */
  bool stale;           /* a move may have been committed since the latest flush */
  fdet_operand operand; /* on the CPU, with its own copy of the pointers */
} fdet_loan;

struct fdet_slater {
  fdet_state state;
  const fdet_slater_operations *operations;
  fdet_slater_state *own; /* the population, as those operations take it */
  fdet_precedent last_move, last_query;
  fdet_loan loan;
  void *pointers[]; /* if it borrows: one for each inverse, and as many for each set of derivatives */
};

static inline bool fdet_begin_slater(fdet_call *call, const char *function, const fdet_slater *slater) {
  fdet_begin(call, function);
  if (slater) call->context = slater->state.context;
  return fdet_check_given(call, "slater", slater);
}

/* For a call that needs the matrices. */
static inline bool fdet_begin_owner(fdet_call *call, const char *function, const fdet_slater *slater) {
  if (fdet_begin_slater(call, function, slater) && slater->state.setup.borrowed)
    fdet_refuse(call, FDET_ERROR_STATE, "this call needs the matrices, and a state that borrows keeps none");
  return slater && fdet_ok(call);
}

/* For a call that needs the inverses. No output of it may overlap borrowed ones. */
static inline bool fdet_begin_loaded(fdet_call *call, const char *function, const fdet_slater *slater) {
  if (!fdet_begin_slater(call, function, slater)) return false;
  if (!slater->state.setup.borrowed) return true;
  if (!slater->loan.bound) fdet_refuse(call, FDET_ERROR_STATE, "the state has no inverses yet: call fdet_slater_bind");
  call->pageable = slater->loan.pageable;
  if (slater->loan.operand.bytes.high) call->operands[call->count++] = slater->loan.operand;
  return fdet_ok(call);
}

/* A back end holds the inverse transposed. */
static inline fdet_batch fdet_dual_of(const fdet_batch *inverse, uint32_t flags) {
  return flags & FDET_TRANSPOSE ? *inverse : fdet_transposed(*inverse);
}

/* borrow.c: the size of a handle, and the context's part in sparing later calls any allocation. */
size_t fdet_slater_bytes(const fdet_state_setup *setup);
void fdet_prepare_loans(fdet_call *call, const fdet_state_setup *setup);

/* A view of the state's type, with one rows x columns matrix for each of its own. Returns the call's own copy of it, or
 * NULL if the call has failed. */
static inline const fdet_batch *fdet_check_per_matrix(fdet_call *call, const fdet_state *state, const char *name,
                                                      fdet_access access, const fdet_batch *view, int64_t rows,
                                                      int64_t columns) {
  const fdet_operand *operand = fdet_check_view(
      call, name, access, view, &(fdet_form){state->setup.type, fdet_members(state), rows, columns, false});
  return operand ? &operand->view : NULL;
}

/* The short way of a call that follows a precedent. */
static inline fdet_status fdet_end_short(const char *function, fdet_status status) {
  if (status != FDET_OK) fdet_publish_failure(function);
  return status;
}

#endif
