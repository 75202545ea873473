/* A slow kernel. */
#ifndef TESTS_CUDA_SPIN_H
#define TESTS_CUDA_SPIN_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Occupies the stream until the host sets *released (pinned; may be NULL), or for that many seconds. */
cudaError_t launch_spin(cudaStream_t stream, const volatile int *released, double seconds);

#ifdef __cplusplus
}
#endif

#endif
