// What the benchmark's CUDA files share: the stream, cuBLAS's handle, error reports and the choice of a type.
#ifndef BENCH_CUDA_COMMON_CUH
#define BENCH_CUDA_COMMON_CUH

#include "peers.h"

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>
#include <type_traits>

struct Session {
  cudaStream_t stream;
  cublasHandle_t blas;
};

inline bool ok(cudaError_t status) { return status == cudaSuccess || fail("CUDA: %s", cudaGetErrorString(status)); }
inline bool ok(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS || fail("cuBLAS: %s", cublasGetStatusName(status));
}
inline bool ok(cusolverStatus_t status) {
  return status == CUSOLVER_STATUS_SUCCESS || fail("cuSOLVER: status %d", static_cast<int>(status));
}

// Calls `work` with a zero of the scalar type.
template <class Work> bool with_type(fdet_type type, Work work) {
  switch (type) {
  case FDET_FLOAT32: return work(float{});
  case FDET_FLOAT64: return work(double{});
  case FDET_COMPLEX64: return work(cuComplex{});
  default: return work(cuDoubleComplex{});
  }
}

// Of a vendor's four functions, the one for T.
template <class T, class S, class D, class C, class Z> auto for_type(S s, D d, C c, Z z) {
  if constexpr (std::is_same_v<T, float>) {
    return s;
  } else if constexpr (std::is_same_v<T, double>) {
    return d;
  } else if constexpr (std::is_same_v<T, cuComplex>) {
    return c;
  } else {
    return z;
  }
}

template <class T> __host__ __device__ T from_real(float value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return T{value, 0};
  }
}

template <class C, class = decltype(C::x)> __device__ C operator+(C a, C b) { return {a.x + b.x, a.y + b.y}; }
template <class C, class = decltype(C::x)> __device__ C operator*(C a, C b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

peer cublas_peer(const Session *session);
peer cusolver_peer(const Session *session);
peer kernel_peer(const Session *session);
bool open_cusolverdx(const Session *session, peer *library);
bool cublas_sweep_suits(const sweep_problem *problem, int delay);
bool cublas_sweep(const void *session, const sweep_problem *problem, int delay);

#endif
