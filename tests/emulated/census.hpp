// Which kernels a run has reached. If FERMIDET_CENSUS names a file, each process appends to it a line for every kernel
// of the plug-in: its number of launches, then its mangled name.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <typeinfo>

namespace port {

template <class Kernel> struct Census {
  std::atomic<long> launches{0};

  ~Census() {
    const char *path = std::getenv("FERMIDET_CENSUS");
    if (std::FILE *file = path ? std::fopen(path, "a") : nullptr) {
      std::fprintf(file, "%ld %s\n", launches.load(), typeid(Kernel).name());
      std::fclose(file);
    }
  }
};

template <class Kernel> inline Census<Kernel> census;

} // namespace port
