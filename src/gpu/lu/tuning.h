/* The choices for eliminations on a GPU. The measurements are those of an H100; other devices get the same rules,
 * scaled by their limits. */
#ifndef FDET_GPU_LU_TUNING_H
#define FDET_GPU_LU_TUNING_H

#include "gpu/port.h"
#include "views.h"

/* Columns in a block of a blocked elimination that takes `steps` steps. */
int64_t fdet_tuned_elimination_block(int64_t steps);

/* How many matrices of this height an elimination needs to be faster in slabs than in blocks. */
int64_t fdet_tuned_fewest_for_slabs(const fdet_limits *limits, int64_t rows);

/* FDET_PROVIDER_AUTO: whether the vendor's getrf is the faster, with the copies that it needs. An inverse from factors
 * is always ours. */
bool fdet_tuned_vendor_factors(const fdet_batch *a, bool inverting);

#endif
