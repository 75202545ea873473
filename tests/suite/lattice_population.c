/* A lattice's walkers as a population: branching, packs, memory, threads and interruptions. */
#include <string.h>

#include "lattice/model.h"

static const lattice_plan usual = {2, {11, 10}, {5, 3}, .walkers = 5, .delay = 4};
static const lattice_plan with_pairing = {1, {21}, {8}, .walkers = 5, .delay = 4, .paired = true};

static void check_state(test *t, const model *m) {
  check_occupied(t, m);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 8, 2));
}

static void check_gather(test *t, lattice_plan plan) {
  model *m = random_model(t, plan);
  static const int64_t counts[] = {5, 3, 14, 14, 1, 0};
  for (int64_t k = 0; k < LENGTH(counts); k++) {
    check_walk(t, m, all_hops(t, m), 15, 2);
    int64_t *parents = scratch(t, counts[k], sizeof *parents);
    bool *children = scratch(t, counts[k] * m->modes, sizeof(bool));
    for (int64_t w = 0; w < counts[k]; w++) {
      parents[w] = random_below(t, m->walkers);
      memcpy(children + w * m->modes, configuration(m, parents[w]), (size_t)m->modes);
    }
    OK(t, fdet_lattice_gather(m->lattice, put_list(t, parents, counts[k])));
    m->occupied = children;
    m->walkers = counts[k];
    check_state(t, m);
  }
}
static void gather(test *t) { check_gather(t, usual); }
static void paired_gather(test *t) { check_gather(t, with_pairing); }

/* ---- Packs ---- */

typedef struct pack {
  unsigned char *bytes;
  size_t size;
} pack;

static pack pack_of(test *t, const model *m, const fdet_index *walkers) {
  pack p = {NULL, 0};
  OK(t, fdet_lattice_packed_bytes(m->lattice, walkers ? walkers->count : m->walkers, &p.size));
  p.bytes = scratch(t, 2, p.size);
  OK(t, fdet_lattice_pack(m->lattice, walkers, p.bytes, p.size));
  return p;
}

/* Another lattice with the same parameters, and these walkers. */
static model *sibling(test *t, const model *m, int64_t walkers) {
  lattice_plan plan = m->plan;
  plan.walkers = walkers;
  model *other = new_model(t, plan);
  memcpy(other->orbitals, m->orbitals, sizeof m->orbitals);
  other->jastrow = m->jastrow;
  load_model(t, other, WITH_ORBITALS | WITH_JASTROW);
  return other;
}

/* A walk, and then ratios and logarithms in a row for each walker. */
static matrices outcome(test *t, model *m, uint64_t seed, int64_t steps) {
  t->random = seed;
  const move_list moves = random_moves(t, m, 60, 2);
  wander(t, m, moves, steps);
  const matrices all = zeros(t, m->walkers, 1, moves.count + 1);
  assign(column_range(all, 0, moves.count), read_ratios(t, m, moves));
  const determinant *psi = read_amplitudes(t, m);
  for (int64_t w = 0; w < m->walkers; w++) *at(all, w, 0, moves.count) = psi[w].logabs;
  return all;
}

static void check_restored_run(test *t, lattice_plan plan) {
  model *m = random_model(t, plan), *other = sibling(t, m, 2);
  wander(t, m, all_hops(t, m), 200);
  const pack p = pack_of(t, m, NULL);
  EXPECT(t, p.size == 48 + 5 * (24 + 4) + 4 + 8);
  OK(t, fdet_lattice_unpack(other->lattice, NULL, p.bytes, p.size));
  other->walkers = m->walkers;
  other->occupied = read_occupied(t, m);
  check_occupied(t, other);
  const uint64_t seed = random_bits(t);
  check_equal(t, "a restored run", outcome(t, other, seed, 100), outcome(t, m, seed, 100));
  check_state(t, other);
}
static void restored_runs_repeat(test *t) { check_restored_run(t, usual); }
static void paired_restored_runs_repeat(test *t) { check_restored_run(t, with_pairing); }

static void listed_packs(test *t) {
  model *m = random_model(t, usual), *other = random_model(t, usual);
  const pack first = pack_of(t, m, put_list(t, (const int64_t[]){4}, 1));
  const pack second = pack_of(t, m, put_list(t, (const int64_t[]){1}, 1));
  memcpy(first.bytes + first.size, second.bytes, second.size);
  check_walk(t, other, all_hops(t, other), 15, 2);
  OK(t, fdet_lattice_unpack(other->lattice, put_list(t, (const int64_t[]){0, 3}, 2), first.bytes, 2 * first.size));
  memcpy(configuration(other, 0), configuration(m, 4), (size_t)m->modes);
  memcpy(configuration(other, 3), configuration(m, 1), (size_t)m->modes);
  check_state(t, other);
}

