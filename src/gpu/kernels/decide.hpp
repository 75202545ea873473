// The decisions of a block of K moves whose proposals are known. table(r, c) starts as row r of the dual times proposal
// c. Eliminating on the diagonal, and skipping the rejected moves, meets each move's ratio in turn and leaves the core.
#pragma once

#include "walker.hpp"

namespace fdet {

// What comes of a move's ratio.
template <class T> struct Outcome {
  bool moves, refused;
  T inverse;
};

// Tests whether power * log|ratio| > margin. `to_bits` is 1 / (power * log 2), or near it: a rough logarithm settles
// all but the close calls and the extreme ratios.
template <class T> FDET_DEVICE Outcome<T> outcome_of(T ratio, double power, float to_bits, double margin) {
  using R = RealOf<T>;
  constexpr int fraction = leading_fraction_bits<R>;
  constexpr float doubt = 1e-3F;
  const uint32_t bits = leading_bits(is_complex<T> ? squared_modulus(ratio) : magnitude(ratio));
  const float logarithm = static_cast<float>(static_cast<int>(bits >> fraction) - exponent_bias<R>) +
                          port::rough_log2(bit_cast<float>((bits << (23 - fraction) & 0x7fffffU) | 0x3f800000U));
  const float lead = (is_complex<T> ? logarithm / 2 : logarithm) - static_cast<float>(margin) * to_bits;
  const T inverse = plain_reciprocal(ratio);
  if (__builtin_expect(is_ordinary<R>(bits) && std::fabs(lead) > doubt, true)) return {lead > 0, false, inverse};

  Determinant<T> factor;
  factor.take(ratio);
  const double exact = is_zero(ratio) ? -INFINITY : is_finite(ratio) ? factor.logarithm() : magnitude(ratio);
  const bool wanted = power * exact > margin;
  return {wanted && can_apply(ratio), wanted && !can_apply(ratio), Divisor<T>::of(ratio).reciprocal()};
}

// A crew of Down x Across threads holds the table, each thread every Down-th row and every Across-th column.
template <class T, int K, int Down, int Across> class Table {
  static constexpr int rows = K / Down, columns = K / Across, stretch = Down < Across ? Down : Across;

public:
  struct Shared {
    T row[2][K], column[2][K];
    double margin[2];
  };

  FDET_DEVICE Table(int thread) : me(thread), y(thread / Across), x(thread % Across) {}

  // Calls visit(r, c, entry) for this thread's entries.
  template <class Visit> FDET_DEVICE void each(Visit visit) {
    FDET_UNROLL
    for (int at = 0; at < rows * columns; at++)
      visit(y + at / columns * Down, x + at % columns * Across, value[at / columns][at % columns]);
  }

  // Decides rows [first, first + count) of the walker. Thread s < count brings the margin of row first + s, and gets
  // that row's ratio if it moved, and otherwise zero.
  template <class Barrier>
  FDET_DEVICE T decide(Barrier barrier, Shared &shared, const fdet_sweeping &sweeping, const Walker<T> &walker,
                       int first, int count, double margin) {
    constexpr double log_two = 0.693147180559945309417;
    // Out of this range the margin would not survive in single precision, and NaN makes every call a close one.
    const float to_bits = sweeping.power > 1e-6 && sweeping.power < 1e6
                              ? port::reciprocal(static_cast<float>(sweeping.power * log_two))
                              : NAN;
    T mine{};
    FDET_UNROLL
    for (int start = 0; start < K; start += stretch) {
      const int i = start / Down, j = start / Across;
      FDET_NO_UNROLL
      for (int s = start; s < lesser(start + stretch, count); s++) {
        T(&row)[K] = shared.row[s % 2], (&column)[K] = shared.column[s % 2];
        const bool coupled = sweeping.coupling.rows > 0 && me > s && me < count;
        const double coupling = coupled ? fdet_real_at(&sweeping.coupling, walker.w, first + me, first + s) : 0;
        const bool in_row = y == s % Down, in_column = x == s % Across;
        FDET_UNROLL
        for (int c = 0; c < columns; c++)
          if (in_row) row[x + c * Across] = value[i][c];
        FDET_UNROLL
        for (int r = 0; r < rows; r++)
          if (in_column) column[y + r * Down] = value[r][j];
        if (me == s) shared.margin[s % 2] = margin;
        barrier();

        const T ratio = row[s];
        const auto [moves, refused, inverse] = outcome_of(ratio, sweeping.power, to_bits, shared.margin[s % 2]);
        if (refused && me == 0) walker.flag(FDET_INFO_REFUSED);
        // The column becomes the identity's, which drops a rejected proposal even if it is NaN.
        FDET_UNROLL
        for (int r = 0; r < rows; r++) value[r][j] = choose(in_column, make<T>(r == i && in_row), value[r][j]);
        if (!moves) continue;
        if (me == s) mine = ratio;
        margin -= coupling;
        T top[columns];
        FDET_UNROLL
        for (int c = 0; c < columns; c++) top[c] = choose(c == j && in_column, inverse, row[x + c * Across] * inverse);
        FDET_UNROLL
        for (int r = 0; r < rows; r++) {
          const T factor = -column[y + r * Down];
          FDET_UNROLL
          for (int c = 0; c < columns; c++)
            value[r][c] = choose(r == i && in_row, top[c], multiply_add(factor, top[c], value[r][c]));
        }
      }
    }
    return mine;
  }

private:
  const int me, y, x;
  T value[rows][columns];
};

// The margin of a later row, once rows [first, first + count) have moved wherever their ratio is not zero.
template <class T>
FDET_DEVICE double coupled_margin(const fdet_sweeping &sweeping, int64_t w, int row, double margin, const T *ratios,
                                  int first, int count) {
  if (sweeping.coupling.rows == 0) return margin;
  FDET_UNROLL_4
  for (int s = 0; s < count; s++)
    if (!is_zero(ratios[s])) margin -= fdet_real_at(&sweeping.coupling, w, row, first + s);
  return margin;
}

// For the group's first sub-group: writes the decisions on rows [first, first + count), and updates the determinant.
template <class T>
FDET_DEVICE void record_moves(const Group &group, const fdet_sweeping &sweeping, const Walker<T> &walker,
                              const T *ratios, int first, int count) {
  Determinant<T> product;
  int moved = 0;
  for (int s = group.thread(); s < count; s += width) {
    if (!is_zero(ratios[s])) product.take(ratios[s]), moved++;
    fdet_mask_set(&sweeping.accepted, walker.w * walker.state.n + first + s, !is_zero(ratios[s]));
  }
  product.template join<width>(group);
  if (group.sub_count(moved > 0) > 0 && group.thread() == 0)
    walker.multiply_determinant(product.sign(), product.logarithm());
}

} // namespace fdet
