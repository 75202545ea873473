// What lies between the matrix products of one block of a sweep.
#include "decide.hpp"

namespace fdet {
namespace {

constexpr int largest_block(int64_t scalar_bytes) { return scalar_bytes > 8 ? 64 : 128; }

// One group to a matrix.
template <class T, int K> struct Decide {
  static constexpr int side = 16, threads = side * side, registers = 56 + (K / side + 1) * (K / side) * sizeof(T) / 4;
  using Decider = Table<T, K, side, side>;

  struct Shared {
    typename Decider::Shared decider;
    T ratios[K];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_sweep_block &block) {
    const fdet_sweeping &sweeping = block.sweeping;
    const int64_t item = group.index();
    const Walker<T> walker(sweeping.walkers, block.first_matrix + item);
    const int n = sweeping.walkers.n, first = block.first, count = static_cast<int>(block.products.rows),
              me = group.thread();
    fdet_batch diagonal = block.products;
    diagonal.data = static_cast<T *>(diagonal.data) + first;
    const Matrix<T> square(diagonal, item), core(block.core, item);
    double *const margins = block.margins + item * n;
    const auto margin_of = [&](int i) {
      return first == 0 || sweeping.coupling.rows == 0 ? fdet_real_at(&sweeping.thresholds, walker.w, 0, i)
                                                       : margins[i];
    };
    Shared &shared = *static_cast<Shared *>(group.scratch());

    Decider table(me);
    table.each([&](int r, int c, T &entry) { entry = square.get_within(c, r, count, count); });
    const T ratio = table.decide([&] { group.barrier(); }, shared.decider, sweeping, walker, first, count,
                                 me < count ? margin_of(first + me) : 0);
    table.each([&](int r, int c, const T &entry) {
      if (r < count && c < count) core.set(r, c, entry);
    });
    if (me < count) shared.ratios[me] = ratio, block.moved[item * count + me] = !is_zero(ratio);
    group.barrier();
    if (me < width) record_moves(group, sweeping, walker, shared.ratios, first, count);
    if (sweeping.coupling.rows == 0) return;
    for (int i = first + count + me; i < n; i += threads)
      margins[i] = coupled_margin(sweeping, walker.w, i, margin_of(i), shared.ratios, first, count);
  }
};

// 64 threads to each row of the block.
template <class T> struct Spread {
  static constexpr int threads = 256, registers = 64, runners = 64, band = threads / runners;

  static FDET_DEVICE void run(const Group &group, const fdet_sweep_block &block) {
    const fdet_walkers &state = block.sweeping.walkers;
    const int count = static_cast<int>(block.products.rows), bands = static_cast<int>(pieces(count, band));
    const int64_t item = group.index() / bands;
    const int s = group.index() % bands * band + group.thread() / runners, start = group.thread() % runners;
    if (s >= count) return;
    const Walker<T> walker(state, block.first_matrix + item);
    const auto row_of = [&](const fdet_batch &view) {
      return static_cast<T *>(view.data) + item * view.stride + s * view.row_stride;
    };
    const bool moved = block.moved[item * count + s] != 0;
    copy_row(row_of(block.stale), walker.dual(block.first + s), state.leading, start, runners);
    if (!moved) return copy_row<T>(row_of(block.products), nullptr, state.leading, start, runners);
    const Matrix<T> proposals(block.sweeping.proposals, walker.w);
    copy_each(
        start, state.n, runners, [&](int j) { return proposals.get(block.first + s, j); },
        walker.matrix(block.first + s));
  }
};

template <class T, int K = 32> fdet_status launch_decide(fdet_port *port, const fdet_sweep_block &block) {
  if constexpr (K < largest_block(sizeof(T))) {
    if (block.products.rows > K) return launch_decide<T, 2 * K>(port, block);
  }
  using Kernel = Decide<T, K>;
  return port::launch<Kernel>(port, block.products.count, Kernel::threads, sizeof(typename Kernel::Shared), block);
}

} // namespace
} // namespace fdet

int32_t fdet_largest_sweep_block(fdet_type type) { return fdet::largest_block(fdet_scalar_bytes(type)); }

fdet_status fdet_launch_decide(fdet_port *port, const fdet_sweep_block *block) {
  using namespace fdet;
  const fdet_batch &products = block->products;
  const fdet_status status =
      by_type(port, products.type, [&](auto tag) { return launch_decide<typename decltype(tag)::Type>(port, *block); });
  return status ? status
                : launch_typed<Spread>(port, products.type, products.count * pieces(products.rows, Spread<float>::band),
                                       *block);
}
