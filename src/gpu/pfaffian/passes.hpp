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
  // An inverse clears the rows and columns that close. In scratch memory their step does that.
  static constexpr bool flush_clears = Way != FDET_SKEW_RESIDENT;

  T *triangle; // what lies on and above the diagonal means nothing
  T *panel;    // u and v of each pending step, as rows
  T *pivots;
  int32_t *marks; // by row: the step that closed it, from 1; or 0
  int n, length;  // of a line of the panel

  FDET_DEVICE T *row(int i) const {
    return triangle + fdet_triangle_start(i, Way == FDET_SKEW_RESIDENT ? FDET_TRIANGLE_PADDING : 0);
  }

  // Of entry (i, j), or of its negative.
  FDET_DEVICE T *place(int i, int j) const { return row(greater(i, j)) + lesser(i, j); }

  FDET_DEVICE T *pending(int d, int i) const { return staged ? panel + (d * length + i) : panel + (i * length + d); }

  // Rows d and d + 1 of the panel, from where d is.
  FDET_DEVICE Pair<T> factors(const T *at) const { return staged ? Pair<T>{at[0], at[length]} : load_pair(at); }
  FDET_DEVICE Pair<T> factors_of(int step, int i) const { return factors(pending(2 * step, i)); }
  FDET_DEVICE void set_factors(int step, int i, const Pair<T> &pair) const {
    if constexpr (staged) {
      *pending(2 * step, i) = pair.first;
      *pending(2 * step + 1, i) = pair.second;
    } else {
      store_pair(pending(2 * step, i), pair.first, pair.second);
    }
  }

  // A flush takes whole tiles, so zeros follow the panel's last step.
  FDET_DEVICE void complete_tile(int steps, int i) const {
    FDET_NO_UNROLL
    for (int step = steps; 2 * step % depth; step++) set_factors(step, i, {});
  }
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
  const int team = width == team_threads ? sub_group_of(group) : group.thread() / team_threads;
  int band = 0;
  for (int block = share.group * teams + team;; block += share.groups * teams) {
    for (; block > band / 2 && band * tile_rows < extent; band++) block -= band / 2 + 1;
    const bool live = band * tile_rows < extent;
    if (width > team_threads ? group.sub_count(live) == 0 : !live) return;
    visit(band * tile_rows, live ? block * block_tiles * tile_columns : 0);
  }
}

// This thread's upper row of a block. Neighbours take rows that are four apart, which start in different banks.
FDET_DEVICE int upper_row(const Seat &seat) { return seat.row(0) / 2 + seat.row(0) % 2 * 4; }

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
        // Past the end, the last row and column stand in.
        const int i = top + upper_row(seat), j = first + seat.column(0);
        const auto down = [](int e) { return e / 2 % 2 * 8; };
        const auto along = [](int e) { return e / 4 * tile_columns + e % 2; };
        const auto row_of = [&](int e) { return lesser(i + down(e), m.n - 1); };
        const auto column_of = [&](int e) { return lesser(j + along(e), m.n - 1); };
        Stored stored[2][4 * together] = {};
        FDET_UNROLL
        for (int half = 0; half < 2; half++) {
          if (job.reading == (half ? FDET_READING_LOWER : FDET_READING_UPPER)) continue;
          FDET_UNROLL
          for (int e = 0; e < 4 * together; e++)
            stored[half][e] =
                (half ? a.transposed() : a).get(static_cast<uint32_t>(row_of(e)), static_cast<uint32_t>(column_of(e)));
        }
        T own[4 * together], mirror[4 * together];
        FDET_UNROLL
        for (int e = 0; e < 4 * together; e++) {
          own[e] = convert<T>(stored[0][e]);
          mirror[e] = convert<T>(stored[1][e]);
        }
        excess.fold(job.reading, own, mirror, [&](int e) { return row_of(e) - column_of(e); });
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

