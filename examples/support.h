/* What every example needs and the library leaves to its caller: stopping on an error, and random numbers. */
#ifndef EXAMPLES_SUPPORT_H
#define EXAMPLES_SUPPORT_H

#include <fermidet.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define PI 3.14159265358979323846

/* The exit status where the device is absent, which test runners take for "skipped". */
enum { EXIT_UNAVAILABLE = 77 };

static inline void check(fdet_status status) {
  if (status == FDET_OK) return;
  fprintf(stderr, "fermidet: %s\n", fdet_last_error());
  exit(status == FDET_ERROR_UNAVAILABLE ? EXIT_UNAVAILABLE : EXIT_FAILURE);
}

/* Memory that the host and every device can use. Synchronize before the host touches what a queued call uses. */
static inline void *pinned(fdet_context *context, int64_t count, size_t bytes_each) {
  void *pointer = NULL;
  check(fdet_allocate(context, FDET_MEMORY_PINNED, (size_t)count * bytes_each, &pointer));
  return pointer;
}

static inline void free_pinned(fdet_context *context, void *pointer) {
  check(fdet_free(context, FDET_MEMORY_PINNED, pointer));
}

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif

/* Uniform in (0, 1), by SplitMix64. Any number is a good first state. */
static inline HOST_AND_DEVICE double uniform(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
  return ((double)((bits ^ (bits >> 31)) >> 12) + 0.5) * 0x1p-52;
}

static inline HOST_AND_DEVICE double gaussian(uint64_t *state) {
  const double radius = sqrt(-2 * log(uniform(state)));
  return radius * cos(2 * PI * uniform(state));
}

/* Independent samples of one quantity. Welford's sums keep a tiny variance accurate. */
typedef struct average {
  double count, mean, squares;
} average;

static inline void average_add(average *samples, double value) {
  const double step = value - samples->mean;
  samples->mean += step / ++samples->count;
  samples->squares += step * (value - samples->mean);
}

static inline double average_error(const average *samples) {
  return sqrt(samples->squares / (samples->count * (samples->count - 1)));
}

/* The real plane waves on a ring of length 2 pi are 1, sin x, cos x, sin 2x, and so on. This is the derivative of that
 * order of wave number j of them. */
static inline HOST_AND_DEVICE double ring_orbital(int64_t j, double x, int derivative) {
  const int64_t k = (j + 1) / 2;
  double factor = 1;
  for (int order = 0; order < derivative; order++) factor *= (double)k;
  return factor * cos((double)k * x + (double)(derivative - j % 2) * PI / 2);
}

#endif
