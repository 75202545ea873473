#include "pairs.h"

static void close_state(test *t, void *state) {
  (void)t;
  fdet_pfaffian_destroy(state);
}

fdet_pfaffian *new_pfaffian(test *t, int64_t n, int64_t count, fdet_pfaffian_options options) {
  fdet_pfaffian *state = NULL;
  options.size = sizeof options;
  OK(t, fdet_pfaffian_create(t->context, t->type, n, count, &options, &state));
  defer(t, close_state, state);
  return state;
}

pairs new_pairs(test *t, int64_t n, int64_t count, int64_t delay) {
  fdet_pfaffian *state = new_pfaffian(t, n, count, (fdet_pfaffian_options){.delay = delay});
  const pairs p = {t, state, skew_problem(t, count, n, 2).a, n, count, is_single(t->type) ? 1e-3 : 1e-8};
  describe(t, "n %ld, delay %ld", n, delay);
  OK(t, fdet_pfaffian_load(state, put(t, p.a, ANY_LAYOUT), NULL, 0));
  return p;
}

determinant reference_pfaffian(test *t, matrices given) {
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

void replace_line(matrices a, int64_t row, matrices values) {
  for (int64_t j = 0; j < a.rows; j++) {
    *at(a, 0, row, j) = j == row ? 0 : *at(values, 0, 0, j);
    *at(a, 0, j, row) = -*at(a, 0, row, j);
  }
}

/* Walker w's matrix after k rows have moved. */
matrices with_lines(const pairs *p, int64_t w, const int64_t *rows, matrices values) {
  const matrices b = copy_of(p->t, slice(p->a, w));
  for (int64_t j = 0; j < values.rows; j++) replace_line(b, rows[j], row_range(values, j, 1));
  return b;
}

matrices nearby_rows(const pairs *p, int64_t first, int64_t count) {
  const matrices values = random_matrices(p->t, p->count, count, p->n);
  scale(values, 0.3L / sqrtl(p->n));
  add_multiple(values, 1, row_range(p->a, first, count));
  round_all(p->t->type, values);
  return values;
}

static wide check_ratio(const pairs *p, int64_t w, matrices after, wide got) {
  const wide want = quotient(reference_pfaffian(p->t, after), reference_pfaffian(p->t, slice(p->a, w)));
  CHECK(p->t, modulus(got - want) <= p->allowed * fmaxl(1, modulus(want)), "the ratio of walker %ld is %Lg, not %Lg", w,
        creall(got), creall(want));
  return want;
}

const int32_t *integers(const pairs *p, fdet_status (*read)(fdet_pfaffian *, int32_t *)) {
  int32_t *out = put_array(p->t, NULL, p->count, sizeof *out);
  OK(p->t, read(p->state, out));
  return get_array(p->t, out);
}

const determinant *pfaffians(const pairs *p) {
  const determinant_arrays out = output_determinants(p->t, p->count);
  OK(p->t, fdet_pfaffian_slogpf(p->state, out.sign, out.logabsdet));
  return get_determinants(p->t, out);
}

matrices inverses(const pairs *p) {
  const fdet_batch *out = output(p->t, p->count, p->n, p->n, ANY_LAYOUT);
  const bool turned = one_in(p->t, 2);
  OK(p->t, fdet_pfaffian_inverse(p->state, out, turned ? FDET_TRANSPOSE : 0));
  return turned ? transposed(get(p->t, out)) : get(p->t, out);
}

void check_pairs(const pairs *p) {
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
    if (!block) check_ratio(p, w, with_lines(p, w, rows + w, row_range(slice(values, w), 1, 1)), *at(ratios, w, 0, 1));
    const matrices after = with_lines(p, w, rows + w * k, row_range(slice(values, w), 0, k));
    wanted[w] = modulus(check_ratio(p, w, after, *at(ratios, w, 0, 0))) > sqrt(random_between(t, 0, 1));
    if (wanted[w]) assign(slice(p->a, w), after);
  }
  const fdet_mask *committed = output_mask(t, p->count);
  OK(t, fdet_pfaffian_accept(p->state, put_mask(t, wanted, p->count), committed, 0));
  check_mask(t, "committed", committed, wanted, p->count);
}

void step_pairs(pairs *p, int64_t count, int64_t one_block_in) {
  for (int64_t i = 0; i < count; i++) {
    scope each = scope_begin(p->t);
    step(p, one_in(p->t, one_block_in));
    scope_end(p->t, each);
  }
}
