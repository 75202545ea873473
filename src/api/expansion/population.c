/* Making and destroying sums of determinants, and the calls that they share with every kind. */
#include "api/expansion/expansion.h"
#include "kinds.h"

enum { SPECIES, SCALARS, SHAPES }; /* the extents */

static fdet_sections sections_of(const fdet_state_setup *setup) {
  const fdet_section orbitals = {1, setup->extents[SCALARS] * fdet_scalar_bytes(fdet_double_of(setup->type))};
  return (fdet_sections){FDET_EXPANSION_INFO + 1, {orbitals, {1, sizeof(int32_t)}}};
}

static bool is_plausible(const fdet_state_setup *setup) {
  return setup->extents[SCALARS] >= 0 && setup->extents[SCALARS] <= (int64_t)FDET_MAX_SPECIES * FDET_MAX_ORBITALS;
}

static const fdet_kind expansion_kind = {
    .number = FDET_KIND_EXPANSION,
    .extents = {"its species", "the size of its orbitals", "the hash of its species' shapes"},
    .sections_of = sections_of,
    .is_plausible = is_plausible};

static fdet_state_setup setup_of(const fdet_planner *planner, fdet_type type, int64_t walkers,
                                 const fdet_expansion_options *options) {
  const fdet_expansion_plan *plan = &planner->plan;
  fdet_state_setup setup = {.kind = &expansion_kind,
                            .type = type,
                            .walkers = walkers,
                            .determinants = 1,
                            .capacity = fdet_max(options->capacity, walkers),
                            .delay = 1,
                            .tolerance = options->tolerance,
                            .extents = {[SPECIES] = plan->species, [SCALARS] = plan->scalars},
                            .shared = planner};
  uint64_t hash = 0;
  for (int32_t s = 0; s < plan->species; s++) {
    setup.n = fdet_max(setup.n, plan->of[s].n);
    hash = (hash + ((uint64_t)plan->of[s].orbitals << 16) + (uint64_t)plan->of[s].n) * 0x9E3779B97F4A7C15U;
  }
  setup.extents[SHAPES] = (int64_t)(hash >> 1);
  return setup;
}

static fdet_status populate(fdet_state *state) {
  fdet_expansion *expansion = (fdet_expansion *)state;
  expansion->operations = state->context->backend->expansion;
  expansion->planner = (fdet_planner *)state->setup.shared;
  return expansion->operations->create(state->context->device, &state->setup, &expansion->planner->plan,
                                       &state->population);
}

fdet_status fdet_expansion_create(fdet_context *context, fdet_type type, const fdet_expansion_sum *sum, int64_t walkers,
                                  const fdet_expansion_options *options, fdet_expansion **expansion) {
  fdet_call call;
  if (expansion) *expansion = NULL;
  if (!fdet_begin_on(&call, __func__, context) || !fdet_check_given(&call, "expansion", (const void *)expansion))
    return fdet_end(&call);
  fdet_expansion_options chosen = {.size = sizeof chosen};
  fdet_read_options(&call, options, &chosen, sizeof chosen, sizeof chosen);
  fdet_check_type(&call, "type", type);
  chosen.tolerance = fdet_choose_tolerance(&call, type, chosen.tolerance);
  fdet_planner *planner = fdet_plan_sum(&call, type, sum);
  if (!planner) return fdet_end(&call);
  const fdet_state_setup setup = setup_of(planner, type, walkers, &chosen);
  fdet_check_population(&call, &setup, "walkers", walkers);
  fdet_check_population(&call, &setup, "options.capacity", chosen.capacity);
  *expansion = fdet_state_create(&call, &setup, sizeof(fdet_expansion), populate);
  if (!*expansion) fdet_drop_plan(planner);
  return fdet_end(&call);
}

/* The back end reads the plan to the last, and the context must outlive both. */
void fdet_expansion_destroy(fdet_expansion *expansion) {
  if (!expansion) return;
  fdet_planner *planner = expansion->planner;
  fdet_context *context = expansion->state.context;
  context->references++;
  fdet_state_destroy(&expansion->state, sizeof *expansion);
  fdet_drop_plan(planner);
  fdet_context_drop(context);
}

fdet_status fdet_expansion_describe(const fdet_expansion *expansion, fdet_expansion_shape *shape) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion) || !fdet_check_given(&call, "shape", shape) ||
      !fdet_check_struct_size(&call, "shape", shape->size, sizeof *shape))
    return fdet_end(&call);
  const fdet_state_setup *setup = &expansion->state.setup;
  const fdet_expansion_plan *plan = &expansion->planner->plan;
  *shape = (fdet_expansion_shape){shape->size,    setup->type,     plan->species,   plan->terms,
                                  setup->walkers, setup->capacity, setup->tolerance};
  return fdet_end(&call);
}

fdet_status fdet_expansion_gather(fdet_expansion *expansion, const fdet_index *walkers) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  return fdet_state_gather(&call, &expansion->state, walkers);
}

fdet_status fdet_expansion_packed_bytes(const fdet_expansion *expansion, int64_t walkers, size_t *bytes) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  return fdet_state_packed_bytes(&call, &expansion->state, walkers, bytes);
}

fdet_status fdet_expansion_pack(fdet_expansion *expansion, const fdet_index *walkers, void *buffer, size_t bytes) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  return fdet_state_pack(&call, &expansion->state, walkers, buffer, bytes);
}

fdet_status fdet_expansion_unpack(fdet_expansion *expansion, const fdet_index *walkers, const void *buffer,
                                  size_t bytes) {
  fdet_call call;
  if (!fdet_begin_expansion(&call, __func__, expansion)) return fdet_end(&call);
  return fdet_state_unpack(&call, &expansion->state, walkers, buffer, bytes);
}
