// The window of one matrix, worked on by one group. The long rows stay in device memory, and a thread keeps to the same
// columns of all of them; the vectors with an entry to a slot live in scratch memory.
#pragma once

#include "gpu/slater/walker.hpp"

namespace fdet {

// Room for one sub-group's sums: the entering overlap and its cancellation, and then an overlap and a crossing for each
// slot, in whole rounds.
FDET_INLINE int sums_for(int depth) { return 2 * depth + 8; }

// One thread's share of a candidate's overlap with the entering row, and of the cancellation in it.
template <class T> struct Portion {
  T overlap;
  RealOf<T> cancellation;
};

// With `Lean`, fewer reads are under way at once, so that a thread needs half the registers.
template <class T, bool Lean, bool Borrowed = false> class Window : public Walker<T, Borrowed> {
  static constexpr int together = sizeof(T) > 8 ? 2 : 4, core_lanes = 4;
  using Wide = DoubleOf<T>;

public:
  // `depth` is the most slots that the launch can meet or make.
  static size_t scratch_bytes(int depth, int sub_groups) {
    return 2 * size_t(depth) * sizeof(Wide) + size_t(sub_groups) * sums_for(depth) * sizeof(T) + depth * sizeof(int);
  }

  FDET_DEVICE Window(const Group &whole, const fdet_walkers &of, int64_t index, int most)
      : Walker<T, Borrowed>(of, index), group(whole), depth(most), packets(of.leading / Packet<T>::size),
        weights(static_cast<Wide *>(whole.scratch())), reaches(weights + most),
        sums(reinterpret_cast<T *>(reaches + most)),
        slot_rows(reinterpret_cast<int *>(sums + whole.threads() / width * sums_for(most))), outside(this->banded()),
        size(this->pending() - outside) {}

  // The slot of a row, which is `size` if the row is not in the window.
  FDET_DEVICE int slot_of(int row) const { return slot_among(slot_rows, row); }
  FDET_DEVICE int slot_among(const int *list, int row) const {
    uint32_t found = 0;
    for (int s = group.thread() % width; s < size; s += width) found = list[s] == row ? s + 1 : found;
    found = group.sub_max(found);
    return found ? static_cast<int>(found) - 1 : size;
  }

  // Finds each stale row's overlap with `candidate`, and each new row's crossing with the row of the dual that would
  // enter. Ends with a barrier.
  FDET_DEVICE void cross(T *candidate, T *entering, Portion<T> own, bool backwards) const {
    const int lane = group.thread() % width;
    T *const mine = own_sums();
    enter(own);
    const Packet<T> *const stale = packets_of(this->dual(0)), *const news = packets_of(this->matrix(0));
    const int rounds = (size + together - 1) / together;
    FDET_NO_UNROLL
    for (int round = 0; round < rounds; round++) {
      const int first = (backwards ? rounds - 1 - round : round) * together;
      int offsets[together];
      FDET_UNROLL
      for (int u = 0; u < together; u++) offsets[u] = slot_rows[lesser(first + u, size - 1)] * packets;
      constexpr int kinds = Lean ? 1 : 2, run = width / (kinds * together);
      FDET_UNROLL
      for (int from = 0; from < 2; from += kinds) {
        T parts[kinds * together] = {};
        FDET_NO_UNROLL
        for (int j = group.thread(); j < packets; j += group.threads()) {
          Packet<T> near[kinds], far[kinds * together];
          FDET_UNROLL
          for (int kind = 0; kind < kinds; kind++) near[kind] = packets_of(from + kind ? entering : candidate)[j];
          FDET_UNROLL
          for (int u = 0; u < kinds * together; u++) far[u] = (from + u % kinds ? news : stale)[offsets[u / kinds] + j];
          FDET_UNROLL
          for (int u = 0; u < kinds * together; u++) parts[u] = dot_add(far[u], near[u % kinds], parts[u]);
        }
        const T sum = sum_each(group, parts);
        if (lane % run == 0) mine[2 + 2 * first + from + lane / run * (2 / kinds)] = sum;
      }
    }
    add_up();
  }

  FDET_DEVICE T *own_sums() const { return sums + group.thread() / width * sums_for(depth); }

  FDET_DEVICE void enter(Portion<T> own) const {
    const int lane = group.thread() % width;
    T shares[2] = {own.overlap, make<T>(own.cancellation)};
    const T whole = sum_each(group, shares);
    if (lane % (width / 2) == 0) own_sums()[lane / (width / 2)] = whole;
  }

  // Adds the other sub-groups' sums to the first one's. Ends with a barrier.
  FDET_DEVICE void add_up() const {
    const int sub_groups = group.threads() / width, stride = sums_for(depth);
    group.barrier();
    if (sub_groups == 1) return;
    for (int i = group.thread(); i < 2 * size + 2; i += group.threads()) {
      T sum = sums[i];
      FDET_NO_UNROLL
      for (int other = 1; other < sub_groups; other++) sum = sum + sums[other * stride + i];
      sums[i] = sum;
    }
    group.barrier();
  }

  FDET_DEVICE float cancellation() const { return static_cast<float>(real(sums[1])); }
  FDET_DEVICE Wide overlap(int slot) const { return convert<Wide>(sums[slot < size ? 2 + 2 * slot : 0]); }
  FDET_DEVICE Wide crossing(int slot) const { return convert<Wide>(sums[3 + 2 * slot]); }

  // After `cross`: finds the weights of the stale rows in the true row of this slot, and the reach of the candidate,
  // which is its product with each true row of the window. Ends with a barrier.
  FDET_DEVICE void weigh(int slot) const {
    constexpr int at_once = Lean ? 2 : 4;
    const Wide *const core = this->core(0);
    const int lane = group.thread() % core_lanes, leading = this->state.delay;
    for (int first = 0; first < size; first += group.threads() / core_lanes) {
      const int t = first + group.thread() / core_lanes, at = lesser(t, size - 1);
      Wide parts[2] = {};
      FDET_NO_UNROLL
      for (int from = lane; from < size; from += at_once * core_lanes) {
        Wide down[at_once], across[at_once];
        FDET_UNROLL
        for (int u = 0; u < at_once; u++) {
          const int s = lesser(from + u * core_lanes, size - 1);
          down[u] = core[s * leading + at];
          across[u] = core[at * leading + s];
        }
        FDET_UNROLL
        for (int u = 0; u < at_once; u++) {
          const int s = from + u * core_lanes;
          if (s >= size) break;
          parts[0] = multiply_add(choose(slot < size, make<Wide>(s == slot), -crossing(s)), down[u], parts[0]);
          parts[1] = multiply_add(across[u], overlap(s), parts[1]);
        }
      }
      const Wide sum = sum_each<core_lanes>(group, parts);
      if (t < size && lane % 2 == 0) (lane == 0 ? weights : reaches)[t] = sum;
    }
    if (group.thread() == 0 && slot == size) {
      weights[size] = make<Wide>(1);
      reaches[size] = Wide{};
    }
    group.barrier();
  }

  // Hands use(column, entry) each entry of the weighted sum of the stale rows and, if there is one, the entering row.
  template <class Use> FDET_DEVICE void each_of_true_row(const T *entering, Use use) const {
    for (int j = group.thread(); j < this->state.n; j += group.threads()) {
      T sum = entering ? entering[j] : T{};
      FDET_UNROLL_4
      for (int s = 0; s < size; s++) sum = multiply_add(convert<T>(weights[s]), this->dual(slot_rows[s])[j], sum);
      use(j, sum);
    }
  }

  // The ratios of vectors `first` and up, by way of the true row, which `line` has room for.
  FDET_DEVICE void write_ratios(const T *entering, T *line, const Matrix<T> &values, int first, int vectors,
                                const Matrix<T> &ratios) const {
    each_of_true_row(entering, [&](int j, T entry) { line[j] = entry; });
    group.barrier();
    write_products(line, values, first, vectors, ratios);
  }

  FDET_DEVICE void write_products(const T *line, const Matrix<T> &values, int first, int vectors,
                                  const Matrix<T> &ratios) const {
    int lanes = width;
    while (lanes > 8 && lanes * (vectors - first) > group.threads()) lanes /= 2;
    const int lane = group.thread() & (lanes - 1), run = group.thread() / lanes;
    for (; first < vectors; first += group.threads() / lanes) {
      const int v = lesser(first + run, vectors - 1);
      T sum{};
      FDET_UNROLL_4
      for (int j = lane; j < this->state.n; j += lanes) sum = multiply_add(line[j], values.get(v, j), sum);
      sum = sum_over(group, sum, lanes);
      if (first + run < vectors && lane == 0) ratios.set(0, v, sum);
    }
  }

  // Takes into the core the move that `weights` and `reaches` describe.
  FDET_DEVICE void absorb(int row, int slot, Wide ratio) {
    constexpr int lanes = 8, rows_at_once = 2;
    Wide *const core = this->core(0);
    const int grown = greater(size, slot + 1), leading = this->state.delay, runs = group.threads() / lanes;
    const Wide inverse = Divisor<Wide>::of(ratio).reciprocal();
    FDET_NO_UNROLL
    for (int t = group.thread() % lanes; t < grown; t += lanes) {
      const Wide weight = weights[t] * inverse;
      FDET_NO_UNROLL
      for (int first = group.thread() / lanes; first < grown; first += rows_at_once * runs) {
        Wide former[rows_at_once];
        FDET_UNROLL
        for (int u = 0; u < rows_at_once; u++) {
          const int s = first + u * runs;
          former[u] = core[(s < grown ? s : first) * leading + t];
        }
        FDET_UNROLL
        for (int u = 0; u < rows_at_once; u++) {
          const int s = first + u * runs;
          if (s >= grown) break;
          core[s * leading + t] =
              choose(s == slot, weight, multiply_add(-reaches[s], weight, choose(t < size, former[u], Wide{})));
        }
      }
    }
    if (group.thread() == 0) {
      this->rows()[slot] = slot_rows[slot] = row;
      this->pending() = outside + grown;
    }
    size = grown;
  }

  const Group &group;
  const int depth, packets;
  Wide *const weights, *const reaches;
  T *const sums;
  int *const slot_rows;
  int outside, size; // the pending rows that are banded, and those in the window
};

// `basis` is the arguments, or their part that has the walkers and the depth.
template <template <class, bool> class Kernel, bool Lean, class Basis, class Arguments>
fdet_status launch_on_windows(fdet_port *port, int64_t groups, int threads, const Basis &basis,
                              const Arguments &arguments) {
  return by_type(port, basis.walkers.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    constexpr size_t most_bytes = size_t{48} << 10;
    while (Window<T, Lean>::scratch_bytes(basis.depth, threads / width) > most_bytes) threads -= port::widest;
    return port::launch<Kernel<T, Lean>>(port, groups, threads,
                                         Window<T, Lean>::scratch_bytes(basis.depth, threads / width), arguments);
  });
}

} // namespace fdet
