// LU factors of tiny matrices, several to a sub-group. N lanes share a matrix, and each holds one row of it. It also
// gives an empty matrix its determinant.
#include "gpu/lu/pivoting.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet {
namespace {

template <class T, int N> struct Tiny {
  static constexpr int threads = 64, registers = 40 + N * sizeof(T) * 3 / 8, matrices = threads / N;

  union Shared {
    Step<T, N> steps[N];
    T staged[N][N + 1];
    char spacing[N * sizeof(Step<T, N>) + 16]; // starts neighbours in different banks
  };

  static FDET_DEVICE void run(const Group &group, const fdet_elimination &job) {
    const int lane = group.thread() % N, rows = static_cast<int>(job.a.rows), columns = static_cast<int>(job.a.columns);
    const int steps = lesser(rows, columns);
    const int64_t item = int64_t{group.index()} * matrices + group.thread() / N;
    const int64_t w = item < job.count ? slot_of(job.slots, item) : -1;
    Shared &shared = static_cast<Shared *>(group.scratch())[group.thread() / N];

    Panel<T, 1, N, N> panel = {{}, {first_rank(lane, rows)}};
    T(&row)[N] = panel.value[0];
    if (w >= 0 && lane < rows) {
      const Matrix<T> a(job.a, w);
      FDET_UNROLL
      for (int c = 0; c < N; c++) row[c] = a.get_within(lane, c, rows, columns);
    }
    panel.eliminate(LaneCrew<N>(group), shared.steps, steps, FDET_GOAL_FACTORS);

    Determinant<T> determinant;
    if (lane < steps) {
      const Step<T, N> &step = shared.steps[lane];
      determinant.take(step.pivot, lane, step.swap != lane);
      if (job.pivots && w >= 0) job.pivots[w * steps + lane] = step.swap + 1;
    }
    determinant.template join<N>(group);

    int overflowed = 0;
    FDET_UNROLL
    for (int c = 0; c < N; c++) overflowed |= lane < rows && c < columns && !is_finite(row[c]);
    const int32_t info = final_info(FDET_GOAL_FACTORS, determinant.info(), sum_over(group, overflowed, N) != 0);
    if (lane == 0 && w >= 0) report(job, w, determinant, info);
    write(group, job, w, shared, row, position_of(panel.rank[0]));
  }

  // Row r of the result is the row whose position is r.
  static FDET_DEVICE void write(const Group &group, const fdet_elimination &job, int64_t w, Shared &shared,
                                const T (&row)[N], int position) {
    const int lane = group.thread() % N, rows = static_cast<int>(job.a.rows), columns = static_cast<int>(job.a.columns);
    const bool down = runs_down(job.out);
    group.sub_barrier();
    if (lane < rows) {
      FDET_UNROLL
      for (int c = 0; c < N; c++) shared.staged[position][c] = row[c];
    }
    group.sub_barrier();
    if (w < 0 || lane >= (down ? rows : columns)) return;
    const Matrix<T> out(down ? fdet_transposed(job.out) : job.out, w);
    FDET_UNROLL
    for (int line = 0; line < N; line++)
      if (line < (down ? columns : rows)) out.set(line, lane, shared.staged[down ? lane : line][down ? line : lane]);
  }
};

template <class Kernel> fdet_status launch_tiny(fdet_port *port, const fdet_elimination &job) {
  return port::launch<Kernel>(port, pieces(job.count, Kernel::matrices), Kernel::threads,
                              Kernel::matrices * sizeof(typename Kernel::Shared), job);
}

} // namespace
} // namespace fdet

fdet_status fdet_launch_tiny(fdet_port *port, const fdet_elimination *job) {
  using namespace fdet;
  const int64_t order = fdet_max(job->a.rows, job->a.columns);
  return by_type(port, job->type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if (order <= 4) return launch_tiny<Tiny<T, 4>>(port, *job);
    if (order <= 8) return launch_tiny<Tiny<T, 8>>(port, *job);
    return launch_tiny<Tiny<T, FDET_TINY_ORDER>>(port, *job);
  });
}
