// A flush: fresh = core * dual(rows, :); dual -= (dual * matrix(rows, :)^T) * fresh; dual(rows, :) = fresh.
#include "tile.hpp"
#include "walker.hpp"

namespace fdet {
namespace {

struct Flushing {
  fdet_walkers walkers;
  int depth;
};

FDET_INLINE int64_t along_leading(int64_t n) { return fdet_round_up(n, 2 * tile_columns) + pad_along; }

// One group to a matrix, with the new and the fresh rows in scratch memory. A team runs along 16 rows of the dual for
// the first product, and back along them, now from the cache, for the second: the dual passes through memory once.
template <class T> class Fused {
  static constexpr int blocks = FDET_FUSED_DEPTH / tile_columns, together = sizeof(T) > 8 ? 2 : 4;

public:
  static constexpr int threads = 512, registers = 128;

  static FDET_DEVICE void run(const Group &group, const Flushing &flushing) {
    const Walker<T> walker(flushing.walkers, group.index());
    if (walker.pending() == 0) return;
    const Fused self(group, walker, flushing.depth);
    self.load_window();
    group.barrier();
    self.make_fresh();
    group.barrier();
    for (int top = 0; top < self.n; top += self.teams * tile_rows) self.update_strip(top + self.team * tile_rows);
    if (group.thread() == 0) walker.pending() = 0;
  }

private:
  FDET_DEVICE Fused(const Group &whole, const Walker<T> &of, int most)
      : group(whole), walker(of), seat(whole), n(of.state.n), size(of.pending()),
        used(static_cast<int>(pieces(size, tile_columns))), tiles(static_cast<int>(pieces(n, tile_columns))),
        team(whole.thread() / team_threads), teams(whole.threads() / team_threads),
        along(static_cast<int>(along_leading(n))), across(tiles * tile_columns + pad_across<T>),
        news(static_cast<T *>(whole.scratch())), fresh(news + most * along),
        rows(reinterpret_cast<int *>(fresh + most * across)) {}

  FDET_DEVICE void load_window() const {
    constexpr int packet = Packet<T>::size;
    for (int s = team; s < used * tile_columns; s += teams) {
      const int row = s < size ? walker.rows()[s] : -1;
      if (group.thread() % team_threads == 0) rows[s] = row;
      FDET_UNROLL_4
      for (int j = group.thread() % team_threads * packet; j < tiles * tile_columns; j += team_threads * packet) {
        const bool exists = row >= 0 && j < n;
        const Packet<T> moved = exists ? *reinterpret_cast<const Packet<T> *>(walker.matrix(row) + j) : Packet<T>{};
        const Packet<T> stale = exists ? *reinterpret_cast<const Packet<T> *>(walker.dual(row) + j) : Packet<T>{};
        *reinterpret_cast<Packet<T> *>(news + s * along + j) = moved;
        *reinterpret_cast<Packet<T> *>(fresh + s * across + j) = stale;
      }
    }
  }

  // In place: a team reads all of a tile's column before it writes any.
  FDET_DEVICE void make_fresh() const {
    for (int first = 0; first < tiles; first += teams) {
      const int left = lesser(first + team, tiles - 1) * tile_columns;
      Tile<T> sums[blocks / 2] = {};
      FDET_UNROLL
      for (int half = 0; half < blocks / 2; half++) {
        for (int k = 0; k < (2 * half < used ? used : 0); k++) {
          Tile<T> core;
          FDET_UNROLL
          for (int e = 0; e < 4; e++) {
            const int s = half * tile_rows + seat.row(e), t = k * tile_columns + seat.column(e);
            core.entry[e] = s < size && t < size ? walker.core(s)[t] : T{};
          }
          // A team past the last tile only keeps its sub-group company, and reads rows that nobody writes.
          const bool idle = first + team >= tiles;
          Factor<T>(group, core)
              .times(group, idle ? news : fresh + k * tile_columns * across + left, idle ? 0 : across, sums[half]);
        }
      }
      if constexpr (width < team_threads)
        group.barrier(); // a team is several sub-groups
      else
        group.sub_barrier();
      FDET_UNROLL
      for (int e = 0; e < 2 * blocks; e += 2) {
        const int s = e / 4 * tile_rows + seat.row(e % 4);
        if (s < size && first + team < tiles)
          store_pair(fresh + s * across + left + seat.column(0), sums[e / 4].entry[e % 4],
                     sums[e / 4].entry[e % 4 + 1]);
      }
    }
  }

  FDET_DEVICE void load_tiles(int top, int first, Tile<T> (&held)[together]) const {
    FDET_UNROLL
    for (int at = 0; at < 2 * together; at++) {
      const int i = top + seat.row(at % 2 * 2), j = (first + at / 2) * tile_columns + seat.column(0);
      const Pair<T> pair = i < n && j < n ? load_pair(walker.dual(i) + j) : Pair<T>{};
      held[at / 2].entry[at % 2 * 2] = pair.first, held[at / 2].entry[at % 2 * 2 + 1] = pair.second;
    }
  }

  FDET_DEVICE void update_strip(int top) const {
    if (width <= team_threads && top >= n) return;
    Tile<T> products[blocks] = {}, held[together];
    for (int first = 0; first < tiles; first += together) {
      load_tiles(top, first, held);
      FDET_UNROLL
      for (int u = 0; u < together; u++) {
        if (first + u >= tiles) break;
        const Factor<T> factor(group, held[u]);
        FDET_UNROLL
        for (int k = 0; k < blocks; k++)
          if (k < used)
            factor.times_transposed(group, news + (k * along + first + u) * tile_columns, along, products[k]);
      }
    }

    // A row of the window becomes its fresh row: it starts from zero, and takes that one with a weight of 1.
    int slot[2] = {-1, -1};
    for (int s = 0; s < size; s++) {
      FDET_UNROLL
      for (int half = 0; half < 2; half++) slot[half] = rows[s] == top + seat.row(2 * half) ? s : slot[half];
    }
    FDET_UNROLL
    for (int e = 0; e < 4 * blocks; e++) {
      const int own = slot[e % 4 / 2];
      T &entry = products[e / 4].entry[e % 4];
      entry = choose(own < 0, -entry, make<T>(own == e / 4 * tile_columns + seat.column(e % 4)));
    }

    for (int first = (tiles - 1) / together * together; first >= 0; first -= together) {
      load_tiles(top, first, held);
      FDET_UNROLL
      for (int e = 0; e < 4 * together; e++)
        held[e / 4].entry[e % 4] = choose(slot[e % 4 / 2] < 0, held[e / 4].entry[e % 4], T{});
      FDET_UNROLL
      for (int k = 0; k < blocks; k++) {
        if (k >= used) break;
        const Factor<T> factor(group, products[k]);
        FDET_UNROLL
        for (int u = 0; u < together; u++)
          if (first + u < tiles) factor.times(group, fresh + (k * across + first + u) * tile_columns, across, held[u]);
      }
      FDET_UNROLL
      for (int at = 0; at < 2 * together; at++) {
        const int i = top + seat.row(at % 2 * 2), j = (first + at / 2) * tile_columns + seat.column(0);
        const T *const entries = held[at / 2].entry + at % 2 * 2;
        if (i < n && j < n) store_pair(walker.dual(i) + j, entries[0], choose(j + 1 < n, entries[1], T{}));
      }
    }
  }

  const Group &group;
  const Walker<T> &walker;
  const Seat seat;
  const int n, size, used, tiles, team, teams, along, across;
  T *const news, *const fresh;
  int *const rows;
};

// A group to each slot of each window.
template <class T> struct Open {
  static constexpr int threads = 128, registers = 40;

  static FDET_DEVICE void run(const Group &group, const Flushing &flushing) {
    const fdet_walkers &state = flushing.walkers;
    const Walker<T> walker(state, group.index() / flushing.depth);
    const int s = group.index() % flushing.depth, size = walker.pending(), row = walker.rows()[s];
    copy_row<T>(walker.spare(0, s), s < size ? walker.matrix(row) : nullptr, state.leading, group.thread(), threads);
    copy_row<T>(walker.spare(1, s), s < size ? walker.dual(row) : nullptr, state.leading, group.thread(), threads);
    for (int t = (s < size ? size : 0) + group.thread(); t < flushing.depth; t += threads) walker.core(s)[t] = T{};
    if (s == 0 && group.thread() == 0) state.marks[walker.w] = size;
  }
};

template <class T> struct Close {
  static constexpr int threads = 128, registers = 40;

  static FDET_DEVICE void run(const Group &group, const Flushing &flushing) {
    const fdet_walkers &state = flushing.walkers;
    const Walker<T> walker(state, group.index() / flushing.depth);
    const int s = group.index() % flushing.depth;
    if (s < state.marks[walker.w])
      copy_row(walker.dual(walker.rows()[s]), walker.spare(2, s), state.leading, group.thread(), threads);
    if (s == 0 && group.thread() == 0) walker.pending() = 0;
  }
};

} // namespace
} // namespace fdet

