/* What a lattice refuses. Each refusal names its cause, and loses nothing. */
#include <string.h>

#include "lattice/model.h"

#define BAD(t, cause, call) REFUSED(t, FDET_ERROR_ARGUMENT, cause, call)

static fdet_status create(test *t, int64_t blocks, const int64_t *modes, const int64_t *particles, int64_t walkers,
                          fdet_lattice_options options) {
  fdet_lattice *lattice = (fdet_lattice *)t;
  if (!options.size) options.size = sizeof options;
  const fdet_status status =
      fdet_lattice_create(t->context, t->type, blocks, modes, particles, walkers, &options, &lattice);
  EXPECT(t, (status == FDET_OK) == (lattice != NULL));
  fdet_lattice_destroy(lattice);
  return status;
}

static void creation(test *t) {
  const fdet_lattice_options none = {0};
  const int64_t four[] = {4, 4}, two[] = {2, 2};
  BAD(t, "`blocks` is 0", create(t, 0, four, two, 1, none));
  REFUSED(t, FDET_ERROR_LIMIT, "`blocks`", create(t, FDET_MAX_BLOCKS + 1, four, two, 1, none));
  BAD(t, "`modes` is NULL", create(t, 2, NULL, two, 1, none));
  BAD(t, "`particles` is NULL", create(t, 2, four, NULL, 1, none));
  BAD(t, "negative", create(t, 2, (const int64_t[]){4, -1}, two, 1, none));
  BAD(t, "block 0 cannot hold 4 particles in its 2 modes", create(t, 2, two, four, 1, none));
  BAD(t, "block 1 cannot hold -1", create(t, 2, four, (const int64_t[]){1, -1}, 1, none));
  REFUSED(t, FDET_ERROR_LIMIT, "16384", create(t, 2, (const int64_t[]){FDET_MAX_MODES - 3, 4}, two, 1, none));
  REFUSED(t, FDET_ERROR_LIMIT, "`modes`", create(t, 2, (const int64_t[]){4, INT64_MAX}, two, 1, none));
  BAD(t, "`walkers` is negative", create(t, 2, four, two, -1, none));
  REFUSED(t, FDET_ERROR_LIMIT, "`walkers`", create(t, 2, four, two, INT64_MAX, none));
  BAD(t, "options.delay", create(t, 2, four, two, 1, (fdet_lattice_options){.delay = -1}));
  BAD(t, "options.capacity", create(t, 2, four, two, 1, (fdet_lattice_options){.capacity = -1}));
  BAD(t, "options.tolerance", create(t, 2, four, two, 1, (fdet_lattice_options){.tolerance = NAN}));
  BAD(t, "size", create(t, 2, four, two, 1, (fdet_lattice_options){.size = 8}));
  BAD(t, "`lattice` is NULL", fdet_lattice_create(t->context, t->type, 2, four, two, 1, NULL, NULL));
  BAD(t, "`lattice` is NULL", fdet_lattice_load(NULL, NULL, NULL, NULL));
  BAD(t, "`lattice` is NULL", fdet_lattice_check(NULL));
}

/* The last mode of the largest lattice works, with a tableau of one column. */
static void most_modes(test *t) {
  const int64_t modes = FDET_MAX_MODES;
  fdet_lattice *lattice = NULL;
  OK(t, fdet_lattice_create(t->context, t->type, 1, &modes, &(int64_t){1}, 1, NULL, &lattice));
  const matrices orbital = zeros(t, 1, modes, 1);
  for (int64_t i = 0; i < modes; i++) orbital.values[i] = i + 1;
  const move_list moves = new_moves(t, 1, 1);
  moves.of[0].ends[0][0] = 0;
  moves.of[0].ends[0][1] = modes - 1;
  const fdet_batch *ratio = output(t, 1, 1, 1, ROW_MAJOR);
  EXPECT(t, fdet_lattice_load(lattice, NULL, put(t, orbital, ANY_LAYOUT), NULL) == FDET_OK);
  EXPECT(t, fdet_lattice_ratios(lattice, put_moves(t, moves), ratio) == FDET_OK);
  fdet_lattice_destroy(lattice);
  check_close(t, "the ratio", get(t, ratio), filled(t, 1, 1, 1, modes), (long double)modes * tolerance(t, 1));
}

static model *small_model(test *t) {
  model *m = random_model(t, (lattice_plan){2, {5, 4}, {2, 2}, .walkers = 3, .delay = 3});
  check_walk(t, m, all_hops(t, m), 12, 2);
  return m;
}

static void check_unharmed(test *t, const model *m) {
  check_occupied(t, m);
  check_amplitudes(t, m);
  check_ratios(t, m, all_hops(t, m));
}

