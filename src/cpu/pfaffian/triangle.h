/* The lower triangle of a skew matrix, in padded rows, and its ways in and out. Both go square by square, a vector
 * wide, and transpose in registers. */
#ifndef FDET_CPU_PFAFFIAN_TRIANGLE_H
#define FDET_CPU_PFAFFIAN_TRIANGLE_H

#include "cpu/pfaffian/kernels.h"
#include "cpu/simd/copy.h"

/* Rows and columns are padded to a multiple of this, which is whole vectors and whole tiles. */
enum { GRAIN = SPAN > 4 ? SPAN : 4 };
INLINE int64_t whole_grains(int64_t count) { return (count + GRAIN - 1) & -(int64_t)GRAIN; }

/* The padding starts as zeros. What lies on and above the diagonal means nothing. */
typedef struct triangle {
  scalar *data;
  int64_t n, ld;
} triangle;

/* A row is an odd number of cache lines, so that a column meets all the sets of the cache. */
INLINE triangle take_triangle(arena *memory, int64_t n) {
  const int64_t line = CACHE_LINE / SCALAR_BYTES, ld = ((whole_grains(n) + line - 1) / line | 1) * line;
  return (triangle){take_scalars(memory, whole_grains(n) * ld), n, ld};
}

/* ---- In ---------------------------------------------------------------------------------------------------------- */

/* Gathers the excess of skew.h, lane by lane. */
typedef struct excess_meter {
  vector largest;
  vector_bits not_finite;
} excess_meter;

INLINE double excess_in(const excess_meter *meter, int64_t lane) {
  return meter->not_finite[lane] < 0 ? (double)INFINITY : (double)meter->largest[lane];
}

/* Entries of the skew matrix, from the caller's and their mirror images. */
INLINE vector skew_entries(excess_meter *meter, vector own, vector mirror) {
  const vector sum = own + mirror, half = splat((real)0.5);
  meter->largest = larger(magnitudes(sum), meter->largest);
  meter->not_finite = note_excess(meter->not_finite, sum, REAL_MAX);
  return choose(equal(sum, splat(0)), own, half * own - half * mirror);
}

/* Contiguous rows that hold the caller's matrix or, if `turned`, its transpose. */
typedef struct skew_source {
  const scalar *data;
  int64_t ld;
  bool turned;
  fdet_reading reading;
} skew_source;

INLINE vector load_in_square(const skew_source *from, int64_t n, int64_t i, int64_t j, bool edge) {
  if (edge && i >= n) return splat(0);
  const scalar *at = from->data + i * from->ld + j;
  return edge && j + SPAN > n ? load_some(at, n - j) : load(at);
}

INLINE void load_square(vector *square, const skew_source *from, int64_t n, int64_t i, int64_t j, bool edge) {
  UNROLL for (int v = 0; v < SPAN; v++) square[v] = load_in_square(from, n, i + v, j, edge);
}

/* Fills the square at (i, j), where j <= i. At the `edge` it may cross the diagonal or the end of the matrix. */
INLINE void import_square(const triangle *to, const skew_source *from, excess_meter *meter, int64_t i, int64_t j,
                          bool edge) {
  const bool upper = from->reading == FDET_READING_UPPER, lower = from->reading == FDET_READING_LOWER;
  const vector flip = splat(from->turned ? -1 : 1);
  vector own[SPAN], mirror[SPAN];
  if (upper || lower) {
    const bool above = upper != from->turned;
    load_square(own, from, to->n, above ? j : i, above ? i : j, edge);
    if (above) transpose(own, PARTS);
    UNROLL for (int v = 0; v < SPAN; v++) {
      own[v] *= splat(upper ? -1 : 1);
      if (edge && i == j) own[v] = only(first_elements(v), own[v]);
      meter->not_finite = note_excess(meter->not_finite, own[v], REAL_MAX);
    }
  } else {
    load_square(mirror, from, to->n, j, i, edge);
    transpose(mirror, PARTS);
    load_square(own, from, to->n, i, j, edge);
    UNROLL for (int v = 0; v < SPAN; v++) own[v] = flip * skew_entries(meter, own[v], mirror[v]);
  }
  UNROLL for (int v = 0; v < SPAN; v++) store(to->data + (i + v) * to->ld + j, own[v]);
}

