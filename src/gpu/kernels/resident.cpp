// Elimination of a matrix that stays in one group's registers, as tiles: team t holds rows 16t to 16t + 15.
//
// It goes 8 columns at a time. One sub-group finds their pivots and multipliers; the pivot rows go to scratch memory
// and are brought up to date by substitution; then every team subtracts the product of the two from its tiles.
#include "resident.hpp"
#include "pivoting.hpp"
#include "slots.hpp"

namespace fdet {
namespace {

template <class T, int N> class Resident {
  static constexpr int tiles = N / tile_columns, depth = tile_columns, leading = N + pad_across<T>;
  static constexpr int rows_to_a_lane = (N + width - 1) / width;
  static constexpr int lines_that_fit = (36 << 10) / ((N + 1) * sizeof(T)),
                       passes = (N + lines_that_fit - 1) / lines_that_fit;
  static constexpr int staged_lines = (N + passes - 1) / passes;

public:
  static constexpr int threads = N / tile_rows * team_threads;
  static constexpr int registers = 44 + (N / 2 + (N + 31) / 32 * depth) * sizeof(T) / 4 * 7 / 8;

  struct Shared {
    union {
      struct {
        alignas(16) T panel[depth][leading], top[depth][leading];
        Step<T, depth> steps[depth];
      } block;
      T staged[staged_lines][N + 1];
    };
    T pivots[N];
    int positions[N], swaps[N], rows[N];
    int32_t info;
  };

  static FDET_DEVICE void run(const Group &group, const fdet_elimination &job) {
    const int64_t w = slot_of(job.slots, group.index());
    if (w < 0) return;
    Resident self(group, job, w);
    self.load();
    const int sub_group = sub_group_of(group);
    FDET_NO_UNROLL
    for (int first = 0; first < self.steps; first += depth) {
      self.share_panel(first / depth);
      group.barrier();
      // The sub-groups take turns, since groups that share a processor would all load the same one of its schedulers.
      if (sub_group == (first / depth + group.index()) % (threads / width)) self.eliminate_panel(first);
      group.barrier();
      const Tile<T> multipliers = self.take_panel(first);
      group.barrier();
      self.substitute(first);
      group.barrier();
      self.update(first / depth, multipliers);
    }
    self.finish();
  }

private:
  FDET_DEVICE Resident(const Group &whole, const fdet_elimination &given, int64_t matrix)
      : group(whole), job(given), shared(*static_cast<Shared *>(whole.scratch())), seat(whole), w(matrix),
        top_row(whole.thread() / team_threads * tile_rows), rows(static_cast<int>(given.a.rows)),
        columns(static_cast<int>(given.a.columns)), steps(lesser(rows, columns)),
        jordan(given.goal == FDET_GOAL_INVERSE) {}

  FDET_DEVICE int row(int entry) const { return top_row + seat.row(entry); }
  FDET_DEVICE int column(int j, int entry) const { return j * tile_columns + seat.column(entry); }

  FDET_DEVICE void load() {
    with_storage<T>(job.a.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      const Matrix<Stored> a(job.a, w);
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) {
        FDET_UNROLL
        for (int e = 0; e < 4; e++) tile[j].entry[e] = convert<T>(a.get_within(row(e), column(j, e), rows, columns));
      }
    });
    if (group.thread() < N) shared.positions[group.thread()] = group.thread() < rows ? group.thread() : -1;
  }

  // For an inverse, the panel's columns should become the identity's. They become zero: the ones lie in rows that are
  // never pivot rows again, and so can wait until the end.
  FDET_DEVICE void share_panel(int current) {
    FDET_UNROLL
    for (int j = 0; j < tiles; j++) {
      if (j != current) continue;
      FDET_UNROLL
      for (int e = 0; e < 4; e++) shared.block.panel[seat.column(e)][row(e)] = tile[j].entry[e];
      tile[j] = {};
    }
  }

