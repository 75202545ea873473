// What the files of the SYCL port share.
#pragma once

#include <functional>
#include <sycl/sycl.hpp>

#include "gpu/port.h"

namespace port {

struct Runtime : fdet_port {
  sycl::queue own, queue; // in order, and of one device and context; `queue` is `own`, or a copy of the caller's
  void *stream;           // `queue` as the caller knows it
};

inline Runtime &runtime(fdet_port *port) { return *static_cast<Runtime *>(port); }

// Runs `work` on the port's queue. An exception becomes a failure that names `call`.
fdet_status enqueue(fdet_port *port, const char *call, const std::function<void(sycl::queue &)> &work);

// Queues one kernel.
fdet_status submit(fdet_port *port, const std::function<void(sycl::handler &)> &commands);

} // namespace port
