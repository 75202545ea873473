#include "model.h"

#include <stdlib.h>
#include <string.h>

static void destroy_lattice(test *t, void *lattice) {
  (void)t;
  fdet_lattice_destroy(lattice);
}

model *new_model(test *t, lattice_plan plan) {
  model *m = scratch(t, 1, sizeof *m);
  *m = (model){.plan = plan, .walkers = plan.walkers};
  for (int64_t b = 0; b < plan.blocks; b++) m->first[b + 1] = m->first[b] + plan.modes[b];
  m->modes = m->first[plan.blocks];
  m->jastrow = zeros(t, 1, m->modes, m->modes);
  m->occupied = scratch(t, m->walkers * m->modes, sizeof(bool));
  for (int64_t b = 0; b < plan.blocks; b++) {
    m->orbitals[b] = zeros(t, 1, plan.modes[b], plan.paired ? plan.modes[b] : plan.particles[b]);
    for (int64_t j = 0; j < plan.particles[b]; j++) {
      *at(m->orbitals[b], 0, j, plan.paired ? j ^ 1 : j) = plan.paired && j % 2 ? -1 : 1;
      for (int64_t w = 0; w < m->walkers; w++) configuration(m, w)[m->first[b] + j] = true;
    }
  }
  describe(t, "%ld blocks, the first with %ld particles in %ld modes, %ld walkers, delay %ld", plan.blocks,
           plan.particles[0], plan.modes[0], plan.walkers, plan.delay);
  const fdet_lattice_options options = {sizeof options, plan.delay, 0, plan.tolerance, plan.paired};
  OK(t, fdet_lattice_create(t->context, t->type, plan.blocks, plan.modes, plan.particles, plan.walkers, &options,
                            &m->lattice));
  defer(t, destroy_lattice, m->lattice);
  return m;
}

void draw_orbitals(test *t, model *m) {
  for (int64_t b = 0; b < m->plan.blocks; b++)
    for (int64_t i = 0; i < m->plan.modes[b]; i++)
      for (int64_t j = 0; j < (m->plan.paired ? i : m->plan.particles[b]); j++) {
        const double re = random_normal(t), im = is_complex(t->type) ? random_normal(t) : 0;
        *at(m->orbitals[b], 0, i, j) = rounded(t->type, make_wide(re, im));
        if (m->plan.paired) *at(m->orbitals[b], 0, j, i) = -*at(m->orbitals[b], 0, i, j);
      }
}

void draw_jastrow(test *t, model *m, double size) {
  const int64_t chances = one_in(t, 2) ? 1 : greater(m->modes / 2, 1);
  const double each = size * sqrt((double)chances / (double)greater(m->modes, 1));
  for (int64_t i = 0; i < m->modes; i++)
    for (int64_t j = 0; j <= i; j++)
      *at(m->jastrow, 0, i, j) = *at(m->jastrow, 0, j, i) = one_in(t, chances) ? (float)(each * random_normal(t)) : 0;
}

void draw_configurations(test *t, model *m, int64_t walkers) {
  m->walkers = walkers;
  m->occupied = scratch(t, walkers * m->modes, sizeof(bool));
  scope local = scope_begin(t);
  for (int64_t w = 0; w < walkers; w++)
    for (int64_t b = 0; b < m->plan.blocks; b++) {
      const int64_t *order = random_permutation(t, m->plan.modes[b]);
      for (int64_t j = 0; j < m->plan.particles[b]; j++) configuration(m, w)[m->first[b] + order[j]] = true;
    }
  scope_end(t, local);
}

/* In single precision a random configuration may be a node to working precision, so those near one are drawn again. */
model *random_model(test *t, lattice_plan plan) {
  model *m = new_model(t, plan);
  draw_orbitals(t, m);
  draw_jastrow(t, m, 0.5);
  bool *kept = m->occupied;
  for (int64_t w = 0; w < plan.walkers; w++) {
    scope each = scope_begin(t);
    for (int attempt = 0; attempt < 10; attempt++) {
      draw_configurations(t, m, 1);
      if (tableau_size(t, m, m->occupied) < 200) break;
    }
    memcpy(kept + w * m->modes, m->occupied, (size_t)m->modes);
    scope_end(t, each);
  }
  m->occupied = kept;
  m->walkers = plan.walkers;
  load_model(t, m, WITH_ALL);
  return m;
}

