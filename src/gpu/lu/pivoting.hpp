// Pivoted elimination of a few columns, by a *crew* of threads that hold whole rows of them in registers.
//
// Multipliers are LAPACK's: pivot rows are not scaled until the result is written. Gauss-Jordan elimination differs
// from LU factorisation only in that rows which were pivots before go on taking part.
#pragma once

#include "gpu/lu/launches.h"
#include "gpu/primitives/determinant.hpp"

namespace fdet {

constexpr uint32_t all_ones_over(uint32_t value) {
  uint32_t ones = 0;
  while (ones < value) ones = 2 * ones + 1;
  return ones;
}

// Each run of `Lanes` lanes is a crew.
template <int Lanes> class LaneCrew {
public:
  explicit FDET_DEVICE LaneCrew(const Group &within) : group(within) {}
  FDET_DEVICE void barrier() const { group.sub_barrier(); }

  FDET_DEVICE uint32_t max(uint32_t value) const {
    if constexpr (Lanes == width) return group.sub_max(value);
    FDET_UNROLL
    for (int step = Lanes / 2; step > 0; step /= 2) value = greater(value, group.shuffle_xor(value, step));
    return value;
  }

  // Crews that share a sub-group branch together: whether a thread of any of them, or any of them as a whole, says so.
  FDET_DEVICE bool any_thread(bool value) const { return group.sub_count(value) != 0; }
  FDET_DEVICE bool any_crew(bool value) const { return Lanes == width ? value : any_thread(value); }

private:
  Group group;
};

// The whole group, of at most `Threads`, is one crew. A barrier must part two calls of `max`.
template <int Threads> class GroupCrew {
public:
  using Board = uint32_t[Threads / width];

  FDET_DEVICE GroupCrew(const Group &whole, Board &places) : group(whole), board(places) {}
  FDET_DEVICE void barrier() const { group.barrier(); }

  FDET_DEVICE uint32_t max(uint32_t value) const {
    value = group.sub_max(value);
    if (group.thread() % width == 0) board[group.thread() / width] = value;
    group.barrier();
    FDET_UNROLL
    for (int first = 0; first < Threads / width; first += width)
      value = greater(value, board[lesser(first + group.thread() % width, group.threads() / width - 1)]);
    return group.sub_max(value);
  }

  FDET_DEVICE bool any_thread(bool value) const { return group.barrier_any(value); }
  FDET_DEVICE bool any_crew(bool value) const { return value; }

private:
  Group group;
  Board &board;
};

// What a pivot's holder tells its crew.
template <class T, int Columns> struct alignas(16) Step {
  T row[Columns];
  T inverse, pivot; // the inverse is scaled as the pivot's column was
  int swap;         // the row's position before the step
};

// A row's *rank* is the step at which it was the pivot row, and until then the complement of its position.
constexpr int padding_rank = INT32_MAX;
FDET_DEVICE int first_rank(int row, int rows) { return row < rows ? ~row : padding_rank; }
FDET_DEVICE int position_of(int rank) { return rank < 0 ? ~rank : rank; }

// Whether step k, which is done, subtracts a multiple of its pivot row from the row of this rank.
FDET_DEVICE bool takes_part(int rank, int k, bool jordan) {
  return jordan ? rank != k : static_cast<unsigned>(rank) > static_cast<unsigned>(k);
}

// `Rows` rows to a thread, and at most `Height` in all. Unless the goal is LU factors, all rows take part in each step.
//
// Each row bids one word: the leading bits of its entry's magnitude, and then its position, so that one reduction finds
// a pivot that is the largest to within a few percent. LU factors need LAPACK's very pivot, and look again where two
// bids come that close. NaN is the largest of all, so it becomes a pivot and is noticed.
template <class T, int Rows, int Columns, int Height> struct Panel {
  T value[Rows][Columns];
  int rank[Rows];

  // Takes `count` steps on as many columns, leaving the multipliers in place of the entries that they removed.
  template <class Crew>
  FDET_DEVICE void eliminate(const Crew &crew, Step<T, Columns> *steps, int count, fdet_goal goal) {
    FDET_UNROLL
    for (int j = 0; j < Columns; j++) {
      if (j >= count) break;
      take_step(crew, steps[j], find_pivot(crew, j, goal), j, j, Columns, goal);
    }
  }

  // The same for all columns, from step `first`, without a branch. Returns false, and leaves nonsense, if some pivot
  // needed a second look.
  template <fdet_goal Goal, class Crew>
  FDET_DEVICE bool eliminate_in_haste(const Crew &crew, Step<T, Columns> *steps, int first) {
    bool extreme = false, close = false;
    FDET_UNROLL
    for (int j = 0; j < Columns; j++) {
      const Choice choice = bid(crew, j);
      extreme |= choice.extreme;
      close |= choice.close;
      take_step(crew, steps[j], choice, first + j, j, Columns, Goal);
    }
    return !(Goal == FDET_GOAL_FACTORS ? crew.any_thread(extreme || close) : crew.any_crew(extreme));
  }

  // For a loop over the steps: takes step k on column 0, hands that column to use(r, entry), and shifts the others of
  // the first `live` to the left.
  template <class Crew, class Use>
  FDET_DEVICE void take_first_column(const Crew &crew, Step<T, Columns> &step, int k, int live, fdet_goal goal,
                                     Use use) {
    take_step(crew, step, find_pivot(crew, 0, goal), k, 0, live, goal);
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      use(r, value[r][0]);
      FDET_UNROLL
      for (int c = 1; c < Columns; c++)
        if (c < live) value[r][c - 1] = value[r][c];
    }
  }

private:
  using Bits = BitsOf<RealOf<T>>;
  static constexpr uint32_t offered = 1U << 31, tags = all_ones_over(Height - 1);

