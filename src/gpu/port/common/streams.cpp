// Devices, memory and streams, on CUDA's run time or on HIP's.
#include <new>
#include <utility>

#include "runtime.hpp"

namespace port {

bool succeeded(Error error) {
  if (error != FDET_VENDOR(Success)) static_cast<void>(FDET_VENDOR(GetLastError)());
  return error == FDET_VENDOR(Success);
}

fdet_status check(const fdet_port &port, Error error, const char *call) {
  if (succeeded(error)) return FDET_OK;
  return port.host->fail(error == FDET_VENDOR(ErrorMemoryAllocation) ? FDET_ERROR_MEMORY : FDET_ERROR_DEVICE,
                         "%s failed with %s: %s", call, FDET_VENDOR(GetErrorName)(error),
                         FDET_VENDOR(GetErrorString)(error));
}

namespace {

using Stream = FDET_VENDOR(Stream_t);

uint64_t capture_of(Stream stream) {
  FDET_VENDOR(StreamCaptureStatus) status = FDET_VENDOR(StreamCaptureStatusNone);
  unsigned long long id = 0;
  if (!succeeded(FDET_VENDOR(StreamGetCaptureInfo)(stream, &status, &id))) return 0;
  return status == FDET_VENDOR(StreamCaptureStatusNone) ? 0 : id + 1;
}

// Not while it is being captured. Nor for the legacy default stream while a blocking one is, which fails this query.
bool can_wait_for(Stream stream) {
  FDET_VENDOR(StreamCaptureStatus) status = FDET_VENDOR(StreamCaptureStatusNone);
  const Error error = FDET_VENDOR(StreamIsCapturing)(stream, &status);
  if (!succeeded(error)) return error != FDET_VENDOR(ErrorStreamCaptureImplicit);
  return status == FDET_VENDOR(StreamCaptureStatusNone);
}

// Freeing waits for all that is queued on the device and, unlike DeviceSynchronize, leaves its captures valid.
fdet_status wait_for_device(const Runtime &self) {
  void *byte = nullptr;
  const fdet_status status = FDET_VENDOR_CALL(self, Malloc, &byte, 1);
  return status ? status : FDET_VENDOR_CALL(self, Free, byte);
}

fdet_status start(Runtime &self) {
  const Relaxed relaxed(self);
  fdet_status status = read_limits(self);
  if (!status) status = FDET_VENDOR_CALL(self, EventCreateWithFlags, &self.handover, FDET_VENDOR(EventDisableTiming));
  self.stream = static_cast<Stream>(self.host->options.stream);
  if (!status && !self.stream) {
    // A blocking stream, so that a caller's work on the default stream is ordered with ours.
    status = FDET_VENDOR_CALL(self, StreamCreate, &self.own_stream);
    self.stream = self.own_stream;
  }
  return status ? status : open_libraries(self);
}

// Work aside is what other work waits for, so it comes first.
fdet_status open_side(Runtime &self) {
  const Relaxed relaxed(self);
  int least = 0, greatest = 0;
  fdet_status status = FDET_VENDOR_CALL(self, DeviceGetStreamPriorityRange, &least, &greatest);
  if (!status && !self.crossing)
    status = FDET_VENDOR_CALL(self, EventCreateWithFlags, &self.crossing, FDET_VENDOR(EventDisableTiming));
  if (status) return status;
  return FDET_VENDOR_CALL(self, StreamCreateWithPriority, &self.side, FDET_VENDOR(StreamNonBlocking), greatest);
}

fdet_status cross(const Runtime &self, Stream from, Stream to) {
  return enqueue(self, [&] {
    const fdet_status status = FDET_VENDOR_CALL(self, EventRecord, self.crossing, from);
    return status ? status : FDET_VENDOR_CALL(self, StreamWaitEvent, to, self.crossing, 0);
  });
}

} // namespace

bool is_per_thread(const Runtime &self) {
  return self.stream == FDET_VENDOR(StreamPerThread) && !capture_of(self.stream);
}

} // namespace port

using port::Current;
using port::enqueue;
using port::Relaxed;
using port::runtime;
using port::succeeded;

