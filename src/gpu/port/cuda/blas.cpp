// cuBLAS: its handle and its products.
#include <cublas_v2.h>
#include <type_traits>

#include "runtime.hpp"

namespace port {
namespace {

// What NVIDIA recommends for Hopper. With a workspace of its own, cuBLAS puts no allocation into a captured graph.
constexpr size_t workspace_bytes = size_t{32} << 20;

fdet_status check(const fdet_port &port, cublasStatus_t status, const char *call) {
  if (status == CUBLAS_STATUS_SUCCESS) return FDET_OK;
  return port.host->fail(status == CUBLAS_STATUS_ALLOC_FAILED ? FDET_ERROR_MEMORY : FDET_ERROR_DEVICE,
                         "%s failed with %s", call, cublasGetStatusName(status));
}

template <class T, class Gemm>
fdet_status multiply(Runtime &self, const fdet_blas_product &p, Gemm gemm, const char *name) {
  const auto operation = [](const fdet_blas_operand &x) { return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const auto data = [](const fdet_blas_operand &x) { return static_cast<T *>(x.data); };
  const auto scalar = [](double value) {
    T x{};
    if constexpr (std::is_class_v<T>)
      x.x = static_cast<decltype(x.x)>(value);
    else
      x = static_cast<T>(value);
    return x;
  };
  const T alpha = scalar(p.alpha), beta = scalar(p.beta);
  return check(self,
               gemm(self.blas, operation(p.a), operation(p.b), p.rows, p.columns, p.depth, &alpha, data(p.a),
                    p.a.leading, p.a.stride, data(p.b), p.b.leading, p.b.stride, &beta, data(p.c), p.c.leading,
                    p.c.stride, p.count),
               name);
}

} // namespace

fdet_status open_libraries(Runtime &self) {
  self.limits.gemm = true;
  fdet_status status = check(self, cublasCreate(&self.blas), "cublasCreate");
  if (!status) status = fdet_port_allocate(&self, FDET_MEMORY_DEVICE, workspace_bytes, &self.blas_workspace);
  return status ? status : bind_libraries(self);
}

fdet_status bind_libraries(Runtime &self) {
  if (const fdet_status status = check(self, cublasSetStream(self.blas, self.stream), "cublasSetStream")) return status;
  // Setting the stream has reset the workspace.
  return check(self, cublasSetWorkspace(self.blas, self.blas_workspace, workspace_bytes), "cublasSetWorkspace");
}

void close_libraries(Runtime &self) {
  if (self.blas) cublasDestroy(self.blas);
  if (self.blas_workspace) fdet_port_free(&self, FDET_MEMORY_DEVICE, self.blas_workspace);
}

} // namespace port

fdet_status fdet_port_gemm(fdet_port *port, const fdet_blas_product *product) {
  port::Runtime &self = port::runtime(port);
  const port::Current current(self);
  switch (product->type) {
  case FDET_FLOAT32:
    return port::multiply<float>(self, *product, cublasSgemmStridedBatched, "cublasSgemmStridedBatched");
  case FDET_FLOAT64:
    return port::multiply<double>(self, *product, cublasDgemmStridedBatched, "cublasDgemmStridedBatched");
  case FDET_COMPLEX64:
    return port::multiply<cuComplex>(self, *product, cublasCgemmStridedBatched, "cublasCgemmStridedBatched");
  default:
    return port::multiply<cuDoubleComplex>(self, *product, cublasZgemmStridedBatched, "cublasZgemmStridedBatched");
  }
}
