/* Pfaffian states, against an elimination in long double of the matrices that they should hold. */
#include "pfaffian/skew.h"

typedef struct pairs {
  test *t;
  fdet_pfaffian *state;
  matrices a;
  int64_t n, count;
  double allowed; /* the guard's tolerance */
} pairs;

static void close_state(test *t, void *state) {
  (void)t;
  fdet_pfaffian_destroy(state);
}

static fdet_pfaffian *new_state(test *t, int64_t n, int64_t count, fdet_pfaffian_options options) {
  fdet_pfaffian *state = NULL;
  options.size = sizeof options;
  if (!t->device->is_cpu) {
    REFUSED(t, FDET_ERROR_UNAVAILABLE, "no Pfaffian states",
            fdet_pfaffian_create(t->context, t->type, n, count, &options, &state));
    skip(t, "only the CPU has Pfaffian states");
  }
  OK(t, fdet_pfaffian_create(t->context, t->type, n, count, &options, &state));
  defer(t, close_state, state);
  return state;
}

static pairs new_pairs(test *t, int64_t n, int64_t count, int64_t delay) {
  fdet_pfaffian *state = new_state(t, n, count, (fdet_pfaffian_options){.delay = delay});
  const pairs p = {t, state, skew_problem(t, count, n, 2).a, n, count, is_single(t->type) ? 1e-3 : 1e-8};
  describe(t, "n %ld, delay %ld", n, delay);
  OK(t, fdet_pfaffian_load(state, put(t, p.a, ANY_LAYOUT), NULL, 0));
  return p;
}

static determinant reference_pfaffian(test *t, matrices given) {
  scope local = scope_begin(t);
  const matrices a = copy_of(t, given);
  determinant pfaffian = {1, 0};
  for (int64_t k = 0; k < a.rows && isfinite(pfaffian.logabs); k += 2) {
    int64_t peak = k + 1;
    for (int64_t j = k + 2; j < a.rows; j++) peak = modulus(*at(a, 0, k, j)) > modulus(*at(a, 0, k, peak)) ? j : peak;
    swap_rows(a, k + 1, peak);
    swap_rows(transposed(a), k + 1, peak);
    const wide pivot = *at(a, 0, k, k + 1);
    pfaffian = pivot == 0 ? (determinant){0, -INFINITY} : times(pfaffian, peak == k + 1 ? pivot : -pivot);
    for (int64_t i = k + 2; pivot != 0 && i < a.rows; i++) {
      const wide u = *at(a, 0, k, i) / pivot, v = *at(a, 0, k + 1, i) / pivot;
      for (int64_t j = k + 2; j < a.rows; j++) *at(a, 0, i, j) += v * *at(a, 0, k, j) - u * *at(a, 0, k + 1, j);
    }
  }
  scope_end(t, local);
  return pfaffian;
}

static void replace_line(matrices a, int64_t row, matrices values) {
  for (int64_t j = 0; j < a.rows; j++) {
    *at(a, 0, row, j) = j == row ? 0 : *at(values, 0, 0, j);
    *at(a, 0, j, row) = -*at(a, 0, row, j);
  }
}

/* Walker w's matrix after k rows have moved. */
static matrices moved(const pairs *p, int64_t w, const int64_t *rows, matrices values) {
  const matrices b = copy_of(p->t, slice(p->a, w));
  for (int64_t j = 0; j < values.rows; j++) replace_line(b, rows[j], row_range(values, j, 1));
  return b;
}

static wide check_ratio(const pairs *p, int64_t w, matrices after, wide got) {
  const wide want = quotient(reference_pfaffian(p->t, after), reference_pfaffian(p->t, slice(p->a, w)));
  CHECK(p->t, modulus(got - want) <= p->allowed * fmaxl(1, modulus(want)), "the ratio of walker %ld is %Lg, not %Lg", w,
        creall(got), creall(want));
  return want;
}

static const int32_t *integers(const pairs *p, fdet_status (*read)(fdet_pfaffian *, int32_t *)) {
  int32_t *out = put_array(p->t, NULL, p->count, sizeof *out);
  OK(p->t, read(p->state, out));
  return get_array(p->t, out);
}

