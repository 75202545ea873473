/* Passes over a species' graph, and over the terms, with a walker in each lane. All lanes follow the same edges, so an
 * edge is two loads and a multiply-add, with nothing to gather. */
#ifndef FDET_CPU_EXPANSION_GRAPH_H
#define FDET_CPU_EXPANSION_GRAPH_H

#include "cpu/expansion/closed.h"

/* ---- In and out. An array for each of `count` lanes; the first stands in for the idle ones. ---------------------- */

typedef struct lane_arrays {
  scalar *of[LANES];
  int count;
} lane_arrays;

INLINE void to_lanes(pack *to, const lane_arrays *from, int64_t first, int64_t scalars) {
  const real *sources[LANES];
  UNROLL for (int l = 0; l < LANES; l++) sources[l] = (const real *)(from->of[l < from->count ? l : 0] + first);
  for (int64_t j = 0; j < scalars * PARTS; j += LANES) {
    vector square[LANES];
    UNROLL for (int l = 0; l < LANES; l++) square[l] = load(sources[l] + j);
    transpose(square, 1);
    UNROLL for (int l = 0; l < LANES; l++) store((vector *)to + j + l, square[l]);
  }
}

INLINE void from_lanes(const lane_arrays *to, int64_t first, const pack *from, int64_t scalars) {
  for (int64_t j = 0; j < scalars * PARTS; j += LANES) {
    vector square[LANES];
    UNROLL for (int l = 0; l < LANES; l++) square[l] = load((const vector *)from + j + l);
    transpose(square, 1);
    UNROLL for (int l = 0; l < LANES; l++) {
      if (l < to->count) store((real *)(to->of[l] + first) + j, square[l]);
    }
  }
}

/* ---- The graph -------------------------------------------------------------------------------------------------- */

/* What a pass finds of one walker. Without weights, `largest` is the sum of the minors' sizes. */
typedef struct tally {
  scalar sum;
  real largest; /* term */
  fdet_growth growth;
} tally;

typedef struct graph_pass {
  const fdet_species_plan *plan;
  int64_t ld; /* of the tables */
  bool sloping;
  lane_arrays tables, weights, results; /* the last are the slopes, or else the minors */
  tally tallies[LANES];
  level_sizes sizes[FDET_TOP_LEVEL + 1];
  pack sum;
  vector largest;
} graph_pass;

INLINE void climb_level(const fdet_level *level, int k, pack *restrict values, level_sizes *found) {
  const fdet_edge *edge = level->edges;
  vector terms = splat(0), nodes = splat(0);
  for (pack *node = values + level->first, *end = node + level->count; node < end; node++, edge += k) {
    pack sum = pack_product(get(values + edge[0].entry), get(values + edge[0].child));
    vector size = pack_size(sum);
    UNROLL for (int j = 1; j < k; j++) {
      const pack term = pack_product(get(values + edge[j].entry), get(values + edge[j].child));
      size += pack_size(term);
      UNROLL for (int part = 0; part < PARTS; part++) {
        sum.part[part] = j & 1 ? sum.part[part] - term.part[part] : sum.part[part] + term.part[part];
      }
    }
    terms += size;
    nodes += pack_size(sum);
    set(node, sum);
  }
  *found = (level_sizes){terms, nodes};
}

INLINE void descend_level(const fdet_level *level, int k, const pack *restrict values, pack *restrict weights) {
  const fdet_edge *edge = level->edges;
  for (const pack *node = weights + level->first, *end = node + level->count; node < end; node++, edge += k) {
    const pack plus = get(node), minus = pack_signed(plus, true);
    UNROLL for (int j = 0; j < k; j++) {
      const int64_t entry = edge[j].entry, child = edge[j].child;
      set(weights + entry, pack_plus_product(get(weights + entry), j & 1 ? minus : plus, get(values + child)));
      set(weights + child, pack_plus_product(get(weights + child), j & 1 ? minus : plus, get(values + entry)));
    }
  }
}

