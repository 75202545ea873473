// The functions that have no state. fermidet/_matrix.py documents them.
#include "matrix.hpp"

#include <complex>
#include <nanobind/stl/complex.h>

#include "cofactors.hpp"
#include "fermidet/pfaffian.h"

namespace binding {
namespace {

const int32_t *read_pivots(Call &call, nb::handle pivots, const Matrices &lu) {
  Array array = call.read(pivots, "pivots");
  array.expect(extended(lu.batch, {lu.rows}));
  return static_cast<const int32_t *>(call.dense(std::move(array), Type::int32));
}

nb::tuple slogdet(const Place &place, nb::handle a, nb::handle precision, nb::handle sign, nb::handle logabsdet) {
  Call call(place);
  const Matrices matrices = read_to_factor(call, a, "a");
  const uint32_t flags = precision_flag(precision, matrices.type);
  const fdet_batch from = matrices.view(call);
  const Determinants result(call, sign, logabsdet, matrices.type, matrices.batch);
  call.run([&](fdet_context *context) {
    check(fdet_slogdet(context, &from, result.signs.target(), result.logarithms.target(), nullptr, flags));
    result.round(context);
  });
  return nb::make_tuple(call.give(result.sign), call.give(result.logabsdet));
}

nb::tuple invert(const Place &place, nb::handle a, bool transpose, nb::handle precision, bool checked,
                 const nb::tuple &out) {
  return invert_by(fdet_invert, transpose ? FDET_TRANSPOSE : 0, place, a, precision, checked, out);
}

// The results of a transposed `invert`, with the cofactor matrix in the place of each inverse whose `info` is not 0.
// With `skew`, they are those of the skew part's Pfaffian.
nb::tuple dual_or_cofactors(const Place &place, nb::handle a, bool skew) {
  Call call(place);
  const Matrices matrices = read_to_factor(call, a, "a");
  const Array dual = matrices.result(call, nb::none()), info = call.result(nb::none(), Type::int32, matrices.batch);
  const fdet_batch to = Call::result_view(dual, matrices.batch.size());
  const fdet_batch from =
      fdet_row_major(to.type, call.dense(matrices.array, type_of(to.type)), to.count, to.rows, to.columns);
  const Determinants result(call, nb::none(), nb::none(), matrices.type, matrices.batch);
  auto *const codes = static_cast<int32_t *>(info.data());
  call.run([&](fdet_context *context) {
    const auto function = skew ? fdet_skew_invert : fdet_invert;
    const uint32_t flags = FDET_TRANSPOSE | (skew ? FDET_SKEW_PART : 0);
    check(function(context, &from, &to, result.signs.target(), result.logarithms.target(), codes, flags));
    result.round(context);
    (skew ? fill_in_skew_cofactors : fill_in_cofactors)(context, from, to, codes);
  });
  return nb::make_tuple(call.give(dual), call.give(result.sign), call.give(result.logabsdet), call.give(info));
}

nb::tuple lu_factor(const Place &place, nb::handle a) {
  Call call(place);
  const Matrices matrices = read_to_factor(call, a, "a", false);
  const Array lu = matrices.result(call, nb::none());
  const Array pivots =
      call.result(nb::none(), Type::int32, extended(matrices.batch, {std::min(matrices.rows, matrices.columns)}));
  const Array info = call.result(nb::none(), Type::int32, matrices.batch);
  const fdet_batch from = matrices.view(call), to = Call::result_view(lu, matrices.batch.size());
  call.run([&](fdet_context *context) {
    check(fdet_convert(context, 'N', &from, &to));
    check(fdet_lu_factor(context, &to, static_cast<int32_t *>(pivots.data()), static_cast<int32_t *>(info.data())));
  });
  return nb::make_tuple(call.give(lu), call.give(pivots), call.give(info));
}

nb::object lu_solve(const Place &place, nb::handle lu, nb::handle pivots, nb::handle b, char operation, bool checked) {
  Call call(place);
  Matrices factors = read_to_factor(call, lu, "lu");
  const size_t batch = factors.batch.size();
  const Array sides = call.read(b, "b");
  const bool vectors = sides.rank() == batch + 1;
  sides.expect(vectors ? extended(factors.batch, {factors.rows}) : extended(factors.batch, {factors.rows, -1}));
  factors.type = call.common_type(sides, factors.type);
  const Array x = call.result(nb::none(), type_of(factors.type), sides.shape());
  const fdet_batch matrices = factors.view(call), from = call.view(sides, factors.type, batch);
  const fdet_batch to = Call::result_view(x, batch);
  const fdet_batch upright = vectors ? fdet_row_major(to.type, to.data, to.count, factors.rows, 1) : to;
  const int32_t *const swaps = read_pivots(call, pivots, factors);
  Report report(call, nb::none(), factors.batch, checked);
  call.run([&](fdet_context *context) {
    check(fdet_convert(context, 'N', &from, &to));
    check(fdet_lu_solve(context, operation, &matrices, swaps, &upright, report.data()));
    report.fetch(context);
  });
  report.raise_for("lu");
  return call.give(x);
}

nb::object lu_invert(const Place &place, nb::handle lu, nb::handle pivots, bool checked, nb::handle out) {
  Call call(place);
  const Matrices factors = read_to_factor(call, lu, "lu");
  const Array inverse = factors.result(call, out);
  const fdet_batch from = factors.view(call), to = Call::result_view(inverse, factors.batch.size());
  const int32_t *const swaps = read_pivots(call, pivots, factors);
  Report report(call, nb::none(), factors.batch, checked);
  call.run([&](fdet_context *context) {
    check(fdet_lu_invert(context, &from, swaps, &to, report.data()));
    report.fetch(context);
  });
  report.raise_for("lu");
  return call.give(inverse);
}

nb::object lu_logdet(const Place &place, nb::handle lu, nb::handle pivots) {
  Call call(place);
  const Matrices factors = read_to_factor(call, lu, "lu");
  const Array logdet = call.result(nb::none(), type_of(scalar_type(true, is_single(factors.type))), factors.batch);
  const Rounded result = call.rounded(logdet);
  const fdet_batch from = factors.view(call);
  const int32_t *const swaps = read_pivots(call, pivots, factors);
  call.run([&](fdet_context *context) {
    check(fdet_lu_logdet(context, &from, swaps, result.target(), nullptr));
    result.round(context);
  });
  return call.give(logdet);
}

// A complex number in both precisions. Its real part comes first, so it serves the real types too.
struct Factor {
  std::complex<double> wide;
  std::complex<float> narrow{wide};

