/* Skew matrices to test with, and the calls on them. */
#ifndef TESTS_SKEW_H
#define TESTS_SKEW_H

#include "../../harness/device.h"
#include "../suite.h"
#include "fermidet/pfaffian.h"

/* Overwrites the diagonal and what lies below it, so that the matrices are skew. */
void make_skew(matrices a);
matrices random_skew(test *t, int64_t count, int64_t n);

/* Makes matrix 0 dense, with singular values from 1 down to 1 / condition, and returns its Pfaffian. That comes from
 * the construction, and not from an elimination. */
determinant make_conditioned_skew(test *t, matrices a, double condition);
problem skew_problem(test *t, int64_t count, int64_t n, double condition); /* without inverses; n may be odd */

/* Row and column i of matrix 0 become `own` times themselves plus `factor` times those of `other`. */
void combine_lines(matrices a, int64_t i, wide own, int64_t other, wide factor);

/* Calls `check` in a scope of its own for each order of a list that ends in -1. */
void for_orders(test *t, const int64_t *orders, void (*check)(test *t, int64_t n));
const int64_t *skew_orders(const test *t); /* an even one for each family of kernels */
int64_t skew_count(const test *t, int64_t n);

typedef struct skew_results {
  const determinant *pfaffians;
  const int32_t *info;
  matrices inverse;
} skew_results;

/* These draw the layouts, and whether the inverse is transposed or in place. */
skew_results run_slogpf(test *t, matrices a, uint32_t flags);
skew_results run_skew_invert(test *t, matrices a, uint32_t flags);
const wide *run_pf(test *t, matrices a, uint32_t flags, const int32_t *info);

/* The inverse is exactly skew, and passes LAPACK's test. */
void check_skew_inverse(test *t, int64_t w, matrices a, matrices inverse);

/* All three functions on `given`, which under these flags stands for the problem's matrices. */
void check_skew_problem(test *t, const problem *p, matrices given, uint32_t flags);

#endif
