/* The device under test: its context, peers, memory, jobs and clocks. */
#include "bench.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

static int failures;

bool fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("FAILED: ");
  vprintf(format, arguments);
  printf("\n");
  va_end(arguments);
  failures++;
  return false;
}

int failure_count(void) { return failures; }

bool succeeded(fdet_status status) { return status == FDET_OK || fail("%s", fdet_last_error()); }

double wall_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool open_peers(machine *host) {
  const options *chosen = &host->options;
  if (host->on_cpu) {
    if (open_openblas(chosen->openblas, &host->peers[host->peer_count])) host->peer_count++;
    if (open_mkl(chosen->mkl, &host->peers[host->peer_count])) host->peer_count++;
    if (host->peer_count > 0) host->peers[host->peer_count++] = loop_peer();
  }
#ifdef BENCH_WITH_CUDA
  if (strncasecmp(chosen->device, "cuda", 4) == 0) {
    const char *colon = strchr(chosen->device, ':');
    host->gpu = open_cuda(colon ? (int)strtol(colon + 1, NULL, 10) : 0, fdet_context_stream(host->context), host->peers,
                          &host->peer_count);
    return host->gpu != NULL;
  }
#endif
  return true;
}

bool machine_open(machine *host) {
  const fdet_context_options one_thread = {.size = sizeof one_thread, .threads = 1};
  host->on_cpu = strncasecmp(host->options.device, "cpu", 3) == 0;
  return succeeded(fdet_context_create(host->options.device, &one_thread, &host->context)) && open_peers(host);
}

fdet_context *sibling_context(const machine *host, fdet_provider provider, int threads) {
  const fdet_context_options chosen = {
      .size = sizeof chosen, .stream = fdet_context_stream(host->context), .threads = threads, .provider = provider};
  fdet_context *context = NULL;
  succeeded(fdet_context_create(host->options.device, &chosen, &context));
  return context;
}

void *arena_take_from(arena *memory, fdet_memory kind, size_t bytes) {
  void *pointer = NULL;
  if (memory->count == COUNT(memory->blocks)) memory->failed = !fail("too many allocations for one race");
  if (!memory->failed) memory->failed = !succeeded(fdet_allocate(memory->host->context, kind, bytes, &pointer));
  if (memory->failed) return NULL;
  memory->blocks[memory->count].pointer = pointer;
  memory->blocks[memory->count++].memory = kind;
  return pointer;
}

void *arena_take(arena *memory, size_t bytes) { return arena_take_from(memory, FDET_MEMORY_DEVICE, bytes); }

void arena_free(arena *memory) {
  for (int i = 0; i < memory->count; i++) {
    succeeded(fdet_free(memory->host->context, memory->blocks[i].memory, memory->blocks[i].pointer));
  }
  memory->count = 0;
}

bool copy_bytes(const machine *host, void *to, const void *from, size_t bytes) {
  return succeeded(fdet_copy(host->context, to, from, bytes));
}

bool copy_and_wait(const machine *host, void *to, const void *from, size_t bytes) {
  return copy_bytes(host, to, from, bytes) && succeeded(fdet_synchronize(host->context));
}

size_t batch_bytes(const fdet_batch *a) { return (size_t)(a->count * a->rows * a->columns) * type_bytes(a->type); }

fdet_batch transposed(fdet_batch a) {
  fdet_batch flipped = a;
  flipped.rows = a.columns;
  flipped.columns = a.rows;
  flipped.row_stride = a.column_stride;
  flipped.column_stride = a.row_stride;
  return flipped;
}

bool runs_jobs_in_place(const machine *host) { return host->on_cpu || host->gpu; }

static void run_job_on_host(const job *task) {
  const int64_t items = job_items(task);
  for (int64_t item = 0; item < items; item++) job_item(task, item);
}

/* For a device that the benchmark has no kernels for: the job's matrices and pivots visit the host. */
static bool run_job_on_copies(const machine *host, job task) {
  const bool writes = task.kind == JOB_RANDOM || task.kind == JOB_IDENTITY;
  const bool reads = task.kind == JOB_MULTIPLY || task.kind == JOB_DETERMINANT;
  const size_t bytes = batch_bytes(&task.a), pivot_bytes = (size_t)(task.a.count * task.a.rows) * sizeof(int32_t);
  void *on_device = task.a.data, *matrices = calloc(bytes, 1);
  int32_t *pivots = calloc(pivot_bytes, 1);
  bool ok = matrices && pivots;
  if (!ok) fail("out of host memory");
  ok = ok && (!reads || copy_and_wait(host, matrices, on_device, bytes));
  ok = ok && (!task.pivots || copy_and_wait(host, pivots, task.pivots, pivot_bytes));
  task.a.data = matrices;
  task.pivots = pivots;
  if (ok) run_job_on_host(&task);
  ok = ok && (!writes || copy_and_wait(host, on_device, matrices, bytes));
  free(matrices);
  free(pivots);
  return ok;
}

bool run_job(const machine *host, job task) {
  if (host->gpu) return host->gpu->run_job(&task);
  if (!host->on_cpu) return run_job_on_copies(host, task);
  run_job_on_host(&task);
  return true;
}
