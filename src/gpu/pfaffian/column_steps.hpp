// The steps of steps.hpp, for a thread to each column and a panel in scratch memory. They are bound by the latency of
// their instructions, so a thread keeps its column's state in registers, and one seldom taken branch serves all that
// is unusual.
#pragma once

#include "gpu/pfaffian/steps.hpp"

namespace fdet::skew {

template <class Arrays, bool Inverting> class ColumnSteps {
  using T = typename Arrays::Scalar;
  static constexpr int unrolled = depth / 2; // steps
  static constexpr bool clears = Inverting && !Arrays::flush_clears;

public:
  FDET_DEVICE ColumnSteps(const Group &whole, const Arrays &arrays)
      : group(whole), m(arrays), last(m.n), i(group.thread()), at(lesser(i, m.n - 1)),
        first_lane(sub_group_of(group) * width), tags(tags_for(m.n)), open(i < m.n ? ~0U : 0) {
    start_from(m.n - 1, m.place(m.n - 1, at), entry_of(true, *m.place(m.n - 1, at)));
  }

  // The rows that still take part.
  FDET_DEVICE int reach() const { return Inverting ? m.n : last.extent; }

  // This thread's part in the sign of the pairing.
  FDET_DEVICE bool is_odd() const { return crossings >> 31; }

  // Fills the panel with `count` steps. Returns the matrix's info, or 0 to go on, and ends with a barrier.
  FDET_DEVICE int32_t take_panel(int first, int count) {
    is_stored = Inverting || open;
    FDET_NO_UNROLL
    for (int start = 0; start < count; start += unrolled) {
      FDET_UNROLL
      for (int s = 0; s < unrolled; s++) {
        if (start + s >= count) break;
        if (!take_step(first, start, s)) return first + start + s + 1;
      }
    }
    if (Inverting && exists()) m.complete_tile(count, i);
    group.barrier();
    return 0;
  }

private:
  FDET_DEVICE bool exists() const { return i < m.n; }

  // Row k lies in the padding of the panel's lines.
  FDET_DEVICE T &in_row_k(int column) const { return *m.pending(m.length - 1, column); }

  FDET_DEVICE void start_from(int row, T *place, T entry) {
    if (exists()) in_row_k(i) = entry;
    group.sub_barrier();
    k = row;
    place_in_k = place;
    x = entry;
  }

  // The columns that this panel has closed count as zero, where only the flush clears them.
  FDET_DEVICE T read(const T *place) const {
    T entry{};
    if (!Arrays::flush_clears || is_stored) entry = *place;
    return entry;
  }

  // Takes step start + s of the panel. If its pivot is zero, it returns false after a barrier.
  FDET_DEVICE bool take_step(int first, int start, int s) {
    const GroupJury jury(group);
    const int step = start + s;
    for (;;) {
      const uint32_t bids = i == k ? 0 : open;
      const int guessed = last.guess(group, k);
      uint32_t best = jury.best_bid(blend(~tags & bids, size_bits(x), i & tags));
      int j = static_cast<int>(best & tags);
      RealOf<T> scale = 1;
      Lookout next = last;
      if (__builtin_expect(is_ordinary<T>(best) & (guessed != 0) & (guessed != j + 1), true)) {
        next.pass_to(guessed, k, j);
      } else {
        if (!is_ordinary<T>(best)) {
          group.barrier();
          best = jury.largest(bid_for(x, i, tags) & bids);
          if (best <= tags) return false;
          j = static_cast<int>(best & tags);
          scale = Divisor<T>::of(in_row_k(j)).scale;
        }
        next.pass(group, m.marks, k, j);
      }
      const int after = greater(next.extent - 1, 0);
      const T pivot = in_row_k(j); // one that is not finite shows in the product
      const bool closes = (i == k) | (i == j);
      T *const place_in_j = m.place(j, at), *const place_ahead = m.place(after, at);
      T y{}, ahead{};
      Pair<T> factors{};
      if (Inverting || first_lane < last.extent) {
        const T in_j = read(place_in_j), in_after = read(place_ahead);
        const auto apply = [&](int earlier) {
          const Pair<T> column = m.factors_of(earlier, at);
          y = with_step(m.factors_of(earlier, j), column, y);
          ahead = with_step(m.factors_of(earlier, after), column, ahead);
        };
        FDET_NO_UNROLL
        for (int early = 0; early < start; early += unrolled) {
          FDET_UNROLL
          for (int e = 0; e < unrolled; e++) apply(early + e);
        }
        FDET_UNROLL
        for (int e = 0; e < unrolled; e++)
          if (e < s) apply(start + e);
        y = entry_of(i < j, in_j, y);
        ahead = choose(Inverting && closes, T{}, entry_of(i < after, in_after, ahead));
        const Divisor<T> divisor = {plain_reciprocal(scaled(pivot, scale)), scale};
        factors = {divisor.divide(choose(Inverting && closes, make<T>(i == k), x)),
                   choose(Inverting && closes, make<T>(i == j), y)};
        if (exists()) m.set_factors(step, i, factors);
      }
      if constexpr (Inverting) {
        const bool large = !closes & ((size_bits(y) & open) > multiplier_limit(pivot));
        if (__builtin_expect(anyone_says(group, large), false)) {
          start_from(j, place_in_j, y);
          continue;
        }
      } else {
        group.barrier();
      }
      const T entry = with_step(m.factors_of(step, after), factors, ahead);
      crossings ^= bids & crossing(i, k, j);
      if (closes) m.marks[i] = first + step + 1;
      if (i == j) m.pivots[first + step] = pivot;
      open = closes ? 0 : open;
      is_stored &= !closes;
      if (Inverting && i < step) {
        m.set_factors(i, k, {});
        m.set_factors(i, j, {});
      }
      if (clears & exists()) *place_in_j = T{};
      if (clears & exists() & (i != j)) *place_in_k = T{};
      last = next;
      start_from(after, place_ahead, entry);
      return true;
    }
  }

  Group group;
  Arrays m;
  Lookout last;
  int i, at, first_lane; // past the last column, a thread only reads, from the column `at`
  uint32_t tags, open;   // all ones, or none
  uint32_t crossings = 0;
  bool is_stored = true;
  int k = 0;
  T x = {}, *place_in_k = nullptr; // of this column in row k
};

} // namespace fdet::skew
