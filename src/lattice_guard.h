/* The rules by which every back end keeps a tableau right. docs/lattices.md gives the reasons.
 *
 * A tableau is that of *balanced* orbitals: each column, and then each row, is divided by the power of two below its
 * largest part. A hop's ratio is its entry, times the power of the hole's row over that of the particle's.
 *
 * A pivot rounds the entries that it changes. That is as if the orbitals had been perturbed by epsilon times the
 * pivot's *growth*, the largest of those changes. The *wear* is the sum of the squared growths since the tableau was
 * built, and a large entry magnifies it. So the guard needs O(n) a hop, and no audit. */
#ifndef FDET_LATTICE_GUARD_H
#define FDET_LATTICE_GUARD_H

#include <float.h>
#include <math.h>

#include "backend.h"
#include "views.h"

typedef struct fdet_tableau_rules {
  double budget;    /* the square of the tolerance over two epsilons; infinite if there is no guard */
  double node_size; /* of an entry, or of a pivot's reciprocal, that rounding the orbitals could make infinite */
  double nudge;
} fdet_tableau_rules;

/* For a block of n particles, or for blocks of at most that many. Wear comes from the type that the tableau is `kept`
 * in, and nodes from that of the orbitals. */
static inline fdet_tableau_rules fdet_tableau_rules_of(const fdet_state_setup *setup, fdet_type kept, int64_t n) {
  const bool single = fdet_is_single(setup->type);
  const double epsilon = single ? (double)FLT_EPSILON : DBL_EPSILON;
  const double leeway = setup->tolerance / (2 * (fdet_is_single(kept) ? (double)FLT_EPSILON : DBL_EPSILON));
  const double margin = single ? 2 * sqrt((double)n + 16) : 16 * ((double)n + 16);
  const fdet_tableau_rules rules = {leeway * leeway, 1 / (margin * epsilon), single ? 0x1p-12 : 0x1p-26};
  return rules;
}

/* The exponent by which a column or a row is balanced. */
FDET_INLINE int fdet_balancing_exponent(double largest) { return largest >= DBL_MIN ? ilogb(largest) : 0; }

/* `column` and `row` are the largest parts in the pivot's column and row before the step, the pivot included. */
FDET_INLINE double fdet_pivot_growth(double pivot, double column, double row) {
  return (column > 1 ? column : 1) * (row > 1 ? row : 1) / pivot;
}

/* The wear of a tableau that was just built, whose largest part is `size`. */
FDET_INLINE double fdet_fresh_wear(double size, int64_t n) { return size * size + (double)n; }

/* Adds a pivot to the wear, and tells whether the move must end by building the tableau afresh. Without a guard it must
 * still do so where it may have reached a node. */
FDET_INLINE bool fdet_wears_out(const fdet_tableau_rules *rules, double *wear, double growth) {
  const double squared = growth * growth;
  *wear += squared;
  return !(growth < rules->node_size / 16 && *wear * (squared + 16) <= rules->budget);
}

/* Whether a build has met a node. `size` is the tableau's largest part, and `least_pivot` the elimination's smallest.
 * The tableau is then built again, from nudged orbitals, and so it is after each move until it is off the node. */
FDET_INLINE bool fdet_is_node(const fdet_tableau_rules *rules, double size, double least_pivot) {
  return !(size < rules->node_size && least_pivot * rules->node_size > 1);
}

/* What is added to each entry of a block's balanced orbitals, or of the tableau that all its others are built from. It
 * is the same for every configuration, so a walker on a node samples a true wave function, which grows with the rank.
 * In that build, a pivot below fdet_least_pivot counts as that much, so that the tableau is finite. */
FDET_INLINE double fdet_nudge_at(const fdet_tableau_rules *rules, int64_t mode, int64_t column) {
  return rules->nudge * fdet_probe_at(mode * 32771 + column);
}

FDET_INLINE double fdet_least_pivot(const fdet_tableau_rules *rules) { return rules->nudge / 1024; }

#endif
