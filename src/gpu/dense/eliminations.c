/* Eliminations that the vendor's library may take. Its solver works on a copy, which has the layout and the
 * precision that it needs and nothing that is not finite; what is wrong with a matrix is found by our own kernels. */
#include "gpu/dense/dense.h"
#include "gpu/lu/eliminate.h"
#include "gpu/lu/tuning.h"
#include "gpu/solve/solve.h"

static fdet_status write_factors(const fdet_lu_plan *plan, const fdet_elimination *job) {
  const fdet_transfer out = {.from = plan->factors,
                             .to = job->out,
                             .faults = plan->may_be_rough ? plan->faults : NULL,
                             .not_finite = plan->result_not_finite};
  const fdet_verdict verdict = {.kind = FDET_RESULT_FACTORS,
                                .result = job->out,
                                .faults = plan->faults,
                                .not_finite = plan->result_not_finite,
                                .info = job->determinants.info};
  FDET_TRY(fdet_launch_transfer(plan->device->port, &out));
  return fdet_launch_verdict(plan->device->port, &verdict);
}

static fdet_batch diagonals_of(fdet_batch view) {
  view.rows = 1;
  view.column_stride += view.row_stride;
  return view;
}

static fdet_status eliminate_chunk(const fdet_lu_plan *plan, const fdet_elimination *job) {
  const fdet_transfer in = {
      .from = job->a, .to = plan->factors, .not_finite = plan->input_not_finite, .harmless = true};
  fdet_inspection inspection = {.factors = plan->factors,
                                .pivots = plan->pivots,
                                .not_finite = plan->input_not_finite,
                                .determinants = job->determinants,
                                .checked_pivots = job->pivots ? job->pivots : plan->pivots,
                                .taken_back = plan->may_be_rough ? plan->taken_back : NULL,
                                .harmless_pivots = plan->inverting ? plan->harmless_pivots : NULL};
  if (job->goal != FDET_GOAL_DETERMINANT) inspection.determinants.info = plan->faults;
  FDET_TRY(fdet_launch_transfer(plan->device->port, &in));
  FDET_TRY(fdet_gpu_vendor_getrf(plan));
  FDET_TRY(fdet_gpu_screen(plan->device, &(fdet_screen){*job, diagonals_of(plan->factors), plan->input_not_finite}));
  FDET_TRY(fdet_launch_inspect(plan->device->port, &inspection));
  if (job->goal == FDET_GOAL_DETERMINANT) return FDET_OK;
  if (job->goal == FDET_GOAL_FACTORS) return write_factors(plan, job);
  return fdet_gpu_solve_chunk(plan, &(fdet_solve){.factors = fdet_transposed(plan->factors),
                                                  .b = fdet_transposed(job->out),
                                                  .pivots = plan->pivots,
                                                  .info = job->determinants.info,
                                                  .transposed = true,
                                                  .inverting = true});
}

static fdet_elimination part_of(fdet_elimination job, int64_t first, int64_t count) {
  job.a = fdet_gpu_slice(job.a, first, count);
  job.out = fdet_gpu_slice(job.out, first, count);
  job.count = count;
  if (job.determinants.sign) job.determinants.sign += first * fdet_parts(job.type);
  if (job.determinants.logabsdet) job.determinants.logabsdet += first;
  if (job.determinants.info) job.determinants.info += first;
  if (job.pivots) job.pivots += first * fdet_min(job.a.rows, job.a.columns);
  return job;
}

/* Our elimination skips a matrix for nothing, and needs no workspace, only if it is one launch. A choice among complex
 * pivots cannot be taken back, since it may differ in every matrix. */
static bool can_take_back(const fdet_device *device, const fdet_elimination *job) {
  return fdet_fits_resident(&device->port->limits, job) &&
         !(job->goal == FDET_GOAL_FACTORS && fdet_is_complex(job->type));
}

/* It marks its own suspects, and leaves them to the chunk's review. */
static fdet_status take_back(const fdet_lu_plan *plan, fdet_elimination job) {
  job.slots.list = plan->taken_back;
  job.judged = false;
  return fdet_gpu_eliminate(plan->device, &job);
}

/* For a job that has no slots. */
static fdet_status provide(fdet_device *device, const fdet_elimination *job) {
  const bool inverting = job->goal == FDET_GOAL_INVERSE;
  if (job->a.rows == 0 || !fdet_gpu_picks_vendor(device, fdet_tuned_vendor_factors(&job->a)))
    return fdet_gpu_eliminate(device, job);
  fdet_lu_plan plan = {.device = device,
                       .type = job->type,
                       .rows = job->a.rows,
                       .columns = job->a.columns,
                       .sides = inverting ? job->a.rows : 0,
                       .vendor_factors = true,
                       .vendor_solves = inverting && fdet_gpu_picks_vendor(device, false),
                       .may_be_rough = can_take_back(device, job),
                       .copies_factors = true,
                       .inverting = inverting,
                       .job = *job};
  FDET_TRY(fdet_gpu_lu_reserve(&plan, job->count));
  if (!plan.vendor_factors) return fdet_gpu_eliminate(device, job);
  FDET_TRY(fdet_gpu_prepare_elimination(device, job)); /* so that the call is warm for a capture too */
  for (int64_t first = 0; first < job->count; first += plan.chunk) {
    plan.job = part_of(*job, first, fdet_min(plan.chunk, job->count - first));
    FDET_TRY(fdet_gpu_lu_begin_chunk(&plan, plan.job.count));
    FDET_TRY(eliminate_chunk(&plan, &plan.job));
    if (plan.may_be_rough) FDET_TRY(take_back(&plan, plan.job));
    FDET_TRY(fdet_gpu_review(device, &plan.job, plan.rooms));
  }
  return FDET_OK;
}

fdet_status fdet_gpu_invert(fdet_device *device, const fdet_batch *a, const fdet_batch *inverse,
                            const fdet_determinants *determinants, bool in_double) {
  /* Eliminating on the transpose makes a * inverse - I the small residual. */
  const fdet_elimination job = {.goal = inverse ? FDET_GOAL_INVERSE : FDET_GOAL_DETERMINANT,
                                .type = in_double ? fdet_double_of(a->type) : a->type,
                                .a = fdet_transposed(*a),
                                .out = fdet_transposed(inverse ? *inverse : *a),
                                .determinants = *determinants,
                                .count = a->count,
                                .judged = a->rows > 1};
  return provide(device, &job);
}

fdet_status fdet_gpu_lu_factor(fdet_device *device, const fdet_batch *a, int32_t *pivots, int32_t *info) {
  fdet_elimination job = {.goal = FDET_GOAL_FACTORS,
                          .type = a->type,
                          .a = *a,
                          .determinants.info = info,
                          .pivots = pivots,
                          .count = a->count};
  if (a->rows == 0 || a->columns == 0) job.a.rows = job.a.columns = 0;
  job.out = job.a;
  return provide(device, &job);
}
