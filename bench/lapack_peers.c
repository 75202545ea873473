/* The CPU's peers, OpenBLAS and MKL, each on one thread. Both export the same names, so each is loaded on its own. */
#include "bench.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef const int *integer;
typedef const void *scalars;

/* Fortran's interface is the same for the four types, but for the first letter of each name. */
typedef struct routines {
  void (*getrf)(integer m, integer n, void *a, integer lda, int *pivots, int *info);
  void (*getri)(integer n, void *a, integer lda, const int *pivots, void *work, integer work_size, int *info);
  void (*getrs)(const char *op, integer n, integer columns, scalars a, integer lda, const int *pivots, void *b,
                integer ldb, int *info);
  void (*gemm)(const char *op_a, const char *op_b, integer m, integer n, integer k, scalars alpha, scalars a,
               integer lda, scalars b, integer ldb, scalars beta, void *c, integer ldc);
} routines;

typedef struct lapack {
  routines of_type[FDET_COMPLEX128 + 1];
  void (*dgemv)(const char *op, integer m, integer n, scalars alpha, scalars a, integer lda, scalars x, integer step_x,
                scalars beta, void *y, integer step_y);
  void (*dger)(integer m, integer n, scalars alpha, scalars x, integer step_x, scalars y, integer step_y, void *a,
               integer lda);
  double (*ddot)(integer n, scalars x, integer step_x, scalars y, integer step_y);
} lapack;

static const int unit_step = 1;
static const double double_one[2] = {1, 0}, zero[2] = {0, 0}, minus_one = -1;
static const float single_one[2] = {1, 0};

/* ---- Dense operations ---- */

static void *matrix_at(const dense_problem *problem, void *batch, int columns, int w) {
  return (char *)batch + (size_t)w * (size_t)problem->n * (size_t)columns * type_bytes(problem->type);
}

static int *pivots_at(const dense_problem *problem, int w) { return problem->pivots + (size_t)w * (size_t)problem->n; }

static void factor_one(const lapack *library, const dense_problem *problem, int w) {
  const int n = problem->n;
  library->of_type[problem->type].getrf(&n, &n, matrix_at(problem, problem->lu, n, w), &n, pivots_at(problem, w),
                                        problem->info + w);
}

static void solve_one(const lapack *library, const dense_problem *problem, int w) {
  const int n = problem->n, columns = problem->columns;
  library->of_type[problem->type].getrs("N", &n, &columns, matrix_at(problem, problem->lu, n, w), &n,
                                        pivots_at(problem, w), matrix_at(problem, problem->x, columns, w), &n,
                                        problem->info + w);
}

/* The inverse replaces the factors, which leaves `x` free as workspace: enough for any block size. */
static void invert_one(const lapack *library, const dense_problem *problem, int w) {
  const int n = problem->n, work_size = n * n;
  library->of_type[problem->type].getri(&n, matrix_at(problem, problem->lu, n, w), &n, pivots_at(problem, w),
                                        problem->x, &work_size, problem->info + w);
}

static bool getrf(const void *library, const dense_problem *problem) {
  for (int w = 0; w < problem->batch; w++) factor_one(library, problem, w);
  return true;
}

static bool getrs(const void *library, const dense_problem *problem) {
  for (int w = 0; w < problem->batch; w++) solve_one(library, problem, w);
  return true;
}

static bool getri(const void *library, const dense_problem *problem) {
  for (int w = 0; w < problem->batch; w++) invert_one(library, problem, w);
  return true;
}

static bool getrf_getri(const void *library, const dense_problem *problem) {
  for (int w = 0; w < problem->batch; w++) {
    factor_one(library, problem, w);
    invert_one(library, problem, w);
  }
  return true;
}

static bool gemm(const void *state, fdet_type type, int n, const void *a, const void *b, void *c) {
  const lapack *library = state;
  const void *one = is_single(type) ? (const void *)single_one : double_one;
  library->of_type[type].gemm("N", "N", &n, &n, &n, one, a, &n, b, &n, zero, c, &n);
  return true;
}

static const dense_method methods[] = {
    {.op = OP_INVERSE, .variant = "getrf+getri", .run = getrf_getri, .in_place = true},
    {.op = OP_GETRF, .variant = "getrf", .run = getrf},
    {.op = OP_GETRS, .variant = "getrs", .run = getrs},
    {.op = OP_GETRI, .variant = "getri", .run = getri, .in_place = true},
};