static const determinant *pfaffians(const pairs *p) {
  const determinant_arrays out = output_determinants(p->t, p->count);
  OK(p->t, fdet_pfaffian_slogpf(p->state, out.sign, out.logabsdet));
  return get_determinants(p->t, out);
}

static matrices inverses(const pairs *p) {
  const fdet_batch *out = output(p->t, p->count, p->n, p->n, ANY_LAYOUT);
  const bool turned = one_in(p->t, 2);
  OK(p->t, fdet_pfaffian_inverse(p->state, out, turned ? FDET_TRANSPOSE : 0));
  return turned ? transposed(get(p->t, out)) : get(p->t, out);
}

static void check_contents(const pairs *p) {
  test *t = p->t;
  const determinant *got = pfaffians(p);
  const fdet_batch *held = output(t, p->count, p->n, p->n, ANY_LAYOUT);
  OK(t, fdet_pfaffian_matrix(p->state, held));
  check_equal(t, "the matrix", get(t, held), p->a);
  const matrices inverse = inverses(p), want = zeros(t, 1, p->n, p->n);
  for (int64_t w = 0; w < p->count; w++) {
    const determinant exact = reference_pfaffian(t, slice(p->a, w));
    check_determinant(t, w, got[w], exact, p->allowed * fmax(1, fabs((double)exact.logabs)));
    reference_invert(t, slice(p->a, w), &want);
    check_close(t, "the inverse", slice(inverse, w), want, p->allowed * largest_entry(want));
    const matrices mirrored = operated(t, 'T', slice(inverse, w));
    scale(mirrored, -1);
    check_equal(t, "the inverse against its negated transpose", slice(inverse, w), mirrored);
  }
}

/* ---- Random steps ---- */

static int64_t *draw_rows(const pairs *p, int64_t k) {
  int64_t *rows = scratch(p->t, p->count * k, sizeof *rows);
  for (int64_t w = 0; w < p->count; w++) {
    const int64_t *order = random_permutation(p->t, p->n);
    for (int64_t j = 0; j < k; j++) rows[w * k + j] = order[j];
  }
  return rows;
}

/* A Metropolis step of one row, with a vector that rides along, or of a block. Ignored entries are NaN. */
static void step(pairs *p, bool block) {
  test *t = p->t;
  const int64_t k = block ? random_below(t, lesser(p->n, 5) + 1) : 1, *rows = draw_rows(p, k);
  const matrices values = random_matrices(t, p->count, block ? k : 2, p->n);
  for (int64_t w = 0; w < p->count; w++)
    for (int64_t j = 0; j < values.rows; j++) *at(values, w, j, rows[w * k + (block ? j : 0)]) = NAN;
  const fdet_index *index = put_indices(t, rows, p->count, k);
  const fdet_batch *given = put(t, values, ANY_LAYOUT), *out = output(t, p->count, 1, block ? 1 : 2, ANY_LAYOUT);
  OK(t, block ? fdet_pfaffian_propose_rows(p->state, index, given, out)
              : fdet_pfaffian_propose(p->state, index, given, out, NULL));
  const matrices ratios = get(t, out);
  if (!block) {
    const fdet_batch *again = output(t, p->count, 1, 2, ANY_LAYOUT);
    OK(t, fdet_pfaffian_ratios(p->state, index, given, again, NULL));
    check_equal(t, "the ratios of a query", get(t, again), ratios);
  }
  spoil(t, given);
  bool *wanted = scratch(t, p->count, sizeof *wanted);
  for (int64_t w = 0; w < p->count; w++) {
    if (!block) check_ratio(p, w, moved(p, w, rows + w, row_range(slice(values, w), 1, 1)), *at(ratios, w, 0, 1));
    const matrices after = moved(p, w, rows + w * k, row_range(slice(values, w), 0, k));
    wanted[w] = modulus(check_ratio(p, w, after, *at(ratios, w, 0, 0))) > sqrt(random_between(t, 0, 1));
    if (wanted[w]) assign(slice(p->a, w), after);
  }
  const fdet_mask *committed = output_mask(t, p->count);
  OK(t, fdet_pfaffian_accept(p->state, put_mask(t, wanted, p->count), committed, 0));
  check_mask(t, "committed", committed, wanted, p->count);
}

