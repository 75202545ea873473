// CUDA as the kernels see it. docs/architecture.md lists what every port.hpp provides.
#pragma once

#include <cstdint>
#include <cuda_runtime.h>
#include <type_traits>

#include "runtime.hpp"

#define FDET_DEVICE __device__ __forceinline__
#define FDET_RARE_END __device__ __noinline__
#define FDET_UNROLL _Pragma("unroll")
#define FDET_UNROLL_4 _Pragma("unroll 4")
#define FDET_NO_UNROLL _Pragma("unroll 1")
#define FDET_IN_DEVICE_MEMORY(pointer) __builtin_assume(__isGlobal(pointer))
#define FDET_PREFETCH(pointer) asm volatile("prefetch.global.L2 [%0];" : : "l"(pointer))
#define FDET_PORT_BLEND

// These shape the kernels, so the host and all architectures of a build must agree on them. They need compute
// capability 8.0. A build that has no such architecture goes without them, which is the *plain path*. In a build with
// both kinds, Group makes up for the instructions that the older cards lack.
#ifndef FDET_CUDA_PLAIN
#define FDET_PORT_COPIES
#define FDET_PORT_DOUBLE_TILES
#define FDET_PORT_MEET
#define FDET_PORT_SCRATCH_TILES
#if __CUDA_ARCH__ >= 800
#define FDET_PORT_SINGLE_TILES // shapes nothing, so each architecture has its own
#endif
#endif

namespace port {

constexpr int width = 32, widest = 32;

class Group {
public:
  // The masks tell the compiler that dividing these is a shift.
  FDET_DEVICE int thread() const { return static_cast<int>(threadIdx.x & 1023); }
  FDET_DEVICE int threads() const { return static_cast<int>(blockDim.x & 2047); }
  FDET_DEVICE int index() const { return static_cast<int>(blockIdx.x); }
  FDET_DEVICE void *scratch() const {
    extern __shared__ __align__(16) char bytes[];
    return __cvta_shared_to_generic(static_cast<uint32_t>(__cvta_generic_to_shared(bytes)) & 0xffffff);
  }

  FDET_DEVICE void barrier() const { __syncthreads(); }
  FDET_DEVICE bool barrier_any(bool value) const { return __syncthreads_or(value) != 0; }
  FDET_DEVICE void meet() const { __barrier_sync(0); }
  FDET_DEVICE void sub_barrier() const { __syncwarp(); }

  template <class Word> FDET_DEVICE Word shuffle(Word value, int lane) const { return __shfl_sync(all, value, lane); }
  template <class Word> FDET_DEVICE Word shuffle_xor(Word value, int bits) const {
    return __shfl_xor_sync(all, value, bits);
  }
  FDET_DEVICE uint32_t sub_max(uint32_t value) const {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(all, value);
#else
    FDET_UNROLL
    for (int step = width / 2; step > 0; step /= 2) value = max(value, shuffle_xor(value, step));
    return value;
#endif
  }
  FDET_DEVICE int sub_count(bool value) const { return __popc(__ballot_sync(all, value)); }

#if __CUDA_ARCH__ >= 800
  template <int Bytes> FDET_DEVICE void start_copy(void *to, const void *from) const {
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(to));
    if constexpr (Bytes == 16)
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(address), "l"(from) : "memory");
    else
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" : : "r"(address), "l"(from), "n"(Bytes) : "memory");
  }
  FDET_DEVICE void close_copies() const { asm volatile("cp.async.commit_group;" : : : "memory"); }
  template <int Open> FDET_DEVICE void await_copies() const {
    asm volatile("cp.async.wait_group %0;" : : "n"(Open) : "memory");
  }
#else
  template <int Bytes> FDET_DEVICE void start_copy(void *to, const void *from) const {
    memcpy(__builtin_assume_aligned(to, Bytes), __builtin_assume_aligned(from, Bytes), Bytes);
  }
  FDET_DEVICE void close_copies() const {}
  template <int Open> FDET_DEVICE void await_copies() const {}
#endif

  // c += a * b on the tensor cores, in the layout of primitives/tile.hpp. The instruction wants depths t and t + 4 in
  // lane t of a quad; a sum does not mind the order, so both operands bring depths 2t and 2t + 1 instead.
  FDET_DEVICE void tile_multiply_add(double (&c)[4], const double (&a)[4], double b0, double b1) const {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[2]), "d"(a[1]), "d"(a[3]), "d"(b0), "d"(b1));
#elif __CUDA_ARCH__ >= 800
    FDET_UNROLL
    for (int e = 0; e < 4; e++) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                   : "+d"(c[e & 2]), "+d"(c[e | 1])
                   : "d"(a[e]), "d"(e & 1 ? b1 : b0));
    }