  const void *in(fdet_type type) const { return is_single(type) ? static_cast<const void *>(&narrow) : &wide; }
};

nb::object geam(const Place &place, nb::handle a, nb::handle b, std::complex<double> alpha, std::complex<double> beta,
                char operation_a, char operation_b, nb::handle out) {
  Call call(place);
  Matrices first(call, a, "a", false);
  if (alpha.imag() != 0 || beta.imag() != 0) first.type = scalar_type(true, is_single(first.type));
  const Shape shape = first.shape(operation_a);
  std::optional<fdet_batch> other;
  if (!b.is_none()) {
    const Array second = call.read(b, "b");
    second.expect(first.shape((operation_a == 'N') == (operation_b == 'N') ? 'N' : 'T'));
    first.type = call.common_type(second, first.type);
    other = call.view(second, first.type, first.batch.size());
  }
  const Array sum = call.result(out, type_of(first.type), shape);
  const fdet_batch from = first.view(call), to = Call::result_view(sum, first.batch.size());
  const Factor factor_a{alpha}, factor_b{other ? beta : 0};
  call.run([&](fdet_context *context) {
    check(fdet_geam(context, operation_a, operation_b, factor_a.in(to.type), &from, factor_b.in(to.type),
                    pointer(other), &to));
  });
  return call.give(sum);
}

nb::object convert(const Place &place, nb::handle a, bool single, char operation, nb::handle out) {
  Call call(place);
  const Matrices matrices(call, a, "a", false);
  const Type type = type_of(scalar_type(is_complex(matrices.type), single));
  const Array copy = call.result(out, type, matrices.shape(operation));
  const fdet_batch from = matrices.view(call), to = Call::result_view(copy, matrices.batch.size());
  call.run([&](fdet_context *context) { check(fdet_convert(context, operation, &from, &to)); });
  return call.give(copy);
}

} // namespace

nb::tuple invert_by(decltype(fdet_invert) *function, uint32_t flags, const Place &place, nb::handle a,
                    nb::handle precision, bool checked, const nb::tuple &out) {
  Call call(place);
  const Matrices matrices = read_to_factor(call, a, "a");
  flags |= precision_flag(precision, matrices.type);
  const Array inverse = matrices.result(call, out[0]);
  const fdet_batch from = matrices.view(call), to = Call::result_view(inverse, matrices.batch.size());
  const Determinants result(call, out[1], out[2], matrices.type, matrices.batch);
  Report report(call, out[3], matrices.batch, checked);
  int32_t *const info = report.data();
  call.run([&](fdet_context *context) {
    check(function(context, &from, &to, result.signs.target(), result.logarithms.target(), info, flags));
    result.round(context);
    report.fetch(context);
  });
  report.raise_for("a");
  return nb::make_tuple(call.give(inverse), call.give(result.sign), call.give(result.logabsdet),
                        call.give(report.info));
}

void bind_matrix_functions(nb::module_ &module) {
  define(module, "slogdet", &slogdet);
  define(module, "invert", &invert);
  define(module, "dual_or_cofactors", &dual_or_cofactors);
  define(module, "lu_factor", &lu_factor);
  define(module, "lu_solve", &lu_solve);
  define(module, "lu_invert", &lu_invert);
  define(module, "lu_logdet", &lu_logdet);
  define(module, "geam", &geam);
  define(module, "convert", &convert);
}

} // namespace binding
