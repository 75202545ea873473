#include "model.h"

/* ---- Making one ------------------------------------------------------------------------------------------------- */

matrices normal_matrices(test *t, int64_t count, int64_t rows, int64_t columns) {
  const matrices m = zeros(t, count, rows, columns);
  for (int64_t i = 0; i < count * rows * columns; i++) {
    const double re = random_normal(t), im = random_normal(t);
    m.values[i] = rounded(t->type, make_wide(re, is_complex(t->type) ? im : 0));
  }
  return m;
}

static int64_t *draw_occupations(test *t, species_recipe r) {
  int64_t *occupations = scratch(t, r.determinants * r.n + 1, sizeof(int64_t));
  const int64_t *orbitals = random_permutation(t, r.orbitals);
  for (int64_t u = 0; u < r.determinants; u++) {
    scope each = scope_begin(t);
    const int64_t level = u == 0 || !r.level ? 0 : u == 1 ? r.level : 1 + random_below(t, r.level);
    const int64_t *kept = random_permutation(t, r.n), *outer = random_permutation(t, r.orbitals - r.n);
    const int64_t *places = random_permutation(t, r.n);
    for (int64_t j = 0; j < r.n; j++) occupations[u * r.n + places[j]] = orbitals[j < level ? r.n + outer[j] : kept[j]];
    scope_end(t, each);
  }
  return occupations;
}

sum_model *draw_sum(test *t, recipe shape, int64_t walkers) {
  sum_model *m = scratch(t, 1, sizeof *m);
  *m = (sum_model){.t = t, .shape = shape, .walkers = walkers};
  m->determinants = scratch(t, shape.terms * shape.species, sizeof(int64_t));
  m->coefficients = normal_matrices(t, 1, 1, shape.terms).values;
  for (int64_t s = 0; s < m->shape.species; s++) {
    const species_recipe r = shape.of[s];
    m->occupations[s] = draw_occupations(t, r);
    m->orbitals[s] = normal_matrices(t, walkers, r.n, r.orbitals);
    for (int64_t d = 0; d < shape.terms; d++)
      m->determinants[d * shape.species + s] = d < r.determinants ? d : random_below(t, r.determinants);
  }
  return m;
}

/* In host memory, with a random width, base and stride. */
static fdet_index host_lists(test *t, const int64_t *values, int64_t lists, int64_t count) {
  fdet_index index = {.bits = one_in(t, 2) ? 32 : 64, .base = (int32_t)random_below(t, 2), .count = count};
  index.stride = count + random_below(t, 3);
  void *data = scratch(t, lists * index.stride + 1, (size_t)index.bits / 8);
  for (int64_t i = 0; values && i < lists * count; i++) {
    const int64_t place = i / count * index.stride + i % count;
    if (index.bits == 32) {
      ((int32_t *)data)[place] = (int32_t)values[i] + index.base;
    } else {
      ((int64_t *)data)[place] = values[i] + index.base;
    }
  }
  index.data = count ? data : NULL;
  return index;
}

fdet_expansion_sum describe_sum(const sum_model *m) {
  test *t = m->t;
  fdet_species *species = scratch(t, m->shape.species, sizeof *species);
  for (int64_t s = 0; s < m->shape.species; s++) {
    const species_recipe r = m->shape.of[s];
    species[s] = (fdet_species){r.orbitals, r.determinants, host_lists(t, m->occupations[s], r.determinants, r.n)};
  }
  char *coefficients = scratch(t, m->shape.terms, (size_t)element_bytes(t->type));
  for (int64_t d = 0; d < m->shape.terms; d++)
    store_element(t->type, coefficients + d * element_bytes(t->type), m->coefficients[d]);
  return (fdet_expansion_sum){species, m->shape.species, m->shape.terms,
                              host_lists(t, m->determinants, m->shape.terms, m->shape.species), coefficients};
}

static void destroy(test *t, void *state) {
  (void)t;
  fdet_expansion_destroy(state);
}

void load_sum(sum_model *m) {
  scope own = scope_begin(m->t);
  for (int64_t s = 0; s < m->shape.species; s++) {
    round_all(m->t->type, m->orbitals[s]);
    OK(m->t, fdet_expansion_load(m->state, s, put(m->t, m->orbitals[s], ANY_LAYOUT), NULL));
  }
  scope_end(m->t, own);
}

