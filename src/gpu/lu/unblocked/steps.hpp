// The steps of an inverse or a determinant, one at a time, on a matrix in registers.
//
// A crew holds a *block* of columns: lane l has rows l, l + lanes and so on. The crew whose block has the present
// column finds the pivot and the multipliers. It posts them in scratch memory, and the crews of the other blocks follow
// a *round* of steps behind. Each has its own part of every pivot row, so nothing else passes between them.
//
// Registers cannot be indexed, so a crew's own steps rotate its columns to the left. The present one is then always
// the first, and the inverse's column that replaces it is the last.
#pragma once

#include "gpu/lu/pivoting.hpp"

namespace fdet {

// judging.cpp describes a `Shape`.
template <class T, class Shape> class UnblockedSteps {
  static constexpr int lanes = Shape::lanes, rows = Shape::rows, columns = Shape::columns, height = lanes * rows;
  static constexpr int round = Shape::round;
  static constexpr bool alone = Shape::blocks == 1;

  struct Posts {
    T multipliers[2 * round][rows][lanes];
    int pivot_rows[2 * round];
    int ranks[rows][lanes], flips[lanes]; // as the last block to finish its steps left them
  };
  struct Nothing {};

public:
  using Board = std::conditional_t<alone, Nothing, Posts>;

  // In scratch memory: the pivots by step, and for each place of an inverse's columns the pivot row of its step.
  struct Places {
    T *pivots;
    int *pivot_rows;
    Board *posts;
  };

  T value[rows][columns];
  int rank[rows]; // as in a Panel, but a row's position is always its number

  FDET_DEVICE UnblockedSteps(const Group &whole, Places places, int order, int number)
      : group(whole), shared(places), lane(whole.thread() % lanes), n(order), first(number * columns),
        end(lesser(first + columns, order)) {
    FDET_UNROLL
    for (int r = 0; r < rows; r++) rank[r] = first_rank(r * lanes + lane, n);
  }

  // The permutation is odd if an odd number of the crew's lanes say so.
  FDET_DEVICE bool is_odd() const { return flips < 0; }

  // An inverse's rows are left unscaled.
  template <bool Invert> FDET_DEVICE void run() {
    if constexpr (alone) {
      lead<Invert>();
    } else {
      static_assert(Invert);
      FDET_NO_UNROLL
      for (int k = 0; k < n;) {
        if (k == first) {
          if (k > 0) take_over();
          lead<Invert>();
          k = end;
          continue;
        }
        meet();
        const int last = lesser(k + round, n);
        FDET_NO_UNROLL
        for (int step = k; step < last; step++) follow(step);
        k = last;
      }
      take_over();
    }
    if (Invert) number_columns();
    group.sub_barrier();
  }

private:
  static constexpr uint32_t offered = 1U << 31, tags = all_ones_over(height - 1);

  struct Choice {
    uint32_t bid;
    T own_pivot, multipliers[rows]; // the multipliers are negated
    FDET_DEVICE int rank() const { return static_cast<int>(bid | ~tags); }
    FDET_DEVICE int row() const { return static_cast<int>(~bid & tags); }
  };

  FDET_DEVICE void meet() const {
#ifdef FDET_PORT_MEET
    group.meet();
#endif
  }

  FDET_DEVICE int lane_of(unsigned row) const { return (group.thread() % width & -lanes) | row % lanes; }

  template <bool Invert> FDET_DEVICE void lead() {
    Choice choice = choose_pivot();
    int k = first;
    lead_from<Invert, columns>(choice, k);
  }

  // A determinant has no use for the columns behind, so its loop narrows now and then.
  template <bool Invert, int Live> FDET_DEVICE void lead_from(Choice &choice, int &k) {
    constexpr int narrower = Invert || Live < Shape::narrowing ? 0 : Live - Shape::narrowing;
    FDET_NO_UNROLL
    for (; k < end - narrower; k++) {
      const bool extreme = !is_ordinary<T>(choice.bid & ~offered);
      if (__builtin_expect(LaneCrew<lanes>(group).any_crew(extreme), false)) choose_with_care(choice, extreme);
      T last[rows];
      commit<Invert>(choice, k, last);
      if constexpr (!alone) post(choice, k);
      update<1, Live>(choice.row(), choice.multipliers, [&] {
        FDET_UNROLL
        for (int r = 0; r < rows; r++)
          if (Invert) value[r][columns - 1] = last[r];
        choice = choose_pivot();
      });
    }
    if constexpr (narrower > 0) lead_from<Invert, narrower>(choice, k);
  }

  // Finds the best bid for the first column times `scale`, and this lane's own best entry.
  FDET_DEVICE Choice bid(RealOf<T> scale) const {
    Choice choice = {0, value[0][0], {}};
    FDET_UNROLL
    for (int r = 0; r < rows; r++) {
      const T entry = scaled(value[r][0], scale);
      const uint32_t own =
          blend(~(offered | tags), leading_bits(is_complex<T> ? magnitude(entry) : real(entry)), rank[r]);
      if (r > 0) choice.own_pivot = choose(own > choice.bid, value[r][0], choice.own_pivot);
      choice.bid = greater(choice.bid, own);
    }
    choice.bid = LaneCrew<lanes>(group).max(choice.bid);
    return choice;
  }

  FDET_DEVICE Choice choose_pivot() const {
    Choice choice = bid(1);
    const T inverse = shuffle(group, plain_reciprocal(-choice.own_pivot), lane_of(choice.row()));
    FDET_UNROLL
    for (int r = 0; r < rows; r++) choice.multipliers[r] = value[r][0] * inverse;
    return choice;
  }

  // For a pivot near underflow or overflow. A crew that only keeps another company keeps its choice.
  FDET_DEVICE void choose_with_care(Choice &choice, bool extreme) const {
    using R = RealOf<T>;
    const bool small = (choice.bid & ~offered) < leading_bits(R{1});
    const Choice again = bid(!extreme ? R{1} : small ? R{0x1p60} : R{0.25});
    const auto divisor = Divisor<T>::of(shuffle(group, again.own_pivot, lane_of(again.row())));
    choice.bid = again.bid;
    choice.own_pivot = again.own_pivot;
    FDET_UNROLL
    for (int r = 0; r < rows; r++)
      choice.multipliers[r] = choose(extreme, divisor.divide(-value[r][0]), choice.multipliers[r]);
  }

  // Records step k. Only an inverse needs its pivot row afterwards, and the `last` column.
  template <bool Invert> FDET_DEVICE void commit(Choice &choice, int k, T (&last)[rows]) {
    if (lane == choice.row() % lanes) {
      shared.pivots[k] = choice.own_pivot;
      if constexpr (!alone) shared.posts->pivot_rows[k & (2 * round - 1)] = choice.row();
    }
    FDET_UNROLL
    for (int r = 0; r < rows; r++) {
      const bool holds = rank[r] == choice.rank();
      flips ^= (static_cast<uint32_t>(choice.rank()) - rank[r]) & rank[r]; // negative for a waiting row above it
      rank[r] = holds ? k : rank[r];
      last[r] = choose(holds, make<T>(1), choice.multipliers[r]);
      if (Invert) choice.multipliers[r] = choose(holds, T{}, choice.multipliers[r]);
    }
  }

  FDET_DEVICE void post(const Choice &choice, int k) const {
    FDET_UNROLL
    for (int r = 0; r < rows; r++) shared.posts->multipliers[k & (2 * round - 1)][r][lane] = choice.multipliers[r];
    if (((k + 1) & (round - 1)) != 0 && k + 1 < end) return;
    if (k + 1 == end) {
      FDET_UNROLL
      for (int r = 0; r < rows; r++) shared.posts->ranks[r][lane] = rank[r];
      shared.posts->flips[lane] = flips;
    }
    meet();
  }

  // Places that no step has reached are the first, and get numbers from n.
  FDET_DEVICE void number_columns() const {
    const int unused = first + columns - end;
    FDET_UNROLL
    for (int r = 0; r < rows; r++) {
      const int row = r * lanes + lane;
      if (row < unused) shared.pivot_rows[first + row] = n + row;
      if (rank[r] >= first && rank[r] < end) shared.pivot_rows[rank[r] + unused] = row;
    }
  }

  FDET_DEVICE void take_over() {
    FDET_UNROLL
    for (int r = 0; r < rows; r++) rank[r] = shared.posts->ranks[r][lane];
    flips = shared.posts->flips[lane];
  }

  FDET_DEVICE void follow(int k) {
    T multipliers[rows];
    FDET_UNROLL
    for (int r = 0; r < rows; r++) multipliers[r] = shared.posts->multipliers[k & (2 * round - 1)][r][lane];
    const int row = shared.posts->pivot_rows[k & (2 * round - 1)];
    update<0, columns>(Shape::branches ? group.shuffle(row, 0) : row, multipliers, [] {});
  }

  // Adds multiples of a row to the columns from `Shift` to `Live`, moves them left by `Shift`, and calls then(). The
  // row is one of its lane's from `Low` to `High`. A crew that is a whole sub-group may branch on which.
  template <int Shift, int Live, int Low = 0, int High = rows, class Then>
  FDET_DEVICE void update(int row, const T (&multipliers)[rows], Then then) {
    if constexpr (Shape::branches && High - Low > 1) {
      constexpr int middle = (Low + High) / 2;
      if (row < middle * lanes)
        update<Shift, Live, Low, middle>(row, multipliers, then);
      else
        update<Shift, Live, middle, High>(row, multipliers, then);
    } else {
      FDET_UNROLL
      for (int c = Shift; c < Live; c++) {
        T top = value[Low][c];
        FDET_UNROLL
        for (int r = Low + 1; r < High; r++) top = choose(row >= r * lanes, value[r][c], top);
        top = shuffle(group, top, lane_of(row));
        FDET_UNROLL
        for (int r = 0; r < rows; r++) value[r][c - Shift] = multiply_add(multipliers[r], top, value[r][c]);
      }
      then();
    }
  }

  const Group &group;
  const Places shared;
  const int lane, n;
  int flips = 0;

public:
  const int first, end; // the block's columns
};

} // namespace fdet