OUTLINE void climb(graph_pass *p, pack *values) {
  const fdet_species_plan *plan = p->plan;
  for (int64_t h = 0; h < plan->active; h++) to_lanes(values + h * plan->pitch, &p->tables, h * p->ld, plan->pitch);
  set(values + fdet_node_of_one(plan), pack_of(1));
  set(values + fdet_node_of_one(plan) + 1, pack_of(0));
  for (int k = 2; k <= plan->top; k++) {
    switch (k) {
    case 2: climb_level(&plan->levels[k], 2, values, &p->sizes[k]); break;
    case 3: climb_level(&plan->levels[k], 3, values, &p->sizes[k]); break;
    case 4: climb_level(&plan->levels[k], 4, values, &p->sizes[k]); break;
    default: climb_level(&plan->levels[k], k, values, &p->sizes[k]);
    }
  }
}

/* The determinants from `first` on pass through a buffer together: their weights in, or else their minors out. */
enum { BATCH = 256 / PARTS };
typedef struct batch {
  pack of[BATCH];
  int64_t first;
  const int32_t *next[FDET_CLOSED_LEVEL + 1]; /* in each list */
} batch;

/* The batch's determinants in list k. Their weights go to their nodes or, in closed form, to the slope. */
INLINE void take_list(graph_pass *p, batch *b, int k, bool sloping, const pack *restrict values,
                      pack *restrict weights) {
  const fdet_minor_list *list = &p->plan->lists[k];
  const int32_t *entry = b->next[k], *end = list->entries + list->count * fdet_listed_length(k);
  const int64_t first = b->first;
  level_sizes sizes[FDET_CLOSED_LEVEL + 1];
  UNROLL for (int level = 2; level <= k; level++) sizes[level] = p->sizes[level];
  pack sum = get(&p->sum);
  vector most = p->largest;
  for (; entry < end && entry[0] >> 1 < first + BATCH; entry += fdet_listed_length(k)) {
    pack *own = b->of + ((entry[0] >> 1) - first);
    const pack weight = sloping ? pack_signed(get(own), entry[0] & 1) : pack_of(0);
    const pack minor =
        k == 1 ? get(values + entry[1]) : close_minor(k, entry + 1, values, sloping, weight, weights, sizes);
    if (sloping) {
      const pack term = pack_product(weight, minor);
      if (k == 1) set(weights + entry[1], pack_sum(get(weights + entry[1]), weight));
      sum = pack_sum(sum, term);
      most = larger(pack_size(term), most);
    } else {
      set(own, pack_signed(minor, entry[0] & 1));
      most += pack_size(minor);
    }
  }
  b->next[k] = entry;
  UNROLL for (int level = 2; level <= k; level++) p->sizes[level] = sizes[level];
  set(&p->sum, sum);
  p->largest = most;
}

INLINE void take_determinants(graph_pass *p, bool sloping, const pack *values, pack *weights) {
  const fdet_species_plan *plan = p->plan;
  batch b;
  for (int k = 1; k <= FDET_CLOSED_LEVEL; k++) b.next[k] = plan->lists[k].entries;
  for (b.first = 0; b.first < plan->determinants; b.first += BATCH) {
    const int32_t here = (int32_t)fdet_min(BATCH, plan->determinants - b.first), padded = fdet_padded_count(here);
    if (sloping) to_lanes(b.of, &p->weights, b.first, padded);
    for (int32_t u = plan->far_count ? 0 : here; !sloping && u < padded; u++) set(b.of + u, pack_of(0));
    take_list(p, &b, 1, sloping, values, weights);
    take_list(p, &b, 2, sloping, values, weights);
    take_list(p, &b, 3, sloping, values, weights);
    take_list(p, &b, 4, sloping, values, weights);
    if (!sloping) from_lanes(&p->results, b.first, b.of, padded);
  }
}

OUTLINE void give_minors(graph_pass *p, pack *values) { take_determinants(p, false, values, values + p->plan->nodes); }

OUTLINE void take_weights(graph_pass *p, const pack *values, pack *weights) {
  memset(weights, 0, (size_t)p->plan->nodes * sizeof(pack));
  take_determinants(p, true, values, weights);
}

OUTLINE void descend(const graph_pass *p, const pack *values, pack *weights) {
  const fdet_species_plan *plan = p->plan;
  for (int k = plan->top; k >= 2; k--) {
    switch (k) {
    case 2: descend_level(&plan->levels[k], 2, values, weights); break;
    case 3: descend_level(&plan->levels[k], 3, values, weights); break;
    case 4: descend_level(&plan->levels[k], 4, values, weights); break;
    default: descend_level(&plan->levels[k], k, values, weights);
    }
  }
  from_lanes(&p->results, 0, weights, fdet_node_of_one(plan));
}

