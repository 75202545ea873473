/* The race of one sweep: every row of every walker is offered a new one, and the state ends flushed.
 *
 * The matrices are random plus a multiple of the identity. A sweep does not pivot, so that changes no time; but it
 * keeps every ratio near 1, and so the check can be as strict as that of an inversion. */
#include "bench.h"

#include <string.h>

typedef enum sweep_kind {
  ALL_ACCEPTED,  /* move by move, in row order */
  HALF_ACCEPTED, /* with the caller's decision between one proposal and the next */
  ROW_EACH,      /* all accepted, each walker in its own order of the rows */
  ONE_CALL
} sweep_kind;

typedef struct sweep_way {
  const char *name;
  sweep_kind kind;
  bool as_graph; /* where there are graphs */
} sweep_way;

static const sweep_way ways[] = {
    {"moves", ALL_ACCEPTED, true}, {"call", ONE_CALL, true}, {"launches", ALL_ACCEPTED, false},
    {"half", HALF_ACCEPTED, true}, {"rows", ROW_EACH, true},
};

typedef struct sweep {
  machine *host;
  sweep_problem shared;
  fdet_batch start, start_dual, proposals, shuffled, dual, ratios, thresholds;
  double *sign, *logabsdet;
  int32_t *rows, *decisions, *all_true; /* entry i * walkers + w is about move i of walker w */
  checker check;
} sweep;

static bool restore_ours(const entrant *self) {
  const sweep *test = self->problem;
  return succeeded(fdet_slater_load_inverse(self->state, &test->start, NULL, &test->start_dual, test->sign,
                                            test->logabsdet, FDET_TRANSPOSE)) &&
         succeeded(fdet_slater_flush(self->state));
}

/* Each proposal first commits the one before, so that a move is one call. */
static bool run_moves(const sweep *test, fdet_slater *state, sweep_kind kind) {
  const int64_t n = test->start.rows, walkers = test->start.count;
  const size_t row_bytes = (size_t)n * type_bytes(test->start.type);
  fdet_batch values = kind == ROW_EACH ? test->shuffled : test->proposals;
  fdet_mask accepted = {.data = test->all_true, .bits = 32};
  values.rows = 1;
  for (int64_t move = 0; move < n; move++) {
    const fdet_index row = kind == ROW_EACH ? fdet_row_each(test->rows + move * walkers, 32) : fdet_row(move);
    if (!succeeded(fdet_slater_propose(state, &row, &values, &test->ratios, move ? &accepted : NULL))) return false;
    values.data = (char *)values.data + row_bytes;
    if (kind != HALF_ACCEPTED) continue;
    accepted.data = test->decisions + move * walkers;
    const job decide = {.kind = JOB_DECIDE, .a = test->ratios, .seed = 100 + (uint64_t)move, .accepted = accepted.data};
    if (!run_job(test->host, decide)) return false;
  }
  return succeeded(fdet_slater_accept(state, &accepted, NULL, 0)) && succeeded(fdet_slater_flush(state));
}

static bool run_ours(const entrant *self) {
  const sweep *test = self->problem;
  const sweep_way *way = self->method;
  if (way->kind != ONE_CALL) return run_moves(test, self->state, way->kind);
  const fdet_mask accepted = {.data = test->decisions, .bits = 32};
  return succeeded(fdet_slater_sweep(self->state, &test->proposals, &test->thresholds, NULL, 2, &accepted));
}

static double check_dual(const sweep *test, int32_t *accepted) {
  return sweep_residual(&test->check, test->start, test->proposals, accepted, transposed(test->dual));
}

static double check_ours(const entrant *self) {
  const sweep *test = self->problem;
  const sweep_way *way = self->method;
  if (!succeeded(fdet_slater_inverse(self->state, &test->dual, FDET_TRANSPOSE))) return NAN;
  return check_dual(test, way->kind == HALF_ACCEPTED ? test->decisions : NULL);
}

static bool restore_peer(const entrant *self) {
  const sweep *test = self->problem;
  return copy_bytes(test->host, test->dual.data, test->start_dual.data, batch_bytes(&test->dual));
}

static bool run_peer(const entrant *self) {
  const sweep *test = self->problem;
  return self->library->sweep(self->library->state, &test->shared, self->delay);
}

