// A *slab* is all the rows of some columns of a matrix, held by one group as tiles. The multipliers of an elimination
// stream past it, 8 steps at a time.
#pragma once

#include "gpu/lu/tiled_steps.hpp"
#include "gpu/primitives/copies.hpp"

namespace fdet {

// At most `height` rows, `stack` of them to a thread, which has this many registers. The last two count the tiles
// across while pivots are found, and otherwise: the most that leave the loop over the steps without spills.
struct SlabShape {
  int height, stack, registers, with_pivots, without;
};

// Taller slabs would be too narrow to beat matrix products.
template <class T>
inline constexpr SlabShape slab_shapes[4] = {
    {256, 1, 128, 4, 5}, {384, 1, 168, 7, 8}, {512, 2, 248, 6, 6}, {768, 2, 168, 3, 4}};
template <>
inline constexpr SlabShape slab_shapes<float>[4] = {
    {256, 1, 128, 7, 8}, {384, 1, 168, 12, 12}, {512, 2, 248, 11, 11}, {768, 2, 168, 6, 6}};
template <>
inline constexpr SlabShape slab_shapes<Complex<float>>[3] = {
    {256, 1, 128, 3, 3}, {384, 1, 168, 5, 6}, {512, 2, 248, 5, 5}};
template <> inline constexpr SlabShape slab_shapes<Complex<double>>[2] = {{256, 1, 248, 4, 5}, {384, 1, 168, 2, 3}};

template <class T, int Size, bool Pivoting> class Slab {
  static constexpr SlabShape shape = slab_shapes<T>[Size];

public:
  static constexpr int height = shape.height, stack = shape.stack, threads = height / stack,
                       registers = shape.registers;
  static constexpr int tiles = Pivoting ? shape.with_pivots : shape.without, span = tiles * tile_columns;
  static constexpr int solvers = (tiles + 1) / 2, leading = solvers * tile_rows + pad_across<T>, ahead = 2;

  // The first three are for alternate panels.
  struct Shared {
    Pair<T> multipliers[ahead][height][depth / 2];
    alignas(16) T inverses[ahead][depth][depth], top[ahead][depth][leading];
    Pivots<T> pivots;
    alignas(16) int by_row[height];
    typename GroupCrew<threads>::Board board;
  };

protected:
  FDET_DEVICE Slab(const Group &whole, const fdet_blocked &given, int64_t index)
      : group(whole), blocked(given), job(given.job), shared(*static_cast<Shared *>(whole.scratch())), seat(whole),
        item(index), rows(static_cast<int>(job.a.rows)), steps(static_cast<int>(job.a.columns)),
        top_row(whole.thread() / team_threads * team_threads * stack),
        stored(static_cast<T *>(given.multipliers.data) + index * given.multipliers.stride) {}

  // A thread has entries in 4 * stack rows, two to a tile.
  static constexpr int tiers = 4 * stack;
  FDET_DEVICE int row(int tier) const { return top_row + tier * tile_rows / 2 + seat.row(0); }

  // A number for each row, in such an order that a thread reads those of its tiers together.
  FDET_DEVICE int &of_row(int i) const { return shared.by_row[i / 32 * 32 + i % 8 * 4 + i / 8 % 4]; }
  FDET_DEVICE int of_tier(int tier) const {
    return reinterpret_cast<const Packet<int> *>(shared.by_row)[top_row / 4 + tier / 4 * 8 + seat.row(0)]
        .item[tier % 4];
  }

  static FDET_DEVICE unsigned turn(unsigned first) { return first / depth % ahead; }

  // The columns are shuffled, so that neither tiles nor whole rows meet bank conflicts.
  FDET_DEVICE Pair<T> &pair_at(int first, unsigned i, unsigned c) const {
    return shared.multipliers[turn(first)][i][c / 2 ^ i / 2 % (depth / 2)];
  }
  FDET_DEVICE Pair<T> &own_pair(int first, int tier) const {
    return (&pair_at(first, row(0), seat.column(0)))[tier * tile_rows / 2 * (depth / 2)];
  }

  // In the workspace, a panel is its triangle's inverse and then its rows.
  FDET_DEVICE T *stored_inverse(int first) const {
    return stored + static_cast<unsigned>(first * static_cast<int>(blocked.multipliers.row_stride));
  }
  FDET_DEVICE Pair<T> *stored_pair(int first, unsigned i) const {
    return reinterpret_cast<Pair<T> *>(stored_inverse(first) + depth * depth + seat.column(0)) +
           uint64_t{i} * (depth / 2);
  }

  // For a determinant, a row that has been a pivot row may hold anything.
  FDET_DEVICE bool matters(int first, int tier) const {
    return !Pivoting || job.goal != FDET_GOAL_DETERMINANT || of_tier(tier) < 0 || of_tier(tier) >= first + depth;
  }

  // Applies the steps from `start` to before `end`. A thread fetches the multipliers that it uses itself, from
  // source(first, tier), and rank_of(tier) gives its rows' ranks.
  template <class Source, class Rank> FDET_DEVICE void stream(int start, int end, Source source, Rank rank_of) {
    const auto fetch = [&](int first) {
      if (first < end) {
        const Pair<T> *from[tiers];
        FDET_UNROLL
        for (int tier = 0; tier < tiers; tier++) from[tier] = &source(first, tier);
        FDET_UNROLL
        for (int tier = 0; tier < tiers; tier++)
          if (matters(first, tier)) copy_soon(group, own_pair(first, tier), from[tier]);
        if (const int i = group.threads() - 1 - group.thread(); i < depth * depth / Packet<T>::size)
          copy_soon(group, packets_of(shared.inverses[turn(first)][0])[i], packets_of(stored_inverse(first)) + i);
      }
      close_copies(group);
    };
    FDET_UNROLL
    for (int k = 0; k < ahead; k++) fetch(start + k * depth);
    FDET_NO_UNROLL
    for (int first = start; first < end; first += depth) {
      share_pivot_rows(first, rank_of);
      await_copies<ahead - 1>(group);
      apply(first, ~0U);
      fetch(first + ahead * depth);
    }
  }

  template <class Rank> FDET_DEVICE void share_pivot_rows(int first, Rank rank_of) const {
    unsigned step[tiers];
    FDET_UNROLL
    for (int tier = 0; tier < tiers; tier++) step[tier] = static_cast<unsigned>(rank_of(tier)) - first;
    T *const top = shared.top[turn(first)][0] + seat.column(0);
    FDET_UNROLL
    for (int tier = 0; tier < tiers; tier++) {
      if (step[tier] >= depth) continue;
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        const T *const entries = held[tier / 2][j].entry + tier % 2 * 2;
        store_pair(top + step[tier] * leading + j * tile_columns, entries[0], entries[1]);
      }
    }
  }

