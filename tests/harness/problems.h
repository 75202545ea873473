/* Matrices to test with, in the case's type. */
#ifndef TESTS_PROBLEMS_H
#define TESTS_PROBLEMS_H

#include "matrices.h"

/* Orders on both sides of each change of kernel, ended by -1. The large ones are for few matrices. */
const int64_t *test_orders(const test *t);
const int64_t *large_orders(const test *t);
const int64_t *few_orders(const test *t); /* one from each family of kernels */

wide random_phase(test *t); /* of modulus 1 */

/* Independent entries, scaled so that a row has a length of about 1. */
matrices random_matrices(test *t, int64_t count, int64_t rows, int64_t columns);

typedef struct problem {
  matrices a, inverse; /* hard_problem gives no inverse */
  determinant *determinants;
  double *conditions; /* how much each determinant magnifies rounding errors */
  int32_t *info;
} problem;

/* Dense matrices that need pivoting, with singular values from 1 down to 1 / condition. They are made with their
 * inverses and determinants in O(n^2). */
problem conditioned_problem(test *t, int64_t count, int64_t n, double condition);
problem easy_problem(test *t, int64_t count, int64_t n);

/* One matrix of each kind that LAPACK tests with, and badly scaled ones. A light run takes a few kinds at large n. */
problem hard_problem(test *t, int64_t n);

/* [[2, 1, 0], [1, 3, 1], [0, 1, 4]], whose determinant is 18. */
matrices small_example(test *t, int64_t count);

#endif
