/* The rules for sums of determinants that every back end follows: how a determinant differs from a reference, what a
 * walker knows, and when its results can be trusted. docs/expansions.md gives the reasons. */
#ifndef FDET_EXPANSION_RULES_H
#define FDET_EXPANSION_RULES_H

#include "expansion.h"
#include "guard.h"

/* ---- Excitations ------------------------------------------------------------------------------------------------ */

typedef struct fdet_excitation {
  int32_t level;
  bool negative; /* whether the determinant is minus the minor */
} fdet_excitation;

/* place[orbital] is below n for the reference's, and is n plus its column of the table for an outer one. The holes come
 * out in increasing order. `work` has room for n. */
FDET_INLINE fdet_excitation fdet_excite(const int32_t *occupation, int32_t n, const int32_t *place, int32_t *holes,
                                        int32_t *particles, int32_t *work) {
  fdet_excitation found = {0, false};
  for (int32_t i = 0; i < n; i++) work[i] = -1;
  for (int32_t j = 0; j < n; j++)
    if (place[occupation[j]] < n) work[place[occupation[j]]] = j;
  for (int32_t j = 0, hole = 0; j < n; j++) {
    if (place[occupation[j]] < n) continue;
    while (work[hole] >= 0) hole++;
    work[hole] = j;
    holes[found.level] = hole;
    particles[found.level++] = place[occupation[j]] - n;
  }
  for (int32_t i = 0; i < n; i++) {
    while (work[i] != i) {
      const int32_t j = work[i];
      work[i] = work[j];
      work[j] = j;
      found.negative = !found.negative;
    }
  }
  return found;
}

FDET_INLINE int32_t fdet_padded_count(int32_t count) { return (int32_t)fdet_round_up(count, FDET_EXPANSION_STEP); }

FDET_INLINE int32_t fdet_node_of_one(const fdet_species_plan *plan) { return plan->active * plan->pitch; }

/* The integers of one determinant in list k. */
FDET_INLINE int64_t fdet_listed_length(int k) { return k == 1 ? 2 : 1 + 2 * k; }

/* The highest level under any reference. */
FDET_INLINE int32_t fdet_highest_level(const fdet_species_plan *plan) {
  return (int32_t)fdet_min(plan->n, plan->outer);
}

/* ---- What a walker knows of one species. Nothing is computed until it is needed, and 0 is a fresh load. ---------- */

enum {
  FDET_HAS_TABLEAU = 1 << 0,
  FDET_HAS_MINORS = 1 << 1, /* they keep their own scale, so a new reference leaves them valid */
  FDET_HAS_WEIGHTS = 1 << 2,
  FDET_HAS_SLOPE = 1 << 3,
  FDET_HAS_VERDICT = 1 << 4, /* on whether psi is singular */
  FDET_HAD_TABLEAU = 1 << 5, /* so that the next one counts as an inversion */

  /* Of the tableau. */
  FDET_IS_AWAY = 1 << 6,
  FDET_IS_DEFICIENT = 1 << 7, /* a pivot was zero, and a small one stands in */
  FDET_IS_BROKEN = 1 << 8,
  FDET_IS_APART = 1 << 9, /* each determinant had its own, and only the sum of their duals is left */

  /* Of the slope. */
  FDET_HAS_VANISHED = 1 << 10,
  FDET_HAS_OVERFLOWED = 1 << 11,

  /* Of the minors: each had its own inverse, so that the small ones are right too. */
  FDET_ARE_FINE = 1 << 12,

  FDET_OUTLIVES_TABLEAU = FDET_HAS_MINORS | FDET_ARE_FINE | FDET_HAS_WEIGHTS | FDET_HAD_TABLEAU,
};

/* For a call that needs every species up to date. */
enum { FDET_EVERY_SPECIES = -1 };

/* A forced move whose ratio nobody wants leaves the slope stale. */
FDET_INLINE bool fdet_needs_ratio(const fdet_expansion_move *move) {
  return move->offer.values && (move->offer.out || !move->commit || !move->commit->force);
}

