/* The kernels that keep a matrix on one processor, among which fdet_launch_resident chooses. */
#ifndef FDET_GPU_LU_RESIDENT_H
#define FDET_GPU_LU_RESIDENT_H

#include "gpu/lu/launches.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether fdet_launch_resident does all of the job, with no workspace and no review. */
bool fdet_is_one_launch(const fdet_limits *limits, const fdet_elimination *job);

/* The kernels that judge their own suspects: the unblocked one, and Gauss-Huard's. They fit only where they are the
 * fastest. */
bool fdet_fits_judging(const fdet_limits *limits, const fdet_elimination *job);
fdet_status fdet_launch_judging(fdet_port *port, const fdet_elimination *job);

bool fdet_fits_tiles(const fdet_limits *limits, const fdet_elimination *job);
fdet_status fdet_launch_tiles(fdet_port *port, const fdet_elimination *job);

#ifdef __cplusplus
}
#endif

#endif
