/* One valid call of every operation, for the properties that all operations share. */
#ifndef TESTS_WORKLOAD_H
#define TESTS_WORKLOAD_H

#include "twin.h"

/* Each can run on a new workload, and so can all of them in this order. */
typedef enum operation {
  INVERT,
  INVERT_IN_DOUBLE,
  SLOGDET,
  LU_FACTOR,
  LU_SOLVE,
  LU_INVERT,
  LU_LOGDET,
  GEAM,
  CONVERT,
  ACCEPT, /* the first on a state */
  UPDATE,
  PROPOSE,
  RATIOS,
  INVERSE_ROW,
  ACCEPT_AND_PROPOSE,
  PROPOSE_COLUMNS,
  PROPOSE_ROWS,
  ACCEPT_BLOCK,
  ROW_RATIOS,
  RATIO_TABLE,
  INVERSE_ROWS,
  SWEEP,
  FLUSH,
  READ_MATRIX,
  READ_INVERSE,
  DRIFT,
  REFRESH,
  LOAD,
  LOAD_INVERSE,
  GATHER,
  PACK, /* the first that may allocate when warm */
  UNPACK,
  GROW,
  OPERATIONS
} operation;

/* The walker that every operation leaves in its place, and whose inputs `odd_neighbours` leaves alone. */
enum { WATCHED = 1 };

typedef struct workload_setting {
  int64_t n, count; /* at least 3 and 1 */
  uint64_t seed;    /* fixes the values and the layouts */
  bool with_state, odd_neighbours;
} workload_setting;

typedef struct workload workload;
workload *new_workload(test *t, workload_setting setting);
fdet_status run_operation(workload *w, operation op);
void run_operations(workload *w, operation first, operation end);
void propose_again(workload *w); /* as a new workload has */

/* One row a walker, of all that the operations wrote. */
matrices workload_outputs(workload *w);

typedef struct results {
  matrices outputs, state;
} results;

results results_of(workload *w);                    /* reads the state, and so flushes it */
results run_all(test *t, workload_setting setting); /* every operation, on a new workload */
void check_results(test *t, results got, results want, double allowed);

/* With a state, at a size from each family of kernels. */
void for_each_workload(test *t, void (*run)(test *t, workload_setting setting));

#endif
