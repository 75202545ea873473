// HIP as the kernels see it. docs/architecture.md lists what every port.hpp provides.
#pragma once

#include <cstdint>
#include <hip/hip_runtime.h>

#include "runtime.hpp"

#define FDET_DEVICE __device__ __forceinline__
#define FDET_RARE_END __device__ __noinline__
#define FDET_UNROLL _Pragma("unroll")
#define FDET_UNROLL_4 _Pragma("unroll 4")
#define FDET_NO_UNROLL _Pragma("unroll 1")
#ifdef __AMDGCN__
// LLVM would put off a chain of products until its first use, and hold all their operands until then.
#define FDET_COMPUTE_NOW(real) asm volatile("" : "+v"(real))
#endif

namespace port {

// A wavefront has 64 lanes on Instinct cards (gfx9), and 32 on Radeon cards and on NVIDIA's. One plug-in holds code for
// both, so the host shapes its launches by `widest`.
#ifdef __GFX9__
constexpr int width = 64;
#else
constexpr int width = 32;
#endif
constexpr int widest = 64;

#ifdef __HIP_PLATFORM_NVIDIA__
FDET_DEVICE void wave_barrier() { __syncwarp(); }
FDET_DEVICE uint64_t wave_ballot(bool value) { return __ballot_sync(~0U, value); }
#else
// The lanes run in step, so only the compiler has to be held back.
FDET_DEVICE void wave_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
FDET_DEVICE uint64_t wave_ballot(bool value) { return __ballot(value); }
#endif

class Group {
public:
  explicit FDET_DEVICE Group(int first_of_launch) : first(first_of_launch) {}

  FDET_DEVICE int thread() const { return static_cast<int>(threadIdx.x); }
  FDET_DEVICE int threads() const { return static_cast<int>(blockDim.x); }
  FDET_DEVICE int index() const { return first + static_cast<int>(blockIdx.x); }
  FDET_DEVICE void *scratch() const {
    extern __shared__ double2 units[];
    return units;
  }

  FDET_DEVICE void barrier() const { __syncthreads(); }
  FDET_DEVICE bool barrier_any(bool value) const {
    barrier(); // on AMD cards, the vote alone orders only local memory
    return __syncthreads_or(value) != 0;
  }
  FDET_DEVICE void sub_barrier() const { wave_barrier(); }

  template <class Word> FDET_DEVICE Word shuffle(Word value, int lane) const { return __shfl(value, lane, width); }
  template <class Word> FDET_DEVICE Word shuffle_xor(Word value, int bits) const {
    return __shfl_xor(value, bits, width);
  }
  FDET_DEVICE uint32_t sub_max(uint32_t value) const {
    FDET_UNROLL
    for (int step = width / 2; step > 0; step /= 2) value = max(value, shuffle_xor(value, step));
    return value;
  }
  FDET_DEVICE int sub_count(bool value) const { return static_cast<int>(__popcll(wave_ballot(value))); }

private:
  int first;
};

FDET_DEVICE void atomic_max(int32_t *at, int32_t value) { atomicMax(at, value); }

// A lock on device memory, taken and given back by one thread for its group, with a barrier on the inner side.
FDET_DEVICE bool try_lock(int32_t *at) {
  const bool taken = atomicCAS(at, 0, 1) == 0;
  if (taken) __threadfence();
  return taken;
}
FDET_DEVICE void unlock(int32_t *at) {
  __threadfence();
  atomicExch(at, 0);
}

// Work that passes between groups. One thread acts for its group, with a barrier before `publish` and after `observe`.
FDET_DEVICE int32_t take_ticket(int32_t *at) { return atomicAdd(at, 1); }
FDET_DEVICE void publish(int32_t *at, int32_t value) {
  __hip_atomic_store(at, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}
FDET_DEVICE int32_t observe(int32_t *at) { return __hip_atomic_load(at, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT); }

// Counts a group in, between two barriers: the last to arrive sees what the others wrote.
FDET_DEVICE int32_t arrive(int32_t *at) {
  __threadfence();
  const int32_t former = atomicAdd(at, 1);
  __threadfence();
  return former;
}

template <class Real> FDET_DEVICE Real reciprocal(Real x) { return 1 / x; }

FDET_DEVICE float rough_log2(float x) { return __log2f(x); }

template <class Kernel, class Arguments>
__global__ void __launch_bounds__(Kernel::threads) entry(const Arguments arguments, int first) {
  Kernel::run(Group(first), arguments);
}

template <class Kernel, class Arguments>
fdet_status launch(fdet_port *port, int64_t groups, int threads, size_t scratch_bytes, const Arguments &arguments) {
  const auto kernel = entry<Kernel, Arguments>;
  return launch_function(port, reinterpret_cast<const void *>(kernel), groups, threads, scratch_bytes, &arguments);
}

} // namespace port
