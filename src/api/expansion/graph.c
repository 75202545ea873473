/* The graph of one species' minors. A node's first edge drops its last row and column, and so names it: each level has
 * a hash table of those edges. While the graph grows, a node from level 2 on is numbered within its level. */
#include <string.h>

#include "api/expansion/plan.h"

/* A minor of level k can bring 2^k nodes. Once there are this many, a determinant that needs more is far. */
enum { NODES_PER_DETERMINANT = 32, NODES_FOR_ANY = 1 << 16 };

typedef struct builder {
  fdet_call *call;
  fdet_planner *planner;
  fdet_species_plan *own;
  const int32_t *place;
  int32_t *work; /* three times n */
  int64_t nodes;
  struct {
    int32_t room;   /* for nodes: a power of two */
    int32_t *slots; /* twice as many; each is a node plus 1, or 0 */
  } tables[FDET_TOP_LEVEL + 1];
} builder;

/* The slot of a node, or the empty one where it belongs. */
static int32_t *slot_of(const builder *b, int k, fdet_edge name) {
  const uint64_t key = (uint64_t)name.child << 32 | (uint64_t)name.entry, mask = 2 * (uint64_t)b->tables[k].room - 1;
  for (uint64_t at = (key ^ key >> 29) * 0x9E3779B97F4A7C15U >> 32;; at++) {
    int32_t *slot = &b->tables[k].slots[at & mask];
    if (!*slot) return slot;
    const fdet_edge held = b->own->levels[k].edges[(int64_t)(*slot - 1) * k];
    if (held.entry == name.entry && held.child == name.child) return slot;
  }
}

static bool resize_edges(const builder *b, int k, int64_t room) {
  fdet_level *level = &b->own->levels[k];
  fdet_edge *edges = fdet_plan_take(b->call, b->planner, room * k, sizeof *edges);
  if (!edges) return false;
  if (level->count) memcpy(edges, level->edges, (size_t)level->count * (size_t)k * sizeof *edges);
  fdet_plan_give(b->planner, level->edges);
  level->edges = edges;
  return true;
}

static bool make_room(builder *b, int k) {
  const fdet_level *level = &b->own->levels[k];
  if (b->tables[k].slots && level->count < b->tables[k].room) return true;
  const int32_t room = level->count ? 2 * level->count : 64;
  int32_t *slots = fdet_plan_take(b->call, b->planner, 2 * (int64_t)room, sizeof *slots);
  if (!slots || !resize_edges(b, k, room)) return false;
  fdet_plan_give(b->planner, b->tables[k].slots);
  b->tables[k].room = room;
  b->tables[k].slots = slots;
  for (int32_t i = 0; i < level->count; i++) *slot_of(b, k, level->edges[(int64_t)i * k]) = i + 1;
  return true;
}

/* The node of a minor whose holes and particles increase. It is added, with all below it, if need be. */
static int32_t node_of(builder *b, int k, const int32_t *holes, const int32_t *particles) { // NOLINT(misc-no-recursion)
  const int32_t row = holes[k - 1] * b->own->pitch;
  if (k == 1) return row + particles[0];
  const fdet_edge name = {row + particles[k - 1], node_of(b, k - 1, holes, particles)};
  if (!fdet_ok(b->call) || !make_room(b, k)) return 0;
  int32_t *slot = slot_of(b, k, name);
  if (*slot) return *slot - 1;

  fdet_level *level = &b->own->levels[k];
  fdet_edge *edges = level->edges + (int64_t)level->count * k;
  int32_t others[FDET_TOP_LEVEL];
  memcpy(others, particles, (size_t)(k - 1) * sizeof *others);
  edges[0] = name;
  for (int j = k - 2; j >= 0; j--) {
    others[j] = particles[j + 1];
    edges[k - 1 - j] = (fdet_edge){row + particles[j], node_of(b, k - 1, holes, others)};
  }
  b->nodes++;
  *slot = ++level->count;
  return *slot - 1;
}

static void sort_particles(fdet_excitation *excitation, int32_t *particles) {
  for (int32_t i = 1; i < excitation->level; i++) {
    for (int32_t j = i; j > 0 && particles[j - 1] > particles[j]; j--) {
      const int32_t saved = particles[j];
      particles[j] = particles[j - 1];
      particles[j - 1] = saved;
      excitation->negative = !excitation->negative;
    }
  }
}

typedef struct excited {
  fdet_excitation found;
  int32_t *holes, *particles;
} excited;

