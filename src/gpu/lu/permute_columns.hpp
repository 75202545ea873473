// Permutes the columns of a matrix in place, so that device memory is read and written along its rows. Scattered writes
// would cost as much as the elimination that they end.
#pragma once

#include "gpu/primitives/tile.hpp"

namespace fdet {

// Column k goes to place(k). The matrix has order n, at most `Length`, and contiguous rows. A team takes several rows
// at a time, and passes each through its own line of `lines`, in scratch memory.
template <int Length, class Stored, class Place>
FDET_DEVICE void permute_columns(const Group &group, const Matrix<Stored> &matrix, int n, void *lines, Place place) {
  static_assert(width >= team_threads);
  using Real = RealOf<Stored>;
  constexpr int parts = is_complex<Stored> ? 2 : 1, each = Length * parts / team_threads;
  constexpr int bytes_under_way = 384, together = bytes_under_way / (each * sizeof(Real));
  const int lane = group.thread() % team_threads, team = group.thread() / team_threads, length = n * parts - lane;
  Real *const line = static_cast<Real *>(lines) + team * Length * parts;
  const auto start_of = [&](int i) { return const_cast<Real *>(matrix.address(lesser(i, n - 1), 0)) + lane; };
  FDET_NO_UNROLL
  for (int top = team * together; top < n; top += group.threads() / team_threads * together) {
    Real values[together][each] = {};
    FDET_UNROLL
    for (int at = 0; at < together * each; at++) {
      const int r = at / each, e = at % each;
      if (e * team_threads < length) values[r][e] = start_of(top + r)[e * team_threads];
    }
    FDET_UNROLL
    for (int r = 0; r < together; r++) {
      if (top + r >= n) break;
      FDET_UNROLL
      for (int e = 0; e < each; e++) {
        const int k = (lane + e * team_threads) / parts;
        if (e * team_threads < length) line[place(k) * parts + lane % parts] = values[r][e];
      }
      group.sub_barrier();
      FDET_UNROLL
      for (int e = 0; e < each; e++)
        if (e * team_threads < length) start_of(top + r)[e * team_threads] = line[lane + e * team_threads];
      group.sub_barrier();
    }
  }
}

} // namespace fdet
