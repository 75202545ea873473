/* Plans the threads of a sum of matrices. */
#include "cpu/runtime/device.h"
#include "cpu/runtime/watch.h"
#include "cpu/tuning.h"

static fdet_status add(fdet_device *device, const fdet_term *a, const fdet_term *b, const fdet_batch *c) {
  if (c->rows == 0 || c->columns == 0) return FDET_OK;
  const int64_t elements = c->rows * c->columns;
  const bool pointers = c->pointers || a->matrix.pointers || (b && b->matrix.pointers);
  const bool divisible = fdet_min(c->rows, c->columns) >= ORDER_TO_DIVIDE && cpu_runner_of(device)->threads > 1;
  const int64_t group = pointers ? 1 : fdet_min(fdet_max(ADDED_ELEMENTS / elements, 1), c->count);
  const cpu_plan plan = {(c->count + group - 1) / group, group * elements, 0, divisible};
  return fdet_cpu_run_watched(cpu_runner_of(device), &plan, cpu_kernels_for((cpu_device *)device, c->type)->add,
                              &(cpu_add_job){a, b, c, group, !divisible && elements <= WORK_TO_ASK});
}

void fdet_cpu_blas_operations(fdet_backend *backend) { backend->add = add; }
