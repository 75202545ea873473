// What the files of the CUDA port share.
#pragma once

#include <cuda_runtime_api.h>

#include "gpu/port.h"

#define FDET_VENDOR(name) cuda##name
#define FDET_VENDOR_PREFIX "cuda"
#define FDET_VENDOR_NAME "CUDA"

struct CUctx_st;
struct cublasContext;
struct cusolverDnContext;

namespace port {

// What makes a device current in a thread: one of the driver's contexts, or none.
using Binding = CUctx_st *;

// cuSOLVER leaves much of the device idle, so this many matrices run side by side.
constexpr int solver_lanes = 4;

// The first lane works on the port's stream, and has neither stream nor event.
struct Lane {
  cusolverDnContext *solver;
  cudaStream_t stream;
  cudaEvent_t event;
};

// Destroying a handle synchronizes the device, which invalidates every capture on it, in any mode. So a port that
// closes leaves its handles to the next one that opens in the same context of the driver.
struct Handles {
  unsigned long long context;
  cublasContext *blas;
  Lane lanes[solver_lanes];
  Handles *next_spare;
};

struct Runtime : fdet_port {
  int ordinal;
  bool reads_pageable;
  cudaStream_t stream, own_stream;
  cudaEvent_t handover;
  Handles *handles;
  void *blas_workspace;
  void *solver_library; // loaded at its first use, and never unloaded
  // For each precision, the environment variable that asks cuBLAS for other arithmetic than IEEE's, if one does.
  const char *single_override, *double_override;
  cudaStream_t side; // for work aside; made at its first use
  cudaEvent_t crossing;
  bool forked;
};

// Tells the driver's current context from all others of the process, also from the one after a reset of the device.
fdet_status identify_context(const Runtime &self, unsigned long long &id);

// Whether the plug-in has code that the current device can run.
cudaError_t find_kernels();

fdet_status launch_function(fdet_port *port, const void *kernel, int64_t groups, int threads, size_t scratch_bytes,
                            const void *arguments);

} // namespace port

#include "gpu/port/common/streams.hpp"
