// The inversion of src/pfaffian.h, with complete pivoting, stops one step short: before the one pivot s that may be
// zero in a matrix with nonzero cofactors. With r and c the rows that are left, and M the matrix without them, it then
// holds M^-1, and M^-1 times columns r and c. Those give the vectors x and y that are null but for s, and the cofactors
// are Pf(M) (x y^T - y x^T - s M^-1), up to the sign of the pairing. Nothing is divided by s.
#include "../cofactors.hpp"
#include "../on_host.hpp"

namespace binding {
namespace {

template <class Wide> class SkewElimination {
public:
  template <class Scalar> SkewElimination(const Scalar *a, size_t order) : n(order), entries(n * n), is_open(n, true) {
    for (size_t i = 0; i < n; i++)
      for (size_t j = 0; j < n; j++) at(i, j) = (Wide(a[i * n + j]) - Wide(a[j * n + i])) / Wide(2);
    has_cofactors = n % 2 == 0;
    for (size_t open = n; has_cofactors; open -= 2) {
      close_largest();
      if (open == 2) break;
      has_cofactors = size_of(at(r, c)) > 0;
      if (has_cofactors) eliminate();
    }
  }

  template <class Scalar> void write_cofactors(Scalar *cofactors) {
    std::fill_n(cofactors, n * n, Scalar(0));
    if (!has_cofactors) return;
    const Wide minor = phase * std::exp(logarithm);
    const auto null = [&](size_t i, size_t own) { return is_last(i) ? Wide(i == own) : -at(i, own); };
    for (size_t i = 0; i < n; i++) {
      for (size_t j = 0; j < i; j++) {
        Wide entry = null(i, r) * null(j, c) - null(i, c) * null(j, r);
        if (!is_last(i) && !is_last(j)) entry -= at(r, c) * at(i, j);
        cofactors[i * n + j] = static_cast<Scalar>(minor * entry);
        cofactors[j * n + i] = -cofactors[i * n + j];
      }
    }
  }

private:
  Wide &at(size_t i, size_t j) { return entries[i * n + j]; }
  bool is_last(size_t i) const { return i == r || i == c; }

  // Sets r < c.
  void close_largest() {
    long double largest = -1;
    for (size_t i = 0; i < n; i++) {
      for (size_t j = i + 1; is_open[i] && j < n; j++) {
        if (!is_open[j] || size_of(at(i, j)) <= largest) continue;
        largest = size_of(at(i, j));
        r = i;
        c = j;
      }
    }
    is_open[r] = is_open[c] = false;
    for (size_t i = r; i < c; i++)
      if (is_open[i]) phase = -phase;
  }

  void eliminate() {
    const Wide pivot = at(r, c);
    phase *= pivot / std::abs(pivot);
    logarithm += std::log(std::abs(pivot));
    std::vector<Wide> u(n), v(n);
    for (size_t i = 0; i < n; i++) {
      u[i] = (is_last(i) ? Wide(i == r) : at(r, i)) / pivot;
      v[i] = is_last(i) ? Wide(i == c) : at(c, i);
    }
    for (size_t i = 0; i < n; i++) {
      for (size_t j = 0; j < i; j++) {
        at(i, j) = (is_last(i) || is_last(j) ? Wide(0) : at(i, j)) + v[i] * u[j] - u[i] * v[j];
        at(j, i) = -at(i, j);
      }
    }
  }

  size_t n, r = 0, c = 0;
  std::vector<Wide> entries;
  std::vector<bool> is_open;
  // Pf(M), with the sign of the pairing.
  Wide phase = 1;
  long double logarithm = 0;
  bool has_cofactors;
};

} // namespace

void fill_in_skew_cofactors(fdet_context *context, const fdet_batch &a, const fdet_batch &dual, const int32_t *info) {
  fill_in_by<SkewElimination>(context, a, dual, info);
}

} // namespace binding
