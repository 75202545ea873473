// The passes over the lower triangle of a skew matrix: reading it, applying a panel to it, and writing it. Each team
// takes blocks of 16 rows and 32 columns, which it holds as tiles.
#pragma once

#include "gpu/pfaffian/verdict.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet::skew {

// The arrays of one matrix.
template <class T, fdet_skew_way Way> struct SkewArrays {
  using Scalar = T;
  // The panel of a whole elimination lies column by column, so that a step reads it at constant offsets. That of the
  // stages may be in the workspace, where neighbouring threads should read neighbouring entries.
  static constexpr bool staged = Way == FDET_SKEW_STAGED;

  T *triangle; // what lies on and above the diagonal means nothing
  T *panel;    // u and v of each pending step, as rows
  T *pivots;
  int32_t *marks; // by row: the step that closed it, from 1; or 0
  int n, length;  // of a line of the panel

  FDET_DEVICE T *row(int i) const {
    return triangle + fdet_triangle_start(i, Way == FDET_SKEW_RESIDENT ? FDET_TRIANGLE_PADDING : 0);
  }

  FDET_DEVICE T *pending(int d, int i) const { return staged ? panel + (d * length + i) : panel + (i * length + d); }

  // Rows d and d + 1 of the panel, from where d is.
  FDET_DEVICE Pair<T> factors(const T *at) const { return staged ? Pair<T>{at[0], at[length]} : load_pair(at); }
};

// The groups that share a pass, and which of them this is.
struct Share {
  int group, groups;
};

constexpr int block_tiles = 4;

// Calls visit(top, left) for this team's blocks of the first `extent` rows. Teams that share a sub-group keep in step,
// so `top` may be past those rows.
template <class Visit> FDET_DEVICE void for_blocks(const Group &group, Share share, int extent, Visit visit) {
  const int teams = group.threads() / team_threads;
  int band = 0;
  for (int block = share.group * teams + group.thread() / team_threads;; block += share.groups * teams) {
    for (; block > band / 2 && band * tile_rows < extent; band++) block -= band / 2 + 1;
    const bool live = band * tile_rows < extent;
    if (width > team_threads ? group.sub_count(live) == 0 : !live) return;
    visit(band * tile_rows, live ? block * block_tiles * tile_columns : 0);
  }
}

// Returns this thread's part of the excess.
template <class Arrays, class T = typename Arrays::Scalar>
FDET_DEVICE Excess<T> read_triangle(const Group &group, Share share, const fdet_skew_job &job, int64_t w,
                                    const Arrays &m) {
  constexpr int together = Packet<T>::size; // tiles whose reads are under way at once
  const Seat seat(group);
  Excess<T> excess;
  with_storage<T>(job.a.type, [&](auto tag) {
    using Stored = typename decltype(tag)::Type;
    const Matrix<Stored> a(job.a, w);
    for_blocks(group, share, m.n, [&](int top, int left) {
      FDET_NO_UNROLL
      for (int first = left; first < lesser(left + block_tiles * tile_columns, top + tile_rows);
           first += together * tile_columns) {
        const int i = top + seat.row(0), j = first + seat.column(0);
        const auto down = [](int e) { return e / 2 % 2 * 8; };
        const auto along = [](int e) { return e / 4 * tile_columns + e % 2; };
        Stored stored[2][4 * together] = {};
        FDET_UNROLL
        for (int half = 0; half < 2; half++) {
          if (job.reading == (half ? FDET_READING_LOWER : FDET_READING_UPPER)) continue;
          const Matrix<Stored> corner = (half ? a.transposed() : a).from(i, j);
          Matrix<Stored> places[4] = {corner, corner.from(0, 1), corner.from(8, 0), corner.from(8, 1)};
          FDET_UNROLL
          for (int e = 0; e < 4 * together; e++) {
            if (i + down(e) < m.n && j + along(e) <= i + down(e)) stored[half][e] = places[e % 4].get(0, 0);
            places[e % 4] = places[e % 4].from(0, tile_columns);
          }
        }
        T own[4 * together], mirror[4 * together];
        FDET_UNROLL
        for (int e = 0; e < 4 * together; e++) {
          own[e] = convert<T>(stored[0][e]);
          mirror[e] = convert<T>(stored[1][e]);
        }
        excess.fold(job.reading, own, mirror, [&](int e) { return i + down(e) - j - along(e); });
        FDET_UNROLL
        for (int e = 0; e < 4 * together; e += 2) {
          const int row = i + down(e), column = j + along(e);
          if (row < m.n && column <= row) store_pair(m.row(row) + column, own[e], own[e + 1]);
        }
      }
    });
  });
  return excess;
}