OUTLINE void pass_over_graph(graph_pass *p, pack *packs) {
  const int top = (int)fdet_min(p->plan->highest, FDET_TOP_LEVEL);
  for (int k = 2; k <= FDET_TOP_LEVEL; k++) p->sizes[k] = (level_sizes){splat(0), splat(0)};
  set(&p->sum, pack_of(0));
  p->largest = splat(0);
  climb(p, packs);
  if (p->sloping) {
    take_weights(p, packs, packs + p->plan->nodes);
    descend(p, packs, packs + p->plan->nodes);
  } else {
    give_minors(p, packs);
  }
  for (int l = 0; l < p->tables.count; l++) {
    tally *found = &p->tallies[l];
    *found = (tally){lane_of(&p->sum, l), p->largest[l], fdet_no_growth()};
    for (int k = 2; k <= top; k++) fdet_note_level(&found->growth, p->sizes[k].terms[l], p->sizes[k].nodes[l]);
  }
}

/* ---- The terms -------------------------------------------------------------------------------------------------- */

INLINE pack coefficient_of(const fdet_species_plan *plan, int64_t at) {
  pack coefficient;
  UNROLL for (int part = 0; part < PARTS; part++) coefficient.part[part] = splat(plan->coefficients[at * PARTS + part]);
  return coefficient;
}

INLINE pack weight_among_two(const fdet_species_plan *plan, int64_t u, const pack *minors) {
  pack sums[4] = {pack_of(0), pack_of(0), pack_of(0), pack_of(0)};
  int64_t at = plan->starts[u];
  const int64_t end = plan->starts[u + 1];
  for (; at + 4 <= end; at += 4) {
    UNROLL for (int i = 0; i < 4; i++) {
      sums[i] = pack_plus_product(sums[i], coefficient_of(plan, at + i), get(minors + plan->partners[at + i]));
    }
  }
  for (; at < end; at++)
    sums[0] = pack_plus_product(sums[0], coefficient_of(plan, at), get(minors + plan->partners[at]));
  return pack_sum(pack_sum(sums[0], sums[1]), pack_sum(sums[2], sums[3]));
}

INLINE pack weight_among_any(const cpu_sum *state, int32_t s, int64_t u, const pack *minors) {
  const fdet_species_plan *plan = state->of[s].plan;
  const int64_t species = state->plan->species;
  pack sum = pack_of(0);
  for (int64_t at = plan->starts[u]; at < plan->starts[u + 1]; at++) {
    pack term = coefficient_of(plan, at);
    for (int64_t o = 0; o < species; o++) {
      if (o == s) continue;
      const int32_t other = state->plan->determinants[plan->numbers[at] * species + o];
      term = pack_product(term, get(minors + state->of[o].first_minor + other));
    }
    sum = pack_sum(sum, term);
  }
  return sum;
}

/* The weights of species s, for walkers that have the minors of all the others. */
OUTLINE void weigh(const cpu_sum *state, int32_t s, cpu_sum_record *const *records, int count, pack *minors) {
  lane_arrays arrays = {.count = count};
  for (int32_t o = 0; o < state->plan->species; o++) {
    for (int l = 0; l < count; l++) arrays.of[l] = (scalar *)((char *)records[l] + state->of[o].minors);
    if (o != s)
      to_lanes(minors + state->of[o].first_minor, &arrays, 0, fdet_padded_count(state->of[o].plan->determinants));
  }
  for (int l = 0; l < count; l++) arrays.of[l] = (scalar *)((char *)records[l] + state->of[s].weights);
  const fdet_species_plan *plan = state->of[s].plan;
  for (int64_t first = 0; first < plan->determinants; first += CHUNK) {
    const int32_t here = (int32_t)fdet_min(CHUNK, plan->determinants - first);
    pack weights[CHUNK];
    for (int32_t u = 0; u < here; u++) {
      set(weights + u, state->plan->species == 2
                           ? weight_among_two(plan, first + u, minors + state->of[1 - s].first_minor)
                           : weight_among_any(state, s, first + u, minors));
    }
    for (int32_t u = here; u < fdet_padded_count(here); u++) set(weights + u, pack_of(0));
    from_lanes(&arrays, first, weights, fdet_padded_count(here));
  }
}

#endif
