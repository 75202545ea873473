// What the functions on batches of matrices share.
#pragma once

#include <algorithm>

#include "call.hpp"

namespace binding {

// Matrices along the last two axes.
struct Matrices {
  Matrices(const Call &call, nb::handle argument, const char *name, bool square) : array(call.read(argument, name)) {
    if (array.rank() < 2 || (square && array.from_end(1) != array.from_end(2)))
      from_errors("refuse_matrices")(name, to_tuple(array.shape()), square);
    batch = array.shape(2);
    rows = array.from_end(2);
    columns = array.from_end(1);
    type = call.scalar_type_of(array);
  }

  Shape shape(char operation = 'N') const {
    return operation == 'N' ? extended(batch, {rows, columns}) : extended(batch, {columns, rows});
  }

  fdet_batch view(Call &call) const { return call.view(array, type, batch.size()); }
  Array result(const Call &call, nb::handle out) const { return call.result(out, type_of(type), shape()); }

  Array array;
  Shape batch;
  int64_t rows, columns;
  fdet_type type;
};

// The C library has the same limit, but would meet it only after the copies and results have been allocated.
inline Matrices read_to_factor(const Call &call, nb::handle argument, const char *name, bool square = true) {
  Matrices matrices(call, argument, name, square);
  if (std::max(matrices.rows, matrices.columns) > FDET_MAX_ORDER)
    matrices.array.refuse_shape("at most " + std::to_string(FDET_MAX_ORDER) + " rows and columns");
  return matrices;
}

inline uint32_t precision_flag(nb::handle precision, fdet_type type) {
  return !precision.is_none() && nb::cast<bool>(from_errors("wants_double")(precision, is_single(type)))
             ? FDET_IN_DOUBLE
             : 0;
}

// The `info` of a call, and the exception for its first bad matrix.
class Report {
public:
  Report(const Call &call, nb::handle out, const Shape &batch, bool checked)
      : info(call.result(out, Type::int32, batch)), on_host(checked ? product(batch) : 0) {}

  int32_t *data() const { return static_cast<int32_t *>(Call::result_data(info)); }

  void fetch(fdet_context *context) {
    if (on_host.empty()) return;
    check(fdet_copy(context, on_host.data(), info.data(), on_host.size() * sizeof(int32_t)));
    check(fdet_synchronize(context));
  }

  // For any code but 0, or for `only` that one.
  void raise_for(const char *name, int32_t only = 0) const {
    const auto is_bad = [only](int32_t code) { return only ? code == only : code != 0; };
    const auto bad = std::find_if(on_host.begin(), on_host.end(), is_bad);
    if (bad != on_host.end())
      from_errors("refuse_bad_matrix")(name, to_tuple(info.shape()), bad - on_host.begin(), *bad);
  }

  const Array info;

private:
  std::vector<int32_t> on_host;
};

// An inversion by fdet_invert, or by fdet_skew_invert, with these further flags. `out` has a place for each result.
nb::tuple invert_by(decltype(fdet_invert) *function, uint32_t flags, const Place &place, nb::handle a,
                    nb::handle precision, bool checked, const nb::tuple &out);

} // namespace binding