int64_t fdet_fused_flush_bytes(fdet_type type, int64_t n, int64_t depth) {
  using namespace fdet;
  const int64_t row_bytes =
      (along_leading(n) + fdet_round_up(n, tile_columns)) * fdet_scalar_bytes(type) + sizeof(Packet<float>);
  return fdet_round_up(depth, tile_columns) * (row_bytes + int64_t{sizeof(int)});
}

fdet_status fdet_launch_fused_flush(fdet_port *port, const fdet_walkers *walkers, int32_t depth, int32_t threads) {
  using namespace fdet;
  const Flushing flushing{*walkers, static_cast<int>(fdet_round_up(depth, tile_columns))};
  return by_type(port, walkers->type, [&](auto tag) {
    return port::launch<Fused<typename decltype(tag)::Type>>(
        port, walkers->count, threads, fdet_fused_flush_bytes(walkers->type, walkers->n, depth), flushing);
  });
}

fdet_status fdet_launch_open_window(fdet_port *port, const fdet_walkers *walkers, int32_t depth) {
  return fdet::launch_typed<fdet::Open>(port, walkers->type, walkers->count * depth, fdet::Flushing{*walkers, depth});
}

fdet_status fdet_launch_close_window(fdet_port *port, const fdet_walkers *walkers, int32_t depth) {
  return fdet::launch_typed<fdet::Close>(port, walkers->type, walkers->count * depth, fdet::Flushing{*walkers, depth});
}
