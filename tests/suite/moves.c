/* Slater states against the model: single rows, sweeps, blocks, ratios, and random sequences of everything. */
#include "suite.h"

typedef struct setting {
  int64_t n, delay, walkers;
} setting;

/* Both sides of each delay and order where a kernel changes. A light run takes the first few. */
static const setting settings[] = {{1, 1, 3},     {2, 2, 3},   {5, 1, 2},   {7, 3, 9},   {12, 8, 3},  {13, 9, 2},
                                   {21, 0, 3},    {33, 17, 2}, {40, 33, 1}, {67, 66, 1}, {4, 0, 37},  {8, 8, 5},
                                   {16, 16, 3},   {17, 4, 3},  {27, 99, 2}, {32, 32, 3}, {32, 1, 2},  {48, 16, 2},
                                   {64, 64, 2},   {65, 32, 2}, {70, 65, 2}, {96, 0, 2},  {128, 8, 1}, {129, 64, 1},
                                   {140, 140, 1}, {200, 0, 1}};
enum { LIGHT_SETTINGS = 10 };

static void for_each_setting(test *t, void (*run)(twin *s)) {
  for (int64_t k = 0; k < (t->light ? LIGHT_SETTINGS : LENGTH(settings)); k++) {
    scope each = scope_begin(t);
    describe(t, "n %ld, delay %ld, %ld walkers", settings[k].n, settings[k].delay, settings[k].walkers);
    twin *s = new_twin(t, settings[k].n, settings[k].walkers, (fdet_slater_options){.delay = settings[k].delay});
    run(s);
    check_twin(s);
    scope_end(t, each);
  }
}

static void move_in_order(twin *s) { step_moves(s, 0, s->n + lesser(s->n, s->t->light ? 2 : 20)); }
static void rows_in_order(test *t) { for_each_setting(t, move_in_order); }

/* A GPU applies a run of consecutive rows to their neighbours first. Anything may come between two rows of a run. */
static void interrupt_runs(test *t, int64_t n, int64_t delay) {
  scope each = scope_begin(t);
  twin *s = new_twin(t, n, 2, (fdet_slater_options){.delay = delay});
  for (int64_t round = 0, row = 3; round < (t->light ? 4 : 12); round++) {
    const int64_t count = 9 + random_below(t, 14);
    describe(t, "n %ld, delay %ld, round %ld, %ld rows from %ld", n, s->delay, round, count, row);
    step_moves(s, row, count);
    row = (row + count) % n;
    step_ratios(s, 2);
    step_inverse_row(s);
    if (round % 4 == 1) step_load(s);
    if (round % 4 == 2) step_moves(s, one_in(t, 2) ? ANY_ROW : (row + n - 2) % n, 2);
    if (round % 8 == 7) step_at_random(s);
  }
  check_twin(s);
  scope_end(t, each);
}

static void interrupted_runs(test *t) {
  interrupt_runs(t, 83, 0);
  interrupt_runs(t, 90, 45);
  if (!t->light) interrupt_runs(t, 270, 0);
}

static void move_at_random(twin *s) { step_moves(s, ANY_ROW, s->t->light ? s->delay + 3 : 2 * s->delay + 8); }
static void rows_in_any_order(test *t) { for_each_setting(t, move_at_random); }

static void sweep_twice(twin *s) {
  step_sweep(s);
  step_moves(s, ANY_ROW, 3);
  step_sweep(s);
}
static void sweeps(test *t) { for_each_setting(t, sweep_twice); }

/* A GPU has a kernel for each 16 rows that fit in registers, and for each length of block beyond. */
static void sweeps_of_every_size(test *t) {
  static const int64_t orders[] = {25, 41, 49, 81, 97, 113, 129, 161, 385, 80, 112, 160, 192, 193, 256, 897};
  for (int64_t k = 0; k < (t->light ? 9 : LENGTH(orders)); k++) {
    scope each = scope_begin(t);
    describe(t, "n %ld", orders[k]);
    twin *s = new_twin(t, orders[k], 1, (fdet_slater_options){0});
    step_sweep(s);
    check_twin(s);
    scope_end(t, each);
  }
}

