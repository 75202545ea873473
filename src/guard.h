/* The rules by which every back end keeps the matrices of a state right. docs/guard.md gives the reasons.
 *
 * A commit asks only whether its move is *calm*. One that is not, or that ends the guard's patience, is followed by an
 * *audit*, which measures in O(n^2) the error of some sample ratios. A matrix that fails it is inverted afresh. So the
 * dual is right after every commit, and nothing that reads it needs to check. */
#ifndef FDET_GUARD_H
#define FDET_GUARD_H

#include <float.h>
#include <math.h>

#include "backend.h"
#include "balance.h"
#include "views.h"

/* ---- What a matrix's info allows -------------------------------------------------------------------------------- */

/* Its determinant is zero, and its dual is that of a regular matrix nearby, so that it can move off the node. */
FDET_INLINE bool fdet_is_singular(int32_t info) { return info > 0 || info == FDET_INFO_SINGULAR; }

/* Its dual is all NaN. */
FDET_INLINE bool fdet_is_broken(int32_t info) { return info == FDET_INFO_NOT_FINITE || info == FDET_INFO_UNFLUSHED; }

FDET_INLINE bool fdet_is_regular(int32_t info) { return !fdet_is_singular(info) && !fdet_is_broken(info); }

/* What a commit does with a move that the caller wants. To renew is to store it, and invert afresh. */
typedef enum fdet_fate { FDET_REFUSE, FDET_APPLY, FDET_RENEW } fdet_fate;

FDET_INLINE fdet_fate fdet_fate_of(int32_t info, bool finite_ratio, bool finite_reciprocal, bool force) {
  if (fdet_is_regular(info) && finite_reciprocal) return FDET_APPLY;
  return force || (fdet_is_singular(info) && finite_ratio) ? FDET_RENEW : FDET_REFUSE;
}

/* ---- The guard of one matrix ------------------------------------------------------------------------------------ */

typedef struct fdet_guard_rules {
  double tolerance;
  int32_t n;
  bool single, inverts_in_single;
} fdet_guard_rules;

static inline fdet_guard_rules fdet_guard_rules_of(const fdet_state_setup *setup) {
  const bool single = fdet_is_single(setup->type);
  const fdet_guard_rules rules = {setup->tolerance, (int32_t)setup->n, single, single && !setup->in_double};
  return rules;
}

FDET_INLINE bool fdet_is_guarded(const fdet_guard_rules *rules) { return rules->tolerance <= DBL_MAX; }

/* The *cancellation* of a vector v at row i is the sum over j of |v(j) * dual(i, j)|. No scaling of rows or columns
 * changes that of a row of the matrix. All zero is a guard that audits after the first move. */
typedef struct fdet_guard {
  float ratio_limit, cancellation_limit; /* of a calm move */
  int32_t patience, interval;            /* the moves left until an audit, and from one to the next */
  int32_t inversions;
  int32_t noted;                  /* FDET_INFO_REFUSED, FDET_INFO_BAD_INDEX or 0: the info of a regular matrix */
  double cancellation;            /* of a typical row, away from the nodes */
  double size, total;             /* at the latest audit: its size, and its cancellation */
  double fresh_error, fresh_size; /* after the latest inversion, if the second vector missed the tolerance even then */
  double slip; /* the variance that the logarithm of the determinant has gathered since then; if borrowed, the wear */
} fdet_guard;

/* Why a matrix is looked at. */
typedef enum fdet_duty {
  FDET_AUDIT,     /* it has moved */
  FDET_JUDGE,     /* it was inverted just now, by the back end's fastest means */
  FDET_RESTART,   /* its past is not known, or is forgotten so that a run repeats from a pack */
  FDET_INVERSION, /* its dual belongs to another matrix */
} fdet_duty;

/* An audit finds the ratios, at all rows, of a vector of fdet_probe_at(j) and of a sum of the matrix's rows with
 * weights fdet_probe_at(n + i) / |row i|. It puts the first vector together again from its ratios, and asks for those
 * of the result. All is in double precision, and |row| is the largest part of any entry. */
