/* What a lattice computes, against brute force and against exact physics. */
#include <stdlib.h>
#include <string.h>

#include "lattice/model.h"

/* The first few serve a light run. */
static const lattice_plan plans[] = {
    {2, {7, 6}, {3, 4}, .walkers = 3},
    {1, {40}, {19}, .walkers = 2, .delay = 5},
    {5, {3, 0, 4, 5, 2}, {0, 0, 4, 2, 1}, .walkers = 2, .delay = 2},
    {1, {2}, {1}, .walkers = 5},
    {1, {0}, {0}, .walkers = 2},
    {2, {9, 9}, {4, 4}, .walkers = 0},
    {2, {16, 16}, {8, 7}, .walkers = 35, .delay = 3},
    {2, {64, 33}, {32, 3}, .walkers = 2},
    {1, {37}, {33}, .walkers = 2, .delay = 1000},
    {1, {140}, {9}, .walkers = 2, .delay = 1},
    {1, {131}, {64}, .walkers = 1},
    {16,
     {2, 3, 2, 3, 2, 3, 2, 3, 2, 3, 2, 3, 2, 3, 2, 3},
     {1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 1, 2},
     .walkers = 2},
};

static void for_each_plan(test *t, void (*run)(test *t, model *m)) {
  for (int64_t k = 0; k < (t->light ? 5 : LENGTH(plans)); k++) {
    scope each = scope_begin(t);
    run(t, random_model(t, plans[k]));
    scope_end(t, each);
  }
}

static void for_each_pairing(test *t, void (*run)(test *t, model *m)) {
  static const int64_t sizes[][4] = {{11, 6, 3, 0}, {19, 8, 1, 1}, {2, 0, 2, 0},      {4, 4, 1, 0}, {0, 0, 1, 0},
                                     {3, 2, 4, 0},  {16, 8, 9, 3}, {45, 20, 1, 1000}, {70, 6, 2, 0}};
  for (int64_t k = 0; k < (t->light ? 4 : LENGTH(sizes)); k++) {
    scope each = scope_begin(t);
    run(t, random_model(t, (lattice_plan){1, {sizes[k][0]}, {sizes[k][1]}, sizes[k][2], sizes[k][3], .paired = true}));
    scope_end(t, each);
  }
}

static void check_everything(test *t, const model *m) {
  check_occupied(t, m);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 12, 1 + random_below(t, FDET_MAX_PAIRS)));
  check_derivatives(t, m);
}

static void check_loaded(test *t, model *m) {
  check_everything(t, m);
  for (int64_t pairs = 0; pairs <= FDET_MAX_PAIRS; pairs++)
    check_ratios(t, m, random_moves(t, m, m->modes > 20 || t->light ? 10 : 140, pairs));
  check_ratios(t, m, new_moves(t, 0, 1));
  const int32_t *info = read_info(t, m), *inversions = read_inversions(t, m);
  for (int64_t w = 0; w < m->walkers; w++) EXPECT(t, info[w] == 0 && inversions[w] == 0);
}
static void loaded(test *t) { for_each_plan(t, check_loaded); }
static void paired_loaded(test *t) { for_each_pairing(t, check_loaded); }

static void check_chain(test *t, model *m) {
  const int64_t steps = t->light ? 40 : m->modes > 20 ? 70 : 300;
  int64_t taken = check_walk(t, m, random_moves(t, m, 1, 1), 0, 2);
  for (int64_t pairs = 1; pairs <= FDET_MAX_PAIRS; pairs += t->light ? 3 : 1) {
    taken += check_walk(t, m, random_moves(t, m, 50, pairs), steps, pairs == 2 ? 0.75 : 2);
    check_amplitudes(t, m);
    check_ratios(t, m, random_moves(t, m, 4, pairs));
  }
  check_everything(t, m);
  EXPECT(t, taken > 0 || m->modes < 5 || !m->walkers);
}
static void chains(test *t) { for_each_plan(t, check_chain); }
static void paired_chains(test *t) { for_each_pairing(t, check_chain); }

