/* Moving walkers between a state and a host buffer. They pass in chunks through pinned staging memory, which a device
 * can reach and which is aligned, as the caller's buffer need not be. */
#include <string.h>

#include "api/population/format.h"
#include "api/population/state.h"

/* The most staging memory that a state keeps. A walker that is larger has its own for the length of the call. */
enum { STAGING_BYTES = 4 << 20 };

typedef struct transfer {
  fdet_state *state;
  fdet_index list;
  unsigned char *sections; /* in the caller's buffer */
  int64_t chunk;           /* walkers at a time */
} transfer;

static fdet_index part_of(const fdet_index *list, int64_t first, int64_t most) {
  fdet_index part = *list;
  part.count = fdet_min(most, list->count - first);
  if (list->data)
    part.data = (const char *)list->data + first * (list->bits / 8);
  else
    part.first += first;
  return part;
}

/* These calls wait anyway, so a list on a GPU is fetched, and a bad one refused before anything changes. */
static void check_device_list(fdet_call *call, const transfer *job) {
  fdet_context *context = call->context;
  if (context->on_cpu || !job->list.data) return;
  const fdet_scratch *staging = &job->state->staging;
  const int64_t most = (int64_t)(staging->bytes / sizeof(int64_t));
  for (int64_t first = 0; first < job->list.count && fdet_ok(call); first += most) {
    fdet_index part = part_of(&job->list, first, most);
    call->status =
        context->backend->copy(context->device, staging->data, part.data, (size_t)(part.count * (part.bits / 8)));
    if (fdet_ok(call)) call->status = fdet_wait(context);
    part.data = staging->data;
    fdet_check_walker_entries(call, &part, first, job->state->setup.walkers);
  }
}

/* Does what may yet refuse the call, and then flushes. */
static void prepare(fdet_call *call, transfer *job, int64_t capacity) {
  fdet_state *state = job->state;
  fdet_check_not_capturing(call, "pack or unpack");
  const bool populated = fdet_admit(call, state);
  if (!fdet_ok(call)) return;
  const size_t walker_bytes = fdet_offsets_of(&state->setup, 1).bytes;
  const int64_t room = fdet_min(STAGING_BYTES, (int64_t)call->context->host.options.workspace_limit);
  job->chunk = fdet_min(job->list.count, fdet_max(room / (int64_t)walker_bytes, 1));
  call->status = fdet_scratch_reserve(call->context, &state->staging, (size_t)job->chunk * walker_bytes);
  check_device_list(call, job);
  fdet_make_room(call, state, capacity);
  if (fdet_ok(call) && populated) call->status = state->operations->flush(state->population);
  if (fdet_ok(call)) state->proposal_live = false;
}

/* Packs or unpacks some walkers through the staging memory, and waits until that is done. */
static fdet_status exchange(const fdet_state *state, const fdet_index *walkers, fdet_access to_buffer) {
  const fdet_offsets offsets = fdet_offsets_of(&state->setup, walkers->count);
  fdet_parcel parcel = {.walkers = walkers};
  for (int i = 0; i < offsets.sections; i++) parcel.sections[i] = (char *)state->staging.data + offsets.offset[i];
  const fdet_status status =
      (to_buffer == FDET_WRITE ? state->operations->pack : state->operations->unpack)(state->population, &parcel);
  return status == FDET_OK ? fdet_wait(state->context) : status;
}

static void copy_sections(const transfer *job, int64_t first, int64_t count, fdet_access to_buffer) {
  const fdet_offsets whole = fdet_offsets_of(&job->state->setup, job->list.count);
  const fdet_offsets part = fdet_offsets_of(&job->state->setup, count);
  for (int i = 0; i < whole.sections; i++) {
    unsigned char *packed = job->sections + whole.offset[i] + (size_t)first * whole.walker_bytes[i];
    unsigned char *staged = (unsigned char *)job->state->staging.data + part.offset[i];
    memcpy(to_buffer == FDET_WRITE ? packed : staged, to_buffer == FDET_WRITE ? staged : packed,
           (size_t)count * part.walker_bytes[i]);
  }
}

