/* Another part of the program is capturing a graph, in the strictest mode, while we make and destroy things. */
#include "support.h"

enum { BYTES = 16, MARK = 0x5a };
static const double SLOW_SECONDS = 0.05;

/* A capture of two nodes, which fill one half of an array each. */
typedef struct bystander {
  cudaStream_t stream;
  unsigned char *array;
} bystander;

static void destroy_stream(test *t, void *stream) { CUDA(t, cudaStreamDestroy(stream)); }

static bystander new_bystander(test *t, unsigned flags) {
  bystander b = {.array = put_array(t, (const unsigned char[BYTES]){0}, BYTES, 1)};
  OK(t, fdet_synchronize(t->context));
  CUDA(t, cudaStreamCreateWithFlags(&b.stream, flags));
  defer(t, destroy_stream, b.stream);
  return b;
}

static void start_capturing(test *t, const bystander *b) {
  begin_capture_of(t, b->stream);
  CUDA(t, cudaMemsetAsync(b->array, MARK, BYTES / 2, b->stream));
}

static cudaGraphExec_t stop_capturing(test *t, const bystander *b) {
  CUDA(t, cudaMemsetAsync(b->array + BYTES / 2, MARK, BYTES / 2, b->stream));
  return end_capture_of(t, b->stream);
}

static void check_graph(test *t, const bystander *b, cudaGraphExec_t graph) {
  CUDA(t, cudaGraphLaunch(graph, b->stream));
  CUDA(t, cudaStreamSynchronize(b->stream));
  const unsigned char *got = get_array(t, b->array);
  for (int k = 0; k < BYTES; k++) EXPECT(t, got[k] == MARK);
}

typedef struct belongings {
  test *t;
  fdet_context *context;
  fdet_slater *slater;
  void *memory[FDET_MEMORY_PINNED + 1];
} belongings;

/* They use no pool, so that the port itself frees them. The vendor's provider gives an oblong matrix to cuSOLVER. */
static belongings new_belongings(test *t) {
  belongings own = {.t = t};
  const fdet_batch *oblong = put(t, random_matrices(t, 2, 6, 4), ROW_MAJOR);
  int32_t *pivots = put_array(t, NULL, 8, sizeof *pivots);
  OK(t, fdet_synchronize(t->context));
  const fdet_context_options options = {.size = sizeof options, .provider = t->provider};
  OK(t, fdet_context_create(t->device->name, &options, &own.context));
  OK(t, fdet_lu_factor(own.context, oblong, pivots, NULL));
  OK(t, fdet_slater_create(own.context, t->type, 12, 3, NULL, &own.slater));
  return own;
}

static void *destroy_all(void *object) {
  const belongings *own = object;
  for (fdet_memory kind = FDET_MEMORY_DEVICE; kind <= FDET_MEMORY_PINNED; kind++)
    EXPECT(own->t, fdet_free(own->context, kind, own->memory[kind]) == FDET_OK);
  fdet_slater_destroy(own->slater);
  fdet_context_destroy(own->context);
  return NULL;
}

typedef enum last_stream { OWN_STREAM, DEFAULT_STREAM, CAPTURED_STREAM } last_stream;

static void check_destroying(test *t, last_stream last, unsigned flags) {
  for (int elsewhere = 0; elsewhere < 2; elsewhere++) {
    scope each = scope_begin(t);
    describe(t, "flags %u, in %s thread", flags, elsewhere ? "another" : "the capturing");
    const bystander b = new_bystander(t, flags);
    belongings own = new_belongings(t);
    if (last != OWN_STREAM) OK(t, fdet_context_set_stream(own.context, last == CAPTURED_STREAM ? b.stream : NULL));
    /* fdet_free refuses while the context's own stream is captured. */
    for (fdet_memory kind = FDET_MEMORY_DEVICE; kind <= FDET_MEMORY_PINNED && last != CAPTURED_STREAM; kind++)
      OK(t, fdet_allocate(own.context, kind, BYTES, &own.memory[kind]));
    start_capturing(t, &b);
    if (elsewhere)
      in_another_thread(destroy_all, &own);
    else
      destroy_all(&own);
    check_graph(t, &b, stop_capturing(t, &b));
    scope_end(t, each);
  }
}

