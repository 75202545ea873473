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
#include "gpu/primitives/lookahead.hpp"
#include "gpu/primitives/slots.hpp"
#include "singularity.h"

namespace fdet {

struct UnblockedJob : fdet_elimination {
  ViewByLines from, to;
};

template <class T, class Shape> class Unblocked {
  using Steps = UnblockedSteps<T, Shape>;
  static constexpr int lanes = Shape::lanes, rows = Shape::rows, columns = Shape::columns, height = lanes * rows;
  static constexpr bool alone = Shape::blocks == 1;
  static constexpr int side_by_side = alone ? Shape::together : width; // the threads of one block of all the matrices
  static_assert(Shape::blocks * columns <= height);

  struct Record {
    T pivots[height];
    alignas(16) int pivot_rows[height];
    typename Steps::Board posts;
    RealOf<T> sensitivities[Shape::blocks], traces[Shape::blocks];
    int32_t info, overflowed;
  };
  using Staged = T[(height * (height + 1) + 31 - lanes) / 32 * 32 + lanes]; // crews start in different banks

public:
  static constexpr int threads = Shape::blocks * side_by_side, registers = Shape::registers;
  static constexpr int matrices = side_by_side / lanes, largest = Shape::blocks * columns;

  struct Shared {
    Record records[matrices];
    Staged staged[matrices];
  };

  static size_t scratch_bytes(int64_t /*n*/) { return sizeof(Shared); }
  static fdet_status launch(fdet_port *port, const fdet_elimination *job) {
    const int blocks = static_cast<int>(pieces(job->a.rows, columns));
    return port::launch<Unblocked>(
        port, pieces(job->count, matrices), blocks * side_by_side, sizeof(Shared),
        UnblockedJob{*job, ViewByLines::of(job->a, height + 1), ViewByLines::of(job->out, height + 1)});
  }

  static FDET_DEVICE void run(const Group &group, const UnblockedJob &job) {
    Unblocked self(group, job);
    if (!LaneCrew<lanes>(group).any_crew(self.w >= 0)) return; // which all the blocks see alike
    self.load();
    if (self.w >= 0)
      look_ahead(job.ahead, job.a, self.w, alone ? self.lane : self.steps.first / columns * lanes + self.lane,
                 alone ? lanes : group.threads() / matrices);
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
        w(item < given.count ? slot_of(given.slots, item) : -1), shared(*static_cast<Shared *>(whole.scratch())),
        record(shared.records[place]),
        steps(whole, {record.pivots, record.pivot_rows, &record.posts}, n, alone ? 0 : sub_group_of(whole)) {}

  FDET_DEVICE bool inverts() const { return !alone || job.goal == FDET_GOAL_INVERSE; }
  FDET_DEVICE int row(int r) const { return r * lanes + lane; }

  FDET_DEVICE void barrier() const {
    if constexpr (alone)
      group.sub_barrier();
    else
      group.barrier();
  }

  template <class Work> FDET_DEVICE void with_staging(const ViewByLines &lines, Work work) const {
    with_storage<T>(lines.view.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      work(CrewStaging<Stored, lanes, height, columns, sizeof(Staged)>(group, shared.staged[place], lines, w,
                                                                       steps.first));
    });
  }

  // What lies past the matrix is taken as it is found, and never reaches the rest.
  FDET_DEVICE void load() {
    with_staging(job.from, [&](auto staged) {
      staged.read();
      if (steps.first + lane == 0) record.overflowed = 0;
      barrier();
      FDET_UNROLL
      for (int r = 0; r < rows; r++) {
        const auto *entry = &staged.at(row(r), steps.first);
        FDET_UNROLL
        for (int c = 0; c < columns; c++, entry += job.from.column_step) steps.value[r][c] = convert<T>(*entry);
        spread.see(size_bits(convert<T>(staged.at(0, lesser(row(r), n - 1)))));
      }
    });
  }

  // A suspect is judged on the spot. Only one that may need a second try is left to the review.
  FDET_DEVICE void finish() {
    FDET_UNROLL
    for (int r = 0; r < rows; r++) spread.take(record.pivots[lesser(row(r), n - 1)]);
    spread.join(LaneCrew<lanes>(group));
    const bool suspect = w >= 0 && job.screening.fraction > 0 && spread.is_wide(job.screening);
    if (inverts()) with_staging(job.to, [&](auto staged) { stage_inverse(staged); });
    int32_t verdict = 0;
    if (__builtin_expect(LaneCrew<lanes>(group).any_crew(suspect), false)) {
      with_staging(inverts() ? job.to : job.from,
                   [&](auto staged) { verdict = inverts() ? weigh(staged, suspect) : find_repeated_line(staged); });
    }
    if (alone || steps.end == n) conclude(suspect ? verdict : 0);
    if (inverts()) write();
  }

  // The caller's matrix is not overwritten yet. The defect has one part.
  template <class Source> FDET_DEVICE int32_t weigh(const Source &inverse, bool suspect) const {
    constexpr int together = height > 16 ? 8 : 2;
    RealOf<T> sum = 0, trace = 0;
    barrier();
    if (suspect) {
      const Matrix<typename Source::Scalar> a(job.a, w);
      FDET_NO_UNROLL
      for (int first = steps.first; first < steps.end; first += together) {
        FDET_UNROLL
        for (int at = 0; at < together * rows; at++) {
          const int i = first + at / rows, j = row(at % rows);
          const T entry = convert<T>(inverse.at(lesser(j, n - 1), lesser(i, n - 1)));
          const T term = convert<T>(a.get_within(i, j, steps.end, n)) * entry;
          sum += magnitude(term);
          trace += real(term);
        }
      }
    }
    sum = sum_over(group, sum, lanes);
    trace = sum_over(group, trace, lanes);
    if (lane == 0) {
      record.sensitivities[steps.first / columns] = sum;
      record.traces[steps.first / columns] = trace;
    }
    barrier();
    sum = trace = 0;
    FDET_NO_UNROLL
    for (int block = 0; block * columns < n; block++) {
      sum += record.sensitivities[block];
      trace += record.traces[block];
    }
    const double defect = magnitude(trace - static_cast<RealOf<T>>(n));
    return fdet_is_cleared(sum, {defect, defect}, !is_double<T>, !is_double<typename Source::Scalar>, n)
               ? 0
               : FDET_INFO_SINGULAR;
  }

  template <class Source> FDET_DEVICE int32_t find_repeated_line(const Source &a) const {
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

  // The pivot row of step k is row k of the inverse, and the column of step k has that pivot row's number. Rows and
  // columns past the matrix are numbered from n.
  template <class Target> FDET_DEVICE void stage_inverse(const Target &staged) const {
    T scales[rows];
    int positions[rows];
    FDET_UNROLL
    for (int r = 0; r < rows; r++) {
      positions[r] = row(r) < n ? steps.rank[r] : row(r);
      scales[r] = Divisor<T>::of(record.pivots[positions[r]]).reciprocal();
    }
    FDET_UNROLL
    for (int c = 0; c < columns; c += Packet<int>::size) {
      const Packet<int> numbers = packets_of(record.pivot_rows + steps.first)[c / Packet<int>::size];
      FDET_UNROLL
      for (int at = 0; at < rows * Packet<int>::size; at++) {
        const int r = at % rows, u = at / rows;
        staged.at(positions[r], numbers.item[u]) = convert<typename Target::Scalar>(steps.value[r][c + u] * scales[r]);
      }
    }
  }

  FDET_DEVICE void write() const {
    with_staging(job.to, [&](auto staged) {
      barrier();
      staged.write([&](int crew) { shared.records[place + crew].overflowed = 1; });
      barrier();
      if (w < 0 || (record.info == 0 && record.overflowed == 0)) return;
      if (record.info == 0 && steps.first + lane == 0 && job.determinants.info)
        job.determinants.info[w] = FDET_INFO_NOT_FINITE;
      staged.spoil();
    });
  }

  const Group &group;
  const UnblockedJob &job;
  const int n, lane, place;
  const int64_t item, w;
  Shared &shared;
  Record &record;
  Steps steps;
  PivotSpread<T> spread;
};

} // namespace fdet
