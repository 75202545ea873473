// The end of a blocked elimination: the permuted result, and then the determinant and info.
#include "gpu/lu/pivoting.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet {
namespace {

// A group writes 8 rows of the result. A thread keeps to one of them, and its neighbours lie along the short stride.
template <class T> struct Unload {
  static constexpr int threads = 256, registers = 64, band = 8, runners = threads / band, together = 6;

  static FDET_DEVICE void run(const Group &group, const fdet_blocked &blocked) {
    const fdet_elimination &job = blocked.job;
    const int rows = static_cast<int>(job.a.rows), columns = static_cast<int>(job.a.columns),
              bands = static_cast<int>(pieces(rows, band));
    const int64_t item = group.index() / bands, w = slot_of(job.slots, item);
    const bool down = runs_down(job.out), invert = job.goal == FDET_GOAL_INVERSE;
    const int i = group.index() % bands * band + (down ? group.thread() % band : group.thread() / runners);
    const int start = down ? group.thread() / band : group.thread() % runners;
    if (w < 0 || i >= rows) return;

    // Only an inverse has a pivot row for every position, and only its columns are permuted.
    const int32_t *const pivot_rows = blocked.rows + item * rows, *const ranks = blocked.ranks + item * rows;
    const int from_row = invert ? pivot_rows[i] : i, to_row = invert || blocked.exchanged ? i : position_of(ranks[i]);
    const T *const from =
        static_cast<const T *>(blocked.work.data) + item * blocked.work.stride + from_row * blocked.work.row_stride;
    const T scale =
        invert ? Divisor<T>::of(static_cast<const T *>(blocked.pivots)[item * rows + i]).reciprocal() : make<T>(1);
    bool overflowed = false;
    with_storage<T>(job.out.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      const Matrix<Stored> out(job.out, w);
      for (int left = start; left < columns; left += together * runners) {
        T values[together];
        int to[together];
        bool ones[together];
        FDET_UNROLL
        for (int u = 0; u < together; u++) {
          const int j = lesser(left + u * runners, columns - 1);
          to[u] = invert && down ? pivot_rows[j] : j;
          const int source = invert && !down ? ranks[j] : j;
          values[u] = from[source];
          ones[u] = invert && source == i;
        }
        FDET_UNROLL
        for (int u = 0; u < together; u++) {
          const T value = multiply_add(values[u], scale, choose(ones[u], scale, T{}));
          overflowed |= !can_store(job.out.type, value);
          if (left + u * runners < columns) out.set(to_row, to[u], convert<Stored>(value));
        }
      }
    });
    if (overflowed) port::atomic_max(blocked.overflowed + item, 1);
  }
};

// One sub-group to a matrix.
template <class T> struct Conclude {
  static constexpr int threads = port::widest, registers = 64;

  static FDET_DEVICE void run(const Group &group, const fdet_blocked &blocked) {
    const fdet_elimination &job = blocked.job;
    const int64_t item = group.index(), w = slot_of(job.slots, item), rows = job.a.rows;
    if (w < 0 || group.thread() >= width) return;
    const int steps = static_cast<int>(fdet_min(rows, job.a.columns));
    Determinant<T> determinant;
    for (int k = group.thread(); k < steps; k += width) {
      const int swap = blocked.swaps[item * rows + k];
      determinant.take(static_cast<const T *>(blocked.pivots)[item * rows + k], k, swap != k);
      if (job.pivots) job.pivots[w * steps + k] = swap + 1;
    }
    determinant.template join<width>(group);
    const int32_t info = final_info(job.goal, determinant.info(), blocked.overflowed[item] != 0);
    if (group.thread() == 0) report(job, w, determinant, info);
    if (info == 0 || job.goal != FDET_GOAL_INVERSE) return;
    with_storage<T>(job.out.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      const Matrix<Stored> out(runs_down(job.out) ? fdet_transposed(job.out) : job.out, w);
      for (int i = 0; i < rows; i++)
        for (int j = group.thread(); j < rows; j += width) out.set(i, j, not_a_number<Stored>());
    });
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_unload(fdet_port *port, const fdet_blocked *blocked) {
  using namespace fdet;
  const fdet_elimination &job = blocked->job;
  return launch_typed<Unload>(port, job.type, job.count * pieces(job.a.rows, Unload<float>::band), *blocked);
}

fdet_status fdet_launch_conclude(fdet_port *port, const fdet_blocked *blocked) {
  return fdet::launch_typed<fdet::Conclude>(port, blocked->job.type, blocked->job.count, *blocked);
}
