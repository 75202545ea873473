/* The calls on a Pfaffian state. */
#include "api/population/state.h"
#include "api/check/sweeps.h"
#include "api/check/table.h"
#include "api/pfaffian/reading.h"
#include "kinds.h"

struct fdet_pfaffian {
  fdet_state state;
  const struct fdet_pfaffian_operations *operations;
};

static bool begin(fdet_call *call, const char *function, const fdet_pfaffian *pfaffian) {
  fdet_begin(call, function);
  if (pfaffian) call->context = pfaffian->state.context;
  return fdet_check_given(call, "pfaffian", pfaffian);
}

/* A view with one rows x n matrix, or a set of vectors, for each of `count` walkers. NULL if the call has failed. */
static const fdet_batch *check_rows(fdet_call *call, const fdet_pfaffian *pfaffian, const char *name,
                                    fdet_access access, const fdet_batch *view, int64_t count, int64_t rows) {
  const fdet_state_setup *setup = &pfaffian->state.setup;
  return fdet_check_vectors(call, name, access, view, setup->type, count, rows, setup->n);
}

/* ---- Making one ---- */

static fdet_sections sections_of(const fdet_state_setup *setup) {
  const fdet_section square = {setup->n, setup->n * fdet_scalar_bytes(setup->type)};
  const fdet_section sign = {1, fdet_scalar_bytes(fdet_double_of(setup->type))};
  return (fdet_sections){FDET_SLATER_INFO + 1, {square, square, sign, {1, sizeof(double)}, {1, sizeof(int32_t)}}};
}

static const fdet_kind pfaffian_kind = {.number = FDET_KIND_PFAFFIAN, .sections_of = sections_of};

static fdet_state_setup check_setup(fdet_call *call, fdet_type type, int64_t n, int64_t walkers,
                                    const fdet_pfaffian_options *given) {
  fdet_pfaffian_options options = {.size = sizeof options};
  fdet_read_options(call, given, &options, sizeof options, sizeof options);
  fdet_check_type(call, "type", type);
  fdet_check_size(call, "n", n, FDET_MAX_ORDER);
  if (n % 2)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`n` is %" PRId64 ", and must be even: an odd order has Pfaffian 0", n);
  fdet_check_size(call, "options.delay", options.delay, INT64_MAX);
  const double tolerance = fdet_choose_tolerance(call, type, options.tolerance);
  const fdet_state_setup setup = {.kind = &pfaffian_kind,
                                  .type = type,
                                  .n = n,
                                  .walkers = walkers,
                                  .determinants = 1,
                                  .capacity = fdet_max(options.capacity, walkers),
                                  .delay = fdet_min(options.delay, fdet_max(n, 1)),
                                  .in_double = fdet_is_single(type),
                                  .tolerance = tolerance};
  fdet_check_population(call, &setup, "walkers", walkers);
  fdet_check_population(call, &setup, "options.capacity", options.capacity);
  return setup;
}

static fdet_status populate(fdet_state *state) {
  fdet_pfaffian *pfaffian = (fdet_pfaffian *)state;
  pfaffian->operations = state->context->backend->pfaffian;
  return pfaffian->operations->create(state->context->device, &state->setup, &state->population);
}

fdet_status fdet_pfaffian_create(fdet_context *context, fdet_type type, int64_t n, int64_t walkers,
                                 const fdet_pfaffian_options *options, fdet_pfaffian **pfaffian) {
  fdet_call call;
  if (pfaffian) *pfaffian = NULL;
  if (!fdet_begin_on(&call, __func__, context) || !fdet_check_given(&call, "pfaffian", (const void *)pfaffian))
    return fdet_end(&call);
  const fdet_state_setup setup = check_setup(&call, type, n, walkers, options);
  *pfaffian = fdet_state_create(&call, &setup, sizeof **pfaffian, populate);
  return fdet_end(&call);
}

void fdet_pfaffian_destroy(fdet_pfaffian *pfaffian) {
  if (pfaffian) fdet_state_destroy(&pfaffian->state, sizeof *pfaffian);
}

