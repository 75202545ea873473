// Elimination of a matrix that stays on one processor, as tiles: team t holds rows 16t to 16t + 15.
//
// It goes 8 columns at a time. One more sub-group, which holds no tiles, finds their pivots and multipliers; the pivot
// rows go to scratch memory and are brought up to date by substitution; then every team subtracts the product of the
// two from its tiles. The next 8 columns come first, so that their pivots are found while the others are updated.
//
// Registers cannot be indexed, so the tiles rotate: each update moves them one place to the left. The next panel is
// then always in the first place, and the one just eliminated in the last.
#include "resident.hpp"
#include "pivoting.hpp"
#include "slots.hpp"

#include <algorithm>

namespace fdet {
namespace {

template <class T, int N> class Resident {
  static constexpr int tiles = N / tile_columns, depth = tile_columns, height = height_for(N),
                       leading = height + pad_across<T>;
  static constexpr int holders = height / tile_rows * team_threads, rows_to_a_lane = (N + width - 1) / width;
  static constexpr int words = sizeof(T) / 4;
  static constexpr Budget budget = Budget::of(holders + port::widest, tiles, 4 * words,
                                              (N > 48 && N != 80 ? 36 : 24) + (on_tensor_cores<T> ? 6 : 22) * words,
                                              (N < 48 ? 28 : 30) + (9 * rows_to_a_lane + 4) * words);
  using Held = Strip<T, N, budget.held>;
  static constexpr int spare_bytes = (200 << 10) / budget.groups - static_cast<int>(sizeof(typename Held::Room));
  static constexpr int staged_bytes = std::clamp(spare_bytes, 20 << 10, 68 << 10);
  static constexpr int lines_that_fit = staged_bytes / ((N + 1) * sizeof(T)),
                       passes = (N + lines_that_fit - 1) / lines_that_fit, staged_lines = (N + passes - 1) / passes;
  using Columns = Panel<T, rows_to_a_lane, depth, N>;

public:
  static constexpr int threads = holders + port::widest, registers = budget.registers;
  static constexpr int beyond = !scratch_holds_tiles ? 0 : is_complex<T> && !on_tensor_cores<T> ? 32 : 64;
  static constexpr int largest = order_in_registers<T> + beyond;

  struct Shared {
    union {
      struct {
        alignas(16) T panels[2][depth][leading], top[depth][leading], triangle[depth][depth];
        Step<T, depth> steps[depth];
      } block;
      T staged[staged_lines][N + 1];
    };
    typename Held::Room room;
    T pivots[N];
    int positions[height], swaps[N], rows[N];
    int32_t info;
  };

  static FDET_DEVICE void run(const Group &group, const fdet_elimination &job) {
    const int64_t w = slot_of(job.slots, group.index());
    if (w < 0) return;
    Resident self(group, job, w);
    Tile<T> multipliers{};
    if (self.holds) self.load();
    FDET_NO_UNROLL
    for (int first = 0;; first += depth) {
      group.barrier();
      if (self.holds) {
        self.update(first, multipliers);
      } else {
        if (self.pivots && first < self.steps) self.eliminate_panel(first);
        self.strip.forget();
      }
      if (first >= self.steps) break;
      group.barrier();
      multipliers = self.holds ? self.take_panel(first) : Tile<T>{};
      group.barrier();
      self.substitute(first);
      group.barrier();
      if (self.holds && first + depth < self.steps) self.update_panel(first + depth, multipliers);
    }
    self.finish();
  }

private:
  FDET_DEVICE Resident(const Group &whole, const fdet_elimination &given, int64_t matrix)
      : group(whole), job(given), shared(*static_cast<Shared *>(whole.scratch())), seat(whole), w(matrix),
        top_row(whole.thread() / team_threads * tile_rows), rows(static_cast<int>(given.a.rows)),
        columns(static_cast<int>(given.a.columns)), steps(lesser(rows, columns)),
        jordan(given.goal == FDET_GOAL_INVERSE), holds(sub_group_of(whole) < holders / width),
        pivots(sub_group_of(whole) == holders / width), strip(whole, shared.room) {}

  FDET_DEVICE int row(int entry) const { return top_row + seat.row(entry); }
  FDET_DEVICE int column(int j, int entry) const { return j * tile_columns + seat.column(entry); }

  // Where a column is once all steps are done.
  FDET_DEVICE int place_of(int c) const {
    const int place = c - (steps + depth - 1) / depth * depth - depth;
    return (place + 2 * N) % N;
  }

  // Entry (i, c) of the panel that starts at column `first`.
  FDET_DEVICE T &panel_at(int first, int i, int c) const { return shared.block.panels[first / depth % 2][c][i]; }

  FDET_DEVICE Tile<T> read_panel(int first) const {
    Tile<T> tile;
    FDET_UNROLL
    for (int e = 0; e < 4; e++) tile.entry[e] = panel_at(first, row(e), seat.column(e));
    return tile;
  }

  FDET_DEVICE void write_panel(int first, const Tile<T> &tile) const {
    FDET_UNROLL
    for (int e = 0; e < 4; e++) panel_at(first, row(e), seat.column(e)) = tile.entry[e];
  }

  FDET_DEVICE void load() {
    with_storage<T>(job.a.type, [&](auto tag) {
      const Matrix<typename decltype(tag)::Type> a(job.a, w);
      FDET_UNROLL
      for (int j = tiles - 1; j >= 0; j--) {
        Tile<T> tile;
        FDET_UNROLL
        for (int e = 0; e < 4; e++) tile.entry[e] = convert<T>(a.get_within(row(e), column(j, e), rows, columns));
        strip.set(j > 0 ? j - 1 : tiles - 1, tile);
      }
    });
    write_panel(0, strip.get(tiles - 1));
    strip.set(tiles - 1, {});
    if (group.thread() < height) shared.positions[group.thread()] = group.thread() < rows ? group.thread() : -1;
  }

  // Applies the steps before `first` to all but the panel that starts there, and shares the one after that.
  //
  // For an inverse, a panel's columns should become the identity's. They become zero: the ones lie in rows that are
  // never pivot rows again, and so can wait until the end.
  FDET_DEVICE void update(int first, const Tile<T> &multipliers) {
    if (first > 0) {
      const Factor<T> factor(group, multipliers);
      const int live = job.goal == FDET_GOAL_DETERMINANT ? (columns - first + depth - 1) / depth : tiles;
      Tile<T> last{};
      if (first >= steps) {
        last = strip.get(0);
        factor.times(group, &shared.block.top[0][0], leading, last);
      }
      FDET_UNROLL
      for (int j = 1; j < tiles; j++) {
        if (j % 4 == 1 && j >= live) break;
        Tile<T> tile = strip.get(j);
        factor.times(group, &shared.block.top[0][j * tile_columns], leading, tile);
        strip.set(j - 1, tile);
      }
      strip.set(tiles - 1, last);
    }
    if (first + depth < steps) write_panel(first + depth, strip.get(0));
  }

  FDET_DEVICE void update_panel(int first, const Tile<T> &multipliers) const {
    Tile<T> tile = read_panel(first);
    Factor<T>(group, multipliers).times(group, &shared.block.top[0][0], leading, tile);
    write_panel(first, tile);
  }

  // Calls visit(r, i) for each of the lane's rows that exists.
  template <class Visit> FDET_DEVICE void each_row(Visit visit) const {
    FDET_UNROLL
    for (int r = 0; r < rows_to_a_lane; r++)
      if (const int i = r * width + group.thread() % width; (r + 1) * width <= N || i < N) visit(r, i);
  }

  FDET_DEVICE Columns fetch_panel(int first) const {
    Columns panel{};
    panel.position[rows_to_a_lane - 1] = -1;
    each_row([&](int r, int i) {
      panel.position[r] = shared.positions[i];
      FDET_UNROLL
      for (int c = 0; c < depth; c++) panel.value[r][c] = panel_at(first, i, c);
    });
    return panel;
  }

  FDET_DEVICE void eliminate_panel(int first) const {
    const LaneCrew<width> crew(group);
    const int count = lesser(depth, steps - first);
    Columns panel = fetch_panel(first);
    int written = 0;
    if (count < depth || !panel.eliminate_in_haste(crew, shared.block.steps, first, job.goal)) {
      crew.barrier();
      panel = fetch_panel(first);
      FDET_NO_UNROLL
      for (; written < count; written++) {
        panel.take_first_column(crew, shared.block.steps[written], first + written, depth, job.goal,
                                [&](int r, T entry) {
                                  const int i = r * width + group.thread() % width;
                                  if (i < N) panel_at(first, i, written) = entry;
                                });
      }
    }
    each_row([&](int r, int i) {
      shared.positions[i] = panel.position[r];
      FDET_UNROLL
      for (int c = 0; c < depth; c++)
        if (written + c < depth) panel_at(first, i, written + c) = panel.value[r][c];
    });
  }

  // Returns the negated multipliers, shares the pivot rows, and takes back the panel if factors are wanted.
  FDET_DEVICE Tile<T> take_panel(int first) {
    const int position[2] = {shared.positions[row(0)], shared.positions[row(2)]};
    const Tile<T> panel = read_panel(first);
    FDET_UNROLL
    for (int e = 0; e < 4; e += 2) {
      const int step = position[e / 2] - first;
      if (step < 0 || step >= depth) continue;
      store_pair(&shared.block.triangle[step][seat.column(0)], panel.entry[e], panel.entry[e + 1]);
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        const Tile<T> tile = strip.get(j);
        store_pair(&shared.block.top[step][column(j, 0)], tile.entry[e], tile.entry[e + 1]);
      }
    }
    if (job.goal == FDET_GOAL_FACTORS) strip.set(tiles - 1, panel);
    Tile<T> multipliers;
    FDET_UNROLL
    for (int e = 0; e < 4; e++) {
      const int k = first + seat.column(e);
      multipliers.entry[e] = choose(k < steps && takes_part(position[e / 2], k, jordan), -panel.entry[e], T{});
    }
    return multipliers;
  }

