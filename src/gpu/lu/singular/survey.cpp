// One pass over the terms a(i, j) * inverse(j, i) of large suspects, a band of rows to a group. The review, which has
// one group to a matrix, then only adds up the bands.
#include "gpu/lu/pivoting.hpp"
#include "gpu/lu/singular/terms.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet {
namespace {

template <class T> struct Survey {
  static constexpr int threads = term_side * FDET_SURVEY_ROWS, registers = 64;

  struct Shared {
    typename GroupCrew<threads>::Board board;
    TermSums<float> sums[threads / width];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_review &review) {
    const fdet_elimination &job = review.job;
    const int n = static_cast<int>(job.a.rows), bands = static_cast<int>(fdet_survey_bands(n));
    const int64_t item = group.index() / bands, w = slot_of(job.slots, item);
    if (!job.screening.suspects[item]) return;
    const bool kept = job.screening.spares.data != nullptr;
    const Matrix<T> a(kept ? job.screening.spares : job.a, kept ? item : w), inverse(job.out, w);
    Shared &shared = *static_cast<Shared *>(group.scratch());
    const int top = group.index() % bands * FDET_SURVEY_ROWS, end = lesser(top + FDET_SURVEY_ROWS, n);
    uint32_t largest = 0, place = 0;
    SurveyedBand band;
    band.sums = sum_terms(group, a, inverse, n, top, end, shared.sums, [&](int i, int j, T term) {
      const uint32_t size = leading_bits(magnitude(term));
      place = size > largest ? j * n + i : place;
      largest = greater(size, largest);
    });
    const GroupCrew<threads> crew(group, shared.board);
    band.largest = crew.max(largest);
    group.barrier();
    band.place = crew.max(largest == band.largest ? place : 0);
    if (group.thread() == 0) static_cast<SurveyedBand *>(review.bands)[group.index()] = band;
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_survey(fdet_port *port, const fdet_review *review) {
  using namespace fdet;
  const fdet_elimination &job = review->job;
  return by_type(port, job.a.type, [&](auto tag) {
    using Kernel = Survey<SingleOf<typename decltype(tag)::Type>>;
    return port::launch<Kernel>(port, job.count * fdet_survey_bands(job.a.rows), Kernel::threads,
                                sizeof(typename Kernel::Shared), *review);
  });
}
