/* Brings walkers' minors, weights and slopes up to date. Each walker takes the first way that the guard trusts: the
 * graph, the graph on a split, another reference, or an inverse for each determinant. */
#ifndef FDET_CPU_EXPANSION_SETTLE_H
#define FDET_CPU_EXPANSION_SETTLE_H

#include <stdlib.h>

#include "cpu/expansion/apart.h"

INLINE void count_inversion(cpu_sum_record *record) { record->inversions += record->inversions < INT32_MAX; }

INLINE void provide_tableau(const sheet *s, double allowance, const workshop *w) {
  if (s->books->known & FDET_HAS_TABLEAU) return;
  if (s->books->known & FDET_HAD_TABLEAU) count_inversion(s->record);
  build_tableau(s, FDET_AT_HOME, false, allowance, w);
  if (!fdet_can_update(s->books->known) || !fdet_trusts_home(s->plan, &s->books->health, 1, 1, allowance))
    build_tableau(s, FDET_BY_PIVOTING, false, allowance, w);
}

/* Of the slope's entries and the sum's terms. NaN counts as infinite. */
INLINE real largest_of(const sheet *s, const tally *found) {
  const scalar *slope = slope_of(s);
  vector most = splat(0), all = splat(0);
  for (int64_t j = 0, count = slope_rows(s) * s->plan->pitch; j < count; j += SPAN) {
    most = larger(sizes(load(slope + j)), most);
    all += load(slope + j);
  }
  return isfinite(total(all)) ? fdet_worse(found->largest, largest(most)[0]) : HUGE_VAL;
}

INLINE void keep_minors(const sheet *s, int64_t shift) {
  s->books->scale = s->books->reference;
  s->books->scale.logabsdet += (double)shift * CPU_LOG_2;
  s->books->known |= FDET_HAS_MINORS;
}

INLINE void keep_slope(const sheet *s, const tally *found, real most) {
  const real size = size_of(found->sum);
  s->books->known |= FDET_HAS_SLOPE;
  s->books->line = 0;
  if (!(size <= DBL_MAX && most <= DBL_MAX)) {
    s->books->known |= FDET_HAS_OVERFLOWED;
    return;
  }
  if (fdet_sum_vanishes(size, found->largest)) s->books->known |= FDET_HAS_VANISHED;
  const scalar divisor = size > 0 ? found->sum : scalar_of(fdet_least_sum(most), 0);
  divide_row(slope_of(s), slope_rows(s) * s->plan->pitch, divisor);
  if (s->books->known & FDET_IS_APART) divide_row(tableau_of(s), s->plan->n * s->own->ld, divisor);
}

/* Adds the far determinants to what the graph has found, and keeps the result if it can be trusted. */
INLINE bool conclude_at_home(const sheet *s, bool sloping, tally found, double growth, double allowance,
                             const workshop *w) {
  const fdet_species_plan *plan = s->plan;
  if (!fdet_trusts_home(plan, &s->books->health, growth, 1, allowance)) return false;
  if (plan->far_count &&
      eliminate_minors(s, (elimination){plan->far, plan->far_count, 0, sloping}, &found, w).exponent >
          FDET_MINOR_EXPONENT)
    return false;
  if (!sloping) {
    if (!(found.largest < ldexp(1, FDET_MINOR_EXPONENT))) return false;
    keep_minors(s, 0);
    return true;
  }
  const real most = largest_of(s, &found), size = size_of(found.sum);
  if (!(most <= DBL_MAX) ||
      !fdet_trusts_home(plan, &s->books->health, growth, fdet_condition_of(size, most), allowance))
    return false;
  keep_slope(s, &found, most);
  return true;
}

/* One half of a split. Its table is row `hole` over `ratio`, and each other row less that one times `column`. */
INLINE void find_split_column(const sheet *s, int64_t hole, int64_t particle, real ratio, scalar *column) {
  const scalar *entries = table_of(s) + particle;
  const scalar factor = times(scalar_of((ratio - 1) / ratio, 0), reciprocal(entries[hole * s->own->ld]));
  for (int64_t h = 0; h < s->plan->active; h++) column[h] = h == hole ? ZERO : times(factor, entries[h * s->own->ld]);
}

