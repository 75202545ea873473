/* Opening devices, their memory, the life of handles and proposals, and threads. */
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../harness/device.h"
#include "../harness/workload.h"
#include "suite.h"

static void helpers(test *t) {
  char version[32];
  snprintf(version, sizeof version, "%d.%d.%d", FDET_VERSION_MAJOR, FDET_VERSION_MINOR, FDET_VERSION_PATCH);
  EXPECT(t, strcmp(fdet_version(), version) == 0);
  const fdet_batch rows = fdet_row_major(t->type, version, 2, 3, 5),
                   columns = fdet_column_major(t->type, version, 2, 3, 5);
  EXPECT(t, rows.data == version && !rows.pointers && rows.type == t->type && rows.count == 2 && rows.rows == 3);
  EXPECT(t, rows.columns == 5 && rows.stride == 15 && rows.row_stride == 5 && rows.column_stride == 1);
  EXPECT(t, columns.stride == 15 && columns.row_stride == 1 && columns.column_stride == 3);
  const fdet_index each = fdet_row_each(version, 32), list = fdet_list(version, 64, 4);
  EXPECT(t, each.data == version && each.bits == 32 && each.base == 0 && each.count == 1 && each.stride == 1);
  EXPECT(t, list.data == version && list.bits == 64 && list.base == 0 && list.count == 4 && list.stride == 0);
}

static void check_opens(test *t, const char *name) {
  fdet_context *context = NULL;
  OK(t, fdet_context_create(name, NULL, &context));
  CHECK(t, *fdet_context_description(context), "%s has no description", name);
  fdet_context_destroy(context);
}

static void check_does_not_open(test *t, const char *name, fdet_context_options options, fdet_status status,
                                const char *cause) {
  fdet_context *context = t->context;
  if (!options.size) options.size = sizeof options;
  REFUSED(t, status, cause, fdet_context_create(name, &options, &context));
  EXPECT(t, context == NULL);
}

static void names(test *t) {
  char back_end[32] = {0}, name[64];
  for (size_t k = 0; k < sizeof back_end - 1 && isalpha(t->device->name[k]); k++)
    back_end[k] = (char)toupper(t->device->name[k]);
  check_opens(t, back_end);
  int32_t count = 0;
  OK(t, fdet_device_count(back_end, &count));
  EXPECT(t, count >= 1);
  const fdet_context_options none = {0};
  snprintf(name, sizeof name, "%s:%d", back_end, count);
  check_does_not_open(t, name, none, FDET_ERROR_UNAVAILABLE, name);
  check_does_not_open(t, "abacus:0", none, FDET_ERROR_UNAVAILABLE, "abacus");
  REFUSED(t, FDET_ERROR_UNAVAILABLE, "abacus", fdet_device_count("abacus", &count));
  static const char *const malformed[] = {"", "cpu:", "cpu:x", "cpu:-1", "cpu:0:0", "../cpu", NULL};
  for (int64_t k = 0; k < LENGTH(malformed); k++)
    check_does_not_open(t, malformed[k], none, FDET_ERROR_ARGUMENT, "device");
  REFUSED(t, FDET_ERROR_ARGUMENT, "context", fdet_context_create("cpu", NULL, NULL));
}

static void bad_options(test *t) {
  const char *name = t->device->name;
  fdet_context_options half_a_pool = pooled_options(t->pool, (fdet_context_options){0});
  half_a_pool.release = NULL;
  check_does_not_open(t, name, half_a_pool, FDET_ERROR_ARGUMENT, "release");
  check_does_not_open(t, name, (fdet_context_options){.size = 4}, FDET_ERROR_ARGUMENT, "size");
  check_does_not_open(t, name, (fdet_context_options){.threads = -1}, FDET_ERROR_ARGUMENT, "threads");
  check_does_not_open(t, name, (fdet_context_options){.provider = (fdet_provider)3}, FDET_ERROR_ARGUMENT, "provider");
  check_does_not_open(t, "cpu", (fdet_context_options){.provider = FDET_PROVIDER_VENDOR}, FDET_ERROR_UNAVAILABLE,
                      "vendor");
  check_does_not_open(t, "cpu", (fdet_context_options){.stream = t}, FDET_ERROR_ARGUMENT, "stream");
}

static void restore_instruction_set(test *t, void *name) {
  EXPECT(t, (*(char *)name ? setenv("FERMIDET_ISA", name, true) : unsetenv("FERMIDET_ISA")) == 0);
}

