/* Sums of determinants of Gaussian orbitals on a chain. Where the particles crowd or leave gaps, these defeat plain
 * pivoting even in long double. But a determinant of consecutive ones is a scaled Vandermonde determinant. */
#include "expansion/model.h"

static wide gaussian_determinant(const long double *places, int64_t n, int64_t first) {
  wide value = 1;
  for (int64_t i = 0; i < n; i++) {
    value *= expl(places[i] * first - (places[i] * places[i] + (i + first) * (i + first)) / 2);
    for (int64_t k = 0; k < i; k++) value *= expl(places[i]) - expl(places[k]);
  }
  return value;
}

static void put_gaussians(matrices a, int64_t w, int64_t i, long double place) {
  for (int64_t j = 0; j < a.columns; j++) *at(a, w, i, j) = expl(-(place - j) * (place - j) / 2);
}

/* Determinant u of each species has the orbitals from u on, and term u takes it. */
static sum_model *draw_chain(test *t, int64_t species, int64_t n, int64_t count, int64_t walkers) {
  const species_recipe each = {n, n + 3, count, 0};
  sum_model *m = draw_sum(t, (recipe){species, count, {each, each}}, walkers);
  for (int64_t s = 0; s < species; s++) {
    for (int64_t u = 0; u < count; u++) {
      m->determinants[u * species + s] = u;
      for (int64_t i = 0; i < n; i++) m->occupations[s][u * n + i] = u + i;
    }
  }
  return m;
}

/* `places` has those of each species in turn. */
static wide chain_psi(const sum_model *m, const long double *places) {
  const int64_t n = m->shape.of[0].n;
  wide psi = 0;
  for (int64_t u = 0; u < m->shape.terms; u++) {
    wide term = m->coefficients[u];
    for (int64_t s = 0; s < m->shape.species; s++) term *= gaussian_determinant(places + s * n, n, u);
    psi += term;
  }
  return psi;
}

static void check_chain_psi(const sum_model *m, const long double *places) {
  const determinant_arrays found = output_determinants(m->t, m->walkers);
  OK(m->t, fdet_expansion_slogpsi(m->state, found.sign, found.logabsdet));
  const determinant *got = get_determinants(m->t, found);
  for (int64_t w = 0; w < m->walkers; w++) {
    const wide psi = chain_psi(m, places + w * m->shape.species * m->shape.of[0].n);
    check_determinant(m->t, w, got[w], (determinant){psi / cabsl(psi), logl(cabsl(psi))}, m->tolerance);
  }
}

/* The particles crowd to one end, or leave a gap. */
static void localised_orbitals(test *t) {
  const int64_t n = t->light ? 32 : 64;
  for (int64_t count = 1; count <= 4; count += 3) {
    describe(t, "%ld determinants", count);
    sum_model *m = draw_chain(t, 1, n, count, 1);
    long double *places = scratch(t, n, sizeof *places);
    for (int64_t i = 0; i < n; i++) {
      const int64_t rank = i * 5 % n;
      places[i] = 0.75L * rank +
                  (count == 1     ? 0.5L * greater(rank - n / 2, 0)
                   : rank < n / 2 ? 0
                                  : n / 4) +
                  random_between(t, -0.1, 0.1);
      put_gaussians(m->orbitals[0], 0, i, places[i]);
    }
    check_chain_psi(start_sum(m, (fdet_expansion_options){0}), places);
  }
}

/* Runs of close and of distant particles, in any order, about the middle of the chain. Two determinants then count. */
static void strew(test *t, long double *places, int64_t n) {
  long double place = 0, mean = 0;
  const int64_t first = random_below(t, n);
  for (int64_t rank = 0; rank < n; rank++) {
    place += ((rank + first) % n < n / 2 ? 0.5L : 1.6L) + random_between(t, -0.05, 0.05);
    places[rank * 5 % n] = place;
    mean += place / n;
  }
  for (int64_t i = 0; i < n; i++) places[i] += n / 2.0L + 1 - mean;
}

