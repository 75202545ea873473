/* A Pfaffian state as its kernels see it, and their launches.
 *
 * A walker's dual is its lower triangle, in *patches*. The square in `walkers.dual` is a copy, made when an audit, a
 * product or a pack needs one; a broken walker has only that. The *window* has two lines, u and v, for each pending
 * move, and the true dual is the stored one plus v u^T - u v^T for each. An accepted move needs one *pass* over the
 * triangle, for its product with the new row. A full window is flushed in that same pass, so the host counts nothing.
 *
 * A move stores only its row of the matrix, with a *stamp*. Where two rows cross, the later stamp counts. */
#ifndef FDET_GPU_PFAFFIAN_STATE_LAUNCHES_H
#define FDET_GPU_PFAFFIAN_STATE_LAUNCHES_H

#include "gpu/pfaffian/launches.h"
#include "gpu/slater/launches.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  FDET_PAIRS_THREADS = 512, /* the most in a group */
  FDET_PAIRS_BLOCK = 32,    /* a team takes square blocks of this order */
  FDET_PAIRS_LONGEST_WINDOW = 64,
  FDET_PAIRS_SCRATCH_ORDER = 128 /* up to here, the partial sums of a pass stay in scratch memory */
};

/* A patch is 8 x 8, with zeros on and above the diagonal. Those of rows i to i + 7 follow one another from here. */
FDET_INLINE int32_t fdet_patch_start(int32_t i) { return 32 * (i >> 3) * ((i >> 3) + 1); }

/* Where entry (i, j) is. Within a patch, neighbours are 2 x 2, so that a column is as cheap to read as a row. */
FDET_INLINE int32_t fdet_patch_place(int32_t i, int32_t j) {
  return fdet_patch_start(i) + 8 * (j & ~7) + 8 * (i & 6) + 2 * (j & 6) + 2 * (i & 1) + (j & 1);
}

/* Each array has a part for each walker; the comments give that part's size. */
typedef struct fdet_pairs {
  fdet_walkers walkers; /* without a Slater state's window; `work_row` is the true row of the live proposal */
  int32_t padded;       /* n, in whole blocks */
  int32_t lines, layers;
  int32_t panel;    /* the rows of one, in the guard's own inversion */
  bool backwards;   /* the order in which a move's launch takes the walkers */
  void *patches;    /* fdet_patch_start(n + 7) */
  void *offered;    /* padded: the candidate of the live proposal */
  void *window;     /* lines x padded */
  void *partials;   /* layers x padded, if they are not in scratch memory */
  void *ratios;     /* 1: that of the live proposal */
  uint32_t *stamps; /* n + 1: the last is the latest */
  int32_t *moved;   /* n: whether the sweep in hand has moved each row */
} fdet_pairs;

/* Where the arrays of the guard's inversion lie in a workshop, in bytes. The triangle comes first. */
typedef struct fdet_pairs_workshop {
  int64_t panel, pivots, marks, bytes;
} fdet_pairs_workshop;

FDET_INLINE fdet_pairs_workshop fdet_pairs_workshop_of(const fdet_pairs *pairs) {
  const int32_t n = pairs->walkers.n;
  const int64_t wide = fdet_scalar_bytes(fdet_double_of(pairs->walkers.type));
  fdet_pairs_workshop at = {fdet_triangle_start(n, 0) * wide, 0, 0, 0};
  at.pivots = at.panel + pairs->panel * wide * fdet_skew_panel_row(n, (int32_t)wide);
  at.marks = at.pivots + n * wide;
  at.bytes = fdet_round_up(at.marks + 4 * (int64_t)n + 1, FDET_SECTOR_BYTES);
  return at;
}

/* A commit, and then `count` proposals, each with its own commit. Each part may be missing. In a sweep, which has
 * thresholds, the proposals are its rows from `first` on, and the commits take no mask. */
typedef struct fdet_pairs_moving {
  fdet_pairs pairs;
  fdet_decision before, after;
  int32_t first, count;
  bool passed;     /* whether another launch has made the pass of `before` */
  uint64_t serial; /* of the live proposal; a new one gets the next */
  fdet_index row;
  fdet_batch values, ratios;
  fdet_batch crossings, thresholds, coupling;
  double power;
  float to_bits; /* 1 / (power * log 2), or NaN where a margin would not survive in single precision */
} fdet_pairs_moving;

