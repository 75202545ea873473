// Determinants and inverses for XLA.
#include "cofactors.hpp"
#include "xla.hpp"

namespace binding {
namespace {

// After the determinants come, with the option `dual`, the transposed inverse and `info`. With `cofactors`, the
// cofactor matrix takes the place of each inverse whose `info` is not 0.
void factor(const XlaCall &call) {
  const bool with_dual = call.options[0] != 0, with_cofactors = call.options[1] != 0;
  const Buffer &a = call.operands[0];
  const XlaDeterminants found(call);
  const int64_t count = found.signs.count, n = a.from_end(1);
  double *const sign = found.signs.target(), *const logabsdet = found.logarithms.target();
  const fdet_batch matrices = fdet_row_major(a.scalar_type(), a.data, count, n, n);
  if (with_dual) {
    const fdet_batch dual = fdet_row_major(matrices.type, call.results[3].data, count, n, n);
    auto *const info = static_cast<int32_t *>(call.results[4].data);
    check(fdet_invert(call.context, &matrices, &dual, sign, logabsdet, info, FDET_TRANSPOSE));
    if (with_cofactors) fill_in_cofactors(call.context, matrices, dual, info);
  } else {
    check(fdet_slogdet(call.context, &matrices, sign, logabsdet, nullptr, 0));
  }
  found.round(call.context);
}

const XlaWork factoring("factor", factor);

} // namespace
} // namespace binding
