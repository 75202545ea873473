/* The CPU as a device, and the operations that make up its back end. */
#ifndef FDET_CPU_DEVICE_H
#define FDET_CPU_DEVICE_H

#include "cpu/kernels.h"

typedef struct cpu_device {
  cpu_team team;
  const cpu_kernels *const *kernels; /* in the order of fdet_type */
  char description[48];
} cpu_device;

static inline const cpu_kernels *cpu_kernels_for(const cpu_device *device, fdet_type type) {
  return device->kernels[type - FDET_FLOAT32];
}

/* Each fills in its part of the table. */
void fdet_cpu_batch_operations(fdet_backend *backend);
void fdet_cpu_state_operations(fdet_state_operations *operations);
void fdet_cpu_move_operations(fdet_state_operations *operations);

#endif
