// The elimination of a skew matrix by one group, in one launch. The panel is in scratch memory. A resident triangle is
// there too, and any other is in the workspace.
#include "gpu/pfaffian/column_steps.hpp"
#include "gpu/primitives/lookahead.hpp"

namespace fdet::skew {
namespace {

template <class T, bool Resident> struct WholeSkew {
  // The bound on the threads is what holds the compiler to these registers.
  static constexpr int registers = sizeof(T) <= 4 ? 96 : 128, threads = sizeof(T) <= 4 ? 640 : FDET_SKEW_THREADS;
  using Arrays = SkewArrays<T, Resident ? FDET_SKEW_RESIDENT : FDET_SKEW_STREAMED>;

  static FDET_DEVICE void run(const Group &group, const fdet_skew_work &work) {
    const int64_t first = int64_t{group.index()} * work.run;
    const int count = static_cast<int>(fdet_min(work.run, work.count - first));
    if (work.second_try && !anyone_says(group, group.thread() < count && work.doubts[first + group.thread()])) return;
    FDET_NO_UNROLL
    for (int i = 0; i < count; i++)
      if (!work.second_try || group.sub_count(work.doubts[first + i]))
        eliminate(group, work, first + i, arrays_of(group, work));
  }

  static FDET_DEVICE Arrays arrays_of(const Group &group, const fdet_skew_work &work) {
    const int n = static_cast<int>(work.job.a.rows);
    const fdet_skew_scratch at = fdet_skew_scratch_of(n, work.depth, sizeof(T));
    char *const scratch = static_cast<char *>(group.scratch());
    T *triangle = reinterpret_cast<T *>(scratch + at.triangle);
    if constexpr (!Resident) {
      triangle = static_cast<T *>(work.triangles) + int64_t{group.index()} * fdet_triangle_start(n, 0);
      FDET_IN_DEVICE_MEMORY(triangle);
    }
    return {triangle,
            reinterpret_cast<T *>(scratch + at.panel),
            reinterpret_cast<T *>(scratch + at.pivots),
            reinterpret_cast<int32_t *>(scratch + at.marks),
            n,
            fdet_skew_panel_column(work.depth, sizeof(T))};
  }

  template <bool Inverting>
  static FDET_DEVICE void take_steps(const Group &group, const fdet_skew_work &work, const Arrays &m,
                                     fdet_skew_progress &progress) {
    ColumnSteps<Arrays, Inverting> steps(group, m);
    FDET_NO_UNROLL
    for (int step = 0; 2 * step < m.n; step += work.depth / 2) {
      progress.info = steps.take_panel(step, lesser(work.depth, m.n - 2 * step) / 2);
      if (progress.info) break;
      progress.overflowed = flush_panel(group, {0, 1}, work, step, steps.reach(), m);
      group.barrier();
    }
    progress.overflowed = Inverting && group.barrier_any(progress.overflowed);
    progress.odd = parity_of(group, steps.is_odd());
  }

  static FDET_DEVICE void eliminate(const Group &group, const fdet_skew_work &work, int64_t item, const Arrays &m) {
    const Share alone = {0, 1};
    const GroupJury jury(group);
    for (int i = group.thread(); i < m.n; i += group.threads()) m.marks[i] = 0;
    Excess<T> excess = read_triangle(group, alone, work.job, work.first + item, m);
    excess.bits = jury.largest(excess.bits);
    if (Resident) look_ahead(work.ahead, work.job.a, work.first + item, group.thread(), group.threads());
    fdet_skew_progress progress{};
    progress.info = find_fault(jury, work, item, excess);

    if (!group.sub_count(progress.info) && m.n % 2 == 0) {
      if (work.job.inverting)
        take_steps<true>(group, work, m, progress);
      else
        take_steps<false>(group, work, m, progress);
    }
    const Fate fate = conclude_steps(group, work, item, progress, m);
    if (fate != left_alone) write_inverse(group, alone, work.job.inverse, work.first + item, fate, m);
    group.barrier();
  }
};

} // namespace
} // namespace fdet::skew

fdet_status fdet_launch_whole_skew(fdet_port *port, const fdet_skew_work *work) {
  using namespace fdet;
  const bool resident = !work->triangles;
  const int64_t groups = pieces(work->count, work->run);
  const auto bytes =
      static_cast<size_t>(fdet_skew_scratch_bytes(work->job.type, work->job.a.rows, work->depth, resident));
  return by_type(port, work->job.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if (resident) return port::launch<skew::WholeSkew<T, true>>(port, groups, work->threads, bytes, *work);
    return port::launch<skew::WholeSkew<T, false>>(port, groups, work->threads, bytes, *work);
  });
}
