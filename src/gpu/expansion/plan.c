/* The plan of a sum on the device, and the memory that follows from it. */
#include <stdlib.h>
#include <string.h>

#include "gpu/expansion/state.h"

enum {
  LEAST_THREADS = 64,             /* a whole sub-group on every port */
  WORK_PER_THREAD = 8,            /* nodes, or entries of a tableau; 2 and 32 were slower on an H100 */
  MOST_SCRATCH_BYTES = 200 << 10, /* if the device has that */
  ELIMINATING_THREADS = 128,      /* that have room for a minor, near the home */
  USUAL_SWAPS = 2                 /* orbitals by which another reference differs from it */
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
  const int32_t one = fdet_node_of_one(plan), *entry = plan->lists[1].entries;
  for (int32_t i = 0; i < plan->lists[1].count; i++, entry += fdet_listed_length(1))
    note_use(firsts, uses, entry[1], (fdet_use){plan->nodes + (entry[0] >> 1), 2 * one + (entry[0] & 1)});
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
  int64_t uses = plan->lists[1].count;
  for (int32_t k = 2; k <= plan->top; k++) {
    const int64_t edges = (int64_t)plan->levels[k].count * k;
    own->plan.levels[k].edges = put(to, plan->levels[k].edges, edges, sizeof(fdet_edge));
    uses += 2 * edges;
  }
  own->plan.far = put(to, plan->far, plan->far_count, sizeof(int32_t));
  own->first_uses = put(to, NULL, plan->nodes + 2, sizeof(int64_t));
  own->uses = put(to, NULL, uses, sizeof(fdet_use));
  if (!to->host) return;
  int64_t *firsts = on_host(to, own->first_uses);
  note_uses(plan, firsts, NULL);
  for (int32_t node = 0; node < plan->nodes; node++) firsts[node + 2] += firsts[node + 1];
  note_uses(plan, firsts, on_host(to, own->uses));
}

static int by_target(const void *a, const void *b) {
  const fdet_stage_step *x = a, *y = b;
  return x->target != y->target ? x->target - y->target : x->from - y->from;
}

/* Of `count` determinants of level k, from `listed` on. */
static void plan_round(const int32_t *listed, int32_t count, int k, int32_t threads, fdet_stage_step *steps) {
  fdet_stage_step sorted[FDET_MOST_STAGED * FDET_SETTLE_THREADS];
  const int32_t each = k * k, total = count * each, staged = FDET_STAGED(k);
  for (int32_t at = 0; at < total; at++) {
    const int32_t i = at / each, *rows = listed + i * fdet_listed_length(k) + 1, *columns = rows + k;
    sorted[at] = (fdet_stage_step){(i / threads * each + at % each) * threads + i % threads,
                                   rows[at % each / k] + columns[at % k]};
  }
  qsort(sorted, (size_t)total, sizeof *sorted, by_target);
  for (int32_t at = 0; at < staged * threads; at++) steps[at].target = FDET_RUN_GOES_ON;
  for (int32_t at = 0, head = 0; at < total; at++) {
    const int32_t thread = at / staged, target = sorted[at].target;
    if (at == 0 || sorted[at - 1].target != target) head = thread;
    fdet_stage_step *step = &steps[at % staged * threads + thread];
    step->from = sorted[at].from;
    if (at + 1 < total && (at + 1) % staged && sorted[at + 1].target == target) continue;
    step->target = head == thread ? target : FDET_RUN_CARRIED;
    if (head < thread) steps[staged * threads + head] = (fdet_stage_step){thread - head, target};
  }
}

static const fdet_stage_step *put_rounds(image *to, const fdet_minor_list *list, int k, int32_t threads) {
  const int64_t each = (int64_t)FDET_STAGED(k) / k / k * threads, steps = (int64_t)(FDET_STAGED(k) + 1) * threads;
  const int64_t count = (list->count + each - 1) / each;
  const fdet_stage_step *rounds = put(to, NULL, count * steps, sizeof *rounds);
  for (int64_t r = 0; to->host && r < count; r++) {
    plan_round(list->entries + r * each * fdet_listed_length(k), (int32_t)fdet_min(each, list->count - r * each), k,
               threads, on_host(to, rounds + r * steps));
  }
  return rounds;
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
  for (int k = 1; k <= FDET_CLOSED_LEVEL; k++) {
    const fdet_minor_list *list = &plan->lists[k];
    own.plan.lists[k].entries = put(to, list->entries, list->count * fdet_listed_length(k), sizeof(int32_t));
    if (k > 1) own.rounds[k] = put_rounds(to, list, k, state->for_settling.threads);
  }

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

static fdet_sum_array take_array(fdet_sum_workshops *w, int64_t bytes, int64_t room) {
  if (w->scratch_bytes + bytes > room) return (fdet_sum_array){take(&w->bytes_each, bytes, 1), bytes, false};
  w->scratch_bytes += (int32_t)bytes;
  return (fdet_sum_array){w->scratch_bytes - bytes, bytes, true};
}

static void lay_out_workshops(fdet_gpu_sum *state, const fdet_limits *limits) {
  const fdet_expansion_plan *plan = state->plan;
  const int64_t scalar = scalar_bytes(state);
  int64_t entries = 0, nodes = 0, determinants = 0, pool = 0;
  for (int32_t s = 0; s < plan->species; s++) {
    const fdet_species_plan *own = &plan->of[s];
    entries = fdet_max(entries, (int64_t)own->n * own->orbitals);
    nodes = fdet_max(nodes, own->nodes);
    determinants = fdet_max(determinants, own->determinants);
    pool = fdet_max(pool, fdet_max(pool_bytes(own, scalar), scalar * own->n * own->n));
  }
  fdet_sum_workshops w = {.threads = threads_for(entries, FDET_SUM_THREADS), .scratch_bytes = FDET_PARTIAL_BYTES};
  w.row = take(&w.bytes_each, plan->most_orbitals, scalar);
  w.column = take(&w.bytes_each, plan->most_orbitals, scalar);
  w.line = take(&w.bytes_each, plan->most_orbitals + 1, scalar);
  state->for_rows = w;
  const int64_t room = fdet_min(MOST_SCRATCH_BYTES, limits->scratch_bytes), staged = (FDET_MOST_STAGED + 1) * scalar;
  w.threads = threads_for(fdet_max(fdet_max(entries, nodes + 4 * determinants), plan->terms / 16), FDET_SETTLE_THREADS);
  while (w.threads > LEAST_THREADS && w.threads * staged > room / 2) w.threads /= 2;
  w.stage = take_array(&w, w.threads * staged, room);
  w.values = take_array(&w, nodes * scalar, room);
  w.weights = take_array(&w, nodes * scalar, room);
  w.origins = take(&w.bytes_each, plan->most_orbitals, sizeof(int32_t));
  w.place = take(&w.bytes_each, plan->most_orbitals, sizeof(int32_t));
  w.pool = take(&w.bytes_each, pool, 1);
  w.pool_bytes = pool;
  state->for_settling = w;
}

fdet_status fdet_gpu_upload_plan(fdet_device *device, fdet_gpu_sum *state) {
  const fdet_host *host = device->host;
  lay_out_workshops(state, &device->port->limits);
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
