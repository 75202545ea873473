/* The guard: walkers that start on a node, pass near one or are badly scaled stay right, however they move. */
#include "../harness/promise.h"
#include "suite.h"

enum { WALKERS = 2, LINE = 3, OTHER = 1 };

typedef enum way { UPDATE, WITH_NEXT_PROPOSAL, BLOCK_OF_ROWS, BLOCK_OF_COLUMNS, SWEEP, WAYS } way;

static matrices line_of(matrices a, way how, int64_t line) {
  return row_range(how == BLOCK_OF_COLUMNS ? transposed(a) : a, line, 1);
}

static void sweep_one_row(twin *s, int64_t row, matrices values) {
  test *t = s->t;
  matrices proposals = copy_of(t, s->a), thresholds = filled(t, WALKERS, 1, s->n, INFINITY);
  assign(row_range(proposals, row, 1), values);
  fill(column_range(thresholds, row, 1), -INFINITY);
  OK(t, fdet_slater_sweep(s->slater, put(t, proposals, ANY_LAYOUT), put_as(t, FDET_FLOAT64, thresholds, ROW_MAJOR),
                          NULL, 2, NULL));
}

/* Gives every walker a new line. Only the model's matrices follow. */
static void replace(twin *s, way how, int64_t line, matrices given) {
  test *t = s->t;
  matrices values = copy_of(t, given);
  round_all(t->type, values);
  const fdet_index index = fdet_row(line), next = fdet_row((line + 1) % s->n);
  const fdet_batch *offered = put(t, values, ANY_LAYOUT);
  if (how == UPDATE) OK(t, fdet_slater_update(s->slater, &index, offered, NULL, NULL, NULL, FDET_FORCE));
  if (how == WITH_NEXT_PROPOSAL) {
    OK(t, fdet_slater_propose(s->slater, &index, offered, NULL, NULL));
    const fdet_batch *own = put(t, row_range(s->a, next.first, 1), ANY_LAYOUT);
    OK(t, fdet_slater_propose(s->slater, &next, own, NULL, put_mask(t, (const bool[]){true, true}, WALKERS)));
  }
  if (how == BLOCK_OF_ROWS) OK(t, fdet_slater_propose_rows(s->slater, &index, offered, NULL));
  if (how == BLOCK_OF_COLUMNS) OK(t, fdet_slater_propose_columns(s->slater, &index, offered, NULL));
  if (how == BLOCK_OF_ROWS || how == BLOCK_OF_COLUMNS) OK(t, fdet_slater_accept(s->slater, NULL, NULL, FDET_FORCE));
  if (how == SWEEP) sweep_one_row(s, line, values);
  assign(line_of(s->a, how, line), values);
}

/* Every way of reading, those that do not flush first. The rows are about 1 long. */
static void check_readers(twin *s) {
  test *t = s->t;
  const int64_t n = s->n;
  for (int64_t w = 0; w < WALKERS; w++) model_invert(s, w);
  const determinant *got = determinants_of(t, s->slater);
  for (int64_t w = 0; w < WALKERS; w++) check_determinant(t, w, got[w], s->determinant[w], default_tolerance(t));
  check_info(t, s->slater, NULL);
  matrices values = random_matrices(t, WALKERS, n, n), table = transposed(product(t, values, s->inverse));
  const fdet_index row = fdet_row(OTHER);
  const fdet_batch *offered = put(t, values, ANY_LAYOUT), *line = output(t, WALKERS, 1, n, ANY_LAYOUT);
  OK(t, fdet_slater_ratios(s->slater, &row, offered, line, NULL));
  check_close(t, "ratios", get(t, line), row_range(table, OTHER, 1), default_tolerance(t));
  OK(t, fdet_slater_inverse_row(s->slater, &row, line));
  check_close(t, "a row of the inverse", get(t, line), row_range(transposed(s->inverse), OTHER, 1),
              default_tolerance(t));
  const fdet_batch *all = output(t, WALKERS, n, n, ANY_LAYOUT);
  OK(t, fdet_slater_ratio_table(s->slater, offered, all));
  check_close(t, "the table of ratios", get(t, all), table, default_tolerance(t));
  check_equal(t, "matrix", matrix_of(t, s->slater), s->a);
}

