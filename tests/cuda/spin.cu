#include "spin.h"

namespace {

__device__ unsigned long long nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void spin(const volatile int *released, unsigned long long duration) {
  const unsigned long long end = nanoseconds() + duration;
  while (nanoseconds() < end && !(released && *released)) {
  }
}

} // namespace

cudaError_t launch_spin(cudaStream_t stream, const volatile int *released, double seconds) {
  spin<<<1, 1, 0, stream>>>(released, static_cast<unsigned long long>(seconds * 1e9));
  return cudaGetLastError();
}
