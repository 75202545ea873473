/* Times fdet_slogpf and fdet_skew_invert beside fdet_slogdet and fdet_invert on the same matrices, and beside PFAPACK
 * if FERMIDET_PFAPACK names its C library. It checks that they agree.
 *
 * Usage: fermidet_pfaffians DEVICE TYPE[,TYPE...] [ORDER:COUNT...]. Times are in microseconds a matrix. */
#include <complex.h>
#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "fermidet/pfaffian.h"

typedef enum entrant { SLOGPF, SLOGDET, SKEW_INVERT, INVERT, PFAPACK_UPPER, PFAPACK_LOWER, ENTRANTS } entrant;

/* PFAPACK's skpf10 overwrites a column-major matrix, and gives a mantissa and a power of ten. */
typedef int pfapack_function(int n, void *a, void *result, const char *triangle, const char *method);

typedef struct race {
  fdet_context *context;
  pfapack_function *pfapack;
  fdet_batch a, inverse;
  char *original, *copy; /* on the host */
  size_t drawn;          /* matrices there. A larger batch repeats them. */
  size_t real_bytes, parts, matrix_bytes;
  double *logarithms;
  double complex peers_result[2];
} race;

static void require(bool condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "%s\n", what);
  exit(1);
}

static void ok(fdet_status status) { require(status == FDET_OK, fdet_last_error()); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double real_at(const race *r, const void *array, size_t at) {
  return r->real_bytes == 4 ? (double)((const float *)array)[at] : ((const double *)array)[at];
}

static void set_real(const race *r, size_t at, double value) {
  if (r->real_bytes == 4) {
    ((float *)r->original)[at] = (float)value;
  } else {
    ((double *)r->original)[at] = value;
  }
}

static void draw_matrices(const race *r) {
  const size_t n = (size_t)r->a.rows;
  uint64_t state = 1;
  for (size_t row = 0; row < r->drawn * n; row++) {
    const size_t i = row % n;
    for (size_t at = 0; at < i * r->parts; at++) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      const double value = (double)(state >> 11) * 0x1p-52 - 1;
      set_real(r, row * n * r->parts + at, value);
      set_real(r, ((row - i + at / r->parts) * n + i) * r->parts + at % r->parts, -value);
    }
  }
}

/* The seconds of one call on the batch. The copy that PFAPACK needs is not counted. */
static double time_once(race *r, entrant who) {
  const int calls = who >= PFAPACK_UPPER ? 1 : 3;
  if (who >= PFAPACK_UPPER) memcpy(r->copy, r->original, (size_t)r->a.count * r->matrix_bytes);
  const double start = now();
  for (int call = 0; call < calls; call++) {
    if (who == SLOGPF) ok(fdet_slogpf(r->context, &r->a, NULL, r->logarithms, NULL, 0));
    if (who == SLOGDET) ok(fdet_slogdet(r->context, &r->a, NULL, r->logarithms, NULL, 0));
    if (who == SKEW_INVERT) ok(fdet_skew_invert(r->context, &r->a, &r->inverse, NULL, r->logarithms, NULL, 0));
    if (who == INVERT) ok(fdet_invert(r->context, &r->a, &r->inverse, NULL, r->logarithms, NULL, 0));
  }
  for (int64_t w = r->a.count - 1; who >= PFAPACK_UPPER && w >= 0; w--)
    r->pfapack((int)r->a.rows, r->copy + (size_t)w * r->matrix_bytes, r->peers_result, who == PFAPACK_UPPER ? "U" : "L",
               "P");
  ok(fdet_synchronize(r->context));
  return (now() - start) / calls;
}

/* log |Pf| of matrix 0, from the entrant that ran last. */
static double first_logarithm(const race *r, entrant who) {
  if (who >= PFAPACK_UPPER) {
    const double imaginary = r->parts == 2 ? real_at(r, r->peers_result, 1) : 0;
    return log(hypot(real_at(r, r->peers_result, 0), imaginary)) + log(10) * real_at(r, r->peers_result, r->parts);
  }
  double logarithm = 0;
  ok(fdet_copy(r->context, &logarithm, r->logarithms, sizeof logarithm));
  ok(fdet_synchronize(r->context));
  return who == SLOGDET || who == INVERT ? logarithm / 2 : logarithm;
}

