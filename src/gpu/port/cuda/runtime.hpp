// What the files of the CUDA port share.
#pragma once

#include <cuda_runtime_api.h>

#include "gpu/port.h"

#define FDET_VENDOR(name) cuda##name
#define FDET_VENDOR_PREFIX "cuda"
#define FDET_VENDOR_NAME "CUDA"

struct cublasContext;
struct cusolverDnContext;

namespace port {

// cuSOLVER leaves much of the device idle, so this many matrices run side by side.
constexpr int solver_lanes = 4;

// The first lane works on the port's stream, and has neither stream nor event.
struct Lane {
  cusolverDnContext *solver;
  cudaStream_t stream;
  cudaEvent_t event;
};

struct Runtime : fdet_port {
  int ordinal;
  cudaStream_t stream, own_stream;
  cudaEvent_t handover;
  cublasContext *blas;
  void *blas_workspace;
  void *solver_library; // loaded at its first use, and never unloaded
  Lane lanes[solver_lanes];
};

fdet_status launch_function(fdet_port *port, const void *kernel, int64_t groups, int threads, size_t scratch_bytes,
                            const void *arguments);

} // namespace port

#include "gpu/port/common/streams.hpp"