static void check_single_moves(test *t, model *m) {
  bool *mask = scratch(t, m->walkers, sizeof *mask);
  for (int64_t round = 0; round < (t->light || m->modes > 20 ? 5 : 20); round++) {
    const move_list moves = random_moves(t, m, m->walkers, 1 + round % FDET_MAX_PAIRS);
    for (int64_t w = 0; w < m->walkers; w++)
      mask[w] = modulus(true_ratio(t, m, configuration(m, w), &moves.of[w])) > random_between(t, 0.1, 0.5);
    check_moves(t, m, moves, mask);
  }
  check_everything(t, m);
}
static void single_moves(test *t) { for_each_plan(t, check_single_moves); }
static void paired_single_moves(test *t) { for_each_pairing(t, check_single_moves); }

static void check_parameters(test *t, const model *m) {
  fdet_batch orbitals[FDET_MAX_BLOCKS];
  for (int64_t b = 0; b < m->plan.blocks; b++)
    orbitals[b] = *output(t, 1, m->plan.modes[b], m->orbitals[b].columns, ANY_LAYOUT);
  const fdet_batch *jastrow =
      put_as(t, one_in(t, 2) ? FDET_FLOAT32 : FDET_FLOAT64, filled(t, 1, m->modes, m->modes, 7), ANY_LAYOUT);
  OK(t, fdet_lattice_parameters(m->lattice, orbitals, jastrow));
  for (int64_t b = 0; b < m->plan.blocks; b++) check_equal(t, "orbitals", get(t, &orbitals[b]), m->orbitals[b]);
  check_equal(t, "jastrow", get(t, jastrow), m->jastrow);
}

static void as_created(test *t) {
  model *m = new_model(t, (lattice_plan){2, {5, 4}, {2, 3}, .walkers = 3});
  check_everything(t, m);
  check_parameters(t, m);
  fdet_lattice_shape shape = {.size = sizeof shape};
  OK(t, fdet_lattice_describe(m->lattice, &shape));
  EXPECT(t, shape.type == t->type && shape.modes == 9 && shape.particles == 5 && shape.walkers == 3);
  EXPECT(t, shape.blocks == 2 && shape.block_modes[1] == 4 && shape.block_particles[1] == 3);
  EXPECT(t, shape.delay >= 1 && shape.capacity == 3 && shape.tolerance == default_tolerance(t));
}

/* Each part is replaced in turn, in mid-walk. */
static void check_new_parameters(test *t, model *m) {
  for (int parts = 0; parts <= WITH_ALL; parts++) {
    check_walk(t, m, all_hops(t, m), 25, 2);
    if (parts & WITH_ORBITALS) draw_orbitals(t, m);
    if (parts & WITH_JASTROW) draw_jastrow(t, m, parts == 5 ? 0 : 1);
    if (parts & WITH_OCCUPIED) draw_configurations(t, m, parts == 3 ? 0 : 2 + parts);
    load_model(t, m, parts);
    check_everything(t, m);
    check_parameters(t, m);
  }
}

static void new_parameters(test *t) {
  check_new_parameters(t, random_model(t, (lattice_plan){2, {11, 8}, {5, 3}, .walkers = 4, .delay = 3}));
}

static void new_pairings(test *t) {
  const lattice_plan plan = {1, {11}, {4}, .walkers = 4, .delay = 3, .paired = true};
  const model *fresh = new_model(t, plan);
  check_everything(t, fresh);
  check_parameters(t, fresh);
  check_new_parameters(t, random_model(t, plan));
}

/* A proposal outlives every call that only reads. */
static void proposals_live(test *t) {
  model *m = random_model(t, (lattice_plan){1, {12}, {5}, .walkers = 6, .delay = 4});
  check_walk(t, m, all_hops(t, m), 20, 2);
  const move_list moves = random_moves(t, m, m->walkers, 2);
  REFUSED(t, FDET_ERROR_STATE, "no proposal", fdet_lattice_accept(m->lattice, NULL, NULL));
  OK(t, fdet_lattice_propose(m->lattice, put_moves(t, moves), NULL));
  check_everything(t, m);
  check_parameters(t, m);
  OK(t, fdet_lattice_accept(m->lattice, NULL, NULL));
  const int32_t *info = read_info(t, m);
  for (int64_t w = 0; w < m->walkers; w++)
    EXPECT(t, info[w] == (apply_move(&moves.of[w], configuration(m, w)) ? 0 : FDET_INFO_REFUSED));
  check_everything(t, m);
  REFUSED(t, FDET_ERROR_STATE, "no proposal", fdet_lattice_accept(m->lattice, NULL, NULL));
  OK(t, fdet_lattice_propose(m->lattice, put_moves(t, moves), NULL));
  load_model(t, m, 0);
  REFUSED(t, FDET_ERROR_STATE, "no proposal", fdet_lattice_accept(m->lattice, NULL, NULL));
  info = read_info(t, m);
  for (int64_t w = 0; w < m->walkers; w++) EXPECT(t, info[w] == 0);
}

