// The current device, launches, limits and pinned memory: where CUDA's run time is not HIP's.
#include "runtime.hpp"

#include <cstdio>
#include <cuda.h>
#include <dlfcn.h>

namespace port {
namespace {

// The run time has loaded the driver. Linking it would keep the plug-in from loading, and saying why, without one.
template <class Function> Function *from_driver(const char *name) {
  static void *const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  return driver ? reinterpret_cast<Function *>(dlsym(driver, name)) : nullptr;
}

Binding current_context() {
  static const auto get = from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  Binding context = nullptr;
  return get && get(&context) == CUDA_SUCCESS ? context : nullptr;
}

} // namespace

// A thread without a context counts as being on device 0. Going back there by cudaSetDevice would make that context.
Current::Current(const Runtime &self) : former(current_context()) {
  int device = 0;
  if (former && succeeded(cudaGetDevice(&device)) && device == self.ordinal) return;
  succeeded(cudaSetDevice(self.ordinal));
  switched = former || self.ordinal != 0;
}

Current::~Current() {
  static const auto set = from_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  if (switched && set) set(former);
}

fdet_status identify_context(const Runtime &self, unsigned long long &id) {
  static const auto get = from_driver<decltype(cuCtxGetId)>("cuCtxGetId");
  const CUresult result = get ? get(current_context(), &id) : CUDA_ERROR_NOT_FOUND;
  if (result == CUDA_SUCCESS) return FDET_OK;
  return self.host->fail(FDET_ERROR_DEVICE, "cuCtxGetId failed with error %d", static_cast<int>(result));
}

fdet_status launch_function(fdet_port *port, const void *kernel, int64_t groups, int threads, size_t scratch_bytes,
                            const void *arguments) {
  const Runtime &self = runtime(port);
  scratch_bytes = (scratch_bytes + 15) / 16 * 16; // the compiler widens neighbouring reads to 16 aligned bytes
  return enqueue(self, [&] {
    constexpr size_t scratch_without_asking = size_t{48} << 10;
    if (scratch_bytes > scratch_without_asking) {
      const int most = static_cast<int>(self.limits.scratch_bytes);
      const cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
      if (error != cudaSuccess) return check(self, error, "cudaFuncSetAttribute");
    }
    void *list[] = {const_cast<void *>(arguments)};
    return FDET_VENDOR_CALL(self, LaunchKernel, kernel, dim3(groups), dim3(threads), list, scratch_bytes, self.stream);
  });
}

fdet_status read_limits(Runtime &self) {
  cudaDeviceProp device{};
  if (const fdet_status status = check(self, cudaGetDeviceProperties(&device, self.ordinal), "cudaGetDeviceProperties"))
    return status;
  const cudaError_t found = find_kernels();
  if (found == cudaErrorNoKernelImageForDevice || found == cudaErrorInvalidDeviceFunction) {
    succeeded(found);
    return self.host->fail(FDET_ERROR_UNAVAILABLE,
                           "cuda:%d (%s) has architecture %d%d, and the plug-in was built for %s: set "
                           "CMAKE_CUDA_ARCHITECTURES or CUDAARCHS to yours, which must be 70 or later",
                           self.ordinal, device.name, device.major, device.minor, FDET_CUDA_ARCHITECTURES);
  }
  if (const fdet_status status = check(self, found, "cudaFuncGetAttributes")) return status;
  self.reads_pageable = device.pageableMemoryAccess != 0;
  self.limits.processors = device.multiProcessorCount;
  self.limits.width = device.warpSize;
  self.limits.threads = device.maxThreadsPerBlock;
  self.limits.scratch_bytes = static_cast<int64_t>(device.sharedMemPerBlockOptin);
  self.limits.splits_products = device.major >= 8 && device.major <= 10 && device.minor == 0; // those for data centres
  std::snprintf(self.limits.name, sizeof self.limits.name, "%.127s", device.name);
  return FDET_OK;
}

fdet_status allocate_pinned(const Runtime &self, size_t bytes, void **pointer) {
  return FDET_VENDOR_CALL(self, MallocHost, pointer, bytes);
}

Error free_pinned(void *pointer) { return cudaFreeHost(pointer); }

} // namespace port

const char *fdet_port_unreachable(fdet_port *port, const void *pointer, bool *pageable) {
  const port::Runtime &self = port::runtime(port);
  const port::Current current(self);
  cudaPointerAttributes attributes{};
  if (!port::succeeded(cudaPointerGetAttributes(&attributes, pointer))) return "memory that CUDA does not know";
  if (attributes.type == cudaMemoryTypeUnregistered) {
    *pageable = true;
    return self.reads_pageable ? nullptr : "pageable host memory";
  }
  const bool foreign = attributes.type == cudaMemoryTypeDevice && attributes.device != self.ordinal;
  return foreign ? "another device's memory" : nullptr;
}
