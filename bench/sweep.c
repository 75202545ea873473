/* The race of one sweep: every row of every walker is offered a new one, and the state ends flushed.
 *
 * The matrices are random plus a multiple of the identity. A sweep does not pivot, so that changes no time; but it
 * keeps every ratio near 1, and so the check can be as strict as that of an inversion. */
#include "bench.h"

#include <string.h>

typedef enum sweep_kind {
  IN_ROW_ORDER, /* move by move, with the caller's decision, if any, between one proposal and the next */
  ROW_EACH,     /* move by move, each walker in its own order of the rows */
  ONE_CALL
} sweep_kind;

typedef struct sweep_way {
  const char *name;
  sweep_kind kind;
  bool as_graph; /* where there are graphs */
} sweep_way;

static const sweep_way ways[] = {{"moves", IN_ROW_ORDER, true},
                                 {"call", ONE_CALL, true},
                                 {"launches", IN_ROW_ORDER, false},
                                 {"rows", ROW_EACH, true}};

typedef struct sweep {
  machine *host;
  sweep_rule rule;
  sweep_problem shared;
  fdet_batch start, start_dual, proposals, shuffled, dual, ratios, thresholds, coupling;
  double *sign, *logabsdet;
  int32_t *rows; /* entry i * walkers + w is the row of move i of walker w */
  int32_t *all_true;
  decisions by_move, by_walker; /* two layouts of one array */
  int32_t *host_decisions;
  int32_t *first_decisions; /* on the host, by walker: those of the first run, which every other must repeat */
  bool has_run;
  double acceptance;
  checker check;
} sweep;

static bool restore_ours(const entrant *self) {
  const sweep *test = self->problem;
  return succeeded(fdet_slater_load_inverse(self->state, &test->start, NULL, &test->start_dual, test->sign,
                                            test->logabsdet, FDET_TRANSPOSE)) &&
         succeeded(fdet_slater_flush(self->state));
}

/* The CPU's peers decide in a plain loop, which costs less than a job for any type. */
static void decide_as_peers(const sweep *test, int64_t move) {
  const double *ratios = test->ratios.data, *thresholds = test->thresholds.data;
  for (int64_t w = 0; w < test->ratios.count; w++)
    *decision_at(&test->by_move, w, move) =
        is_accepted(ratios[w] * ratios[w], 0, thresholds[w * test->start.rows + move]);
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
    if (test->rule == ACCEPT_ALL) continue;
    accepted.data = decision_at(&test->by_move, 0, move);
    if (test->host->on_cpu && test->ratios.type == FDET_FLOAT64) {
      decide_as_peers(test, move);
      continue;
    }
    const job decide = {
        .kind = JOB_DECIDE, .a = test->ratios, .accepted = test->by_move, .move = move, .thresholds = test->thresholds};
    if (!run_job(test->host, decide)) return false;
  }
  return succeeded(fdet_slater_accept(state, &accepted, NULL, 0)) && succeeded(fdet_slater_flush(state));
}

static bool run_ours(const entrant *self) {
  const sweep *test = self->problem;
  const sweep_way *way = self->method;
  if (way->kind != ONE_CALL) return run_moves(test, self->state, way->kind);
  const fdet_mask accepted = {.data = test->by_walker.data, .bits = 32};
  const fdet_batch *coupling = test->rule == ACCEPT_COUPLED ? &test->coupling : NULL;
  return succeeded(fdet_slater_sweep(self->state, &test->proposals, &test->thresholds, coupling, 2, &accepted));
}

/* Rounding may turn a tie, and with it the walker's later moves. So one decision in a thousand may differ. */
static bool repeats_first_run(sweep *test, const decisions *made) {
  const int64_t n = test->start.rows, moves = n * test->start.count;
  int64_t differences = 0, accepted = 0;
  for (int64_t i = 0; i < moves; i++) {
    const int32_t decision = *decision_at(made, i / n, i % n) != 0;
    if (!test->has_run) test->first_decisions[i] = decision;
    differences += decision != test->first_decisions[i];
    accepted += decision;
  }
  test->has_run = true;
  test->acceptance = (double)accepted / (double)moves;
  return 1000 * differences <= moves || fail("%lld decisions differ from the first run's", (long long)differences);
}

static double check_dual(sweep *test, decisions made) {
  const fdet_batch inverse = transposed(test->dual);
  if (test->rule == ACCEPT_ALL)
    return sweep_residual(&test->check, test->start, test->proposals, (decisions){0}, inverse);
  const size_t bytes = (size_t)(test->start.rows * test->start.count) * sizeof(int32_t);
  decisions on_host = made;
  on_host.data = test->host_decisions;
  if (!copy_and_wait(test->host, on_host.data, made.data, bytes) || !repeats_first_run(test, &on_host)) return NAN;
  return sweep_residual(&test->check, test->start, test->proposals, runs_jobs_in_place(test->host) ? made : on_host,
                        inverse);
}