static void take_steps(pairs *p, int64_t count, int64_t one_block_in) {
  for (int64_t i = 0; i < count; i++) {
    scope each = scope_begin(p->t);
    step(p, one_in(p->t, one_block_in));
    scope_end(p->t, each);
  }
}

static void moves(test *t) {
  static const int64_t settings[][3] = {{2, 0, 20},   {6, 1, 30},    {6, 6, 30}, {18, 0, 40},
                                        {10, 3, 400}, {34, 30, 150}, {52, 0, 30}};
  for (int64_t k = 0; k < (t->light ? 4 : LENGTH(settings)); k++) {
    scope each = scope_begin(t);
    pairs p = new_pairs(t, settings[k][0], settings[k][0] > 20 ? 2 : 3, settings[k][1]);
    take_steps(&p, settings[k][2], settings[k][1] > 20 ? 1000 : 6);
    check_contents(&p);
    const int32_t *info = integers(&p, fdet_pfaffian_info), *inversions = integers(&p, fdet_pfaffian_inversions);
    /* The updates themselves must be right: the guard would mend wrong ones. */
    for (int64_t w = 0; w < p.count; w++) EXPECT(t, info[w] == 0 && inversions[w] <= (is_single(t->type) ? 2 : 0));
    scope_end(t, each);
  }
}

/* Small changes are calm, so they fill a window that is deeper than one panel. */
static void long_window(test *t) {
  const pairs p = new_pairs(t, 30, 1, 27);
  for (int64_t i = 0; i < 26; i++) {
    const matrices values = random_matrices(t, 1, 1, p.n);
    scale(values, 0.1L);
    add_multiple(values, 1, row_range(p.a, i % 20, 1));
    round_all(t->type, values);
    const fdet_index row = fdet_row(i % 20);
    OK(t, fdet_pfaffian_update(p.state, &row, put(t, values, ANY_LAYOUT), NULL, NULL, NULL, 0));
    replace_line(p.a, i % 20, values);
  }
  EXPECT(t, integers(&p, fdet_pfaffian_pending)[0] == 26);
  const fdet_index row = fdet_row(3);
  const fdet_batch *line = output(t, 1, 1, p.n, ANY_LAYOUT), *ratios = output(t, 1, p.n, 1, ANY_LAYOUT);
  OK(t, fdet_pfaffian_inverse_row(p.state, &row, line));
  OK(t, fdet_pfaffian_row_ratios(p.state, put(t, p.a, ANY_LAYOUT), ratios));
  check_close(t, "the ratios of the rows themselves", get(t, ratios), filled(t, 1, p.n, 1, 1), tolerance(t, p.n));
  check_close(t, "a row of the inverse", get(t, line), row_range(transposed(inverses(&p)), 3, 1), tolerance(t, p.n));
  check_contents(&p);
  EXPECT(t, integers(&p, fdet_pfaffian_inversions)[0] == 0 && integers(&p, fdet_pfaffian_pending)[0] == 0);
}

/* ---- The guard ---- */

static void force_row(pairs *p, int64_t row, matrices values, uint32_t flags) {
  const fdet_index index = fdet_row(row);
  round_all(p->t->type, values);
  OK(p->t, fdet_pfaffian_update(p->state, &index, put(p->t, values, ANY_LAYOUT), NULL, NULL, NULL, flags));
  for (int64_t w = 0; w < p->count; w++) replace_line(slice(p->a, w), row, slice(values, w));
}

/* Walker w makes row 0 a copy of row 1 to within 10^-w, or exactly for the last, and then leaves the node. */
static void near_nodes(test *t) {
  pairs p = new_pairs(t, 12, is_single(t->type) ? 10 : 18, 4);
  take_steps(&p, 2, 1000);
  const matrices values = random_matrices(t, p.count, 1, p.n);
  for (int64_t w = 0; w < p.count; w++) scale(slice(values, w), w == p.count - 1 ? 0 : powl(10, -w));
  add_multiple(values, 1, row_range(p.a, 1, 1));
  force_row(&p, 0, values, FDET_FORCE);
  const int32_t info = integers(&p, fdet_pfaffian_info)[p.count - 1];
  EXPECT(t, (info > 0 || info == FDET_INFO_SINGULAR) && pfaffians(&p)[p.count - 1].sign == 0);
  force_row(&p, 0, random_matrices(t, p.count, 1, p.n), 0);
  check_contents(&p);
  take_steps(&p, 6, 4);
  const int32_t *codes = integers(&p, fdet_pfaffian_info);
  for (int64_t w = 0; w < p.count; w++) EXPECT(t, codes[w] == 0);
}