static const int32_t *info_of(twin *s) {
  int32_t *info = put_array(s->t, NULL, WALKERS, sizeof *info);
  OK(s->t, fdet_slater_info(s->slater, info));
  return get_array(s->t, info);
}

static const int32_t *inversions_of(test *t, fdet_slater *slater) {
  int32_t *inversions = put_array(t, NULL, WALKERS, sizeof *inversions);
  OK(t, fdet_slater_inversions(slater, inversions));
  return get_array(t, inversions);
}

static void check_singular(twin *s) {
  const int32_t *info = info_of(s);
  const determinant *got = determinants_of(s->t, s->slater);
  for (int64_t w = 0; w < WALKERS; w++) {
    CHECK(s->t, info[w] > 0 || info[w] == FDET_INFO_SINGULAR, "info %ld is %d", w, info[w]);
    check_determinant(s->t, w, got[w], (determinant){0, -INFINITY}, 0);
    EXPECT(s->t, isfinite(largest_entry(slice(inverse_of(s->t, s->slater), w))));
  }
}

/* At n = 90 a GPU has a band, and inverts in panels; at 200 it sweeps in blocks. */
static void for_each_way(test *t, void (*run)(twin *s, way how)) {
  static const int64_t settings[][2] = {{8, 1}, {21, 6}, {90, 0}, {200, 0}};
  for (int64_t k = 0; k < (t->light ? 2 : LENGTH(settings)); k++) {
    for (way how = settings[k][0] > 100 ? SWEEP : UPDATE; how < WAYS; how++) {
      scope each = scope_begin(t);
      describe(t, "n %ld, delay %ld, way %d", settings[k][0], settings[k][1], how);
      run(new_twin(t, settings[k][0], WALKERS, (fdet_slater_options){.delay = settings[k][1]}), how);
      scope_end(t, each);
    }
  }
}

/* The ratios are `gap` and its reciprocal. The dual is flushed in between, which is the worst case for a window. */
static void pass_a_node(twin *s, way how) {
  test *t = s->t;
  const double gaps[] = {is_single(t->type) ? 1e-3 : 1e-6, is_single(t->type) ? 1e-5 : 1e-12};
  for (int64_t k = 0; k < LENGTH(gaps); k++) {
    step_moves(s, 0, s->n > 80 ? 11 : 2);
    matrices former = copy_of(t, line_of(s->a, how, LINE)), near = copy_of(t, line_of(s->a, how, OTHER));
    add_multiple(near, gaps[k], former);
    replace(s, how, LINE, near);
    OK(t, fdet_slater_flush(s->slater));
    const int32_t at_node = inversions_of(t, s->slater)[0];
    replace(s, how, LINE, former);
    for (int64_t line = LINE + 1; line < LINE + 3; line++) {
      matrices moved = copy_of(t, line_of(s->a, how, line));
      add_multiple(moved, 0.2, line_of(s->a, how, LINE));
      replace(s, how, line, moved);
    }
    check_readers(s);
    /* Those roundings are near the tolerance, where an audit's sample is not to be trusted. */
    if (is_single(t->type) && s->n > 80) EXPECT(t, inversions_of(t, s->slater)[0] > at_node);
    for (int64_t w = 0; w < WALKERS; w++) assign(slice(s->anchor, w), slice(s->a, w));
    OK(t, fdet_slater_refresh(s->slater, 0, NULL));
  }
}
static void through_a_node(test *t) { for_each_way(t, pass_a_node); }

/* Two lines repeat a third, so that the first move leaves the matrix singular. */
static void leave_a_node(twin *s, way how) {
  test *t = s->t;
  matrices regular = copy_of(t, s->a);
  assign(line_of(s->a, how, LINE), line_of(s->a, how, OTHER));
  assign(line_of(s->a, how, LINE + 1), line_of(s->a, how, OTHER));
  OK(t, fdet_slater_load(s->slater, put(t, s->a, ANY_LAYOUT), NULL));
  check_singular(s);
  replace(s, how, LINE, line_of(regular, how, LINE));
  check_singular(s);
  replace(s, how, LINE + 1, line_of(regular, how, LINE + 1));
  check_readers(s);
  EXPECT(t, inversions_of(t, s->slater)[0] == 2);
}
static void singular_start(test *t) { for_each_way(t, leave_a_node); }

