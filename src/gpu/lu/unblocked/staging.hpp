// Matrices on their way between the caller's memory and the crews' registers. They pass through scratch memory, so
// that the caller's is read and written along its lines, whatever the layout and the permutation.
#pragma once

#include "gpu/primitives/common.hpp"

namespace fdet {

// A view whose rows are the lines of another, with its strides counted in real numbers.
struct ViewByLines {
  fdet_batch view;
  int32_t row_step, column_step; // of the other, in scratch memory

  static ViewByLines of(const fdet_batch &given, int32_t pitch) {
    ViewByLines lines = runs_down(given) ? ViewByLines{fdet_transposed(given), 1, pitch} : ViewByLines{given, pitch, 1};
    const int64_t parts = fdet_parts(given.type);
    lines.view.stride *= parts;
    lines.view.row_stride *= parts;
    lines.view.column_stride *= parts;
    return lines;
  }
};

// One matrix of order up to `Length` for each crew of `Lanes` lanes, `Spacing` bytes apart. A crew's block of it is
// `Count` lines.
template <class Stored, int Lanes, int Length, int Count, int Spacing> class CrewStaging {
public:
  using Scalar = Stored;
  static constexpr int pitch = Length + 1;

  // Matrix w is the crew's, or none if that is negative.
  FDET_DEVICE CrewStaging(const Group &whole, void *memory, const ViewByLines &given, int64_t matrix, int first_line)
      : group(whole), entries(static_cast<Stored *>(memory)), lines(given), w(matrix), first(first_line),
        n(static_cast<int>(given.view.rows)) {}

  FDET_DEVICE Stored &at(int i, int j) const { return (entries + i * lines.row_step)[j * lines.column_step]; }

  // A barrier must follow.
  FDET_DEVICE void read() const {
    if (lines.view.column_stride != parts)
      return each_part_slowly([](const Real *place, Real &part) { part = *place; });
    Real values[crews][turns][runs] = {};
    each_part([&](int crew, int i, int j, const Real *place, bool exists) {
      if (exists) values[crew][i][j] = *place;
    });
    FDET_UNROLL
    for (int at = 0; at < crews * turns * runs; at++) {
      const int crew = at / runs / turns, i = at / runs % turns, j = at % runs;
      if (together <= Count || mover() / span < Count) staged(crew, i, j) = values[crew][i][j];
    }
  }

  // Calls overflowed(crew) for a matrix that is not finite. Crews are counted from this lane's own.
  template <class Overflowed> FDET_DEVICE void write(Overflowed overflowed) const {
    Real probes[crews] = {};
    if (lines.view.column_stride != parts) {
      return each_part_slowly([&](Real *place, Real part) {
        if (!is_finite(part)) overflowed(0);
        *place = part;
      });
    }
    each_part([&](int crew, int i, int j, Real *place, bool exists) {
      if (together > Count && !exists) return;
      const Real part = staged(crew, i, j);
      if (!exists) return;
      probes[crew] = multiply_add(part, Real{}, probes[crew]);
      *place = part;
    });
    FDET_UNROLL
    for (int crew = 0; crew < crews; crew++)
      if (probes[crew] != 0) overflowed(crew - mover() / Lanes);
  }

  FDET_DEVICE void spoil() const {
    each_part_slowly([](Real *place, Real /*part*/) { *place = not_a_number<Real>(); });
  }

private:
  using Real = RealOf<Stored>;
  static constexpr int parts = is_complex<Stored> ? 2 : 1;

  // Small crews move their matrices together, one after another, so that each access covers whole sectors. The *span*
  // of lanes along a line takes the parts of complex numbers apart, since those may be aligned only as their parts are.
  static constexpr int movers = Length > 16 ? Lanes : width < 32 ? width : 32;
  static constexpr int span = parts * Length < movers ? parts * Length : movers;
  static constexpr int together = movers / span; // lines at once, which may be more than a matrix has
  static constexpr int crews = movers / Lanes, turns = (Count + together - 1) / together, runs = parts * Length / span;

  FDET_DEVICE int mover() const { return group.thread() % movers; }

  FDET_DEVICE Real &staged(int crew, int i, int j) const {
    constexpr int spacing = Spacing / sizeof(Real);
    Real *const own = reinterpret_cast<Real *>(entries + (first + mover() / span) * pitch) + mover() % span;
    return (own - mover() / Lanes * spacing)[crew * spacing + i * together * parts * pitch + j * span];
  }

  FDET_DEVICE Real *start_of(int line) const {
    return const_cast<Real *>(Matrix<Real>(lines.view, w).address(line, 0));
  }

  template <class Visit> FDET_DEVICE void each_part(Visit visit) const {
    const int along = mover() % span, top = mover() / span;
    const int64_t step = together * lines.view.row_stride, offset = top * lines.view.row_stride + along;
    const uint64_t start = w < 0 ? 0 : reinterpret_cast<uint64_t>(start_of(first));
    FDET_UNROLL
    for (int crew = 0; crew < crews; crew++) {
      const uint64_t base = crews == 1 ? start : group.shuffle(start, group.thread() % width - mover() + crew * Lanes);
      Real *place = reinterpret_cast<Real *>(base) + offset; // NOLINT(performance-no-int-to-ptr): it was shuffled
      int rests[runs];
      FDET_UNROLL
      for (int j = 0; j < runs; j++) rests[j] = base != 0 && along + j * span < parts * n ? n - first - top : 0;
      FDET_UNROLL
      for (int i = 0; i < turns; i++, place += step) {
        FDET_IN_DEVICE_MEMORY(place);
        FDET_UNROLL
        for (int j = 0; j < runs; j++) visit(crew, i, j, place + j * span, i * together < rests[j]);
      }
    }
  }

  template <class Visit> FDET_DEVICE void each_part_slowly(Visit visit) const {
    FDET_NO_UNROLL
    for (int i = first; w >= 0 && i < lesser(first + Count, n); i++) {
      Real *const line = start_of(i), *const staged = reinterpret_cast<Real *>(entries + i * pitch);
      FDET_NO_UNROLL
      for (int j = group.thread() % Lanes; j < parts * n; j += Lanes)
        visit(line + j / parts * lines.view.column_stride + j % parts, staged[j]);
    }
  }

  const Group &group;
  Stored *const entries;
  const ViewByLines &lines;
  const int64_t w;
  const int first, n;
};

} // namespace fdet
