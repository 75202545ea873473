/* A subject's kernels.c is compiled for each instruction set and scalar type, and each copy defines one table. */
#ifndef FDET_CPU_TABLES_H
#define FDET_CPU_TABLES_H

#include "cpu/runtime/device.h"

#define CPU_JOIN(first, second) first##second
#define CPU_JOIN_EXPANDED(first, second) CPU_JOIN(first, second)

/* In kernels.c: the name of this copy's table. */
#define CPU_TABLE(suffix) CPU_JOIN_EXPANDED(KERNEL_TABLE, suffix)

#define CPU_TYPES(prefix, set, suffix)                                                                                 \
  prefix fdet_cpu_##set##_float32##suffix, prefix fdet_cpu_##set##_float64##suffix,                                    \
      prefix fdet_cpu_##set##_complex64##suffix, prefix fdet_cpu_##set##_complex128##suffix

/* In the order of cpu_device's `set`. */
#if defined(__x86_64__)
#define CPU_SETS(prefix, suffix)                                                                                       \
  CPU_TYPES(prefix, baseline, suffix), CPU_TYPES(prefix, avx2, suffix), CPU_TYPES(prefix, avx512, suffix)
#elif defined(__aarch64__)
#define CPU_SETS(prefix, suffix) CPU_TYPES(prefix, baseline, suffix), CPU_TYPES(prefix, neon, suffix)
#else
#define CPU_SETS(prefix, suffix) CPU_TYPES(prefix, baseline, suffix)
#endif

/* In a driver: defines `const table *function(const cpu_device *, fdet_type)`. */
#define CPU_DEFINE_CHOICE(function, table, suffix)                                                                     \
  extern const table CPU_SETS(, suffix);                                                                               \
  const table *function(const cpu_device *device, fdet_type type) {                                                    \
    static const table *const all[] = {CPU_SETS(&, suffix)};                                                           \
    return all[4 * device->set + type - FDET_FLOAT32];                                                                 \
  }

#endif
