/* The contract between src/api and a back end, for Pfaffians. What backend.h promises of arguments holds here too.
 *
 * Every back end does the same elimination. A step takes an *open* row k, and the open column j of that row's largest
 * entry p. With u = row k / p and v = row j, it adds v u^T - u v^T to the matrix, and closes k and j. The Pfaffian is
 * the product of the pivots p, with the sign of the pairing. Only the lower triangle is kept, and the steps' u and v
 * wait in a *panel* until there are enough for a matrix product.
 *
 * For an inverse, closed rows go on taking part, as in Gauss-Jordan elimination. Rows and columns k and j are cleared,
 * and the same update fills them in, from u(k) = 1 / p, v(j) = 1 and u(j) = v(k) = 0. The matrix is skew throughout,
 * and ends as the inverse. */
#ifndef FDET_PFAFFIAN_H
#define FDET_PFAFFIAN_H

#include "backend.h"
#include "fermidet/pfaffian.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The residual of an inverse grows with the multipliers v / p. So where row j has an open entry over this many times
 * the pivot, it takes the place of row k, and the step starts again: rook pivoting, with a threshold that random
 * matrices seldom reach. A Pfaffian alone depends only on u and v, and needs none of this. */
enum { FDET_LARGEST_MULTIPLIER = 16 };

/* Which skew matrix the caller's entries stand for. */
typedef enum fdet_reading {
  FDET_READING_CHECKED,
  FDET_READING_SKEW_PART,
  FDET_READING_UPPER,
  FDET_READING_LOWER
} fdet_reading;

typedef struct fdet_skew_job {
  fdet_batch a, inverse; /* `inverse` may cover the same elements as `a`, in either order */
  bool inverting;        /* or else `inverse` is not set */
  fdet_reading reading;
  fdet_type type;              /* of the arithmetic; the views may hold its single-precision form */
  fdet_determinants pfaffians; /* as a sign and a logarithm */
  double *values;              /* and as they are; may be NULL */
} fdet_skew_job;

/* A state's pack has the sections of a Slater state's. */
struct fdet_pfaffian_operations {
  fdet_status (*eliminate)(fdet_device *device, const fdet_skew_job *job);

  /* Those of a state, as in fdet_slater_operations. All are NULL in a back end that has none. */
  fdet_status (*create)(fdet_device *device, fdet_state_setup *setup, fdet_population **state);
  fdet_status (*load)(fdet_population *state, const fdet_batch *a, const fdet_index *walkers, fdet_reading reading);
  fdet_status (*read)(fdet_population *state, const fdet_contents *contents);
  fdet_status (*move)(fdet_population *state, const fdet_move *move);
  fdet_status (*propose_block)(fdet_population *state, const fdet_index *rows, const fdet_batch *values,
                               const fdet_batch *ratio);
  fdet_status (*query)(fdet_population *state, const fdet_query *query);
};

#ifdef __cplusplus
}
#endif

#endif
