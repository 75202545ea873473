// The Pfaffian of a move's entries in a skew tableau, by one thread.
#pragma once

#include "gpu/lattice/move.hpp"
#include "gpu/lattice/skew_tableau.hpp"

namespace fdet::lattice {

// A move's *ends* are its modes in the order of its Pfaffian. These are two of them, the first the earlier.
struct Ends {
  int first, second;

  // Each two have an index, which grows with the second and then with the first.
  static FDET_DEVICE int count(int pairs) { return pairs * (2 * pairs - 1); }
  FDET_DEVICE int index() const { return second * (second - 1) / 2 + first; }
  static FDET_DEVICE Ends at(int index) {
    Ends ends{index, 1};
    FDET_NO_UNROLL
    for (; ends.first >= ends.second; ends.second++) ends.first -= ends.second;
    return ends;
  }

  FDET_DEVICE uint32_t bits() const { return 1U << first | 1U << second; }

  // Whether their entry is a factor of the Pfaffian with a minus sign, once the ends with these bits are gone.
  FDET_DEVICE bool is_odd(uint32_t gone) const {
    uint32_t between = ~gone & ((1U << second) - (2U << first));
    between ^= between >> 4;
    between ^= between >> 2;
    return ((between ^ between >> 1) & 1) != 0;
  }
};

FDET_DEVICE int mode_at_end(const Move &move, int end) { return end % 2 ? move.from[end / 2] : move.to[end / 2]; }

// Past two pairs, by elimination with the largest entry as the pivot: near a node a closed form would cancel.
template <class T> FDET_DEVICE T skew_minor(const SkewTableau<T> &tableau, const Move &move) {
  if (move.pairs == 2) return tableau.pfaffian({move.to[0], move.from[0], move.to[1], move.from[1]});
  const int count = Ends::count(move.pairs);
  T a[FDET_MAX_PAIRS * (2 * FDET_MAX_PAIRS - 1)], minor = make<T>(1);
  FDET_NO_UNROLL
  for (int at = 0; at < count; at++) {
    const Ends ends = Ends::at(at);
    a[at] = tableau.entry(mode_at_end(move, ends.first), mode_at_end(move, ends.second));
  }
  const auto signed_at = [&](int i, int j) {
    const T above = a[Ends{lesser(i, j), greater(i, j)}.index()];
    return choose(i < j, above, -above);
  };
  uint32_t gone = 0;
  FDET_NO_UNROLL
  for (int step = 0; step < move.pairs; step++) {
    int best = -1;
    FDET_NO_UNROLL
    for (int at = 0; at < count; at++)
      if (!(Ends::at(at).bits() & gone) && (best < 0 || magnitude(a[at]) > magnitude(a[best]))) best = at;
    const Ends pivot = Ends::at(best);
    const T inverse = Divisor<T>::of(a[best]).reciprocal();
    minor = minor * choose(pivot.is_odd(gone), -a[best], a[best]);
    gone |= pivot.bits();
    FDET_NO_UNROLL
    for (int at = 0; at < count; at++) {
      const Ends ends = Ends::at(at);
      if (ends.bits() & gone) continue;
      a[at] = a[at] - (signed_at(pivot.first, ends.first) * inverse * signed_at(pivot.second, ends.second) -
                       signed_at(pivot.first, ends.second) * inverse * signed_at(pivot.second, ends.first));
    }
  }
  return minor;
}

} // namespace fdet::lattice
