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
  PAUSE_PER_LOSS = 16,       /* a team that has lost time rests this many times as long, */
  LONGEST_PAUSE_MS = 200,    /* up to this */
  ORDER_TO_DIVIDE = 256,     /* from this order, threads may work together on one matrix */
  PARTS_PER_THREAD = 4,      /* in about this many pieces each */

  /* Products. */
  TILE_VECTORS = 3,    /* the width of a register tile; its height follows from the number of registers */
  CHUNK_ROWS = 48,     /* rows that pass together over the right-hand factor of a product */
  ORDER_TO_PACK = 160, /* from this order, that factor is first packed */

  /* Elimination. */
  LANE_GROUP_BYTES = 80 * 1024, /* matrices go one to a lane while a vector's worth of them fits in this */
  LANE_MAX_ORDER = 30,
  LANE_ORDER_PER_MATRIX = 4, /* and the batch has more than n over this, or nearly fills a vector */
  PANEL_MAX_ROWS = 72,
  BYTES_TO_STREAM = 256 * 1024, /* from this size, a matrix is copied in and out while panels are applied */
  STEP_ROWS = 16,               /* rows that take a panel's steps together: a multiple of 16 */

  /* Moves. */
  UNDELAYED_ROW_BYTES = 256, /* with rows this short, the default delay is 1 whatever the table says */

  /* Solving and adding. */
  SOLVE_COLUMNS = 48, /* right-hand sides that are solved together */
  FEW_COLUMNS = 3,    /* up to this many are solved one by one */
  COPY_TILE = 32,     /* the side of the tiles in which matrices are added, or change their layout */
};

/* Block sizes by the order of the matrix: the first line with n <= order applies. */
typedef struct cpu_blocking {
  int64_t order;
  int64_t panel; /* rows eliminated together: a multiple of 8, up to PANEL_MAX_ROWS */
  int64_t delay; /* the default */
  int64_t sweep; /* rows decided together in a one-call sweep, at the default delay */
} cpu_blocking;

static inline const cpu_blocking *cpu_blocking_for(int64_t n) {
  static const cpu_blocking table[] = {
      {16, 8, 1, 16},    {32, 16, 1, 16},   {144, 16, 16, 16},       {176, 24, 16, 16},
      {256, 48, 16, 16}, {640, 48, 24, 48}, {INT64_MAX, 72, 48, 48},
  };
  const cpu_blocking *line = table;
  while (n > line->order) line++;
  return line;
}

#endif
