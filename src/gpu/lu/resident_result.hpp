// The rows of a resident elimination, and what becomes of them once its steps are done.
#pragma once

#include "gpu/lu/singular/suspects.hpp"
#include "gpu/lu/tiled_steps.hpp"
#include "gpu/primitives/strip.hpp"

#include <algorithm>

namespace fdet {

// `Held` is the Strip of a team, `Groups` share a processor, and `Block` is the scratch memory of the steps.
template <class T, int N, class Held, int Groups, class Block> class ResidentResult {
protected:
  static constexpr int tiles = Held::tiles, stack = Held::stack, holders = Held::threads, height = height_for(N);

private:
  static constexpr int spare_bytes = (200 << 10) / Groups - static_cast<int>(sizeof(typename Held::Room));
  static constexpr int lines_that_fit = std::clamp(spare_bytes, 20 << 10, 68 << 10) / ((N + 1) * sizeof(T)),
                       passes = (N + lines_that_fit - 1) / lines_that_fit, staged_lines = (N + passes - 1) / passes;

public:
  struct Shared {
    union {
      Block block;
      T staged[staged_lines][N + 1];
    };
    typename Held::Room room;
    T pivots[N];
    int ranks[height], swaps[N], rows[N];
    int32_t info;
  };

protected:
  FDET_DEVICE ResidentResult(const Group &whole, const fdet_elimination &given, int64_t matrix, int number)
      : group(whole), job(given), shared(*static_cast<Shared *>(whole.scratch())), seat(whole), w(matrix),
        thread(number), top_row(stack > 1 ? 0 : number / team_threads * tile_rows),
        rows(static_cast<int>(given.a.rows)), columns(static_cast<int>(given.a.columns)), steps(lesser(rows, columns)),
        strip(number, shared.room) {}

  // A thread has entries in two *tiers* of each tile of the stack.
  FDET_DEVICE int row(int tier) const { return top_row + tier * tile_rows / 2 + seat.row(0); }
  FDET_DEVICE int column(int j, int entry) const { return j * tile_columns + seat.column(entry); }

  // One sub-group `concludes`, which may be one that `holds` tiles.
  FDET_DEVICE void finish(bool holds, bool concludes) {
    if (concludes) conclude();
    if (job.goal == FDET_GOAL_DETERMINANT) return;
    const bool overflowed = group.barrier_any(holds && scale());
    if (overflowed && concludes && group.thread() % width == 0 && job.determinants.info)
      job.determinants.info[w] = final_info(job.goal, shared.info, true);
    if (holds && job.goal == FDET_GOAL_INVERSE && (overflowed || shared.info != 0))
      strip.each([](int, T &entry) { entry = not_a_number<T>(); });
    write(holds);
  }

  const Group &group;
  const fdet_elimination &job;
  Shared &shared;
  const Seat seat;
  const int64_t w;
  const int thread; // its number, with the teams first
  const int top_row, rows, columns, steps;
  Held strip;

private:
  // Where a column has turned to.
  FDET_DEVICE int place_of(int c) const { return (c - (steps + depth - 1) / depth * depth - depth + 2 * N) % N; }

  FDET_DEVICE void conclude() const {
    Determinant<T> determinant;
    for (int k = group.thread() % width; k < steps; k += width) {
      determinant.take(shared.pivots[k], k, shared.swaps[k] != k);
      if (job.pivots) job.pivots[w * steps + k] = shared.swaps[k] + 1;
    }
    determinant.template join<width>(group);
    if (group.thread() % width == 0) report(job, w, determinant, shared.info = determinant.info());
    if (job.screening.suspects) screen(determinant.info() == 0);
  }

  FDET_DEVICE void screen(bool regular) const {
    constexpr int together = N > 80 ? 4 : N > 48 ? 2 : 1; // as the registers allow
    PivotSpread<T> spread;
    spread.see(largest_in_first_row<T, together>(group, job.a, w));
    FDET_NO_UNROLL
    for (int k = group.thread() % width; k < steps; k += width) spread.take(shared.pivots[k]);
    spread.join(LaneCrew<width>(group));
    const bool suspect = regular && spread.is_wide(job.screening);
    if (group.thread() % width == 0) job.screening.suspects[group.index()] = suspect;
    if (suspect && job.screening.spares.data)
      keep_suspect<T, together>(job, w, group.index(), group.thread() % width, width);
  }

  // Completes an inverse. Returns whether some entry of the result is not finite.
  FDET_DEVICE bool scale() {
    const bool inverts = job.goal == FDET_GOAL_INVERSE;
    T factors[2 * stack];
    FDET_UNROLL
    for (int tier = 0; tier < 2 * stack; tier++) {
      const bool scales = inverts && row(tier) < rows;
      const T pivot = shared.pivots[scales ? shared.ranks[row(tier)] : 0];
      factors[tier] = choose(scales, Divisor<T>::of(pivot).reciprocal(), make<T>(1));
    }
    bool overflowed = false;
    strip.each([&](int tier, T &entry) {
      entry = entry * factors[tier];
      overflowed |= !can_store(job.out.type, entry);
    });
    FDET_UNROLL
    for (int first = 0; first < N; first += holders)
      if (const int i = first + thread; i < N) shared.rows[place_of(inverts && i < rows ? shared.ranks[i] : i)] = i;
    return overflowed;
  }

  // The permuted result goes through scratch memory, some lines at a time, so that it is written in whole lines.
  FDET_DEVICE void write(bool holds) const {
    constexpr int runners = N < holders ? N : holders, runs = holders / runners;
    const bool down = runs_down(job.out);
    const int lines = down ? columns : rows, length = down ? rows : columns, run = thread / runners;
    FDET_NO_UNROLL
    for (int first = 0; first < lines; first += staged_lines) {
      if (first > 0) group.barrier();
      if (holds) stage(first, down ? 1 : N + 1, down ? N + 1 : 1);
      group.barrier();
      if (run >= runs) continue;
      with_storage<T>(job.out.type, [&](auto tag) {
        using Stored = typename decltype(tag)::Type;
        FDET_NO_UNROLL
        for (int i = thread % runners; i < length; i += runners) {
          auto out = Matrix<Stored>(down ? fdet_transposed(job.out) : job.out, w).from(first + run, i);
          FDET_UNROLL_4
          for (int line = run; line < lesser(staged_lines, lines - first); line += runs, out = out.from(runs, 0))
            out.set(0, 0, convert<Stored>(shared.staged[line][i]));
        }
      });
    }
  }

  FDET_DEVICE void stage(int first, int row_step, int column_step) const {
    int offsets[2 * stack];
    FDET_UNROLL
    for (int tier = 0; tier < 2 * stack; tier++)
      offsets[tier] =
          (row(tier) < rows ? position_of(shared.ranks[row(tier)]) : row(tier)) * row_step - first * (N + 1);
    FDET_UNROLL
    for (int j = 0; j < tiles; j++) {
      const int along[2] = {shared.rows[column(j, 0)] * column_step, shared.rows[column(j, 1)] * column_step};
      FDET_UNROLL
      for (int level = 0; level < stack; level++) {
        const Tile<T> tile = strip.get(j, level);
        FDET_UNROLL
        for (int e = 0; e < 4; e++) {
          const int tier = 2 * level + e / 2;
          const auto place = static_cast<unsigned>(along[e % 2] + offsets[tier]);
          if ((N == height || (tier * tile_rows / 2 < N && row(tier) < N)) &&
              (passes == 1 || place < staged_lines * (N + 1)))
            (&shared.staged[0][0])[place] = tile.entry[e];
        }
      }
    }
  }
};

} // namespace fdet
