/* A lattice as a population: its arrays, and the steps of its kind. */
#include "cpu/lattice/state.h"

#include <string.h>

#include "cpu/runtime/tables.h"

const cpu_lattice_kernels *cpu_lattice_kernels_for(const cpu_device *device, fdet_type type);
CPU_DEFINE_CHOICE(cpu_lattice_kernels_for, cpu_lattice_kernels, _lattice)

fdet_status fdet_cpu_run_lattice(cpu_lattice *lattice, const cpu_lattice_job *job, cpu_task *task, int64_t work,
                                 int64_t scratch, cpu_part *skipped) {
  const fdet_status status =
      fdet_cpu_visit_watched(&(cpu_visit){.population = &lattice->population,
                                          .task = task,
                                          .job = job,
                                          .work = work + (lattice->unbuilt ? lattice->build_work : 0),
                                          .scratch = scratch,
                                          .skipped = skipped});
  if (status == FDET_OK) lattice->unbuilt = false;
  return status;
}

/* ---- The steps of the kind ---- */

static void destroy(cpu_population *population) {
  cpu_lattice *lattice = (cpu_lattice *)population;
  const fdet_host *host = &population->runner->host;
  host->release(host->context, FDET_MEMORY_HOST, lattice->moves, (size_t)lattice->move_room * sizeof(cpu_move));
  if (lattice->jastrow) host->release(host->context, FDET_MEMORY_HOST, lattice->jastrow, cpu_jastrow_bytes(lattice));
  host->release(host->context, FDET_MEMORY_HOST, lattice->parameters, lattice->parameter_bytes);
  host->release(host->context, FDET_MEMORY_HOST, lattice, sizeof *lattice);
}

/* Pending pivots are part of a record, and are copied with it. */
static fdet_status keep_pending(const cpu_population *population) {
  (void)population;
  return FDET_OK;
}

static void begin(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  (void)worker;
  const cpu_lattice *lattice = (const cpu_lattice *)population;
  cpu_walker *walker = cpu_walker_at(lattice, w);
  for (int b = 0; b < lattice->count; b++)
    memset(cpu_part_of(walker, lattice->occupied + lattice->blocks[b].first), 1, (size_t)lattice->blocks[b].particles);
  cpu_mark_unbuilt(lattice, walker);
}

static void restart(const cpu_lattice *lattice, int64_t w, const cpu_worker *worker) {
  cpu_walker *walker = cpu_walker_at(lattice, w);
  cpu_mark_unbuilt(lattice, walker);
  lattice->kernels->build(lattice, w, worker);
  walker->packed_info = cpu_info_of(walker);
}

static void depart(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  const cpu_lattice *lattice = (const cpu_lattice *)population;
  restart(lattice, w, worker);
  if (cpu_walker_at(lattice, w)->on_node) cpu_walker_at(lattice, w)->noted = 0; /* as the pack has it */
}

static void arrive(const cpu_population *population, int64_t w, const cpu_worker *worker) {
  const cpu_lattice *lattice = (const cpu_lattice *)population;
  cpu_walker *walker = cpu_walker_at(lattice, w);
  walker->noted = walker->packed_info == FDET_INFO_REFUSED ? FDET_INFO_REFUSED : 0;
  walker->inversions = 0;
  restart(lattice, w, worker);
}

static const cpu_kind lattice_kind = {destroy, keep_pending, begin, depart, arrive};

/* ---- Making one ---- */

/* Rows a multiple of 8 cache lines apart would crowd into few sets. */
static int64_t pitch_of(int64_t length, int64_t scalar) {
  const int64_t line = CACHE_LINE / scalar;
  return length % (8 * line) == 0 ? length + line : length;
}

static void measure_blocks(cpu_lattice *lattice, fdet_state_setup *setup, const fdet_blocks *blocks) {
  const int64_t scalar = fdet_scalar_bytes(setup->type), span = lattice->kernels->span;
  for (int b = 0; b < blocks->count; b++) {
    cpu_block *block = &lattice->blocks[b];
    block->first = blocks->first_mode[b];
    block->modes = fdet_block_modes(blocks, b);
    block->particles = fdet_block_particles(blocks, b);
    block->holes = block->modes - block->particles;
    block->row_count = lattice->paired ? block->modes : block->holes;
    block->column_count = fdet_block_columns(blocks, b);
    block->width = fdet_round_up(block->column_count, span);
    block->height = fdet_round_up(block->row_count, span);
    block->ld = pitch_of(block->width, scalar);
    block->column_ld = pitch_of(block->height, scalar);
    block->rules = fdet_tableau_rules_of(setup, setup->type, block->particles);
    const int64_t entries = block->row_count * block->width;
    lattice->pivot_work = fdet_max(lattice->pivot_work, entries);
    lattice->build_work += entries * (1 + fdet_min(block->particles, block->row_count) / 2);
  }
  if (!setup->delay)
    setup->delay = (lattice->paired ? cpu_pairing_delay : cpu_lattice_delay)(lattice->pivot_work * scalar);
  setup->delay = fdet_min(setup->delay, fdet_min(LONGEST_DELAY, fdet_max(setup->n, 1)));
  lattice->terms = lattice->paired ? 2 * setup->delay : setup->delay;
  lattice->population.divisible = lattice->pivot_work >= ENTRIES_TO_DIVIDE;
}

static int64_t declare(cpu_lattice *lattice, int64_t bytes) {
  return fdet_cpu_declare(&lattice->population, fdet_round_up(bytes, CACHE_LINE));
}

