/* The choices for a Slater state's moves, sweeps, flushes and guard. The measurements are those of an H100; other
 * devices get the same rules, scaled by their limits. */
#ifndef FDET_GPU_SLATER_TUNING_H
#define FDET_GPU_SLATER_TUNING_H

#include "gpu/slater/launches.h"

/* A window's short vectors live in scratch memory, so a longer delay flushes at this many rows. */
#define FDET_LONGEST_WINDOW 256

/* Rows in a block of a one-call sweep, and in a band of such blocks. */
int64_t fdet_tuned_sweep_block(fdet_type type, int64_t n);
int64_t fdet_tuned_sweep_band(int64_t block);

/* The default delay. It does not depend on the number of walkers, so that a restored run has the one that it had. */
int64_t fdet_tuned_delay(int64_t n);
int64_t fdet_tuned_lone_delay(int64_t n); /* for a window that has no band */

/* How long a window grows: before it is flushed to the band (0: there is no band), and when rows come out of order.
 * After `early` commits, if that is not 0, only the windows that took nearly all of them go to the band. */
typedef struct fdet_window_lengths {
  int32_t in_band, early, alone;
} fdet_window_lengths;

fdet_window_lengths fdet_tuned_windows(int64_t n, int32_t delay);

/* The logarithm of the groups that share each matrix of a move, and the threads in each that works on one of `windows`.
 */
int32_t fdet_tuned_part_bits(const fdet_limits *limits, const fdet_moving *moving);
int32_t fdet_tuned_move_threads(const fdet_limits *limits, const fdet_walkers *walkers, int64_t windows, int32_t parts);

/* Threads in a group of the fused flush; 0 where matrix products are faster, or it does not fit. */
int32_t fdet_tuned_flush_threads(const fdet_limits *limits, const fdet_flushing *flushing);

/* Strips in a group of the streamed flush; 0 where it does not fit. */
int32_t fdet_tuned_streamed_strips(const fdet_limits *limits, const fdet_flushing *flushing);

/* The guard: when it cannot wait for a flush; the threads in a group of its own kernels; whether the matrices that
 * fail an audit are many enough for an elimination; and how many workshops, of `bytes` each, it gets. */
fdet_urgency fdet_tuned_urgency(fdet_type type);
float fdet_tuned_caution_in_blocks(fdet_type type); /* `in_sweep`, for a sweep that is not resident */
int32_t fdet_tuned_guard_threads(const fdet_limits *limits, const fdet_walkers *walkers);
bool fdet_tuned_inverts_often(const fdet_walkers *walkers);
#define FDET_MATRICES_PER_WORKSHOP 8 /* so that the workshops add little to the memory of a Slater state */
int64_t fdet_tuned_workshops(const fdet_limits *limits, int64_t wanted, int64_t bytes, size_t workspace_limit);

#endif