/* With the modes (0 up, 1 up, 0 down, 1 down), and an up spin on site 0 and a down spin on site 1. */
static void spin_exchange(test *t) {
  model *m = new_model(t, (lattice_plan){2, {2, 2}, {1, 1}, .walkers = 1});
  m->orbitals[0] = literal(t, 1, 2, 1, (const double[]){1, 2});
  m->orbitals[1] = literal(t, 1, 2, 1, (const double[]){3, 1});
  memcpy(m->occupied, (const bool[]){true, false, false, true}, 4);
  load_model(t, m, WITH_OCCUPIED | WITH_ORBITALS);
  const move_list moves = new_moves(t, 4, 2);
  memcpy(moves.of[0].ends, (const int64_t[]){0, 1, 2, 3}, 4 * sizeof(int64_t)); /* two hops */
  memcpy(moves.of[1].ends, (const int64_t[]){0, 2, 1, 3}, 4 * sizeof(int64_t)); /* two spin flips */
  memcpy(moves.of[2].ends, (const int64_t[]){0, 2}, 2 * sizeof(int64_t));       /* one spin flip */
  check_close(t, "ratios", read_ratios(t, m, moves), literal(t, 1, 1, 4, (const double[]){6, -6, 0, 1}),
              6 * tolerance(t, 1));
}

/* Choices with no data run through the moves. A threshold of -inf takes any move but one of ratio 0. */
static void extreme_thresholds(test *t) {
  model *m = new_model(t, (lattice_plan){1, {4}, {1}, .walkers = 3});
  m->orbitals[0] = literal(t, 1, 4, 1, (const double[]){1, 0, 0x1p-100, 1});
  load_model(t, m, WITH_ORBITALS);
  const move_list moves = all_hops(t, m); /* (1, 0), (2, 0), (2, 1), ... */
  const matrices thresholds = filled(t, 3, 1, 2, -INFINITY);
  fill(slice(thresholds, 1), INFINITY);
  fill(slice(thresholds, 2), NAN);
  int32_t *accepted = put_array(t, NULL, 3, sizeof *accepted);
  OK(t, fdet_lattice_walk(m->lattice, put_moves(t, moves), &(fdet_index){.count = 2},
                          put_as(t, FDET_FLOAT64, thresholds, ANY_LAYOUT), 2, accepted, NULL));
  check_integers(t, "accepted", accepted, (const int32_t[]){1, 0, 0}, 3);
  apply_move(&moves.of[1], configuration(m, 0));
  const int32_t *info = read_info(t, m);
  EXPECT(t, info[0] == 0 && info[1] == 0 && info[2] == FDET_INFO_REFUSED);
  check_everything(t, m);
}

/* ---- Physics ---- */

