/* fermidet_emulated_tests: the cases on graphs, on the emulated device. */
#include "../graphs/capture.h"

#include <stdatomic.h>

#include "stream.h"

const test_case *const suite[] = {graphs_cases, lattice_graphs_cases, pfaffian_graphs_cases, NULL};
const char *const usual_devices[] = {"emulated:0", NULL};

static void destroy_graph(test *t, void *graph) {
  (void)t;
  for (emulated_node *node = graph; node;) {
    emulated_node *next = node->next;
    node->destroy(node);
    node = next;
  }
}

/* So that a case that fails in mid-capture can still close its context. */
static void abandon_capture(test *t, void *object) {
  emulated_stream *stream = object;
  destroy_graph(t, stream->first);
  *stream = (emulated_stream){0};
}

void *use_new_stream(test *t) {
  emulated_stream *stream = scratch(t, 1, sizeof *stream);
  use_fresh_context(t, (fdet_context_options){.stream = stream});
  EXPECT(t, fdet_context_stream(t->context) == stream);
  return stream;
}

void begin_capture(test *t) {
  static atomic_uint captures;
  emulated_stream *stream = fdet_context_stream(t->context);
  *stream = (emulated_stream){.capture = ++captures, .end = &stream->first};
  defer(t, abandon_capture, stream);
}

void *end_capture(test *t) {
  emulated_stream *stream = fdet_context_stream(t->context);
  emulated_node *graph = stream->first;
  *stream = (emulated_stream){0};
  defer(t, destroy_graph, graph);
  return graph;
}

void launch_graph(test *t, void *graph) {
  for (const emulated_node *node = graph; node; node = node->next) OK(t, node->run(node));
}
