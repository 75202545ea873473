// Products of small tiles held in registers: on tensor cores where the port has them, by multiply-adds elsewhere.
//
// A *team* is 32 consecutive threads, whatever the width of a sub-group. It holds a 16 x 8 tile: thread 4g + t has
// rows g and g + 8 of columns 2t and 2t + 1. A product's result can so be the next product's left factor as it is.
#pragma once

#include "gpu/primitives/common.hpp"

namespace fdet {

constexpr int team_threads = 32, tile_rows = 16, tile_columns = 8;
constexpr int depth = tile_columns; // of one product, and so the steps or moves that a kernel takes together

// Added to a multiple of 8, these row lengths spare a right factor in scratch memory its bank conflicts: one whose
// rows run along the product's columns, and one whose rows run along the sum.
template <class T> constexpr int pad_across = Packet<T>::size;
constexpr int pad_along(int64_t scalar_bytes) { return scalar_bytes > 8 ? 1 : 8; }

// Where a thread's four entries lie in a tile.
class Seat {
public:
  Seat() = default;
  explicit FDET_DEVICE Seat(const Group &group) : g(group.thread() / 4 % 8), t(group.thread() % 4) {}
  FDET_DEVICE int row(int entry) const { return g + entry / 2 * 8; }
  FDET_DEVICE int column(int entry) const { return 2 * t + entry % 2; }

private:
  int g, t;
};

FDET_DEVICE void team_barrier(const Group &group) {
  if constexpr (width < team_threads)
    group.barrier(); // a team is several sub-groups
  else
    group.sub_barrier();
}

template <class T> struct Tile { T entry[4]; };

// Hands take(j, level, tile) the tiles from (top, left) of a matrix of this shape, with zeros past its end.
template <class T, int Levels, int Tiles, class Stored, class Take>
FDET_DEVICE void load_tiles(const Matrix<Stored> &matrix, const fdet_batch &shape, const Seat &seat, int top, int left,
                            Take take) {
  const int length = static_cast<int>(shape.columns) - left - seat.column(0), rows = static_cast<int>(shape.rows) - top;
  Stored stored[Levels][Tiles][4] = {};
  Matrix<Stored> start = matrix.from(top + seat.row(0), left + seat.column(0));
  FDET_UNROLL
  for (int tier = 0; tier < 2 * Levels; tier++, start = start.from(tile_rows / 2, 0)) {
    const int end = seat.row(0) + tier * tile_rows / 2 < rows ? length : 0;
    Matrix<Stored> places[2] = {start, start.from(0, 1)};
    FDET_UNROLL
    for (int at = 0; at < 2 * Tiles; at++) {
      const int j = at / 2, odd = at % 2;
      if (j * tile_columns + odd < end) stored[tier / 2][j][tier % 2 * 2 + odd] = places[odd].get(0, 0);
      places[odd] = places[odd].from(0, tile_columns);
    }
  }
  FDET_UNROLL
  for (int at = 0; at < Levels * Tiles; at++) {
    const Stored(&s)[4] = stored[at / Tiles][at % Tiles];
    take(at % Tiles, at / Tiles, Tile<T>{{convert<T>(s[0]), convert<T>(s[1]), convert<T>(s[2]), convert<T>(s[3])}});
  }
}

template <class T> struct alignas(sizeof(T) < 16 ? 2 * sizeof(T) : 16) Pair { T first, second; };
template <class T> FDET_DEVICE Pair<T> load_pair(const T *at) { return *reinterpret_cast<const Pair<T> *>(at); }
template <class T> FDET_DEVICE void store_pair(T *at, T first, T second) {
  *reinterpret_cast<Pair<T> *>(at) = {first, second};
}

// Room in scratch memory for one pair of each of some threads. Past 16 bytes, the real and the imaginary parts lie
// apart: that spares neighbours their bank conflicts, and is the order that tensor cores want.
template <class T, int Threads> class Pairs {
public:
  FDET_DEVICE Pair<T> get(int thread) const {
    if constexpr (apart) {
      const Pair<Part> re = parts[0][thread], im = parts[1][thread];
      return {{re.first, im.first}, {re.second, im.second}};
    } else {
      return parts[0][thread];
    }
  }

  FDET_DEVICE void set(int thread, const Pair<T> &pair) {
    if constexpr (apart) {
      parts[0][thread] = {pair.first.re, pair.second.re};
      parts[1][thread] = {pair.first.im, pair.second.im};
    } else
      parts[0][thread] = pair;
  }

private:
  static constexpr bool apart = sizeof(T) > 8;
  using Part = std::conditional_t<apart, RealOf<T>, T>;
  Pair<Part> parts[apart ? 2 : 1][Threads];
};

// Only the first may shape a kernel: the host does not know the second.
#ifdef FDET_PORT_DOUBLE_TILES
template <class T> constexpr bool whole_on_tensor_cores = is_double<T>;
#else
template <class T> constexpr bool whole_on_tensor_cores = false;
#endif
#ifdef FDET_PORT_SINGLE_TILES
template <class T> constexpr bool on_tensor_cores = whole_on_tensor_cores<T> || !is_double<T>;
#else
template <class T> constexpr bool on_tensor_cores = whole_on_tensor_cores<T>;
#endif

template <class T> FDET_DEVICE void compute_now([[maybe_unused]] Tile<T> &c) {
#ifdef FDET_COMPUTE_NOW
  FDET_UNROLL
  for (int e = 0; e < 4; e++) {
    RealOf<T> re = real(c.entry[e]), im = imag(c.entry[e]);
    FDET_COMPUTE_NOW(re);
    if constexpr (is_complex<T>) FDET_COMPUTE_NOW(im);
    c.entry[e] = make<T>(re, im);
  }
#endif
}

// A tile made ready to be the left factor of several products. The right factor is 8 x 8, in scratch memory, and its
// rows start at even offsets from an aligned address.
template <class T, bool = on_tensor_cores<T>> class Factor {
public:
  Factor() = default;
  FDET_DEVICE Factor(const Group &group, const Tile<T> &tile) : seat(group) {
    const int quad = group.thread() % width / 4 * 4;
    FDET_UNROLL
    for (int k = 0; k < depth; k++) {
      upper[k] = shuffle(group, tile.entry[k % 2], quad + k / 2);
      lower[k] = shuffle(group, tile.entry[2 + k % 2], quad + k / 2);
    }
  }

  // c(i, j) += sum over k of this(i, k) * b[k * leading + j]
  FDET_DEVICE void times(const Group & /*group*/, const T *b, int leading, Tile<T> &c) const {
    FDET_UNROLL
    for (int k = 0; k < depth; k++) {
      const Pair<T> pair = load_pair(b + k * leading + seat.column(0));
      add(k, pair.first, pair.second, c);
    }
    compute_now(c);
  }

  // c(i, j) += sum over k of this(i, k) * b[j * leading + k]
  FDET_DEVICE void times_transposed(const Group & /*group*/, const T *b, int leading, Tile<T> &c) const {
    FDET_UNROLL
    for (int k = 0; k < depth; k += 2) {
      const Pair<T> left = load_pair(b + seat.column(0) * leading + k);
      const Pair<T> right = load_pair(b + seat.column(1) * leading + k);
      add(k, left.first, right.first, c);
      add(k + 1, left.second, right.second, c);
    }
    compute_now(c);
  }

  // The same for a right factor in registers: thread 4g + t has rows 2t and 2t + 1 of its column g.
  FDET_DEVICE void times_column(const Group &group, T b0, T b1, Tile<T> &c) const {
    static_assert(width >= team_threads || std::is_void_v<T>, "a team must lie within a sub-group");
    const int left = group.thread() % width / team_threads * team_threads + 4 * seat.column(0);
    FDET_UNROLL
    for (int k = 0; k < depth; k++) {
      const T own = choose(k % 2 == 0, b0, b1);
      add(k, shuffle(group, own, left + k / 2), shuffle(group, own, left + 4 + k / 2), c);
    }
    compute_now(c);
  }

private:
  FDET_DEVICE void add(int k, T left, T right, Tile<T> &c) const {
    FDET_UNROLL
    for (int e = 0; e < 4; e++)
      c.entry[e] = multiply_add(choose(e < 2, upper[k], lower[k]), choose(e % 2 == 0, left, right), c.entry[e]);
  }

  Seat seat;
  T upper[depth], lower[depth];
};

#ifdef FDET_PORT_DOUBLE_TILES
// In single precision the tensor cores read 11 bits of a factor. So a number is split into a *head* of those and a
// *tail*, and a product is three: all but that of the tails, which is about a rounding. The tails are lifted, so
// that they underflow about when their numbers do. The cores also cut their sums off, so the last addition is ours.
template <class T> class Factor<T, true> {
public:
  Factor() = default;
  // The tensor cores want the entries in another order than a result has them. Adding zero moves them once, where the
  // compiler would shuffle registers to and fro at every product.
  FDET_DEVICE Factor(const Group &group, const Tile<T> &tile) : seat(group) {
    FDET_UNROLL
    for (int e = 0; e < 4; e++) {
      if constexpr (is_double<T>) {
        heads.entry[e] = tile.entry[e] + T{};
      } else {
        heads.entry[e] = head_of(tile.entry[e]);
        tails.entry[e] = tail_of(tile.entry[e]);
      }
    }
  }

  FDET_DEVICE void times(const Group &group, const T *b, int leading, Tile<T> &c) const {
    const T *at = b + seat.column(0) * leading + seat.row(0);
    add(group, at[0], at[leading], c);
  }
  FDET_DEVICE void times_transposed(const Group &group, const T *b, int leading, Tile<T> &c) const {
    const Pair<T> pair = load_pair(b + seat.row(0) * leading + seat.column(0));
    add(group, pair.first, pair.second, c);
  }
  FDET_DEVICE void times_column(const Group &group, T b0, T b1, Tile<T> &c) const { add(group, b0, b1, c); }

private:
  static constexpr RealOf<T> lift = 1024;

  static FDET_DEVICE T head_of(T x) {
    constexpr uint32_t unit = 1 << 13;
    const auto rounded = [](float part) {
      return bit_cast<float>((bit_cast<uint32_t>(part) + unit / 2) & ~(unit - 1));
    };
    return make<T>(rounded(real(x)), rounded(imag(x)));
  }
  static FDET_DEVICE T tail_of(T x) { return scaled(x - head_of(x), lift); }

  FDET_DEVICE void add(const Group &group, T b0, T b1, Tile<T> &c) const {
    if constexpr (is_double<T>) {
      multiply_tiles(group, heads, b0, b1, c);
    } else {
      Tile<T> large{}, small{};
      multiply_tiles(group, tails, head_of(b0), head_of(b1), small);
      multiply_tiles(group, heads, head_of(b0), head_of(b1), large);
      multiply_tiles(group, heads, tail_of(b0), tail_of(b1), small);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) c.entry[e] = c.entry[e] + (scaled(small.entry[e], 1 / lift) + large.entry[e]);
      compute_now(c);
    }
  }

