/* On the CPU a move meets a run of consecutive rows, and a large population is visited with an eye on the next walkers.
 * Neither may show in any result. */
#include "suite.h"

#include <string.h>

/* Rows come back within their run, after it and a sweep later. Other rows are asked for in between. */
static void wander(twin *s) {
  static const int64_t steps[] = {1, 1, 0, 1, -1, 2, 1, 1, 0, 0, 1, 1, 1, -9, 10, 1, 1, 3, 1, 1};
  for (int64_t k = 0, row = 0; k < (s->t->light ? 30 : 150); k++) {
    step_moves(s, row, 1);
    if (k % 7 == 3) step_ratios(s, 2);
    if (k % 11 == 5) step_inverse_row(s);
    if (k % 23 == 22 && !s->lent) step_block(s, false, 2);
    row = (row + s->n + steps[k % LENGTH(steps)]) % s->n;
  }
}

static void returning_rows(test *t) {
  static const int64_t settings[][2] = {{13, 9}, {41, 24}, {70, 5}};
  for (int64_t k = 0; k < (t->light ? 2 : 2 * LENGTH(settings)); k++) {
    scope each = scope_begin(t);
    describe(t, "n %ld, delay %ld, %s", settings[k / 2][0], settings[k / 2][1], k % 2 ? "borrowed" : "its own");
    twin *s = new_twin(t, settings[k / 2][0], 2, (fdet_slater_options){.delay = settings[k / 2][1]});
    if (k % 2) lend(s, ANY_LAYOUT);
    wander(s);
    (k % 2 ? check_lent : check_twin)(s);
    scope_end(t, each);
  }
}

enum { N = 45, KINDS = 3, CROWD = 441, MOVES = 40 };
static const int64_t EACH = N * N + 1; /* results of a walker */

/* Every walker is offered the same rows, and decides as its kind does. Returns the last ratios and the inverses. */
static double *walk(test *t, int64_t walkers, int64_t delay, const fdet_batch *start, const fdet_batch *offers) {
  fdet_slater *slater = new_slater(t, N, walkers, (fdet_slater_options){.delay = delay});
  fdet_batch all = *start, values = *offers;
  all.count = values.count = walkers;
  all.stride = values.stride = 0;
  values.rows = 1;
  OK(t, fdet_slater_load(slater, &all, NULL));
  double *results = put_array(t, NULL, walkers * EACH, sizeof *results);
  fdet_batch ratios = fdet_row_major(t->type, results, walkers, 1, 1),
             line = fdet_row_major(t->type, results + 1, walkers, 1, N);
  fdet_batch inverses = fdet_row_major(t->type, results + 1, walkers, N, N);
  ratios.stride = line.stride = inverses.stride = EACH;
  bool taken[CROWD], done[CROWD];
  const fdet_mask mask = {taken, 8}, committed = {done, 8};
  for (int64_t i = 0; i < MOVES; i++, values.data = (double *)values.data + N) {
    const fdet_index row = fdet_row(i);
    for (int64_t w = 0; w < walkers; w++) taken[w] = i * 5 % 7 > w % KINDS * 2;
    if (i % 3 == 0) OK(t, fdet_slater_inverse_row(slater, &row, &line));
    if (i % 2) {
      OK(t, fdet_slater_update(slater, &row, &values, &ratios, &mask, &committed, 0));
      EXPECT(t, memcmp(done, taken, (size_t)walkers * sizeof *done) == 0);
    } else {
      OK(t, fdet_slater_propose(slater, &row, &values, &ratios, NULL));
      OK(t, fdet_slater_propose(slater, &row, &values, &ratios, &mask));
    }
  }
  OK(t, fdet_slater_inverse(slater, &inverses, 0));
  return get_array(t, results);
}

static void crowd(test *t) {
  const matrices a = random_matrices(t, 2, N, N);
  add_multiple(a, 20, identities(t, 2, N));
  const fdet_batch *start = put(t, slice(a, 0), ROW_MAJOR), *offers = put(t, slice(a, 1), ROW_MAJOR);
  for (int64_t delay = 1; delay <= 12; delay += 11) {
    describe(t, "delay %ld", delay);
    const double *few = walk(t, KINDS, delay, start, offers), *many = walk(t, CROWD, delay, start, offers);
    int64_t differing = 0;
    for (int64_t j = 0; j < CROWD * EACH; j++) differing += many[j] != few[j % (KINDS * EACH)];
    EXPECT(t, differing == 0 && few[1] != few[EACH + 1]);
  }
}

const test_case runs_cases[] = {
    {"runs/returning_rows", returning_rows, ALL_TYPES, AUTO}, {"runs/crowd", crowd, FLOAT64, AUTO | CPU_ONLY}, {0}};
