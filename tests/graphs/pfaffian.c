/* Pfaffians and their states in a graph. */
#include "../suite/pfaffian/calls.h"
#include "capture.h"

/* The region starts and ends with moves pending. Replays alternate with direct calls. */
static void check_calls(test *t, int64_t n) {
  use_new_stream(t);
  const pair_calls *direct = new_pair_calls(t, n, NULL), *captured = new_pair_calls(t, n, direct);
  for (int round = 0; round < 2; round++) run_pair_calls(direct, 0, PAIR_CALLS);
  run_pair_calls(captured, 0, PAIR_CALLS);
  const int64_t requests = t->pool->requests;
  begin_capture(t);
  run_pair_calls(captured, 0, PAIR_CALLS);
  void *graph = end_capture(t);
  EXPECT(t, t->pool->requests == requests);
  launch_graph(t, graph);
  check_same_outputs(captured, direct);
  run_pair_calls(captured, 0, PAIR_CALLS);
  launch_graph(t, graph);
  check_same_outputs(captured, direct);
}
static void pfaffian_calls(test *t) { for_orders(t, pair_call_orders(t), check_calls); }

/* The graph is made on calm moves. At its launches a walker lands on a node, and leaves it. */
static void pfaffian_guard(test *t) {
  use_new_stream(t);
  const pairs p = new_pairs(t, 12, 2, 4);
  const fdet_batch *values = put(t, row_range(p.a, 0, 1), ROW_MAJOR);
  const fdet_index row = fdet_row(0);
  begin_capture(t);
  OK(t, fdet_pfaffian_update(p.state, &row, values, NULL, NULL, NULL, FDET_FORCE));
  void *graph = end_capture(t);
  for (int launch = 0; launch < 3; launch++) {
    const matrices line = nearby_rows(&p, 0, 1);
    if (launch) assign(slice(line, 1), launch == 1 ? zeros(t, 1, 1, p.n) : random_matrices(t, 1, 1, p.n));
    OK(t, fdet_convert(t->context, 'N', put(t, line, ROW_MAJOR), values));
    launch_graph(t, graph);
    for (int64_t w = 0; w < p.count; w++) replace_line(slice(p.a, w), 0, slice(line, w));
    const int32_t *info = integers(&p, fdet_pfaffian_info);
    EXPECT(t, info[0] == 0 && (info[1] > 0) == (launch == 1));
  }
  check_pairs(&p);
}

/* No proposal crosses the bounds of a region, nor outlives a launch. */
static void pfaffian_proposals(test *t) {
  use_new_stream(t);
  const pairs p = new_pairs(t, 6, 2, 0);
  const fdet_batch *values = put(t, nearby_rows(&p, 0, 1), ROW_MAJOR);
  const fdet_index row = fdet_row(0);
  OK(t, fdet_pfaffian_propose(p.state, &row, values, NULL, NULL));
  begin_capture(t);
  REFUSED(t, FDET_ERROR_STATE, "proposal live", fdet_pfaffian_accept(p.state, NULL, NULL, 0));
  end_capture(t);
  OK(t, fdet_pfaffian_flush(p.state));
  begin_capture(t);
  OK(t, fdet_pfaffian_propose(p.state, &row, values, NULL, NULL));
  void *graph = end_capture(t);
  REFUSED(t, FDET_ERROR_STATE, "proposal live", fdet_pfaffian_accept(p.state, NULL, NULL, 0));
  check_pairs(&p);

  OK(t, fdet_pfaffian_propose(p.state, &row, values, NULL, NULL));
  launch_graph(t, graph);
  OK(t, fdet_pfaffian_accept(p.state, NULL, NULL, 0));
  EXPECT(t, integers(&p, fdet_pfaffian_info)[1] == FDET_INFO_UNFLUSHED && isnan(pfaffians(&p)[1].logabs));
  OK(t, fdet_pfaffian_refresh(p.state, 1, NULL));
  check_pairs(&p);
}

const test_case pfaffian_graphs_cases[] = {{"graphs/pfaffian_calls", pfaffian_calls, FLOAT64 | COMPLEX64, AUTO},
                                           {"graphs/pfaffian_guard", pfaffian_guard, ALL_TYPES, AUTO},
                                           {"graphs/pfaffian_proposals", pfaffian_proposals, FLOAT64, AUTO},
                                           {0}};
