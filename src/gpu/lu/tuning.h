/* The choices for eliminations on a GPU. The measurements are those of an H100; other devices get the same rules,
 * scaled by their limits. */
#ifndef FDET_GPU_LU_TUNING_H
#define FDET_GPU_LU_TUNING_H

#include "gpu/port.h"
#include "views.h"

/* Columns in a block of a blocked elimination that takes `steps` steps. */
int64_t fdet_tuned_elimination_block(fdet_type type, int64_t rows, int64_t steps);

/* How many groups take a block's steps beside a product of so many columns; 0: the steps wait for it. */
int64_t fdet_tuned_groups_aside(const fdet_limits *limits, const fdet_batch *matrices, int64_t columns);

/* How many matrices of this height an elimination needs to be faster in slabs than in blocks. */
int64_t fdet_tuned_fewest_for_slabs(const fdet_limits *limits, int64_t rows);

/* FDET_PROVIDER_AUTO: whether the vendor's getrf is the faster, with the copies that it needs. An inverse from factors
 * is always ours. */
bool fdet_tuned_vendor_factors(const fdet_batch *a);

#endif
