/* Calls keep their place in the caller's streams. A slow kernel in front makes any other order give a wrong answer. */
#include <string.h>

#include "../suite/pfaffian/calls.h"
#include "support.h"

static const double SLOW_SECONDS = 0.005;

static void free_pinned(test *t, void *memory) { CUDA(t, cudaFreeHost(memory)); }

static void *new_pinned(test *t, size_t bytes) {
  void *memory = NULL;
  CUDA(t, cudaMallocHost(&memory, bytes));
  defer(t, free_pinned, memory);
  return memory;
}

/* The input is NaN before the upload, and again straight after the call. The first round finds the context cold. */
static void check_upload_and_inversion(test *t, int64_t count, int64_t n) {
  scope local = scope_begin(t);
  cudaStream_t stream = use_new_stream(t);
  const size_t bytes = (size_t)(count * n * n * element_bytes(t->type));
  void *pinned = new_pinned(t, bytes);
  const fdet_batch *a = put(t, filled(t, count, n, n, NAN), ROW_MAJOR);
  for (int round = 0; round < 3; round++) {
    describe(t, "n %ld, count %ld, round %d", n, count, round);
    problem p = easy_problem(t, count, n);
    memcpy(pinned, get_array(t, put(t, p.a, ROW_MAJOR)->data), bytes);
    const fdet_batch *inverse = output(t, count, n, n, ANY_LAYOUT);
    determinant_arrays out = output_determinants(t, count);
    CUDA(t, launch_spin(stream, NULL, SLOW_SECONDS));
    if (round % 2)
      OK(t, fdet_copy(t->context, a->data, pinned, bytes));
    else
      CUDA(t, cudaMemcpyAsync(a->data, pinned, bytes, cudaMemcpyHostToDevice, stream));
    OK(t, fdet_invert(t->context, a, inverse, out.sign, out.logabsdet, out.info, 0));
    CUDA(t, cudaMemsetAsync(a->data, 0xff, bytes, stream));
    check_problem_determinants(t, &p, out);
    check_close(t, "inverse", get(t, inverse), p.inverse, tolerance(t, n));
  }
  scope_end(t, local);
}

static void upload_and_inversion(test *t) {
  check_upload_and_inversion(t, 50, 4);
  check_upload_and_inversion(t, 5, 40);
  check_upload_and_inversion(t, 1, 200);
}

/* Descriptors and scalars may change once the call has returned. */
static void host_arguments(test *t) {
  cudaStream_t stream = use_new_stream(t);
  matrices a = random_matrices(t, 3, 5, 7);
  const fdet_batch *from = put(t, a, ROW_MAJOR), *to = output(t, 3, 5, 7, ROW_MAJOR);
  struct {
    fdet_batch from, to;
    double alpha[2], beta[2];
  } *passed = new_pinned(t, sizeof *passed);
  for (int factor = 2; factor <= 4; factor += 2) {
    passed->from = *from;
    passed->to = *to;
    store_element(t->type, passed->alpha, factor);
    store_element(t->type, passed->beta, 0);
    CUDA(t, launch_spin(stream, NULL, SLOW_SECONDS));
    OK(t, fdet_geam(t->context, 'N', 'N', passed->alpha, &passed->from, passed->beta, NULL, &passed->to));
    memset(passed, 0xff, sizeof *passed);
    scale(a, 2);
    check_equal(t, "c", get(t, to), a);
  }
}

/* Every other operation is held up, and the next goes to another stream, the default one among them. */
static void check_changing_streams(test *t, workload_setting setting) {
  const cudaStream_t streams[] = {new_stream(t), new_stream(t), NULL};
  use_fresh_context(t, (fdet_context_options){0});
  results want = run_all(t, setting);
  for (int held = 0; held < 2; held++) {
    workload *w = new_workload(t, setting);
    for (operation op = INVERT; op < OPERATIONS; op++) {
      cudaStream_t stream = streams[op % LENGTH(streams)];
      OK(t, fdet_context_set_stream(t->context, stream));
      EXPECT(t, fdet_context_stream(t->context) == stream);
      if ((int)op % 2 == held) CUDA(t, launch_spin(stream, NULL, SLOW_SECONDS / 5));
      run_operations(w, op, op + 1);
    }
    check_results(t, results_of(w), want, 0);
  }
}
static void changing_streams(test *t) { for_each_workload(t, check_changing_streams); }

/* The kernel in front ends only when the host lets it, so a call that waited would find the stream idle afterwards. */
static void check_stays_warm(test *t, void (*call)(void *subject, int op), void *subject, int op) {
  enum { GIVE_UP_SECONDS = 2 };
  cudaStream_t stream = fdet_context_stream(t->context);
  volatile int *released = new_pinned(t, sizeof *released);
  cudaEvent_t spun = NULL;
  CUDA(t, cudaEventCreate(&spun));
  const int64_t requests = t->pool->requests;
  *released = 0;
  CUDA(t, launch_spin(stream, released, GIVE_UP_SECONDS));
  CUDA(t, cudaEventRecord(spun, stream));
  call(subject, op);
  const bool waited = cudaEventQuery(spun) != cudaErrorNotReady;
  *released = 1;
  OK(t, fdet_synchronize(t->context));
  CUDA(t, cudaEventDestroy(spun));
  CHECK(t, !waited, "operation %d waited for the stream", op);
  CHECK(t, t->pool->requests == requests, "operation %d allocated", op);
}

