/* What is particular to a lattice with a pairing. The other files on lattices run their general cases on one too. */
#include <string.h>

#include "lattice/model.h"

static void by_definition(test *t) {
  model *m = new_model(t, (lattice_plan){1, {5}, {4}, .walkers = 1, .paired = true});
  m->orbitals[0] = literal(
      t, 1, 5, 5, (const double[]){0, 0, 2, 0, 1, 0, 0, 0, 3, 5, -2, 0, 0, 0, 7, 0, -3, 0, 0, 0, -1, -5, -7, 0, 0});
  load_model(t, m, WITH_ORBITALS);
  check_determinant(t, 0, read_amplitudes(t, m)[0], (determinant){-1, logl(6)}, tolerance(t, 4));
  const move_list moves = new_moves(t, 2, 1);
  memcpy(moves.of[0].ends, (const int64_t[]){3, 4}, 2 * sizeof(int64_t)); /* to -2 * 5 */
  memcpy(moves.of[1].ends, (const int64_t[]){4, 0}, 2 * sizeof(int64_t)); /* to -3 * 7, past three particles */
  check_close(t, "ratios", read_ratios(t, m, moves), literal(t, 1, 1, 2, (const double[]){10.0 / 6, -21.0 / 6}),
              4 * tolerance(t, 4));
}

/* The two get the same choices and thresholds. */
static void walks_as_a_determinant(test *t) {
  model *plain = random_model(t, (lattice_plan){2, {9, 8}, {5, 3}, .walkers = 3, .delay = 3});
  const move_list moves = random_moves(t, plain, 60, 2);
  wander(t, plain, all_hops(t, plain), 100);
  model *paired = as_pairing(t, plain);
  const uint64_t seed = random_bits(t);
  t->random = seed;
  const int32_t *taken = wander(t, plain, moves, 150);
  t->random = seed;
  const int32_t *also_taken = wander(t, paired, moves, 150);
  EXPECT(t, taken[0] > 0 && memcmp(taken, also_taken, 3 * sizeof *taken) == 0);
  EXPECT(t, memcmp(plain->occupied, paired->occupied, (size_t)(3 * plain->modes)) == 0);
  const determinant *got = read_amplitudes(t, paired);
  for (int64_t w = 0; w < 3; w++)
    check_determinant(t, w, got[w], amplitude(t, plain, configuration(plain, w)), default_tolerance(t));
  const matrices want = read_ratios(t, plain, moves);
  check_close(t, "ratios", read_ratios(t, paired, moves), want, 30 * default_tolerance(t));
}

/* Modes 0 to 3 pair only with mode 4, so no weights give all rows one length. Mode 4's other pairs still count. */
static void beyond_balance(test *t) {
  model *m = new_model(t, (lattice_plan){1, {9}, {2}, .walkers = 1, .paired = true});
  draw_orbitals(t, m);
  for (int64_t i = 0; i < 4; i++)
    for (int64_t j = 0; j < 9; j++)
      if (j != 4) *at(m->orbitals[0], 0, i, j) = *at(m->orbitals[0], 0, j, i) = 0;
  *at(m->orbitals[0], 0, 4, 7) = 1;
  *at(m->orbitals[0], 0, 7, 4) = -1;
  for (int64_t i = 0; i < 9; i++) m->occupied[i] = i == 4 || i == 7;
  load_model(t, m, WITH_ALL);
  check_determinant(t, 0, read_amplitudes(t, m)[0], (determinant){1, 0}, tolerance(t, 1));
  const move_list hops = all_hops(t, m);
  const matrices ratios = read_ratios(t, m, hops);
  for (int64_t i = 0; i < hops.count; i++)
    EXPECT(t, modulus(*at(ratios, 0, 0, i) - true_ratio(t, m, m->occupied, &hops.of[i])) < 4 * tolerance(t, 1));
}

static fdet_status create_paired(test *t, int64_t blocks, int64_t particles) {
  fdet_lattice *lattice = NULL;
  const fdet_status status =
      fdet_lattice_create(t->context, t->type, blocks, (const int64_t[]){4, 4}, (const int64_t[]){particles, particles},
                          1, &(fdet_lattice_options){sizeof(fdet_lattice_options), .paired = 1}, &lattice);
  fdet_lattice_destroy(lattice);
  return status;
}

static void check_wrong_pairing(test *t, const model *m, matrices pairing, const char *cause) {
  const fdet_status status = fdet_lattice_load(m->lattice, NULL, put(t, pairing, ANY_LAYOUT), NULL);
  REFUSED(t, FDET_ERROR_ARGUMENT, cause, status == FDET_OK ? fdet_synchronize(t->context) : status);
  check_amplitudes(t, m);
}

