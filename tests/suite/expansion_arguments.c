/* Sums of determinants: bad arguments, memory, and threads. */
#include <string.h>

#include "../harness/device.h"
#include "expansion/model.h"

static const recipe small = {2, 12, {{3, 6, 7, 3}, {2, 5, 4, 2}}};

/* Three terms of two species, for a case to spoil. */
typedef struct written_sum {
  int32_t up[4], down[2], determinants[6];
  double coefficients[3];
  fdet_species species[2];
  fdet_expansion_sum sum;
} written_sum;

static written_sum *write_sum(test *t) {
  written_sum *s = scratch(t, 1, sizeof *s);
  *s = (written_sum){.up = {0, 1, 2, 0}, .down = {0, 1}, .determinants = {0, 0, 1, 1, 1, 0}, .coefficients = {1, 2, 3}};
  s->species[0] = (fdet_species){3, 2, {s->up, 32, 0, 2, 2, 0}};
  s->species[1] = (fdet_species){2, 2, {s->down, 32, 0, 1, 1, 0}};
  s->sum = (fdet_expansion_sum){s->species, 2, 3, {s->determinants, 32, 0, 2, 2, 0}, s->coefficients};
  return s;
}

static fdet_status create(test *t, const written_sum *s) {
  fdet_expansion *state = (fdet_expansion *)s;
  const fdet_status status = fdet_expansion_create(t->context, t->type, &s->sum, 1, NULL, &state);
  EXPECT(t, (status == FDET_OK) == (state != NULL));
  fdet_expansion_destroy(state);
  return status;
}

#define SPOILED(change, status, cause)                                                                                 \
  do {                                                                                                                 \
    written_sum *s = write_sum(t);                                                                                     \
    s->change;                                                                                                         \
    REFUSED(t, status, cause, create(t, s));                                                                           \
  } while (0)

static void bad_sums(test *t) {
  OK(t, create(t, write_sum(t)));
  const size_t held = fdet_context_bytes(t->context);
  SPOILED(up[3] = 3, FDET_ERROR_ARGUMENT, "species 0, determinant 1: entry 1 is orbital 3, out of range for 3");
  SPOILED(down[0] = -1, FDET_ERROR_ARGUMENT, "species 1, determinant 0: entry 0 is orbital -1");
  SPOILED(up[3] = 2, FDET_ERROR_ARGUMENT, "species 0, determinant 1: entry 1 names orbital 2 a second time");
  SPOILED(determinants[5] = 2, FDET_ERROR_ARGUMENT, "term 2 has determinant 2 of species 1, out of range for 2");
  SPOILED(coefficients[1] = NAN, FDET_ERROR_ARGUMENT, "the coefficient of term 1 is not finite");
  SPOILED(species[0].orbitals = 1, FDET_ERROR_ARGUMENT, "species 0 has 2 particles, and only 1 orbitals");
  SPOILED(species[1].determinants = 0, FDET_ERROR_ARGUMENT, "`species[1].determinants` is 0");
  SPOILED(species[1].occupations.data = NULL, FDET_ERROR_ARGUMENT, "`species[1].occupations` is NULL");
  SPOILED(species[1].occupations.bits = 16, FDET_ERROR_ARGUMENT, "`species[1].occupations` has 16 bits");
  SPOILED(species[0].occupations.count = -1, FDET_ERROR_ARGUMENT, "`species[0].occupations.count` is negative");
  SPOILED(sum.determinants.count = 1, FDET_ERROR_ARGUMENT, "one for each of the 2 species");
  SPOILED(sum.determinants.base = 2, FDET_ERROR_ARGUMENT, "`determinants` has base 2");
  SPOILED(sum.determinants.stride = INT64_MIN, FDET_ERROR_ARGUMENT, "overflows");
  SPOILED(sum.coefficients = NULL, FDET_ERROR_ARGUMENT, "`coefficients` is NULL");
  SPOILED(sum.species = NULL, FDET_ERROR_ARGUMENT, "`species` is NULL");
  SPOILED(sum.terms = 0, FDET_ERROR_ARGUMENT, "`terms` is 0");
  SPOILED(sum.species_count = 0, FDET_ERROR_ARGUMENT, "`species_count` is 0");
  SPOILED(sum.terms = FDET_MAX_TERMS + 1, FDET_ERROR_LIMIT, "`terms`");
  SPOILED(sum.species_count = FDET_MAX_SPECIES + 1, FDET_ERROR_LIMIT, "`species_count`");
  SPOILED(species[0].determinants = FDET_MAX_DETERMINANTS + 1, FDET_ERROR_LIMIT, "`species[0].determinants`");
  SPOILED(species[0].orbitals = FDET_MAX_ORBITALS, FDET_ERROR_LIMIT, "`species[0].orbitals`");
  EXPECT(t, fdet_context_bytes(t->context) == held);
}

