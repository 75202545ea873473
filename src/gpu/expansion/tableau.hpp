// A walker's tableau: building it by Gauss-Jordan elimination, updating it by rank 1, and measuring its health.
#pragma once

#include "gpu/expansion/sheet.hpp"

namespace fdet::sums {

template <class T> FDET_DEVICE fdet_health measure(const Sheet<T> &s) {
  const T *const inverse = s.tableau(), *const a = s.orbitals();
  const int32_t *const order = s.order();
  const double *const lengths = s.lengths();
  const int count = s.plan.orbitals;
  double size = 0, scatter = 0;
  const auto term = [&](int i, int h) {
    const double entry = magnitude(inverse[h * s.ld + i]), product = entry * magnitude(a[i * count + order[h]]);
    size = fdet_worse(size, entry * lengths[i]);
    return product * product;
  };
  for_dots(s.group, s.n, s.n, 4, term, [&](int /*i*/, double sum) { scatter = fdet_worse(scatter, sum); });
  scatter = std::sqrt(largest_of_all(s.group, scatter));
  return {largest_of_all(s.group, scatter <= DBL_MAX ? size : HUGE_VAL), scatter, 0};
}

// Subtracts column times row from the tableau, and leaves in column i what that takes from 0.
template <class T> FDET_DEVICE void subtract_outer(const Sheet<T> &s, int i, T own_entry, int kept_row) {
  T *const x = s.tableau();
  const T *const row = s.row(), *const column = s.column();
  for_each(s.group, s.n * s.ld, [&](int at) {
    const int h = at / s.ld, j = at - h * s.ld;
    const T factor = choose(j == i, own_entry, row[j]);
    x[at] = choose(h == kept_row, factor, multiply_add(-column[h], factor, choose(j == i, T{}, x[at])));
  });
}

// Copies the orbitals in, in the walker's order. Tells whether they are finite.
template <class T> FDET_DEVICE bool take_orbitals(const Sheet<T> &s) {
  const T *const a = s.orbitals();
  const int count = s.plan.orbitals;
  T *const x = s.tableau();
  for_each(s.group, s.n * s.ld, [&](int at) { x[at] = a[at / s.ld * count + s.order()[at % s.ld]]; });
  for_each(s.group, s.n, [&](int i) {
    double length = 0;
    for (int j = 0; j < s.ld; j++) length = greater(length, magnitude(x[i * s.ld + j]));
    s.lengths()[i] = length;
  });
  bool finite = true;
  for_each(s.group, s.n * count, [&](int at) { finite = finite && is_finite(a[at]); });
  return !s.group.barrier_any(!finite);
}

template <class Item> FDET_DEVICE void exchange(Item &a, Item &b) {
  const Item saved = a;
  a = b;
  b = saved;
}

// Puts the rows back in the plan's order. Returns whether that changes the sign.
template <class T> FDET_DEVICE bool restore_order(const Sheet<T> &s, int32_t *origins) {
  T *const x = s.tableau();
  bool odd = false;
  for (int h = 0; h < s.n;) {
    const int target = origins[h];
    if (target == h) {
      h++;
      continue;
    }
    for_each(s.group, s.ld, [&](int j) { exchange(x[h * s.ld + j], x[target * s.ld + j]); });
    for_each(s.group, 1, [&](int /*first*/) { exchange(origins[h], origins[target]); });
    odd = !odd;
  }
  return odd;
}

// With pivots among the first `end` orbitals. Returns the flags that the tableau earns. origins[place] is where that
// orbital lies in the plan's order, by which the weights go. If `exact`, a row with no pivot is left to the last, and
// the determinant times the inverse is then the adjugate, with no trace of the stand-in.
template <class T>
FDET_DEVICE int32_t eliminate(Sheet<T> &s, bool away, bool exact, int end, int32_t *origins, const double *weights) {
  T *const x = s.tableau(), *const row = s.row(), *const column = s.column();
  Determinant<T> determinant;
  int32_t flags = 0;
  int last = s.n - 1;
  for (int i = 0; i < s.n;) {
    const auto size = [&](int j) { return magnitude(x[i * s.ld + i + j]) * weights[origins[i + j]]; };
    const int chosen = i + find_largest(s.group, end - i, size);
    for_each(s.group, s.n, [&](int h) {
      exchange(x[h * s.ld + i], x[h * s.ld + chosen]);
      column[h] = x[h * s.ld + i];
      if (h == 0) exchange(origins[i], origins[chosen]);
    });
    T pivot = column[i];
    if (exact && is_zero(pivot) && i < last && last == s.n - 1) {
      for_each(s.group, s.ld, [&](int j) { exchange(x[i * s.ld + j], x[last * s.ld + j]); });
      determinant.take(make<T>(-1));
      last = i;
      continue;
    }
    if (is_zero(pivot)) {
      pivot = make<T>(fdet_least_pivot(s.lengths()[i]));
      flags = FDET_IS_DEFICIENT;
      const bool null = exact && i < s.n - 1; // two ranks are lost, and the adjugate is 0
      for_each(s.group, exact ? s.n * s.ld : 0,
               [&](int at) { x[at] = choose(null || (at / s.ld < i && at % s.ld < i), T{}, x[at]); });
      if (null) break;
    }
    determinant.take(pivot);
    const auto divisor = Divisor<T>::of(pivot);
    for_each(s.group, s.ld, [&](int j) { row[j] = divisor.divide(x[i * s.ld + j]); });
    subtract_outer(s, i, divisor.reciprocal(), i);
    i++;
  }
  if (last < s.n - 1) for_each(s.group, s.n, [&](int h) { exchange(x[h * s.ld + last], x[h * s.ld + s.n - 1]); });
  if (!away && restore_order(s, origins)) determinant.take(make<T>(-1));
  s.books.reference = value_of(determinant);
  bool finite = determinant.info() == 0;
  for_each(s.group, s.n * s.ld, [&](int at) { finite = finite && is_finite(x[at]); });
  return s.group.barrier_any(!finite) ? FDET_IS_BROKEN : flags;
}

// The size of row h of the inverse. Adds its part to the cancellation.
template <class T> FDET_DEVICE double size_of_row(const Sheet<T> &s, int h, double &cancellation) {
  const T *const row = s.tableau() + h * s.ld, *const column = s.orbitals() + s.order()[h];
  double size = 0;
  for (int i = 0; i < s.n; i++) {
    size = fdet_worse(size, magnitude(row[i]) * s.lengths()[i]);
    cancellation += magnitude(row[i]) * magnitude(column[i * s.plan.orbitals]);
  }
  return size;
}

// Gives the reference's orbitals their next weights, and tells whether those are worth another elimination.
template <class T> FDET_DEVICE bool survey(const Sheet<T> &s, const int32_t *origins, double *weights) {
  fdet_survey own{};
  for_each(s.group, s.n, [&](int h) {
    const double size = size_of_row(s, h, own.cancellation);
    fdet_survey_column(&own, size, fdet_weight_of(size, false) / weights[origins[h]]);
    weights[origins[h]] = fdet_weight_of(size, false);
  });
  const fdet_survey all{largest_of_all(s.group, own.size), sum_of_all(s.group, own.cancellation),
                        1 / largest_of_all(s.group, own.least_change > 0 ? 1 / own.least_change : 0),
                        largest_of_all(s.group, own.largest_change)};
  return fdet_wants_balance(&all, s.job.sums.allowance);
}

template <class T> FDET_DEVICE void build_tableau(Sheet<T> &s, int32_t reference, bool apart) {
  const bool away = reference != FDET_AT_HOME;
  auto *const origins = s.template in_workshop<int32_t>(s.job.workshops.origins);
  auto *const weights = s.template in_workshop<double>(s.job.workshops.line);
  for_each(s.group, s.ld, [&](int j) {
    origins[j] = j;
    weights[j] = fdet_first_weight(&s.plan, reference, j);
  });
  if (reference >= 0) for_each(s.group, 1, [&](int /*first*/) { fdet_bring_forward(&s.plan, weights, origins); });
  for_each(s.group, s.ld, [&](int j) { s.order()[j] = s.plan.order[origins[j]]; });
  int32_t flags = 0;
  bool exact = false;
  for (int pass = 1, zero_pivots = 0;; pass++) {
    const int end = reference == FDET_BY_PIVOTING && pass == 1 ? s.ld : s.n;
    flags = take_orbitals(s) ? eliminate(s, away, exact, end, origins, weights) : FDET_IS_BROKEN;
    for_each(s.group, s.ld, [&](int j) { s.order()[j] = s.plan.order[origins[j]]; });
    zero_pivots += flags == FDET_IS_DEFICIENT ? 1 : 0;
    if (exact) flags |= FDET_IS_DEFICIENT;
    if (flags == FDET_IS_BROKEN || exact) break;
    if (fdet_may_balance(&s.plan, away, pass, zero_pivots) && survey(s, origins, weights)) continue;
    exact = apart && flags == FDET_IS_DEFICIENT;
    if (!exact) break;
  }
  const int32_t kept = s.books.known & FDET_OUTLIVES_TABLEAU;
  s.books.known = kept | FDET_HAS_TABLEAU | FDET_HAD_TABLEAU | flags | (away ? FDET_IS_AWAY : 0);
  if (!away && !flags) s.books.health = measure(s);
}

// Once row i of the orbitals has changed. Tells whether the tableau may be kept.
template <class T> FDET_DEVICE bool update_tableau(Sheet<T> &s, int i) {
  const T *const values = s.orbitals() + i * s.plan.orbitals;
  T *const x = s.tableau(), *const change = s.row(), *const column = s.column(), *const ordered = s.line();
  double length = 0;
  for (int j = s.group.thread(); j < s.ld; j += s.group.threads()) {
    ordered[j] = values[s.order()[j]];
    length = fdet_worse(length, magnitude(ordered[j]));
  }
  length = largest_of_all(s.group, length);
  bool moderate = true;
  for (int r = s.group.thread(); r < s.n; r += s.group.threads()) {
    if (r == i) s.lengths()[r] = length;
    moderate = moderate && fdet_is_moderate_row(s.lengths()[r]);
  }
  if (s.group.barrier_any(!moderate)) return false;
  for_dots(
      s.group, s.ld, s.n, 1, [&](int j, int h) { return ordered[h] * x[h * s.ld + j]; },
      [&](int j, T sum) { change[j] = choose(j < s.n, sum, sum - ordered[j]); });
  const T ratio = change[i];
  if (!(magnitude(ratio) > 0x1p-500 && magnitude(ratio) < 0x1p500)) return false;
  const T factor = plain_reciprocal(ratio);
  for_each(s.group, s.n, [&](int h) { column[h] = x[h * s.ld + i] * factor; });
  subtract_outer(s, i, make<T>(-1), -1);
  s.books.reference = times(s.books.reference, ratio);
  const fdet_health now = measure(s);
  return fdet_survives_move(&s.books.health, now.size, now.scatter, s.job.sums.allowance);
}

} // namespace fdet::sums
