/* Calls captured in a graph do what they do directly, and a broken rule of capturing is reported. */
#include "capture.h"
#include "fermidet/expansion.h"

/* Under capture, another algorithm may stand in for a vendor's. */
static double allowed(const test *t, int64_t n) { return t->provider == FDET_PROVIDER_OWN ? 0 : 4 * tolerance(t, n); }

/* The direct run comes first, and has to warm the context for the capture. */
static void check_dense_graph(test *t, workload_setting setting) {
  use_new_stream(t);
  setting.with_state = false;
  workload *direct = new_workload(t, setting), *captured = new_workload(t, setting);
  run_operations(direct, INVERT, ACCEPT);
  matrices before = workload_outputs(captured);
  const int64_t requests = t->pool->requests;
  begin_capture(t);
  run_operations(captured, INVERT, ACCEPT);
  void *graph = end_capture(t);
  EXPECT(t, t->pool->requests == requests);
  check_equal(t, "outputs before the launch", workload_outputs(captured), before);
  launch_graph(t, graph);
  check_results(t, results_of(captured), results_of(direct), allowed(t, setting.n));
}
static void dense_calls(test *t) { for_each_workload(t, check_dense_graph); }

/* The graph is made on a regular matrix, and meets a singular one only at its launch. */
static void check_singular_graph(test *t, int64_t n) {
  use_new_stream(t);
  const matrices a = easy_problem(t, 2, n).a;
  const fdet_batch *view = put(t, a, ROW_MAJOR);
  const determinant_arrays alone = output_determinants(t, 2), inverted = output_determinants(t, 2);
  for (int captured = 0; captured < 2; captured++) {
    if (captured) begin_capture(t);
    OK(t, fdet_slogdet(t->context, view, NULL, NULL, alone.info, 0));
    OK(t, fdet_invert(t->context, view, view, NULL, NULL, inverted.info, 0));
  }
  void *graph = end_capture(t);
  assign(row_range(slice(a, 1), n - 1, 1), row_range(slice(a, 1), 0, 1));
  OK(t, fdet_convert(t->context, 'N', put(t, a, ROW_MAJOR), view));
  launch_graph(t, graph);
  check_integers(t, "the info of slogdet", alone.info, (const int32_t[]){0, (int32_t)n}, 2);
  const int32_t *info = get_array(t, inverted.info);
  CHECK(t, info[0] == 0 && (info[1] == FDET_INFO_SINGULAR || info[1] == n), "info is %d, %d", info[0], info[1]);
  check_right_inverse(t, 0, a, get(t, view));
}

static void singular_matrices(test *t) {
  static const int64_t orders[] = {7, 37, 100, 200};
  for (int64_t k = 0; k < LENGTH(orders); k++) {
    scope each = scope_begin(t);
    describe(t, "n %ld", orders[k]);
    check_singular_graph(t, orders[k]);
    scope_end(t, each);
  }
}

/* The operations from UPDATE up to PACK end flushed. Replays alternate with direct calls. */
static void check_state_graph(test *t, workload_setting setting) {
  use_new_stream(t);
  workload *direct = new_workload(t, setting), *captured = new_workload(t, setting);
  for (int round = 0; round < 5; round++) run_operations(direct, UPDATE, PACK);
  run_operations(captured, UPDATE, PACK);
  begin_capture(t);
  run_operations(captured, UPDATE, PACK);
  void *graph = end_capture(t);
  launch_graph(t, graph);
  run_operations(captured, UPDATE, PACK);
  launch_graph(t, graph);
  launch_graph(t, graph);
  check_results(t, results_of(captured), results_of(direct), allowed(t, setting.n));
}
static void state_calls(test *t) { for_each_workload(t, check_state_graph); }