sum_model *start_sum(sum_model *m, fdet_expansion_options options) {
  test *t = m->t;
  for (int64_t d = 0; d < m->shape.terms; d++) m->coefficients[d] = rounded(t->type, m->coefficients[d]);
  const fdet_expansion_sum sum = describe_sum(m);
  options.size = sizeof options;
  OK(t, fdet_expansion_create(t->context, t->type, &sum, m->walkers, &options, &m->state));
  defer(t, destroy, m->state);
  fdet_expansion_shape shape = {.size = sizeof shape};
  OK(t, fdet_expansion_describe(m->state, &shape));
  EXPECT(t, shape.type == t->type && shape.species == m->shape.species && shape.terms == m->shape.terms);
  EXPECT(t, shape.walkers == m->walkers && shape.capacity == greater(m->walkers, options.capacity));
  m->tolerance = options.tolerance > 0 ? options.tolerance : is_single(t->type) ? 1e-3 : 1e-8;
  EXPECT(t, shape.tolerance == m->tolerance);
  load_sum(m);
  return m;
}

sum_model *new_sum(test *t, recipe shape, int64_t walkers) {
  return start_sum(draw_sum(t, shape, walkers), (fdet_expansion_options){0});
}

/* ---- Direct sums. A long double has the range for every case. --------------------------------------------------- */

static wide *determinants_of_species(const sum_model *m, int64_t s, matrices a) {
  test *t = m->t;
  const species_recipe r = m->shape.of[s];
  wide *values = scratch(t, r.determinants, sizeof(wide));
  const matrices square = zeros(t, 1, r.n, r.n);
  for (int64_t u = 0; u < r.determinants; u++) {
    scope each = scope_begin(t);
    for (int64_t j = 0; j < r.n; j++)
      assign(column_range(square, j, 1), column_range(a, m->occupations[s][u * r.n + j], 1));
    const determinant found = reference_invert(t, square, NULL);
    values[u] = found.sign == 0 ? 0 : found.sign * expl(found.logabs);
    scope_end(t, each);
  }
  return values;
}

typedef struct direct_sum {
  const wide *of[MOST_SPECIES];
} direct_sum;

static direct_sum direct_sum_of(const sum_model *m, int64_t w) {
  direct_sum sum = {{NULL}};
  for (int64_t s = 0; s < m->shape.species; s++) sum.of[s] = determinants_of_species(m, s, slice(m->orbitals[s], w));
  return sum;
}

static wide product_of_term(const sum_model *m, const direct_sum *sum, int64_t d) {
  wide term = 1;
  for (int64_t s = 0; s < m->shape.species; s++) term *= sum->of[s][m->determinants[d * m->shape.species + s]];
  return term;
}

static wide psi_of(const sum_model *m, const direct_sum *sum) {
  wide psi = 0;
  for (int64_t d = 0; d < m->shape.terms; d++) psi += m->coefficients[d] * product_of_term(m, sum, d);
  return psi;
}

static void check_error(sum_model *m, const char *what, int64_t w, long double error, long double scale) {
  CHECK(m->t, error <= m->tolerance * scale, "%s of walker %ld is off by %Lg, in units of %Lg", what, w, error / scale,
        scale);
}

static void check_walker_ratios(sum_model *m, const direct_sum *now, int64_t w, int64_t s, int64_t row, matrices values,
                                matrices got) {
  const wide psi = psi_of(m, now);
  const matrices moved = copy_of(m->t, slice(m->orbitals[s], w));
  const long double length = largest_entry(row_range(moved, row, 1));
  for (int64_t j = 0; j < values.rows; j++) {
    direct_sum then = *now;
    assign(row_range(moved, row, 1), row_range(values, j, 1));
    then.of[s] = determinants_of_species(m, s, moved);
    const wide want = psi_of(m, &then) / psi;
    const long double scale = fmaxl(fmaxl(1, cabsl(want)), largest_entry(row_range(values, j, 1)) / length);
    check_error(m, "a ratio", w, cabsl(*at(got, 0, 0, j) - want), scale);
  }
}