fdet_status fdet_pfaffian_describe(const fdet_pfaffian *pfaffian, fdet_pfaffian_shape *shape) {
  fdet_call call;
  if (begin(&call, __func__, pfaffian) && fdet_check_given(&call, "shape", shape) &&
      fdet_check_struct_size(&call, "shape", shape->size, sizeof *shape)) {
    const fdet_state_setup *s = &pfaffian->state.setup;
    *shape = (fdet_pfaffian_shape){shape->size, s->type, s->n, s->walkers, s->delay, s->capacity, s->tolerance};
  }
  return fdet_end(&call);
}

fdet_status fdet_pfaffian_load(fdet_pfaffian *pfaffian, const fdet_batch *a, const fdet_index *walkers,
                               uint32_t flags) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  fdet_state *state = &pfaffian->state;
  fdet_check_flags(&call, flags, READING_FLAGS);
  const fdet_reading reading = check_reading(&call, flags);
  const fdet_selection chosen = fdet_select(&call, state, walkers);
  const fdet_batch *matrices = check_rows(&call, pfaffian, "a", FDET_READ, a, chosen.members, state->setup.n);
  if (fdet_admit(&call, state) && chosen.members)
    call.status = pfaffian->operations->load(state->population, matrices, fdet_listed(&chosen), reading);
  return fdet_end_cancelling(&call, state);
}

/* ---- Moves ---- */

/* Checks whichever parts the move has, and makes it. `mask` is the name of that argument. */
static fdet_status run_move(const char *function, fdet_pfaffian *pfaffian, fdet_move move, bool proposing,
                            const char *mask, uint32_t flags) {
  fdet_call call;
  if (!begin(&call, function, pfaffian)) return fdet_end(&call);
  fdet_state *state = &pfaffian->state;
  const int64_t walkers = state->setup.walkers;
  fdet_check_flags(&call, flags, FDET_FORCE);
  if (proposing) {
    fdet_check_lines(&call, "row", move.row, 1, walkers, state->setup.n);
    move.values = check_rows(&call, pfaffian, "values", FDET_READ, move.values, walkers, FDET_ANY);
    if (!move.values) return fdet_end(&call);
    if (!move.values->rows) fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`values` has 0 rows, and so no candidate");
    if (move.ratios)
      move.ratios = fdet_check_vectors(&call, "ratios", FDET_WRITE, move.ratios, state->setup.type, walkers, 1,
                                       move.values->rows);
  }
  const fdet_commit *commit = move.before ? move.before : move.after;
  if (commit) {
    fdet_check_mask(&call, mask, FDET_READ, commit->mask, walkers);
    fdet_check_mask(&call, "committed", FDET_WRITE, commit->committed, walkers);
  }
  if (move.before && !state->proposal_live)
    fdet_refuse(&call, FDET_ERROR_STATE,
                "there is no live proposal to accept: none was made, or a later call ended it");
  if (fdet_admit(&call, state)) call.status = pfaffian->operations->move(state->population, &move);
  return fdet_end_with_proposal(&call, state, proposing && !move.after);
}

fdet_status fdet_pfaffian_propose(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *values,
                                  const fdet_batch *ratios, const fdet_mask *accept) {
  const fdet_commit commit = {.mask = accept};
  const fdet_move move = {.before = accept ? &commit : NULL, .row = row, .values = values, .ratios = ratios};
  return run_move(__func__, pfaffian, move, true, "accept", 0);
}

fdet_status fdet_pfaffian_accept(fdet_pfaffian *pfaffian, const fdet_mask *mask, const fdet_mask *committed,
                                 uint32_t flags) {
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  return run_move(__func__, pfaffian, (fdet_move){.before = &commit}, false, "mask", flags);
}