/* The same for a square that is exactly skew, as most are. Tells whether it was. */
INLINE bool import_exact_square(const triangle *to, const skew_source *from, int64_t i, int64_t j, bool edge) {
  vector mirror[SPAN];
  vector_bits sums = splat_bits(0);
  load_square(mirror, from, to->n, j, i, edge);
  transpose(mirror, PARTS);
  UNROLL for (int v = 0; v < SPAN; v++) {
    const vector own = load_in_square(from, to->n, i + v, j, edge);
    sums |= (vector_bits)(own + mirror[v]);
    store(to->data + (i + v) * to->ld + j, from->turned ? mirror[v] : own);
  }
  return bits_of(equal((vector)sums, splat(0))) == bits_of(all_lanes());
}

/* Returns the matrix's excess. */
static double import_triangle(const triangle *target, const cpu_matrix *a, fdet_reading reading) {
  const triangle to = *target;
  const bool turned = a->column_stride != 1;
  skew_source from = {a->data, turned ? a->column_stride : a->row_stride, turned, reading};
  if (a->type != SCALAR_TYPE || (turned && a->row_stride != 1)) {
    import_rows(to.data, to.ld, a);
    from = (skew_source){to.data, to.ld, false, reading};
  }
  excess_meter meter = {splat(0), splat_bits(0)};
  bool exact = from.data != to.data && (reading == FDET_READING_CHECKED || reading == FDET_READING_SKEW_PART);
  for (int64_t i = 0; i < to.n; i += SPAN) {
    int64_t j = 0;
    for (; exact && j <= i && i + SPAN <= to.n; j += exact ? SPAN : 0)
      exact = import_exact_square(&to, &from, i, j, false);
    for (; j < i && i + SPAN <= to.n; j += SPAN) import_square(&to, &from, &meter, i, j, false);
    for (; j <= i; j += SPAN) import_square(&to, &from, &meter, i, j, true);
  }
  const int64_t padded = whole_grains(to.n);
  for (int64_t i = whole_vectors(to.n); i < padded; i++) fill_row(to.data + i * to.ld, padded, ZERO);
  /* A product takes whole grains, and so reads a little past the squares. */
  for (int64_t i = 0; (int)GRAIN > SPAN && i < padded; i++)
    fill_row(to.data + i * to.ld + vector_start(i) + SPAN, whole_grains(i + 1) - vector_start(i) - SPAN, ZERO);
  return has_excess(meter.not_finite) ? (double)INFINITY : (double)largest(meter.largest)[0];
}

/* ---- Out --------------------------------------------------------------------------------------------------------- */

/* Fills in the diagonal and what lies above it. Tells whether no part is NaN or beyond `limit`. */
static bool mirror_triangle(const triangle *whole, real limit) {
  const triangle t = *whole;
  vector_bits excess = splat_bits(0);
  for (int64_t i = 0; i < t.n; i += SPAN) {
    for (int64_t j = 0; j <= i; j += SPAN) {
      vector square[SPAN];
      UNROLL for (int v = 0; v < SPAN; v++) {
        square[v] = load(t.data + (i + v) * t.ld + j);
        if (i == j) square[v] = only(first_elements(v), square[v]);
        excess = note_excess(excess, square[v], limit);
      }
      transpose(square, PARTS);
      UNROLL for (int v = 0; v < SPAN; v++) {
        scalar *at = t.data + (j + v) * t.ld + i;
        store(at, (i == j ? only(first_elements(v), load(at)) : splat(0)) - square[v]);
      }
    }
  }
  return !has_excess(excess);
}

#endif