  FDET_DEVICE void substitute(int first) const {
    if (const int j = group.thread() - holders; j >= 0 && j < depth) {
      shared.pivots[first + j] = shared.block.triangle[j][j];
      shared.swaps[first + j] = shared.block.steps[j].swap;
    }
    const int c = group.thread();
    if (c >= N) return;
    T x[depth];
    FDET_UNROLL
    for (int i = 0; i < depth; i++) {
      x[i] = choose(c == N - depth + i, make<T>(1), shared.block.top[i][c]);
      FDET_UNROLL
      for (int l = 0; l < i; l++) x[i] = multiply_add(-shared.block.triangle[i][l], x[l], x[i]);
    }
    FDET_UNROLL
    for (int i = 0; i < depth; i++)
      shared.block.top[i][c] = choose(first + i < steps && (jordan || c < N - depth - first), x[i], T{});
  }

  FDET_DEVICE void finish() {
    if (pivots) conclude();
    if (job.goal == FDET_GOAL_DETERMINANT) return;
    const bool overflowed = group.barrier_any(holds && scale());
    if (overflowed && group.thread() == holders && job.determinants.info)
      job.determinants.info[w] = final_info(job.goal, shared.info, true);
    write(jordan && (overflowed || shared.info != 0));
  }

  FDET_DEVICE void conclude() const {
    Determinant<T> determinant;
    for (int k = group.thread() % width; k < steps; k += width) {
      determinant.take(shared.pivots[k], k, shared.swaps[k] != k);
      if (job.pivots) job.pivots[w * steps + k] = shared.swaps[k] + 1;
    }
    determinant.template join<width>(group);
    if (group.thread() == holders) report(job, w, determinant, shared.info = determinant.info());
  }