FDET_INLINE int32_t fdet_without_slope(int32_t known) {
  return known & ~(FDET_HAS_SLOPE | FDET_HAS_VERDICT | FDET_HAS_VANISHED | FDET_HAS_OVERFLOWED);
}

/* What is left when another species has changed, and when this one has. */
FDET_INLINE int32_t fdet_after_other(int32_t known) {
  return (known & FDET_IS_APART ? known & FDET_OUTLIVES_TABLEAU : fdet_without_slope(known)) & ~FDET_HAS_WEIGHTS;
}
FDET_INLINE int32_t fdet_after_own(int32_t known) { return known & (FDET_HAS_WEIGHTS | FDET_HAD_TABLEAU); }

/* Whether a move can update the tableau. Any other is built afresh, which tries the home first. */
FDET_INLINE bool fdet_can_update(int32_t known) {
  return (known & (FDET_HAS_TABLEAU | FDET_IS_AWAY | FDET_IS_DEFICIENT | FDET_IS_BROKEN)) == FDET_HAS_TABLEAU;
}

/* From the flags of all species, joined. */
FDET_INLINE int32_t fdet_expansion_verdict(int32_t known, int32_t noted) {
  if (known & (FDET_IS_BROKEN | FDET_HAS_OVERFLOWED)) return FDET_INFO_NOT_FINITE;
  return known & (FDET_IS_DEFICIENT | FDET_HAS_VANISHED) ? FDET_INFO_SINGULAR : noted;
}

/* Of a move that is not forced. */
FDET_INLINE bool fdet_takes_move(int32_t known, bool finite_ratio, bool zero_ratio) {
  return finite_ratio && (!zero_ratio || fdet_expansion_verdict(known, 0) == FDET_INFO_SINGULAR);
}

/* A pack may hold any code. The others follow from the orbitals. */
FDET_INLINE int32_t fdet_noted_of(int32_t info) {
  return info == FDET_INFO_REFUSED || info == FDET_INFO_BAD_INDEX ? info : 0;
}

/* ---- The guard -------------------------------------------------------------------------------------------------- */

/* A reference is the home, the one that pivoting finds, or else the determinant of that number. */
enum { FDET_AT_HOME = -2, FDET_BY_PIVOTING = -1 };

/* A pivot is the largest entry of its row, times its orbital's weight. This is the first weight of the orbital at place
 * j of the plan's order. Pivoting favours the home's, which keeps the levels low. */
FDET_INLINE double fdet_first_weight(const fdet_species_plan *plan, int32_t reference, int32_t j) {
  if (reference < 0) return j < plan->n ? 1 : 0.125;
  for (int32_t i = 0; i < plan->n; i++)
    if (plan->occupations[(int64_t)reference * plan->n + i] == plan->order[j]) return 1;
  return 0;
}

/* Puts a determinant's orbitals first, by their first weights. `origins` starts as the plan's order, 0, 1, 2... */
FDET_INLINE void fdet_bring_forward(const fdet_species_plan *plan, const double *weights, int32_t *origins) {
  for (int32_t j = 0, next = plan->n; j < plan->n; j++) {
    if (weights[j] > 0) continue;
    while (weights[next] == 0) next++;
    origins[j] = next;
    origins[next++] = j;
  }
}

/* The largest of some minors. */
typedef struct fdet_leader {
  int32_t determinant; /* -1 if all are zero */
  int32_t exponent;
  double cofactor; /* about the largest of any, weighted and scaled as the terms are */
} fdet_leader;

/* Pivoting can find a reference that dwarfs every determinant, whose minors then cancel. The
 * largest determinant takes its place, and that is tried a few times, since those minors may have misled. */
FDET_INLINE bool fdet_follows_leader(fdet_leader leader, int tries) {
  return tries < 4 && (leader.exponent < -10 || leader.exponent > 10);
}

/* Minors are kept within 2 to the power of plus or minus this, so that their products have room. */
enum { FDET_MINOR_EXPONENT = 100 };