static excited excite(const builder *b, int32_t u) {
  const fdet_species_plan *own = b->own;
  excited e = {.holes = b->work + own->n, .particles = b->work + 2 * (int64_t)own->n};
  e.found = fdet_excite(own->occupations + (int64_t)u * own->n, own->n, b->place, e.holes, e.particles, b->work);
  return e;
}

/* How a determinant is found: the level of its node, where the 1 and the 0 count as level 0, and its list, if any. */
typedef struct route {
  uint8_t level, list;
} route;

static route add_determinant(builder *b, int32_t u) {
  fdet_species_plan *own = b->own;
  excited e = excite(b, u);
  const int32_t level = e.found.level;
  own->highest = (int32_t)fdet_max(own->highest, level);
  own->node_of[u] = 2 * (fdet_node_of_one(own) + 1);
  if (level > 1 && level <= FDET_CLOSED_LEVEL) return (route){0, (uint8_t)level};
  const bool full = b->nodes >= (int64_t)NODES_PER_DETERMINANT * own->determinants + NODES_FOR_ANY;
  if (level > (full ? FDET_CLOSED_LEVEL : FDET_TOP_LEVEL)) {
    own->far[own->far_count++] = u;
    return (route){0, 0};
  }
  sort_particles(&e.found, e.particles);
  own->node_of[u] = 2 * (level ? node_of(b, level, e.holes, e.particles) : fdet_node_of_one(own)) + e.found.negative;
  return (route){(uint8_t)level, 1};
}

static void fill_lists(const builder *b, const route *routes) {
  fdet_species_plan *own = b->own;
  int32_t *next[FDET_CLOSED_LEVEL + 1] = {NULL};
  for (int32_t u = 0; u < own->determinants; u++) own->lists[routes[u].list].count += routes[u].list > 0;
  for (int k = 1; k <= FDET_CLOSED_LEVEL; k++) {
    const int64_t length = own->lists[k].count * fdet_listed_length(k);
    next[k] = own->lists[k].entries = fdet_plan_take(b->call, b->planner, length, sizeof(int32_t));
    if (!next[k]) return;
  }
  for (int32_t u = 0; u < own->determinants; u++) {
    const int k = routes[u].list;
    if (k == 0) continue;
    int32_t *entry = next[k];
    next[k] += fdet_listed_length(k);
    if (k == 1) {
      entry[0] = 2 * u + (own->node_of[u] & 1);
      entry[1] = own->node_of[u] >> 1;
      continue;
    }
    const excited e = excite(b, u);
    entry[0] = 2 * u + e.found.negative;
    for (int j = 0; j < k; j++) {
      entry[1 + j] = e.holes[j] * own->pitch;
      entry[1 + k + j] = e.particles[j];
    }
  }
}

static void number_nodes(const builder *b, const route *routes) {
  fdet_species_plan *own = b->own;
  own->nodes = fdet_node_of_one(own) + 2;
  for (int k = 2; k <= FDET_TOP_LEVEL && own->levels[k].count; k++) {
    fdet_level *level = &own->levels[k];
    fdet_plan_give(b->planner, b->tables[k].slots);
    resize_edges(b, k, level->count);
    for (int64_t e = 0; e < (int64_t)level->count * k; e++) level->edges[e].child += own->levels[k - 1].first;
    level->first = own->nodes;
    own->nodes += level->count;
    own->top = k;
  }
  for (int32_t u = 0; u < own->determinants; u++) own->node_of[u] += 2 * own->levels[routes[u].level].first;
}

void fdet_plan_graph(fdet_call *call, fdet_planner *planner, fdet_species_plan *species, const int32_t *place) {
  builder b = {.call = call, .planner = planner, .own = species, .place = place};
  species->node_of = fdet_plan_take(call, planner, species->determinants, sizeof(int32_t));
  species->far = fdet_plan_take(call, planner, species->determinants, sizeof(int32_t));
  b.work = fdet_plan_take(call, planner, 3 * (int64_t)species->n, sizeof(int32_t));
  route *routes = fdet_plan_take(call, planner, species->determinants, sizeof *routes);
  if (!routes) return;
  for (int32_t u = 0; u < species->determinants && fdet_ok(call); u++) routes[u] = add_determinant(&b, u);
  if (fdet_ok(call)) number_nodes(&b, routes);
  if (fdet_ok(call)) fill_lists(&b, routes);
  fdet_plan_give(planner, routes);
  fdet_plan_give(planner, b.work);
}
