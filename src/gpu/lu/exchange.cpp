// All the swaps of a block at once. Its pivot rows come to the top, and the other rows from there take their places. A
// group reads both kinds for a few columns, of the matrix or of the multipliers, before it writes any.
#include "gpu/lu/launches.h"
#include "gpu/primitives/common.hpp"

namespace fdet {
namespace {

template <class T> struct Exchange {
  static constexpr int threads = 256, registers = 128, across = 128 / sizeof(T), down = threads / across;
  static constexpr int turns = FDET_WIDEST_BLOCK / down;

  static FDET_DEVICE void run(const Group &group, const fdet_exchange &job) {
    const int steps = static_cast<int>(job.multipliers.columns), first = static_cast<int>(pieces(steps, across));
    const int shares = first + static_cast<int>(pieces(job.matrix.columns, across)), share = group.index() % shares;
    const int64_t item = group.index() / shares, lists = item * job.lists_stride;
    const bool of_matrix = share >= first;
    const fdet_batch &view = of_matrix ? job.matrix : job.multipliers;
    const int j =
        (of_matrix ? share - first : share) * across + (of_matrix ? group.thread() % across : group.thread() / down);
    const int start = of_matrix ? group.thread() / across : group.thread() % down, end = j < view.columns ? steps : 0;
    T *const column = static_cast<T *>(view.data) + item * view.stride + j * view.column_stride;
    const int stride = static_cast<int>(view.row_stride);

    T rising[turns], sinking[turns];
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++) {
      const int i = start + turn * down;
      rising[turn] = i < end ? column[job.rows[lists + i] * stride] : T{};
      sinking[turn] = i < end ? column[i * stride] : T{};
    }
    int ranks[turns];
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++) ranks[turn] = job.ranks[lists + lesser(start + turn * down, steps - 1)];
    group.barrier();
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++) {
      const int i = start + turn * down;
      if (i < end) column[i * stride] = rising[turn];
      if (i < end && ranks[turn] < 0) column[~ranks[turn] * stride] = sinking[turn];
    }
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_exchange(fdet_port *port, const fdet_exchange *exchange) {
  using namespace fdet;
  return by_type(port, exchange->matrix.type, [&](auto tag) {
    using Kernel = Exchange<typename decltype(tag)::Type>;
    const int64_t shares =
        pieces(exchange->multipliers.columns, Kernel::across) + pieces(exchange->matrix.columns, Kernel::across);
    return port::launch<Kernel>(port, exchange->matrix.count * shares, Kernel::threads, 0, *exchange);
  });
}