static double check_ours(const entrant *self) {
  sweep *test = self->problem;
  const sweep_way *way = self->method;
  if (!succeeded(fdet_slater_inverse(self->state, &test->dual, FDET_TRANSPOSE))) return NAN;
  return check_dual(test, way->kind == ONE_CALL ? test->by_walker : test->by_move);
}

static bool restore_peer(const entrant *self) {
  const sweep *test = self->problem;
  return copy_bytes(test->host, test->dual.data, test->start_dual.data, batch_bytes(&test->dual));
}

static bool run_peer_in_step(const entrant *self) {
  const sweep *test = self->problem;
  return self->library->sweep(self->library->state, &test->shared, self->delay);
}

static bool run_peer_by_walker(const entrant *self) {
  const sweep *test = self->problem;
  sweep_problem problem = test->shared;
  problem.by_walker = true;
  return self->library->sweep(self->library->state, &problem, self->delay);
}

static double check_peer(const entrant *self) {
  sweep *test = self->problem;
  return check_dual(test, test->by_walker);
}

/* The rows of each walker's moves, a mask that accepts everything, and the thresholds. The ratios are near 1, so the
 * logarithm of a number that is uniform in (0, 2) lets half of them pass. */
static bool make_moves(sweep *test, arena *memory, shape size) {
  const size_t walkers = (size_t)size.batch, moves = (size_t)size.n * walkers;
  test->rows = arena_take(memory, moves * sizeof(int32_t));
  test->by_move = (decisions){arena_take(memory, moves * sizeof(int32_t)), 1, size.batch};
  test->by_walker = (decisions){test->by_move.data, size.n, 1};
  test->host_decisions = arena_take_from(memory, FDET_MEMORY_HOST, moves * sizeof(int32_t));
  test->first_decisions = arena_take_from(memory, FDET_MEMORY_HOST, moves * sizeof(int32_t));
  test->all_true = arena_take(memory, walkers * sizeof(int32_t));
  test->thresholds = fdet_row_major(FDET_FLOAT64, arena_take(memory, moves * sizeof(double)), size.batch, 1, size.n);
  int32_t *integers = arena_take_from(memory, FDET_MEMORY_HOST, (moves + walkers) * sizeof(int32_t));
  double *thresholds = arena_take_from(memory, FDET_MEMORY_HOST, moves * sizeof(double));
  if (memory->failed) return false;
  for (size_t i = 0; i < moves; i++) {
    integers[i] = (int32_t)shuffled_row((int64_t)(i % walkers), (int64_t)(i / walkers), size.n);
    thresholds[i] = test->rule == ACCEPT_ALL ? -100 : log(1 + random_signed(8, (int64_t)i));
  }
  for (size_t w = 0; w < walkers; w++) integers[moves + w] = 1;
  return copy_bytes(test->host, test->rows, integers, moves * sizeof(int32_t)) &&
         copy_bytes(test->host, test->all_true, integers + moves, walkers * sizeof(int32_t)) &&
         copy_and_wait(test->host, test->thresholds.data, thresholds, moves * sizeof(double));
}

/* Leaves the batch with no data if the race has no use for it. */
static fdet_batch take_matrices(arena *memory, fdet_type type, shape size, bool is_used) {
  fdet_batch matrices = fdet_row_major(type, NULL, size.batch, size.n, size.n);
  if (is_used) matrices.data = arena_take(memory, batch_bytes(&matrices));
  return matrices;
}

static bool fill_matrices(const sweep *test) {
  const double shift = 3 * sqrt((double)test->start.rows);
  const job fills[] = {{.kind = JOB_RANDOM, .a = test->start, .seed = 5, .shift = shift},
                       {.kind = JOB_RANDOM, .a = test->proposals, .seed = 6, .shift = shift},
                       {.kind = JOB_RANDOM, .a = test->shuffled, .seed = 6, .shift = shift, .shuffled = true},
                       {.kind = JOB_RANDOM, .a = test->coupling, .seed = 7}};
  for (int i = 0; i < COUNT(fills); i++) {
    if (fills[i].a.data && !run_job(test->host, fills[i])) return false;
  }
  return succeeded(fdet_invert(test->host->context, &test->start, &test->start_dual, test->sign, test->logabsdet, NULL,
                               FDET_TRANSPOSE));
}

