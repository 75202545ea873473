/* Lattice walkers on nodes and near them, badly scaled orbitals, and long chains. */
#include <string.h>

#include "lattice/model.h"

static void check_finite(test *t, const char *what, matrices got) {
  for (int64_t w = 0; w < got.count; w++)
    CHECK(t, isfinite(largest_entry(slice(got, w))), "the %s of walker %ld are not finite", what, w);
}

/* Returns how many walkers say that they are on a node. Between the two sizes, either answer is right. */
static int64_t check_nodes(test *t, const model *m, move_list moves) {
  scope local = scope_begin(t);
  const int32_t *info = read_info(t, m);
  const determinant *psi = read_amplitudes(t, m);
  int64_t nodes = 0;
  for (int64_t w = 0; w < m->walkers; w++) {
    const long double size = tableau_size(t, m, configuration(m, w)) * epsilon(t->type);
    const bool singular = info[w] == FDET_INFO_SINGULAR;
    CHECK(t, singular ? size > 1e-5 : size < 1 && info[w] == 0, "walker %ld has the info %d at a size of %Lg / epsilon",
          w, info[w], size);
    EXPECT(t, singular == (psi[w].sign == 0) && singular == (psi[w].logabs == -INFINITY));
    nodes += singular;
  }
  check_finite(t, "ratios", read_ratios(t, m, moves));
  fdet_batch out[FDET_MAX_BLOCKS];
  for (int64_t b = 0; b < m->plan.blocks; b++)
    out[b] = *output(t, m->walkers, m->plan.modes[b], m->orbitals[b].columns, ANY_LAYOUT);
  OK(t, fdet_lattice_log_derivatives(m->lattice, out));
  for (int64_t b = 0; b < m->plan.blocks; b++) check_finite(t, "derivatives", get(t, &out[b]));
  scope_end(t, local);
  return nodes;
}

/* Walker 0 fills the torus row by row. At a side of 6, its rank is 4 below its 13 particles. */
static void check_starts_on_nodes(test *t, bool paired) {
  const int64_t side = t->light ? 4 : 6;
  model *m = fermi_sea(t, side, side / 2 - 1, 2, t->light ? 6 : paired ? 16 : 40, 0);
  for (int64_t mode = 0; mode < m->modes; mode++) m->occupied[mode] = mode % (side * side) < m->plan.particles[0];
  draw_jastrow(t, m, 0.3);
  load_model(t, m, WITH_ALL);
  if (paired) m = as_pairing(t, m);
  const move_list bonds = torus_bonds(t, side, 2);
  EXPECT(t, read_info(t, m)[0] == FDET_INFO_SINGULAR);
  EXPECT(t, check_nodes(t, m, random_moves(t, m, 20, 3)) > (t->light || paired ? 0 : 2));
  wander(t, m, bonds, 10);
  check_nodes(t, m, bonds);
  wander(t, m, bonds, 20 * m->modes);
  EXPECT(t, check_nodes(t, m, bonds) == 0);
  EXPECT(t, read_inversions(t, m)[0] >= (t->light ? 1 : 4));
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 20, 2));
}
static void starts_on_nodes(test *t) { check_starts_on_nodes(t, false); }
static void paired_starts_on_nodes(test *t) { check_starts_on_nodes(t, true); }

/* With a particle in each of the leading modes, every other configuration is an exact node, of any rank down to 0. */
static void check_finds_the_only_configuration(test *t, bool paired) {
  model *m = new_model(t, (lattice_plan){1, {12}, {paired ? 4 : 5}, 1, 2, one_in(t, 2) ? 0 : INFINITY, paired});
  const bool *only = m->occupied;
  draw_configurations(t, m, t->light ? 2 : 12);
  for (int64_t mode = 0; mode < m->modes; mode++) m->occupied[mode] = mode >= 12 - m->plan.particles[0];
  load_model(t, m, WITH_OCCUPIED);
  EXPECT(t, check_nodes(t, m, all_hops(t, m)) > 0);
  wander(t, m, all_hops(t, m), 1000);
  for (int64_t w = 0; w < m->walkers; w++) EXPECT(t, memcmp(configuration(m, w), only, (size_t)m->modes) == 0);
  EXPECT(t, check_nodes(t, m, all_hops(t, m)) == 0);
}
static void finds_the_only_configuration(test *t) { check_finds_the_only_configuration(t, false); }
static void paired_finds_the_only_configuration(test *t) { check_finds_the_only_configuration(t, true); }