#else
    // A quad holds two rows of a, and column j of b is with quad j.
    const int lane = thread() % width;
    FDET_NO_UNROLL
    for (int t = 0; t < 4; t++) {
      FDET_UNROLL
      for (int k = 0; k < 2; k++) {
        const double upper = shuffle(a[k], lane / 4 * 4 + t);
        const double lower = shuffle(a[2 + k], lane / 4 * 4 + t);
        FDET_UNROLL
        for (int j = 0; j < 2; j++) {
          const double b = shuffle(k ? b1 : b0, (lane % 4 * 2 + j) * 4 + t);
          c[j] = fma(upper, b, c[j]);
          c[2 + j] = fma(lower, b, c[2 + j]);
        }
      }
    }
#endif
  }

#ifdef FDET_PORT_SINGLE_TILES
  // The same in TF32: only the leading 11 bits of each factor count, and the sum is cut off, not rounded.
  FDET_DEVICE void tile_multiply_add(float (&c)[4], const float (&a)[4], float b0, float b1) const {
    const auto bits = [](float x) { return __float_as_uint(x); };
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(bits(a[0])), "r"(bits(a[2])), "r"(bits(a[1])), "r"(bits(a[3])), "r"(bits(b0)), "r"(bits(b1)));
  }
#endif

private:
  static constexpr unsigned all = ~0U;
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
  asm volatile("st.release.gpu.s32 [%0], %1;" : : "l"(at), "r"(value) : "memory");
}
FDET_DEVICE int32_t observe(int32_t *at) {
  int32_t value;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
  return value;
}

// Counts a group in, between two barriers: the last to arrive sees what the others wrote.
FDET_DEVICE int32_t arrive(int32_t *at) {
  __threadfence();
  const int32_t former = atomicAdd(at, 1);
  __threadfence();
  return former;
}

// For what passes through the cache once, and should leave it first. An item is 8 bytes, or a multiple of 16.
#define FDET_PORT_STREAMING
template <class Item> using WordOf = std::conditional_t<sizeof(Item) == 8, uint2, uint4>;
template <class Item, class Word = WordOf<Item>> FDET_DEVICE Item load_once(const Item *at) {
  Word words[sizeof(Item) / sizeof(Word)];
  FDET_UNROLL
  for (size_t i = 0; i < sizeof(Item) / sizeof(Word); i++) words[i] = __ldcs(reinterpret_cast<const Word *>(at) + i);
  Item item;
  memcpy(&item, words, sizeof item);
  return item;
}
template <class Item, class Word = WordOf<Item>> FDET_DEVICE void store_once(Item *at, Item item) {
  Word words[sizeof(Item) / sizeof(Word)];
  memcpy(words, &item, sizeof item);
  FDET_UNROLL
  for (size_t i = 0; i < sizeof(Item) / sizeof(Word); i++) __stcs(reinterpret_cast<Word *>(at) + i, words[i]);
}

// One instruction, where the compiler would make two.
FDET_DEVICE uint32_t blend(uint32_t mask, uint32_t a, uint32_t b) {
  asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(a) : "r"(mask), "r"(a), "r"(b));
  return a;
}

// For arguments well inside the normal range, which spares the compiler's division its branch to a slow path.
FDET_DEVICE double reciprocal(double x) {
  double r;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(x));
  const double error = fma(-x, r, 1.0);
  return fma(r, fma(error, error, error), r); // the estimate has 19 bits, and this step triples them
}
FDET_DEVICE float reciprocal(float x) {
  float r;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
  return fmaf(r, fmaf(-x, r, 1.0F), r);
}

// Of a normal number, to about 1e-6.
FDET_DEVICE float rough_log2(float x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// How many groups of a kernel share a multiprocessor, if each thread keeps to the registers that the kernel expects.
template <class Kernel> constexpr int groups_per_processor() {
  const int warps = 4 * (16384 / (width * Kernel::registers)), groups = warps * width / Kernel::threads;
  return groups < 1 ? 1 : groups > 16 ? 16 : groups;
}

// The most threads on a multiprocessor. The compiler rejects a bound that asks for more.
#if __CUDA_ARCH__ == 750
constexpr int resident_threads = 1024;
#elif __CUDA_ARCH__ <= 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
constexpr int resident_threads = 2048;
#else
constexpr int resident_threads = 1536;
#endif

template <int Threads, int Groups>
constexpr int resident_groups = Groups <= resident_threads / Threads ? Groups : resident_threads / Threads;

template <class Kernel, int Groups, class Arguments>
__global__ void __launch_bounds__(Kernel::threads, (resident_groups<Kernel::threads, Groups>))
    entry(const __grid_constant__ Arguments arguments) {
  Kernel::run(Group(), arguments);
}

template <class Kernel, class Arguments>
fdet_status launch(fdet_port *port, int64_t groups, int threads, size_t scratch_bytes, const Arguments &arguments) {
  const auto kernel = entry<Kernel, groups_per_processor<Kernel>(), Arguments>;
  return launch_function(port, reinterpret_cast<const void *>(kernel), groups, threads, scratch_bytes, &arguments);
}

} // namespace port
