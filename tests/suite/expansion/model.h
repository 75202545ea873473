/* A sum of determinants beside a model of it, which takes every determinant afresh in long double. */
#ifndef TESTS_EXPANSION_MODEL_H
#define TESTS_EXPANSION_MODEL_H

#include "../suite.h"
#include "fermidet/expansion.h"

enum { MOST_SPECIES = 4 };

/* Determinant 0 is n random orbitals, and each other differs from it in up to `level` of them. All are shuffled. */
typedef struct species_recipe {
  int64_t n, orbitals, determinants, level;
} species_recipe;

typedef struct recipe {
  int64_t species, terms;
  species_recipe of[MOST_SPECIES];
} recipe;

typedef struct sum_model {
  test *t;
  recipe shape;
  int64_t walkers;
  int64_t *occupations[MOST_SPECIES], *determinants;
  wide *coefficients;
  matrices orbitals[MOST_SPECIES];
  fdet_expansion *state;
  double tolerance;
} sum_model;

/* A random sum and random orbitals, which a case may change before it starts the state. */
sum_model *draw_sum(test *t, recipe shape, int64_t walkers);

/* The model's sum as the library takes it. The arrays are the caller's to change. */
fdet_expansion_sum describe_sum(const sum_model *m);

/* Makes the state, and loads it. */
sum_model *start_sum(sum_model *m, fdet_expansion_options options);
sum_model *new_sum(test *t, recipe shape, int64_t walkers);
void load_sum(sum_model *m);

matrices normal_matrices(test *t, int64_t count, int64_t rows, int64_t columns); /* rounded to the type */
int32_t *sum_info(const sum_model *m);
int64_t sum_inversions(const sum_model *m);

/* The ratios of `values` at each walker's row, against the model's. */
void check_sum_ratios(sum_model *m, int64_t species, const int64_t *rows, matrices values, matrices got);

/* Offers vector 0 of `values` by one of the ways to move, checks all their ratios, and commits where `mask` is true. */
void move_sum(sum_model *m, int64_t species, const int64_t *rows, matrices values, const bool *mask);
void move_sum_row(sum_model *m, int64_t species, int64_t row, matrices values); /* in every walker */
void random_sum_moves(sum_model *m, int64_t moves);

/* Checks all that can be read of regular walkers: psi, its derivatives, the orbitals, and ratios at every row. */
void check_sum(sum_model *m);

#endif
