// The elimination of a few large skew matrices, a launch to each stage. All their arrays are in the workspace. One
// group takes the steps of a panel, in scratch memory if it fits, and many groups share each pass over the triangle.
#include "gpu/pfaffian/steps.hpp"

namespace fdet::skew {
namespace {

template <class T> struct SkewStage {
  static constexpr int threads = FDET_SKEW_THREADS, registers = 128;
  using Arrays = SkewArrays<T, FDET_SKEW_STAGED>;

  static FDET_DEVICE void run(const Group &group, const fdet_skew_stage &stage) {
    const fdet_skew_work &work = stage.work;
    const int64_t item = stage.first + group.index() / stage.groups;
    if (work.second_try && !work.doubts[item]) return;
    const Share share = {group.index() % stage.groups, stage.groups};
    const Arrays m = arrays_of(work, item);
    fdet_skew_progress &progress = work.progress[item];
    if (stage.pass == FDET_SKEW_READ) {
      const uint32_t bits = group.sub_max(read_triangle(group, share, work.job, work.first + item, m).bits);
      if (bits && group.thread() % width == 0) port::atomic_max(&progress.excess, static_cast<int32_t>(bits));
    } else if (stage.pass == FDET_SKEW_STEPS) {
      take_steps(group, stage, item, m);
    } else if (stage.pass == FDET_SKEW_FLUSH) {
      const int extent = progress.info ? 0 : work.job.inverting ? m.n : progress.extent;
      if (flush_panel(group, share, work, stage.step, extent, m)) port::atomic_max(&progress.overflowed, 1);
    } else if (stage.pass == FDET_SKEW_CONCLUDE) {
      const Fate fate = conclude_steps(group, work, item, progress, m);
      if (group.thread() == 0) progress.fate = fate;
    } else if (progress.fate != left_alone) {
      write_inverse(group, share, work.job.inverse, work.first + item, static_cast<Fate>(progress.fate), m);
    }
  }

  static FDET_DEVICE Arrays arrays_of(const fdet_skew_work &work, int64_t item) {
    const int n = static_cast<int>(work.job.a.rows), length = fdet_skew_panel_row(n, sizeof(T));
    return {static_cast<T *>(work.triangles) + item * fdet_triangle_start(n, 0),
            static_cast<T *>(work.panels) + item * work.depth * length,
            static_cast<T *>(work.pivots) + item * n,
            work.marks + item * fdet_round_up(n, 2),
            n,
            length};
  }

  // The first panel also checks the matrix, and is the only one if the order is odd.
  static FDET_DEVICE void take_steps(const Group &group, const fdet_skew_stage &stage, int64_t item, const Arrays &m) {
    const fdet_skew_work &work = stage.work;
    fdet_skew_progress &progress = work.progress[item];
    int32_t info = progress.info;
    const int extent = stage.step ? progress.extent : m.n;
    Arrays near = m;
    if (stage.panel_fits) {
      const fdet_skew_scratch at = fdet_skew_scratch_of(m.n, work.depth, sizeof(T));
      near.marks = reinterpret_cast<int32_t *>(static_cast<char *>(group.scratch()) + at.marks);
      near.panel = reinterpret_cast<T *>(static_cast<char *>(group.scratch()) + at.panel);
    }
    for (int i = group.thread(); i < m.n; i += group.threads()) near.marks[i] = stage.step ? m.marks[i] : 0;
    group.barrier();
    if (stage.step == 0)
      info = find_fault(GroupJury(group), work, item, Excess<T>{static_cast<uint32_t>(progress.excess)});

    SkewSteps<Arrays> steps(group, work, near, extent);
    if (!info && m.n % 2 == 0) info = steps.take_panel(stage.step);
    for (int i = group.thread(); stage.panel_fits && i < m.n; i += group.threads()) {
      m.marks[i] = near.marks[i];
      for (int d = 0; d < work.depth && i < steps.reach(); d++) *m.pending(d, i) = *near.pending(d, i);
    }
    const bool odd = parity_of(group, steps.odd);
    if (group.thread() != 0) return;
    progress.info = info;
    progress.extent = steps.last.extent;
    progress.odd ^= odd;
  }
};

} // namespace
} // namespace fdet::skew

fdet_status fdet_launch_skew_stage(fdet_port *port, const fdet_skew_stage *stage) {
  using namespace fdet;
  const fdet_skew_work &work = stage->work;
  const int64_t bytes = stage->pass == FDET_SKEW_STEPS && stage->panel_fits
                            ? fdet_skew_scratch_bytes(work.job.type, work.job.a.rows, work.depth, false)
                            : FDET_SKEW_BOARD_BYTES;
  return by_type(port, work.job.type, [&](auto tag) {
    using Kernel = skew::SkewStage<typename decltype(tag)::Type>;
    return port::launch<Kernel>(port, stage->count * stage->groups, work.threads, static_cast<size_t>(bytes), *stage);
  });
}