/* The bytes of the format that docs/lattices.md gives: a walker that is sound, one on a node, and one that was refused.
 */
static void packed_format(test *t) {
  static const struct {
    char magic[8];
    uint32_t version;
    uint16_t type, kind;
    int64_t modes, walkers, determinants, delay;
    uint8_t occupied[3][4];
    int32_t info[3];
    uint64_t checksum;
  } bytes = {{'f', 'e', 'r', 'm', 'i', 'd', 'e', 't'},
             1,
             2,
             1,
             3,
             3,
             1,
             1,
             {{1}, {0, 0, 1}, {1}},
             {0, -5, -2},
             0x4cfc38a34079c376U};
  model *m = new_model(t, (lattice_plan){1, {3}, {1}, .walkers = 3, .delay = 1});
  OK(t, fdet_lattice_unpack(m->lattice, NULL, &bytes, sizeof bytes));
  memcpy(configuration(m, 1), (const bool[]){false, false, true}, 3);
  check_occupied(t, m);
  const int32_t *info = read_info(t, m);
  EXPECT(t, info[0] == 0 && info[1] == FDET_INFO_SINGULAR && info[2] == FDET_INFO_REFUSED);
  const pack p = pack_of(t, m, NULL);
  EXPECT(t, p.size == sizeof bytes && memcmp(p.bytes, &bytes, sizeof bytes) == 0);
}

static void wrong_packs(test *t) {
  const model *m = random_model(t, usual);
  const pack same = pack_of(t, m, NULL);
  const pack longer = pack_of(t, new_model(t, (lattice_plan){2, {11, 11}, {5, 3}, .walkers = 1}), NULL);
  const pack swapped = pack_of(t, new_model(t, (lattice_plan){2, {11, 10}, {3, 5}, .walkers = 1}), NULL);
  REFUSED(t, FDET_ERROR_FORMAT, "n = 22", fdet_lattice_unpack(m->lattice, NULL, longer.bytes, longer.size));
  memcpy(same.bytes + same.size, swapped.bytes, swapped.size);
  REFUSED(t, FDET_ERROR_FORMAT, "walker 5 has 3 particles in block 0, and must have 5",
          fdet_lattice_unpack(m->lattice, NULL, same.bytes, same.size + swapped.size));
  REFUSED(t, FDET_ERROR_FORMAT, "truncated", fdet_lattice_unpack(m->lattice, NULL, same.bytes, same.size - 1));
  REFUSED(t, FDET_ERROR_FORMAT, "another kind",
          fdet_packed_describe(same.bytes, same.size, &(fdet_slater_shape){.size = sizeof(fdet_slater_shape)}));
  same.bytes[50] ^= 1;
  REFUSED(t, FDET_ERROR_FORMAT, "checksum", fdet_lattice_unpack(m->lattice, NULL, same.bytes, same.size));
  check_state(t, m);
}

/* ---- Memory ---- */

static void use_everything(test *t, model *m) {
  scope local = scope_begin(t);
  load_model(t, m, WITH_ALL);
  check_walk(t, m, all_hops(t, m), 20, 2);
  check_moves(t, m, random_moves(t, m, m->walkers, 2), scratch(t, m->walkers, sizeof(bool)));
  check_state(t, m);
  check_derivatives(t, m);
  read_info(t, m);
  OK(t, fdet_lattice_gather(m->lattice, &(fdet_index){.count = m->walkers}));
  scope_end(t, local);
}

static void check_warm_calls(test *t, lattice_plan plan) {
  use_fresh_context(t, (fdet_context_options){0});
  model *m = random_model(t, plan);
  use_everything(t, m);
  const int64_t requests = t->pool->requests;
  use_everything(t, m);
  m->walkers = 2;
  use_everything(t, m);
  m->walkers = plan.walkers;
  use_everything(t, m);
  EXPECT(t, t->pool->requests == requests && fdet_context_bytes(t->context) == t->pool->bytes);
}
static void warm_calls(test *t) { check_warm_calls(t, usual); }
static void paired_warm_calls(test *t) { check_warm_calls(t, with_pairing); }

