// The orders that the unblocked elimination and Gauss-Huard's take, and in what shapes. They are an H100's best.
#include "gpu/lu/huard.hpp"
#include "gpu/lu/resident.h"
#include "gpu/lu/unblocked/kernel.hpp"
#include "gpu/primitives/strip.hpp"

namespace fdet {
namespace {

// A crew of `Lanes` lanes has `Rows` rows to a lane, in `Columns` columns. A matrix has at most `Blocks` crews.
template <int Lanes, int Rows, int Columns, int Blocks, int Registers> struct Shape {
  static constexpr int lanes = Lanes, rows = Rows, columns = Columns, blocks = Blocks, registers = Registers;
  static constexpr bool branches = Lanes == team_threads;
  static constexpr int round = 4, together = 64, narrowing = Columns > 16 ? 8 : 4;
};
template <class T, int... Numbers> using Crews = Unblocked<T, Shape<Numbers...>>;

// Leaves the orders up to `Order` to tiles.
template <int Order> struct Tiles { static constexpr int largest = Order; };

// The first kernel that holds a matrix takes it.
template <class... Kernels> struct List {};

template <class T> struct Kernels {
  static constexpr int words = sizeof(T) / 4;
  template <class... More>
  using After16 = List<Crews<T, 2, 2, 4, 1, 48 + 8 * words>, Crews<T, 4, 2, 8, 1, 32 + 24 * words>,
                       Crews<T, 8, 2, 16, 1, words == 1 ? 80 : 64 * words - words / 4 * 8>, More...>;

  // Wider matrices need NVIDIA's registers, tensor cores and barriers.
  static auto inverses() {
    if constexpr (!scratch_holds_tiles || words > 1)
      return After16<>();
    else
      return After16<Crews<T, 16, 2, 32, 1, 128>, Crews<T, 16, 3, 24, 2, 128>, Crews<T, 32, 2, 32, 2, 96>,
                     Crews<T, 32, 3, 32, 3, 128>, Crews<T, 32, 4, 32, 4, 168>, Crews<T, 32, 5, 24, 6, 168>>();
  }

  static auto determinants() {
    if constexpr (!scratch_holds_tiles)
      return After16<>();
    else if constexpr (words == 1)
      return After16<Crews<T, 16, 2, 32, 1, 128>, Huard<T, 2, 128>, Huard<T, 3, 168>, Huard<T, 5, 248>>();
    else if constexpr (!is_complex<T>)
      return After16<Tiles<32>, Huard<T, 2, 168>, Huard<T, 4, 248>>();
    else
      return After16<Tiles<32>, Huard<T, 2, 248>>();
  }
};

template <class Kernel> constexpr bool is_tiles = false;
template <int Order> constexpr bool is_tiles<Tiles<Order>> = true;

// Calls work(Tag<Kernel>) if there is a kernel for order n.
template <class... Each, class Work> void by_list(List<Each...> /*kernels*/, int64_t n, Work work) {
  const auto take = [&](auto tag) {
    if constexpr (!is_tiles<typename decltype(tag)::Type>) work(tag);
    return true;
  };
  static_cast<void>(((n <= Each::largest && take(Tag<Each>())) || ...));
}

template <class T, class Work> void by_job(const fdet_elimination &job, Work work) {
  if (job.goal == FDET_GOAL_INVERSE) by_list(Kernels<T>::inverses(), job.a.rows, work);
  if (job.goal == FDET_GOAL_DETERMINANT) by_list(Kernels<T>::determinants(), job.a.rows, work);
}

} // namespace
} // namespace fdet

bool fdet_fits_judging(const fdet_limits *limits, const fdet_elimination *job) {
  using namespace fdet;
  return job->a.rows > 0 && for_any_type(job->type, [&](auto scalar) {
           bool fits = false;
           by_job<decltype(scalar)>(*job, [&](auto tag) {
             using Kernel = typename decltype(tag)::Type;
             fits = Kernel::threads <= limits->threads &&
                    static_cast<int64_t>(Kernel::scratch_bytes(job->a.rows)) <= limits->scratch_bytes;
           });
           return fits;
         });
}

fdet_status fdet_launch_judging(fdet_port *port, const fdet_elimination *job) {
  using namespace fdet;
  return by_type(port, job->type, [&](auto scalar) {
    fdet_status status = FDET_OK;
    by_job<typename decltype(scalar)::Type>(*job, [&](auto tag) { status = decltype(tag)::Type::launch(port, job); });
    return status;
  });
}
