// The determinant by the method of Gauss and Huard, one sub-group to a matrix.
//
// After k steps, all that they do to a later column is to add multiples of its k pivot entries to its n - k others.
// Those multiples, the *weights*, are never more than a quarter of the matrix, so that many matrices share a processor.
// The matrix is read once, a panel at a time. The operations are as many as LU's, and so is the rule for pivots.
//
// Scratch memory holds the weights as *stacks* of 8 columns, and then the panel. One pass over them gives them the last
// panel's steps, drops its pivot rows, and makes the next panel.
#pragma once

#include "gpu/lu/singular/repeated_lines.hpp"
#include "gpu/lu/singular/suspects.hpp"
#include "gpu/lu/unblocked/steps.hpp"
#include "gpu/primitives/copies.hpp"
#include "gpu/primitives/slots.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet {

// For at most `Rows` rows to a lane.
template <class T, int Rows, int Registers> class Huard {
  template <int R> struct PanelShape {
    static constexpr int lanes = team_threads, rows = R, columns = depth, blocks = 1, round = 1, narrowing = depth;
    static constexpr bool branches = R > 2;
  };
  template <int R> using Steps = UnblockedSteps<T, PanelShape<R>>;

public:
  static constexpr int threads = team_threads, registers = Registers, largest = Rows * team_threads;

  static size_t scratch_bytes(int64_t n) {
    const int64_t stacks = pieces(n, depth), half = stacks / 2 + 1;
    return sizeof(Shared) + (stacks + half * (stacks + 1 - half)) * depth * depth * sizeof(T);
  }
  static fdet_status launch(fdet_port *port, const fdet_elimination *job) {
    return port::launch<Huard>(port, job->count, threads, scratch_bytes(job->a.rows), *job);
  }

  static FDET_DEVICE void run(const Group &group, const fdet_elimination &job) {
    const int64_t w = slot_of(job.slots, group.index());
    if (w < 0) return;
    Huard self(group, job, w);
    self.fetch(0);
    FDET_UNROLL
    for (int i = self.lane; i < largest; i += team_threads) self.shared.origins[i] = static_cast<uint8_t>(i);
    int first = 0;
    self.template take_panels<Rows>(first);
    self.conclude();
  }

private:
  struct alignas(16) Shared {
    T pivots[largest];
    int places[depth];        // of the last panel's pivot rows, before they were dropped
    uint8_t order[largest];   // the pivot rows of the matrix, by step
    uint8_t origins[largest]; // by place: the row of the matrix,
    uint8_t sources[largest]; // and its place before the last panel
  };

  FDET_DEVICE Huard(const Group &whole, const fdet_elimination &given, int64_t matrix)
      : group(whole), job(given), shared(*static_cast<Shared *>(whole.scratch())), seat(whole), w(matrix),
        lane(whole.thread()), n(static_cast<int>(given.a.rows)), fetched(reinterpret_cast<T *>(&shared + 1)),
        stacks(fetched + stack_size(n)) {}

  static FDET_DEVICE int stack_size(int rows) { return ((rows + depth - 1) & -depth) * depth; }

  // Rows exchange their pairs of columns, so that neither a tile nor a row to each lane meets a bank twice.
  static FDET_DEVICE int at(unsigned i, unsigned c) { return i * depth + (c ^ (i * sizeof(T) / 8 & 6)); }

  // Starts to copy the matrix's columns from `first`.
  FDET_DEVICE void fetch(int first) const {
    const bool down = runs_down(job.a);
    const int count = lesser(depth, n - first);
    with_storage<T>(job.a.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      const Matrix<Stored> a = Matrix<Stored>(job.a, w).from(0, first);
      const auto copy = [&](const Matrix<Stored> &from, T &to) {
        if constexpr (std::is_same_v<Stored, T>)
          copy_soon<T, sizeof(RealOf<T>)>(group, to, from.address(0, 0));
        else
          to = convert<T>(from.get(0, 0));
      };
      // Each turn takes 16 rows, in which the exchanges repeat.
      constexpr int each = tile_rows * depth / team_threads;
      const int top = down ? lane % tile_rows : lane / depth, left = down ? lane / tile_rows : lane % depth;
      const int rise = down ? 0 : tile_rows / each, run = down ? depth / each : 0;
      FDET_UNROLL
      for (int u = 0; u < each; u++) {
        const int c = left + u * run, end = c < count ? n - top - u * rise : 0;
        Matrix<Stored> from = a.from(top + u * rise, c);
        T *const to = fetched + at(top + u * rise, c);
        FDET_UNROLL
        for (int i = 0; i < largest; i += tile_rows, from = from.from(tile_rows, 0))
          if (i < end) copy(from, to[i * depth]);
      }
    });
    close_copies(group);
  }

  // Takes the panels that have more than R - 1 rows to a lane, and then the others.
  template <int R> FDET_DEVICE void take_panels(int &first) {
    FDET_NO_UNROLL
    for (; n - first > (R - 1) * team_threads; first += depth) {
      await_copies<0>(group);
      group.sub_barrier();
      if (lane < lesser(depth, n - first)) spread.see(size_bits(fetched[at(0, lane)]));
      T *const panel = make_panel<2 * R>(first);
      group.sub_barrier();
      if (first + depth < n) fetch(first + depth);
      eliminate<R>(panel, first);
    }
    if constexpr (R > 1) take_panels<R - 1>(first);
  }

  // The last stack has the weights of the last panel's steps alone. Each stack moves down as it shrinks.
  template <int Levels> FDET_DEVICE T *make_panel(int first) const {
    const int rows = n - first, size = stack_size(rows), former_size = size + depth * depth;
    const int target = at(seat.row(0), seat.column(0));
    const auto exists = [&](int tier) { return tier < 2 * Levels - 3 || tier * tile_rows / 2 < rows; };
    const auto load = [&](const T *stack, const int *offsets) {
      const Pair<T> upper = load_pair(stack + offsets[0]), lower = load_pair(stack + offsets[1]);
      return Tile<T>{{upper.first, upper.second, lower.first, lower.second}};
    };
    const int targets[2] = {target, at(seat.row(2), seat.column(0))};
    const auto store = [&](T *stack, int level, const Tile<T> &tile) {
      FDET_UNROLL
      for (int half = 0; half < 2; half++)
        if (exists(2 * level + half))
          store_pair(stack + level * tile_rows * depth + targets[half], tile.entry[2 * half], tile.entry[2 * half + 1]);
    };
    const auto locate = [&](const uint8_t *list, int(&offsets)[2 * Levels]) {
      FDET_UNROLL
      for (int tier = 0; tier < 2 * Levels; tier++)
        offsets[tier] = at(list[lesser(tier * tile_rows / 2 + seat.row(0), rows - 1)], seat.column(0));
    };

    int offsets[2 * Levels];
    Tile<T> panel[Levels];
    locate(shared.origins, offsets);
    FDET_UNROLL
    for (int level = 0; level < Levels; level++) panel[level] = load(fetched, offsets + 2 * level);
    T *to = stacks;
    if (first > 0) {
      const T *from = stacks, *const last = stacks + (first / depth - 1) * former_size;
      locate(shared.sources, offsets);
      // The last stack stays in registers, beside the panel, where they have room for it.
      constexpr bool keeps = Levels * sizeof(T) * (is_double<T> ? 2 : 3) <= (is_complex<T> ? Registers - 104 : 144);
      Factor<T> steps[Levels];
      FDET_UNROLL
      for (int level = 0; level < Levels; level++)
        if (keeps) steps[level] = {group, load(last, offsets + 2 * level)};
      const int tops[2] = {at(shared.places[seat.column(0)], seat.row(0)),
                           at(shared.places[seat.column(1)], seat.row(0))};
      FDET_NO_UNROLL
      for (int k = seat.column(0); k < first; k += depth, from += former_size, to += size) {
        const T weights[2] = {choose(from == last, T{}, from[tops[0]]), choose(from == last, T{}, from[tops[1]])};
        const T entries[2] = {fetched[at(shared.order[k], seat.row(0))], fetched[at(shared.order[k + 1], seat.row(0))]};
        FDET_UNROLL
        for (int low = 0; low < Levels; low += together) {
          Tile<T> tiles[together];
          FDET_UNROLL
          for (int u = 0; u < together; u++) {
            if (low + u >= Levels) break;
            tiles[u] = load(from, offsets + 2 * (low + u));
            if (!keeps) steps[low + u] = {group, load(last, offsets + 2 * (low + u))};
          }
          group.sub_barrier();
          FDET_UNROLL
          for (int u = 0; u < together; u++)
            if (low + u < Levels) steps[low + u].times_column(group, weights[0], weights[1], tiles[u]);
          FDET_UNROLL
          for (int u = 0; u < together; u++) {
            if (low + u >= Levels) break;
            store(to, low + u, tiles[u]);
            Factor<T>(group, tiles[u]).times_column(group, entries[0], entries[1], panel[low + u]);
          }
        }
      }
    }
    FDET_UNROLL
    for (int level = 0; level < Levels; level++) store(to, level, panel[level]);
    return to;
  }

  // Leaves the weights of the panel's steps in its place, and numbers the rows that remain.
  template <int R> FDET_DEVICE void eliminate(T *panel, int first) {
    const int rows = n - first;
    Steps<R> steps(group, {shared.pivots + first, shared.places, nullptr}, rows, 0);
    int origins[R];
    FDET_UNROLL
    for (int r = 0; r < R; r++) {
      const int i = lesser(r * team_threads + lane, r + 1 < R ? largest : rows - 1);
      origins[r] = shared.origins[i];
      FDET_UNROLL
      for (int c = 0; c < depth; c += 2) {
        const Pair<T> pair = load_pair(panel + at(i, c));
        steps.value[r][c] = pair.first;
        steps.value[r][c + 1] = pair.second;
      }
    }
    steps.template run<true>();
    odd ^= steps.is_odd();
    if (rows <= depth) return;
    FDET_UNROLL
    for (int r = 0; r < R; r++) {
      const int i = r * team_threads + lane;
      if (static_cast<unsigned>(steps.rank[r]) < depth)
        shared.order[first + steps.rank[r]] = static_cast<uint8_t>(origins[r]);
      int place = i;
      FDET_UNROLL
      for (int c = 0; c < depth; c++) place -= shared.places[c] < i;
      if (steps.rank[r] >= 0) continue;
      shared.sources[place] = static_cast<uint8_t>(i);
      shared.origins[place] = static_cast<uint8_t>(origins[r]);
      FDET_UNROLL
      for (int c = 0; c < depth; c += 2) store_pair(panel + at(i, c), steps.value[r][c], steps.value[r][c + 1]);
    }
  }

  FDET_DEVICE void conclude() {
    Determinant<T> determinant;
    if (odd) determinant.take(make<T>(-1));
    FDET_NO_UNROLL
    for (int k = lane; k < n; k += team_threads) {
      determinant.take(shared.pivots[k], k);
      spread.take(shared.pivots[k]);
    }
    determinant.template join<team_threads>(group);
    spread.join(LaneCrew<team_threads>(group));
    if (job.screening.fraction > 0 && determinant.info() == 0 && spread.is_wide(job.screening)) {
      with_storage<T>(job.a.type, [&](auto tag) {
        const Matrix<typename decltype(tag)::Type> a(job.a, w);
        const auto lines = repeated_lines(group, n, [&](int i, int j) { return a.get(i, j); });
        const int32_t step = lines.verdict(LaneCrew<team_threads>(group), lines.template search<team_threads>(0, 1));
        if (step > 0) determinant.take(T{}, step - 1);
      });
    }
    if (lane != 0) return;
    report(job, w, determinant, determinant.info());
    if (job.screening.suspects) job.screening.suspects[group.index()] = 0;
  }

  static constexpr int together = is_complex<T> ? 2 : 4; // levels with reads under way

  const Group &group;
  const fdet_elimination &job;
  Shared &shared;
  const Seat seat;
  const int64_t w;
  const int lane, n;
  T *const fetched, *const stacks;
  PivotSpread<T> spread;
  bool odd = false;
};

} // namespace fdet