static double check_peer(const entrant *self) { return check_dual(self->problem, NULL); }

/* The rows of each walker's moves, a mask that accepts everything, and thresholds that do. */
static bool make_moves(sweep *test, arena *memory, shape size) {
  const size_t walkers = (size_t)size.batch, moves = (size_t)size.n * walkers;
  test->rows = arena_take(memory, moves * sizeof(int32_t));
  test->decisions = arena_take(memory, moves * sizeof(int32_t));
  test->all_true = arena_take(memory, walkers * sizeof(int32_t));
  test->thresholds = fdet_row_major(FDET_FLOAT64, arena_take(memory, moves * sizeof(double)), size.batch, 1, size.n);
  int32_t *integers = arena_take_from(memory, FDET_MEMORY_HOST, (moves + walkers) * sizeof(int32_t));
  double *thresholds = arena_take_from(memory, FDET_MEMORY_HOST, moves * sizeof(double));
  if (memory->failed) return false;
  for (size_t i = 0; i < moves; i++) {
    integers[i] = (int32_t)shuffled_row((int64_t)(i % walkers), (int64_t)(i / walkers), size.n);
    thresholds[i] = -100;
  }
  for (size_t w = 0; w < walkers; w++) integers[moves + w] = 1;
  return copy_bytes(test->host, test->rows, integers, moves * sizeof(int32_t)) &&
         copy_bytes(test->host, test->all_true, integers + moves, walkers * sizeof(int32_t)) &&
         copy_and_wait(test->host, test->thresholds.data, thresholds, moves * sizeof(double));
}

static bool prepare(sweep *test, arena *memory, fdet_type type, shape size) {
  const size_t walkers = (size_t)size.batch, n = (size_t)size.n;
  fdet_batch *const matrices[] = {&test->start,    &test->start_dual, &test->proposals,
                                  &test->shuffled, &test->dual,       NULL};
  for (int i = 0; matrices[i]; i++) {
    *matrices[i] =
        fdet_row_major(type, arena_take(memory, walkers * n * n * type_bytes(type)), size.batch, size.n, size.n);
  }
  test->ratios = fdet_row_major(type, arena_take(memory, walkers * type_bytes(type)), size.batch, 1, 1);
  test->sign = arena_take(memory, 2 * walkers * sizeof(double));
  test->logabsdet = arena_take(memory, walkers * sizeof(double));
  const size_t scratch = sweep_scratch(n, n < MOST_PEER_DELAY ? n : MOST_PEER_DELAY) * walkers * type_bytes(type);
  test->shared = (sweep_problem){
      type, size.n, size.batch, test->proposals.data, test->dual.data, test->ratios.data, arena_take(memory, scratch)};
  test->check = checker_make(memory, size);
  const machine *host = test->host;
  const double shift = 3 * sqrt(size.n);
  return make_moves(test, memory, size) &&
         run_job(host, (job){.kind = JOB_RANDOM, .a = test->start, .seed = 5, .shift = shift}) &&
         run_job(host, (job){.kind = JOB_RANDOM, .a = test->proposals, .seed = 6, .shift = shift}) &&
         run_job(host, (job){.kind = JOB_RANDOM, .a = test->shuffled, .seed = 6, .shift = shift, .shuffled = true}) &&
         succeeded(fdet_invert(host->context, &test->start, &test->start_dual, test->sign, test->logabsdet, NULL,
                               FDET_TRANSPOSE));
}

static bool is_listed(const char *list, const char *name) {
  const size_t length = strlen(name);
  for (const char *at = strstr(list, name); at; at = strstr(at + 1, name)) {
    if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0')) return true;
  }
  return false;
}

static bool is_possible(const machine *host, const sweep_way *way) {
  return (way->as_graph || host->gpu) && (way->kind != HALF_ACCEPTED || runs_jobs_in_place(host));
}

