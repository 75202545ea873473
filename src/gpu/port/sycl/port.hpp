// SYCL as the kernels see it. docs/architecture.md lists what every port.hpp provides.
#pragma once

#include <cstdint>

#include "runtime.hpp"

#define FDET_DEVICE inline __attribute__((always_inline))
#define FDET_NO_UNROLL _Pragma("unroll 1")
#ifdef FDET_SYCL_CPU // that device's driver takes many seconds over each unrolled kernel
#define FDET_UNROLL FDET_NO_UNROLL
#define FDET_UNROLL_4 FDET_NO_UNROLL
#else
#define FDET_UNROLL _Pragma("unroll")
#define FDET_UNROLL_4 _Pragma("unroll 4")
#endif

namespace port {

constexpr int width = FDET_SYCL_WIDTH, widest = width;

class Group {
public:
  FDET_DEVICE Group(sycl::nd_item<1> place, void *local) : item(place), memory(local) {}

  FDET_DEVICE int thread() const { return static_cast<int>(item.get_local_id(0)); }
  FDET_DEVICE int threads() const { return static_cast<int>(item.get_local_range(0)); }
  FDET_DEVICE int index() const { return static_cast<int>(item.get_group(0)); }
  FDET_DEVICE void *scratch() const { return memory; }

  FDET_DEVICE void barrier() const { sycl::group_barrier(item.get_group()); }
  FDET_DEVICE bool barrier_any(bool value) const {
    barrier(); // a vote alone does not order memory
    return sycl::any_of_group(item.get_group(), value);
  }
  FDET_DEVICE void sub_barrier() const { sycl::group_barrier(item.get_sub_group()); }

  template <class Word> FDET_DEVICE Word shuffle(Word value, int lane) const {
    return sycl::select_from_group(item.get_sub_group(), value, lane);
  }
  template <class Word> FDET_DEVICE Word shuffle_xor(Word value, int bits) const {
    return sycl::permute_group_by_xor(item.get_sub_group(), value, bits);
  }
  FDET_DEVICE uint32_t sub_max(uint32_t value) const {
    return sycl::reduce_over_group(item.get_sub_group(), value, sycl::maximum<uint32_t>());
  }
  FDET_DEVICE int sub_count(bool value) const {
    return sycl::reduce_over_group(item.get_sub_group(), int{value}, sycl::plus<int>());
  }

private:
  sycl::nd_item<1> item;
  void *memory;
};

FDET_DEVICE void atomic_max(int32_t *at, int32_t value) {
  sycl::atomic_ref<int32_t, sycl::memory_order::relaxed, sycl::memory_scope::device>(*at).fetch_max(value);
}

// A lock on device memory, taken and given back by one thread for its group, with a barrier on the inner side.
using Lock = sycl::atomic_ref<int32_t, sycl::memory_order::acq_rel, sycl::memory_scope::device>;
FDET_DEVICE bool try_lock(int32_t *at) { return Lock(*at).exchange(1) == 0; }
FDET_DEVICE void unlock(int32_t *at) { Lock(*at).store(0); }

// Work that passes between groups. One thread acts for its group, with a barrier before `publish` and after `observe`.
FDET_DEVICE int32_t take_ticket(int32_t *at) { return Lock(*at).fetch_add(1); }
FDET_DEVICE void publish(int32_t *at, int32_t value) { Lock(*at).store(value); }
FDET_DEVICE int32_t observe(int32_t *at) { return Lock(*at).load(); }

// Counts a group in, between two barriers: the last to arrive sees what the others wrote.
FDET_DEVICE int32_t arrive(int32_t *at) { return Lock(*at).fetch_add(1); }

FDET_DEVICE double reciprocal(double x) { return 1 / x; }

// SYCL lets a single-precision quotient be 2.5 units off in the last place; a Newton step mends that.
FDET_DEVICE float reciprocal(float x) {
  const float r = 1 / x;
  return sycl::fma(r, sycl::fma(-x, r, 1.0F), r);
}

FDET_DEVICE float rough_log2(float x) { return sycl::log2(x); }

struct alignas(16) ScratchUnit {
  char bytes[16];
};

template <class Kernel, class Arguments> struct Entry {
  Arguments arguments;
  sycl::local_accessor<ScratchUnit> scratch;

  [[sycl::reqd_sub_group_size(width)]] void operator()([[maybe_unused]] sycl::nd_item<1> item) const {
#ifdef __SYCL_DEVICE_ONLY__ // or the host's compiler would make a copy of every kernel, which nothing calls
    Kernel::run(Group(item, &scratch[0]), arguments);
#endif
  }
};

template <class Kernel, class Arguments>
fdet_status launch(fdet_port *port, int64_t groups, int threads, size_t scratch_bytes, const Arguments &arguments) {
  const auto commands = [&](sycl::handler &handler) {
    const size_t units = scratch_bytes ? (scratch_bytes - 1) / sizeof(ScratchUnit) + 1 : 1;
    handler.parallel_for(sycl::nd_range<1>(groups * threads, threads),
                         Entry<Kernel, Arguments>{arguments, {units, handler}});
  };
  return submit(port, commands);
}

} // namespace port
