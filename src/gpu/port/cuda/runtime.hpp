// What the files of the CUDA port share.
#pragma once

#include <cuda_runtime_api.h>

#include "gpu/port.h"

struct cublasContext;

namespace port {

struct Solver;

struct Runtime : fdet_port {
  int ordinal;
  cudaStream_t stream, own_stream;
  cudaEvent_t handover;
  cublasContext *blas;
  void *blas_workspace;
  Solver *solver; // made at its first use
};

inline Runtime &runtime(fdet_port *port) { return *static_cast<Runtime *>(port); }

// Makes the port's device the current one for a scope.
class Current {
public:
  explicit Current(const Runtime &runtime) : wanted(runtime.ordinal), former(runtime.ordinal) {
    if (cudaGetDevice(&former) == cudaSuccess && former != wanted) cudaSetDevice(wanted);
  }
  ~Current() {
    if (former != wanted) cudaSetDevice(former);
  }
  Current(const Current &) = delete;
  Current &operator=(const Current &) = delete;

private:
  int wanted, former;
};

fdet_status check(const fdet_port &port, cudaError_t error, const char *call);

fdet_status launch_function(fdet_port *port, const void *kernel, int64_t groups, int threads, size_t scratch_bytes,
                            const void *arguments);

// The vendor's libraries: start them, point them at runtime.stream, and stop those that started.
fdet_status open_libraries(Runtime &runtime);
fdet_status bind_libraries(Runtime &runtime);
void close_libraries(Runtime &runtime);

} // namespace port