// Applies the panel whose first step is `step`. For an inverse, the rows and columns that it closed are cleared first.
// Returns whether this thread has met a final entry that cannot be stored.
template <class Arrays, class T = typename Arrays::Scalar>
FDET_DEVICE bool flush_panel(const Group &group, Share share, const fdet_skew_work &work, int step, int extent,
                             const Arrays &m) {
  const Seat seat(group);
  const int pending = lesser(work.depth, m.n - 2 * step);
  const bool inverting = work.job.inverting, last = pending == m.n - 2 * step;
  bool overflowed = false;
  for_blocks(group, share, extent, [&](int top, int left) {
    const int j = left + seat.column(0), tiles = top < extent ? (top + tile_rows - left) / tile_columns : 0;
    const int rows[2] = {top + seat.row(0), top + seat.row(2)};
    Tile<T> sums[block_tiles] = {};
    // Calls visit(the address, the row, the column, one entry, the next) for this thread's pairs in the triangle.
    const auto for_pairs = [&](auto visit) {
      FDET_UNROLL
      for (int tier = 0; tier < 2; tier++) {
        const int end = rows[tier] < extent ? rows[tier] : 0;
        T *const at = m.row(end) + j;
        FDET_UNROLL
        for (int t = 0; t < block_tiles; t++) {
          const int along = t * tile_columns;
          if (j + along < end) visit(at + along, end, j + along, sums[t].entry[2 * tier], sums[t].entry[2 * tier + 1]);
        }
      }
    };
    for_pairs([&](const T *at, int /*row*/, int /*column*/, T &x, T &y) {
      const Pair<T> pair = load_pair(at);
      x = pair.first;
      y = pair.second;
    });
    if (inverting) {
      for_pairs([&](const T * /*at*/, int row, int column, T &x, T &y) {
        const Pair<int32_t> marks = load_pair(m.marks + column);
        x = choose(greater(m.marks[row], marks.first) > step, T{}, x);
        y = choose(greater(m.marks[row], marks.second) > step, T{}, y);
      });
    }
    FDET_NO_UNROLL
    for (int d = 0; d < pending; d += depth) {
      const int i = tiles ? rows[0] : 0;
      const Pair<T> upper = m.factors(m.pending(d + seat.column(0), i));
      const Pair<T> lower = m.factors(m.pending(d + seat.column(0), i + 8));
      const Factor<T> factor(group, Tile<T>{{upper.second, -upper.first, lower.second, -lower.first}});
      FDET_UNROLL
      for (int t = 0; t < block_tiles; t++) {
        if (t >= tiles) continue;
        if constexpr (Arrays::staged)
          factor.times(group, m.pending(d, left + t * tile_columns), m.length, sums[t]);
        else
          factor.times_transposed(group, m.pending(d, left + t * tile_columns), m.length, sums[t]);
      }
    }
    for_pairs([&](T *at, int /*row*/, int /*column*/, T x, T y) { store_pair(at, x, y); });
    if (!last) return;
    for_pairs([&](const T * /*at*/, int row, int column, T x, T y) {
      overflowed |= !can_store(work.job.a.type, x) || (column + 1 < row && !can_store(work.job.a.type, y));
    });
  });
  return overflowed;
}

template <class Arrays, class T = typename Arrays::Scalar>
FDET_DEVICE void write_inverse(const Group &group, Share share, const fdet_batch &view, int64_t w, Fate fate,
                               const Arrays &m) {
  const Seat seat(group);
  with_storage<T>(view.type, [&](auto tag) {
    using Stored = typename decltype(tag)::Type;
    const Matrix<Stored> out(view, w);
    for_blocks(group, share, m.n, [&](int top, int left) {
      // A store covers four consecutive columns, and eight consecutive rows of the mirror image.
      const int j = left + seat.column(0) / 2;
      FDET_NO_UNROLL
      for (int i = top + seat.row(0); i < lesser(top + tile_rows, m.n); i += 8) {
        const Matrix<Stored> below = out.from(i, j), above = out.transposed().from(i, j);
        const T *const row = m.row(i) + j;
        T values[2 * block_tiles];
        FDET_UNROLL
        for (int e = 0; e < 2 * block_tiles; e++) values[e] = j + 4 * e < i ? row[4 * e] : T{};
        FDET_UNROLL
        for (int e = 0; e < 2 * block_tiles; e++) {
          const Stored x = convert<Stored>(choose(fate == spoiled, not_a_number<T>(), values[e]));
          if (j + 4 * e <= i) below.set(0, 4 * e, x);
          if (j + 4 * e < i) above.set(0, 4 * e, -x);
        }
      }
    });
  });
}

} // namespace fdet::skew