/* The ways share one state, in a context of its own, whose bytes are then the memory that a sweep needs. */
static void enter_ours(race *contest, sweep *test, const setting *how, int delay, const char *only,
                       const char *suffix) {
  const machine *host = test->host;
  const fdet_slater_options chosen = {.size = sizeof chosen, .delay = delay};
  fdet_slater_shape made = {.size = sizeof made};
  entrant ours = {.is_peer = how->is_baseline, .restore = restore_ours, .run = run_ours, .check = check_ours};
  ours.problem = test;
  ours.context = sibling_context(host, how->provider, how->threads);
  const bool stands_no_chance = how->delay > 0 && how->delay < contest->size.n / 96;
  ours.absent = !ours.context || delay > contest->size.n || stands_no_chance ||
                !succeeded(fdet_slater_create(ours.context, contest->type, contest->size.n, contest->size.batch,
                                              &chosen, &ours.state)) ||
                !succeeded(fdet_slater_describe(ours.state, &made));
  if (contest->host->on_cpu && how->threads != 1) contest->by_wall_clock = true;
  const int before = contest->count;
  for (const sweep_way *way = ways; way < ways + COUNT(ways); way++) {
    if (!is_possible(host, way) || (only && !is_listed(only, way->name))) continue;
    char name[LABEL_BYTES], variant[LABEL_BYTES];
    snprintf(name, sizeof name, "%s%s", way->name, suffix);
    snprintf(variant, sizeof variant, "delay %d", (int)made.delay);
    ours.method = way;
    ours.as_graph = way->as_graph && host->gpu;
    race_enter(contest, ours, name, variant);
  }
  if (contest->count > before) return;
  fail("no sweep of \"%s\" runs on this device", only);
  fdet_slater_destroy(ours.state);
  fdet_context_destroy(ours.context);
}

static void enter_setting(race *contest, sweep *test, const setting *how, const char *only) {
  const options *chosen = &test->host->options;
  char suffix[LABEL_BYTES / 2] = "";
  if (how->is_baseline) snprintf(suffix, sizeof suffix, ", %s", how->name);
  if (chosen->delay_count == 0 || how->is_baseline) {
    enter_ours(contest, test, how, how->delay, only, suffix);
    return;
  }
  for (int i = 0; i < chosen->delay_count; i++) {
    snprintf(suffix, sizeof suffix, "/%d", chosen->delays[i]);
    enter_ours(contest, test, how, chosen->delays[i], only ? only : "moves,call", suffix);
  }
}

static void enter_peers(race *contest, sweep *test) {
  const machine *host = test->host;
  for (const peer *library = host->peers; library < host->peers + host->peer_count; library++) {
    for (int delay = 1; library->sweep && delay <= MOST_PEER_DELAY; delay *= 2) {
      const entrant rival = {.is_peer = true,
                             .absent = delay > contest->size.n || !library->sweep_suits(&test->shared, delay),
                             .as_graph = host->gpu != NULL,
                             .restore = restore_peer,
                             .run = run_peer,
                             .check = check_peer,
                             .problem = test,
                             .library = library,
                             .delay = delay};
      char variant[LABEL_BYTES];
      snprintf(variant, sizeof variant, "delay %d", delay);
      race_enter(contest, rival, library->name, variant);
    }
  }
}

static void retire_ours(race *contest) {
  for (int i = 0; i < contest->count; i++) {
    entrant *runner = &contest->entrants[i];
    if (!runner->context) continue;
    runner->bytes = fdet_context_bytes(runner->context);
    if (i + 1 < contest->count && runner[1].context == runner->context) continue;
    fdet_slater_destroy(runner->state);
    fdet_context_destroy(runner->context);
  }
}

double race_sweep(table *results, const lineup *field, const char *only, shape size) {
  machine *host = results->host;
  const double scalars = (double)size.n * size.n * size.batch;
  race contest = {.host = host, .type = results->type, .size = size};
  arena memory = {.host = host};
  sweep test = {.host = host};
  if (prepare(&test, &memory, results->type, size)) {
    for (int i = 0; i < field->setting_count; i++) enter_setting(&contest, &test, &field->settings[i], only);
    if (field->with_peers) enter_peers(&contest, &test);
    const double bytes = 3 * scalars * (double)type_bytes(contest.type);
    if (!contest.by_wall_clock) contest.floor = floor_seconds(host, contest.type, bytes, 4 * scalars * size.n);
    race_run(&contest);
    retire_ours(&contest);
    table_add(results, &contest);
  }
  arena_free(&memory);
  return contest.count ? contest.entrants[0].seconds : NAN;
}
