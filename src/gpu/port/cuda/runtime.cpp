// Devices, memory, streams and launches on CUDA's run time.
#include "runtime.hpp"

#include <cstdio>
#include <new>

namespace port {

fdet_status check(const fdet_port &port, cudaError_t error, const char *call) {
  if (error == cudaSuccess) return FDET_OK;
  cudaGetLastError(); // or a later call would report it again
  return port.host->fail(error == cudaErrorMemoryAllocation ? FDET_ERROR_MEMORY : FDET_ERROR_DEVICE,
                         "%s failed with %s: %s", call, cudaGetErrorName(error), cudaGetErrorString(error));
}

fdet_status launch_function(fdet_port *port, const void *kernel, int64_t groups, int threads, size_t scratch_bytes,
                            const void *arguments) {
  const Current current(runtime(port));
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

namespace {

uint64_t capture_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  if (cudaStreamGetCaptureInfo(stream, &status, &id) != cudaSuccess) cudaGetLastError();
  return status == cudaStreamCaptureStatusNone ? 0 : id + 1;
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

fdet_status start(Runtime &self) {
  const Current current(self);
  fdet_status status = read_limits(self);
  if (!status)
    status = check(self, cudaEventCreateWithFlags(&self.handover, cudaEventDisableTiming), "cudaEventCreate");
  self.stream = static_cast<cudaStream_t>(self.host->options.stream);
  if (!status && !self.stream) {
    // A blocking stream, so that a caller's work on the default stream is ordered with ours.
    status = check(self, cudaStreamCreate(&self.own_stream), "cudaStreamCreate");
    self.stream = self.own_stream;
  }
  return status ? status : open_libraries(self);
}

} // namespace
} // namespace port

using port::check;
using port::Current;
using port::runtime;

fdet_status fdet_port_count(fdet_fail_function *fail, int32_t *count) {
  const cudaError_t error = cudaGetDeviceCount(count);
  if (error == cudaSuccess) return FDET_OK;
  cudaGetLastError();
  return fail(FDET_ERROR_UNAVAILABLE, "no CUDA device: cudaGetDeviceCount failed with %s: %s", cudaGetErrorName(error),
              cudaGetErrorString(error));
}

fdet_status fdet_port_open(const fdet_host *host, int32_t ordinal, fdet_port **port) {
  void *memory = nullptr;
  if (const fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, sizeof(port::Runtime), &memory))
    return status;
  auto *self = new (memory) port::Runtime{};
  self->host = host;
  self->ordinal = ordinal;
  const fdet_status status = port::start(*self);
  if (status) fdet_port_close(self);
  *port = status ? nullptr : self;
  return status;
}

void fdet_port_close(fdet_port *port) {
  port::Runtime &self = runtime(port);
  const Current current(self);
  port::close_libraries(self);
  if (self.handover) cudaEventDestroy(self.handover);
  if (self.own_stream) cudaStreamDestroy(self.own_stream);
  self.host->release(self.host->context, FDET_MEMORY_HOST, &self, sizeof self);
}

fdet_status fdet_port_allocate(fdet_port *port, fdet_memory memory, size_t bytes, void **pointer) {
  const Current current(runtime(port));
  // In the relaxed mode, an allocation does not invalidate a capture that is under way.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  const bool pinned = memory == FDET_MEMORY_PINNED;
  const cudaError_t error = pinned ? cudaMallocHost(pointer, bytes) : cudaMalloc(pointer, bytes);
  cudaThreadExchangeStreamCaptureMode(&mode);
  return check(*port, error, pinned ? "cudaMallocHost" : "cudaMalloc");
}

void fdet_port_free(fdet_port *port, fdet_memory memory, void *pointer) {
  const Current current(runtime(port));
  if ((memory == FDET_MEMORY_PINNED ? cudaFreeHost(pointer) : cudaFree(pointer)) != cudaSuccess) cudaGetLastError();
}

fdet_status fdet_port_copy(fdet_port *port, void *to, const void *from, size_t bytes) {
  const Current current(runtime(port));
  return check(*port, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, runtime(port).stream), "cudaMemcpyAsync");
}

fdet_status fdet_port_fill(fdet_port *port, void *to, int byte, size_t bytes) {
  const Current current(runtime(port));
  return check(*port, cudaMemsetAsync(to, byte, bytes, runtime(port).stream), "cudaMemsetAsync");
}

const char *fdet_port_unreachable(fdet_port *port, const void *pointer) {
  const Current current(runtime(port));
  cudaPointerAttributes attributes{};
  if (cudaPointerGetAttributes(&attributes, pointer) != cudaSuccess) {
    cudaGetLastError();
    return "memory that CUDA does not know";
  }
  if (attributes.type == cudaMemoryTypeUnregistered) return "pageable host memory";
  const bool foreign = attributes.type == cudaMemoryTypeDevice && attributes.device != runtime(port).ordinal;
  return foreign ? "another device's memory" : nullptr;
}

fdet_status fdet_port_synchronize(fdet_port *port) {
  const Current current(runtime(port));
  return check(*port, cudaStreamSynchronize(runtime(port).stream), "cudaStreamSynchronize");
}

fdet_status fdet_port_set_stream(fdet_port *port, void *stream) {
  port::Runtime &self = runtime(port);
  auto *const next = static_cast<cudaStream_t>(stream);
  if (next == self.stream) return FDET_OK;
  const Current current(self);
  if (!port::capture_of(self.stream) && !port::capture_of(next)) {
    fdet_status status = check(self, cudaEventRecord(self.handover, self.stream), "cudaEventRecord");
    if (!status) status = check(self, cudaStreamWaitEvent(next, self.handover, 0), "cudaStreamWaitEvent");
    if (status) return status;
  }
  self.stream = next;
  return port::bind_libraries(self);
}

void *fdet_port_stream(const fdet_port *port) { return static_cast<const port::Runtime *>(port)->stream; }

uint64_t fdet_port_capture(fdet_port *port) {
  const Current current(runtime(port));
  return port::capture_of(runtime(port).stream);
}