void check_sum_ratios(sum_model *m, int64_t species, const int64_t *rows, matrices values, matrices got) {
  for (int64_t w = 0; w < m->walkers; w++) {
    scope each = scope_begin(m->t);
    const direct_sum now = direct_sum_of(m, w);
    check_walker_ratios(m, &now, w, species, rows[w], slice(values, w), slice(got, w));
    scope_end(m->t, each);
  }
}

/* ---- Steps ------------------------------------------------------------------------------------------------------ */

static int32_t *integers_of(const sum_model *m, fdet_status (*read)(fdet_expansion *, int32_t *)) {
  int32_t *array = put_array(m->t, NULL, m->walkers, sizeof(int32_t));
  OK(m->t, read(m->state, array));
  return get_array(m->t, array);
}

int32_t *sum_info(const sum_model *m) { return integers_of(m, fdet_expansion_info); }

int64_t sum_inversions(const sum_model *m) {
  const int32_t *counts = integers_of(m, fdet_expansion_inversions);
  int64_t total = 0;
  for (int64_t w = 0; w < m->walkers; w++) total += counts[w];
  return total;
}

void move_sum(sum_model *m, int64_t species, const int64_t *rows, matrices values, const bool *mask) {
  test *t = m->t;
  scope own = scope_begin(t);
  round_all(t->type, values);
  const fdet_index *row = put_indices(t, rows, m->walkers, 1);
  const fdet_batch *given = put(t, values, ANY_LAYOUT), *ratios = output(t, m->walkers, 1, values.rows, ANY_LAYOUT);
  const fdet_mask *where = mask ? put_mask(t, mask, m->walkers) : NULL, *committed = output_mask(t, m->walkers);
  const int64_t way = random_below(t, 4);
  if (way == 0) {
    OK(t, fdet_expansion_update(m->state, species, row, given, ratios, where, committed, 0));
  } else if (way == 1) {
    OK(t, fdet_expansion_ratios(m->state, species, row, given, ratios, NULL));
    OK(t, fdet_expansion_update(m->state, species, row, given, NULL, where, committed, FDET_FORCE));
  } else {
    OK(t, fdet_expansion_propose(m->state, species, row, given, ratios));
    spoil(t, given);
    if (way == 2) sum_info(m); /* which works on every species, and keeps the proposal */
    OK(t, fdet_expansion_accept(m->state, where, committed, 0));
  }
  check_sum_ratios(m, species, rows, values, get(t, ratios));
  const bool *done = get_mask(t, committed, m->walkers);
  for (int64_t w = 0; w < m->walkers; w++) {
    CHECK(t, done[w] == (!mask || mask[w]), "walker %ld has `committed` %d", w, done[w]);
    if (done[w]) assign(row_range(slice(m->orbitals[species], w), rows[w], 1), row_range(slice(values, w), 0, 1));
  }
  scope_end(t, own);
}

void move_sum_row(sum_model *m, int64_t species, int64_t row, matrices values) {
  int64_t *rows = scratch(m->t, m->walkers, sizeof *rows);
  for (int64_t w = 0; w < m->walkers; w++) rows[w] = row;
  move_sum(m, species, rows, values, NULL);
}

void random_sum_moves(sum_model *m, int64_t moves) {
  test *t = m->t;
  for (int64_t s = 0; moves > 0;) {
    if (one_in(t, 3) || !m->shape.of[s].n) s = random_below(t, m->shape.species);
    if (!m->shape.of[s].n) continue;
    scope each = scope_begin(t);
    int64_t *rows = scratch(t, m->walkers, sizeof *rows);
    bool *mask = scratch(t, m->walkers, sizeof *mask);
    for (int64_t w = 0; w < m->walkers; w++) {
      rows[w] = random_below(t, m->shape.of[s].n);
      mask[w] = !one_in(t, 3);
    }
    const int64_t vectors = one_in(t, 12) ? 9 : 1 + random_below(t, 2);
    move_sum(m, s, rows, normal_matrices(t, m->walkers, vectors, m->shape.of[s].orbitals), one_in(t, 4) ? NULL : mask);
    scope_end(t, each);
    moves--;
  }
}

/* ---- Checks ----------------------------------------------------------------------------------------------------- */

