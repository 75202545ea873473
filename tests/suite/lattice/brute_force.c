/* Amplitudes as their definition gives them, and the checks of a lattice against those. */
#include <string.h>

#include "model.h"

/* A block's rows at the modes that are occupied. */
static matrices rows_where(test *t, const model *m, int64_t b, const bool *x) {
  const matrices all = m->orbitals[b];
  matrices rows = zeros(t, 1, all.rows, all.columns);
  int64_t count = 0;
  for (int64_t i = 0; i < all.rows; i++)
    if (x[m->first[b] + i]) assign(row_range(rows, count++, 1), row_range(all, i, 1));
  return row_range(rows, 0, count);
}

/* The pairing's entries between the occupied modes, which it lists. */
static matrices occupied_pairs(test *t, const model *m, const bool *x, int64_t *places) {
  int64_t count = 0;
  for (int64_t i = 0; i < m->modes; i++)
    if (x[i]) places[count++] = i;
  const matrices a = zeros(t, 1, count, count);
  for (int64_t i = 0; i < count; i++)
    for (int64_t j = 0; j < count; j++) *at(a, 0, i, j) = *at(m->orbitals[0], 0, places[i], places[j]);
  return a;
}

/* Adds multiples of line k + 1 to the later ones until row k has one entry, which is then a factor. */
static determinant pfaffian_of(matrices a) {
  determinant pf = {1, 0};
  for (int64_t k = 0; k < a.rows; k += 2) {
    int64_t best = k + 1;
    for (int64_t j = k + 2; j < a.rows; j++)
      if (modulus(*at(a, 0, k, j)) > modulus(*at(a, 0, k, best))) best = j;
    swap_rows(a, k + 1, best);
    swap_rows(transposed(a), k + 1, best);
    const wide pivot = *at(a, 0, k, k + 1);
    if (pivot == 0) return (determinant){0, -INFINITY};
    pf = times(pf, best == k + 1 ? pivot : -pivot);
    for (int64_t j = k + 2; j < a.rows; j++) {
      const wide factor = -*at(a, 0, k, j) / pivot;
      add_multiple(column_range(a, j, 1), factor, column_range(a, k + 1, 1));
      add_multiple(row_range(a, j, 1), factor, row_range(a, k + 1, 1));
    }
  }
  return pf;
}

static determinant block_amplitude(test *t, const model *m, int64_t b, const bool *x) {
  const matrices a =
      m->plan.paired ? occupied_pairs(t, m, x, scratch(t, m->modes, sizeof(int64_t))) : rows_where(t, m, b, x);
  if (a.rows != m->plan.particles[b]) return (determinant){0, -INFINITY};
  return m->plan.paired ? pfaffian_of(a) : reference_invert(t, a, NULL);
}

static long double jastrow_exponent(const model *m, const bool *x) {
  long double sum = 0;
  for (int64_t i = 0; i < m->modes; i++)
    for (int64_t j = 0; x[i] && j < m->modes; j++) sum += x[j] * creall(*at(m->jastrow, 0, i, j));
  return sum / 2;
}

determinant amplitude(test *t, const model *m, const bool *x) {
  scope local = scope_begin(t);
  determinant psi = {1, jastrow_exponent(m, x)};
  for (int64_t b = 0; b < m->plan.blocks; b++) {
    const determinant own = block_amplitude(t, m, b, x);
    psi = (determinant){psi.sign * own.sign, psi.logabs + own.logabs};
  }
  scope_end(t, local);
  return psi;
}

int apply_move(const move *hops, bool *x) {
  for (int pair = 0; pair < FDET_MAX_PAIRS; pair++)
    if (hops->ends[pair][0] >= 0 && x[hops->ends[pair][0]] == x[hops->ends[pair][1]]) return 0;
  int sign = 1;
  for (int pair = 0; pair < FDET_MAX_PAIRS; pair++) {
    const int64_t a = hops->ends[pair][0], b = hops->ends[pair][1];
    if (a < 0) continue;
    for (int64_t passed = lesser(a, b) + 1; passed < greater(a, b); passed++) sign *= x[passed] ? -1 : 1;
    x[a] = !x[a];
    x[b] = !x[b];
  }
  return sign;
}

