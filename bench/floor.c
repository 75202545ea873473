/* The floor under a time, from the rates of a large copy and of the peers' large matrix products, each measured once.
 */
#include "bench.h"

typedef struct ceiling {
  const machine *host;
  fdet_batch a, b, c;
  checker check;
} ceiling;

static bool restore(const entrant *self) {
  const ceiling *test = self->problem;
  return run_job(test->host, (job){.kind = JOB_IDENTITY, .a = test->c});
}

static bool run_product(const entrant *self) {
  const ceiling *test = self->problem;
  return self->library->gemm(self->library->state, test->a.type, (int)test->a.rows, test->a.data, test->b.data,
                             test->c.data);
}

static double check_product(const entrant *self) {
  const ceiling *test = self->problem;
  return solve_residual(&test->check, test->a, test->b, test->c);
}

static bool run_copy(const entrant *self) {
  const ceiling *test = self->problem;
  return copy_bytes(test->host, test->c.data, test->a.data, batch_bytes(&test->a));
}

static double check_copy(const entrant *self) {
  const ceiling *test = self->problem;
  fdet_batch nothing = test->b;
  nothing.columns = 0;
  return sum_residual(&test->check, test->a, nothing, test->c);
}

static void race_ceilings(machine *host, ceiling *test, shape size) {
  race contest = {.host = host, .type = test->a.type, .size = size, .is_thorough = host->on_cpu};
  const entrant *copy = race_enter(
      &contest, (entrant){.restore = restore, .run = run_copy, .check = check_copy, .problem = test}, "copy", "");
  for (const peer *library = host->peers; library < host->peers + host->peer_count; library++) {
    const entrant product = {
        .restore = restore, .run = run_product, .check = check_product, .problem = test, .library = library};
    if (library->gemm) race_enter(&contest, product, library->name, "gemm");
  }
  race_run(&contest);
  double product_seconds = NAN;
  for (int i = 1; i < contest.count; i++) product_seconds = fmin(product_seconds, contest.entrants[i].seconds);
  host->copy_rate = fmax(host->copy_rate, 2 * (double)batch_bytes(&test->a) / copy->seconds);
  host->gemm_rates[test->a.type] = (is_complex(test->a.type) ? 8 : 2) * pow(size.n, 3) / product_seconds;
  printf("%s matrix product %.4g GFLOP/s, copy %.4g GB/s\n", type_name(test->a.type),
         1e-9 * host->gemm_rates[test->a.type], 1e-9 * host->copy_rate);
}

static void measure_ceilings(machine *host, fdet_type type) {
  const shape size = {host->on_cpu ? 768 : 8192, 1};
  const fdet_batch view = fdet_column_major(type, NULL, 1, size.n, size.n);
  arena memory = {.host = host};
  ceiling test = {.host = host, .a = view, .b = view, .c = view, .check = checker_make(&memory, size)};
  test.a.data = arena_take(&memory, batch_bytes(&view));
  test.b.data = arena_take(&memory, batch_bytes(&view));
  test.c.data = arena_take(&memory, batch_bytes(&view));
  host->gemm_rates[type] = NAN;
  if (!memory.failed && run_job(host, (job){.kind = JOB_RANDOM, .a = test.a, .seed = 1}) &&
      run_job(host, (job){.kind = JOB_RANDOM, .a = test.b, .seed = 2})) {
    race_ceilings(host, &test, size);
  }
  arena_free(&memory);
}

double floor_seconds(machine *host, fdet_type type, double bytes, double operations) {
  if (host->peer_count == 0 || host->options.no_peers) return 0;
  if (host->gemm_rates[type] == 0) measure_ceilings(host, type);
  const double arithmetic = (is_complex(type) ? 4 : 1) * operations / host->gemm_rates[type];
  /* The CPU's problems sit in its cache, which the rate of a large copy says nothing about. */
  return fmax(arithmetic, host->on_cpu ? 0 : bytes / host->copy_rate);
}
