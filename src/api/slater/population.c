/* Making and destroying Slater states, and the calls that they share with every kind. */
#include <string.h>

#include "api/population/format.h"
#include "api/slater/slater.h"
#include "kinds.h"

static fdet_sections sections_of(const fdet_state_setup *setup) {
  const fdet_section square = {setup->n, setup->n * fdet_scalar_bytes(setup->type)};
  const fdet_section sign = {1, fdet_scalar_bytes(fdet_double_of(setup->type))};
  const fdet_section logarithm = {1, sizeof(double)}, info = {1, sizeof(int32_t)};
  return (fdet_sections){FDET_SLATER_INFO + 1, {square, square, sign, logarithm, info}};
}

static const fdet_kind slater_kind = {.number = FDET_KIND_SLATER, .sections_of = sections_of};

static fdet_state_setup check_setup(fdet_call *call, fdet_type type, int64_t n, int64_t walkers,
                                    const fdet_slater_options *given) {
  fdet_slater_options options = {.size = sizeof options};
  fdet_read_options(call, given, &options, offsetof(fdet_slater_options, tolerance), sizeof options);
  fdet_check_type(call, "type", type);
  fdet_check_size(call, "n", n, FDET_MAX_ORDER);
  fdet_check_size(call, "options.delay", options.delay, INT64_MAX);
  fdet_check_size(call, "options.determinants", options.determinants, FDET_MAX_COUNT);
  const double tolerance = fdet_choose_tolerance(call, type, options.tolerance);
  const fdet_state_setup setup = {.kind = &slater_kind,
                                  .type = type,
                                  .n = n,
                                  .walkers = options.borrowed ? 0 : walkers,
                                  .determinants = fdet_max(options.determinants, 1),
                                  .capacity = fdet_max(options.capacity, walkers),
                                  .delay = fdet_min(options.delay, fdet_max(n, 1)),
                                  .in_double = fdet_is_single(type) && !options.in_single,
                                  .borrowed = options.borrowed != 0,
                                  .tolerance = tolerance};
  fdet_check_population(call, &setup, "walkers", walkers);
  fdet_check_population(call, &setup, "options.capacity", options.capacity);
  return setup;
}

static fdet_status populate(fdet_state *state) {
  fdet_slater *slater = (fdet_slater *)state;
  slater->operations = &state->context->backend->slater;
  const fdet_status status = slater->operations->create(state->context->device, &state->setup, &slater->own);
  state->population = (fdet_population *)slater->own;
  return status;
}

fdet_status fdet_slater_create(fdet_context *context, fdet_type type, int64_t n, int64_t walkers,
                               const fdet_slater_options *options, fdet_slater **slater) {
  fdet_call call;
  if (slater) *slater = NULL;
  if (!fdet_begin_on(&call, __func__, context) || !fdet_check_given(&call, "slater", (const void *)slater))
    return fdet_end(&call);
  const fdet_state_setup setup = check_setup(&call, type, n, walkers, options);
  if (fdet_ok(&call) && setup.borrowed) fdet_prepare_loans(&call, &setup);
  *slater = fdet_state_create(&call, &setup, fdet_slater_bytes(&setup), populate);
  return fdet_end(&call);
}

void fdet_slater_destroy(fdet_slater *slater) {
  if (slater) fdet_state_destroy(&slater->state, fdet_slater_bytes(&slater->state.setup));
}

static void write_shape(fdet_call *call, const fdet_state_setup *setup, fdet_slater_shape *shape) {
  if (!fdet_check_given(call, "shape", shape)) return;
  const size_t least = offsetof(fdet_slater_shape, tolerance);
  if (!fdet_check_struct_size(call, "shape", shape->size, shape->size < least ? sizeof *shape : least)) return;
  const fdet_slater_shape whole = {shape->size,         setup->type,  setup->n,        setup->walkers,
                                   setup->determinants, setup->delay, setup->capacity, setup->tolerance};
  memcpy(shape, &whole, shape->size < sizeof whole ? least : sizeof whole);
}

fdet_status fdet_slater_describe(const fdet_slater *slater, fdet_slater_shape *shape) {
  fdet_call call;
  if (fdet_begin_slater(&call, __func__, slater)) write_shape(&call, &slater->state.setup, shape);
  return fdet_end(&call);
}

fdet_status fdet_packed_describe(const void *buffer, size_t bytes, fdet_slater_shape *shape) {
  fdet_call call;
  fdet_begin(&call, __func__);
  fdet_state_setup setup;
  if (fdet_check_given(&call, "shape", shape) && fdet_format_open(&call, &slater_kind, buffer, bytes, &setup))
    write_shape(&call, &setup, shape);
  return fdet_end(&call);
}

fdet_status fdet_slater_flush(fdet_slater *slater) {
  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater)) return fdet_end(&call);
  call.pageable = slater->loan.pageable;
  const fdet_status status = fdet_state_flush(&call, &slater->state);
  if (status == FDET_OK) slater->loan.stale = false;
  return status;
}

fdet_status fdet_slater_gather(fdet_slater *slater, const fdet_index *walkers) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  return fdet_state_gather(&call, &slater->state, walkers);
}

fdet_status fdet_slater_packed_bytes(const fdet_slater *slater, int64_t walkers, size_t *bytes) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  return fdet_state_packed_bytes(&call, &slater->state, walkers, bytes);
}

fdet_status fdet_slater_pack(fdet_slater *slater, const fdet_index *walkers, void *buffer, size_t bytes) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  return fdet_state_pack(&call, &slater->state, walkers, buffer, bytes);
}

fdet_status fdet_slater_unpack(fdet_slater *slater, const fdet_index *walkers, const void *buffer, size_t bytes) {
  fdet_call call;
  if (!fdet_begin_owner(&call, __func__, slater)) return fdet_end(&call);
  return fdet_state_unpack(&call, &slater->state, walkers, buffer, bytes);
}
