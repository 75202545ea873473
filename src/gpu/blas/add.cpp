// Sums, copies, transposes and conversions. A group takes a box, which may span several small matrices; the result's
// rows are its short stride. A thread takes 8 elements of one column, so that an address costs it one addition. Where
// an operand runs the other way, 32 consecutive threads take 8 x 4 elements, so that reads and writes both use whole
// sectors without a trip through scratch memory.
#include <initializer_list>

#include "gpu/blas/launches.h"
#include "gpu/primitives/slots.hpp"

namespace fdet {
namespace {

constexpr int thread_bits = 8, turns = 8;

struct Boxes {
  fdet_sum sum;
  int column_bits, row_bits; // of a thread's number; the rest count matrices
  int run_bits;              // threads in a row before the next takes the row below
  int64_t across, down, first, a_top, a_left;
};

// A thread's elements of one matrix: the first `count` of those from (i, j) on, `spacing` rows apart.
template <class T> class Share {
public:
  FDET_DEVICE Share(const fdet_batch &view, int64_t w, int64_t i, int64_t j, int spacing, int elements)
      : start((view.pointers ? static_cast<Real *>(view.pointers[w])
                             : static_cast<Real *>(view.data) + w * view.stride * parts) +
              (i * view.row_stride + j * view.column_stride) * parts),
        step(spacing * view.row_stride * parts), count(elements) {
    FDET_IN_DEVICE_MEMORY(start);
  }

  FDET_DEVICE void read(T (&values)[turns]) const {
    if (is_aligned())
      each([&](int turn, const Real *at) { values[turn] = *reinterpret_cast<const T *>(at); });
    else
      each([&](int turn, const Real *at) { values[turn] = make<T>(at[0], at[parts - 1]); });
  }
  FDET_DEVICE void write(const T (&values)[turns]) const {
    if (is_aligned())
      each([&](int turn, Real *at) { *reinterpret_cast<T *>(at) = values[turn]; });
    else
      each([&](int turn, Real *at) {
        at[parts - 1] = imag(values[turn]);
        at[0] = real(values[turn]);
      });
  }

private:
  using Real = RealOf<T>;
  static constexpr int parts = is_complex<T> ? 2 : 1;

  FDET_DEVICE bool is_aligned() const { return !is_complex<T> || reinterpret_cast<uintptr_t>(start) % sizeof(T) == 0; }

  template <class Visit> FDET_DEVICE void each(Visit visit) const {
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++)
      if (turn < count) visit(turn, start + turn * step);
  }

  Real *start;
  int64_t step;
  int count;
};

template <class T> FDET_DEVICE void weigh(const fdet_term &term, T (&values)[turns]) {
  const T factor = convert<T>(Complex<double>{term.factor[0], term.factor[1]});
  const bool copies = term.factor[0] == 1 && term.factor[1] == 0;
  FDET_UNROLL
  for (T &x : values) {
    x = choose(term.conjugate, conjugate(x), x);
    if (!copies) x = factor * x;
  }
}

FDET_INLINE bool is_read(const fdet_term &term) { return term.factor[0] != 0 || term.factor[1] != 0; }

// The result's type is T, and a's is From.
template <class T, class From> struct Add {
  static constexpr int threads = 1 << thread_bits, registers = 32 + turns * sizeof(T) / 2;

  static FDET_DEVICE void run(const Group &group, const Boxes &boxes) {
    const fdet_sum &sum = boxes.sum;
    const int64_t box = boxes.first + group.index(), band = box / boxes.across, layer = band / boxes.down;
    const int area_bits = boxes.column_bits + boxes.row_bits, within = group.thread() & ((1 << area_bits) - 1);
    const int spacing = 1 << boxes.row_bits;
    const int64_t item = (layer << (thread_bits - area_bits)) + (group.thread() >> area_bits);
    const int64_t i = (band - layer * boxes.down) * turns * spacing + (within >> boxes.run_bits & (spacing - 1));
    const int64_t j = ((box - band * boxes.across) << boxes.column_bits) +
                      (within >> (boxes.run_bits + boxes.row_bits) << boxes.run_bits) +
                      (within & ((1 << boxes.run_bits) - 1));
    if (item >= sum.count || i >= sum.c.rows || j >= sum.c.columns) return;
    const int64_t from = slot_of(sum.a_slots, item), to = slot_of(sum.c_slots, item);
    if (to < 0) return;
    const auto count = static_cast<int>(fdet_min(turns, (sum.c.rows - i + spacing - 1) >> boxes.row_bits));

    // All reads come before any use, so that they are in flight together.
    const bool has_a = is_read(sum.a), has_b = is_read(sum.b);
    From a[turns] = {};
    T b[turns] = {}, c[turns];
    if (has_a && from >= 0) Share<From>(sum.a.matrix, from, i + boxes.a_top, j + boxes.a_left, spacing, count).read(a);
    if (has_b) Share<T>(sum.b.matrix, item, i, j, spacing, count).read(b);
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++) c[turn] = convert<T>(a[turn]);
    if (has_a) weigh(sum.a, c);
    if (has_b) {
      weigh(sum.b, b);
      FDET_UNROLL
      for (int turn = 0; turn < turns; turn++) c[turn] = choose(has_a, c[turn] + b[turn], b[turn]);
    }
    Share<T>(sum.c, to, i, j, spacing, count).write(c);
  }
};

