/* Runs the cases on each device, for each instruction set, type and provider. docs/testing.md describes the flags. */
#include <dlfcn.h>
#include <getopt.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "device.h"

enum { MOST_REPEATS = 16, MOST_JOBS = 256, EXIT_USAGE = 2, EXIT_SKIPPED = 77 };

static const char usage[] =
    "usage: fermidet_tests [--device NAME]... [--type float32|float64|complex64|complex128]... [--filter TEXT]...\n"
    "         [--shard I/N] [--jobs N] [--light] [--data FOLDER] [--seed N] [--list] [--verbose] [--residuals]\n"
    "         [--sleep] [--in-turn]\n";
static const char *const type_names[] = {"", "float32", "float64", "complex64", "complex128"};
static const char *const provider_names[] = {"", " own", " vendor"};

typedef struct run {
  const char *devices[MOST_REPEATS], *filters[MOST_REPEATS], *data;
  int device_count, filter_count, types;
  long shard, shards, jobs;
  uint64_t seed;
  bool light, list, verbose, residuals, sleep, in_turn;
  int devices_opened;
  atomic_int matched, passed, failed, skipped;
  atomic_long next_ticket;
} run;

/* A thread with its own contexts. Each goes down the whole list of cases, and runs those whose ticket it draws. */
typedef struct worker {
  run *r;
  const char *label;
  device device;
  long matched, in_shard, ticket;
  pthread_t thread;
} worker;

static _Thread_local const test *running;
static _Thread_local const test_case *running_case;
static struct sigaction previous_actions[NSIG];

/* Names the case, then lets the fault happen again under the previous handler, which may be a sanitizer's. */
static void report_crash(int signal_number) {
  const char *const parts[] = {"CRASH ", running ? running->name : "", " (", running ? running->where : "", ")\n"};
  for (int64_t k = 0; k < LENGTH(parts); k++)
    if (write(STDOUT_FILENO, parts[k], strlen(parts[k])) < 0) break;
  sigaction(signal_number, &previous_actions[signal_number], NULL);
}

