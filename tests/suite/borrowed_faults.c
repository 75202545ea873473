/* What a state that borrows refuses, and what its guard reports. */
#include "../harness/promise.h"
#include "suite.h"

enum { N = 12, WALKERS = 3 };

static twin *borrower(test *t) {
  twin *s = new_twin(t, N, WALKERS, (fdet_slater_options){.delay = 4});
  lend(s, PADDED_ROWS);
  return s;
}

/* Each refusal comes with moves pending, which must still reach the first inverses. */
static void bad_binds(test *t) {
  twin *s = borrower(t);
  const fdet_batch *other = put(t, random_matrices(t, 9, N, N), PADDED_ROWS);
  fdet_batch view = *other;
  view.count = 2;
  step_moves(s, 0, 2);
  REFUSED(t, FDET_ERROR_STATE, "moves are pending", fdet_slater_bind(s->slater, &view, FDET_TRANSPOSE));
  REFUSED(t, FDET_ERROR_LIMIT, "capacity of 7", fdet_slater_bind(s->slater, other, FDET_FORCE));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`flags`", fdet_slater_bind(s->slater, &view, FDET_IN_DOUBLE));
  REFUSED(t, FDET_ERROR_ARGUMENT, "NULL", fdet_slater_bind(s->slater, NULL, FDET_FORCE));
  const struct {
    int64_t *field, value;
    const char *cause;
  } faults[] = {{&view.count, -1, "negative count"},
                {&view.rows, N - 1, "number of rows"},
                {&view.row_stride, N - 1, "overlap"},
                {&view.stride, 0, "overlap"}};
  for (int64_t k = 0; k < LENGTH(faults); k++) {
    const int64_t good = *faults[k].field;
    *faults[k].field = faults[k].value;
    REFUSED(t, FDET_ERROR_ARGUMENT, faults[k].cause, fdet_slater_bind(s->slater, &view, FDET_FORCE));
    *faults[k].field = good;
  }
  view.type = other_precision(t->type);
  REFUSED(t, FDET_ERROR_ARGUMENT, "must have type", fdet_slater_bind(s->slater, &view, FDET_FORCE));
  check_lent(s);
  check_view_untouched(t, other);

  fdet_slater *pairs = new_slater(t, N, 5, (fdet_slater_options){.determinants = 2, .borrowed = 1});
  REFUSED(t, FDET_ERROR_ARGUMENT, "no multiple", fdet_slater_bind(pairs, other, 0));
  REFUSED(t, FDET_ERROR_STATE, "fdet_slater_bind", fdet_slater_inverse_row(pairs, &(fdet_index){.count = 1}, other));
  REFUSED(t, FDET_ERROR_STATE, "`borrowed`", fdet_slater_bind(new_slater(t, N, 9, (fdet_slater_options){0}), other, 0));
}

static void forced_bind(test *t) {
  twin *s = borrower(t);
  const twin before = model_snapshot(s);
  step_moves(s, 0, 2);
  OK(t, fdet_slater_bind(s->slater, s->lent, FDET_TRANSPOSE | FDET_FORCE));
  check_view_untouched(t, s->lent);
  for (int64_t m = 0; m < WALKERS; m++) model_copy(s, m, &before, m);
  step_moves(s, 1, 5);
  check_lent(s);
}

static void calls_that_need_the_matrix(test *t) {
  twin *s = borrower(t);
  fdet_slater *slater = s->slater;
  const fdet_batch *a = put(t, s->a, ROW_MAJOR), *vector = output(t, WALKERS, 1, N, ROW_MAJOR);
  const fdet_index row = fdet_row(0);
  double *numbers = put_array(t, NULL, 2 * (int64_t)WALKERS, sizeof *numbers);
  char buffer[8];
  size_t bytes = 0;
  step_moves(s, 0, 2);
#define NEEDS_MATRIX(call) REFUSED(t, FDET_ERROR_STATE, "a state that borrows keeps none", call)
  NEEDS_MATRIX(fdet_slater_load(slater, a, NULL));
  NEEDS_MATRIX(fdet_slater_load_inverse(slater, a, NULL, a, NULL, NULL, 0));
  NEEDS_MATRIX(fdet_slater_matrix(slater, a));
  NEEDS_MATRIX(fdet_slater_slogdet(slater, NULL, numbers));
  NEEDS_MATRIX(fdet_slater_drift(slater, numbers));
  NEEDS_MATRIX(fdet_slater_refresh(slater, 0, NULL));
  NEEDS_MATRIX(fdet_slater_inversions(slater, (int32_t *)numbers));
  NEEDS_MATRIX(fdet_slater_gather(slater, &row));
  NEEDS_MATRIX(fdet_slater_packed_bytes(slater, 1, &bytes));
  NEEDS_MATRIX(fdet_slater_pack(slater, NULL, buffer, sizeof buffer));
  NEEDS_MATRIX(fdet_slater_unpack(slater, NULL, buffer, sizeof buffer));
  NEEDS_MATRIX(fdet_slater_propose_rows(slater, &row, vector, NULL));
  NEEDS_MATRIX(fdet_slater_propose_columns(slater, &row, vector, NULL));
  NEEDS_MATRIX(fdet_slater_sweep(slater, a, vector, NULL, 2, NULL));
  NEEDS_MATRIX(fdet_slater_update(slater, &row, vector, NULL, NULL, NULL, FDET_FORCE));
  check_lent(s);
}