/* Rows, masks and values are read at each launch, and the window fills several times within the graph. */
static void new_moves_at_each_launch(test *t) {
  enum { WALKERS = 3, MOVES = 11, N = 37 };
  use_new_stream(t);
  twin *s = new_twin(t, N, WALKERS, (fdet_slater_options){.delay = 4});
  step_moves(s, ANY_ROW, 5);
  OK(t, fdet_slater_flush(s->slater));
  const fdet_batch *values = output(t, WALKERS, MOVES, N, ROW_MAJOR);
  int32_t rows[MOVES][WALKERS], taken[MOVES][WALKERS];
  int32_t *device_rows = put_array(t, NULL, 1, sizeof rows), *device_taken = put_array(t, NULL, 1, sizeof taken);
  begin_capture(t);
  for (int64_t k = 0; k < MOVES; k++) {
    const fdet_index row = fdet_row_each(device_rows + k * WALKERS, 32);
    fdet_batch candidate = *values;
    candidate.data = (char *)candidate.data + k * N * element_bytes(t->type);
    candidate.rows = 1;
    OK(t, fdet_slater_propose(s->slater, &row, &candidate, NULL, NULL));
    OK(t, fdet_slater_accept(s->slater, &(fdet_mask){device_taken + k * WALKERS, 32}, NULL, 0));
  }
  OK(t, fdet_slater_flush(s->slater));
  void *graph = end_capture(t);
  for (int launch = 0; launch < 3; launch++) {
    matrices candidates = zeros(t, WALKERS, MOVES, N);
    for (int64_t k = 0; k < MOVES; k++)
      for (int64_t w = 0; w < WALKERS; w++) {
        rows[k][w] = (int32_t)random_below(t, N);
        taken[k][w] = !one_in(t, 3);
        draw_candidate(s, w, rows[k][w], row_range(slice(candidates, w), k, 1));
        if (taken[k][w]) model_replace_row(s, w, rows[k][w], row_range(slice(candidates, w), k, 1));
      }
    OK(t, fdet_convert(t->context, 'N', put(t, candidates, ROW_MAJOR), values));
    OK(t, fdet_copy(t->context, device_rows, rows, sizeof rows));
    OK(t, fdet_copy(t->context, device_taken, taken, sizeof taken));
    launch_graph(t, graph);
    check_twin(s);
    s->moves += MOVES;
  }
}

/* Two walkers, and a move that doubles row 1 of the first alone. */
typedef struct doubling {
  twin *s;
  matrices rows;
  const fdet_batch *values;
  const fdet_mask *mask;
  fdet_index row;
} doubling;

static fdet_status double_row(const doubling *d) {
  return fdet_slater_update(d->s->slater, &d->row, d->values, NULL, d->mask, NULL, 0);
}

static doubling new_doubling(test *t) {
  use_new_stream(t);
  doubling d = {.s = new_twin(t, 12, 2, (fdet_slater_options){.delay = 6}), .row = fdet_row(1)};
  step_moves(d.s, 3, 2);
  OK(t, fdet_slater_flush(d.s->slater));
  d.rows = copy_of(t, row_range(d.s->a, 1, 1));
  scale(d.rows, 2);
  d.values = put(t, d.rows, ROW_MAJOR);
  d.mask = put_mask(t, (const bool[]){true, false}, 2);
  return d;
}

static void check_doubled(const doubling *d) {
  model_replace_row(d->s, 0, 1, slice(d->rows, 0));
  check_twin(d->s);
}

static void begins_unflushed(test *t) {
  doubling d = new_doubling(t);
  OK(t, fdet_slater_propose(d.s->slater, &d.row, d.values, NULL, NULL));
  begin_capture(t);
  REFUSED(t, FDET_ERROR_STATE, "proposal live", fdet_slater_accept(d.s->slater, d.mask, NULL, 0));
  end_capture(t);
  OK(t, fdet_slater_accept(d.s->slater, d.mask, NULL, 0));
  begin_capture(t);
  REFUSED(t, FDET_ERROR_STATE, "updates pending", double_row(&d));
  end_capture(t);
  check_doubled(&d);
}

/* The first walker alone had updates pending at a launch. It is flagged, and a load repairs it. */
static void check_flagged(const doubling *d) {
  twin *s = d->s;
  check_info(s->t, s->slater, (const int32_t[]){FDET_INFO_UNFLUSHED, 0});
  fill(slice(s->inverse, 0), NAN);
  check_close(s->t, "inverse", inverse_of(s->t, s->slater), s->inverse, tolerance(s->t, s->n));
  OK(s->t, fdet_slater_load(s->slater, put(s->t, s->a, ROW_MAJOR), NULL));
  check_twin(s);
}

