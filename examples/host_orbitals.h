/* A sweep of one large walker whose orbitals and decisions stay on the host, while its inverse lives on the device.
 * The two meet once for each block of rows, not once for each move. */
#ifndef HOST_ORBITALS_H
#define HOST_ORBITALS_H

#include <fermidet.h>
#include <stdbool.h>

typedef struct host_walker {
  fdet_context *context;
  fdet_slater *slater; /* one walker, in double */
  int64_t n, block;
  double *duals, *values; /* block x n each, pinned */
  int32_t *rows;          /* `block` entries, pinned */
  void *model;
  void (*propose)(void *model, int64_t row, double *values); /* moves a particle, and evaluates the orbitals there */
  bool (*decide)(void *model, int64_t row, double ratio);
} host_walker;

static inline double host_dot(const double *x, const double *y, int64_t n) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t j = 0; j < n; j++) sum += x[j] * y[j];
  return sum;
}

/* Moves `count` particles against their fetched rows of the inverse. Returns how many were accepted. */
static inline int64_t host_moves(const host_walker *walker, int64_t first, int64_t count) {
  const int64_t n = walker->n;
  int64_t accepted = 0;
  for (int64_t k = 0; k < count; k++) {
    const double *dual = walker->duals + k * n;
    double *values = walker->values + accepted * n;
    walker->propose(walker->model, first + k, values);
    const double ratio = host_dot(dual, values, n);
    if (!walker->decide(walker->model, first + k, ratio)) continue;
    walker->rows[accepted++] = (int32_t)(first + k);
    /* Sherman-Morrison, on the fetched rows that are still to come. */
    for (double *later = walker->duals + (k + 1) * n; later < walker->duals + count * n; later += n) {
      const double factor = host_dot(later, values, n) / ratio;
      for (int64_t j = 0; j < n; j++) later[j] -= factor * dual[j];
    }
  }
  return accepted;
}

static inline fdet_status host_sweep(const host_walker *walker) {
  fdet_status status = FDET_OK;
  for (int64_t first = 0; first < walker->n && !status; first += walker->block) {
    const int64_t count = walker->n - first < walker->block ? walker->n - first : walker->block;
    const fdet_batch duals = fdet_row_major(FDET_FLOAT64, walker->duals, 1, count, walker->n);
    status = fdet_slater_inverse_rows(walker->slater, first, &duals);
    if (!status) status = fdet_synchronize(walker->context);
    const int64_t accepted = status ? 0 : host_moves(walker, first, count);
    if (accepted == 0) continue;
    const fdet_index rows = fdet_list(walker->rows, 32, accepted);
    const fdet_batch values = fdet_row_major(FDET_FLOAT64, walker->values, 1, accepted, walker->n);
    status = fdet_slater_propose_rows(walker->slater, &rows, &values, NULL);
    if (!status) status = fdet_slater_accept(walker->slater, NULL, NULL, 0);
  }
  return status ? status : fdet_slater_flush(walker->slater);
}

#endif