static void move_blocks(twin *s) {
  const int64_t sizes[] = {s->delay + 1, 2, s->n, s->delay, 1};
  for (int64_t k = 0; k < (s->n > 130 ? 1 : s->n > 66 || s->t->light ? 2 : LENGTH(sizes)); k++)
    for (int columns = 0; columns < 2; columns++) {
      step_moves(s, ANY_ROW, 2);
      step_block(s, columns, lesser(sizes[k], s->n));
    }
}
static void blocks(test *t) { for_each_setting(t, move_blocks); }

/* Small blocks and single rows share windows, and may meet rows that are in them already. */
static void mix_blocks(twin *s) {
  for (int64_t round = 0; round < (s->t->light ? 3 : 12); round++) {
    step_block(s, false, lesser(2 + round % 3, s->n));
    step_moves(s, round % 2 ? ANY_ROW : random_below(s->t, s->n), 1 + round % 2);
  }
}
static void blocks_in_windows(test *t) { for_each_setting(t, mix_blocks); }

static void ask_for_ratios(twin *s) {
  static const int64_t vectors[] = {5, 1, 12, 0, 37};
  for (int64_t k = 0; k < (s->t->light ? 2 : LENGTH(vectors)); k++) {
    step_moves(s, ANY_ROW, 1 + s->delay / 4);
    step_ratios(s, vectors[k]);
    step_inverse_row(s);
    step_row_ratios(s, lesser(vectors[k], 7));
    step_moves(s, ANY_ROW, 2);
    step_ratio_table(s, vectors[k]);
    step_moves(s, ANY_ROW, 2);
    step_inverse_rows(s);
  }
}
static void many_ratios(test *t) { for_each_setting(t, ask_for_ratios); }

static void check_large_state(test *t, setting large, int64_t moves) {
  skip_if_light(t);
  scope local = scope_begin(t);
  describe(t, "n %ld, delay %ld", large.n, large.delay);
  twin *s = new_twin(t, large.n, large.walkers, (fdet_slater_options){.delay = large.delay});
  step_moves(s, s->n - moves / 2, moves);
  step_moves(s, ANY_ROW, moves);
  step_ratios(s, 5);
  step_row_ratios(s, 1);
  step_sweep(s);
  check_twin(s);
  scope_end(t, local);
}

static void large_states(test *t) {
  check_large_state(t, (setting){257, 0, 1}, 10);
  check_large_state(t, (setting){330, 128, 2}, 4);
  check_large_state(t, (setting){520, 0, 1}, 4);
}

/* One run of rows that is longer than the default delay. */
static void long_run(test *t) {
  skip_if_light(t);
  twin *s = new_twin(t, 449, 1, (fdet_slater_options){0});
  step_moves(s, 100, s->delay + 20);
  check_twin(s);
}

/* One matrix is shared among a GPU's groups, and each of these delays has a flush of its own. */
static void long_windows(test *t) {
  static const int64_t delays[] = {8, 24, 130};
  for (int64_t k = 0; k < LENGTH(delays); k++) {
    scope each = scope_begin(t);
    describe(t, "delay %ld", delays[k]);
    twin *s = new_twin(t, 183, 1, (fdet_slater_options){.delay = delays[k]});
    step_moves(s, 20, delays[k] + 1);
    step_moves(s, ANY_ROW, delays[k] + 1);
    check_twin(s);
    scope_end(t, each);
  }
}

static void huge_state(test *t) { check_large_state(t, (setting){1030, 4, 1}, 4); }

static void run_sequences(test *t, int64_t determinants) {
  for (int64_t round = 0; round < (t->light ? 4 : 16); round++) {
    scope each = scope_begin(t);
    int64_t n = 1 + random_below(t, round % 4 ? 14 : 40), walkers = 1 + random_below(t, 4);
    fdet_slater_options options = {.delay = random_below(t, n + 2), .determinants = determinants};
    options.capacity = one_in(t, 2) ? 0 : walkers + 2;
    options.in_single = one_in(t, 3);
    twin *s = new_twin(t, n, walkers, options);
    for (int64_t step = 0; step < (t->light ? 12 : 20); step++) {
      describe(t, "n %ld, delay %ld, %ld walkers, round %ld, step %ld", n, s->delay, s->walkers, round, step);
      step_at_random(s);
    }
    check_twin(s);
    scope_end(t, each);
  }
}

static void random_sequences(test *t) { run_sequences(t, 1); }
static void several_determinants(test *t) { run_sequences(t, 3); }

