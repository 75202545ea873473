// What lies between the matrix products of one block of a sweep.
#include "gpu/slater/sweep/sweeper.hpp"

namespace fdet {
namespace {

// One group to a matrix. It holds the block's table, whose columns are the products that the moves need; each gives its
// place to a column of the identity, and so the table becomes the core.
template <class T, int K> class Decide : public Sweeper<T, K, 1> {
  using Base = Sweeper<T, K, 1>;
  using Base::group, Base::sweeping, Base::walker, Base::shared, Base::seat, Base::origin, Base::count, Base::strip;

public:
  static FDET_DEVICE void run(const Group &group, const fdet_sweep_block &block) {
    Decide self(group, block);
    self.load();
    group.barrier();
    FDET_NO_UNROLL
    for (int first = 0; first < self.count; first += depth) self.take_moves(first, self.take_columns(first), [] {});
    self.store(static_cast<T *>(block.core.data) + group.index() * block.core.stride,
               static_cast<int>(block.core.row_stride));
    self.record();
  }

private:
  FDET_DEVICE Decide(const Group &whole, const fdet_sweep_block &given)
      : Base(whole, given.sweeping, given.first_matrix + whole.index(),
             *static_cast<typename Base::Shared *>(whole.scratch()), given.first,
             static_cast<int>(given.products.rows)),
        block(given) {}

  FDET_DEVICE double margin_so_far(int i) const {
    if (origin == 0) return fdet_real_at(&sweeping.thresholds, walker.w, 0, i);
    return block.margins[int64_t{group.index()} * sweeping.walkers.n + i];
  }

  FDET_DEVICE void load() {
    fdet_batch table = fdet_transposed(block.products);
    table.data = static_cast<T *>(table.data) + origin;
    table.rows = count;
    load_tiles<T, 1, Base::tiles>(Matrix<T>(table, group.index()), table, seat, this->top_row, 0,
                                  [&](int j, int, const Tile<T> &tile) { strip.set(j, tile); });
    if (const int i = group.thread(); i < K) shared.margins[i] = margin_so_far(origin + lesser(i, count - 1));
    this->open();
  }

  FDET_DEVICE Tile<T> take_columns(int first) {
    const Tile<T> products = strip.get(0);
    Tile<T> identity;
    FDET_UNROLL
    for (int e = 0; e < 4; e++) identity.entry[e] = make<T>(this->row(e / 2) == first + seat.column(e));
    strip.set(0, identity);
    return products;
  }

  FDET_DEVICE void record() const {
    const int me = group.thread();
    if (me < count) block.moved[int64_t{group.index()} * count + me] = !is_zero(shared.ratios[me]);
    if (me < width) record_moves(group, sweeping, walker, shared.ratios, origin, count, shared.table.stop);
  }

  const fdet_sweep_block &block;
};

// 64 threads to each row of the block, and to the margin of the same row of the next block.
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
    if (const int end = block.first + count; start < width && end + s < state.n) {
      const double margin = margin_after(group, block.sweeping, walker, end + s, end);
      if (start == 0) block.margins[item * state.n + end + s] = margin;
    }
    const bool moved = block.moved[item * count + s] != 0;
    copy_row(row_of(block.stale), walker.dual(block.first + s), state.leading, start, runners);
    const int row = block.first + s;
    if (!moved)
      return copy_each(
          start, state.leading, runners, [&](int j) { return make<T>(j == row); }, row_of(block.products));
    const Matrix<T> proposals(block.sweeping.proposals, walker.w);
    copy_each(
        start, state.n, runners, [&](int j) { return proposals.get(block.first + s, j); },
        walker.matrix(block.first + s));
  }
};

// In complex128, scratch memory makes room for a team more.
constexpr int largest_block(int64_t scalar_bytes) {
  return most_in_registers(scalar_bytes) + (scalar_bytes > 8 && scratch_holds_tiles ? tile_rows : 0);
}

template <class T, int K = 64> fdet_status launch_decide(fdet_port *port, const fdet_sweep_block &block) {
  if constexpr (K < largest_block(sizeof(T))) {
    if (block.products.rows > K) return launch_decide<T, largest_block(sizeof(T))>(port, block);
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