static bool *copy_configuration(test *t, const model *m, const bool *x) {
  return memcpy(scratch(t, m->modes, sizeof(bool)), x, (size_t)m->modes);
}

static wide ratio_from(test *t, const model *m, const bool *x, determinant before, const move *hops) {
  scope local = scope_begin(t);
  bool *after = copy_configuration(t, m, x);
  const int sign = apply_move(hops, after);
  const determinant psi = sign ? amplitude(t, m, after) : (determinant){0, -INFINITY};
  scope_end(t, local);
  return psi.sign == 0 ? 0 : sign * quotient(psi, before);
}

wide true_ratio(test *t, const model *m, const bool *x, const move *hops) {
  return ratio_from(t, m, x, amplitude(t, m, x), hops);
}

/* ---- The promise ---- */

/* What the promise for one configuration depends on. */
typedef struct gauge {
  const bool *x;
  determinant psi;
  long double *lengths; /* of each mode's row, once the columns have a length of 1 */
  matrices entries;     /* the moduli of the balanced tableau, by the modes of the hole and of the particle */
  long double size;
} gauge;

static void measure_block(test *t, const model *m, int64_t b, gauge *g) {
  const matrices all = m->orbitals[b], inverse = zeros(t, 1, all.columns, all.columns);
  long double *lengths = g->lengths + m->first[b];
  for (int64_t j = 0; j < all.columns; j++) {
    const long double column = largest_entry(column_range(all, j, 1));
    for (int64_t i = 0; i < all.rows; i++) lengths[i] = fmaxl(lengths[i], modulus(*at(all, 0, i, j)) / column);
  }
  for (int64_t i = 0; i < all.rows; i++) lengths[i] += lengths[i] == 0;
  if (reference_invert(t, rows_where(t, m, b, g->x), &inverse).sign == 0) g->size = INFINITY;
  const matrices table = product(t, all, inverse);
  for (int64_t from = 0, p = 0; from < all.rows; p += g->x[m->first[b] + from++])
    for (int64_t to = 0; g->x[m->first[b] + from] && to < all.rows; to++) {
      const long double entry = modulus(*at(table, 0, to, p)) * lengths[from] / lengths[to];
      *at(g->entries, 0, m->first[b] + to, m->first[b] + from) = entry;
      g->size = fmaxl(g->size, entry);
    }
}

/* The inverse of the occupied pairs, each entry at its modes; zero elsewhere. Sets the size to infinity on a node. */
static matrices spread_inverse(test *t, const model *m, gauge *g) {
  int64_t *places = scratch(t, m->modes, sizeof *places);
  const matrices a = occupied_pairs(t, m, g->x, places), inverse = copy_of(t, a),
                 spread = zeros(t, 1, m->modes, m->modes);
  for (int64_t i = 0; i < a.rows; i++)
    for (int64_t j = 0; j < a.rows; j++) *at(a, 0, i, j) /= g->lengths[places[i]] * g->lengths[places[j]];
  if (reference_invert(t, a, &inverse).sign == 0) g->size = INFINITY;
  for (int64_t i = 0; i < a.rows; i++)
    for (int64_t j = 0; j < a.rows; j++)
      *at(spread, 0, places[i], places[j]) = *at(inverse, 0, i, j) / (g->lengths[places[i]] * g->lengths[places[j]]);
  return spread;
}

static void balance_pairing(const model *m, long double *lengths) {
  for (int64_t i = 0; i < m->modes; i++) lengths[i] = 1;
  bool balanced = false;
  for (int round = 0; round < 2000 && !balanced; round++) {
    balanced = true;
    for (int64_t i = 0; i < m->modes; i++) {
      long double sum = 0;
      for (int64_t j = 0; j < m->modes; j++)
        sum += powl(modulus(*at(m->orbitals[0], 0, i, j)) / lengths[i] / lengths[j], 2);
      balanced &= sum == 0 || fabsl(sum - 1) < 0.2;
      if (sum > 0) lengths[i] *= sqrtl(sqrtl(sum));
    }
  }
}

