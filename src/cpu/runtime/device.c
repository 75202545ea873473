/* Opens the CPU: chooses the instruction set and the number of threads. */
#include "cpu/runtime/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "cpu/runtime/tables.h"

CPU_DEFINE_CHOICE(cpu_kernels_for, cpu_kernels, )

typedef struct instruction_set {
  const char *name;
  bool (*is_present)(void); /* NULL for those of other architectures */
  int32_t number;
} instruction_set;

static bool always(void) { return true; }

#if defined(__x86_64__)
static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

static bool has_avx512(void) {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

/* The best comes first. */
static const instruction_set instruction_sets[] = {
#if defined(__x86_64__)
    {"avx512", has_avx512, 2},
    {"avx2", has_avx2, 1},
#else
    {.name = "avx512"},
    {.name = "avx2"},
#endif
#if defined(__aarch64__)
    {"neon", always, 1},
#else
    {.name = "neon"},
#endif
    {"baseline", always, 0},
};

static bool is_present(const instruction_set *set) { return set->is_present && set->is_present(); }

/* The set of that name, or the best one here if there is no name. */
static const instruction_set *find_instruction_set(const char *name) {
  for (size_t i = 0; i < sizeof instruction_sets / sizeof *instruction_sets; i++) {
    const instruction_set *set = &instruction_sets[i];
    if (name && *name ? strcasecmp(name, set->name) == 0 : is_present(set)) return set;
  }
  return NULL;
}

static fdet_status count_devices(fdet_fail_function *fail, int32_t *count) {
  (void)fail;
  *count = 1;
  return FDET_OK;
}

static fdet_status open_device(const fdet_host *host, int32_t ordinal, fdet_device **opened) {
  if (ordinal != 0) return host->fail(FDET_ERROR_UNAVAILABLE, "there is no device cpu:%d, only cpu:0", (int)ordinal);
  if (host->options.provider == FDET_PROVIDER_VENDOR)
    return host->fail(FDET_ERROR_UNAVAILABLE, "the provider is FDET_PROVIDER_VENDOR, but cpu has no vendor library");
  const char *name = getenv("FERMIDET_ISA");
  const instruction_set *set = find_instruction_set(name);
  if (!set) return host->fail(FDET_ERROR_ARGUMENT, "FERMIDET_ISA is \"%s\", not avx512, avx2, neon or baseline", name);
  if (!is_present(set))
    return host->fail(FDET_ERROR_UNAVAILABLE, "FERMIDET_ISA asks for %s, which this processor lacks", set->name);

  void *memory = NULL;
  const fdet_status status = host->acquire(host->context, FDET_MEMORY_HOST, sizeof(cpu_device), &memory);
  if (status != FDET_OK) return status;
  cpu_device *device = memory;
  *device = (cpu_device){.runner = fdet_cpu_runner_create(host), .set = set->number};
  (void)snprintf(device->description, sizeof device->description, "cpu, %s, %d thread%s", set->name,
                 (int)device->runner.threads, device->runner.threads == 1 ? "" : "s");
  *opened = memory;
  return FDET_OK;
}

static void close_device(fdet_device *opened) {
  cpu_device *device = (cpu_device *)opened;
  const fdet_host host = device->runner.host;
  fdet_cpu_runner_destroy(&device->runner);
  host.release(host.context, FDET_MEMORY_HOST, device, sizeof *device);
}

static const char *describe_device(const fdet_device *device) { return ((const cpu_device *)device)->description; }

void fdet_cpu_device_operations(fdet_backend *backend) {
  backend->count_devices = count_devices;
  backend->open = open_device;
  backend->close = close_device;
  backend->description = describe_device;
}
