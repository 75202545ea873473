// Sums, copies, transposes and conversions. A group takes a box of 2048 elements, which may span several small
// matrices; the result's rows are its short stride. Where an operand runs the other way, 32 consecutive threads take
// 8 x 4 elements, so that reads and writes both use whole sectors without a trip through scratch memory.
#include <initializer_list>

#include "slots.hpp"

namespace fdet {
namespace {

constexpr int box_bits = 11;

struct Boxes {
  fdet_sum sum;
  int column_bits, row_bits; // of a box; the rest count matrices
  int run_bits;              // threads in a row before the next takes the row below
  int64_t across, down, first, a_top, a_left;
};

template <class T> FDET_DEVICE T weighted(const fdet_term &term, T x) {
  if (term.conjugate) x = conjugate(x);
  const T factor = convert<T>(Complex<double>{term.factor[0], term.factor[1]});
  return term.factor[0] == 1 && term.factor[1] == 0 ? x : factor * x;
}

FDET_INLINE bool is_read(const fdet_term &term) { return term.factor[0] != 0 || term.factor[1] != 0; }

// The result's type is T, and a's is From.
template <class T, class From> struct Add {
  static constexpr int threads = 256, registers = 64, turns = (1 << box_bits) / threads;

  static FDET_DEVICE void run(const Group &group, const Boxes &boxes) {
    const fdet_sum &sum = boxes.sum;
    const int64_t box = boxes.first + group.index(), band = box / boxes.across, layer = band / boxes.down;
    const int64_t left = (box - band * boxes.across) << boxes.column_bits;
    const int64_t top = (band - layer * boxes.down) << boxes.row_bits;
    const int area_bits = boxes.column_bits + boxes.row_bits;
    const auto each = [&](auto visit) {
      FDET_UNROLL
      for (int turn = 0; turn < turns; turn++) {
        const int at = turn * threads + group.thread(), within = at & ((1 << area_bits) - 1);
        const int64_t item = (layer << (box_bits - area_bits)) + (at >> area_bits);
        const int64_t i = top + (within >> boxes.run_bits & ((1 << boxes.row_bits) - 1));
        const int64_t j = left + (within >> (boxes.run_bits + boxes.row_bits) << boxes.run_bits) +
                          (within & ((1 << boxes.run_bits) - 1));
        if (item < sum.count && i < sum.c.rows && j < sum.c.columns) visit(turn, item, i, j);
      }
    };

    // All reads come before any write, so that they are in flight together.
    From a[turns] = {};
    T b[turns] = {};
    if (is_read(sum.a)) {
      each([&](int turn, int64_t item, int64_t i, int64_t j) {
        const int64_t w = slot_of(sum.a_slots, item);
        if (w >= 0 && slot_of(sum.c_slots, item) >= 0)
          a[turn] = Matrix<From>(sum.a.matrix, w).get(i + boxes.a_top, j + boxes.a_left);
      });
    }
    if (is_read(sum.b))
      each([&](int turn, int64_t item, int64_t i, int64_t j) { b[turn] = Matrix<T>(sum.b.matrix, item).get(i, j); });
    each([&](int turn, int64_t item, int64_t i, int64_t j) {
      const int64_t w = slot_of(sum.c_slots, item);
      T c = is_read(sum.a) ? weighted(sum.a, convert<T>(a[turn])) : T{};
      if (is_read(sum.b)) c = is_read(sum.a) ? c + weighted(sum.b, b[turn]) : weighted(sum.b, b[turn]);
      if (w >= 0) Matrix<T>(sum.c, w).set(i, j, c);
    });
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
  const int wanted_row_bits = bits_for(sum.c.rows, crossed ? 6 : 5);
  boxes.column_bits = bits_for(sum.c.columns, box_bits - wanted_row_bits);
  boxes.row_bits = bits_for(sum.c.rows, box_bits - boxes.column_bits);
  boxes.run_bits = crossed && boxes.column_bits > 3 ? 3 : boxes.column_bits;
  boxes.across = pieces(sum.c.columns, int64_t{1} << boxes.column_bits);
  boxes.down = pieces(sum.c.rows, int64_t{1} << boxes.row_bits);
  return boxes;
}

template <class T, class From> fdet_status launch_boxes(fdet_port *port, Boxes boxes) {
  const int64_t layers = pieces(boxes.sum.count, int64_t{1} << (box_bits - boxes.column_bits - boxes.row_bits));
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
    const bool single = fdet_is_single(is_read(sum->a) ? sum->a.matrix.type : sum->c.type);
    return single ? launch_boxes<T, SingleOf<T>>(port, boxes) : launch_boxes<T, DoubleOf<T>>(port, boxes);
  });
}