typedef struct fdet_audit {
  double errors[2];    /* the worst of each vector's ratios, over max(1, |ratio|), were the vector as long as the row */
  double size;         /* the largest ratio of the first vector, likewise */
  double cancellation; /* the sum of all rows' */
  double least_row, largest_row;
} fdet_audit;

/* NaN counts as infinite. */
FDET_INLINE double fdet_worse(double worst, double error) {
  return error <= worst ? worst : error > 0 ? error : HUGE_VAL;
}

/* Takes in one row: its length, the first vector's ratio there, and the two errors. A sum of n rows is longer than any
 * vector that a move offers, so its error counts for less. */
FDET_INLINE void fdet_audit_row(fdet_audit *audit, double length, double ratio, double first, double second) {
  const double size = length * ratio;
  audit->errors[0] = fdet_worse(audit->errors[0], length * first / (size > 1 ? size : 1));
  audit->errors[1] = fdet_worse(audit->errors[1], length * second / 2);
  audit->size = fdet_worse(audit->size, size);
  audit->least_row = length < audit->least_row ? length : audit->least_row;
  audit->largest_row = fdet_worse(audit->largest_row, length);
}

FDET_INLINE double fdet_guard_epsilon(const fdet_guard_rules *rules) {
  return rules->single ? (double)FLT_EPSILON : DBL_EPSILON;
}

/* The cancellation that would spend the whole tolerance, if it came twice. */
FDET_INLINE double fdet_guard_leeway(const fdet_guard_rules *rules) {
  return sqrt(rules->tolerance / fdet_guard_epsilon(rules));
}

/* A small ratio lands near a node, a large one leaves it, and a large cancellation shows one that was reached in small
 * steps. A calm ratio has a finite reciprocal. */
FDET_INLINE bool fdet_is_calm(float ratio_limit, float cancellation_limit, float ratio, float cancellation) {
  return ratio < ratio_limit && ratio * ratio_limit > 1 && cancellation < cancellation_limit * (ratio < 1 ? ratio : 1);
}

/* Whether rounding the entries could make the determinant zero. An inverse that has the matrix's own precision hides
 * part of the sum. One from double precision does not, and the sum of a sound matrix grows with n. */
FDET_INLINE bool fdet_guard_finds_singular(const fdet_guard_rules *rules, const fdet_audit *audit, bool in_double) {
  const double bar = !rules->single || !in_double ? 0.03 : rules->n > 16 ? rules->n / 16.0 : 1;
  return !(fdet_guard_epsilon(rules) * audit->cancellation < bar);
}

FDET_INLINE void fdet_guard_count_inversion(fdet_guard *guard) { guard->inversions += guard->inversions < INT32_MAX; }

FDET_INLINE void fdet_guard_forget(fdet_guard *guard) {
  guard->patience = guard->interval = 0;
  guard->cancellation = guard->size = guard->total = guard->fresh_error = guard->fresh_size = guard->slip = 0;
}

/* Whether a product of one row with the dual of another could overflow or underflow. */
FDET_INLINE bool fdet_guard_fears_range(const fdet_guard_rules *rules, const fdet_audit *audit) {
  const double widest = rules->single ? 0x1p64 : 0x1p512, farthest = rules->single ? 0x1p100 : 0x1p900;
  return audit->largest_row > widest * audit->least_row || audit->largest_row > farthest ||
         audit->least_row * farthest < 1;
}

/* A sample can miss the worst error, so it must do better than the tolerance: by as much as sound matrices leave room
 * for, which in single precision is less as n grows. */
FDET_INLINE double fdet_guard_bar(const fdet_guard_rules *rules) {
  const int64_t sixteenths = rules->single ? fdet_max(fdet_min(rules->n / 16, 8), 1) : 1;
  return rules->tolerance / 16 * (double)sixteenths;
}