// For matrices of whole squares, where only a runs the other way. A square of it passes through scratch memory, so that
// every read is of whole lines.
template <class T> struct AddCrossed {
  static constexpr int side = 32, spacing = side / turns, threads = side * spacing, registers = Add<T, T>::registers;
  using Shared = T[side][side + 1];

  static FDET_DEVICE void run(const Group &group, const Boxes &boxes) {
    const fdet_sum &sum = boxes.sum;
    const auto across = static_cast<unsigned>(boxes.across), down = static_cast<unsigned>(boxes.down);
    const unsigned band = group.index() / across, item = band / down;
    const int64_t top = (band - item * down) * side, left = (group.index() - band * across) * side;
    const int i = group.thread() / side, j = group.thread() % side;
    Shared &square = *static_cast<Shared *>(group.scratch());
    T b[turns], c[turns];
    Share<T>(fdet_transposed(sum.a.matrix), item, left + i, top + j, spacing, turns).read(c);
    Share<T>(sum.b.matrix, item, top + i, left + j, spacing, turns).read(b);
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++) square[j][i + turn * spacing] = c[turn];
    group.barrier();
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++) c[turn] = square[i + turn * spacing][j];
    weigh(sum.a, c);
    weigh(sum.b, b);
    FDET_UNROLL
    for (int turn = 0; turn < turns; turn++) c[turn] = c[turn] + b[turn];
    Share<T>(sum.c, item, top + i, left + j, spacing, turns).write(c);
  }
};

int bits_for(int64_t count, int most) {
  int bits = 0;
  while (bits < most && (int64_t{1} << bits) < count) bits++;
  return bits;
}

Boxes plan(fdet_sum sum) {
  const bool turned = runs_down(sum.c);
  if (turned) {
    for (fdet_batch *view : {&sum.a.matrix, &sum.b.matrix, &sum.c}) *view = fdet_transposed(*view);
  }
  const bool crossed = (is_read(sum.a) && runs_down(sum.a.matrix)) || (is_read(sum.b) && runs_down(sum.b.matrix));
  Boxes boxes{sum, 0, 0, 0, 0, 0, 0, turned ? 0 : sum.a_top, turned ? sum.a_top : 0};
  const int64_t threads_down = pieces(sum.c.rows, turns);
  boxes.column_bits = bits_for(sum.c.columns, thread_bits - bits_for(threads_down, 2));
  boxes.row_bits = bits_for(threads_down, thread_bits - boxes.column_bits);
  boxes.run_bits = crossed && boxes.column_bits > 3 ? 3 : boxes.column_bits;
  boxes.across = pieces(sum.c.columns, int64_t{1} << boxes.column_bits);
  boxes.down = pieces(sum.c.rows, int64_t{turns} << boxes.row_bits);
  return boxes;
}

template <class T> bool suits_squares(const fdet_sum &sum) {
  constexpr int side = AddCrossed<T>::side;
  const bool whole = sum.c.rows % side == 0 && sum.c.columns % side == 0;
  const bool plain = !sum.a_slots.list && !sum.c_slots.list && !sum.a_slots.first && !sum.c_slots.first && !sum.a_top;
  return whole && plain && is_read(sum.a) && is_read(sum.b) && sum.a.matrix.type == sum.c.type &&
         runs_down(sum.a.matrix) && !runs_down(sum.b.matrix) &&
         sum.count * (sum.c.rows / side) * (sum.c.columns / side) <= most_groups;
}

template <class T> fdet_status launch_squares(fdet_port *port, Boxes boxes) {
  using Kernel = AddCrossed<T>;
  boxes.across = boxes.sum.c.columns / Kernel::side;
  boxes.down = boxes.sum.c.rows / Kernel::side;
  const int64_t groups = boxes.sum.count * boxes.down * boxes.across;
  return groups ? port::launch<Kernel>(port, groups, Kernel::threads, sizeof(typename Kernel::Shared), boxes) : FDET_OK;
}

template <class T, class From> fdet_status launch_boxes(fdet_port *port, Boxes boxes) {
  const int64_t layers = pieces(boxes.sum.count, int64_t{1} << (thread_bits - boxes.column_bits - boxes.row_bits));
  const int64_t total = boxes.across * boxes.down * layers;
  fdet_status status = FDET_OK;
  for (; !status && boxes.first < total; boxes.first += most_groups)
    status =
        port::launch<Add<T, From>>(port, fdet_min(most_groups, total - boxes.first), Add<T, From>::threads, 0, boxes);
  return status;
}

} // namespace
} // namespace fdet

fdet_status fdet_launch_add(fdet_port *port, const fdet_sum *sum) {
  using namespace fdet;
  const Boxes boxes = plan(*sum);
  return by_type(port, sum->c.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    if (suits_squares<T>(boxes.sum)) return launch_squares<T>(port, boxes);
    const bool single = fdet_is_single(is_read(sum->a) ? sum->a.matrix.type : sum->c.type);
    return single ? launch_boxes<T, SingleOf<T>>(port, boxes) : launch_boxes<T, DoubleOf<T>>(port, boxes);
  });
}