static void call_workload(void *w, int op) { run_operations(w, op, op + 1); }

static void check_warm(test *t, workload_setting setting) {
  use_new_stream(t);
  workload *w = new_workload(t, setting);
  run_operations(w, INVERT, PACK);
  propose_again(w);
  for (int op = INVERT; op < PACK; op++) check_stays_warm(t, call_workload, w, op);
}
static void warm_calls(test *t) { for_each_workload(t, check_warm); }

static void call_pairs(void *calls, int op) { run_pair_calls(calls, op, op + 1); }

/* Pfaffians likewise, and then from stream to stream. */
static void check_pair_streams(test *t, int64_t n) {
  const cudaStream_t streams[] = {new_stream(t), NULL, new_stream(t)};
  use_fresh_context(t, (fdet_context_options){.stream = streams[0]});
  pair_calls *direct = new_pair_calls(t, n, NULL), *held = new_pair_calls(t, n, direct);
  for (int round = 0; round < 3; round++) run_pair_calls(direct, 0, PAIR_CALLS);
  run_pair_calls(held, 0, PAIR_CALLS);
  for (int op = 0; op < PAIR_CALLS; op++) check_stays_warm(t, call_pairs, held, op);
  for (int op = 0; op < PAIR_CALLS; op++) {
    OK(t, fdet_context_set_stream(t->context, streams[op % LENGTH(streams)]));
    CUDA(t, launch_spin(streams[op % LENGTH(streams)], NULL, op % 2 ? SLOW_SECONDS / 5 : 0));
    run_pair_calls(held, op, op + 1);
  }
  check_same_outputs(held, direct);
}
static void pfaffian_calls(test *t) { for_orders(t, pair_call_orders(t), check_pair_streams); }

/* Freeing and destroying wait for the work that is queued. */
static void waits_before_freeing(test *t) {
  cudaStream_t stream = new_stream(t);
  scope local = scope_begin(t);
  use_fresh_context(t, (fdet_context_options){.stream = stream});
  void *memory = NULL;
  OK(t, fdet_allocate(t->context, FDET_MEMORY_DEVICE, 8, &memory));
  CUDA(t, launch_spin(stream, NULL, SLOW_SECONDS));
  OK(t, fdet_free(t->context, FDET_MEMORY_DEVICE, memory));
  EXPECT(t, cudaStreamQuery(stream) == cudaSuccess);
  CUDA(t, launch_spin(stream, NULL, SLOW_SECONDS));
  scope_end(t, local);
  EXPECT(t, cudaStreamQuery(stream) == cudaSuccess);
}

/* Waiting for a stream spoils its capture, after which CUDA refuses all work on it until the capture ends. */
static void failure_of_the_run_time(test *t) {
  cudaStream_t stream = use_new_stream(t);
  const fdet_batch *a = put(t, small_example(t, 1), ROW_MAJOR);
  determinant_arrays out = output_determinants(t, 1);
  OK(t, fdet_slogdet(t->context, a, NULL, NULL, out.info, 0));
  scope capture = scope_begin(t);
  begin_capture(t);
  EXPECT(t, cudaStreamSynchronize(stream) == cudaErrorStreamCaptureUnsupported);
  REFUSED(t, FDET_ERROR_DEVICE, "failed with cudaErrorStreamCaptureInvalidated",
          fdet_slogdet(t->context, a, out.sign, out.logabsdet, NULL, 0));
  scope_end(t, capture);
  OK(t, fdet_slogdet(t->context, a, out.sign, out.logabsdet, NULL, 0));
  check_determinant(t, 0, get_determinants(t, out)[0], (determinant){1, log(18)}, tolerance(t, 3));
}

const test_case streams_cases[] = {{"streams/upload_and_inversion", upload_and_inversion, ALL_TYPES, ALL_PROVIDERS},
                                   {"streams/host_arguments", host_arguments, FLOAT32 | COMPLEX128, OWN | VENDOR},
                                   {"streams/changing", changing_streams, FLOAT64 | COMPLEX64, AUTO | VENDOR},
                                   {"streams/warm_calls", warm_calls, FLOAT64 | COMPLEX64, AUTO | VENDOR},
                                   {"streams/pfaffian_calls", pfaffian_calls, FLOAT32 | COMPLEX128, AUTO},
                                   {"streams/waits_before_freeing", waits_before_freeing, FLOAT64, AUTO},
                                   {"streams/failure_of_the_run_time", failure_of_the_run_time, FLOAT64, AUTO},
                                   {0}};