// Applies the panel whose first step is `step` to a block of so many tiles. The upper rows of one on the diagonal have
// no last tile. Returns whether this thread has met a final entry that cannot be stored.
template <int Tiles, class Arrays, class T = typename Arrays::Scalar>
FDET_DEVICE bool flush_block(const Group &group, const fdet_skew_work &work, int step, int extent, int top, int left,
                             const Arrays &m) {
  const Seat seat(group);
  const int pending = lesser(work.depth, m.n - 2 * step), i = top + upper_row(seat), j = left + seat.column(0);
  const bool exists[2] = {i < extent, i + 8 < extent}, whole = left + Tiles * tile_columns <= top;
  T *const rows[2] = {m.row(i) + j, m.row(i + 8) + j};
  Tile<T> sums[Tiles] = {};
  // Calls visit(the tier, the distance along its row, one entry, the next) for this thread's pairs.
  const auto for_pairs = [&](auto visit) {
    FDET_UNROLL
    for (int at = 0; at < 2 * Tiles; at++) {
      const int tier = at / Tiles, t = at % Tiles;
      visit(exists[tier] && (whole || at != Tiles - 1), tier, t * tile_columns, sums[t].entry[2 * tier],
            sums[t].entry[2 * tier + 1]);
    }
  };
  for_pairs([&](bool is_there, int tier, int along, T &x, T &y) {
    if (!is_there) return;
    const Pair<T> pair = load_pair(rows[tier] + along);
    x = pair.first;
    y = pair.second;
  });
  if (Arrays::flush_clears && work.job.inverting) {
    const int last = (m.n - 1) & ~1;
    for_pairs([&](bool /*is_there*/, int tier, int along, T &x, T &y) {
      const bool row_closed = m.marks[lesser(i + 8 * tier, m.n - 1)] > step;
      const Pair<int32_t> marks = load_pair(m.marks + lesser(j + along, last));
      x = choose(row_closed | (marks.first > step), T{}, x);
      y = choose(row_closed | (marks.second > step), T{}, y);
    });
  }
  const int own = top < extent ? i : 0;
  FDET_NO_UNROLL
  for (int d = 0; d < pending; d += depth) {
    const Pair<T> upper = m.factors(m.pending(d + seat.column(0), own));
    const Pair<T> lower = m.factors(m.pending(d + seat.column(0), own + 8));
    const Factor<T> factor(group, Tile<T>{{upper.second, -upper.first, lower.second, -lower.first}});
    FDET_UNROLL
    for (int t = 0; t < Tiles; t++) {
      if constexpr (Arrays::staged)
        factor.times(group, m.pending(d, left + t * tile_columns), m.length, sums[t]);
      else
        factor.times_transposed(group, m.pending(d, left + t * tile_columns), m.length, sums[t]);
    }
  }
  for_pairs([&](bool is_there, int tier, int along, T x, T y) {
    if (is_there) store_pair(rows[tier] + along, x, y);
  });
  bool overflowed = false;
  if (pending < m.n - 2 * step) return false;
  for_pairs([&](bool is_there, int tier, int along, T x, T y) {
    const int before = is_there ? i + 8 * tier - j - along : 0; // the diagonal
    overflowed |= (before > 0 && !can_store(work.job.a.type, x)) || (before > 1 && !can_store(work.job.a.type, y));
  });
  return overflowed;
}

// The same for the first `extent` rows.
template <class Arrays>
FDET_DEVICE bool flush_panel(const Group &group, Share share, const fdet_skew_work &work, int step, int extent,
                             const Arrays &m) {
  bool overflowed = false;
  for_blocks(group, share, extent, [&](int top, int left) {
    constexpr int half = block_tiles / 2;
    if constexpr (width > team_threads) { // teams that share a sub-group cannot branch apart
      FDET_NO_UNROLL
      for (int part = left; part < left + block_tiles * tile_columns; part += half * tile_columns)
        overflowed |=
            flush_block<half>(group, work, step, part > top ? 0 : extent, top, top < extent ? lesser(part, top) : 0, m);
    } else if (left < top) {
      overflowed |= flush_block<block_tiles>(group, work, step, extent, top, left, m);
    } else {
      overflowed |= flush_block<half>(group, work, step, extent, top, left, m);
    }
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
