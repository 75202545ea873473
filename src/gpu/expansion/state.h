/* A sum of determinants on a GPU, as its schedules see it. */
#ifndef FDET_GPU_EXPANSION_STATE_H
#define FDET_GPU_EXPANSION_STATE_H

#include "gpu/expansion/launches.h"
#include "gpu/population/population.h"

typedef struct fdet_gpu_sum {
  fdet_population population;
  const fdet_expansion_plan *plan;
  fdet_buffer plan_memory;
  fdet_sums sums;
  fdet_sum_workshops for_rows, for_settling; /* without memory or items */
} fdet_gpu_sum;

/* plan.c: copies the plan to the device, with the uses of its nodes, and lays out the records and the work space. */
fdet_status fdet_gpu_upload_plan(fdet_device *device, fdet_gpu_sum *state);

#endif
