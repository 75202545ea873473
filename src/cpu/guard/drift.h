/* The estimate of how far a matrix times its inverse is from the identity. */
#ifndef FDET_CPU_DRIFT_H
#define FDET_CPU_DRIFT_H

#include "cpu/simd/copy.h"

/* The Euclidean norm, scaled so that no square overflows or underflows. */
static real norm_of(const scalar *row, int64_t width) {
  vector peak = splat(1 / range_of(SCALAR_TYPE) * 4), squares = splat(0);
  for (int64_t j = 0; j < width; j += SPAN) peak = larger(magnitudes(load(row + j)), peak);
  peak = largest(peak);
  const vector scale = splat(1) / peak;
  for (int64_t j = 0; j < width; j += SPAN)
    squares = plus_product(squares, load(row + j) * scale, load(row + j) * scale);
  return (real)(peak[0] * sqrt(total(squares)));
}

INLINE double distance(scalar a, real b) { return hypot(real_part(a) - b, imaginary_part(a)); }

/* The residual on a probe that is scaled like the rows, and on the diagonal. It takes four padded rows of scratch, and
 * four scalars. */
static double drift_of(const cpu_matrix *padded, const cpu_matrix *padded_dual, const cpu_worker *worker) {
  const int64_t n = padded->rows, width = whole_vectors(n);
  const row_set matrix = {padded->data, padded->row_stride, NULL, n};
  const row_set dual = {padded_dual->data, padded_dual->row_stride, NULL, n};
  scalar *row = worker->scratch, *probe = row + width, *norms = probe + width, *images = norms + width;
  for (int64_t i = 0; i < n; i++) {
    norms[i] = scalar_of(norm_of(row_in(&matrix, i), width), 0);
    probe[i] = scalar_of(real_part(norms[i]) * (real)fdet_probe_at(i), 0);
  }
  fill_row(row, width, ZERO);
  for (int64_t i = 0; i < n; i += 8)
    subtract_rows(row, probe + i, &(row_set){row_in(&dual, i), dual.ld, NULL, fdet_min(8, n - i)}, width);
  dots(images, &matrix, row, width);
  double worst = 0;
  for (int64_t i = 0; i < n; i++) {
    const double on_probe = distance(images[i], -real_part(probe[i])) / real_part(norms[i]);
    const double on_diagonal = distance(dot(row_in(&matrix, i), row_in(&dual, i), width), 1);
    if (isnan(on_probe + on_diagonal)) return NAN;
    worst = fmax(worst, fmax(on_probe, on_diagonal));
  }
  return worst;
}

#endif