/* Two equal orbitals, or one that is zero, leave no amplitude anywhere. Sound ones bring the walkers back. */
static void orbitals_without_rank(test *t) {
  model *m = random_model(t, (lattice_plan){2, {9, 3}, {4, 3}, .walkers = 3});
  for (int64_t k = 0; k < 3; k++) {
    const matrices block = m->orbitals[k / 2];
    assign(column_range(block, 2, 1), column_range(block, 0, 1));
    if (k == 1) fill(column_range(block, 2, 1), 0);
    load_model(t, m, WITH_ORBITALS);
    wander(t, m, all_hops(t, m), 30);
    const int32_t *info = read_info(t, m);
    for (int64_t w = 0; w < m->walkers; w++) EXPECT(t, info[w] == FDET_INFO_SINGULAR);
    check_finite(t, "ratios", read_ratios(t, m, all_hops(t, m)));
    draw_orbitals(t, m);
    load_model(t, m, WITH_ORBITALS);
    check_amplitudes(t, m);
  }
}

/* Commits the same move for every walker, where the ratio allows. */
static void force(test *t, model *m, int64_t from, int64_t to) {
  scope local = scope_begin(t);
  const move_list moves = new_moves(t, m->walkers, 1);
  for (int64_t w = 0; w < m->walkers; w++) memcpy(moves.of[w].ends, (const int64_t[]){from, to}, 2 * sizeof(int64_t));
  const fdet_mask *committed = output_mask(t, m->walkers);
  OK(t, fdet_lattice_propose(m->lattice, put_moves(t, moves), NULL));
  OK(t, fdet_lattice_accept(m->lattice, NULL, committed));
  const bool *moved = get_mask(t, committed, m->walkers);
  for (int64_t w = 0; w < m->walkers; w++)
    if (moved[w]) EXPECT(t, apply_move(&moves.of[w], configuration(m, w)));
  check_occupied(t, m);
  scope_end(t, local);
}

/* Mode 1 is mode 0 but for `distance`. A walker takes both, moves about, and leaves. Returns its inversions. */
static int32_t pass_near_a_node(test *t, double distance, double guarded, bool paired) {
  scope local = scope_begin(t);
  model *m = new_model(t, (lattice_plan){1, {14}, {6}, 1, 1 + random_below(t, 5), guarded, paired});
  describe(t, "a distance of %g, delay %ld", distance, m->plan.delay);
  draw_orbitals(t, m);
  const matrices twin = row_range(m->orbitals[0], 1, 1);
  scale(twin, distance);
  add_multiple(twin, 1, row_range(m->orbitals[0], 0, 1));
  round_all(t->type, twin);
  if (paired) {
    *at(twin, 0, 0, 1) = 0;
    fill(column_range(m->orbitals[0], 1, 1), 0);
    add_multiple(column_range(m->orbitals[0], 1, 1), -1, transposed(twin));
  }
  m->occupied[1] = false;
  m->occupied[6] = true;
  load_model(t, m, WITH_OCCUPIED | WITH_ORBITALS);
  static const int64_t hops[][2] = {{2, 7}, {6, 1}, {3, 8}, {4, 9}, {0, 10}, {5, 11}};
  for (int64_t k = 0; k < LENGTH(hops); k++) {
    force(t, m, hops[k][0], hops[k][1]);
    if (guarded == INFINITY || read_info(t, m)[0] == FDET_INFO_SINGULAR) continue;
    check_amplitudes(t, m);
    check_ratios(t, m, k < 4 ? random_moves(t, m, 6, 1) : all_hops(t, m));
  }
  EXPECT(t, read_info(t, m)[0] != FDET_INFO_SINGULAR);
  const int32_t inversions = read_inversions(t, m)[0];
  scope_end(t, local);
  return inversions;
}