static bool prepare(sweep *test, arena *memory, fdet_type type, shape size) {
  const size_t walkers = (size_t)size.batch, n = (size_t)size.n;
  test->start = take_matrices(memory, type, size, true);
  test->start_dual = take_matrices(memory, type, size, true);
  test->proposals = take_matrices(memory, type, size, true);
  test->dual = take_matrices(memory, type, size, true);
  test->shuffled = take_matrices(memory, type, size, test->rule == ACCEPT_ALL);
  test->coupling = take_matrices(memory, FDET_FLOAT64, size, test->rule == ACCEPT_COUPLED);
  test->ratios = fdet_row_major(type, arena_take(memory, walkers * type_bytes(type)), size.batch, 1, 1);
  test->sign = arena_take(memory, 2 * walkers * sizeof(double));
  test->logabsdet = arena_take(memory, walkers * sizeof(double));
  const size_t scratch_scalars = sweep_scratch(n, n < MOST_PEER_DELAY ? n : MOST_PEER_DELAY);
  void *scratch = arena_take(memory, scratch_scalars * walkers * type_bytes(type));
  test->check = checker_make(memory, size);
  if (!make_moves(test, memory, size)) return false;
  test->shared = (sweep_problem){.type = type,
                                 .n = size.n,
                                 .walkers = size.batch,
                                 .proposals = test->proposals.data,
                                 .thresholds = test->rule == ACCEPT_ALL ? NULL : test->thresholds.data,
                                 .coupling = test->coupling.data,
                                 .accepted = test->by_walker.data,
                                 .dual = test->dual.data,
                                 .ratios = test->ratios.data,
                                 .scratch = scratch};
  return fill_matrices(test);
}

static bool is_listed(const char *list, const char *name) {
  const size_t length = strlen(name);
  for (const char *at = strstr(list, name); at; at = strstr(at + 1, name)) {
    if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0')) return true;
  }
  return false;
}

static bool is_possible(const sweep *test, const sweep_way *way) {
  if (!way->as_graph && !test->host->gpu) return false;
  if (way->kind == ONE_CALL || test->rule == ACCEPT_ALL) return true;
  return way->kind == IN_ROW_ORDER && test->rule == ACCEPT_HALF;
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
    if (!is_possible(test, way) || !is_listed(only, way->name)) continue;
    char name[LABEL_BYTES], variant[LABEL_BYTES];
    snprintf(name, sizeof name, "%s%s", way->name, suffix);
    snprintf(variant, sizeof variant, "delay %d", (int)made.delay);
    ours.method = way;
    ours.as_graph = way->as_graph && host->gpu;
    race_enter(contest, ours, name, variant);
  }
  if (contest->count > before) return;
  fail("no sweep of \"%s\" runs in this suite on this device", only);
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
    enter_ours(contest, test, how, chosen->delays[i], only, suffix);
  }
}

static void enter_peer(race *contest, sweep *test, const peer *library, bool by_walker) {
  char name[LABEL_BYTES];
  snprintf(name, sizeof name, "%s%s", library->name, by_walker ? " by walker" : "");
  for (int delay = 1; delay <= MOST_PEER_DELAY; delay *= 2) {
    const entrant rival = {.is_peer = true,
                           .absent = delay > contest->size.n || !library->sweep_suits(&test->shared, delay),
                           .as_graph = test->host->gpu != NULL,
                           .restore = restore_peer,
                           .run = by_walker ? run_peer_by_walker : run_peer_in_step,
                           .check = check_peer,
                           .problem = test,
                           .library = library,
                           .delay = delay};
    char variant[LABEL_BYTES];
    snprintf(variant, sizeof variant, "delay %d", delay);
    race_enter(contest, rival, name, variant);
  }
}

/* On the CPU, a peer that finishes one walker before the next stays in the cache. Our sweep in one call does that too,
 * so the peer in step would be no match for it. */
static void enter_peers(race *contest, sweep *test) {
  const machine *host = test->host;
  for (const peer *library = host->peers; library < host->peers + host->peer_count; library++) {
    if (!library->sweep) continue;
    const bool has_two_orders = host->on_cpu && contest->size.batch > 1;
    if (!has_two_orders || test->rule != ACCEPT_COUPLED) enter_peer(contest, test, library, false);
    if (has_two_orders) enter_peer(contest, test, library, true);
  }
}

static double sweep_floor(machine *host, fdet_type type, sweep_rule rule, shape size) {
  const double scalars = (double)size.n * size.n * size.batch;
  const double operations = (rule == ACCEPT_ALL ? 4 : 2) * scalars * size.n;
  return floor_seconds(host, type, 3 * scalars * (double)type_bytes(type), operations);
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

double race_sweep(table *results, const lineup *field, sweep_rule rule, const char *only, shape size) {
  machine *host = results->host;
  race contest = {.host = host, .type = results->type, .size = size};
  arena memory = {.host = host};
  sweep test = {.host = host, .rule = rule};
  if (prepare(&test, &memory, results->type, size)) {
    for (int i = 0; i < field->setting_count; i++) enter_setting(&contest, &test, &field->settings[i], only);
    if (field->with_peers) enter_peers(&contest, &test);
    if (!contest.by_wall_clock) contest.floor = sweep_floor(host, contest.type, rule, size);
    race_run(&contest);
    contest.acceptance = test.acceptance;
    retire_ours(&contest);
    table_add(results, &contest);
  }
  arena_free(&memory);
  return contest.count ? contest.entrants[0].seconds : NAN;
}
