/* The plan of a sum on the device, and the memory that follows from it. */
#include <string.h>

#include "gpu/expansion/state.h"

/* These follow from reasoning about the hardware, and not from measurements. */
enum {
  LEAST_THREADS = 64,         /* a whole sub-group on every port */
  WORK_PER_THREAD = 8,        /* nodes, or entries of a tableau */
  MOST_NODE_BYTES = 44 << 10, /* of scratch memory, which every device has */
  ELIMINATING_THREADS = 128,  /* that have room for a minor, near the home */
  USUAL_SWAPS = 2             /* orbitals by which another reference differs from it */
};

static int64_t scalar_bytes(const fdet_gpu_sum *state) { return fdet_scalar_bytes(fdet_double_of(state->sums.type)); }

static int64_t take(int64_t *used, int64_t count, int64_t each) {
  const int64_t offset = *used;
  *used += fdet_round_up(count * each, FDET_SECTOR_BYTES);
  return offset;
}

/* ---- The copy. It is put together on the host, or only measured while `host` is NULL. ---------------------------- */

typedef struct image {
  char *host, *device;
  int64_t used;
} image;

/* Returns the array's address on the device. Without `data` it stays zero. */
static void *put(image *to, const void *data, int64_t count, size_t each) {
  const int64_t offset = take(&to->used, count, (int64_t)each);
  if (!to->host) return NULL;
  if (data && count) memcpy(to->host + offset, data, (size_t)count * each);
  return to->device + offset;
}

static void *on_host(const image *from, const void *array) { return from->host + ((const char *)array - from->device); }

/* A counting sort, in two rounds: the first has no `uses`, and counts two places on. */
static void note_use(int64_t *firsts, fdet_use *uses, int32_t node, fdet_use use) {
  if (uses) {
    uses[firsts[node + 1]++] = use;
  } else {
    firsts[node + 2]++;
  }
}

static void note_uses(const fdet_species_plan *plan, int64_t *firsts, fdet_use *uses) {
  const int32_t one = fdet_node_of_one(plan);
  for (int32_t u = 0; u < plan->determinants; u++)
    note_use(firsts, uses, plan->node_of[u] >> 1, (fdet_use){plan->nodes + u, 2 * one + (plan->node_of[u] & 1)});
  for (int32_t k = 2; k <= plan->top; k++) {
    const fdet_level *level = &plan->levels[k];
    for (int64_t e = 0; e < (int64_t)level->count * k; e++) {
      const fdet_edge edge = level->edges[e];
      const int32_t user = level->first + (int32_t)(e / k), negative = (int32_t)(e % k) & 1;
      note_use(firsts, uses, edge.entry, (fdet_use){user, 2 * edge.child + negative});
      note_use(firsts, uses, edge.child, (fdet_use){user, 2 * edge.entry + negative});
    }
  }
}

static void put_graph(image *to, const fdet_species_plan *plan, fdet_gpu_species *own) {
  int64_t uses = plan->determinants;
  for (int32_t k = 2; k <= plan->top; k++) {
    const int64_t edges = (int64_t)plan->levels[k].count * k;
    own->plan.levels[k].edges = put(to, plan->levels[k].edges, edges, sizeof(fdet_edge));
    uses += 2 * edges;
  }
  own->plan.node_of = put(to, plan->node_of, plan->determinants, sizeof(int32_t));
  own->plan.far = put(to, plan->far, plan->far_count, sizeof(int32_t));
  own->first_uses = put(to, NULL, plan->nodes + 2, sizeof(int64_t));
  own->uses = put(to, NULL, uses, sizeof(fdet_use));
  if (!to->host) return;
  int64_t *firsts = on_host(to, own->first_uses);
  note_uses(plan, firsts, NULL);
  for (int32_t node = 0; node < plan->nodes; node++) firsts[node + 2] += firsts[node + 1];
  note_uses(plan, firsts, on_host(to, own->uses));
}

static fdet_gpu_species put_species(image *to, fdet_gpu_sum *state, const fdet_species_plan *plan) {
  const int64_t n = plan->n, terms = state->plan->terms, scalar = scalar_bytes(state);
  fdet_gpu_species own = {.plan = *plan};
  own.plan.order = put(to, plan->order, n + plan->outer, sizeof(int32_t));
  own.plan.occupations = put(to, plan->occupations, n * plan->determinants, sizeof(int32_t));
  own.plan.starts = put(to, plan->starts, plan->determinants + 1, sizeof(int32_t));
  own.plan.coefficients = put(to, plan->coefficients, terms, (size_t)scalar);
  own.plan.partners = put(to, plan->partners, terms, sizeof(int32_t));
  own.plan.numbers = put(to, plan->numbers, state->plan->species > 2 ? terms : 0, sizeof(int32_t));
  put_graph(to, plan, &own);

  int64_t *record = &state->sums.record_bytes;
  own.order = take(record, n + plan->outer, sizeof(int32_t));
  own.lengths = take(record, n, sizeof(double));
  own.tableau = take(record, n * (n + plan->outer), scalar);
  own.slope = take(record, n * plan->outer, scalar);
  own.minors = take(record, plan->determinants, scalar);
  own.weights = take(record, plan->determinants, scalar);
  return own;
}

