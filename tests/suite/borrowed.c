/* A state that borrows gives what one that owns gives, on inverses in every layout, in little memory. */
#include <omp.h>

#include "../harness/device.h"
#include "suite.h"

static void step_any(twin *s) {
  test *t = s->t;
  switch (random_below(t, 10)) {
  case 0: step_ratios(s, 1 + random_below(t, 10)); break;
  case 1: step_inverse_row(s); break;
  case 2: check_close(t, "inverse", inverse_of(t, s->slater), s->inverse, tolerance(t, s->n)); break;
  case 3: check_lent(s); break;
  case 4:
  case 5:
  case 6: step_moves(s, ANY_ROW, 1 + random_below(t, s->delay + 2)); break;
  default: step_moves(s, random_below(t, s->n), 1 + random_below(t, s->delay + 2));
  }
}

static void check_random_steps(test *t, int64_t n, int64_t delay, layout l) {
  scope local = scope_begin(t);
  describe(t, "n %ld, delay %ld, %s", n, delay, layout_name(l));
  const fdet_slater_options options = {.delay = delay, .determinants = n < 20 && one_in(t, 3) ? 2 : 1};
  twin *s = new_twin(t, n, n < 40 ? 3 : 2, options);
  lend(s, l);
  step_moves(s, 0, delay + 1);
  for (int step = 0; step < (t->light ? 1 : 4); step++) step_any(s);
  check_lent(s);
  scope_end(t, local);
}

/* Each layout meets rows that are shorter than a vector, ragged and whole. */
static void every_layout(test *t) {
  static const int64_t sizes[][2] = {{1, 1}, {3, 2}, {16, 1}, {13, 1}, {21, 5}, {32, 8}, {53, 7}};
  for (layout l = 0; l < LAYOUTS; l++) {
    for (int64_t k = 0; k < LENGTH(sizes); k++) {
      if (!t->light || k == l % LENGTH(sizes)) check_random_steps(t, sizes[k][0], sizes[k][1], l);
    }
  }
}

/* These are deeper than a GPU's fused flush and one piece of the CPU's, and some than a GPU's streamed flush. */
static void long_windows(test *t) {
  check_random_steps(t, 41, 36, ROW_POINTERS);
  check_random_steps(t, 67, 66, ANY_LAYOUT);
  if (t->light) return;
  for (layout l = 0; l < LAYOUTS; l++) check_random_steps(t, 69 + l, 33 + l, l);
  check_random_steps(t, 101, 90, PADDED_ROWS);
  check_random_steps(t, 96, 96, COLUMN_MAJOR);
}

static void all_rows_at_once(test *t) {
  twin *s = new_twin(t, 11, 2, (fdet_slater_options){.delay = 4});
  lend(s, ANY_LAYOUT);
  step_moves(s, ANY_ROW, 3);
  step_row_ratios(s, 4);
  step_moves(s, ANY_ROW, 3);
  step_ratio_table(s, 3);
  step_moves(s, ANY_ROW, 3);
  step_inverse_rows(s);
  check_lent(s);
}

/* ---- Drifted moves ---- */

/* m vectors for each row. If `interleaved`, `all` is (n * n) x m, as for gradients; otherwise (n * m) x n. */
typedef struct kept {
  int64_t m;
  bool interleaved;
  matrices all;
  const fdet_batch *view;
} kept;

static matrices kept_at(const kept *k, int64_t n, int64_t row) {
  return k->interleaved ? transposed(row_range(k->all, row * n, n)) : row_range(k->all, row * k->m, k->m);
}

static fdet_derivatives draw_kept(const twin *s, int64_t m, kept *k) {
  const int64_t n = s->n;
  *k = (kept){.m = m, .interleaved = one_in(s->t, 2)};
  k->all = random_matrices(s->t, matrix_count(s), k->interleaved ? n * n : n * m, k->interleaved ? m : n);
  k->view = put(s->t, k->all, one_in(s->t, 2) ? ROW_POINTERS : ANY_LAYOUT);
  fdet_derivatives d = {*k->view, (k->interleaved ? n : m) * k->view->row_stride};
  d.vectors.rows = m;
  d.vectors.columns = n;
  if (k->interleaved) {
    d.vectors.row_stride = k->view->column_stride;
    d.vectors.column_stride = k->view->row_stride;
  }
  return d;
}

typedef struct drifter {
  twin *s;
  int32_t count;
  int64_t vectors;
  kept sets[FDET_MAX_DERIVATIVES];
  fdet_derivatives derivatives[FDET_MAX_DERIVATIVES];
} drifter;

static void check_opening(const drifter *d, int64_t row, int32_t sets, const fdet_batch *ratios,
                          const fdet_batch *line) {
  const twin *s = d->s;
  test *t = s->t;
  const int64_t count = matrix_count(s);
  if (line) check_close(t, "row", get(t, line), transposed(column_range(s->inverse, row, 1)), tolerance(t, s->n));
  if (!ratios) return;
  const matrices got = get(t, ratios);
  for (int64_t set = 0, first = 0; set < sets; first += d->sets[set++].m) {
    for (int64_t m = 0; m < count; m++) {
      const matrices want = model_ratios(s, m, row, slice(kept_at(&d->sets[set], s->n, row), m));
      check_close(t, "ratios", column_range(slice(got, m), first, want.columns), want, tolerance(t, s->n));
    }
  }
}