static void check_psi(sum_model *m, const direct_sum *sums) {
  test *t = m->t;
  const determinant_arrays arrays = output_determinants(t, m->walkers);
  const fdet_batch *out = output(t, m->walkers, 1, m->shape.terms, ANY_LAYOUT);
  OK(t, fdet_expansion_slogpsi(m->state, arrays.sign, arrays.logabsdet));
  OK(t, fdet_expansion_log_derivatives(m->state, out));
  const determinant *got = get_determinants(t, arrays);
  const matrices derivatives = get(t, out), want = zeros(t, 1, 1, m->shape.terms);
  const int32_t *info = sum_info(m);
  for (int64_t w = 0; w < m->walkers; w++) {
    CHECK(t, info[w] == 0, "walker %ld has info %d", w, info[w]);
    const wide psi = psi_of(m, &sums[w]);
    check_error(m, "the sign", w, cabsl(got[w].sign - psi / cabsl(psi)), 1);
    check_error(m, "the logarithm", w, fabsl(got[w].logabs - logl(cabsl(psi))), 1);
    for (int64_t d = 0; d < m->shape.terms; d++) *at(want, 0, 0, d) = product_of_term(m, &sums[w], d) / psi;
    const long double scale = largest_entry(want);
    add_multiple(want, -1, slice(derivatives, w));
    check_error(m, "a derivative", w, largest_entry(want), scale);
  }
}

/* Each row against a vector of its own length, by row_ratios and by inverse_row. Of many rows, some are left out. */
static void check_rows(sum_model *m, const direct_sum *sums, int64_t s) {
  test *t = m->t;
  const species_recipe r = m->shape.of[s];
  const matrices values = normal_matrices(t, m->walkers, r.n, r.orbitals);
  for (int64_t w = 0; w < m->walkers; w++)
    for (int64_t i = 0; i < r.n; i++)
      scale(row_range(slice(values, w), i, 1), largest_entry(row_range(slice(m->orbitals[s], w), i, 1)));
  round_all(t->type, values);
  const fdet_batch *out = output(t, m->walkers, r.n, 1, ANY_LAYOUT);
  OK(t, fdet_expansion_row_ratios(m->state, s, put(t, values, ANY_LAYOUT), out));
  const matrices ratios = get(t, out);
  for (int64_t i = 0; i<r.n; i += r.n> 8 ? r.n / 2 : 1) {
    scope each = scope_begin(t);
    const fdet_index row = fdet_row(i);
    const fdet_batch *line = output(t, m->walkers, 1, r.orbitals, ANY_LAYOUT);
    OK(t, fdet_expansion_inverse_row(m->state, s, &row, line));
    const matrices lines = get(t, line);
    for (int64_t w = 0; w < m->walkers; w++) {
      const matrices vector = row_range(slice(values, w), i, 1), ratio = row_range(slice(ratios, w), i, 1);
      check_walker_ratios(m, &sums[w], w, s, i, vector, ratio);
      const wide again = *product(t, slice(lines, w), transposed(vector)).values;
      const long double terms = largest_entry(slice(lines, w)) * largest_entry(vector);
      CHECK(t, cabsl(again - *at(ratio, 0, 0, 0)) <= tolerance(t, r.orbitals) * terms,
            "row %ld of the inverse of walker %ld does not give its ratio", i, w);
    }
    scope_end(t, each);
  }
}

void check_sum(sum_model *m) {
  test *t = m->t;
  scope own = scope_begin(t);
  direct_sum *sums = scratch(t, m->walkers + 1, sizeof *sums);
  for (int64_t w = 0; w < m->walkers; w++) sums[w] = direct_sum_of(m, w);
  const bool psi_first = one_in(t, 2);
  if (psi_first) check_psi(m, sums);
  for (int64_t s = 0; s < m->shape.species; s++) {
    check_rows(m, sums, s);
    const fdet_batch *out = output(t, m->walkers, m->shape.of[s].n, m->shape.of[s].orbitals, ANY_LAYOUT);
    OK(t, fdet_expansion_orbitals(m->state, s, out));
    check_equal(t, "orbitals", get(t, out), m->orbitals[s]);
  }
  if (!psi_first) check_psi(m, sums);
  scope_end(t, own);
}