/* With the rows of the matrix scaled to 1, `size` is the largest entry of the reference's inverse. `scatter` is the
 * largest root of a row's sum of |a(i, j) * inverse(j, i)|^2, which no scaling changes. `wear` is the sum of the
 * squares of the sizes that the tableau has had, or 0 while it is fresh. */
typedef struct fdet_health {
  double size, scatter, wear;
} fdet_health;

/* The *cancellation* of a level is the sum of the sizes of its nodes' terms, over that of the nodes. Near a node of the
 * reference the table is large and nearly of rank 1, and every level cancels by as much. Errors grow as the product of
 * at most four levels, since a node's error reaches the sum through a minor, which cancels too. */
typedef struct fdet_growth {
  double worst[4];
} fdet_growth;

FDET_INLINE fdet_growth fdet_no_growth(void) {
  const fdet_growth none = {{1, 1, 1, 1}};
  return none;
}

FDET_INLINE void fdet_note_level(fdet_growth *growth, double terms, double nodes) {
  double cancellation = terms == 0 ? 1 : fdet_worse(1, terms / nodes);
  for (int i = 0; i < 4; i++) {
    const double held = growth->worst[i];
    growth->worst[i] = held > cancellation ? held : cancellation;
    cancellation = held > cancellation ? cancellation : held;
  }
}

FDET_INLINE double fdet_growth_of(const fdet_growth *growth) {
  return growth->worst[0] * growth->worst[1] * growth->worst[2] * growth->worst[3];
}

/* Whether a product of a row this long with the inverse's column for another stays far from overflow and underflow. */
FDET_INLINE bool fdet_is_moderate_row(double length) { return length > 0x1p-250 && length < 0x1p250; }

/* What stands in for a pivot of exactly 0. */
FDET_INLINE double fdet_least_pivot(double length) { return DBL_EPSILON * (length > 0x1p-900 ? length : 1); }

/* The errors that a state allows, in roundings. */
FDET_INLINE double fdet_allowance(double tolerance) { return tolerance / 4 / DBL_EPSILON; }

/* Whether to eliminate again, for the same reference, with the weights of balance.h. A lopsided home is only left, if
 * there is another reference. */
FDET_INLINE bool fdet_may_balance(const fdet_species_plan *plan, bool away, int pass, int zero_pivots) {
  return (away || !plan->outer) && pass < FDET_MOST_PASSES && zero_pivots <= FDET_MOST_ZERO_PIVOTS;
}

FDET_INLINE bool fdet_wants_balance(const fdet_survey *survey, double allowance) {
  return fdet_wants_another_pass(survey, allowance * 4 * DBL_EPSILON);
}

FDET_INLINE double fdet_error_of_wear(const fdet_health *health) { return sqrt(health->wear) * health->size; }

/* Takes in the measures of a tableau that has been updated, and tells whether it may be kept. */
FDET_INLINE bool fdet_survives_move(fdet_health *health, double size, double scatter, double allowance) {
  health->wear += health->size * health->size + size * size;
  health->size = size;
  health->scatter = scatter;
  return size <= DBL_MAX && 2 * fdet_error_of_wear(health) <= allowance;
}

/* How much more than the reference the sum feels errors: by its largest term, and by the largest entry of its slope. */
FDET_INLINE double fdet_condition_of(double sum, double largest) { return fdet_worse(1, largest / sum); }

/* Whether results at the home are good enough. `growth` is 1 before they are known. */
FDET_INLINE bool fdet_trusts_home(const fdet_species_plan *plan, const fdet_health *health, double growth,
                                  double condition, double allowance) {
  if (!plan->outer) return true; /* there is no other reference, and no minor but 1 */
  const double of_far = plan->far_count ? health->size * health->scatter : 1;
  const double fresh = health->size * fdet_worse(fdet_worse(health->scatter, growth), of_far);
  return condition * (fdet_error_of_wear(health) + fresh) <= allowance;
}