static void check_passes_near_nodes(test *t, bool paired) {
  for (int bits = 2; ldexp(1, -bits) > epsilon(t->type) / 8; bits += t->light ? 11 : 1)
    pass_near_a_node(t, ldexp(1, -bits), 0, paired);
  pass_near_a_node(t, 0, 0, paired);
}
static void passes_near_nodes(test *t) { check_passes_near_nodes(t, false); }
static void paired_passes_near_nodes(test *t) { check_passes_near_nodes(t, true); }

static void tolerances(test *t) {
  EXPECT(t, pass_near_a_node(t, 1e-7, 0, false) > 0);
  EXPECT(t, pass_near_a_node(t, 1e-7, INFINITY, false) == 0);
  EXPECT(t, pass_near_a_node(t, 1e-3, 1e-13, false) > 0);
}

/* The Jastrow matrix's diagonal undoes the scales of the rows, so the walkers go everywhere. */
static void scaled_orbitals(test *t) {
  model *m = random_model(t, (lattice_plan){2, {13, 6}, {6, 2}, .walkers = 3, .delay = 4});
  const int widest = largest_exponent(t->type) / 3;
  for (int64_t b = 0; b < 2; b++) {
    const matrices block = m->orbitals[b];
    for (int64_t j = 0; j < block.columns; j++)
      scale(column_range(block, j, 1), ldexpl(1, (int)random_below(t, 2 * (int64_t)widest) - widest));
    for (int64_t i = 0; i < block.rows; i++) {
      const int exponent = -(int)random_below(t, widest);
      scale(row_range(block, i, 1), ldexpl(1, exponent));
      *at(m->jastrow, 0, m->first[b] + i, m->first[b] + i) = (float)(-2 * log(2) * exponent);
    }
  }
  load_model(t, m, WITH_ORBITALS | WITH_JASTROW);
  EXPECT(t, check_walk(t, m, all_hops(t, m), 100, 2) > 0);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 30, 2));
  check_derivatives(t, m);
}

/* One mode is far above all others, which must not make their entries look small. */
static void scaled_pairing(test *t) {
  model *m = random_model(t, (lattice_plan){1, {13}, {6}, .walkers = 4, .paired = true});
  const int widest = largest_exponent(t->type) / 8;
  for (int64_t i = 0; i < m->modes; i++) {
    const int exponent = i == 3 ? 3 * widest : -(int)random_below(t, widest);
    scale(row_range(m->orbitals[0], i, 1), ldexpl(1, exponent));
    scale(column_range(m->orbitals[0], i, 1), ldexpl(1, exponent));
    *at(m->jastrow, 0, i, i) = (float)(-2 * log(2) * exponent);
  }
  load_model(t, m, WITH_ORBITALS | WITH_JASTROW);
  EXPECT(t, check_walk(t, m, all_hops(t, m), 100, 2) > 0);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 30, 2));
  check_derivatives(t, m);
}

/* Pivoting down the columns of these well-conditioned orbitals picks the leading modes, whose tableau has entries of
 * nearly 2^n. The walkers occupy the last mode instead of the first, and are far from any node. */
static void misleading_pivots(test *t) {
  const int64_t n = t->light ? 24 : 60;
  model *m = new_model(t, (lattice_plan){1, {n + 3}, {n}, .walkers = 1});
  for (int64_t i = 0; i < n + 3; i++)
    for (int64_t j = 0; j < lesser(i, n); j++)
      *at(m->orbitals[0], 0, i, j) =
          rounded(t->type, i < n ? random_between(t, -1, -0.9) : random_between(t, -0.9, 0.9));
  fill(column_range(row_range(m->orbitals[0], n, 3), n - 1, 1), 1);
  m->occupied[n + 2] = true;
  m->occupied[0] = false;
  EXPECT(t, tableau_size(t, m, m->occupied) < 1000);
  load_model(t, m, WITH_OCCUPIED | WITH_ORBITALS);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 12, 1));
  check_derivatives(t, m);
}

