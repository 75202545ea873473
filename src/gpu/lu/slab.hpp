// A *slab* is all the rows of some columns of a matrix, held by one group as tiles. The multipliers of an elimination
// stream past it, 8 steps at a time.
#pragma once

#include "gpu/lu/split.hpp"
#include "gpu/lu/tiled_steps.hpp"
#include "gpu/primitives/copies.hpp"

#ifdef FDET_PORT_COPIES
namespace fdet {

// A thread has `stack` rows and this many registers, which hold so many tiles across: the most that leave the loop over
// the steps without spills.
struct SlabShape {
  int stack, registers, tiles;
};
struct SlabShapes {
  int height;
  SlabShape with_pivots, without;
};

// Taller slabs would be too narrow to beat matrix products.
template <class T>
inline constexpr SlabShapes slab_shapes[4] = {{256, {2, 248, 6}, {2, 248, 6}},
                                              {384, {1, 168, 6}, {1, 168, 7}},
                                              {512, {2, 248, 6}, {2, 248, 6}},
                                              {768, {2, 168, 3}, {2, 168, 3}}};
template <>
inline constexpr SlabShapes slab_shapes<float>[4] = {{256, {2, 128, 4}, {1, 128, 8}},
                                                     {384, {2, 168, 6}, {1, 168, 12}},
                                                     {512, {2, 248, 10}, {2, 248, 11}},
                                                     {768, {2, 168, 6}, {2, 168, 6}}};
template <>
inline constexpr SlabShapes slab_shapes<Complex<float>>[3] = {
    {256, {1, 128, 3}, {1, 128, 3}}, {384, {1, 168, 5}, {1, 168, 5}}, {512, {2, 248, 5}, {2, 248, 5}}};
template <>
inline constexpr SlabShapes slab_shapes<Complex<double>>[2] = {{256, {1, 248, 4}, {1, 248, 5}},
                                                               {384, {1, 168, 3}, {1, 168, 3}}};

template <class T, int Size, bool Pivoting> class Slab {
  static constexpr SlabShape shape = Pivoting ? slab_shapes<T>[Size].with_pivots : slab_shapes<T>[Size].without;

public:
  static constexpr int height = slab_shapes<T>[Size].height, stack = shape.stack, threads = height / stack,
                       registers = shape.registers;
  static constexpr int tiles = shape.tiles, span = tiles * tile_columns;
  static constexpr int solvers = (tiles + 1) / 2, leading = solvers * tile_rows + pad_across<RealOf<T>>, ahead = 2;
  static constexpr int parts = is_complex<T> ? 2 : 1, size = Packet<T>::size, row_packets = depth / size;

  // The first two are for panels in turn. The pivot rows' parts lie apart, as they do in the registers of a product.
  struct Shared {
    Packet<T> multipliers[ahead][height][row_packets];
    alignas(16) T inverses[ahead][depth][depth];
    alignas(16) RealOf<T> top[parts][depth][leading];
    ReadyFactor<T> solved[2 * solvers];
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

  // The packets of a row are shuffled, so that neither tiles nor whole rows meet bank conflicts.
  FDET_DEVICE Packet<T> &packet_at(int first, unsigned i, unsigned p) const {
    return shared.multipliers[turn(first)][i][p ^ i / (8 / row_packets) % row_packets];
  }
  FDET_DEVICE T &entry_at(int first, unsigned i, unsigned c) const {
    return packet_at(first, i, c / size).item[c % size];
  }
  FDET_DEVICE T &own_entry(int first, int tier, int e) const {
    return (&entry_at(first, row(0), seat.column(e)))[tier * tile_rows / 2 * depth];
  }
  FDET_DEVICE Pair<T> own_pair(int first, int tier) const {
    return size > 1 ? load_pair(&own_entry(first, tier, 0))
                    : Pair<T>{own_entry(first, tier, 0), own_entry(first, tier, 1)};
  }
  FDET_DEVICE void set_own_pair(int first, int tier, T left, T right) const {
    if constexpr (size > 1) return store_pair(&own_entry(first, tier, 0), left, right);
    own_entry(first, tier, 0) = left;
    own_entry(first, tier, 1) = right;
  }

  // In the workspace, a panel is its triangle's inverse and then its rows.
  FDET_DEVICE T *stored_inverse(int first) const {
    return stored + static_cast<unsigned>(first * static_cast<int>(blocked.multipliers.row_stride));
  }

  FDET_DEVICE Packet<T> *own_packets(int first) const {
    const int lane = group.thread() % team_threads;
    return packets_of(stored_inverse(first)) +
           (depth * row_packets + (Pivoting ? top_row * row_packets + lane : lane % row_packets));
  }

  // A team moves the multipliers of its own rows, by calling move(in scratch memory, in the workspace). For a
  // determinant, a row that has been a pivot row may hold anything.
  template <class Move> FDET_DEVICE void each_packet(int first, Packet<T> *own, Move move) const {
    constexpr int together = team_threads / row_packets, moves = stack * row_packets;
    const int lane = group.thread() % team_threads, i = top_row + lane / row_packets, p = lane % row_packets;
    [[maybe_unused]] const unsigned least = job.goal == FDET_GOAL_DETERMINANT ? first + depth : 0;
    unsigned numbers[moves];
    FDET_UNROLL
    for (int k = 0; k < moves; k++) numbers[k] = of_row(i + k * together);
    FDET_UNROLL
    for (int k = 0; k < moves; k++) {
      Packet<T> &near = (&packet_at(first, i + k * together % 8, p))[k * together / 8 * 8 * row_packets];
      if constexpr (Pivoting) {
        if (numbers[k] >= least) move(near, own[k * team_threads]);
      } else {
        move(near, own[uint64_t{numbers[k]} * row_packets]);
      }
    }
  }

  FDET_DEVICE void fetch_inverse(int first) const {
    FDET_NO_UNROLL
    for (int i = group.thread() % team_threads; i < depth * row_packets; i += team_threads)
      copy_soon(group, packets_of(shared.inverses[turn(first)][0])[i], packets_of(stored_inverse(first)) + i);
  }

  // Applies the steps from `start` to before `end`. A slab of the identity's columns from `start` on has zeros in the
  // pivot rows of each tile until that tile's own steps.
  FDET_DEVICE void stream(int start, int end) {
    Packet<T> *coming = own_packets(start);
    const auto fetch = [&](int first) {
      if (first < end) {
        each_packet(first, coming, [&](Packet<T> &near, const Packet<T> &far) { copy_soon(group, near, &far); });
        if (group.thread() >= group.threads() - team_threads) fetch_inverse(first);
      }
      close_copies(group);
      coming += static_cast<unsigned>(blocked.multipliers.row_stride) * row_packets;
    };
    FDET_NO_UNROLL
    for (int k = 0; k < ahead; k++) fetch(start + k * depth);
    const auto take = [&](int first, unsigned live) {
      share_pivot_rows(first);
      await_copies<ahead - 1>(group);
      apply(first, live);
      team_barrier(group);
      fetch(first + ahead * depth);
    };
    int first = start;
    if constexpr (!Pivoting) {
      FDET_NO_UNROLL
      for (unsigned live = 1; first < lesser(start + span - depth, end); first += depth, live = 2 * live + 1)
        take(first, live);
    }
    FDET_NO_UNROLL
    for (; first < end; first += depth) take(first, ~0U);
  }

  // Without pivoting, the rows are in their final order.
  FDET_DEVICE void share_pivot_rows(int first) const {
    unsigned step[tiers], least = depth;
    FDET_UNROLL
    for (int tier = 0; tier < tiers; tier++) {
      step[tier] = static_cast<unsigned>(Pivoting ? of_tier(tier) : row(tier)) - first;
      least = lesser(least, step[tier]);
    }
    if (Pivoting ? least == depth : static_cast<unsigned>(first - top_row) >= stack * team_threads) return;
    FDET_UNROLL
    for (int tier = 0; tier < tiers; tier++) {
      if (step[tier] >= depth) continue;
      FDET_UNROLL
      for (int at = 0; at < parts * tiles; at++) {
        const int j = at / parts, part = at % parts;
        const T *const entries = held[tier / 2][j].entry + tier % 2 * 2;
        store_pair(&shared.top[part][step[tier]][j * tile_columns + seat.column(0)], part_of(entries[0], part),
                   part_of(entries[1], part));
      }
    }
  }

  // A team multiplies 16 columns of the pivot rows by the triangle's inverse, transposed, which leaves each thread
  // with its own entries of two right factors.
  FDET_DEVICE void solve(int first, int team) const {
    Tile<T> given, solved{};
    FDET_UNROLL
    for (int e = 0; e < 4; e++) {
      const int k = seat.column(e), j = team * tile_rows + seat.row(e);
      given.entry[e] = choose(k < steps - first, make<T>(shared.top[0][k][j], shared.top[parts - 1][k][j]), T{});
    }
    Factor<T>(group, given).times_transposed(group, shared.inverses[turn(first)][0], depth, solved);
    shared.solved[2 * team].set(group, solved.entry[0], solved.entry[1]);
    shared.solved[2 * team + 1].set(group, solved.entry[2], solved.entry[3]);
  }

  FDET_DEVICE Multipliers<T> multipliers(int first, int level) const {
    const Pair<T> upper = own_pair(first, 2 * level), lower = own_pair(first, 2 * level + 1);
    return {group, {{upper.first, upper.second, lower.first, lower.second}}};
  }

  // Applies the panel at `first`, whose pivot rows have been shared, to the tiles that are the bits of `live`.
  FDET_DEVICE void apply(int first, unsigned live) {
    group.barrier();
    FDET_NO_UNROLL
    for (int team = group.thread() / team_threads; team < solvers; team += group.threads() / team_threads)
      solve(first, team);
    group.barrier();
    constexpr int together = is_complex<T> ? 1 : 2;
    FDET_UNROLL
    for (int level = 0; level < 2 * stack; level += together) {
      const Multipliers<T> upper = multipliers(first, level), lower = multipliers(first, level + together - 1);
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        if (!(live >> j & 1)) continue;
        upper.times(group, shared.solved[j], held[level][j]);
        if (together > 1) lower.times(group, shared.solved[j], held[level + 1][j]);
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
#endif
