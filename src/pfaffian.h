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
#include "guard.h"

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

/* ---- States. A pack has the sections of a Slater state's. ----
 *
 * A block move borders the matrix with two lines for each moved row: the new one, and one that pairs only with the old.
 * With W those lines and G the dual, the ratio is the Pfaffian of the border's Schur complement S = B - W G W^T, where
 * B has the entries between the new rows. With Y = W G, the new dual is G - Y^T S^-1 Y, once each moved line of G is
 * cleared and that column of Y picks its new row. */

/* The guard has the rules and the audit of a Slater state's, since a Pfaffian's ratio is that of the determinant when
 * only the row is replaced. A move changes a column too, and so errs more than those rules expect. */
static inline fdet_guard_rules fdet_pairs_guard_rules(const fdet_state_setup *setup) {
  fdet_guard_rules rules = fdet_guard_rules_of(setup);
  rules.tolerance /= 4;
  return rules;
}

/* An entry of a singular matrix is nudged in proportion to the shorter of its two rows. An empty one counts as the
 * longest of all. */
FDET_INLINE double fdet_nudge_unit(double length, double other, double longest) {
  const double unit = length == 0 || (other > 0 && other < length) ? other : length;
  return unit > 0 ? unit : longest > 0 ? longest : 1;
}

/* Row i of `out` gets the true row of the dual that is entry i of `rows` or, given `values`, its products with the
 * next out->columns of those vectors. `walkers` may be NULL, and is unless there is one row. */
typedef struct fdet_pairs_query {
  const fdet_index *rows, *walkers;
  const fdet_batch *values, *out;
} fdet_pairs_query;

/* A query of one row never flushes, so that a proposal survives it. */
static inline bool fdet_query_flushes(const fdet_pairs_query *query, int64_t n) {
  return query->out->rows > 1 && 4 * query->out->rows > n;
}

struct fdet_pfaffian_operations {
  fdet_status (*eliminate)(fdet_device *device, const fdet_skew_job *job);

  /* Those of a state, as in fdet_slater_operations. */
  fdet_status (*create)(fdet_device *device, fdet_state_setup *setup, fdet_population **state);
  fdet_status (*load)(fdet_population *state, const fdet_batch *a, const fdet_index *walkers, fdet_reading reading);
  fdet_status (*read)(fdet_population *state, const fdet_contents *contents);
  fdet_status (*move)(fdet_population *state, const fdet_move *move);
  fdet_status (*propose_block)(fdet_population *state, const fdet_index *rows, const fdet_batch *values,
                               const fdet_batch *ratio);
  fdet_status (*sweep)(fdet_population *state, const fdet_sweep *sweep, const fdet_batch *crossings);
  fdet_status (*query)(fdet_population *state, const fdet_pairs_query *query);
  fdet_status (*ratio_table)(fdet_population *state, const fdet_batch *values, const fdet_batch *ratios);
  fdet_status (*drift)(fdet_population *state, double *drift);
  fdet_status (*refresh)(fdet_population *state, double tolerance, const fdet_mask *mask);
};

#ifdef __cplusplus
}
#endif

#endif