/* A walker holds its tableaus, the factors of its pending pivots, and a few numbers for each mode. */
static void memory_of_a_walker(test *t) {
  size_t bytes[2];
  for (int k = 0; k < 2; k++) {
    scope each = scope_begin(t);
    use_fresh_context(t, (fdet_context_options){0});
    new_model(t, (lattice_plan){2, {192, 192}, {96, 96}, .walkers = 1 + 4 * k, .delay = 8});
    bytes[k] = fdet_context_bytes(t->context);
    scope_end(t, each);
  }
  CHECK(t, (bytes[1] - bytes[0]) / 4 <= 2 * 96 * 96 * 8 + 384 * (8 * 8 + 64), "%zu bytes", (bytes[1] - bytes[0]) / 4);
}

/* Each allocation of a creation, and of a load that grows, fails in turn. */
static void failed_allocations(test *t) {
  for (int64_t request = 1, failures = 1; failures; request++) {
    scope each = scope_begin(t);
    use_fresh_context(t, (fdet_context_options){0});
    model *m = new_model(t, usual), *other = new_model(t, usual);
    draw_orbitals(t, other);
    draw_jastrow(t, other, 1);
    draw_configurations(t, other, 9);
    const fdet_occupations *occupied = put_occupations(t, other->occupied, 9, m->modes);
    const fdet_batch *orbitals = put_orbitals(t, other), *jastrow = put_as(t, FDET_FLOAT64, other->jastrow, ANY_LAYOUT);
    fdet_lattice *lattice = NULL;
    t->pool->failing_request = t->pool->requests + request;
    const fdet_status created =
        fdet_lattice_create(t->context, t->type, 2, usual.modes, usual.particles, 3, NULL, &lattice);
    EXPECT(t, created == (lattice ? FDET_OK : FDET_ERROR_MEMORY));
    fdet_lattice_destroy(lattice);
    t->pool->failing_request = t->pool->requests + request;
    const fdet_status loaded = fdet_lattice_load(m->lattice, occupied, orbitals, jastrow);
    t->pool->failing_request = 0;
    EXPECT(t, loaded == FDET_OK || loaded == FDET_ERROR_MEMORY);
    other->lattice = m->lattice;
    check_state(t, loaded == FDET_OK ? other : m);
    failures = created != FDET_OK || loaded != FDET_OK;
    EXPECT(t, failures || request > 1);
    scope_end(t, each);
  }
}

/* ---- Threads ---- */

static model *unchecked_model(test *t, lattice_plan plan) {
  model *m = new_model(t, plan);
  draw_orbitals(t, m);
  draw_jastrow(t, m, 0.5);
  draw_configurations(t, m, plan.walkers);
  load_model(t, m, WITH_ALL);
  return m;
}

/* Threads share out many walkers, and work together on one large tableau. */
static void bits_whatever_the_threads(test *t) {
  static const lattice_plan plans[] = {{2, {20, 20}, {9, 10}, .walkers = 45}, {1, {530}, {260}, .walkers = 1}};
  for (int64_t k = 0; k < (t->light ? 1 : LENGTH(plans)); k++) {
    scope each = scope_begin(t);
    const uint64_t seed = random_bits(t);
    matrices results[2];
    for (int run = 0; run < 2; run++) {
      use_fresh_context(t, (fdet_context_options){.threads = 1 + 2 * run});
      t->random = seed;
      results[run] = outcome(t, unchecked_model(t, plans[k]), seed, 300);
    }
    check_equal(t, "results on three threads", results[1], results[0]);
    scope_end(t, each);
  }
}

/* A tableau that is flushed in parts, against the ratios of a fresh one, and against brute force for one hop. */
static void large_tableaus(test *t) {
  skip_if_light(t);
  model *m = unchecked_model(t, (lattice_plan){1, {540}, {270}, .walkers = 1});
  EXPECT(t, wander(t, m, all_hops(t, m), 2000)[0] > 100);
  const move_list moves = random_moves(t, m, 200, 1);
  const matrices walked = read_ratios(t, m, moves);
  load_model(t, m, WITH_OCCUPIED);
  const long double allowed = default_tolerance(t) * largest_entry(walked);
  check_close(t, "ratios", walked, read_ratios(t, m, moves), allowed);
  int64_t i = 0;
  while (*at(walked, 0, 0, i) == 0 || moves.of[i].ends[0][0] < 0) i++;
  EXPECT(t, modulus(*at(walked, 0, 0, i) - true_ratio(t, m, m->occupied, &moves.of[i])) <= allowed);
}

