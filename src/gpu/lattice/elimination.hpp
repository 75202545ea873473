// Gauss-Jordan elimination on a tableau, by one group: a pivot in each *open* column, on an open row.
//
// The pivot is its column's largest entry. Should that let the open part grow, it is from then on the largest of its
// row too, as in rook pivoting, which costs about twice as much.
#pragma once

#include "gpu/lattice/tableau.hpp"

namespace fdet::lattice {

template <class T> struct Found {
  int at;
  T entry;
};

// The largest of some open entries, of which there is one; of equals, the first. It has one barrier, and another must
// come before the next search.
template <class T, class Open, class Entry>
FDET_DEVICE Found<T> search(const Group &group, Finds<T> &finds, int length, Open is_open, Entry entry) {
  uint32_t size = 0, rank = 0;
  T best{};
  FDET_NO_UNROLL
  for (int at = group.thread(); at < length; at += group.threads()) {
    if (!is_open(at)) continue;
    const T candidate = entry(at);
    if (size_key(candidate) < size) continue;
    size = size_key(candidate) + 1;
    rank = length - at;
    best = candidate;
  }
  const uint32_t top = group.sub_max(size), top_rank = group.sub_max(size == top ? rank : 0);
  if (top == 0 ? group.thread() % width == 0 : rank == top_rank) {
    finds.first[group.thread() / width] = size;
    finds.second[group.thread() / width] = rank;
    finds.entry[group.thread() / width] = best;
  }
  group.barrier();
  const int winner = group.threads() == width ? 0 : finds.winner(group);
  return {length - static_cast<int>(finds.second[winner]), finds.entry[winner]};
}

// Every thread calls take(pivot), which may change its ratio, and must close its two lines; or else returns false, as
// this then does. Otherwise it ends flushed, and with a barrier.
template <class T, class Table, class OpenRow, class OpenColumn, class Take>
FDET_DEVICE bool eliminate(const Group &group, Table &tableau, int delay, Finds<T> &finds, OpenRow is_open_row,
                           OpenColumn is_open_column, Take take) {
  constexpr RealOf<T> grown = 32;
  bool careful = false;
  FDET_NO_UNROLL
  for (int p = 0;;) {
    FDET_NO_UNROLL
    for (int passed = width; passed == width; p += passed) {
      const int own = p + group.thread() % width;
      passed = first_lane(group, own >= tableau.columns || is_open_column(own));
    }
    if (tableau.pending == delay || (p == tableau.columns && tableau.pending > 0)) {
      tableau.flush(group);
      group.barrier();
    }
    if (p == tableau.columns) return true;
    Pivot<T> pivot{-1, p, T{}};
    FDET_NO_UNROLL
    for (bool down = true;; down = !down) {
      const Found<T> found = search(
          group, finds, down ? tableau.rows : tableau.columns,
          [&](int at) {
            return (down ? is_open_row(at) : is_open_column(at)) &&
                   Table::has_pivot_at(down ? at : pivot.h, down ? pivot.p : at);
          },
          [&](int at) { return tableau.entry(down ? at : pivot.h, down ? pivot.p : at); });
      if (pivot.h >= 0 && size_key(found.entry) <= size_key(pivot.ratio)) break;
      pivot = {down ? found.at : pivot.h, down ? pivot.p : found.at, found.entry};
      if (!careful) break;
      group.barrier();
    }
    bool grows = false;
    if (!take(pivot)) return false;
    tableau.extend(group.thread(), group.threads(), pivot, Divisor<T>::of(pivot.ratio).reciprocal(),
                   [&](int at, T /*column*/, T row) {
                     grows |= at < tableau.columns && at != pivot.p && size_key(row) > leading_bits(grown) &&
                              is_open_column(at);
                   });
    careful = group.barrier_any(grows) || careful;
    if (group.thread() < width) tableau.erase(group, pivot);
    tableau.pending++;
    group.barrier();
  }
}

} // namespace fdet::lattice
