/* Every tuning constant of the CPU back end. Work is counted in multiply-adds. */
#ifndef FDET_CPU_TUNING_H
#define FDET_CPU_TUNING_H

#include <stdint.h>

enum {
  CACHE_LINE = 64,

  /* Threads. */
  WORK_PER_ITEM = 256,       /* what an item of a batch costs besides its arithmetic */
  WORK_PER_THREAD = 40000,   /* less than this does not pay for waking a thread */
  WORK_TO_BALANCE = 1 << 21, /* with this much each, threads take items as they go, not in fixed shares */
  SHARES_PER_THREAD = 16,    /* and in this many pieces */
  PAUSE_PER_LOSS = 16,       /* threads that have lost time rest this many times as long, */
  LONGEST_PAUSE_MS = 200,    /* up to this */
  ORDER_TO_DIVIDE = 256,     /* from this order, threads may work together on one matrix */
  PARTS_PER_THREAD = 4,      /* in about this many pieces each */

  /* Interruptions. */
  WORK_TO_WATCH = 1 << 24,        /* a call with less never asks, and an item with less is never left */
  WORK_TO_ASK = 1 << 22,          /* between two questions */
  WORK_TO_WATCH_OTHERS = 1 << 26, /* in a share, for the calling thread to go on asking once it is idle, */
  WATCH_PAUSE_US = 50,            /* with this pause */

  /* Products. */
  TILE_VECTORS = 3,               /* the width of a register tile; its height follows from the number of registers */
  TABLE_BYTES = 256 * 1024,       /* of the vectors of a table of ratios that are packed together */
  SHARED_TABLE_BYTES = 32 * 1024, /* and that are packed once for all walkers, on the stack: under half as many */
  NEAR_TABLE_BYTES = 8 * 1024,    /* and that stay in the first-level cache */
  TABLE_ROWS_TO_ASK = 256,        /* and its rows between two chances of an interruption */

  /* Elimination. */
  LANE_GROUP_BYTES = 80 * 1024, /* matrices go one to a lane while a vector's worth of them fits in this */
  LANE_MAX_ORDER = 30,
  LANE_ORDER_PER_MATRIX = 4,   /* and the batch has more than n over this, or nearly fills a vector */
  FACTORED_ORDER_PER_LANE = 6, /* getrf does so only up to this order for each lane */
  BLOCK_COLUMNS = 96,          /* from ORDER_TO_DIVIDE, steps that are applied together to all later columns */
  ADVANCE_ROWS = 192,          /* rows of a block that several panels pass before the next */
  SENSITIVITY_PARTS = 64,      /* the most threads that share the sum over a suspect's entries */

  /* The default delay. */
  UNDELAYED_ROW_BYTES = 256,         /* it is 1 for rows up to this size, */
  UNDELAYED_BYTES = 12 * 1024,       /* in matrices up to this, */
  UNDELAYED_THRONG_BYTES = 6 * 1024, /* or up to this */
  UNCACHED_BYTES = 8 << 20,          /* if their duals take more than this in all */
  TWO_VECTOR_ORDER = 80,             /* past this order it fills at least two vectors */

  /* Moves. */
  THRONG_BYTES = 3 << 19,         /* in the duals of one thread, from which its moves fetch ahead */
  GROUP_MEMBERS = 64,             /* the most of them that it takes at once, unless it is alone */
  LEG_MEMBERS = 256,              /* so many make one step of a move before any makes the next */
  VISITS_AHEAD = 3,               /* a move's own rows are fetched so many matrices ahead, */
  BYTES_AHEAD = 3 * 1024,         /* or a candidate this far, if that is more, */
  SHORT_ROW_BYTES = 256,          /* where a shorter row counts as this; */
  RUNS_AHEAD = 2,                 /* those of a new run so many matrices, */
  FETCHED_SLOTS = 16,             /* with this much of the window */
  FLUSHES_AHEAD = 24,             /* the next flush is looked for among so many commits */
  FETCH_BACKLOG = 80,             /* older rows of the queue would come too late */
  CACHED_DUAL_BYTES = 320 * 1024, /* a sweep in one call has this much in the cache after its first block */
  FOLD_ROWS = 24,                 /* rows of the dual that pass together through a flush: a multiple of 8 */
  FOLD_DEPTH = 48,                /* and the most moved rows that they meet at once: a multiple of 16 */

  /* Solving and adding. */
  CACHED_FACTOR_BYTES = 768 * 1024, /* with larger factors, panels of right-hand sides go in groups */
  GROUP_BYTES = 512 * 1024,         /* of about this size */
  GROUP_MAX_PANELS = 4,             /* and in an elimination too, of no more than this */
  FEW_COLUMNS = 3,                  /* up to this many are solved with the factors where they lie, */
  ORDER_PER_FEW_COLUMN = 24,        /* and one more for each such part of n, */
  FEW_COLUMNS_MORE = 21,            /* up to so many more */
  ADDED_ELEMENTS = 1 << 15,         /* small matrices are added in groups of about so many elements, */
  SQUARES_ELEMENTS = 1 << 14,       /* and up to this size transposed with no tile */
  COPY_TILE = 32,                   /* the side of the tiles in which matrices are added, or change their layout */
};

/* Real multiply-adds for each thread on one matrix of a state, from which it is saved so that it may be left. */
static const int64_t WORK_TO_SAVE = INT64_C(3) << 32;

/* Block sizes by the order of the matrix: the first entry with n <= order applies. Longer ones drift more. */
typedef struct cpu_blocking {
  int64_t order;
  int64_t delay; /* the default */
  int64_t sweep; /* rows decided together in a one-call sweep, at a default delay */
} cpu_blocking;

static inline const cpu_blocking *cpu_blocking_for(int64_t n) {
  static const cpu_blocking table[] = {
      {40, 16, 16}, {80, 16, 24}, {256, 16, 32}, {1024, 24, 48}, {INT64_MAX, 48, 48},
  };
  const cpu_blocking *entry = table;
  while (n > entry->order) entry++;
  return entry;
}

/* A window closes at a move that cancels so many times more at its stale row than at its true one. `leeway` is
 * fdet_guard_leeway, and infinite without a guard. */
static inline double cpu_window_limit(double leeway) { return leeway > 96 ? leeway / 48 : 2; }

/* The usual length of a run. */
static inline int64_t cpu_run_rows(int64_t delay) { return delay >= 8 ? 8 : delay >= 4 ? 4 : 1; }

#endif