/* ---- Sweeps, in double: Sherman-Morrison, and the delayed update that cuda_sweep.cu describes ---- */

static void sherman_morrison(const lapack *blas, int n, const double *proposals, double *dual, double *scratch) {
  double *overlaps = scratch, *row = scratch + n;
  for (int i = 0; i < n; i++) {
    const double *values = proposals + (size_t)i * (size_t)n, *old_row = dual + (size_t)i * (size_t)n;
    const double reciprocal = 1 / blas->ddot(&n, values, &unit_step, old_row, &unit_step);
    blas->dgemv("T", &n, &n, &reciprocal, dual, &n, values, &unit_step, zero, overlaps, &unit_step);
    overlaps[i] -= reciprocal;
    memcpy(row, old_row, (size_t)n * sizeof *row);
    blas->dger(&n, &n, &minus_one, row, &unit_step, overlaps, &unit_step, dual, &n);
  }
}

typedef struct delayed {
  const lapack *blas;
  int n, delay, held;
  double *new_rows, *old_duals, *products, *core, *overlaps, *row;
} delayed;

/* Leaves -core * overlaps in the core's next column, which an accepted move needs. */
static double delayed_ratio(const delayed *update, const double *dual_row, const double *values) {
  const lapack *blas = update->blas;
  const int n = update->n, held = update->held;
  double *column = update->core + (size_t)held * (size_t)update->delay;
  memcpy(update->row, dual_row, (size_t)n * sizeof(double));
  if (held > 0) {
    blas->dgemv("T", &n, &held, double_one, update->new_rows, &n, dual_row, &unit_step, zero, update->overlaps,
                &unit_step);
    blas->dgemv("N", &held, &held, &minus_one, update->core, &update->delay, update->overlaps, &unit_step, zero, column,
                &unit_step);
    blas->dgemv("N", &n, &held, double_one, update->old_duals, &n, column, &unit_step, double_one, update->row,
                &unit_step);
  }
  return blas->ddot(&n, update->row, &unit_step, values, &unit_step);
}

static void delayed_accept(delayed *update, const double *dual_row, const double *values, double ratio) {
  const lapack *blas = update->blas;
  const int n = update->n, held = update->held++;
  const double reciprocal = 1 / ratio, negated = -reciprocal;
  double *column = update->core + (size_t)held * (size_t)update->delay, *row = update->core + held;
  memcpy(update->new_rows + (size_t)held * (size_t)n, values, (size_t)n * sizeof(double));
  memcpy(update->old_duals + (size_t)held * (size_t)n, dual_row, (size_t)n * sizeof(double));
  column[held] = reciprocal;
  if (held == 0) return;
  blas->dgemv("T", &n, &held, double_one, update->old_duals, &n, values, &unit_step, zero, update->overlaps,
              &unit_step);
  blas->dgemv("T", &held, &held, &negated, update->core, &update->delay, update->overlaps, &unit_step, zero, row,
              &update->delay);
  blas->dger(&held, &held, double_one, column, &unit_step, row, &update->delay, update->core, &update->delay);
  for (int k = 0; k < held; k++) column[k] *= reciprocal;
}

static void delayed_flush(delayed *update, double *dual, int first_row) {
  const routines *blas = &update->blas->of_type[FDET_FLOAT64];
  const int n = update->n, held = update->held, delay = update->delay;
  blas->gemm("T", "N", &held, &n, &n, double_one, update->new_rows, &n, dual, &n, zero, update->products, &delay);
  for (int k = 0; k < held; k++) update->products[(first_row + k) * delay + k] -= 1;
  blas->gemm("N", "N", &n, &held, &held, double_one, update->old_duals, &n, update->core, &delay, zero,
             update->new_rows, &n);
  blas->gemm("N", "N", &n, &n, &held, &minus_one, update->new_rows, &n, update->products, &delay, double_one, dual, &n);
  update->held = 0;
}

