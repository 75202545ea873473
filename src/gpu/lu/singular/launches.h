/* Launches of the kernels that find and judge the suspects of fdet_invert and fdet_slogdet. See singularity.h. */
#ifndef FDET_GPU_SINGULAR_LAUNCHES_H
#define FDET_GPU_SINGULAR_LAUNCHES_H

#include "gpu/lu/launches.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Does the job's screening from pivots in memory, before its inverses are written. The kernels that take a matrix in
 * one launch do their own. */
typedef struct fdet_screen {
  fdet_elimination job;
  fdet_batch pivots;         /* 1 x n for each item */
  const int32_t *not_finite; /* which items are known to be so, whatever their pivots; may be NULL */
} fdet_screen;

fdet_status fdet_launch_screen(fdet_port *port, const fdet_screen *screen);

#define FDET_BAND_BYTES 48 /* what a survey leaves of each band of rows */
#define FDET_SURVEY_ROWS 32
FDET_INLINE int64_t fdet_survey_bands(int64_t n) { return (n + FDET_SURVEY_ROWS - 1) / FDET_SURVEY_ROWS; }

/* Judges the suspects of a job that is otherwise done. Each group takes a run of items. */
typedef struct fdet_review {
  fdet_elimination job;
  int32_t groups, threads; /* the threads are a multiple of 64, up to FDET_REVIEW_THREADS */
  /* A second try has its room in scratch memory, or else among these, one for each group. With neither, a matrix that
   * needs one stays a suspect. */
  bool room_in_scratch;
  char *rooms;
  int32_t staged_columns; /* of one of those, that scratch memory holds; a multiple of 8 */
  void *bands;            /* for each item, if there is a survey */
} fdet_review;

#define FDET_REVIEW_THREADS 512

/* A *room* holds a padded matrix in double precision, and its permutation both ways, during a second try. */
FDET_INLINE int64_t fdet_room_side(int64_t n) { return fdet_round_up(n, 16); }
FDET_INLINE int64_t fdet_room_leading(int64_t n) { return fdet_room_side(n) + 2; }
FDET_INLINE int64_t fdet_part_of_room_bytes(fdet_type type, int64_t n, int64_t columns) {
  return columns * fdet_room_leading(n) * fdet_scalar_bytes(fdet_double_of(type)) +
         2 * fdet_room_side(n) * (int64_t)sizeof(int32_t);
}
FDET_INLINE int64_t fdet_room_bytes(fdet_type type, int64_t n) {
  return fdet_part_of_room_bytes(type, n, fdet_room_side(n));
}

/* Fills the bands of the suspects of an inversion in single precision. */
fdet_status fdet_launch_survey(fdet_port *port, const fdet_review *review);
fdet_status fdet_launch_review(fdet_port *port, const fdet_review *review);

#ifdef __cplusplus
}
#endif

#endif
