/* fermidet_drift: how the error of an updated inverse develops over many sweeps of the electron gas, for docs/drift.md.
 *
 *     fermidet_drift [device] > bench/results/drift.csv
 *
 * The error is the largest entry of a * inverse - I, computed here in double, at the end of a sweep and before any
 * refresh. A line sums up every walker over a span of sweeps; the spans grow geometrically. */
#include "plane_waves.h"

#include <string.h>

enum { SHELL = 9, N = 123, WALKERS = 16, SWEEPS = 1000 };
static const double step_size = 1, span_growth = 1.5;

typedef struct policy {
  const char *precision, *refresh;
  fdet_type type;
  bool refreshes;   /* after each sweep */
  double tolerance; /* 0: every walker is inverted afresh */
} policy;

static const policy policies[] = {
    {"double", "never", FDET_FLOAT64, false, 0},      {"double", "over 1e-11", FDET_FLOAT64, true, 1e-11},
    {"double", "every sweep", FDET_FLOAT64, true, 0}, {"mixed", "never", FDET_FLOAT32, false, 0},
    {"mixed", "over 1e-3", FDET_FLOAT32, true, 1e-3}, {"mixed", "every sweep", FDET_FLOAT32, true, 0},
};

/* The whole struct is pinned. `stored` has the state's type. */
typedef struct chain {
  fdet_context *context;
  fdet_slater *slater;
  fdet_type type;
  waves occupied;
  double side;
  uint64_t random;
  double positions[WALKERS][N][3], trials[WALKERS][3];
  double matrices[WALKERS][N][N], inverses[WALKERS][N][N], stored[WALKERS][N][N], values[WALKERS][N];
  double ratios[WALKERS], stored_ratios[WALKERS], drifts[WALKERS];
  int32_t accepted[WALKERS];
  /* The span so far. */
  double errors[SWEEPS * WALKERS], estimates[SWEEPS * WALKERS];
  int samples, over_tolerance;
} chain;

static fdet_batch view(fdet_type type, const void *data, int rows, int columns) {
  return fdet_row_major(type, data, WALKERS, rows, columns);
}

static fdet_batch to_stored(chain *c, const void *data, int rows) {
  const fdet_batch from = view(FDET_FLOAT64, data, rows, N), stored = view(c->type, c->stored, rows, N);
  check(fdet_convert(c->context, 'N', &from, &stored));
  return stored;
}

static void to_double(const chain *c, const fdet_batch *stored, void *data) {
  const fdet_batch to = view(FDET_FLOAT64, data, (int)stored->rows, (int)stored->columns);
  check(fdet_convert(c->context, 'N', stored, &to));
  check(fdet_synchronize(c->context));
}

static void move(chain *c, int i) {
  for (int w = 0; w < WALKERS; w++) {
    for (int k = 0; k < 3; k++) c->trials[w][k] = c->positions[w][i][k] + step_size * gaussian(&c->random);
    orbitals_at(&c->occupied, c->side, c->trials[w], false, c->values[w]);
  }
  const fdet_index row = fdet_row(i);
  const fdet_batch values = to_stored(c, c->values, 1), ratios = view(c->type, c->stored_ratios, 1, 1);
  const fdet_mask accepted = {c->accepted, 32};
  check(fdet_slater_propose(c->slater, &row, &values, &ratios, NULL));
  to_double(c, &ratios, c->ratios);
  for (int w = 0; w < WALKERS; w++) {
    c->accepted[w] = c->ratios[w] * c->ratios[w] > uniform(&c->random);
    if (c->accepted[w]) memcpy(c->positions[w][i], c->trials[w], sizeof c->trials[w]);
  }
  check(fdet_slater_accept(c->slater, &accepted, NULL, 0));
}

static double residual(const chain *c, int w) {
  double worst = 0;
  for (int i = 0; i < N; i++) {
    double row[N] = {0};
    row[i] = -1;
    for (int k = 0; k < N; k++) {
      for (int j = 0; j < N; j++) row[j] += c->matrices[w][i][k] * c->inverses[w][k][j];
    }
    for (int j = 0; j < N; j++) worst = fmax(worst, isnan(row[j]) ? INFINITY : fabs(row[j]));
  }
  return worst;
}