model *fermi_sea(test *t, int64_t side, int64_t radius, int64_t spins, int64_t walkers, double guarded) {
  const int64_t sites = side * side, n = 2 * radius * (radius + 1) + 1;
  model *m = new_model(t, (lattice_plan){spins, {sites, sites}, {n, n}, .walkers = walkers, .tolerance = guarded});
  int64_t j = 0;
  for (int64_t kx = -radius; kx <= radius; kx++)
    for (int64_t ky = labs(kx) - radius; ky <= radius - labs(kx); ky++, j++)
      for (int64_t site = 0; site < sites; site++) {
        const int64_t turns = kx * (site % side) + ky * (site / side);
        const long double angle = 2 * acosl(-1) * turns / side;
        const wide wave = is_complex(t->type) ? make_wide(cosl(angle), sinl(angle)) : cosl(angle) + sinl(angle);
        /* An exact zero stays one. */
        for (int64_t b = 0; b < spins; b++) *at(m->orbitals[b], 0, site, j) = rounded(t->type, (wave + 1024) - 1024);
      }
  draw_configurations(t, m, walkers);
  return m;
}

model *as_pairing(test *t, const model *m) {
  int64_t n = 0;
  for (int64_t b = 0; b < m->plan.blocks; b++) n += m->plan.particles[b];
  model *paired = new_model(t, (lattice_plan){1, {m->modes}, {n}, m->walkers, m->plan.delay, m->plan.tolerance, true});
  const matrices u = zeros(t, 1, m->modes, n), j = zeros(t, 1, n, n);
  for (int64_t b = 0, first = 0; b < m->plan.blocks; first += m->plan.particles[b++])
    assign(column_range(row_range(u, m->first[b], m->plan.modes[b]), first, m->plan.particles[b]), m->orbitals[b]);
  for (int64_t k = 0; k < n; k++) *at(j, 0, k, k ^ 1) = k % 2 ? -1 : 1;
  const matrices pairing = product(t, product(t, u, j), transposed(u));
  for (int64_t a = 0; a < m->modes; a++)
    for (int64_t b = 0; b < a; b++) {
      *at(paired->orbitals[0], 0, a, b) = rounded(t->type, *at(pairing, 0, a, b));
      *at(paired->orbitals[0], 0, b, a) = -*at(paired->orbitals[0], 0, a, b);
    }
  paired->jastrow = m->jastrow;
  memcpy(paired->occupied, m->occupied, (size_t)(m->walkers * m->modes));
  load_model(t, paired, WITH_ALL);
  return paired;
}

/* ---- Moves ---- */

move_list new_moves(test *t, int64_t count, int64_t pairs) {
  const move_list moves = {scratch(t, count, sizeof(move)), count, pairs};
  memset(moves.of, 0xff, (size_t)count * sizeof(move));
  return moves;
}

static void set_pair(move *hops, int64_t pair, int64_t a, int64_t b) {
  hops->ends[pair][0] = a;
  hops->ends[pair][1] = b;
}

move_list torus_bonds(test *t, int64_t side, int64_t spins) {
  const move_list moves = new_moves(t, 2 * spins * side * side, 1);
  for (int64_t mode = 0; mode < spins * side * side; mode++) {
    const int64_t x = mode % side, y = mode / side % side;
    set_pair(&moves.of[2 * mode], 0, mode, mode - x + (x + 1) % side);
    set_pair(&moves.of[2 * mode + 1], 0, mode, mode + ((y + 1) % side - y) * side);
  }
  return moves;
}

move_list all_hops(test *t, const model *m) {
  move_list moves = new_moves(t, m->modes * m->modes / 2, 1);
  moves.count = 0;
  for (int64_t b = 0; b < m->plan.blocks; b++)
    for (int64_t i = m->first[b]; i < m->first[b + 1]; i++)
      for (int64_t j = m->first[b]; j < i; j++) set_pair(&moves.of[moves.count++], 0, i, j);
  return moves;
}

static bool names(const move *hops, int64_t mode) {
  for (int64_t end = 0; end < 2 * (int64_t)FDET_MAX_PAIRS; end++)
    if (hops->ends[end / 2][end % 2] == mode) return true;
  return false;
}

static void draw_pair(test *t, const model *m, const bool *x, move *hops, int64_t pair) {
  const bool wild = !x || one_in(t, 12);
  const int64_t b = random_below(t, m->plan.blocks);
  const int64_t first = wild ? 0 : m->first[b], count = wild ? m->modes : m->plan.modes[b];
  for (int attempt = 0; attempt < 30 && count; attempt++) {
    const int64_t from = first + random_below(t, count), to = first + random_below(t, count);
    if (from == to || names(hops, from) || names(hops, to) || (!wild && (!x[from] || x[to]))) continue;
    set_pair(hops, pair, from, to);
    return;
  }
}

