/* The CPU as a device: its threads, and the kernels of its instruction set. */
#ifndef FDET_CPU_DEVICE_H
#define FDET_CPU_DEVICE_H

#include "cpu/kernels.h"

typedef struct cpu_device {
  cpu_runner runner;
  int32_t set; /* the instruction set, as tables.h counts them */
  char description[48];
} cpu_device;

const cpu_kernels *cpu_kernels_for(const cpu_device *device, fdet_type type);

static inline cpu_runner *cpu_runner_of(fdet_device *device) { return &((cpu_device *)device)->runner; }

/* Each fills in its part of the table. */
void fdet_cpu_device_operations(fdet_backend *backend);
void fdet_cpu_blas_operations(fdet_backend *backend);
void fdet_cpu_lu_operations(fdet_backend *backend);
void fdet_cpu_slater_life_operations(fdet_slater_operations *operations);
void fdet_cpu_slater_content_operations(fdet_slater_operations *operations);
void fdet_cpu_slater_move_operations(fdet_slater_operations *operations);

#endif