static void ends_unflushed(test *t) {
  doubling d = new_doubling(t);
  begin_capture(t);
  OK(t, double_row(&d));
  void *graph = end_capture(t);
  launch_graph(t, graph);
  REFUSED(t, FDET_ERROR_STATE, "fdet_slater_flush", double_row(&d));
  check_doubled(&d);
  launch_graph(t, graph);
  check_flagged(&d);
}

static void launched_unflushed(test *t) {
  doubling d = new_doubling(t);
  begin_capture(t);
  OK(t, double_row(&d));
  OK(t, fdet_slater_flush(d.s->slater));
  void *graph = end_capture(t);
  launch_graph(t, graph);
  check_doubled(&d);
  OK(t, double_row(&d));
  launch_graph(t, graph);
  check_flagged(&d);
}

/* A graph works on borrowed inverses too. One that is launched with a move pending leaves that inverse flagged. */
static void borrowed_inverses(test *t) {
  doubling d = new_doubling(t);
  twin *s = d.s;
  lend(s, ROW_POINTERS);
  fdet_batch none = *s->lent;
  none.count = 0;
  begin_capture(t);
  REFUSED(t, FDET_ERROR_STATE, "captured", fdet_slater_bind(s->slater, &none, 0));
  OK(t, double_row(&d));
  OK(t, fdet_slater_flush(s->slater));
  void *graph = end_capture(t);
  launch_graph(t, graph);
  model_replace_row(s, 0, 1, slice(d.rows, 0));
  check_lent(s);
  OK(t, double_row(&d));
  launch_graph(t, graph);
  check_info(t, s->slater, (const int32_t[]){FDET_INFO_UNFLUSHED, 0});
  const fdet_batch *line = output(t, 2, 1, s->n, ROW_MAJOR);
  OK(t, fdet_slater_begin_move(s->slater, 0, NULL, 0, NULL, line));
  check_all_nan(t, "a row of the flagged inverse", slice(get(t, line), 0));
}

/* The refusals leave the capture valid. */
static void calls_that_wait(test *t) {
  doubling d = new_doubling(t);
  fdet_slater *slater = d.s->slater, *other = NULL;
  size_t bytes = 0;
  OK(t, fdet_slater_packed_bytes(slater, 2, &bytes));
  void *buffer = scratch(t, 1, bytes);
  OK(t, fdet_slater_pack(slater, NULL, buffer, bytes));
  begin_capture(t);
  REFUSED(t, FDET_ERROR_STATE, "captured", fdet_synchronize(t->context));
  REFUSED(t, FDET_ERROR_STATE, "captured", fdet_slater_pack(slater, NULL, buffer, bytes));
  REFUSED(t, FDET_ERROR_STATE, "captured", fdet_slater_unpack(slater, NULL, buffer, bytes));
  REFUSED(t, FDET_ERROR_STATE, "captured", fdet_slater_gather(slater, &(fdet_index){.bits = 32, .count = 1}));
  REFUSED(t, FDET_ERROR_STATE, "captured", fdet_slater_create(t->context, t->type, 3, 1, NULL, &other));
  OK(t, double_row(&d));
  OK(t, fdet_slater_flush(slater));
  launch_graph(t, end_capture(t));
  check_doubled(&d);
}

/* A larger call makes the context take a new workspace. The graph's must not go back to the pool. */
static void workspace_outlives_growth(test *t) {
  use_new_stream(t);
  problem p = easy_problem(t, 1, 300);
  const fdet_batch *a = put(t, p.a, ROW_MAJOR), *inverse = output(t, 1, 300, 300, ROW_MAJOR);
  const fdet_batch *many = put(t, repeated(p.a, 6), ROW_MAJOR), *inverses = output(t, 6, 300, 300, ROW_MAJOR);
  OK(t, fdet_invert(t->context, a, inverse, NULL, NULL, NULL, 0));
  begin_capture(t);
  OK(t, fdet_invert(t->context, a, inverse, NULL, NULL, NULL, 0));
  void *graph = end_capture(t);
  const size_t held = t->pool->bytes;
  for (int64_t request = 1; request <= 2; request++) { /* the new workspace, and the record of the old */
    t->pool->failing_request = t->pool->requests + request;
    REFUSED(t, FDET_ERROR_MEMORY, "allocate", fdet_invert(t->context, many, inverses, NULL, NULL, NULL, 0));
    EXPECT(t, t->pool->bytes == held);
  }
  const int64_t requests = t->pool->requests, releases = t->pool->releases;
  OK(t, fdet_invert(t->context, many, inverses, NULL, NULL, NULL, 0));
  EXPECT(t, t->pool->requests > requests && t->pool->releases == releases);
  spoil(t, inverse);
  launch_graph(t, graph);
  check_close(t, "inverse", get(t, inverse), p.inverse, tolerance(t, 300));
}