static void bad_drifted_moves(test *t) {
  twin *s = borrower(t);
  fdet_slater *slater = s->slater;
  const fdet_batch *all = output(t, WALKERS, N, N, ROW_MAJOR), *values = output(t, WALKERS, 2, N, ROW_MAJOR);
  const fdet_batch *line = output(t, WALKERS, 1, N, ROW_MAJOR);
  fdet_derivatives sets[2] = {{*all, N}};
  sets[0].vectors.rows = 1;
  sets[1] = sets[0];
  REFUSED(t, FDET_ERROR_ARGUMENT, "`row` is 12", fdet_slater_begin_move(slater, N, sets, 1, NULL, line));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`row` is -1", fdet_slater_end_move(slater, -1, values, NULL, NULL, sets, 1));
  REFUSED(t, FDET_ERROR_ARGUMENT, "no next",
          fdet_slater_next_move(slater, N - 1, values, NULL, NULL, sets, 1, NULL, line));
  REFUSED(t, FDET_ERROR_LIMIT, "`count`", fdet_slater_begin_move(slater, 0, sets, 4, NULL, line));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`derivatives` is NULL", fdet_slater_begin_move(slater, 0, NULL, 1, NULL, line));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`ratios` has the wrong shape",
          fdet_slater_begin_move(slater, 0, sets, 2, line, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`values` has the wrong shape",
          fdet_slater_end_move(slater, 0, line, NULL, NULL, sets, 1));
  REFUSED(t, FDET_ERROR_ARGUMENT, "overlap",
          fdet_slater_end_move(slater, 0, output(t, WALKERS, 3, N, ROW_MAJOR), NULL, NULL, sets, 2));
  sets[0].step = INT64_MAX;
  REFUSED(t, FDET_ERROR_ARGUMENT, "step", fdet_slater_end_move(slater, 1, values, NULL, NULL, sets, 1));
  fdet_batch within = *s->lent;
  within.rows = 1;
  REFUSED(t, FDET_ERROR_ARGUMENT, "`inverses` overlap", fdet_slater_begin_move(slater, 3, NULL, 0, NULL, &within));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`inverses` overlap", fdet_slater_inverse(slater, s->lent, 0));
  check_view_untouched(t, all);
  check_view_untouched(t, line);
  check_view_untouched(t, s->lent);
}

