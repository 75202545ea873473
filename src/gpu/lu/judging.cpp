// The orders that the unblocked elimination and Gauss-Huard's take, and in what shapes. They are an H100's best.
#include "gpu/lu/huard.hpp"
#include "gpu/lu/resident.h"
#include "gpu/lu/unblocked/kernel.hpp"
#include "gpu/primitives/strip.hpp"

namespace fdet::judging {
namespace {

// A crew of `Lanes` lanes has `Rows` rows to a lane, in `Columns` columns. A matrix has at most `Blocks` crews. A
// thread should need no more than `Registers`.
template <int Lanes, int Rows, int Columns, int Blocks, int Registers> struct Shape {
  static constexpr int lanes = Lanes, rows = Rows, columns = Columns, blocks = Blocks, registers = Registers;
  static constexpr bool branches = Lanes == team_threads;
  static constexpr int round = 4;     // steps between two barriers
  static constexpr int together = 64; // the threads of a group, where a matrix is one block
  static constexpr int narrowing = 4; // columns that a determinant's loop drops at a time
};
template <class T, int... Numbers> using Crews = Unblocked<T, Shape<Numbers...>>;

// Leaves the orders up to `Order` to tiles.
template <int Order> struct Tiles { static constexpr int largest = Order; };

// The first kernel that holds a matrix takes it.
template <class... Each> struct List {};

// Matrices wider than 16 need NVIDIA's registers, tensor cores and barriers.
template <class Narrow, class... Wide> struct Join;
template <class... Narrow, class... Wide> struct Join<List<Narrow...>, Wide...> {
  using Type = std::conditional_t<scratch_holds_tiles, List<Narrow..., Wide...>, List<Narrow...>>;
};
template <class Narrow, class... Wide> using Then = typename Join<Narrow, Wide...>::Type;

template <class T> struct Kernels;

template <> struct Kernels<float> {
  using T = float;
  using Narrow = List<Crews<T, 2, 2, 4, 1, 56>, Crews<T, 2, 4, 8, 1, 80>, Crews<T, 8, 2, 16, 1, 80>>;
  using Both = Then<Narrow, Crews<T, 8, 3, 24, 1, 128>, Crews<T, 16, 2, 28, 1, 96>, Crews<T, 16, 2, 32, 1, 96>,
                    Crews<T, 8, 5, 36, 1, 248>>;
  using Inverses =
      Then<Both, Tiles<40>, Crews<T, 16, 3, 24, 2, 128>, Crews<T, 32, 2, 32, 2, 96>, Crews<T, 32, 3, 24, 3, 128>,
           Tiles<80>, Crews<T, 32, 3, 32, 3, 128>, Crews<T, 32, 4, 32, 4, 168>, Crews<T, 32, 5, 24, 6, 168>>;
  using Determinants = Then<Both, Huard<T, 2, 128>, Huard<T, 3, 168>, Huard<T, 5, 248>>;
};

template <> struct Kernels<double> {
  using T = double;
  using Narrow = List<Crews<T, 2, 2, 4, 1, 64>, Crews<T, 4, 2, 8, 1, 80>, Crews<T, 8, 2, 16, 1, 128>>;
  using Inverses = Then<Narrow, Crews<T, 8, 3, 24, 1, 248>, Crews<T, 16, 2, 28, 1, 248>>;
  using Determinants = Then<Inverses, Tiles<32>, Huard<T, 2, 168>, Huard<T, 4, 248>, Huard<T, 5, 248>>;
};

template <> struct Kernels<Complex<float>> {
  using T = Complex<float>;
  using Narrow = List<Crews<T, 2, 2, 4, 1, 64>, Crews<T, 4, 2, 8, 1, 80>, Crews<T, 8, 2, 16, 1, 128>>;
  using Both = Then<Narrow, Crews<T, 8, 3, 24, 1, 248>, Crews<T, 32, 1, 28, 1, 96>, Crews<T, 32, 1, 32, 1, 96>>;
  using Inverses = Then<Both, Crews<T, 16, 3, 12, 3, 128>, Crews<T, 8, 5, 20, 2, 248>>;
  using Determinants = Then<Both, Huard<T, 2, 168>, Huard<T, 5, 248>>;
};

template <> struct Kernels<Complex<double>> {
  using T = Complex<double>;
  using Narrow = List<Crews<T, 4, 1, 4, 1, 64>, Crews<T, 4, 2, 8, 1, 128>, Crews<T, 8, 2, 16, 1, 248>>;
  using Inverses = Then<Narrow, Tiles<24>, Crews<T, 32, 1, 28, 1, 168>>;
  using Determinants = Then<Inverses, Tiles<32>, Huard<T, 2, 248>, Huard<T, 3, 248>>;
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
  if (job.goal == FDET_GOAL_INVERSE) by_list(typename Kernels<T>::Inverses(), job.a.rows, work);
  if (job.goal == FDET_GOAL_DETERMINANT) by_list(typename Kernels<T>::Determinants(), job.a.rows, work);
}

} // namespace
} // namespace fdet::judging

bool fdet_fits_judging(const fdet_limits *limits, const fdet_elimination *job) {
  using namespace fdet;
  return job->a.rows > 0 && for_any_type(job->type, [&](auto scalar) {
           bool fits = false;
           judging::by_job<decltype(scalar)>(*job, [&](auto tag) {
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
    judging::by_job<typename decltype(scalar)::Type>(
        *job, [&](auto tag) { status = decltype(tag)::Type::launch(port, job); });
    return status;
  });
}