/* Replaces the graph's results by those of a split. Returns their growth. */
OUTLINE double split(const sheet *s, bool sloping, tally *found, const workshop *w) {
  const int64_t rows = s->plan->active, pitch = s->plan->pitch, ld = s->own->ld;
  const scalar *table = table_of(s);
  int64_t hole = 0, particle = 0;
  for (int64_t h = 0; h < rows; h++) {
    for (int64_t p = 0; p < s->plan->outer; p++) {
      if (size_of(table[h * ld + p]) <= size_of(table[hole * ld + particle])) continue;
      hole = h;
      particle = p;
    }
  }
  const real factor = fdet_split_factor(&found->growth), ratios[2] = {1 + factor, 1 - factor};
  graph_pass p = {.plan = s->plan,
                  .ld = pitch,
                  .sloping = sloping,
                  .tables = {{w->tables[0], w->tables[1]}, 2},
                  .weights = {{weights_of(s)}, 1},
                  .results = {{w->results[0], w->results[1]}, 2}};
  for (int i = 0; i < 2; i++) {
    find_split_column(s, hole, particle, ratios[i], w->column);
    for (int64_t h = 0; h < rows; h++)
      scale_row(w->tables[i] + h * pitch, scalar_of(h == hole ? 1 / ratios[i] : 1, 0), table + h * ld, pitch);
    subtract_outer(w->tables[i], pitch, rows, w->column, table + hole * ld, pitch);
  }
  pass_over_graph(&p, w->packs);

  scalar *mean = sloping ? slope_of(s) : minors_of(s);
  const int64_t count = sloping ? rows * pitch : fdet_padded_count(s->plan->determinants);
  fill_row(mean, count, ZERO);
  found->sum = ZERO;
  for (int i = 0; i < 2; i++) {
    if (sloping) {
      scalar *row = w->results[i] + hole * pitch;
      find_split_column(s, hole, particle, ratios[i], w->column);
      scale_row(row, scalar_of(1 / ratios[i], 0), row, pitch);
      subtract_rows(row, w->column, &(row_set){w->results[i], pitch, NULL, rows}, pitch);
    }
    subtract_row(mean, scalar_of(-ratios[i] / 2, 0), w->results[i], count);
    found->sum = sum_of(found->sum, times(scalar_of(ratios[i] / 2, 0), p.tallies[i].sum));
  }
  return fdet_worse(fdet_split_growth(factor, &p.tallies[0].growth), fdet_split_growth(factor, &p.tallies[1].growth));
}

OUTLINE void conclude_away(const sheet *s, bool sloping, double allowance, const workshop *w) {
  elimination job = {NULL, s->plan->determinants, 0, sloping};
  tally found = {.sum = NOT_A_NUMBER};
  if (!sloping) fill_row(minors_of(s), fdet_padded_count(s->plan->determinants), ZERO);
  bool apart = s->books->known & FDET_IS_APART;
  for (int tries = 0; !apart && !(s->books->known & FDET_IS_BROKEN); tries++) {
    found = (tally){.sum = ZERO};
    if (sloping) fill_row(slope_of(s), (int64_t)s->plan->n * s->plan->pitch, ZERO);
    const fdet_leader leader = eliminate_minors(s, job, &found, w);
    if (fdet_follows_leader(leader, tries)) {
      build_tableau(s, leader.determinant, false, allowance, w);
      continue;
    }
    if (job.shift || abs(leader.exponent) <= FDET_MINOR_EXPONENT) {
      apart = !trusts_away(s, leader.cofactor, found.largest, allowance, w);
      break;
    }
    job.shift = leader.exponent;
  }
  if (apart) {
    job.shift = 0;
    found = take_apart(s, sloping, allowance, w);
  }
  if (sloping) {
    keep_slope(s, &found, largest_of(s, &found));
  } else {
    keep_minors(s, job.shift);
  }
}

OUTLINE void conclude(const sheet *s, bool sloping, tally found, double allowance, const workshop *w) {
  if (conclude_at_home(s, sloping, found, fdet_growth_of(&found.growth), allowance, w)) return;
  if (fdet_may_split(s->plan, &s->books->health, &found.growth, allowance)) {
    const double growth = split(s, sloping, &found, w);
    if (conclude_at_home(s, sloping, found, growth, allowance, w)) return;
  }
  count_inversion(s->record);
  build_tableau(s, FDET_BY_PIVOTING, false, allowance, w);
  conclude_away(s, sloping, allowance, w);
}

