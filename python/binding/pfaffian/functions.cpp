// The Pfaffian's functions. fermidet/_pfaffian.py documents them. A `reading` is the C library's flag for it, or 0.
#include "../matrix.hpp"
#include "fermidet/pfaffian.h"
#include "pfaffian.hpp"

namespace binding {
namespace {

nb::tuple slogpf(const Place &place, nb::handle a, uint32_t reading, nb::handle precision, bool checked,
                 nb::handle sign, nb::handle logabspf) {
  Call call(place);
  const Matrices matrices = read_to_factor(call, a, "a");
  const uint32_t flags = reading | precision_flag(precision, matrices.type);
  const fdet_batch from = matrices.view(call);
  const Determinants result(call, sign, logabspf, matrices.type, matrices.batch);
  std::optional<Report> report;
  if (checked && !reading) report.emplace(call, nb::none(), matrices.batch, true);
  int32_t *const info = report ? report->data() : nullptr;
  call.run([&](fdet_context *context) {
    check(fdet_slogpf(context, &from, result.signs.target(), result.logarithms.target(), info, flags));
    result.round(context);
    if (report) report->fetch(context);
  });
  if (report) report->raise_for("a", FDET_INFO_NOT_SKEW);
  return nb::make_tuple(call.give(result.sign), call.give(result.logabsdet));
}

nb::object pf(const Place &place, nb::handle a, uint32_t reading, nb::handle precision, bool checked) {
  Call call(place);
  const Matrices matrices = read_to_factor(call, a, "a");
  const uint32_t flags = reading | precision_flag(precision, matrices.type);
  const fdet_batch from = matrices.view(call);
  const Array values = call.result(nb::none(), type_of(matrices.type), matrices.batch);
  const Rounded result = call.rounded(values);
  Report report(call, nb::none(), matrices.batch, checked && !reading);
  int32_t *const info = report.data();
  call.run([&](fdet_context *context) {
    check(fdet_pf(context, &from, result.target(), info, flags));
    result.round(context);
    report.fetch(context);
  });
  report.raise_for("a", FDET_INFO_NOT_SKEW);
  return call.give(values);
}

nb::tuple skew_invert(const Place &place, nb::handle a, uint32_t reading, bool transpose, nb::handle precision,
                      bool checked, const nb::tuple &out) {
  return invert_by(fdet_skew_invert, reading | (transpose ? FDET_TRANSPOSE : 0), place, a, precision, checked, out);
}

} // namespace

void bind_pfaffian(nb::module_ &module) {
  module.attr("UPPER") = int{FDET_UPPER};
  module.attr("LOWER") = int{FDET_LOWER};
  module.attr("SKEW_PART") = int{FDET_SKEW_PART};
  define(module, "slogpf", &slogpf);
  define(module, "pf", &pf);
  define(module, "skew_invert", &skew_invert);
  bind_pfaffian_state(module);
}

} // namespace binding