static void instruction_sets(test *t) {
  const char *chosen = getenv("FERMIDET_ISA");
  char *saved = scratch(t, 64, 1);
  snprintf(saved, 64, "%s", chosen ? chosen : "");
  defer(t, restore_instruction_set, saved);
  EXPECT(t, strstr(fdet_context_description(t->context), saved));
  EXPECT(t, fdet_context_stream(t->context) == NULL);
  setenv("FERMIDET_ISA", "abacus", true);
  fdet_context *context = NULL;
  EXPECT(t, fdet_context_create("cpu", NULL, &context) != FDET_OK && strstr(fdet_last_error(), "abacus"));
}

static void memory(test *t) {
  enum { BYTES = 1001 };
  unsigned char sent[BYTES], received[BYTES] = {0};
  for (int k = 0; k < BYTES; k++) sent[k] = (unsigned char)random_bits(t);
  fdet_context *const contexts[] = {t->context, t->device->plain};
  for (int64_t c = 0; c < LENGTH(contexts); c++) {
    fdet_context *context = contexts[c];
    size_t held = fdet_context_bytes(context);
    void *blocks[FDET_MEMORY_HOST + 1], *nothing = sent;
    for (fdet_memory kind = FDET_MEMORY_DEVICE; kind <= FDET_MEMORY_HOST; kind++) {
      OK(t, fdet_allocate(context, kind, BYTES, &blocks[kind]));
      EXPECT(t, (uintptr_t)blocks[kind] % 256 == 0 && fdet_context_bytes(context) == held);
      OK(t, fdet_copy(context, blocks[kind], kind ? blocks[kind - 1] : sent, BYTES));
      OK(t, fdet_allocate(context, kind, 0, &nothing));
      EXPECT(t, nothing == NULL);
      OK(t, fdet_free(context, kind, NULL));
      REFUSED(t, FDET_ERROR_MEMORY, "allocate", fdet_allocate(context, kind, SIZE_MAX, &nothing));
    }
    OK(t, fdet_synchronize(context));
    OK(t, fdet_copy(context, memset(received, 0, BYTES), blocks[FDET_MEMORY_HOST], BYTES));
    OK(t, fdet_synchronize(context));
    EXPECT(t, memcmp(sent, received, BYTES) == 0);
    for (fdet_memory kind = FDET_MEMORY_DEVICE; kind <= FDET_MEMORY_HOST; kind++)
      OK(t, fdet_free(context, kind, blocks[kind]));
    REFUSED(t, FDET_ERROR_ARGUMENT, "memory", fdet_allocate(context, (fdet_memory)3, 8, &nothing));
    REFUSED(t, FDET_ERROR_ARGUMENT, "from", fdet_copy(context, received, NULL, 8));
  }
}

static void state_outlives_its_context(test *t) {
  pool p = {.device = t->device};
  const fdet_context_options options = pooled_options(&p, (fdet_context_options){0});
  fdet_context *context = NULL;
  fdet_slater *slater = NULL;
  OK(t, fdet_context_create(t->device->name, &options, &context));
  EXPECT(t, fdet_slater_create(context, t->type, 5, 2, NULL, &slater) == FDET_OK);
  EXPECT(t, fdet_context_bytes(context) == p.bytes);
  fdet_context_destroy(context);
  EXPECT(t, fdet_slater_refresh(slater, 0, NULL) == FDET_OK && p.bytes > 0);
  fdet_slater_destroy(slater);
  EXPECT(t, p.bytes == 0);
  fdet_slater_destroy(NULL);
  fdet_context_destroy(NULL);
}

/* A new workload has a live proposal. After each operation, there is one only if that spares it or makes another. */
static void life_of_a_proposal(test *t) {
  for (operation op = INVERT; op < OPERATIONS; op++) {
    scope each = scope_begin(t);
    describe(t, "operation %d", op);
    workload *w = new_workload(t, (workload_setting){5, 2, op, true, false});
    run_operations(w, op, op + 1);
    if (op < ACCEPT || (op >= PROPOSE && op <= PROPOSE_ROWS))
      OK(t, run_operation(w, ACCEPT));
    else if (op == GROW || one_in(t, 2))
      REFUSED(t, FDET_ERROR_STATE, "proposal", run_operation(w, ACCEPT));
    else
      REFUSED(t, FDET_ERROR_STATE, "proposal", run_operation(w, ACCEPT_AND_PROPOSE));
    scope_end(t, each);
  }
  fdet_slater *slater = slater_of(t, small_example(t, 1), 0);
  const fdet_index row = fdet_row(0);
  REFUSED(t, FDET_ERROR_STATE, "proposal", fdet_slater_accept(slater, NULL, NULL, 0));
  OK(t, fdet_slater_propose(slater, &row, put(t, filled(t, 1, 1, 3, 1), ROW_MAJOR), NULL, NULL));
  check_info(t, slater, NULL);
  check_pending(t, slater, NULL);
  OK(t, fdet_slater_accept(slater, NULL, NULL, 0));
}

