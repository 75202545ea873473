// Elimination of small skew matrices, many to a sub-group, with their triangles in scratch memory. Most of a step is
// the same whatever the order, so a matrix gets a crew of only a few lanes, with four columns each. A step is
// applied at once. For reading and writing, N lanes take a matrix, a column each.
#include "gpu/pfaffian/verdict.hpp"
#include "gpu/primitives/lookahead.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet::skew {
namespace {

template <int Lanes> class LaneJury : public LaneCrew<Lanes> {
public:
  explicit FDET_DEVICE LaneJury(const Group &within) : LaneCrew<Lanes>(within), group(within) {}
  FDET_DEVICE int member() const { return group.thread() % Lanes; }
  FDET_DEVICE int members() const { return Lanes; }
  FDET_DEVICE uint32_t largest(uint32_t value) const { return this->max(value); }
  FDET_DEVICE double sum(double value) const { return sum_over(group, value, Lanes); }

private:
  Group group;
};

// The rows that are still open, and the sign of the pairing.
class OpenRows {
public:
  bool odd = false;

  explicit FDET_DEVICE OpenRows(int n) : bits(n ? ~0U >> (32 - n) : 0) {}
  FDET_DEVICE uint32_t without(int row) const { return bits & ~(1U << row); }

  // From 1. With no two ones side by side, the conversion cannot round up.
  FDET_DEVICE int extent() const { return bits ? exponent_of(static_cast<float>(bits & ~(bits >> 1))) + 1 : 0; }

  FDET_DEVICE void close(int k, int j) {
    odd ^= ((places >> k ^ places >> j) & 1) == (k < j ? 0 : 1);
    places ^= ~1U << k ^ ~1U << j;
    bits &= ~(1U << k | 1U << j);
  }

private:
  uint32_t bits, places = 0xaaaaaaaa; // whether an odd number of open rows come before this one
};

template <class T, int N> struct TinySkew {
  static constexpr int columns = 4, lanes = N / columns; // of a lane, and of a crew
  static constexpr int threads = 64, matrices = threads / lanes;
  static constexpr int registers = 48 + std::max(N, 3 * columns) * sizeof(T) / 4;

  // Row i has a whole number of columns for each lane.
  static constexpr int scalars = (columns + 1) * N * lanes / 2;
  static constexpr FDET_DEVICE int start(int i) { return (i / lanes + 1) * (i + i % lanes) * lanes / 2; }

  // An odd multiple of the crew starts the neighbours in different banks.
  struct Shared {
    T triangles[matrices][(scalars / lanes | 1) * lanes];
    Pair<T> factors[lanes > 1 ? N : 1][matrices + 1]; // u and v
    uint32_t notes[matrices];                         // the excess, and then the fate
  };

  static FDET_DEVICE void run(const Group &group, const fdet_skew_work &work) {
    Shared &shared = *static_cast<Shared *>(group.scratch());
    const LaneJury<lanes> jury(group);
    const int own = group.thread() / lanes, n = static_cast<int>(work.job.a.rows);
    const int64_t item = item_of(group, work, own);
    const T *const triangle = shared.triangles[own];

    for_matrices(group, [&](int m) { read(group, work, m, shared); });
    if (item >= 0) look_ahead(work.ahead, work.job.a, work.first + item, jury.member(), lanes);
    Findings<T> found{{}, {}, find_fault(jury, work, item, Excess<T>{shared.notes[own]}), false};
    if (n % 2 == 0) eliminate(group, n, work.job.inverting, shared, found);
    if (work.job.inverting) found.overflowed = jury.max(has_overflowed(work, jury.member(), triangle));
    const Fate fate = conclude(jury, work, item, found, [&](int i, int j) { return triangle[start(i) + j]; });
    if (!work.job.inverting) return;
    group.sub_barrier();
    if (jury.member() == 0) shared.notes[own] = fate;
    group.sub_barrier();
    for_matrices(group, [&](int m) { write(group, work, m, shared); });
  }

  // Negative past the end of the batch.
  static FDET_DEVICE int64_t item_of(const Group &group, const fdet_skew_work &work, int m) {
    const int64_t item = int64_t{group.index()} * matrices + m;
    return item < work.count ? item : -1;
  }

  // Each run of N lanes visits the matrices of its own crews.
  template <class Visit> static FDET_DEVICE void for_matrices(const Group &group, Visit visit) {
    FDET_NO_UNROLL
    for (int m = 0; m < columns; m++) visit(group.thread() / N * columns + m);
    group.sub_barrier();
  }

  // The lanes run along the rows, or else read the negated transpose, which is the same skew matrix. Entries below the
  // diagonal go to the triangle, where their mirror images then meet them.
  static FDET_DEVICE void read(const Group &group, const fdet_skew_work &work, int m, Shared &shared) {
    const fdet_batch &view = work.job.a;
    const int j = group.thread() % N, n = static_cast<int>(view.rows);
    const int64_t item = item_of(group, work, m);
    const bool down = runs_down(view);
    T *const triangle = shared.triangles[m];
    T column[N];
    with_storage<T>(view.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      const Matrix<Stored> whole(view, work.first + greater<int64_t>(item, 0));
      Matrix<Stored> place = (down ? whole.transposed() : whole).from(0, j);
      const int rows = item >= 0 && j < n ? n : 0;
      Stored stored[N] = {};
      FDET_UNROLL
      for (int i = 0; i < N; i++, place = place.from(1, 0))
        if (i < rows) stored[i] = place.get(0, 0);
      FDET_UNROLL
      for (int i = 0; i < N; i++) column[i] = scaled(convert<T>(stored[i]), down ? RealOf<T>{-1} : RealOf<T>{1});
    });
    FDET_UNROLL
    for (int i = 0; i < N; i++)
      if (j < start(i + 1) - start(i)) triangle[start(i) + j] = column[i];
    group.sub_barrier();

    constexpr int together = 4;
    T *const row = triangle + start(j);
    Excess<T> excess;
    FDET_UNROLL
    for (int first = 0; first < N; first += together) {
      T below[together], above[together];
      FDET_UNROLL
      for (int e = 0; e < together; e++) {
        below[e] = first + e <= j ? row[first + e] : T{};
        above[e] = choose(first + e <= j, column[first + e], T{});
      }
      const auto side = [&](int e) { return first + e == j ? 0 : down ? -1 : 1; };
      if (!excess.fold(work.job.reading, below, above, side)) continue;
      FDET_UNROLL
      for (int e = 0; e < together; e++)
        if (first + e <= j) row[first + e] = below[e];
    }
    const uint32_t bits = LaneCrew<N>(group).max(excess.bits);
    if (j == 0) shared.notes[m] = bits;
  }

