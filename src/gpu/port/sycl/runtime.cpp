// Devices, unified shared memory and queues on SYCL's run time. No exception leaves this file.
#include "runtime.hpp"

#include <algorithm>
#include <cstdio>
#include <new>

namespace port {
namespace {

// A vote of a whole group may take local memory of its own.
constexpr int64_t reserved_scratch_bytes = 1024;
constexpr size_t alignment = 256;

#ifdef FDET_ONEMKL
constexpr bool has_onemkl = true;
#else
constexpr bool has_onemkl = false;
#endif

// Returns work(), or the failure that its exception stands for.
template <class Work> fdet_status guard(fdet_fail_function *fail, fdet_status status, const char *call, Work work) {
  try {
    return work();
  } catch (const sycl::exception &error) {
    return fail(error.code() == sycl::errc::memory_allocation ? FDET_ERROR_MEMORY : status,
                "%s failed with SYCL error %d: %s", call, error.code().value(), error.what());
  } catch (const std::bad_alloc &) {
    return fail(FDET_ERROR_MEMORY, "%s failed: the host has no memory left", call);
  } catch (const std::exception &error) {
    return fail(status, "%s failed: %s", call, error.what());
  }
}

// One card appears on several platforms, so only the platform that SYCL prefers counts.
std::vector<sycl::device> devices() {
#ifdef FDET_SYCL_CPU
  const sycl::device preferred(sycl::cpu_selector_v);
#else
  const sycl::device preferred(sycl::gpu_selector_v);
#endif
  return preferred.get_platform().get_devices(preferred.get_info<sycl::info::device::device_type>());
}

fdet_status read_limits(const fdet_host &host, int32_t ordinal, const sycl::device &device, fdet_limits &limits) {
  namespace info = sycl::info::device;
  std::snprintf(limits.name, sizeof limits.name, "%.90s, sub-groups of %d%s", device.get_info<info::name>().c_str(),
                FDET_SYCL_WIDTH, has_onemkl ? ", oneMKL" : "");
  const auto refuse = [&](const char *why) {
    return host.fail(FDET_ERROR_UNAVAILABLE, "sycl:%d (%s) %s", ordinal, limits.name, why);
  };
  if (!device.has(sycl::aspect::fp64))
    return refuse("has no double precision (fp64), in which the determinants of every type are computed");
  if (!device.has(sycl::aspect::usm_device_allocations) || !device.has(sycl::aspect::usm_host_allocations))
    return refuse("has no unified shared memory");
  const std::vector<size_t> widths = device.get_info<info::sub_group_sizes>();
  if (std::find(widths.begin(), widths.end(), FDET_SYCL_WIDTH) == widths.end())
    return refuse("has no sub-groups of that width: build with another FERMIDET_SYCL_WIDTH");

  // Intel counts each vector engine as a compute unit; a group runs on the several that share local memory.
  const bool counts_engines = device.is_gpu() && device.has(sycl::aspect::ext_intel_gpu_eu_count_per_subslice);
  const uint32_t engines =
      counts_engines ? device.get_info<sycl::ext::intel::info::device::gpu_eu_count_per_subslice>() : 1;
  limits.processors = static_cast<int32_t>(std::max(device.get_info<info::max_compute_units>() / engines, 1U));
  limits.width = FDET_SYCL_WIDTH;
  limits.threads = static_cast<int32_t>(device.get_info<info::max_work_group_size>());
  limits.scratch_bytes = static_cast<int64_t>(device.get_info<info::local_mem_size>()) - reserved_scratch_bytes;
  // Not oneMKL's getri_batch: on small ill-conditioned matrices its residual reaches 1000, where LAPACK's bound is 30.
  limits.gemm = limits.solver = has_onemkl;
  return FDET_OK;
}

fdet_status check_queue(const fdet_host &host, const sycl::queue &queue, const sycl::device &device) {
  if (!queue.is_in_order()) return host.fail(FDET_ERROR_ARGUMENT, "`stream` is a sycl::queue that is not in order");
  if (queue.get_device() != device) return host.fail(FDET_ERROR_ARGUMENT, "`stream` is a queue of another device");
  return FDET_OK;
}

void rethrow_first(const sycl::exception_list &errors) {
  if (errors.size() > 0) std::rethrow_exception(*errors.begin());
}

fdet_status open(const fdet_host &host, int32_t ordinal, void *memory) {
  const sycl::device device = devices().at(ordinal);
  fdet_limits limits{};
  if (const fdet_status status = read_limits(host, ordinal, device, limits)) return status;
  const auto *const given = static_cast<const sycl::queue *>(host.options.stream);
  if (const fdet_status status = given ? check_queue(host, *given, device) : FDET_OK) return status;
  // Memory belongs to a SYCL context. A queue made from a device alone has the one that the whole process shares.
  const sycl::property_list in_order{sycl::property::queue::in_order()};
  const sycl::queue own = given ? sycl::queue(given->get_context(), device, rethrow_first, in_order)
                                : sycl::queue(device, rethrow_first, in_order);
  auto *const self = new (memory) Runtime{{&host, limits}, own, given ? *given : own, host.options.stream};
  if (!given) self->stream = &self->own;
  return FDET_OK;
}

} // namespace

fdet_status enqueue(fdet_port *port, const char *call, const std::function<void(sycl::queue &)> &work) {
  return guard(port->host->fail, FDET_ERROR_DEVICE, call, [&] {
    sycl::queue &queue = runtime(port).queue;
    // The host schedules flushes by counting calls, and SYCL does not say where one recording ends and the next starts.
    if (queue.ext_oneapi_get_state() == sycl::ext::oneapi::experimental::queue_state::recording)
      return port->host->fail(FDET_ERROR_STATE, "the queue is recording a SYCL graph, which is not supported");
    work(queue);
    return FDET_OK;
  });
}

fdet_status submit(fdet_port *port, const std::function<void(sycl::handler &)> &commands) {
  return enqueue(port, "a kernel's launch", [&](sycl::queue &queue) { queue.submit(commands); });
}

} // namespace port

