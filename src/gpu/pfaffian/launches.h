/* Launches of the kernels that eliminate skew matrices. pfaffian.h has the algorithm. Here rows never move, and a step
 * starts from the last open row, so that a Pfaffian alone can forget all the rows after it. */
#ifndef FDET_GPU_PFAFFIAN_LAUNCHES_H
#define FDET_GPU_PFAFFIAN_LAUNCHES_H

#include "gpu/port.h"
#include "gpu/primitives/blocks.h"
#include "pfaffian.h"

#ifdef __cplusplus
extern "C" {
#endif

/* By the launches below: a tiny one, a whole one with the matrix in scratch memory or in the workspace, or stages. */
typedef enum fdet_skew_way { FDET_SKEW_TINY, FDET_SKEW_RESIDENT, FDET_SKEW_STREAMED, FDET_SKEW_STAGED } fdet_skew_way;

/* How far one matrix has come. It starts as zeros. */
typedef struct fdet_skew_progress {
  int32_t excess; /* the leading bits of a bound on skew.h's */
  int32_t info;
  int32_t extent; /* the last open row, from 1 */
  int32_t odd;    /* whether the pairing so far is */
  int32_t overflowed;
  int32_t fate;
} fdet_skew_progress;

/* Item i is matrix first + i of the job. */
typedef struct fdet_skew_work {
  fdet_skew_job job;
  int64_t first, count;
  /* By item; may be NULL. Single arithmetic marks here the matrices that it leaves for a second try, which takes only
   * those. */
  int32_t *doubts;
  bool second_try;
  fdet_lookahead ahead;
  int32_t depth; /* the rows of a panel: a multiple of 8 */
  int32_t threads;
  int32_t run;     /* the items that each group takes in turn; at most `threads` */
  void *triangles; /* one for each group, or in stages for each item */
  /* In stages only, by item. */
  void *panels, *pivots;
  int32_t *marks;
  fdet_skew_progress *progress;
} fdet_skew_work;

/* Row i of a triangle holds whole tiles of 8 columns, and starts this many scalars in. */
FDET_INLINE int32_t fdet_triangle_start(int32_t i, int32_t padding) {
  return 2 * (2 * ((i >> 3) + 1) * (i + (i & 7)) + padding / 2 * i);
}

/* In scratch memory, this spares the columns of a triangle most of their bank conflicts. */
#define FDET_TRIANGLE_PADDING 2

/* The lengths of a panel's lines, if it lies column by column, and if row by row. */
FDET_INLINE int32_t fdet_skew_panel_column(int32_t depth, int32_t scalar_bytes) {
  return depth + (scalar_bytes > 8 ? 1 : 2);
}
FDET_INLINE int32_t fdet_skew_panel_row(int32_t n, int32_t scalar_bytes) {
  return (n + 15) / 16 * 16 + 16 / scalar_bytes;
}

#define FDET_SKEW_BOARD_BYTES 384 /* for a group's reductions, at the start of its scratch memory */

/* Where its arrays follow, in bytes. */
typedef struct fdet_skew_scratch {
  int32_t marks, pivots, panel, triangle;
} fdet_skew_scratch;

FDET_INLINE fdet_skew_scratch fdet_skew_scratch_of(int32_t n, int32_t depth, int32_t scalar_bytes) {
  const int32_t padded = (n + 15) / 16 * 16;
  fdet_skew_scratch at = {FDET_SKEW_BOARD_BYTES, 0, 0, 0};
  at.pivots = at.marks + 4 * padded;
  at.panel = at.pivots + padded / 2 * scalar_bytes;
  const int32_t by_columns = padded * fdet_skew_panel_column(depth, scalar_bytes);
  const int32_t by_rows = depth * fdet_skew_panel_row(n, scalar_bytes);
  at.triangle = at.panel + (by_columns > by_rows ? by_columns : by_rows) * scalar_bytes;
  return at;
}

FDET_INLINE int64_t fdet_skew_scratch_bytes(fdet_type type, int64_t n, int32_t depth, bool resident) {
  const int64_t bytes = fdet_scalar_bytes(type);
  return fdet_skew_scratch_of((int32_t)n, depth, (int32_t)bytes).triangle +
         (resident ? fdet_triangle_start((int32_t)n, FDET_TRIANGLE_PADDING) * bytes : 0);
}

/* Several matrices to a sub-group, up to this order. Not for a second try. */
int32_t fdet_tiny_skew_order(fdet_type type);
fdet_status fdet_launch_tiny_skew(fdet_port *port, const fdet_skew_work *work);

/* A group to each matrix and a thread to each column, with the panel in scratch memory. Without `triangles`, the matrix
 * is resident there too. */
#define FDET_SKEW_THREADS 512
fdet_status fdet_launch_whole_skew(fdet_port *port, const fdet_skew_work *work);

/* The same in stages, so that many groups can share the passes over one matrix. */
typedef enum fdet_skew_pass {
  FDET_SKEW_READ,
  FDET_SKEW_STEPS, /* those of one panel, by one group */
  FDET_SKEW_FLUSH,
  FDET_SKEW_CONCLUDE, /* by one group */
  FDET_SKEW_WRITE
} fdet_skew_pass;

typedef struct fdet_skew_stage {
  fdet_skew_work work;
  int64_t first, count; /* among its items */
  fdet_skew_pass pass;
  int32_t groups; /* for each matrix */
  int32_t step;   /* the panel's first */
  bool panel_fits;
} fdet_skew_stage;

fdet_status fdet_launch_skew_stage(fdet_port *port, const fdet_skew_stage *stage);

#ifdef __cplusplus
}
#endif

#endif
