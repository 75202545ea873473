#include "caller.h"

#include <chrono>
#include <sycl/sycl.hpp>
#include <thread>

namespace {

sycl::queue &as_queue(void *queue) { return *static_cast<sycl::queue *>(queue); }

} // namespace

void *caller_queue(queue_kind kind) {
  const sycl::device device;
  const sycl::property::queue::in_order in_order;
  if (kind == OUT_OF_ORDER) return new sycl::queue(device);
  return kind == IN_ORDER ? new sycl::queue(device, in_order)
                          : new sycl::queue(sycl::context(device), device, in_order);
}

void caller_destroy(void *queue) { delete &as_queue(queue); }

void caller_hold_up(void *queue) {
  as_queue(queue).submit([](sycl::handler &handler) {
    handler.host_task([] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); });
  });
}

void caller_copy(void *queue, void *to, const void *from, size_t bytes) { as_queue(queue).memcpy(to, from, bytes); }

void caller_wait(void *queue) { as_queue(queue).wait(); }

void *caller_allocate_shared(void *queue, size_t bytes) { return sycl::malloc_shared(bytes, as_queue(queue)); }

void caller_free(void *queue, void *memory) { sycl::free(memory, as_queue(queue)); }

void caller_record(void *queue, void (*work)(void *argument), void *argument) {
  sycl::ext::oneapi::experimental::command_graph graph(as_queue(queue));
  graph.begin_recording(as_queue(queue));
  work(argument);
  graph.end_recording();
}
