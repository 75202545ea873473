// Where the teams of a resident elimination share their pivot rows.
#pragma once

#include "gpu/lu/tiled_steps.hpp"

namespace fdet {

// The pivot rows of a panel, in scratch memory. Past 8 bytes, their real and imaginary parts lie apart, as the tensor
// cores want them in registers.
template <class T, int Length> class PivotRows {
  static constexpr bool apart = sizeof(T) > 8 && whole_on_tensor_cores<T>;
  using Part = std::conditional_t<apart, RealOf<T>, T>;
  static constexpr int leading = Length + pad_across<Part>;

public:
  FDET_DEVICE T get(int i, int j) const {
    if constexpr (apart)
      return {parts[0][i][j], parts[1][i][j]};
    else
      return parts[0][i][j];
  }

  FDET_DEVICE void set(int i, int j, T entry) {
    if constexpr (apart) {
      parts[0][i][j] = entry.re;
      parts[1][i][j] = entry.im;
    } else
      parts[0][i][j] = entry;
  }

  FDET_DEVICE void set_pair(int i, int j, T first, T second) {
    if constexpr (apart) {
      store_pair(&parts[0][i][j], first.re, second.re);
      store_pair(&parts[1][i][j], first.im, second.im);
    } else
      store_pair(&parts[0][i][j], first, second);
  }

  // Adds to `tile` the factor times the 8 columns from `left`.
  FDET_DEVICE void add_to(const Group &group, const Factor<T> &factor, int left, Tile<T> &tile) const {
    if constexpr (apart) {
      const Seat seat(group);
      factor.times_column(group, get(seat.column(0), left + seat.row(0)), get(seat.column(1), left + seat.row(0)),
                          tile);
    } else
      factor.times(group, &parts[0][0][left], leading, tile);
  }

  // A team multiplies 16 columns of the first `count` rows by the triangle's inverse. Columns from `live` on become
  // zero.
  FDET_DEVICE void solve(const Group &group, int left, const T *inverse, int inverse_leading, int count, int live) {
    if constexpr (apart) {
      const Seat seat(group);
      Tile<T> given, solved{};
      FDET_UNROLL
      for (int e = 0; e < 4; e++) {
        const int i = seat.column(e), j = left + seat.row(e);
        given.entry[e] = choose(i < count && j < live, get(i, j), T{});
      }
      Factor<T>(group, given).times_transposed(group, inverse, inverse_leading, solved);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) set(seat.column(e), left + seat.row(e), solved.entry[e]);
    } else
      substitute(group, &parts[0][0][left], leading, inverse, inverse_leading, count, live - left);
  }

private:
  alignas(16) Part parts[apart ? 2 : 1][depth][leading];
};

} // namespace fdet
