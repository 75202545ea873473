/* Opening and closing devices, and their streams. */
#include <stdlib.h>
#include <string.h>

#include "api/check/call.h"
#include "lattice.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DEFAULT_WORKSPACE_LIMIT ((size_t)2 << 30)

#define TEXT(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *fdet_version(void) { return VERSION_TEXT(FDET_VERSION_MAJOR, FDET_VERSION_MINOR, FDET_VERSION_PATCH); }

/* Returns the back end `name`, whose first `length` characters count, and how many devices it has; or NULL. */
static const fdet_backend *find_devices(fdet_call *call, const char *name, size_t length, int32_t *count) {
  const fdet_backend *backend = NULL;
  if (fdet_ok(call)) call->status = fdet_find_backend(name, length, &backend);
  if (fdet_ok(call) && backend) call->status = backend->count_devices(fdet_fail, count);
  return fdet_ok(call) ? backend : NULL;
}

fdet_status fdet_device_count(const char *back_end, int32_t *count) {
  fdet_call call;
  fdet_begin(&call, __func__);
  if (!fdet_check_given(&call, "count", count)) return fdet_end(&call);
  *count = 0;
  if (!fdet_check_given(&call, "back_end", back_end)) return fdet_end(&call);
  const size_t length = strspn(back_end, LETTERS);
  if (!length || back_end[length])
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`back_end` is \"%.64s\", not a name such as cpu, cuda, hip or sycl",
                back_end);
  find_devices(&call, back_end, length, count);
  return fdet_end(&call);
}

/* Returns the back end of "name" or "name:ordinal", or NULL. */
static const fdet_backend *find_device(fdet_call *call, const char *device, int32_t *ordinal) {
  const size_t length = strspn(device, LETTERS);
  const char *suffix = device + length;
  const size_t digits = *suffix == ':' ? strspn(suffix + 1, "0123456789") : 0;
  if (!length || suffix[digits ? digits + 1 : 0])
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`device` is \"%.64s\", not a name such as cpu, cuda:0, hip:0 or sycl:0",
                device);
  int32_t count = 0;
  const fdet_backend *backend = find_devices(call, device, length, &count);
  const long long number = digits ? strtoll(suffix + 1, NULL, 10) : 0;
  if (number >= count)
    fdet_refuse(call, FDET_ERROR_UNAVAILABLE,
                "there is no device \"%.64s\": that back end has %" PRId32 ", counted from 0", device, count);
  *ordinal = (int32_t)number;
  return fdet_ok(call) ? backend : NULL;
}

static fdet_context_options check_options(fdet_call *call, const fdet_context_options *given) {
  fdet_context_options options = {.size = sizeof options};
  fdet_read_options(call, given, &options, offsetof(fdet_context_options, interrupted), sizeof options);
  fdet_check_size(call, "options.threads", options.threads, INT32_MAX);
  if ((unsigned)options.provider > FDET_PROVIDER_VENDOR)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`options.provider` is %d, an unknown provider", (int)options.provider);
  if (!options.allocate != !options.release)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`options` must give both `allocate` and `release`, or neither");
  if (!options.workspace_limit) options.workspace_limit = DEFAULT_WORKSPACE_LIMIT;
  if (options.workspace_limit > (size_t)FDET_MAX_BYTES) options.workspace_limit = (size_t)FDET_MAX_BYTES;
  return options;
}

static void check_stream(fdet_call *call, const fdet_backend *backend, const void *stream) {
  if (stream && !backend->set_stream)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`stream` is %p, but must be NULL on the cpu", stream);
}

/* The context's own struct comes from the caller's pool too, so a copy on the stack has to hand it back. */
static void release_context(fdet_context *context) {
  fdet_context last = *context;
  fdet_release(&last, FDET_MEMORY_HOST, context, sizeof *context);
}