static void measure(chain *c, const policy *rule) {
  const fdet_batch stored = view(c->type, c->stored, N, N);
  check(fdet_slater_drift(c->slater, c->drifts));
  check(fdet_slater_matrix(c->slater, &stored));
  to_double(c, &stored, c->matrices);
  check(fdet_slater_inverse(c->slater, &stored, 0));
  to_double(c, &stored, c->inverses);
  for (int w = 0; w < WALKERS; w++) {
    c->errors[c->samples] = residual(c, w);
    c->estimates[c->samples++] = isnan(c->drifts[w]) ? INFINITY : c->drifts[w];
    c->over_tolerance += rule->refreshes && !(c->drifts[w] <= rule->tolerance);
  }
}

static int ascending(const void *left, const void *right) {
  const double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static void end_span(chain *c, const policy *rule, int sweep) {
  qsort(c->errors, (size_t)c->samples, sizeof(double), ascending);
  qsort(c->estimates, (size_t)c->samples, sizeof(double), ascending);
  printf("%s,%s,%d,%.2e,%.2e,%.2e,%.4f\n", rule->precision, rule->refresh, sweep, c->errors[c->samples / 2],
         c->errors[c->samples - 1], c->estimates[c->samples / 2], (double)c->over_tolerance / c->samples);
  c->samples = c->over_tolerance = 0;
}

static void load(chain *c) {
  for (int w = 0; w < WALKERS; w++) {
    for (int i = 0; i < N; i++) orbitals_at(&c->occupied, c->side, c->positions[w][i], false, c->matrices[w][i]);
  }
  const fdet_batch matrices = to_stored(c, c->matrices, N);
  check(fdet_slater_load(c->slater, &matrices, NULL));
  check(fdet_synchronize(c->context));
}

/* Every policy starts from the same walkers, drawn from |det|^2, with a fresh inverse. */
static void start(chain *c, fdet_type type) {
  enum { WARM_UP_SWEEPS = 20 };
  c->random = 1;
  c->type = FDET_FLOAT64;
  for (int k = 0; k < WALKERS * N * 3; k++) c->positions[k / 3 / N][k / 3 % N][k % 3] = c->side * uniform(&c->random);
  check(fdet_slater_create(c->context, c->type, N, WALKERS, NULL, &c->slater));
  load(c);
  for (int k = 0; k < WARM_UP_SWEEPS * N; k++) move(c, k % N);
  fdet_slater_destroy(c->slater);
  c->type = type;
  check(fdet_slater_create(c->context, c->type, N, WALKERS, NULL, &c->slater));
  load(c);
}

static void follow(chain *c, const policy *rule) {
  start(c, rule->type);
  for (int sweep = 1, span_start = 1; sweep <= SWEEPS; sweep++) {
    for (int i = 0; i < N; i++) move(c, i);
    measure(c, rule);
    if (rule->refreshes) check(fdet_slater_refresh(c->slater, rule->tolerance, NULL));
    if (sweep + 1 < span_growth * span_start && sweep < SWEEPS) continue;
    end_span(c, rule, sweep);
    span_start = sweep + 1;
  }
  fdet_slater_destroy(c->slater);
}

int main(int argc, char **argv) {
  fdet_context *context = NULL;
  check(fdet_context_create(argc > 1 ? argv[1] : "cpu", NULL, &context));
  chain *c = pinned(context, 1, sizeof *c);
  c->samples = c->over_tolerance = 0;
  c->context = context;
  c->side = cbrt(8 * PI * N / 3);
  waves_up_to(SHELL, &c->occupied);
  printf("precision,refresh,sweep,median,worst,median_drift,refreshed\n");
  for (size_t k = 0; k < sizeof policies / sizeof *policies; k++) follow(c, &policies[k]);
  free_pinned(context, c);
  fdet_context_destroy(context);
  return EXIT_SUCCESS;
}