/* `call` must be refused once a field of `copy`, which starts as `*original`, has this value. */
#define SPOILT(cause, copy, original, field, value, call)                                                              \
  do {                                                                                                                 \
    (copy) = *(original);                                                                                              \
    (copy).field = value;                                                                                              \
    BAD(t, cause, call);                                                                                               \
  } while (0)

static void descriptors_of_contents(test *t) {
  model *m = small_model(t);
  fdet_lattice *l = m->lattice;
  const fdet_occupations good = fdet_occupation_list(put_array(t, NULL, 27, 2), 16, 3, 9);
  fdet_occupations x;
  SPOILT("has 8 modes, and must have 9", x, &good, modes, 8, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("negative", x, &good, count, -1, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("12 bits", x, &good, bits, 12, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("16 bits", x, &good, encoding, FDET_REAL, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("unknown encoding", x, &good, encoding, 3, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("is NULL", x, &good, data, NULL, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("not aligned", x, &good, data, (char *)good.data + 1, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("overflows", x, &good, stride, INT64_MIN, fdet_lattice_load(l, &x, NULL, NULL));
  SPOILT("count is 2, and must be 3", x, &good, count, 2, fdet_lattice_occupied(l, &x));
  SPOILT("overlap", x, &good, stride, 8, fdet_lattice_occupied(l, &x));
  SPOILT("overlap", x, &good, mode_stride, 0, fdet_lattice_occupied(l, &x));
  check_untouched(t, good.data);

  fdet_batch *blocks = put_orbitals(t, m), second = blocks[1], jastrow;
  SPOILT("`orbitals[1]` has the wrong shape", blocks[1], &second, rows, 5, fdet_lattice_load(l, NULL, blocks, NULL));
  SPOILT("`orbitals[1]` has type", blocks[1], &second, type, other_precision(t->type),
         fdet_lattice_load(l, NULL, blocks, NULL));
  const fdet_batch *square = put_as(t, FDET_FLOAT64, m->jastrow, ROW_MAJOR);
  SPOILT("must be real", jastrow, square, type, FDET_COMPLEX64, fdet_lattice_load(l, NULL, NULL, &jastrow));
  SPOILT("`jastrow` has the wrong shape", jastrow, square, columns, 8, fdet_lattice_load(l, NULL, NULL, &jastrow));
  fdet_batch out[] = {*output(t, 3, 5, 2, ROW_MAJOR), {0}};
  SPOILT("overlap", out[1], &out[0], rows, 4, fdet_lattice_log_derivatives(l, out));
  BAD(t, "`out` is NULL", fdet_lattice_log_derivatives(l, NULL));
  BAD(t, "`info` is NULL", fdet_lattice_info(l, NULL));
  BAD(t, "size", fdet_lattice_describe(l, &(fdet_lattice_shape){0}));
  check_unharmed(t, m);
}

static void descriptors_of_moves(test *t) {
  model *m = small_model(t);
  fdet_lattice *l = m->lattice;
  const fdet_moves *good = put_moves(t, random_moves(t, m, 4, 2));
  const fdet_batch *out = output(t, 3, 1, 4, ROW_MAJOR);
  fdet_moves moves;
  SPOILT("16 bits", moves, good, bits, 16, fdet_lattice_ratios(l, &moves, out));
  SPOILT("base 2", moves, good, base, 2, fdet_lattice_ratios(l, &moves, out));
  SPOILT("is NULL", moves, good, data, NULL, fdet_lattice_ratios(l, &moves, out));
  SPOILT("`ratios` has the wrong shape", moves, good, count, 3, fdet_lattice_ratios(l, &moves, out));
  SPOILT("count is 4, and must be 3", moves, good, count, 4, fdet_lattice_propose(l, &moves, NULL));
  moves.pairs = FDET_MAX_PAIRS + 1;
  REFUSED(t, FDET_ERROR_LIMIT, "`moves.pairs` is 5", fdet_lattice_ratios(l, &moves, out));
  BAD(t, "`moves` is NULL", fdet_lattice_ratios(l, NULL, out));
  check_view_untouched(t, out);

  const fdet_index in_order = {.count = 4};
  const fdet_batch *tests = put_as(t, FDET_FLOAT64, filled(t, 3, 1, 4, -9), ROW_MAJOR);
  fdet_index choices;
  fdet_batch thresholds;
  SPOILT("`choices` is out of range", choices, &in_order, first, 1,
         fdet_lattice_walk(l, good, &choices, tests, 2, NULL, NULL));
  SPOILT("`thresholds` has the wrong shape", choices, &in_order, count, 3,
         fdet_lattice_walk(l, good, &choices, tests, 2, NULL, NULL));
  SPOILT("must be real", thresholds, tests, type, FDET_COMPLEX64,
         fdet_lattice_walk(l, good, &in_order, &thresholds, 2, NULL, NULL));
  BAD(t, "`power`", fdet_lattice_walk(l, good, &in_order, tests, 0, NULL, NULL));
  BAD(t, "`power`", fdet_lattice_walk(l, good, &in_order, tests, NAN, NULL, NULL));
  BAD(t, "overlap", fdet_lattice_walk(l, good, &in_order, tests, 2, tests->data, NULL));
  BAD(t, "`choices` is NULL", fdet_lattice_walk(l, good, NULL, tests, 2, NULL, NULL));
  check_unharmed(t, m);
}

/* The call itself fails on the CPU. A GPU reports later, once, and marks the walkers until a load. */
static void check_fault(test *t, const model *m, const char *cause, fdet_status status) {
  if (t->device->is_cpu) {
    BAD(t, cause, status);
  } else {
    OK(t, status);
    BAD(t, cause, fdet_synchronize(t->context));
    const int32_t *info = read_info(t, m);
    for (int64_t w = 0; w < m->walkers; w++) EXPECT(t, info[w] == FDET_INFO_BAD_INDEX);
  }
  OK(t, fdet_lattice_check(m->lattice));
  check_unharmed(t, m);
  load_model(t, m, 0);
  const int32_t *info = read_info(t, m);
  for (int64_t w = 0; w < m->walkers; w++) EXPECT(t, info[w] == 0);
}

/* The other parts of each load are sound and new, and must not be stored either. */
static void wrong_loads(test *t) {
  const model *m = small_model(t);
  model *other = random_model(t, m->plan);
  const fdet_batch *orbitals = put_orbitals(t, other), *jastrow = put_as(t, FDET_FLOAT64, other->jastrow, ANY_LAYOUT);
  const fdet_occupations *occupied = put_occupations(t, other->occupied, 3, 9);

  double values[27];
  for (int k = 0; k < 27; k++) values[k] = other->occupied[k];
  fdet_occupations x = {NULL, 64, FDET_REAL, 3, 9, 9, 1};
  static const double strays[] = {0.5, 2, -1, NAN, INFINITY};
  for (int64_t k = 0; k < LENGTH(strays); k++) {
    values[2 * 9 + 7] = strays[k];
    x.data = put_array(t, values, 27, sizeof *values);
    check_fault(t, m, "at walker 2, mode 7; an occupation must be 0 or 1",
                fdet_lattice_load(m->lattice, &x, orbitals, jastrow));
  }
  const uint8_t doubled[9] = {2, 0, 0, 0, 0, 1, 1, 0, 0};
  x = (fdet_occupations){put_array(t, doubled, 9, 1), 8, FDET_INTEGER, 3, 9, 0, 1};
  check_fault(t, m, "mode 0; an occupation", fdet_lattice_load(m->lattice, &x, orbitals, jastrow));
  memcpy(configuration(other, 1) + 5, (const bool[]){true, true, false, true}, 4);
  check_fault(t, m, "walker 1 has 3 particles in block 1, and must have 2",
              fdet_lattice_load(m->lattice, put_occupations(t, other->occupied, 3, 9), orbitals, jastrow));
  BAD(t, "walker 1 has 3 particles",
      fdet_lattice_load(m->lattice, put_occupations(t, other->occupied, 2, 9), orbitals, jastrow));
  check_unharmed(t, m);

  *at(other->orbitals[1], 0, 3, 1) = is_complex(t->type) ? make_wide(1, NAN) : INFINITY;
  check_fault(t, m, "entry (3, 1) of block 1 is not finite",
              fdet_lattice_load(m->lattice, occupied, put_orbitals(t, other), jastrow));
  static const struct {
    double above, below;
    const char *cause;
  } entries[] = {{0.5, 0.25, "`jastrow` is not symmetric: entry"},
                 {0, NAN, "entry (6, 2) is"},
                 {-INFINITY, -INFINITY, "must be finite"},
                 {-1e30, -1e30, "at most 10000"}};
  for (int64_t k = 0; k < LENGTH(entries); k++) {
    *at(other->jastrow, 0, 2, 6) = entries[k].above;
    *at(other->jastrow, 0, 6, 2) = entries[k].below;
    check_fault(t, m, entries[k].cause,
                fdet_lattice_load(m->lattice, occupied, orbitals, put_as(t, FDET_FLOAT32, other->jastrow, ANY_LAYOUT)));
  }
}

static void symmetric_within_rounding(test *t) {
  model *m = small_model(t);
  *at(m->jastrow, 0, 1, 7) = 0.5 + 0x1p-22;
  *at(m->jastrow, 0, 7, 1) = 0.5 - 0x1p-22;
  OK(t, fdet_lattice_load(m->lattice, NULL, NULL, put_as(t, FDET_FLOAT32, m->jastrow, ANY_LAYOUT)));
  *at(m->jastrow, 0, 1, 7) = *at(m->jastrow, 0, 7, 1) = 0.5;
  check_unharmed(t, m);
}

static void check_wrong_move(test *t, const model *m, const int64_t ends[4], const char *cause) {
  scope local = scope_begin(t);
  const move_list moves = random_moves(t, m, 3, 2);
  memcpy(moves.of[2].ends, ends, 4 * sizeof *ends);
  const fdet_moves *view = put_moves(t, moves);
  const fdet_batch *out = output(t, 3, 1, 3, ANY_LAYOUT),
                   *tests = put_as(t, FDET_FLOAT32, filled(t, 3, 1, 2, -9), ANY_LAYOUT);
  int32_t *accepted = put_array(t, NULL, 3, sizeof *accepted);
  check_fault(t, m, cause, fdet_lattice_ratios(m->lattice, view, out));
  check_fault(t, m, cause, fdet_lattice_walk(m->lattice, view, &(fdet_index){.count = 2}, tests, 2, accepted, NULL));
  const fdet_status proposed = fdet_lattice_propose(m->lattice, view, NULL);
  if (proposed == FDET_OK) OK(t, fdet_lattice_accept(m->lattice, NULL, NULL));
  check_fault(t, m, cause, proposed);
  if (t->device->is_cpu) {
    check_view_untouched(t, out);
    check_untouched(t, accepted);
  } else {
    check_all_nan(t, "ratios", get(t, out));
    check_integers(t, "accepted", accepted, (const int32_t[]){-1, -1, -1}, 3);
  }
  scope_end(t, local);
}

static void wrong_moves(test *t) {
  const model *m = small_model(t);
  check_wrong_move(t, m, (const int64_t[]){0, 1, 2, 9}, "pair 1 of move 2 names mode");
  check_wrong_move(t, m, (const int64_t[]){-2, -2, 2, 3}, "out of range for 9 modes");
  check_wrong_move(t, m, (const int64_t[]){0, -1, 2, 3}, "out of range");
  check_wrong_move(t, m, (const int64_t[]){0, 1, 2, 1}, "twice");
  check_wrong_move(t, m, (const int64_t[]){-1, -1, 4, 4}, "move 2 names mode");

  static const int32_t plain[][2] = {{9, 1}, {1, 9}, {-1, 1}, {3, 3}};
  for (int64_t k = 0; k < LENGTH(plain); k++) {
    const fdet_moves hop = fdet_move_list(put_array(t, plain[k], 2, sizeof(int32_t)), 32, 1, 1);
    check_fault(t, m, "names mode", fdet_lattice_ratios(m->lattice, &hop, output(t, 3, 1, 1, ANY_LAYOUT)));
  }

  const fdet_moves *hops = put_moves(t, all_hops(t, m));
  const fdet_batch *tests = put_as(t, FDET_FLOAT64, filled(t, 3, 1, 2, -9), ANY_LAYOUT);
  static const int64_t strays[] = {16, -1, INT64_C(1) << 32};
  for (int64_t k = 0; k < LENGTH(strays); k++) {
    const fdet_index *choices = put_indices(t, (const int64_t[]){0, 1, 2, 3, 4, strays[k]}, 3, 2);
    check_fault(t, m, "at walker 2, step 1, out of range for 16 moves",
                fdet_lattice_walk(m->lattice, hops, choices, tests, 2, NULL, NULL));
  }
}

const test_case lattice_arguments_cases[] = {
    {"lattice_arguments/creation", creation, FLOAT64, AUTO},
    {"lattice_arguments/most_modes", most_modes, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_arguments/descriptors_of_contents", descriptors_of_contents, FLOAT64, AUTO},
    {"lattice_arguments/descriptors_of_moves", descriptors_of_moves, FLOAT64, AUTO},
    {"lattice_arguments/wrong_loads", wrong_loads, FLOAT64 | COMPLEX64, AUTO},
    {"lattice_arguments/symmetric_within_rounding", symmetric_within_rounding, FLOAT64, AUTO},
    {"lattice_arguments/wrong_moves", wrong_moves, FLOAT64 | COMPLEX64, AUTO},
    {0}};
