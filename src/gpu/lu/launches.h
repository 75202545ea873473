/* Launches of the elimination kernels. One algorithm gives determinants, inverses and LU factors: rows never move, each
 * only keeps the position that LAPACK's swaps would have given it, and the result is permuted on the way out. */
#ifndef FDET_GPU_LU_LAUNCHES_H
#define FDET_GPU_LU_LAUNCHES_H

#include "gpu/port.h"
#include "gpu/primitives/blocks.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum fdet_goal { FDET_GOAL_DETERMINANT, FDET_GOAL_INVERSE, FDET_GOAL_FACTORS } fdet_goal;

/* Where an elimination marks its suspects (see singularity.h), by item. Without `suspects`, it looks for none. */
typedef struct fdet_screening {
  int32_t *suspects;
  fdet_batch spares; /* if it has data, a suspect is copied here before its inverse is written */
  float fraction;
} fdet_screening;

/* Elimination of `count` items by rows. For an inverse, the small residual is out * a - I. */
typedef struct fdet_elimination {
  fdet_goal goal;
  fdet_type type; /* of the arithmetic; `a` and `out` may hold its single-precision form */
  fdet_batch a, out;
  fdet_determinants determinants;
  int32_t *pivots;  /* for factors */
  fdet_slots slots; /* of all the above */
  int64_t count;
  bool judged; /* whether it is singular without a zero pivot too, as for fdet_invert; not with a list of slots */
  fdet_screening screening; /* set by the schedule, */
  fdet_lookahead ahead;     /* as is this, for `a` */
} fdet_elimination;

/* The most rows or columns for several matrices to a sub-group; and whether one matrix can stay on a processor. */
#define FDET_TINY_ORDER 16
bool fdet_fits_resident(const fdet_limits *limits, const fdet_elimination *job);

fdet_status fdet_launch_tiny(fdet_port *port, const fdet_elimination *job);
fdet_status fdet_launch_resident(fdet_port *port, const fdet_elimination *job);

/* The workspace of a blocked elimination. Its arrays have one entry an item, whatever the slots. */
typedef struct fdet_blocked {
  fdet_elimination job;
  fdet_batch work;        /* the matrix, row-major and padded */
  fdet_batch multipliers; /* of the present block of columns, column-major; for slabs, see there */
  void *pivots;           /* by step: the pivot, */
  int32_t *rows, *swaps;  /* its row, and that row's former position */
  int32_t *ranks;         /* by row; each of these four has job.a.rows entries */
  int32_t *overflowed;    /* whether the result holds something that is not finite */
  int32_t *progress;      /* in blocks: the steps that are published; in slabs: the inverse's slabs that are stored */
  bool exchanged;         /* whether the rows of `work` do move, after each block, so that the next has fewer */
} fdet_blocked;

/* The most columns that one panel of this height may have; a power of two. */
int32_t fdet_panel_columns(fdet_type type, int64_t rows);

/* The rows that a column of multipliers must have room for. */
int64_t fdet_panel_height(fdet_type type, int64_t rows);

/* Takes steps [first, last) within those columns alone, and stores their multipliers. `tickets` holds 0. Where rows are
 * exchanged, it sees only those from `first` on, and counts from there in the multipliers, `rows` and `ranks`. */
#define FDET_WIDEST_BLOCK 192
fdet_status fdet_launch_panels(fdet_port *port, const fdet_blocked *blocked, int32_t first, int32_t last,
                               int32_t *tickets, int64_t most_groups);

/* Moves the rows of a matrix and of a block's multipliers to the positions that the block's steps gave them. */
typedef struct fdet_exchange {
  fdet_batch matrix, multipliers;
  const int32_t *rows, *ranks;
  int64_t lists_stride;
} fdet_exchange;

fdet_status fdet_launch_exchange(fdet_port *port, const fdet_exchange *exchange);

/* Lays out the unit lower triangle of multipliers(rows, :) for a substitution, in a square of fdet_triangle_side. */
typedef struct fdet_gathering {
  fdet_batch multipliers, triangle;
  const int32_t *rows;
  int64_t rows_stride;
} fdet_gathering;

FDET_INLINE int64_t fdet_triangle_side(int64_t steps) { return fdet_round_up(steps, 64); }
fdet_status fdet_launch_gather_triangle(fdet_port *port, const fdet_gathering *gathering);

/* Solves triangle * target = source(rows, :). The multipliers are for the product that follows. */
typedef struct fdet_substitution {
  fdet_batch triangle, multipliers, source, target;
  const int32_t *rows; /* target.rows for each item; NULL: the first ones */
  int64_t rows_stride;
  int32_t identity; /* from this column on, a multiple of 16, those rows are taken to hold the identity; -1: nowhere */
} fdet_substitution;

fdet_status fdet_launch_substitute(fdet_port *port, const fdet_substitution *substitution);

/* source -= multipliers * target, in single precision and for at most FDET_UPDATE_DEPTH steps, where the identity's
 * columns count as zeros. It takes `count` columns from `first`, and goes on at 0 after `period`. */
#define FDET_UPDATE_DEPTH 128
typedef struct fdet_update {
  fdet_substitution steps;
  int32_t first, count, period;
} fdet_update;

bool fdet_fits_update(const fdet_limits *limits, const fdet_batch *source);
fdet_status fdet_launch_update(fdet_port *port, const fdet_update *update);

/* All the steps, in slabs. They read `job.a`; only factors need `work`. A second launch writes an inverse to `job.out`.
 * `multipliers` has a row of fdet_slab_length scalars for each step, and for a multiple of 8 of them. */
FDET_INLINE int64_t fdet_slab_length(int64_t rows) { return fdet_round_up(rows, 64) + 8; }
bool fdet_fits_slabs(const fdet_limits *limits, const fdet_elimination *job);
fdet_status fdet_launch_slabs(fdet_port *port, const fdet_blocked *blocked);
fdet_status fdet_launch_slab_inverse(fdet_port *port, const fdet_blocked *blocked);

/* Writes `work` to `job.out`, once the steps are done. In an inverse, each pivot row still lacks the 1 of the
 * identity's column that took its pivot's place. */
fdet_status fdet_launch_unload(fdet_port *port, const fdet_blocked *blocked);

/* Writes the other results. */
fdet_status fdet_launch_conclude(fdet_port *port, const fdet_blocked *blocked);

#ifdef __cplusplus
}
#endif

#endif
