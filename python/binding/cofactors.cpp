// Gauss-Jordan elimination with complete pivoting stops one step short, before the one pivot that may be zero in a
// matrix with nonzero cofactors. Up to permutations, it has then turned
//
//     | M  c |          |  M^-1     M^-1 c |
//     | r  z |   into   | -r M^-1   s      |,   where s = z - r M^-1 c,
//
// and the adjugate is det(M) (s M^-1 + x y), with the column x = (-M^-1 c, 1) and the row y = (-r M^-1, 1). Nothing is
// divided by s. It computes in long double, whose range holds an inverse that overflows the matrix's own type.
#include "cofactors.hpp"

#include <numeric>

#include "on_host.hpp"

namespace binding {
namespace {

template <class Wide> class Elimination {
public:
  template <class Scalar>
  Elimination(const Scalar *a, size_t order) : n(order), entries(a, a + n * n), rows(n), columns(n) {
    std::iota(rows.begin(), rows.end(), 0);
    std::iota(columns.begin(), columns.end(), 0);
    for (size_t k = 0; k + 1 < n && has_cofactors; k++) {
      bring_largest_to(k);
      has_cofactors = size_of(at(k, k)) > 0;
      if (has_cofactors) eliminate(k);
    }
  }

  template <class Scalar> void write_cofactors(Scalar *cofactors) {
    std::fill_n(cofactors, n * n, Scalar(0));
    if (!has_cofactors) return;
    const size_t last = n - 1;
    const Wide minor = phase * std::exp(logarithm);
    for (size_t i = 0; i < n; i++) {
      const Wide x = i == last ? Wide(1) : -at(i, last);
      for (size_t j = 0; j < n; j++) {
        Wide entry = j == last ? x : x * at(last, j);
        if (i != last && j != last) entry += at(last, last) * at(i, j);
        cofactors[rows[j] * n + columns[i]] = static_cast<Scalar>(minor * entry);
      }
    }
  }

private:
  Wide &at(size_t i, size_t j) { return entries[i * n + j]; }

  void bring_largest_to(size_t k) {
    size_t row = k, column = k;
    long double largest = 0;
    for (size_t i = k; i < n; i++) {
      for (size_t j = k; j < n; j++) {
        if (size_of(at(i, j)) <= largest) continue;
        largest = size_of(at(i, j));
        row = i;
        column = j;
      }
    }
    for (size_t j = 0; j < n; j++) std::swap(at(k, j), at(row, j));
    for (size_t i = 0; i < n; i++) std::swap(at(i, k), at(i, column));
    std::swap(rows[k], rows[row]);
    std::swap(columns[k], columns[column]);
    if ((row == k) != (column == k)) phase = -phase;
  }

  void eliminate(size_t k) {
    const Wide pivot = at(k, k);
    phase *= pivot / std::abs(pivot);
    logarithm += std::log(std::abs(pivot));
    at(k, k) = 1;
    for (size_t j = 0; j < n; j++) at(k, j) /= pivot;
    for (size_t i = 0; i < n; i++) {
      if (i == k) continue;
      const Wide factor = at(i, k);
      at(i, k) = 0;
      for (size_t j = 0; j < n; j++) at(i, j) -= factor * at(k, j);
    }
  }

  size_t n;
  std::vector<Wide> entries;
  std::vector<size_t> rows, columns;
  // det(M), with the signs of the permutations.
  Wide phase = 1;
  long double logarithm = 0;
  bool has_cofactors = true;
};

} // namespace

void fill_in_cofactors(fdet_context *context, const fdet_batch &a, const fdet_batch &dual, const int32_t *info) {
  fill_in_by<Elimination>(context, a, dual, info);
}

} // namespace binding
