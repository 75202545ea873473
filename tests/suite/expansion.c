/* Sums of determinants against direct sums: chains of moves, and populations. */
#include <string.h>

#include "expansion/model.h"

static const recipe small = {2, 12, {{3, 6, 7, 3}, {2, 5, 4, 2}}};

static void run_chain(test *t, recipe shape, int64_t walkers, int64_t moves) {
  scope own = scope_begin(t);
  describe(t, "%ld species, %ld terms, the first with n = %ld", shape.species, shape.terms, shape.of[0].n);
  sum_model *m = new_sum(t, shape, walkers);
  if (one_in(t, 2)) check_sum(m);
  random_sum_moves(m, moves);
  check_sum(m);
  scope_end(t, own);
}

static void chains(test *t) {
  static const recipe shapes[] = {
      {2, 40, {{4, 9, 17, 4}, {3, 7, 9, 3}}},
      {1, 1, {{5, 5, 1, 0}}},                /* a single determinant */
      {2, 1, {{3, 8, 4, 2}, {1, 1, 1, 0}}},  /* a single term, and idle determinants */
      {1, 5, {{1, 3, 5, 1}}},                /* determinants that repeat */
      {2, 30, {{2, 4, 3, 2}, {0, 0, 1, 0}}}, /* terms that repeat, and an empty species */
      {4, 20, {{0, 3, 2, 0}, {2, 4, 5, 2}, {1, 3, 3, 1}, {3, 5, 6, 2}}},
      {2, 150, {{5, 11, 70, 5}, {9, 18, 8, 2}}},
      {1, 9, {{17, 20, 9, 3}}},
  };
  for (int64_t k = 0; k < (t->light ? 6 : LENGTH(shapes)); k++)
    run_chain(t, shapes[k], t->light ? 2 : k < 6 ? 11 : 3, t->light ? 4 : 16);
}

/* The graph ends at level 8, and higher minors are eliminated one by one. */
static void high_levels(test *t) {
  run_chain(t, (recipe){2, 8, {{10, 21, 5, 10}, {1, 2, 2, 1}}}, 2, t->light ? 2 : 8);
  if (t->light) return;
  run_chain(t, (recipe){1, 12, {{8, 16, 12, 8}}}, 3, 8);
  run_chain(t, (recipe){1, 4, {{24, 50, 4, 24}}}, 2, 4);
}

/* On a GPU, the largest groups, and several rounds of each level. */
static void many_determinants(test *t) { run_chain(t, (recipe){1, 2500, {{4, 30, 2500, 4}}}, 2, t->light ? 1 : 3); }

/* So many unrelated minors of level 8 that the graph leaves the last of them out. */
static void full_graph(test *t) {
  skip_if_light(t);
  sum_model *m = draw_sum(t, (recipe){1, 600, {{8, 200, 600, 0}}}, 1);
  for (int64_t u = 0; u < 600; u++) memcpy(m->occupations[0] + 8 * u, random_permutation(t, 200), 8 * sizeof(int64_t));
  random_sum_moves(start_sum(m, (fdet_expansion_options){0}), 1);
  check_sum(m);
}

/* Each determinant is past 1e600 or below 1e-600. In the last sum, their ratios are too. */
static void hundreds_of_particles(test *t) {
  skip_if_light(t);
  const recipe shapes[] = {{1, 2, {{200, 204, 2, 3}}}, {1, 2, {{40, 80, 2, 40}}}};
  for (int64_t k = 0; k < 3; k++) {
    scope each = scope_begin(t);
    describe(t, "sum %ld", k);
    sum_model *m = draw_sum(t, shapes[k / 2], 1);
    scale(m->orbitals[0], k == 0 ? 1e3 : 1e-5);
    for (int64_t j = 0; k == 2 && j < 40; j++) scale(column_range(m->orbitals[0], m->occupations[0][40 + j], 1), 1e10);
    start_sum(m, (fdet_expansion_options){0});
    const matrices values = copy_of(t, row_range(m->orbitals[0], 7, 1));
    for (int64_t j = 0; j < values.columns; j++) *at(values, 0, 0, j) *= random_normal(t);
    move_sum_row(m, 0, 7, values);
    if (k < 2) check_sum(m);
    scope_end(t, each);
  }
}

static void listed_walkers(test *t) {
  sum_model *m = new_sum(t, small, 4);
  random_sum_moves(m, 3);
  const int64_t loaded[] = {2, 0, 2}, asked[] = {3, 3, 0, 2}, rows[] = {0, 2, 1, 1};
  const matrices fresh = normal_matrices(t, 3, 2, 5), values = normal_matrices(t, 4, 2, 6);
  OK(t, fdet_expansion_load(m->state, 1, put(t, fresh, ANY_LAYOUT), put_list(t, loaded, 3)));
  for (int64_t e = 0; e < 3; e++) assign(slice(m->orbitals[1], loaded[e]), slice(fresh, e));
  const fdet_batch *ratios = output(t, 4, 1, 2, ANY_LAYOUT);
  OK(t, fdet_expansion_ratios(m->state, 0, put_indices(t, rows, 4, 1), put(t, values, ANY_LAYOUT), ratios,
                              put_list(t, asked, 4)));
  sum_model listed = *m;
  for (int64_t s = 0; s < 2; s++) {
    listed.orbitals[s] = copy_of(t, m->orbitals[s]);
    for (int64_t e = 0; e < 4; e++) assign(slice(listed.orbitals[s], e), slice(m->orbitals[s], asked[e]));
  }
  check_sum_ratios(&listed, 0, rows, values, get(t, ratios));
  check_sum(m);
}

