/* What all operations promise of memory, and of the bits of their results. */
#include "../harness/device.h"
#include "../harness/workload.h"
#include "suite.h"

static void check_neighbours(test *t, workload_setting setting) {
  results plain = run_all(t, setting);
  check_results(t, run_all(t, setting), plain, 0);
  setting.odd_neighbours = true;
  results odd = run_all(t, setting);
  check_equal(t, "outputs beside odd neighbours", slice(odd.outputs, WATCHED), slice(plain.outputs, WATCHED));
  check_equal(t, "the state beside odd neighbours", slice(odd.state, WATCHED), slice(plain.state, WATCHED));
}
static void bits_whatever_the_neighbours(test *t) { for_each_workload(t, check_neighbours); }

/* Threads share out a large batch, and work together on one large matrix. */
static void bits_whatever_the_threads(test *t) {
  static const int64_t sizes[][2] = {{37, 13}, {6, 1001}, {270, 1}};
  for (int64_t k = 0; k < (t->light ? 1 : LENGTH(sizes)); k++) {
    scope each = scope_begin(t);
    describe(t, "n %ld, count %ld", sizes[k][0], sizes[k][1]);
    const workload_setting setting = {sizes[k][0], sizes[k][1], random_bits(t), true, false};
    use_fresh_context(t, (fdet_context_options){.threads = 1});
    results alone = run_all(t, setting);
    use_fresh_context(t, (fdet_context_options){.threads = 3});
    check_results(t, run_all(t, setting), alone, 0);
    scope_end(t, each);
  }
}

static void check_chunks(test *t, workload_setting setting) {
  results whole = run_all(t, setting);
  const size_t matrix_bytes = (size_t)(setting.n * setting.n * element_bytes(t->type));
  const size_t limits[] = {setting.n <= 20 ? 1 : matrix_bytes / 2, 5 * matrix_bytes};
  for (int64_t k = 0; k < LENGTH(limits); k++) {
    scope each = scope_begin(t);
    describe(t, "n %ld, count %ld, a limit of %zu bytes", setting.n, setting.count, limits[k]);
    use_fresh_context(t, (fdet_context_options){.workspace_limit = limits[k]});
    check_results(t, run_all(t, setting), whole, 4 * tolerance(t, setting.n));
    scope_end(t, each);
  }
}
static void chunks(test *t) { for_each_workload(t, check_chunks); }

static size_t bytes_after(test *t, workload_setting setting, size_t limit) {
  scope local = scope_begin(t);
  use_fresh_context(t, (fdet_context_options){.workspace_limit = limit});
  run_operations(new_workload(t, setting), INVERT, ACCEPT);
  size_t bytes = fdet_context_bytes(t->context);
  CHECK(t, bytes == t->pool->bytes, "the context counts %zu bytes, and its pool %zu", bytes, t->pool->bytes);
  scope_end(t, local);
  return bytes;
}

static void check_workspace_limit(test *t, int64_t n) {
  describe(t, "n %ld", n);
  const size_t limit = (size_t)(3 * n * n * element_bytes(t->type));
  size_t for_one = bytes_after(t, (workload_setting){.n = n, .count = 1}, 1);
  size_t for_many = bytes_after(t, (workload_setting){.n = n, .count = 16}, limit);
  CHECK(t, for_many <= for_one + limit, "%zu bytes under a limit of %zu; one matrix takes %zu", for_many, limit,
        for_one);
}

static void workspace_limit(test *t) {
  check_workspace_limit(t, 8);
  check_workspace_limit(t, 20);
  if (!t->light) check_workspace_limit(t, 140);
}

/* 2 n^2 + 6 n delay + 2 delay^2 scalars a walker, with n padded, and O(n) more bytes. */
static void memory_of_a_state(test *t) {
  static const int64_t settings[][2] = {{16, 16}, {27, 1}, {48, 0}, {64, 8}, {100, 32}, {128, 128}};
  for (int64_t k = 0; k < (t->light ? 2 : LENGTH(settings)); k++) {
    int64_t n = settings[k][0], padded = (n + 15) / 16 * 16, bytes[2], delay = 0;
    for (int64_t more = 0; more < 2; more++) {
      scope each = scope_begin(t);
      use_fresh_context(t, (fdet_context_options){.workspace_limit = 1, .threads = 1});
      twin *s = new_twin(t, n, 1 + 4 * more, (fdet_slater_options){.delay = settings[k][1]});
      delay = s->delay;
      step_moves(s, ANY_ROW, 3);
      OK(t, fdet_slater_refresh(s->slater, 0, NULL));
      bytes[more] = (int64_t)fdet_context_bytes(t->context);
      scope_end(t, each);
    }
    int64_t scalars = 2 * padded * padded + 6 * padded * delay + 2 * delay * delay;
    int64_t bound = scalars * element_bytes(t->type) + 32 * padded + 256, each = (bytes[1] - bytes[0]) / 4;
    CHECK(t, each >= 2 * n * n * element_bytes(t->type) && each <= bound,
          "at n %ld and delay %ld, a walker takes %ld bytes; the bound is %ld", n, delay, each, bound);
  }
}

