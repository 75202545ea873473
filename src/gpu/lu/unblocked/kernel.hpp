// The inverse or the determinant of a matrix that stays in registers, by plain multiply-adds.
//
// A narrow matrix is one crew's, and a sub-group has several. A wider one has a sub-group for each block of columns,
// and is only inverted.
#pragma once

#include <algorithm>

#include "gpu/lu/singular/repeated_lines.hpp"
#include "gpu/lu/singular/suspects.hpp"
#include "gpu/lu/unblocked/staging.hpp"
#include "gpu/lu/unblocked/steps.hpp"
#include "gpu/primitives/slots.hpp"
#include "singularity.h"

namespace fdet {

struct UnblockedJob : fdet_elimination {
  Lines from, to;
};

template <class T, class Shape> class Unblocked {
  using Steps = UnblockedSteps<T, Shape>;
  static constexpr int lanes = Shape::lanes, rows = Shape::rows, columns = Shape::columns, height = lanes * rows;
  static constexpr bool alone = Shape::blocks == 1;
  static constexpr int side_by_side = alone ? Shape::together : width; // the threads of one block of all the matrices
  static_assert(Shape::blocks * columns <= height);

  struct alignas(16) Record {
    T pivots[height];
    int pivot_rows[height];
    typename Steps::Board posts;
    RealOf<T> sensitivities[Shape::blocks];
    int32_t info, overflowed;
  };

  FDET_INLINE int staged_entries(int blocks) {
    return (blocks * columns * (height + 1) + 31 - lanes) / 32 * 32 + lanes; // crews start in different banks
  }

public:
  static constexpr int threads = Shape::blocks * side_by_side, registers = Shape::registers;
  static constexpr int matrices = side_by_side / lanes, largest = Shape::blocks * columns;

  static int blocks_for(int64_t n) { return static_cast<int>(pieces(n, columns)); }
  static size_t scratch_bytes(int64_t n) {
    return matrices * (sizeof(Record) + staged_entries(blocks_for(n)) * sizeof(T));
  }
  static fdet_status launch(fdet_port *port, const fdet_elimination *job) {
    const int64_t n = job->a.rows;
    return port::launch<Unblocked>(port, pieces(job->count, matrices), blocks_for(n) * side_by_side, scratch_bytes(n),
                                   UnblockedJob{*job, Lines::of(job->a), Lines::of(job->out)});
  }

  static FDET_DEVICE void run(const Group &group, const UnblockedJob &job) {
    Unblocked self(group, job);
    if (!LaneCrew<lanes>(group).any_crew(self.w >= 0)) return; // which all the blocks see alike
    self.load();
    if (self.inverts())
      self.steps.template run<true>();
    else if constexpr (alone)
      self.steps.template run<false>();
    self.finish();
  }

private:
  FDET_DEVICE Unblocked(const Group &whole, const UnblockedJob &given)
      : group(whole), job(given), n(static_cast<int>(given.a.rows)), lane(whole.thread() % lanes),
        place(whole.thread() % side_by_side / lanes), item(int64_t{whole.index()} * matrices + place),
        w(item < given.count ? slot_of(given.slots, item) : -1), record(static_cast<Record *>(whole.scratch())[place]),
        steps(whole, {record.pivots, record.pivot_rows, &record.posts}, n, alone ? 0 : sub_group_of(whole)) {}

  FDET_DEVICE bool inverts() const { return !alone || job.goal == FDET_GOAL_INVERSE; }
  FDET_DEVICE int row(int r) const { return r * lanes + lane; }

  FDET_DEVICE void barrier() const {
    if constexpr (alone)
      group.sub_barrier();
    else
      group.barrier();
  }

  template <class Work> FDET_DEVICE void with_staging(const Lines &lines, Work work) const {
    T *const all = reinterpret_cast<T *>(static_cast<Record *>(group.scratch()) + matrices);
    T *const own = all + place * staged_entries(alone ? 1 : group.threads() / width);
    with_storage<T>(lines.view.type,
                    [&](auto tag) { work(Staging<typename decltype(tag)::Type, lanes, height>(group, own, lines)); });
  }

  // What lies past the matrix is taken as it is found, and never reaches the rest.
  FDET_DEVICE void load() {
    with_staging(job.from, [&](auto staged) {
      if (w >= 0) staged.read(w, steps.first, steps.end);
      if (steps.first + lane == 0) record.overflowed = 0;
      barrier();
      staged.with_layout([&](auto at) {
        FDET_UNROLL
        for (int r = 0; r < rows; r++) {
          const int i = lesser(row(r), n - 1);
          FDET_UNROLL
          for (int c = 0; c < columns; c++) steps.value[r][c] = convert<T>(at(i, steps.first + c));
          spread.see(size_bits(convert<T>(at(0, i))));
        }
      });
    });
  }

  // Scratch memory still has the matrix, so a suspect is judged on the spot. Only one that may need a second try is
  // left to the review.
  FDET_DEVICE void finish() {
    FDET_UNROLL
    for (int r = 0; r < rows; r++) spread.take(record.pivots[lesser(row(r), n - 1)]);
    spread.join(LaneCrew<lanes>(group));
    const bool suspect = w >= 0 && job.screening.fraction > 0 && spread.is_wide(job.screening);
    int32_t verdict = 0;
    if (__builtin_expect(LaneCrew<lanes>(group).any_crew(suspect), false))
      with_staging(job.from, [&](auto staged) { verdict = inverts() ? weigh(staged) : find_repeated_line(staged); });
    if (alone || steps.end == n) conclude(suspect ? verdict : 0);
    if (inverts()) write();
  }

  template <class Staged> FDET_DEVICE int32_t weigh(const Staged &a) const {
    RealOf<T> sum = 0;
    each_entry([&](int i, int j, T entry) {
      if (j < n) sum += magnitude(convert<T>(a.at(j, i)) * entry);
    });
    sum = sum_over(group, sum, lanes);
    if (lane == 0) record.sensitivities[steps.first / columns] = sum;
    barrier();
    sum = 0;
    FDET_NO_UNROLL
    for (int block = 0; block * columns < n; block++) sum += record.sensitivities[block];
    return sum < static_cast<RealOf<T>>(fdet_sensitivity_limit(!is_double<T>, n)) ? 0 : FDET_INFO_SINGULAR;
  }

  template <class Staged> FDET_DEVICE int32_t find_repeated_line(const Staged &a) const {
    const auto lines = repeated_lines(group, n, [&](int i, int j) { return a.at(i, j); });
    return lines.verdict(LaneCrew<lanes>(group), lines.template search<lanes>(0, 1));
  }

  FDET_DEVICE void conclude(int32_t verdict) const {
    Determinant<T> determinant;
    FDET_UNROLL
    for (int r = 0; r < rows; r++)
      determinant.take(choose(row(r) < n, record.pivots[row(r)], make<T>(1)), row(r), r == 0 && steps.is_odd());
    determinant.template join<lanes>(group);
    if (w < 0) return;
    if (determinant.info() != 0) verdict = 0;
    if (verdict > 0) determinant.take(T{}, verdict - 1);
    const bool doubtful = verdict < 0 && !is_double<T>;
    if (lane == 0) {
      record.info = determinant.info();
      report(job, w, determinant, verdict < 0 && !doubtful ? verdict : determinant.info());
      if (job.screening.suspects) job.screening.suspects[item] = doubtful;
    }
    if (doubtful && job.screening.spares.data) keep_suspect<T, 1>(job, w, item, lane, lanes);
  }

  // Calls visit(i, j, entry) for this lane's part of the inverse. The pivot row of step k is its row k, and the column
  // of step k has that pivot row's number. Columns past the matrix come too, numbered from n.
  template <class Visit> FDET_DEVICE void each_entry(Visit visit) const {
    T scales[rows];
    FDET_UNROLL
    for (int r = 0; r < rows; r++)
      scales[r] = Divisor<T>::of(record.pivots[row(r) < n ? steps.rank[r] : 0]).reciprocal();
    const int unused = steps.first + columns - steps.end;
    FDET_UNROLL
    for (int c = 0; c < columns; c++) {
      int column = n + c;
      if (c >= unused) column = record.pivot_rows[steps.first - unused + c];
      FDET_UNROLL
      for (int r = 0; r < rows; r++) {
        const T entry = steps.value[r][c] * scales[r];
        if (row(r) < n) visit(steps.rank[r], column, entry);
      }
    }
  }

  FDET_DEVICE void write() const {
    with_staging(job.to, [&](auto staged) {
      each_entry([&](int i, int j, T entry) { staged.at(i, j) = convert<typename decltype(staged)::Scalar>(entry); });
      barrier();
      if (w >= 0 && !staged.write(w, steps.first, steps.end)) record.overflowed = 1;
      barrier();
      if (w < 0 || (record.info == 0 && record.overflowed == 0)) return;
      if (record.info == 0 && steps.first + lane == 0 && job.determinants.info)
        job.determinants.info[w] = FDET_INFO_NOT_FINITE;
      staged.spoil(w, steps.first, steps.end);
    });
  }

  const Group &group;
  const UnblockedJob &job;
  const int n, lane, place;
  const int64_t item, w;
  Record &record;
  Steps steps;
  PivotSpread<T> spread;
};

} // namespace fdet
