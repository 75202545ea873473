// The window of a dual that is the caller's. A row is copied in before it meets the window, so the core's code serves
// here too. A crowd has few walkers, and its host waits for each move. So a group reads only the rows that its half of
// the move needs, and keeps many reads under way.
#pragma once

#include "gpu/slater/moves/window.hpp"

namespace fdet {

template <class T, bool Lean> class BorrowedWindow : public Window<T, Lean, true> {
  using Base = Window<T, Lean, true>;
  static constexpr int rows_at_once = 8, vectors_at_once = 4;

public:
  using Base::group, Base::state, Base::size, Base::packets, Base::sums, Base::w;

  // Ends with a barrier.
  FDET_DEVICE BorrowedWindow(const Group &whole, const fdet_walkers &of, const fdet_borrowing &borrowing, int64_t index,
                             int most)
      : Base(whole, of, index, most), duals(borrowing.duals, index), homes(borrowing.homes + index * of.delay),
        crossed(borrowing.crossed + index), crossings(this->template part<T>(borrowing.crossings, of.delay)),
        broken(fdet_is_broken(this->info())) {
    for (int s = group.thread(); s < size; s += group.threads()) this->slot_rows[s] = s;
    group.barrier();
  }

  // Fills a padded row. Each thread writes other entries than it will read, so a barrier must follow.
  FDET_DEVICE void copy_in(T *to, const Matrix<T> &from, int row) const {
    copy_each(
        group.thread(), state.leading, group.threads(),
        [&](int j) { return from.from(row, 0).get_within(0, j, 1, state.n); }, to);
  }

  // Each is a part of Window::meet, and `add_up` must follow.
  FDET_DEVICE void overlap_with(T *candidate) const { meet_rows(this->dual(0), candidate, 2); }
  FDET_DEVICE void cross_with(T *entering) const { meet_rows(this->matrix(0), entering, 3); }

  // The crossings of a row serve until the window changes.
  FDET_DEVICE bool knows_crossings(int row) const { return *crossed == row; }
  FDET_DEVICE void keep_crossings(int row) const {
    for (int s = group.thread(); s < size; s += group.threads()) crossings[s] = sums[3 + 2 * s];
    if (group.thread() == 0) *crossed = row;
  }
  FDET_DEVICE void forget_crossings() const { *crossed = -1; }
  FDET_DEVICE void recall_crossings() const {
    for (int s = group.thread(); s < size; s += group.threads()) sums[3 + 2 * s] = crossings[s];
    group.barrier();
  }

  // Ends with a barrier. With `alone`, no other group has this matrix, and the row's crossings are kept for its move.
  FDET_DEVICE void find_true_row(T *line, int row, bool alone) {
    const int slot = this->slot_among(homes, size, row);
    const bool entering = slot == size;
    copy_in(line, duals, row);
    group.barrier();
    if (size == 0) return;
    if (entering) {
      cross_with(line);
      this->add_up(size);
      if (alone) keep_crossings(row);
    }
    this->weigh(slot);
    correct(line, entering);
  }

  // After `weigh`: replaces the entering row in `line` by the true row. Ends with a barrier.
  FDET_DEVICE void correct(T *line, bool entering) const {
    const Packet<T> *const stale = packets_of(this->dual(0));
    FDET_NO_UNROLL
    for (int j = group.thread(); j < packets; j += group.threads()) {
      Packet<T> sum = packets_of(line)[j];
      if (!entering) sum = {};
      FDET_NO_UNROLL
      for (int first = 0; first < size; first += rows_at_once) {
        Packet<T> far[rows_at_once];
        FDET_UNROLL
        for (int u = 0; u < rows_at_once; u++) far[u] = stale[lesser(first + u, size - 1) * packets + j];
        FDET_UNROLL
        for (int u = 0; u < rows_at_once; u++) {
          const T weight = choose(first + u < size, convert<T>(this->weights[lesser(first + u, size - 1)]), T{});
          FDET_UNROLL
          for (int e = 0; e < Packet<T>::size; e++) sum.item[e] = multiply_add(weight, far[u].item[e], sum.item[e]);
        }
      }
      packets_of(line)[j] = sum;
    }
    group.barrier();
  }

  // As `write_products`, for so few vectors that all threads should share each. Ends with a barrier.
  FDET_DEVICE void write_few_products(const T *line, const Matrix<T> &values, int vectors, const Matrix<T> &out) const {
    constexpr int run = width / vectors_at_once;
    const int lane = group.thread() % width, stride = sums_for(this->depth);
    static_assert(vectors_at_once <= 4, "a window has a depth of at least one");
    FDET_NO_UNROLL
    for (int first = 0; first < vectors; first += vectors_at_once) {
      T parts[vectors_at_once] = {};
      FDET_UNROLL_4
      for (int j = group.thread(); j < state.n; j += group.threads()) {
        FDET_UNROLL
        for (int u = 0; u < vectors_at_once; u++)
          parts[u] = multiply_add(line[j], values.get(lesser(first + u, vectors - 1), j), parts[u]);
      }
      const T share = sum_each(group, parts);
      if (lane % run == 0) this->own_sums()[lane / run] = share;
      group.barrier();
      if (group.thread() < lesser(vectors_at_once, vectors - first)) {
        T sum{};
        for (int other = 0; other < group.threads() / width; other++) sum = sum + sums[other * stride + group.thread()];
        out.set(0, first + group.thread(), sum);
      }
      group.barrier();
    }
  }

  FDET_DEVICE void copy_vectors(const Matrix<T> &to, const Matrix<T> &from, int vectors) const {
    FDET_NO_UNROLL
    for (int first = 0; first < vectors; first += vectors_at_once) {
      FDET_NO_UNROLL
      for (int j = group.thread(); j < state.n; j += 2 * group.threads()) {
        const int columns[2] = {j, j + group.threads() < state.n ? j + group.threads() : j};
        T entries[2 * vectors_at_once];
        FDET_UNROLL
        for (int u = 0; u < 2 * vectors_at_once; u++)
          entries[u] = from.get(lesser(first + u / 2, vectors - 1), columns[u % 2]);
        FDET_UNROLL
        for (int u = 0; u < 2 * vectors_at_once; u++)
          if (first + u / 2 < vectors) to.set(first + u / 2, columns[u % 2], entries[u]);
      }
    }
  }

  const Matrix<T> duals;
  int32_t *const homes;

private:
  // This sub-group's share of the product of `vector` with each of the window's `rows`, into every other of its sums.
  FDET_DEVICE void meet_rows(T *rows, T *vector, int place) const {
    constexpr int run = width / rows_at_once;
    const int lane = group.thread() % width;
    FDET_NO_UNROLL
    for (int first = 0; first < size; first += rows_at_once) {
      T parts[rows_at_once] = {};
      FDET_NO_UNROLL
      for (int j = group.thread(); j < packets; j += group.threads()) {
        const Packet<T> near = packets_of(vector)[j];
        Packet<T> far[rows_at_once];
        FDET_UNROLL
        for (int u = 0; u < rows_at_once; u++) far[u] = packets_of(rows)[lesser(first + u, size - 1) * packets + j];
        FDET_UNROLL
        for (int u = 0; u < rows_at_once; u++) parts[u] = dot_add(far[u], near, parts[u]);
      }
      const T sum = sum_each(group, parts);
      if (const int s = first + lane / run; lane % run == 0 && s < size) this->own_sums()[place + 2 * s] = sum;
    }
  }

  int32_t *const crossed;
  T *const crossings;

public:
  bool broken; // by a graph that was launched at the wrong moment
};

} // namespace fdet