static void check_ratio(test *t, fdet_slater *slater, int64_t row, const double *values, double want, bool take) {
  fdet_index index = fdet_row(row);
  const fdet_batch *ratio = output(t, 1, 1, 1, ROW_MAJOR);
  OK(t, fdet_slater_propose(slater, &index, put(t, literal(t, 1, 1, 3, values), ROW_MAJOR), ratio, NULL));
  OK(t, fdet_slater_accept(slater, put_mask(t, &take, 1), NULL, 0));
  check_close(t, "ratio", get(t, ratio), filled(t, 1, 1, 1, want), tolerance(t, 3) * fmax(1, fabs(want)));
}

/* Faults that users of other libraries have reported. The pool fills a new state with NaNs. */
static void reported_faults(test *t) {
  describe(t, "one row twice in a window");
  fdet_slater *slater = slater_of(t, small_example(t, 1), 3);
  check_ratio(t, slater, 0, (const double[]){1, 2, 3}, 1.0 / 3, true);
  check_ratio(t, slater, 0, (const double[]){4, 0, 1}, 7.5, true);

  describe(t, "a window that fills");
  slater = slater_of(t, small_example(t, 1), 2);
  check_ratio(t, slater, 0, (const double[]){1, 2, 3}, 1.0 / 3, true);
  check_ratio(t, slater, 1, (const double[]){0, 1, 1}, 0.5, true);
  check_ratio(t, slater, 2, (const double[]){1, 0, 2}, 1.0 / 3, true);

  describe(t, "a ratio with an update pending");
  slater = slater_of(t, small_example(t, 1), 3);
  check_ratio(t, slater, 0, (const double[]){1, 2, 3}, 1.0 / 3, true);
  fdet_index row = fdet_row(1);
  const fdet_batch *ratio = output(t, 1, 1, 1, ROW_MAJOR);
  OK(t,
     fdet_slater_ratios(slater, &row, put(t, literal(t, 1, 1, 3, (const double[]){1, 0, 0}), ROW_MAJOR), ratio, NULL));
  check_close(t, "ratio", get(t, ratio), filled(t, 1, 1, 1, -5.0 / 6), tolerance(t, 3));

  for (int64_t delay = 1; delay <= 3; delay++) {
    describe(t, "rejecting a zero and a NaN, delay %ld", delay);
    slater = slater_of(t, small_example(t, 1), delay);
    matrices inverse = inverse_of(t, slater);
    check_ratio(t, slater, 0, (const double[]){1, 3, 1}, 0, false);
    check_ratio(t, slater, 0, (const double[]){NAN, NAN, NAN}, NAN, false);
    check_info(t, slater, NULL);
    check_ratio(t, slater, 0, (const double[]){0, 0, 0}, 0, true);
    check_info(t, slater, (const int32_t[]){FDET_INFO_REFUSED});
    check_equal(t, "matrix", matrix_of(t, slater), small_example(t, 1));
    check_equal(t, "inverse", inverse_of(t, slater), inverse);
    check_determinant(t, 0, determinants_of(t, slater)[0], (determinant){1, log(18)}, tolerance(t, 3));
  }
}

/* Far from a full window, the count is of distinct accepted rows, and the calls that never flush leave it. */
static void pending_rows(test *t) {
  static const int64_t rows[] = {3, 3, 4, 5};
  static const bool taken[][2] = {{true, false}, {true, false}, {false, true}, {true, true}};
  static const int32_t want[][2] = {{1, 0}, {1, 0}, {1, 1}, {2, 2}};
  twin *s = new_twin(t, 40, 2, (fdet_slater_options){.delay = 16});
  for (int64_t k = 0; k < LENGTH(rows); k++) {
    fdet_index row = fdet_row(rows[k]);
    const fdet_batch *same = put(t, row_range(s->a, rows[k], 1), ROW_MAJOR);
    OK(t, fdet_slater_update(s->slater, &row, same, NULL, put_mask(t, taken[k], 2), NULL, 0));
    step_ratios(s, 2);
    step_inverse_row(s);
    check_twin_determinants(s);
    check_pending(t, s->slater, want[k]);
  }
  OK(t, fdet_slater_flush(s->slater));
  check_pending(t, s->slater, NULL);
}

