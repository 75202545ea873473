// A plain LU family that stands where a vendor's would. It refuses whatever port.h promises that a port never gets.
#include <algorithm>
#include <complex>
#include <numeric>
#include <vector>

#include "port.hpp"
#include "views.h"

namespace {

// Arithmetic is done in long double, whose range makes complex division safe.
using Wide = std::complex<long double>;

class Matrix {
public:
  Matrix(fdet_type of, const fdet_blas_operand &x, int64_t w)
      : type(of), operand(x), base(static_cast<char *>(x.data) + w * x.stride * fdet_scalar_bytes(of)) {}

  const void *address() const { return base; }
  Wide operator()(int64_t i, int64_t j) const {
    return {part(at(i, j)), fdet_is_complex(type) ? part(at(i, j) + 1) : 0};
  }
  void set(int64_t i, int64_t j, Wide value) const {
    set_part(at(i, j), value.real());
    if (fdet_is_complex(type)) set_part(at(i, j) + 1, value.imag());
  }

private:
  int64_t at(int64_t i, int64_t j) const {
    return (operand.transposed ? j + i * operand.leading : i + j * operand.leading) * fdet_parts(type);
  }
  long double part(int64_t k) const {
    return fdet_is_single(type) ? static_cast<float *>(base)[k] : static_cast<double *>(base)[k];
  }
  void set_part(int64_t k, long double value) const {
    if (fdet_is_single(type))
      static_cast<float *>(base)[k] = static_cast<float>(value);
    else
      static_cast<double *>(base)[k] = static_cast<double>(value);
  }

  fdet_type type;
  fdet_blas_operand operand;
  void *base;
};

long double size_of(Wide x) { return std::abs(x.real()) + std::abs(x.imag()); }

// As rough as the call allows.
void factor(const fdet_solver_call &call, const Matrix &a, int32_t *pivots) {
  const int rows = call.rows, columns = call.columns;
  const auto size = [&](Wide x) -> long double {
    if (!call.may_be_rough || !fdet_is_complex(call.type)) return size_of(x);
    return fdet_is_single(call.type) ? static_cast<float>(std::norm(x)) : static_cast<double>(std::norm(x));
  };
  std::iota(pivots, pivots + std::min(rows, columns), 1);
  for (int k = 0; k < std::min(rows, columns); k++) {
    int best = k;
    for (int i = k; i < rows; i++) best = size(a(i, k)) > size(a(best, k)) ? i : best;
    if (call.may_be_rough && size(a(best, k)) == 0) return;
    pivots[k] = best + 1;
    for (int j = 0; j < columns; j++) {
      const Wide kept = a(k, j);
      a.set(k, j, a(best, j));
      a.set(best, j, kept);
    }
    for (int i = k + 1; i < rows && a(k, k) != Wide(0); i++) {
      a.set(i, k, a(i, k) / a(k, k));
      for (int j = k + 1; j < columns; j++) a.set(i, j, a(i, j) - a(i, k) * a(k, j));
    }
  }
}

void substitute(const Matrix &a, bool transposed, int n, Wide *x) {
  const auto entry = [&](int i, int k) { return transposed ? a(k, i) : a(i, k); };
  for (int k = 0; k < n; k++) {
    if (transposed) x[k] /= a(k, k);
    for (int i = k + 1; i < n && x[k] != Wide(0); i++) x[i] -= entry(i, k) * x[k];
  }
  for (int k = n - 1; k >= 0; k--) {
    if (!transposed) x[k] /= a(k, k);
    for (int i = 0; i < k && x[k] != Wide(0); i++) x[i] -= entry(i, k) * x[k];
  }
}

void solve(const Matrix &a, bool transposed, int n, const Matrix &b, int sides) {
  std::vector<Wide> x(n);
  for (int j = 0; j < sides; j++) {
    for (int i = 0; i < n; i++) x[i] = b(i, j);
    substitute(a, transposed, n, x.data());
    for (int i = 0; i < n; i++) b.set(i, j, x[i]);
  }
}

void invert(const Matrix &a, int64_t n) {
  std::vector<Wide> rows(n * n);
  for (int64_t i = 0; i < n; i++) {
    rows[i * n + i] = 1;
    substitute(a, true, static_cast<int>(n), &rows[i * n]);
  }
  for (int64_t at = 0; at < n * n; at++) a.set(at / n, at % n, rows[at]);
}

bool is_as_promised(const fdet_solver_call &call, int64_t w) {
  const Matrix a(call.type, call.a, w);
  bool kept = a.address() == call.a_pointers[w];
  if (call.routine == FDET_GETRS) kept = kept && Matrix(call.type, call.b, w).address() == call.b_pointers[w];
  for (int i = 0; i < call.rows; i++) {
    if (call.routine != FDET_GETRF) kept = kept && call.pivots[w * call.rows + i] == i + 1 && a(i, i) != Wide(0);
    for (int j = 0; call.routine == FDET_GETRF && j < call.columns; j++) kept = kept && std::isfinite(size_of(a(i, j)));
  }
  return kept;
}

size_t scratch_for(const fdet_solver_call &call) { return size_t{24} * call.rows + size_t{8} * call.count; }

} // namespace

fdet_status fdet_port_solver_scratch(fdet_port * /*port*/, const fdet_solver_call *call, size_t *bytes) {
  *bytes = scratch_for(*call);
  return FDET_OK;
}

fdet_status fdet_port_solver(fdet_port *port, const fdet_solver_call *call) {
  const auto refuse = [&] {
    return port->host->fail(FDET_ERROR_DEVICE, "the solver's call breaks a promise of port.h");
  };
  if (call->scratch_bytes < scratch_for(*call) || std::min({call->count, call->rows, call->columns}) < 1)
    return refuse();
  std::memset(call->scratch, 0xff, call->scratch_bytes);
  for (int64_t w = 0; w < call->count; w++) {
    if (!is_as_promised(*call, w)) return refuse();
    const Matrix a(call->type, call->a, w);
    call->info[w] = INT32_MIN; // the schedule may not rely on it
    if (call->routine == FDET_GETRF)
      factor(*call, a, call->pivots + w * std::min(call->rows, call->columns));
    else if (call->routine == FDET_GETRS)
      solve(a, call->operation != 'N', call->rows, Matrix(call->type, call->b, w), call->sides);
    else
      invert(a, call->rows);
  }
  return FDET_OK;
}

fdet_status fdet_port_geam(fdet_port * /*port*/, const fdet_blas_sum *sum) {
  for (int64_t w = 0; w < sum->count; w++) {
    const auto term = [&](const fdet_blas_term &x, int64_t i, int64_t j) {
      const Wide value = Matrix(sum->type, x.matrix, w)(i, j), factor(x.factor[0], x.factor[1]);
      if (factor == Wide(0)) return factor;
      return fdet_is_complex(sum->type) ? factor * (x.conjugate ? std::conj(value) : value) : factor.real() * value;
    };
    for (int64_t j = 0; j < sum->columns; j++)
      for (int64_t i = 0; i < sum->rows; i++)
        Matrix(sum->type, sum->c, w).set(i, j, term(sum->a, i, j) + term(sum->b, i, j));
  }
  return FDET_OK;
}
