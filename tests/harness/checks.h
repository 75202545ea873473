/* Comparisons of results. `what` names the result in a failure. */
#ifndef TESTS_CHECKS_H
#define TESTS_CHECKS_H

#include "arrays.h"
#include "problems.h"

/* The one threshold of LAPACK's tests, for errors measured in units of n times epsilon. */
enum { THRESHOLD = 30 };
double tolerance(const test *t, int64_t n);

/* Entry by entry, to within `allowed`. A NaN is wanted only where `want` has one. */
void check_close(test *t, const char *what, matrices got, matrices want, long double allowed);
void check_equal(test *t, const char *what, matrices got, matrices want);
void check_all_nan(test *t, const char *what, matrices got);

void check_determinant(test *t, int64_t w, determinant got, determinant want, double allowed);
void check_integers(test *t, const char *what, const int32_t *array, const int32_t *want, int64_t count);
void check_mask(test *t, const char *what, const fdet_mask *mask, const bool *want, int64_t count);

/* The determinants and info that a problem should give. */
void check_problem_determinants(test *t, const problem *p, determinant_arrays got);

/* LAPACK's scaled residuals of matrix w, which must be under the threshold. Up to order 70 they are exact; above, they
 * are estimated in O(n^2) from products with random vectors. */
void check_right_inverse(test *t, int64_t w, matrices a, matrices x); /* a x - I */
void check_left_inverse(test *t, int64_t w, matrices a, matrices x);  /* x a - I */
void check_factors(test *t, int64_t w, matrices a, matrices lu, const int32_t *pivots);
void check_solution(test *t, int64_t w, matrices a, matrices x, matrices b);

#endif
