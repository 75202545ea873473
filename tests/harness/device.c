#include "device.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ALIGNMENT = 256, SLAB_BYTES = 256 << 20, POISON_BYTES = 4 << 20 };

typedef struct pool_block {
  struct pool_block *next;
  void *pointer;
  fdet_memory memory;
  size_t bytes;
} pool_block;

static bool is_ordinary(const device *d, fdet_memory memory) { return d->is_cpu || memory == FDET_MEMORY_HOST; }

void *device_allocate(device *d, fdet_memory memory, size_t bytes) {
  void *pointer = NULL;
  if (is_ordinary(d, memory)) return posix_memalign(&pointer, ALIGNMENT, bytes) ? NULL : pointer;
  return fdet_allocate(d->plain, memory, bytes, &pointer) ? NULL : pointer;
}

void device_free(device *d, fdet_memory memory, void *pointer) {
  if (is_ordinary(d, memory))
    free(pointer);
  else
    fdet_free(d->plain, memory, pointer);
}

/* Bytes of all ones are a NaN in both precisions, and -1 as an index. */
static void poison(device *d, fdet_memory memory, unsigned char *pointer, size_t bytes) {
  if (d->is_cpu || memory != FDET_MEMORY_DEVICE) {
    memset(pointer, 0xff, bytes);
    return;
  }
  size_t piece = bytes < POISON_BYTES ? bytes : POISON_BYTES;
  unsigned char *ones = malloc(piece);
  if (!ones) abort();
  memset(ones, 0xff, piece);
  for (size_t done = 0; done < bytes; done += piece)
    fdet_copy(d->plain, pointer + done, ones, bytes - done < piece ? bytes - done : piece);
  fdet_synchronize(d->plain);
  free(ones);
}

static void *pool_allocate(void *object, fdet_memory memory, size_t bytes) {
  pool *p = object;
  const size_t most_bytes = (size_t)8 << 30; /* more is a test of failure, which must not exhaust the machine */
  if (++p->requests == p->failing_request || bytes > most_bytes) return NULL;
  void *pointer = device_allocate(p->device, memory, bytes);
  if (!pointer) return NULL;
  poison(p->device, memory, pointer, bytes);
  pool_block *block = malloc(sizeof *block);
  if (!block) abort();
  *block = (pool_block){p->blocks, pointer, memory, bytes};
  p->blocks = block;
  p->bytes += bytes;
  return pointer;
}

static void pool_release(void *object, fdet_memory memory, void *pointer) {
  pool *p = object;
  pool_block **link = &p->blocks;
  while (*link && (*link)->pointer != pointer) link = &(*link)->next;
  pool_block *block = *link;
  if (!block || block->memory != memory) {
    p->bad_releases++;
    return;
  }
  *link = block->next;
  p->releases++;
  p->bytes -= block->bytes;
  device_free(p->device, memory, pointer);
  free(block);
}

fdet_context_options pooled_options(pool *p, fdet_context_options options) {
  options.size = sizeof options;
  options.allocate = pool_allocate;
  options.release = pool_release;
  options.pool = p;
  return options;
}

fdet_status device_open(device *d, const char *name, bool light) {
  *d = (device){.name = name, .is_cpu = strncasecmp(name, "cpu", 3) == 0, .pool = {.device = d}};
  fdet_status status = fdet_context_create(name, NULL, &d->plain);
  /* A light run is for sanitizers, which see the end of an array only if it has an allocation to itself. */
  if (status || d->is_cpu || light) return status;
  d->slab = device_allocate(d, FDET_MEMORY_DEVICE, SLAB_BYTES);
  d->slab_bytes = d->slab ? SLAB_BYTES : 0;
  return FDET_OK;
}

bool device_close(device *d) {
  for (int64_t i = 0; i < LENGTH(d->contexts); i++) fdet_context_destroy(d->contexts[i]);
  device_free(d, FDET_MEMORY_DEVICE, d->slab);
  fdet_context_destroy(d->plain);
  return !d->pool.blocks && !d->pool.bad_releases;
}

static void open_context(test *t, pool *p, fdet_context_options options, fdet_context **context) {
  options = pooled_options(p, options);
  options.provider = t->provider;
  fdet_status created = fdet_context_create(t->device->name, &options, context);
  if (created == FDET_ERROR_UNAVAILABLE && t->provider == FDET_PROVIDER_VENDOR) skip(t, "no vendor library");
  OK(t, created);
}

void use_shared_context(test *t) {
  device *d = t->device;
  if (!d->contexts[t->provider]) open_context(t, &d->pool, (fdet_context_options){0}, &d->contexts[t->provider]);
  t->context = d->contexts[t->provider];
  t->pool = &d->pool;
}

typedef struct fresh_context {
  pool pool, *outer_pool;
  fdet_context *context, *outer_context;
} fresh_context;

static void close_fresh_context(test *t, void *object) {
  fresh_context *fresh = object;
  fdet_context_destroy(fresh->context);
  t->context = fresh->outer_context;
  t->pool = fresh->outer_pool;
  CHECK(t, !fresh->pool.blocks, "the context leaked %zu bytes", fresh->pool.bytes);
  EXPECT(t, fresh->pool.bad_releases == 0);
}

void use_fresh_context(test *t, fdet_context_options options) {
  if (t->context) OK(t, fdet_synchronize(t->context));
  fresh_context *fresh = scratch(t, 1, sizeof *fresh);
  *fresh = (fresh_context){.pool = {.device = t->device}, .outer_pool = t->pool, .outer_context = t->context};
  defer(t, close_fresh_context, fresh);
  open_context(t, &fresh->pool, options, &fresh->context);
  t->context = fresh->context;
  t->pool = &fresh->pool;
}