static const fdet_batch *perhaps_vectors(const twin *s, int64_t length) {
  return one_in(s->t, 6) ? NULL : output(s->t, matrix_count(s), 1, length, ANY_LAYOUT);
}

static void begin_move(const drifter *d, int64_t row) {
  const fdet_batch *ratios = perhaps_vectors(d->s, d->vectors), *line = perhaps_vectors(d->s, d->s->n);
  OK(d->s->t, fdet_slater_begin_move(d->s->slater, row, d->derivatives, d->count, ratios, line));
  check_opening(d, row, d->count, ratios, line);
}

static void end_move(const drifter *d, int64_t row) {
  twin *s = d->s;
  test *t = s->t;
  const int64_t count = matrix_count(s);
  const matrices values = random_matrices(t, count, 1 + d->vectors, s->n);
  bool *taken = scratch(t, s->walkers, sizeof *taken), *stored = scratch(t, count, sizeof *stored);
  for (int64_t w = 0; w < s->walkers; w++) taken[w] = !one_in(t, 3);
  for (int64_t m = 0; m < count; m++) {
    const matrices own = slice(values, m);
    stored[m] = taken[m / s->determinants];
    draw_candidate(s, m, row, row_range(own, 0, 1));
    if (!stored[m]) {
      fill(own, NAN);
      continue;
    }
    model_replace_row(s, m, row, row_range(own, 0, 1));
    for (int64_t set = 0, first = 1; set < d->count; first += d->sets[set++].m)
      assign(slice(kept_at(&d->sets[set], s->n, row), m), row_range(own, first, d->sets[set].m));
  }
  const fdet_mask *committed = output_mask(t, count);
  if (row + 1 < s->n && one_in(t, 2)) {
    const int32_t sets = d->count > 0;
    const fdet_batch *ratios = perhaps_vectors(s, sets ? d->sets[0].m : 0), *line = perhaps_vectors(s, s->n);
    OK(t, fdet_slater_next_move(s->slater, row, put(t, values, ANY_LAYOUT), put_mask(t, taken, s->walkers), committed,
                                d->derivatives, d->count, ratios, line));
    check_opening(d, row + 1, sets, ratios, line);
  } else {
    OK(t, fdet_slater_end_move(s->slater, row, put(t, values, ANY_LAYOUT), put_mask(t, taken, s->walkers), committed,
                               d->derivatives, d->count));
  }
  check_mask(t, "committed", committed, stored, count);
}

static void check_drifted_moves(test *t, int64_t n, int64_t delay, int32_t sets) {
  scope local = scope_begin(t);
  describe(t, "n %ld, delay %ld, %d sets", n, delay, sets);
  drifter d = {.s = new_twin(t, n, 3, (fdet_slater_options){.delay = delay, .determinants = n < 8 ? 2 : 1}),
               .count = sets};
  lend(d.s, ANY_LAYOUT);
  for (int32_t set = 0; set < sets; set++) {
    d.derivatives[set] = draw_kept(d.s, set == 0 ? 3 : 1, &d.sets[set]);
    d.vectors += d.sets[set].m;
  }
  for (int64_t move = 0; move < (t->light ? delay + 2 : 2 * n); move++) {
    scope each = scope_begin(t);
    const int64_t row = one_in(t, 4) ? random_below(t, n) : move % n;
    if (!one_in(t, 5)) begin_move(&d, one_in(t, 5) ? random_below(t, n) : row);
    end_move(&d, row);
    scope_end(t, each);
  }
  check_lent(d.s);
  for (int32_t set = 0; set < sets; set++) check_equal(t, "derivatives", get(t, d.sets[set].view), d.sets[set].all);
  scope_end(t, local);
}

static void drifted_moves(test *t) {
  check_drifted_moves(t, 5, 1, 3);
  check_drifted_moves(t, 19, 4, 2);
  check_drifted_moves(t, 16, 3, 0);
  if (!t->light) check_drifted_moves(t, 48, 16, 2);
}

/* ---- Crowds, memory and threads ---- */

static void changing_crowds(test *t) {
  static const int64_t crowds[] = {1, 0, 5, 2, 0, 4};
  use_fresh_context(t, (fdet_context_options){0});
  twin *s = new_twin(t, 13, 5, (fdet_slater_options){.delay = 4});
  lend(s, ROW_POINTERS);
  const int64_t requests = t->pool->requests;
  for (int64_t k = 0; k < LENGTH(crowds); k++) {
    describe(t, "%ld walkers", crowds[k]);
    model_resize(s, crowds[k]);
    lend_again(s, k % 2 ? ANY_LAYOUT : ROW_POINTERS);
    EXPECT(t, shape_of(t, s->slater).walkers == crowds[k]);
    step_moves(s, 0, 6);
    check_lent(s);
  }
  EXPECT(t, t->pool->requests == requests);
}

