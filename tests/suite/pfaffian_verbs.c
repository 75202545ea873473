/* Pfaffian states: sweeps, tables of ratios, rows of the inverse, drift and refresh. */
#include "pfaffian/calls.h"

/* ---- Sweeps ---- */

typedef struct sweep {
  matrices proposals, crossings, thresholds, coupling;
  double power;
  bool coupled, *accepted;
} sweep;

static sweep new_sweep(const pairs *p, bool coupled) {
  test *t = p->t;
  const sweep s = {nearby_rows(p, 0, p->n),
                   nearby_rows(p, 0, p->n),
                   zeros(t, p->count, 1, p->n),
                   zeros(t, p->count, p->n, p->n),
                   coupled ? 1.5 : 2,
                   coupled,
                   scratch(t, p->count * p->n, sizeof(bool))};
  for (int64_t w = 0; w < p->count; w++) {
    for (int64_t i = 0; i < p->n; i++) {
      *at(s.proposals, w, i, i) = NAN;
      for (int64_t j = i; j < p->n; j++) *at(s.crossings, w, i, j) = *at(s.coupling, w, i, j) = NAN;
      for (int64_t j = 0; j < i && coupled; j++) *at(s.coupling, w, i, j) = (float)random_between(t, -1, 1);
    }
  }
  return s;
}

/* Makes walker w's moves in the model, and sets each threshold close to what decides it. A wrong value or coupling
 * shows in the matrix, or in the decisions. */
static void plan_sweep(const pairs *p, const sweep *s, int64_t w, int64_t first) {
  test *t = p->t;
  bool *accepted = s->accepted + w * p->n;
  determinant before = reference_pfaffian(t, slice(p->a, w));
  for (int64_t i = first; i < p->n; i++) {
    scope each = scope_begin(t);
    const matrices values = copy_of(t, row_range(slice(s->proposals, w), i, 1));
    long double side = 0;
    for (int64_t j = 0; j < i; j++) {
      if (!accepted[j]) continue;
      *at(values, 0, 0, j) = *at(s->crossings, w, i, j);
      side += creall(*at(s->coupling, w, i, j));
    }
    const matrices after = with_lines(p, w, &i, values);
    const determinant then = reference_pfaffian(t, after);
    accepted[i] = one_in(t, 2);
    *at(s->thresholds, w, 0, i) = side + s->power * (then.logabs - before.logabs) + (accepted[i] ? -0.01 : 0.01);
    if (accepted[i]) {
      assign(slice(p->a, w), after);
      before = then;
    }
    scope_end(t, each);
  }
}

static void run_sweep(const pairs *p, const sweep *s) {
  test *t = p->t;
  const fdet_type real = one_in(t, 2) ? FDET_FLOAT32 : FDET_FLOAT64;
  const fdet_mask *accepted = output_mask(t, p->count * p->n);
  round_all(real, s->thresholds);
  OK(t, fdet_pfaffian_sweep(p->state, put(t, s->proposals, ANY_LAYOUT), put(t, s->crossings, ANY_LAYOUT),
                            put_as(t, real, s->thresholds, ANY_LAYOUT),
                            s->coupled ? put_as(t, FDET_FLOAT32, s->coupling, ANY_LAYOUT) : NULL, s->power, accepted));
  check_mask(t, "accepted", accepted, s->accepted, p->count * p->n);
  EXPECT(t, integers(p, fdet_pfaffian_pending)[0] == 0);
}

static void sweeps(test *t) {
  static const int64_t settings[][3] = {{2, 3, 0}, {10, 3, 3}, {34, 2, 0}, {66, 1, 5}};
  for (int64_t k = 0; k < (t->light ? 3 : LENGTH(settings)); k++) {
    scope each = scope_begin(t);
    pairs p = new_pairs(t, settings[k][0], settings[k][1], settings[k][2]);
    for (int round = 0; round < (p.n > 20 ? 1 : 2); round++) {
      const sweep s = new_sweep(&p, (k + round) % 2 == 0);
      for (int64_t w = 0; w < p.count; w++) plan_sweep(&p, &s, w, 0);
      run_sweep(&p, &s);
      check_pairs(&p);
      EXPECT(t, round || integers(&p, fdet_pfaffian_inversions)[0] == 0);
      if (p.n <= 20) step_pairs(&p, 2, 1000);
    }
    scope_end(t, each);
  }
}

/* At row 0, walker 0 meets a NaN threshold, 1 a NaN value, 2 both an infinite threshold and a NaN, and 3 comes close
 * to a node, which the guard sees to. Walker 4 starts on one. Row 1 takes the last two off theirs. */