static fdet_status open_context(const fdet_backend *backend, int32_t ordinal, const fdet_context_options *options,
                                fdet_context **opened) {
  fdet_context first = {
      .backend = backend,
      .host = {.fail = fdet_fail, .acquire = fdet_acquire, .release = fdet_release, .options = *options},
      .on_cpu = backend == fdet_cpu_backend(),
      .unfused = getenv("FERMIDET_UNFUSED") != NULL,
      .references = 1,
      .addresses = {.memory = FDET_MEMORY_HOST}};
  if (first.on_cpu && options->provider == FDET_PROVIDER_VENDOR)
    return fdet_fail(FDET_ERROR_UNAVAILABLE, "`options.provider` asks for a vendor's library, and the cpu has none");
  void *memory = NULL;
  fdet_status status = fdet_acquire(&first, FDET_MEMORY_HOST, sizeof first, &memory);
  if (status != FDET_OK) return status;
  fdet_context *context = memory;
  *context = first;
  context->host.context = context;
  status = backend->open(&context->host, ordinal, &context->device);
  if (status == FDET_OK)
    *opened = context;
  else
    release_context(context);
  return status;
}

fdet_status fdet_context_create(const char *device, const fdet_context_options *options, fdet_context **context) {
  fdet_call call;
  fdet_begin(&call, __func__);
  if (!fdet_check_given(&call, "context", (const void *)context)) return fdet_end(&call);
  *context = NULL;
  if (!fdet_check_given(&call, "device", device)) return fdet_end(&call);
  const fdet_context_options complete = check_options(&call, options);
  int32_t ordinal = 0;
  const fdet_backend *backend = find_device(&call, device, &ordinal);
  if (!backend) return fdet_end(&call);
  check_stream(&call, backend, complete.stream);
  if (fdet_ok(&call)) call.status = open_context(backend, ordinal, &complete, context);
  return fdet_end(&call);
}

void fdet_context_drop(fdet_context *context) {
  if (--context->references) return;
  fdet_scratch_release(context, &context->addresses);
  context->backend->close(context->device);
  release_context(context);
}

void fdet_context_destroy(fdet_context *context) {
  if (!context) return;
  (void)fdet_wait(context);
  fdet_context_drop(context);
}

const char *fdet_context_description(const fdet_context *context) {
  return context ? context->backend->description(context->device) : "";
}

size_t fdet_context_bytes(const fdet_context *context) { return context ? context->bytes : 0; }

fdet_status fdet_context_set_stream(fdet_context *context, void *stream) {
  fdet_call call;
  if (!fdet_begin_on(&call, __func__, context)) return fdet_end(&call);
  check_stream(&call, context->backend, stream);
  if (!context->on_cpu) call.status = context->backend->set_stream(context->device, stream);
  return fdet_end(&call);
}

void *fdet_context_stream(const fdet_context *context) {
  return context && !context->on_cpu ? context->backend->stream(context->device) : NULL;
}

/* A bad list of walkers in earlier work is no fault of the call that waits now: it is kept for fdet_synchronize. */
fdet_status fdet_wait(fdet_context *context) {
  const fdet_status status = context->on_cpu ? FDET_OK : context->backend->synchronize(context->device);
  if (status != FDET_ERROR_ARGUMENT) return status;
  context->met_bad_walker = true;
  return FDET_OK;
}

fdet_status fdet_wait_for_pageable(fdet_context *context) {
  return context->backend->capturing(context->device) ? FDET_OK : fdet_wait(context);
}

fdet_status fdet_synchronize(fdet_context *context) {
  fdet_call call;
  if (!fdet_begin_on(&call, __func__, context)) return fdet_end(&call);
  call.status = fdet_wait(context);
  if (fdet_ok(&call) && context->met_bad_walker) {
    context->met_bad_walker = false;
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "the list `walkers` of an earlier call held a walker out of range");
  }
  const fdet_lattice_operations *lattice = context->backend->lattice;
  if (fdet_ok(&call) && lattice->check) call.status = lattice->check(context->device);
  return fdet_end(&call);
}