/* The entrants take turns, and each keeps its best time. */
static void run_race(race *r) {
  double best[ENTRANTS] = {0}, ours = 0;
  const double start = now();
  for (int round = 0; round < 3 || now() - start < 0.1; round++) {
    for (entrant who = 0; who < (r->pfapack ? ENTRANTS : PFAPACK_UPPER); who++) {
      const double time = 1e6 * time_once(r, who) / (double)r->a.count, logarithm = first_logarithm(r, who);
      if (round == 0 || time < best[who]) best[who] = time;
      if (who == SLOGPF) ours = logarithm;
      const double allowed = (double)r->a.rows * (r->real_bytes == 4 ? 1e-3 : 1e-10);
      require(fabs(logarithm - ours) < allowed, "the entrants disagree");
    }
  }
  printf("| %lld | %lld | %.3g | %.2f | %.3g | %.2f |", (long long)r->a.rows, (long long)r->a.count, best[SLOGPF],
         best[SLOGDET] / best[SLOGPF], best[SKEW_INVERT], best[INVERT] / best[SKEW_INVERT]);
  if (r->pfapack) printf(" %.2f |", fmin(best[PFAPACK_UPPER], best[PFAPACK_LOWER]) / best[SLOGPF]);
  printf("\n");
  fflush(stdout);
}

static void race_shape(race r, fdet_type type, const char *shape) {
  char *end = NULL;
  const int64_t n = strtoll(shape, &end, 10), count = *end == ':' ? strtoll(end + 1, &end, 10) : 0;
  require(!*end && n > 0 && n % 2 == 0 && n <= FDET_MAX_ORDER && count > 0 && count <= FDET_MAX_COUNT / n,
          "a shape is an even order and a count, as in 64:100");
  r.real_bytes = type == FDET_FLOAT32 || type == FDET_COMPLEX64 ? 4 : 8;
  r.parts = type >= FDET_COMPLEX64 ? 2 : 1;
  r.matrix_bytes = (size_t)(n * n) * r.parts * r.real_bytes;
  r.a = r.inverse = fdet_row_major(type, NULL, count, n, n);
  const size_t most = r.pfapack ? (size_t)count : ((size_t)32 << 20) / r.matrix_bytes + 1;
  r.drawn = most < (size_t)count ? most : (size_t)count;
  r.original = calloc(r.drawn, r.matrix_bytes);
  r.copy = calloc(r.drawn, r.matrix_bytes);
  require(r.original && r.copy, "out of memory");
  draw_matrices(&r);
  void *arrays[3];
  for (int i = 0; i < 3; i++)
    ok(fdet_allocate(r.context, FDET_MEMORY_DEVICE, (size_t)count * (i < 2 ? r.matrix_bytes : 8), arrays + i));
  r.a.data = arrays[0];
  r.inverse.data = arrays[1];
  r.logarithms = arrays[2];
  for (size_t w = 0; w < (size_t)count; w += r.drawn) {
    const size_t copied = w + r.drawn < (size_t)count ? r.drawn : (size_t)count - w;
    ok(fdet_copy(r.context, (char *)r.a.data + w * r.matrix_bytes, r.original, copied * r.matrix_bytes));
  }
  run_race(&r);
  for (int i = 0; i < 3; i++) ok(fdet_free(r.context, FDET_MEMORY_DEVICE, arrays[i]));
  free(r.original);
  free(r.copy);
}

int main(int count, char **arguments) {
  static const char *const types[] = {"float32", "float64", "complex64", "complex128"};
  static const char *const symbols[] = {"skpf10_s", "skpf10_d", "skpf10_c", "skpf10_z"};
  static const char *const on_cpu[] = {"4:1024", "8:256", "16:64",  "32:16",  "64:4", "128:1",
                                       "256:1",  "512:1", "1024:1", "2048:1", NULL};
  static const char *const on_gpu[] = {"4:262144", "8:262144", "16:65536", "32:16384", "64:4096", "128:2048",
                                       "256:512",  "512:128",  "1024:32",  "2048:8",   NULL};
  require(count >= 3, "usage: fermidet_pfaffians DEVICE TYPE[,TYPE...] [ORDER:COUNT...]");
  race r = {0};
  ok(fdet_context_create(arguments[1], &(fdet_context_options){.size = sizeof(fdet_context_options), .threads = 1},
                         &r.context));
  const char *description = fdet_context_description(r.context), *path = getenv("FERMIDET_PFAPACK");
  void *library = path ? dlopen(path, RTLD_NOW) : NULL;
  require(library || !path, "FERMIDET_PFAPACK names no library that can be loaded");
  const char *const *shapes = strncmp(description, "cpu", 3) == 0 ? on_cpu : on_gpu;
  if (count > 3) shapes = (const char *const *)arguments + 3;
  int raced = 0;
  for (int i = 0; i < 4; i++) {
    if (!strstr(arguments[2], types[i])) continue;
    if (library) *(void **)&r.pfapack = dlsym(library, symbols[i]);
    printf("\n%s, %s\n\n| n | batch | slogpf | slogdet over it | skew_invert | invert over it |%s\n", types[i],
           description, r.pfapack ? " PFAPACK over slogpf |" : "");
    for (const char *const *shape = shapes; *shape; shape++) race_shape(r, (fdet_type)(FDET_FLOAT32 + i), *shape);
    raced++;
  }
  require(raced, "a type is float32, float64, complex64 or complex128");
  fdet_context_destroy(r.context);
  return 0;
}
