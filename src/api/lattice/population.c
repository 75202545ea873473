/* Making and destroying lattices, and the calls that they share with every kind of state. */
#include <string.h>

#include "api/lattice/lattice.h"
#include "api/population/format.h"
#include "kinds.h"

static fdet_sections sections_of(const fdet_state_setup *setup) {
  return (fdet_sections){FDET_LATTICE_INFO + 1, {{1, fdet_round_up(setup->n, 4)}, {1, sizeof(int32_t)}}};
}

static const char *flaw_of(const fdet_state_setup *setup, const unsigned char *const *parts) {
  for (int64_t m = 0; m < fdet_round_up(setup->n, 4); m++)
    if (parts[FDET_LATTICE_OCCUPIED][m] > (m < setup->n)) return "an occupation is out of range";
  int32_t info = 0;
  memcpy(&info, parts[FDET_LATTICE_INFO], sizeof info);
  return info == 0 || info == FDET_INFO_REFUSED || info == FDET_INFO_SINGULAR ? NULL : "the info is not a lattice's";
}

static const fdet_kind lattice_kind = {.number = FDET_KIND_LATTICE, .sections_of = sections_of, .flaw_of = flaw_of};

/* ---- Making one ---- */

static fdet_blocks check_blocks(fdet_call *call, int64_t count, const int64_t *modes, const int64_t *particles) {
  fdet_blocks blocks = {0};
  fdet_check_size(call, "blocks", count, FDET_MAX_BLOCKS);
  if (!count) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`blocks` is 0; a lattice has at least one");
  if (!fdet_check_given(call, "modes", modes) || !fdet_check_given(call, "particles", particles)) return blocks;
  for (int b = 0; b < count; b++) {
    fdet_check_size(call, "modes", modes[b], FDET_MAX_MODES);
    if (fdet_ok(call)) fdet_check_size(call, "the sum of modes", blocks.first_mode[b] + modes[b], FDET_MAX_MODES);
    if (particles[b] < 0 || particles[b] > modes[b])
      fdet_refuse(call, FDET_ERROR_ARGUMENT, "block %d cannot hold %" PRId64 " particles in its %" PRId64 " modes", b,
                  particles[b], modes[b]);
    if (!fdet_ok(call)) break;
    blocks.first_mode[b + 1] = blocks.first_mode[b] + (int32_t)modes[b];
    blocks.first_particle[b + 1] = blocks.first_particle[b] + (int32_t)particles[b];
    blocks.count++;
  }
  return blocks;
}

static void check_paired(fdet_call *call, const fdet_blocks *blocks) {
  if (blocks->count != 1)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`blocks` is %d; a paired lattice has one", (int)blocks->count);
  if (blocks->first_particle[1] % 2)
    fdet_refuse(call, FDET_ERROR_ARGUMENT,
                "a paired lattice cannot hold %d particles: the Pfaffian of an odd number is 0",
                (int)blocks->first_particle[1]);
}

/* It notes in the blocks whether they are paired. */
static fdet_state_setup check_setup(fdet_call *call, fdet_type type, fdet_blocks *blocks, int64_t walkers,
                                    const fdet_lattice_options *given) {
  const int64_t modes = blocks->first_mode[blocks->count];
  fdet_lattice_options options = {.size = sizeof options};
  fdet_read_options(call, given, &options, sizeof options, sizeof options);
  blocks->paired = options.paired != 0;
  if (blocks->paired) check_paired(call, blocks);
  fdet_check_type(call, "type", type);
  fdet_check_size(call, "options.delay", options.delay, INT64_MAX);
  const double tolerance = fdet_choose_tolerance(call, type, options.tolerance);
  const fdet_state_setup setup = {.kind = &lattice_kind,
                                  .type = type,
                                  .n = modes,
                                  .walkers = walkers,
                                  .determinants = 1,
                                  .capacity = fdet_max(options.capacity, walkers),
                                  .delay = fdet_min(options.delay, fdet_max(modes, 1)),
                                  .tolerance = tolerance,
                                  .shared = blocks};
  fdet_check_size(call, "walkers", walkers, FDET_MAX_COUNT);
  fdet_check_size(call, "options.capacity", options.capacity, FDET_MAX_COUNT);
  return setup;
}

static fdet_status populate(fdet_state *state) {
  fdet_lattice *lattice = (fdet_lattice *)state;
  lattice->operations = state->context->backend->lattice;
  lattice->blocks = *(const fdet_blocks *)state->setup.shared;
  state->setup.shared = &lattice->blocks;
  const fdet_status status =
      lattice->operations->create(state->context->device, &state->setup, &lattice->blocks, &lattice->own);
  state->population = (fdet_population *)lattice->own;
  return status;
}

