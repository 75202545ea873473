// One pass over the terms a(i, j) * inverse(j, i) of large suspects, a band of rows to a group. The review, which has
// one group to a matrix, then only adds up the bands.
#include "gpu/lu/pivoting.hpp"
#include "gpu/lu/singular/launches.h"
#include "gpu/primitives/slots.hpp"

namespace fdet {
namespace {

// Threads lie in squares, so that both matrices are read in sectors.
template <class T> struct Survey {
  static constexpr int side = 8, threads = side * FDET_SURVEY_ROWS, registers = 64, together = 64 / sizeof(T);

  struct Shared {
    typename GroupCrew<threads>::Board board;
    float moduli[threads / width], squares[threads / width];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_review &review) {
    const fdet_elimination &job = review.job;
    const int n = static_cast<int>(job.a.rows), bands = static_cast<int>(fdet_survey_bands(n));
    const int64_t item = group.index() / bands, w = slot_of(job.slots, item);
    if (!job.screening.suspects[item]) return;
    const bool kept = job.screening.spares.data != nullptr;
    const Matrix<T> a(kept ? job.screening.spares : job.a, kept ? item : w), inverse(job.out, w);
    const int i = group.index() % bands * FDET_SURVEY_ROWS + group.thread() / side;
    fdet_terms own{};
    for (int first = group.thread() % side; first < n; first += together * side) {
      FDET_UNROLL
      for (int j = first; j < first + together * side; j += side) {
        const T term = a.get_within(i, j, n, n) * inverse.get_within(j, i, n, n);
        const uint32_t size = leading_bits(magnitude(term));
        own.moduli += magnitude(term);
        own.squares += squared_modulus(term);
        own.place = size > own.largest ? j * n + i : own.place;
        own.largest = greater(size, own.largest);
      }
    }
    const fdet_terms all = join(group, own);
    if (group.thread() == 0) review.bands[group.index()] = all;
  }

  static FDET_DEVICE fdet_terms join(const Group &group, const fdet_terms &own) {
    Shared &shared = *static_cast<Shared *>(group.scratch());
    const GroupCrew<threads> crew(group, shared.board);
    const float moduli = sum_over(group, own.moduli, width), squares = sum_over(group, own.squares, width);
    if (group.thread() % width == 0) {
      shared.moduli[group.thread() / width] = moduli;
      shared.squares[group.thread() / width] = squares;
    }
    fdet_terms all{0, 0, crew.max(own.largest), 0};
    group.barrier();
    all.place = crew.max(own.largest == all.largest ? own.place : 0);
    for (int k = 0; k < threads / width; k++) {
      all.moduli += shared.moduli[k];
      all.squares += shared.squares[k];
    }
    return all;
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
