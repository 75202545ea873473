/* The rank-k flush of delayed rows into a batch of duals, on plain arrays, and its launches.
 *
 * The window of a matrix holds only the rows that moved since its last flush: rows[s] for each slot s. Then the true
 * dual(rows[s], :) is the sum over t of core(s, t) * dual(rows[t], :), where `dual` is as the flush left it.
 *
 * The core is an explicit inverse, so whatever cancels in making it cancels again in using it. That is why it, and its
 * products, have double precision in every type.
 *
 * While rows move in order, a short window is flushed to a *band* of consecutive rows alone. Its rows are then
 * *banded*: the band knows of them, and the rest of the dual does not yet. `pending` counts both kinds of row.
 *
 * The padding of every row is zero. */
#ifndef FDET_GPU_FLUSH_LAUNCHES_H
#define FDET_GPU_FLUSH_LAUNCHES_H

#include "gpu/port.h"
#include "gpu/primitives/blocks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Duals that are the caller's, in any layout. A window then has copies of its rows, slot by slot, so rows[s] is s, and
 * there is no band. */
typedef struct fdet_borrowing {
  fdet_batch duals;
  int32_t *homes;   /* `delay` for each matrix: the true row of each slot. NULL if nothing is borrowed. */
  int32_t *crossed; /* one for each: the row whose crossings with the window are known, or -1 */
  void *crossings;  /* `delay` for each */
} fdet_borrowing;

/* Each array has a part for each matrix; the comments give that part's size. */
typedef struct fdet_windows {
  fdet_type type;
  int32_t n, leading, delay;
  int64_t count;
  void *matrix, *dual;         /* n (if borrowing, delay) x leading; of the matrix, only moved rows are read */
  void *core;                  /* delay x delay, in double precision */
  void *spare[3];              /* delay x leading, for a flush by matrix products; if borrowing, the first only */
  int32_t *rows, *banded_rows; /* delay */
  int32_t *pending, *banded, *marks;
  int32_t *arrivals; /* counts a matrix's groups within a launch; zero between launches */
} fdet_windows;

typedef struct fdet_band {
  int32_t top, rows;
} fdet_band;

/* A flush is fresh = core * dual(rows, :); dual -= (dual * matrix(rows, :)^T) * fresh; dual(rows, :) = fresh. There are
 * three kinds: the window to all rows, the window to the band, and the banded rows, which are fresh, to the rest. */
typedef enum fdet_reach { FDET_TO_ALL, FDET_TO_BAND, FDET_TO_REST } fdet_reach;

typedef struct fdet_flushing {
  fdet_windows windows;
  fdet_reach reach;
  fdet_band band;
  int32_t depth; /* the most rows that any matrix has to apply */
  fdet_borrowing borrowing;
  int32_t spared; /* the fused flush leaves alone a window of at most so many rows */
} fdet_flushing;

FDET_INLINE int32_t fdet_rows_reached(const fdet_flushing *flushing) {
  const int32_t n = flushing->windows.n, band = flushing->band.rows;
  return flushing->reach == FDET_TO_ALL ? n : flushing->reach == FDET_TO_BAND ? band : n - band;
}

/* Row number i of those. */
FDET_INLINE int32_t fdet_row_reached(const fdet_flushing *flushing, int32_t i) {
  if (flushing->reach == FDET_TO_BAND) return flushing->band.top + i;
  return flushing->reach == FDET_TO_REST && i >= flushing->band.top ? i + flushing->band.rows : i;
}

/* A flush in one kernel. Its group is at least two teams of 32 threads, and at least the teams that a row is split
 * among. It needs its scratch memory, and stays within these limits. */
#define FDET_FUSED_DEPTH 32
#define FDET_FUSED_TEAMS 16
int32_t fdet_fused_flush_splits(const fdet_flushing *flushing);
int64_t fdet_fused_flush_bytes(const fdet_flushing *flushing, int32_t threads);
fdet_status fdet_launch_fused_flush(fdet_port *port, const fdet_flushing *flushing, int32_t threads);

/* A flush whose rows stream past twice, in groups that have at most so many strips of 16 rows. */
#define FDET_STREAMED_TEAMS 8
bool fdet_fits_streamed_flush(const fdet_limits *limits, const fdet_flushing *flushing, int32_t strips);
fdet_status fdet_launch_streamed_flush(fdet_port *port, const fdet_flushing *flushing, int32_t strips);

/* The two ends of a window's flush by matrix products. The first copies its new rows to spare[0], and either its
 * stale rows to spare[1] or, in single precision, its fresh ones to spare[2]. It pads these and the core with zeros to
 * the depth. The second stores spare[2] as its true rows. */
fdet_status fdet_launch_open_window(fdet_port *port, const fdet_flushing *flushing);
fdet_status fdet_launch_close_window(fdet_port *port, const fdet_flushing *flushing);

/* A borrowed window's flush by matrix products, which read its new rows where they are and put the fresh ones in their
 * place. The steps are: make the fresh rows; store them at their homes. */
typedef enum fdet_borrowed_step { FDET_MAKE_FRESH, FDET_STORE_FRESH } fdet_borrowed_step;
fdet_status fdet_launch_borrowed_step(fdet_port *port, const fdet_flushing *flushing, fdet_borrowed_step step);

/* Between the products of a flush to the rest: zeroes row s of spare[0] unless row band.top + s moved. */
fdet_status fdet_launch_drop_unmoved(fdet_port *port, const fdet_flushing *flushing);

#ifdef __cplusplus
}
#endif

#endif