fdet_status fdet_lattice_create(fdet_context *context, fdet_type type, int64_t blocks, const int64_t *modes,
                                const int64_t *particles, int64_t walkers, const fdet_lattice_options *options,
                                fdet_lattice **lattice) {
  fdet_call call;
  if (lattice) *lattice = NULL;
  if (!fdet_begin_on(&call, __func__, context) || !fdet_check_given(&call, "lattice", (const void *)lattice))
    return fdet_end(&call);
  fdet_blocks checked = check_blocks(&call, blocks, modes, particles);
  const fdet_state_setup setup = check_setup(&call, type, &checked, walkers, options);
  *lattice = fdet_state_create(&call, &setup, sizeof(fdet_lattice), populate);
  return fdet_end(&call);
}

void fdet_lattice_destroy(fdet_lattice *lattice) {
  if (lattice) fdet_state_destroy(&lattice->state, sizeof *lattice);
}

_Static_assert(sizeof((fdet_lattice_shape){0}.block_modes) == FDET_MAX_BLOCKS * sizeof(int64_t), "room for each block");

fdet_status fdet_lattice_describe(const fdet_lattice *lattice, fdet_lattice_shape *shape) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice) || !fdet_check_given(&call, "shape", shape) ||
      !fdet_check_struct_size(&call, "shape", shape->size, sizeof *shape))
    return fdet_end(&call);
  const fdet_state_setup *setup = &lattice->state.setup;
  const fdet_blocks *blocks = &lattice->blocks;
  *shape = (fdet_lattice_shape){.size = shape->size,
                                .type = setup->type,
                                .modes = setup->n,
                                .particles = blocks->first_particle[blocks->count],
                                .walkers = setup->walkers,
                                .delay = setup->delay,
                                .capacity = setup->capacity,
                                .tolerance = setup->tolerance,
                                .blocks = blocks->count,
                                .paired = blocks->paired};
  for (int b = 0; b < blocks->count; b++) {
    shape->block_modes[b] = fdet_block_modes(blocks, b);
    shape->block_particles[b] = fdet_block_particles(blocks, b);
  }
  return fdet_end(&call);
}

/* ---- Gathering and packing ---- */

fdet_status fdet_lattice_gather(fdet_lattice *lattice, const fdet_index *walkers) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  return fdet_state_gather(&call, &lattice->state, walkers);
}

fdet_status fdet_lattice_packed_bytes(const fdet_lattice *lattice, int64_t walkers, size_t *bytes) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  return fdet_state_packed_bytes(&call, &lattice->state, walkers, bytes);
}

fdet_status fdet_lattice_pack(fdet_lattice *lattice, const fdet_index *walkers, void *buffer, size_t bytes) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  return fdet_state_pack(&call, &lattice->state, walkers, buffer, bytes);
}

/* A pack does not tell its blocks, so its configurations are checked against the lattice's. */
static void check_packed_particles(fdet_call *call, const fdet_lattice *lattice, const unsigned char *pack,
                                   size_t bytes) {
  const fdet_state_setup *setup = &lattice->state.setup;
  fdet_state_setup packed;
  if (!fdet_format_open(call, &lattice_kind, pack, bytes, &packed)) return;
  fdet_format_check_match(call, "`buffer`", &packed, "the state", setup);
  for (int64_t first = 0; first < packed.walkers && fdet_ok(call);) {
    fdet_occupations occupied =
        fdet_occupation_list(pack + fdet_header_bytes(&lattice_kind), 8, fdet_format_walkers(pack), setup->n);
    occupied.stride = sections_of(setup).of[FDET_LATTICE_OCCUPIED].row_bytes;
    const fdet_fault fault = fdet_occupations_fault(&lattice->blocks, &occupied);
    if (fault.cause)
      fdet_refuse(call, FDET_ERROR_FORMAT,
                  "`buffer` does not match the state: walker %" PRId64
                  " has %.0f particles in block %d, and must have %.0f",
                  first + fault.at[0], fault.values[0], (int)fault.at[1], fault.values[1]);
    first += occupied.count;
    pack += fdet_format_bytes(setup, occupied.count);
  }
}

fdet_status fdet_lattice_unpack(fdet_lattice *lattice, const fdet_index *walkers, const void *buffer, size_t bytes) {
  fdet_call call;
  if (fdet_begin_lattice(&call, __func__, lattice)) check_packed_particles(&call, lattice, buffer, bytes);
  return fdet_ok(&call) ? fdet_state_unpack(&call, &lattice->state, walkers, buffer, bytes) : fdet_end(&call);
}