/* ---- Interruptions ---- */

static int count_down(void *questions) { return --*(int64_t *)questions == 0; }

/* Every walker has walked wholly or not at all, and `accepted` tells which. */
static void interrupted_walks(test *t) {
  int64_t *questions = scratch(t, 1, sizeof *questions);
  use_fresh_context(t, (fdet_context_options){.threads = 1, .interrupted = count_down, .observer = questions});
  const int64_t walkers = 12, steps = 20000;
  model *m = random_model(t, (lattice_plan){1, {12}, {5}, .walkers = walkers}), *whole = sibling(t, m, walkers);
  memcpy(whole->occupied, m->occupied, (size_t)(walkers * m->modes));
  load_model(t, whole, WITH_OCCUPIED);
  const move_list hops = all_hops(t, m);
  int64_t *picks = scratch(t, steps, sizeof *picks);
  for (int64_t s = 0; s < steps; s++) picks[s] = random_below(t, hops.count);
  const fdet_index *choices = put_list(t, picks, steps);
  const fdet_batch *tests = put_as(t, FDET_FLOAT64, repeated(filled(t, 1, 1, steps, -2), walkers), ROW_MAJOR);
  int32_t *all = put_array(t, NULL, walkers, sizeof *all), *some = put_array(t, NULL, walkers, sizeof *some);
  OK(t, fdet_lattice_walk(whole->lattice, put_moves(t, hops), choices, tests, 2, all, NULL));
  *questions = 3;
  REFUSED(t, FDET_ERROR_INTERRUPTED, "interrupted",
          fdet_lattice_walk(m->lattice, put_moves(t, hops), choices, tests, 2, some, NULL));
  const bool *ends = read_occupied(t, whole);
  EXPECT(t, some[0] > 0 && some[walkers - 1] == 0);
  for (int64_t w = 0; w < walkers; w++) {
    EXPECT(t, some[w] == 0 || some[w] == all[w]);
    if (some[w]) memcpy(configuration(m, w), ends + w * m->modes, (size_t)m->modes);
  }
  check_state(t, m);
}

/* A load that is stopped in the middle of its orbitals has changed nothing. */
static void interrupted_loads(test *t) {
  skip_if_light(t);
  int64_t *questions = scratch(t, 1, sizeof *questions);
  use_fresh_context(t, (fdet_context_options){.threads = 1, .interrupted = count_down, .observer = questions});
  model *m = unchecked_model(t, (lattice_plan){1, {450}, {200}, .walkers = 1});
  const move_list moves = random_moves(t, m, 20, 1);
  const matrices before = read_ratios(t, m, moves);
  draw_orbitals(t, m);
  *questions = 4;
  REFUSED(t, FDET_ERROR_INTERRUPTED, "interrupted", fdet_lattice_load(m->lattice, NULL, put_orbitals(t, m), NULL));
  load_model(t, m, WITH_OCCUPIED);
  check_equal(t, "ratios", read_ratios(t, m, moves), before);
}

const test_case lattice_population_cases[] = {
    {"lattice_population/gather", gather, ALL_TYPES, AUTO},
    {"lattice_population/restored_runs_repeat", restored_runs_repeat, ALL_TYPES, AUTO},
    {"lattice_population/paired_gather", paired_gather, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_population/paired_restored_runs_repeat", paired_restored_runs_repeat, FLOAT32 | COMPLEX128, AUTO},
    {"lattice_population/paired_warm_calls", paired_warm_calls, FLOAT64, AUTO},
    {"lattice_population/listed_packs", listed_packs, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_population/packed_format", packed_format, FLOAT64, AUTO},
    {"lattice_population/wrong_packs", wrong_packs, FLOAT64, AUTO},
    {"lattice_population/warm_calls", warm_calls, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_population/memory_of_a_walker", memory_of_a_walker, FLOAT64, AUTO},
    {"lattice_population/failed_allocations", failed_allocations, FLOAT64, AUTO},
    {"lattice_population/bits_whatever_the_threads", bits_whatever_the_threads, FLOAT64 | COMPLEX64, CPU_ONLY},
    {"lattice_population/large_tableaus", large_tableaus, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_population/interrupted_walks", interrupted_walks, FLOAT64, CPU_ONLY},
    {"lattice_population/interrupted_loads", interrupted_loads, FLOAT64, CPU_ONLY},
    {0}};
