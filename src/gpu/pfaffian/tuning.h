/* The choices for Pfaffians on a GPU. The measurements are those of an H100; other devices get the same rules, scaled
 * by their limits. */
#ifndef FDET_GPU_PFAFFIAN_TUNING_H
#define FDET_GPU_PFAFFIAN_TUNING_H

#include "gpu/pfaffian/launches.h"

/* Chooses the way for a whole job, and sets the work's depth, threads and run. */
fdet_skew_way fdet_tuned_skew_way(const fdet_limits *limits, fdet_skew_work *work);

/* In stages: the threads of the groups that share a pass, and how many of those each matrix gets. */
#define FDET_SKEW_PASS_THREADS 128
int32_t fdet_tuned_skew_groups(const fdet_limits *limits, int64_t n, int64_t count);

/* How many items go through their stages beside the others. */
int64_t fdet_tuned_skew_aside(const fdet_skew_work *work);

#endif
