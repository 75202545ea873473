/* The faults that a lattice's kernels meet in the contents of arrays, on their way to the host. */
#ifndef FDET_GPU_LATTICE_FAULTS_H
#define FDET_GPU_LATTICE_FAULTS_H

#include "gpu/runtime/device.h"
#include "lattice_rules.h"

/* In pinned memory, one for a device. */
struct fdet_gpu_faults {
  fdet_fault earlier; /* the first that has not been reported */
  fdet_fault awaited; /* of a call that waits for its inspection */
};

/* Reports and clears the earlier fault, if there is one. It does not wait. */
static inline fdet_status fdet_gpu_report_fault(fdet_device *device) {
  if (!device->faults || device->faults->earlier.cause == FDET_NO_FAULT) return FDET_OK;
  const fdet_fault fault = device->faults->earlier;
  device->faults->earlier.cause = FDET_NO_FAULT;
  return fdet_report_fault(device->host->fail, "in an earlier call, ", &fault);
}

#endif
