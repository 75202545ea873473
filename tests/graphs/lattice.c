/* A lattice's calls in a graph, which reads its arrays and the lattice's parameters anew at each launch. */
#include <string.h>

#include "../suite/lattice/model.h"
#include "capture.h"

enum { WALKERS = 3, STEPS = 40 };

/* Two lattices get the same inputs, and have outputs of their own. */
typedef struct inputs {
  const fdet_moves *hops, *exchanges, *proposals;
  fdet_index choices;
  const fdet_batch *thresholds;
} inputs;

typedef struct runner {
  model *m;
  const fdet_batch *ratios;
  fdet_batch derivatives[2];
  int32_t *accepted;
  double *logarithms;
} runner;

static runner new_runner(test *t, model *m) {
  runner r = {.m = m,
              .ratios = output(t, WALKERS, 1, STEPS, ROW_MAJOR),
              .accepted = put_array(t, NULL, WALKERS, sizeof(int32_t)),
              .logarithms = put_array(t, NULL, WALKERS, sizeof(double))};
  for (int b = 0; b < m->plan.blocks; b++)
    r.derivatives[b] = *output(t, WALKERS, m->plan.modes[b], m->orbitals[b].columns, ROW_MAJOR);
  return r;
}

/* It ends with a pivot pending, which a lattice allows. */
static void run(test *t, const runner *r, const inputs *in) {
  fdet_lattice *lattice = r->m->lattice;
  OK(t, fdet_lattice_walk(lattice, in->hops, &in->choices, in->thresholds, 2, r->accepted, NULL));
  OK(t, fdet_lattice_walk(lattice, in->exchanges, &in->choices, in->thresholds, 2, NULL, NULL));
  OK(t, fdet_lattice_propose(lattice, in->proposals, NULL));
  OK(t, fdet_lattice_accept(lattice, NULL, NULL));
  OK(t, fdet_lattice_ratios(lattice, in->exchanges, r->ratios));
  OK(t, fdet_lattice_log_derivatives(lattice, r->derivatives));
  OK(t, fdet_lattice_slogpsi(lattice, NULL, r->logarithms));
}

static void draw_steps(test *t, const inputs *in) {
  int32_t choices[WALKERS * STEPS];
  const matrices thresholds = zeros(t, WALKERS, 1, STEPS);
  for (int k = 0; k < WALKERS * STEPS; k++) {
    choices[k] = (int32_t)random_below(t, STEPS);
    thresholds.values[k] = log(random_between(t, 1e-3, 1));
  }
  OK(t, fdet_copy(t->context, (void *)in->choices.data, choices, sizeof choices));
  OK(t, fdet_convert(t->context, 'N', put_as(t, FDET_FLOAT64, thresholds, ROW_MAJOR), in->thresholds));
  OK(t, fdet_synchronize(t->context));
}

static inputs new_inputs(test *t, const model *m) {
  inputs in = {put_moves(t, random_moves(t, m, STEPS, 1)), put_moves(t, random_moves(t, m, STEPS, 2)),
               put_moves(t, random_moves(t, m, WALKERS, 1)),
               fdet_list(put_array(t, NULL, (int64_t)WALKERS * STEPS, sizeof(int32_t)), 32, STEPS),
               put_as(t, FDET_FLOAT64, zeros(t, WALKERS, 1, STEPS), ROW_MAJOR)};
  in.choices.stride = STEPS;
  draw_steps(t, &in);
  return in;
}

static void check_alike(test *t, const runner *captured, const runner *direct) {
  check_integers(t, "accepted", captured->accepted, get_array(t, direct->accepted), WALKERS);
  check_equal(t, "ratios", get(t, captured->ratios), get(t, direct->ratios));
  for (int b = 0; b < direct->m->plan.blocks; b++)
    check_equal(t, "derivatives", get(t, &captured->derivatives[b]), get(t, &direct->derivatives[b]));
  const double *got = get_array(t, captured->logarithms), *wanted = get_array(t, direct->logarithms);
  for (int w = 0; w < WALKERS; w++) EXPECT(t, got[w] == wanted[w]);
  model *m = captured->m;
  memcpy(m->occupied, read_occupied(t, direct->m), (size_t)(WALKERS * m->modes));
  check_occupied(t, m);
  check_amplitudes(t, m);
}

/* The graph is captured before there is a Jastrow matrix, and meets one at its second launch. */
static void check_calls(test *t, lattice_plan plan) {
  use_new_stream(t);
  model *m = new_model(t, plan), *other = new_model(t, plan);
  draw_orbitals(t, m);
  draw_configurations(t, m, WALKERS);
  fdet_lattice *const second = other->lattice;
  *other = *m;
  other->lattice = second;
  const runner captured = new_runner(t, m), direct = new_runner(t, other);
  const inputs in = new_inputs(t, m);
  const fdet_occupations *start = put_occupations(t, m->occupied, WALKERS, m->modes);
  const fdet_batch *orbitals = put_orbitals(t, m);
  run(t, &captured, &in);

  const int64_t requests = t->pool->requests;
  begin_capture(t);
  OK(t, fdet_lattice_load(m->lattice, start, orbitals, NULL));
  void *restart = end_capture(t);
  begin_capture(t);
  run(t, &captured, &in);
  void *graph = end_capture(t);
  EXPECT(t, t->pool->requests == requests);

  launch_graph(t, restart);
  OK(t, fdet_lattice_load(second, start, orbitals, NULL));
  for (int launch = 0; launch < 3; launch++) {
    if (launch == 1) {
      draw_jastrow(t, m, 1);
      load_model(t, m, WITH_JASTROW);
      load_model(t, other, WITH_JASTROW);
    }
    draw_steps(t, &in);
    launch_graph(t, graph);
    run(t, &direct, &in);
    check_alike(t, &captured, &direct);
  }
}
static void lattice_calls(test *t) {
  check_calls(t, (lattice_plan){2, {13, 10}, {6, 4}, .walkers = WALKERS, .delay = 3});
}
static void paired_lattice_calls(test *t) {
  check_calls(t, (lattice_plan){1, {19}, {8}, .walkers = WALKERS, .delay = 3, .paired = true});
}

/* Choices that go wrong after the capture are met at the launch. */
static void lattice_faults(test *t) {
  use_new_stream(t);
  model *m = random_model(t, (lattice_plan){1, {12}, {5}, .walkers = WALKERS});
  const inputs in = new_inputs(t, m);
  int32_t *accepted = put_array(t, NULL, WALKERS, sizeof *accepted);
  begin_capture(t);
  OK(t, fdet_lattice_walk(m->lattice, in.hops, &in.choices, in.thresholds, 2, accepted, NULL));
  void *graph = end_capture(t);
  const int32_t wrong = STEPS;
  OK(t, fdet_copy(t->context, (int32_t *)in.choices.data + STEPS + 7, &wrong, sizeof wrong));
  launch_graph(t, graph);
  REFUSED(t, FDET_ERROR_ARGUMENT, "at walker 1, step 7", fdet_synchronize(t->context));
  check_integers(t, "accepted", accepted, (const int32_t[]){-1, -1, -1}, WALKERS);
  check_occupied(t, m);
}

const test_case lattice_graphs_cases[] = {
    {"graphs/lattice_calls", lattice_calls, ALL_TYPES, AUTO},
    {"graphs/paired_lattice_calls", paired_lattice_calls, FLOAT64 | COMPLEX64, AUTO},
    {"graphs/lattice_faults", lattice_faults, FLOAT64, AUTO},
    {0}};