static void measure_pairing(test *t, const model *m, gauge *g) {
  balance_pairing(m, g->lengths);
  const matrices pairing = m->orbitals[0], inverse = spread_inverse(t, m, g);
  const matrices hops = product(t, pairing, inverse), through = product(t, hops, pairing);
  for (int64_t i = 0; i < m->modes; i++)
    for (int64_t j = 0; j < m->modes; j++) {
      const wide entry = g->x[i] && g->x[j] ? *at(inverse, 0, i, j)
                         : g->x[j]          ? *at(hops, 0, i, j)
                         : g->x[i]          ? *at(hops, 0, j, i)
                                            : *at(pairing, 0, i, j) - *at(through, 0, i, j);
      const long double unit = powl(g->lengths[i], g->x[i] ? 1 : -1) * powl(g->lengths[j], g->x[j] ? 1 : -1);
      *at(g->entries, 0, i, j) = modulus(entry) * unit;
      g->size = fmaxl(g->size, modulus(entry) * unit);
    }
}

static gauge gauge_of(test *t, const model *m, const bool *x) {
  gauge g = {x, amplitude(t, m, x), scratch(t, m->modes, sizeof(long double)), zeros(t, 1, m->modes, m->modes), 1};
  if (m->plan.paired) measure_pairing(t, m, &g);
  for (int64_t b = 0; !m->plan.paired && b < m->plan.blocks; b++) measure_block(t, m, b, &g);
  return g;
}

long double tableau_size(test *t, const model *m, const bool *x) {
  scope local = scope_begin(t);
  const long double size = gauge_of(t, m, x).size;
  scope_end(t, local);
  return size;
}

/* The error allowed in a balanced entry of this modulus: the tolerance, or what a fresh tableau may have. */
static long double entry_error(const test *t, const model *m, const gauge *g, long double entry) {
  const double guarded = m->plan.tolerance > 0 ? m->plan.tolerance : default_tolerance(t);
  return fmaxl(guarded * fmaxl(1, entry), THRESHOLD * epsilon(t->type) * (g->size * g->size + (long double)m->modes));
}

static void check_gauged_ratio(test *t, const model *m, const gauge *g, const move *hops, wide got) {
  scope local = scope_begin(t);
  const wide want = ratio_from(t, m, g->x, g->psi, hops);
  bool *after = copy_configuration(t, m, g->x);
  long double allowed = 0;
  if (apply_move(hops, after)) {
    long double weight = expl(jastrow_exponent(m, after) - jastrow_exponent(m, g->x)), most = 1, pairs = 0;
    for (int64_t to = 0; to < m->modes; to++) {
      if (after[to] == g->x[to]) continue;
      weight *= after[to] ? g->lengths[to] : 1 / g->lengths[to];
      pairs += after[to];
      for (int64_t from = 0; from < m->modes; from++)
        if (after[from] != g->x[from]) most = fmaxl(most, creall(*at(g->entries, 0, to, from)));
    }
    pairs = fmaxl(pairs, 1);
    allowed = pairs * pairs * powl(most, pairs - 1) * entry_error(t, m, g, most) * weight;
    allowed += ldexpl(1, -largest_exponent(t->type));
  }
  CHECK(t, modulus(got - want) <= allowed,
        "the move from pair (%ld, %ld) has the ratio %Lg%+Lgi, not %Lg%+Lgi within %.1Le", hops->ends[0][0],
        hops->ends[0][1], creall(got), cimagl(got), creall(want), cimagl(want), allowed);
  scope_end(t, local);
}

/* ---- Checks ---- */

void check_ratio(test *t, const model *m, int64_t w, const move *hops, wide got) {
  scope local = scope_begin(t);
  const gauge g = gauge_of(t, m, configuration(m, w));
  check_gauged_ratio(t, m, &g, hops, got);
  scope_end(t, local);
}