static void troubled_sweep(test *t) {
  const pairs p = new_pairs(t, 8, 5, 3);
  const sweep s = new_sweep(&p, false);
  *at(s.thresholds, 0, 0, 0) = *at(s.proposals, 1, 0, 3) = *at(s.proposals, 2, 0, 3) = NAN;
  *at(s.thresholds, 2, 0, 0) = *at(s.thresholds, 4, 0, 0) = INFINITY;
  const matrices near = row_range(slice(s.proposals, 3), 0, 1);
  scale(near, is_single(t->type) ? 1e-4 : 1e-9);
  add_multiple(near, 1, row_range(slice(p.a, 3), 1, 1));
  round_all(t->type, near);
  replace_line(slice(p.a, 3), 0, near);
  replace_line(slice(p.a, 4), 1, zeros(t, 1, 1, p.n));
  OK(t, fdet_pfaffian_load(p.state, put(t, slice(p.a, 4), ANY_LAYOUT), put_list(t, (const int64_t[]){4}, 1), 0));
  *at(s.thresholds, 3, 0, 0) = -INFINITY;
  s.accepted[3 * p.n] = true;
  for (int64_t w = 3; w < 5; w++) {
    const matrices away = row_range(slice(s.proposals, w), 1, 1);
    assign(away, random_matrices(t, 1, 1, p.n));
    *at(s.crossings, w, 1, 0) = *at(away, 0, 0, 0);
    replace_line(slice(p.a, w), 1, away);
    s.accepted[w * p.n + 1] = true;
  }
  for (int64_t w = 0; w < 5; w++) plan_sweep(&p, &s, w, w < 3 ? 1 : 2);
  run_sweep(&p, &s);
  check_pairs(&p);
  const int32_t *info = integers(&p, fdet_pfaffian_info);
  for (int64_t w = 0; w < 5; w++) CHECK(t, info[w] == (w < 2 ? FDET_INFO_REFUSED : 0), "info[%ld] is %d", w, info[w]);
}

/* A new state, and a sweep that takes each `step`th row. The model has no Pfaffians to find. */
static pairs new_plain_sweep(test *t, int64_t n, int64_t count, int64_t step, sweep *s) {
  const pairs p = {t, new_pfaffian(t, n, count, (fdet_pfaffian_options){0}), zeros(t, 1, n, n), n, 1, 0};
  for (int64_t i = 0; i < n; i += 2) *at(p.a, 0, i, i + 1) = 1;
  make_skew(p.a);
  *s = new_sweep(&p, false);
  for (int64_t i = 0; i < n; i++) {
    s->accepted[i] = i % step == 0;
    *at(s->thresholds, 0, 0, i) = s->accepted[i] ? -INFINITY : INFINITY;
    if (!s->accepted[i]) continue;
    replace_line(p.a, i, row_range(s->proposals, i, 1));
    for (int64_t j = 0; j < i; j += step) *at(p.a, 0, j, i) = -(*at(p.a, 0, i, j) = *at(s->crossings, 0, i, j));
  }
  return p;
}

static matrices held_matrices(const pairs *p, int64_t count) {
  const fdet_batch *out = output(p->t, count, p->n, p->n, ROW_MAJOR);
  OK(p->t, fdet_pfaffian_matrix(p->state, out));
  return get(p->t, out);
}

/* On a GPU, this one takes some launches a row. */
static void large_sweep(test *t) {
  sweep s;
  const pairs p = new_plain_sweep(t, t->light ? 40 : 514, 1, 37, &s);
  run_sweep(&p, &s);
  check_equal(t, "the matrix", held_matrices(&p, 1), p.a);
  check_close(t, "a row of the identity", product(t, row_range(p.a, 37, 1), inverses(&p)),
              row_range(identities(t, 1, p.n), 37, 1), tolerance(t, p.n));
  EXPECT(t, integers(&p, fdet_pfaffian_inversions)[0] == 0);
}

static int stop_second(void *questions) { return ++*(int *)questions == 2; }

