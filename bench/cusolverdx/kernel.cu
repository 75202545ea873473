// A kernel around cuSolverDx's device functions. compile.py defines the macros, once for each type, order and
// operation.
#include <cuComplex.h>

extern "C" {
__device__ void dx_getrf(SCALAR *a, int *pivots, int *info);
__device__ void dx_gesv(SCALAR *a, int *pivots, SCALAR *b, int *info);
__device__ void dx_getrs(const SCALAR *a, const int *pivots, SCALAR *b);
}

// A *crew* is the threads that call together: a whole block, or one thread with its matrix in registers.
constexpr int n = ORDER, crew = BY_THREAD ? 1 : THREADS, held = BY_THREAD ? 1 : MATRICES;

// An inverse is solved for SIDES columns at a time. With none, the result is the factors.
struct Arrays {
  SCALAR a[held][n * n], b[held][SIDES ? n * SIDES : 1];
  int pivots[held][n], info[held];
};

// What the benchmark needs for a launch: threads, matrices and bytes of shared memory for a block.
__device__ int launch_shape[3] = {THREADS, MATRICES, BY_THREAD ? 0 : sizeof(Arrays)};

template <class Visit> __device__ void for_entries(int length, Visit visit) {
  constexpr int unrolled = BY_THREAD ? n * n : 8;
  const int member = BY_THREAD ? 0 : threadIdx.x;
  if (!BY_THREAD) __syncthreads();
#pragma unroll(unrolled)
  for (int at = member; at < held * length; at += crew) visit(at / length, at % length);
  if (!BY_THREAD) __syncthreads();
}

extern "C" __global__ void __launch_bounds__(THREADS) eliminate(SCALAR *a, SCALAR *x, int *pivots, int batch) {
  extern __shared__ __align__(16) char bytes[];
  Arrays own, &s = BY_THREAD ? own : *reinterpret_cast<Arrays *>(bytes);
  const int first = blockIdx.x * MATRICES + (BY_THREAD ? threadIdx.x : 0);
  // Past the end of the batch, the last matrix stands in.
  const auto start = [&](int m) { return size_t{n} * min(first + m, batch - 1); };
  a = static_cast<SCALAR *>(__builtin_assume_aligned(a, 16));
  x = static_cast<SCALAR *>(__builtin_assume_aligned(x, 16));
  for_entries(n * n, [&](int m, int at) { s.a[m][at] = a[start(m) * n + at]; });
#if SIDES
  for (int left = 0; left < n; left += SIDES) {
    for_entries(n * SIDES, [&](int m, int at) { s.b[m][at] = at % n == left + at / n ? SCALAR{1} : SCALAR{}; });
    if (left == 0) {
      dx_gesv(s.a[0], s.pivots[0], s.b[0], s.info);
    } else {
      dx_getrs(s.a[0], s.pivots[0], s.b[0]);
    }
    for_entries(n * SIDES, [&](int m, int at) {
      if (first + m < batch && left * n + at < n * n) x[(start(m) + left) * n + at] = s.b[m][at];
    });
  }
#else
  dx_getrf(s.a[0], s.pivots[0], s.info);
  for_entries(n * n, [&](int m, int at) {
    if (first + m < batch) a[start(m) * n + at] = s.a[m][at];
    if (first + m < batch && at < n) pivots[start(m) + at] = s.pivots[m][at];
  });
#endif
}
