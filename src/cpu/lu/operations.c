/* Inverses, determinants and the LU family: each chooses its kernel and plans its threads and scratch. */
#include "cpu/runtime/device.h"
#include "cpu/runtime/watch.h"
#include "cpu/tuning.h"

static const cpu_kernels *kernels_of(fdet_device *device, fdet_type type) {
  return cpu_kernels_for((cpu_device *)device, type);
}

/* The choice rests on the shape, the count and the cap, never on the values or the threads, so that bits repeat. */
static bool suits_lanes(const cpu_kernels *kernels, const fdet_batch *a, fdet_type type) {
  const int64_t n = a->rows, group_bytes = n * n * fdet_scalar_bytes(type) * kernels->lanes;
  const bool enough = LANE_ORDER_PER_MATRIX * a->count > n || 4 * a->count >= 3 * kernels->lanes;
  return n > 0 && n <= LANE_MAX_ORDER && group_bytes <= LANE_GROUP_BYTES && enough;
}

static bool is_under_cap(fdet_device *device, int64_t scratch) {
  return (size_t)scratch <= cpu_runner_of(device)->host.options.workspace_limit;
}

/* Whether the count or the cap lets at most half of the threads take items of their own. Only then does a plan pay for
 * the scratch with which they all share one. */
static bool leaves_threads_idle(const cpu_runner *runner, const cpu_plan *plan) {
  const int64_t room = (int64_t)(runner->host.options.workspace_limit / (size_t)plan->scratch);
  return 2 * fdet_min(plan->items, room) <= runner->threads;
}

static fdet_status invert(fdet_device *device, const fdet_batch *a, const fdet_batch *inverse,
                          const fdet_determinants *determinants, bool in_double) {
  static const fdet_determinants nowhere;
  const fdet_type type = in_double ? fdet_double_of(a->type) : a->type;
  const cpu_kernels *kernels = kernels_of(device, type);
  const cpu_invert_job job = {a, inverse, determinants ? determinants : &nowhere,
                              kernels_of(device, fdet_double_of(type))};
  const int64_t n = a->rows, work = n * n * (n + 16) / (inverse ? 1 : 3), lanes = kernels->lanes;
  if (suits_lanes(kernels, a, type) && is_under_cap(device, kernels->lanes_scratch(&job))) {
    const cpu_plan plan = {(a->count + lanes - 1) / lanes, work * lanes, kernels->lanes_scratch(&job), false};
    return fdet_cpu_run_watched(cpu_runner_of(device), &plan, kernels->invert_lanes, &job);
  }
  cpu_plan plan = {a->count, work, kernels->one_scratch(&job, 1), false};
  plan.divisible = n >= ORDER_TO_DIVIDE && leaves_threads_idle(cpu_runner_of(device), &plan);
  if (plan.divisible) plan.scratch = kernels->one_scratch(&job, cpu_runner_of(device)->threads);
  return fdet_cpu_run_watched(cpu_runner_of(device), &plan, kernels->invert_one, &job);
}

static fdet_status lu_factor(fdet_device *device, const fdet_batch *a, int32_t *pivots, int32_t *info) {
  const cpu_kernels *kernels = kernels_of(device, a->type);
  const int64_t steps = fdet_min(a->rows, a->columns), lanes = kernels->lanes;
  if (a->rows == a->columns && steps <= FACTORED_ORDER_PER_LANE * lanes && suits_lanes(kernels, a, a->type) &&
      is_under_cap(device, kernels->factor_lanes_scratch(steps))) {
    const cpu_plan plan = {(a->count + lanes - 1) / lanes, steps * steps * steps * lanes,
                           kernels->factor_lanes_scratch(steps), false};
    return fdet_cpu_run_watched(cpu_runner_of(device), &plan, kernels->factor_lanes,
                                &(cpu_factor_job){a, pivots, info});
  }
  const cpu_plan plan = {a->count, a->rows * a->columns * (steps + 16) / 3,
                         kernels->elimination_scratch(a->rows, a->columns), steps >= ORDER_TO_DIVIDE};
  return fdet_cpu_run_watched(cpu_runner_of(device), &plan, kernels->lu_factor, &(cpu_factor_job){a, pivots, info});
}