  static FDET_DEVICE void multiply_tiles(const Group &group, const Tile<T> &a, T b0, T b1, Tile<T> &c) {
    if constexpr (is_complex<T>) {
      RealOf<T> a_re[4], a_im[4], c_re[4], c_im[4];
      FDET_UNROLL
      for (int e = 0; e < 4; e++) {
        a_re[e] = a.entry[e].re;
        a_im[e] = a.entry[e].im;
        c_re[e] = c.entry[e].re;
        c_im[e] = c.entry[e].im;
      }
      group.tile_multiply_add(c_re, a_re, b0.re, b1.re);
      group.tile_multiply_add(c_im, a_re, b0.im, b1.im);
      group.tile_multiply_add(c_re, a_im, -b0.im, -b1.im);
      group.tile_multiply_add(c_im, a_im, b0.re, b1.re);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) c.entry[e] = {c_re[e], c_im[e]};
    } else {
      group.tile_multiply_add(c.entry, a.entry, b0, b1);
    }
  }

  Seat seat;
  Tile<T> heads, tails; // in double, a head is the whole number
};
#endif

// For the updates of a Slater state's own dual. Split products made its guard miss more often, and saved a tenth at
// most.
template <class T> using UnsplitFactor = Factor<T, whole_on_tensor_cores<T>>;

