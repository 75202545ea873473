// What the kernels share that keep a whole matrix on one processor, 16 rows to a team: its storage, and their sizes.
#pragma once

#include "gpu/primitives/tile.hpp"

namespace fdet {

#ifdef FDET_PORT_SCRATCH_TILES
constexpr bool scratch_holds_tiles = true;
#else
constexpr bool scratch_holds_tiles = false;
#endif

// Up to this order, a matrix takes at most 128 registers of each thread. Beyond it, scratch memory must help.
// With AMD's sub-groups of 64, 8-byte types would spill past 96.
constexpr int most_in_registers(int64_t scalar_bytes) {
  return scalar_bytes > 8 ? 64 : scalar_bytes > 4 && port::widest > team_threads ? 96 : 128;
}
template <class T> constexpr int order_in_registers = most_in_registers(sizeof(T));

// A group is made of whole sub-groups. At small orders a step of 16 would double the work, so where the sizes are tuned
// there are kernels whose last team has 8 rows.
template <class T> constexpr int next_order(int order) {
  if (scratch_holds_tiles && order < 48) return order + tile_columns;
  return order + (order < (sizeof(T) > 8 ? 96 : 128) && port::widest <= team_threads ? tile_rows : 2 * tile_rows);
}
constexpr int least_order = scratch_holds_tiles ? 24 : 32;
template <class T> constexpr int previous_order(int order) {
  int previous = 0;
  for (int each = least_order; each < order; each = next_order<T>(each)) previous = each;
  return previous;
}
constexpr int height_for(int order) { return (order + tile_rows - 1) / tile_rows * tile_rows; }

// How a kernel spends its registers. These kernels wait on latency, so as many groups as can should share a processor;
// up to a third of the tiles go to scratch memory for that. More do only if one group would not fit, or if a small
// one would be alone.
struct Budget {
  int registers, held, groups;

  // A processor has four schedulers with 512 registers a lane each, which it hands out in eights. A thread can have
  // 255, and gains nothing from fewer than 64. Nor does a processor from more than 12 groups.
  static constexpr int schedulers = 4, registers_to_a_lane = 512, step = 8, least = 64, most = 248, most_sharing = 12;
  static constexpr int small_threads = 160, usual_sharing = 4;

  // `beside` counts the registers that a thread needs beside its tiles, and `apart` those of any phase without them.
  static constexpr Budget of(int threads, int tiles, int tile_registers, int beside, int apart) {
    if (!scratch_holds_tiles) return {beside + tiles * tile_registers, tiles, usual_sharing};
    for (int groups = most_sharing;; groups--) {
      const int share = registers_to_a_lane / ((groups * threads / width + schedulers - 1) / schedulers) / step * step;
      const int registers = share < most ? share : most, room = (registers - beside) / tile_registers;
      const bool holds_enough = groups == 2 && threads <= small_threads ? 5 * room >= 2 * tiles : 3 * room >= 2 * tiles;
      if (groups == 1 || (registers >= least && registers >= apart && holds_enough))
        return {registers, room < tiles ? room : tiles, groups};
    }
  }
};

// A team's rows of an N x N matrix, `Stack` tiles high. Of each 16 rows, `Held` tiles are in registers and the others
// in scratch memory. An index is a constant once the loops are unrolled.
template <class T, int N, int Held, int Stack = 1> class Strip {
public:
  static constexpr int tiles = N / tile_columns, stack = Stack,
                       threads = height_for(N) / tile_rows / Stack * team_threads;
  // A *tier* is one of the two rows that a thread has in each tile of the stack. Those that cannot exist are not kept.
  static constexpr int tiers = Stack > 1 ? N / (tile_rows / 2) : 2;
  static constexpr bool holds_all = Held == tiles;
  using Room = Pairs<T, holds_all ? 1 : threads>[holds_all ? 1 : (tiles - Held) * tiers];

  FDET_DEVICE Strip(unsigned thread, Room &memory) : room(memory), own(holds_all ? 0 : thread % threads) {}
  FDET_DEVICE Strip(const Group &group, Room &memory) : Strip(group.thread(), memory) {}

  FDET_DEVICE Tile<T> get(int j, int level = 0) const {
    const Pair<T> upper = get_tier(j, 2 * level), lower = get_tier(j, 2 * level + 1);
    return {{upper.first, upper.second, lower.first, lower.second}};
  }

  FDET_DEVICE void set(int j, const Tile<T> &tile, int level = 0) {
    set_tier(j, 2 * level, {tile.entry[0], tile.entry[1]});
    set_tier(j, 2 * level + 1, {tile.entry[2], tile.entry[3]});
  }

  FDET_DEVICE Pair<T> get_tier(int j, int tier) const {
    if (tier >= tiers) return {};
    if (j < Held) return {held[tier / 2][j].entry[tier % 2 * 2], held[tier / 2][j].entry[tier % 2 * 2 + 1]};
    return room[(j - Held) * tiers + tier].get(own);
  }

  FDET_DEVICE void set_tier(int j, int tier, const Pair<T> &pair) {
    if (tier >= tiers) return;
    if (j < Held) {
      held[tier / 2][j].entry[tier % 2 * 2] = pair.first;
      held[tier / 2][j].entry[tier % 2 * 2 + 1] = pair.second;
    } else
      room[(j - Held) * tiers + tier].set(own, pair);
  }

  // Calls change(tier, entry) on each entry.
  template <class Change> FDET_DEVICE void each(Change change) {
    FDET_UNROLL
    for (int at = 0; at < Stack * tiles; at++) {
      Tile<T> tile = get(at / Stack, at % Stack);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) change(at % Stack * 2 + e / 2, tile.entry[e]);
      set(at / Stack, tile, at % Stack);
    }
  }

  // For a thread that has no tiles: shows the compiler that the registers were free until here.
  FDET_DEVICE void forget() {
    FDET_UNROLL
    for (int j = 0; j < Held; j++) held[0][j] = {};
  }

private:
  Room &room;
  const int own;
  Tile<T> held[Stack][Held];
};

// Returns work(Tag<Kernel<T, N>>) for the least N that holds `order`. A kernel names its `largest` N.
template <template <class, int> class Kernel, class T, int N = least_order, class Work>
auto by_order(int64_t order, Work work) {
  if constexpr (N < Kernel<T, N>::largest) {
    if (order > N) return by_order<Kernel, T, next_order<T>(N)>(order, work);
  }
  return work(Tag<Kernel<T, N>>());
}

template <template <class, int> class Kernel> bool fits(const fdet_limits &limits, fdet_type type, int64_t order) {
  return for_any_type(type, [&](auto scalar) {
    using T = decltype(scalar);
    return order <= Kernel<T, least_order>::largest && by_order<Kernel, T>(order, [&](auto tag) {
             using Sized = typename decltype(tag)::Type;
             return Sized::threads <= limits.threads && int64_t{sizeof(typename Sized::Shared)} <= limits.scratch_bytes;
           });
  });
}

// The scratch memory is one Kernel::Shared.
template <template <class, int> class Kernel, class Arguments>
fdet_status launch_resident(fdet_port *port, fdet_type type, int64_t order, int64_t groups,
                            const Arguments &arguments) {
  return by_type(port, type, [&](auto scalar) {
    return by_order<Kernel, typename decltype(scalar)::Type>(order, [&](auto tag) {
      using Sized = typename decltype(tag)::Type;
      return port::launch<Sized>(port, groups, Sized::threads, sizeof(typename Sized::Shared), arguments);
    });
  });
}

} // namespace fdet
