// A tableau under delayed pivots, which one group works on, in either kind of memory. Entry (h, p) is
//
//     table(h, p) - the sum over k < pending of u(k, h) * v(k, p).
//
// A pivot replaces its row and its column, since updating them would lose digits at a large ratio. It writes to
// neither: it marks both as *erased*, so that the table counts as zero there, and clears them in the panels. With 1 /
// ratio in u and -1 in v, the pivot's own term then gives their new entries. So only a flush writes to the table.
#pragma once

#include "gpu/lattice/launches.h"
#include "gpu/primitives/tile.hpp"

namespace fdet::lattice {

// The leading bits of a scalar's largest part, which order as sizes do. Those of NaN come last.
template <class T> FDET_DEVICE uint32_t size_key(T x) {
  return greater(leading_bits(real(x)) & INT32_MAX, leading_bits(imag(x)) & INT32_MAX);
}
template <class T> FDET_DEVICE double size_from(uint32_t bits) {
  using R = RealOf<T>;
  return bit_cast<R>(static_cast<BitsOf<R>>(bits) << (8 * sizeof(R) - 32));
}

// The first lane that has it, or the width.
FDET_DEVICE int first_lane(const Group &group, bool has) {
  return width - static_cast<int>(group.sub_max(has ? width - group.thread() % width : 0));
}

// Where each sub-group leaves what it has found, in scratch memory.
template <class T> struct Finds {
  static constexpr int most = FDET_LATTICE_THREADS / (width < team_threads ? width : team_threads);
  uint32_t first[most], second[most];
  T entry[most];

  FDET_DEVICE void post(const Group &group, uint32_t one, uint32_t other) {
    one = group.sub_max(one);
    other = group.sub_max(other);
    if (group.thread() % width != 0) return;
    first[group.thread() / width] = one;
    second[group.thread() / width] = other;
  }

  // After a barrier, by whole sub-groups.
  static FDET_DEVICE uint32_t largest(const Group &group, const uint32_t (&posted)[most]) {
    uint32_t found = 0;
    FDET_NO_UNROLL
    for (int at = group.thread() % width; at < group.threads() / width; at += width) found = greater(found, posted[at]);
    return group.sub_max(found);
  }

  // Likewise, the sub-group with the largest first, and of those the largest second.
  FDET_DEVICE int winner(const Group &group) const {
    const auto key = [&](int at) { return uint64_t{first[at]} << 32 | second[at]; };
    const int count = group.threads() / width;
    int own = lesser(group.thread() % width, count - 1);
    if (most > width && own + width < count && key(own + width) > key(own)) own += width;
    const uint32_t one = first[own], other = second[own];
    const uint32_t rank = one == group.sub_max(one) ? other : 0;
    return group.shuffle(own, first_lane(group, rank == group.sub_max(rank)));
  }
};

// Calls visit(i, j, true) for each part of a grid, a team to a part. Teams that share a sub-group stay together, so one
// may be given a part again, with `false`.
template <class Visit> FDET_DEVICE void each_part(const Group &group, int down, int across, Visit visit) {
  const int team = group.thread() / team_threads, lead = sub_group_of(group) * width / team_threads;
  FDET_NO_UNROLL
  for (int first = 0; first + lead < down * across; first += group.threads() / team_threads) {
    const int part = lesser(first + team, down * across - 1), j = part / down;
    visit(part - j * down, j, first + team < down * across);
  }
}

template <class T> struct Pivot {
  int h, p;
  T ratio;
};

// With `Small`, the compiler knows that no line is longer than FDET_SMALL_LINE, nor the delay than FDET_LEAST_PANEL.
template <class T, bool Small = false> struct Tableau {
  T *table, *u, *v;
  uint8_t *erased; // the rows, and then the columns
  int rows, columns, leading, u_stride, v_stride, pending;

  static FDET_DEVICE bool has_pivot_at(int /*h*/, int /*p*/) { return true; }

  FDET_DEVICE T stale(int h, int p) const { return table[h * leading + p]; }

  FDET_DEVICE T corrected(T entry, int h, int p) const {
    T sum{};
    each_pending([&](int k) { sum = multiply_add(u[k * u_stride + h], v[k * v_stride + p], sum); });
    return choose((erased[h] | erased[rows + p]) != 0, T{}, entry) - sum;
  }

  FDET_DEVICE T entry(int h, int p) const { return corrected(stale(h, p), h, p); }

  // Writes a pivot's rows of the panels, by `count` threads. visit(at, column, row) sees the entries of its two lines;
  // the shorter repeats its last.
  template <class Visit>
  FDET_DEVICE void extend(int thread, int count, const Pivot<T> &pivot, T inverse, Visit visit) const {
    const int h = pivot.h, p = pivot.p;
    FDET_NO_UNROLL
    for (int first = 0; first < (Small ? FDET_SMALL_LINE : greater(rows, columns) - thread); first += count) {
      const int at = first + thread;
      const int i = lesser(at, rows - 1), j = lesser(at, columns - 1);
      T stale_column{}, stale_row{};
      if ((erased[i] | erased[rows + p]) == 0) stale_column = stale(i, p);
      if ((erased[h] | erased[rows + j]) == 0) stale_row = stale(h, j);
      T column{}, row{};
      each_pending([&](int k) {
        column = multiply_add(u[k * u_stride + i], v[k * v_stride + p], column);
        row = multiply_add(u[k * u_stride + h], v[k * v_stride + j], row);
      });
      column = stale_column - column;
      row = stale_row - row;
      visit(at, column, row);
      if (at < rows) u[pending * u_stride + at] = choose(at == h, inverse, column * inverse);
      if (at < columns) v[pending * v_stride + at] = choose(at == p, make<T>(-1), row);
    }
  }

  // Completes that pivot, after a barrier, by the first sub-group.
  FDET_DEVICE void erase(const Group &group, const Pivot<T> &pivot) const {
    FDET_NO_UNROLL
    for (int k = group.thread(); k < pending; k += width) {
      u[k * u_stride + pivot.h] = T{};
      v[k * v_stride + pivot.p] = T{};
      if (Small) break;
    }
    if (group.thread() != 0) return;
    erased[pivot.h] = 1;
    erased[rows + pivot.p] = 1;
  }

  // Applies the pending pivots, of which there is one. A team takes `Tiles` tiles side by side at a time, and the teams
  // go down the table, so that they share their part of v. What lies in the padding only reaches padding. A barrier
  // must follow.
  template <int Tiles = (sizeof(T) > 8 ? 2 : 4)> FDET_DEVICE void flush(const Group &group) {
    if (pending < depth) {
      FDET_NO_UNROLL
      for (int at = pending * v_stride + group.thread(); at < depth * v_stride; at += group.threads()) v[at] = T{};
      group.barrier();
    }
    constexpr int span = Tiles * tile_columns;
    each_part(group, (rows + tile_rows - 1) / tile_rows, (columns + span - 1) / span,
              [&](int i, int j, bool real) { update<Tiles>(group, i * tile_rows, j * span, real ? rows : 0); });
    group.barrier();
    FDET_NO_UNROLL
    for (int line = group.thread(); line < rows + columns; line += group.threads()) erased[line] = 0;
    pending = 0;
  }

private:
  static_assert(depth == FDET_LEAST_PANEL);

  template <class Visit> FDET_DEVICE void each_pending(Visit visit) const {
    if constexpr (Small) {
      FDET_UNROLL
      for (int k = 0; k < depth; k++) {
        if (k == depth / 2 && pending <= k) break;
        if (k < pending) visit(k);
      }
    } else {
      FDET_UNROLL_4
      for (int k = 0; k < pending; k++) visit(k);
    }
  }

  // The last product overlaps the one before it, so that a panel needs no rows past the delay.
  template <int Tiles> FDET_DEVICE void update(const Group &group, int top, int left, int bottom) const {
    const Seat seat(group);
    const int h = top + seat.row(0), p = left + seat.column(0);
    T *const lines[2] = {table + h * leading + p, table + (h + tile_rows / 2) * leading + p};
    const int ends[2] = {h < bottom ? columns - p : 0, h + tile_rows / 2 < bottom ? columns - p : 0};
    Tile<T> tiles[Tiles];
    FDET_UNROLL
    for (int at = 0; at < 2 * Tiles; at++) {
      const int t = at / 2, tier = at % 2;
      Pair<T> pair{};
      if (t * tile_columns < ends[tier] && !erased[h + tier * tile_rows / 2])
        pair = load_pair(lines[tier] + t * tile_columns);
      tiles[t].entry[2 * tier] = pair.first;
      tiles[t].entry[2 * tier + 1] = pair.second;
    }
    FDET_UNROLL
    for (int at = 0; at < 2 * Tiles; at++) {
      const int t = at / 2, odd = at % 2, j = t * tile_columns + odd;
      if (j < ends[0] && erased[rows + p + j]) tiles[t].entry[odd] = tiles[t].entry[2 + odd] = T{};
    }
    FDET_NO_UNROLL
    for (int done = 0; done < pending; done += depth) {
      const int first = greater(lesser(done, pending - depth), 0);
      Tile<T> part;
      FDET_UNROLL
      for (int e = 0; e < 4; e++) {
        const int k = first + seat.column(e);
        part.entry[e] = choose(k >= done && k < pending, -u[k * u_stride + top + seat.row(e)], T{});
      }
      const Factor<T> factor(group, part);
      const T *const right = v + first * v_stride + left;
      FDET_UNROLL
      for (int t = 0; t < Tiles; t++)
        factor.times(group, right + (left + t * tile_columns < columns ? t * tile_columns : 0), v_stride, tiles[t]);
    }
    FDET_UNROLL
    for (int at = 0; at < 2 * Tiles; at++) {
      const int t = at / 2, tier = at % 2;
      if (t * tile_columns < ends[tier])
        store_pair(lines[tier] + t * tile_columns, tiles[t].entry[2 * tier], tiles[t].entry[2 * tier + 1]);
    }
  }
};

// Calls visit(i, j) for each entry of a matrix, a sub-group to a row.
template <class Visit> FDET_DEVICE void each_entry(const Group &group, int rows, int columns, Visit visit) {
  FDET_NO_UNROLL
  for (int i = group.thread() / width; i < rows; i += group.threads() / width) {
    FDET_UNROLL_4
    for (int j = group.thread() % width; j < columns; j += width) visit(i, j);
  }
}

} // namespace fdet::lattice
