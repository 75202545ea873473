/* Sums of determinants in which some determinant, or the sum itself, is zero or nearly so. */
#include "expansion/model.h"

/* Walker w is this far from a node: from 1 down to rounding, and then on it. */
static long double distance_of(const sum_model *m, int64_t w) {
  return w + 1 == m->walkers ? 0 : powl(10, -16.0L * (long double)w / (long double)(m->walkers - 1));
}

/* A new row for each walker that is the sum of rows 0 and 1 at the orbitals of determinant u, but for the distance. */
static matrices row_near_node(const sum_model *m, int64_t u) {
  const species_recipe r = m->shape.of[0];
  const matrices values = normal_matrices(m->t, m->walkers, 1, r.orbitals), a = m->orbitals[0];
  for (int64_t w = 0; w < m->walkers; w++) {
    const int64_t first = random_below(m->t, 2);
    for (int64_t j = 0; j < r.n; j++) {
      const int64_t orbital = m->occupations[0][u * r.n + j];
      wide *entry = at(values, w, 0, orbital);
      *entry = *entry * distance_of(m, w) + *at(a, w, 0, orbital) + (wide)first * *at(a, w, 1, orbital);
    }
  }
  return values;
}

/* Determinant 0 is the weightiest and has the commonest orbitals, and so is the natural reference. */
static sum_model *draw_dominated(test *t, species_recipe first) {
  sum_model *m = draw_sum(t, (recipe){2, 2 * first.determinants, {first, {2, 4, 3, 2}}}, t->light ? 5 : 25);
  m->coefficients[0] = 30;
  return m;
}

static const species_recipe nodal[] = {{4, 8, 12, 3}, {3, 5, 6, 1}, {6, 12, 20, 6}, {10, 20, 4, 10}};

/* The reference or another determinant loses one or two ranks, by moves. The walker then moves on. */
static void moves_to_nodes(test *t) {
  for (int64_t k = 0; k < (t->light ? 1 : 3 * LENGTH(nodal)); k++) {
    scope each = scope_begin(t);
    const species_recipe r = nodal[k / 3];
    const int64_t u = k % 3 == 1, lost = k % 3 == 2 && r.level > 1 ? 2 : 1;
    describe(t, "n %ld, determinant %ld loses %ld", r.n, u, lost);
    sum_model *m = start_sum(draw_dominated(t, r), (fdet_expansion_options){0});
    for (int64_t i = 0; i < lost; i++) move_sum_row(m, 0, r.n - 1 - i, row_near_node(m, u));
    check_sum(m);
    move_sum_row(m, 1, 0, normal_matrices(t, m->walkers, 1, 4));
    for (int64_t i = 0; i < lost; i++) move_sum_row(m, 0, r.n - 1 - i, normal_matrices(t, m->walkers, 1, r.orbitals));
    check_sum(m);
    if (k % 3 == 0) EXPECT(t, sum_inversions(m) > 0);
    scope_end(t, each);
  }
}

/* An orbital of the reference is small or zero at every particle, or all of them are. */
static void vanishing_orbitals(test *t) {
  for (int64_t k = 0; k < 2; k++) {
    scope each = scope_begin(t);
    describe(t, k ? "all the orbitals" : "one orbital");
    sum_model *m = draw_dominated(t, (species_recipe){3, 7, 10, 3});
    for (int64_t w = 0; w < m->walkers; w++)
      for (int64_t j = 0; j < (k ? 3 : 1); j++)
        scale(column_range(slice(m->orbitals[0], w), m->occupations[0][j], 1), distance_of(m, w));
    check_sum(start_sum(m, (fdet_expansion_options){0}));
    random_sum_moves(m, t->light ? 2 : 8);
    check_sum(m);
    scope_end(t, each);
  }
}

/* A particle goes where only the outer orbitals reach, or where none does, and comes back. */
static void distant_particle(test *t) {
  sum_model *m = start_sum(draw_dominated(t, (species_recipe){4, 9, 16, 4}), (fdet_expansion_options){0});
  for (int64_t k = 0; k < 2; k++) {
    const matrices values = normal_matrices(t, m->walkers, 1, 9);
    for (int64_t w = 0; w < m->walkers; w++)
      for (int64_t j = 0; j < 4; j++) *at(values, w, 0, m->occupations[0][j]) *= distance_of(m, w);
    if (k) scale(values, is_single(t->type) ? 1e-15 : 1e-200);
    move_sum_row(m, 0, 2, values);
    check_sum(m);
    move_sum_row(m, 0, 1, normal_matrices(t, m->walkers, 1, 9));
    move_sum_row(m, 0, 2, normal_matrices(t, m->walkers, 1, 9));
    check_sum(m);
  }
}

