// Forward substitution on the pivot rows of a block. Multiplying by the triangle's inverse would be quicker, and loses
// digits on ill-conditioned matrices. A thread holds a run of one column; the triangle passes through scratch memory.
#include "common.hpp"
#include "eliminate.h"

namespace fdet {
namespace {

template <class T> struct Substitute {
  static constexpr int threads = 256, registers = 128, run_rows = sizeof(T) > 8 ? 16 : 32;

  struct Shared {
    alignas(16) T triangle[run_rows][run_rows]; // by columns
    int rows[run_rows];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_substitution &job) {
    const int depth = static_cast<int>(job.target.rows),
              across = static_cast<int>(pieces(job.target.columns, group.threads()));
    const int64_t item = group.index() / across;
    const int column = group.index() % across * group.threads() + group.thread();
    const bool active = column < job.target.columns;
    const Matrix<T> triangle(job.triangle, item), source(job.source, item), target(job.target, item);
    const int32_t *const rows = job.rows + item * job.rows_stride;
    Shared &shared = *static_cast<Shared *>(group.scratch());

    for (int first = 0; first < depth; first += run_rows) {
      const int count = lesser(run_rows, depth - first), mine = group.thread() % run_rows;
      const int my_row = rows[first + lesser(mine, count - 1)];
      if (group.thread() < run_rows) shared.rows[mine] = my_row;
      group.barrier();
      T x[run_rows];
      FDET_UNROLL
      for (int i = 0; i < run_rows; i++) x[i] = active && i < count ? source.get(shared.rows[i], column) : T{};

      for (int left = 0; left <= first; left += run_rows) {
        if (left > 0) group.barrier();
        FDET_UNROLL_4
        for (int l = group.thread() / run_rows; l < run_rows; l += group.threads() / run_rows)
          shared.triangle[l][mine] = mine < count && left + l < first + mine ? -triangle.get(my_row, left + l) : T{};
        group.barrier();
        if (left < first && active) add_solved(shared, target, left, column, x);
      }

      FDET_UNROLL
      for (int l = 0; l < run_rows; l++) {
        if (l >= count) break;
        if (active) target.set(first + l, column, x[l]);
        FDET_UNROLL
        for (int i = l + 1; i < run_rows; i++) x[i] = multiply_add(shared.triangle[l][i], x[l], x[i]);
      }
    }
  }

  static FDET_DEVICE void add_solved(const Shared &shared, const Matrix<T> &target, int left, int column,
                                     T (&x)[run_rows]) {
    constexpr int together = 8;
    FDET_NO_UNROLL
    for (int from = 0; from < run_rows; from += together) {
      T solved[together];
      FDET_UNROLL
      for (int l = 0; l < together; l++) solved[l] = target.get(left + from + l, column);
      FDET_UNROLL
      for (int l = 0; l < together; l++) {
        FDET_UNROLL
        for (int i = 0; i < run_rows; i++) x[i] = multiply_add(shared.triangle[from + l][i], solved[l], x[i]);
      }
    }
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_substitute(fdet_port *port, const fdet_substitution *substitution) {
  using namespace fdet;
  const fdet_batch &target = substitution->target;
  return by_type(port, target.type, [&](auto tag) {
    using Kernel = Substitute<typename decltype(tag)::Type>;
    const int64_t even_share = pieces(target.columns, pieces(target.columns, Kernel::threads));
    const auto threads = static_cast<int>(fdet_round_up(even_share, 64));
    return port::launch<Kernel>(port, target.count * pieces(target.columns, threads), threads,
                                sizeof(typename Kernel::Shared), *substitution);
  });
}