  // A lane's part of a row, and where that is stored.
  struct Row {
    T entries[columns];
    int places[columns];

    FDET_DEVICE Row(const T *triangle, int row, int lane) {
      FDET_UNROLL
      for (int q = 0; q < columns; q++) {
        const int c = q * lanes + lane;
        places[q] = c < row ? start(row) + c : start(q * lanes) + (q + 1) * lanes * lane + row;
        entries[q] = scaled(triangle[places[q]], c < row ? RealOf<T>{1} : RealOf<T>{-1});
      }
    }
  };

  static FDET_DEVICE void eliminate(const Group &group, int n, bool inverting, Shared &shared, Findings<T> &found) {
    const LaneCrew<lanes> crew(group);
    const int lane = group.thread() % lanes, own = group.thread() / lanes;
    T *const triangle = shared.triangles[own];
    OpenRows open(n);
    FDET_NO_UNROLL
    for (int step = 0; 2 * step < n; step++) {
      int k = open.extent() - 1, j = 0;
      Row x(triangle, k, lane), y = x;
      T pivot;
      for (;;) {
        const uint32_t others = open.without(k) >> lane;
        uint32_t bid = 0;
        FDET_UNROLL
        for (int q = 0; q < columns; q++)
          if (others >> q * lanes & 1) bid = greater(bid, bid_for(x.entries[q], q * lanes + lane, N - 1) + 1);
        j = static_cast<int>((crew.max(bid) - 1) & (N - 1));
        pivot = triangle[start(greater(k, j)) + lesser(k, j)];
        pivot = choose(j < k, pivot, -pivot);
        if (!inverting && 2 * step + 2 == n) break;
        y = Row(triangle, j, lane);
        if (!inverting) break;
        const uint32_t rest = others & open.without(j) >> lane;
        uint32_t largest = 0;
        FDET_UNROLL
        for (int q = 0; q < columns; q++)
          if (rest >> q * lanes & 1) largest = greater(largest, size_bits(y.entries[q]));
        const bool large = largest > multiplier_limit(pivot);
        if (__builtin_expect(!crew.any_thread(large), true)) break;
        if (crew.max(large)) k = j;
        x = Row(triangle, k, lane);
      }
      open.close(k, j);
      found.pfaffian.take(pivot, step);
      found.spread.take(pivot);
      const int extent = inverting ? n : static_cast<int>(group.sub_max(open.extent()));
      if (extent > 0) update(group, extent, inverting, k, j, Divisor<T>::of(pivot), x, y, shared);
    }
    found.pfaffian.take(make<T>(1), 0, open.odd);
  }

