// A core's flush, by the whole group: table -= (table(:, P) * core) * table(H, :). The lines at H and P are erased, and
// unit vectors in their place in the two factors give their new entries.
//
// A product with an inverse is not backward stable, so the left factor is refined once against table(H, P). The flush
// is then as accurate as single pivots are, and the core's own errors end with it.
//
// The rows at H are first copied to the walker's panel v, as 8 x 8 blocks in the order in which they are used. A team
// then takes 16 rows, keeps their left factor in registers, and streams along them.
#pragma once

#include "gpu/lattice/core.hpp"

namespace fdet::lattice {

template <class T, int Capacity> class CoreFlush {
  static constexpr int layers = Capacity / depth, block_entries = depth * tile_columns;
  static constexpr int bunch = layers < 4 ? layers : is_complex<T> ? 2 : 4; // layers whose reads are under way at once
  static constexpr int tiles = is_complex<T> ? 1 : 2, span = tiles * tile_columns;
  static constexpr int ahead = 4; // spans that are on their way to the cache

public:
  FDET_DEVICE CoreFlush(const Group &whole, const LatticeWalker<T> &of, int block, CoreRoom<T, Capacity> &room)
      : group(whole), walker(of), plan(of.state.blocks[block]), core(room), erased(of.erased() + plan.first_mode),
        size(room.size) {}

  // Posts the largest entries of the two factors, at least 1, and empties the core. It ends with a barrier.
  FDET_DEVICE void run(Finds<T> &finds, uint8_t *places) const {
    FDET_NO_UNROLL
    for (int i = group.thread(); i < size; i += group.threads()) {
      const int filled = core.filled[i].mode, emptied = core.emptied[i].mode;
      const int16_t hole = walker.slots()[filled], particle = walker.slots()[emptied];
      erased[~hole] = erased[plan.rows + particle] = static_cast<uint8_t>(i + 1);
      walker.slots()[filled] = particle;
      walker.slots()[emptied] = hole;
      places[filled] = places[emptied] = 0;
    }
    group.barrier();
    const uint32_t row_size = copy_rows();
    group.barrier();
    uint32_t column_size = leading_bits(RealOf<T>{1});
    each_part(group, (plan.rows + tile_rows - 1) / tile_rows, 1, [&](int strip, int /*column*/, bool real) {
      column_size = greater(column_size, update(strip * tile_rows, real ? plan.rows : 0));
    });
    finds.post(group, column_size, row_size);
    group.barrier();
    FDET_NO_UNROLL
    for (int line = group.thread(); line < plan.rows + plan.columns; line += group.threads()) erased[line] = 0;
    if (group.thread() == 0) core.size = 0;
    group.barrier();
  }

private:
  static FDET_DEVICE T *block_of(T *panel, int tile, int layer) {
    return panel + (tile * layers + layer) * block_entries;
  }

  // Minus the identity stands at P, and minus the entries there go to the panel u. Zeros fill the last bunch.
  FDET_DEVICE uint32_t copy_rows() const {
    const int used = (size + bunch * depth - 1) / (bunch * depth) * bunch;
    uint32_t bits = leading_bits(RealOf<T>{1});
    FDET_NO_UNROLL
    for (int item = group.thread(); item < used * plan.columns; item += group.threads()) {
      const int layer = item / plan.columns, p = item - layer * plan.columns, i = erased[plan.rows + p] - 1;
      T entries[depth] = {};
      FDET_UNROLL
      for (int k = 0; k < depth; k++)
        if (layer * depth + k < size) entries[k] = walker.table[core.filled[layer * depth + k].offset + p];
      const auto store = [&](T *panel, int column, auto entry) {
        T *const to = block_of(panel, column / tile_columns, layer) + column % tile_columns * depth;
        FDET_UNROLL
        for (int k = 0; k < depth; k += 2) store_pair(to + k, entry(k), entry(k + 1));
      };
      if (i >= 0) store(walker.u, i, [&](int k) { return -entries[k]; });
      // Converting an integer that is -1 or 0 gave the wrong sign on SYCL's CPU device.
      store(walker.v, p,
            [&](int k) { return choose(i < 0, entries[k], choose(layer * depth + k == i, make<T>(-1), T{})); });
      FDET_UNROLL
      for (int k = 0; k < depth; k++) bits = greater(bits, size_key(entries[k]));
    }
    return bits;
  }

  // A thread's two rows: where they start, their places, and their lengths, which are 0 past the table.
  struct Rows {
    T *start[2];
    int place[2], length[2];
  };

  FDET_DEVICE uint32_t update(int top, int bottom) const {
    const Seat seat(group);
    Rows rows;
    FDET_UNROLL
    for (int tier = 0; tier < 2; tier++) {
      const int h = lesser(top + seat.row(2 * tier), plan.rows - 1);
      rows.start[tier] = walker.table + (plan.table_at + h * plan.leading);
      rows.place[tier] = erased[h];
      rows.length[tier] = top + seat.row(2 * tier) < bottom ? plan.columns : 0;
    }
    FDET_UNROLL
    for (int left = 0; left < ahead * span; left += span) prefetch(rows, left);
    Tile<T> factors[layers] = {};
    const uint32_t bits = find_factors(seat, rows, factors);
    if constexpr (on_tensor_cores<T>) {
      Factor<T> kept[layers];
      FDET_UNROLL
      for (int layer = 0; layer < layers; layer++) kept[layer] = ready(factors[layer]);
      stream(seat, rows, kept);
    } else {
      stream(seat, rows, factors);
    }
    return bits;
  }

  FDET_DEVICE void prefetch([[maybe_unused]] const Rows &rows, [[maybe_unused]] int left) const {
#ifdef FDET_PREFETCH
    const int p = left + group.thread() % 4 * span / 4;
    FDET_UNROLL
    for (int tier = 0; tier < 2; tier++)
      if (p < rows.length[tier]) FDET_PREFETCH(rows.start[tier] + p);
#endif
  }

  // The second pass takes the residual of the first. Returns the largest of this thread's entries.
  FDET_DEVICE uint32_t find_factors(const Seat &seat, const Rows &rows, Tile<T> (&factors)[layers]) const {
    FDET_NO_UNROLL
    for (int pass = 0; pass < 2; pass++) {
      FDET_NO_UNROLL
      for (int first = 0; first < size; first += bunch * depth) {
        Tile<T> parts[bunch];
        gather(seat, rows, first, parts);
        if (pass > 0) add_products(factors, block_of(walker.u, first / depth, 0), parts);
        FDET_UNROLL
        for (int part = 0; part < bunch; part++)
          if (first + part * depth < size) add_with_core(seat, first + part * depth, parts[part], factors);
      }
    }
    uint32_t bits = 0;
    FDET_UNROLL
    for (int e = 0; e < 4 * layers; e++)
      if (e / 4 * depth + seat.column(e % 4) < size) bits = greater(bits, size_key(factors[e / 4].entry[e % 4]));
    return bits;
  }

  FDET_DEVICE void gather(const Seat &seat, const Rows &rows, int first, Tile<T> (&parts)[bunch]) const {
    FDET_UNROLL
    for (int e = 0; e < 4 * bunch; e++) {
      const int i = first + e / 4 * depth + seat.column(e % 4), tier = e % 4 / 2;
      T &entry = parts[e / 4].entry[e % 4];
      entry = make<T>(rows.place[tier] == i + 1);
      if (i < size && rows.place[tier] == 0 && rows.length[tier] > 0) entry = rows.start[tier][core.emptied[i].offset];
    }
  }

  FDET_DEVICE void add_with_core(const Seat &seat, int first, Tile<T> part, Tile<T> (&factors)[layers]) const {
    FDET_UNROLL
    for (int e = 0; e < 4; e++) part.entry[e] = choose(first + seat.column(e) < size, part.entry[e], T{});
    const Factor<T> factor(group, part);
    FDET_UNROLL
    for (int layer = 0; layer < layers; layer++)
      if (layer * depth < size) factor.times(group, core.row(first) + layer * depth, core.stride, factors[layer]);
  }

  // Multiplies a left factor, as tiles or made ready, by the blocks of some tiles side by side.
  template <class Left, int Count>
  FDET_DEVICE void add_products(const Left (&factors)[layers], T *blocks, Tile<T> (&sums)[Count]) const {
    FDET_UNROLL
    for (int layer = 0; layer < layers; layer++) {
      if (layer % bunch == 0 && layer > 0 && layer * depth >= size) break;
      const Factor<T> factor = ready(factors[layer]);
      FDET_UNROLL
      for (int t = 0; t < Count; t++) factor.times_transposed(group, block_of(blocks, t, layer), depth, sums[t]);
    }
  }

  FDET_DEVICE Factor<T> ready(const Tile<T> &tile) const { return {group, tile}; }
  static FDET_DEVICE Factor<T> ready(const Factor<T> &factor) { return factor; }

  template <class Left>
  FDET_DEVICE void stream(const Seat &seat, const Rows &rows, const Left (&factors)[layers]) const {
    FDET_NO_UNROLL
    for (int left = 0; left < plan.columns; left += span) {
      prefetch(rows, left + ahead * span);
      const int p = left + seat.column(0);
      Pair<T> stale[tiles][2] = {};
      FDET_UNROLL
      for (int at = 0; at < 2 * tiles; at++) {
        const int column = p + at / 2 * tile_columns, tier = at % 2;
        if (column < rows.length[tier] && rows.place[tier] == 0)
          stale[at / 2][tier] = load_pair(rows.start[tier] + column);
      }
      Tile<T> sums[tiles] = {};
      add_products(factors, block_of(walker.v, left / tile_columns, 0), sums);
      FDET_UNROLL
      for (int t = 0; t < tiles; t++) {
        const int column = p + t * tile_columns;
        const bool first_gone = erased[plan.rows + lesser(column, plan.columns - 1)] != 0;
        const bool second_gone = erased[plan.rows + lesser(column + 1, plan.columns - 1)] != 0;
        FDET_UNROLL
        for (int tier = 0; tier < 2; tier++) {
          const T first = choose(first_gone, T{}, stale[t][tier].first) - sums[t].entry[2 * tier];
          const T second = choose(second_gone, T{}, stale[t][tier].second) - sums[t].entry[2 * tier + 1];
          if (column < rows.length[tier]) store_pair(rows.start[tier] + column, first, second);
        }
      }
    }
  }

  const Group &group;
  const LatticeWalker<T> &walker;
  const fdet_block_plan &plan;
  CoreRoom<T, Capacity> &core;
  uint8_t *const erased;
  const int size;
};

} // namespace fdet::lattice
