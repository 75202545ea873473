// The rare path of fdet_invert and fdet_slogdet. A few groups scan the marks that the elimination left, and the whole
// of a group takes each suspect that it finds. singularity.h has the rules.
#include "gpu/lu/singular/launches.h"
#include "gpu/lu/singular/repeated_lines.hpp"
#include "gpu/lu/singular/second_try.hpp"
#include "gpu/lu/singular/suspects.hpp"
#include "gpu/lu/singular/terms.hpp"
#include "gpu/primitives/slots.hpp"
#include "singularity.h"

namespace fdet {
namespace {

// Every sub-group reads all of a matrix's pivots. Several groups share the copy of a suspect.
template <class T> struct Screen {
  static constexpr int threads = 256, registers = 64, lines_to_a_group = 16;

  static FDET_DEVICE void run(const Group &group, const fdet_screen &screen) {
    const fdet_elimination &job = screen.job;
    const int n = static_cast<int>(job.a.rows);
    const int shares = job.screening.spares.data ? static_cast<int>(pieces(n, lines_to_a_group)) : 1;
    const int64_t item = group.index() / shares, w = slot_of(job.slots, item);
    const int thread = group.index() % shares * threads + group.thread();
    PivotSpread<T> spread;
    spread.see(largest_in_first_row<T, 4>(group, job.a, w));
    FDET_UNROLL_4
    for (int k = group.thread() % width; k < n; k += width) spread.take(Matrix<T>(screen.pivots, item).get(0, k));
    spread.join(LaneCrew<width>(group));
    const bool finite = !screen.not_finite || !screen.not_finite[item];
    const bool suspect = finite && spread.is_regular() && spread.is_wide(job.screening);
    if (thread == 0) job.screening.suspects[item] = suspect;
    if (suspect && job.screening.spares.data) keep_suspect<T, 4>(job, w, item, thread, shares * threads);
  }
};

// T is the type that is stored.
template <class T> class Review {
  using Crew = GroupCrew<FDET_REVIEW_THREADS>;
  using R = RealOf<T>;

public:
  static constexpr int threads = FDET_REVIEW_THREADS, registers = is_double<T> ? 64 : 128;

  struct alignas(16) Shared {
    typename Crew::Board board;
    TermSums<R> sums[threads / width];
    DoubleOf<T> products[threads / width];
    typename SecondTry<DoubleOf<T>>::Shared second_try;
  };

  static FDET_DEVICE void run(const Group &group, const fdet_review &review) {
    const int64_t each = pieces(review.job.count, review.groups), start = group.index() * each;
    const int64_t end = fdet_min(start + each, review.job.count);
    int32_t marks = 0;
    FDET_UNROLL_4
    for (int64_t item = start + group.thread(); item < end; item += group.threads())
      marks |= review.job.screening.suspects[item];
    if (!group.barrier_any(marks != 0)) return;
    const Review self(group, review);
    for (int64_t first = start; first < end; first += group.threads()) {
      bool waiting = first + group.thread() < end && review.job.screening.suspects[first + group.thread()];
      while (group.barrier_any(waiting)) {
        const int chosen = static_cast<int>(self.crew.max(waiting ? group.thread() : 0));
        const bool judged = self.judge(first + chosen);
        if (group.thread() != chosen) continue;
        waiting = false;
        if (judged) review.job.screening.suspects[first + chosen] = 0;
      }
    }
  }

private:
  FDET_DEVICE Review(const Group &whole, const fdet_review &given)
      : group(whole), review(given), job(given.job), shared(*static_cast<Shared *>(whole.scratch())),
        crew(whole, shared.board), n(static_cast<int>(given.job.a.rows)) {}

  // Returns false if the matrix needs a second try, and there is no room.
  FDET_DEVICE bool judge(int64_t item) const {
    const int64_t w = slot_of(job.slots, item);
    const bool leads = group.thread() == 0, kept = job.screening.spares.data != nullptr;
    const Matrix<T> a(kept ? job.screening.spares : job.a, kept ? item : w), out(job.out, w);
    if (job.goal == FDET_GOAL_DETERMINANT) {
      const int32_t step = step_of_repeated_line(a);
      if (step && leads) store_determinant(job.determinants, w, step, DoubleOf<T>{}, 0);
      return true;
    }
    if (!is_finite(out.get(0, 0))) return true; // the inverse overflowed
    const bool single = fdet_is_single(job.type);
    if constexpr (is_double<T>) {
      if (sum_all_terms(a, out).is_cleared(single, n)) return true;
    } else {
      SurveyedBand all = join_bands(item);
      if (!review.bands) all.sums = sum_all_terms(a, out);
      if (all.sums.is_cleared(single, n)) return true;
      if (single && !all.sums.is_defective() && is_only_unlucky(a, out, all)) return true;
      if (single && !review.rooms && !review.room_in_scratch) return false;
      if (single && !is_singular_in_double(a, out, w)) return true;
    }
    if (leads && job.determinants.info) job.determinants.info[w] = FDET_INFO_SINGULAR;
    return true;
  }

  // All of a suspect's bands as one, if there was a survey.
  FDET_DEVICE SurveyedBand join_bands(int64_t item) const {
    const int bands = review.bands ? static_cast<int>(fdet_survey_bands(n)) : 0;
    SurveyedBand all{};
    FDET_UNROLL_4
    for (int k = 0; k < bands; k++) {
      const SurveyedBand band = static_cast<const SurveyedBand *>(review.bands)[item * bands + k];
      all.sums.add(band.sums);
      all.place = band.largest > all.largest ? band.place : all.place;
      all.largest = greater(all.largest, band.largest);
    }
    return all;
  }

  // A second try is slow here, and most that reach the limit are random matrices. The inverse of one has a small
  // scatter, and its leading digit is right: inverse * a * inverse gives its weightiest entry again. For a singular
  // matrix that product is near zero.
  FDET_DEVICE bool is_only_unlucky(Matrix<T> a, Matrix<T> inverse, const SurveyedBand &known) const {
    using Wide = DoubleOf<T>;
    if (!(known.sums.squares < static_cast<R>(FDET_SQUARED_SCATTER_LIMIT / 256))) return false;
    const int place = review.bands ? static_cast<int>(known.place) : weightiest_term(a, inverse);
    const bool turned = runs_down(job.a); // the transposes give the same product, and are read along their rows
    const int row = turned ? place % n : place / n, column = turned ? place / n : place % n;
    if (turned) {
      a = a.transposed();
      inverse = inverse.transposed();
    }
    Wide sum = weigh_rows(a, inverse.from(row, 0), inverse.from(0, column));
    const Wide quotient = Divisor<Wide>::of(convert<Wide>(inverse.get(row, column))).divide(sum);
    sum = sum_over(group, quotient, width);
    if (group.thread() % width == 0) shared.products[group.thread() / width] = sum;
    group.barrier();
    sum = make<Wide>(-1);
    for (int k = 0; k < group.threads() / width; k++) sum = sum + shared.products[k];
    return magnitude(sum) < 0.25;
  }

  // This thread's part of left * a * right, for a row and a column. A sub-group reads several rows of `a` at once.
  FDET_DEVICE DoubleOf<T> weigh_rows(const Matrix<T> &a, const Matrix<T> &left, const Matrix<T> &right) const {
    using Wide = DoubleOf<T>;
    constexpr int together = 32 / sizeof(T);
    Wide sum{};
    FDET_NO_UNROLL
    for (int top = group.thread() / width * together; top < n; top += group.threads() / width * together) {
      Wide images[together] = {};
      FDET_UNROLL_4
      for (int j = group.thread() % width; j < n; j += width) {
        const Wide factor = convert<Wide>(right.get(j, 0));
        FDET_UNROLL
        for (int r = 0; r < together; r++)
          images[r] = multiply_add(convert<Wide>(a.get(lesser(top + r, n - 1), j)), factor, images[r]);
      }
      FDET_UNROLL
      for (int r = 0; r < together; r++)
        sum = multiply_add(convert<Wide>(left.get_within(0, top + r, 1, n)), images[r], sum);
    }
    return sum;
  }

  // The place in the inverse, by rows, of the largest a(i, j) * inverse(j, i).
  FDET_DEVICE int weightiest_term(const Matrix<T> &a, const Matrix<T> &inverse) const {
    uint32_t largest = 0, place = 0;
    FDET_UNROLL_4
    for (int at = group.thread(); at < n * n; at += group.threads()) {
      const uint32_t size = leading_bits(magnitude(a.get(at % n, at / n) * inverse.get(at / n, at % n)));
      place = size > largest ? at : place;
      largest = greater(size, largest);
    }
    const bool holds = crew.max(largest) == largest;
    group.barrier();
    return static_cast<int>(crew.max(holds ? place : 0));
  }

  // Replaces the results with those of double precision, unless that meets a zero pivot.
  FDET_DEVICE bool is_singular_in_double(const Matrix<T> &a, const Matrix<T> &out, int64_t w) const {
    char *const room = review.room_in_scratch ? nullptr : review.rooms + group.index() * fdet_room_bytes(job.type, n);
    const SecondTry<DoubleOf<T>> again(group, crew, shared.second_try, reinterpret_cast<char *>(&shared + 1), room, n,
                                       review.staged_columns);
    const auto determinant = again.eliminate(a);
    if (determinant.info() != 0) return true;
    const bool fits = again.write(out);
    if (group.thread() == 0) report(job, w, determinant, fits ? 0 : FDET_INFO_NOT_FINITE);
    if (!fits) return false;
    const TermSums<R> sums = sum_all_terms(a, out);
    return sums.is_defective() || !(sums.squares < static_cast<R>(FDET_SQUARED_SCATTER_LIMIT));
  }

  FDET_DEVICE TermSums<R> sum_all_terms(const Matrix<T> &a, const Matrix<T> &inverse) const {
    return sum_terms(group, a, inverse, n, 0, n, shared.sums, [](int, int, T) {});
  }

  FDET_DEVICE int32_t step_of_repeated_line(const Matrix<T> &a) const {
    const auto lines = repeated_lines(group, n, [&](int i, int j) { return a.get(i, j); });
    const uint32_t step = lines.template search<width>(group.thread() / width, group.threads() / width);
    group.barrier();
    return lines.verdict(crew, step);
  }

  const Group &group;
  const fdet_review &review;
  const fdet_elimination &job;
  Shared &shared;
  const Crew crew;
  const int n;
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_screen(fdet_port *port, const fdet_screen *screen) {
  using namespace fdet;
  const fdet_elimination &job = screen->job;
  const int64_t shares = job.screening.spares.data ? pieces(job.a.rows, Screen<float>::lines_to_a_group) : 1;
  return launch_typed<Screen>(port, job.type, job.count * shares, *screen);
}

fdet_status fdet_launch_review(fdet_port *port, const fdet_review *review) {
  using namespace fdet;
  const int64_t n = review->job.a.rows, columns = review->room_in_scratch ? fdet_room_side(n) : review->staged_columns;
  const size_t spare = columns > 0 ? static_cast<size_t>(fdet_part_of_room_bytes(review->job.type, n, columns)) : 0;
  return by_type(port, review->job.a.type, [&](auto tag) {
    using Kernel = Review<typename decltype(tag)::Type>;
    return port::launch<Kernel>(port, review->groups, review->threads, sizeof(typename Kernel::Shared) + spare,
                                *review);
  });
}
