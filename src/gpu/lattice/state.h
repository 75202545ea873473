/* A lattice on a GPU. */
#ifndef FDET_GPU_LATTICE_STATE_H
#define FDET_GPU_LATTICE_STATE_H

#include "gpu/lattice/tuning.h"
#include "gpu/population/population.h"

/* Which kernel takes walks of single hops, ahead of the one that can do everything. */
typedef enum fdet_hopping { FDET_NO_HOPPING, FDET_WITH_PANELS, FDET_WITH_CORES } fdet_hopping;

struct fdet_lattice_state {
  fdet_population population;
  fdet_blocks blocks;
  fdet_lattice_walkers walkers; /* its arrays are the population's */
  fdet_lattice_tuning tuning;
  fdet_nearness nearness; /* the most that fits */
  fdet_hopping hopping;
  int8_t *packed; /* the occupations, while a pack is written or read */
  fdet_buffer parameters, jastrow;
};

/* ---- state.c ---- */

fdet_status fdet_gpu_create_lattice(fdet_device *device, fdet_state_setup *setup, const fdet_blocks *blocks,
                                    fdet_lattice_state **state);

/* A task for every walker, and its launch. */
fdet_lattice_work fdet_gpu_lattice_task(const fdet_lattice_state *state, fdet_lattice_task task);
fdet_status fdet_gpu_lattice_work(const fdet_lattice_state *state, const fdet_lattice_work *work);

/* Stores a view for each block, or without them what a lattice is created with, and finds the references. */
fdet_status fdet_gpu_store_orbitals(const fdet_lattice_state *state, const fdet_batch *orbitals);

#endif