/* A few rows join the window as single ones do, so the rows before them stay pending. */
static void pending_blocks(test *t) {
  static const int64_t firsts[] = {3, 4, 9}, counts[] = {2, 3, 2};
  static const bool taken[][2] = {{true, false}, {true, true}, {false, true}};
  static const int32_t want[][2] = {{2, 0}, {4, 3}, {4, 5}};
  twin *s = new_twin(t, 40, 2, (fdet_slater_options){.delay = 16});
  for (int64_t k = 0; k < LENGTH(firsts); k++) {
    fdet_index rows = fdet_row(firsts[k]);
    rows.count = counts[k];
    OK(t, fdet_slater_propose_rows(s->slater, &rows, put(t, row_range(s->a, firsts[k], counts[k]), ROW_MAJOR), NULL));
    OK(t, fdet_slater_accept(s->slater, put_mask(t, taken[k], 2), NULL, 0));
    step_ratios(s, 2);
    check_pending(t, s->slater, want[k]);
  }
  check_twin(s);
}

static void new_state(test *t) {
  fdet_slater *slater = new_slater(t, 5, 2, (fdet_slater_options){.delay = 9, .capacity = 7, .determinants = 3});
  fdet_slater_shape shape = shape_of(t, slater);
  EXPECT(t, shape.type == t->type && shape.n == 5 && shape.walkers == 2 && shape.determinants == 3);
  EXPECT(t, shape.delay == 5 && shape.capacity == 7);
  check_equal(t, "matrix", matrix_of(t, slater), identities(t, 6, 5));
  check_equal(t, "inverse", inverse_of(t, slater), identities(t, 6, 5));
  check_info(t, slater, NULL);
  check_pending(t, slater, NULL);
  const determinant *got = determinants_of(t, slater);
  for (int64_t m = 0; m < 6; m++) check_determinant(t, m, got[m], (determinant){1, 0}, 0);

  OK(t, fdet_slater_create(t->context, t->type, 50, 1, NULL, &slater));
  shape = shape_of(t, slater);
  fdet_slater_destroy(slater);
  EXPECT(t, shape.delay >= 1 && shape.delay <= 50 && shape.determinants == 1 && shape.capacity >= 1);
}

static void empty_states(test *t) {
  describe(t, "no walkers");
  twin *s = new_twin(t, 6, 0, (fdet_slater_options){0});
  step_moves(s, 0, 8);
  step_block(s, true, 2);
  step_sweep(s);
  step_row_ratios(s, 2);
  step_load(s);
  check_twin(s);

  describe(t, "no particles");
  s = new_twin(t, 0, 3, (fdet_slater_options){0});
  step_sweep(s);
  step_row_ratios(s, 2);
  step_ratio_table(s, 2);
  step_load(s);
  step_gather(s, 5);
  OK(t, fdet_slater_refresh(s->slater, 0, NULL));
  EXPECT(t, drift_of(t, s->slater)[4] == 0);
  check_twin(s);
}

static void empty_block(test *t) {
  twin *s = new_twin(t, 6, 2, (fdet_slater_options){0});
  step_block(s, false, 0);
  step_block(s, true, 0);
  check_twin(s);
}

/* The test is strict: a move that only equals its threshold is rejected. Infinite thresholds decide by themselves. */
static void sweep_thresholds(test *t) {
  fdet_slater *slater = slater_of(t, identities(t, 1, 4), 2);
  const fdet_batch *thresholds =
      put_as(t, FDET_FLOAT64, literal(t, 1, 1, 4, (const double[]){0, -INFINITY, INFINITY, NAN}), ROW_MAJOR);
  const fdet_mask *accepted = output_mask(t, 4);
  OK(t, fdet_slater_sweep(slater, put(t, identities(t, 1, 4), ROW_MAJOR), thresholds, NULL, 2, accepted));
  check_mask(t, "accepted", accepted, (const bool[]){false, true, false, false}, 4);
  check_info(t, slater, (const int32_t[]){FDET_INFO_REFUSED});
}

