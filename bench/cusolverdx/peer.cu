// cuSolverDx as a peer, from the kernels that compile.py has left in the folder $FERMIDET_CUSOLVERDX.
#include "../cuda_common.cuh"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

namespace {

std::filesystem::path folder;

struct Kernel {
  cudaKernel_t function;
  struct {
    int threads, matrices, bytes;
  } shape;

  bool load(const std::string &path) {
    cudaLibrary_t library = nullptr;
    void *constants = nullptr;
    size_t bytes = 0;
    return ok(cudaLibraryLoadFromFile(&library, path.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0)) &&
           ok(cudaLibraryGetKernel(&function, library, "eliminate")) &&
           ok(cudaLibraryGetGlobal(&constants, &bytes, library, "launch_shape")) &&
           ok(cudaMemcpy(&shape, constants, sizeof shape, cudaMemcpyDeviceToHost)) &&
           ok(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shape.bytes));
  }
};

template <operation op, bool by_thread> struct Method {
  static std::string path(const dense_problem *problem) {
    static const char *const types[] = {"float32", "float64", "complex64", "complex128"};
    return folder / (std::string(op == OP_INVERSE ? "inverse-" : "getrf-") + types[problem->type - FDET_FLOAT32] + "-" +
                     std::to_string(problem->n) + (by_thread ? "-thread" : "-block") + ".cubin");
  }

  static bool suits(const dense_problem *problem) { return std::filesystem::exists(path(problem)); }

  static bool run(const void *session, const dense_problem *problem) {
    static std::map<std::pair<fdet_type, int>, Kernel> loaded;
    Kernel &kernel = loaded[{problem->type, problem->n}];
    if (!kernel.shape.matrices && !kernel.load(path(problem))) return false;
    dense_problem p = *problem;
    void *arguments[] = {&p.lu, &p.x, &p.pivots, &p.batch};
    return ok(cudaLaunchKernel(kernel.function, (p.batch + kernel.shape.matrices - 1) / kernel.shape.matrices,
                               kernel.shape.threads, arguments, kernel.shape.bytes,
                               static_cast<const Session *>(session)->stream));
  }

  static constexpr dense_method entry = {op, false, by_thread ? "by thread" : "by block", suits, run};
};

} // namespace

bool open_cusolverdx(const Session *session, peer *library) {
  static const dense_method methods[] = {Method<OP_INVERSE, false>::entry, Method<OP_INVERSE, true>::entry,
                                         Method<OP_GETRF, false>::entry, Method<OP_GETRF, true>::entry};
  const char *const name = std::getenv("FERMIDET_CUSOLVERDX");
  if (!name) return false;
  folder = name;
  *library = {"cuSolverDx", "", session, methods, std::size(methods), nullptr, nullptr, nullptr};
  return std::ifstream(folder / "version").getline(library->version, sizeof library->version) ||
         fail("bench/cusolverdx/compile.py has not filled %s", name);
}