static void gather_model(sum_model *m, const int64_t *parents, int64_t count) {
  for (int64_t s = 0; s < m->shape.species; s++) {
    const matrices former = m->orbitals[s];
    m->orbitals[s] = zeros(m->t, count, former.rows, former.columns);
    for (int64_t w = 0; w < count; w++) assign(slice(m->orbitals[s], w), slice(former, parents[w]));
  }
  m->walkers = count;
}

static void gathers(test *t) {
  sum_model *m = new_sum(t, small, 3);
  const int64_t counts[] = {3, 7, 2, 0};
  for (int64_t step = 0; step < LENGTH(counts); step++) {
    random_sum_moves(m, 2);
    int64_t *parents = scratch(t, counts[step] + 1, sizeof *parents);
    for (int64_t w = 0; w < counts[step]; w++) parents[w] = random_below(t, m->walkers);
    OK(t, fdet_expansion_gather(m->state, put_list(t, parents, counts[step])));
    gather_model(m, parents, counts[step]);
    if (step != 1) check_sum(m);
  }
}

typedef struct packed {
  unsigned char *bytes;
  size_t size;
} packed;

static packed pack(const sum_model *m, const fdet_index *walkers) {
  packed p = {0};
  OK(m->t, fdet_expansion_packed_bytes(m->state, walkers ? walkers->count : m->walkers, &p.size));
  p.bytes = scratch(m->t, 1, p.size);
  OK(m->t, fdet_expansion_pack(m->state, walkers, p.bytes, p.size));
  return p;
}

/* The bits of some ratios, after moves that depend on the seed alone. */
static matrices ratios_after_moves(sum_model *m, uint64_t seed) {
  test *t = m->t;
  t->random = seed;
  random_sum_moves(m, 5);
  const fdet_batch *out = output(t, m->walkers, 3, 1, ROW_MAJOR);
  OK(t, fdet_expansion_row_ratios(m->state, 0, put(t, normal_matrices(t, m->walkers, 3, 6), ROW_MAJOR), out));
  return get(t, out);
}

static void restored_run_repeats(test *t) {
  sum_model *m = new_sum(t, small, 3), restored = *m;
  random_sum_moves(m, 6);
  gather_model(&restored, NULL, 0);
  start_sum(&restored, (fdet_expansion_options){0});
  const packed p = pack(m, NULL);
  OK(t, fdet_expansion_unpack(restored.state, NULL, p.bytes, p.size));
  restored.walkers = 3;
  for (int64_t s = 0; s < 2; s++) restored.orbitals[s] = copy_of(t, m->orbitals[s]);
  const uint64_t seed = random_bits(t);
  check_equal(t, "ratios", ratios_after_moves(&restored, seed), ratios_after_moves(m, seed));
}

/* A pack holds no sum, so its walkers may go to another with the same shapes, and to no other. */
static void packs(test *t) {
  sum_model *from = new_sum(t, small, 3), *to = new_sum(t, small, 4);
  random_sum_moves(to, 2);
  const int64_t sources[] = {2, 0}, targets[] = {1, 3};
  const packed p = pack(from, put_list(t, sources, 2));
  OK(t, fdet_expansion_unpack(to->state, put_list(t, targets, 2), p.bytes, p.size));
  for (int64_t i = 0; i < 4; i++)
    assign(slice(to->orbitals[i / 2], targets[i % 2]), slice(from->orbitals[i / 2], sources[i % 2]));
  check_sum(to);

  const sum_model *swapped = new_sum(t, (recipe){2, 12, {small.of[1], small.of[0]}}, 1);
  REFUSED(t, FDET_ERROR_FORMAT, "shapes", fdet_expansion_unpack(swapped->state, NULL, p.bytes, p.size));
  p.bytes[p.size / 2] ^= 1;
  REFUSED(t, FDET_ERROR_FORMAT, "checksum", fdet_expansion_unpack(to->state, NULL, p.bytes, p.size));
  check_sum(to);
}

const test_case expansion_cases[] = {
    {"expansion/chains", chains, ALL_TYPES, AUTO},
    {"expansion/high_levels", high_levels, ALL_TYPES, AUTO},
    {"expansion/many_determinants", many_determinants, FLOAT64 | COMPLEX64, AUTO},
    {"expansion/full_graph", full_graph, FLOAT64, AUTO},
    {"expansion/hundreds_of_particles", hundreds_of_particles, FLOAT32 | COMPLEX128, AUTO},
    {"expansion/listed_walkers", listed_walkers, ALL_TYPES, AUTO},
    {"expansion/gathers", gathers, ALL_TYPES, AUTO},
    {"expansion/restored_run_repeats", restored_run_repeats, ALL_TYPES, AUTO},
    {"expansion/packs", packs, ALL_TYPES, AUTO},
    {0}};
