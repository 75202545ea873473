// Inversion by one group of a matrix of any size: for the rare one that single precision leaves in doubt. The tuned
// kernels cannot serve, since only the device knows whether to launch them.
//
// It is Gauss-Jordan elimination in place, by columns, and rows never move. A panel's steps reach its own columns at
// once, which leaves there what all of them do to any other column. Those then take one product.
#pragma once

#include "gpu/lu/pivoting.hpp"
#include "gpu/lu/singular/launches.h"
#include "gpu/primitives/tile.hpp"

namespace fdet {

template <class Wide> class SecondTry {
public:
  using Crew = GroupCrew<FDET_REVIEW_THREADS>;
  static constexpr int widest_panel = !whole_on_tensor_cores<Wide> ? depth : is_complex<Wide> ? 2 * depth : 4 * depth;

  struct Shared {
    Wide top[widest_panel];
    int flips[FDET_REVIEW_THREADS / width];
  };

  // `spare` is the scratch memory that the review asked for, and `room` is null if that holds the whole matrix.
  FDET_DEVICE SecondTry(const Group &whole, const Crew &all, Shared &memory, char *spare, char *room, int order,
                        int staged_columns)
      : group(whole), crew(all), shared(memory), n(order), side(static_cast<int>(fdet_room_side(order))),
        leading(static_cast<int>(fdet_room_leading(order))),
        panel_columns(staged_columns > 0 ? lesser(staged_columns, widest_panel) : widest_panel),
        entries(reinterpret_cast<Wide *>(room ? room : spare)),
        staged(room && staged_columns > 0 ? reinterpret_cast<Wide *>(spare) : nullptr),
        ranks(reinterpret_cast<int *>(staged ? staged + staged_columns * leading : column(side))), rows(ranks + n) {}

  // Stops at a zero pivot.
  template <class T> FDET_DEVICE Determinant<Wide> eliminate(const Matrix<T> &a) const {
    each(
        side, side, [&](int i, int j) { return convert<Wide>(a.get_within(i, j, n, n)); },
        [&](int i, int j, Wide entry) { column(j)[i] = entry; });
    for (int i = group.thread(); i < n; i += group.threads()) ranks[i] = -1;
    Determinant<Wide> determinant;
    int flips = 0;
    for (int first = 0; first < n; first += panel_columns) {
      const int count = lesser(panel_columns, n - first), whole = (count + depth - 1) / depth * depth;
      Wide *const panel = staged ? staged : column(first);
      group.barrier();
      if (staged) copy_columns(staged, column(first), whole);
      for (int c = 0; c < count; c++) {
        const int row = find_pivot(panel + c * leading);
        if (group.thread() < whole) shared.top[group.thread()] = panel[group.thread() * leading + row];
        group.barrier();
        const Wide pivot = shared.top[c];
        determinant.take(pivot, first + c);
        if (is_zero(pivot)) return determinant;
        flips += take_step(panel, whole, c, row, first + c);
      }
      group.barrier();
      apply_panel(panel, first, count);
      group.barrier();
      if (staged) copy_columns(column(first), staged, whole);
    }
    determinant.take(make<Wide>(1), 0, sum_is_odd(flips));
    return determinant;
  }

  // Returns whether the inverse fits its type. If not, it is all NaN.
  template <class T> FDET_DEVICE bool write(const Matrix<T> &out) const {
    const auto entry = [&](int i, int j) { return convert<T>(column(j)[i]); };
    bool overflowed = false;
    each(n, n, entry, [&](int i, int j, T value) {
      overflowed |= !is_finite(value);
      out.set(ranks[i], rows[j], value);
    });
    overflowed = group.barrier_any(overflowed);
    if (overflowed) each(n, n, entry, [&](int i, int j, T) { out.set(i, j, not_a_number<T>()); });
    group.barrier();
    return !overflowed;
  }

private:
  FDET_DEVICE Wide *column(int j) const { return entries + int64_t{j} * leading; }

  // Calls use(i, j, read(i, j)) for a block, with several reads under way.
  template <class Read, class Use> FDET_DEVICE void each(int height, int columns, Read read, Use use) const {
    constexpr int together = 4;
    for (int left = group.thread() / width * together; left < columns; left += group.threads() / width * together) {
      for (int i = group.thread() % width; i < height; i += width) {
        decltype(read(0, 0)) values[together];
        FDET_UNROLL
        for (int u = 0; u < together; u++) values[u] = read(i, lesser(left + u, columns - 1));
        FDET_UNROLL
        for (int u = 0; u < together; u++)
          if (left + u < columns) use(i, left + u, values[u]);
      }
    }
  }

  FDET_DEVICE void copy_columns(Wide *to, const Wide *from, int count) const {
    each(
        side, count, [&](int i, int j) { return from[j * leading + i]; },
        [&](int i, int j, Wide entry) { to[j * leading + i] = entry; });
    group.barrier();
  }

  // Each waiting row bids the leading bits of its entry, and then its number.
  FDET_DEVICE int find_pivot(const Wide *entries_of_step) const {
    constexpr uint32_t numbers = FDET_MAX_ORDER - 1;
    uint32_t best = 0;
    for (int i = group.thread(); i < n; i += group.threads())
      if (ranks[i] < 0) best = greater(best, (leading_bits(magnitude(entries_of_step[i])) << 1 & ~numbers) | i);
    return static_cast<int>(crew.max(best) & numbers);
  }

  // Takes step k, on column c of the panel. A thread has the rows that it bid for, and counts the waiting ones above
  // the pivot row.
  FDET_DEVICE int take_step(Wide *panel, int count, int c, int row, int k) const {
    const Wide inverse = Divisor<Wide>::of(shared.top[c]).reciprocal();
    int above = 0;
    for (int i = group.thread(); i < n; i += group.threads()) {
      const Wide weight = choose(i == row, inverse, -panel[c * leading + i] * inverse);
      for (int left = 0; left < count; left += depth) {
        Wide own[depth];
        FDET_UNROLL
        for (int u = 0; u < depth; u++)
          own[u] =
              multiply_add(weight, shared.top[left + u], choose(i == row, Wide{}, panel[(left + u) * leading + i]));
        FDET_UNROLL
        for (int u = 0; u < depth; u++) panel[(left + u) * leading + i] = own[u];
      }
      panel[c * leading + i] = weight;
      above += i < row && ranks[i] < 0;
      if (i != row) continue;
      ranks[i] = k;
      rows[k] = i;
    }
    return above;
  }

  // A team takes 16 columns. Its tiles are transposed, so that their part of the pivot rows is the left factor.
  FDET_DEVICE void apply_panel(const Wide *panel, int first, int count) const {
    constexpr int factors = widest_panel / depth, together = tile_rows / tile_columns;
    const Seat seat(group);
    const int team = group.thread() / team_threads, teams = group.threads() / team_threads;
    const int first_team = group.thread() / width * width / team_threads; // of the sub-group, whose lanes loop alike
    for (int left = first_team * tile_rows; left < n; left += teams * tile_rows) {
      Wide *own[2];
      bool changes[2];
      FDET_UNROLL
      for (int half = 0; half < 2; half++) {
        const int j = left + (team - first_team) * tile_rows + seat.row(2 * half);
        changes[half] = j < n && (j < first || j >= first + count);
        own[half] = column(lesser(j, n - 1));
      }
      Factor<Wide> tops[factors];
      FDET_UNROLL
      for (int f = 0; f < factors; f++) {
        Tile<Wide> top = {};
        FDET_UNROLL
        for (int e = 0; e < 4; e++)
          if (const int c = f * depth + seat.column(e); c < count && changes[e / 2])
            top.entry[e] = own[e / 2][rows[first + c]];
        tops[f] = {group, top};
      }
      group.sub_barrier();
      for (int top = 0; top < side; top += together * tile_columns) {
        Tile<Wide> tiles[together] = {};
        FDET_UNROLL
        for (int at = 0; at < 4 * together; at++) {
          const int i = top + at / 4 * tile_columns + seat.column(at % 4);
          const bool was_pivot = static_cast<unsigned>(ranks[lesser(i, n - 1)] - first) < static_cast<unsigned>(count);
          if (changes[at % 4 / 2]) tiles[at / 4].entry[at % 4] = choose(was_pivot, Wide{}, own[at % 4 / 2][i]);
        }
        FDET_UNROLL
        for (int at = 0; at < factors * together; at++) {
          const int f = at / together, u = at % together;
          if (f * depth < count)
            tops[f].times(group, panel + f * depth * leading + top + u * tile_columns, leading, tiles[u]);
        }
        FDET_UNROLL
        for (int at = 0; at < 2 * together; at++) {
          const Wide(&pair)[4] = tiles[at / 2].entry;
          if (changes[at % 2])
            store_pair(own[at % 2] + top + at / 2 * tile_columns + seat.column(0), pair[at % 2 * 2],
                       pair[at % 2 * 2 + 1]);
        }
      }
    }
  }

  FDET_DEVICE bool sum_is_odd(int flips) const {
    flips = sum_over(group, flips, width);
    if (group.thread() % width == 0) shared.flips[group.thread() / width] = flips;
    group.barrier();
    flips = 0;
    for (int k = 0; k < group.threads() / width; k++) flips += shared.flips[k];
    return flips % 2 != 0;
  }

  const Group &group;
  const Crew &crew;
  Shared &shared;
  const int n, side, leading, panel_columns;
  Wide *const entries, *const staged;
  int *const ranks, *const rows; // a row's step, or -1; a step's row
};

} // namespace fdet