static void check_warm(test *t, workload_setting setting) {
  use_fresh_context(t, (fdet_context_options){0});
  workload *w = new_workload(t, setting);
  run_operations(w, INVERT, PACK);
  propose_again(w);
  for (operation op = INVERT; op < PACK; op++) {
    int64_t requests = t->pool->requests;
    run_operations(w, op, op + 1);
    CHECK(t, t->pool->requests == requests, "operation %d allocated when warm", op);
  }
}
static void warm_calls(test *t) { for_each_workload(t, check_warm); }

/* The first move must make room for the flush that a later one brings. */
static void warm_moves(test *t) {
  const int64_t n = t->light ? 20 : 150;
  use_fresh_context(t, (fdet_context_options){0});
  fdet_slater *slater = new_slater(t, n, 3, (fdet_slater_options){.delay = 8});
  const fdet_batch *values = put(t, random_matrices(t, 3, 1, n), ROW_MAJOR);
  int64_t requests = 0;
  for (int64_t i = 0; i < 20; i++) {
    const fdet_index row = fdet_row(i);
    OK(t, fdet_slater_update(slater, &row, values, NULL, NULL, NULL, 0));
    if (i == 0) requests = t->pool->requests;
  }
  EXPECT(t, t->pool->requests == requests);
}

static void growth_within_capacity(test *t) {
  use_fresh_context(t, (fdet_context_options){0});
  twin *s = new_twin(t, 9, 40, (fdet_slater_options){.capacity = 81});
  step_gather(s, 40);
  int64_t requests = t->pool->requests;
  step_gather(s, 81);
  step_gather(s, 2);
  step_gather(s, 80);
  EXPECT(t, t->pool->requests == requests);
  check_twin(s);
}

/* Fails each allocation of the call in turn. Memory that a failed call keeps is not asked for again, so the count then
 * starts afresh. In the end the call must do just what it does undisturbed. */
static int64_t fail_each_allocation(test *t, workload *w, operation op) {
  matrices before = workload_outputs(w);
  for (int64_t failures = 0, request = 1;; failures++) {
    size_t held = t->pool->bytes;
    t->pool->failing_request = t->pool->requests + request;
    fdet_status status = run_operation(w, op);
    bool injected = t->pool->requests >= t->pool->failing_request;
    t->pool->failing_request = 0;
    if (!injected || status == FDET_OK) {
      OK(t, status);
      return failures;
    }
    REFUSED(t, FDET_ERROR_MEMORY, "allocate", status);
    check_equal(t, "outputs after a failure", workload_outputs(w), before);
    CHECK(t, failures < 100, "the call never succeeds");
    request = t->pool->bytes == held ? request + 1 : 1;
  }
}

static void check_failures(test *t, int64_t n, operation first, operation end) {
  int64_t failures = 0;
  for (operation op = first; op < end; op++) {
    scope each = scope_begin(t);
    describe(t, "n %ld, operation %d", n, op);
    const workload_setting setting = {n, 2, random_bits(t), op >= ACCEPT, false};
    workload *undisturbed = new_workload(t, setting);
    run_operations(undisturbed, op, op + 1);
    results want = results_of(undisturbed);
    use_fresh_context(t, (fdet_context_options){0});
    workload *w = new_workload(t, setting);
    failures += fail_each_allocation(t, w, op);
    check_results(t, results_of(w), want, 0);
    scope_end(t, each);
  }
  if (end == OPERATIONS) EXPECT(t, failures > 0);
}

/* Single and double precision take different paths, as do small and large matrices. */
static int64_t order_for_failures(const test *t) { return is_single(t->type) && !t->light ? 130 : 9; }
static void failed_allocations(test *t) { check_failures(t, order_for_failures(t), INVERT, ACCEPT); }
static void failed_allocations_of_states(test *t) { check_failures(t, order_for_failures(t), ACCEPT, OPERATIONS); }

static void failed_creations(test *t) {
  pool p = {.device = t->device};
  const fdet_context_options options = pooled_options(&p, (fdet_context_options){.provider = t->provider});
  fdet_context *context = NULL;
  for (p.failing_request = 1; !context; p.failing_request++) {
    p.requests = 0;
    fdet_status status = fdet_context_create(t->device->name, &options, &context);
    if (!context) REFUSED(t, FDET_ERROR_MEMORY, "allocate", status);
    EXPECT(t, context ? p.requests < p.failing_request : p.bytes == 0);
  }
  fdet_slater *slater = NULL;
  for (int64_t request = 1; !slater; request++) {
    p.failing_request = p.requests + request;
    fdet_status status = fdet_slater_create(context, t->type, 40, 3, NULL, &slater);
    if (!slater) REFUSED(t, FDET_ERROR_MEMORY, "allocate", status);
  }
  fdet_slater_destroy(slater);
  fdet_context_destroy(context);
  EXPECT(t, p.bytes == 0 && p.bad_releases == 0);
}