fdet_status fdet_pfaffian_update(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *values,
                                 const fdet_batch *ratios, const fdet_mask *mask, const fdet_mask *committed,
                                 uint32_t flags) {
  const fdet_commit commit = {mask, committed, flags & FDET_FORCE};
  const fdet_move move = {.row = row, .values = values, .ratios = ratios, .after = &commit};
  return run_move(__func__, pfaffian, move, true, "mask", flags);
}

fdet_status fdet_pfaffian_propose_rows(fdet_pfaffian *pfaffian, const fdet_index *rows, const fdet_batch *values,
                                       const fdet_batch *ratio) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  fdet_state *state = &pfaffian->state;
  const int64_t walkers = state->setup.walkers;
  if (!fdet_check_lines(&call, "rows", rows, FDET_ANY, walkers, state->setup.n)) return fdet_end(&call);
  values = check_rows(&call, pfaffian, "values", FDET_READ, values, walkers, rows->count);
  if (ratio) ratio = fdet_check_vectors(&call, "ratio", FDET_WRITE, ratio, state->setup.type, walkers, 1, 1);
  if (fdet_admit(&call, state))
    call.status = pfaffian->operations->propose_block(state->population, rows, values, ratio);
  return fdet_end_with_proposal(&call, state, true);
}

fdet_status fdet_pfaffian_sweep(fdet_pfaffian *pfaffian, const fdet_batch *proposals, const fdet_batch *crossings,
                                const fdet_batch *thresholds, const fdet_batch *coupling, double power,
                                const fdet_mask *accepted) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  fdet_state *state = &pfaffian->state;
  fdet_sweep sweep = {proposals, thresholds, coupling, power, accepted};
  crossings = fdet_check_offers(&call, &state->setup, "crossings", crossings);
  fdet_check_sweep(&call, &state->setup, &sweep);
  if (fdet_admit(&call, state) && state->setup.n)
    call.status = pfaffian->operations->sweep(state->population, &sweep, crossings);
  return fdet_end_cancelling(&call, state);
}

/* ---- Ratios ---- */

static void run_query(fdet_call *call, fdet_pfaffian *pfaffian, const fdet_pairs_query *query) {
  if (fdet_admit(call, &pfaffian->state) && fdet_has_elements(query->out))
    call->status = pfaffian->operations->query(pfaffian->state.population, query);
}

/* A query of as many rows from `first` on as `out` has. */
static fdet_status query_rows(fdet_call *call, fdet_pfaffian *pfaffian, int64_t first, const fdet_batch *values,
                              const fdet_batch *out) {
  const fdet_index rows = {.bits = 64, .count = out->rows, .first = first};
  run_query(call, pfaffian, &(fdet_pairs_query){&rows, NULL, values, out});
  return fdet_end_cancelling(call, &pfaffian->state);
}

/* n x m ratios for each walker. NULL if the call has failed. */
static const fdet_batch *check_table(fdet_call *call, const fdet_pfaffian *pfaffian, const fdet_batch *ratios) {
  const fdet_state_setup *setup = &pfaffian->state.setup;
  const fdet_form form = {setup->type, setup->walkers, setup->n, FDET_ANY, false};
  const fdet_operand *out = fdet_check_view(call, "ratios", FDET_WRITE, ratios, &form);
  return out ? &out->view : NULL;
}

fdet_status fdet_pfaffian_ratios(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *values,
                                 const fdet_batch *ratios, const fdet_index *walkers) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  const fdet_state_setup *setup = &pfaffian->state.setup;
  const fdet_selection chosen = fdet_select(&call, &pfaffian->state, walkers);
  fdet_check_lines(&call, "row", row, 1, chosen.members, setup->n);
  values = check_rows(&call, pfaffian, "values", FDET_READ, values, chosen.members, FDET_ANY);
  if (!values) return fdet_end(&call);
  ratios = fdet_check_vectors(&call, "ratios", FDET_WRITE, ratios, setup->type, chosen.members, 1, values->rows);
  if (ratios) run_query(&call, pfaffian, &(fdet_pairs_query){row, fdet_listed(&chosen), values, ratios});
  return fdet_end(&call);
}

