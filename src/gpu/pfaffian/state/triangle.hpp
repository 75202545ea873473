// The passes over a walker's squares. A team takes blocks of the lower triangle, half a block at a time, as tiles.
#pragma once

#include "gpu/pfaffian/passes.hpp"
#include "gpu/pfaffian/state/walker.hpp"

namespace fdet::pairs {

using skew::Share;

// A pair as it is read. Turning it into numbers at once would make each read wait for the last.
template <class T> struct alignas(Pair<T>) PairWords { uint32_t words[sizeof(Pair<T>) / sizeof(uint32_t)]; };

// The patches should not push the windows out of the cache.
template <class T> FDET_DEVICE PairWords<T> stream_in(const T *at) {
#ifdef FDET_PORT_STREAMING
  return port::load_once(reinterpret_cast<const PairWords<T> *>(at));
#else
  return bit_cast<PairWords<T>>(load_pair(at));
#endif
}
template <class T> FDET_DEVICE void stream_out(T *at, T first, T second) {
#ifdef FDET_PORT_STREAMING
  port::store_once(reinterpret_cast<Pair<T> *>(at), Pair<T>{first, second});
#else
  store_pair(at, first, second);
#endif
}

// Flushes `moves` pending moves, and multiplies the stored dual by the candidate, as each is wanted.
//
// Block (I, J) adds to the product at its rows and, negated, at its columns. Those sums go to layers J and I + 1 of the
// *partials*, so each place is written once, and the result does not depend on who takes which block. Where a team is
// two sub-groups, the second has further layers for its columns.
template <class T> class Pass {
  static constexpr int order = FDET_PAIRS_BLOCK, tiles = order / tile_columns;

public:
  FDET_DEVICE Pass(const Group &whole, const PairedWalker<T> &of, int flushed, T *sums)
      : group(whole), walker(of), seat(whole), n(of.state.n), padded(of.pairs.padded), moves(flushed), partials(sums) {}

  FDET_DEVICE void run(Share share) const {
    if (moves % (depth / 2)) complete_window();
    const int teams = group.threads() / team_threads;
    int band = 0;
    FDET_NO_UNROLL
    for (int block = share.group * teams + group.thread() / team_threads;; block += share.groups * teams) {
      for (; block > band && band * order < n; band++) block -= band + 1;
      const bool live = band * order < n;
      if (width > team_threads ? group.sub_count(live) == 0 : !live) return;
      take_block(live ? band : 0, live ? block : 0, live ? n : 0);
    }
  }

  // Entry j of the product, after a barrier.
  static FDET_DEVICE T product_at(const T *partials, int padded, int j) {
    constexpr int together = 9;
    const int bands = padded / order;
    T sum{};
    FDET_NO_UNROLL
    for (int first = 0; first <= bands; first += together) {
      T parts[together] = {};
      FDET_UNROLL
      for (int u = 0; u < together; u++)
        if (first + u <= bands) parts[u] = partials[(first + u) * padded + j];
      FDET_UNROLL
      for (int u = 0; u < together; u++) sum = sum + parts[u];
    }
    if constexpr (width < team_threads)
      for (int band = j / order; band < bands; band++) sum = sum + partials[(bands + 1 + band) * padded + j];
    return sum;
  }

private:
  // Zeros to a whole tile. Groups that share the pass all write the same.
  FDET_DEVICE void complete_window() const {
    const int count = (depth - 2 * moves % depth) * padded;
    for (int j = group.thread(); j < count; j += group.threads()) walker.line(2 * moves)[j] = T{};
    group.barrier();
  }

  // A team that only keeps step with another has no `rows`.
  FDET_DEVICE void take_block(int band, int strip, int rows) const {
    const int left = strip * order, j = left + seat.column(0);
    T columns[2 * tiles] = {};
    FDET_NO_UNROLL
    for (int top = band * order; top < (band + 1) * order; top += tile_rows) {
      if (width <= team_threads && top >= n) break;
      const int i = top + seat.row(0);
      const int ends[2] = {top < rows ? top + 8 - left : 0, top + 8 < rows ? top + 16 - left : 0};
      PairWords<T> read[2 * tiles] = {};
      for_pairs(ends, i, j, [&](int tier, int t, const T *at) { read[2 * t + tier] = stream_in(at); });
      Tile<T> entries[tiles];
      FDET_UNROLL
      for (int t = 0; t < tiles; t++) {
        const auto upper = bit_cast<Pair<T>>(read[2 * t]), lower = bit_cast<Pair<T>>(read[2 * t + 1]);
        entries[t] = {{upper.first, upper.second, lower.first, lower.second}};
      }
      if (moves > 0) flush(entries, ends, i, j);
      if (!partials) continue;
      T sums[2] = {};
      multiply(entries, i, j, sums, columns);
      const T sum = sum_each<4>(group, sums);
      if (rows && group.thread() % 2 == 0) partials[strip * padded + i + group.thread() % 4 * 4] = sum;
    }
    if (partials) store_columns(columns, band, j, rows > 0);
  }

  // This thread's pairs in half a block, from (i, j) on. Each tier has patches for so many of the block's columns.
  template <class Visit> FDET_DEVICE void for_pairs(const int (&ends)[2], int i, int j, Visit visit) const {
    FDET_UNROLL
    for (int tier = 0; tier < 2; tier++) {
      T *const at = walker.patches() + fdet_patch_place(i + 8 * tier, j);
      FDET_UNROLL
      for (int t = 0; t < tiles; t++)
        if (t * tile_columns < ends[tier]) visit(tier, t, at + 8 * t * tile_columns);
    }
  }

  FDET_DEVICE void flush(Tile<T> (&entries)[tiles], const int (&ends)[2], int i, int j) const {
    FDET_NO_UNROLL
    for (int d = 0; d < 2 * moves; d += depth) {
      const T *const u = walker.line(d + seat.column(0)) + i, *const v = u + padded;
      const T *const lines = walker.line(d) + (j - seat.column(0));
      const UnsplitFactor<T> factor(group, Tile<T>{{v[0], -u[0], v[8], -u[8]}});
      FDET_UNROLL
      for (int t = 0; t < tiles; t++) factor.times(group, lines + t * tile_columns, padded, entries[t]);
    }
    if (j / order == i / order) {
      FDET_UNROLL
      for (int e = 0; e < 4 * tiles; e++) {
        T &entry = entries[e / 4].entry[e % 4];
        entry = choose(j + e / 4 * tile_columns + e % 2 < i + e / 2 % 2 * 8, entry, T{});
      }
    }
    for_pairs(ends, i, j, [&](int tier, int t, T *at) {
      stream_out(at, entries[t].entry[2 * tier], entries[t].entry[2 * tier + 1]);
    });
  }

  // The candidate is padded with zeros.
  FDET_DEVICE void multiply(const Tile<T> (&entries)[tiles], int i, int j, T (&sums)[2],
                            T (&columns)[2 * tiles]) const {
    const T *const x = walker.offered();
    const T of_rows[2] = {-x[i], -x[i + 8]};
    FDET_UNROLL
    for (int t = 0; t < tiles; t++) {
      const Pair<T> of_columns = load_pair(x + j + t * tile_columns);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) {
        const T entry = entries[t].entry[e];
        sums[e / 2] = multiply_add(entry, choose(e % 2 == 0, of_columns.first, of_columns.second), sums[e / 2]);
        columns[2 * t + e % 2] = multiply_add(entry, of_rows[e / 2], columns[2 * t + e % 2]);
      }
    }
  }