/* A new workload has a live proposal. False once the operation needs fewer allocations than `request`. */
static bool check_proposal_outlives(test *t, workload_setting setting, operation op, int64_t request, results want) {
  scope local = scope_begin(t);
  describe(t, "operation %d, allocation %ld", op, request);
  use_fresh_context(t, (fdet_context_options){0});
  workload *w = new_workload(t, setting);
  t->pool->failing_request = t->pool->requests + request;
  const fdet_status status = run_operation(w, op);
  t->pool->failing_request = 0;
  if (status) {
    REFUSED(t, FDET_ERROR_MEMORY, "allocate", status);
    OK(t, run_operation(w, ACCEPT));
    check_results(t, results_of(w), want, 0);
  }
  scope_end(t, local);
  return status != FDET_OK;
}

static void proposal_outlives_failed_allocations(test *t) {
  const workload_setting setting = {9, 3, random_bits(t), true, false};
  workload *undisturbed = new_workload(t, setting);
  run_operations(undisturbed, ACCEPT, UPDATE);
  const results want = results_of(undisturbed);
  int64_t failures = 0;
  for (operation op = UPDATE; op < OPERATIONS; op++)
    for (int64_t request = 1; check_proposal_outlives(t, setting, op, request, want); request++) failures++;
  EXPECT(t, failures > 0);
}

/* The proposal negates line 3: a row, a block of one row, or one of a column. False once the growth succeeds. */
static bool check_failed_growth(test *t, int kind, int64_t request) {
  scope local = scope_begin(t);
  describe(t, "a proposal of kind %d, allocation %ld", kind, request);
  use_fresh_context(t, (fdet_context_options){0});
  twin *s = new_twin(t, 7, 2, (fdet_slater_options){.delay = 4});
  step_moves(s, 0, 2);
  matrices line = row_range(kind == 2 ? transposed(s->a) : s->a, 3, 1);
  scale(line, -1);
  const fdet_batch *values = put(t, copy_of(t, line), ROW_MAJOR);
  const fdet_index index = fdet_row(3), *list = put_list(t, scratch(t, 200, sizeof(int64_t)), 200);
  OK(t, kind == 0   ? fdet_slater_propose(s->slater, &index, values, NULL, NULL)
        : kind == 1 ? fdet_slater_propose_rows(s->slater, &index, values, NULL)
                    : fdet_slater_propose_columns(s->slater, &index, values, NULL));
  t->pool->failing_request = t->pool->requests + request;
  const fdet_status status = fdet_slater_gather(s->slater, list);
  t->pool->failing_request = 0;
  if (status) {
    REFUSED(t, FDET_ERROR_MEMORY, "allocate", status);
    OK(t, fdet_slater_accept(s->slater, NULL, NULL, 0));
    check_twin(s);
  }
  scope_end(t, local);
  return status != FDET_OK;
}

static void proposal_outlives_a_failed_growth(test *t) {
  for (int kind = 0; kind < 3; kind++) {
    int64_t request = 1;
    while (check_failed_growth(t, kind, request)) request++;
    EXPECT(t, request > 1);
  }
}

const test_case resources_cases[] = {
    {"resources/bits_whatever_the_neighbours", bits_whatever_the_neighbours, ALL_TYPES, AUTO | OWN},
    {"resources/bits_whatever_the_threads", bits_whatever_the_threads, ALL_TYPES, CPU_ONLY},
    {"resources/chunks", chunks, ALL_TYPES, OWN | VENDOR},
    {"resources/workspace_limit", workspace_limit, FLOAT32 | COMPLEX128, OWN | VENDOR},
    {"resources/memory_of_a_state", memory_of_a_state, FLOAT64, AUTO},
    {"resources/warm_calls", warm_calls, FLOAT32 | COMPLEX128, AUTO | VENDOR},
    {"resources/warm_moves", warm_moves, FLOAT64, AUTO},
    {"resources/growth_within_capacity", growth_within_capacity, FLOAT64, AUTO},
    {"resources/failed_allocations", failed_allocations, FLOAT32 | COMPLEX128, OWN | VENDOR},
    {"resources/failed_allocations_of_states", failed_allocations_of_states, FLOAT32 | COMPLEX128, AUTO},
    {"resources/failed_creations", failed_creations, FLOAT64, AUTO | VENDOR},
    {"resources/proposal_outlives_failed_allocations", proposal_outlives_failed_allocations, FLOAT64, AUTO},
    {"resources/proposal_outlives_a_failed_growth", proposal_outlives_a_failed_growth, FLOAT64, AUTO},
    {0}};