fdet_status fdet_pfaffian_row_ratios(fdet_pfaffian *pfaffian, const fdet_batch *values, const fdet_batch *ratios) {
  fdet_call call;
  ratios = begin(&call, __func__, pfaffian) ? check_table(&call, pfaffian, ratios) : NULL;
  if (!ratios) return fdet_end(&call);
  values = check_rows(&call, pfaffian, "values", FDET_READ, values, ratios->count, ratios->rows * ratios->columns);
  return query_rows(&call, pfaffian, 0, values, ratios);
}

fdet_status fdet_pfaffian_ratio_table(fdet_pfaffian *pfaffian, const fdet_batch *values, const fdet_batch *ratios) {
  fdet_call call;
  ratios = begin(&call, __func__, pfaffian) ? check_table(&call, pfaffian, ratios) : NULL;
  if (!ratios) return fdet_end(&call);
  fdet_state *state = &pfaffian->state;
  const fdet_batch table =
      fdet_check_table(&call, "values", values, state->setup.type, ratios->count, ratios->columns, ratios->rows);
  if (fdet_admit(&call, state) && fdet_has_elements(ratios))
    call.status = pfaffian->operations->ratio_table(state->population, &table, ratios);
  return fdet_end_cancelling(&call, state);
}

fdet_status fdet_pfaffian_inverse_row(fdet_pfaffian *pfaffian, const fdet_index *row, const fdet_batch *out) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  const fdet_state_setup *setup = &pfaffian->state.setup;
  fdet_check_lines(&call, "row", row, 1, setup->walkers, setup->n);
  out = check_rows(&call, pfaffian, "out", FDET_WRITE, out, setup->walkers, 1);
  if (out) run_query(&call, pfaffian, &(fdet_pairs_query){row, .out = out});
  return fdet_end(&call);
}

fdet_status fdet_pfaffian_inverse_rows(fdet_pfaffian *pfaffian, int64_t first, const fdet_batch *out) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  const fdet_state_setup *setup = &pfaffian->state.setup;
  out = check_rows(&call, pfaffian, "out", FDET_WRITE, out, setup->walkers, FDET_ANY);
  if (!out) return fdet_end(&call);
  fdet_check_row_range(&call, setup, first, out->rows);
  return query_rows(&call, pfaffian, first, NULL, out);
}

/* ---- Contents ---- */

static void read_contents(fdet_call *call, fdet_pfaffian *pfaffian, const fdet_contents *contents) {
  if (fdet_admit(call, &pfaffian->state))
    call->status = pfaffian->operations->read(pfaffian->state.population, contents);
}

static fdet_status read_square(const char *function, fdet_pfaffian *pfaffian, const fdet_batch *out, bool inverse,
                               uint32_t flags) {
  fdet_call call;
  if (!begin(&call, function, pfaffian)) return fdet_end(&call);
  const fdet_state_setup *setup = &pfaffian->state.setup;
  fdet_check_flags(&call, flags, FDET_TRANSPOSE);
  out = check_rows(&call, pfaffian, "out", FDET_WRITE, out, setup->walkers, setup->n);
  if (!out) return fdet_end(&call);
  const fdet_batch dual = flags & FDET_TRANSPOSE ? *out : fdet_transposed(*out);
  read_contents(&call, pfaffian, &(fdet_contents){.matrix = inverse ? NULL : out, .dual = inverse ? &dual : NULL});
  return fdet_end_cancelling(&call, &pfaffian->state);
}

fdet_status fdet_pfaffian_matrix(fdet_pfaffian *pfaffian, const fdet_batch *out) {
  return read_square(__func__, pfaffian, out, false, 0);
}

fdet_status fdet_pfaffian_inverse(fdet_pfaffian *pfaffian, const fdet_batch *out, uint32_t flags) {
  return read_square(__func__, pfaffian, out, true, flags);
}