static void run(fdet_call *call, const transfer *job, fdet_access to_buffer) {
  for (int64_t first = 0; first < job->list.count && fdet_ok(call); first += job->chunk) {
    const fdet_index part = part_of(&job->list, first, job->chunk);
    if (to_buffer == FDET_READ) copy_sections(job, first, part.count, to_buffer);
    call->status = exchange(job->state, &part, to_buffer);
    if (to_buffer == FDET_WRITE && fdet_ok(call)) copy_sections(job, first, part.count, to_buffer);
  }
}

/* Each pack of the buffer goes to the next part of the list. */
static void run_each_pack(fdet_call *call, const transfer *job, const unsigned char *pack) {
  for (int64_t first = 0; first < job->list.count && fdet_ok(call);) {
    transfer one = *job;
    one.list = part_of(&job->list, first, fdet_format_walkers(pack));
    one.sections = (unsigned char *)pack + fdet_header_bytes(job->state->setup.kind);
    run(call, &one, FDET_READ);
    first += one.list.count;
    pack += fdet_format_bytes(&job->state->setup, one.list.count);
  }
}

static fdet_status finish(const fdet_call *call, fdet_state *state) {
  if (state->staging.bytes > STAGING_BYTES) fdet_scratch_release(call->context, &state->staging);
  return fdet_end_cancelling(call, state);
}

fdet_status fdet_state_packed_bytes(fdet_call *call, const fdet_state *state, int64_t walkers, size_t *bytes) {
  if (!fdet_check_given(call, "bytes", bytes)) return fdet_end(call);
  fdet_check_population(call, &state->setup, "walkers", walkers);
  if (fdet_ok(call)) *bytes = fdet_format_bytes(&state->setup, walkers);
  return fdet_end(call);
}

fdet_status fdet_state_pack(fdet_call *call, fdet_state *state, const fdet_index *walkers, void *buffer, size_t bytes) {
  if (!fdet_check_given(call, "buffer", buffer)) return fdet_end(call);
  const fdet_index list = fdet_select(call, state, walkers).list;
  fdet_check_population(call, &state->setup, "walkers.count", list.count);
  if (!fdet_ok(call)) return fdet_end(call);
  const size_t needed = fdet_format_bytes(&state->setup, list.count);
  if (bytes < needed) {
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`buffer` is too short: `bytes` is %zu, and %" PRId64 " walkers need %zu",
                bytes, list.count, needed);
    return fdet_end(call);
  }
  fdet_check_bytes(call, "buffer", FDET_WRITE, buffer, needed);
  transfer job = {
      .state = state, .list = list, .sections = (unsigned char *)buffer + fdet_header_bytes(state->setup.kind)};
  prepare(call, &job, 0);
  run(call, &job, FDET_WRITE);
  if (fdet_ok(call)) fdet_format_seal(buffer, &state->setup, list.count);
  return finish(call, state);
}

fdet_status fdet_state_unpack(fdet_call *call, fdet_state *state, const fdet_index *walkers, const void *buffer,
                              size_t bytes) {
  fdet_state_setup packed;
  if (!fdet_format_open(call, state->setup.kind, buffer, bytes, &packed)) return fdet_end(call);
  fdet_format_check_match(call, "`buffer`", &packed, "the state", &state->setup);
  transfer job = {.state = state, .list = fdet_select(call, state, walkers).list};
  if (!walkers) job.list.count = packed.walkers;
  if (job.list.count != packed.walkers)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`walkers` has a count of %" PRId64 ", but `buffer` holds %" PRId64,
                job.list.count, packed.walkers);
  prepare(call, &job, walkers ? 0 : packed.walkers);
  if (!walkers && fdet_ok(call)) {
    call->status = state->operations->resize(state->population, packed.walkers);
    if (fdet_ok(call)) state->setup.walkers = packed.walkers;
  }
  run_each_pack(call, &job, buffer);
  return finish(call, state);
}