/* Only a forced move is sure to be taken: its ratio may come out as exactly zero. */
static void land_on_a_node(twin *s, way how) {
  if (how == WITH_NEXT_PROPOSAL || how == SWEEP) how = UPDATE;
  step_moves(s, 0, 2);
  matrices former = copy_of(s->t, line_of(s->a, how, LINE));
  replace(s, how, LINE, line_of(s->a, how, OTHER));
  check_singular(s);
  replace(s, how, LINE, former);
  check_readers(s);
}
static void onto_a_node(test *t) { for_each_way(t, land_on_a_node); }

/* The long row's overlap with the short row's dual overflows, though both inverses are finite. */
static void scale_two_rows(twin *s, way how) {
  test *t = s->t;
  const long double factor = is_single(t->type) ? 1e20L : 1e160L;
  if (how == BLOCK_OF_COLUMNS) return;
  scale(row_range(s->a, LINE, 1), factor);
  scale(row_range(s->a, OTHER, 1), 1 / factor);
  round_all(t->type, s->a);
  OK(t, fdet_slater_load(s->slater, put(t, s->a, ANY_LAYOUT), NULL));
  matrices moved = copy_of(t, row_range(s->a, LINE, 1));
  add_multiple(moved, factor / 4, random_matrices(t, WALKERS, 1, s->n));
  replace(s, how, LINE, moved);
  check_info(t, s->slater, NULL);
  matrices got = inverse_of(t, s->slater);
  for (int64_t w = 0; w < WALKERS; w++) model_invert(s, w);
  for (int k = 0; k < 2; k++) {
    scale(column_range(k ? got : s->inverse, LINE, 1), factor);
    scale(column_range(k ? got : s->inverse, OTHER, 1), 1 / factor);
  }
  check_close(t, "the inverse", got, s->inverse, default_tolerance(t));
}
static void rows_of_wild_lengths(test *t) { for_each_way(t, scale_two_rows); }

static void load_a_wrong_inverse(test *t) {
  for (int known = 0; known < 2; known++) {
    twin *s = new_twin(t, 20, WALKERS, (fdet_slater_options){0});
    matrices given = copy_of(t, s->inverse);
    assign(slice(given, 1), transposed(slice(s->inverse, 1)));
    const determinant_arrays words = known ? put_determinants(t, s->determinant, WALKERS) : (determinant_arrays){0};
    OK(t, fdet_slater_load_inverse(s->slater, put(t, s->a, ANY_LAYOUT), NULL, put(t, given, ANY_LAYOUT), words.sign,
                                   words.logabsdet, 0));
    const int32_t *inversions = inversions_of(t, s->slater);
    EXPECT(t, inversions[0] == 0 && inversions[1] == 1);
    check_twin(s);
  }
}

/* A NaN in a proposal, a threshold or a coupling leaves a move undecided. The moves after it are made as ever. */
static void not_a_number_in_a_sweep(test *t) {
  for (int spoilt = 0; spoilt < 3; spoilt++) {
    describe(t, "argument %d", spoilt);
    twin *s = new_twin(t, 20, WALKERS, (fdet_slater_options){0});
    matrices arguments[] = {copy_of(t, s->a), filled(t, WALKERS, 1, s->n, -2), zeros(t, WALKERS, s->n, s->n)};
    scale(arguments[0], -1);
    for (int64_t w = 0; w < WALKERS; w++) *at(arguments[2], w, 15, OTHER) = *at(arguments[2], w, 15, 12) = -1.5;
    *at(arguments[spoilt], 1, spoilt == 1 ? 0 : LINE, spoilt == 1 ? LINE : OTHER) = NAN;
    const fdet_mask *accepted = output_mask(t, WALKERS * s->n);
    OK(t,
       fdet_slater_sweep(s->slater, put(t, arguments[0], ANY_LAYOUT), put_as(t, FDET_FLOAT64, arguments[1], ANY_LAYOUT),
                         put_as(t, FDET_FLOAT64, arguments[2], ANY_LAYOUT), 2, accepted));
    const bool *moved = get_mask(t, accepted, WALKERS * s->n);
    for (int64_t k = 0; k < WALKERS * s->n; k++) {
      CHECK(t, moved[k] == (k % s->n != 15 && k != s->n + LINE), "accepted[%ld] is wrong", k);
      if (moved[k]) scale(row_range(slice(s->a, k / s->n), k % s->n, 1), -1);
    }
    check_info(t, s->slater, (const int32_t[]){0, FDET_INFO_REFUSED});
    for (int64_t w = 0; w < WALKERS; w++) model_invert(s, w);
    check_twin_determinants(s);
    check_close(t, "inverse", inverse_of(t, s->slater), s->inverse, tolerance(t, s->n));
  }
}

