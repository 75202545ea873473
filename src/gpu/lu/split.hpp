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
#endif

} // namespace fdet
