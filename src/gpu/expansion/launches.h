/* How a sum of determinants lies on a GPU, and the launches of its kernels. Each gives a group to each walker. */
#ifndef FDET_GPU_EXPANSION_LAUNCHES_H
#define FDET_GPU_EXPANSION_LAUNCHES_H

#include "expansion_rules.h"
#include "gpu/port.h"
#include "gpu/primitives/blocks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A pass down the graph gathers, so that it needs no atomics and its bits repeat. A node's weight is the sum, over its
 * uses, of the user's weight times the other factor. A user past the last node is that determinant. */
typedef struct fdet_use {
  int32_t user;
  int32_t factor; /* twice the node, plus 1 to subtract */
} fdet_use;

/* Closed forms go in *rounds*. Each thread takes a few determinants, and puts their weighted cofactors on a *stage*:
 * its j-th at j * threads + thread. Then it takes as many off again, in the order of their entries of the table, and
 * adds each run of one entry to the slope. Its first run may go on from the thread before, and is *carried* to the
 * thread where that began. A round has a step for each cofactor and a last one, each with an item for every thread. */
typedef struct fdet_stage_step {
  int32_t from;   /* on the stage; in the last step, how many of the next threads carry to this one */
  int32_t target; /* the entry at which a run ends, or one of these */
} fdet_stage_step;

enum { FDET_RUN_GOES_ON = -1, FDET_RUN_CARRIED = -2, FDET_MOST_STAGED = 16 };

/* The cofactors that a thread stages in a round of level k. */
#define FDET_STAGED(k) (FDET_MOST_STAGED / ((k) * (k)) * (k) * (k))

typedef struct fdet_gpu_species {
  fdet_species_plan plan; /* with arrays in device memory */
  const int64_t *first_uses;
  const fdet_use *uses;
  const fdet_stage_step *rounds[FDET_CLOSED_LEVEL + 1];    /* by level, from 2 */
  int64_t order, lengths, tableau, slope, minors, weights; /* byte offsets in a record */
} fdet_gpu_species;

typedef struct fdet_gpu_value {
  double sign[2], logarithm;
} fdet_gpu_value;

/* A record starts with one of these for each species. All zero is a walker that has just been loaded. */
typedef struct fdet_gpu_books {
  int32_t known;
  fdet_health health;
  fdet_gpu_value reference, scale; /* the minors are over the second */
} fdet_gpu_books;

typedef struct fdet_sum_proposal {
  double ratio[2];
  int32_t species; /* plus 1; 0 once it has been accepted */
  int32_t row;     /* -1 if its index was bad */
} fdet_sum_proposal;

/* The walkers, and the plan that they share. */
typedef struct fdet_sums {
  fdet_type type;
  int32_t species, terms, most_orbitals;
  int64_t count, scalars, record_bytes;
  double allowance;
  const fdet_gpu_species *of;
  const int32_t *determinants;
  void *orbitals, *candidates;
  char *records;
  int32_t *noted, *inversions, *bad_walker;
  fdet_sum_proposal *proposals;
} fdet_sums;

/* An array at a byte offset in a group's scratch memory or, if it does not fit there, in its work space. */
typedef struct fdet_sum_array {
  int64_t offset, bytes;
  bool in_scratch;
} fdet_sum_array;

/* The start of scratch memory is kept for sums over the group. */
enum { FDET_PARTIAL_BYTES = 512 };

/* Work space for `count` groups, which take the items from `first` on. The arrays are byte offsets in one's part. */
typedef struct fdet_sum_workshops {
  char *memory;
  int64_t first, count, bytes_each;
  int64_t row, column, line;
  int32_t threads, scratch_bytes;
  /* For settling only. */
  int64_t origins, place, pool, pool_bytes;
  fdet_sum_array stage, values, weights;
} fdet_sum_workshops;

/* The memory in which one thread eliminates minors of up to this level. An odd number of scalars keeps neighbouring
 * threads in different banks. */
FDET_INLINE int64_t fdet_minor_bytes(int64_t n, int64_t level, int64_t scalar) {
  const int64_t integers = (1 + n + 2 * level) * (int64_t)sizeof(int32_t);
  return ((level * level + (integers + scalar - 1) / scalar) | 1) * scalar;
}

/* The most threads in a group that settles and in any other, and the most groups in a launch. */
enum { FDET_SETTLE_THREADS = 512, FDET_SUM_THREADS = 256, FDET_SUM_GROUPS = 1 << 16 };

/* The arguments of a call, by value. Each kernel reads those that its operation has. */
typedef struct fdet_sum_job {
  fdet_sums sums;
  fdet_sum_workshops workshops;
  int32_t species;
  fdet_index row, walkers;
  fdet_batch values, out;
  fdet_mask mask, committed;
  fdet_determinants psi;
  bool has_row, has_walkers, has_values, has_out, commits, force;
} fdet_sum_job;

/* Gives each walker the slope of one species or, with the minors too, of all. The others need that done. */
fdet_status fdet_launch_settle(fdet_port *port, const fdet_sum_job *job);

/* An item is one row of `out`. */
fdet_status fdet_launch_sum_query(fdet_port *port, const fdet_sum_job *job);
fdet_status fdet_launch_sum_move(fdet_port *port, const fdet_sum_job *job);
fdet_status fdet_launch_sum_evaluate(fdet_port *port, const fdet_sum_job *job);

/* What happens to the orbitals of `count` walkers. Only the first two take a species and a view. */
typedef enum fdet_sum_event {
  FDET_SUM_LOAD,
  FDET_SUM_READ,
  FDET_SUM_DEPART,
  FDET_SUM_ARRIVE,
  FDET_SUM_LOSE /* for each walker whose slot is -1 */
} fdet_sum_event;

typedef struct fdet_sum_transfer {
  fdet_sums sums;
  fdet_sum_event event;
  fdet_slots slots;
  int64_t count;
  int32_t species;
  fdet_batch view;
} fdet_sum_transfer;

fdet_status fdet_launch_sum_transfer(fdet_port *port, const fdet_sum_transfer *transfer);

#ifdef __cplusplus
}
#endif

#endif
