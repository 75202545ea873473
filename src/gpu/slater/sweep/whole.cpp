// A whole sweep with the dual on one processor. The proposals stream past it, 8 at a time.
#include "gpu/primitives/copies.hpp"
#include "gpu/slater/sweep/sweeper.hpp"

namespace fdet {
namespace {

template <class T, int N> class Sweep : public Sweeper<T, N, 0> {
  using Base = Sweeper<T, N, 0>;
  using Base::group, Base::sweeping, Base::walker, Base::shared, Base::count, Base::strip, Base::tiles, Base::height;
  static constexpr int along = height + pad_along(sizeof(T)), fetched = depth * height / Base::threads;

public:
  static constexpr int largest = order_in_registers<T> + (scratch_holds_tiles ? 64 : 0);

  struct Shared : Base::Shared {
    alignas(16) T proposals[2][depth][along];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_sweeping &sweeping) {
    Sweep self(group, sweeping);
    self.load();
    await_copies<1>(group);
    group.barrier();
    FDET_NO_UNROLL
    for (int first = 0; first < self.count; first += depth) {
      self.take_moves(first, self.multiply(first), [&] { await_copies<0>(group); });
      self.keep_accepted(first);
      self.fetch(first + 2 * depth);
    }
    self.store(self.walker.dual(0), sweeping.walkers.leading);
    if (group.thread() < width)
      record_moves(group, sweeping, self.walker, self.shared.ratios, 0, self.count, self.shared.table.stop);
  }

private:
  FDET_DEVICE Sweep(const Group &whole, const fdet_sweeping &given)
      : Base(whole, given, whole.index(), *static_cast<Shared *>(whole.scratch()), 0, given.walkers.n),
        source(Matrix<T>(given.proposals, whole.index()).from(fetched_row(0), fetched_column())) {}

  // A thread fetches the same column of some consecutive proposals.
  FDET_DEVICE int fetched_row(int u) const { return group.thread() / height * fetched + u; }
  FDET_DEVICE int fetched_column() const { return group.thread() % height; }
  FDET_DEVICE auto &proposals(unsigned first) const {
    return static_cast<Shared &>(shared).proposals[first / depth % 2];
  }

  FDET_DEVICE void fetch(int first) const {
    const int rows = fetched_column() < count ? count - first - fetched_row(0) : 0;
    Matrix<T> from = source.from(first, 0);
    FDET_UNROLL
    for (int u = 0; u < fetched; u++, from = from.from(1, 0))
      if (u < rows)
        copy_soon<T, sizeof(RealOf<T>)>(group, proposals(first)[fetched_row(u)][fetched_column()], from.address(0, 0));
    close_copies(group);
  }

  FDET_DEVICE void load() {
    FDET_UNROLL
    for (int u = 0; u < 2 * fetched; u++)
      if (fetched_column() >= count) proposals(u / fetched * depth)[fetched_row(u % fetched)][fetched_column()] = T{};
    fetch(0);
    fetch(depth);
    const T *const lines[2] = {walker.dual(this->row(0)) + this->column(0),
                               walker.dual(this->row(1)) + this->column(0)};
    FDET_UNROLL
    for (int j = tiles - 1; j >= 0; j--) {
      FDET_UNROLL
      for (int half = 0; half < 2; half++) {
        const int end = this->row(half) < count ? count - this->column(0) : 0;
        Pair<T> pair{};
        if (j * tile_columns < end) pair = load_pair(lines[half] + j * tile_columns);
        strip.set_tier(j, half, pair);
      }
    }
    if (const int i = group.thread(); i < height)
      shared.margins[i] = fdet_real_at(&sweeping.thresholds, walker.w, 0, lesser(i, count - 1));
    this->open();
  }

  FDET_DEVICE Tile<T> multiply(int first) const {
    if (this->is_idle()) return {};
    if (this->few_from(first) > 0) return multiply_few(first);
    RowProducts<T, 2, whole_on_tensor_cores<T>> sums;
    FDET_UNROLL
    for (int j = 0; j < tiles; j++)
      if (this->is_live(j)) sums.add(group, strip.get(j), &proposals(first)[0][j * tile_columns], along, j);
    return sums.total(group);
  }

  FDET_DEVICE Tile<T> multiply_few(int first) const {
    Tile<T> products{};
    FDET_NO_UNROLL
    for (int s = 0; s < this->few_from(first); s++) {
      T sums[2] = {};
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        if (!this->is_live(j)) break;
        const Pair<T> pair = load_pair(&proposals(first)[s][this->column(j)]);
        const Tile<T> tile = strip.get(j);
        FDET_UNROLL
        for (int e = 0; e < 4; e++)
          sums[e / 2] = multiply_add(tile.entry[e], choose(e % 2 == 0, pair.first, pair.second), sums[e / 2]);
      }
      for (T &sum : sums) sum = sum_over(group, sum, 4);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) products.entry[e] = choose(this->seat.column(e) == s, sums[e / 2], products.entry[e]);
    }
    return products;
  }

  FDET_DEVICE void keep_accepted(int first) const {
    T *const to = walker.matrix(first + fetched_row(0)) + fetched_column();
    T entries[fetched];
    bool moved[fetched];
    FDET_UNROLL
    for (int u = 0; u < fetched; u++) {
      entries[u] = proposals(first)[fetched_row(u)][fetched_column()];
      moved[u] = !is_zero(shared.ratios[first + fetched_row(u)]);
    }
    FDET_UNROLL
    for (int u = 0; u < fetched; u++)
      if (moved[u] && fetched_column() < count) to[u * sweeping.walkers.leading] = entries[u];
  }

  const Matrix<T> source;
};

} // namespace
} // namespace fdet

bool fdet_fits_resident_sweep(const fdet_limits *limits, const fdet_walkers *walkers) {
  return fdet::fits<fdet::Sweep>(*limits, walkers->type, walkers->n);
}

fdet_status fdet_launch_resident_sweep(fdet_port *port, const fdet_sweeping *sweeping) {
  const fdet_walkers &walkers = sweeping->walkers;
  return fdet::launch_resident<fdet::Sweep>(port, walkers.type, walkers.n, walkers.count, *sweeping);
}
