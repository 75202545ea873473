/* What the driver of Pfaffians asks of the kernels, which exist once for each scalar type and instruction set. */
#ifndef FDET_CPU_PFAFFIAN_KERNELS_H
#define FDET_CPU_PFAFFIAN_KERNELS_H

#include "cpu/runtime/tables.h"
#include "pfaffian.h"

typedef struct cpu_skew_job {
  const fdet_skew_job *call;
  const struct cpu_pfaffian_kernels *wide; /* those in double precision */
  bool second_try;
} cpu_skew_job;

typedef struct cpu_pairs cpu_pairs;

/* The arguments of a call on a state. Each task reads those that its operation has. */
typedef struct cpu_pairs_job {
  const cpu_pairs *state;
  const fdet_index *rows, *walkers;
  const fdet_batch *values, *out;
  fdet_reading reading;
  const fdet_move *move;
  const fdet_sweep *sweep; /* its crossings are `values` */
  const fdet_pairs_query *query;
  const fdet_mask *mask;
  double tolerance, *drift;
} cpu_pairs_job;

/* Scratch is in bytes. */
typedef struct cpu_pfaffian_kernels {
  int64_t lanes;
  cpu_task *eliminate_one;
  cpu_task *eliminate_lanes; /* an item is `lanes` matrices, of an even order from 2 */
  int64_t (*one_scratch)(const cpu_skew_job *job);
  int64_t (*lanes_scratch)(const cpu_skew_job *job);

  /* For a state. The tasks take a cpu_pairs_job. */
  void (*measure)(cpu_pairs *state);                               /* sets its `padded` and `ld` */
  int64_t (*state_scratch)(const cpu_pairs *state, int64_t block); /* for any task, with a block move of so many rows */
  int64_t (*table_scratch)(const cpu_pairs *state, int64_t vectors);
  cpu_task *begin, *load, *restart, *arrive, *flush, *move, *propose_block, *sweep, *query, *tabulate, *drift, *refresh;
} cpu_pfaffian_kernels;

const cpu_pfaffian_kernels *fdet_cpu_pfaffian_kernels_for(const cpu_device *device, fdet_type type);

/* state.c */
fdet_status fdet_cpu_create_pairs(fdet_device *device, fdet_state_setup *setup, fdet_population **handle);
fdet_status fdet_cpu_load_pairs(fdet_population *handle, const fdet_batch *a, const fdet_index *walkers,
                                fdet_reading reading);
fdet_status fdet_cpu_read_pairs(fdet_population *handle, const fdet_contents *contents);
fdet_status fdet_cpu_move_pairs(fdet_population *handle, const fdet_move *move);
fdet_status fdet_cpu_propose_pairs(fdet_population *handle, const fdet_index *rows, const fdet_batch *values,
                                   const fdet_batch *ratio);
fdet_status fdet_cpu_sweep_pairs(fdet_population *handle, const fdet_sweep *sweep, const fdet_batch *crossings);
fdet_status fdet_cpu_query_pairs(fdet_population *handle, const fdet_pairs_query *query);
fdet_status fdet_cpu_tabulate_pairs(fdet_population *handle, const fdet_batch *values, const fdet_batch *ratios);
fdet_status fdet_cpu_drift_pairs(fdet_population *handle, double *drift);
fdet_status fdet_cpu_refresh_pairs(fdet_population *handle, double tolerance, const fdet_mask *mask);

#endif
