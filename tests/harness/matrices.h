/* Batches on the host, and plain linear algebra on them. One wide type holds the values of all four types. */
#ifndef TESTS_MATRICES_H
#define TESTS_MATRICES_H

#include <complex.h>
#include <math.h>

#include "test.h"

typedef long double complex wide;

typedef struct matrices {
  wide *values;
  int64_t count, rows, columns;
  int64_t stride, row_stride, column_stride;
} matrices;

typedef struct determinant {
  wide sign;
  long double logabs;
} determinant;

static inline wide *at(matrices m, int64_t w, int64_t i, int64_t j) {
  return m.values + w * m.stride + i * m.row_stride + j * m.column_stride;
}

/* re + im * I would spread an infinity in one part to both. */
static inline wide make_wide(long double re, long double im) {
  return (union {
           long double parts[2];
           wide whole;
         }){{re, im}}
      .whole;
}

static inline long double modulus(wide z) { return sqrtl(creall(z) * creall(z) + cimagl(z) * cimagl(z)); }
static inline bool is_nan(wide z) { return isnan(creall(z)) || isnan(cimagl(z)); }

static inline bool is_complex(fdet_type type) { return type == FDET_COMPLEX64 || type == FDET_COMPLEX128; }
static inline bool is_single(fdet_type type) { return type == FDET_FLOAT32 || type == FDET_COMPLEX64; }
static inline int64_t part_bytes(fdet_type type) { return is_single(type) ? 4 : 8; }
static inline int64_t element_bytes(fdet_type type) { return part_bytes(type) * (is_complex(type) ? 2 : 1); }
static inline double epsilon(fdet_type type) { return is_single(type) ? 0x1p-24 : 0x1p-53; } /* LAPACK's */
static inline int largest_exponent(fdet_type type) { return is_single(type) ? 127 : 1023; }
fdet_type other_precision(fdet_type type);
wide rounded(fdet_type type, wide value);

matrices zeros(test *t, int64_t count, int64_t rows, int64_t columns);
matrices filled(test *t, int64_t count, int64_t rows, int64_t columns, wide value);
matrices identities(test *t, int64_t count, int64_t n);
matrices literal(test *t, int64_t count, int64_t rows, int64_t columns, const double *row_major);
matrices copy_of(test *t, matrices m);
matrices operated(test *t, char operation, matrices m); /* a copy under 'N', 'T' or 'C' */

/* These share the values of `m`. */
matrices transposed(matrices m);
matrices slice(matrices m, int64_t w);
matrices slices(matrices m, int64_t first, int64_t count);
matrices row_range(matrices m, int64_t first, int64_t count);
matrices column_range(matrices m, int64_t first, int64_t count);
matrices repeated(matrices m, int64_t count); /* matrix 0, `count` times */

void assign(matrices to, matrices from);
void fill(matrices m, wide value);
void scale(matrices m, wide factor);
void add_multiple(matrices to, wide factor, matrices from);
void round_all(fdet_type type, matrices m);
void swap_rows(matrices m, int64_t first, int64_t second); /* of matrix 0 */

matrices product(test *t, matrices a, matrices b);
long double one_norm(matrices m);      /* of matrix 0; NaN if it holds one */
long double largest_entry(matrices m); /* likewise */

/* The determinant of matrix 0 by Gaussian elimination, and its inverse unless that is NULL. */
determinant reference_invert(test *t, matrices a, const matrices *inverse);
determinant times(determinant d, wide factor);
wide quotient(determinant a, determinant b);

#endif