/* Errors must not gather, and the guard must be rare, over a chain that accepts every move. */
static void long_chain(test *t) {
  skip_if_light(t);
  enum { MOVES = 1000, WALKERS = 4 };
  sum_model *m = new_sum(t, (recipe){1, 30, {{6, 12, 30, 4}}}, WALKERS);
  for (int64_t step = 0; step < MOVES; step++) {
    scope each = scope_begin(t);
    const matrices values = normal_matrices(t, WALKERS, 1, 12);
    const fdet_index row = fdet_row(step % 6);
    OK(t, fdet_expansion_update(m->state, 0, &row, put(t, values, ROW_MAJOR), NULL, NULL, NULL, 0));
    assign(row_range(m->orbitals[0], step % 6, 1), values);
    if (step % 250 == 249) check_sum(m);
    scope_end(t, each);
  }
  CHECK(t, sum_inversions(m) < MOVES * WALKERS / 10, "%ld inversions", sum_inversions(m));
}

static void check_codes(const sum_model *m, const int32_t *want) {
  const int32_t *info = sum_info(m);
  for (int64_t w = 0; w < m->walkers; w++)
    CHECK(m->t, info[w] == want[w], "walker %ld has info %d, not %d", w, info[w], want[w]);
}

/* Walker 0 has a row twice, 1 a row that is the sum of two, 2 no orbitals at all, and 3 a row twice in each species. In
 * walker 4 the two terms cancel, and in 5 both are zero though the orbitals have full rank. */
static sum_model *singular_walkers(test *t) {
  sum_model *m = draw_sum(t, (recipe){2, 2, {{3, 4, 2, 1}, {2, 2, 1, 0}}}, 6);
  const int64_t occupations[] = {0, 1, 2, 0, 1, 3};
  for (int64_t i = 0; i < 6; i++) m->occupations[0][i] = occupations[i];
  m->coefficients[0] = 1;
  m->coefficients[1] = 0.5;
  const matrices a = m->orbitals[0];
  for (int64_t j = 0; j < 4; j++) {
    *at(a, 0, 2, j) = *at(a, 0, 0, j);
    for (int64_t i = 0; i < 2; i++) *at(a, 1, i, j) = roundl(1024 * creall(*at(a, 1, i, j)));
    *at(a, 1, 2, j) = *at(a, 1, 0, j) + *at(a, 1, 1, j);
    *at(a, 3, 1, j) = *at(a, 3, 0, j);
    *at(m->orbitals[1], 3, 1, j % 2) = *at(m->orbitals[1], 3, 0, j % 2);
  }
  fill(slice(a, 2), 0);
  for (int64_t i = 0; i < 3; i++) {
    *at(a, 4, i, 3) = -2 * *at(a, 4, i, 2);
    *at(a, 5, i, 1) = *at(a, 5, i, 0);
  }
  return start_sum(m, (fdet_expansion_options){0});
}

static void singular_walkers_move(test *t) {
  sum_model *m = singular_walkers(t);
  const determinant_arrays psi = output_determinants(t, 6);
  const fdet_batch *derivatives = output(t, 6, 1, 2, ROW_MAJOR);
  OK(t, fdet_expansion_slogpsi(m->state, psi.sign, psi.logabsdet));
  OK(t, fdet_expansion_log_derivatives(m->state, derivatives));
  const determinant *got = get_determinants(t, psi);
  const int32_t *info = sum_info(m);
  for (int64_t w = 0; w < 6; w++)
    CHECK(t, info[w] == FDET_INFO_SINGULAR && got[w].sign == 0 && got[w].logabs == -INFINITY,
          "walker %ld has info %d and a logarithm of %Lg", w, info[w], got[w].logabs);
  check_equal(t, "derivatives", get(t, derivatives), zeros(t, 6, 1, 2));
  for (int64_t step = 0; step < 5; step++) {
    const int64_t s = step / 3, i = step % 3;
    const matrices values = normal_matrices(t, 6, 1, m->shape.of[s].orbitals);
    const fdet_index row = fdet_row(i);
    const fdet_batch *ratios = output(t, 6, 1, 1, ROW_MAJOR);
    OK(t, fdet_expansion_update(m->state, s, &row, put(t, values, ANY_LAYOUT), ratios, NULL, NULL, 0));
    assign(row_range(m->orbitals[s], i, 1), values);
    const matrices found = get(t, ratios);
    for (int64_t w = 0; w < 6; w++) {
      const long double size = modulus(*at(found, w, 0, 0));
      CHECK(t, size < INFINITY && (step || size > 1e6), "walker %ld has a ratio of %Lg at step %ld", w, size, step);
    }
  }
  check_sum(m);
}

