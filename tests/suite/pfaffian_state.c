/* Pfaffian states: moves, the guard, faults and the population. */
#include "pfaffian/pairs.h"

static void moves(test *t) {
  static const int64_t settings[][3] = {{2, 0, 20},   {6, 1, 30},    {6, 6, 30}, {18, 0, 40},
                                        {10, 3, 400}, {34, 30, 150}, {52, 0, 30}};
  for (int64_t k = 0; k < (t->light ? 4 : LENGTH(settings)); k++) {
    scope each = scope_begin(t);
    pairs p = new_pairs(t, settings[k][0], settings[k][0] > 20 ? 2 : 3, settings[k][1]);
    step_pairs(&p, settings[k][2], settings[k][1] > 20 ? 1000 : 6);
    check_pairs(&p);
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
  check_pairs(&p);
  EXPECT(t, integers(&p, fdet_pfaffian_inversions)[0] == 0 && integers(&p, fdet_pfaffian_pending)[0] == 0);
}

/* Each call commits the former proposal. On a GPU, many groups share the passes of a few large walkers. */
static void check_chain(test *t, int64_t n, int64_t count, int64_t delay, int64_t steps) {
  scope local = scope_begin(t);
  pairs p = new_pairs(t, n, count, delay);
  bool *wanted = scratch(t, count, sizeof *wanted);
  for (int64_t i = 0; i < steps; i++) {
    const int64_t row = random_below(t, n);
    const fdet_index index = fdet_row(row);
    const matrices values = nearby_rows(&p, row, 1);
    const fdet_mask *former = i ? put_mask(t, wanted, count) : NULL;
    OK(t, fdet_pfaffian_propose(p.state, &index, put(t, values, ANY_LAYOUT), NULL, former));
    for (int64_t w = 0; w < count; w++) {
      wanted[w] = w == 0 || one_in(t, 2);
      if (wanted[w]) replace_line(slice(p.a, w), row, slice(values, w));
    }
  }
  OK(t, fdet_pfaffian_accept(p.state, put_mask(t, wanted, count), NULL, 0));
  p.a = slices(p.a, 0, p.count = lesser(count, 2));
  OK(t, fdet_pfaffian_gather(p.state, &(fdet_index){.bits = 32, .count = p.count}));
  check_pairs(&p);
  EXPECT(t, integers(&p, fdet_pfaffian_inversions)[0] == 0);
  scope_end(t, local);
}

static void chains(test *t) {
  check_chain(t, 38, 3, 5, 14);
  if (!t->device->is_cpu && (!t->light || t->type == FDET_FLOAT64)) check_chain(t, 130, 1, 2, 4);
  if (t->light) return;
  check_chain(t, 98, 1, 0, 30);
  if (!t->device->is_cpu) check_chain(t, 162, 2, 7, 30);
}

/* Too many for their passes to be shared. */
static void many_large_walkers(test *t) {
  const bool small = t->light || t->device->is_cpu;
  pairs p = new_pairs(t, small ? 22 : 134, 1, 2);
  const int64_t count = small ? 9 : 700;
  OK(t, fdet_pfaffian_gather(p.state, put_list(t, scratch(t, count, sizeof(int64_t)), count)));
  for (int64_t row = 0; row < p.n; row += 19) {
    const fdet_index index = fdet_row(row);
    const matrices values = nearby_rows(&p, row, 1);
    OK(t, fdet_pfaffian_update(p.state, &index, put(t, repeated(values, count), ROW_MAJOR), NULL, NULL, NULL, 0));
    replace_line(p.a, row, values);
  }
  OK(t, fdet_pfaffian_gather(p.state, put_list(t, (const int64_t[]){count - 1}, 1)));
  check_pairs(&p);
  EXPECT(t, integers(&p, fdet_pfaffian_inversions)[0] == 0);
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
  step_pairs(&p, 2, 1000);
  const matrices values = random_matrices(t, p.count, 1, p.n);
  for (int64_t w = 0; w < p.count; w++) scale(slice(values, w), w == p.count - 1 ? 0 : powl(10, -w));
  add_multiple(values, 1, row_range(p.a, 1, 1));
  force_row(&p, 0, values, FDET_FORCE);
  const int32_t info = integers(&p, fdet_pfaffian_info)[p.count - 1];
  EXPECT(t, (info > 0 || info == FDET_INFO_SINGULAR) && pfaffians(&p)[p.count - 1].sign == 0);
  force_row(&p, 0, random_matrices(t, p.count, 1, p.n), 0);
  check_pairs(&p);
  step_pairs(&p, 6, 4);
  const int32_t *codes = integers(&p, fdet_pfaffian_info);
  for (int64_t w = 0; w < p.count; w++) EXPECT(t, codes[w] == 0);
}

/* Each row of the zero matrix moves, and the walker is singular until enough of them have. */
/* It is singular until half of its rows have moved. */
static void from_the_zero_matrix(test *t) {
  pairs p = new_pairs(t, 22, 1, 0);
  fill(p.a, 0);
  OK(t, fdet_pfaffian_load(p.state, put(t, p.a, ANY_LAYOUT), NULL, 0));
  for (int64_t row = 0; row < p.n / 2; row++) {
    EXPECT(t, integers(&p, fdet_pfaffian_info)[0] > 0 && pfaffians(&p)[0].logabs == -INFINITY);
    force_row(&p, row, random_matrices(t, 1, 1, p.n), 0);
  }
  check_pairs(&p);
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
  check_pairs(&p);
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
  check_pairs(&p);
}

/* Nothing of a matrix that is not skew counts, so it has a value only once forced moves have replaced all of it. */
static void replacing_what_is_not_skew(test *t) {
  pairs p = new_pairs(t, 6, 1, 0);
  OK(t, fdet_pfaffian_load(p.state, put(t, random_matrices(t, 1, p.n, p.n), ANY_LAYOUT), NULL, 0));
  for (int64_t row = 0; row < p.n - 1; row++) {
    EXPECT(t, integers(&p, fdet_pfaffian_info)[0] == (row ? FDET_INFO_NOT_FINITE : FDET_INFO_NOT_SKEW));
    EXPECT(t, isnan(pfaffians(&p)[0].logabs));
    force_row(&p, row, random_matrices(t, 1, 1, p.n), FDET_FORCE);
  }
  EXPECT(t, integers(&p, fdet_pfaffian_info)[0] == 0);
  check_pairs(&p);
}

static void gather_and_packs(test *t) {
  pairs p = new_pairs(t, 10, 3, 4);
  step_pairs(&p, 5, 1000);
  static const int64_t parents[] = {2, 0, 2, 2, 1};
  const matrices grown = zeros(t, 5, p.n, p.n);
  for (int64_t w = 0; w < 5; w++) assign(slice(grown, w), slice(p.a, parents[w]));
  OK(t, fdet_pfaffian_gather(p.state, put_list(t, parents, 5)));
  p.a = grown;
  p.count = 5;
  step_pairs(&p, 5, 3);
  size_t bytes = 0;
  OK(t, fdet_pfaffian_packed_bytes(p.state, 5, &bytes));
  unsigned char *buffer = scratch(t, (int64_t)bytes, 1);
  OK(t, fdet_pfaffian_pack(p.state, NULL, buffer, bytes));
  pairs copy = p;
  copy.state = new_pfaffian(t, p.n, 1, (fdet_pfaffian_options){.delay = 4});
  copy.a = copy_of(t, p.a);
  OK(t, fdet_pfaffian_unpack(copy.state, NULL, buffer, bytes));
  const uint64_t random = t->random;
  step_pairs(&p, 9, 3);
  t->random = random;
  step_pairs(&copy, 9, 3);
  check_equal(t, "the inverses of a restored run", inverses(&copy), inverses(&p));
  check_pairs(&copy);
  REFUSED(t, FDET_ERROR_FORMAT, "n",
          fdet_pfaffian_unpack(new_pfaffian(t, 8, 1, (fdet_pfaffian_options){0}), NULL, buffer, bytes));
  buffer[bytes / 2] ^= 1;
  REFUSED(t, FDET_ERROR_FORMAT, "corrupt", fdet_pfaffian_unpack(copy.state, NULL, buffer, bytes));
}

static void close_context(test *t, void *context) {
  (void)t;
  fdet_context_destroy(context);
}

/* A pack goes to the CPU, where a row doubles, and comes back. One of its walkers is singular. */
static void packs_cross_devices(test *t) {
  pairs p = new_pairs(t, 10, 3, 4);
  step_pairs(&p, 5, 1000);
  OK(t, fdet_pfaffian_load(p.state, put(t, zeros(t, 1, 10, 10), ROW_MAJOR), put_list(t, (const int64_t[]){2}, 1), 0));
  size_t bytes = 0;
  OK(t, fdet_pfaffian_packed_bytes(p.state, 3, &bytes));
  void *buffer = scratch(t, (int64_t)bytes, 1);
  OK(t, fdet_pfaffian_pack(p.state, NULL, buffer, bytes));

  fdet_context *cpu = NULL, *const own = t->context;
  OK(t, fdet_context_create("cpu", NULL, &cpu));
  defer(t, close_context, cpu);
  t->context = cpu;
  fdet_pfaffian *guest = new_pfaffian(t, p.n, 0, (fdet_pfaffian_options){0});
  t->context = own;
  OK(t, fdet_pfaffian_unpack(guest, NULL, buffer, bytes));
  char *rows = scratch(t, 3 * p.n, element_bytes(t->type));
  for (int64_t j = 0; j < 3 * p.n; j++) {
    *at(p.a, j / p.n, j % p.n, 4) = -(*at(p.a, j / p.n, 4, j % p.n) *= 2);
    store_element(t->type, rows + j * element_bytes(t->type), *at(p.a, j / p.n, 4, j % p.n));
  }
  const fdet_index row = fdet_row(4);
  const fdet_batch values = {rows, NULL, t->type, 3, 1, p.n, p.n, p.n, 1};
  int32_t inversions[3];
  OK(t, fdet_pfaffian_update(guest, &row, &values, NULL, NULL, NULL, 0));
  OK(t, fdet_pfaffian_inversions(guest, inversions));
  OK(t, fdet_pfaffian_pack(guest, NULL, buffer, bytes));

  OK(t, fdet_pfaffian_unpack(p.state, NULL, buffer, bytes));
  EXPECT(t, integers(&p, fdet_pfaffian_info)[2] > 0);
  EXPECT(t, inversions[0] == 0 && integers(&p, fdet_pfaffian_inversions)[0] == 0);
  p.a = slices(p.a, 0, p.count = 2);
  OK(t, fdet_pfaffian_gather(p.state, &(fdet_index){.bits = 32, .count = 2}));
  check_pairs(&p);
}

static void arguments(test *t) {
  pairs p = {t, new_pfaffian(t, 4, 2, (fdet_pfaffian_options){0}), zeros(t, 2, 4, 4), 4, 2, 1e-8};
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
  check_pairs(&p);
  const pairs empty = new_pairs(t, 0, 2, 0);
  check_pairs(&empty);
}

const test_case pfaffian_state_cases[] = {
    {"pfaffian_state/moves", moves, ALL_TYPES, AUTO},
    {"pfaffian_state/long_window", long_window, ALL_TYPES, AUTO},
    {"pfaffian_state/chains", chains, ALL_TYPES, AUTO},
    {"pfaffian_state/many_large_walkers", many_large_walkers, FLOAT32 | COMPLEX128, AUTO},
    {"pfaffian_state/near_nodes", near_nodes, ALL_TYPES, AUTO},
    {"pfaffian_state/from_the_zero_matrix", from_the_zero_matrix, ALL_TYPES, AUTO},
    {"pfaffian_state/exchange", exchange, ALL_TYPES, AUTO},
    {"pfaffian_state/bad_walkers", bad_walkers, ALL_TYPES, AUTO},
    {"pfaffian_state/replacing_what_is_not_skew", replacing_what_is_not_skew, ALL_TYPES, AUTO},
    {"pfaffian_state/gather_and_packs", gather_and_packs, ALL_TYPES, AUTO},
    {"pfaffian_state/packs_cross_devices", packs_cross_devices, ALL_TYPES, AUTO},
    {"pfaffian_state/arguments", arguments, FLOAT64, AUTO},
    {0},
};