/* Sets the limits until the next audit. */
FDET_INLINE void fdet_guard_arm(fdet_guard *guard, const fdet_guard_rules *rules, const fdet_audit *audit, bool fresh) {
  const double tolerance = rules->tolerance, leeway = fdet_guard_leeway(rules);
  const double error = fdet_worse(audit->errors[0], audit->errors[1]);
  const double by_error = error * leeway > 3 * tolerance ? tolerance / 2 / error : leeway / 6;
  const double limit = by_error > 0x1p60 ? 0x1p60
                       : by_error > 4    ? by_error
                                         : 4,
               measured = audit->cancellation / (rules->n > 0 ? rules->n : 1);
  const double raised = 1.25 * guard->cancellation;
  guard->cancellation = raised > 0 && raised < measured ? raised : measured;
  const bool guarded = fdet_is_guarded(rules);
  guard->ratio_limit = guarded && fdet_guard_fears_range(rules, audit) ? 0 : (float)limit;
  guard->cancellation_limit = guarded ? (float)(limit * guard->cancellation) : INFINITY;

  /* A matrix that can lose the tolerance in a calm move has to earn each longer interval. */
  const int32_t longest = !guarded ? INT32_MAX : (rules->single ? 8 : 64) * (rules->n + 16);
  const bool delicate = guarded && (audit->size > 6 * leeway || error > tolerance / 2);
  const bool changed = fresh || audit->size > limit * guard->size;
  const int32_t earned = changed ? 1 : guard->interval + guard->interval / 4 + 1;
  guard->patience = guard->interval = delicate && earned < longest ? earned : longest;
  guard->size = audit->size;
  guard->total = audit->cancellation;
  if (!fresh) return;
  guard->fresh_error = audit->errors[1] > fdet_guard_bar(rules) && audit->errors[1] <= DBL_MAX ? audit->errors[1] : 0;
  guard->fresh_size = audit->size;
  guard->slip = 0;
}

/* Whether the matrix has left a node whose roundings come near the tolerance. They stay in the dual, and all lie in one
 * direction, which a sample may miss. */
FDET_INLINE bool fdet_guard_has_left_node(const fdet_guard *guard, const fdet_guard_rules *rules,
                                          const fdet_audit *audit) {
  return guard->total > 4 * audit->cancellation && 16 * fdet_guard_epsilon(rules) * guard->total > rules->tolerance;
}

/* The second vector overstates the errors of a badly conditioned matrix, and may stay near what a fresh inverse gave.
 */
FDET_INLINE bool fdet_guard_finds_accurate(fdet_guard *guard, const fdet_guard_rules *rules, const fdet_audit *audit,
                                           double logabsdet) {
  if (fdet_guard_has_left_node(guard, rules, audit)) return false;
  const double healed = audit->size < guard->fresh_size ? audit->size / guard->fresh_size : 1;
  const double bar = fdet_guard_bar(rules), second_bar = fdet_worse(bar, 4 * guard->fresh_error * healed);
  const double usual_error = audit->errors[0] / 4,
               logarithm_bar = rules->tolerance / 2 * fdet_worse(1, fabs(logabsdet));
  guard->slip += (guard->interval - guard->patience) * usual_error * usual_error;
  return audit->errors[0] <= bar && audit->errors[1] <= second_bar && guard->slip <= logarithm_bar * logarithm_bar;
}

/* Whether the back end's fastest inversion has missed the tolerance for want of balance. */
FDET_INLINE bool fdet_guard_finds_unbalanced(const fdet_guard_rules *rules, const fdet_audit *audit) {
  const double epsilon = rules->inverts_in_single ? (double)FLT_EPSILON : DBL_EPSILON;
  return fdet_is_lopsided(audit->size, audit->cancellation, epsilon, rules->tolerance) &&
         fdet_worse(audit->errors[0], audit->errors[1]) > fdet_guard_bar(rules);
}

