// A matrix on its way between the caller's memory and a crew's registers. It passes through scratch memory, so that
// the caller's is read and written along its lines, whatever the layout and the permutation.
#pragma once

#include "gpu/primitives/common.hpp"
#include "gpu/primitives/copies.hpp"

namespace fdet {

// A view whose rows are the lines of another, with its strides counted in real numbers.
struct Lines {
  fdet_batch view;
  bool down; // whether they are the other's columns

  static Lines of(const fdet_batch &given) {
    Lines lines = {runs_down(given) ? fdet_transposed(given) : given, runs_down(given)};
    const int64_t parts = fdet_parts(given.type);
    lines.view.stride *= parts;
    lines.view.row_stride *= parts;
    lines.view.column_stride *= parts;
    return lines;
  }
};

// Lines of at most `Length` scalars. A crew of `Lanes` lanes moves some of them.
template <class Stored, int Lanes, int Length> class Staging {
public:
  using Scalar = Stored;
  static constexpr int pitch = Length + 1;

  FDET_DEVICE Staging(const Group &whole, void *memory, const Lines &given)
      : group(whole), entries(static_cast<Stored *>(memory)), lines(given) {}

  FDET_DEVICE Stored &at(int i, int j) const {
    return entries[i * (lines.down ? 1 : pitch) + j * (lines.down ? pitch : 1)];
  }

  // Calls work(at), where `at` knows the layout when it is compiled.
  template <class Work> FDET_DEVICE void with_layout(Work work) const {
    if (lines.down)
      work([&](int i, int j) { return entries[j * pitch + i]; });
    else
      work([&](int i, int j) { return entries[i * pitch + j]; });
  }

  // A barrier must follow.
  FDET_DEVICE void read(int64_t w, int first, int end) const {
    each_part(w, first, end, [&](const Real *place, Real &part) { copy_soon(group, part, place); });
    close_copies(group);
    await_copies<0>(group);
  }

  // Returns whether all that this lane wrote is finite.
  FDET_DEVICE bool write(int64_t w, int first, int end) const {
    bool finite = true;
    each_part(w, first, end, [&](Real *place, Real part) {
      finite &= is_finite(part);
      *place = part;
    });
    return finite;
  }

  FDET_DEVICE void spoil(int64_t w, int first, int end) const {
    each_part_slowly(w, first, end, [](Real *place, Real /*part*/) { *place = not_a_number<Real>(); });
  }

private:
  using Real = RealOf<Stored>;
  static constexpr int parts = is_complex<Stored> ? 2 : 1;

  FDET_DEVICE Real *start_of(int64_t w, int line) const {
    return const_cast<Real *>(Matrix<Real>(lines.view, w).address(line, 0));
  }

  // Lanes take the parts of complex numbers apart, since those may be aligned only as their parts are.
  template <class Visit> FDET_DEVICE void each_part(int64_t w, int first, int end, Visit visit) const {
    if (lines.view.column_stride != parts) return each_part_slowly(w, first, end, visit);
    const int lane = group.thread() % Lanes, rest = parts * static_cast<int>(lines.view.columns) - lane;
    Real *place = start_of(w, first) + lane, *staged = reinterpret_cast<Real *>(entries + first * pitch) + lane;
    const auto visit_lines = [&](auto count) {
      FDET_UNROLL
      for (int i = 0; i < count; i++, place += lines.view.row_stride, staged += parts * pitch) {
        FDET_UNROLL
        for (int j = 0; j < parts * Length; j += Lanes)
          if (j < rest) visit(place + j, staged[j]);
      }
    };
    FDET_NO_UNROLL
    for (; first + 4 <= end; first += 4) visit_lines(4);
    FDET_NO_UNROLL
    for (; first < end; first++) visit_lines(1);
  }

  template <class Visit> FDET_DEVICE void each_part_slowly(int64_t w, int first, int end, Visit visit) const {
    FDET_NO_UNROLL
    for (int i = first; i < end; i++) {
      Real *const line = start_of(w, i), *const staged = reinterpret_cast<Real *>(entries + i * pitch);
      FDET_NO_UNROLL
      for (int j = group.thread() % Lanes; j < parts * lines.view.columns; j += Lanes)
        visit(line + j / parts * lines.view.column_stride + j % parts, staged[j]);
    }
  }

  const Group &group;
  Stored *const entries;
  const Lines &lines;
};

} // namespace fdet