/* Walker 0 is offered zeros, 1 a NaN, and 2 a row out of range. */
static void refused_and_forced(test *t) {
  sum_model *m = new_sum(t, (recipe){2, 9, {{3, 6, 5, 2}, {2, 4, 3, 2}}}, 4);
  const matrices values = normal_matrices(t, 4, 1, 6), sound = normal_matrices(t, 4, 1, 6);
  fill(slice(values, 0), 0);
  *at(values, 1, 0, 4) = NAN;
  const fdet_index *rows = put_indices(t, (const int64_t[]){1, 1, 3, 1}, 4, 1), row = fdet_row(1);
  const fdet_batch *given = put(t, values, ANY_LAYOUT), *ratios = output(t, 4, 1, 1, ROW_MAJOR);
  const fdet_mask *committed = output_mask(t, 4);
  OK(t, fdet_expansion_update(m->state, 0, rows, given, ratios, NULL, committed, 0));
  check_mask(t, "committed", committed, (const bool[]){false, false, false, true}, 4);
  check_all_nan(t, "ratios", slices(get(t, ratios), 1, 2));
  check_codes(m, (const int32_t[]){FDET_INFO_REFUSED, FDET_INFO_REFUSED, FDET_INFO_BAD_INDEX, 0});

  OK(t, fdet_expansion_update(m->state, 0, rows, given, NULL, NULL, committed, FDET_FORCE));
  check_mask(t, "forced", committed, (const bool[]){true, true, false, true}, 4);
  check_codes(m, (const int32_t[]){FDET_INFO_SINGULAR, FDET_INFO_NOT_FINITE, FDET_INFO_BAD_INDEX, 0});
  OK(t, fdet_expansion_ratios(m->state, 1, &row, put(t, normal_matrices(t, 4, 1, 4), ROW_MAJOR), ratios, NULL));
  check_all_nan(t, "the other species' ratio", slice(get(t, ratios), 1));

  given = put(t, sound, ANY_LAYOUT);
  OK(t, fdet_expansion_update(m->state, 0, &row, given, NULL, NULL, committed, 0));
  check_mask(t, "after breaking", committed, (const bool[]){true, false, true, true}, 4);
  OK(t, fdet_expansion_update(m->state, 0, &row, given, NULL, NULL, NULL, FDET_FORCE));
  check_codes(m, (const int32_t[]){FDET_INFO_REFUSED, FDET_INFO_REFUSED, FDET_INFO_BAD_INDEX, 0});
  assign(row_range(m->orbitals[0], 1, 1), sound);
  OK(t, fdet_expansion_load(m->state, 1, put(t, m->orbitals[1], ANY_LAYOUT), NULL));
  check_sum(m);
}

const test_case expansion_guard_cases[] = {{"expansion/moves_to_nodes", moves_to_nodes, ALL_TYPES, AUTO},
                                           {"expansion/vanishing_orbitals", vanishing_orbitals, ALL_TYPES, AUTO},
                                           {"expansion/distant_particle", distant_particle, ALL_TYPES, AUTO},
                                           {"expansion/long_chain", long_chain, FLOAT64 | COMPLEX64, AUTO},
                                           {"expansion/singular_walkers_move", singular_walkers_move, ALL_TYPES, AUTO},
                                           {"expansion/refused_and_forced", refused_and_forced, ALL_TYPES, AUTO},
                                           {0}};
