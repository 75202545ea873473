/* Checks of the matrices that a call factors or inverts. */
#ifndef FDET_API_SQUARE_H
#define FDET_API_SQUARE_H

#include "api/check/call.h"

static const fdet_form any_form = {.count = FDET_ANY, .rows = FDET_ANY, .columns = FDET_ANY};

static inline fdet_form form_of(const fdet_batch *view) {
  return (fdet_form){view->type, view->count, view->rows, view->columns, false};
}

/* The matrix to factor, or its factors. The order comes first: past the limit, no other fault matters. */
static inline fdet_operand *check_factored(fdet_call *call, const char *name, fdet_access access,
                                           const fdet_batch *view) {
  if (view && fdet_max(view->rows, view->columns) > FDET_MAX_ORDER)
    fdet_refuse(call, FDET_ERROR_LIMIT, "`%s` is %" PRId64 " x %" PRId64 ", past the limit of %d rows or columns", name,
                view->rows, view->columns, FDET_MAX_ORDER);
  return fdet_check_view(call, name, access, view, &any_form);
}

/* Begins a call whose first view is a square input. Returns NULL if it has failed. */
static inline fdet_operand *begin_square(fdet_call *call, const char *function, fdet_context *context, const char *name,
                                         const fdet_batch *view) {
  if (!fdet_begin_on(call, function, context) || !fdet_check_given(call, name, view)) return NULL;
  if (view->rows != view->columns && fdet_min(view->rows, view->columns) >= 0)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` is %" PRId64 " x %" PRId64 ", and must be square", name, view->rows,
                view->columns);
  return check_factored(call, name, FDET_READ, view);
}

static inline fdet_operand *check_inverse(fdet_call *call, fdet_operand *source, const fdet_batch *inverse) {
  const fdet_form form = form_of(&source->view);
  fdet_operand *result = fdet_check_view(call, "inverse", FDET_WRITE, inverse, &form);
  fdet_allow_in_place(call, source, result);
  return result;
}

#endif