  struct Choice {
    T column[Rows]; // scaled, if the pivot is extreme
    int rank;
    bool mine;        // whether this thread holds the pivot,
    T inverse, pivot; // and if so these
    bool extreme, close;
  };

  // Takes step k on column j, and updates the columns before `to`.
  template <class Crew>
  FDET_DEVICE void take_step(const Crew &crew, Step<T, Columns> &step, Choice choice, int k, int j, int to,
                             fdet_goal goal) {
    const auto is_updated = [&](int c) { return c > j && c < to; };
    const bool factors = goal == FDET_GOAL_FACTORS;
    T(&column)[Rows] = choice.column;
    bool takes[Rows];
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      const bool holds = rank[r] == choice.rank;
      if (holds) {
        FDET_UNROLL
        for (int c = 0; c < Columns; c++)
          if (is_updated(c)) step.row[c] = value[r][c];
      }
      const int other = rank[r] == ~k ? choice.rank : rank[r];
      rank[r] = holds ? k : other;
      takes[r] = factors ? rank[r] < 0 : !holds;
      column[r] = choose(takes[r], column[r], T{});
    }
    if (choice.mine) {
      step.inverse = choice.inverse;
      step.pivot = choice.pivot;
      step.swap = ~choice.rank;
    }
    crew.barrier();

    const T inverse = step.inverse;
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      column[r] = column[r] * inverse;
      value[r][j] = choose(takes[r] || !factors, column[r], value[r][j]);
    }
    FDET_UNROLL
    for (int c = 0; c < Columns; c++) {
      if (!is_updated(c)) continue;
      const T entry = step.row[c];
      FDET_UNROLL
      for (int r = 0; r < Rows; r++) value[r][c] = multiply_add(-column[r], entry, value[r][c]);
    }
  }

  template <class Crew> FDET_DEVICE Choice bid(const Crew &crew, int j) const {
    constexpr uint32_t sizes = ~(offered | tags);
    Choice choice;
    uint32_t bids[Rows], own = 0, nearest = tags;
    choice.pivot = value[0][j];
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      const T entry = choice.column[r] = value[r][j];
      bids[r] = blend(sizes, leading_bits(is_complex<T> ? magnitude(entry) : real(entry)), rank[r]);
      if (r > 0) choice.pivot = choose(bids[r] > own, entry, choice.pivot);
      own = greater(own, bids[r]);
    }
    const uint32_t best = crew.max(own);
    choice.inverse = plain_reciprocal(choice.pivot); // in every thread, to overlap the search
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) nearest = lesser(nearest, (bids[r] ^ best) - 1);
    choice.rank = static_cast<int>(best | ~tags);
    choice.mine = own == best;
    choice.extreme = !is_ordinary<T>(best & ~offered);
    choice.close = nearest < tags;
    return choice;
  }

  template <class Crew> FDET_DEVICE Choice find_pivot(const Crew &crew, int j, fdet_goal goal) const {
    Choice choice = bid(crew, j);
    const bool exactly = goal == FDET_GOAL_FACTORS;
    const bool again = exactly ? crew.any_thread(choice.extreme || choice.close) : crew.any_crew(choice.extreme);
    if (__builtin_expect(again, false)) look_again(crew, choice, exactly);
    return choice;
  }

  // Finds the first of the largest entries. An extreme column is scaled by a power of two, so that no multiplier
  // overflows or underflows on the way. A zero pivot gives multipliers of zero. A crew that only keeps another company
  // keeps its choice, so that its bits do not depend on that other.
  template <class Crew> FDET_DEVICE void look_again(const Crew &crew, Choice &choice, bool exactly) const {
    T(&column)[Rows] = choice.column;
    constexpr int low_bits = 8 * sizeof(Bits) - 32;
    const auto size = [&](int r) { return rank[r] < 0 ? bit_cast<Bits>(magnitude(column[r])) : 0; };
    const auto max = [&](uint32_t word) { return crew.barrier(), crew.max(word); };
    Bits own = 0;
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) own = greater(own, size(r));
    Bits largest = Bits{max(static_cast<uint32_t>(own >> low_bits))} << low_bits;
    if constexpr (low_bits > 0) largest |= max(own >= largest ? static_cast<uint32_t>(own) : 0);
    uint32_t first = 0;
    FDET_UNROLL
    for (int r = 0; r < Rows; r++)
      first = rank[r] < 0 && size(r) == largest ? greater(first, static_cast<uint32_t>(rank[r])) : first;
    first = max(first);

    if (choice.extreme || exactly) choice.rank = static_cast<int>(first);
    choice.mine = false;
    const auto scale = power_of_two<RealOf<T>>(choice.extreme ? -exponent_of(bit_cast<RealOf<T>>(largest)) : 0);
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      choice.mine |= rank[r] == choice.rank;
      choice.pivot = choose(rank[r] == choice.rank, column[r], choice.pivot);
      column[r] = scaled(column[r], scale);
    }
    choice.inverse = choose(is_zero(choice.pivot), T{}, plain_reciprocal(scaled(choice.pivot, scale)));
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
