/* All memory passes through here, on its way from the caller's pool, the device or the C library. */
#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for madvise
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "api/check/call.h"

enum { ALIGNMENT = 256, HUGE_PAGE = 2 << 20 };

static const char *memory_name(fdet_memory memory) {
  if (memory == FDET_MEMORY_DEVICE) return "device";
  return memory == FDET_MEMORY_PINNED ? "pinned" : "host";
}

static bool from_device(const fdet_context *context, fdet_memory memory) {
  return !context->on_cpu && memory != FDET_MEMORY_HOST;
}

static void give_back(fdet_context *context, fdet_memory memory, void *pointer) {
  const fdet_context_options *options = &context->host.options;
  if (options->release)
    options->release(options->pool, memory, pointer);
  else if (from_device(context, memory))
    context->backend->free(context->device, memory, pointer);
  else
    free(pointer);
}

/* A move visits a few rows of every walker, which with small pages is more than a processor keeps addresses for. */
static void *allocate_on_host(size_t bytes) {
  char *memory = aligned_alloc(ALIGNMENT, (size_t)fdet_round_up((int64_t)bytes, ALIGNMENT));
#ifdef MADV_HUGEPAGE
  const size_t head = -(uintptr_t)memory % HUGE_PAGE;
  if (memory && bytes >= head + HUGE_PAGE)
    (void)madvise(memory + head, (bytes - head) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
  return memory;
}

static fdet_status take(fdet_context *context, fdet_memory memory, size_t bytes, void **pointer) {
  const fdet_context_options *options = &context->host.options;
  *pointer = NULL;
  if (!bytes) return FDET_OK;
  void *taken = NULL;
  if (bytes <= (size_t)FDET_MAX_BYTES) {
    if (!options->allocate && from_device(context, memory))
      return context->backend->allocate(context->device, memory, bytes, pointer);
    taken = options->allocate ? options->allocate(options->pool, memory, bytes) : allocate_on_host(bytes);
  }
  if (!taken)
    return fdet_fail(FDET_ERROR_MEMORY, "cannot allocate %zu bytes of %s memory%s", bytes, memory_name(memory),
                     options->allocate ? " from the caller's pool" : "");
  if ((uintptr_t)taken % ALIGNMENT) {
    (void)fdet_fail(FDET_ERROR_ARGUMENT, "the pool's `allocate` returned %p, which is not aligned to %d bytes", taken,
                    ALIGNMENT);
    give_back(context, memory, taken);
    return FDET_ERROR_ARGUMENT;
  }
  *pointer = taken;
  return FDET_OK;
}

fdet_status fdet_acquire(fdet_context *context, fdet_memory memory, size_t bytes, void **pointer) {
  const fdet_status status = take(context, memory, bytes, pointer);
  if (status == FDET_OK) context->bytes += bytes;
  return status;
}

void fdet_release(fdet_context *context, fdet_memory memory, void *pointer, size_t bytes) {
  if (!pointer) return;
  context->bytes -= bytes;
  give_back(context, memory, pointer);
}

void fdet_scratch_release(fdet_context *context, fdet_scratch *scratch) {
  fdet_release(context, scratch->memory, scratch->data, scratch->bytes);
  scratch->data = NULL;
  scratch->bytes = 0;
}

fdet_status fdet_scratch_reserve(fdet_context *context, fdet_scratch *scratch, size_t bytes) {
  if (bytes <= scratch->bytes) return FDET_OK;
  fdet_scratch larger = {.memory = scratch->memory, .bytes = bytes};
  const fdet_status status = fdet_acquire(context, larger.memory, bytes, &larger.data);
  if (status != FDET_OK) return status;
  fdet_scratch_release(context, scratch);
  *scratch = larger;
  return FDET_OK;
}

static bool check_memory_kind(fdet_call *call, fdet_memory memory) {
  if ((unsigned)memory > FDET_MEMORY_HOST)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`memory` is %d, an unknown kind", (int)memory);
  return fdet_ok(call);
}

fdet_status fdet_allocate(fdet_context *context, fdet_memory memory, size_t bytes, void **pointer) {
  fdet_call call;
  if (pointer) *pointer = NULL;
  if (fdet_begin_on(&call, __func__, context) && fdet_check_given(&call, "pointer", (const void *)pointer) &&
      check_memory_kind(&call, memory))
    call.status = take(context, memory, bytes, pointer);
  return fdet_end(&call);
}

fdet_status fdet_free(fdet_context *context, fdet_memory memory, void *pointer) {
  fdet_call call;
  if (fdet_begin_on(&call, __func__, context) && check_memory_kind(&call, memory) && pointer) {
    call.status = fdet_wait(context);
    /* Work that is being captured may yet use the memory; work on a device that has failed never will. */
    if (call.status != FDET_ERROR_STATE) give_back(context, memory, pointer);
  }
  return fdet_end(&call);
}

fdet_status fdet_copy(fdet_context *context, void *to, const void *from, size_t bytes) {
  fdet_call call;
  if (!fdet_begin_on(&call, __func__, context)) return fdet_end(&call);
  fdet_check_bytes(&call, "to", FDET_WRITE, to, bytes);
  fdet_check_bytes(&call, "from", FDET_READ, from, bytes);
  if (!fdet_ready(&call) || !bytes) return fdet_end(&call);
  if (context->on_cpu)
    memcpy(to, from, bytes);
  else
    call.status = context->backend->copy(context->device, to, from, bytes);
  return fdet_end(&call);
}