fdet_status fdet_pfaffian_slogpf(fdet_pfaffian *pfaffian, double *sign, double *logabspf) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  const fdet_state_setup *setup = &pfaffian->state.setup;
  fdet_check_determinants(&call, FDET_WRITE, &(fdet_determinants){.sign = sign}, setup->type, setup->walkers);
  if (logabspf) fdet_check_array(&call, "logabspf", FDET_WRITE, logabspf, setup->walkers, sizeof *logabspf);
  read_contents(&call, pfaffian, &(fdet_contents){.determinants = {sign, logabspf, NULL}});
  return fdet_end(&call);
}

/* `integers` is the one part of the contents. */
static fdet_status read_integers(const char *function, fdet_pfaffian *pfaffian, const char *name,
                                 const int32_t *integers, const fdet_contents *contents) {
  fdet_call call;
  if (!begin(&call, function, pfaffian)) return fdet_end(&call);
  fdet_check_array(&call, name, FDET_WRITE, integers, pfaffian->state.setup.walkers, sizeof *integers);
  read_contents(&call, pfaffian, contents);
  return fdet_end(&call);
}

fdet_status fdet_pfaffian_info(fdet_pfaffian *pfaffian, int32_t *info) {
  return read_integers(__func__, pfaffian, "info", info, &(fdet_contents){.determinants.info = info});
}

fdet_status fdet_pfaffian_pending(fdet_pfaffian *pfaffian, int32_t *pending) {
  return read_integers(__func__, pfaffian, "pending", pending, &(fdet_contents){.pending = pending});
}

fdet_status fdet_pfaffian_inversions(fdet_pfaffian *pfaffian, int32_t *inversions) {
  return read_integers(__func__, pfaffian, "inversions", inversions, &(fdet_contents){.inversions = inversions});
}

fdet_status fdet_pfaffian_drift(fdet_pfaffian *pfaffian, double *drift) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  fdet_state *state = &pfaffian->state;
  fdet_check_array(&call, "drift", FDET_WRITE, drift, state->setup.walkers, sizeof *drift);
  if (fdet_admit(&call, state)) call.status = pfaffian->operations->drift(state->population, drift);
  return fdet_end_cancelling(&call, state);
}

fdet_status fdet_pfaffian_refresh(fdet_pfaffian *pfaffian, double tolerance, const fdet_mask *mask) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  fdet_state *state = &pfaffian->state;
  fdet_check_refresh(&call, &state->setup, tolerance, mask);
  if (fdet_admit(&call, state)) call.status = pfaffian->operations->refresh(state->population, tolerance, mask);
  return fdet_end_cancelling(&call, state);
}

/* ---- The population ---- */

fdet_status fdet_pfaffian_flush(fdet_pfaffian *pfaffian) {
  fdet_call call;
  return begin(&call, __func__, pfaffian) ? fdet_state_flush(&call, &pfaffian->state) : fdet_end(&call);
}

fdet_status fdet_pfaffian_gather(fdet_pfaffian *pfaffian, const fdet_index *walkers) {
  fdet_call call;
  return begin(&call, __func__, pfaffian) ? fdet_state_gather(&call, &pfaffian->state, walkers) : fdet_end(&call);
}

fdet_status fdet_pfaffian_packed_bytes(const fdet_pfaffian *pfaffian, int64_t walkers, size_t *bytes) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  return fdet_state_packed_bytes(&call, &pfaffian->state, walkers, bytes);
}

fdet_status fdet_pfaffian_pack(fdet_pfaffian *pfaffian, const fdet_index *walkers, void *buffer, size_t bytes) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  return fdet_state_pack(&call, &pfaffian->state, walkers, buffer, bytes);
}

fdet_status fdet_pfaffian_unpack(fdet_pfaffian *pfaffian, const fdet_index *walkers, const void *buffer, size_t bytes) {
  fdet_call call;
  if (!begin(&call, __func__, pfaffian)) return fdet_end(&call);
  return fdet_state_unpack(&call, &pfaffian->state, walkers, buffer, bytes);
}
