/* Loading a lattice's parameters and configurations, and reading them and the amplitudes. */
#include <string.h>

#include "cpu/lattice/state.h"
#include "cpu/runtime/watch.h"

/* ---- Orbitals ---- */

typedef struct orbitals_job {
  cpu_lattice *lattice;
  const fdet_batch *orbitals;
} orbitals_job;

/* Returns the bytes of scratch memory that the drafts take. Without any, it only counts them. */
static int64_t make_drafts(const orbitals_job *job, cpu_draft *drafts, const cpu_worker *worker) {
  const cpu_lattice *lattice = job->lattice;
  int64_t used = 0;
  for (int b = 0; b < lattice->count; b++) {
    const cpu_matrix orbitals = cpu_matrix_at(&job->orbitals[b], 0);
    const cpu_worker own = {worker->scratch ? (char *)worker->scratch + used : NULL, worker->threads};
    used += lattice->in_double->draft(&drafts[b], &lattice->blocks[b], &orbitals, &own);
  }
  return used;
}

/* An interruption can come only before the first draft is adopted. */
static void replace_orbitals(const void *argument, int64_t item, const cpu_worker *worker) {
  (void)item;
  const orbitals_job *job = argument;
  cpu_draft drafts[FDET_MAX_BLOCKS];
  make_drafts(job, drafts, worker);
  for (int b = 0; b < job->lattice->count; b++) {
    const cpu_matrix orbitals = cpu_matrix_at(&job->orbitals[b], 0);
    job->lattice->kernels->adopt(job->lattice, b, &drafts[b], &orbitals);
  }
}

static void replace_pairing(const void *argument, int64_t item, const cpu_worker *worker) {
  (void)item;
  const orbitals_job *job = argument;
  const cpu_matrix pairing = cpu_matrix_at(job->orbitals, 0);
  if (pairing.data) job->lattice->kernels->adopt_pairing(job->lattice, &pairing, worker->scratch);
}

static fdet_status load_orbitals(cpu_lattice *lattice, const fdet_batch *orbitals) {
  const orbitals_job job = {lattice, orbitals};
  if (lattice->paired) {
    const cpu_plan alone = {.items = 1, .scratch = 2 * lattice->modes * (int64_t)sizeof(double)};
    return fdet_cpu_run(lattice->population.runner, &alone, replace_pairing, &job);
  }
  cpu_draft drafts[FDET_MAX_BLOCKS];
  cpu_plan plan = {.items = 1,
                   .scratch = CACHE_LINE + make_drafts(&job, drafts, &(cpu_worker){NULL, 1}),
                   .divisible = lattice->population.divisible};
  for (int b = 0; b < lattice->count; b++) plan.work += orbitals[b].rows * orbitals[b].columns * orbitals[b].columns;
  return fdet_cpu_run_watched(lattice->population.runner, &plan, replace_orbitals, &job);
}

/* ---- The Jastrow matrix ---- */

static void load_jastrow(cpu_lattice *lattice, const fdet_batch *given) {
  const int64_t modes = lattice->modes, ld = lattice->padded_modes, line = CACHE_LINE / sizeof(double);
  double *jastrow = lattice->jastrow;
  memset(jastrow, 0, cpu_jastrow_bytes(lattice));
  for (int64_t i = 0; i < modes; i++) {
    lattice->diagonal[i] = fdet_jastrow_at(given, i, i);
    for (int64_t j = i + 1; j < modes; j++) {
      const double value = fdet_jastrow_at(given, i, j);
      if (value != 0) jastrow[i * ld + j] = jastrow[j * ld + i] = value;
    }
    int64_t first = 0, end = modes;
    while (end > 0 && jastrow[i * ld + end - 1] == 0) end--;
    while (first < end && jastrow[i * ld + first] == 0) first++;
    lattice->extents[i] = (cpu_extent){(int32_t)(first / line * line), (int32_t)fdet_round_up(end, line)};
  }
}