fdet_status fdet_port_count(fdet_fail_function *fail, int32_t *count) {
  const port::Error error = FDET_VENDOR(GetDeviceCount)(count);
  if (succeeded(error)) return FDET_OK;
  return fail(FDET_ERROR_UNAVAILABLE, "no %s device: %sGetDeviceCount failed with %s: %s", FDET_VENDOR_NAME,
              FDET_VENDOR_PREFIX, FDET_VENDOR(GetErrorName)(error), FDET_VENDOR(GetErrorString)(error));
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
  const Relaxed relaxed(self);
  port::close_libraries(self);
  if (self.handover) succeeded(FDET_VENDOR(EventDestroy)(self.handover));
  if (self.crossing) succeeded(FDET_VENDOR(EventDestroy)(self.crossing));
  if (self.side) succeeded(FDET_VENDOR(StreamDestroy)(self.side));
  if (self.own_stream) succeeded(FDET_VENDOR(StreamDestroy)(self.own_stream));
  self.host->release(self.host->context, FDET_MEMORY_HOST, &self, sizeof self);
}

fdet_status fdet_port_allocate(fdet_port *port, fdet_memory memory, size_t bytes, void **pointer) {
  const Relaxed relaxed(runtime(port));
  if (memory == FDET_MEMORY_PINNED) return port::allocate_pinned(runtime(port), bytes, pointer);
  return FDET_VENDOR_CALL(*port, Malloc, pointer, bytes);
}

void fdet_port_free(fdet_port *port, fdet_memory memory, void *pointer) {
  const Relaxed relaxed(runtime(port));
  succeeded(memory == FDET_MEMORY_PINNED ? port::free_pinned(pointer) : FDET_VENDOR(Free)(pointer));
}

fdet_status fdet_port_copy(fdet_port *port, void *to, const void *from, size_t bytes) {
  const port::Runtime &self = runtime(port);
  const Relaxed relaxed(self); // a copy of pageable memory may wait
  return enqueue(self, [&] {
    return FDET_VENDOR_CALL(self, MemcpyAsync, to, from, bytes, FDET_VENDOR(MemcpyDefault), self.stream);
  });
}

fdet_status fdet_port_fill(fdet_port *port, void *to, int byte, size_t bytes) {
  const port::Runtime &self = runtime(port);
  return enqueue(self, [&] { return FDET_VENDOR_CALL(self, MemsetAsync, to, byte, bytes, self.stream); });
}

fdet_status fdet_port_synchronize(fdet_port *port) {
  const port::Runtime &self = runtime(port);
  const Relaxed relaxed(self);
  if (!port::can_wait_for(self.stream)) return port::wait_for_device(self);
  return enqueue(self, [&] { return FDET_VENDOR_CALL(self, StreamSynchronize, self.stream); });
}

fdet_status fdet_port_set_stream(fdet_port *port, void *stream) {
  port::Runtime &self = runtime(port);
  auto *const next = static_cast<port::Stream>(stream);
  const bool same = next == self.stream;
  if (same && next != FDET_VENDOR(StreamPerThread)) return FDET_OK;
  const Current current(self);
  if (!port::capture_of(self.stream) && !port::capture_of(next)) {
    fdet_status status = enqueue(self, [&] { return FDET_VENDOR_CALL(self, EventRecord, self.handover, self.stream); });
    if (!status) status = FDET_VENDOR_CALL(self, StreamWaitEvent, next, self.handover, 0);
    if (status) return status;
  }
  self.stream = next;
  return same ? FDET_OK : port::bind_libraries(self);
}

fdet_status fdet_port_run_aside(fdet_port *port, fdet_status (*work)(void *argument), void *argument) {
  port::Runtime &self = runtime(port);
  const Current current(self);
  if (const fdet_status status = self.side ? FDET_OK : port::open_side(self)) return status;
  // The side stream belongs to a capture until that ends, even if the port has moved to another stream.
  const uint64_t capture = port::capture_of(self.side);
  if (capture && capture != port::capture_of(self.stream)) return work(argument);
  if (const fdet_status status = port::cross(self, self.stream, self.side)) return status;
  std::swap(self.stream, self.side);
  const fdet_status status = work(argument);
  std::swap(self.stream, self.side);
  self.forked = true;
  if (status) static_cast<void>(fdet_port_join(port));
  return status;
}

fdet_status fdet_port_join(fdet_port *port) {
  port::Runtime &self = runtime(port);
  return std::exchange(self.forked, false) ? port::cross(self, self.side, self.stream) : FDET_OK;
}

void *fdet_port_stream(const fdet_port *port) { return static_cast<const port::Runtime *>(port)->stream; }

uint64_t fdet_port_capture(fdet_port *port) {
  const Current current(runtime(port));
  return port::capture_of(runtime(port).stream);
}
