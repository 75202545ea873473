/* A Slater state as its kernels see it, and their launches. flush/launches.h tells what its windows mean. A matrix that
 * is not regular has nothing pending. */
#ifndef FDET_GPU_SLATER_LAUNCHES_H
#define FDET_GPU_SLATER_LAUNCHES_H

#include "gpu/flush/launches.h"
#include "guard.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdet_proposal {
  int32_t row; /* -1 if it was out of range */
  int32_t slot;
  uint64_t serial; /* tells a commit that a graph has not run since */
  float cancellation;
} fdet_proposal;

/* Room for the matrices that a group inverts alone. It takes any whose lock is open. */
typedef struct fdet_workshops {
  char *memory;
  int32_t *locks;
  int32_t count;
} fdet_workshops;

#define FDET_WORKSHOP_PANEL 8

FDET_INLINE int64_t fdet_workshop_bytes(fdet_type type, int64_t n) {
  return (n + (int64_t)2 * FDET_WORKSHOP_PANEL + 2) * n * fdet_scalar_bytes(fdet_double_of(type));
}

/* The bytes of an audit's notes, for each column: three scalars in double precision, and three doubles. */
FDET_INLINE int32_t fdet_note_bytes(fdet_type type) { return (int32_t)(3 * (fdet_parts(type) + 1) * sizeof(double)); }

/* One matrix's audit holds up the whole launch, so it waits for the next flush unless it is *urgent*. */
typedef struct fdet_urgency {
  float slack;      /* an urgent move is past the guard's limits by this factor, */
  int32_t interval; /* or its matrix has earned no longer an interval than this */
  float in_sweep;   /* the guard's limit on ratios is this much tighter in a sweep, which sees no cancellation */
} fdet_urgency;

/* Each array has a part for each matrix; the comments give that part's size. */
typedef struct fdet_walkers {
  fdet_type type;
  int32_t n, leading, delay, share; /* `share` matrices make a walker */
  int64_t count;
  void *matrix, *dual;         /* n x leading or, if it borrows, delay x leading */
  void *core;                  /* delay x delay, in double precision like `terms` */
  void *candidate, *work_row;  /* leading: the proposed row, and room for a true row of the dual */
  void *terms;                 /* 2 * delay + 1: the proposal's row of the core, its reaches, its ratio */
  void *spare[3];              /* delay x leading, for a flush by matrix products */
  int32_t *rows, *banded_rows; /* delay */
  int32_t *pending, *banded, *marks;
  int32_t *stops;    /* the row at which a sweep's own kernels left off */
  int32_t *arrivals; /* the parts of a move that have ended; zero between launches */
  fdet_proposal *proposal;
  fdet_determinants determinants;
  fdet_guard *guards;
  void *notes; /* leading x fdet_note_bytes */
  fdet_guard_rules rules;
  fdet_urgency urgency;
  fdet_workshops workshops;
  int32_t *bad_walker; /* the device's one flag */
} fdet_walkers;

typedef struct fdet_decision {
  bool given, force;
  fdet_mask mask, committed;
} fdet_decision;

static inline fdet_decision fdet_decision_of(const fdet_commit *commit) {
  fdet_decision decision = {commit != NULL, commit && commit->force, {NULL, 0}, {NULL, 0}};
  if (commit && commit->mask) decision.mask = *commit->mask;
  if (commit && commit->committed) decision.committed = *commit->committed;
  return decision;
}

/* fdet_move, by value. There is a proposal if `values` has rows, and ratios are written if `ratios` has columns. */
typedef struct fdet_moving {
  fdet_walkers walkers;
  fdet_decision before, after;
  fdet_index row;
  fdet_batch values, ratios;
  uint64_t serial; /* of the live proposal; a new one gets the next */
  fdet_band band;
  int32_t depth;            /* more than the slots that a window can have before its last commit */
  int32_t parts, part_bits; /* groups to a matrix, which is 2 to the second; their sums must fit its `spare[0]` */
  bool is_short;            /* set by the launch */
} fdet_moving;