static fdet_status solve(fdet_device *device, const cpu_solve_job *job) {
  const cpu_kernels *kernels = kernels_of(device, job->lu->type);
  cpu_runner *runner = cpu_runner_of(device);
  const int64_t n = job->lu->rows, m = job->b->columns;
  cpu_plan plan = {job->lu->count, n * n * (m + 8), kernels->solve_scratch(n, m, 1), false};
  plan.divisible = n >= ORDER_TO_DIVIDE && m > TILE_VECTORS * kernels->span && leaves_threads_idle(runner, &plan);
  if (plan.divisible) plan.scratch = kernels->solve_scratch(n, m, runner->threads);
  return fdet_cpu_run_watched(runner, &plan, kernels->lu_solve, job);
}

static fdet_status lu_solve(fdet_device *device, char operation, const fdet_batch *lu, const int32_t *pivots,
                            const fdet_batch *b, int32_t *info) {
  return solve(device, &(cpu_solve_job){operation, false, lu, b, pivots, info});
}

/* Each row of the inverse solves a system of its own with the transpose, which is what keeps inverse * a - I small. */
static fdet_status lu_invert(fdet_device *device, const fdet_batch *lu, const int32_t *pivots,
                             const fdet_batch *inverse, int32_t *info) {
  const fdet_batch transposed = fdet_transposed(*inverse);
  return solve(device, &(cpu_solve_job){'T', true, lu, &transposed, pivots, info});
}

typedef struct logdet_job {
  const fdet_batch *lu;
  const int32_t *pivots;
  double *logdet;
  int32_t *info;
} logdet_job;

static double diagonal_part(const cpu_matrix *a, int64_t k, int64_t part) {
  if (!a->data || part >= fdet_parts(a->type)) return 0;
  const int64_t at = k * (a->row_stride + a->column_stride) * fdet_parts(a->type) + part;
  return fdet_is_single(a->type) ? (double)((const float *)a->data)[at] : ((const double *)a->data)[at];
}

static void logdet_each(const void *argument, int64_t w, const cpu_worker *worker) {
  (void)worker;
  const logdet_job *job = argument;
  const cpu_matrix lu = cpu_matrix_at(job->lu, w);
  cpu_product product = {1, 0, 0};
  double phase = 0;
  int32_t info = 0;
  for (int64_t k = 0; k < lu.rows && info != FDET_INFO_BAD_INDEX; k++) {
    const int32_t pivot = job->pivots[w * lu.rows + k];
    const double sign = pivot == k + 1 ? 1 : -1;
    const double re = sign * diagonal_part(&lu, k, 0), im = sign * diagonal_part(&lu, k, 1);
    if (pivot < 1 || pivot > lu.rows) {
      info = FDET_INFO_BAD_INDEX;
    } else if (!isfinite(re) || !isfinite(im)) {
      info = FDET_INFO_NOT_FINITE;
    } else if (re == 0 && im == 0) {
      info = info ? info : (int32_t)k + 1;
    } else {
      product = cpu_product_times(product, cpu_product_of(re, im));
      phase += atan2(im == 0 ? 0 : im, re); /* a negative zero would give -pi */
    }
  }
  job->logdet[2 * w] = info ? cpu_broken_determinant(info).logabsdet : cpu_product_log(product);
  job->logdet[2 * w + 1] = info < 0 ? (double)NAN : phase;
  if (job->info) job->info[w] = info;
}

static fdet_status lu_logdet(fdet_device *device, const fdet_batch *lu, const int32_t *pivots, double *logdet,
                             int32_t *info) {
  const cpu_plan plan = {.items = lu->count, .work = lu->rows * WORK_PER_ITEM};
  return fdet_cpu_run_watched(cpu_runner_of(device), &plan, logdet_each, &(logdet_job){lu, pivots, logdet, info});
}

void fdet_cpu_lu_operations(fdet_backend *backend) {
  backend->invert = invert;
  backend->lu_factor = lu_factor;
  backend->lu_solve = lu_solve;
  backend->lu_invert = lu_invert;
  backend->lu_logdet = lu_logdet;
}