  FDET_DEVICE Factor<T> multipliers(int first, int level) const {
    const Pair<T> upper = own_pair(first, 2 * level), lower = own_pair(first, 2 * level + 1);
    return {group, {{upper.first, upper.second, lower.first, lower.second}}};
  }

  // Applies the panel at `first`, whose pivot rows have been shared, to the tiles that are the bits of `live`.
  FDET_DEVICE void apply(int first, unsigned live) {
    T *const top = shared.top[turn(first)][0];
    group.barrier();
    FDET_NO_UNROLL
    for (int team = group.thread() / team_threads; team < solvers; team += group.threads() / team_threads)
      substitute(group, top + team * tile_rows, leading, shared.inverses[turn(first)][0], depth, steps - first,
                 tile_rows);
    group.barrier();
    constexpr int together = sizeof(T) > 4 && !on_tensor_cores<T> ? 1 : 2;
    FDET_UNROLL
    for (int level = 0; level < 2 * stack; level += together) {
      const Factor<T> upper = multipliers(first, level), lower = multipliers(first, level + together - 1);
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        if (!(live >> j & 1)) continue;
        upper.times(group, top + j * tile_columns, leading, held[level][j]);
        if (together > 1) lower.times(group, top + j * tile_columns, leading, held[level + 1][j]);
      }
    }
  }

  const Group &group;
  const fdet_blocked &blocked;
  const fdet_elimination &job;
  Shared &shared;
  const Seat seat;
  const int64_t item;
  const int rows, steps, top_row;
  T *const stored;
  Tile<T> held[2 * stack][tiles];
};

} // namespace fdet
