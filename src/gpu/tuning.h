/* The choices for solves and sums, and what the subjects' own choices share. The measurements are those of an H100;
 * other devices get the same rules, scaled by their limits. */
#ifndef FDET_GPU_TUNING_H
#define FDET_GPU_TUNING_H

#include "gpu/port.h"
#include "gpu/primitives/blocks.h"

/* Rare work gets at most this part of the cap on workspace. */
#define FDET_RARE_SHARE 4

/* The threads of a processor that run at once with 64 registers each. */
#define FDET_PROCESSOR_THREADS 1024

/* The size of as few pieces of at most `most` as cover `total`, made even, in multiples of `step`. */
int64_t fdet_even_piece(int64_t total, int64_t most, int64_t step);

/* For a launch that takes the matrices of a view in order, up to `end`. */
fdet_lookahead fdet_tuned_lookahead(const fdet_limits *limits, const fdet_batch *view, int64_t end);

/* Whether a solve gives each of its right-hand sides a group of its own. */
bool fdet_tuned_few_sides(int64_t n, int64_t sides);

/* FDET_PROVIDER_AUTO: whether the vendor's getrs or geam is the faster, with the copies that it needs. */
bool fdet_tuned_vendor_solves(const fdet_batch *b);
bool fdet_tuned_vendor_adds(const fdet_blas_sum *sum);

#endif
