// The decisions on 8 moves whose proposals are known. table(r, c) starts as row r of the dual times proposal c.
// Eliminating on the diagonal, and skipping the rejected moves, meets each move's ratio in turn and leaves the core.
#pragma once

#include "gpu/slater/sweep/couplings.hpp"

namespace fdet {

template <class T> FDET_DEVICE double logarithm_of(T ratio) {
  Determinant<T> factor;
  factor.take(ratio);
  return is_zero(ratio) ? -INFINITY : is_finite(ratio) ? factor.logarithm() : magnitude(ratio);
}

// The Metropolis test. A NaN leaves the move wanted, and so refused, unless the margin is infinite.
FDET_DEVICE bool is_wanted(double power, double logarithm, double margin) {
  return margin != INFINITY && !(power * logarithm <= margin);
}

// What comes of a move's ratio, by the test power * log|ratio| > margin.
template <class T> struct Outcome {
  bool moves, doubtful;
  T inverse;

  // `to_bits` is 1 / (power * log 2), or near it. A rough logarithm decides all but close calls and extreme ratios.
  // The guard must see at once a move whose logarithm to base 2 is beyond `reach`.
  static FDET_DEVICE Outcome roughly(T ratio, float to_bits, double margin, float reach) {
    using R = RealOf<T>;
    constexpr int fraction = leading_fraction_bits<R>;
    constexpr float doubt = 1e-4F;
    const uint32_t bits = leading_bits(is_complex<T> ? squared_modulus(ratio) : real(ratio)) & 0x7fffffffU;
    const float logarithm = static_cast<float>(static_cast<int>(bits >> fraction) - exponent_bias<R>) +
                            port::rough_log2(bit_cast<float>((bits << (23 - fraction) & 0x7fffffU) | 0x3f800000U));
    const float bar = static_cast<float>(margin) * to_bits, lead = (is_complex<T> ? logarithm / 2 : logarithm) - bar;
    const bool clear = std::fabs(lead) > doubt + doubt / 100 * std::fabs(logarithm);
    const bool far = lead > 0 && std::fabs(logarithm) > (is_complex<T> ? 2 * reach : reach);
    return {lead > 0, !is_ordinary<R>(bits) || !clear || far, plain_reciprocal(ratio)};
  }

  // Here `doubtful` means that the move is left to the guard.
  static FDET_DEVICE Outcome exactly(T ratio, double power, double margin, float reach) {
    constexpr double log_two = 0.693147180559945309417;
    const double logarithm = logarithm_of(ratio);
    const bool wanted = is_wanted(power, logarithm, margin);
    const bool plain = can_apply(ratio) && !std::isnan(margin) && std::fabs(logarithm) <= reach * log_two;
    return {wanted, wanted && !plain, Divisor<T>::of(ratio).reciprocal()};
  }
};

constexpr int few_moves = 3; // a last round of no more takes short cuts

template <class T> struct Table {
  alignas(16) T entries[depth][depth + pad_across<T>];

  int stop; // the row from which the moves are left to the guard
  float reach;

  // For one thread. Only a matrix that the guard trusts starts in the sweep's own kernels.
  FDET_DEVICE void open(const Walker<T> &walker, int first) {
    const fdet_walkers &state = walker.state;
    const fdet_guard &guard = walker.guard();
    const float limit = guard.ratio_limit * state.urgency.slack;
    const bool trusted = fdet_is_regular(walker.info()) && limit > 0 && guard.interval > state.urgency.interval;
    stop = first > 0 ? state.stops[walker.w] : trusted ? state.n : 0;
    reach = port::rough_log2(limit);
  }

  // For one sub-group, of which a lane takes each row. Decides rows [first, first + count) of the walker, and gives
  // each its ratio if it moved, and otherwise zero. If a rough outcome was doubtful, it starts again.
  // Move s takes couplings[s][i] from the margin of row i.
  FDET_DEVICE void decide(const Group &group, const fdet_sweeping &sweeping, int first, int count, double margin,
                          const double (*couplings)[depth], T *ratios) {
    constexpr double log_two = 0.693147180559945309417;
    // Out of this range the margin would not survive in single precision, and NaN makes every call a close one.
    const float to_bits = sweeping.power > 1e-6 && sweeping.power < 1e6
                              ? port::reciprocal(static_cast<float>(sweeping.power * log_two))
                              : NAN;
    const int lane = group.thread() % width;
    const bool coupled = sweeping.coupling.rows > 0;
    count = lesser(count, stop - first);
    const auto coupling = [&](int s) { return coupled ? couplings[s][lane % depth] : 0; };
    Row row = start(lane, margin);
    FDET_UNROLL
    for (int s = 0; s < depth; s++) {
      if (s == few_moves && count <= s) {
        skip_steps(lane, row);
        break;
      }
      take_step(group, s, count, coupling(s), Outcome<T>::roughly(row.entries[0], to_bits, row.margin, reach), row);
    }
    if (group.sub_count(row.doubtful) > 0) {
      group.sub_barrier();
      row = start(lane, margin);
      FDET_NO_UNROLL
      for (int s = 0; s < depth; s++) {
        const auto outcome = Outcome<T>::exactly(row.entries[0], sweeping.power, row.margin, reach);
        if (group.sub_count(outcome.doubtful && lane == s && s < count) > 0) {
          count = s;
          if (lane == 0) stop = first + s;
        }
        take_step(group, s, count, coupling(s), outcome, row);
      }
    }
    if (lane >= depth) return;
    const T scale = choose(is_zero(steps[lane].inverse), make<T>(1), -steps[lane].inverse);
    FDET_UNROLL
    for (int c = 0; c < depth; c++) entries[lane][c] = row.entries[c] * scale;
    ratios[lane] = choose(is_zero(steps[lane].inverse), T{}, steps[lane].row[0]);
  }

private:
  struct Row {
    T entries[depth];
    double margin;
    bool doubtful;
  };

  FDET_DEVICE Row start(int lane, double margin) const {
    Row row{{}, margin, false};
    FDET_UNROLL
    for (int c = 0; c < depth; c++) row.entries[c] = entries[lane % depth][c];
    return row;
  }

  // Turns the columns one place to the left. The move's column becomes the identity's, which drops a rejected proposal
  // even if it is NaN. A row is scaled only at the end.
  FDET_DEVICE void take_step(const Group &group, int s, int count, double coupling, const Outcome<T> &outcome,
                             Row &row) {
    const int lane = group.thread() % width;
    T(&own)[depth] = row.entries;
    Step &step = steps[s];
    row.doubtful |= outcome.doubtful & (lane == s) & (s < count);
    if (lane == s) {
      FDET_UNROLL
      for (int c = 0; c < depth; c++) step.row[c] = own[c];
    }
    group.sub_barrier();
    const T inverse = shuffle(group, choose(outcome.moves && s < count, -outcome.inverse, T{}), s);
    const bool moved = !is_zero(inverse), takes = moved && lane != s;
    const T multiplier = choose(takes, own[0] * inverse, T{});
    if (lane == s) step.inverse = inverse;
    FDET_UNROLL
    for (int c = 1; c < depth; c++) own[c - 1] = multiply_add(multiplier, step.row[c], own[c]);
    own[depth - 1] = choose(lane == s, make<T>(1), multiplier);
    row.margin -= moved ? coupling : 0;
  }

  // What the steps after the first few come to, if they have no moves.
  FDET_DEVICE void skip_steps(int lane, Row &row) {
    FDET_UNROLL
    for (int c = 0; c < few_moves; c++) row.entries[c] = row.entries[depth - few_moves + c];
    FDET_UNROLL
    for (int c = few_moves; c < depth; c++) row.entries[c] = make<T>(lane == c);
    if (lane >= few_moves && lane < depth) steps[lane].inverse = T{};
  }

  // The row of a move, which starts with its ratio; and the negated inverse of that, or zero if the row stays.
  struct alignas(16) Step {
    T row[depth], inverse;
  } steps[depth];
};

// For the group's first sub-group: writes the decisions on rows [first, first + count), and updates the determinant and
// the guard. The matrix's `work_row` keeps the ratios, for the coupling of the moves that later kernels make.
template <class T>
FDET_DEVICE void record_moves(const Group &group, const fdet_sweeping &sweeping, const Walker<T> &walker,
                              const T *ratios, int first, int count, int stop) {
  const float limit = walker.guard().ratio_limit / walker.state.urgency.in_sweep;
  const int32_t patience = walker.guard().patience;
  Determinant<T> product;
  int moved = 0;
  bool alarmed = false;
  for (int s = group.thread(); s < count; s += width) {
    fdet_mask_set(&sweeping.accepted, walker.w * walker.state.n + first + s, !is_zero(ratios[s]));
    if (sweeping.coupling.rows > 0) walker.work_row()[first + s] = ratios[s];
    if (is_zero(ratios[s])) continue;
    product.take(ratios[s]);
    moved++;
    alarmed |= !fdet_is_calm(limit, INFINITY, static_cast<float>(magnitude(ratios[s])), 0);
  }
  product.template join<width>(group);
  moved = sum_over(group, moved, width);
  alarmed = group.sub_count(alarmed) > 0;
  if (group.thread() != 0) return;
  walker.state.stops[walker.w] = stop;
  if (moved == 0) return;
  walker.multiply_determinant(product.sign(), product.logarithm());
  walker.guard().patience = alarmed ? 0 : patience - moved;
}

} // namespace fdet
