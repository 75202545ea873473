// Pivoted elimination of a few columns, by a *crew* of threads that hold whole rows of them in registers.
//
// Multipliers are LAPACK's: pivot rows are not scaled until the result is written. Gauss-Jordan elimination differs
// from LU factorisation only in that rows which were pivots before go on taking part.
#pragma once

#include "determinant.hpp"
#include "eliminate.h"

namespace fdet {

// A thread's best row: the largest size wins, then the first position. NaN is the largest of all, so it becomes a
// pivot and is noticed. A size of 0 means that the thread has no row to offer.
template <class Bits> struct Bid {
  Bits size;
  int position;

  FDET_DEVICE bool beats(Bid other) const {
    return size > other.size || (size == other.size && position < other.position);
  }
};

// Each run of `Lanes` lanes is a crew.
template <int Lanes> class LaneCrew {
public:
  explicit FDET_DEVICE LaneCrew(const Group &within) : group(within) {}
  FDET_DEVICE void barrier() const { group.sub_barrier(); }

  // The leading 32 bits nearly always decide, and take one reduction.
  template <class Bits> FDET_DEVICE bool wins(Bid<Bits> bid) const {
    constexpr int low_bits = 8 * sizeof(Bits) - 32;
    bool leads = is_largest(static_cast<uint32_t>(bid.size >> low_bits));
    if (group.sub_count(leads) == width / Lanes) return leads;
    if constexpr (low_bits > 0) leads = is_largest(leads ? static_cast<uint32_t>(bid.size) : 0) && leads;
    return is_largest(leads ? ~static_cast<uint32_t>(bid.position) : 0) && leads;
  }

private:
  FDET_DEVICE bool is_largest(uint32_t mine) const {
    if constexpr (Lanes == width) return mine == group.sub_max(mine);
    uint32_t most = mine;
    FDET_UNROLL
    for (int step = Lanes / 2; step > 0; step /= 2) most = greater(most, group.shuffle_xor(most, step));
    return mine == most;
  }

  Group group;
};

// The whole group is one crew. `board` is scratch memory with a place for each sub-group.
template <class Bits> class GroupCrew {
public:
  FDET_DEVICE GroupCrew(const Group &whole, Bid<Bits> *places) : group(whole), board(places) {}
  FDET_DEVICE void barrier() const { group.barrier(); }

  FDET_DEVICE bool wins(Bid<Bits> bid) const {
    const bool leads = LaneCrew<width>(group).wins(bid);
    if (leads) board[group.thread() / width] = bid;
    group.barrier();
    const Bid<Bits> mine = board[group.thread() / width];
    bool beaten = false;
    for (int other = group.thread() % width; other < group.threads() / width; other += width)
      beaten |= board[other].beats(mine);
    return group.sub_count(beaten) == 0 && leads;
  }

private:
  Group group;
  Bid<Bits> *board;
};

// What a pivot's holder tells its crew.
template <class T, int Columns> struct alignas(16) Step {
  T row[Columns];
  Divisor<T> pivot;
  int swap; // the row's position before the step
};

// Whether the row at this position, after step k, had a multiple of the pivot row subtracted.
FDET_DEVICE bool takes_part(int position, int k, bool jordan) { return position > k || (jordan && position != k); }

// `Rows` rows to a thread. A row of padding has position -1.
template <class T, int Rows, int Columns> struct Panel {
  using Bits = BitsOf<RealOf<T>>;

  T value[Rows][Columns];
  int position[Rows];

  // Takes steps [first, first + count) on columns 0 to count - 1, leaving the multipliers in place of the entries that
  // they removed. steps[j].row gets the pivot row from column j on, or with `Whole` all of it. With `Invert`, the panel
  // is a whole matrix, and its eliminated columns become those of the inverse.
  template <bool Whole, bool Invert = false, class Crew>
  FDET_DEVICE void eliminate(const Crew &crew, Step<T, Columns> *steps, int first, int count, bool jordan) {
    FDET_UNROLL
    for (int j = 0; j < Columns; j++) {
      if (j >= count) break;
      publish_pivot(crew, steps[j], first + j, j, Whole ? 0 : j);
      crew.barrier();
      subtract_pivot_row<Invert>(steps[j], first + j, j, jordan);
    }
  }

private:
  template <class Crew>
  FDET_DEVICE void publish_pivot(const Crew &crew, Step<T, Columns> &step, int k, int j, int from) {
    Bid<Bits> best{0, INT32_MAX};
    T candidate = value[0][j];
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      constexpr Bits offered = Bits{1} << (8 * sizeof(Bits) - 1);
      const Bid<Bits> bid{position[r] >= k ? bit_cast<Bits>(magnitude(value[r][j])) | offered : 0, position[r]};
      const bool better = r == 0 || bid.beats(best);
      best = {better ? bid.size : best.size, better ? bid.position : best.position};
      candidate = choose(better, value[r][j], candidate);
    }
    const Divisor<T> pivot = Divisor<T>::of(candidate); // in every thread, to overlap the search
    if (!crew.wins(best)) return;
    step.pivot = pivot;
    step.swap = best.position;
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      if (Rows > 1 && position[r] != best.position) continue;
      FDET_UNROLL
      for (int c = 0; c < Columns; c++)
        if (c >= from) step.row[c] = value[r][c];
    }
  }

  template <bool Invert> FDET_DEVICE void subtract_pivot_row(const Step<T, Columns> &step, int k, int j, bool jordan) {
    const Divisor<T> pivot = step.pivot;
    const int swap = step.swap;
    T factor[Rows];
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      position[r] = position[r] == swap ? k : position[r] == k ? swap : position[r];
      const bool takes = takes_part(position[r], k, jordan);
      const T multiplier = pivot.divide(value[r][j]);
      factor[r] = choose(takes, -multiplier, T{});
      value[r][j] = Invert ? choose(takes, -multiplier, make<T>(1)) : choose(takes, multiplier, value[r][j]);
    }
    FDET_UNROLL
    for (int c = 0; c < Columns; c++) {
      if (Invert ? c == j : c <= j) continue;
      const T entry = step.row[c];
      FDET_UNROLL
      for (int r = 0; r < Rows; r++) value[r][c] = multiply_add(factor[r], entry, value[r][c]);
    }
  }
};

// The info of a matrix whose pivots gave `of_pivots`, and whose result has, or has not, stayed finite.
FDET_DEVICE int32_t final_info(fdet_goal goal, int32_t of_pivots, bool overflowed) {
  return overflowed && (of_pivots == 0 || goal == FDET_GOAL_FACTORS) ? FDET_INFO_NOT_FINITE : of_pivots;
}

template <class T>
FDET_DEVICE void report(const fdet_elimination &job, int64_t w, const Determinant<T> &determinant, int32_t info) {
  const fdet_determinants &to = job.determinants;
  if (to.sign || to.logabsdet)
    store_determinant({to.sign, to.logabsdet, nullptr}, w, determinant.info(), determinant.sign(),
                      determinant.logarithm());
  if (to.info) to.info[w] = info;
}

// Whether a value is finite, also once it is rounded to the type that is stored.
template <class T> FDET_DEVICE bool can_store(fdet_type stored, T x) {
  using R = RealOf<T>;
  const R limit = is_double<T> && fdet_is_single(stored) ? static_cast<R>(0x1.fffffep127) : static_cast<R>(INFINITY);
  return std::fabs(real(x)) < limit && std::fabs(imag(x)) < limit;
}

} // namespace fdet