static void declare_arrays(cpu_lattice *lattice) {
  const int64_t scalar = fdet_scalar_bytes(lattice->population.type);
  declare(lattice, (int64_t)(sizeof(cpu_walker) + (size_t)lattice->count * sizeof(cpu_books)));
  fdet_cpu_place_section(&lattice->population, FDET_LATTICE_INFO, offsetof(cpu_walker, packed_info));
  lattice->occupied = declare(lattice, lattice->modes);
  fdet_cpu_place_section(&lattice->population, FDET_LATTICE_OCCUPIED, (size_t)lattice->occupied);
  lattice->slots = declare(lattice, lattice->modes * (int64_t)sizeof(int32_t));
  lattice->field = declare(lattice, lattice->padded_modes * (int64_t)sizeof(double));
  const int64_t depth = fdet_max(lattice->terms, BUILDING_DELAY);
  int64_t spare = 0;
  for (int b = 0; b < lattice->count; b++) {
    cpu_block *block = &lattice->blocks[b];
    block->columns = declare(lattice, depth * block->column_ld * scalar);
    block->rows = declare(lattice, depth * block->ld * scalar);
    block->table = declare(lattice, block->height * block->ld * scalar);
    spare = fdet_max(spare, block->width * scalar + 2 * ((int64_t)block->modes + 1) * (int64_t)sizeof(int32_t));
  }
  lattice->spare = declare(lattice, spare);
}

static void *carve(cpu_lattice *lattice, int64_t count, size_t each) {
  void *piece = lattice->parameters ? (char *)lattice->parameters + lattice->parameter_bytes : NULL;
  lattice->parameter_bytes += (size_t)fdet_round_up(fdet_max(count * (int64_t)each, 1), CACHE_LINE);
  return piece;
}

/* Without their memory, this only sizes them. */
static void carve_parameters(cpu_lattice *lattice) {
  const size_t scalar = (size_t)fdet_scalar_bytes(lattice->population.type);
  lattice->parameter_bytes = 0;
  lattice->block_of = carve(lattice, lattice->modes, sizeof(int8_t));
  lattice->reference_slots = carve(lattice, lattice->modes, sizeof(int32_t));
  lattice->exponents = carve(lattice, lattice->modes, sizeof(int32_t));
  lattice->diagonal = carve(lattice, lattice->modes, sizeof(double));
  lattice->bias = carve(lattice, lattice->padded_modes, sizeof(double));
  lattice->extents = carve(lattice, lattice->modes, sizeof(cpu_extent));
  for (int b = 0; b < lattice->count; b++) {
    cpu_block *block = &lattice->blocks[b];
    block->orbitals = carve(lattice, block->modes * block->ld, scalar);
    block->reference = carve(lattice, block->height * block->ld, scalar);
    block->dual = carve(lattice, lattice->paired ? 0 : block->particles * block->ld, scalar);
  }
}

static void set_entry(const cpu_lattice *lattice, void *matrix, int64_t at, float value) {
  const fdet_type type = lattice->population.type;
  if (fdet_is_single(type)) {
    ((float *)matrix)[at * fdet_parts(type)] = value;
  } else {
    ((double *)matrix)[at * fdet_parts(type)] = value;
  }
}

static void set_first_parameters(cpu_lattice *lattice) {
  memset(lattice->parameters, 0, lattice->parameter_bytes);
  for (int b = 0; b < lattice->count; b++) {
    cpu_block *block = &lattice->blocks[b];
    block->determinant = (cpu_product){1, 0, 0};
    for (int32_t m = 0; m < block->modes; m++) {
      lattice->block_of[block->first + m] = (int8_t)b;
      lattice->reference_slots[block->first + m] = m < block->particles ? m : ~(m - block->particles);
    }
    for (int64_t j = 0; j < block->particles; j++) {
      const int64_t at = j * block->ld + (lattice->paired ? j ^ 1 : j);
      const float value = lattice->paired && j % 2 ? -1 : 1;
      set_entry(lattice, block->orbitals, at, value);
      set_entry(lattice, lattice->paired ? block->reference : block->dual, at, value);
    }
  }
}

static fdet_status create(fdet_device *opened, fdet_state_setup *setup, const fdet_blocks *blocks,
                          fdet_lattice_state **handle) {
  cpu_device *device = (cpu_device *)opened;
  const fdet_host *host = &device->runner.host;
  void *memory = NULL;
  fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, sizeof(cpu_lattice), &memory);
  if (status != FDET_OK) return status;
  cpu_lattice *lattice = memory;
  *lattice = (cpu_lattice){.population = fdet_cpu_start_population(&device->runner, &lattice_kind, setup),
                           .kernels = cpu_lattice_kernels_for(device, setup->type),
                           .in_double = cpu_lattice_kernels_for(device, fdet_double_of(setup->type)),
                           .modes = setup->n,
                           .padded_modes = fdet_round_up(setup->n, CACHE_LINE / sizeof(double)),
                           .paired = blocks->paired,
                           .unbuilt = true,
                           .count = blocks->count};
  measure_blocks(lattice, setup, blocks);
  declare_arrays(lattice);
  carve_parameters(lattice);
  status = host->acquire(host->context, FDET_MEMORY_HOST, lattice->parameter_bytes, &lattice->parameters);
  if (status != FDET_OK) {
    host->release(host->context, FDET_MEMORY_HOST, lattice, sizeof *lattice);
    return status;
  }
  carve_parameters(lattice);
  set_first_parameters(lattice);
  status = fdet_cpu_fill_population(&lattice->population, setup);
  if (status == FDET_OK) *handle = memory;
  return status;
}

const fdet_lattice_operations fdet_cpu_lattice_operations = {.create = create,
                                                             .load = fdet_cpu_load_lattice,
                                                             .read = fdet_cpu_read_lattice,
                                                             .walk = fdet_cpu_walk,
                                                             .ratios = fdet_cpu_lattice_ratios,
                                                             .propose = fdet_cpu_propose_hops,
                                                             .accept = fdet_cpu_accept_hops};