  FDET_DEVICE void eliminate_panel(int first) {
    const int lane = group.thread() % width, count = lesser(depth, steps - first);
    Panel<T, rows_to_a_lane, depth, N> panel;
    FDET_UNROLL
    for (int r = 0; r < rows_to_a_lane; r++) {
      const int i = r * width + lane;
      const bool exists = N % width == 0 || i < N;
      panel.position[r] = exists ? shared.positions[i] : -1;
      FDET_UNROLL
      for (int c = 0; c < depth; c++) panel.value[r][c] = shared.block.panel[c][exists ? i : 0];
    }
    panel.template eliminate<true>(LaneCrew<width>(group), shared.block.steps, first, count, job.goal);
    FDET_UNROLL
    for (int r = 0; r < rows_to_a_lane; r++) {
      const int i = r * width + lane;
      if (N % width != 0 && i >= N) continue;
      shared.positions[i] = panel.position[r];
      FDET_UNROLL
      for (int c = 0; c < depth; c++) shared.block.panel[c][i] = panel.value[r][c];
    }
    if (lane < count) {
      const Step<T, depth> &step = shared.block.steps[lane];
      shared.pivots[first + lane] = step.row[lane];
      shared.swaps[first + lane] = step.swap;
    }
  }

  // Returns the negated multipliers, takes back the panel if factors are wanted, and shares the pivot rows.
  FDET_DEVICE Tile<T> take_panel(int first) {
    const int position[2] = {shared.positions[row(0)], shared.positions[row(2)]};
    Tile<T> multipliers, kept;
    FDET_UNROLL
    for (int e = 0; e < 4; e++) {
      const int k = first + seat.column(e);
      kept.entry[e] = shared.block.panel[seat.column(e)][row(e)];
      multipliers.entry[e] = choose(k < steps && takes_part(position[e / 2], k, jordan), -kept.entry[e], T{});
    }
    if (job.goal == FDET_GOAL_FACTORS) {
      FDET_UNROLL
      for (int at = 0; at < 4 * tiles; at++)
        tile[at / 4].entry[at % 4] = choose(at / 4 == first / depth, kept.entry[at % 4], tile[at / 4].entry[at % 4]);
    }
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      const int step = position[half] - first;
      if (step < 0 || step >= depth) continue;
      FDET_UNROLL
      for (int j = 0; j < tiles; j++)
        store_pair(&shared.block.top[step][column(j, 0)], tile[j].entry[2 * half], tile[j].entry[2 * half + 1]);
    }
    return multipliers;
  }

  FDET_DEVICE void substitute(int first) {
    const int c = group.thread();
    if (c >= N) return;
    T x[depth];
    FDET_UNROLL
    for (int i = 0; i < depth; i++) {
      T sum = choose(c == first + i, make<T>(1), shared.block.top[i][c]);
      FDET_UNROLL
      for (int l = 0; l < i; l++) sum = multiply_add(-shared.block.steps[i].row[l], x[l], sum);
      x[i] = choose(first + i < steps, sum, T{});
    }
    FDET_UNROLL
    for (int i = 0; i < depth; i++) shared.block.top[i][c] = x[i];
  }

  FDET_DEVICE void update(int current, const Tile<T> &multipliers) {
    const Factor<T> factor(group, multipliers);
    if (jordan) {
      FDET_UNROLL
      for (int j = 0; j < tiles; j++) factor.times(group, &shared.block.top[0][j * tile_columns], leading, tile[j]);
      return;
    }
    FDET_UNROLL
    for (int j = 1; j < tiles; j++)
      if (j > current) factor.times(group, &shared.block.top[0][j * tile_columns], leading, tile[j]);
  }

  FDET_DEVICE void finish() {
    bool overflowed = false;
    if (job.goal != FDET_GOAL_DETERMINANT) {
      FDET_UNROLL
      for (int half = 0; half < 2; half++) {
        if (row(2 * half) >= rows) continue;
        const int own = jordan ? shared.positions[row(2 * half)] : -1;
        const T scale = jordan ? Divisor<T>::of(shared.pivots[own]).reciprocal() : make<T>(1);
        FDET_UNROLL
        for (int at = 0; at < 2 * tiles; at++) {
          T &value = tile[at / 2].entry[2 * half + at % 2];
          value = multiply_add(value, scale, choose(column(at / 2, at % 2) == own, scale, T{}));
          overflowed |= !can_store(job.out.type, value);
        }
      }
      const int i = group.thread();
      if (i < N) shared.rows[jordan && i < rows ? shared.positions[i] : i] = i;
      overflowed = group.barrier_any(overflowed);
    }

    if (group.thread() < width) {
      Determinant<T> determinant;
      for (int k = group.thread(); k < steps; k += width) {
        determinant.take(shared.pivots[k], k, shared.swaps[k] != k);
        if (job.pivots) job.pivots[w * steps + k] = shared.swaps[k] + 1;
      }
      determinant.template join<width>(group);
      if (group.thread() == 0) {
        shared.info = final_info(job.goal, determinant.info(), overflowed);
        report(job, w, determinant, shared.info);
      }
    }
    if (job.goal != FDET_GOAL_DETERMINANT) write();
  }

  // The permuted result goes through scratch memory, some lines at a time, so that it is written in whole lines.
  FDET_DEVICE void write() {
    const bool down = runs_down(job.out);
    const int row_step = down ? 1 : N + 1, column_step = down ? N + 1 : 1;
    const int lines = down ? columns : rows, length = down ? rows : columns;
    int offset[2];
    FDET_UNROLL
    for (int half = 0; half < 2; half++)
      offset[half] = (row(2 * half) < rows ? shared.positions[row(2 * half)] : row(2 * half)) * row_step;

    FDET_NO_UNROLL
    for (int first = 0; first < lines; first += staged_lines) {
      if (first > 0) group.barrier();
      FDET_UNROLL
      for (int at = 0; at < 2 * tiles; at++) {
        const int along = shared.rows[column(at / 2, at % 2)] * column_step - first * (N + 1);
        FDET_UNROLL
        for (int half = 0; half < 2; half++) {
          const auto place = static_cast<unsigned>(along + offset[half]);
          if (passes == 1 || place < staged_lines * (N + 1))
            (&shared.staged[0][0])[place] = tile[at / 2].entry[2 * half + at % 2];
        }
      }
      group.barrier();
      const bool spoiled = jordan && shared.info != 0;
      const int i = group.thread() % N, count = lesser(staged_lines, lines - first);
      if (i >= length) continue;
      with_storage<T>(job.out.type, [&](auto tag) {
        using Stored = typename decltype(tag)::Type;
        const Matrix<Stored> out(down ? fdet_transposed(job.out) : job.out, w);
        FDET_UNROLL_4
        for (int line = group.thread() / N; line < count; line += threads / N)
          out.set(first + line, i, convert<Stored>(choose(spoiled, not_a_number<T>(), shared.staged[line][i])));
      });
    }
  }

  const Group &group;
  const fdet_elimination &job;
  Shared &shared;
  const Seat seat;
  const int64_t w;
  const int top_row, rows, columns, steps;
  const bool jordan;
  Tile<T> tile[tiles];
};

} // namespace
} // namespace fdet

int32_t fdet_resident_order(fdet_type type) { return fdet::resident_order(fdet_scalar_bytes(type)); }

fdet_status fdet_launch_resident(fdet_port *port, const fdet_elimination *job) {
  using namespace fdet;
  return by_type(port, job->type, [&](auto tag) {
    return launch_resident<Resident, typename decltype(tag)::Type>(port, fdet_max(job->a.rows, job->a.columns),
                                                                   job->count, *job);
  });
}
