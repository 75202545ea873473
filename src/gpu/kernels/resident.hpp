// The sizes of the kernels that keep a whole matrix in one group's registers, 16 rows to a team.
#pragma once

#include "tile.hpp"

namespace fdet {

// The matrix takes up to 128 registers of each thread.
constexpr int resident_order(int64_t scalar_bytes) { return scalar_bytes > 8 ? 64 : 128; }

// A group is made of whole sub-groups.
constexpr int resident_step = port::widest > team_threads ? tile_rows *port::widest / team_threads : tile_rows;

// Launches Kernel<T, N> for the least N that holds `order`, with one Kernel::Shared as its scratch memory.
template <template <class, int> class Kernel, class T, int N = 32, class Arguments>
fdet_status launch_resident(fdet_port *port, int64_t order, int64_t groups, const Arguments &arguments) {
  if constexpr (N < resident_order(sizeof(T))) {
    if (order > N) return launch_resident<Kernel, T, N + resident_step>(port, order, groups, arguments);
  }
  using Sized = Kernel<T, N>;
  return port::launch<Sized>(port, groups, Sized::threads, sizeof(typename Sized::Shared), arguments);
}

} // namespace fdet
