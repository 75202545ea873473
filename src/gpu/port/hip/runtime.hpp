// What the files of the HIP port share.
#pragma once

#include <hip/hip_runtime_api.h>

#include "gpu/port.h"

#define FDET_VENDOR(name) hip##name
#define FDET_VENDOR_PREFIX "hip"
#define FDET_VENDOR_NAME "HIP"

namespace port {

// What makes a device current in a thread: its ordinal.
using Binding = int;

struct Runtime : fdet_port {
  int ordinal;
  bool reads_pageable;
  hipStream_t stream, own_stream;
  hipEvent_t handover;
  void *blas, *blas_workspace; // rocSOLVER works on rocBLAS's handle
  hipStream_t side;            // for work aside; made at its first use
  hipEvent_t crossing;
  bool forked;
};

// The kernel takes the arguments, and the index of the first group of its launch.
fdet_status launch_function(fdet_port *port, const void *kernel, int64_t groups, int threads, size_t scratch_bytes,
                            const void *arguments);

} // namespace port

#include "gpu/port/common/streams.hpp"