  // Completes an inverse. Returns whether some entry of the result is not finite.
  FDET_DEVICE bool scale() {
    int own[2];
    T factor[2];
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      own[half] = jordan ? shared.positions[row(2 * half)] : -1;
      factor[half] = own[half] < 0 ? make<T>(1) : Divisor<T>::of(shared.pivots[own[half]]).reciprocal();
      if (own[half] >= 0) own[half] = place_of(own[half]);
    }
    bool overflowed = false;
    strip.each([&](int j, Tile<T> &tile) {
      FDET_UNROLL
      for (int e = 0; e < 4; e++) {
        T &value = tile.entry[e];
        value = multiply_add(value, factor[e / 2], choose(column(j, e) == own[e / 2], factor[e / 2], T{}));
        overflowed |= !can_store(job.out.type, value);
      }
    });
    if (const int i = group.thread(); i < N) shared.rows[place_of(jordan && i < rows ? shared.positions[i] : i)] = i;
    return overflowed;
  }

  // The permuted result goes through scratch memory, some lines at a time, so that it is written in whole lines.
  FDET_DEVICE void write(bool spoiled) const {
    const bool down = runs_down(job.out);
    const int lines = down ? columns : rows, length = down ? rows : columns;
    FDET_NO_UNROLL
    for (int first = 0; first < lines; first += staged_lines) {
      if (first > 0) group.barrier();
      if (holds) stage(first, down ? 1 : N + 1, down ? N + 1 : 1);
      group.barrier();
      const int i = group.thread() % N, count = lesser(staged_lines, lines - first);
      if (group.thread() >= holders / N * N || i >= length) continue;
      with_storage<T>(job.out.type, [&](auto tag) {
        using Stored = typename decltype(tag)::Type;
        const Matrix<Stored> out(down ? fdet_transposed(job.out) : job.out, w);
        FDET_UNROLL_4
        for (int line = group.thread() / N; line < count; line += holders / N)
          out.set(first + line, i, convert<Stored>(choose(spoiled, not_a_number<T>(), shared.staged[line][i])));
      });
    }
  }