static void destroying(test *t) {
  check_destroying(t, OWN_STREAM, cudaStreamNonBlocking);
  check_destroying(t, DEFAULT_STREAM, cudaStreamNonBlocking);
}

static void destroying_on_the_captured_stream(test *t) { check_destroying(t, CAPTURED_STREAM, cudaStreamNonBlocking); }

/* While a blocking stream is captured, any use of the default stream invalidates that capture. */
static void destroying_beside_a_blocking_stream(test *t) {
  check_destroying(t, OWN_STREAM, cudaStreamDefault);
  check_destroying(t, DEFAULT_STREAM, cudaStreamDefault);
}

static void waiting_for_the_default_stream(test *t) {
  const bystander b = new_bystander(t, cudaStreamDefault);
  cudaEvent_t spun = NULL;
  use_fresh_context(t, (fdet_context_options){0});
  OK(t, fdet_context_set_stream(t->context, NULL));
  CUDA(t, cudaEventCreate(&spun));
  CUDA(t, launch_spin(NULL, NULL, SLOW_SECONDS));
  CUDA(t, cudaEventRecord(spun, NULL));
  start_capturing(t, &b);
  OK(t, fdet_synchronize(t->context));
  cudaGraphExec_t graph = stop_capturing(t, &b);
  EXPECT(t, cudaEventQuery(spun) == cudaSuccess);
  CUDA(t, cudaEventDestroy(spun));
  check_graph(t, &b, graph);
}

static void making(test *t) {
  const bystander b = new_bystander(t, cudaStreamNonBlocking);
  belongings own = new_belongings(t);
  destroy_all(&own);
  start_capturing(t, &b);
  OK(t, fdet_context_create(t->device->name, NULL, &own.context));
  OK(t, fdet_slater_create(own.context, t->type, 12, 3, NULL, &own.slater));
  OK(t, fdet_synchronize(own.context));
  check_graph(t, &b, stop_capturing(t, &b));
  destroy_all(&own);
}

/* A large elimination uses a second stream, which stays part of a capture until that ends. */
static void eliminating_beside_a_capture(test *t) {
  enum { N = 520 };
  cudaStream_t other = new_stream(t), captured = use_new_stream(t); /* both outlive the context */
  const problem p = easy_problem(t, 1, N);
  const fdet_batch *a = put(t, p.a, ROW_MAJOR), *first = output(t, 1, N, N, ROW_MAJOR);
  const fdet_batch *in_graph = output(t, 1, N, N, ROW_MAJOR), *beside = output(t, 1, N, N, ROW_MAJOR);
  OK(t, fdet_invert(t->context, a, first, NULL, NULL, NULL, 0));
  const matrices want = get(t, first);
  check_right_inverse(t, 0, p.a, want);
  begin_capture_of(t, captured);
  OK(t, fdet_invert(t->context, a, in_graph, NULL, NULL, NULL, 0));
  OK(t, fdet_context_set_stream(t->context, other));
  OK(t, fdet_invert(t->context, a, beside, NULL, NULL, NULL, 0));
  cudaGraphExec_t graph = end_capture_of(t, captured);
  check_equal(t, "the inverse beside the capture", get(t, beside), want);
  launch_graph(t, graph);
  check_equal(t, "the inverse in the graph", get(t, in_graph), want);
}

const test_case bystanders_cases[] = {
    {"bystanders/eliminating_beside_a_capture", eliminating_beside_a_capture, FLOAT32 | FLOAT64, AUTO},
    {"bystanders/destroying", destroying, FLOAT64, AUTO | VENDOR},
    {"bystanders/destroying_on_the_captured_stream", destroying_on_the_captured_stream, FLOAT64, AUTO},
    {"bystanders/destroying_beside_a_blocking_stream", destroying_beside_a_blocking_stream, FLOAT64, AUTO},
    {"bystanders/waiting_for_the_default_stream", waiting_for_the_default_stream, FLOAT64, AUTO},
    {"bystanders/making", making, FLOAT64, AUTO},
    {0}};