/* Whether a matrix may keep its dual, in which case its guard is armed. After the guard's own inversion it may, unless
 * it is singular. */
FDET_INLINE bool fdet_guard_passes(fdet_guard *guard, const fdet_guard_rules *rules, fdet_duty duty,
                                   const fdet_audit *audit, double logabsdet) {
  if (duty == FDET_RESTART) fdet_guard_forget(guard);
  const bool inverted = duty == FDET_JUDGE || duty == FDET_INVERSION;
  if (fdet_guard_finds_singular(rules, audit, duty != FDET_JUDGE || !rules->inverts_in_single)) return false;
  if (duty == FDET_JUDGE && fdet_guard_finds_unbalanced(rules, audit)) return false;
  if (!inverted && !fdet_guard_finds_accurate(guard, rules, audit, logabsdet)) return false;
  fdet_guard_arm(guard, rules, audit, duty != FDET_AUDIT);
  return true;
}

/* Whether a duty leaves a matrix as it is. Only a load or a refresh mends one that a graph has broken. */
FDET_INLINE bool fdet_guard_leaves(int32_t info, fdet_duty duty) {
  return info == FDET_INFO_UNFLUSHED || (duty == FDET_RESTART && fdet_is_broken(info));
}

/* The books of a matrix that has failed a duty, and is about to be inverted. */
FDET_INLINE void fdet_guard_condemn(fdet_guard *guard, fdet_duty duty) {
  if (duty == FDET_RESTART) fdet_guard_forget(guard);
  if (duty != FDET_JUDGE) fdet_guard_count_inversion(guard);
}

/* A matrix that was known to be singular, and still is, keeps its code. `found` is that of its latest inversion. */
FDET_INLINE int32_t fdet_singular_info(int32_t former, int32_t found) {
  return fdet_is_singular(former) ? former : found > 0 ? found : FDET_INFO_SINGULAR;
}

/* The guard inverts with each row divided by the power of two below its length, lest the factors overflow. */
FDET_INLINE int fdet_guard_exponent(double length) { return length >= DBL_MIN ? ilogb(length) : 0; }

/* What is added to entry (i, j) of a singular matrix, in units of |row i|, at each try to make it regular. */
enum { FDET_NUDGES = 3 };
FDET_INLINE double fdet_guard_nudge(const fdet_guard_rules *rules, int attempt, int64_t i, int64_t j) {
  return (double)(4 << 4 * attempt) * fdet_guard_epsilon(rules) * fdet_probe_at((i + attempt) * rules->n + j);
}

/* ---- A borrowed dual, which has no matrix to be audited against ---- */

/* Whether a code that leaves the matrix regular may replace this one. */
FDET_INLINE bool fdet_gives_way(int32_t info) { return fdet_is_regular(info) && info != FDET_INFO_WORN; }

/* A row whose largest part is past this, or below its reciprocal, could overflow or underflow against another's dual.
 */
FDET_INLINE double fdet_guard_range(const fdet_guard_rules *rules) { return rules->single ? 0x1p32 : 0x1p256; }

/* Adds an accepted move to the estimate of the worst error of a ratio, and tells whether that is past the tolerance.
 * `change` is the size of the ratio less 1. `cancellation` is the candidate's at the stale row, plus the sizes of its
 * ratio's terms in the core. A move wipes out the errors of its own row, so old ones fade. */
FDET_INLINE bool fdet_guard_wears_out(fdet_guard *guard, const fdet_guard_rules *rules, double ratio, double change,
                                      double cancellation) {
  const double larger = ratio < 1 ? cancellation / ratio : cancellation, least_weight = 1.0 / 32;
  const double weight = change < 1 ? fdet_worse(change * change, least_weight) : 1;
  guard->slip += weight * larger * larger - guard->slip / rules->n;
  return !(fdet_guard_epsilon(rules) * guard->slip < rules->tolerance);
}

#endif
