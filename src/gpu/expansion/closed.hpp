// Minors of levels 2 to 4 and their cofactors, in closed form. launches.h tells how the cofactors reach the slope with
// no atomics, and in an order that never changes.
#pragma once

#include "gpu/expansion/sheet.hpp"

namespace fdet::sums {

// For the cancellation of one level: the sizes of its minors' terms, and of the minors.
using Sizes = Complex<double>;

// Along the first row. Unless it is null, `sizes` is added to, by level.
template <int K, class T>
FDET_DEVICE T closed_minor(const T *table, const int32_t *rows, const int32_t *columns, [[maybe_unused]] Sizes *sizes) {
  if constexpr (K == 1) {
    return table[rows[0] + columns[0]];
  } else {
    T sum{};
    FDET_UNROLL
    for (int c = 0; c < K; c++) {
      int32_t others[K - 1];
      FDET_UNROLL
      for (int j = 0; j < K - 1; j++) others[j] = columns[j + (j >= c ? 1 : 0)];
      const T term = table[rows[0] + columns[c]] * closed_minor<K - 1>(table, rows + 1, others, sizes);
      sum = c == 0 ? term : sum + choose(c % 2 == 1, -term, term);
      if (sizes) sizes[K].re += magnitude(term);
    }
    if (sizes) sizes[K].im += magnitude(sum);
    return sum;
  }
}

// The lines of a K x K array, `apart` from one another, but for line `gone`.
template <int K> struct Lines {
  FDET_DEVICE Lines(int apart, int gone) {
    FDET_UNROLL
    for (int j = 0; j < K; j++) of[j] = apart * (j + (j >= gone ? 1 : 0));
  }
  int32_t of[K];
};

// Gives take(u, determinant) a listed determinant and, unless `stage` is null, puts its weighted cofactors there.
template <int K, class T, class Take>
FDET_DEVICE void close_minor(const Sheet<T> &s, const int32_t *listed, const T *table, T *stage, Sizes *sizes,
                             Take take) {
  int32_t entry[1 + 2 * K];
  FDET_UNROLL
  for (int j = 0; j <= 2 * K; j++) entry[j] = listed[j];
  const bool negative = (entry[0] & 1) != 0;
  const T weight = stage ? s.weights()[entry[0] >> 1] : T{};
  T block[K * K];
  FDET_UNROLL
  for (int at = 0; at < K * K; at++) block[at] = table[entry[1 + at / K] + entry[1 + K + at % K]];
  const T minor = closed_minor<K>(block, Lines<K>(K, K).of, Lines<K>(1, K).of, sizes);
  take(entry[0] >> 1, choose(negative, -minor, minor));
  if (!stage) return;
  FDET_UNROLL
  for (int at = 0; at < K * K; at++) {
    const T cofactor = closed_minor<K - 1>(block, Lines<K>(K, at / K).of, Lines<K>(1, at % K).of, nullptr);
    stage[at * s.group.threads()] = choose(negative != ((at / K + at % K) % 2 == 1), -weight, weight) * cofactor;
  }
}

// The second half of a round. Its last additions may overlap the first half of the next.
template <int Staged, class T>
FDET_DEVICE void clear_stage(const Group &group, const fdet_stage_step *round, T *stage, T *slope) {
  fdet_stage_step steps[Staged + 1];
  FDET_UNROLL
  for (int j = 0; j <= Staged; j++) steps[j] = round[j * group.threads() + group.thread()];
  T *const carried = stage + FDET_MOST_STAGED * group.threads() + group.thread();
  group.barrier();
  T sum{};
  FDET_UNROLL
  for (int j = 0; j < Staged; j++) {
    sum = sum + stage[steps[j].from];
    if (steps[j].target == FDET_RUN_CARRIED) *carried = sum;
    if (steps[j].target >= 0) slope[steps[j].target] = slope[steps[j].target] + sum;
    sum = choose(steps[j].target == FDET_RUN_GOES_ON, sum, T{});
  }
  group.barrier();
  const fdet_stage_step last = steps[Staged];
  if (last.from == 0) return;
  sum = slope[last.target];
  for (int next = 1; next <= last.from; next++) sum = sum + carried[next];
  slope[last.target] = sum;
}

// All of list K. Unless `slope` is null, their weighted cofactors are added to it, by the next barrier.
template <int K, class T, class Take>
FDET_DEVICE void take_closed(const Sheet<T> &s, const T *table, T *slope, Sizes *sizes, Take take) {
  constexpr int staged = FDET_STAGED(K), each = staged / (K * K);
  const fdet_minor_list list = s.plan.lists[K];
  const int threads = s.group.threads();
  T *const stage = s.array(s.job.workshops.stage);
  const fdet_stage_step *round = s.own.rounds[K];
  for (int first = 0; first < list.count; first += each * threads) {
    FDET_NO_UNROLL
    for (int j = 0, i = first + s.group.thread(); j < each && i < list.count; j++, i += threads) {
      T *const own = slope ? stage + j * K * K * threads + s.group.thread() : nullptr;
      close_minor<K>(s, list.entries + i * fdet_listed_length(K), table, own, sizes, take);
    }
    if (slope) clear_stage<staged>(s.group, round, stage, slope);
    round += (staged + 1) * threads;
  }
}

} // namespace fdet::sums
