// Products of pivots or ratios that neither overflow nor underflow.
#pragma once

#include "gpu/primitives/common.hpp"

namespace fdet {

template <class T> class Determinant {
public:
  using Wide = DoubleOf<T>;

  // Multiplies by the pivot of a step (from 0), negated if the step swapped rows.
  FDET_DEVICE void take(T pivot, int step = 0, bool swapped = false) {
    if (is_zero(pivot)) {
      zero_step = lesser(zero_step, step + 1);
      return;
    }
    const Wide factor = convert<Wide>(choose(swapped, -pivot, pivot));
    const int shift = exponent_of(factor);
    mantissa = mantissa * scaled(factor, power_of_two<double>(-shift));
    exponent += shift;
    normalise();
  }

  // Multiplies by a power of two.
  FDET_DEVICE void take_power(int power) { exponent += power; }

  // Joins the factors that each run of `Lanes` lanes has taken.
  template <int Lanes> FDET_DEVICE void join(const Group &group) {
    FDET_UNROLL
    for (int step = Lanes / 2; step > 0; step /= 2) {
      mantissa = mantissa * shuffle_xor(group, mantissa, step);
      exponent += group.shuffle_xor(exponent, step);
      zero_step = lesser(zero_step, group.shuffle_xor(zero_step, step));
    }
    normalise();
  }

  FDET_DEVICE int32_t info() const {
    return !is_finite(mantissa) ? FDET_INFO_NOT_FINITE : zero_step == none ? 0 : zero_step;
  }

  // These three hold where info() is 0.
  FDET_DEVICE Wide sign() const { return phase_of(mantissa); }
  FDET_DEVICE double logarithm() const {
    constexpr double log_two = 0.693147180559945309417;
    return (is_complex<T> ? 0.5 * std::log(squared_modulus(mantissa)) : std::log(magnitude(mantissa))) +
           exponent * log_two;
  }

  FDET_DEVICE Wide value() const {
    return make<Wide>(std::ldexp(real(mantissa), exponent), std::ldexp(imag(mantissa), exponent));
  }

  static FDET_DEVICE Wide phase_of(Wide x) {
    if constexpr (is_complex<T>)
      return scaled(x, 1 / std::sqrt(squared_modulus(x)));
    else
      return x < 0 ? -1 : 1;
  }

private:
  static constexpr int none = INT32_MAX;

  FDET_DEVICE void normalise() {
    const int shift = exponent_of(mantissa);
    mantissa = scaled(mantissa, power_of_two<double>(-shift));
    exponent += shift;
  }

  Wide mantissa = make<Wide>(1);
  int exponent = 0, zero_step = none;
};

template <class Wide> FDET_DEVICE Wide load_sign(const double *signs, int64_t w) {
  constexpr int parts = is_complex<Wide> ? 2 : 1;
  return make<Wide>(signs[w * parts], signs[w * parts + parts - 1]);
}

template <class Wide> FDET_DEVICE void store_sign(double *signs, int64_t w, Wide sign) {
  signs[is_complex<Wide> ? 2 * w : w] = real(sign);
  if constexpr (is_complex<Wide>) signs[2 * w + 1] = sign.im;
}

// Stores a determinant: the given one if `info` is 0, and otherwise the one that `info` implies.
template <class Wide>
FDET_DEVICE void store_determinant(const fdet_determinants &to, int64_t w, int32_t info, Wide sign, double logarithm) {
  if (to.sign) store_sign(to.sign, w, choose(info == 0, sign, choose(info > 0, Wide{}, not_a_number<Wide>())));
  if (to.logabsdet) to.logabsdet[w] = info == 0 ? logarithm : info > 0 ? -HUGE_VAL : not_a_number<double>();
  if (to.info) to.info[w] = info;
}

} // namespace fdet
