/* A GPU as the schedules see it: a port, and the memory that they work in. */
#ifndef FDET_GPU_DEVICE_H
#define FDET_GPU_DEVICE_H

#include "gpu/port.h"
#include "gpu/runtime/arena.h"

/* Returns from the calling function if `call` fails. */
#define FDET_TRY(call)                                                                                                 \
  do {                                                                                                                 \
    const fdet_status tried = (call);                                                                                  \
    if (tried != FDET_OK) return tried;                                                                                \
  } while (0)

/* Device memory that grows on demand. A block that a captured graph may use is kept until the buffer is released. */
typedef struct fdet_buffer {
  char *data;
  size_t bytes;
  bool captured;
  struct fdet_buffer *retired;
} fdet_buffer;

struct fdet_device {
  const fdet_host *host;
  fdet_port *port;
  fdet_buffer workspace;
  int32_t *bad_walker; /* pinned, made with the first state; a kernel sets it on meeting a listed walker out of range */
  struct fdet_gpu_faults *faults; /* pinned, made with the first lattice */
};

/* Whether work goes to the vendor's library, given whether that is the faster. Never while the stream is captured. */
static inline bool fdet_gpu_picks_vendor(fdet_device *device, bool faster) {
  const fdet_provider provider = device->host->options.provider;
  const bool wanted = provider == FDET_PROVIDER_VENDOR || (provider == FDET_PROVIDER_AUTO && faster);
  return wanted && device->port->limits.solver && !fdet_port_capture(device->port);
}

/* Makes the buffer at least this large. Growing drops its contents; a failure keeps them. */
fdet_status fdet_gpu_grow(fdet_device *device, fdet_buffer *buffer, size_t bytes);

/* Waits for queued work, and frees the buffer. */
void fdet_gpu_release(fdet_device *device, fdet_buffer *buffer);

/* Grows a buffer for a layout of `count` items, and carves it. */
fdet_status fdet_gpu_carve(fdet_device *device, fdet_buffer *buffer, fdet_layout *layout, void *plan, int64_t count);

/* Grows the workspace to this size, without holding the former one beside it. */
fdet_status fdet_gpu_grow_workspace(fdet_device *device, size_t bytes);

/* Grows the workspace for a layout of as many of `count` items as the cap allows, and at least of one. Sets *chunk to
 * their number. */
fdet_status fdet_gpu_plan_chunks(fdet_device *device, fdet_layout *layout, void *plan, int64_t count, int64_t *chunk);

/* Carves the workspace for up to that many items. */
static inline void fdet_gpu_carve_chunk(const fdet_device *device, fdet_layout *layout, void *plan, int64_t count) {
  layout(plan, &(fdet_arena){device->workspace.data, 0}, count);
}

#endif
