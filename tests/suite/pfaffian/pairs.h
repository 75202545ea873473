/* A Pfaffian state beside the matrices that it should hold, which are eliminated in long double. */
#ifndef TESTS_PAIRS_H
#define TESTS_PAIRS_H

#include "skew.h"

typedef struct pairs {
  test *t;
  fdet_pfaffian *state;
  matrices a;
  int64_t n, count;
  double allowed; /* the guard's tolerance */
} pairs;

fdet_pfaffian *new_pfaffian(test *t, int64_t n, int64_t count, fdet_pfaffian_options options);
pairs new_pairs(test *t, int64_t n, int64_t count, int64_t delay); /* with easy matrices */

determinant reference_pfaffian(test *t, matrices given);
void replace_line(matrices a, int64_t row, matrices values);
matrices with_lines(const pairs *p, int64_t w, const int64_t *rows, matrices values);

/* Small changes of `count` rows from `first` on, which are calm. */
matrices nearby_rows(const pairs *p, int64_t first, int64_t count);

/* What the state says. */
const int32_t *integers(const pairs *p, fdet_status (*read)(fdet_pfaffian *, int32_t *));
const determinant *pfaffians(const pairs *p);
matrices inverses(const pairs *p);

void check_pairs(const pairs *p);

/* Metropolis steps of random rows, of which about one in so many is a block. */
void step_pairs(pairs *p, int64_t count, int64_t one_block_in);

#endif
