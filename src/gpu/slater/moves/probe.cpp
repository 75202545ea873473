// The ratios and rows of the inverse that are asked for between moves, with a group to each.
#include "gpu/primitives/slots.hpp"
#include "gpu/slater/moves/window.hpp"

namespace fdet {
namespace {

template <class T, bool Lean> struct Probe {
  static constexpr int threads = FDET_MOVE_THREADS, registers = 64;

  static FDET_DEVICE void run(const Group &group, const fdet_probing &probing) {
    const fdet_walkers &state = probing.walkers;
    const int64_t item = probing.first + group.index();
    const int64_t w = listed_member(probing.list, item, state.count, state.share, state.bad_walker);
    const int row = static_cast<int>(fdet_index_at(&probing.row, item / state.share, 0, state.n));
    const auto out = Matrix<T>(probing.out, item).from(probing.out_row, 0);
    if (w < 0 || row < 0) {
      for (int64_t j = group.thread(); j < probing.out.columns; j += group.threads()) out.set(0, j, not_a_number<T>());
      if (w >= 0 && group.thread() == 0) Walker<T>(state, w).flag(FDET_INFO_BAD_INDEX);
      return;
    }
    Window<T, Lean> window(group, state, w, probing.depth);
    // A matrix may be listed many times, so the room for the true row goes with the group, not with the matrix.
    T *const line = Walker<T>(state, group.index()).work_row();
    const bool behind = window.outside > 0 && (row < probing.band.top || row >= probing.band.top + probing.band.rows);
    if (behind) catch_up(window, row, line);
    T *const entering = behind ? line : window.dual(row);

    window.list_rows(window.rows());
    group.barrier();
    const int slot = window.slot_of(row), vectors = probing.values.rows > 0 ? static_cast<int>(probing.out.columns) : 0;
    window.cross(entering, entering, window.size);
    window.weigh(slot);
    const T *const start = slot == window.size ? entering : nullptr;
    if (vectors == 0) return window.each_of_true_row(start, [&](int j, T entry) { out.set(0, j, entry); });
    window.write_ratios(start, line, Matrix<T>(probing.values, item).from(probing.first_vector, 0), 0, vectors, out);
  }

  // Applies the banded rows to a row outside the band. They are a window whose core is the identity.
  static FDET_DEVICE void catch_up(Window<T, Lean> banded, int row, T *line) {
    const Group &group = banded.group;
    banded.size = banded.outside;
    banded.list_rows(banded.banded_rows());
    group.barrier();
    banded.cross(banded.dual(row), banded.dual(row), banded.size);
    for (int s = group.thread(); s < banded.size; s += group.threads()) banded.weights[s] = -banded.crossing(s);
    group.barrier();
    banded.each_of_true_row(banded.dual(row), [&](int j, T entry) { line[j] = entry; });
    group.barrier();
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_probe(fdet_port *port, const fdet_probing *probing, int32_t threads) {
  return fdet::launch_on_windows<fdet::Probe, true>(port, probing->count, threads, *probing, *probing);
}
