/* The operations on batches of matrices that need no state: inverses, determinants, the LU family and sums. */
#include <string.h>

#include "api/dense/square.h"

static void run_invert(fdet_call *call, const fdet_batch *a, const fdet_batch *inverse,
                       const fdet_determinants *determinants, uint32_t flags) {
  const fdet_context *context = call->context;
  const bool in_double = (flags & FDET_IN_DOUBLE) && fdet_is_single(a->type);
  fdet_check_determinants(call, FDET_WRITE, determinants, a->type, a->count);
  if (fdet_ready(call) && a->count)
    call->status = context->backend->invert(context->device, a, inverse, determinants, in_double);
}

fdet_status fdet_invert(fdet_context *context, const fdet_batch *a, const fdet_batch *inverse, double *sign,
                        double *logabsdet, int32_t *info, uint32_t flags) {
  fdet_call call;
  fdet_operand *source = begin_square(&call, __func__, context, "a", a);
  const fdet_operand *result = source ? check_inverse(&call, source, inverse) : NULL;
  if (!result) return fdet_end(&call);
  fdet_check_flags(&call, flags, FDET_TRANSPOSE | FDET_IN_DOUBLE);
  const fdet_batch stored = flags & FDET_TRANSPOSE ? fdet_transposed(result->view) : result->view;
  run_invert(&call, &source->view, &stored, &(fdet_determinants){sign, logabsdet, info}, flags);
  return fdet_end(&call);
}

fdet_status fdet_slogdet(fdet_context *context, const fdet_batch *a, double *sign, double *logabsdet, int32_t *info,
                         uint32_t flags) {
  fdet_call call;
  const fdet_operand *source = begin_square(&call, __func__, context, "a", a);
  fdet_check_flags(&call, flags, FDET_IN_DOUBLE);
  if (source) run_invert(&call, &source->view, NULL, &(fdet_determinants){sign, logabsdet, info}, flags);
  return fdet_end(&call);
}

/* ---- The LU family ---- */

/* Checks the arrays that all of the family take, and tells whether there is work to do. */
static bool ready_with_pivots(fdet_call *call, const fdet_batch *lu, fdet_access access, const int32_t *pivots,
                              const int32_t *info) {
  fdet_check_array(call, "pivots", access, pivots, lu->count * fdet_min(lu->rows, lu->columns), sizeof *pivots);
  if (info) fdet_check_array(call, "info", FDET_WRITE, info, lu->count, sizeof *info);
  return fdet_ready(call) && lu->count;
}

fdet_status fdet_lu_factor(fdet_context *context, const fdet_batch *a, int32_t *pivots, int32_t *info) {
  fdet_call call;
  if (!fdet_begin_on(&call, __func__, context)) return fdet_end(&call);
  const fdet_operand *matrix = check_factored(&call, "a", FDET_WRITE, a);
  if (matrix && ready_with_pivots(&call, a, FDET_WRITE, pivots, info))
    call.status = context->backend->lu_factor(context->device, &matrix->view, pivots, info);
  return fdet_end(&call);
}

fdet_status fdet_lu_solve(fdet_context *context, char operation, const fdet_batch *lu, const int32_t *pivots,
                          const fdet_batch *b, int32_t *info) {
  fdet_call call;
  const fdet_operand *factors = begin_square(&call, __func__, context, "lu", lu);
  if (!factors) return fdet_end(&call);
  const char letter = fdet_check_operation(&call, "operation", operation);
  const fdet_operand *sides =
      fdet_check_view(&call, "b", FDET_WRITE, b, &(fdet_form){lu->type, lu->count, lu->rows, FDET_ANY, false});
  if (sides && ready_with_pivots(&call, lu, FDET_READ, pivots, info))
    call.status = context->backend->lu_solve(context->device, letter, &factors->view, pivots, &sides->view, info);
  return fdet_end(&call);
}

fdet_status fdet_lu_invert(fdet_context *context, const fdet_batch *lu, const int32_t *pivots,
                           const fdet_batch *inverse, int32_t *info) {
  fdet_call call;
  fdet_operand *factors = begin_square(&call, __func__, context, "lu", lu);
  const fdet_operand *result = factors ? check_inverse(&call, factors, inverse) : NULL;
  if (result && ready_with_pivots(&call, lu, FDET_READ, pivots, info))
    call.status = context->backend->lu_invert(context->device, &factors->view, pivots, &result->view, info);
  return fdet_end(&call);
}

