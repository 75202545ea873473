// The moves of up to N rows, whose proposals are known, on rows that stay on one processor as tiles: team t holds rows
// 16t to 16t + 15. They are rows of the dual, or of a table of its products.
//
// It goes 8 rows at a time. Given every row's products with the 8 proposals, the team that has those rows decides the
// moves; the rows are made fresh in scratch memory; then every team subtracts its products times the fresh rows.
#pragma once

#include "gpu/primitives/strip.hpp"
#include "gpu/slater/sweep/decide.hpp"

namespace fdet {

// Each update turns the tiles `Turn` places to the left.
template <class T, int N, int Turn> class Sweeper {
protected:
  static constexpr int tiles = N / tile_columns, height = height_for(N), across = height + pad_across<T>;
  static constexpr int words = sizeof(T) / 4, for_products = whole_on_tensor_cores<T> ? 14 : is_complex<T> ? 22 : 16;
  static constexpr Budget budget =
      Budget::of(2 * height, tiles, 4 * words, (N <= 64 ? 48 : 36) + for_products * words, 0);
  using Held = Strip<T, N, budget.held>;

public:
  static constexpr int threads = Held::threads, registers = budget.registers;
  static constexpr int helpers = threads > width ? threads / width - 1 : 1; // sub-groups that fetch the couplings

  struct Shared {
    alignas(16) T stale[depth][across], fresh[depth][across];
    typename Held::Room room;
    Table<T> table;
    T ratios[height];
    double margins[height];
    Couplings<helpers> couplings[2]; // for even and odd rounds
  };

protected:
  // The rows are [origin, origin + count) of the walker.
  FDET_DEVICE Sweeper(const Group &whole, const fdet_sweeping &given, int64_t w, Shared &memory, int start, int rows)
      : group(whole), sweeping(given), walker(given.walkers, w), shared(memory), seat(whole), origin(start),
        count(rows), top_row(whole.thread() / team_threads * tile_rows), strip(whole, memory.room) {}

  FDET_DEVICE int row(int half) const { return top_row + seat.row(2 * half); }
  FDET_DEVICE int column(int j) const { return j * tile_columns + seat.column(0); }

  // Whether tile j may hold columns, and whether this sub-group has no rows. The next smaller kernel takes counts below
  // `fewest`, so most tiles need no test. Tiles that turn are all updated.
  static constexpr int fewest = Turn ? N : previous_order<T>(N) + 1;
  FDET_DEVICE bool is_live(int j) const { return j * tile_columns < fewest || j * tile_columns < count; }
  FDET_DEVICE bool is_idle() const {
    return fewest <= height - tile_rows && sub_group_of(group) * width / team_threads * tile_rows >= count;
  }

  // Without tensor cores, a last round of very few moves is quicker one move at a time. Otherwise this is zero.
  FDET_DEVICE int few_from(int first) const {
    return !whole_on_tensor_cores<T> && !Turn && count - first <= few_moves ? count - first : 0;
  }

  // Before the first round, and a barrier.
  FDET_DEVICE void open() const {
    if (sub_group_of(group) < helpers) fetch_couplings(0, sub_group_of(group));
    if (group.thread() == threads - 1) shared.table.open(walker, origin);
  }

  // Takes the moves from `first`. It has two barriers, and calls meanwhile() between them.
  template <class Meanwhile> FDET_DEVICE void take_moves(int first, const Tile<T> &products, Meanwhile meanwhile) {
    share_rows(first, products);
    team_barrier(group);
    const int decider = first / tile_rows * team_threads / width, own = sub_group_of(group);
    if (own == decider) decide(first);
    if (own != decider || threads == width) fetch_couplings(first + depth, own - (own > decider));
    group.barrier();
    make_fresh();
    meanwhile();
    group.barrier();
    if (!is_idle()) update(first, products);
  }

  // Writes the rows to a padded matrix.
  FDET_DEVICE void store(T *to, int leading) const {
    const unsigned turns = Turn * (count + depth - 1) / depth;
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      T *const line = to + row(half) * leading + column(0);
      const int end = row(half) < count ? count - column(0) : 0;
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        const Tile<T> tile = strip.get(j);
        const int left = (j + turns) % tiles * tile_columns;
        const T second = choose(left + 1 < end, tile.entry[2 * half + 1], T{});
        if (left < end) store_pair(line + left, tile.entry[2 * half], second);
      }
    }
  }

  const Group &group;
  const fdet_sweeping &sweeping;
  const Walker<T> walker;
  Shared &shared;
  const Seat seat;
  const int origin, count, top_row;
  Held strip;