static void put_plan(image *to, fdet_gpu_sum *state) {
  const fdet_expansion_plan *plan = state->plan;
  fdet_sums *sums = &state->sums;
  sums->record_bytes = 0;
  take(&sums->record_bytes, plan->species, sizeof(fdet_gpu_books));
  sums->of = put(to, NULL, plan->species, sizeof *sums->of);
  sums->determinants = put(to, plan->determinants, (int64_t)plan->terms * plan->species, sizeof(int32_t));
  for (int32_t s = 0; s < plan->species; s++) {
    const fdet_gpu_species own = put_species(to, state, &plan->of[s]);
    if (to->host) memcpy(on_host(to, sums->of + s), &own, sizeof own);
  }
}

/* ---- Work space ------------------------------------------------------------------------------------------------- */

static int32_t threads_for(int64_t work, int32_t most) {
  int32_t threads = LEAST_THREADS;
  while (threads < most && (int64_t)threads * WORK_PER_THREAD < work) threads *= 2;
  return threads;
}

static int64_t pool_bytes(const fdet_species_plan *plan, int64_t scalar) {
  const int64_t highest = fdet_highest_level(plan), workers = fdet_min(ELIMINATING_THREADS, plan->determinants);
  const int64_t usual = fdet_min(fdet_min(plan->highest, 2 * (int64_t)FDET_TOP_LEVEL) + USUAL_SWAPS, highest);
  return fdet_max(fdet_minor_bytes(plan->n, highest, scalar), workers * fdet_minor_bytes(plan->n, usual, scalar));
}

static void lay_out_workshops(fdet_gpu_sum *state) {
  const fdet_expansion_plan *plan = state->plan;
  const int64_t scalar = scalar_bytes(state);
  int64_t entries = 0, nodes = 0, pool = 0;
  for (int32_t s = 0; s < plan->species; s++) {
    const fdet_species_plan *own = &plan->of[s];
    entries = fdet_max(entries, (int64_t)own->n * own->orbitals);
    nodes = fdet_max(nodes, own->nodes);
    pool = fdet_max(pool, pool_bytes(own, scalar));
  }
  fdet_sum_workshops w = {.threads = threads_for(entries, FDET_SUM_THREADS)};
  w.row = take(&w.bytes_each, plan->most_orbitals, scalar);
  w.column = take(&w.bytes_each, plan->most_orbitals, scalar);
  w.line = take(&w.bytes_each, plan->most_orbitals + 1, scalar);
  state->for_rows = w;
  w.threads = threads_for(fdet_max(fdet_max(entries, nodes), plan->terms / 16), FDET_SETTLE_THREADS);
  w.node_bytes = 2 * nodes * scalar <= MOST_NODE_BYTES ? (int32_t)(2 * nodes * scalar) : 0;
  w.origins = take(&w.bytes_each, plan->most_orbitals, sizeof(int32_t));
  w.place = take(&w.bytes_each, plan->most_orbitals, sizeof(int32_t));
  w.nodes = take(&w.bytes_each, w.node_bytes ? 0 : 2 * nodes, scalar);
  w.pool = take(&w.bytes_each, pool, 1);
  w.pool_bytes = pool;
  state->for_settling = w;
}

fdet_status fdet_gpu_upload_plan(fdet_device *device, fdet_gpu_sum *state) {
  const fdet_host *host = device->host;
  lay_out_workshops(state);
  image measured = {0};
  put_plan(&measured, state);
  const size_t bytes = (size_t)measured.used;
  FDET_TRY(fdet_gpu_grow(device, &state->plan_memory, bytes));
  void *memory = NULL;
  FDET_TRY(host->acquire(host->context, FDET_MEMORY_HOST, bytes, &memory));
  put_plan(&(image){memset(memory, 0, bytes), state->plan_memory.data, 0}, state);
  fdet_status status = fdet_port_copy(device->port, state->plan_memory.data, memory, bytes);
  if (!status) status = fdet_port_synchronize(device->port);
  host->release(host->context, FDET_MEMORY_HOST, memory, bytes);
  return status;
}