typedef struct walker_group {
  const cpu_sum *state;
  cpu_sum_record *records[LANES];
  int count;
} walker_group;

INLINE walker_group those_lacking(const walker_group *group, int32_t s, int32_t flag) {
  walker_group some = {.state = group->state};
  for (int l = 0; l < group->count; l++)
    if (!(group->records[l]->of[s].known & flag)) some.records[some.count++] = group->records[l];
  return some;
}

INLINE int32_t all_flags(const cpu_sum *state, const cpu_sum_record *record) {
  int32_t flags = 0;
  for (int32_t s = 0; s < state->plan->species; s++) flags |= record->of[s].known;
  return flags;
}

/* Provides the slopes, or else the minors. */
OUTLINE void provide(const walker_group *group, int32_t species, bool sloping, const workshop *w) {
  const cpu_sum *state = group->state;
  const walker_group some = those_lacking(group, species, sloping ? FDET_HAS_SLOPE : FDET_HAS_MINORS);
  graph_pass p;
  sheet at_home[LANES];
  int count = 0;
  for (int l = 0; l < some.count; l++) {
    const sheet s = sheet_of(state, some.records[l], species);
    provide_tableau(&s, state->allowance, w);
    if (sloping && all_flags(state, s.record) & FDET_IS_BROKEN) {
      s.books->known |= FDET_HAS_SLOPE | FDET_HAS_OVERFLOWED;
      s.books->line = 0;
    } else if (s.books->known & FDET_IS_AWAY) {
      conclude_away(&s, sloping, state->allowance, w);
    } else {
      p.tables.of[count] = table_of(&s);
      p.weights.of[count] = weights_of(&s);
      p.results.of[count] = sloping ? slope_of(&s) : minors_of(&s);
      at_home[count++] = s;
    }
  }
  if (!count) return;
  p.plan = state->of[species].plan;
  p.ld = state->of[species].ld;
  p.sloping = sloping;
  p.tables.count = p.weights.count = p.results.count = count;
  pass_over_graph(&p, w->packs);
  for (int l = 0; l < count; l++) conclude(&at_home[l], sloping, p.tallies[l], state->allowance, w);
}

OUTLINE void settle_group(const walker_group *group, int32_t species, const workshop *w) {
  const cpu_sum *state = group->state;
  for (int32_t s = 0; s < state->plan->species; s++)
    if (s != species) provide(group, s, false, w);
  for (int32_t s = 0; s < state->plan->species; s++) {
    if (s != species && species != FDET_EVERY_SPECIES) continue;
    const walker_group some = those_lacking(group, s, FDET_HAS_WEIGHTS);
    if (some.count) weigh(state, s, some.records, some.count, w->packs);
    for (int l = 0; l < some.count; l++) some.records[l]->of[s].known |= FDET_HAS_WEIGHTS;
    provide(group, s, true, w);
  }
}

static void settle(const void *argument, int64_t item, const cpu_worker *worker) {
  const cpu_sum_job *job = argument;
  const cpu_sum *state = job->state;
  const workshop w = workshop_of(state, worker);
  walker_group group = {.state = state};
  for (int64_t e = item * job->each; e < fdet_min((item + 1) * job->each, job->count); e++)
    group.records[group.count++] = cpu_sum_record_at(state, job->stale[e]);
  settle_group(&group, job->species, &w);
  walker_group again = {.state = state};
  for (int l = 0; l < group.count; l++) {
    cpu_books *books = group.records[l]->of;
    int doubts = 0;
    for (int32_t s = 0; s < state->plan->species; s++) doubts |= fdet_doubts_of(books[s].known);
    if (!fdet_settles_again(doubts)) continue;
    for (int32_t s = 0; s < state->plan->species; s++) books[s].known = fdet_after_doubt(books[s].known);
    again.records[again.count++] = group.records[l];
  }
  if (again.count) settle_group(&again, job->species, &w);
}

#endif
