/* The plug-in's entry point, and the parts of its table that go straight to the port. */
#include "gpu/dense/dense.h"
#include "gpu/lattice/faults.h"
#include "gpu/slater/state.h"
#include "gpu/solve/solve.h"

extern const struct fdet_lattice_operations fdet_gpu_lattice_operations;
extern const struct fdet_pfaffian_operations fdet_gpu_pfaffians;
extern const struct fdet_expansion_operations fdet_gpu_expansion_operations;

/* The kernels use groups of this size, and this much scratch memory, without asking. */
enum { LEAST_THREADS = 512, LEAST_SCRATCH_BYTES = 48 << 10 };

static void close_device(fdet_device *device) {
  const fdet_host *host = device->host;
  if (device->port) {
    fdet_gpu_release(device, &device->workspace);
    if (device->bad_walker) host->release(host->context, FDET_MEMORY_PINNED, device->bad_walker, sizeof(int32_t));
    if (device->faults) host->release(host->context, FDET_MEMORY_PINNED, device->faults, sizeof *device->faults);
    fdet_port_close(device->port);
  }
  host->release(host->context, FDET_MEMORY_HOST, device, sizeof *device);
}

static fdet_status check_limits(const fdet_host *host, const fdet_limits *limits) {
  if (limits->threads < LEAST_THREADS || limits->scratch_bytes < LEAST_SCRATCH_BYTES) {
    return host->fail(
        FDET_ERROR_UNAVAILABLE, "%s allows %d threads and %lld bytes of local memory in a group; %d and %d are needed",
        limits->name, limits->threads, (long long)limits->scratch_bytes, LEAST_THREADS, LEAST_SCRATCH_BYTES);
  }
  if (host->options.provider == FDET_PROVIDER_VENDOR && !limits->solver)
    return host->fail(FDET_ERROR_UNAVAILABLE, "FDET_PROVIDER_VENDOR: this plug-in was built without a vendor's solver");
  return FDET_OK;
}

static fdet_status open_device(const fdet_host *host, int32_t ordinal, fdet_device **device) {
  void *memory = NULL;
  FDET_TRY(host->acquire(host->context, FDET_MEMORY_HOST, sizeof(fdet_device), &memory));
  fdet_device *self = memory;
  *self = (fdet_device){.host = host};
  fdet_status status = fdet_port_open(host, ordinal, &self->port);
  if (!status) status = check_limits(host, &self->port->limits);
  if (status)
    close_device(self);
  else
    *device = self;
  return status;
}

static const char *description(const fdet_device *device) { return device->port->limits.name; }

static fdet_status allocate(fdet_device *device, fdet_memory memory, size_t bytes, void **pointer) {
  return fdet_port_allocate(device->port, memory, bytes, pointer);
}

static void free_memory(fdet_device *device, fdet_memory memory, void *pointer) {
  fdet_port_free(device->port, memory, pointer);
}

static fdet_status copy(fdet_device *device, void *to, const void *from, size_t bytes) {
  return fdet_port_copy(device->port, to, from, bytes);
}

static bool capturing(fdet_device *device) { return fdet_port_capture(device->port) != 0; }

static fdet_status synchronize(fdet_device *device) {
  if (capturing(device)) return device->host->fail(FDET_ERROR_STATE, "cannot wait for a stream that is being captured");
  FDET_TRY(fdet_port_synchronize(device->port));
  if (!device->bad_walker || !*device->bad_walker) return FDET_OK;
  *device->bad_walker = 0;
  return device->host->fail(FDET_ERROR_ARGUMENT, "the list `walkers` of an earlier call held a walker out of range");
}

static fdet_status set_stream(fdet_device *device, void *stream) { return fdet_port_set_stream(device->port, stream); }

static void *stream(const fdet_device *device) { return fdet_port_stream(device->port); }

static const char *unreachable_memory(fdet_device *device, const void *pointer, bool *pageable) {
  return fdet_port_unreachable(device->port, pointer, pageable);
}

const fdet_backend *fdet_plugin(int32_t version) {
  static const fdet_backend table = {
      .count_devices = fdet_port_count,
      .open = open_device,
      .close = close_device,
      .description = description,
      .allocate = allocate,
      .free = free_memory,
      .copy = copy,
      .synchronize = synchronize,
      .set_stream = set_stream,
      .stream = stream,
      .unreachable = unreachable_memory,
      .capturing = capturing,
      .invert = fdet_gpu_invert,
      .lu_factor = fdet_gpu_lu_factor,
      .lu_solve = fdet_gpu_lu_solve,
      .lu_invert = fdet_gpu_lu_invert,
      .lu_logdet = fdet_gpu_lu_logdet,
      .add = fdet_gpu_add,
      .population = {.destroy = fdet_gpu_destroy,
                     .admit = fdet_gpu_admit,
                     .flush = fdet_gpu_flush_population,
                     .reserve = fdet_gpu_reserve,
                     .resize = fdet_gpu_resize,
                     .gather = fdet_gpu_gather,
                     .pack = fdet_gpu_pack,
                     .unpack = fdet_gpu_unpack},
      .slater = {.create = fdet_gpu_create_slater,
                 .bind = fdet_gpu_bind,
                 .load = fdet_gpu_load,
                 .read = fdet_gpu_read,
                 .move = fdet_gpu_move,
                 .propose_block = fdet_gpu_propose_block,
                 .sweep = fdet_gpu_sweep,
                 .query = fdet_gpu_query,
                 .drift = fdet_gpu_drift,
                 .refresh = fdet_gpu_refresh,
                 .row_ratios = fdet_gpu_row_ratios,
                 .ratio_table = fdet_gpu_ratio_table,
                 .inverse_rows = fdet_gpu_inverse_rows},
      .lattice = &fdet_gpu_lattice_operations,
      .pfaffian = &fdet_gpu_pfaffians,
      .expansion = &fdet_gpu_expansion_operations,
  };
  return version == FDET_BACKEND_VERSION ? &table : NULL;
}