fdet_status fdet_lu_logdet(fdet_context *context, const fdet_batch *lu, const int32_t *pivots, double *logdet,
                           int32_t *info) {
  fdet_call call;
  const fdet_operand *factors = begin_square(&call, __func__, context, "lu", lu);
  if (!factors) return fdet_end(&call);
  fdet_check_array(&call, "logdet", FDET_WRITE, logdet, 2 * lu->count, sizeof *logdet);
  if (ready_with_pivots(&call, lu, FDET_READ, pivots, info))
    call.status = context->backend->lu_logdet(context->device, &factors->view, pivots, logdet, info);
  return fdet_end(&call);
}

/* ---- Sums and copies ---- */

static void read_factor(const void *scalar, fdet_type type, double factor[2]) {
  if (fdet_is_single(type)) {
    float parts[2] = {0, 0};
    memcpy(parts, scalar, (size_t)fdet_scalar_bytes(type));
    factor[0] = parts[0];
    factor[1] = parts[1];
  } else {
    memcpy(factor, scalar, (size_t)fdet_scalar_bytes(type));
  }
}

static void set_term(fdet_term *term, char letter, const fdet_batch *view) {
  term->matrix = letter == 'N' ? *view : fdet_transposed(*view);
  term->conjugate = letter == 'C' && fdet_is_complex(view->type);
}

/* The form of the view that has the shape of `view` after the operation, or before it. */
static fdet_form form_across(char letter, const fdet_batch *view) {
  const fdet_batch turned = letter == 'N' ? *view : fdet_transposed(*view);
  return form_of(&turned);
}

static fdet_term check_term(fdet_call *call, const char *name, char letter, const void *factor, const fdet_batch *view,
                            fdet_operand *sum) {
  fdet_term term = {0};
  read_factor(factor, sum->view.type, term.factor);
  if (term.factor[0] == 0 && term.factor[1] == 0) return term;
  const fdet_form form = form_across(letter, &sum->view);
  fdet_operand *operand = fdet_check_view(call, name, FDET_READ, view, &form);
  if (letter == 'N') fdet_allow_in_place(call, operand, sum);
  if (operand) set_term(&term, letter, &operand->view);
  return term;
}

fdet_status fdet_geam(fdet_context *context, char operation_a, char operation_b, const void *alpha, const fdet_batch *a,
                      const void *beta, const fdet_batch *b, const fdet_batch *c) {
  fdet_call call;
  if (!fdet_begin_on(&call, __func__, context)) return fdet_end(&call);
  const char letter_a = fdet_check_operation(&call, "operation_a", operation_a);
  const char letter_b = fdet_check_operation(&call, "operation_b", operation_b);
  fdet_operand *sum = fdet_check_view(&call, "c", FDET_WRITE, c, &any_form);
  if (!sum || !fdet_check_given(&call, "alpha", alpha) || !fdet_check_given(&call, "beta", beta))
    return fdet_end(&call);
  const fdet_term first = check_term(&call, "a", letter_a, alpha, a, sum);
  const fdet_term second = check_term(&call, "b", letter_b, beta, b, sum);
  if (fdet_ready(&call) && fdet_has_elements(c))
    call.status = context->backend->add(context->device, &first, &second, &sum->view);
  return fdet_end(&call);
}

fdet_status fdet_convert(fdet_context *context, char operation, const fdet_batch *from, const fdet_batch *to) {
  fdet_call call;
  if (!fdet_begin_on(&call, __func__, context)) return fdet_end(&call);
  const char letter = fdet_check_operation(&call, "operation", operation);
  const fdet_operand *source = fdet_check_view(&call, "from", FDET_READ, from, &any_form);
  if (!source) return fdet_end(&call);
  fdet_form form = form_across(letter, from);
  form.type = any_form.type;
  const fdet_operand *result = fdet_check_view(&call, "to", FDET_WRITE, to, &form);
  if (!result) return fdet_end(&call);
  if (fdet_is_complex(from->type) != fdet_is_complex(to->type))
    fdet_refuse(&call, FDET_ERROR_ARGUMENT,
                "`from` has type %s and `to` has type %s; both must be real, or both complex",
                fdet_type_name(from->type), fdet_type_name(to->type));
  fdet_term term = {.factor = {1, 0}};
  set_term(&term, letter, &source->view);
  if (fdet_ready(&call) && fdet_has_elements(to))
    call.status = context->backend->add(context->device, &term, &(fdet_term){0}, &result->view);
  return fdet_end(&call);
}