/* Each row of the zero matrix moves, and the walker is singular until enough of them have. */
static void from_the_zero_matrix(test *t) {
  pairs p = new_pairs(t, 6, 1, 0);
  fill(p.a, 0);
  OK(t, fdet_pfaffian_load(p.state, put(t, p.a, ANY_LAYOUT), NULL, 0));
  for (int64_t row = 0; row < 3; row++) {
    EXPECT(t, integers(&p, fdet_pfaffian_info)[0] > 0 && pfaffians(&p)[0].logabs == -INFINITY);
    force_row(&p, row, random_matrices(t, 1, 1, p.n), 0);
  }
  check_contents(&p);
}

/* Two particles change places. Moving one at a time would pass through a node. */
static void exchange(test *t) {
  const pairs p = new_pairs(t, 8, 1, 0);
  const matrices swapped = copy_of(t, p.a);
  swap_rows(swapped, 2, 3);
  swap_rows(transposed(swapped), 2, 3);
  const fdet_batch *ratio = output(t, 1, 1, 1, ANY_LAYOUT);
  const fdet_index rows = {.bits = 32, .count = 2, .first = 2};
  OK(t, fdet_pfaffian_propose_rows(p.state, &rows, put(t, row_range(swapped, 2, 2), ANY_LAYOUT), ratio));
  check_close(t, "the ratio", get(t, ratio), filled(t, 1, 1, 1, -1), tolerance(t, p.n));
  OK(t, fdet_pfaffian_accept(p.state, NULL, NULL, 0));
  assign(p.a, swapped);
  check_contents(&p);
}

/* ---- Faults and the population ---- */

static void bad_walkers(test *t) {
  pairs p = new_pairs(t, 6, 5, 0);
  const matrices given = copy_of(t, p.a), values = random_matrices(t, 5, 1, 6);
  *at(given, 0, 1, 2) += 1;
  *at(given, 1, 1, 2) = NAN;
  fill(slice(values, 2), 0);
  OK(t, fdet_pfaffian_load(p.state, put(t, given, ANY_LAYOUT), NULL, 0));
  const fdet_batch *out = output(t, 5, 1, 1, ANY_LAYOUT);
  const fdet_mask *committed = output_mask(t, 5);
  const fdet_index *rows = put_indices(t, (const int64_t[]){1, 1, 1, 6, 1}, 5, 1);
  OK(t, fdet_pfaffian_update(p.state, rows, put(t, values, ANY_LAYOUT), out, NULL, committed, 0));
  check_mask(t, "committed", committed, (const bool[]){false, false, false, false, true}, 5);
  const int32_t want[] = {FDET_INFO_NOT_SKEW, FDET_INFO_NOT_FINITE, FDET_INFO_REFUSED, FDET_INFO_BAD_INDEX, 0};
  const int32_t *info = integers(&p, fdet_pfaffian_info);
  for (int64_t w = 0; w < 5; w++) {
    CHECK(t, info[w] == want[w], "info[%ld] is %d", w, info[w]);
    EXPECT(t, is_nan(*at(get(t, out), w, 0, 0)) == (w != 2 && w != 4) && !isnan(pfaffians(&p)[w].logabs) == (w > 1));
  }
  replace_line(slice(p.a, 4), 1, slice(values, 4));
  OK(t,
     fdet_pfaffian_load(p.state, put(t, slice(p.a, 0), ANY_LAYOUT), put_list(t, (const int64_t[]){0}, 1), FDET_UPPER));
  force_row(&p, 2, random_matrices(t, 5, 1, 6), FDET_FORCE);
  check_contents(&p);
}

