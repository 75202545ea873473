/* The choices for the review of suspects. The measurements are those of an H100; other devices get the same rules,
 * scaled by their limits. */
#ifndef FDET_GPU_LU_SINGULAR_TUNING_H
#define FDET_GPU_LU_SINGULAR_TUNING_H

#include "gpu/lu/singular/launches.h"

/* The threads of a group that reviews suspects of this order, and the most such groups. */
int32_t fdet_tuned_review_threads(const fdet_limits *limits, int64_t n);
int64_t fdet_tuned_review_groups(const fdet_limits *limits, int64_t n);

/* Whether a second try runs wholly in scratch memory; and if not, how many columns of its room wait there. */
bool fdet_tuned_room_in_scratch(const fdet_limits *limits, fdet_type type, int64_t n);
int32_t fdet_tuned_staged_columns(const fdet_limits *limits, fdet_type type, int64_t n);

/* How many of `count` matrices may be tried again in double at once, in so many bytes each. At least one. */
int64_t fdet_tuned_rooms(int64_t count, int64_t room_bytes, size_t workspace_limit);

/* Whether many groups sum the terms of a suspect in single precision before its review. */
bool fdet_tuned_surveys(int64_t n);

#endif