move_list random_moves(test *t, const model *m, int64_t count, int64_t pairs) {
  const move_list moves = new_moves(t, count, pairs);
  for (int64_t i = 0; i < count; i++) {
    move *hops = &moves.of[i];
    const bool *x = m->walkers ? configuration(m, i % m->walkers) : NULL;
    for (int64_t pair = 0; pair < pairs; pair++) {
      if (one_in(t, pairs == 1 ? 30 : 4)) continue;
      draw_pair(t, m, x, hops, pair);
      const int64_t other = random_below(t, pair + 1), to = hops->ends[other][1];
      if (to < 0 || hops->ends[pair][1] < 0) continue;
      hops->ends[other][1] = hops->ends[pair][1]; /* so pairs span blocks */
      hops->ends[pair][1] = to;
    }
    for (int64_t pair = 0; pair < pairs; pair++)
      if (one_in(t, 2)) set_pair(hops, pair, hops->ends[pair][1], hops->ends[pair][0]);
  }
  return moves;
}

/* ---- Arrays in any layout ---- */

fdet_moves *put_moves(test *t, move_list moves) {
  fdet_moves *view = scratch(t, 1, sizeof *view);
  *view = fdet_move_list(NULL, one_in(t, 2) ? 32 : 64, moves.count, moves.pairs);
  view->base = one_in(t, 2);
  int64_t origin = 0;
  const int64_t length = 2 * moves.count * moves.pairs;
  if (one_in(t, 3)) {
    view->stride = 1;
    view->pair_stride = moves.count;
    view->end_stride = moves.count * moves.pairs;
  } else if (length && one_in(t, 3)) {
    origin = length - 1;
    view->stride *= -1;
    view->pair_stride *= -1;
    view->end_stride *= -1;
  }
  void *image = scratch(t, length, sizeof(int64_t));
  for (int64_t k = 0; k < length; k++) {
    const int64_t i = k / 2 / moves.pairs, pair = k / 2 % moves.pairs,
                  mode = moves.of[i].ends[pair][k % 2] + view->base;
    const int64_t place = origin + i * view->stride + pair * view->pair_stride + k % 2 * view->end_stride;
    if (view->bits == 32) ((int32_t *)image)[place] = (int32_t)mode;
    if (view->bits == 64) ((int64_t *)image)[place] = mode;
  }
  view->data = (char *)put_array(t, image, length, (size_t)view->bits / 8) + origin * view->bits / 8;
  return view;
}

static int64_t origin_of(const fdet_occupations *view) {
  return view->mode_stride < 0 && view->modes ? (1 - view->modes) * view->mode_stride : 0;
}

static uint64_t bits_of_one(const fdet_occupations *view) {
  return view->encoding != FDET_REAL ? 1 : view->bits == 32 ? 0x3f800000 : 0x3ff0000000000000;
}

fdet_occupations *put_occupations(test *t, const bool *values, int64_t count, int64_t modes) {
  fdet_occupations *view = scratch(t, 1, sizeof *view);
  *view = fdet_occupation_list(NULL, 8, count, modes);
  if (one_in(t, 2)) {
    view->encoding = (int32_t)random_below(t, 3);
    view->bits = view->encoding == FDET_REAL ? 32 << random_below(t, 2) : 8 << random_below(t, 4);
  }
  view->stride += random_below(t, 3);
  if (one_in(t, 4)) {
    view->stride = 1;
    view->mode_stride = count;
  }
  const int64_t size = view->bits / 8;
  const int64_t length = count && modes ? (count - 1) * view->stride + (modes - 1) * view->mode_stride + 1 : 0;
  if (one_in(t, 4)) view->mode_stride *= -1;
  char *image = memset(scratch(t, length, (size_t)size), 0x5a, (size_t)(length * size));
  for (int64_t k = 0; values && k < count * modes; k++) {
    const int64_t shift = view->encoding == FDET_LOGICAL ? random_below(t, view->bits) : 0;
    const uint64_t bits = values[k] ? bits_of_one(view) << shift : 0;
    memcpy(image + (origin_of(view) + k / modes * view->stride + k % modes * view->mode_stride) * size, &bits,
           (size_t)size);
  }
  view->data = (char *)put_array(t, image, length, (size_t)size) + origin_of(view) * size;
  return view;
}

