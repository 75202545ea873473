// A port that runs the GPU kernels on the CPU, one fiber to a thread, with the shape of an NVIDIA card. It needs only a
// C++ compiler, and finds missing barriers, divergent collectives and reads of scratch memory that nothing wrote.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>

#include "census.hpp"
#include "gpu/port.h"

#define FDET_DEVICE inline
#define FDET_UNROLL
#define FDET_UNROLL_4
#define FDET_NO_UNROLL
#define FDET_PORT_COPIES
#define FDET_PORT_DOUBLE_TILES
#define FDET_PORT_MEET
#define FDET_PORT_SCRATCH_TILES
#define FDET_PORT_SINGLE_TILES

namespace port {

constexpr int width = 32, widest = 32;

// What one lane shows the others in a collective.
struct Offer {
  double values[6];
};

class Group {
public:
  Group(int thread, int threads, int index, void *scratch) : me(thread), size(threads), at(index), memory(scratch) {}

  int thread() const { return me; }
  int threads() const { return size; }
  int index() const { return at; }
  void *scratch() const { return memory; }

  void barrier() const { barrier_any(false); }
  bool barrier_any(bool value) const;
  void meet() const { barrier(); }
  void sub_barrier() const { exchange({}); }

  template <class Word> Word shuffle(Word value, int lane) const {
    Offer offer{};
    std::memcpy(&offer, &value, sizeof value);
    std::memcpy(&value, &exchange(offer)[lane], sizeof value);
    return value;
  }
  template <class Word> Word shuffle_xor(Word value, int bits) const { return shuffle(value, me % width ^ bits); }
  uint32_t sub_max(uint32_t value) const;
  int sub_count(bool value) const;

  // A copy spoils its target at once, and arrives as late as it may.
  template <int Bytes> void start_copy(void *to, const void *from) const { queue_copy(to, from, Bytes); }
  void close_copies() const;
  template <int Open> void await_copies() const { finish_copies(Open); }

  void tile_multiply_add(double (&c)[4], const double (&a)[4], double b0, double b1) const;
  void tile_multiply_add(float (&c)[4], const float (&a)[4], float b0, float b1) const;

private:
  // Waits for the sub-group, and returns what each of its lanes offered.
  const Offer *exchange(const Offer &offer) const;

  void queue_copy(void *to, const void *from, size_t bytes) const;
  void finish_copies(int open) const;

  int me, size, at;
  void *memory;
};

inline void atomic_max(int32_t *at, int32_t value) { *at = *at < value ? value : *at; }
// Groups run one after another, so a lock that is taken was never given back.
inline bool try_lock(int32_t *at) {
  if (std::exchange(*at, 1) != 0) std::abort();
  return true;
}
inline void unlock(int32_t *at) { *at = 0; }
inline int32_t take_ticket(int32_t *at) { return (*at)++; }
inline void publish(int32_t *at, int32_t value) { *at = value; }
inline int32_t observe(const int32_t *at) { return *at; }
inline int32_t arrive(int32_t *at) { return (*at)++; }
template <class Real> Real reciprocal(Real x) { return 1 / x; }
inline float rough_log2(float x) { return std::log2(x); }

fdet_status run_groups(fdet_port *port, int64_t groups, int threads, size_t scratch_bytes,
                       const std::function<void(const Group &)> &kernel);

// Does the work now, or adds it to the graph that the port's stream is capturing.
fdet_status enqueue(fdet_port *port, std::function<fdet_status()> work);

template <class Kernel, class Arguments>
fdet_status launch(fdet_port *port, int64_t groups, int threads, size_t scratch_bytes, const Arguments &arguments) {
  static_assert(Kernel::registers > 0, "the ports for GPUs need it");
  if (threads > Kernel::threads)
    return port->host->fail(FDET_ERROR_DEVICE, "a group of %d threads is past its kernel's bound", threads);
  return enqueue(port, [=] {
    census<Kernel>.launches++;
    return run_groups(port, groups, threads, scratch_bytes, [&](const Group &group) { Kernel::run(group, arguments); });
  });
}

} // namespace port