#define FDET_MOVE_THREADS 512 /* the most in a group, also of a probe */
fdet_status fdet_launch_move(fdet_port *port, const fdet_moving *moving, int32_t threads);

/* For items [first, first + count) of a list of matrices, where count is at most the state's: the true row of the dual
 * goes to `out` or, if `values` has rows, its products with them do. See fdet_query. */
typedef struct fdet_probing {
  fdet_walkers walkers;
  fdet_index row, list;
  fdet_batch values, out;
  int64_t first, count, first_vector, out_row;
  fdet_band band;
  int32_t depth; /* more than the rows that a matrix can have pending */
} fdet_probing;

fdet_status fdet_launch_probe(fdet_port *port, const fdet_probing *probing, int32_t threads);

/* What the opening of a drifted move gives: the true row, and its products with kept vectors. */
typedef struct fdet_opening {
  fdet_kept kept;
  fdet_batch line, ratios;
} fdet_opening;

/* A move and a probe of a state that borrows. Parts that are not wanted are all zero. */
typedef struct fdet_borrowed_moving {
  fdet_moving moving;
  fdet_borrowing borrowing;
  fdet_kept kept;
  int32_t next_row; /* to open afterwards, or -1 */
  fdet_opening opening;
} fdet_borrowed_moving;

typedef struct fdet_borrowed_probing {
  fdet_probing probing;
  fdet_borrowing borrowing;
  fdet_opening opening;
} fdet_borrowed_probing;

fdet_status fdet_launch_borrowed_move(fdet_port *port, const fdet_borrowed_moving *moving, int32_t threads);
fdet_status fdet_launch_borrowed_probe(fdet_port *port, const fdet_borrowed_probing *probing, int32_t threads);

/* Empties the windows, and clears the info and the guards. Copies the pointers, unless `from` is NULL. */
fdet_status fdet_launch_bind(fdet_port *port, const fdet_walkers *walkers, void *const *from, void **to);

/* fdet_sweep, by value. There is a coupling if it has rows. */
typedef struct fdet_sweeping {
  fdet_walkers walkers;
  fdet_batch proposals, thresholds, coupling;
  fdet_mask accepted;
  double power;
} fdet_sweeping;

/* A whole sweep in one kernel, where the dual can stay on a processor. */
bool fdet_fits_resident_sweep(const fdet_limits *limits, const fdet_walkers *walkers);
fdet_status fdet_launch_resident_sweep(fdet_port *port, const fdet_sweeping *sweeping);

/* Rows [first, first + products.rows) of a sweep, for the matrices from `first_matrix` on. The arrays are the chunk's.
 */
typedef struct fdet_sweep_block {
  fdet_sweeping sweeping;
  fdet_batch products; /* (c, r) is proposal first + c times row r of the dual */
  fdet_batch core, stale;
  double *margins; /* n: what power * log|ratio| must exceed, given the rows decided so far */
  int32_t *moved;  /* products.rows */
  int64_t first_matrix;
  int32_t first;
} fdet_sweep_block;

/* Decides the block's moves and finds its core; stores the accepted rows and gives the others the identity's products;
 * copies the block's rows of the dual to `stale`; and finds the margins of the next block, which is no longer. */
int32_t fdet_largest_sweep_block(fdet_type type);
fdet_status fdet_launch_decide(fdet_port *port, const fdet_sweep_block *block);

/* A move of k lines: rows of `matrix` and `dual`, which are transposed views if the lines are columns. A few rows
 * *join* the window. Any other block is applied at once, to a flushed state. */
