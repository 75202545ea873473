// A flush in one kernel, with one group to a matrix and the new and the fresh rows in scratch memory.
//
// A few teams, side by side, hold 16 rows of the dual in their registers. Each multiplies its columns by the new rows;
// they add up their shares through scratch memory; and each corrects its columns. The dual passes through memory once.
#include "gpu/flush/delayed.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet {
namespace {

constexpr int span_of(int64_t scalar_bytes) { return scalar_bytes > 8 ? 4 : 8; } // the most tiles that a team holds

// Shorter rows leave room for two groups on a processor, which hide each other's waits better than a prefetch does.
constexpr int most_unaided_splits = 4;

// `splits` teams take `share` tiles each of a row. The others are in scalars: the window's rows, padded, and the
// lengths of a new and of a fresh one.
struct Plan {
  fdet_flushing flushing;
  int splits, share, depth, along, across;
};

Plan plan_for(const fdet_flushing &flushing) {
  const fdet_windows &windows = flushing.windows;
  const int64_t tiles = pieces(fdet_max(windows.n, 1), tile_columns),
                splits = pieces(tiles, span_of(fdet_scalar_bytes(windows.type)));
  const int64_t share = pieces(tiles, splits), columns = splits * share * tile_columns;
  return {
      flushing,
      static_cast<int>(splits),
      static_cast<int>(share),
      static_cast<int>(fdet_round_up(flushing.depth, tile_columns)),
      static_cast<int>(fdet_round_up(columns, int64_t{2} * tile_columns) + pad_along(fdet_scalar_bytes(windows.type))),
      static_cast<int>(columns + sizeof(Packet<float>) / fdet_scalar_bytes(windows.type))};
}

template <class T, bool Borrowed> class Fused {
  static constexpr int span = span_of(sizeof(T)), halves = FDET_FUSED_DEPTH / tile_rows;
  static constexpr bool on_cores = whole_on_tensor_cores<T>; // see UnsplitFactor

public:
  static constexpr int threads = FDET_FUSED_TEAMS * team_threads, registers = 128;

  static FDET_DEVICE void run(const Group &group, const Plan &plan) {
    const Fused self(group, plan);
    const int step = self.teams / plan.splits * tile_rows, own = self.team / plan.splits * tile_rows;
    const int start = own < step ? own : self.height; // a team left over only keeps its sub-group company
    if (self.size <= plan.flushing.spared) return;
    self.load_window();
    group.barrier();
    if (self.flushing.reach != FDET_TO_REST) {
      if constexpr (is_double<T>)
        self.make_fresh();
      else
        self.make_fresh_in_double();
    }
    FDET_NO_UNROLL
    for (int top = 0; top < self.height; top += step) self.update_strip(top + start, top + step + start, top == 0);
    if (group.thread() == 0) self.window.close_flush(self.flushing.reach, self.size);
  }

private:
  FDET_DEVICE Fused(const Group &whole, const Plan &given)
      : group(whole), plan(given), flushing(given.flushing), window(flushing.windows, whole.index()), seat(whole),
        n(flushing.windows.n), height(fdet_rows_reached(&flushing)), banded(window.banded()),
        size(window.pending() - (flushing.reach == FDET_TO_REST ? 0 : banded)),
        used((size + tile_columns - 1) / tile_columns), team(whole.thread() / team_threads),
        teams(whole.threads() / team_threads), left(team % given.splits * given.share * tile_columns),
        news(static_cast<T *>(whole.scratch())), fresh(news + given.depth * given.along),
        shares(fresh + given.depth * given.across),
        rows(reinterpret_cast<int *>(shares + teams * tile_rows * given.depth)) {}

  // Row number i of those that the flush reaches, or the last of them.
  FDET_DEVICE int reached(int i) const { return fdet_row_reached(&flushing, lesser(i, height - 1)); }

  // A row of the dual. Pairs start at an even column j < n, and the second of a pair reads as zero past the end.
  using Line = std::conditional_t<Borrowed, Matrix<T>, T *>;

  FDET_DEVICE Line line_of(int row) const {
    if constexpr (Borrowed)
      return Matrix<T>(flushing.borrowing.duals, window.w).from(row, 0);
    else
      return window.dual(row);
  }

  static FDET_DEVICE const void *address(const Line &line, int j) {
    if constexpr (Borrowed)
      return line.address(0, j);
    else
      return line + j;
  }

  FDET_DEVICE Pair<T> get_pair(const Line &line, int j) const {
    if constexpr (Borrowed)
      return {line.get(0, j), line.get_within(0, j + 1, 1, n)};
    else
      return load_pair(line + j);
  }

  FDET_DEVICE void set_pair(const Line &line, int j, const T *entries) const {
    if constexpr (Borrowed) {
      line.set(0, j, entries[0]);
      if (j + 1 < n) line.set(0, j + 1, entries[1]);
    } else {
      store_pair(line + j, entries[0], choose(j + 1 < n, entries[1], T{}));
    }
  }

  FDET_DEVICE void prefetch([[maybe_unused]] int top) const {
#ifdef FDET_PREFETCH
    constexpr int sector = 32 / sizeof(T);
    const int i = top + group.thread() % team_threads / 2, end = lesser(left + plan.share * tile_columns, n);
    if (i >= height) return;
    const Line line = line_of(reached(i));
    FDET_UNROLL
    for (int j = 0; j < span * tile_columns; j += 2 * sector)
      if (const int at = left + j + group.thread() % 2 * sector; at < end) FDET_PREFETCH(address(line, at));
#endif
  }

  // In double precision the core goes where the shares will be.
  FDET_DEVICE void load_window() const {
    constexpr int packet = Packet<T>::size, at_once = 4;
    const bool has_core = flushing.reach != FDET_TO_REST;
    for (int s = group.thread(); s < size; s += group.threads()) {
      rows[s] = Borrowed ? flushing.borrowing.homes[window.w * flushing.windows.delay + s]
                         : (has_core ? window.rows() : window.banded_rows())[s];
      if (flushing.reach == FDET_TO_BAND) window.banded_rows()[banded + s] = rows[s];
    }
    for (int k = 0; is_double<T> && has_core && k < used; k++) {
      const int t = k * tile_columns + group.thread() % tile_columns;
      for (int s = group.thread() / tile_columns; s < (used + 1) / 2 * tile_rows; s += group.threads() / tile_columns)
        shares[s * plan.depth + t] =
            choose(s < size && t < size, convert<T>(window.core(lesser(s, size - 1))[lesser(t, size - 1)]), T{});
    }
    group.barrier();
    const int end = left + plan.share * tile_columns, strips = teams / plan.splits, strip = team / plan.splits;
    FDET_NO_UNROLL
    for (int first = strip * at_once; strip < strips && first < used * tile_columns; first += strips * at_once) {
      const int j = left + group.thread() % team_threads * packet;
      if (j >= end) break;
      Packet<T> moved[at_once], stale[at_once];
      FDET_UNROLL
      for (int u = 0; u < at_once; u++) {
        const int s = lesser(first + u, size - 1);
        const int offset = (Borrowed ? s : rows[s]) * flushing.windows.leading + (j < n ? j : 0);
        moved[u] = *packets_of(window.matrix(0) + offset);
        stale[u] = *packets_of(window.dual(0) + offset);
      }
      FDET_UNROLL
      for (int u = 0; u < at_once; u++) {
        if (first + u >= size || j >= n) moved[u] = stale[u] = {};
        *packets_of(news + (first + u) * plan.along + j) = moved[u];
        *packets_of(fresh + (first + u) * plan.across + j) = stale[u];
      }
    }
  }

  // A thread takes a column of a few rows. The stale rows come from the dual once more.
  FDET_DEVICE void make_fresh_in_double() const {
    constexpr int together = 4;
    FDET_NO_UNROLL
    for (int at = group.thread(); at < pieces(size, together) * n; at += group.threads()) {
      const int j = at % n;
      window.template make_fresh<together>(Borrowed ? window.rows() : rows, size, at / n * together, j,
                                           [&](int s, T entry) { fresh[s * plan.across + j] = entry; });
    }
  }

  // In place: a team reads all of a tile's column before it writes any.
  FDET_DEVICE void make_fresh() const {
    const int tiles = plan.splits * plan.share;
    FDET_NO_UNROLL
    for (int first = 0; first < tiles; first += teams) {
      // A team past the last tile only keeps its sub-group company, and reads rows that nobody writes.
      const bool idle = first + team >= tiles;
      T *const columns = idle ? news : fresh + (first + team) * tile_columns;
      const int leading = idle ? 0 : plan.across;
      Tile<T> sums[halves] = {};
      FDET_UNROLL
      for (int half = 0; half < halves; half++) {
        FDET_NO_UNROLL
        for (int k = 0; k < (2 * half < used ? used : 0); k++) {
          const T *const core =
              shares + (half * tile_rows + seat.row(0)) * plan.depth + k * tile_columns + seat.column(0);
          const Pair<T> upper = load_pair(core), lower = load_pair(core + tile_rows / 2 * plan.depth);
          Factor<T, on_cores>(group, {{upper.first, upper.second, lower.first, lower.second}})
              .times(group, columns + k * tile_columns * leading, leading, sums[half]);
        }
      }
      team_barrier(group);
      FDET_UNROLL
      for (int e = 0; e < 4 * halves; e += 2) {
        const int s = e / 4 * tile_rows + seat.row(e % 4);
        if (s < size && !idle)
          store_pair(columns + s * leading + seat.column(0), sums[e / 4].entry[e % 4], sums[e / 4].entry[e % 4 + 1]);
      }
    }
  }

  // Half of team t's share of the product with the new rows 8k to 8k + 7.
  FDET_DEVICE Pairs<T, team_threads> &share_of(int t, int k, int half) const {
    return reinterpret_cast<Pairs<T, team_threads> *>(shares)[(k * teams + t) * 2 + half];
  }

  FDET_DEVICE void update_strip(int top, int next, bool is_first) const {
    const int row[2] = {reached(top + seat.row(0)), reached(top + seat.row(2))};
    const Line lines[2] = {line_of(row[0]), line_of(row[1])};
    // Columns past the end repeat the first ones, and meet zeros.
    Tile<T> held[span];
    FDET_UNROLL
    for (int at = 0; at < 2 * span; at++) {
      const int j = left + at / 2 * tile_columns + seat.column(0);
      const Pair<T> pair = get_pair(lines[at % 2], at / 2 < plan.share && j < n ? j : lesser(left, n - 1) / 2 * 2);
      held[at / 2].entry[at % 2 * 2] = pair.first;
      held[at / 2].entry[at % 2 * 2 + 1] = pair.second;
    }
    if (is_first || plan.splits > 1) group.barrier();
    multiply(held);
    if (plan.splits > 1) group.barrier();
    if (Borrowed || plan.splits > most_unaided_splits) prefetch(next);
    correct(held, row);
    FDET_UNROLL
    for (int at = 0; at < 2 * span; at++) {
      const int j = left + at / 2 * tile_columns + seat.column(0);
      const T *const entries = held[at / 2].entry + at % 2 * 2;
      if (at / 2 < plan.share && top + seat.row(at % 2 * 2) < height && j < n) set_pair(lines[at % 2], j, entries);
    }
  }

  FDET_DEVICE void multiply(const Tile<T> (&held)[span]) const {
    FDET_NO_UNROLL
    for (int k = 0; k < used; k++) {
      RowProducts<T, 1, on_cores> sums;
      FDET_UNROLL
      for (int u = 0; u < span; u++) {
        if (u >= plan.share) break;
        sums.add(group, held[u], news + (k * plan.along + u) * tile_columns + left, plan.along, u);
      }
      const Tile<T> products = sums.total(group);
      FDET_UNROLL
      for (int e = 0; e < 4; e += 2)
        share_of(team, k, e / 2).set(group.thread() % team_threads, {products.entry[e], products.entry[e + 1]});
    }
  }

  // A row of the window becomes its fresh row: it starts from zero, and takes that one with a weight of 1.
  FDET_DEVICE void correct(Tile<T> (&held)[span], const int (&row)[2]) const {
    int slot[2] = {-1, -1};
    if (flushing.reach != FDET_TO_REST) {
      FDET_UNROLL_4
      for (int s = 0; s < size; s++) {
        slot[0] = rows[s] == row[0] ? s : slot[0];
        slot[1] = rows[s] == row[1] ? s : slot[1];
      }
      FDET_UNROLL
      for (int e = 0; e < 4 * span; e++)
        held[e / 4].entry[e % 4] = choose(slot[e % 4 / 2] < 0, held[e / 4].entry[e % 4], T{});
    }
    const int neighbours = team - team % plan.splits, end = lesser(neighbours + plan.splits, teams);
    FDET_NO_UNROLL
    for (int k = 0; k < used; k++) {
      Tile<T> weights{};
      FDET_NO_UNROLL
      for (int t = neighbours; t < end; t++) {
        FDET_UNROLL
        for (int e = 0; e < 4; e += 2) {
          const Pair<T> pair = share_of(t, k, e / 2).get(group.thread() % team_threads);
          weights.entry[e] = weights.entry[e] - pair.first;
          weights.entry[e + 1] = weights.entry[e + 1] - pair.second;
        }
      }
      FDET_UNROLL
      for (int e = 0; e < 4; e++)
        weights.entry[e] =
            choose(slot[e / 2] < 0, weights.entry[e], make<T>(slot[e / 2] == k * tile_columns + seat.column(e)));
      const Factor<T, on_cores> factor(group, weights);
      FDET_UNROLL
      for (int u = 0; u < span; u++)
        if (u < plan.share)
          factor.times(group, fresh + (k * plan.across + u) * tile_columns + left, plan.across, held[u]);
    }
  }

  const Group &group;
  const Plan &plan;
  const fdet_flushing &flushing;
  const Delayed<T, Borrowed> window;
  const Seat seat;
  const int n, height, banded, size, used, team, teams, left;
  T *const news, *const fresh, *const shares;
  int *const rows;
};

} // namespace
} // namespace fdet

int32_t fdet_fused_flush_splits(const fdet_flushing *flushing) { return fdet::plan_for(*flushing).splits; }

int64_t fdet_fused_flush_bytes(const fdet_flushing *flushing, int32_t threads) {
  using namespace fdet;
  const Plan plan = plan_for(*flushing);
  const int64_t scalars = plan.along + plan.across + threads / team_threads * tile_rows;
  return plan.depth * (scalars * fdet_scalar_bytes(flushing->windows.type) + int64_t{sizeof(int)});
}

fdet_status fdet_launch_fused_flush(fdet_port *port, const fdet_flushing *flushing, int32_t threads) {
  using namespace fdet;
  return by_type(port, flushing->windows.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    const int64_t count = flushing->windows.count, bytes = fdet_fused_flush_bytes(flushing, threads);
    if (flushing->borrowing.homes)
      return port::launch<Fused<T, true>>(port, count, threads, bytes, plan_for(*flushing));
    return port::launch<Fused<T, false>>(port, count, threads, bytes, plan_for(*flushing));
  });
}
