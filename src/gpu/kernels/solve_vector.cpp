// A solve with few sides, whose cost is that of reading the factors. A group takes one side, and a thread one unknown.
//
// It goes a band of columns at a time, fetching the next meanwhile. The sub-group that holds a band's unknowns finds
// them by substitution, and the other threads then take them out of their own.
#include "factors.hpp"

namespace fdet {
namespace {

template <class T> struct VectorSolve {
  static constexpr int threads = FDET_VECTOR_SOLVE_ORDER, registers = 128;
  static constexpr int longest_band = sizeof(T) > 8 ? 8 : 16, band = longest_band < width ? longest_band : width;

  // A band's columns in the order of its steps.
  static FDET_DEVICE int column(int left, int step, bool lower) { return lower ? left + step : left + band - 1 - step; }

  static FDET_DEVICE bool takes_part(int i, int n, int left, bool lower) {
    return i < n && (lower ? i >= left : i < left + band);
  }

  static FDET_DEVICE void fetch(const Matrix<T> &factors, int i, int n, int left, bool lower, T (&row)[band]) {
    const int end = takes_part(i, n, left, lower) ? n : 0;
    FDET_UNROLL
    for (int step = 0; step < band; step++)
      row[step] = column(left, step, lower) < end ? factors.get(i, column(left, step, lower)) : T{};
  }

  static FDET_DEVICE void run(const Group &group, const fdet_solve &job) {
    const int n = static_cast<int>(job.factors.rows), i = group.thread(), sides = static_cast<int>(job.b.columns);
    const int w = group.index() / sides, side = group.index() % sides;
    const Matrix<T> factors(job.factors, w), b(job.b, w);
    T *const solved = static_cast<T *>(group.scratch());
    int *const swaps = reinterpret_cast<int *>(solved + group.threads());
    const Turns turns(job.triangles, (n + band - 1) / band);
    T next[band];
    fetch(factors, i, n, turns.block(turns.begin()) * band, turns.is_lower(turns.begin()), next);

    Symptoms seen;
    const T entry = i < n ? factors.get(i, i) : make<T>(1);
    int source = i;
    if (job.pivots) {
      const int32_t pivot = i < n ? job.pivots[int64_t{w} * n + i] : 1;
      seen.diagonal = is_zero(entry) || !is_in_range(pivot, n);
      swaps[i] = swap_of(pivot, i, n);
      group.barrier();
      source = source_of(i, swaps, n);
    }
    T x = i < n ? conjugate_if(job.conjugate, b.get(job.transposed ? i : source, side)) : T{};
    const Divisor<T> diagonal = Divisor<T>::of(entry);

    FDET_NO_UNROLL
    for (int turn = turns.begin(); turn < turns.end(); turn++) {
      const int left = turns.block(turn) * band;
      const bool lower = turns.is_lower(turn), leads = i / width == left / width;
      T row[band];
      FDET_UNROLL
      for (int step = 0; step < band; step++) {
        row[step] = -next[step];
        seen.factors |= !is_finite(next[step]);
      }
      if (turn + 1 < turns.end()) fetch(factors, i, n, turns.block(turn + 1) * band, turns.is_lower(turn + 1), next);
      if (leads) {
        const bool divides = lower == job.transposed;
        FDET_UNROLL
        for (int step = 0; step < band; step++) {
          const int k = column(left, step, lower);
          const T known = shuffle(group, divides ? diagonal.divide(x) : x, k % width);
          if (lower ? i > k : i < k) x = multiply_add(row[step], known, x);
        }
        if (i >= left && i < left + band) solved[i] = x = divides ? diagonal.divide(x) : x;
      }
      group.barrier();
      if (leads || !takes_part(i, n, left, lower)) continue;
      FDET_UNROLL
      for (int step = 0; step < band; step++) x = multiply_add(row[step], solved[column(left, step, lower)], x);
    }

    seen.result = !is_finite(x);
    const bool spoiled = conclude_solve<T>(group, job, w, sides, seen);
    if (i < n)
      b.set(job.transposed ? source : i, side, choose(spoiled, not_a_number<T>(), conjugate_if(job.conjugate, x)));
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_vector_solve(fdet_port *port, const fdet_solve *solve) {
  using namespace fdet;
  if (const fdet_status status = clear_shared_info(port, *solve, solve->b.columns)) return status;
  const auto threads = static_cast<int>(fdet_round_up(solve->factors.rows, port::widest));
  return by_type(port, solve->factors.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    return port::launch<VectorSolve<T>>(port, solve->factors.count * solve->b.columns, threads,
                                        threads * (sizeof(T) + sizeof(int)), *solve);
  });
}
