// The Pfaffians of skew parts for XLA, with the options and results of xla_matrix.cpp.
#include "../cofactors.hpp"
#include "../xla.hpp"
#include "fermidet/pfaffian.h"

namespace binding {
namespace {

void factor_skew(const XlaCall &call) {
  const bool with_dual = call.options[0] != 0, with_cofactors = call.options[1] != 0;
  const Buffer &a = call.operands[0];
  const XlaDeterminants found(call);
  const int64_t count = found.signs.count, n = a.from_end(1);
  double *const sign = found.signs.target(), *const logabspf = found.logarithms.target();
  const fdet_batch matrices = fdet_row_major(a.scalar_type(), a.data, count, n, n);
  if (with_dual) {
    const fdet_batch dual = fdet_row_major(matrices.type, call.results[3].data, count, n, n);
    auto *const info = static_cast<int32_t *>(call.results[4].data);
    check(fdet_skew_invert(call.context, &matrices, &dual, sign, logabspf, info, FDET_SKEW_PART | FDET_TRANSPOSE));
    if (with_cofactors) fill_in_skew_cofactors(call.context, matrices, dual, info);
  } else {
    check(fdet_slogpf(call.context, &matrices, sign, logabspf, nullptr, FDET_SKEW_PART));
  }
  found.round(call.context);
}

const XlaWork factoring("factor_skew", factor_skew);

} // namespace
} // namespace binding
