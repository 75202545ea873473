/* The rules by which every back end balances a pairing. Each mode's row and column get one *weight*, so that all rows
 * have a length near 1. Their largest entries would not do: one mode of a large scale would leave all others' entries
 * tiny.
 *
 * Sinkhorn's iteration finds the weights. It is slow from far away, so it gets two starts. The first brings the
 * geometric mean of each row's entries, other than zeros, near 1, which undoes any scaling. The second leaves no entry
 * over 1. That also stands if both fail: the iteration cannot balance every pattern of zeros, and would then wipe out
 * entries that count. */
#ifndef FDET_LATTICE_BALANCE_H
#define FDET_LATTICE_BALANCE_H

#include "lattice_guard.h"

enum { FDET_BALANCING_ROUNDS = 32, FDET_BALANCING_STARTS = 2 };

/* The first start works on binary logarithms. `sum` is over the `count` weighted entries of a row that are not 0. */
FDET_INLINE bool fdet_mean_is_settled(double sum, double count) { return fabs(sum) <= count; }
FDET_INLINE double fdet_step_of_mean(double sum, double count) { return sum / fmax(count, 1.0) * -0.7; }
FDET_INLINE double fdet_weight_of_mean(double logarithm) { return exp2(fmin(fmax(logarithm, -1000.0), 1000.0)); }

FDET_INLINE double fdet_weight_of_largest(double largest) { return largest > 0 ? 1 / sqrt(largest) : 1; }

/* For a row that is not all zeros, whose weighted entries have this sum of squares. */
FDET_INLINE bool fdet_row_is_balanced(double squares) { return squares > 0.7 && squares < 1.4; }
FDET_INLINE double fdet_improved_weight(double weight, double squares) {
  const double length = sqrt(fmin(fmax(squares, DBL_MIN), DBL_MAX));
  return fmin(fmax(weight / sqrt(length), 0x1p-1000), 0x1p1000);
}

/* A mode's row and column are divided by 2 to this power. */
FDET_INLINE int fdet_exponent_of_weight(double weight) { return -fdet_balancing_exponent(weight * sqrt(2.0)); }

#endif
