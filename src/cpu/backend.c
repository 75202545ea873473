/* The CPU's table. Each subject fills in its own part. */
#include <pthread.h>

#include "cpu/population/population.h"
#include "cpu/runtime/device.h"

extern const struct fdet_lattice_operations fdet_cpu_lattice_operations;
extern const struct fdet_pfaffian_operations fdet_cpu_pfaffian_operations;
extern const struct fdet_expansion_operations fdet_cpu_expansion_operations;

static fdet_backend backend;

static void complete_backend(void) {
  fdet_cpu_device_operations(&backend);
  fdet_cpu_blas_operations(&backend);
  fdet_cpu_lu_operations(&backend);
  backend.population = fdet_cpu_population_operations;
  fdet_cpu_slater_life_operations(&backend.slater);
  fdet_cpu_slater_content_operations(&backend.slater);
  fdet_cpu_slater_move_operations(&backend.slater);
  backend.lattice = &fdet_cpu_lattice_operations;
  backend.pfaffian = &fdet_cpu_pfaffian_operations;
  backend.expansion = &fdet_cpu_expansion_operations;
}

const fdet_backend *fdet_cpu_backend(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, complete_backend);
  return &backend;
}