/* Each walker has taken all of its rows or none, and the mask tells which. */
static void interrupted_sweep(test *t) {
  if (!t->device->is_cpu) skip(t, "only a CPU's calls can be interrupted");
  enum { N = 64, WALKERS = 80 };
  int *questions = scratch(t, 1, sizeof *questions);
  use_fresh_context(t, (fdet_context_options){.threads = 1, .interrupted = stop_second, .observer = questions});
  *questions = 2;
  sweep s;
  const pairs p = new_plain_sweep(t, N, WALKERS, 1, &s);
  const matrices before = held_matrices(&p, WALKERS);
  const fdet_mask *accepted = output_mask(t, (int64_t)WALKERS * N);
  *questions = 0;
  EXPECT(t, fdet_pfaffian_sweep(p.state, put(t, repeated(s.proposals, WALKERS), ROW_MAJOR),
                                put(t, repeated(s.crossings, WALKERS), ROW_MAJOR),
                                put(t, repeated(s.thresholds, WALKERS), ROW_MAJOR), NULL, 2,
                                accepted) == FDET_ERROR_INTERRUPTED);
  const bool *moved = get_mask(t, accepted, (int64_t)WALKERS * N);
  const matrices after = held_matrices(&p, WALKERS);
  EXPECT(t, moved[0] && !moved[WALKERS * N - 1]);
  for (int64_t w = 0; w < WALKERS; w++)
    check_equal(t, "a matrix", slice(after, w), moved[w * N] ? p.a : slice(before, w));
}

/* ---- Ratios ---- */

static matrices exact_inverses(const pairs *p) {
  const matrices all = zeros(p->t, p->count, p->n, p->n);
  for (int64_t w = 0; w < p->count; w++) {
    const matrices one = slice(all, w);
    reference_invert(p->t, slice(p->a, w), &one);
  }
  return all;
}

/* Each call finds moves pending. */
static void check_tables(test *t, int64_t n) {
  pairs p = new_pairs(t, n, 2, 4);
  for (int form = 0; form < 5; form++) {
    const int64_t m = form == 0 ? 1 : 6, row = random_below(t, n), k = form == 3 ? 2 : n - 1;
    const fdet_index index = fdet_row(row);
    const matrices line = nearby_rows(&p, row, 1);
    OK(t, fdet_pfaffian_update(p.state, &index, put(t, line, ANY_LAYOUT), NULL, NULL, NULL, 0));
    for (int64_t w = 0; w < p.count; w++) replace_line(slice(p.a, w), row, slice(line, w));
    const matrices dual = transposed(exact_inverses(&p));
    const fdet_batch *out = output(t, p.count, form < 3 ? n : k, form < 3 ? m : n, ANY_LAYOUT);
    matrices want = row_range(dual, n - k, k);
    if (form < 2) {
      const matrices values = random_matrices(t, form ? 1 : p.count, m, n);
      OK(t, fdet_pfaffian_ratio_table(p.state, put(t, values, form ? SPREAD : ANY_LAYOUT), out));
      want = product(t, dual, transposed(form ? repeated(values, p.count) : values));
    } else if (form == 2) {
      const matrices values = random_matrices(t, p.count, n * m, n);
      want = zeros(t, p.count, n, m);
      for (int64_t i = 0; i < n; i++) {
        assign(row_range(want, i, 1), product(t, row_range(dual, i, 1), transposed(row_range(values, i * m, m))));
        fill(column_range(row_range(values, i * m, m), i, 1), NAN);
      }
      OK(t, fdet_pfaffian_row_ratios(p.state, put(t, values, ANY_LAYOUT), out));
    } else {
      OK(t, fdet_pfaffian_inverse_rows(p.state, n - k, out));
    }
    check_close(t, "a table", get(t, out), want, tolerance(t, n));
  }
}
static void tables(test *t) { for_orders(t, (const int64_t[]){4, 14, t->light ? -1 : 70, -1}, check_tables); }

/* ---- Drift ---- */

static const double *drifts(const pairs *p) {
  double *out = put_array(p->t, NULL, p->count, sizeof *out);
  OK(p->t, fdet_pfaffian_drift(p->state, out));
  return get_array(p->t, out);
}

static void check_inversions(const pairs *p, const int32_t *want) {
  const int32_t *got = integers(p, fdet_pfaffian_inversions);
  for (int64_t w = 0; w < p->count; w++) CHECK(p->t, got[w] == want[w], "walker %ld has %d inversions", w, got[w]);
}