/* A CPU lets a call through after a quicker test if one like it has passed. */
static void faults_after_precedent(test *t) {
  twin *s = borrower(t);
  fdet_slater *slater = s->slater;
  const fdet_index row = fdet_row(3);
  const fdet_batch *line = output(t, WALKERS, 1, N, ROW_MAJOR), *values = put(t, zeros(t, WALKERS, 1, N), ROW_MAJOR);
  const fdet_mask none = {put_array(t, (const uint8_t[WALKERS]){0}, WALKERS, 1), 8};
  const fdet_mask committed = {put_array(t, NULL, WALKERS, 1), 8};
  fdet_batch within = *line;
  within.data = s->lent->data;
  OK(t, fdet_slater_inverse_row(slater, &row, line));
  REFUSED(t, FDET_ERROR_ARGUMENT, "overlap", fdet_slater_inverse_row(slater, &row, &within));
  OK(t, fdet_slater_update(slater, &row, values, NULL, &none, &committed, 0));
  void *const taken[] = {s->lent->data, values->data, none.data};
  for (int64_t k = 0; k < LENGTH(taken); k++)
    REFUSED(t, FDET_ERROR_ARGUMENT, "overlap",
            fdet_slater_update(slater, &row, values, NULL, &none, &(fdet_mask){taken[k], 8}, 0));
  OK(t, fdet_slater_flush(slater));
  OK(t, fdet_slater_update(slater, &row, values, NULL, &none, &committed, 0));
  REFUSED(t, FDET_ERROR_STATE, "moves are pending", fdet_slater_bind(slater, s->lent, FDET_TRANSPOSE));
  const fdet_batch *ratio = output(t, WALKERS, 1, 1, ROW_MAJOR);
  OK(t, fdet_slater_ratios(slater, &row, values, ratio, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "wrong shape", fdet_slater_inverse_row(slater, &row, ratio));
  check_view_untouched(t, s->lent);
}

/* Walker 1 is offered a NaN, and then a bad row. Its derivatives stay, and the others move. */
static void refused_moves(test *t) {
  twin *s = borrower(t);
  const matrices values = random_matrices(t, WALKERS, 2, N), kept = zeros(t, WALKERS, 1, N);
  for (int64_t w = 0; w < WALKERS; w += 2) {
    draw_candidate(s, w, 5, row_range(slice(values, w), 0, 1));
    model_replace_row(s, w, 5, row_range(slice(values, w), 0, 1));
  }
  *at(values, 1, 0, 3) = NAN;
  const fdet_batch *view = put(t, kept, ROW_MAJOR), *offered = put(t, values, ROW_MAJOR);
  const fdet_mask *committed = output_mask(t, WALKERS);
  OK(t, fdet_slater_end_move(s->slater, 5, offered, NULL, committed, &(fdet_derivatives){*view, 0}, 1));
  check_mask(t, "committed", committed, (const bool[]){true, false, true}, WALKERS);
  check_info(t, s->slater, (const int32_t[]){0, FDET_INFO_REFUSED, 0});
  for (int64_t w = 0; w < WALKERS; w += 2) assign(slice(kept, w), row_range(slice(values, w), 1, 1));
  check_equal(t, "derivatives", get(t, view), kept);

  const fdet_batch *ratios = output(t, WALKERS, 1, 2, ROW_MAJOR);
  OK(t, fdet_slater_update(s->slater, put_indices(t, (const int64_t[]){5, N, 5}, WALKERS, 1), offered, ratios, NULL,
                           NULL, 0));
  check_all_nan(t, "ratios at a bad row", slice(get(t, ratios), 1));
  check_info(t, s->slater, (const int32_t[]){0, FDET_INFO_BAD_INDEX, 0});
  OK(t, fdet_slater_flush(s->slater));
  OK(t, fdet_slater_bind(s->slater, s->lent, s->lent_flags));
  check_lent(s);
}

/* ---- The guard ---- */

static int32_t info_of(test *t, fdet_slater *slater) {
  int32_t *info = put_array(t, NULL, 1, sizeof *info);
  OK(t, fdet_slater_info(slater, info));
  return *(const int32_t *)get_array(t, info);
}

static fdet_slater *borrower_of(test *t, matrices a, fdet_slater_options options) {
  const matrices inverse = zeros(t, 1, a.rows, a.rows);
  reference_invert(t, a, &inverse);
  options.borrowed = 1;
  fdet_slater *slater = new_slater(t, a.rows, 1, options);
  OK(t, fdet_slater_bind(slater, put(t, inverse, ANY_LAYOUT), 0));
  return slater;
}

static void move_to(test *t, fdet_slater *slater, int64_t row, matrices values) {
  OK(t, fdet_slater_end_move(slater, row, put(t, values, ROW_MAJOR), NULL, NULL, NULL, 0));
}

/* Row 0 comes within `distance` of row 1 and returns, or starts there. Then every row of `a` has the ratio 1, or the
 * guard has spoken. Returns the info. */
static int32_t pass_a_node(test *t, long double distance, bool starts_there, fdet_slater_options options) {
  scope local = scope_begin(t);
  describe(t, "distance %Lg, %s, delay %ld", distance, starts_there ? "from the node" : "through it", options.delay);
  const matrices a = easy_problem(t, 1, N).a, near = copy_of(t, a);
  scale(row_range(near, 0, 1), distance);
  add_multiple(row_range(near, 0, 1), 1, row_range(a, 1, 1));
  round_all(t->type, near);
  fdet_slater *slater = borrower_of(t, starts_there ? near : a, options);
  if (!starts_there) move_to(t, slater, 0, row_range(near, 0, 1));
  move_to(t, slater, 2, row_range(a, 2, 1));
  move_to(t, slater, 0, row_range(a, 0, 1));
  const fdet_batch *table = output(t, 1, N, N, ROW_MAJOR);
  OK(t, fdet_slater_ratio_table(slater, put(t, a, ROW_MAJOR), table));
  const int32_t info = info_of(t, slater);
  if (info == 0 && options.tolerance == 0)
    check_close(t, "ratios", get(t, table), identities(t, 1, N), default_tolerance(t));
  scope_end(t, local);
  return info;
}

static void near_nodes(test *t) {
  const long double nearest = 64 * epsilon(t->type);
  for (int way = 0; way < 4; way++) {
    const fdet_slater_options options = {.delay = way / 2 ? 4 : 1};
    EXPECT(t, pass_a_node(t, 0.5L, way % 2, options) == 0);
    for (int digits = 1; !t->light && powl(10, -digits) > nearest; digits++)
      pass_a_node(t, powl(10, -digits), way % 2, options);
    EXPECT(t, pass_a_node(t, nearest, way % 2, options) == FDET_INFO_WORN);
  }
  EXPECT(t, pass_a_node(t, nearest, false, (fdet_slater_options){.tolerance = INFINITY}) == 0);
}

/* The product of one row with the other's dual is past the type's range. A later refusal must not hide that. */
static void extreme_scales(test *t) {
  for (int row = 0; row < 2; row++) {
    const matrices a = easy_problem(t, 1, N).a, offered = copy_of(t, row_range(a, row, 1));
    const long double far = ldexpl(1, largest_exponent(t->type) * 3 / 5);
    add_multiple(offered, 0.25L, row_range(a, 1 - row, 1));
    scale(offered, row ? 1 / far : far);
    scale(row_range(a, 0, 1), far);
    scale(row_range(a, 1, 1), 1 / far);
    fdet_slater *slater = borrower_of(t, a, (fdet_slater_options){0});
    move_to(t, slater, row, offered);
    move_to(t, slater, 3, filled(t, 1, 1, N, NAN));
    EXPECT(t, info_of(t, slater) == FDET_INFO_WORN);
  }
}

/* A Metropolis chain of random rows, whose inverse is replaced after each sweep that the guard flags. Until a flag
 * every ratio is within the tolerance, and most sweeps have none. */
static void settled_chain(test *t) {
  enum { ORDER = 48, SWEEPS = 60 };
  skip_if_light(t);
  twin *s = new_twin(t, ORDER, 1, (fdet_slater_options){0});
  lend(s, PADDED_ROWS);
  int flags = 0;
  for (int sweep = 0; sweep < SWEEPS; sweep++) {
    for (int64_t row = 0; row < ORDER; row++) {
      scope each = scope_begin(t);
      const matrices offered = random_matrices(t, 1, 1, ORDER);
      add_multiple(offered, 1, row_range(s->a, row, 1));
      scale(offered, sqrtl(0.5L));
      round_all(t->type, offered);
      const matrices want = model_ratios(s, 0, row, offered);
      const long double size = modulus(*want.values);
      const bool trusted = info_of(t, s->slater) == 0, taken = size * size > random_between(t, 0, 1);
      const fdet_index index = fdet_row(row);
      const fdet_batch *ratio = output(t, 1, 1, 1, ROW_MAJOR);
      OK(t, fdet_slater_update(s->slater, &index, put(t, offered, ROW_MAJOR), ratio, put_mask(t, &taken, 1), NULL, 0));
      if (trusted) check_close(t, "ratio", get(t, ratio), want, default_tolerance(t) * fmaxl(1, size));
      if (taken) model_replace_row(s, 0, row, offered);
      scope_end(t, each);
    }
    OK(t, fdet_slater_flush(s->slater));
    if (info_of(t, s->slater) == 0) {
      OK(t, fdet_slater_bind(s->slater, s->lent, s->lent_flags));
    } else {
      flags++;
      lend_again(s, PADDED_ROWS);
    }
  }
  CHECK(t, flags <= (is_single(t->type) ? SWEEPS / 6 : 0), "%d of %d sweeps were flagged", flags, SWEEPS);
}

const test_case borrowed_faults_cases[] = {
    {"borrowed/bad_binds", bad_binds, FLOAT32 | COMPLEX128, AUTO},
    {"borrowed/forced_bind", forced_bind, FLOAT64 | COMPLEX64, AUTO},
    {"borrowed/calls_that_need_the_matrix", calls_that_need_the_matrix, FLOAT64, AUTO},
    {"borrowed/bad_drifted_moves", bad_drifted_moves, FLOAT64 | COMPLEX64, AUTO},
    {"borrowed/faults_after_precedent", faults_after_precedent, FLOAT64 | COMPLEX64, AUTO},
    {"borrowed/refused_moves", refused_moves, ALL_TYPES, AUTO},
    {"borrowed/near_nodes", near_nodes, ALL_TYPES, AUTO},
    {"borrowed/settled_chain", settled_chain, ALL_TYPES, AUTO},
    {"borrowed/extreme_scales", extreme_scales, ALL_TYPES, AUTO},
    {0}};
