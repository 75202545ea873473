/* A Pfaffian state on a GPU, and the operations on it of the back end's table. */
#ifndef FDET_GPU_PFAFFIAN_STATE_H
#define FDET_GPU_PFAFFIAN_STATE_H

#include "gpu/blas/blas.h"
#include "gpu/pfaffian/eliminate.h"
#include "gpu/pfaffian/state/launches.h"
#include "gpu/population/population.h"

typedef struct fdet_pairs_state {
  fdet_population population;
  fdet_device *device;
  fdet_pairs pairs; /* its arrays are the population's */
  fdet_buffer workshops;
  uint64_t serial;  /* of the latest proposal */
  uint64_t capture; /* the one in which the latest call was made, or 0 */
  fdet_buffer block_arrays;
  fdet_pairs_block block; /* the live proposal, if its serial is the latest */
} fdet_pairs_state;

static inline fdet_pairs_state *fdet_pairs_of(fdet_population *population) { return (fdet_pairs_state *)population; }

/* The state's matrices, or their duals. */
static inline fdet_batch fdet_pairs_squares(const fdet_pairs_state *state, void *array) {
  const fdet_walkers *s = &state->pairs.walkers;
  return fdet_gpu_padded(s->type, array, s->count, s->n, s->n);
}

/* Each of these files calls only those above it. */

/* ---- tuning.c ---- */

int32_t fdet_tuned_pairs_delay(int64_t n);
int32_t fdet_tuned_pairs_panel(int64_t n);
int32_t fdet_tuned_pairs_threads(const fdet_limits *limits, int64_t n); /* of a move or a query */
int32_t fdet_tuned_pairs_guard_threads(const fdet_limits *limits, int64_t n);

/* Whether the pass of a commit is a launch of its own; and the groups and threads that share any such pass. */
bool fdet_tuned_pairs_shares_moves(const fdet_limits *limits, const fdet_walkers *walkers, bool sweeping);
int32_t fdet_tuned_pairs_groups(const fdet_limits *limits, const fdet_walkers *walkers, int32_t *threads);

/* ---- contents.c ---- */

fdet_status fdet_gpu_pass_pairs(const fdet_pairs_state *state, fdet_pairs_pass pass, fdet_decision decision);
fdet_status fdet_gpu_tend_pairs(const fdet_pairs_state *state, fdet_pairs_event event, fdet_slots slots, int64_t count);
fdet_status fdet_gpu_flush_pairs(fdet_population *population);
fdet_status fdet_gpu_complete_duals(fdet_population *population); /* flushes */
fdet_status fdet_gpu_load_pairs(fdet_population *population, const fdet_batch *a, const fdet_index *walkers,
                                fdet_reading reading);
fdet_status fdet_gpu_read_pairs(fdet_population *population, const fdet_contents *contents);
fdet_status fdet_gpu_drift_pairs(fdet_population *population, double *drift);
fdet_status fdet_gpu_refresh_pairs(fdet_population *population, double tolerance, const fdet_mask *mask);

/* ---- moves.c ---- */

fdet_status fdet_gpu_move_pairs(fdet_population *population, const fdet_move *move);
fdet_status fdet_gpu_sweep_pairs(fdet_population *population, const fdet_sweep *sweep, const fdet_batch *crossings);
fdet_status fdet_gpu_propose_pairs(fdet_population *population, const fdet_index *rows, const fdet_batch *values,
                                   const fdet_batch *ratio);
fdet_status fdet_gpu_query_pairs(fdet_population *population, const fdet_pairs_query *query);
fdet_status fdet_gpu_tabulate_pairs(fdet_population *population, const fdet_batch *values, const fdet_batch *ratios);

#endif