/* A refused call changes nothing, and leaves the proposal live. */
static void bad_calls(test *t) {
  sum_model *m = new_sum(t, small, 2);
  fdet_expansion *e = m->state;
  const matrices values = normal_matrices(t, 2, 1, 6);
  const fdet_batch *given = put(t, values, ROW_MAJOR), *ratios = output(t, 2, 1, 1, ROW_MAJOR);
  const fdet_index row = fdet_row(2);
  REFUSED(t, FDET_ERROR_STATE, "no live proposal", fdet_expansion_accept(e, NULL, NULL, 0));
  OK(t, fdet_expansion_propose(e, 0, &row, given, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`species` is 2", fdet_expansion_propose(e, 2, &row, given, ratios));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`species` is -1", fdet_expansion_load(e, -1, given, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`row` is out of range", fdet_expansion_propose(e, 1, &row, given, ratios));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`values`", fdet_expansion_propose(e, 0, &row, ratios, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`ratios`", fdet_expansion_ratios(e, 0, &row, given, NULL, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`ratios`", fdet_expansion_row_ratios(e, 0, given, ratios));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`orbitals`", fdet_expansion_load(e, 0, given, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`out`", fdet_expansion_log_derivatives(e, ratios));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`out`", fdet_expansion_inverse_row(e, 0, &row, ratios));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`flags`", fdet_expansion_accept(e, NULL, NULL, FDET_TRANSPOSE));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`info` is NULL", fdet_expansion_info(e, NULL));
  REFUSED(t, FDET_ERROR_ARGUMENT, "`expansion` is NULL", fdet_expansion_slogpsi(NULL, NULL, NULL));
  OK(t, fdet_expansion_accept(e, NULL, NULL, 0));
  assign(row_range(m->orbitals[0], 2, 1), values);
  OK(t, fdet_expansion_propose(e, 0, &row, given, NULL));
  load_sum(m);
  REFUSED(t, FDET_ERROR_STATE, "no live proposal", fdet_expansion_accept(e, NULL, NULL, 0));
  check_sum(m);
}

/* The CPU refuses the list. A GPU meets it later: the entry's results are NaN, and a walker made from it is broken. */
static void walker_out_of_range(test *t) {
  sum_model *m = new_sum(t, small, 2);
  const fdet_index *list = put_list(t, (const int64_t[]){1, 2}, 2), row = fdet_row(0);
  const fdet_batch *values = put(t, normal_matrices(t, 2, 1, 6), ROW_MAJOR), *ratios = output(t, 2, 1, 1, ROW_MAJOR);
  const fdet_status status = fdet_expansion_ratios(m->state, 0, &row, values, ratios, list);
  REFUSED(t, FDET_ERROR_ARGUMENT, "out of range", t->device->is_cpu ? status : fdet_synchronize(t->context));
  if (t->device->is_cpu) return;
  check_all_nan(t, "the ratio", slice(get(t, ratios), 1));
  OK(t, fdet_expansion_gather(m->state, list));
  REFUSED(t, FDET_ERROR_ARGUMENT, "out of range", fdet_synchronize(t->context));
  const int32_t *info = sum_info(m);
  EXPECT(t, info[0] == 0 && info[1] == FDET_INFO_NOT_FINITE);
}

/* With room for one walker at a time. */
static void small_workspace(test *t) {
  use_fresh_context(t, (fdet_context_options){.workspace_limit = 1});
  sum_model *m = new_sum(t, small, 3);
  random_sum_moves(m, 4);
  check_sum(m);
}

static void each_allocation_fails(test *t) {
  const fdet_expansion_sum sum = describe_sum(draw_sum(t, (recipe){2, 90, {{4, 12, 90, 3}, {2, 5, 4, 2}}}, 0));
  use_fresh_context(t, (fdet_context_options){0});
  fdet_expansion *state = NULL;
  int64_t failures = 0;
  while (!state) {
    t->pool->failing_request = t->pool->requests + ++failures;
    const fdet_status status = fdet_expansion_create(t->context, t->type, &sum, 2, NULL, &state);
    if (status != FDET_OK) REFUSED(t, FDET_ERROR_MEMORY, "cannot allocate", status);
    if (status != FDET_OK && status != FDET_ERROR_MEMORY) break;
  }
  t->pool->failing_request = 0;
  fdet_expansion_destroy(state);
  EXPECT(t, failures > 20);
}

static void warm_calls_allocate_nothing(test *t) {
  use_fresh_context(t, (fdet_context_options){0});
  sum_model *m = new_sum(t, small, 3);
  check_sum(m);
  const int64_t requests = t->pool->requests;
  fill(column_range(m->orbitals[0], m->occupations[0][0], 1), 0);
  load_sum(m);
  random_sum_moves(m, 4);
  check_sum(m);
  EXPECT(t, t->pool->requests == requests);
}

/* A walker holds a few tables, and two numbers for each determinant. */
static void memory_of_a_walker(test *t) {
  skip_if_light(t);
  enum { N = 16, M = 40, U = 2000 };
  sum_model *m = draw_sum(t, (recipe){1, U, {{N, M, U, 3}}}, 0), larger = *m;
  const size_t start = fdet_context_bytes(t->context);
  start_sum(m, (fdet_expansion_options){.capacity = 200});
  const size_t first = fdet_context_bytes(t->context);
  start_sum(&larger, (fdet_expansion_options){.capacity = 300});
  const size_t each = (fdet_context_bytes(t->context) - first - (first - start)) / 100;
  CHECK(t, each <= (4 * N * M + 2 * U) * sizeof(double), "a walker takes %zu bytes", each);
}

/* Walkers share vectors and threads in other ways, and get the same bits. */
static void threads_change_nothing(test *t) {
  const sum_model *drawn = draw_sum(t, (recipe){2, 900, {{6, 14, 300, 4}, {2, 5, 4, 2}}}, 21);
  const matrices values = normal_matrices(t, 21, 6, 14);
  matrices found[2];
  for (int32_t k = 0; k < 2; k++) {
    use_fresh_context(t, (fdet_context_options){.threads = 1 + 3 * k});
    sum_model m = *drawn;
    start_sum(&m, (fdet_expansion_options){0});
    const fdet_batch *ratios = output(t, 21, 1, 6, ROW_MAJOR);
    for (int64_t i = 0; i < 6; i++) {
      const fdet_index row = fdet_row(i);
      const fdet_batch ratio =
          fdet_row_major(t->type, (char *)ratios->data + 21 * i * element_bytes(t->type), 21, 1, 1);
      OK(t, fdet_expansion_update(m.state, 0, &row, put(t, row_range(values, i, 1), ROW_MAJOR), &ratio, NULL, NULL, 0));
    }
    found[k] = get(t, ratios);
  }
  check_equal(t, "ratios", found[1], found[0]);
}

static int stop_at_last(void *questions) { return --*(int *)questions == 0; }

/* The call stops with some walkers settled, and the next one finishes the rest. */
static void interruption(test *t) {
  skip_if_light(t);
  enum { WALKERS = 600 };
  int *questions = scratch(t, 1, sizeof *questions);
  use_fresh_context(t, (fdet_context_options){.threads = 1, .interrupted = stop_at_last, .observer = questions});
  sum_model *m = draw_sum(t, (recipe){1, 3000, {{3, 30, 3000, 3}}}, WALKERS), other = *m;
  start_sum(m, (fdet_expansion_options){0});
  start_sum(&other, (fdet_expansion_options){0});
  const fdet_batch *found = output(t, WALKERS, 1, 30, ROW_MAJOR), *wanted = output(t, WALKERS, 1, 30, ROW_MAJOR);
  const fdet_index row = fdet_row(1);
  *questions = 2;
  REFUSED(t, FDET_ERROR_INTERRUPTED, "interrupted", fdet_expansion_inverse_row(m->state, 0, &row, found));
  OK(t, fdet_expansion_inverse_row(m->state, 0, &row, found));
  OK(t, fdet_expansion_inverse_row(other.state, 0, &row, wanted));
  check_equal(t, "the rows", get(t, found), get(t, wanted));
}

const test_case expansion_arguments_cases[] = {
    {"expansion/bad_sums", bad_sums, FLOAT64, AUTO},
    {"expansion/bad_calls", bad_calls, FLOAT64, AUTO},
    {"expansion/walker_out_of_range", walker_out_of_range, FLOAT64, AUTO},
    {"expansion/small_workspace", small_workspace, COMPLEX128 | FLOAT64, AUTO},
    {"expansion/each_allocation_fails", each_allocation_fails, FLOAT64, AUTO},
    {"expansion/warm_calls_allocate_nothing", warm_calls_allocate_nothing, FLOAT64, AUTO},
    {"expansion/memory_of_a_walker", memory_of_a_walker, FLOAT64, AUTO},
    {"expansion/interruption", interruption, FLOAT64, CPU_ONLY},
    {"expansion/threads_change_nothing", threads_change_nothing, FLOAT64 | COMPLEX64, CPU_ONLY},
    {0}};