  static FDET_DEVICE void update(const Group &group, int extent, bool inverting, int k, int j,
                                 const Divisor<T> &divisor, const Row &x, const Row &y, Shared &shared) {
    const int lane = group.thread() % lanes, own = group.thread() / lanes;
    T *const triangle = shared.triangles[own];
    Pair<T> factors[columns];
    FDET_UNROLL
    for (int q = 0; q < columns; q++) factors[q] = {divisor.divide(x.entries[q]), y.entries[q]};
    if constexpr (lanes > 1) group.sub_barrier();
    if (inverting) {
      FDET_UNROLL
      for (int q = 0; q < columns; q++) {
        const int c = q * lanes + lane;
        if (c != j) triangle[x.places[q]] = T{};
        triangle[y.places[q]] = T{};
        if (c == k) factors[q] = {divisor.reciprocal(), T{}};
        if (c == j) factors[q] = {T{}, make<T>(1)};
      }
    }
    if constexpr (lanes > 1) {
      FDET_UNROLL
      for (int q = 0; q < columns; q++) shared.factors[q * lanes + lane][own] = factors[q];
      group.sub_barrier();
    }
    FDET_UNROLL
    for (int i = 1; i < N; i++) {
      if (i % 4 == 0 && i >= extent) break;
      const Pair<T> row = lanes > 1 ? shared.factors[lanes > 1 ? i : 0][own] : factors[i / lanes];
      FDET_UNROLL
      for (int q = 0; q < columns; q++) {
        if (q * lanes >= i) break;
        T &entry = triangle[start(i) + q * lanes + lane];
        entry = multiply_add(-row.first, factors[q].second, multiply_add(row.second, factors[q].first, entry));
      }
    }
    if constexpr (lanes > 1) group.sub_barrier();
  }

  static FDET_DEVICE bool has_overflowed(const fdet_skew_work &work, int lane, const T *triangle) {
    bool overflowed = false;
    FDET_UNROLL
    for (int q = 0; q < columns; q++) {
      FDET_UNROLL
      for (int i = 1; i < N; i++) {
        if (i <= q * lanes) continue;
        const bool fits = can_store(work.job.a.type, triangle[start(i) + q * lanes + lane]);
        overflowed |= q * lanes + lane < i && !fits;
      }
    }
    return overflowed;
  }

  static FDET_DEVICE void write(const Group &group, const fdet_skew_work &work, int m, const Shared &shared) {
    const fdet_batch &view = work.job.inverse;
    const int j = group.thread() % N, n = static_cast<int>(view.rows);
    const uint32_t fate = shared.notes[m];
    if (fate == left_alone || j >= n) return;
    const bool down = runs_down(view);
    const RealOf<T> sign = fate == spoiled ? NAN : down ? -1 : 1;
    const T *const triangle = shared.triangles[m], *const row = triangle + start(j);
    with_storage<T>(view.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      const Matrix<Stored> whole(view, work.first + item_of(group, work, m));
      Matrix<Stored> place = (down ? whole.transposed() : whole).from(0, j);
      FDET_UNROLL
      for (int i = 0; i < N; i++, place = place.from(1, 0)) {
        T x{};
        if (i != j) x = *(i > j ? triangle + start(i) + j : row + i);
        if (i < n) place.set(0, 0, convert<Stored>(scaled(x, i < j ? -sign : sign)));
      }
    });
  }
};

template <class Kernel> fdet_status launch_tiny(fdet_port *port, const fdet_skew_work &work) {
  return port::launch<Kernel>(port, pieces(work.count, Kernel::matrices), Kernel::threads,
                              sizeof(typename Kernel::Shared), work);
}

} // namespace
} // namespace fdet::skew

// Wider scalars leave room for too few sub-groups at the larger order.
int32_t fdet_tiny_skew_order(fdet_type type) { return type == FDET_FLOAT32 && port::width >= 32 ? 32 : 16; }

fdet_status fdet_launch_tiny_skew(fdet_port *port, const fdet_skew_work *work) {
  using namespace fdet;
  const int64_t n = work->job.a.rows;
  return by_type(port, work->job.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if (n <= 4) return skew::launch_tiny<skew::TinySkew<T, 4>>(port, *work);
    if (n <= 8) return skew::launch_tiny<skew::TinySkew<T, 8>>(port, *work);
    if constexpr (sizeof(T) == 4 && width >= 32)
      if (n > 16) return skew::launch_tiny<skew::TinySkew<T, 32>>(port, *work);
    return skew::launch_tiny<skew::TinySkew<T, 16>>(port, *work);
  });
}