/* Once flushed the inverses are the caller's, who may replace them without binding again. */
static void replaced_inverses(test *t) {
  twin *s = new_twin(t, 12, 2, (fdet_slater_options){.delay = 4});
  lend(s, PADDED_ROWS);
  step_moves(s, 0, 3);
  step_inverse_row(s);
  check_lent(s);
  const twin *other = new_twin(t, 12, 2, (fdet_slater_options){0});
  for (int64_t m = 0; m < 2; m++) model_copy(s, m, other, m);
  OK(t, fdet_convert(t->context, 'T', put(t, s->inverse, ROW_MAJOR), s->lent));
  step_moves(s, 3, 6);
  check_lent(s);
}

/* No more than QMCPACK's engine: 3 n delay + delay^2 scalars a walker, and O(n). */
static void memory_a_walker(test *t) {
  enum { WALKERS = 64, N = 384, DELAY = 32 };
  use_fresh_context(t, (fdet_context_options){.threads = 1});
  const size_t before = fdet_context_bytes(t->context);
  new_slater(t, N, WALKERS, (fdet_slater_options){.delay = DELAY, .borrowed = 1});
  const int64_t each = (int64_t)(fdet_context_bytes(t->context) - before) / WALKERS / element_bytes(t->type);
  CHECK(t, each <= 3 * N * DELAY + DELAY * DELAY + 6 * N, "%ld scalars a walker", each);
}

/* Threads share the flush of one large matrix, with the same bits. */
static void threads_on_one_matrix(test *t) {
  enum { N = 259, MOVES = 9 };
  skip_if_light(t);
  const matrices inverse = random_matrices(t, 1, N, N), values = random_matrices(t, MOVES, 1, N);
  matrices results[2];
  for (int k = 0; k < 2; k++) {
    use_fresh_context(t, (fdet_context_options){.threads = k ? 3 : 1});
    fdet_slater *slater = new_slater(t, N, 1, (fdet_slater_options){.delay = MOVES, .borrowed = 1});
    const fdet_batch *lent = put(t, inverse, PADDED_ROWS);
    OK(t, fdet_slater_bind(slater, lent, FDET_TRANSPOSE));
    for (int64_t i = 0; i < MOVES; i++)
      OK(t, fdet_slater_end_move(slater, 7 * i, put(t, slice(values, i), ROW_MAJOR), NULL, NULL, NULL, 0));
    OK(t, fdet_slater_flush(slater));
    results[k] = get(t, lent);
  }
  check_equal(t, "the inverse from three threads", results[1], results[0]);
}

/* Each thread that works on a batch takes a part of the workspace, which shows how many there were. */
static size_t workspace_within_a_region(test *t, int64_t nested) {
  scope local = scope_begin(t);
  use_fresh_context(t, (fdet_context_options){.threads = 2, .nested = nested});
  const problem p = easy_problem(t, 8, 64);
  const fdet_batch *a = put(t, p.a, ROW_MAJOR), *inverse = output(t, 8, 64, 64, ROW_MAJOR);
  const size_t before = fdet_context_bytes(t->context);
  const int levels = omp_get_max_active_levels();
  fdet_status status = FDET_OK;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp single
  status = fdet_invert(t->context, a, inverse, NULL, NULL, NULL, 0);
  omp_set_max_active_levels(levels);
  OK(t, status);
  check_close(t, "inverse", get(t, inverse), p.inverse, tolerance(t, 64));
  const size_t bytes = fdet_context_bytes(t->context) - before;
  scope_end(t, local);
  return bytes;
}

static void nested_threads(test *t) {
  const size_t alone = workspace_within_a_region(t, 0), nested = workspace_within_a_region(t, 1);
  CHECK(t, alone > 0 && nested == 2 * alone, "%zu bytes of workspace when nested, and %zu when not", nested, alone);
}

const test_case borrowed_cases[] = {{"borrowed/every_layout", every_layout, ALL_TYPES, AUTO},
                                    {"borrowed/long_windows", long_windows, ALL_TYPES, AUTO},
                                    {"borrowed/all_rows_at_once", all_rows_at_once, ALL_TYPES, AUTO},
                                    {"borrowed/drifted_moves", drifted_moves, ALL_TYPES, AUTO},
                                    {"borrowed/changing_crowds", changing_crowds, ALL_TYPES, AUTO},
                                    {"borrowed/replaced_inverses", replaced_inverses, FLOAT64 | COMPLEX64, AUTO},
                                    {"borrowed/memory_a_walker", memory_a_walker, ALL_TYPES, AUTO},
                                    {"borrowed/threads_on_one_matrix", threads_on_one_matrix, ALL_TYPES, CPU_ONLY},
                                    {"contexts/nested_threads", nested_threads, FLOAT64, CPU_ONLY},
                                    {0}};