/* The sum is linear in each orbital. So it is the mean of two sums, in which the outer orbital of the table's largest
 * entry is added to the home's orbital of that entry, and taken from it. Such a *split* multiplies the reference by
 * 1 + factor and by 1 - factor, which takes both off the node. The mean cancels once, where the graph did at each
 * level.
 */
FDET_INLINE double fdet_split_factor(const fdet_growth *growth) { return growth->worst[0] + 1; }

/* That of one half, which a factor of 0 leaves whole. The rule is from measured errors. */
FDET_INLINE double fdet_split_growth(double factor, const fdet_growth *half) {
  return factor > 0 ? factor * sqrt(fdet_growth_of(half)) : fdet_growth_of(half);
}

FDET_INLINE bool fdet_may_split(const fdet_species_plan *plan, const fdet_health *health, const fdet_growth *growth,
                                double allowance) {
  return growth->worst[1] > 1 && growth->worst[0] <= DBL_MAX &&
         fdet_trusts_home(plan, health, growth->worst[0], 1, allowance);
}

/* Whether some determinant lacks the orbital at place j of the plan's order. */
FDET_INLINE bool fdet_may_be_hole(const fdet_species_plan *plan, int32_t j) { return j < plan->active || j >= plan->n; }

/* Whether results away from the home are good enough. A row of the table errs by epsilon times the size of that row of
 * the inverse, however small its own entries are. `size` is the largest such of any hole, and reaches the `terms`
 * through a cofactor. Up to the reference's `cancellation`, an inverse for each determinant would do no better. */
FDET_INLINE bool fdet_trusts_away(double size, double cancellation, double cofactor, double terms, double allowance) {
  const double error = size * fdet_condition_of(terms, cofactor);
  return !(terms > 0 && error > 16 * cancellation && 64 * error > allowance);
}

/* A sum that had to be taken apart may rest on small minors, which a table does not get right. So a walker with both
 * these doubts, in any of its species, is settled again. */
enum { FDET_SLOPE_APART = 1, FDET_COARSE_MINORS = 2, FDET_PAST_HELP = 4 };

FDET_INLINE int fdet_doubts_of(int32_t known) {
  return ((known & FDET_IS_APART) && (known & FDET_HAS_SLOPE) ? FDET_SLOPE_APART : 0) |
         ((known & FDET_HAS_MINORS) && !(known & FDET_ARE_FINE) ? FDET_COARSE_MINORS : 0) |
         (known & FDET_IS_BROKEN ? FDET_PAST_HELP : 0);
}

FDET_INLINE bool fdet_settles_again(int doubts) { return doubts == (FDET_SLOPE_APART | FDET_COARSE_MINORS); }

FDET_INLINE int32_t fdet_after_doubt(int32_t known) {
  const int32_t minors = known & FDET_ARE_FINE ? FDET_HAS_MINORS | FDET_ARE_FINE : 0;
  return minors | FDET_HAS_TABLEAU | FDET_HAD_TABLEAU | FDET_IS_AWAY | FDET_IS_APART;
}

/* Determinants that are taken apart are summed over the largest so far, whose logarithm is `top`. Takes in the next,
 * and returns the factor for what has been summed. */
FDET_INLINE double fdet_raise_top(double *top, double logarithm) {
  const double former = *top;
  *top = logarithm > former ? logarithm : former;
  return exp(former - *top);
}

/* Whether a sum is lost in the rounding of its largest term. */
FDET_INLINE bool fdet_sum_vanishes(double sum, double largest_term) { return sum <= 4 * DBL_EPSILON * largest_term; }

/* What stands in for a sum of exactly 0, as if a little of the reference had been added. */
FDET_INLINE double fdet_least_sum(double largest) { return largest >= 0x1p-900 ? DBL_EPSILON * largest : 1; }

/* `sensitivity` is the sum of |a(i, j) * dual(i, j)| over one species. */
FDET_INLINE bool fdet_is_too_sensitive(double sensitivity) { return !(DBL_EPSILON * sensitivity < 0.03); }

#endif
