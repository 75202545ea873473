/* Loading a pairing. Its balance divides each mode's row and column by one power of two, so that all rows have a length
 * near 1. Their largest entries would not do: one mode of a large scale would leave all others' entries tiny. */
#ifndef FDET_CPU_LATTICE_PAIRING_H
#define FDET_CPU_LATTICE_PAIRING_H

#include "cpu/lattice/state.h"
#include "cpu/simd/copy.h"

INLINE scalar times_both(scalar a, double first, double second) {
  return scalar_of((real)(real_part(a) * first * second), (real)(imaginary_part(a) * first * second));
}

/* An entry that equals its mirror image's negative stays as it is. */
static void keep_skew_part(scalar *pairing, int64_t ld, int64_t modes) {
  for (int64_t i = 0; i < modes; i++) {
    pairing[i * ld + i] = ZERO;
    for (int64_t j = 0; j < i; j++) {
      const scalar excess = sum_of(pairing[i * ld + j], pairing[j * ld + i]);
      pairing[i * ld + j] = sum_of(pairing[i * ld + j], times_both(excess, -0.5, 1));
      pairing[j * ld + i] = negated(pairing[i * ld + j]);
    }
  }
}

/* Weights that bring the geometric mean of each row's entries, other than zeros, near 1. They undo any scaling. */
static void weigh_by_means(const scalar *pairing, int64_t ld, int64_t modes, double *weights, double *own) {
  for (int64_t i = 0; i < modes; i++) {
    int64_t exponents = 0;
    for (int64_t j = 0; j < modes; j++)
      exponents += is_zero(pairing[i * ld + j]) ? 0 : exponent_of(pairing[i * ld + j]);
    own[i] = (double)exponents;
    weights[i] = 0;
  }
  bool settled = false;
  for (int round = 0; round < BALANCING_ROUNDS && !settled; round++) {
    settled = true;
    for (int64_t i = 0; i < modes; i++) {
      double sum = own[i], count = 0;
      for (int64_t j = 0; j < modes; j++) {
        const double present = !is_zero(pairing[i * ld + j]);
        sum += present * (weights[i] + weights[j]);
        count += present;
      }
      settled &= fabs(sum) <= count;
      weights[i] -= sum / fmax(count, 1) * 0.7;
    }
  }
  for (int64_t i = 0; i < modes; i++) weights[i] = exp2(fmin(fmax(weights[i], -1000), 1000));
}

/* Weights that leave no entry over 1. */
static void weigh_by_largest(const scalar *pairing, int64_t ld, int64_t modes, double *weights) {
  for (int64_t i = 0; i < modes; i++) {
    vector most = splat(0);
    for (int64_t j = 0; j < modes; j += SPAN) most = larger(most, magnitudes(load(pairing + i * ld + j)));
    weights[i] = largest(most)[0] > 0 ? 1 / sqrt(largest(most)[0]) : 1;
  }
}

/* One round of Sinkhorn's iteration. Returns whether the rows were balanced already. */
static bool improve_weights(const scalar *pairing, int64_t ld, int64_t modes, double *weights, double *squares) {
  for (int64_t i = 0; i < modes; i++) {
    double sum = 0;
    for (int64_t j = 0; j < modes; j++) {
      const double re = real_part(pairing[i * ld + j]) * weights[i] * weights[j];
      sum += re * re;
      if (PARTS == 1) continue;
      const double im = imaginary_part(pairing[i * ld + j]) * weights[i] * weights[j];
      sum += im * im;
    }
    squares[i] = sum;
  }
  bool balanced = true;
  for (int64_t i = 0; i < modes; i++) {
    if (squares[i] == 0 && rows_within(pairing + i * ld, ld, 1, whole_vectors(modes), 0)) continue;
    balanced &= squares[i] > 0.7 && squares[i] < 1.4;
    const double length = sqrt(fmin(fmax(squares[i], DBL_MIN), DBL_MAX));
    weights[i] = fmin(fmax(weights[i] / sqrt(length), 0x1p-1000), 0x1p1000);
  }
  return balanced;
}

/* The iteration is slow from far away, so it gets two starts. It cannot balance every pattern of zeros, and would then
 * wipe out entries that count. */
static void find_weights(const scalar *pairing, int64_t ld, int64_t modes, double *weights, double *scratch) {
  weigh_by_means(pairing, ld, modes, weights, scratch);
  for (int start = 0; start < 2; start++) {
    for (int round = 0; round < BALANCING_ROUNDS; round++)
      if (improve_weights(pairing, ld, modes, weights, scratch)) return;
    weigh_by_largest(pairing, ld, modes, weights);
  }
}

static void adopt_pairing(cpu_lattice *lattice, const cpu_matrix *given, double *scratch) {
  const cpu_block *block = &lattice->blocks[0];
  const int64_t modes = block->modes, ld = block->ld;
  scalar *pairing = block->orbitals, *balanced = block->reference;
  import_rows(pairing, ld, given);
  keep_skew_part(pairing, ld, modes);
  double *weights = scratch;
  find_weights(pairing, ld, modes, weights, scratch + modes);
  for (int64_t i = 0; i < modes; i++) {
    lattice->exponents[i] = -fdet_balancing_exponent(weights[i] * sqrt(2));
    weights[i] = scalbn(1, -lattice->exponents[i]);
  }
  for (int64_t i = 0; i < modes; i++)
    for (int64_t j = 0; j < modes; j++) balanced[i * ld + j] = times_both(pairing[i * ld + j], weights[i], weights[j]);
}

#endif