typedef struct fdet_block_move {
  fdet_walkers walkers;
  fdet_batch matrix, dual;
  fdet_batch values, stale, fresh; /* k x n: the new lines, and the dual's lines before and after the move */
  fdet_batch core;                 /* k x k: the true lines times values^T, and then the inverse of that */
  fdet_determinants determinants;  /* of that product */
  int32_t *lines;                  /* k */
  uint64_t serial;

  bool joins;     /* then there is no `fresh`, and `core` has double precision */
  int32_t depth;  /* more than the slots that a window can have with the block in it */
  int32_t *slots; /* k */
  void *terms;    /* 3k x delay, in double precision */
} fdet_block_move;

/* In order: checks the lines and fetches `stale`; writes the ratio; decides, stores the new lines, and zeroes the
 * operands of the matrices that keep their dual; stores `fresh` in the dual of the others. */
fdet_status fdet_launch_fetch_lines(fdet_port *port, const fdet_block_move *move, const fdet_index *lines);
fdet_status fdet_launch_block_ratio(fdet_port *port, const fdet_block_move *move, const fdet_batch *ratio);
fdet_status fdet_launch_commit_lines(fdet_port *port, const fdet_block_move *move, const fdet_decision *decision);
fdet_status fdet_launch_store_lines(fdet_port *port, const fdet_block_move *move);

/* For a block that joins: finds `core`, once the lines are fetched; and, in place of the last launch above, takes the
 * block into the windows. */
fdet_status fdet_launch_weigh_block(fdet_port *port, const fdet_block_move *move, int32_t threads);
fdet_status fdet_launch_absorb_block(fdet_port *port, const fdet_block_move *move);

/* ratios(i, j) = dual(i, :) . values(i * ratios.columns + j, :), on a flushed state. */
fdet_status fdet_launch_row_ratios(fdet_port *port, const fdet_walkers *walkers, const fdet_batch *values,
                                   const fdet_batch *ratios);

/* Measures the drift of a flushed state into `drift`. If that is NULL, lists in `marks` the matrices to invert afresh.
 */
fdet_status fdet_launch_drift(fdet_port *port, const fdet_walkers *walkers, double *drift, double tolerance,
                              fdet_mask mask);

/* A duty of the guard, for `count` slots. An audit is done only where the guard's patience is over.
 * With `lists`, the matrices that fail it are listed in `marks`, not inverted. After a block, `marks` has verdicts. */
typedef struct fdet_tending {
  fdet_walkers walkers;
  fdet_duty duty;
  fdet_slots slots;
  int64_t count;
  bool lists, after_block;
  fdet_band band; /* only a block leaves rows pending */
} fdet_tending;

fdet_status fdet_launch_tend(fdet_port *port, const fdet_tending *tending, int32_t threads);

/* Ends every sweep: makes the moves from each matrix's stop on, and does the audits that are due. */
fdet_status fdet_launch_finish_sweep(fdet_port *port, const fdet_sweeping *sweeping, bool lists, int32_t threads);

fdet_status fdet_launch_read_inversions(fdet_port *port, const fdet_walkers *walkers, int32_t *inversions);

/* Makes identities of matrices that are all zero. */
fdet_status fdet_launch_identities(fdet_port *port, const fdet_walkers *walkers);

/* Breaks, as unflushed, the matrices with more than `most` rows pending, or any banded; with `cancel`, voids the
 * proposals too. */
fdet_status fdet_launch_check_pending(fdet_port *port, const fdet_walkers *walkers, bool borrowed, int32_t most,
                                      bool cancel);

/* Breaks each matrix whose entry of `sources` is negative. */
fdet_status fdet_launch_lose(fdet_port *port, const fdet_walkers *walkers, const int32_t *sources);

/* Completes a load: empties the windows, clears the guards, stores the determinants if they are given (one an item),
 * looks for what is not finite if `inspect` is set, and makes the dual of a broken matrix NaN. */
typedef struct fdet_adopting {
  fdet_walkers walkers;
  fdet_slots slots;
  int64_t count;
  fdet_determinants given;
  bool inspect;
} fdet_adopting;

fdet_status fdet_launch_adopt(fdet_port *port, const fdet_adopting *adopting);

#ifdef __cplusplus
}
#endif

#endif
