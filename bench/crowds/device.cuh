// Scalars, sums and memory for the CUDA files of the race of crowds.
#pragma once

#include <cuda/std/complex>

#include "engine.hpp"

template <class T> struct OnDeviceAs { using Type = T; };
template <class R> struct OnDeviceAs<std::complex<R>> { using Type = cuda::std::complex<R>; };
template <class T> using Scalar = typename OnDeviceAs<T>::Type;

constexpr int block = 256, warp = 32;

// Of a whole block, in its thread 0.
template <class S> __device__ S sum_over_block(S sum) {
  if constexpr (std::is_floating_point_v<S>) {
    __shared__ S shares[block / warp];
    for (int distance = warp / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
    __syncthreads();
    if (threadIdx.x % warp == 0) shares[threadIdx.x / warp] = sum;
    __syncthreads();
    for (int other = 1; other < block / warp; other++) sum += shares[other];
    return sum;
  } else {
    const auto re = sum_over_block(sum.real());
    return {re, sum_over_block(sum.imag())};
  }
}

// Owns a stream and memory.
class Resources {
public:
  Resources() { must(cudaStreamCreate(&stream)); }
  Resources(const Resources &) = delete;
  ~Resources() { cudaStreamDestroy(stream); }

  template <class Item> Item *on_device(size_t count) {
    void *made = nullptr;
    must(cudaMalloc(&made, count * sizeof(Item)));
    held.emplace_back(made, cudaFree);
    must(cudaMemset(made, 0, count * sizeof(Item)));
    return static_cast<Item *>(made);
  }

  template <class Item> Item *pinned(size_t count) {
    void *made = nullptr;
    must(cudaMallocHost(&made, count * sizeof(Item)));
    held.emplace_back(made, cudaFreeHost);
    return static_cast<Item *>(made);
  }

  template <class Item> void copy(Item *to, const Item *from, size_t count) const {
    must(cudaMemcpyAsync(to, from, count * sizeof(Item), cudaMemcpyDefault, stream));
  }

  void wait() const { must(cudaStreamSynchronize(stream)); }

  cudaStream_t stream = nullptr;

private:
  std::vector<std::unique_ptr<void, cudaError_t (*)(void *)>> held;
};
