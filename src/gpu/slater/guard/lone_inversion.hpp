// An inversion by one group of any size, in double precision, for a kernel that finds it needs one. It is Gauss-Jordan
// elimination on the transpose, like the others. It works in device memory, in a *workshop* that the group locks.
//
// Rows are not swapped: `order` lists them by their steps. The updates of a few steps are applied together.
#pragma once

#include "gpu/slater/guard/workshop.hpp"

namespace fdet {

template <class T> class LoneInversion {
  using Wide = DoubleOf<T>;
  static constexpr int panel = FDET_WORKSHOP_PANEL;

public:
  // It locks a workshop until the end of its one run.
  FDET_DEVICE LoneInversion(const Group &whole, const Walker<T> &of)
      : group(whole), walker(of), n(of.state.n), shop(lock_workshop(whole, of.state.workshops, of.w)),
        work(reinterpret_cast<Wide *>(of.state.workshops.memory + shop * fdet_workshop_bytes(of.state.type, n))),
        columns(work + n * n), rows(columns + panel * n), weights(reinterpret_cast<double *>(rows + panel * n)),
        order(reinterpret_cast<int *>(weights + n)), exponents(order + n) {}

  // Inverts the matrix into the dual, in the passes of balance.h; or, from attempt 0 on, a matrix near it. The
  // determinant tells of a zero pivot, and `finite` of an overflow. The passes share a loop, to be inlined once.
  FDET_DEVICE Determinant<Wide> run(int attempt, bool &finite) const {
    for (int j = group.thread(); j < n; j += group.threads()) weights[j] = 1;
    Determinant<Wide> found;
    int passes = 0, zero_pivots = 0;
    FDET_NO_UNROLL
    for (bool nearby = false, done = false; !done;) {
      const Determinant<Wide> determinant = eliminate(nearby ? 0 : attempt);
      const bool zero_pivot = determinant.info() != 0;
      finite = !group.barrier_any(zero_pivot || !unload());
      if (!nearby) {
        found = determinant;
        passes++;
        zero_pivots += zero_pivot;
      }
      nearby = zero_pivot && !nearby;
      done = attempt >= 0 || passes == FDET_MOST_PASSES || zero_pivots > FDET_MOST_ZERO_PIVOTS ||
             (!nearby && !(finite && reweigh()));
    }
    unlock_workshop(group, walker.state.workshops, shop);
    return found;
  }

private:
  FDET_DEVICE Determinant<Wide> eliminate(int attempt) const {
    group.barrier();
    load(attempt);
    Determinant<Wide> determinant;
    for (int k = 0; k < n && determinant.info() == 0; k++) {
      take_step(k, determinant);
      if (k % panel == panel - 1 || k == n - 1) apply(k % panel + 1);
    }
    return determinant;
  }

  FDET_DEVICE void load(int attempt) const {
    for (int i = group.thread(); i < n; i += group.threads()) {
      const T *const row = walker.matrix(i);
      double length = 0, scaled_length = 0;
      FDET_UNROLL_4
      for (int j = 0; j < n; j++) length = greater(length, largest_part(row[j]));
      exponents[i] = fdet_guard_exponent(length);
      const double factor = std::ldexp(1.0, -exponents[i]);
      FDET_UNROLL_4
      for (int j = 0; j < n; j++) {
        const Wide entry = scaled(scaled(convert<Wide>(row[j]), factor), weights[j]);
        scaled_length = greater(scaled_length, largest_part(entry));
        work[j * n + i] = entry;
      }
      FDET_NO_UNROLL
      for (int j = 0; j < n && attempt >= 0; j++) {
        const double nudge = (length > 0 ? scaled_length : 1) * fdet_guard_nudge(&walker.state.rules, attempt, i, j);
        work[j * n + i] = work[j * n + i] + make<Wide>(nudge);
      }
      order[i] = i;
    }
    group.barrier();
  }

  // Surveys the dual, a thread to a column, and takes its weights. Returns whether they call for another pass.
  FDET_DEVICE bool reweigh() const {
    double *const sizes = reinterpret_cast<double *>(columns), *const changes = sizes + n, *const sums = changes + n;
    for (int j = group.thread(); j < n; j += group.threads()) {
      double size = 0, cancellation = 0;
      FDET_NO_UNROLL
      for (int i = 0; i < n; i++) {
        const double entry = magnitude(walker.dual(i)[j]);
        size = greater(size, std::ldexp(entry, exponents[i]));
        cancellation += entry * static_cast<double>(magnitude(walker.matrix(i)[j]));
      }
      const double weight = fdet_weight_of(size, !is_double<T>);
      sizes[j] = size;
      sums[j] = cancellation;
      changes[j] = weight / weights[j];
      weights[j] = weight;
    }
    group.barrier();
    fdet_survey survey{};
    FDET_NO_UNROLL
    for (int j = 0; j < n; j++) {
      fdet_survey_column(&survey, sizes[j], changes[j]);
      survey.cancellation += sums[j];
    }
    return group.barrier_any(fdet_wants_another_pass(&survey, walker.state.rules.tolerance));
  }

  FDET_DEVICE Wide updated(int i, int j, int steps) const {
    Wide entry = work[i * n + j];
    FDET_UNROLL_4
    for (int s = 0; s < steps; s++) entry = multiply_add(-columns[s * n + i], rows[s * n + j], entry);
    return entry;
  }

  // The first place in the order, from k on, with the largest entry. Every sub-group finds it.
  FDET_DEVICE int find_pivot(const Wide *column, int k) const {
    double largest = -1;
    int place = k;
    for (int at = k + group.thread() % width; at < n; at += width) {
      const double size = fdet_worse(0, magnitude(column[order[at]]));
      place = size > largest ? at : place;
      largest = greater(largest, size);
    }
    for (int step = width / 2; step > 0; step /= 2) {
      const double size = group.shuffle_xor(largest, step);
      const int other = group.shuffle_xor(place, step);
      place = size > largest || (size == largest && other < place) ? other : place;
      largest = greater(largest, size);
    }
    return place;
  }

  // The step's column gives its place to one of the identity. That and the pivot's row then owe the panel nothing.
  FDET_DEVICE void take_step(int k, Determinant<Wide> &determinant) const {
    const int s = k % panel;
    Wide *const column = columns + s * n;
    for (int i = group.thread(); i < n; i += group.threads()) column[i] = updated(i, k, s);
    group.barrier();
    const int place = find_pivot(column, k), p = order[place];
    determinant.take(column[p], k, place != k);
    determinant.take_power(exponents[k] - fdet_guard_exponent(weights[k]));
    const auto pivot = Divisor<Wide>::of(column[p]);
    for (int j = group.thread(); j < n; j += group.threads())
      work[p * n + j] = rows[s * n + j] = pivot.divide(j == k ? make<Wide>(1) : updated(p, j, s));
    for (int i = group.thread(); i < n; i += group.threads())
      if (i != p) work[i * n + k] = Wide{};
    group.barrier();
    if (const int t = group.thread(); t <= s) {
      columns[t * n + p] = Wide{};
      if (t < s) rows[t * n + k] = Wide{};
    }
    if (group.thread() == 0) {
      order[place] = order[k];
      order[k] = p;
    }
    group.barrier();
  }

  // A thread keeps its column of the panel's rows, and the threads that are left over share the matrix's rows.
  FDET_DEVICE void apply(int steps) const {
    const int across = lesser(n, group.threads()), shares = group.threads() / across, share = group.thread() / across;
    for (int j = group.thread() % across; j < n && share < shares; j += across) {
      Wide own[panel];
      FDET_UNROLL
      for (int s = 0; s < panel; s++) own[s] = choose(s < steps, -rows[lesser(s, steps - 1) * n + j], Wide{});
      constexpr int together = 4;
      for (int first = share; first < n; first += together * shares) {
        Wide entries[together];
        FDET_UNROLL
        for (int u = 0; u < together; u++) {
          const int i = lesser(first + u * shares, n - 1);
          entries[u] = first + u * shares < n ? work[i * n + j] : Wide{};
          FDET_UNROLL
          for (int s = 0; s < panel; s++)
            entries[u] = multiply_add(columns[lesser(s, steps - 1) * n + i], own[s], entries[u]);
        }
        FDET_UNROLL
        for (int u = 0; u < together; u++)
          if (first + u * shares < n) work[(first + u * shares) * n + j] = entries[u];
      }
    }
    group.barrier();
  }

  // Returns whether this thread's entries are finite. It clears the padding, which an overflow may have spoiled.
  FDET_DEVICE bool unload() const {
    bool finite = true;
    for (int i = group.thread() / width; i < n; i += group.threads() / width) {
      for (int j = group.thread() % width; j < walker.state.leading; j += width) {
        const Wide weighted = j < n ? scaled(work[order[i] * n + j], weights[order[j]]) : Wide{};
        const T entry = convert<T>(scaled(weighted, std::ldexp(1.0, -exponents[i])));
        walker.dual(i)[j < n ? order[j] : j] = entry;
        finite &= is_finite(entry);
      }
    }
    return finite;
  }

  const Group &group;
  const Walker<T> &walker;
  const int n, shop;
  Wide *const work, *const columns, *const rows;
  double *const weights;
  int *const order, *const exponents; // each row of the matrix is divided by 2 to its exponent
};

} // namespace fdet