/* The record of a refused move outlasts the guard's inversions, a spell on a node, and a refresh with a tolerance. */
static void keeps_the_record(test *t) {
  twin *s = new_twin(t, 8, WALKERS, (fdet_slater_options){0});
  const fdet_index row = fdet_row(LINE);
  const int32_t refused[] = {FDET_INFO_REFUSED, FDET_INFO_REFUSED};
  matrices former = copy_of(t, row_range(s->a, LINE, 1));
  OK(t, fdet_slater_update(s->slater, &row, put(t, zeros(t, WALKERS, 1, s->n), ROW_MAJOR), NULL, NULL, NULL, 0));
  replace(s, UPDATE, LINE, row_range(s->a, OTHER, 1));
  check_singular(s);
  replace(s, UPDATE, LINE, former);
  check_info(t, s->slater, refused);
  OK(t, fdet_slater_refresh(s->slater, 1e-300, NULL));
  OK(t, fdet_slater_refresh(s->slater, 1, NULL));
  check_info(t, s->slater, refused);
  OK(t, fdet_slater_refresh(s->slater, 0, NULL));
  check_info(t, s->slater, NULL);
}

/* Whether an entry of the inverse for one orbital is so small by chance that rounding spoils it. */
static bool has_cancelled(test *t, matrices a, int64_t orbital, long double factor) {
  const matrices inverse = zeros(t, 1, a.rows, a.rows);
  reference_invert(t, a, &inverse);
  bool found = false;
  for (int64_t i = 0; i < a.rows; i++)
    found |= modulus(*at(inverse, 0, orbital, i)) * factor < 16 * epsilon(t->type) / default_tolerance(t);
  return found;
}

/* Neither many sound moves nor orbitals of very different sizes make the guard invert. It may where an entry for the
 * small orbital has cancelled, since that entry alone makes the ratio of a vector of ordinary size. */
static void leaves_sound_walkers_alone(test *t) {
  twin *s = new_twin(t, 12, WALKERS, (fdet_slater_options){0});
  step_moves(s, ANY_ROW, t->light ? 30 : 600);
  EXPECT(t, inversions_of(t, s->slater)[0] == 0);
  const long double factor = 0x1p-24L;
  scale(column_range(s->a, OTHER, 1), factor);
  OK(t, fdet_slater_load(s->slater, put(t, s->a, ROW_MAJOR), NULL));
  EXPECT(t, inversions_of(t, s->slater)[0] == 0);
  bool cancelled = false;
  for (int64_t k = 0; k < 2 * s->n; k++) {
    matrices moved = random_matrices(t, WALKERS, 1, s->n);
    scale(moved, 0.1);
    scale(column_range(moved, OTHER, 1), factor);
    add_multiple(moved, 1, row_range(s->a, k % s->n, 1));
    const int32_t before = inversions_of(t, s->slater)[0];
    replace(s, UPDATE, k % s->n, moved);
    cancelled |= has_cancelled(t, slice(s->a, 0), OTHER, factor);
    const bool inverted = inversions_of(t, s->slater)[0] > before;
    EXPECT(t, !inverted || cancelled);
    cancelled &= !inverted;
  }
  check_info(t, s->slater, NULL);
}

