// Brings the matrices that have no inverse to the host, where an elimination in long double finds their cofactors.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "context.hpp"

namespace binding {

constexpr size_t bytes_at_once = size_t{1} << 24;

template <class Number> long double size_of(const Number &x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); }

template <template <class> class Elimination, class Scalar, class Wide>
void fill_in(fdet_context *context, const fdet_batch &a, const fdet_batch &dual, const std::vector<size_t> &chosen) {
  const auto n = static_cast<size_t>(a.rows);
  const size_t size = n * n, bytes = size * sizeof(Scalar);
  const size_t at_once = std::clamp<size_t>(bytes_at_once / bytes, 1, chosen.size());
  std::vector<Scalar> on_host(at_once * size);
  for (size_t first = 0; first < chosen.size(); first += at_once) {
    const size_t count = std::min(at_once, chosen.size() - first);
    for (size_t i = 0; i < count; i++)
      check(fdet_copy(context, &on_host[i * size], static_cast<Scalar *>(a.data) + chosen[first + i] * size, bytes));
    check(fdet_synchronize(context));
    for (size_t i = 0; i < count; i++) {
      Scalar *const matrix = &on_host[i * size];
      if (!std::all_of(matrix, matrix + size, [](const Scalar &x) { return std::isfinite(size_of(Wide(x))); }))
        continue;
      Elimination<Wide>(matrix, n).write_cofactors(matrix);
      check(fdet_copy(context, static_cast<Scalar *>(dual.data) + chosen[first + i] * size, matrix, bytes));
    }
    check(fdet_synchronize(context));
  }
}

template <template <class> class Elimination>
void fill_in_by(fdet_context *context, const fdet_batch &a, const fdet_batch &dual, const int32_t *info) {
  if (a.count == 0 || a.rows == 0) return;
  std::vector<int32_t> codes(a.count);
  check(fdet_copy(context, codes.data(), info, codes.size() * sizeof(int32_t)));
  check(fdet_synchronize(context));
  std::vector<size_t> chosen;
  for (size_t w = 0; w < codes.size(); w++)
    if (codes[w] != 0) chosen.push_back(w);
  if (chosen.empty()) return;
  switch (a.type) {
  case FDET_FLOAT32: return fill_in<Elimination, float, long double>(context, a, dual, chosen);
  case FDET_FLOAT64: return fill_in<Elimination, double, long double>(context, a, dual, chosen);
  case FDET_COMPLEX64:
    return fill_in<Elimination, std::complex<float>, std::complex<long double>>(context, a, dual, chosen);
  default: return fill_in<Elimination, std::complex<double>, std::complex<long double>>(context, a, dual, chosen);
  }
}

} // namespace binding
