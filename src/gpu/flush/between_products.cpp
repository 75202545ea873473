// What lies between the matrix products of a flush.
#include "gpu/flush/delayed.hpp"

namespace fdet {
namespace {

// A group to each slot of each window.
template <class T> struct Open {
  static constexpr int threads = 128, registers = is_double<T> ? 40 : 96, together = 8;

  static FDET_DEVICE void run(const Group &group, const fdet_flushing &flushing) {
    const fdet_windows &windows = flushing.windows;
    const Delayed<T> window(windows, group.index() / flushing.depth);
    const int s = group.index() % flushing.depth, size = window.pending() - window.banded(), row = window.rows()[s];
    copy_row<T>(window.spare(0, s), s < size ? window.matrix(row) : nullptr, windows.leading, group.thread(), threads);
    if constexpr (is_double<T>) {
      copy_row<T>(window.spare(1, s), s < size ? window.dual(row) : nullptr, windows.leading, group.thread(), threads);
      for (int t = (s < size ? size : 0) + group.thread(); t < flushing.depth; t += threads) window.core(s)[t] = T{};
    } else {
      // The groups of some consecutive slots share the columns of all those slots.
      const int first = s / together * together, groups = lesser(together, flushing.depth - first);
      if (s >= size) copy_row<T>(window.spare(2, s), nullptr, windows.leading, group.thread(), threads);
      for (int j = (s - first) * threads + group.thread(); j < windows.leading && first < size; j += groups * threads)
        window.template make_fresh<together>(window.rows(), size, first, j,
                                             [&](int t, T entry) { window.spare(2, t)[j] = entry; });
    }
    if (group.thread() != 0) return;
    if (s < size) window.banded_rows()[window.banded() + s] = row;
    if (s == 0) windows.marks[window.w] = size;
  }
};

template <class T> struct Close {
  static constexpr int threads = 128, registers = 40;

  static FDET_DEVICE void run(const Group &group, const fdet_flushing &flushing) {
    const fdet_windows &windows = flushing.windows;
    const Delayed<T> window(windows, group.index() / flushing.depth);
    const int s = group.index() % flushing.depth;
    if (s < windows.marks[window.w])
      copy_row(window.dual(window.rows()[s]), window.spare(2, s), windows.leading, group.thread(), threads);
    if (s == 0 && group.thread() == 0) window.close_flush(flushing.reach, windows.marks[window.w]);
  }
};

// A sub-group to each row of the band. Only rows that moved may take part in a correction.
template <class T> struct Drop {
  static constexpr int threads = 512, registers = 40;

  static FDET_DEVICE void run(const Group &group, const fdet_flushing &flushing) {
    const Delayed<T> window(flushing.windows, group.index());
    const int count = window.banded(), lane = group.thread() % width;
    for (int s = group.thread() / width; count < flushing.depth && s < flushing.depth; s += threads / width) {
      bool moved = false;
      for (int t = lane; t < count; t += width) moved |= window.banded_rows()[t] == flushing.band.top + s;
      if (group.sub_count(moved) == 0) copy_row<T>(window.spare(0, s), nullptr, flushing.windows.leading, lane, width);
    }
    group.barrier();
    if (group.thread() == 0) window.close_flush(flushing.reach, count);
  }
};

struct BorrowedStep {
  fdet_flushing flushing;
  fdet_borrowed_step step;
};

// A group to each slot of each window, as above.
template <class T> struct AroundBorrowed {
  static constexpr int threads = 128, registers = 96, together = sizeof(T) > 8 ? 4 : 8;

  static FDET_DEVICE void run(const Group &group, const BorrowedStep &given) {
    const fdet_flushing &flushing = given.flushing;
    const fdet_windows &windows = flushing.windows;
    const Delayed<T, true> window(windows, group.index() / flushing.depth);
    const int s = group.index() % flushing.depth;
    const int size = given.step == FDET_MAKE_FRESH ? window.pending() : windows.marks[window.w];
    if (given.step == FDET_MAKE_FRESH) {
      if (s == 0 && group.thread() == 0) windows.marks[window.w] = size;
      const int first = s / together * together, groups = lesser(together, flushing.depth - first);
      for (int j = (s - first) * threads + group.thread(); j < windows.n && first < size; j += groups * threads)
        window.template make_fresh<together>(window.rows(), size, first, j,
                                             [&](int t, T entry) { window.matrix(t)[j] = entry; });
    } else if (s < size) {
      const Matrix<T> dual(flushing.borrowing.duals, window.w);
      const int home = flushing.borrowing.homes[window.w * windows.delay + s];
      FDET_UNROLL_4
      for (int j = group.thread(); j < windows.n; j += threads) dual.set(home, j, window.matrix(s)[j]);
      if (s == 0 && group.thread() == 0) window.close_flush(flushing.reach, size);
    }
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_open_window(fdet_port *port, const fdet_flushing *flushing) {
  const fdet_windows &windows = flushing->windows;
  return fdet::launch_typed<fdet::Open>(port, windows.type, windows.count * flushing->depth, *flushing);
}

fdet_status fdet_launch_close_window(fdet_port *port, const fdet_flushing *flushing) {
  const fdet_windows &windows = flushing->windows;
  return fdet::launch_typed<fdet::Close>(port, windows.type, windows.count * flushing->depth, *flushing);
}

fdet_status fdet_launch_drop_unmoved(fdet_port *port, const fdet_flushing *flushing) {
  return fdet::launch_typed<fdet::Drop>(port, flushing->windows.type, flushing->windows.count, *flushing);
}

fdet_status fdet_launch_borrowed_step(fdet_port *port, const fdet_flushing *flushing, fdet_borrowed_step step) {
  using namespace fdet;
  const fdet_windows &windows = flushing->windows;
  return launch_typed<AroundBorrowed>(port, windows.type, windows.count * flushing->depth,
                                      BorrowedStep{*flushing, step});
}