  FDET_DEVICE void stage(int first, int row_step, int column_step) const {
    int offset[2];
    FDET_UNROLL
    for (int half = 0; half < 2; half++)
      offset[half] =
          (row(2 * half) < rows ? shared.positions[row(2 * half)] : row(2 * half)) * row_step - first * (N + 1);
    FDET_UNROLL
    for (int j = 0; j < tiles; j++) {
      const Tile<T> tile = strip.get(j);
      const int along[2] = {shared.rows[column(j, 0)] * column_step, shared.rows[column(j, 1)] * column_step};
      FDET_UNROLL
      for (int e = 0; e < 4; e++) {
        const auto place = static_cast<unsigned>(along[e % 2] + offset[e / 2]);
        if ((N == height || row(e) < N) && (passes == 1 || place < staged_lines * (N + 1)))
          (&shared.staged[0][0])[place] = tile.entry[e];
      }
    }
  }

  const Group &group;
  const fdet_elimination &job;
  Shared &shared;
  const Seat seat;
  const int64_t w;
  const int top_row, rows, columns, steps;
  const bool jordan, holds, pivots; // whether this thread holds tiles, or finds the pivots
  Held strip;
};

} // namespace
} // namespace fdet

bool fdet_fits_resident(const fdet_limits *limits, const fdet_elimination *job) {
  return fdet::fits<fdet::Resident>(*limits, job->type, fdet_max(job->a.rows, job->a.columns));
}

fdet_status fdet_launch_resident(fdet_port *port, const fdet_elimination *job) {
  return fdet::launch_resident<fdet::Resident>(port, job->type, fdet_max(job->a.rows, job->a.columns), job->count,
                                               *job);
}
