// Jobs, timers and graphs on a CUDA device.
#include "cuda_common.cuh"

#include <algorithm>

namespace {

Session session;
cudaEvent_t started, stopped;

__global__ void job_kernel(job task, int64_t items) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t item = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; item < items; item += step) job_item(&task, item);
}

bool run_job(const job *task) {
  constexpr int threads = 128;
  const int64_t items = job_items(task), blocks = std::min<int64_t>((items + threads - 1) / threads, 1 << 16);
  job_kernel<<<static_cast<unsigned>(blocks), threads, 0, session.stream>>>(*task, items);
  return ok(cudaGetLastError());
}

bool start_timer() { return ok(cudaEventRecord(started, session.stream)); }

bool stop_timer(double *seconds) {
  float milliseconds = 0;
  const bool timed = ok(cudaEventRecord(stopped, session.stream)) && ok(cudaEventSynchronize(stopped)) &&
                     ok(cudaEventElapsedTime(&milliseconds, started, stopped));
  *seconds = 1e-3 * milliseconds;
  return timed;
}

bool begin_capture() { return ok(cudaStreamBeginCapture(session.stream, cudaStreamCaptureModeThreadLocal)); }

bool end_capture(void **graph) {
  cudaGraph_t recorded = nullptr;
  cudaGraphExec_t executable = nullptr;
  const bool made =
      ok(cudaStreamEndCapture(session.stream, &recorded)) && ok(cudaGraphInstantiate(&executable, recorded, 0));
  if (recorded) cudaGraphDestroy(recorded);
  cudaGetLastError(); // a failed capture must not fail the next entrant too
  *graph = executable;
  return made;
}

bool launch_graph(void *graph) { return ok(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), session.stream)); }

void destroy_graph(void *graph) { ok(cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(graph))); }

// With a workspace of its own, cuBLAS puts no allocations into a graph. Setting the stream would reset it.
bool open_cublas() {
  constexpr size_t workspace_bytes = size_t{32} << 20;
  void *workspace = nullptr;
  return ok(cublasCreate(&session.blas)) && ok(cublasSetStream(session.blas, session.stream)) &&
         ok(cudaMalloc(&workspace, workspace_bytes)) &&
         ok(cublasSetWorkspace(session.blas, workspace, workspace_bytes));
}

} // namespace

const gpu_runtime *open_cuda(int ordinal, void *stream, peer *libraries, int *count) {
  static const gpu_runtime runtime = {run_job,     start_timer,  stop_timer,   begin_capture,
                                      end_capture, launch_graph, destroy_graph};
  session.stream = static_cast<cudaStream_t>(stream);
  if (!ok(cudaSetDevice(ordinal)) || !ok(cudaEventCreate(&started)) || !ok(cudaEventCreate(&stopped)) ||
      !open_cublas()) {
    return nullptr;
  }
  libraries[0] = cublas_peer(&session);
  libraries[1] = cusolver_peer(&session);
  libraries[2] = kernel_peer(&session);
  *count = 3 + open_cusolverdx(&session, &libraries[3]);
  return &runtime;
}