static void gather_and_packs(test *t) {
  pairs p = new_pairs(t, 10, 3, 4);
  take_steps(&p, 5, 1000);
  static const int64_t parents[] = {2, 0, 2, 2, 1};
  const matrices grown = zeros(t, 5, p.n, p.n);
  for (int64_t w = 0; w < 5; w++) assign(slice(grown, w), slice(p.a, parents[w]));
  OK(t, fdet_pfaffian_gather(p.state, put_list(t, parents, 5)));
  p.a = grown;
  p.count = 5;
  take_steps(&p, 5, 3);
  size_t bytes = 0;
  OK(t, fdet_pfaffian_packed_bytes(p.state, 5, &bytes));
  unsigned char *buffer = scratch(t, (int64_t)bytes, 1);
  OK(t, fdet_pfaffian_pack(p.state, NULL, buffer, bytes));
  pairs copy = p;
  copy.state = new_state(t, p.n, 1, (fdet_pfaffian_options){.delay = 4});
  copy.a = copy_of(t, p.a);
  OK(t, fdet_pfaffian_unpack(copy.state, NULL, buffer, bytes));
  const uint64_t random = t->random;
  take_steps(&p, 9, 3);
  t->random = random;
  take_steps(&copy, 9, 3);
  check_equal(t, "the inverses of a restored run", inverses(&copy), inverses(&p));
  check_contents(&copy);
  REFUSED(t, FDET_ERROR_FORMAT, "n",
          fdet_pfaffian_unpack(new_state(t, 8, 1, (fdet_pfaffian_options){0}), NULL, buffer, bytes));
  buffer[bytes / 2] ^= 1;
  REFUSED(t, FDET_ERROR_FORMAT, "corrupt", fdet_pfaffian_unpack(copy.state, NULL, buffer, bytes));
}

static void arguments(test *t) {
  pairs p = {t, new_state(t, 4, 2, (fdet_pfaffian_options){0}), zeros(t, 2, 4, 4), 4, 2, 1e-8};
  for (int64_t i = 0; i < 4; i++) *at(p.a, i / 2, i % 2 * 2, i % 2 * 2 + 1) = 1;
  make_skew(p.a);
  fdet_pfaffian *other = NULL;
  const fdet_index row = fdet_row(4), first = fdet_row(0);
  const fdet_batch *values = output(t, 2, 1, 4, ROW_MAJOR);
  REFUSED(t, FDET_ERROR_ARGUMENT, "even", fdet_pfaffian_create(t->context, t->type, 5, 1, NULL, &other));
  REFUSED(t, FDET_ERROR_LIMIT, "limit", fdet_pfaffian_create(t->context, t->type, FDET_MAX_ORDER + 2, 1, NULL, &other));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`pfaffian`", fdet_pfaffian_flush(NULL));
  REFUSED(t, FDET_ERROR_STATE, "no live proposal", fdet_pfaffian_accept(p.state, NULL, NULL, 0));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`row`", fdet_pfaffian_propose(p.state, &row, values, NULL, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`values`", fdet_pfaffian_propose(p.state, &first, NULL, NULL, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`a`", fdet_pfaffian_load(p.state, values, NULL, 0));
  OK(t, fdet_pfaffian_propose(p.state, &first, values, NULL, NULL));
  OK(t, fdet_pfaffian_flush(p.state));
  REFUSED(t, FDET_ERROR_STATE, "no live proposal", fdet_pfaffian_accept(p.state, NULL, NULL, 0));
  check_contents(&p);
  const pairs empty = new_pairs(t, 0, 2, 0);
  check_contents(&empty);
}

const test_case pfaffian_state_cases[] = {
    {"pfaffian_state/moves", moves, ALL_TYPES, AUTO},
    {"pfaffian_state/long_window", long_window, ALL_TYPES, AUTO},
    {"pfaffian_state/near_nodes", near_nodes, ALL_TYPES, AUTO},
    {"pfaffian_state/from_the_zero_matrix", from_the_zero_matrix, ALL_TYPES, AUTO},
    {"pfaffian_state/exchange", exchange, ALL_TYPES, AUTO},
    {"pfaffian_state/bad_walkers", bad_walkers, ALL_TYPES, AUTO},
    {"pfaffian_state/gather_and_packs", gather_and_packs, ALL_TYPES, AUTO},
    {"pfaffian_state/arguments", arguments, FLOAT64, AUTO},
    {0},
};
