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

namespace fdet::lattice {

// The table is a triangle of squares, row by row, and a square is two tiles. Each 8 x 8 half of a tile is in pieces of
// 2 x 2, since a line runs along a row as far as the diagonal, and then down a column. Here j / 16 <= i / 16.
FDET_DEVICE int skew_place(int i, int j) {
  static_assert(FDET_SQUARE == tile_rows && FDET_SQUARE == 2 * tile_columns);
  const int strip = i >> 4;
  return strip * (strip + 1) * 128 + (j >> 3) * 128 + (i & 14) * 8 + (j & 6) * 2 + (i & 1) * 2 + (j & 1);
}

// An entry is read in two steps, so that many reads can be under way at once.
template <class T> FDET_DEVICE T below_diagonal(const T *table, int i, int j) {
  return table[skew_place(greater(i, j), lesser(i, j))];
}
template <class T> FDET_DEVICE T with_sign(T below, int i, int j) { return choose(i > j, below, -below); }

template <class T> struct SkewTableau {
  T *table, *panel;
  uint8_t *erased;
  int rows, columns, stride, pending; // both are the order, padded to whole squares; the stride is of one line

  static FDET_DEVICE bool has_pivot_at(int h, int p) { return h != p; }

  // It lacks its sign until it is corrected.
  FDET_DEVICE T stale(int h, int p) const { return below_diagonal(table, h, p); }

  FDET_DEVICE T corrected(T entry, int h, int p) const {
    T forth{}, back{};
    FDET_UNROLL_4
    for (int k = 0; k < pending; k++) {
      forth = multiply_add(a(k)[h], b(k)[p], forth);
      back = multiply_add(b(k)[h], a(k)[p], back);
    }
    return choose((erased[h] | erased[p]) != 0, T{}, with_sign(entry, h, p)) - (forth - back);
  }

  // The modes differ.
  FDET_DEVICE T entry(int h, int p) const { return corrected(stale(h, p), h, p); }

  // The Pfaffian of four modes' entries, which are read at once.
  FDET_DEVICE T pfaffian(const int (&modes)[4]) const {
    constexpr int first[] = {0, 2, 2, 1, 0, 1}, second[] = {1, 3, 0, 3, 3, 2};
    T entries[6];
    FDET_UNROLL
    for (int e = 0; e < 6; e++) entries[e] = stale(modes[first[e]], modes[second[e]]);
    FDET_UNROLL
    for (int e = 0; e < 6; e++) {
      const int h = modes[first[e]], p = modes[second[e]];
      entries[e] = choose((erased[h] | erased[p]) != 0, T{}, with_sign(entries[e], h, p));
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
        if ((erased[h] | erased[at]) == 0) stale_h[e] = below_diagonal(table, h, at);
        if ((erased[p] | erased[at]) == 0) stale_p[e] = below_diagonal(table, p, at);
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
        const T row_h = choose(at == h, T{}, with_sign(stale_h[e], h, at) - sum_h[e]);
        const T row_p = choose(at == p, T{}, with_sign(stale_p[e], p, at) - sum_p[e]);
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
    const int strips = rows / FDET_SQUARE, spans = (strips + squares - 1) / squares;
    Part own{0, 0};
    each_part(group, spans * strips - squares * spans * (spans - 1) / 2, 1, [&](int index, int /*column*/, bool real) {
      own = part_at(index, own);
      prefetch(group, own, index + group.threads() / team_threads);
      update(group, (index - own.first) * FDET_SQUARE + own.left, own.left, lines, real);
    });
    group.barrier();
    FDET_NO_UNROLL
    for (int mode = group.thread(); mode < rows; mode += group.threads()) erased[mode] = 0;
    pending = 0;
  }

private:
  static constexpr int squares = is_complex<T> ? 1 : 2, tiles = 2 * squares, span = squares * FDET_SQUARE;

  FDET_DEVICE T *a(int k) const { return panel + 2 * k * stride; }
  FDET_DEVICE T *b(int k) const { return a(k) + stride; }

  // A team takes a part, of some squares side by side. The parts are numbered down the table from the diagonal, so that
  // the teams share their right factor. This is where a column of them starts.
  struct Part {
    int first, left;
  };

  // From an earlier part's column. Past the last part, `left` is past the table.
  FDET_DEVICE Part part_at(int index, Part part) const {
    FDET_NO_UNROLL
    while (part.left < rows && (index - part.first) * FDET_SQUARE + part.left >= rows)
      part = {part.first + (rows - part.left) / FDET_SQUARE, part.left + span};
    return part;
  }

  FDET_DEVICE void prefetch([[maybe_unused]] const Group &group, [[maybe_unused]] Part part,
                            [[maybe_unused]] int index) const {
#ifdef FDET_PREFETCH
    part = part_at(index, part);
    if (part.left >= rows) return;
    constexpr int step = team_threads * FDET_SECTOR_BYTES, bytes = FDET_SQUARE * span * sizeof(T);
    const int top = (index - part.first) * FDET_SQUARE + part.left;
    const char *const start = reinterpret_cast<const char *>(table + skew_place(top, part.left));
    FDET_UNROLL
    for (int at = 0; at < bytes; at += step)
      if (at < bytes / squares || top > part.left)
        FDET_PREFETCH(start + at + group.thread() % team_threads * FDET_SECTOR_BYTES);
#endif
  }

  FDET_DEVICE void update(const Group &group, int top, int left, int lines, bool real) const {
    const Seat seat(group);
    const int h = top + seat.row(0), p = left + seat.column(0), own = !real ? 0 : top > left ? tiles : 2;
    T *const start = table + skew_place(h, p);
    const auto pair_at = [&](int t, int tier) { return start + (2 * t + tier) * depth * tile_columns; };
    Tile<T> sums[tiles];
    FDET_UNROLL
    for (int at = 0; at < 2 * tiles; at++) {
      const int t = at / 2, tier = at % 2;
      const Pair<T> pair = t < own ? load_pair(pair_at(t, tier)) : Pair<T>{};
      sums[t].entry[2 * tier] = pair.first;
      sums[t].entry[2 * tier + 1] = pair.second;
    }
    FDET_UNROLL
    for (int at = 0; at < 4 * tiles; at++) {
      const int t = at / 4, e = at % 4;
      if (t < own && (erased[h + e / 2 * depth] | erased[p + t * tile_columns + e % 2])) sums[t].entry[e] = T{};
    }
    FDET_NO_UNROLL
    for (int line = 0; line < lines; line += depth) {
      const T *const own_a = panel + (line + seat.column(0)) * stride + h, *const own_b = own_a + stride;
      const Factor<T> factor(group, Tile<T>{{own_b[0], -own_a[0], own_b[depth], -own_a[depth]}});
      FDET_UNROLL
      for (int t = 0; t < tiles; t++)
        factor.times(group, panel + line * stride + left + (t < own ? t * tile_columns : 0), stride, sums[t]);
    }
    FDET_UNROLL
    for (int at = 0; at < 2 * tiles; at++) {
      const int t = at / 2, tier = at % 2;
      if (t < own) store_pair(pair_at(t, tier), sums[t].entry[2 * tier], sums[t].entry[2 * tier + 1]);
    }
  }
};

} // namespace fdet::lattice
