// A flush: fresh = core * dual(rows, :); dual -= (dual * matrix(rows, :)^T) * fresh; dual(rows, :) = fresh. Settled
// rows are fresh already.
#include "tile.hpp"
#include "walker.hpp"

namespace fdet {
namespace {

// For one thread, once `count` rows have been applied.
template <class T> FDET_DEVICE void close(const Walker<T> &walker, fdet_reach reach, int count) {
  if (reach == FDET_TO_BAND)
    walker.settled() += count;
  else
    walker.pending() = walker.settled() = 0;
}

FDET_INLINE int64_t along_leading(int64_t n) { return fdet_round_up(n, 2 * tile_columns) + pad_along; }

// One group to a matrix, with the new and the fresh rows in scratch memory. A team runs along 16 rows of the dual for
// the first product, and back along them, now from the cache, for the second: the dual passes through memory once.
template <class T> class Fused {
  static constexpr int blocks = FDET_FUSED_DEPTH / tile_columns, together = sizeof(T) > 8 ? 2 : 4;

public:
  static constexpr int threads = 512, registers = 128;

  static FDET_DEVICE void run(const Group &group, const fdet_flushing &flushing) {
    const Fused self(group, flushing);
    if (self.size == 0) return;
    self.load_window();
    group.barrier();
    if (flushing.reach != FDET_TO_REST) self.make_fresh();
    group.barrier();
    for (int top = 0; top < self.height; top += self.teams * tile_rows) self.update_strip(top + self.team * tile_rows);
    if (group.thread() == 0) close(self.walker, flushing.reach, self.size);
  }

private:
  FDET_DEVICE Fused(const Group &whole, const fdet_flushing &given)
      : group(whole), flushing(given), walker(given.walkers, whole.index()), seat(whole), n(given.walkers.n),
        height(fdet_rows_reached(&given)), settled(walker.settled()),
        size(walker.pending() - (given.reach == FDET_TO_REST ? 0 : settled)),
        used(static_cast<int>(pieces(size, tile_columns))), tiles(static_cast<int>(pieces(n, tile_columns))),
        team(whole.thread() / team_threads), teams(whole.threads() / team_threads),
        along(static_cast<int>(along_leading(n))), across(tiles * tile_columns + pad_across<T>),
        news(static_cast<T *>(whole.scratch())), fresh(news + fdet_round_up(given.depth, tile_columns) * along),
        rows(reinterpret_cast<int *>(fresh + fdet_round_up(given.depth, tile_columns) * across)) {}

  // Row number i of those that the flush reaches.
  FDET_DEVICE int reached(int i) const {
    const fdet_band band = flushing.band;
    if (flushing.reach == FDET_TO_BAND) return band.top + i;
    return flushing.reach == FDET_TO_REST && i >= band.top ? i + band.rows : i;
  }

  FDET_DEVICE void load_window() const {
    constexpr int packet = Packet<T>::size, at_once = 4;
    const int32_t *const listed = flushing.reach == FDET_TO_REST ? walker.settled_rows() : walker.rows();
    for (int s = group.thread(); s < size; s += group.threads()) {
      rows[s] = listed[s];
      if (flushing.reach == FDET_TO_BAND) walker.settled_rows()[settled + s] = rows[s];
    }
    group.barrier();
    for (int first = team * at_once; first < used * tile_columns; first += teams * at_once) {
      FDET_NO_UNROLL
      for (int j = group.thread() % team_threads * packet; j < tiles * tile_columns; j += team_threads * packet) {
        Packet<T> moved[at_once], stale[at_once];
        FDET_UNROLL
        for (int u = 0; u < at_once; u++) {
          const int offset = rows[lesser(first + u, size - 1)] * flushing.walkers.leading + (j < n ? j : 0);
          moved[u] = *reinterpret_cast<const Packet<T> *>(walker.matrix(0) + offset);
          stale[u] = *reinterpret_cast<const Packet<T> *>(walker.dual(0) + offset);
        }
        FDET_UNROLL
        for (int u = 0; u < at_once; u++) {
          if (first + u >= size || j >= n) moved[u] = stale[u] = {};
          *reinterpret_cast<Packet<T> *>(news + (first + u) * along + j) = moved[u];
          *reinterpret_cast<Packet<T> *>(fresh + (first + u) * across + j) = stale[u];
        }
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
            core.entry[e] = choose(s < size && t < size, walker.core(lesser(s, size - 1))[lesser(t, size - 1)], T{});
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

  // Columns past the end repeat the first ones, and meet zeros.
  FDET_DEVICE void load_tiles(T *const (&lines)[2], int first, Tile<T> (&held)[together]) const {
    FDET_UNROLL
    for (int at = 0; at < 2 * together; at++) {
      const int j = (first + at / 2) * tile_columns + seat.column(0);
      const Pair<T> pair = load_pair(lines[at % 2] + (j < n ? j : 0));
      held[at / 2].entry[at % 2 * 2] = pair.first, held[at / 2].entry[at % 2 * 2 + 1] = pair.second;
    }
  }

  FDET_DEVICE void update_strip(int top) const {
    if (width <= team_threads && top >= height) return;
    const int row[2] = {reached(lesser(top + seat.row(0), height - 1)), reached(lesser(top + seat.row(2), height - 1))};
    T *const lines[2] = {walker.dual(row[0]), walker.dual(row[1])};
    Tile<T> products[blocks] = {}, held[together];
    for (int first = 0; first < tiles; first += together) {
      load_tiles(lines, first, held);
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
      for (int half = 0; half < 2; half++) slot[half] = rows[s] == row[half] ? s : slot[half];
    }
    FDET_UNROLL
    for (int e = 0; e < 4 * blocks; e++) {
      const int own = slot[e % 4 / 2];
      T &entry = products[e / 4].entry[e % 4];
      entry = choose(own < 0, -entry, make<T>(own == e / 4 * tile_columns + seat.column(e % 4)));
    }

    for (int first = (tiles - 1) / together * together; first >= 0; first -= together) {
      load_tiles(lines, first, held);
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
        if (i < height && j < n) store_pair(lines[at % 2] + j, entries[0], choose(j + 1 < n, entries[1], T{}));
      }
    }
  }

  const Group &group;
  const fdet_flushing &flushing;
  const Walker<T> walker;
  const Seat seat;
  const int n, height, settled, size, used, tiles, team, teams, along, across;
  T *const news, *const fresh;
  int *const rows;
};

// A group to each slot of each window.
template <class T> struct Open {
  static constexpr int threads = 128, registers = 40;

  static FDET_DEVICE void run(const Group &group, const fdet_flushing &flushing) {
    const fdet_walkers &state = flushing.walkers;
    const Walker<T> walker(state, group.index() / flushing.depth);
    const int s = group.index() % flushing.depth, size = walker.pending() - walker.settled(), row = walker.rows()[s];
    copy_row<T>(walker.spare(0, s), s < size ? walker.matrix(row) : nullptr, state.leading, group.thread(), threads);
    copy_row<T>(walker.spare(1, s), s < size ? walker.dual(row) : nullptr, state.leading, group.thread(), threads);
    for (int t = (s < size ? size : 0) + group.thread(); t < flushing.depth; t += threads) walker.core(s)[t] = T{};
    if (group.thread() != 0) return;
    if (s < size) walker.settled_rows()[walker.settled() + s] = row;
    if (s == 0) state.marks[walker.w] = size;
  }
};

template <class T> struct Close {
  static constexpr int threads = 128, registers = 40;

  static FDET_DEVICE void run(const Group &group, const fdet_flushing &flushing) {
    const fdet_walkers &state = flushing.walkers;
    const Walker<T> walker(state, group.index() / flushing.depth);
    const int s = group.index() % flushing.depth;
    if (s < state.marks[walker.w])
      copy_row(walker.dual(walker.rows()[s]), walker.spare(2, s), state.leading, group.thread(), threads);
    if (s == 0 && group.thread() == 0) close(walker, flushing.reach, state.marks[walker.w]);
  }
};

// A sub-group to each row of the band. Only rows that moved may take part in a correction.
template <class T> struct Drop {
  static constexpr int threads = 512, registers = 40;

  static FDET_DEVICE void run(const Group &group, const fdet_flushing &flushing) {
    const Walker<T> walker(flushing.walkers, group.index());
    const int count = walker.settled(), lane = group.thread() % width;
    for (int s = group.thread() / width; count < flushing.depth && s < flushing.depth; s += threads / width) {
      bool moved = false;
      for (int t = lane; t < count; t += width) moved |= walker.settled_rows()[t] == flushing.band.top + s;
      if (group.sub_count(moved) == 0) copy_row<T>(walker.spare(0, s), nullptr, flushing.walkers.leading, lane, width);
    }
    group.barrier();
    if (group.thread() == 0) close(walker, flushing.reach, count);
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

fdet_status fdet_launch_fused_flush(fdet_port *port, const fdet_flushing *flushing, int32_t threads) {
  using namespace fdet;
  const fdet_walkers &walkers = flushing->walkers;
  return by_type(port, walkers.type, [&](auto tag) {
    return port::launch<Fused<typename decltype(tag)::Type>>(
        port, walkers.count, threads, fdet_fused_flush_bytes(walkers.type, walkers.n, flushing->depth), *flushing);
  });
}

fdet_status fdet_launch_open_window(fdet_port *port, const fdet_flushing *flushing) {
  const fdet_walkers &walkers = flushing->walkers;
  return fdet::launch_typed<fdet::Open>(port, walkers.type, walkers.count * flushing->depth, *flushing);
}

fdet_status fdet_launch_close_window(fdet_port *port, const fdet_flushing *flushing) {
  const fdet_walkers &walkers = flushing->walkers;
  return fdet::launch_typed<fdet::Close>(port, walkers.type, walkers.count * flushing->depth, *flushing);
}

fdet_status fdet_launch_drop_unmoved(fdet_port *port, const fdet_flushing *flushing) {
  return fdet::launch_typed<fdet::Drop>(port, flushing->walkers.type, flushing->walkers.count, *flushing);
}