static void delayed_sweep(const lapack *blas, int n, int delay, const double *proposals, double *dual,
                          double *scratch) {
  const size_t block = (size_t)n * (size_t)delay;
  delayed update = {blas, n, delay, 0, scratch, scratch + block, scratch + 2 * block, .core = scratch + 3 * block};
  update.overlaps = update.core + (size_t)delay * (size_t)delay;
  update.row = update.overlaps + delay;
  for (int i = 0; i < n; i++) {
    const double *values = proposals + (size_t)i * (size_t)n, *dual_row = dual + (size_t)i * (size_t)n;
    delayed_accept(&update, dual_row, values, delayed_ratio(&update, dual_row, values));
    if (update.held == delay || i == n - 1) delayed_flush(&update, dual, i + 1 - update.held);
  }
}

static bool sweep_suits(const sweep_problem *problem, int delay) {
  if (problem->type != FDET_FLOAT64) return false;
  return delay == 1 ? problem->n <= 256 : delay >= 8 && delay >= problem->n / 32;
}

static bool sweep(const void *library, const sweep_problem *problem, int delay) {
  const size_t each = (size_t)problem->n * (size_t)problem->n;
  for (size_t w = 0; w < (size_t)problem->walkers; w++) {
    const double *proposals = (const double *)problem->proposals + w * each;
    double *dual = (double *)problem->dual + w * each;
    if (delay == 1) {
      sherman_morrison(library, problem->n, proposals, dual, problem->scratch);
    } else {
      delayed_sweep(library, problem->n, delay, proposals, dual, problem->scratch);
    }
  }
  return true;
}

/* ---- Loading ---- */

/* `function` is the address of a function pointer. */
static bool bind(void *handle, const char *prefix, const char *name, void *function) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
  void *address = dlsym(handle, symbol);
  memcpy(function, (const void *)&address, sizeof address);
  return address || fail("%s", dlerror());
}

static bool bind_all(void *handle, lapack *library) {
  static const char *const letters[] = {"", "s", "d", "c", "z"};
  for (int type = FDET_FLOAT32; type <= FDET_COMPLEX128; type++) {
    routines *typed = &library->of_type[type];
    if (!bind(handle, letters[type], "getrf_", (void *)&typed->getrf) ||
        !bind(handle, letters[type], "getri_", (void *)&typed->getri) ||
        !bind(handle, letters[type], "getrs_", (void *)&typed->getrs) ||
        !bind(handle, letters[type], "gemm_", (void *)&typed->gemm)) {
      return false;
    }
  }
  return bind(handle, "d", "gemv_", (void *)&library->dgemv) && bind(handle, "d", "ger_", (void *)&library->dger) &&
         bind(handle, "d", "dot_", (void *)&library->ddot);
}

/* A library that is missing is a failure only if it was asked for by its path. */
static void *load(const char *name, const char *path, const char *usual_file, lapack *state, peer *library) {
  void *handle = dlopen(path ? path : usual_file, RTLD_NOW | RTLD_LOCAL);
  if (!handle && path) fail("%s", dlerror());
  *library = (peer){name, "", state, methods, COUNT(methods), sweep_suits, sweep, gemm};
  return handle && bind_all(handle, state) ? handle : NULL;
}

bool open_openblas(const char *path, peer *library) {
  static lapack state;
  const char *(*configuration)(void) = NULL;
  void (*set_threads)(int) = NULL;
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  void *handle = load("OpenBLAS", path, "libopenblas.so.0", &state, library);
  if (!handle || !bind(handle, "openblas_", "get_config", (void *)&configuration) ||
      !bind(handle, "openblas_", "set_num_threads", (void *)&set_threads)) {
    return false;
  }
  set_threads(1);
  snprintf(library->version, sizeof library->version, "%s", configuration());
  if (getenv("OPENBLAS_CORETYPE")) printf("OPENBLAS_CORETYPE is set, which may keep OpenBLAS from its best kernels\n");
  return true;
}

bool open_mkl(const char *path, peer *library) {
  static lapack state;
  void (*version)(char *text, int bytes) = NULL;
  setenv("MKL_THREADING_LAYER", "SEQUENTIAL", 1);
  void *handle = load("MKL", path, "libmkl_rt.so", &state, library);
  if (!handle || !bind(handle, "MKL_", "Get_Version_String", (void *)&version)) return false;
  version(library->version, (int)sizeof library->version - 1);
  return true;
}
