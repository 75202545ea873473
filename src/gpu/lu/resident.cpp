// Elimination of a matrix that stays on one processor, as tiles, 8 columns at a time. A sub-group finds their pivots
// and multipliers; the pivot rows go to scratch memory and are brought up to date; then the product of the two is
// subtracted from the tiles.
//
// One team does all this alone if its registers can hold the matrix. Otherwise team t holds rows 16t to 16t + 15, and
// one more sub-group finds the pivots. The next 8 columns then come first, so that it works while the others are
// updated.
//
// Registers cannot be indexed, so the tiles rotate: each update moves them one place to the left. The next panel is
// then always in the first place, and the one just eliminated in the last.
#include "gpu/lu/resident.h"
#include "gpu/lu/resident_result.hpp"
#include "gpu/lu/resident_rows.hpp"
#include "gpu/primitives/lookahead.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet {
namespace {

// The counts of registers are estimates, fitted to ptxas's reports for sm_90. They choose how many tiles stay in
// registers, and how many groups a kernel asks to share a processor.
template <class T, int N> struct Sizes {
  static constexpr int tiles = N / tile_columns, height = height_for(N), levels = height / tile_rows,
                       rows_to_a_lane = (N + width - 1) / width;
  static constexpr int words = sizeof(T) / 4, for_a_tile = 4 * words; // the registers of a scalar, and of a tile

  // A lane that pivots has its rows of the panel, each with a rank and a key, and the pivot with its reciprocal.
  static constexpr int pivoting_overhead = N < 48 ? 28 : 30;
  static constexpr int for_pivots = pivoting_overhead + ((depth + 1) * rows_to_a_lane + 4) * words;
  // Otherwise a thread needs whole rows of a left factor, or as much for the parts of a split product.
  static constexpr int for_a_factor = whole_on_tensor_cores<T> ? for_a_tile : 2 * depth * words;

  // Up to this order one team is faster than several, since it needs no barrier.
  static constexpr int largest_alone = sizeof(T) > 8 ? 40 : 48;
  static constexpr bool alone = scratch_holds_tiles && N <= largest_alone;
  static constexpr int leading = (alone ? N : height) + pad_across<T>;

  // Such a team holds all its tiles in registers if they and their factors leave room for the rest. Otherwise it leaves
  // so many columns of them to scratch memory that it does not spill.
  static constexpr int room_for_all = 176, room_for_some = 120, alone_overhead = 32, groups_alone = 8;
  static constexpr int for_a_column = 2 * tiles * words;
  static constexpr bool holds_all =
      tiles * for_a_column + (whole_on_tensor_cores<T> ? levels : 1) * for_a_factor <= room_for_all;
  static constexpr int held_alone = holds_all ? tiles : room_for_some / for_a_column;
  static constexpr int registers_alone =
      held_alone * for_a_column +
      std::max(for_pivots - (holds_all ? for_a_column : 0), alone_overhead + levels * for_a_tile + for_a_factor);

  // One of several teams has a factor and a pair of a pivot row beside its tiles. Some orders are faster with
  // a lean estimate, which keeps more tiles in registers or more groups on a processor.
  static constexpr bool lean = N <= 48 || N == 80;
  static constexpr int team_overhead = lean ? 24 : 36, beside_tiles = team_overhead + 2 * words + for_a_tile +
                                                                      (whole_on_tensor_cores<T> ? 0 : for_a_factor);

  static constexpr Budget budget = [] {
    if (alone) return Budget{std::min(registers_alone, Budget::most), held_alone, groups_alone};
    // These two gain more from one more group than they lose by a few spills.
    if (scratch_holds_tiles && std::is_same_v<T, Complex<float>> && N == 96) return Budget{128, 7, 2};
    if (scratch_holds_tiles && std::is_same_v<T, Complex<double>> && N == 64) return Budget{128, 3, 3};
    return Budget::of(levels * team_threads + port::widest, tiles, for_a_tile, beside_tiles, for_pivots);
  }();

  // Products of doubles on the tensor cores hold up the other arithmetic of their scheduler. So in a group that has a
  // processor to itself, the pivots' sub-group gets one of the four, and the teams share three.
  static constexpr bool seated = whole_on_tensor_cores<T> && !alone && budget.groups == 1 && levels >= 6 && levels <= 9;

  struct Block {
    alignas(16) T panels[alone ? 1 : 2][depth][leading];
    PivotRows<T, alone ? N : height> top;
    // The triangle's inverse, and the pivot rows of the next panel.
    T solved[alone ? 1 : depth][2 * depth + pad_across<T>];
    Pivots<T> pivots;
  };
  using Base = ResidentResult<T, N, Strip<T, N, budget.held, alone ? levels : 1>, budget.groups, Block>;
};

template <class T, int N> class Resident : public Sizes<T, N>::Base {
  using Base = typename Sizes<T, N>::Base;
  using Base::Base;
  using Base::group, Base::job, Base::shared, Base::seat, Base::top_row, Base::rows, Base::steps, Base::strip,
      Base::row;
  using Base::tiles, Base::stack, Base::holders;
  static constexpr bool alone = Sizes<T, N>::alone, seated = Sizes<T, N>::seated;
  static constexpr int teams = holders / team_threads;
  static constexpr int leading = Sizes<T, N>::leading, rows_to_a_lane = Sizes<T, N>::rows_to_a_lane;
#ifdef FDET_PORT_MEET
  static constexpr bool roles_apart = true;
#else
  static constexpr bool roles_apart = false;
#endif
  using Multipliers = Tile<T>[stack];

public:
  static constexpr int threads = holders + (alone ? 0 : seated ? (teams - 1) / 3 * team_threads : port::widest);
  static constexpr int registers = Sizes<T, N>::budget.registers;
  // Scratch memory holds this many more orders, before slabs are the faster.
  static constexpr int beyond_registers = sizeof(T) > 8 ? 64 : is_complex<T> ? 0 : 32;
  static constexpr int largest = order_in_registers<T> + (scratch_holds_tiles ? beyond_registers : 0);

  static FDET_DEVICE void run(const Group &group, const fdet_elimination &job) {
    const int64_t w = slot_of(job.slots, group.index());
    if (w < 0) return;
    const int sub_group = alone ? 0 : role_of(sub_group_of(group));
    Resident self(group, job, w, seated ? sub_group * width + group.thread() % width : group.thread());
    if constexpr (alone) {
      self.take_steps_alone();
      self.finish(true, true);
    } else {
      const bool holds = sub_group < holders / width, pivots = sub_group == holders / width;
#ifdef FDET_PORT_MEET
      if (holds)
        self.take_steps(true, false, [&] { group.meet(); });
      else
        self.take_steps(false, pivots, [&] { group.meet(); });
#else
      self.take_steps(holds, pivots, [&] { group.barrier(); });
#endif
      self.finish(holds, pivots);
    }
  }

private:
  // The teams come first, then the pivots' sub-group, and then any that only keeps a seat empty.
  static FDET_DEVICE int role_of(int sub_group) {
    if (!seated) return sub_group;
    return sub_group % 4 == 3 ? teams + sub_group / 4 : sub_group - sub_group / 4;
  }

  FDET_DEVICE void take_steps_alone() {
    load();
    FDET_NO_UNROLL
    for (int first = 0; first < steps; first += depth) {
      group.sub_barrier();
      find_multipliers(first);
      group.sub_barrier();
      if (job.goal == FDET_GOAL_DETERMINANT && first + depth >= steps) { // only its pivots are wanted of the last panel
        record(first);
        group.sub_barrier();
        return;
      }
      Multipliers multipliers;
      take_panel(first, multipliers);
      group.sub_barrier();
      solve_pivot_rows(first);
      group.sub_barrier();
      update(first + depth, multipliers);
    }
  }

  // Where the port allows it, each of the two roles has a copy of this loop, and so all the registers to itself.
  template <class Barrier> FDET_DEVICE void take_steps(bool holds, bool pivots, Barrier barrier) {
    Multipliers multipliers = {};
    if (holds) load();
    FDET_NO_UNROLL
    for (int first = 0;; first += depth) {
      barrier();
      if (holds) {
        if (first > 0) update(first, multipliers);
        if (first + depth < steps) write_panel(first + depth, 0, strip.get(0));
      } else {
        if (pivots && first < steps) find_multipliers(first);
        if (first >= steps || !roles_apart) strip.forget();
        multipliers[0] = {};
      }
      if (first >= steps) return;
      barrier();
      if (pivots) solve_triangle(first);
      if (holds) take_panel(first, multipliers);
      barrier();
      if (holds) prepare(first, multipliers[0]);
    }
  }

  static constexpr FDET_DEVICE bool has_tier(int tier) { return tier * tile_rows / 2 < N; }
  FDET_DEVICE int count_from(int first) const { return lesser(depth, steps - first); }

  // The columns that the steps from `first` change. Factors keep those that are done.
  FDET_DEVICE int open_columns(int first) const { return job.goal == FDET_GOAL_FACTORS ? N - depth - first : N; }

  // Whether the steps before `first` need reach tile j. A determinant has no use for the columns behind.
  FDET_DEVICE bool is_live(int j, int first) const {
    if constexpr (scratch_holds_tiles && N > 32 && (sizeof(T) <= 8 || N <= 96)) return true; // Gauss-Huard has those
    constexpr int together = alone ? (sizeof(T) > 8 ? 1 : 2) : 4;
    return j == 0 || j % together != 0 || job.goal != FDET_GOAL_DETERMINANT || j * tile_columns < this->columns - first;
  }

  // Entry (i, c) of the panel that starts at column `first`.
  FDET_DEVICE T &panel_at(unsigned first, int i, int c) const {
    return shared.block.panels[alone ? 0 : first / depth % 2][c][i];
  }

  FDET_DEVICE Tile<T> read_panel(int first, int level) const {
    Tile<T> tile;
    FDET_UNROLL
    for (int e = 0; e < 4; e++)
      tile.entry[e] = has_tier(2 * level + e / 2) ? panel_at(first, row(2 * level + e / 2), seat.column(e)) : T{};
    return tile;
  }

  FDET_DEVICE void write_panel(int first, int level, const Tile<T> &tile) const {
    FDET_UNROLL
    for (int e = 0; e < 4; e++)
      if (has_tier(2 * level + e / 2)) panel_at(first, row(2 * level + e / 2), seat.column(e)) = tile.entry[e];
  }

  FDET_DEVICE void load() {
    const auto take = [&](int j, int level, const Tile<T> &tile) {
      if (j == 0) write_panel(0, level, tile);
      strip.set(j > 0 ? j - 1 : tiles - 1, j > 0 ? tile : Tile<T>{}, level);
    };
    // Where the registers cannot take all the tiles at once, those for scratch memory come first.
    constexpr int rest = sizeof(T) * N > 1536 ? tiles / 2 : 0;
    if constexpr (rest > 0) {
      load_stored_tiles<T, stack, rest>(
          job.a, this->w, seat, top_row, (tiles - rest) * tile_columns,
          [&](int j, int level, const Tile<T> &tile) { take(tiles - rest + j, level, tile); });
      group.sub_barrier();
    }
    load_stored_tiles<T, stack, tiles - rest>(job.a, this->w, seat, top_row, 0, take);
    look_ahead(job.ahead, job.a, this->w, this->thread, holders);
    FDET_UNROLL
    for (int first = 0; first < Base::height; first += holders)
      if (const int i = first + this->thread; i < Base::height) shared.ranks[i] = first_rank(i, rows);
  }

  // Applies the steps before `first`. With several teams, the panel that starts there has had them already.
  FDET_DEVICE void update(int first, const Multipliers &multipliers) {
    constexpr int together = whole_on_tensor_cores<T> || sizeof(T) == 4 ? stack : 1; // levels that share their reads
    FDET_UNROLL
    for (int low = 0; low < stack; low += together) {
      Factor<T> factors[together];
      Tile<T> last[together] = {};
      const auto updated = [&](int j, int u) {
        Tile<T> tile = strip.get(j, low + u);
        shared.block.top.add_to(group, factors[u], j * tile_columns, tile);
        return tile;
      };
      FDET_UNROLL
      for (int u = 0; u < together; u++) {
        factors[u] = {group, multipliers[low + u]};
        if (alone || first >= steps) last[u] = updated(0, u);
      }
      FDET_UNROLL
      for (int j = 1; j < tiles; j++) {
        if (!is_live(j, first)) break;
        FDET_UNROLL
        for (int u = 0; u < together; u++) strip.set(j - 1, updated(j, u), low + u);
      }
      FDET_UNROLL
      for (int u = 0; u < together; u++) {
        if (alone && first < steps) write_panel(first, low + u, last[u]);
        strip.set(tiles - 1, last[u], low + u);
      }
      if (together < stack) group.sub_barrier(); // or the compiler would hold all the pivot rows for the next level
    }
  }

  FDET_DEVICE void find_multipliers(int first) const {
    const auto row_of = [&](int r) { return r * width + group.thread() % width; };
    const auto exists = [&](int r) { return (r + 1) * width <= N || row_of(r) < N; };
    const auto fetch = [&] {
      Panel<T, rows_to_a_lane, depth, N> panel{};
      FDET_UNROLL
      for (int r = 0; r < rows_to_a_lane; r++) {
        panel.rank[r] = exists(r) ? shared.ranks[row_of(r)] : padding_rank;
        FDET_UNROLL
        for (int c = 0; c < depth; c++)
          if (exists(r)) panel.value[r][c] = panel_at(first, row_of(r), c);
      }
      return panel;
    };
    const auto keep = [&](int r, int c, T entry) {
      if (exists(r)) panel_at(first, row_of(r), c) = entry;
    };
    Pivots<T> &pivots = shared.block.pivots;
    const auto panel =
        eliminate_panel(LaneCrew<width>(group), pivots.steps, first, count_from(first), job.goal, fetch, keep);
    FDET_UNROLL
    for (int r = 0; r < rows_to_a_lane; r++) {
      if (exists(r)) shared.ranks[row_of(r)] = panel.rank[r];
      pivots.note(first, row_of(r), panel.rank[r]);
    }
  }

  // Shares the pivot rows, and fetches the multipliers. The panel's place goes to the identity's columns, or to the
  // panel itself if factors are wanted.
  FDET_DEVICE void take_panel(int first, Multipliers &multipliers) {
    int ranks[2 * stack];
    FDET_UNROLL
    for (int level = 0; level < stack; level++) {
      Tile<T> last = multipliers[level] = read_panel(first, level);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) {
        const int k = first + seat.column(e), rank = ranks[2 * level + e / 2] = shared.ranks[row(2 * level + e / 2)];
        if (job.goal == FDET_GOAL_FACTORS)
          multipliers[level].entry[e] = choose(k < steps && takes_part(rank, k, false), last.entry[e], T{});
        else
          last.entry[e] = make<T>(rank == k);
      }
      strip.set(tiles - 1, last, level);
    }
    FDET_UNROLL
    for (int tier = 0; tier < 2 * stack; tier++) {
      const unsigned step = static_cast<unsigned>(ranks[tier]) - first;
      if (step >= depth || !has_tier(tier)) continue;
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        if (!is_live(j, first + depth)) break;
        const Tile<T> tile = strip.get(j, tier / 2);
        shared.block.top.set_pair(step, this->column(j, 0), tile.entry[tier % 2 * 2], tile.entry[tier % 2 * 2 + 1]);
      }
    }
  }

  FDET_DEVICE void record(int first) const {
    const Pivots<T> &pivots = shared.block.pivots;
    if (const int j = group.thread() % width; j < depth) {
      shared.pivots[first + j] = pivots.steps[j].pivot;
      shared.swaps[first + j] = pivots.steps[j].swap;
    }
  }

  // Records the panel's pivots, and solves with its triangle, a lane to each column.
  FDET_DEVICE void solve_pivot_rows(int first) const {
    const auto column_of = [&](int s) { return s * width + group.thread() % width; };
    const auto side = [&](int s, int i) {
      return column_of(s) < open_columns(first) ? shared.block.top.get(i, column_of(s)) : T{};
    };
    T x[rows_to_a_lane][depth];
    record(first);
    shared.block.pivots.solve(
        group, count_from(first), [&](int i, int l) { return panel_at(first, i, l); }, side, x);
    FDET_UNROLL
    for (int at = 0; at < rows_to_a_lane * depth; at++)
      if (column_of(at / depth) < N) shared.block.top.set(at % depth, column_of(at / depth), x[at / depth][at % depth]);
  }

  // Records the panel's pivots. Eight lanes take the identity's columns, and eight those of the next panel.
  FDET_DEVICE void solve_triangle(int first) const {
    const int lane = group.thread() % width, c = lane % depth, count = count_from(first);
    T x[depth];
    FDET_UNROLL
    for (int i = 0; i < depth; i++) {
      const int source = i < count ? shared.block.pivots.rows[i] : 0;
      x[i] = -choose(lane < depth, make<T>(i == c), panel_at(first + depth, source, c));
      FDET_UNROLL
      for (int l = 0; l < i; l++) x[i] = multiply_add(-panel_at(first, source, l), x[l], x[i]);
    }
    FDET_UNROLL
    for (int i = 0; i < depth; i++)
      if (lane < 2 * depth) shared.block.solved[i][lane] = choose(i < count, x[i], T{});
    record(first);
  }

  // Brings the pivot rows and the next panel up to date.
  FDET_DEVICE void prepare(int first, const Tile<T> &multipliers) const {
    constexpr int solved_leading = std::extent_v<decltype(shared.block.solved), 1>;
    Tile<T> next = read_panel(first + depth, 0);
    Factor<T>(group, multipliers).times(group, &shared.block.solved[0][depth], solved_leading, next);
    shared.block.top.solve(group, top_row, &shared.block.solved[0][0], solved_leading, count_from(first),
                           open_columns(first));
    write_panel(first + depth, 0, next);
  }
};

} // namespace
} // namespace fdet

bool fdet_fits_tiles(const fdet_limits *limits, const fdet_elimination *job) {
  return fdet::fits<fdet::Resident>(*limits, job->type, fdet_max(job->a.rows, job->a.columns));
}

fdet_status fdet_launch_tiles(fdet_port *port, const fdet_elimination *job) {
  return fdet::launch_resident<fdet::Resident>(port, job->type, fdet_max(job->a.rows, job->a.columns), job->count,
                                               *job);
}
