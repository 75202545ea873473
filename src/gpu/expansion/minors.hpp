// Minors one by one, under any reference and of any level, by elimination with complete pivoting. The last pivot is
// never divided by, so the cofactors of a singular minor come out right. As many threads as the pool has room for take
// a minor each. Then each part of the slope has one thread, which adds their cofactors in order.
#pragma once

#include "gpu/expansion/graph.hpp"
#include "gpu/expansion/tableau.hpp"

namespace fdet::sums {

// mantissa * 2^exponent, with a mantissa near 1.
template <class T> struct Product {
  T mantissa;
  int exponent;

  FDET_DEVICE Product times(T factor) const {
    const int first = exponent_of(factor);
    const T product = mantissa * scaled(factor, power_of_two<double>(-first));
    const int second = exponent_of(product);
    return {scaled(product, power_of_two<double>(-second)), exponent + first + second};
  }
  FDET_DEVICE T over(int shift) const {
    const int power = greater(lesser(exponent - shift, 2000), -2000);
    return scaled(scaled(mantissa, power_of_two<double>(power / 2)), power_of_two<double>(power - power / 2));
  }
};

// One thread's part of the pool, for minors of up to `room` rows.
template <class T> struct Minor {
  FDET_DEVICE Minor(char *pool, int n, int room, int worker)
      : block(reinterpret_cast<T *>(pool + worker * fdet_minor_bytes(n, room, sizeof(T)))),
        level(reinterpret_cast<int32_t *>(block + room * room)), holes(level + 1), particles(holes + room),
        spare(particles + room) {}

  // Brings the largest entry past (i, i) there. Returns whether that changes the sign.
  FDET_DEVICE bool bring_pivot(int k, int i) const {
    int best = i * k + i;
    for (int r = i; r < k; r++)
      for (int c = i; c < k; c++) best = magnitude(block[r * k + c]) > magnitude(block[best]) ? r * k + c : best;
    const int row = best / k, column = best % k;
    for (int r = 0; r < k; r++) exchange(block[r * k + i], block[r * k + column]);
    for (int c = 0; c < k; c++) exchange(block[i * k + c], block[row * k + c]);
    exchange(holes[i], holes[row]);
    exchange(particles[i], particles[column]);
    return (row != i) != (column != i);
  }

  // All steps but the last. Returns the signed product of their pivots, which is 0 if all cofactors are.
  FDET_DEVICE Product<T> eliminate(int k, bool negative) const {
    Product<T> leading{make<T>(negative ? -1 : 1), 0};
    for (int i = 0; i + 1 < k; i++) {
      const bool turned = bring_pivot(k, i);
      const T pivot = block[i * k + i];
      if (is_zero(pivot)) return {T{}, 0};
      leading = leading.times(choose(turned, -pivot, pivot));
      const auto divisor = Divisor<T>::of(pivot);
      block[i * k + i] = make<T>(1);
      for (int c = 0; c < k; c++) block[i * k + c] = divisor.divide(block[i * k + c]);
      for (int r = 0; r < k; r++) {
        if (r == i) continue;
        const T factor = -block[r * k + i];
        block[r * k + i] = T{};
        for (int c = 0; c < k; c++) block[r * k + c] = multiply_add(factor, block[i * k + c], block[r * k + c]);
      }
    }
    return leading;
  }

  // The last step, times its pivot, leaves the adjugate over the other pivots. This scales that by `factor`.
  FDET_DEVICE void form_adjugate(int k, T factor) const {
    T *const last = block + (k - 1) * k;
    const T own = factor * last[k - 1];
    last[k - 1] = make<T>(1);
    for (int b = 0; b < k; b++) last[b] = factor * last[b];
    for (int a = 0; a + 1 < k; a++) {
      const T across = -block[a * k + k - 1];
      block[a * k + k - 1] = T{};
      for (int b = 0; b < k; b++) block[a * k + b] = multiply_add(across, last[b], own * block[a * k + b]);
    }
  }

  T *block;
  int32_t *level; // of the adjugate that the block holds, or 0
  int32_t *holes, *particles, *spare;
};

template <class T> FDET_DEVICE void add_cofactors(const Sheet<T> &s, char *pool, int room, int workers) {
  int parts = 1;
  while (2 * parts * s.slope_rows() <= s.group.threads() && parts < s.outer && s.slope_rows() > 0) parts *= 2;
  for_each(s.group, s.slope_rows() * parts, [&](int at) {
    const int h = at / parts, part = at % parts;
    T *const row = s.slope() + h * s.outer;
    for (int worker = 0; worker < workers; worker++) {
      const Minor<T> m(pool, s.n, room, worker);
      const int k = *m.level;
      int b = -1;
      FDET_UNROLL_4
      for (int j = 0; j < k; j++) b = m.holes[j] == h ? j : b;
      for (int a = 0; b >= 0 && a < k; a++) {
        const int p = m.particles[a];
        if ((p & (parts - 1)) == part) row[p] = row[p] + m.block[a * k + b];
      }
    }
  });
}

// Fills in `place`, and returns the highest level under the walker's reference.
template <class T> FDET_DEVICE int place_orbitals(const Sheet<T> &s, int32_t *place) {
  for_each(s.group, s.ld, [&](int j) { place[s.order()[j]] = j; });
  double swaps = 0;
  for (int h = s.group.thread(); h < s.n; h += s.group.threads()) swaps += place[s.plan.order[h]] >= s.n ? 1 : 0;
  return lesser(s.plan.highest + static_cast<int>(sum_of_all(s.group, swaps)), fdet_highest_level(&s.plan));
}

// The far determinants or, away from the home, all, over 2^shift. Stores their minors, or adds them to the slope and
// the tally.
template <class T>
FDET_DEVICE fdet_leader eliminate_minors(const Sheet<T> &s, bool sloping, int shift, Tally<T> &found) {
  auto *const place = s.template in_workshop<int32_t>(s.job.workshops.place);
  const bool all = s.is(FDET_IS_AWAY);
  const int room = place_orbitals(s, place), count = all ? s.plan.determinants : s.plan.far_count;
  // The stage is idle, and much nearer than the pool. It serves if enough minors fit.
  const fdet_sum_workshops &shops = s.job.workshops;
  const int64_t each = fdet_minor_bytes(s.n, room, sizeof(T));
  const bool staged = 4 * (shops.stage.bytes / each) >= shops.pool_bytes / each;
  char *const pool = staged ? reinterpret_cast<char *>(s.array(shops.stage)) : s.template in_workshop<char>(shops.pool);
  const int workers =
      static_cast<int>(fdet_min((staged ? shops.stage.bytes : shops.pool_bytes) / each, s.group.threads()));
  // A minor's rank is its exponent, made positive, and then its number.
  constexpr double bias = 0x1p27, numbers = FDET_MAX_DETERMINANTS;
  double rank = 0, largest = 0, cofactor = 0;
  T sum{};
  const auto take = [&](const Minor<T> &m, int u) {
    *m.level = 0;
    const T weight = sloping ? s.weights()[u] : make<T>(1);
    if (is_zero(weight)) return;
    const int32_t *const occupation = s.plan.occupations + static_cast<int64_t>(u) * s.n;
    const fdet_excitation excitation = fdet_excite(occupation, s.n, place, m.holes, m.particles, m.spare);
    const int k = excitation.level;
    for (int at = 0; at < k * k; at++) m.block[at] = s.table()[m.holes[at / k] * s.ld + m.particles[at % k]];
    const Product<T> leading = m.eliminate(k, excitation.negative);
    const Product<T> whole = leading.times(k ? m.block[k * k - 1] : make<T>(1));
    if (!is_zero(whole.mantissa)) rank = greater(rank, (whole.exponent + bias) * numbers + u);
    const T term = weight * whole.over(shift);
    sum = sum + term;
    cofactor = fdet_worse(cofactor, magnitude(weight * leading.over(shift)));
    largest = sloping ? fdet_worse(largest, magnitude(term)) : largest + magnitude(term);
    if (!sloping) s.minors()[u] = term;
    if (!sloping || k == 0 || is_zero(leading.mantissa)) return;
    m.form_adjugate(k, weight * leading.over(shift));
    *m.level = k;
  };
  for (int first = 0; first < count; first += workers) {
    const int here = lesser(workers, count - first);
    for_each(s.group, here,
             [&](int i) { take(Minor<T>(pool, s.n, room, i), all ? first + i : s.plan.far[first + i]); });
    if (sloping) add_cofactors(s, pool, room, here);
  }
  found.sum = found.sum + sum_of_all(s.group, sum);
  found.largest = sloping ? fdet_worse(found.largest, largest_of_all(s.group, largest))
                          : found.largest + sum_of_all(s.group, largest);
  const auto best = static_cast<int64_t>(largest_of_all(s.group, rank));
  cofactor = largest_of_all(s.group, cofactor);
  if (best == 0) return {-1, 0, cofactor};
  return {static_cast<int32_t>(best % FDET_MAX_DETERMINANTS),
          static_cast<int32_t>(best / FDET_MAX_DETERMINANTS - static_cast<int64_t>(bias)), cofactor};
}

} // namespace fdet::sums
