/* The plan of a sum: its memory, each species' terms in order, and its home. */
#include "api/expansion/plan.h"

#include <string.h>

/* ---- Memory ----------------------------------------------------------------------------------------------------- */

typedef struct fdet_plan_block {
  struct fdet_plan_block *older;
  size_t bytes;
} block;

void *fdet_plan_take(fdet_call *call, fdet_planner *planner, int64_t count, size_t each) {
  const size_t bytes = sizeof(block) + (size_t)count * each;
  void *memory = NULL;
  if (fdet_ok(call)) call->status = fdet_acquire(planner->context, FDET_MEMORY_HOST, bytes, &memory);
  if (!memory) return NULL;
  block *taken = memset(memory, 0, bytes);
  *taken = (block){planner->blocks, bytes};
  planner->blocks = taken;
  return taken + 1;
}

void fdet_plan_give(fdet_planner *planner, void *memory) {
  if (!memory) return;
  block *given = (block *)memory - 1, **link = &planner->blocks;
  while (*link != given) link = &(*link)->older;
  *link = given->older;
  fdet_release(planner->context, FDET_MEMORY_HOST, given, given->bytes);
}

void fdet_drop_plan(fdet_planner *planner) {
  while (planner->blocks) fdet_plan_give(planner, planner->blocks + 1);
  fdet_release(planner->context, FDET_MEMORY_HOST, planner, sizeof *planner);
}

/* ---- One species ------------------------------------------------------------------------------------------------ */

/* A counting sort. */
static void sort_terms(fdet_call *call, fdet_planner *planner, int32_t s, const double *coefficients, int64_t parts) {
  const fdet_expansion_plan *plan = &planner->plan;
  fdet_species_plan *own = &plan->of[s];
  own->starts = fdet_plan_take(call, planner, own->determinants + 2, sizeof(int32_t));
  own->coefficients = fdet_plan_take(call, planner, plan->terms * parts, sizeof(double));
  own->partners = fdet_plan_take(call, planner, plan->terms, sizeof(int32_t));
  own->numbers = fdet_plan_take(call, planner, plan->species > 2 ? plan->terms : 0, sizeof(int32_t));
  if (!own->numbers) return;
  for (int64_t d = 0; d < plan->terms; d++) own->starts[plan->determinants[d * plan->species + s] + 2]++;
  for (int32_t u = 0; u < own->determinants; u++) own->starts[u + 2] += own->starts[u + 1];
  const int32_t next = (s + 1) % plan->species;
  for (int64_t d = 0; d < plan->terms; d++) {
    const int32_t *term = plan->determinants + d * plan->species;
    const int64_t at = own->starts[term[s] + 1]++;
    for (int64_t part = 0; part < parts; part++) own->coefficients[at * parts + part] = coefficients[d * parts + part];
    own->partners[at] = term[next];
    if (plan->species > 2) own->numbers[at] = (int32_t)d;
  }
}

/* Each orbital's share of the sum's squared coefficients. */
static void weigh_orbitals(const fdet_species_plan *own, int64_t parts, double *shares) {
  const int64_t count = own->starts[own->determinants] * parts;
  double largest = DBL_MIN, total = DBL_MIN;
  for (int64_t i = 0; i < count; i++) largest = fdet_worse(largest, fabs(own->coefficients[i]));
  const double scale = 1 / largest;
  for (int64_t u = 0; u < own->determinants; u++) {
    double weight = 0;
    for (int64_t i = own->starts[u] * parts; i < own->starts[u + 1] * parts; i++)
      weight += (own->coefficients[i] * scale) * (own->coefficients[i] * scale);
    for (int32_t j = 0; j < own->n; j++) shares[own->occupations[u * own->n + j]] += weight;
    total += weight;
  }
  for (int32_t j = 0; j < own->orbitals; j++) shares[j] /= total;
}

/* The determinant whose orbitals are the commonest, which keeps the levels low, and the weightiest, which keeps the
 * walkers off its nodes. */
static const int32_t *choose_home(const fdet_species_plan *own, const int32_t *uses, const double *shares) {
  const int32_t *home = own->occupations;
  double best = -1;
  for (int64_t u = 0; u < own->determinants; u++) {
    const int32_t *occupation = own->occupations + u * own->n;
    double used = 0, share = 0;
    for (int32_t j = 0; j < own->n; j++) {
      used += uses[occupation[j]];
      share += shares[occupation[j]];
    }
    if (used / own->determinants + share <= best) continue;
    best = used / own->determinants + share;
    home = occupation;
  }
  return home;
}