using port::enqueue;
using port::guard;
using port::runtime;

fdet_status fdet_port_count(fdet_fail_function *fail, int32_t *count) {
  return guard(fail, FDET_ERROR_UNAVAILABLE, "no SYCL device: the search for one", [&] {
    *count = static_cast<int32_t>(port::devices().size());
    return FDET_OK;
  });
}

fdet_status fdet_port_open(const fdet_host *host, int32_t ordinal, fdet_port **port) {
  void *memory = nullptr;
  fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, sizeof(port::Runtime), &memory);
  if (status) return status;
  status =
      guard(host->fail, FDET_ERROR_DEVICE, "opening the device", [&] { return port::open(*host, ordinal, memory); });
  if (status) host->release(host->context, FDET_MEMORY_HOST, memory, sizeof(port::Runtime));
  *port = status ? nullptr : static_cast<port::Runtime *>(memory);
  return status;
}

void fdet_port_close(fdet_port *port) {
  const fdet_host *host = port->host;
  runtime(port).~Runtime();
  host->release(host->context, FDET_MEMORY_HOST, port, sizeof(port::Runtime));
}

fdet_status fdet_port_allocate(fdet_port *port, fdet_memory memory, size_t bytes, void **pointer) {
  const bool pinned = memory == FDET_MEMORY_PINNED;
  const char *const call = pinned ? "sycl::aligned_alloc_host" : "sycl::aligned_alloc_device";
  return guard(port->host->fail, FDET_ERROR_MEMORY, call, [&] {
    const sycl::usm::alloc kind = pinned ? sycl::usm::alloc::host : sycl::usm::alloc::device;
    *pointer = sycl::aligned_alloc(port::alignment, bytes, runtime(port).own, kind);
    return *pointer ? FDET_OK : port->host->fail(FDET_ERROR_MEMORY, "%s found no memory for %zu bytes", call, bytes);
  });
}

void fdet_port_free(fdet_port *port, fdet_memory /*memory*/, void *pointer) {
  guard(port->host->fail, FDET_ERROR_DEVICE, "sycl::free", [&] {
    sycl::free(pointer, runtime(port).own);
    return FDET_OK;
  });
}

fdet_status fdet_port_copy(fdet_port *port, void *to, const void *from, size_t bytes) {
  return enqueue(port, "sycl::queue::memcpy", [&](sycl::queue &queue) { queue.memcpy(to, from, bytes); });
}

fdet_status fdet_port_fill(fdet_port *port, void *to, int byte, size_t bytes) {
  return enqueue(port, "sycl::queue::memset", [&](sycl::queue &queue) { queue.memset(to, byte, bytes); });
}

const char *fdet_port_unreachable(fdet_port *port, const void *pointer, bool *pageable) {
  try {
    const sycl::queue &queue = runtime(port).own;
    const sycl::usm::alloc kind = sycl::get_pointer_type(pointer, queue.get_context());
    if (kind == sycl::usm::alloc::unknown) {
      *pageable = true;
      // The CPU device stands in for a GPU with memory of its own.
      const sycl::device device = queue.get_device();
      if (device.is_gpu() && device.has(sycl::aspect::usm_system_allocations)) return nullptr;
      return "pageable host memory, or memory of another SYCL context";
    }
    const bool foreign = kind == sycl::usm::alloc::device &&
                         sycl::get_pointer_device(pointer, queue.get_context()) != queue.get_device();
    return foreign ? "another device's memory" : nullptr;
  } catch (const std::exception &) {
    return "memory that SYCL does not know";
  }
}

fdet_status fdet_port_synchronize(fdet_port *port) {
  return enqueue(port, "sycl::queue::wait", [&](sycl::queue &queue) {
    // A caller's queue keeps its asynchronous errors for the caller: without a handler, throwing them ends the process.
    if (queue == runtime(port).own)
      queue.wait_and_throw();
    else
      queue.wait();
  });
}

fdet_status fdet_port_set_stream(fdet_port *port, void *stream) {
  port::Runtime &self = runtime(port);
  sycl::queue &next = stream ? *static_cast<sycl::queue *>(stream) : self.own;
  return guard(port->host->fail, FDET_ERROR_DEVICE, "changing the queue", [&] {
    if (next != self.queue) {
      if (const fdet_status status = port::check_queue(*self.host, next, self.own.get_device())) return status;
      if (next.get_context() != self.own.get_context())
        return self.host->fail(FDET_ERROR_ARGUMENT, "`stream` is a queue of another SYCL context than the first");
      next.ext_oneapi_submit_barrier({self.queue.ext_oneapi_submit_barrier()});
      self.queue = next;
    }
    self.stream = &next;
    return FDET_OK;
  });
}

fdet_status fdet_port_run_aside(fdet_port * /*port*/, fdet_status (*work)(void *argument), void *argument) {
  return work(argument);
}

fdet_status fdet_port_join(fdet_port * /*port*/) { return FDET_OK; }

void *fdet_port_stream(const fdet_port *port) { return static_cast<const port::Runtime *>(port)->stream; }

uint64_t fdet_port_capture(fdet_port * /*port*/) { return 0; }
