// A move of a lattice, in registers.
#pragma once

#include "gpu/lattice/launches.h"
#include "gpu/primitives/common.hpp"

namespace fdet::lattice {

// Up to four modes, in one register.
class Modes {
public:
  FDET_DEVICE int operator[](int at) const { return static_cast<int>(bits >> 16 * at & 0xffff); }
  FDET_DEVICE void push(int mode) { bits = bits << 16 | static_cast<uint64_t>(mode); }
  FDET_DEVICE void remove(int at) {
    const uint64_t below = (uint64_t{1} << 16 * at) - 1;
    bits = (bits & below) | (bits >> 16 & ~below);
  }

private:
  uint64_t bits = 0;
};
static_assert(FDET_MAX_PAIRS <= 4 && FDET_MAX_MODES < INT16_MAX);

// The pairs that are not padding. Once it is turned, the particles are at `from`.
struct Move {
  Modes from, to;
  int pairs = 0;

  static FDET_DEVICE Move of(const fdet_moves &moves, int64_t index) {
    Move move;
    FDET_NO_UNROLL
    for (int pair = 0; pair < moves.pairs; pair++) {
      const int one = fdet_end_at(&moves, index, pair, 0), other = fdet_end_at(&moves, index, pair, 1);
      if (one < 0) continue;
      move.from.push(one);
      move.to.push(other);
      move.pairs++;
    }
    return move;
  }
};

} // namespace fdet::lattice
