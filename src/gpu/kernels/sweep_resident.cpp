// A whole sweep with the dual on one processor, as tiles: team t holds rows 16t to 16t + 15.
//
// It goes 8 rows at a time. Every team multiplies its rows by the 8 proposals; one sub-group decides the moves; the
// block's rows of the dual are made fresh in scratch memory; then every team subtracts its products times those rows.
#include "decide.hpp"
#include "resident.hpp"

namespace fdet {
namespace {

template <class T, int N> class Sweep {
  static constexpr int tiles = N / tile_columns, depth = tile_columns, height = height_for(N),
                       along = height + pad_along, across = height + pad_across<T>;
  using Decider = Table < T, depth, width < 64 ? 4 : 8, width<32 ? 4 : 8>;

  static constexpr int words = sizeof(T) / 4;
  static constexpr Budget budget =
      Budget::of(2 * height, tiles, 4 * words, (N < height ? 36 : 44) + (on_tensor_cores<T> ? 14 : 28) * words, 0);
  using Held = Strip<T, N, budget.held>;

public:
  static constexpr int threads = Held::threads, registers = budget.registers;
  // Without tensor cores, the vendor's products win as soon as the registers are full.
  static constexpr int largest = order_in_registers<T> + (scratch_holds_tiles && on_tensor_cores<T> ? 64 : 0);

  struct Shared {
    alignas(16) T proposals[depth][along], stale[depth][across], fresh[depth][across], table[depth][depth];
    typename Held::Room room;
    typename Decider::Shared decider;
    T ratios[N];
    double margins[N];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_sweeping &sweeping) {
    Sweep self(group, sweeping);
    self.load();
    const int sub_group = sub_group_of(group);
    FDET_NO_UNROLL
    for (int first = 0; first < self.n; first += depth) {
      self.share_proposals(first);
      group.barrier();
      const Tile<T> products = self.multiply(first);
      group.barrier();
      if (sub_group == (first / depth + group.index()) % (threads / width)) self.decide(first);
      group.barrier();
      self.make_fresh(first);
      group.barrier();
      self.update(first, products);
    }
    self.store();
  }

private:
  static constexpr int fetched = depth * height / threads;

  FDET_DEVICE Sweep(const Group &whole, const fdet_sweeping &given)
      : group(whole), sweeping(given), walker(given.walkers, whole.index()),
        shared(*static_cast<Shared *>(whole.scratch())), seat(whole), n(given.walkers.n),
        top_row(whole.thread() / team_threads * tile_rows), strip(whole, shared.room) {}

  FDET_DEVICE int row(int half) const { return top_row + seat.row(2 * half); }
  FDET_DEVICE int column(int j) const { return j * tile_columns + seat.column(0); }
  FDET_DEVICE int fetched_row(int u) const { return u * (threads / height) + group.thread() / height; }

  FDET_DEVICE void fetch_proposals(int first) {
    const Matrix<T> proposals(sweeping.proposals, walker.w);
    const int j = group.thread() % height;
    FDET_UNROLL
    for (int u = 0; u < fetched; u++) ahead[u] = proposals.get(lesser(first + fetched_row(u), n - 1), lesser(j, n - 1));
  }

  FDET_DEVICE void load() {
    fetch_proposals(0);
    FDET_UNROLL
    for (int j = tiles - 1; j >= 0; j--) {
      Tile<T> tile;
      FDET_UNROLL
      for (int e = 0; e < 4; e += 2) {
        const bool exists = row(e / 2) < n && column(j) < n;
        const Pair<T> pair = load_pair(walker.dual(lesser(row(e / 2), n - 1)) + (column(j) < n ? column(j) : 0));
        tile.entry[e] = choose(exists, pair.first, T{}), tile.entry[e + 1] = choose(exists, pair.second, T{});
      }
      strip.set(j, tile);
    }
    if (group.thread() < n)
      shared.margins[group.thread()] = fdet_real_at(&sweeping.thresholds, walker.w, 0, group.thread());
  }

  // The padding is zeroed only here, so that nothing waits for the next block's proposals.
  FDET_DEVICE void share_proposals(int first) {
    const int j = group.thread() % height;
    FDET_UNROLL
    for (int u = 0; u < fetched; u++)
      shared.proposals[fetched_row(u)][j] = choose(first + fetched_row(u) < n && j < n, ahead[u], T{});
    fetch_proposals(first + depth);
  }

  FDET_DEVICE Tile<T> multiply(int first) {
    Tile<T> sums[2] = {}; // two chains, to overlap their latencies
    FDET_UNROLL
    for (int j = 0; j < tiles; j++)
      Factor<T>(group, strip.get(j))
          .times_transposed(group, &shared.proposals[0][j * tile_columns], along, sums[j % 2]);
    FDET_UNROLL
    for (int e = 0; e < 4; e++) sums[0].entry[e] = sums[0].entry[e] + sums[1].entry[e];
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      if (top_row + half * depth != first) continue;
      store_pair(&shared.table[seat.row(0)][column(0)], sums[0].entry[2 * half], sums[0].entry[2 * half + 1]);
      strip.each([&](int j, Tile<T> &tile) {
        store_pair(&shared.stale[seat.row(0)][column(j)], tile.entry[2 * half], tile.entry[2 * half + 1]);
        tile.entry[2 * half] = tile.entry[2 * half + 1] = T{};
      });
    }
    return sums[0];
  }