static void read_jastrow(const cpu_lattice *lattice, const fdet_batch *out) {
  void *data = fdet_matrix_at(out, 0);
  for (int64_t i = 0; i < lattice->modes; i++)
    for (int64_t j = 0; j < lattice->modes; j++) {
      const double off_diagonal = lattice->jastrow ? lattice->jastrow[i * lattice->padded_modes + j] : 0;
      const double value = i == j ? lattice->diagonal[i] : off_diagonal;
      const int64_t at = i * out->row_stride + j * out->column_stride;
      if (out->type == FDET_FLOAT32) {
        ((float *)data)[at] = (float)value;
      } else {
        ((double *)data)[at] = value;
      }
    }
}

/* ---- Loading ---- */

static bool is_plain(const fdet_occupations *view) {
  return view->bits == 8 && view->mode_stride == 1 && view->encoding == FDET_INTEGER;
}

static void load_walker(const void *argument, int64_t w, const cpu_worker *worker) {
  (void)worker;
  const cpu_lattice_job *job = argument;
  const cpu_lattice *lattice = job->lattice;
  const fdet_occupations *given = job->contents->occupied;
  cpu_walker *walker = cpu_walker_at(lattice, w);
  walker->noted = walker->inversions = 0;
  if (job->contents->jastrow) walker->field_life = 0;
  if (given || job->contents->orbitals) cpu_mark_unbuilt(lattice, walker);
  if (!given) return;
  uint8_t *occupied = cpu_part_of(walker, lattice->occupied);
  memset(occupied + lattice->modes, 0, (size_t)(fdet_round_up(lattice->modes, 4) - lattice->modes));
  if (is_plain(given)) {
    memcpy(occupied, (const uint8_t *)given->data + w * given->stride, (size_t)lattice->modes);
  } else {
    for (int64_t m = 0; m < lattice->modes; m++) occupied[m] = fdet_occupation_at(given, w, m) != 0;
  }
}

/* Whatever can fail comes first. */
fdet_status fdet_cpu_load_lattice(fdet_lattice_state *state, const fdet_lattice_contents *contents) {
  cpu_lattice *lattice = (cpu_lattice *)state;
  const fdet_host *host = &lattice->population.runner->host;
  const bool with_jastrow = contents->jastrow && lattice->modes;
  void *room = NULL;
  fdet_status status = FDET_OK;
  if (with_jastrow && !lattice->jastrow)
    status = host->acquire(host->context, FDET_MEMORY_HOST, cpu_jastrow_bytes(lattice), &room);
  if (status == FDET_OK && contents->orbitals) status = load_orbitals(lattice, contents->orbitals);
  if (status != FDET_OK) {
    if (room) host->release(host->context, FDET_MEMORY_HOST, room, cpu_jastrow_bytes(lattice));
    return status;
  }
  if (room) lattice->jastrow = room;
  if (with_jastrow) load_jastrow(lattice, contents->jastrow);
  for (int64_t m = 0; (with_jastrow || contents->orbitals) && m < lattice->modes; m++)
    lattice->bias[m] = lattice->diagonal[m] / 2 + lattice->exponents[m] * CPU_LOG_2;
  if (contents->occupied) lattice->population.walkers = contents->occupied->count;
  lattice->unbuilt |= contents->occupied || contents->orbitals;
  return fdet_cpu_visit(&(cpu_visit){.population = &lattice->population,
                                     .task = load_walker,
                                     .job = &(cpu_lattice_job){.lattice = lattice, .contents = contents},
                                     .work = lattice->modes});
}

/* ---- Reading ---- */

static void read_books(const void *argument, int64_t w, const cpu_worker *worker) {
  (void)worker;
  const cpu_lattice_job *job = argument;
  const cpu_lattice *lattice = job->lattice;
  const fdet_occupations *out = job->contents->occupied;
  cpu_walker *walker = cpu_walker_at(lattice, w);
  if (job->contents->inversions) job->contents->inversions[w] = walker->inversions;
  if (!out) return;
  const uint8_t *occupied = cpu_part_of(walker, lattice->occupied);
  if (is_plain(out)) {
    memcpy((uint8_t *)out->data + w * out->stride, occupied, (size_t)lattice->modes);
  } else {
    for (int64_t m = 0; m < lattice->modes; m++) fdet_occupation_set(out, w, m, occupied[m]);
  }
}