void check_ratios(test *t, const model *m, move_list moves) {
  scope local = scope_begin(t);
  const matrices got = read_ratios(t, m, moves);
  for (int64_t w = 0; w < m->walkers; w++) {
    scope each = scope_begin(t);
    const gauge g = gauge_of(t, m, configuration(m, w));
    for (int64_t i = 0; i < moves.count; i++) check_gauged_ratio(t, m, &g, &moves.of[i], *at(got, w, 0, i));
    scope_end(t, each);
  }
  scope_end(t, local);
}

void check_occupied(test *t, const model *m) {
  scope local = scope_begin(t);
  const bool *got = read_occupied(t, m);
  for (int64_t w = 0; w < m->walkers; w++)
    CHECK(t, !memcmp(got + w * m->modes, configuration(m, w), (size_t)m->modes), "walker %ld is elsewhere", w);
  scope_end(t, local);
}

void check_amplitudes(test *t, const model *m) {
  scope local = scope_begin(t);
  const determinant *got = read_amplitudes(t, m);
  for (int64_t w = 0; w < m->walkers; w++) {
    scope each = scope_begin(t);
    const gauge g = gauge_of(t, m, configuration(m, w));
    check_determinant(t, w, got[w], g.psi, (double)entry_error(t, m, &g, 1));
    scope_end(t, each);
  }
  scope_end(t, local);
}

/* Each entry is compared as if its row and column were balanced. */
static void check_dual(test *t, const model *m, int64_t b, const gauge *g, matrices got) {
  const matrices all = m->orbitals[b], inverse = zeros(t, 1, all.columns, all.columns), want = copy_of(t, got);
  reference_invert(t, rows_where(t, m, b, g->x), &inverse);
  for (int64_t j = 0; j < all.columns; j++) {
    const long double column = largest_entry(column_range(all, j, 1));
    for (int64_t i = 0, p = 0; i < all.rows; i++) {
      const long double unit = column * g->lengths[m->first[b] + i];
      *at(want, 0, i, j) = g->x[m->first[b] + i] ? *at(inverse, 0, j, p++) * unit : 0;
      *at(got, 0, i, j) *= unit;
      CHECK(t, g->x[m->first[b] + i] || *at(got, 0, i, j) == 0, "the empty mode %ld has a derivative", i);
    }
  }
  check_close(t, "derivatives", got, want, entry_error(t, m, g, 1) * fmaxl(1, largest_entry(want)));
}

static void check_paired_dual(test *t, const model *m, const gauge *g, matrices got) {
  gauge copy = *g;
  const matrices want = transposed(spread_inverse(t, m, &copy));
  for (int64_t i = 0; i < m->modes; i++)
    for (int64_t j = 0; j < m->modes; j++) {
      CHECK(t, (g->x[i] && g->x[j]) || *at(got, 0, i, j) == 0, "entry (%ld, %ld) has a derivative", i, j);
      *at(want, 0, i, j) *= g->lengths[i] * g->lengths[j] / 2;
      *at(got, 0, i, j) *= g->lengths[i] * g->lengths[j];
    }
  check_close(t, "derivatives", got, want, entry_error(t, m, g, 1) * fmaxl(1, largest_entry(want)));
}

void check_derivatives(test *t, const model *m) {
  scope local = scope_begin(t);
  fdet_batch out[FDET_MAX_BLOCKS];
  matrices got[FDET_MAX_BLOCKS] = {0};
  for (int64_t b = 0; b < m->plan.blocks; b++)
    out[b] = *output(t, m->walkers, m->plan.modes[b], m->orbitals[b].columns, ANY_LAYOUT);
  OK(t, fdet_lattice_log_derivatives(m->lattice, out));
  for (int64_t b = 0; b < m->plan.blocks; b++) got[b] = get(t, &out[b]);
  for (int64_t w = 0; w < m->walkers; w++) {
    scope each = scope_begin(t);
    const gauge g = gauge_of(t, m, configuration(m, w));
    if (m->plan.paired) check_paired_dual(t, m, &g, slice(got[0], w));
    for (int64_t b = 0; !m->plan.paired && b < m->plan.blocks; b++) check_dual(t, m, b, &g, slice(got[b], w));
    scope_end(t, each);
  }
  scope_end(t, local);
}