/* Every walker gives one sample, long after the last. The bar is 6 deviations above the mean of chi^2. */
static void frequencies(test *t) {
  const int64_t walkers = t->light ? 48 : 500, rounds = t->light ? 4 : 24;
  model *m = random_model(t, (lattice_plan){2, {4, 4}, {2, 1}, .walkers = walkers, .delay = 2});
  const move_list hops = all_hops(t, m), moves = new_moves(t, hops.count + 3, 2);
  memcpy(moves.of, hops.of, (size_t)hops.count * sizeof(move));
  for (int64_t i = 0; i < 3; i++)
    memcpy(moves.of[hops.count + i].ends, (const int64_t[]){i, i + 4, i + 1, i + 5}, 4 * sizeof(int64_t));
  long double counts[256] = {0}, weights[256], total = 0, chi2 = 0, cells = 0, rest = 0, rest_count = 0;
  wander(t, m, moves, 200);
  for (int64_t round = 0; round < rounds; round++) {
    wander(t, m, moves, 200);
    for (int64_t w = 0; w < walkers; w++) {
      int code = 0;
      for (int mode = 0; mode < 8; mode++) code |= configuration(m, w)[mode] << mode;
      counts[code]++;
    }
  }
  for (int code = 0; code < 256; code++) {
    bool x[8];
    for (int mode = 0; mode < 8; mode++) x[mode] = code >> mode & 1;
    total += weights[code] = expl(2 * amplitude(t, m, x).logabs);
    CHECK(t, weights[code] > 0 || counts[code] == 0, "configuration %#x has no weight, and was met", code);
  }
  for (int code = 0; code < 256; code++) {
    const long double expected = weights[code] / total * walkers * rounds;
    cells += expected >= 10;
    chi2 += expected >= 10 ? powl(counts[code] - expected, 2) / expected : 0;
    rest += expected < 10 ? expected : 0;
    rest_count += expected < 10 ? counts[code] : 0;
  }
  chi2 += powl(rest_count - rest, 2) / fmaxl(rest, 10);
  CHECK(t, cells >= 2 && chi2 < cells + 6 * sqrtl(2 * cells) + 6, "chi^2 is %Lg over %Lg configurations", chi2, cells);
}

/* A complex type has a flux through the torus, so each hop's amplitude depends on its direction. The bar is
 * one of rounding, so the guard is set to a tenth of it: by default, a walker keeps the wear from passing near a node.
 */
static void free_fermions(test *t) {
  const int64_t side = t->light ? 4 : 8, radius = t->light ? 1 : 3;
  const long double flux = is_complex(t->type) ? 0.3L : 0, unit = 2 * acosl(-1) / side;
  const double guarded = tolerance(t, 2 * side * side);
  long double exact = 0;
  for (int64_t kx = -radius; kx <= radius; kx++)
    for (int64_t ky = -radius; ky <= radius; ky++)
      if (labs(kx) + labs(ky) <= radius) exact -= 4 * (cosl(unit * kx + flux) + cosl(unit * ky));
  model *m = fermi_sea(t, side, radius, 2, t->light ? 4 : 24, guarded);
  load_model(t, m, WITH_OCCUPIED | WITH_ORBITALS);
  const move_list bonds = torus_bonds(t, side, 2);
  for (int round = 0; round < 3; round++) {
    wander(t, m, bonds, 8 * m->modes);
    const matrices ratios = read_ratios(t, m, bonds);
    for (int64_t w = 0; w < m->walkers; w++) {
      wide energy = 0;
      for (int64_t i = 0; i < bonds.count; i++) {
        const long double phase = i % 2 ? 0 : configuration(m, w)[bonds.of[i].ends[0][0]] ? flux : -flux;
        energy -= make_wide(cosl(phase), sinl(phase)) * *at(ratios, w, 0, i);
      }
      CHECK(t, modulus(energy - exact) < 10 * guarded, "walker %ld has the energy %.15Lg, not %.15Lg", w,
            creall(energy), exact);
    }
  }
}

const test_case lattice_cases[] = {{"lattice/as_created", as_created, ALL_TYPES, AUTO},
                                   {"lattice/loaded", loaded, ALL_TYPES, AUTO},
                                   {"lattice/paired_loaded", paired_loaded, ALL_TYPES, AUTO},
                                   {"lattice/chains", chains, ALL_TYPES, AUTO},
                                   {"lattice/paired_chains", paired_chains, ALL_TYPES, AUTO},
                                   {"lattice/single_moves", single_moves, ALL_TYPES, AUTO},
                                   {"lattice/paired_single_moves", paired_single_moves, ALL_TYPES, AUTO},
                                   {"lattice/new_parameters", new_parameters, ALL_TYPES, AUTO},
                                   {"lattice/new_pairings", new_pairings, ALL_TYPES, AUTO},
                                   {"lattice/proposals_live", proposals_live, ALL_TYPES, AUTO},
                                   {"lattice/spin_exchange", spin_exchange, ALL_TYPES, AUTO},
                                   {"lattice/extreme_thresholds", extreme_thresholds, ALL_TYPES, AUTO},
                                   {"lattice/frequencies", frequencies, FLOAT64 | COMPLEX64, AUTO},
                                   {"lattice/free_fermions", free_fermions, ALL_TYPES, AUTO},
                                   {0}};