  FDET_DEVICE void decide(int first) {
    const int lane = group.thread() % width, count = lesser(depth, n - first);
    Decider table(lane);
    table.each([&](int r, int c, T &entry) { entry = shared.table[r][c]; });
    const T ratio = table.decide([&] { group.sub_barrier(); }, shared.decider, sweeping, walker, first, count,
                                 lane < count ? shared.margins[first + lane] : 0);
    table.each([&](int r, int c, const T &entry) { shared.table[r][c] = entry; });
    if (lane < depth) shared.ratios[first + lane] = ratio;
  }

  FDET_DEVICE void make_fresh(int first) {
    const Pair<T> pair = load_pair(&shared.table[seat.row(0)][column(0)]);
    const Factor<T> core(group, {{pair.first, pair.second, T{}, T{}}});
    FDET_UNROLL
    for (int left = 0; left < tile_rows; left += tile_columns) {
      if (N < height && top_row + left >= N) break;
      Tile<T> sum{};
      core.times(group, &shared.stale[0][top_row + left], across, sum);
      store_pair(&shared.fresh[seat.row(0)][top_row + left + column(0)], sum.entry[0], sum.entry[1]);
    }
    const int j = group.thread() % height;
    FDET_UNROLL
    for (int u = 0; u < fetched; u++)
      if (j < n && !is_zero(shared.ratios[first + fetched_row(u)]))
        walker.matrix(first + fetched_row(u))[j] = shared.proposals[fetched_row(u)][j];
    if (const int i = group.thread(); i >= first + depth && i < n)
      shared.margins[i] = coupled_margin(sweeping, walker.w, i, shared.margins[i], shared.ratios + first, first, depth);
  }

  // The block's own rows were set to zero, and take their fresh rows with a weight of 1.
  FDET_DEVICE void update(int first, Tile<T> products) {
    FDET_UNROLL
    for (int e = 0; e < 4; e++) {
      const T correction = choose(is_zero(shared.ratios[first + seat.column(e)]), T{}, -products.entry[e]);
      products.entry[e] = choose(top_row + e / 2 * depth == first, make<T>(seat.row(0) == seat.column(e)), correction);
    }
    const Factor<T> factor(group, products);
    strip.each([&](int j, Tile<T> &tile) { factor.times(group, &shared.fresh[0][j * tile_columns], across, tile); });
  }

  FDET_DEVICE void store() {
    FDET_UNROLL
    for (int at = 0; at < 2 * tiles; at++) {
      const int half = at % 2, j = at / 2;
      const Tile<T> tile = strip.get(j);
      if (row(half) < n && column(j) < n)
        store_pair(walker.dual(row(half)) + column(j), tile.entry[2 * half],
                   choose(column(j) + 1 < n, tile.entry[2 * half + 1], T{}));
    }
    if (group.thread() < width) record_moves(group, sweeping, walker, shared.ratios, 0, n);
  }

  const Group &group;
  const fdet_sweeping &sweeping;
  const Walker<T> walker;
  Shared &shared;
  const Seat seat;
  const int n, top_row;
  Held strip;
  T ahead[fetched];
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
