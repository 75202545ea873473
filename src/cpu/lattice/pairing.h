/* Loading a pairing, and balancing it by the rules of lattice_balance.h. */
#ifndef FDET_CPU_LATTICE_PAIRING_H
#define FDET_CPU_LATTICE_PAIRING_H

#include "cpu/lattice/state.h"
#include "cpu/simd/copy.h"
#include "lattice_balance.h"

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

static void weigh_by_means(const scalar *pairing, int64_t ld, int64_t modes, double *weights, double *own) {
  for (int64_t i = 0; i < modes; i++) {
    int64_t exponents = 0;
    for (int64_t j = 0; j < modes; j++)
      exponents += is_zero(pairing[i * ld + j]) ? 0 : exponent_of(pairing[i * ld + j]);
    own[i] = (double)exponents;
    weights[i] = 0;
  }
  bool settled = false;
  for (int round = 0; round < FDET_BALANCING_ROUNDS && !settled; round++) {
    settled = true;
    for (int64_t i = 0; i < modes; i++) {
      double sum = own[i], count = 0;
      for (int64_t j = 0; j < modes; j++) {
        const double present = !is_zero(pairing[i * ld + j]);
        sum += present * (weights[i] + weights[j]);
        count += present;
      }
      settled &= fdet_mean_is_settled(sum, count);
      weights[i] += fdet_step_of_mean(sum, count);
    }
  }
  for (int64_t i = 0; i < modes; i++) weights[i] = fdet_weight_of_mean(weights[i]);
}

static void weigh_by_largest(const scalar *pairing, int64_t ld, int64_t modes, double *weights) {
  for (int64_t i = 0; i < modes; i++) {
    vector most = splat(0);
    for (int64_t j = 0; j < modes; j += SPAN) most = larger(most, magnitudes(load(pairing + i * ld + j)));
    weights[i] = fdet_weight_of_largest(largest(most)[0]);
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
    balanced &= fdet_row_is_balanced(squares[i]);
    weights[i] = fdet_improved_weight(weights[i], squares[i]);
  }
  return balanced;
}

static void find_weights(const scalar *pairing, int64_t ld, int64_t modes, double *weights, double *scratch) {
  weigh_by_means(pairing, ld, modes, weights, scratch);
  for (int start = 0; start < FDET_BALANCING_STARTS; start++) {
    for (int round = 0; round < FDET_BALANCING_ROUNDS; round++)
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
    lattice->exponents[i] = fdet_exponent_of_weight(weights[i]);
    weights[i] = scalbn(1, -lattice->exponents[i]);
  }
  for (int64_t i = 0; i < modes; i++)
    for (int64_t j = 0; j < modes; j++) balanced[i * ld + j] = times_both(pairing[i * ld + j], weights[i], weights[j]);
}

#endif
