// Products on tensor cores, a real tile at a time, for kernels that split each factor once and use it many times.
// primitives/tile.hpp explains heads and tails.
#pragma once

#include "gpu/primitives/tile.hpp"

namespace fdet {

template <class T> FDET_DEVICE RealOf<T> part_of(T x, int part) { return part ? imag(x) : real(x); }

constexpr float tail_lift = 1024;

struct Split {
  float head, tail;
};

FDET_DEVICE Split split(float x) {
  constexpr uint32_t unit = 1 << 13;
  const auto head = bit_cast<float>((bit_cast<uint32_t>(x) + unit / 2) & ~(unit - 1));
  return {head, (x - head) * tail_lift};
}

// From the sum of the products of heads, and that of the products with a tail.
FDET_DEVICE float joined(float large, float small) { return small * (1 / tail_lift) + large; }

#ifdef FDET_PORT_DOUBLE_TILES
// c += a * b. A card without TF32, in a build that has both kinds, goes by way of double.
template <class R> FDET_DEVICE void multiply_parts(const Group &group, R (&c)[4], const R (&a)[4], R b0, R b1) {
  if constexpr (on_tensor_cores<R>) {
    group.tile_multiply_add(c, a, b0, b1);
  } else {
    double sums[4] = {c[0], c[1], c[2], c[3]};
    group.tile_multiply_add(sums, {a[0], a[1], a[2], a[3]}, b0, b1);
    FDET_UNROLL
    for (int e = 0; e < 4; e++) c[e] = static_cast<R>(sums[e]);
  }
}

template <class T> constexpr bool is_split = on_tensor_cores<T> && !is_double<T>;

// An 8 x 8 right factor in scratch memory, as the threads of a team use it: each has two rows of one column.
template <class T> class ReadyFactor {
public:
  static constexpr int parts = is_complex<T> ? 2 : 1;
  using Part = Packet<RealOf<T>>; // the two numbers, or their heads and then their tails

  FDET_DEVICE void set(const Group &group, T b0, T b1) {
    FDET_UNROLL
    for (int part = 0; part < parts; part++) {
      Part &to = places[part][group.thread() % team_threads];
      if constexpr (is_split<T>) {
        const Split first = split(part_of(b0, part)), second = split(part_of(b1, part));
        to = {{first.head, second.head, first.tail, second.tail}};
      } else {
        to = {{part_of(b0, part), part_of(b1, part)}};
      }
    }
  }
  FDET_DEVICE Part get(const Group &group, int part) const { return places[part][group.thread() % team_threads]; }

private:
  Part places[parts][team_threads];
};

// A tile of multipliers, as the left factor of several products.
template <class T, bool = is_split<T>> class Multipliers {
public:
  FDET_DEVICE Multipliers(const Group &group, const Tile<T> &tile) : factor(group, tile) {}

  FDET_DEVICE void times(const Group &group, const ReadyFactor<T> &b, Tile<T> &c) const {
    const auto re = b.get(group, 0), im = b.get(group, is_complex<T>);
    factor.times_column(group, make<T>(re.item[0], im.item[0]), make<T>(re.item[1], im.item[1]), c);
  }

private:
  Factor<T> factor;
};

// Multipliers do not depend on the scale of the matrix, so their tails need no lift. Lowering their heads instead lets
// the three products be one sum, smallest first.
template <class T> class Multipliers<T, true> {
  static constexpr int parts = ReadyFactor<T>::parts;

public:
  FDET_DEVICE Multipliers(const Group & /*group*/, const Tile<T> &tile) {
    FDET_UNROLL
    for (int at = 0; at < 4 * parts; at++) {
      const int part = at / 4, e = at % 4;
      const float x = part_of(tile.entry[e], part), head = split(x).head;
      heads[part][e] = head;
      tails[part][e] = x - head;
      lowered[part][e] = head * (1 / tail_lift);
    }
  }

  FDET_DEVICE void times(const Group &group, const ReadyFactor<T> &ready, Tile<T> &c) const {
    const Packet<float> b[2] = {ready.get(group, 0), ready.get(group, parts - 1)};
    float sums[parts][4] = {};
    FDET_UNROLL
    for (int at = 0; at < 3 * parts * parts; at++) {
      const int term = at / (parts * parts), left = at / parts % parts, part = at % parts;
      const auto right = [&](int k) {
        const float x = b[left ^ part].item[term == 0 ? 2 + k : k];
        return left > part ? -x : x;
      };
      multiply_parts(group, sums[part],
                     term == 0   ? lowered[left]
                     : term == 1 ? tails[left]
                                 : heads[left],
                     right(0), right(1));
    }
    FDET_UNROLL
    for (int e = 0; e < 4; e++) c.entry[e] = c.entry[e] + make<T>(sums[0][e], sums[parts - 1][e]);
  }

private:
  float heads[parts][4], tails[parts][4], lowered[parts][4];
};
#endif

} // namespace fdet