/* Moves particle i of species s a little, in every walker. */
static void nudge(const sum_model *m, long double *places, int64_t s, int64_t i) {
  test *t = m->t;
  const int64_t n = m->shape.of[0].n;
  const matrices values = zeros(t, m->walkers, 1, n + 3);
  wide *want = scratch(t, m->walkers, sizeof *want);
  for (int64_t w = 0; w < m->walkers; w++) {
    long double *own = places + w * m->shape.species * n;
    const wide before = chain_psi(m, own);
    own[s * n + i] += random_between(t, -0.1, 0.1);
    want[w] = chain_psi(m, own) / before;
    put_gaussians(values, w, 0, own[s * n + i]);
  }
  const fdet_index row = fdet_row(i);
  const fdet_batch *ratios = output(t, m->walkers, 1, 1, ROW_MAJOR);
  OK(t, fdet_expansion_update(m->state, s, &row, put(t, values, ANY_LAYOUT), ratios, NULL, NULL, 0));
  const matrices got = get(t, ratios);
  for (int64_t w = 0; w < m->walkers; w++) {
    const long double error = cabsl(*at(got, w, 0, 0) - want[w]);
    CHECK(t, error <= m->tolerance * fmaxl(1, cabsl(want[w])), "a ratio of walker %ld is off by %Lg", w, error);
  }
}

/* No one table serves determinants whose inverses are lopsided in different ways. */
static void strewn_particles(test *t) {
  const int64_t n = 32, species = 2, walkers = t->light ? 1 : 6;
  sum_model *m = draw_chain(t, species, n, 4, walkers);
  for (int64_t u = 0; u < 4; u++) m->coefficients[u] = 1 + m->coefficients[u] / 16;
  long double *places = scratch(t, walkers * species * n, sizeof *places);
  for (int64_t k = 0; k < walkers * species; k++) {
    strew(t, places + k * n, n);
    for (int64_t i = 0; i < n; i++) put_gaussians(m->orbitals[k % species], k / species, i, places[k * n + i]);
  }
  check_chain_psi(start_sum(m, (fdet_expansion_options){0}), places);
  for (int64_t step = 0; step < (t->light ? 2 : 8); step++) nudge(m, places, step % 3 == 1, random_below(t, n));
  check_chain_psi(m, places);
}

/* The species lean to opposite ends of the chain, so that each term has a determinant that the others dwarf. */
static void opposed_species(test *t) {
  const int64_t n = 32;
  sum_model *m = draw_chain(t, 2, n, 4, 1);
  long double *places = scratch(t, 2 * n, sizeof *places);
  for (int64_t s = 0; s < 2; s++) {
    strew(t, places + s * n, n);
    for (int64_t i = 0; i < n; i++) put_gaussians(m->orbitals[s], 0, i, places[s * n + i] += s ? 1.5L : -1.5L);
  }
  start_sum(m, (fdet_expansion_options){0});
  nudge(m, places, 0, 0);
  check_chain_psi(m, places);
}

/* Orbitals of very different sizes, which some particles do not reach. Determinant 1 lacks a rank, and 2 lacks two. */
static void short_orbitals(test *t) {
  static const int64_t occupations[] = {0, 1, 2, 3, 0, 1, 4, 5, 6, 7, 8, 9, 2, 5, 3, 7};
  sum_model *m = draw_sum(t, (recipe){1, 4, {{4, 10, 4, 0}}}, t->light ? 2 : 12);
  for (int64_t k = 0; k < LENGTH(occupations); k++) m->occupations[0][k] = occupations[k];
  for (int64_t w = 0; w < m->walkers; w++) {
    const matrices a = slice(m->orbitals[0], w);
    scale(column_range(a, 2, 2), 1e-30);
    for (int64_t k = 4; k < 8; k++) *at(a, 0, w % 4, occupations[k]) = 0;
    fill(column_range(row_range(a, (w + 1) % 3, 2), 6, 4), 0);
  }
  check_sum(start_sum(m, (fdet_expansion_options){0}));
}

const test_case expansion_localised_cases[] = {
    {"expansion/localised_orbitals", localised_orbitals, FLOAT64 | COMPLEX128, AUTO},
    {"expansion/strewn_particles", strewn_particles, FLOAT64 | COMPLEX128, AUTO},
    {"expansion/opposed_species", opposed_species, FLOAT64 | COMPLEX128, AUTO},
    {"expansion/short_orbitals", short_orbitals, FLOAT64 | COMPLEX128, AUTO},
    {0}};