static void destroy_sum(test *t, void *sum) {
  (void)t;
  fdet_expansion_destroy(sum);
}

/* psi = a(0) b(0) + 2 a(1) b(1), for one particle of each species. A graph sets a, then b, from the same array. */
static void sums_of_determinants(test *t) {
  use_new_stream(t);
  const int32_t orbitals[] = {0, 1}, terms[] = {0, 0, 1, 1};
  const fdet_species one = {2, 2, {orbitals, 32, 0, 1, 1, 0}};
  const fdet_expansion_sum sum = {
      (const fdet_species[]){one, one}, 2, 2, {terms, 32, 0, 2, 2, 0}, (const double[]){1, 2}};
  fdet_expansion *e = NULL;
  OK(t, fdet_expansion_create(t->context, t->type, &sum, 1, NULL, &e));
  defer(t, destroy_sum, e);
  const fdet_index row = fdet_row(0);
  const fdet_batch *values = put(t, filled(t, 1, 1, 2, 1), ROW_MAJOR), *ratio = output(t, 1, 1, 1, ROW_MAJOR);
  for (int64_t s = 0; s < 2; s++) OK(t, fdet_expansion_load(e, s, values, NULL));
  for (int captured = 0; captured < 2; captured++) {
    if (captured) begin_capture(t);
    for (int64_t s = 0; s < 2; s++) OK(t, fdet_expansion_update(e, s, &row, values, ratio, NULL, NULL, 0));
  }
  void *graph = end_capture(t);
  /* The second launch has a reference of zero. The ratio is b's. */
  static const double steps[][3] = {{3, 1, 11.0 / 5}, {0, 2, 2}, {1, 1, 3.0 / 4}};
  for (int64_t k = 0; k < LENGTH(steps); k++) {
    OK(t, fdet_convert(t->context, 'N', put(t, literal(t, 1, 1, 2, steps[k]), ROW_MAJOR), values));
    if (k == 2) OK(t, fdet_expansion_propose(e, 0, &row, values, NULL));
    launch_graph(t, graph);
    check_close(t, "the ratio", get(t, ratio), filled(t, 1, 1, 1, steps[k][2]), tolerance(t, 2));
  }
  const fdet_mask *committed = output_mask(t, 1);
  OK(t, fdet_expansion_accept(e, NULL, committed, 0));
  check_mask(t, "a proposal that the graph replaced", committed, (const bool[]){false}, 1);
}

const test_case graphs_cases[] = {{"graphs/dense_calls", dense_calls, FLOAT64 | COMPLEX64, ALL_PROVIDERS},
                                  {"graphs/singular_matrices", singular_matrices, ALL_TYPES, ALL_PROVIDERS},
                                  {"graphs/state_calls", state_calls, FLOAT64 | COMPLEX64, ALL_PROVIDERS},
                                  {"graphs/new_moves_at_each_launch", new_moves_at_each_launch, ALL_TYPES, AUTO},
                                  {"graphs/begins_unflushed", begins_unflushed, FLOAT64, AUTO},
                                  {"graphs/ends_unflushed", ends_unflushed, FLOAT64, AUTO},
                                  {"graphs/launched_unflushed", launched_unflushed, FLOAT64, AUTO},
                                  {"graphs/borrowed_inverses", borrowed_inverses, ALL_TYPES, AUTO},
                                  {"graphs/sums_of_determinants", sums_of_determinants, FLOAT64, AUTO},
                                  {"graphs/calls_that_wait", calls_that_wait, FLOAT64, AUTO},
                                  {"graphs/workspace_outlives_growth", workspace_outlives_growth, FLOAT64, OWN},
                                  {0}};