private:
  FDET_DEVICE auto &couplings(unsigned first) const { return shared.couplings[first / depth % 2]; }

  FDET_DEVICE void fetch_couplings(int first, int helper) const {
    if (sweeping.coupling.rows > 0 && first < count)
      couplings(first).fetch(group, sweeping, walker.w, origin, count, first, shared.ratios, helper);
  }

  FDET_DEVICE void decide(int first) const {
    const int i = group.thread() % depth;
    double margin = shared.margins[first + i];
    if (sweeping.coupling.rows > 0) margin -= couplings(first).before(i, first, shared.ratios);
    shared.table.decide(group, sweeping, origin + first, count - first, margin, couplings(first).near + depth,
                        shared.ratios + first);
  }

  FDET_DEVICE void share_rows(int first, const Tile<T> &products) const {
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      if (top_row + half * depth != first) continue;
      store_pair(&shared.table.entries[seat.row(0)][column(0)], products.entry[2 * half], products.entry[2 * half + 1]);
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        const Tile<T> tile = strip.get(j);
        store_pair(&shared.stale[seat.row(0)][column(j)], tile.entry[2 * half], tile.entry[2 * half + 1]);
      }
    }
  }

  // A team takes 16 columns, as a transposed tile.
  FDET_DEVICE void make_fresh() const {
    Tile<T> stale, fresh{};
    FDET_UNROLL
    for (int e = 0; e < 4; e++) stale.entry[e] = shared.stale[seat.column(e)][row(e / 2)];
    UnsplitFactor<T>(group, stale).times_transposed(group, shared.table.entries[0], depth + pad_across<T>, fresh);
    FDET_UNROLL
    for (int e = 0; e < 4; e++) shared.fresh[seat.column(e)][row(e / 2)] = fresh.entry[e];
  }

  FDET_DEVICE void add_fresh(const Tile<T> &weights) {
    const UnsplitFactor<T> factor(group, weights);
    Tile<T> wrapped{};
    FDET_UNROLL
    for (int j = 0; j < tiles; j++) {
      if (!is_live(j)) break;
      Tile<T> tile = strip.get(j);
      factor.times(group, &shared.fresh[0][j * tile_columns], across, tile);
      if (j < Turn)
        wrapped = tile;
      else
        strip.set(j - Turn, tile);
    }
    if (Turn) strip.set(tiles - 1, wrapped);
  }

  FDET_DEVICE void add_one_fresh(const Tile<T> &weights, int s) {
    const int owner = group.thread() % width / 4 * 4 + s / 2;
    const T own[2] = {shuffle(group, choose(s % 2 == 0, weights.entry[0], weights.entry[1]), owner),
                      shuffle(group, choose(s % 2 == 0, weights.entry[2], weights.entry[3]), owner)};
    FDET_UNROLL
    for (int j = 0; j < tiles; j++) {
      if (!is_live(j)) break;
      const Pair<T> pair = load_pair(&shared.fresh[s][column(j)]);
      Tile<T> tile = strip.get(j);
      FDET_UNROLL
      for (int e = 0; e < 4; e++)
        tile.entry[e] = multiply_add(own[e / 2], choose(e % 2 == 0, pair.first, pair.second), tile.entry[e]);
      strip.set(j, tile);
    }
  }

  FDET_DEVICE void update(int first, Tile<T> products) {
    FDET_UNROLL
    for (int e = 0; e < 4; e++)
      products.entry[e] = choose(is_zero(shared.ratios[first + seat.column(e)]), T{}, -products.entry[e]);
    if (few_from(first) == 0) add_fresh(products);
    FDET_NO_UNROLL
    for (int s = 0; s < few_from(first); s++) add_one_fresh(products, s);
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      if (top_row + half * depth != first) continue;
      FDET_UNROLL
      for (int j = 0; j < tiles; j++)
        strip.set_tier(j, half, load_pair(&shared.fresh[seat.row(0)][column((j + Turn) % tiles)]));
    }
  }
};

} // namespace fdet
