// The window of one matrix, worked on by one group. The long rows stay in device memory, where short runs of lanes
// take one dot product each; the vectors with an entry to a slot live in scratch memory.
#pragma once

#include "walker.hpp"

namespace fdet {

template <class T> class Window : public Walker<T> {
public:
  static size_t scratch_bytes(int delay) { return (3 * size_t(delay) + 4) * sizeof(T) + delay * sizeof(int); }

  // Starts to read the window; a barrier must follow.
  FDET_DEVICE Window(const Group &whole, const fdet_walkers &of, int64_t index)
      : Walker<T>(of, index), group(whole), weights(static_cast<T *>(whole.scratch())),
        overlaps(weights + of.delay + 1), crossings(overlaps + of.delay + 1),
        slot_rows(reinterpret_cast<int *>(crossings + of.delay + 2)), size(this->pending()) {
    for (int s = group.thread(); s < of.delay; s += group.threads()) slot_rows[s] = this->rows()[s];
  }

  // Finds the weights of the stale rows in the true row `row` of the dual and, given a candidate, those rows' overlaps
  // with it. Returns the row's slot, which is `size` if the row is not in the window. Ends with a barrier.
  FDET_DEVICE int express(int row, const T *candidate, bool backwards) {
    uint32_t found = 0;
    for (int s = group.thread() % width; s < size; s += width) found = slot_rows[s] == row ? s + 1 : found;
    found = group.sub_max(found);
    const int slot = found ? static_cast<int>(found) - 1 : size;

    // Even products are overlaps, and odd ones the new rows' crossings with the stale row that enters.
    const int step = candidate && slot == size ? 1 : 2, start = candidate ? 0 : 1;
    const int count = slot < size ? (candidate ? size : 0) : candidate ? 2 * size + 1 : size;
    each_sum(
        count, backwards,
        [&](int item, int lane, int lanes) {
          const int product = start + item * step, s = product / 2;
          if (product % 2) return dot(this->matrix(slot_rows[s]), this->dual(row), lane, lanes);
          return dot(this->dual(s < size ? slot_rows[s] : row), candidate, lane, lanes);
        },
        [&](int item, T sum) {
          const int product = start + item * step;
          (product % 2 ? crossings : overlaps)[product / 2] = sum;
        });
    group.barrier();

    if (slot < size) {
      for (int t = group.thread(); t < size; t += group.threads()) weights[t] = this->core(slot)[t];
    } else {
      each_sum(
          size, false,
          [&](int t, int lane, int lanes) {
            T sum{};
            FDET_UNROLL_4
            for (int s = lane; s < size; s += lanes) sum = multiply_add(crossings[s], this->core(s)[t], sum);
            return sum;
          },
          [&](int t, T sum) { weights[t] = -sum; }, core_lanes);
      if (group.thread() == 0) weights[size] = make<T>(1);
    }
    group.barrier();
    return slot;
  }

  // After `express`: hands each entry of the true row to use(column, entry).
  template <class Use> FDET_DEVICE void each_of_true_row(int row, int slot, Use use) const {
    for (int j = group.thread(); j < this->state.n; j += group.threads()) {
      T sum = slot == size ? this->dual(row)[j] : T{};
      FDET_UNROLL_4
      for (int s = 0; s < size; s++) sum = multiply_add(weights[s], this->dual(slot_rows[s])[j], sum);
      use(j, sum);
    }
  }

  // After `express`: the ratios of vectors `first` and up, by way of the true row, which `line` has room for.
  FDET_DEVICE void write_ratios(int row, int slot, T *line, const Matrix<T> &values, int first, int vectors,
                                const Matrix<T> &ratios) const {
    each_of_true_row(row, slot, [&](int j, T entry) { line[j] = entry; });
    group.barrier();
    each_sum(
        vectors - first, false,
        [&](int v, int lane, int lanes) {
          T sum{};
          FDET_UNROLL_4
          for (int j = lane; j < this->state.n; j += lanes) sum = multiply_add(line[j], values.get(first + v, j), sum);
          return sum;
        },
        [&](int v, T sum) { ratios.set(0, first + v, sum); });
  }

  // Takes into the core the move that `weights` and `overlaps` describe.
  FDET_DEVICE void absorb(int row, int slot, T ratio) {
    const int grown = greater(size, slot + 1), lane = group.thread() % core_lanes;
    const T inverse = Divisor<T>::of(ratio).reciprocal();
    for (int first = 0; first < grown; first += group.threads() / core_lanes) {
      const int s = first + group.thread() / core_lanes;
      T *const entries = this->core(s);
      const int known = s < size && s != slot ? size : 0;
      T overlap{};
      FDET_UNROLL_4
      for (int t = lane; t < known; t += core_lanes) overlap = multiply_add(entries[t], overlaps[t], overlap);
      overlap = choose(s == slot, make<T>(-1), sum_over(group, overlap, core_lanes));
      if (s >= grown) continue;
      FDET_UNROLL_4
      for (int t = lane; t < grown; t += core_lanes)
        entries[t] = multiply_add(-overlap, weights[t] * inverse, t < known ? entries[t] : T{});
    }
    if (group.thread() == 0) this->rows()[slot] = slot_rows[slot] = row, this->pending() = grown;
    size = grown;
  }

  const Group &group;
  T *const weights, *const overlaps, *const crossings;
  int *const slot_rows;
  int size;

private:
  static constexpr int core_lanes = 4;

  // Shares `count` sums among runs of lanes: part(item, lane, lanes) is a lane's part, and use(item, sum) runs once.
  template <class Part, class Use>
  FDET_DEVICE void each_sum(int count, bool backwards, Part part, Use use, int least_lanes = 8) const {
    int lanes = width;
    while (lanes > least_lanes && lanes * count > group.threads()) lanes /= 2;
    const int lane = group.thread() & (lanes - 1), run = group.thread() / lanes, runs = group.threads() / lanes;
    for (int first = 0; first < count; first += runs) {
      const bool active = first + run < count;
      const int item = backwards ? count - 1 - first - run : first + run;
      const T sum = sum_over(group, active ? part(item, lane, lanes) : T{}, lanes);
      if (active && lane == 0) use(item, sum);
    }
  }

  FDET_DEVICE T dot(const T *far, const T *near, int lane, int lanes) const {
    constexpr int together = 4;
    const int packets = this->state.leading / Packet<T>::size;
    T sums[Packet<T>::size] = {};
    for (int first = lane; first < packets; first += together * lanes) {
      Packet<T> a[together], b[together];
      FDET_UNROLL
      for (int u = 0; u < together; u++) {
        const int j = first + u * lanes;
        a[u] = j < packets ? reinterpret_cast<const Packet<T> *>(far)[j] : Packet<T>{};
        b[u] = j < packets ? reinterpret_cast<const Packet<T> *>(near)[j] : Packet<T>{};
      }
      FDET_UNROLL
      for (int u = 0; u < together; u++) {
        FDET_UNROLL
        for (int e = 0; e < Packet<T>::size; e++) sums[e] = multiply_add(a[u].item[e], b[u].item[e], sums[e]);
      }
    }
    FDET_UNROLL
    for (int e = 1; e < Packet<T>::size; e++) sums[0] = sums[0] + sums[e];
    return sums[0];
  }
};

} // namespace fdet