// The products of a team's 16 rows with 8 rows in scratch memory, summed a tile at a time. On tensor cores, `Chains`
// sums overlap their latencies. Elsewhere a thread sums over its own columns, so that the threads of a row meet only
// once, at the end.
template <class T, int Chains, bool OnCores> class RowProducts {
  static_assert(Chains == 1 || Chains == 2);

public:
  // sum(i, j) += sum over k of tile(i, k) * b[j * leading + k], for the tile in this `place` of the rows.
  FDET_DEVICE void add(const Group &group, const Tile<T> &tile, const T *b, int leading, [[maybe_unused]] int place) {
    if constexpr (OnCores) {
      Factor<T, true>(group, tile).times_transposed(group, b, leading, sums[place % Chains]);
    } else {
      FDET_UNROLL
      for (int j = 0; j < depth; j++) {
        const Pair<T> pair = load_pair(b + j * leading + Seat(group).column(0));
        FDET_UNROLL
        for (int e = 0; e < 4; e++) {
          T &sum = sums[j / 2].entry[e / 2 * 2 + j % 2];
          sum = multiply_add(tile.entry[e], choose(e % 2 == 0, pair.first, pair.second), sum);
        }
        if (j % 2) compute_now(sums[j / 2]);
      }
    }
  }

  FDET_DEVICE Tile<T> total(const Group &group) const {
    Tile<T> tile;
    FDET_UNROLL
    for (int e = 0; e < 4; e++) {
      T parts[4] = {sums[0].entry[e], sums[1].entry[e], sums[2].entry[e], sums[3].entry[e]};
      if constexpr (OnCores)
        tile.entry[e] = Chains > 1 ? parts[0] + parts[1] : parts[0];
      else
        tile.entry[e] = sum_each<4>(group, parts);
    }
    return tile;
  }

private:
  Tile<T> sums[4] = {}; // without tensor cores, this thread's terms for each of the four threads of its rows
};

} // namespace fdet