static void order_orbitals(fdet_species_plan *own, const int32_t *home, const int32_t *uses, int32_t *place) {
  for (int32_t j = 0; j < own->n; j++)
    if (uses[home[j]] < own->determinants) own->order[own->active++] = home[j];
  for (int32_t j = 0, next = own->active; j < own->n; j++)
    if (uses[home[j]] == own->determinants) own->order[next++] = home[j];
  for (int32_t j = 0; j < own->orbitals; j++) place[j] = -1;
  for (int32_t j = 0; j < own->n; j++) place[own->order[j]] = j;
  for (int32_t j = 0; j < own->orbitals; j++) {
    if (place[j] >= 0 || !uses[j]) continue;
    place[j] = own->n + own->outer++;
    own->order[place[j]] = j;
  }
  own->pitch = fdet_padded_count(own->outer);
}

static void plan_excitations(fdet_call *call, fdet_planner *planner, fdet_species_plan *own, int64_t parts) {
  own->order = fdet_plan_take(call, planner, own->orbitals, sizeof(int32_t));
  int32_t *uses = fdet_plan_take(call, planner, own->orbitals, sizeof(int32_t));
  int32_t *place = fdet_plan_take(call, planner, own->orbitals, sizeof(int32_t));
  double *shares = fdet_plan_take(call, planner, own->orbitals, sizeof(double));
  if (!shares) return;
  for (int64_t i = 0; i < (int64_t)own->determinants * own->n; i++) uses[own->occupations[i]]++;
  weigh_orbitals(own, parts, shares);
  order_orbitals(own, choose_home(own, uses, shares), uses, place);
  fdet_plan_give(planner, shares);
  fdet_plan_give(planner, uses);
  fdet_plan_graph(call, planner, own, place);
  fdet_plan_give(planner, place);
}

static void read_species(fdet_call *call, fdet_planner *planner, const fdet_expansion_sum *sum, int32_t s) {
  fdet_expansion_plan *plan = &planner->plan;
  const fdet_species *given = &sum->species[s];
  fdet_species_plan *own = &plan->of[s];
  *own = (fdet_species_plan){.n = (int32_t)given->occupations.count,
                             .orbitals = (int32_t)given->orbitals,
                             .determinants = (int32_t)given->determinants,
                             .offset = plan->scalars};
  plan->scalars += (int64_t)own->n * own->orbitals;
  plan->most_orbitals = (int32_t)fdet_max(plan->most_orbitals, own->orbitals);
  own->occupations = fdet_plan_take(call, planner, given->determinants * own->n, sizeof(int32_t));
  int32_t *seen = fdet_plan_take(call, planner, own->orbitals, sizeof(int32_t));
  if (seen) fdet_read_occupations(call, sum, s, own->occupations, seen);
  fdet_plan_give(planner, seen);
}

/* ---- The whole -------------------------------------------------------------------------------------------------- */

static void fill_plan(fdet_call *call, fdet_planner *planner, fdet_type type, const fdet_expansion_sum *sum) {
  fdet_expansion_plan *plan = &planner->plan;
  const int64_t parts = fdet_parts(type);
  plan->of = fdet_plan_take(call, planner, plan->species, sizeof *plan->of);
  plan->determinants = fdet_plan_take(call, planner, sum->terms * plan->species, sizeof(int32_t));
  double *coefficients = fdet_plan_take(call, planner, sum->terms * parts, sizeof(double));
  if (!coefficients) return;
  for (int32_t s = 0; s < plan->species && fdet_ok(call); s++) read_species(call, planner, sum, s);
  fdet_read_terms(call, sum, plan->determinants);
  fdet_read_coefficients(call, type, sum, coefficients);
  for (int32_t s = 0; s < plan->species && fdet_ok(call); s++) {
    sort_terms(call, planner, s, coefficients, parts);
    plan_excitations(call, planner, &plan->of[s], parts);
  }
  fdet_plan_give(planner, coefficients);
}

fdet_planner *fdet_plan_sum(fdet_call *call, fdet_type type, const fdet_expansion_sum *sum) {
  void *memory = NULL;
  if (fdet_check_sum(call, type, sum))
    call->status = fdet_acquire(call->context, FDET_MEMORY_HOST, sizeof(fdet_planner), &memory);
  if (!memory) return NULL;
  fdet_planner *planner = memory;
  *planner = (fdet_planner){.plan = {.species = (int32_t)sum->species_count, .terms = (int32_t)sum->terms},
                            .context = call->context};
  fill_plan(call, planner, type, sum);
  if (fdet_ok(call)) return planner;
  fdet_drop_plan(planner);
  return NULL;
}
