// The guard's last way, where no one table serves: an inverse for each determinant.
#pragma once

#include "gpu/expansion/minors.hpp"

namespace fdet::sums {

// Once the minors have been eliminated.
template <class T> FDET_DEVICE bool trusts_away(const Sheet<T> &s, double cofactor, double terms) {
  const auto *const place = s.template in_workshop<int32_t>(s.job.workshops.place);
  double size = 0, cancellation = 0;
  for_each(s.group, s.ld, [&](int j) {
    const int h = place[s.plan.order[j]];
    const double own = h < s.n ? size_of_row(s, h, cancellation) : 0;
    if (fdet_may_be_hole(&s.plan, j)) size = fdet_worse(size, own);
  });
  size = largest_of_all(s.group, size);
  return fdet_trusts_away(size, sum_of_all(s.group, cancellation), cofactor, terms, s.job.sums.allowance);
}

// Where the dual is summed, for particle i and place j of the plan's order. The pool is idle.
template <class T> FDET_DEVICE T &dual_at(const Sheet<T> &s, int i, int j) {
  return j < s.n ? s.template in_workshop<T>(s.job.workshops.pool)[j * s.n + i] : s.slope()[i * s.outer + j - s.n];
}

// Takes in determinant u, whose tableau has been built: stores its minor, or else adds to the dual and the tally.
template <class T> FDET_DEVICE void add_apart(const Sheet<T> &s, int u, bool sloping, double &top, Tally<T> &found) {
  auto *const place = s.template in_workshop<int32_t>(s.job.workshops.place);
  auto *const spare = s.template in_workshop<int32_t>(s.job.workshops.origins);
  for_each(s.group, s.ld, [&](int j) { place[s.order()[j]] = j; });
  const int32_t *const occupation = s.plan.occupations + static_cast<int64_t>(u) * s.n;
  const bool negative =
      s.group.barrier_any(s.group.thread() == 0 && fdet_excite(occupation, s.n, place, spare, spare, spare).negative);
  const fdet_gpu_value &own = s.books.reference;
  const double logarithm = s.is(FDET_IS_DEFICIENT) && !sloping ? top : own.logarithm;
  const double kept = fdet_raise_top(&top, logarithm), size = (negative ? -1 : 1) * std::exp(logarithm - top);
  const T factor = make<T>(size * own.sign[0], size * own.sign[1]) * (sloping ? s.weights()[u] : make<T>(1));
  const T term = choose(s.is(FDET_IS_DEFICIENT), T{}, factor);
  found.sum = scaled(found.sum, kept) + term;
  found.largest = fdet_worse(kept * found.largest, magnitude(term));
  if (!sloping)
    return for_each(s.group, u + 1, [&](int v) { s.minors()[v] = v < u ? scaled(s.minors()[v], kept) : term; });
  for_each(s.group, s.n * s.ld, [&](int at) {
    const int j = at / s.n, i = at % s.n, h = place[s.plan.order[j]];
    T &entry = dual_at(s, i, j);
    entry = scaled(entry, kept) + (h < s.n ? factor * s.tableau()[h * s.ld + i] : T{});
  });
}

// The minors are over a new reference value. The dual's home part takes the place of the inverse, and its outer part
// that of the slope. Neither is yet over the sum.
template <class T> FDET_DEVICE void finish_apart(Sheet<T> &s, bool sloping, double top) {
  for_each(s.group, sloping ? s.n * s.n : 0,
           [&](int at) { s.tableau()[at / s.n * s.ld + at % s.n] = dual_at(s, at % s.n, at / s.n); });
  s.books.reference = {{1, 0}, top};
  s.books.known = (s.books.known & ~FDET_IS_DEFICIENT) | FDET_IS_APART | (sloping ? 0 : FDET_ARE_FINE);
}

} // namespace fdet::sums
