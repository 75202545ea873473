// A block's hops since its last flush, kept without touching its tableau. They have filled the modes of some rows H of
// the table, and emptied those of as many columns P; a particle that moves on or back adds to neither. The *core* is
// the inverse of table(H, P), in scratch memory: its row i belongs to P[i], and its column j to H[j].
//
// A hop's ratio then takes 2k entries of the table and k^2 operations, whatever the size of the lattice. One sub-group
// does that work, with a row or a column of the core to each lane. Slots stay as they are until the flush.
#pragma once

#include "gpu/lattice/stepper.hpp"

namespace fdet::lattice {

// A hop as a core sees it. A mode's *place* is its position in H or P, from 1; or 0 if it has not changed.
struct CoreHop {
  Line from, to;
  int from_place, to_place, size;
};

// It is followed by as many rows of entries as the delay needs. Those past the size are finite, and only meet zeros.
template <class T, int Capacity> struct alignas(16) CoreRoom {
  static constexpr int stride = Capacity + pad_across<T>;

  T determinant; // of table(H, P), which is the product of the hops' ratios
  double wear;   // the tableau's, and the core's own
  int size;
  Line filled[Capacity], emptied[Capacity];

  FDET_DEVICE T *row(int i) { return reinterpret_cast<T *>(this + 1) + i * stride; }
  FDET_INLINE int bytes(int delay) {
    return static_cast<int>(sizeof(CoreRoom) + fdet_round_up(delay, depth) * stride * sizeof(T));
  }
};

// One hop, weighed against a core and perhaps taken.
template <class T, int Capacity> class Border {
  static constexpr int each = (Capacity + width - 1) / width, stride = CoreRoom<T, Capacity>::stride;
  static constexpr int step = Capacity > 16 && !is_complex<T> ? 8 : 4; // entries of a line between tests of the size

public:
  FDET_DEVICE Border(const Group &whole, int own_lane, CoreRoom<T, Capacity> &room, T *vector)
      : group(whole), lane(own_lane), core(room), shared(vector) {}

  // Takes the hop's row of the table at P and its column at H; for a mode that has changed, a unit vector. Returns
  // row . core . column, which is the ratio; or where neither mode has changed, what the ratio lacks of its entry.
  FDET_DEVICE T weigh(const T *table, const CoreHop &hop) {
    FDET_UNROLL
    for (int r = 0; r < each; r++) {
      row[r] = make<T>(at(r) + 1 == hop.to_place);
      column[r] = make<T>(at(r) + 1 == hop.from_place);
      const int own = lesser(at(r), Capacity - 1);
      const int across = hop.to.offset + core.emptied[own].offset, down = core.filled[own].offset + hop.from.offset;
      if (at(r) < hop.size && hop.to_place == 0) row[r] = table[across];
      if (at(r) < hop.size && hop.from_place == 0) column[r] = table[down];
    }
    multiply(hop.size, column, x, [&](int i, int j) { return load_pair(core.row(i) + j); });
    T sum = row[0] * x[0];
    FDET_UNROLL
    for (int r = 1; r < each; r++) sum = multiply_add(row[r], x[r], sum);
    return sum_over(group, sum, width);
  }

  // The largest of this lane's entries of the table.
  FDET_DEVICE uint32_t size_met() const { return greater(largest(row), largest(column)); }

  // Returns the largest entries that are known of the pivot's column and row, before and since the flush, multiplied.
  FDET_DEVICE double complete(const CoreHop &hop, T ratio) {
    multiply(hop.size, row, y, [&](int j, int i) { return Pair<T>{core.row(i)[j], core.row(i + 1)[j]}; });
    const uint32_t least = greater(size_key(ratio), leading_bits(RealOf<T>{1}));
    return size_from<T>(group.sub_max(greater(least, greater(largest(column), largest(x))))) *
           size_from<T>(group.sub_max(greater(least, greater(largest(row), largest(y)))));
  }

  // Takes a hop that was completed, and returns the factor of the determinant. A barrier of the sub-group must follow.
  FDET_DEVICE T take(CoreHop &hop, T ratio, T inverse, uint8_t *places) {
    const bool grows = hop.from_place == 0 && hop.to_place == 0;
    const T factor = choose(grows, inverse, -inverse);
    share(y);
    FDET_UNROLL
    for (int r = 0; r < each; r++) x[r] = x[r] * factor;
    add_product(hop.size);
    group.sub_barrier();
    if (hop.from_place != 0 && hop.to_place != 0) return choose(shrink(hop, places), -ratio, ratio);
    replace(hop, factor, places);
    hop.size += grows;
    return ratio;
  }

private:
  FDET_DEVICE int at(int r) const { return lane + r * width; }

  static FDET_DEVICE uint32_t largest(const T (&vector)[each]) {
    uint32_t bits = 0;
    FDET_UNROLL
    for (int r = 0; r < each; r++) bits = greater(bits, size_key(vector[r]));
    return bits;
  }

  FDET_DEVICE void share(const T (&vector)[each]) const {
    group.sub_barrier();
    FDET_UNROLL
    for (int r = 0; r < each; r++) shared[at(r)] = vector[r];
    group.sub_barrier();
  }

  // pair_at(own, k) gives entries k and k + 1 of a lane's line.
  template <class PairAt>
  FDET_DEVICE void multiply(int size, const T (&vector)[each], T (&product)[each], PairAt pair_at) const {
    share(vector);
    FDET_UNROLL
    for (int r = 0; r < each; r++) {
      T even{}, odd{};
      FDET_UNROLL
      for (int first = 0; first < Capacity; first += step) {
        if (first >= size || at(r) >= size) break;
        FDET_UNROLL
        for (int k = first; k < first + step; k += 2) {
          const Pair<T> own = pair_at(at(r), k), other = load_pair(shared + k);
          even = multiply_add(own.first, other.first, even);
          odd = multiply_add(own.second, other.second, odd);
        }
      }
      product[r] = even + odd;
    }
  }

  // Adds x times the shared vector.
  FDET_DEVICE void add_product(int size) const {
    FDET_UNROLL
    for (int r = 0; r < each; r++) {
      T *const line = core.row(at(r));
      FDET_UNROLL
      for (int first = 0; first < Capacity; first += step) {
        if (first >= size || at(r) >= size) break;
        Pair<T> own[step / 2], other[step / 2];
        FDET_UNROLL
        for (int j = 0; j < step / 2; j++) {
          own[j] = load_pair(line + first + 2 * j);
          other[j] = load_pair(shared + first + 2 * j);
        }
        FDET_UNROLL
        for (int j = 0; j < step / 2; j++)
          store_pair(line + first + 2 * j, multiply_add(x[r], other[j].first, own[j].first),
                     multiply_add(x[r], other[j].second, own[j].second));
      }
    }
  }

  // A new row of the table takes the place of the one that the particle leaves, or the next; and likewise a column.
  FDET_DEVICE void replace(const CoreHop &hop, T factor, uint8_t *places) const {
    const bool new_row = hop.to_place == 0, new_column = hop.from_place == 0;
    const int i = new_row ? hop.size : hop.to_place - 1, j = new_column ? hop.size : hop.from_place - 1;
    FDET_UNROLL
    for (int r = 0; r < each; r++) {
      const bool corner = at(r) == hop.size && new_column;
      if ((at(r) < hop.size || corner) && new_row) core.row(at(r))[j] = choose(corner, factor, -x[r]);
      if (at(r) < hop.size && new_column) core.row(i)[at(r)] = -(y[r] * factor);
    }
    if (lane != 0) return;
    if (new_row) core.filled[j] = hop.to;
    if (new_column) core.emptied[i] = hop.from;
    places[hop.to.mode] = static_cast<uint8_t>(new_row ? j + 1 : 0);
    places[hop.from.mode] = static_cast<uint8_t>(new_column ? i + 1 : 0);
  }

  // The last row and column take the places of the hop's. Returns whether that changes the determinant's sign.
  FDET_DEVICE bool shrink(CoreHop &hop, uint8_t *places) const {
    const int i = hop.to_place - 1, j = hop.from_place - 1, last = --hop.size;
    FDET_UNROLL
    for (int r = 0; r < each; r++)
      if (at(r) <= last) core.row(i)[at(r)] = core.row(last)[at(r)];
    group.sub_barrier();
    FDET_UNROLL
    for (int r = 0; r < each; r++)
      if (at(r) < last) core.row(at(r))[j] = core.row(at(r))[last];
    if (lane == 0) {
      const Line emptied = core.emptied[last], filled = core.filled[last];
      core.emptied[i] = emptied;
      core.filled[j] = filled;
      places[emptied.mode] = static_cast<uint8_t>(hop.to_place);
      places[filled.mode] = static_cast<uint8_t>(hop.from_place);
      places[hop.to.mode] = 0;
      places[hop.from.mode] = 0;
    }
    return (i == last) != (j == last);
  }

  const Group &group;
  const int lane;
  CoreRoom<T, Capacity> &core;
  T *const shared;
  T row[each], column[each], x[each], y[each]; // x = core . column, and y = row . core
};

} // namespace fdet::lattice