static double processor_seconds(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

static bool is_selected(worker *w, const char *name) {
  run *r = w->r;
  bool matches = r->filter_count == 0;
  for (int k = 0; k < r->filter_count; k++) matches = matches || strstr(name, r->filters[k]);
  if (!matches) return false;
  r->matched++;
  /* The turn moves on by one each round, so that no shard gets all the cases of one type. */
  const long position = w->matched++;
  if ((position + position / r->shards) % r->shards != r->shard) return false;
  if (w->ticket < w->in_shard) w->ticket = r->next_ticket++;
  return w->ticket == w->in_shard++;
}

static void run_body(test *t) {
  use_shared_context(t);
  running_case->run(t);
}

static void run_case(worker *w, const test_case *c, fdet_type type, fdet_provider provider) {
  run *r = w->r;
  test t = {.device = &w->device, .type = type, .provider = provider, .light = r->light, .data = r->data};
  t.in_turn = r->in_turn;
  snprintf(t.name, sizeof t.name, "%s %s %s%s", c->name, type_names[type], w->label, provider_names[provider]);
  if (!is_selected(w, t.name)) return;
  if (r->list) {
    puts(t.name);
    return;
  }
  /* A case draws the same numbers on every device, and whatever else runs. */
  t.random = r->seed * 8 + type;
  for (const char *letter = c->name; *letter; letter++) t.random = random_bits(&t) + (uint64_t)*letter;
  const double start = processor_seconds();
  running = &t;
  running_case = c;
  run_guarded(&t, run_body);
  running = NULL;
  if (t.failures)
    r->failed++;
  else if (t.skipped)
    r->skipped++;
  else
    r->passed++;
  if (t.skipped && (r->verbose || !r->light)) printf("skip %s: %s\n", t.name, t.skipped);
  if (r->verbose) printf("%7.2f s %s\n", processor_seconds() - start, t.name);
}

static int providers_of(const device *d, const test_case *c) {
  if (!d->is_cpu) return c->providers & CPU_ONLY ? 0 : c->providers;
  return c->providers & GPU_ONLY ? 0 : AUTO;
}

/* Closes the worker's device too. */
static void *run_cases(void *object) {
  worker *w = object;
  device *d = &w->device;
  for (const test_case *const *file = suite; *file; file++)
    for (const test_case *c = *file; c->name; c++)
      for (fdet_provider provider = FDET_PROVIDER_AUTO; provider <= FDET_PROVIDER_VENDOR; provider++)
        for (fdet_type type = FDET_FLOAT32; type <= FDET_COMPLEX128; type++)
          if (providers_of(d, c) & (1 << provider) && c->types & w->r->types & (1 << type))
            run_case(w, c, type, provider);
  if (device_close(d)) return NULL;
  printf("FAIL %s: %zu bytes leaked, %ld bad releases\n", w->label, d->pool.bytes, d->pool.bad_releases);
  w->r->failed++;
  return NULL;
}

static void print_residuals(const worker *workers, long count) {
  printf("| type | invert | lu_factor | lu_solve | lu_invert |\n");
  for (fdet_type type = FDET_FLOAT32; type <= FDET_COMPLEX128; type++) {
    printf("| %s |", type_names[type]);
    for (int kind = 0; kind < RESIDUAL_KINDS; kind++) {
      double worst = 0;
      for (long k = 0; k < count; k++) worst = fmax(worst, workers[k].device.worst[kind][type]);
      printf(" %.2f |", worst);
    }
    printf("\n");
  }
}

static bool open_worker(worker *w, run *r, const char *name, const char *label, bool required) {
  *w = (worker){.r = r, .label = label, .ticket = -1};
  const fdet_status status = device_open(&w->device, name, r->light);
  if (status == FDET_OK) return true;
  const bool absent = status == FDET_ERROR_UNAVAILABLE && !required;
  printf("%s %s: %s\n", absent ? "skip" : "FAIL", label, fdet_last_error());
  if (absent)
    r->skipped++;
  else
    r->failed++;
  return false;
}

static void run_device(run *r, const char *name, const char *label, bool required) {
  static worker workers[MOST_JOBS];
  if (!open_worker(workers, r, name, label, required)) return;
  r->devices_opened++;
  r->next_ticket = 0;
  if (!r->list) printf("%s is %s\n", label, fdet_context_description(workers->device.plain));
  /* A case on the CPU may change the environment, which threads share. */
  const long jobs = workers->device.is_cpu ? 1 : r->jobs;
  long count = 1;
  for (; count < jobs && open_worker(&workers[count], r, name, label, true); count++)
    if (pthread_create(&workers[count].thread, NULL, run_cases, &workers[count])) abort();
  run_cases(workers);
  for (long k = 1; k < count; k++) pthread_join(workers[k].thread, NULL);
  if (r->residuals) print_residuals(workers, count);
}

/* "cpu" stands for every instruction set, unless the environment picks one. */
static void run_named(run *r, const char *name, bool required) {
  static const char *const sets[] = {"avx512", "avx2", "neon", "baseline"};
  if (strcasecmp(name, "cpu") != 0 || getenv("FERMIDET_ISA")) {
    run_device(r, name, name, required);
    return;
  }
  for (int64_t k = 0; k < LENGTH(sets); k++) {
    setenv("FERMIDET_ISA", sets[k], true);
    run_device(r, name, sets[k], k == LENGTH(sets) - 1);
  }
  unsetenv("FERMIDET_ISA");
}

static bool add_type(run *r, const char *name) {
  for (int type = FDET_FLOAT32; type <= FDET_COMPLEX128; type++)
    if (strcasecmp(name, type_names[type]) == 0) {
      r->types |= 1 << type;
      return true;
    }
  return false;
}

static bool set_shard(run *r, const char *text) {
  char *rest = NULL;
  r->shard = strtol(text, &rest, 10) - 1;
  r->shards = *rest == '/' ? strtol(rest + 1, &rest, 10) : 0;
  return !*rest && r->shard >= 0 && r->shard < r->shards;
}

/* A thread that waits for a CUDA card spins, unless the driver is told otherwise before the card is opened. */
static bool sleep_on_cuda(void) {
  enum { BLOCKING_SYNC = 4 };
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return false;
  int (*start)(unsigned) = NULL, (*set_flags)(int, unsigned) = NULL;
  *(void **)&start = dlsym(driver, "cuInit");
  *(void **)&set_flags = dlsym(driver, "cuDevicePrimaryCtxSetFlags_v2");
  return start(0) == 0 && set_flags(0, BLOCKING_SYNC) == 0;
}

static bool parse(run *r, int count, char **arguments) {
  static const struct option options[] = {
      {"device", required_argument, NULL, 'd'}, {"type", required_argument, NULL, 't'},
      {"filter", required_argument, NULL, 'f'}, {"shard", required_argument, NULL, 's'},
      {"jobs", required_argument, NULL, 'j'},   {"data", required_argument, NULL, 'D'},
      {"seed", required_argument, NULL, 'S'},   {"light", no_argument, NULL, 'L'},
      {"list", no_argument, NULL, 'l'},         {"verbose", no_argument, NULL, 'v'},
      {"residuals", no_argument, NULL, 'r'},    {"sleep", no_argument, NULL, 'z'},
      {"in-turn", no_argument, NULL, 'i'},      {0}};
  bool valid = true;
  for (int option; valid && (option = getopt_long(count, arguments, "", options, NULL)) != -1;) {
    switch (option) {
    case 'd': r->devices[r->device_count++] = optarg; break;
    case 'f': r->filters[r->filter_count++] = optarg; break;
    case 't': valid = add_type(r, optarg); break;
    case 's': valid = set_shard(r, optarg); break;
    case 'j': r->jobs = strtol(optarg, NULL, 10); break;
    case 'D': r->data = optarg; break;
    case 'S': r->seed = strtoull(optarg, NULL, 10); break;
    case 'L': r->light = true; break;
    case 'l': r->list = true; break;
    case 'v': r->verbose = true; break;
    case 'r': r->residuals = true; break;
    case 'z': r->sleep = true; break;
    case 'i': r->in_turn = true; break;
    default: valid = false;
    }
    valid = valid && r->device_count < MOST_REPEATS && r->filter_count < MOST_REPEATS;
  }
  if (!r->types) r->types = ALL_TYPES;
  return valid && optind == count && r->jobs >= 1 && r->jobs <= MOST_JOBS;
}

int main(int count, char **arguments) {
  run r = {.shards = 1, .jobs = 1};
  if (!parse(&r, count, arguments)) {
    fputs(usage, stderr);
    return EXIT_USAGE;
  }
  if (r.sleep && !sleep_on_cuda()) {
    puts("FAIL --sleep needs CUDA's driver and a card");
    return EXIT_FAILURE;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  for (int64_t k = 0; k < LENGTH(faults); k++)
    sigaction(faults[k], &(struct sigaction){.sa_handler = report_crash}, &previous_actions[faults[k]]);
  for (int k = 0; k < r.device_count; k++) run_named(&r, r.devices[k], true);
  for (const char *const *name = usual_devices; r.device_count == 0 && *name; name++) run_named(&r, *name, false);
  if (r.devices_opened == 0 && !r.failed) return EXIT_SKIPPED;
  if (r.matched == 0 && !r.failed) {
    puts("FAIL no case matches");
    r.failed++;
  }
  if (!r.list) printf("%d passed, %d failed, %d skipped\n", r.passed, r.failed, r.skipped);
  return r.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
