// The emulated port's device: host memory, calls that are complete when they return unless captured, and a plain
// column-major product that stands where a vendor's would.
#include <complex>
#include <cstdlib>
#include <map>
#include <mutex>

#include "port.hpp"
#include "stream.h"
#include "views.h"

namespace {

struct Runtime : fdet_port {
  emulated_stream *stream;
};

struct Node : emulated_node {
  std::function<fdet_status()> work;
};

std::mutex blocks_lock;
std::map<const char *, size_t, std::greater<>> blocks;

template <class T> fdet_status multiply(const fdet_blas_product &p) {
  const auto at = [](const fdet_blas_operand &x, int64_t w, int64_t i, int64_t j) -> T & {
    return static_cast<T *>(x.data)[w * x.stride + (x.transposed ? j + i * x.leading : i + j * x.leading)];
  };
  for (int64_t w = 0; w < p.count; w++) {
    for (int64_t j = 0; j < p.columns; j++) {
      for (int64_t i = 0; i < p.rows; i++) {
        T sum = 0;
        for (int64_t k = 0; k < p.depth; k++) sum += at(p.a, w, i, k) * at(p.b, w, k, j);
        at(p.c, w, i, j) = T(p.alpha) * sum + (p.beta == 0 ? T(0) : T(p.beta) * at(p.c, w, i, j));
      }
    }
  }
  return FDET_OK;
}

} // namespace

fdet_status port::enqueue(fdet_port *port, std::function<fdet_status()> work) {
  if (!fdet_port_capture(port)) return work();
  const auto run = [](const emulated_node *node) { return static_cast<const Node *>(node)->work(); };
  const auto destroy = [](emulated_node *node) { delete static_cast<Node *>(node); };
  emulated_node *const node = new Node{{nullptr, run, destroy}, std::move(work)};
  emulated_stream *const stream = static_cast<Runtime *>(port)->stream;
  *stream->end = node;
  stream->end = &node->next;
  return FDET_OK;
}

fdet_status fdet_port_count(fdet_fail_function * /*fail*/, int32_t *count) {
  *count = 1;
  return FDET_OK;
}

fdet_status fdet_port_open(const fdet_host *host, int32_t /*ordinal*/, fdet_port **port) {
  void *memory = nullptr;
  if (const fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, sizeof(Runtime), &memory))
    return status;
  const fdet_limits limits{2, port::width, 1024, int64_t{227} << 10, true, true, "emulated GPU", false, true};
  *port = new (memory) Runtime{{host, limits}, static_cast<emulated_stream *>(host->options.stream)};
  return FDET_OK;
}

void fdet_port_close(fdet_port *port) {
  port->host->release(port->host->context, FDET_MEMORY_HOST, port, sizeof(Runtime));
}

fdet_status fdet_port_allocate(fdet_port *port, fdet_memory /*memory*/, size_t bytes, void **pointer) {
  if (posix_memalign(pointer, 256, bytes) != 0)
    return port->host->fail(FDET_ERROR_MEMORY, "no memory for %zu bytes", bytes);
  const std::lock_guard<std::mutex> lock(blocks_lock);
  blocks[static_cast<const char *>(*pointer)] = bytes;
  return FDET_OK;
}

void fdet_port_free(fdet_port * /*port*/, fdet_memory /*memory*/, void *pointer) {
  const std::lock_guard<std::mutex> lock(blocks_lock);
  blocks.erase(static_cast<const char *>(pointer));
  std::free(pointer);
}

const char *fdet_port_unreachable(fdet_port * /*port*/, const void *pointer, bool * /*pageable*/) {
  const std::lock_guard<std::mutex> lock(blocks_lock);
  const auto *const at = static_cast<const char *>(pointer);
  const auto block = blocks.lower_bound(at);
  return block != blocks.end() && at < block->first + block->second ? nullptr : "pageable host memory";
}

fdet_status fdet_port_copy(fdet_port *port, void *to, const void *from, size_t bytes) {
  return port::enqueue(port, [=] {
    std::memcpy(to, from, bytes);
    return FDET_OK;
  });
}

fdet_status fdet_port_fill(fdet_port *port, void *to, int byte, size_t bytes) {
  return port::enqueue(port, [=] {
    std::memset(to, byte, bytes);
    return FDET_OK;
  });
}

fdet_status fdet_port_synchronize(fdet_port * /*port*/) { return FDET_OK; }

fdet_status fdet_port_set_stream(fdet_port *port, void *stream) {
  static_cast<Runtime *>(port)->stream = static_cast<emulated_stream *>(stream);
  return FDET_OK;
}

fdet_status fdet_port_run_aside(fdet_port * /*port*/, fdet_status (*work)(void *argument), void *argument) {
  return work(argument);
}

fdet_status fdet_port_join(fdet_port * /*port*/) { return FDET_OK; }

void *fdet_port_stream(const fdet_port *port) { return static_cast<const Runtime *>(port)->stream; }

uint64_t fdet_port_capture(fdet_port *port) {
  const emulated_stream *const stream = static_cast<Runtime *>(port)->stream;
  return stream ? stream->capture : 0;
}

fdet_status fdet_port_gemm(fdet_port *port, const fdet_blas_product *product) {
  return port::enqueue(port, [p = *product] {
    switch (p.type) {
    case FDET_FLOAT32: return multiply<float>(p);
    case FDET_FLOAT64: return multiply<double>(p);
    case FDET_COMPLEX64: return multiply<std::complex<float>>(p);
    default: return multiply<std::complex<double>>(p);
    }
  });
}
