// Launches, limits and pinned memory: where CUDA's run time is not HIP's.
#include "runtime.hpp"

#include <cstdio>

namespace port {

fdet_status launch_function(fdet_port *port, const void *kernel, int64_t groups, int threads, size_t scratch_bytes,
                            const void *arguments) {
  const Current current(runtime(port));
  scratch_bytes = (scratch_bytes + 15) / 16 * 16; // the compiler widens neighbouring reads to 16 aligned bytes
  constexpr size_t scratch_without_asking = size_t{48} << 10;
  if (scratch_bytes > scratch_without_asking) {
    const int most = static_cast<int>(port->limits.scratch_bytes);
    const cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
    if (error != cudaSuccess) return check(*port, error, "cudaFuncSetAttribute");
  }
  void *list[] = {const_cast<void *>(arguments)};
  return check(*port, cudaLaunchKernel(kernel, dim3(groups), dim3(threads), list, scratch_bytes, runtime(port).stream),
               "cudaLaunchKernel");
}

fdet_status read_limits(Runtime &self) {
  cudaDeviceProp device{};
  if (const fdet_status status = check(self, cudaGetDeviceProperties(&device, self.ordinal), "cudaGetDeviceProperties"))
    return status;
  if (device.major < 8) {
    return self.host->fail(FDET_ERROR_UNAVAILABLE, "cuda:%d (%s) has compute capability %d.%d; 8.0 or later is needed",
                           self.ordinal, device.name, device.major, device.minor);
  }
  self.limits.processors = device.multiProcessorCount;
  self.limits.width = device.warpSize;
  self.limits.threads = device.maxThreadsPerBlock;
  self.limits.scratch_bytes = static_cast<int64_t>(device.sharedMemPerBlockOptin);
  std::snprintf(self.limits.name, sizeof self.limits.name, "%.127s", device.name);
  return FDET_OK;
}

fdet_status allocate_pinned(const Runtime &self, size_t bytes, void **pointer) {
  return FDET_VENDOR_CALL(self, MallocHost, pointer, bytes);
}

Error free_pinned(void *pointer) { return cudaFreeHost(pointer); }

} // namespace port

const char *fdet_port_unreachable(fdet_port *port, const void *pointer) {
  const port::Runtime &self = port::runtime(port);
  const port::Current current(self);
  cudaPointerAttributes attributes{};
  if (!port::succeeded(cudaPointerGetAttributes(&attributes, pointer))) return "memory that CUDA does not know";
  if (attributes.type == cudaMemoryTypeUnregistered) return "pageable host memory";
  const bool foreign = attributes.type == cudaMemoryTypeDevice && attributes.device != self.ordinal;
  return foreign ? "another device's memory" : nullptr;
}