/* One step of the model. Returns its threshold. */
static double step_model(test *t, const model *m, bool *x, determinant *psi, const move *hops, double power,
                         int32_t counts[2]) {
  const double level = power * (double)logl(modulus(ratio_from(t, m, x, *psi, hops)));
  double threshold = (float)(power / 2 * log(random_between(t, 0.003, 1)));
  if (fabs(threshold - level) < 0.1 * power) threshold = (float)(level + 0.1 * power);
  if (!apply_move(hops, x)) return threshold;
  counts[1]++;
  if (level > threshold) {
    counts[0]++;
    *psi = amplitude(t, m, x);
  } else {
    apply_move(hops, x);
  }
  return threshold;
}

int64_t check_walk(test *t, model *m, move_list moves, int64_t steps, double power) {
  scope local = scope_begin(t);
  int64_t *choices = scratch(t, m->walkers * steps, sizeof *choices), taken = 0;
  int32_t *accepted = scratch(t, m->walkers, sizeof *accepted), *applied = scratch(t, m->walkers, sizeof *applied);
  const matrices thresholds = zeros(t, m->walkers, 1, steps);
  for (int64_t w = 0; w < m->walkers; w++) {
    determinant psi = amplitude(t, m, configuration(m, w));
    int32_t counts[2] = {0, 0};
    for (int64_t s = 0; s < steps; s++) {
      const int64_t choice = choices[w * steps + s] = random_below(t, moves.count);
      *at(thresholds, w, 0, s) = step_model(t, m, configuration(m, w), &psi, &moves.of[choice], power, counts);
    }
    taken += accepted[w] = counts[0];
    applied[w] = counts[1];
  }
  int32_t *got[2] = {NULL, NULL};
  for (int k = 0; k < 2; k++)
    if (!one_in(t, 5)) got[k] = put_array(t, NULL, m->walkers, sizeof(int32_t));
  fdet_batch *tests = put_as(t, one_in(t, 2) ? FDET_FLOAT32 : FDET_FLOAT64, thresholds, ANY_LAYOUT);
  OK(t, fdet_lattice_walk(m->lattice, put_moves(t, moves), put_indices(t, choices, m->walkers, steps),
                          as_either_vector(t, tests), power, got[0], got[1]));
  if (got[0]) check_integers(t, "accepted", got[0], accepted, m->walkers);
  if (got[1]) check_integers(t, "applied", got[1], applied, m->walkers);
  check_occupied(t, m);
  scope_end(t, local);
  return taken;
}

void check_moves(test *t, model *m, move_list moves, const bool *mask) {
  scope local = scope_begin(t);
  const fdet_batch *out = output(t, m->walkers, 1, 1, ANY_LAYOUT);
  OK(t, fdet_lattice_propose(m->lattice, put_moves(t, moves), out));
  const matrices got = get(t, out);
  bool *moved = scratch(t, m->walkers, sizeof *moved);
  for (int64_t w = 0; w < m->walkers; w++) {
    check_ratio(t, m, w, &moves.of[w], *at(got, w, 0, 0));
    moved[w] = (!mask || mask[w]) && true_ratio(t, m, configuration(m, w), &moves.of[w]) != 0;
    if (moved[w]) apply_move(&moves.of[w], configuration(m, w));
  }
  const fdet_mask *committed = output_mask(t, m->walkers);
  OK(t, fdet_lattice_accept(m->lattice, mask ? put_mask(t, mask, m->walkers) : NULL, committed));
  check_mask(t, "committed", committed, moved, m->walkers);
  check_occupied(t, m);
  scope_end(t, local);
}
