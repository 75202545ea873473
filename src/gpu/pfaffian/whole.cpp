// The elimination of a skew matrix by one group, in one launch. The panel is in scratch memory. A resident triangle is
// there too, and any other is in the workspace.
#include "gpu/pfaffian/steps.hpp"

namespace fdet {
namespace {

template <class T, bool Resident> struct WholeSkew {
  static constexpr int threads = Resident ? FDET_RESIDENT_SKEW_THREADS : FDET_SKEW_THREADS;
  static constexpr int registers = Resident && sizeof(T) <= 8 ? 80 : 128;
  static constexpr int padding = Resident ? FDET_TRIANGLE_PADDING : 0;
  using Arrays = SkewArrays<T, padding>;

  static FDET_DEVICE void run(const Group &group, const fdet_skew_work &work) {
    const int64_t first = int64_t{group.index()} * work.run;
    const int count = static_cast<int>(fdet_min(work.run, work.count - first));
    if (work.second_try && !group.barrier_any(group.thread() < count && work.doubts[first + group.thread()])) return;
    FDET_NO_UNROLL
    for (int i = 0; i < count; i++)
      if (!work.second_try || work.doubts[first + i]) eliminate(group, work, first + i, arrays_of(group, work));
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
            fdet_skew_panel_length(n, sizeof(T))};
  }

  static FDET_DEVICE void eliminate(const Group &group, const fdet_skew_work &work, int64_t item, const Arrays &m) {
    const Share alone = {0, 1};
    const GroupJury jury(group);
    for (int i = group.thread(); i < m.n; i += group.threads()) m.marks[i] = 0;
    Excess<T> excess = read_triangle(group, alone, work.job, work.first + item, m);
    excess.bits = jury.largest(excess.bits);
    fdet_skew_progress progress{};
    progress.info = find_fault(jury, work, item, excess);

    SkewSteps<T, padding> steps(group, work, m, m.n);
    for (int step = 0; !progress.info && m.n % 2 == 0 && 2 * step < m.n; step += work.depth / 2) {
      progress.info = steps.take_panel(step);
      progress.overflowed =
          group.barrier_any(!progress.info && flush_panel(group, alone, work, step, steps.reach(), m));
    }
    progress.odd = parity_of(group, steps.odd);

    const Fate fate = conclude_steps(group, work, item, progress, m);
    if (fate != left_alone) write_inverse(group, alone, work.job.inverse, work.first + item, fate, m);
    group.barrier();
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_whole_skew(fdet_port *port, const fdet_skew_work *work) {
  using namespace fdet;
  const bool resident = !work->triangles;
  const int64_t groups = pieces(work->count, work->run);
  const auto bytes =
      static_cast<size_t>(fdet_skew_scratch_bytes(work->job.type, work->job.a.rows, work->depth, resident));
  return by_type(port, work->job.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if (resident) return port::launch<WholeSkew<T, true>>(port, groups, work->threads, bytes, *work);
    return port::launch<WholeSkew<T, false>>(port, groups, work->threads, bytes, *work);
  });
}