  // Each exchange halves the columns that a thread answers for.
  FDET_DEVICE void store_columns(T (&columns)[2 * tiles], int band, int j, bool live) const {
    constexpr int kept = width < team_threads ? 2 : 1;
    int first = 0;
    FDET_UNROLL
    for (int half = tiles; half >= kept; half /= 2) {
      const int bit = 4 * tiles / half;
      const bool upper = (group.thread() & bit) != 0;
      first += upper ? half : 0;
      FDET_UNROLL
      for (int e = 0; e < tiles; e++) {
        if (e >= half) break;
        const T low = columns[e], high = columns[e + half];
        columns[e] = choose(upper, high, low) + shuffle_xor(group, choose(upper, low, high), bit);
      }
    }
    const int layer = band + 1 + group.thread() % team_threads / width * (padded / order);
    FDET_UNROLL
    for (int e = 0; e < kept; e++)
      if (live) partials[layer * padded + j + (first + e) / 2 * tile_columns + (first + e) % 2] = columns[e];
  }

  const Group &group;
  const PairedWalker<T> &walker;
  const Seat seat;
  const int n, padded, moves;
  T *const partials; // null if there is no product
};

// Calls put(i, j, get(i, j)) below the diagonal, and puts zeros on it.
template <class T, class Get, class Put>
FDET_DEVICE void copy_triangle(const Group &group, Share share, int n, Get get, Put put) {
  constexpr int each = 2 * skew::block_tiles;
  const Seat seat(group);
  skew::for_blocks(group, share, n, [&](int top, int left) {
    const int j = left + seat.column(0) / 2;
    FDET_NO_UNROLL
    for (int i = top + seat.row(0); i < lesser(top + tile_rows, n); i += 8) {
      T entries[each] = {};
      FDET_UNROLL
      for (int e = 0; e < each; e++)
        if (j + 4 * e < i) entries[e] = get(i, j + 4 * e);
      FDET_UNROLL
      for (int e = 0; e < each; e++)
        if (j + 4 * e <= i) put(i, j + 4 * e, entries[e]);
    }
  });
}

// Where a skew square comes from.
enum class Source { matrix, dual, patches };

// Of two entries that mirror each other the lower counts, unless the other's row of the matrix has a later stamp.
template <class T>
FDET_DEVICE void complete_square(const Group &group, Share share, const PairedWalker<T> &walker, Source source) {
  T *const square = source == Source::matrix ? walker.matrix(0) : walker.dual(0);
  const int leading = walker.state.leading;
  const auto get = [&](int i, int j) {
    const bool later = source == Source::matrix && walker.stamps()[j] > walker.stamps()[i];
    const T entry =
        *(source == Source::patches ? &walker.stored(i, j) : square + (later ? j * leading + i : i * leading + j));
    return choose(later, -entry, entry);
  };
  copy_triangle<T>(group, share, walker.state.n, get, [&](int i, int j, T entry) {
    square[j * leading + i] = -entry;
    square[i * leading + j] = entry;
  });
}

} // namespace fdet::pairs
