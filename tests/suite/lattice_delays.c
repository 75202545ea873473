/* Walks of single hops that are long enough to fill any delay, with Jastrow matrices of every density. */
#include "lattice/model.h"

/* Each mode is coupled to so many others, but the first to all. */
static void band_jastrow(test *t, model *m, int64_t others) {
  for (int64_t i = 0; i < m->modes; i++)
    for (int64_t j = 0; j <= i; j++) {
      const int64_t apart = lesser(i - j, m->modes - i + j);
      const bool coupled = apart <= others / 2 || (j == 0 && i % 2 == 0);
      *at(m->jastrow, 0, i, j) = *at(m->jastrow, 0, j, i) = coupled ? (float)(0.1 * random_normal(t)) : 0;
    }
  load_model(t, m, WITH_JASTROW);
}

/* A small power takes nearly every hop that applies. A commit leaves a pivot pending for the second walk. */
static void check_delay(test *t, lattice_plan plan, int64_t others, int64_t steps) {
  scope local = scope_begin(t);
  model *m = random_model(t, plan);
  band_jastrow(t, m, others);
  const move_list hops = all_hops(t, m);
  EXPECT(t, check_walk(t, m, hops, steps, 0.25) > steps / 8);
  check_amplitudes(t, m);
  check_moves(t, m, random_moves(t, m, m->walkers, 1), NULL);
  check_walk(t, m, hops, steps / 3, 2);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 10, 2));
  scope_end(t, local);
}

static void every_delay(test *t) {
  static const int64_t delays[] = {33, 7, 9, 17, 1, 2, 8, 16, 32};
  for (int64_t k = 0; k < (t->light ? 4 : LENGTH(delays)); k++)
    check_delay(t, (lattice_plan){2, {27, 18}, {13, 5}, .walkers = 2, .delay = delays[k]}, 16 - 2 * (k % 3),
                t->light ? 100 : 200);
}

/* The particles that have left their places outnumber the lanes of a sub-group, and then the longest delay. */
static void deep_delays(test *t) {
  skip_if_light(t);
  check_delay(t, (lattice_plan){1, {170}, {83}, .walkers = 1, .delay = 37}, 2, 330);
  check_delay(t, (lattice_plan){2, {66, 9}, {25, 4}, .walkers = 2, .delay = 1}, 0, 100);
  model *m = random_model(t, (lattice_plan){1, {400}, {197}, .walkers = 1, .delay = 64});
  EXPECT(t, wander(t, m, all_hops(t, m), 1200)[0] > 128);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 3, 1));
}

static void paired_delays(test *t) {
  static const int64_t delays[] = {5, 32, 1, 2, 17};
  for (int64_t k = 0; k < (t->light ? 2 : LENGTH(delays)); k++)
    check_delay(t, (lattice_plan){1, {37}, {14}, .walkers = 2, .delay = delays[k], .paired = true}, 16 - 2 * (k % 3),
                100);
  if (t->light) return;
  model *m = random_model(t, (lattice_plan){1, {170}, {84}, .walkers = 1, .paired = true});
  EXPECT(t, wander(t, m, all_hops(t, m), 1200)[0] > 128);
  check_amplitudes(t, m);
  check_ratios(t, m, random_moves(t, m, 6, 1));
}

const test_case lattice_delays_cases[] = {{"lattice_delays/every_delay", every_delay, ALL_TYPES, AUTO},
                                          {"lattice_delays/deep_delays", deep_delays, FLOAT64 | COMPLEX128, AUTO},
                                          {"lattice_delays/paired_delays", paired_delays, FLOAT64 | COMPLEX64, AUTO},
                                          {0}};