/* Whether an odd permutation puts a block's particles from the order of their slots into that of their modes. */
static bool is_odd(const cpu_lattice *lattice, const cpu_block *block, cpu_walker *walker) {
  const int32_t *slots = cpu_part_of(walker, lattice->slots);
  int32_t *order = cpu_part_of(walker, lattice->spare), count = 0;
  for (int32_t m = block->first; m < block->first + block->modes; m++) {
    order[count] = slots[m];
    count += slots[m] >= 0;
  }
  bool odd = false;
  for (int32_t i = 0; i < count; i++)
    for (int32_t slot = order[i]; slot != i; odd = !odd) {
      const int32_t next = order[slot];
      order[slot] = slot;
      slot = next;
      order[i] = next;
    }
  return odd;
}

static cpu_determinant amplitude_of(const cpu_lattice *lattice, cpu_walker *walker) {
  cpu_product product = {1, 0, 0};
  for (int b = 0; b < lattice->count; b++) {
    product = cpu_product_times(product, walker->books[b].determinant);
    if (is_odd(lattice, &lattice->blocks[b], walker))
      product = (cpu_product){-product.re, -product.im, product.exponent};
  }
  cpu_determinant amplitude = cpu_determinant_of(product, !fdet_is_complex(lattice->population.type));
  const uint8_t *occupied = cpu_part_of(walker, lattice->occupied);
  const double *field = cpu_part_of(walker, lattice->field);
  double twice = 0;
  for (int64_t m = 0; m < lattice->modes; m++) twice += occupied[m] * (field[m] + lattice->bias[m]);
  amplitude.logabsdet += twice / 2;
  return amplitude;
}

static void read_amplitude(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_lattice_job *job = argument;
  const cpu_lattice *lattice = job->lattice;
  const fdet_determinants *out = &job->contents->amplitudes;
  lattice->kernels->build(lattice, w, worker);
  cpu_walker *walker = cpu_walker_at(lattice, w);
  const bool needed = !walker->on_node && (out->sign || out->logabsdet);
  cpu_determinant amplitude = needed ? amplitude_of(lattice, walker) : cpu_broken_determinant(FDET_INFO_SINGULAR);
  amplitude.info = cpu_info_of(walker);
  cpu_determinant_store(out, w, fdet_parts(lattice->population.type), &amplitude);
}

fdet_status fdet_cpu_read_lattice(fdet_lattice_state *state, const fdet_lattice_contents *contents) {
  cpu_lattice *lattice = (cpu_lattice *)state;
  const cpu_lattice_job job = {.lattice = lattice, .contents = contents};
  for (int b = 0; contents->orbitals && b < lattice->count; b++) {
    const cpu_block *block = &lattice->blocks[b];
    const cpu_matrix out = cpu_matrix_at(&contents->orbitals[b], 0);
    if (out.data)
      lattice->kernels->copy(&out, &(cpu_matrix){block->orbitals, out.type, out.rows, out.columns, block->ld, 1});
  }
  if (contents->jastrow) read_jastrow(lattice, contents->jastrow);
  fdet_status status = FDET_OK;
  if (contents->occupied || contents->inversions)
    status = fdet_cpu_visit(
        &(cpu_visit){.population = &lattice->population, .task = read_books, .job = &job, .work = lattice->modes});
  const fdet_determinants *amplitudes = &contents->amplitudes;
  if (status == FDET_OK && (amplitudes->sign || amplitudes->logabsdet || amplitudes->info))
    status = fdet_cpu_run_lattice(lattice, &job, read_amplitude, 32 * lattice->modes, 0, NULL);
  if (status != FDET_OK || !contents->derivatives) return status;
  /* The count of workers, and so the workspace, must not depend on whether the walkers are built. */
  const int64_t work = (lattice->unbuilt ? 1 : 2) * lattice->build_work + 4 * lattice->pivot_work;
  return fdet_cpu_run_lattice(lattice, &job, lattice->kernels->derivatives, work,
                              lattice->kernels->derivative_scratch(lattice), NULL);
}
