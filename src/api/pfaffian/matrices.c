/* The Pfaffians and inverses of batches of skew matrices. */
#include "api/dense/square.h"
#include "api/pfaffian/reading.h"

/* Checks the flags and the arrays of a job whose views have passed, and runs it. */
static void run(fdet_call *call, fdet_skew_job job, uint32_t flags) {
  const fdet_context *context = call->context;
  const fdet_determinants *to = &job.pfaffians;
  const int64_t count = job.a.count;
  fdet_check_flags(call, flags, READING_FLAGS | FDET_IN_DOUBLE | (job.inverting ? FDET_TRANSPOSE : 0));
  job.reading = check_reading(call, flags);
  job.type = flags & FDET_IN_DOUBLE ? fdet_double_of(job.a.type) : job.a.type;
  fdet_check_determinants(call, FDET_WRITE, &(fdet_determinants){to->sign, NULL, to->info}, job.type, count);
  if (to->logabsdet) fdet_check_array(call, "logabspf", FDET_WRITE, to->logabsdet, count, sizeof(double));
  if (fdet_ready(call) && count) call->status = context->backend->pfaffian->eliminate(context->device, &job);
}

fdet_status fdet_slogpf(fdet_context *context, const fdet_batch *a, double *sign, double *logabspf, int32_t *info,
                        uint32_t flags) {
  fdet_call call;
  const fdet_operand *source = begin_square(&call, __func__, context, "a", a);
  if (source) run(&call, (fdet_skew_job){.a = source->view, .pfaffians = {sign, logabspf, info}}, flags);
  return fdet_end(&call);
}

fdet_status fdet_pf(fdet_context *context, const fdet_batch *a, double *pf, int32_t *info, uint32_t flags) {
  fdet_call call;
  const fdet_operand *source = begin_square(&call, __func__, context, "a", a);
  if (!source) return fdet_end(&call);
  fdet_check_array(&call, "pf", FDET_WRITE, pf, a->count * fdet_parts(a->type), sizeof *pf);
  run(&call, (fdet_skew_job){.a = source->view, .pfaffians.info = info, .values = pf}, flags);
  return fdet_end(&call);
}

fdet_status fdet_skew_invert(fdet_context *context, const fdet_batch *a, const fdet_batch *inverse, double *sign,
                             double *logabspf, int32_t *info, uint32_t flags) {
  fdet_call call;
  fdet_operand *source = begin_square(&call, __func__, context, "a", a);
  const fdet_operand *result = source ? check_inverse(&call, source, inverse) : NULL;
  if (!result) return fdet_end(&call);
  const fdet_batch stored = flags & FDET_TRANSPOSE ? fdet_transposed(result->view) : result->view;
  run(&call, (fdet_skew_job){source->view, stored, true, .pfaffians = {sign, logabspf, info}}, flags);
  return fdet_end(&call);
}
