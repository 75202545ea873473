// The search for two equal rows or columns, by which fdet_slogdet judges a suspect.
#pragma once

#include "gpu/primitives/common.hpp"

namespace fdet {

// The matrix is entry(i, j), and its steps go by columns.
template <class Entry> struct RepeatedLines {
  const Group &group;
  int n;
  Entry entry;

  // For crew number `crew` of `crews`, which have `Lanes` lanes each. A lane takes a line, and returns the step at
  // which its lines give exact arithmetic a zero pivot, at the latest; or n + 1.
  template <int Lanes> FDET_DEVICE uint32_t search(int crew, int crews) const {
    const int runs = (n + Lanes - 1) / Lanes;
    int step = n + 1;
    FDET_NO_UNROLL
    for (int run = crew; run < 2 * runs; run += crews) {
      const bool column = run < runs;
      const int first = (column ? run : run - runs) * Lanes, line = first + group.thread() % Lanes;
      if (may_repeat<Lanes>(column, first) && line < n && repeats(column, line))
        step = lesser(step, column ? line + 1 : n);
    }
    return step;
  }

  // The least step that the threads found, or 0.
  template <class Crew> FDET_DEVICE int32_t verdict(const Crew &all, uint32_t step) const {
    const auto least = n + 1 - static_cast<int32_t>(all.max(n + 1 - step));
    return least > n ? 0 : least;
  }

private:
  FDET_DEVICE auto at(bool column, int line, int place) const {
    return entry(column ? place : line, column ? line : place);
  }

  // For a crew whose lanes take the lines from `first`: whether a line starts as an earlier one does.
  template <int Lanes> FDET_DEVICE bool may_repeat(bool column, int first) const {
    const int lane = group.thread() % Lanes, leader = group.thread() % width - lane;
    const auto own = real(at(column, lesser(first + lane, n - 1), 0));
    bool found = false;
    FDET_NO_UNROLL
    for (int top = 0; top <= first; top += Lanes) {
      const auto start = real(at(column, lesser(top + lane, n - 1), 0));
      FDET_UNROLL_4
      for (int other = 0; other < Lanes; other++)
        if (group.shuffle(start, leader + other) == own && top + other < first + lane) found = true;
    }
    return found;
  }

  // Whether a line equals an earlier one. Its largest entry goes first, where sparse lines differ.
  FDET_DEVICE bool repeats(bool column, int line) const {
    constexpr int together = 4;
    const auto agree = [](auto x, auto y) { return real(x) == real(y) && imag(x) == imag(y); };
    int peak = 0;
    decltype(magnitude(entry(0, 0))) height = 0;
    FDET_UNROLL_4
    for (int j = 0; j < n; j++) {
      const auto size = magnitude(at(column, line, j));
      peak = size > height ? j : peak;
      height = greater(size, height);
    }
    const auto own = at(column, line, peak);
    FDET_NO_UNROLL
    for (int first = 0; first < line; first += together) {
      int matches = 0;
      FDET_UNROLL
      for (int u = 0; u < together; u++)
        matches |= static_cast<int>(agree(own, at(column, lesser(first + u, line), peak))) << u;
      FDET_NO_UNROLL
      for (int k = first; matches != 0 && k < line; k++, matches >>= 1) {
        int j = 0;
        FDET_NO_UNROLL
        while ((matches & 1) != 0 && j < n && agree(at(column, line, j), at(column, k, j))) j++;
        if (j == n) return true;
      }
    }
    return false;
  }
};

template <class Entry> FDET_DEVICE RepeatedLines<Entry> repeated_lines(const Group &group, int n, Entry entry) {
  return {group, n, entry};
}

} // namespace fdet