/* A Jastrow entry at its limit forbids double occupancy. Its factor overflows on the way out. */
static void projection(test *t) {
  model *m = random_model(t, (lattice_plan){2, {8, 8}, {3, 3}, .walkers = 6});
  for (int64_t i = 0; i < 8; i++) *at(m->jastrow, 0, i, i + 8) = *at(m->jastrow, 0, i + 8, i) = -FDET_MAX_JASTROW;
  load_model(t, m, WITH_JASTROW);
  const move_list hops = all_hops(t, m);
  const matrices ratios = read_ratios(t, m, hops);
  for (int64_t k = 0; k < m->walkers * hops.count; k++) EXPECT(t, !is_nan(ratios.values[k]));
  wander(t, m, hops, 600);
  for (int64_t w = 0; w < m->walkers; w++)
    for (int64_t i = 0; i < 8; i++) EXPECT(t, !configuration(m, w)[i] || !configuration(m, w)[i + 8]);
  check_amplitudes(t, m);
  check_ratios(t, m, hops);
}

/* In double precision the guard has next to nothing to do, and in single it must cost less than the walk. */
static void check_long_chains(test *t, lattice_plan plan) {
  skip_if_light(t);
  model *m = random_model(t, plan);
  const move_list hops = all_hops(t, m);
  int64_t taken = 0;
  for (int round = 0; round < 4; round++) {
    taken += wander(t, m, hops, 100000)[0];
    check_amplitudes(t, m);
    check_ratios(t, m, random_moves(t, m, 40, 1));
  }
  const int32_t inversions = read_inversions(t, m)[0];
  CHECK(t, taken > 20000 && inversions <= (is_single(t->type) ? taken / 50 : 3), "%d inversions in %ld hops",
        inversions, taken);
}
static void long_chains(test *t) { check_long_chains(t, (lattice_plan){2, {36, 36}, {17, 18}, .walkers = 4}); }
static void paired_long_chains(test *t) {
  check_long_chains(t, (lattice_plan){1, {30}, {14}, .walkers = 2, .paired = true});
}

const test_case lattice_guard_cases[] = {
    {"lattice_guard/starts_on_nodes", starts_on_nodes, ALL_TYPES, AUTO},
    {"lattice_guard/finds_the_only_configuration", finds_the_only_configuration, ALL_TYPES, AUTO},
    {"lattice_guard/orbitals_without_rank", orbitals_without_rank, ALL_TYPES, AUTO},
    {"lattice_guard/passes_near_nodes", passes_near_nodes, ALL_TYPES, AUTO},
    {"lattice_guard/tolerances", tolerances, FLOAT64 | COMPLEX128, AUTO},
    {"lattice_guard/scaled_orbitals", scaled_orbitals, ALL_TYPES, AUTO},
    {"lattice_guard/misleading_pivots", misleading_pivots, ALL_TYPES, AUTO},
    {"lattice_guard/projection", projection, ALL_TYPES, AUTO},
    {"lattice_guard/long_chains", long_chains, ALL_TYPES, AUTO},
    {"lattice_guard/paired_starts_on_nodes", paired_starts_on_nodes, ALL_TYPES, AUTO},
    {"lattice_guard/paired_finds_the_only_configuration", paired_finds_the_only_configuration, ALL_TYPES, AUTO},
    {"lattice_guard/paired_passes_near_nodes", paired_passes_near_nodes, ALL_TYPES, AUTO},
    {"lattice_guard/scaled_pairing", scaled_pairing, ALL_TYPES, AUTO},
    {"lattice_guard/paired_long_chains", paired_long_chains, ALL_TYPES, AUTO},
    {0}};