fdet_batch *put_orbitals(test *t, const model *m) {
  fdet_batch *views = scratch(t, m->plan.blocks, sizeof *views);
  for (int64_t b = 0; b < m->plan.blocks; b++) views[b] = *put(t, m->orbitals[b], ANY_LAYOUT);
  return views;
}

/* The arrays are spoilt afterwards, since the lattice must have copied them. */
void load_model(test *t, const model *m, int parts) {
  scope local = scope_begin(t);
  const fdet_occupations *occupied =
      parts & WITH_OCCUPIED ? put_occupations(t, m->occupied, m->walkers, m->modes) : NULL;
  const fdet_batch *orbitals = parts & WITH_ORBITALS ? put_orbitals(t, m) : NULL;
  const fdet_batch *jastrow =
      parts & WITH_JASTROW ? put_as(t, one_in(t, 2) ? FDET_FLOAT32 : FDET_FLOAT64, m->jastrow, ANY_LAYOUT) : NULL;
  OK(t, fdet_lattice_load(m->lattice, occupied, orbitals, jastrow));
  for (int64_t b = 0; orbitals && b < m->plan.blocks; b++) spoil(t, &orbitals[b]);
  if (jastrow) spoil(t, jastrow);
  scope_end(t, local);
}

bool *read_occupied(test *t, const model *m) {
  bool *values = scratch(t, m->walkers * m->modes, sizeof(bool));
  scope local = scope_begin(t);
  const fdet_occupations *view = put_occupations(t, NULL, m->walkers, m->modes);
  OK(t, fdet_lattice_occupied(m->lattice, view));
  const int64_t size = view->bits / 8;
  const char *image = get_array(t, (char *)view->data - origin_of(view) * size);
  for (int64_t k = 0; k < m->walkers * m->modes; k++) {
    uint64_t bits = 0;
    memcpy(&bits, image + (origin_of(view) + k / m->modes * view->stride + k % m->modes * view->mode_stride) * size,
           (size_t)size);
    CHECK(t, bits == 0 || bits == bits_of_one(view), "occupation %ld is %#lx", k, bits);
    values[k] = bits;
  }
  scope_end(t, local);
  return values;
}

int32_t *read_info(test *t, const model *m) {
  int32_t *info = put_array(t, NULL, m->walkers, sizeof *info);
  OK(t, fdet_lattice_info(m->lattice, info));
  return get_array(t, info);
}

int32_t *read_inversions(test *t, const model *m) {
  int32_t *inversions = put_array(t, NULL, m->walkers, sizeof *inversions);
  OK(t, fdet_lattice_inversions(m->lattice, inversions));
  return get_array(t, inversions);
}

determinant *read_amplitudes(test *t, const model *m) {
  const determinant_arrays out = output_determinants(t, m->walkers);
  OK(t, fdet_lattice_slogpsi(m->lattice, out.sign, out.logabsdet));
  return get_determinants(t, out);
}

matrices read_ratios(test *t, const model *m, move_list moves) {
  fdet_batch *out = output(t, m->walkers, 1, moves.count, ANY_LAYOUT);
  OK(t, fdet_lattice_ratios(m->lattice, put_moves(t, moves), as_either_vector(t, out)));
  return get(t, out);
}

int32_t *wander(test *t, model *m, move_list moves, int64_t steps) {
  int32_t *counts = scratch(t, m->walkers, sizeof *counts);
  scope local = scope_begin(t);
  int32_t *choices = scratch(t, m->walkers * steps, sizeof *choices);
  float *thresholds = scratch(t, m->walkers * steps, sizeof *thresholds);
  for (int64_t k = 0; k < m->walkers * steps; k++) {
    choices[k] = (int32_t)random_below(t, moves.count);
    thresholds[k] = (float)log(random_between(t, 1e-12, 1));
  }
  fdet_index index = fdet_list(put_array(t, choices, m->walkers * steps, sizeof *choices), 32, steps);
  index.stride = steps;
  const fdet_batch view = fdet_row_major(FDET_FLOAT32, put_array(t, thresholds, m->walkers * steps, sizeof *thresholds),
                                         m->walkers, 1, steps);
  int32_t *accepted = put_array(t, NULL, m->walkers, sizeof *accepted);
  OK(t, fdet_lattice_walk(m->lattice, put_moves(t, moves), &index, &view, 2, accepted, NULL));
  memcpy(counts, get_array(t, accepted), (size_t)m->walkers * sizeof *counts);
  memcpy(m->occupied, read_occupied(t, m), (size_t)(m->walkers * m->modes));
  scope_end(t, local);
  return counts;
}
