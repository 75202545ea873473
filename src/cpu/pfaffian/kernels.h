/* What the driver of Pfaffians asks of the kernels, which exist once for each scalar type and instruction set. */
#ifndef FDET_CPU_PFAFFIAN_KERNELS_H
#define FDET_CPU_PFAFFIAN_KERNELS_H

#include "cpu/runtime/tables.h"
#include "pfaffian.h"

typedef struct cpu_skew_job {
  const fdet_skew_job *call;
  const struct cpu_pfaffian_kernels *wide; /* those in double precision */
  bool second_try;
} cpu_skew_job;

/* Scratch is in bytes. */
typedef struct cpu_pfaffian_kernels {
  int64_t lanes;
  cpu_task *eliminate_one;
  cpu_task *eliminate_lanes; /* an item is `lanes` matrices, of an even order from 2 */
  int64_t (*one_scratch)(const cpu_skew_job *job);
  int64_t (*lanes_scratch)(const cpu_skew_job *job);
} cpu_pfaffian_kernels;

const cpu_pfaffian_kernels *fdet_cpu_pfaffian_kernels_for(const cpu_device *device, fdet_type type);

#endif