static void cancelled_proposals_leave_nothing(test *t) {
  twin *s = new_twin(t, 12, 3, (fdet_slater_options){.delay = 4});
  const fdet_batch *row = put(t, filled(t, 3, 1, 12, NAN), ROW_MAJOR),
                   *block = put(t, filled(t, 3, 6, 12, NAN), ROW_MAJOR);
  for (int64_t k = 0; k < 30; k++) {
    const fdet_index lines = {.count = k % 3 ? 6 : 1, .first = random_below(t, 7)};
    OK(t, k % 3 == 0   ? fdet_slater_propose(s->slater, &lines, row, NULL, NULL)
          : k % 3 == 1 ? fdet_slater_propose_rows(s->slater, &lines, block, NULL)
                       : fdet_slater_propose_columns(s->slater, &lines, block, NULL));
    step_moves(s, ANY_ROW, random_below(t, 3));
  }
  check_twin(s);
}

enum { THREADS = 4 };

typedef struct worker {
  test t; /* first, so that its address is the worker's */
  device device;
  int32_t threads;
} worker;

static void work(test *t) {
  const worker *w = (const worker *)t;
  use_fresh_context(t, (fdet_context_options){.threads = w->threads});
  twin *s = new_twin(t, 6 + random_below(t, 20), 3, (fdet_slater_options){0});
  for (int step = 0; step < (t->light ? 8 : 30); step++) step_at_random(s);
  check_twin(s);
  run_operations(new_workload(t, (workload_setting){24, t->light ? 3 : 40, random_bits(t), false, false}), INVERT,
                 ACCEPT);
  /* Each thread has its own message. */
  char cause[32];
  int64_t n = -1 - random_below(t, 100000);
  snprintf(cause, sizeof cause, "%ld", n);
  for (int k = 0; k < 200; k++)
    REFUSED(t, FDET_ERROR_ARGUMENT, cause, fdet_slater_create(t->context, t->type, n, 1, NULL, &(fdet_slater *){0}));
}

static void open_device(test *t) { OK(t, device_open(t->device, t->device->name, true)); }
static void close_device(test *t) { EXPECT(t, device_close(t->device)); }

static void *run_worker(void *object) {
  worker *w = object;
  run_guarded(&w->t, open_device);
  if (w->t.failures) return NULL;
  run_guarded(&w->t, work);
  run_guarded(&w->t, close_device);
  return NULL;
}

static worker *new_workers(test *t, int32_t threads) {
  worker *workers = scratch(t, THREADS, sizeof *workers);
  for (int k = 0; k < THREADS; k++) {
    worker *w = &workers[k];
    *w = (worker){
        .t = {.device = &w->device, .type = (fdet_type)(FDET_FLOAT32 + k), .light = t->light, .random = random_bits(t)},
        .device = {.name = t->device->name},
        .threads = threads};
    memcpy(w->t.name, t->name, sizeof t->name);
  }
  return workers;
}

static void contexts_in_threads(test *t) {
  worker *workers = new_workers(t, 1);
  pthread_t threads[THREADS];
  const int together = t->in_turn ? 1 : THREADS;
  for (int first = 0; first < THREADS; first += together) {
    for (int k = first; k < first + together; k++)
      if (pthread_create(&threads[k], NULL, run_worker, &workers[k])) abort();
    for (int k = first; k < first + together; k++) pthread_join(threads[k], NULL);
  }
  for (int k = 0; k < THREADS; k++) EXPECT(t, workers[k].t.failures == 0);
}

static void contexts_in_a_parallel_region(test *t) {
  worker *workers = new_workers(t, 3);
#pragma omp parallel for num_threads(THREADS)
  for (int k = 0; k < THREADS; k++) run_worker(&workers[k]);
  for (int k = 0; k < THREADS; k++) EXPECT(t, workers[k].t.failures == 0);
}

const test_case contexts_cases[] = {
    {"contexts/helpers", helpers, FLOAT64, CPU_ONLY},
    {"contexts/names", names, FLOAT64, AUTO},
    {"contexts/bad_options", bad_options, FLOAT64, AUTO},
    {"contexts/instruction_sets", instruction_sets, FLOAT64, CPU_ONLY},
    {"contexts/memory", memory, FLOAT64, AUTO},
    {"contexts/state_outlives_its_context", state_outlives_its_context, FLOAT64, AUTO},
    {"contexts/life_of_a_proposal", life_of_a_proposal, FLOAT64, AUTO},
    {"contexts/cancelled_proposals_leave_nothing", cancelled_proposals_leave_nothing, ALL_TYPES, AUTO},
    {"contexts/in_threads", contexts_in_threads, FLOAT64, AUTO},
    {"contexts/in_a_parallel_region", contexts_in_a_parallel_region, FLOAT64, CPU_ONLY},
    {0}};