static void refusals(test *t) {
  REFUSED(t, FDET_ERROR_ARGUMENT, "a paired lattice has one", create_paired(t, 2, 2));
  REFUSED(t, FDET_ERROR_ARGUMENT, "cannot hold 3 particles", create_paired(t, 1, 3));
  model *m = random_model(t, (lattice_plan){1, {7}, {4}, .walkers = 2, .paired = true});
  fdet_lattice_shape shape = {.size = sizeof shape};
  OK(t, fdet_lattice_describe(m->lattice, &shape));
  EXPECT(t, shape.paired == 1);
  const matrices pairing = copy_of(t, m->orbitals[0]);
  check_wrong_pairing(t, m, column_range(pairing, 0, 4), "`pairing` has the wrong shape");
  *at(pairing, 0, 5, 5) = 0.125;
  check_wrong_pairing(t, m, pairing, "`pairing` is not skew: entries (5, 5)");
  *at(pairing, 0, 5, 5) = NAN;
  check_wrong_pairing(t, m, pairing, "entry (5, 5) is not finite");
  *at(pairing, 0, 5, 5) = 0;
  *at(pairing, 0, 1, 2) = is_complex(t->type) ? make_wide(1, 1) : 1; /* anti-Hermitian, or symmetric */
  *at(pairing, 0, 2, 1) = is_complex(t->type) ? make_wide(-1, 1) : 1;
  check_wrong_pairing(t, m, pairing, "not skew");

  *at(pairing, 0, 1, 2) = 1 + 8 * epsilon(t->type);
  *at(pairing, 0, 2, 1) = -1 + 8 * epsilon(t->type);
  *at(m->orbitals[0], 0, 1, 2) = 1;
  *at(m->orbitals[0], 0, 2, 1) = -1;
  OK(t, fdet_lattice_load(m->lattice, NULL, put(t, pairing, ANY_LAYOUT), NULL));
  const fdet_batch *kept = output(t, 1, 7, 7, ANY_LAYOUT);
  OK(t, fdet_lattice_parameters(m->lattice, kept, NULL));
  check_equal(t, "the skew part", get(t, kept), m->orbitals[0]);
}

/* Large enough to be flushed in parts, on several threads. A pack builds it afresh. */
static void check_large_pairing(test *t, int64_t modes) {
  skip_if_light(t);
  model *m = new_model(t, (lattice_plan){1, {modes}, {40}, .walkers = 1, .paired = true});
  draw_orbitals(t, m);
  load_model(t, m, WITH_ORBITALS);
  EXPECT(t, wander(t, m, all_hops(t, m), 10 * modes)[0] > 100);
  const move_list moves = random_moves(t, m, 12, 2);
  const matrices walked = read_ratios(t, m, moves);
  for (int64_t i = 0; i < moves.count; i++) {
    const wide want = true_ratio(t, m, m->occupied, &moves.of[i]);
    EXPECT(t, modulus(*at(walked, 0, 0, i) - want) <= 30 * default_tolerance(t) * fmaxl(1, modulus(want)));
  }
  size_t bytes = 0;
  OK(t, fdet_lattice_packed_bytes(m->lattice, 1, &bytes));
  void *pack = scratch(t, 1, bytes);
  OK(t, fdet_lattice_pack(m->lattice, NULL, pack, bytes));
  const matrices packed = read_ratios(t, m, moves);
  wander(t, m, all_hops(t, m), 50);
  OK(t, fdet_lattice_unpack(m->lattice, NULL, pack, bytes));
  check_equal(t, "restored ratios", read_ratios(t, m, moves), packed);
}
static void large_pairing(test *t) { check_large_pairing(t, 300); }

/* Its pending pivots outgrow a GPU's scratch memory. */
static void larger_pairing(test *t) { check_large_pairing(t, is_complex(t->type) ? 600 : 1030); }

const test_case lattice_pairing_cases[] = {
    {"lattice_pairing/by_definition", by_definition, ALL_TYPES, AUTO},
    {"lattice_pairing/walks_as_a_determinant", walks_as_a_determinant, FLOAT64 | COMPLEX128, AUTO},
    {"lattice_pairing/beyond_balance", beyond_balance, FLOAT32 | COMPLEX128, AUTO},
    {"lattice_pairing/refusals", refusals, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_pairing/large_pairing", large_pairing, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_pairing/larger_pairing", larger_pairing, FLOAT64 | COMPLEX64, AUTO},
    {0}};
