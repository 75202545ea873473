/* The lattice's choices that come from a measurement, on an H100. */
#ifndef FDET_GPU_LATTICE_TUNING_H
#define FDET_GPU_LATTICE_TUNING_H

#include "gpu/lattice/launches.h"

/* These depend on the sizes of the blocks and on the device, and not on the number of walkers. */
typedef struct fdet_lattice_tuning {
  int32_t delay;        /* the default */
  int32_t panel_delay;  /* the most that pays without a core */
  int32_t fewest_steps; /* of a walk that pays for a kernel of its own */
  bool is_small;        /* whether it takes panels, not cores; no line is then longer than FDET_SMALL_LINE */
  int32_t threads, core_threads, reference_threads;
} fdet_lattice_tuning;

fdet_lattice_tuning fdet_tuned_lattice(const fdet_limits *limits, fdet_type type, const fdet_blocks *blocks);

#endif