/* On a GPU they queue for room to be inverted in, both at the load and in the sweep. */
static void many_singular_walkers(test *t) {
  const int64_t n = 13, walkers = t->light ? 5 : 600;
  const problem p = easy_problem(t, walkers, n);
  matrices singular = copy_of(t, p.a), thresholds = filled(t, walkers, 1, n, INFINITY);
  assign(row_range(singular, LINE, 1), row_range(p.a, OTHER, 1));
  fill(column_range(thresholds, LINE, 1), 0);
  fdet_slater *slater = slater_of(t, singular, 0);
  OK(t,
     fdet_slater_sweep(slater, put(t, p.a, ROW_MAJOR), put_as(t, FDET_FLOAT64, thresholds, ROW_MAJOR), NULL, 2, NULL));
  check_info(t, slater, NULL);
  check_close(t, "inverse", inverse_of(t, slater), p.inverse, tolerance(t, n));
}

static void tolerances(test *t) {
  EXPECT(t, shape_of(t, new_slater(t, 3, 1, (fdet_slater_options){0})).tolerance == default_tolerance(t));
  fdet_slater *slater = NULL;
  fdet_slater_options options = {.size = sizeof options, .tolerance = NAN};
  REFUSED(t, FDET_ERROR_ARGUMENT, "tolerance", fdet_slater_create(t->context, t->type, 3, 1, &options, &slater));
  options.tolerance = -1;
  REFUSED(t, FDET_ERROR_ARGUMENT, "tolerance", fdet_slater_create(t->context, t->type, 3, 1, &options, &slater));

  /* A program built with the first release's header has shorter structs. */
  options.size = offsetof(fdet_slater_options, tolerance);
  OK(t, fdet_slater_create(t->context, t->type, 3, 1, &options, &slater));
  fdet_slater_shape shape = {.size = offsetof(fdet_slater_shape, tolerance), .tolerance = -1};
  EXPECT(t, fdet_slater_describe(slater, &shape) == FDET_OK && shape.capacity == 1 && shape.tolerance == -1);
  fdet_slater_destroy(slater);

  for (int guarded = 0; guarded < 2; guarded++) {
    twin *s = new_twin(t, 8, WALKERS, (fdet_slater_options){.tolerance = guarded ? 0 : INFINITY});
    matrices former = copy_of(t, row_range(s->a, LINE, 1)), near = copy_of(t, row_range(s->a, OTHER, 1));
    add_multiple(near, is_single(t->type) ? 1e-5 : 1e-12, former);
    replace(s, UPDATE, LINE, near);
    replace(s, UPDATE, LINE, former);
    const int32_t inversions = inversions_of(t, s->slater)[1];
    EXPECT(t, (inversions > 0) == guarded);
    OK(t, fdet_slater_gather(s->slater, put_list(t, (const int64_t[]){1, 1}, WALKERS)));
    EXPECT(t, inversions_of(t, s->slater)[0] == inversions);
  }
}

const test_case guard_cases[] = {{"guard/through_a_node", through_a_node, ALL_TYPES, AUTO},
                                 {"guard/singular_start", singular_start, ALL_TYPES, AUTO},
                                 {"guard/onto_a_node", onto_a_node, ALL_TYPES, AUTO},
                                 {"guard/rows_of_wild_lengths", rows_of_wild_lengths, ALL_TYPES, AUTO},
                                 {"guard/load_a_wrong_inverse", load_a_wrong_inverse, ALL_TYPES, AUTO},
                                 {"guard/not_a_number_in_a_sweep", not_a_number_in_a_sweep, ALL_TYPES, AUTO},
                                 {"guard/keeps_the_record", keeps_the_record, ALL_TYPES, AUTO},
                                 {"guard/leaves_sound_walkers_alone", leaves_sound_walkers_alone, ALL_TYPES, AUTO},
                                 {"guard/many_singular_walkers", many_singular_walkers, ALL_TYPES, AUTO},
                                 {"guard/tolerances", tolerances, ALL_TYPES, AUTO},
                                 {0}};
