/* Timing. The entrants take turns, so that a machine's moods touch all alike, and each keeps its best time. Every run
 * starts from restored data and has its result checked. */
#include "bench.h"

typedef struct schedule {
  int least_rounds, most_rounds;
  double seconds;         /* an entrant stops, past the least rounds, once its turns have taken this long */
  double turn_seconds;    /* a turn repeats a short run for this long, so that the code is hot too */
  double warming_seconds; /* and makes WARMING_RUNS within this time, since the first finds the cache cold */
} schedule;

enum { WARMING_RUNS = 3 };

static const schedule cpu_schedule = {
    .least_rounds = 3, .most_rounds = 40, .seconds = 0.05, .turn_seconds = 1e-3, .warming_seconds = 0.1};
static const schedule gpu_schedule = {.least_rounds = 1, .most_rounds = 5, .seconds = 0.08};

entrant *race_enter(race *contest, entrant entering, const char *name, const char *variant) {
  if (contest->count == MOST_ENTRANTS) {
    fail("more than %d entrants: %s takes the place of the last", MOST_ENTRANTS, name);
    contest->count--;
  }
  snprintf(entering.name, sizeof entering.name, "%s", name);
  snprintf(entering.variant, sizeof entering.variant, "%s", variant);
  entering.seconds = NAN;
  contest->entrants[contest->count] = entering;
  return &contest->entrants[contest->count++];
}

/* The restoring work is still in the stream, so that a single launch's latency is hidden, as in a real run. */
static bool time_on_gpu(const gpu_runtime *gpu, const entrant *runner, double *seconds) {
  return gpu->start_timer() && (runner->graph ? gpu->launch_graph(runner->graph) : runner->run(runner)) &&
         gpu->stop_timer(seconds);
}

static bool time_on_host(const race *contest, const entrant *runner, double *seconds) {
  const machine *host = contest->host;
  if (!succeeded(fdet_synchronize(host->context))) return false;
  const double start = wall_seconds();
  const bool ok = runner->run(runner) && succeeded(fdet_synchronize(host->context));
  *seconds = wall_seconds() - start;
  return ok;
}

static bool attempt(const race *contest, entrant *runner, double *seconds) {
  const gpu_runtime *gpu = contest->by_wall_clock ? NULL : contest->host->gpu;
  if (runner->measure) return runner->measure(runner, seconds) && runner->residual < RESIDUAL_LIMIT;
  if (!runner->restore(runner)) return false;
  if (!(gpu ? time_on_gpu(gpu, runner, seconds) : time_on_host(contest, runner, seconds))) return false;
  runner->residual = worse(runner->residual, runner->check(runner));
  return runner->residual < RESIDUAL_LIMIT;
}

static bool capture(const gpu_runtime *gpu, entrant *runner) {
  if (!gpu->begin_capture()) return false;
  const bool ran = runner->run(runner);
  return gpu->end_capture(&runner->graph) && ran;
}

/* A first run loads code and takes workspace, and a graph's first launch uploads it. Neither is timed. */
static bool warm_up(const race *contest, entrant *runner) {
  double unused = 0;
  if (!attempt(contest, runner, &unused)) return false;
  return !runner->as_graph || (capture(contest->host->gpu, runner) && attempt(contest, runner, &unused));
}

static bool take_turn(const race *contest, entrant *runner, const schedule *plan) {
  const double start = wall_seconds();
  const int warm = runner->runs + WARMING_RUNS;
  do {
    double seconds = 0;
    if (!attempt(contest, runner, &seconds)) return false;
    runner->seconds = fmin(runner->seconds, seconds);
    runner->runs++;
  } while (wall_seconds() - start < (runner->runs < warm ? plan->warming_seconds : plan->turn_seconds));
  runner->spent += wall_seconds() - start;
  return true;
}

static void disqualify(const race *contest, entrant *runner) {
  fail("%s %s at %dx%d, residual %.3g", runner->name, runner->variant, contest->size.n, contest->size.batch,
       runner->residual);
  runner->failed = true;
  runner->seconds = NAN;
}

void race_run(race *contest) {
  const schedule *plan = contest->host->on_cpu ? &cpu_schedule : &gpu_schedule;
  const double effort = contest->host->options.effort * (contest->is_thorough ? 5 : 1);
  entrant *const first = contest->entrants, *const end = first + contest->count;
  for (entrant *runner = first; runner < end; runner++) {
    if (!runner->absent && !warm_up(contest, runner)) disqualify(contest, runner);
  }
  for (int round = 0; round < plan->least_rounds || round < plan->most_rounds * effort; round++) {
    for (entrant *runner = first; runner < end; runner++) {
      const bool done = round >= plan->least_rounds && runner->spent > plan->seconds * effort;
      if (runner->absent || runner->failed || done) continue;
      if (!take_turn(contest, runner, plan)) disqualify(contest, runner);
    }
  }
  for (entrant *runner = first; runner < end; runner++) {
    if (runner->graph) contest->host->gpu->destroy_graph(runner->graph);
    runner->graph = NULL;
  }
}
