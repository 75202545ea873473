// A skew tableau under delayed pivots, with the members of a Tableau. Its rows and its columns are the modes, and
//
//     entry(i, j) = table(i, j) - the sum over k < pending of (a(k, i) * b(k, j) - b(k, i) * a(k, j)).
//
// A pivot on (h, p) flips both modes. Its a is row h over the ratio, and its b is row p; they are one row of the panel.
// It erases both modes' lines, which -1 at h and at p in those rows then replace.
//
// Only the table's entries below the diagonal count, which halves a flush and keeps the tableau exactly skew.
#pragma once

#include "gpu/lattice/tableau.hpp"
#include "gpu/primitives/copies.hpp"

namespace fdet::lattice {

// The table is a triangle of squares, row by row, and a square is two tiles. Each 8 x 8 half of a tile is in pieces of
// 2 x 2, since a line runs along a row as far as the diagonal, and then down a column. Here j / 16 <= i / 16.
FDET_DEVICE int skew_place(int i, int j) {
  static_assert(FDET_SQUARE == tile_rows && FDET_SQUARE == 2 * tile_columns);
  const int strip = i >> 4;
  return strip * (strip + 1) * 128 + (j >> 3) * 128 + (i & 14) * 8 + (j & 6) * 2 + (i & 1) * 2 + (j & 1);
}

template <class T> struct SkewTableau {
  T *table, *panel;
  uint8_t *erased;
  int rows, columns, stride, pending; // both are the order, padded to whole squares; the stride is of one line
  T *stage;                           // scratch memory, through which a flush passes a panel that is not there,
  int staged;                         // so many columns at a time; or 0

  static FDET_DEVICE bool has_pivot_at(int h, int p) { return h != p; }

  FDET_DEVICE T stale(int h, int p) const {
    const T below = table[skew_place(greater(h, p), lesser(h, p))];
    return choose(h > p, below, -below);
  }

  FDET_DEVICE T corrected(T entry, int h, int p) const {
    T forth{}, back{};
    FDET_UNROLL_4
    for (int k = 0; k < pending; k++) {
      forth = multiply_add(a(k)[h], b(k)[p], forth);
      back = multiply_add(b(k)[h], a(k)[p], back);
    }
    return choose((erased[h] | erased[p]) != 0, T{}, entry) - (forth - back);
  }

  // The modes differ.
  FDET_DEVICE T entry(int h, int p) const { return corrected(stale(h, p), h, p); }

  // The Pfaffian of four modes' entries, which are read at once.
  FDET_DEVICE T pfaffian(const int (&modes)[4]) const {
    constexpr int first[] = {0, 2, 2, 1, 0, 1}, second[] = {1, 3, 0, 3, 3, 2};
    T entries[6];
    FDET_UNROLL
    for (int e = 0; e < 6; e++) {
      const int h = modes[first[e]], p = modes[second[e]];
      entries[e] = choose((erased[h] | erased[p]) != 0, T{}, stale(h, p));
    }
    FDET_NO_UNROLL
    for (int k = 0; k < pending; k++) {
      FDET_UNROLL
      for (int e = 0; e < 6; e++) {
        const int h = modes[first[e]], p = modes[second[e]];
        entries[e] = multiply_add(b(k)[h], a(k)[p], multiply_add(-a(k)[h], b(k)[p], entries[e]));
      }
    }
    return entries[0] * entries[1] + entries[2] * entries[3] + entries[4] * entries[5];
  }

  // Writes a pivot's row of the panel, by `count` threads. visit(at, column, row) sees the entries of rows p and h.
  template <class Visit>
  FDET_DEVICE void extend(int thread, int count, const Pivot<T> &pivot, T inverse, Visit visit) const {
    constexpr int together = is_complex<T> ? 1 : 2;
    const int h = pivot.h, p = pivot.p;
    FDET_NO_UNROLL
    for (int first = thread; first < rows; first += together * count) {
      int places[together];
      T stale_h[together] = {}, stale_p[together] = {}, sum_h[together] = {}, sum_p[together] = {};
      FDET_UNROLL
      for (int e = 0; e < together; e++) {
        const int at = places[e] = lesser(first + e * count, rows - 1);
        if ((erased[h] | erased[at]) == 0) stale_h[e] = table[skew_place(greater(h, at), lesser(h, at))];
        if ((erased[p] | erased[at]) == 0) stale_p[e] = table[skew_place(greater(p, at), lesser(p, at))];
      }
      FDET_UNROLL_4
      for (int k = 0; k < pending; k++) {
        const T a_h = a(k)[h], b_h = b(k)[h], a_p = a(k)[p], b_p = b(k)[p];
        FDET_UNROLL
        for (int e = 0; e < together; e++) {
          const T own_a = a(k)[places[e]], own_b = b(k)[places[e]];
          sum_h[e] = multiply_add(-b_h, own_a, multiply_add(a_h, own_b, sum_h[e]));
          sum_p[e] = multiply_add(-b_p, own_a, multiply_add(a_p, own_b, sum_p[e]));
        }
      }
      FDET_UNROLL
      for (int e = 0; e < together; e++) {
        const int at = first + e * count;
        if (at >= rows) break;
        const T row_h = choose(at == h, T{}, choose(h > at, stale_h[e], -stale_h[e]) - sum_h[e]);
        const T row_p = choose(at == p, T{}, choose(p > at, stale_p[e], -stale_p[e]) - sum_p[e]);
        visit(at, row_p, row_h);
        a(pending)[at] = choose(at == h, -inverse, choose(at == p, T{}, row_h * inverse));
        b(pending)[at] = choose(at == p, make<T>(-1), choose(at == h, T{}, row_p));
      }
    }
  }

  // Completes that pivot, after a barrier, by the first sub-group.
  FDET_DEVICE void erase(const Group &group, const Pivot<T> &pivot) const {
    FDET_NO_UNROLL
    for (int line = group.thread(); line < 2 * pending; line += width)
      panel[line * stride + pivot.h] = panel[line * stride + pivot.p] = T{};
    if (group.thread() == 0) erased[pivot.h] = erased[pivot.p] = 1;
  }

  // Applies the pending pivots. A barrier must follow.
  FDET_DEVICE void flush(const Group &group) {
    const int lines = (2 * pending + depth - 1) / depth * depth;
    if (lines > 2 * pending) {
      FDET_NO_UNROLL
      for (int at = 2 * pending * stride + group.thread(); at < lines * stride; at += group.threads()) panel[at] = T{};
      group.barrier();
    }
    const int span = staged ? staged : rows, leading = staged ? staged + pad_across<T> : stride;
    FDET_NO_UNROLL
    for (int left = 0; left < rows; left += span) {
      const int right = lesser(left + span, rows);
      if (staged) fill_stage(group, lines, left, right, leading);
      each_strip(group, left, [&](int top, bool real) {
        update(group, {top, left, real ? lesser(right, top + FDET_SQUARE) : left}, lines, staged ? stage : panel,
               leading);
      });
    }
    group.barrier();
    FDET_NO_UNROLL
    for (int mode = group.thread(); mode < rows; mode += group.threads()) erased[mode] = 0;
    pending = 0;
  }

private:
  static constexpr int layers = 2 * (is_complex<T> ? FDET_DEEPEST_COMPLEX_SKEW : FDET_DEEPEST_SKEW) / depth;
  static constexpr int square = FDET_SQUARE * FDET_SQUARE, ahead = 3; // squares that are on their way to the cache

  FDET_DEVICE T *a(int k) const { return panel + 2 * k * stride; }
  FDET_DEVICE T *b(int k) const { return a(k) + stride; }

  FDET_DEVICE void fill_stage(const Group &group, int lines, int left, int right, int leading) const {
    group.barrier();
    each_entry(group, lines, (right - left) / Packet<T>::size, [&](int line, int at) {
      copy_soon(group, packets_of(stage + line * leading)[at], packets_of(panel + line * stride + left) + at);
    });
    close_copies(group);
    await_copies<0>(group);
    group.barrier();
  }

  // Deals the strips of 16 rows from `first` on to the teams: the longest first, and to and fro, which evens their
  // work.
  template <class Visit> FDET_DEVICE void each_strip(const Group &group, int first, Visit visit) const {
    const int teams = group.threads() / team_threads, count = (rows - first) / FDET_SQUARE;
    int own = group.thread() / team_threads;
    FDET_NO_UNROLL
    for (int dealt = 0; dealt < count; dealt += teams, own = teams - 1 - own)
      visit(rows - (lesser(dealt + own, count - 1) + 1) * FDET_SQUARE, dealt + own < count);
  }

  struct Strip {
    int top, left, right;
  };

  FDET_DEVICE void prefetch([[maybe_unused]] const Group &group, [[maybe_unused]] const Strip &strip,
                            [[maybe_unused]] int column) const {
#ifdef FDET_PREFETCH
    const char *const start = reinterpret_cast<const char *>(table + skew_place(strip.top, 0) + column * FDET_SQUARE);
    FDET_UNROLL
    for (int at = 0; at < square * static_cast<int>(sizeof(T)); at += team_threads * FDET_SECTOR_BYTES)
      if (column < strip.right) FDET_PREFETCH(start + at + group.thread() % team_threads * FDET_SECTOR_BYTES);
#endif
  }

  // A team keeps the strip's left factor in registers, and streams along it. The right factor starts at its left end.
  FDET_DEVICE void update(const Group &group, const Strip &strip, int lines, const T *factor, int leading) const {
    const int end = width > team_threads ? static_cast<int>(group.sub_max(strip.right)) : strip.right;
    if (end == strip.left) return;
    FDET_UNROLL
    for (int at = 0; at < ahead; at++) prefetch(group, strip, strip.left + at * FDET_SQUARE);
    const Seat seat(group);
    const int h = strip.top + seat.row(0);
    std::conditional_t<on_tensor_cores<T>, Factor<T>, Tile<T>> kept[layers];
    FDET_UNROLL
    for (int layer = 0; layer < layers; layer++) {
      const T *const own_a = panel + (layer * depth + seat.column(0)) * stride + h, *const own_b = own_a + stride;
      Tile<T> tile{};
      if (layer * depth < lines) tile = {{own_b[0], -own_a[0], own_b[depth], -own_a[depth]}};
      if constexpr (on_tensor_cores<T>)
        kept[layer] = ready(group, tile);
      else
        kept[layer] = tile;
    }
    const bool gone[2] = {erased[h] != 0, erased[h + depth] != 0};
    constexpr int tiles = is_complex<T> ? 1 : 2;
    FDET_NO_UNROLL
    for (int left = strip.left; left < end; left += tiles * tile_columns) {
      if (left % FDET_SQUARE == 0) prefetch(group, strip, left + ahead * FDET_SQUARE);
      const int p = left + seat.column(0);
      T *const start = table + skew_place(h, p);
      Pair<T> stale[2 * tiles] = {};
      FDET_UNROLL
      for (int at = 0; at < 2 * tiles; at++)
        if (left < strip.right && !gone[at % 2]) stale[at] = load_pair(start + at * depth * tile_columns);
      Tile<T> sums[tiles] = {};
      FDET_UNROLL
      for (int layer = 0; layer < layers; layer++) {
        if (layer * depth >= lines) break;
        const Factor<T> own = ready(group, kept[layer]);
        FDET_UNROLL
        for (int t = 0; t < tiles; t++)
          own.times(group, factor + layer * depth * leading + left - strip.left + t * tile_columns, leading, sums[t]);
      }
      FDET_UNROLL
      for (int at = 0; at < 2 * tiles; at++) {
        const int t = at / 2, tier = at % 2;
        const uint8_t *const columns_gone = erased + p + t * tile_columns;
        if (left < strip.right)
          store_pair(start + at * depth * tile_columns,
                     choose(columns_gone[0] != 0, T{}, stale[at].first) + sums[t].entry[2 * tier],
                     choose(columns_gone[1] != 0, T{}, stale[at].second) + sums[t].entry[2 * tier + 1]);
      }
    }
  }
};

} // namespace fdet::lattice
