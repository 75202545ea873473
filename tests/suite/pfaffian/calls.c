#include "calls.h"

enum { WALKERS = 3, MATRICES = 10, NUMBERS = 4 };

struct pair_calls {
  test *t;
  int64_t n;
  const fdet_batch *a, *offers, *line, *block, *thresholds;
  const fdet_index *rows, *list;
  const fdet_mask *mask;
  fdet_pfaffian *state;
  const fdet_batch *out[MATRICES];
  double *numbers[NUMBERS];
};

const int64_t *pair_call_orders(const test *t) {
  static const int64_t few[] = {6, 20, -1}, all[] = {6, 20, 72, 200, -1};
  return t->light ? few : all;
}

pair_calls *new_pair_calls(test *t, int64_t n, const pair_calls *like) {
  pair_calls *c = scratch(t, 1, sizeof *c);
  if (like) {
    *c = *like;
  } else {
    const pairs p = {t, NULL, skew_problem(t, WALKERS, n, 2).a, n, WALKERS, 0};
    *c = (pair_calls){t,
                      n,
                      put(t, p.a, ANY_LAYOUT),
                      put(t, nearby_rows(&p, 0, n), ANY_LAYOUT),
                      put(t, nearby_rows(&p, 1, 1), ANY_LAYOUT),
                      put(t, nearby_rows(&p, 2, 2), ANY_LAYOUT),
                      put_as(t, FDET_FLOAT64, filled(t, WALKERS, 1, n, 0.02), ANY_LAYOUT),
                      put_indices(t, (const int64_t[]){1, 1, 1}, WALKERS, 1),
                      put_list(t, (const int64_t[]){1, 0, 2}, WALKERS),
                      .mask = put_mask(t, (const bool[]){true, false, true}, WALKERS)};
  }
  c->state = new_pfaffian(t, n, WALKERS, (fdet_pfaffian_options){.delay = 3});
  OK(t, fdet_pfaffian_load(c->state, c->a, NULL, 0));
  const int64_t shapes[MATRICES][2] = {{n, n}, {1, 1}, {1, 1}, {1, 1}, {n, 1}, {n, 2}, {1, n}, {2, n}, {n, n}, {n, n}};
  for (int k = 0; k < MATRICES; k++) c->out[k] = output(t, WALKERS, shapes[k][0], shapes[k][1], PADDED_ROWS);
  for (int k = 0; k < NUMBERS; k++)
    c->numbers[k] = put_array(t, (const double[2 * WALKERS]){0}, 2, WALKERS * sizeof(double));
  return c;
}

static fdet_status call(const pair_calls *c, int number) {
  fdet_context *context = c->t->context;
  fdet_pfaffian *state = c->state;
  const fdet_index two = {.bits = 32, .count = 2, .first = 2};
  switch (number) {
  case 0: return fdet_slogpf(context, c->a, NULL, c->numbers[0], NULL, 0);
  case 1: return fdet_pf(context, c->a, c->numbers[1], NULL, 0);
  case 2: return fdet_skew_invert(context, c->a, c->out[0], NULL, NULL, NULL, 0);
  case 3: return fdet_pfaffian_sweep(state, c->offers, c->offers, c->thresholds, NULL, 2, NULL);
  case 4: return fdet_pfaffian_propose(state, c->rows, c->line, c->out[1], NULL);
  case 5: return fdet_pfaffian_accept(state, c->mask, NULL, 0);
  case 6: return fdet_pfaffian_propose_rows(state, &two, c->block, c->out[2]);
  case 7: return fdet_pfaffian_propose(state, c->rows, c->line, NULL, c->mask);
  case 8: return fdet_pfaffian_ratios(state, c->rows, c->line, c->out[3], c->list);
  case 9: return fdet_pfaffian_row_ratios(state, c->offers, c->out[4]);
  case 10: return fdet_pfaffian_ratio_table(state, c->block, c->out[5]);
  case 11: return fdet_pfaffian_inverse_rows(state, 1, c->out[7]);
  case 12: return fdet_pfaffian_drift(state, c->numbers[2]);
  case 13: return fdet_pfaffian_refresh(state, 0, c->mask);
  case 14:
    return fdet_pfaffian_matrix(state, c->out[8]) ? FDET_ERROR_STATE : fdet_pfaffian_inverse(state, c->out[9], 0);
  case 15: return fdet_pfaffian_slogpf(state, NULL, c->numbers[3]);
  case 16: return fdet_pfaffian_load(state, c->a, NULL, 0);
  default: OK(c->t, fdet_pfaffian_update(state, c->rows, c->line, NULL, NULL, NULL, 0));
  }
  return fdet_pfaffian_inverse_row(state, c->rows, c->out[6]);
}

void run_pair_calls(const pair_calls *c, int first, int end) {
  for (int number = first; number < end; number++) OK(c->t, call(c, number));
}

void check_same_outputs(const pair_calls *c, const pair_calls *other) {
  test *t = c->t;
  for (int k = 0; k < MATRICES; k++) {
    const matrices got = get(t, c->out[k]);
    CHECK(t, isfinite(largest_entry(got)), "output %d is not finite", k);
    check_equal(t, "an output", got, get(t, other->out[k]));
  }
  for (int k = 0; k < NUMBERS; k++) {
    const double *got = get_array(t, c->numbers[k]), *want = get_array(t, other->numbers[k]);
    for (int w = 0; w < 2 * WALKERS; w++) CHECK(t, got[w] == want[w], "number %d of array %d differs", w, k);
  }
}
