// What every elimination of a skew matrix shares: reading an entry, bidding for a pivot, the checks and the results.
#pragma once

#include "gpu/lu/pivoting.hpp"
#include "gpu/lu/singular/suspects.hpp"
#include "gpu/pfaffian/launches.h"
#include "skew.h"

namespace fdet::skew {

// Gathers the excess of skew.h, as leading bits that are rounded up.
template <class T> struct Excess {
  using R = RealOf<T>;
  uint32_t bits = 0;

  // Makes some entries those of the skew matrix, given their mirror images. One outside the chosen triangle may be
  // anything. side(e) has the sign of entry e's row less its column. Returns whether any may have changed.
  template <int Count, class Side>
  FDET_DEVICE bool fold(fdet_reading reading, T (&own)[Count], T (&mirror)[Count], Side side) {
    if (reading >= FDET_READING_UPPER) {
      FDET_UNROLL
      for (int e = 0; e < Count; e++) {
        own[e] =
            choose(side(e) == 0, T{}, choose((reading == FDET_READING_UPPER) == (side(e) < 0), own[e], -mirror[e]));
        mirror[e] = -own[e];
      }
    }
    bool exact = true;
    FDET_UNROLL
    for (int e = 0; e < Count; e++) exact &= is_zero(own[e] + mirror[e]);
    if (exact) return reading >= FDET_READING_UPPER;
    FDET_UNROLL
    for (int e = 0; e < Count; e++) {
      const T sum = own[e] + mirror[e];
      bits = greater(bits, size_bits(sum) + 1);
      own[e] = choose(is_zero(sum), own[e], scaled(own[e], R{0.5}) - scaled(mirror[e], R{0.5}));
    }
    bits = lesser(bits, leading_bits(static_cast<R>(INFINITY)));
    return true;
  }

  FDET_DEVICE double value() const { return bit_cast<R>(BitsOf<R>{bits} << (8 * sizeof(R) - 32)); }
};

// Enough ones for the number of any column.
FDET_DEVICE uint32_t tags_for(int n) { return (2U << exponent_of(static_cast<float>(greater(n - 1, 1)))) - 1; }

// The leading bits of an open entry's size, and then its column in the bits of `tags`. One reduction so finds a pivot
// that is the largest to within a few percent. NaN is the largest of all, and only zero bids no more than `tags`.
template <class T> FDET_DEVICE uint32_t bid_for(T x, int column, uint32_t tags) {
  return greater(size_bits(x) & ~tags, is_zero(x) ? 0 : tags + 1) | column;
}

// Compared by their bits, the pivots of a search can only grow, so it ends.
template <class T> FDET_DEVICE uint32_t multiplier_limit(T pivot) {
  static_assert(FDET_LARGEST_MULTIPLIER == 1 << 4);
  return size_bits(pivot) + (4U << leading_fraction_bits<RealOf<T>>);
}

// What becomes of a matrix's inverse.
enum Fate : int32_t { written, spoiled, left_alone };

// A *jury* is the crew of one matrix. It has a `member` and a count of `members`, `largest` and `sum` over them, and
// `any_crew`. Juries that share a sub-group call these functions together; one without a matrix has a negative `item`.

template <class T, class Jury>
FDET_DEVICE int32_t find_fault(const Jury &jury, const fdet_skew_work &work, int64_t item, Excess<T> excess) {
  const bool looking = item >= 0 && fdet_skew_may_be_faulty(work.job.reading, excess.value());
  if (!jury.any_crew(looking)) return 0;
  uint32_t worst = 0; // as unsigned numbers, the codes are in their order of precedence
  if (looking) {
    const fdet_skew a = fdet_skew_of(&work.job, work.first + item);
    for (int i = jury.member(); i < a.n; i += jury.members())
      worst = greater(worst, static_cast<uint32_t>(fdet_skew_row_fault(&a, i, excess.value())));
  }
  return static_cast<int32_t>(jury.largest(worst));
}

// What the steps have found. All the members of a jury hold the same.
template <class T> struct Findings {
  Determinant<T> pfaffian;
  PivotSpread<T> spread;
  int32_t info; // if not 0, it overrules the pivots
  bool overflowed;
};

// One member's part of a suspect's terms. Members lie in squares, so that both triangles are read in sectors.
template <class T, class Stored, class Entry>
FDET_DEVICE fdet_skew_terms sum_skew_terms(const fdet_skew_job &job, const Matrix<Stored> &a, int member, int members,
                                           Entry inverse) {
  constexpr int together = sizeof(T) > 8 ? 2 : 4;
  const int side = lesser(members, 8), n = static_cast<int>(job.a.rows);
  fdet_skew_terms terms{};
  FDET_NO_UNROLL
  for (int i = member / side; i < n; i += members / side) {
    FDET_NO_UNROLL
    for (int first = member % side; first < i; first += together * side) {
      T above[together], below[together], x[together];
      FDET_UNROLL
      for (int u = 0; u < together; u++) {
        const int j = lesser(first + u * side, i - 1);
        above[u] = convert<T>(a.get(j, i));
        below[u] = convert<T>(a.get(i, j));
        x[u] = inverse(i, j);
      }
      Excess<T>().fold(job.reading, above, below, [](int) { return -1; });
      FDET_UNROLL
      for (int u = 0; u < together; u++)
        if (first + u * side < i) fdet_skew_weigh(&terms, real(above[u]), imag(above[u]), real(x[u]), imag(x[u]));
    }
  }
  return terms;
}

// The same, which a repeated row makes infinite.
template <class T, class Entry>
FDET_DEVICE fdet_skew_terms weigh_suspect(const fdet_skew_work &work, int64_t item, int member, int members,
                                          Entry inverse) {
  const fdet_skew a = fdet_skew_of(&work.job, work.first + item);
  for (int j = member; j < a.n && fdet_skew_seeks_repeats(work.job.inverting, !is_double<T>); j += members)
    if (fdet_skew_row_repeats(&a, j)) return {HUGE_VAL, HUGE_VAL, 0};
  fdet_skew_terms terms{};
  if (!work.job.inverting) return terms;
  with_storage<T>(work.job.a.type, [&](auto tag) {
    const Matrix<typename decltype(tag)::Type> given(work.job.a, work.first + item);
    terms = sum_skew_terms<T>(work.job, given, member, members, inverse);
  });
  return terms;
}

// Judges the matrix, and stores all its results but the inverse, whose entries below the diagonal are inverse(i, j).
template <class T, class Jury, class Entry>
FDET_DEVICE Fate conclude(const Jury &jury, const fdet_skew_work &work, int64_t item, const Findings<T> &found,
                          Entry inverse) {
  using Wide = DoubleOf<T>;
  const fdet_skew_job &job = work.job;
  const int n = static_cast<int>(job.a.rows);
  int32_t of_pivots = found.info ? found.info : n % 2 ? (n + 1) / 2 : found.pfaffian.info();
  int32_t info = of_pivots == 0 && found.overflowed ? FDET_INFO_NOT_FINITE : of_pivots;
  fdet_screening screening{};
  screening.fraction = static_cast<float>(fdet_suspect_fraction(!is_double<T>, n, job.inverting));
  const bool suspect = item >= 0 && info == 0 && n > 2 && (work.second_try || found.spread.is_wide(screening));
  if (jury.any_crew(suspect)) {
    fdet_skew_terms terms{};
    if (suspect) terms = weigh_suspect<T>(work, item, jury.member(), jury.members(), inverse);
    terms = {jury.sum(terms.moduli), jury.sum(terms.squares), jury.sum(terms.trace)};
    if (suspect && !job.inverting && terms.moduli > 0) info = of_pivots = n / 2;
    if (suspect && job.inverting && fdet_skew_is_doubtful(&terms, !is_double<T>, n, work.second_try))
      info = FDET_INFO_SINGULAR;
  }
  if (item < 0) return left_alone;
  const bool may_retry = !is_double<T> && work.doubts;
  if (jury.member() == 0) {
    const int64_t w = work.first + item;
    store_determinant({job.pfaffians.sign, job.pfaffians.logabsdet, nullptr}, w, of_pivots, found.pfaffian.sign(),
                      found.pfaffian.logarithm());
    if (job.pfaffians.info) job.pfaffians.info[w] = info;
    if (job.values) {
      const Wide broken = choose(of_pivots > 0, Wide{}, not_a_number<Wide>());
      store_sign(job.values, w, choose(of_pivots == 0, found.pfaffian.value(), broken));
    }
    if (may_retry) work.doubts[item] = info == FDET_INFO_SINGULAR;
  }
  if (!job.inverting || (may_retry && info == FDET_INFO_SINGULAR)) return left_alone;
  return info == 0 || info == FDET_INFO_SINGULAR ? written : spoiled;
}

} // namespace fdet::skew