/* The caller's word is taken even where it is wrong, which shows that nothing was computed. */
static void known_inverse(test *t) {
  problem p = easy_problem(t, 5, 4), other = easy_problem(t, 5, 4);
  matrices given = copy_of(t, p.inverse);
  round_all(t->type, given);
  other.determinants[1] = (determinant){0, -INFINITY};
  other.determinants[2].logabs = NAN;
  *at(given, 3, 1, 2) = INFINITY;
  *at(p.a, 4, 2, 1) = NAN;
  determinant_arrays known = put_determinants(t, other.determinants, 5);
  fdet_slater *slater = new_slater(t, 4, 5, (fdet_slater_options){0});
  OK(t, fdet_slater_load_inverse(slater, put(t, p.a, ANY_LAYOUT), NULL, put(t, given, ANY_LAYOUT), known.sign,
                                 known.logabsdet, 0));
  check_info(t, slater, (const int32_t[]){0, 0, FDET_INFO_NOT_FINITE, FDET_INFO_NOT_FINITE, FDET_INFO_NOT_FINITE});
  const matrices held = inverse_of(t, slater);
  check_equal(t, "an inverse that is kept", slice(held, 0), slice(given, 0));
  check_close(t, "the inverse of a matrix said to be singular", slice(held, 1), slice(p.inverse, 1), tolerance(t, 4));
  check_all_nan(t, "a broken inverse", slices(held, 2, 3));
  check_determinant(t, 1, determinants_of(t, slater)[1], p.determinants[1], 2 * tolerance(t, 4));
  check_determinant(t, 0, determinants_of(t, slater)[0], other.determinants[0], 0x1p-50);
}

/* By default a single-precision state is inverted in double, so its inverse is right to the last bit or so. */
static void loads_in_double(test *t) {
  matrices a = conditioned_problem(t, 1, 24, 1e5).a, want = zeros(t, 1, 24, 24);
  determinant exact = reference_invert(t, a, &want);
  fdet_slater *slater = slater_of(t, a, 0);
  for (int pass = 0; pass < 2; pass++) {
    check_close(t, "inverse", inverse_of(t, slater), want, 2 * epsilon(t->type) * largest_entry(want));
    check_determinant(t, 0, determinants_of(t, slater)[0], exact, 1e-9);
    OK(t, fdet_slater_refresh(slater, 0, NULL));
  }
}

const test_case moves_cases[] = {{"moves/reported_faults", reported_faults, ALL_TYPES, AUTO},
                                 {"moves/new_state", new_state, ALL_TYPES, AUTO},
                                 {"moves/rows_in_order", rows_in_order, ALL_TYPES, AUTO},
                                 {"moves/interrupted_runs", interrupted_runs, ALL_TYPES, AUTO},
                                 {"moves/rows_in_any_order", rows_in_any_order, ALL_TYPES, AUTO},
                                 {"moves/sweeps", sweeps, ALL_TYPES, AUTO},
                                 {"moves/sweeps_of_every_size", sweeps_of_every_size, ALL_TYPES, AUTO | GPU_ONLY},
                                 {"moves/sweep_thresholds", sweep_thresholds, ALL_TYPES, AUTO},
                                 {"moves/blocks", blocks, ALL_TYPES, AUTO},
                                 {"moves/blocks_in_windows", blocks_in_windows, ALL_TYPES, AUTO},
                                 {"moves/pending_blocks", pending_blocks, ALL_TYPES, AUTO},
                                 {"moves/many_ratios", many_ratios, ALL_TYPES, AUTO},
                                 {"moves/large_states", large_states, ALL_TYPES, AUTO},
                                 {"moves/long_run", long_run, FLOAT64 | COMPLEX64, AUTO | GPU_ONLY},
                                 {"moves/long_windows", long_windows, ALL_TYPES, AUTO | GPU_ONLY},
                                 {"moves/huge_state", huge_state, FLOAT64 | COMPLEX64, AUTO | GPU_ONLY},
                                 {"moves/random_sequences", random_sequences, ALL_TYPES, AUTO | VENDOR},
                                 {"moves/several_determinants", several_determinants, ALL_TYPES, AUTO},
                                 {"moves/pending_rows", pending_rows, ALL_TYPES, AUTO},
                                 {"moves/empty_states", empty_states, ALL_TYPES, AUTO},
                                 {"moves/empty_block", empty_block, ALL_TYPES, AUTO},
                                 {"moves/known_inverse", known_inverse, ALL_TYPES, AUTO},
                                 {"moves/loads_in_double", loads_in_double, FLOAT32 | COMPLEX64, AUTO},
                                 {0}};