/* With no guard, walkers 1 and 2 pass close to a node, and lose half of their digits. */
static void drift_and_refresh(test *t) {
  pairs p = new_pairs(t, 10, 4, 0);
  p.state = new_pfaffian(t, p.n, p.count, (fdet_pfaffian_options){.tolerance = INFINITY});
  const matrices near = nearby_rows(&p, 0, 1), given = copy_of(t, p.a);
  fill(slice(given, 3), 0);
  OK(t, fdet_pfaffian_load(p.state, put(t, given, ANY_LAYOUT), NULL, 0));
  scale(near, sqrt(epsilon(t->type)) / 10);
  add_multiple(near, 1, row_range(p.a, 1, 1));
  round_all(t->type, near);
  const fdet_index row = fdet_row(0), *bad = put_indices(t, (const int64_t[]){p.n, 0, 0, 0}, 4, 1);
  const fdet_mask *some = put_mask(t, (const bool[]){false, true, true, false}, 4);
  OK(t, fdet_pfaffian_update(p.state, bad, put(t, near, ANY_LAYOUT), NULL, some, NULL, 0));
  OK(t, fdet_pfaffian_update(p.state, &row, put(t, row_range(p.a, 0, 1), ANY_LAYOUT), NULL, some, NULL, 0));
  const double fresh = 100 * epsilon(t->type), *worn = drifts(&p);
  CHECK(t, worn[0] < fresh && worn[1] > fresh && worn[2] > fresh && isnan(worn[3]), "the drifts are %g, %g, %g and %g",
        worn[0], worn[1], worn[2], worn[3]);

  OK(t, fdet_pfaffian_refresh(p.state, fresh, put_mask(t, (const bool[]){true, true, false, true}, 4)));
  check_inversions(&p, (const int32_t[]){0, 1, 0, 1});
  EXPECT(t, drifts(&p)[1] < fresh && drifts(&p)[2] == worn[2]);
  EXPECT(t, integers(&p, fdet_pfaffian_info)[0] == FDET_INFO_BAD_INDEX);
  OK(t, fdet_pfaffian_refresh(p.state, 0, NULL));
  check_inversions(&p, (const int32_t[]){1, 2, 1, 2});
  const int32_t *info = integers(&p, fdet_pfaffian_info);
  EXPECT(t, info[0] == 0 && info[3] > 0 && drifts(&p)[2] < fresh);
  OK(t, fdet_pfaffian_load(p.state, put(t, slice(p.a, 3), ANY_LAYOUT),
                           &(fdet_index){.bits = 32, .count = 1, .first = 3}, 0));
  check_pairs(&p);
}

/* ---- All calls ---- */

static void check_repeats(test *t, int64_t n) {
  const pair_calls *first = new_pair_calls(t, n, NULL), *second = new_pair_calls(t, n, first);
  run_pair_calls(first, 0, PAIR_CALLS);
  run_pair_calls(second, 0, PAIR_CALLS);
  check_same_outputs(second, first);
}
static void bits_repeat(test *t) { for_orders(t, pair_call_orders(t), check_repeats); }

static void arguments(test *t) {
  const pairs p = new_pairs(t, 4, 2, 0), empty = new_pairs(t, 0, 2, 0);
  const fdet_batch *square = put(t, p.a, ROW_MAJOR), *line = put(t, zeros(t, 2, 1, 4), ROW_MAJOR);
  const fdet_batch *out = output(t, 2, 3, 4, ROW_MAJOR), *none = output(t, 2, 0, 0, ROW_MAJOR);
  REFUSED(t, FDET_ERROR_ARGUMENT, "`crossings`", fdet_pfaffian_sweep(p.state, square, NULL, line, NULL, 2, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`proposals`", fdet_pfaffian_sweep(p.state, line, square, line, NULL, 2, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`thresholds`", fdet_pfaffian_sweep(p.state, square, square, NULL, NULL, 2, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`power`", fdet_pfaffian_sweep(p.state, square, square, line, NULL, 0, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`first`", fdet_pfaffian_inverse_rows(p.state, 2, out));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`ratios`", fdet_pfaffian_ratio_table(p.state, line, out));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`tolerance`", fdet_pfaffian_refresh(p.state, NAN, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`drift`", fdet_pfaffian_drift(p.state, NULL));
  check_view_untouched(t, out);
  check_pairs(&p);
  OK(t, fdet_pfaffian_sweep(empty.state, none, none, output(t, 2, 1, 0, ROW_MAJOR), NULL, 2, NULL));
  OK(t, fdet_pfaffian_refresh(empty.state, 0, NULL));
  EXPECT(t, drifts(&empty)[1] == 0);
  check_pairs(&empty);
}

const test_case pfaffian_verbs_cases[] = {
    {"pfaffian_verbs/sweeps", sweeps, ALL_TYPES, AUTO},
    {"pfaffian_verbs/troubled_sweep", troubled_sweep, ALL_TYPES, AUTO},
    {"pfaffian_verbs/large_sweep", large_sweep, FLOAT32 | COMPLEX128, AUTO},
    {"pfaffian_verbs/interrupted_sweep", interrupted_sweep, FLOAT64, AUTO},
    {"pfaffian_verbs/tables", tables, ALL_TYPES, AUTO},
    {"pfaffian_verbs/drift_and_refresh", drift_and_refresh, ALL_TYPES, AUTO},
    {"pfaffian_verbs/bits_repeat", bits_repeat, FLOAT32 | COMPLEX128, AUTO},
    {"pfaffian_verbs/arguments", arguments, FLOAT64, AUTO},
    {0},
};