fdet_status fdet_launch_pairs_move(fdet_port *port, const fdet_pairs_moving *moving, int32_t threads);

/* Work on whole squares, which `groups` share for each walker. */
typedef enum fdet_pairs_pass {
  FDET_PAIRS_MULTIPLY, /* the pass of the commit that follows */
  FDET_PAIRS_FLUSH,    /* leaves `pending` to be cleared */
  FDET_PAIRS_COMPLETE_MATRIX,
  FDET_PAIRS_COMPLETE_DUAL /* makes the square, on a flushed state */
} fdet_pairs_pass;

typedef struct fdet_pairs_passing {
  fdet_pairs pairs;
  fdet_pairs_pass pass;
  int32_t groups;
  fdet_decision decision;
  uint64_t serial;
} fdet_pairs_passing;

fdet_status fdet_launch_pairs_pass(fdet_port *port, const fdet_pairs_passing *passing, int32_t threads);

/* fdet_pairs_query, by value. With `complete`, the state is flushed and its duals are whole. */
typedef struct fdet_pairs_probing {
  fdet_pairs pairs;
  fdet_index row, list;
  fdet_batch values, out;
  int64_t first;
  bool listed, complete;
} fdet_pairs_probing;

fdet_status fdet_launch_pairs_probe(fdet_port *port, const fdet_pairs_probing *probing, int32_t threads);

/* What brings a walker before the guard, outside a move of one row. */
typedef enum fdet_pairs_event {
  FDET_PAIRS_INVERTED, /* by an elimination of all */
  FDET_PAIRS_STALE,    /* its dual is to be found afresh, which is already counted */
  FDET_PAIRS_BLOCK_MOVED,
  FDET_PAIRS_DEPART,
  FDET_PAIRS_ARRIVE
} fdet_pairs_event;

/* `marks` has the faults of matrices that were `loaded`, or the verdicts on a block. */
typedef struct fdet_pairs_tending {
  fdet_pairs pairs;
  fdet_pairs_event event;
  bool loaded;
  fdet_slots slots;
  int64_t count;
} fdet_pairs_tending;

fdet_status fdet_launch_pairs_tend(fdet_port *port, const fdet_pairs_tending *tending, int32_t threads);

/* Makes the matrices of a new state, which are all zero. */
fdet_status fdet_launch_pairs_begin(fdet_port *port, const fdet_pairs *pairs);

/* Reads the lower triangles of the job's matrices into the slots, clears their books, and marks their faults. */
fdet_status fdet_launch_pairs_load(fdet_port *port, const fdet_pairs *pairs, const fdet_skew_job *job, fdet_slots slots,
                                   int32_t threads);

fdet_status fdet_launch_pairs_info(fdet_port *port, const fdet_pairs *pairs, int32_t *info);

/* A move of k rows, as pfaffian.h tells. */
typedef struct fdet_pairs_block {
  fdet_pairs pairs;
  fdet_batch vectors;        /* k x n */
  fdet_batch border, images; /* 2k x n: W, and at the commit S^-1 Y; Y */
  fdet_batch schur;          /* 2k x 2k: S, and then its inverse */
  double *values;            /* its Pfaffian, */
  int32_t *info;             /* and that elimination's info */
  int32_t *rows;             /* k */
  uint64_t serial;
} fdet_pairs_block;

/* In order: checks the rows, and writes the vectors, W and B; writes the ratio; decides, stores the new rows, and
 * readies the dual and Y for the update, or zeroes its operands. */
fdet_status fdet_launch_pairs_border(fdet_port *port, const fdet_pairs_block *block, const fdet_index *rows,
                                     const fdet_batch *values);
fdet_status fdet_launch_pairs_block_ratio(fdet_port *port, const fdet_pairs_block *block, const fdet_batch *ratio);
fdet_status fdet_launch_pairs_commit_block(fdet_port *port, const fdet_pairs_block *block,
                                           const fdet_decision *decision);

#ifdef __cplusplus
}
#endif

#endif
