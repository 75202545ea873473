// Elimination of tiny skew matrices, several to a sub-group. N lanes share a matrix, and each holds one whole row of it
// in registers. The two rows of a step pass through scratch memory, and are applied at once.
#include "gpu/pfaffian/verdict.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet::skew {
namespace {

template <int N> class LaneJury : public LaneCrew<N> {
public:
  explicit FDET_DEVICE LaneJury(const Group &within) : LaneCrew<N>(within), group(within) {}
  FDET_DEVICE int member() const { return group.thread() % N; }
  FDET_DEVICE int members() const { return N; }
  FDET_DEVICE uint32_t largest(uint32_t value) const { return this->max(value); }
  FDET_DEVICE double sum(double value) const { return sum_over(group, value, N); }

private:
  Group group;
};

template <class T, int N> struct TinySkew {
  static constexpr int threads = 64, registers = 56 + N * sizeof(T) * 3 / 8, matrices = threads / N;
  static constexpr int packed = Packet<T>::size;

  struct Lines {
    alignas(16) T first[N], second[N]; // rows k and j
    Pair<T> factors[N];                // u and v
  };
  union Shared {
    Lines lines;
    T staged[N][N + 1];
    char spacing[N * (N + 1) * sizeof(T) / 32 * 32 + 48]; // starts neighbours in different banks
  };

  static FDET_DEVICE void run(const Group &group, const fdet_skew_work &work) {
    const LaneJury<N> jury(group);
    const int lane = jury.member(), n = static_cast<int>(work.job.a.rows);
    const int64_t place = int64_t{group.index()} * matrices + group.thread() / N;
    const int64_t item = place < work.count ? place : -1;
    Shared &shared = static_cast<Shared *>(group.scratch())[group.thread() / N];

    T row[N];
    Excess<T> excess = read(group, work, item, shared, row);
    excess.bits = jury.max(excess.bits);
    Findings<T> found{{}, {}, find_fault(jury, work, item, excess), false};
    if (n % 2 == 0) eliminate(group, n, work.job.inverting, shared.lines, row, found);

    if (work.job.inverting) {
      bool overflowed = false;
      group.sub_barrier();
      FDET_UNROLL
      for (int c = 0; c < N; c++) {
        shared.staged[lane][c] = row[c];
        overflowed |= c < lane && lane < n && !can_store(work.job.a.type, row[c]);
      }
      group.sub_barrier();
      found.overflowed = jury.max(overflowed);
    }
    const Fate fate = conclude(jury, work, item, found, [&](int i, int j) { return shared.staged[i][j]; });
    if (fate != left_alone && lane < n) write(work, item, lane, shared, fate);
  }

  // Consecutive lanes read consecutive entries, and meet their mirror images in scratch memory.
  static FDET_DEVICE Excess<T> read(const Group &group, const fdet_skew_work &work, int64_t item, Shared &shared,
                                    T (&row)[N]) {
    const fdet_batch &view = work.job.a;
    const int lane = group.thread() % N, n = static_cast<int>(view.rows);
    const bool down = runs_down(view);
    T line[N] = {}, mirror[N];
    if (item >= 0 && lane < n) {
      with_storage<T>(view.type, [&](auto tag) {
        using Stored = typename decltype(tag)::Type;
        Matrix<Stored> place = Matrix<Stored>(down ? view : fdet_transposed(view), work.first + item).from(lane, 0);
        Stored stored[N] = {};
        FDET_UNROLL
        for (int c = 0; c < N; c++, place = place.from(0, 1))
          if (c < n) stored[c] = place.get(0, 0);
        FDET_UNROLL
        for (int c = 0; c < N; c++) line[c] = convert<T>(stored[c]);
      });
    }
    FDET_UNROLL
    for (int c = 0; c < N; c++) shared.staged[c][lane] = line[c];
    group.sub_barrier();
    FDET_UNROLL
    for (int c = 0; c < N; c++) {
      const T other = shared.staged[lane][c];
      row[c] = choose(down, line[c], other);
      mirror[c] = choose(down, other, line[c]);
    }
    Excess<T> excess;
    excess.fold(work.job.reading, row, mirror, [&](int c) { return lane - c; });
    return excess;
  }

  static FDET_DEVICE void publish(const Group &group, int owner, const T (&row)[N], T *to) {
    if (group.thread() % N == owner) {
      FDET_UNROLL
      for (int c = 0; c < N; c += packed) {
        Packet<T> packet;
        FDET_UNROLL
        for (int e = 0; e < packed; e++) packet.item[e] = row[c + e];
        packets_of(to)[c / packed] = packet;
      }
    }
    group.sub_barrier();
  }

  // Lane s keeps the pivot of step s, and each lane its own part of the pairing's sign.
  static FDET_DEVICE void eliminate(const Group &group, int n, bool inverting, Lines &lines, T (&row)[N],
                                    Findings<T> &found) {
    const LaneCrew<N> crew(group);
    const int lane = group.thread() % N;
    T kept = make<T>(1);
    uint32_t open = (1U << n) - 1; // a bit for each row
    bool odd = false;
    group.sub_barrier();
    FDET_NO_UNROLL
    for (int step = 0; 2 * step < n; step++) {
      const bool is_open = open >> lane & 1;
      int k = exponent_of(static_cast<float>(open)), j = 0;
      T x, y, pivot;
      for (;;) {
        publish(group, k, row, lines.first);
        x = lines.first[lane];
        j = static_cast<int>(crew.max(is_open && lane != k ? 1U << 31 | bid_for(x, lane, N - 1) : 0) & (N - 1));
        pivot = lines.first[j];
        publish(group, j, row, lines.second);
        y = lines.second[lane];
        const bool large = is_open && lane != k && lane != j && is_large_multiplier(y, pivot);
        if (!inverting || !crew.any_thread(large)) break;
        if (crew.max(large)) k = j;
      }
      const Divisor<T> divisor = Divisor<T>::of(pivot);
      const bool closing = lane == k || lane == j;
      const T u = choose(lane == j, T{}, divisor.divide(choose(lane == k, make<T>(1), x)));
      const T v = choose(closing, make<T>(lane == j), y);
      lines.factors[lane] = {u, v};
      kept = choose(lane == step, choose(k < j, pivot, -pivot), kept);
      const uint32_t pair = 1U << k | 1U << j;
      open ^= pair;
      odd ^= is_open && !closing && (lane > k) != (lane > j);
      group.sub_barrier();
      if (inverting) {
        const uint32_t cleared = closing ? ~0U : pair;
        FDET_UNROLL
        for (int c = 0; c < N; c++) row[c] = choose(cleared >> c & 1, T{}, row[c]);
      } else if (!open) {
        break;
      }
      FDET_UNROLL
      for (int c = 0; c < N; c++) {
        const Pair<T> column = lines.factors[c];
        row[c] = multiply_add(-u, column.second, multiply_add(v, column.first, row[c]));
      }
    }
    found.pfaffian.take(kept, lane, odd);
    found.pfaffian.template join<N>(group);
    if (2 * lane < n) found.spread.take(kept);
    found.spread.join(crew);
  }

  static FDET_DEVICE void write(const fdet_skew_work &work, int64_t item, int lane, const Shared &shared, Fate fate) {
    const fdet_batch &view = work.job.inverse;
    const bool down = runs_down(view);
    with_storage<T>(view.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      const Matrix<Stored> out(down ? fdet_transposed(view) : view, work.first + item);
      FDET_UNROLL_4
      for (int line = 0; line < static_cast<int>(view.rows); line++) {
        const T x = shared.staged[greater(line, lane)][lesser(line, lane)];
        const T entry = choose(line == lane, T{}, choose((line > lane) != down, x, -x));
        out.set(line, lane, convert<Stored>(choose(fate == spoiled, not_a_number<T>(), entry)));
      }
    });
  }
};

template <class Kernel> fdet_status launch_tiny(fdet_port *port, const fdet_skew_work &work) {
  return port::launch<Kernel>(port, pieces(work.count, Kernel::matrices), Kernel::threads,
                              Kernel::matrices * sizeof(typename Kernel::Shared), work);
}

} // namespace
} // namespace fdet::skew

fdet_status fdet_launch_tiny_skew(fdet_port *port, const fdet_skew_work *work) {
  using namespace fdet;
  const int64_t n = work->job.a.rows;
  return by_type(port, work->job.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if (n <= 4) return skew::launch_tiny<skew::TinySkew<T, 4>>(port, *work);
    if (n <= 8) return skew::launch_tiny<skew::TinySkew<T, 8>>(port, *work);
    return skew::launch_tiny<skew::TinySkew<T, FDET_TINY_SKEW_ORDER>>(port, *work);
  });
}
