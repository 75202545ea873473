/* Pfaffians and inverses of a batch of skew matrices. */
#ifndef FDET_GPU_PFAFFIAN_ELIMINATE_H
#define FDET_GPU_PFAFFIAN_ELIMINATE_H

#include "gpu/runtime/device.h"
#include "pfaffian.h"

fdet_status fdet_gpu_eliminate_skew(fdet_device *device, const fdet_skew_job *job);

/* Only takes the workspace that such a job needs. Its addresses may be NULL. */
fdet_status fdet_gpu_prepare_skew(fdet_device *device, const fdet_skew_job *job);

#endif
