/* How every back end reads a lattice's arrays, and what it refuses in them. */
#ifndef FDET_LATTICE_RULES_H
#define FDET_LATTICE_RULES_H

#include <float.h>
#include <math.h>

#include "lattice.h"
#include "views.h"

FDET_INLINE int32_t fdet_block_modes(const fdet_blocks *blocks, int b) {
  return blocks->first_mode[b + 1] - blocks->first_mode[b];
}

FDET_INLINE int32_t fdet_block_particles(const fdet_blocks *blocks, int b) {
  return blocks->first_particle[b + 1] - blocks->first_particle[b];
}

/* Of a block's orbitals, or of the pairing. */
FDET_INLINE int32_t fdet_block_columns(const fdet_blocks *blocks, int b) {
  return blocks->paired ? fdet_block_modes(blocks, b) : fdet_block_particles(blocks, b);
}

/* ---- Faults ----------------------------------------------------------------------------------------------------- */

/* The comments say what a fault's `at` and `values` hold. */
typedef enum fdet_cause {
  FDET_NO_FAULT,
  FDET_BAD_OCCUPATION, /* walker, mode; the value */
  FDET_BAD_PARTICLES,  /* walker, block; the number found, the number wanted */
  FDET_BAD_ORBITAL,    /* block, row, column */
  FDET_BAD_JASTROW,    /* row, column; the value */
  FDET_ASYMMETRIC,     /* row, column; the value, its mirror image */
  FDET_BAD_MODE,       /* move, pair; the value as it is stored, M */
  FDET_REPEATED_MODE,  /* move, pair; the value as it is stored */
  FDET_BAD_CHOICE,     /* walker, step; the value as it is stored, the number of moves */
  FDET_BAD_PAIRING,    /* row, column */
  FDET_NOT_SKEW        /* row, column; the size of the entry plus its mirror image */
} fdet_cause;

typedef struct fdet_fault {
  int32_t cause;
  int32_t at[3];
  double values[2];
} fdet_fault;

FDET_INLINE fdet_fault fdet_fault_of(fdet_cause cause, int64_t first, int64_t second, double value, double other) {
  const fdet_fault fault = {cause, {(int32_t)first, (int32_t)second, 0}, {value, other}};
  return fault;
}

/* Words a fault, on the host. `when` is "", or "in an earlier call, ". */
static inline fdet_status fdet_report_fault(fdet_fail_function *fail, const char *when, const fdet_fault *fault) {
  const fdet_status status = FDET_ERROR_ARGUMENT;
  const int i = fault->at[0], j = fault->at[1];
  const double value = fault->values[0], other = fault->values[1];
  switch (fault->cause) {
  case FDET_BAD_OCCUPATION:
    return fail(status, "%s`occupied` is %.9g at walker %d, mode %d; an occupation must be 0 or 1", when, value, i, j);
  case FDET_BAD_PARTICLES:
    return fail(status, "%s`occupied`: walker %d has %.0f particles in block %d, and must have %.0f", when, i, value, j,
                other);
  case FDET_BAD_ORBITAL:
    return fail(status, "%s`orbitals`: entry (%d, %d) of block %d is not finite", when, j, (int)fault->at[2], i);
  case FDET_BAD_JASTROW:
    return fail(status, "%s`jastrow`: entry (%d, %d) is %g; it must be finite, and at most %d in size", when, i, j,
                value, FDET_MAX_JASTROW);
  case FDET_ASYMMETRIC:
    return fail(status, "%s`jastrow` is not symmetric: entry (%d, %d) is %.16g, and entry (%d, %d) is %.16g", when, i,
                j, value, j, i, other);
  case FDET_BAD_MODE:
    return fail(status, "%s`moves`: pair %d of move %d names mode %.0f, out of range for %.0f modes", when, j, i, value,
                other);
  case FDET_REPEATED_MODE: return fail(status, "%s`moves`: move %d names mode %.0f twice", when, i, value);
  case FDET_BAD_CHOICE:
    return fail(status, "%s`choices` is %.0f at walker %d, step %d, out of range for %.0f moves", when, value, i, j,
                other);
  case FDET_BAD_PAIRING: return fail(status, "%s`pairing`: entry (%d, %d) is not finite", when, i, j);
  case FDET_NOT_SKEW:
    return fail(status, "%s`pairing` is not skew: entries (%d, %d) and (%d, %d) have a sum of size %g", when, i, j, j,
                i, value);
  default: return FDET_OK;
  }
}

/* ---- Occupations ------------------------------------------------------------------------------------------------ */

/* Anything but 0 and 1 is a fault. */
FDET_INLINE double fdet_occupation_at(const fdet_occupations *view, int64_t w, int64_t mode) {
  const int64_t at = w * view->stride + mode * view->mode_stride;
  if (view->encoding == FDET_REAL)
    return view->bits == 32 ? (double)((const float *)view->data)[at] : ((const double *)view->data)[at];
  const int64_t value = view->bits == 8    ? ((const int8_t *)view->data)[at]
                        : view->bits == 16 ? ((const int16_t *)view->data)[at]
                        : view->bits == 32 ? ((const int32_t *)view->data)[at]
                                           : ((const int64_t *)view->data)[at];
  return (double)(view->encoding == FDET_LOGICAL ? value != 0 : value);
}

FDET_INLINE void fdet_occupation_set(const fdet_occupations *view, int64_t w, int64_t mode, bool occupied) {
  const int64_t at = w * view->stride + mode * view->mode_stride;
  const fdet_mask integers = {view->data, view->bits};
  if (view->encoding != FDET_REAL)
    fdet_mask_set(&integers, at, occupied);
  else if (view->bits == 32)
    ((float *)view->data)[at] = occupied;
  else
    ((double *)view->data)[at] = occupied;
}

/* ---- The Jastrow matrix ----------------------------------------------------------------------------------------- */

/* The entries are exponents, so below 1 it is their absolute rounding that counts. */
FDET_INLINE fdet_fault fdet_jastrow_fault(const fdet_batch *jastrow, int64_t i, int64_t j) {
  const double value = fdet_real_at(jastrow, 0, i, j), mirrored = fdet_real_at(jastrow, 0, j, i);
  const double rounding = 64 * (jastrow->type == FDET_FLOAT32 ? (double)FLT_EPSILON : DBL_EPSILON);
  if (!(fabs(value) <= FDET_MAX_JASTROW)) return fdet_fault_of(FDET_BAD_JASTROW, i, j, value, 0);
  if (!(fabs(mirrored) <= FDET_MAX_JASTROW)) return fdet_fault_of(FDET_BAD_JASTROW, j, i, mirrored, 0);
  const bool symmetric = fabs(value - mirrored) <= rounding * (1 + fabs(value));
  return fdet_fault_of(symmetric ? FDET_NO_FAULT : FDET_ASYMMETRIC, i, j, value, mirrored);
}

/* What a back end keeps, in double precision for every type. */
FDET_INLINE double fdet_jastrow_at(const fdet_batch *jastrow, int64_t i, int64_t j) {
  return (fdet_real_at(jastrow, 0, i, j) + fdet_real_at(jastrow, 0, j, i)) / 2;
}

/* ---- The pairing ------------------------------------------------------------------------------------------------ */

/* The real or the imaginary part of an entry of a view's first matrix. */
FDET_INLINE double fdet_part_at(const fdet_batch *view, int64_t i, int64_t j, int64_t part) {
  const void *matrix = fdet_matrix_at(view, 0);
  const int64_t at = (i * view->row_stride + j * view->column_stride) * fdet_parts(view->type) + part;
  return fdet_is_single(view->type) ? (double)((const float *)matrix)[at] : ((const double *)matrix)[at];
}

/* What some entries of a row show: their largest part, and the largest of a sum with a mirror image. */
typedef struct fdet_row_scan {
  double largest, worst;
  int64_t where;
} fdet_row_scan;

/* Adds entry (i, j) to a scan, which goes up the columns. */
FDET_INLINE fdet_fault fdet_scan_pairing(const fdet_batch *pairing, int64_t i, int64_t j, fdet_row_scan *scan) {
  for (int64_t part = 0; part < fdet_parts(pairing->type); part++) {
    const double value = fdet_part_at(pairing, i, j, part), mirrored = fdet_part_at(pairing, j, i, part);
    if (!(fabs(value) <= DBL_MAX)) return fdet_fault_of(FDET_BAD_PAIRING, i, j, 0, 0);
    if (!(fabs(mirrored) <= DBL_MAX)) return fdet_fault_of(FDET_BAD_PAIRING, j, i, 0, 0);
    if (fabs(value) > scan->largest) scan->largest = fabs(value);
    if (fabs(value + mirrored) <= scan->worst) continue;
    scan->worst = fabs(value + mirrored);
    scan->where = j;
  }
  return fdet_fault_of(FDET_NO_FAULT, 0, 0, 0, 0);
}

/* Of all of row i. The rounding of a product that made the matrix goes with the row's largest entry, not with each. */
FDET_INLINE fdet_fault fdet_skew_fault(const fdet_batch *pairing, int64_t i, const fdet_row_scan *scan) {
  const double rounding = 256 * (fdet_is_single(pairing->type) ? (double)FLT_EPSILON : DBL_EPSILON);
  const bool skew = scan->worst <= rounding * scan->largest;
  return fdet_fault_of(skew ? FDET_NO_FAULT : FDET_NOT_SKEW, i, scan->where, scan->worst, 0);
}

/* ---- Moves ------------------------------------------------------------------------------------------------------ */

FDET_INLINE int64_t fdet_stored_end(const fdet_moves *moves, int64_t move, int64_t pair, int end) {
  const int64_t at = move * moves->stride + pair * moves->pair_stride + end * moves->end_stride;
  return moves->bits == 32 ? ((const int32_t *)moves->data)[at] : ((const int64_t *)moves->data)[at];
}

/* Of a move with no fault: the mode, counted from 0, or -1 for padding. */
FDET_INLINE int32_t fdet_end_at(const fdet_moves *moves, int64_t move, int64_t pair, int end) {
  return (int32_t)(fdet_stored_end(moves, move, pair, end) - moves->base);
}

FDET_INLINE fdet_fault fdet_move_fault(const fdet_moves *moves, int64_t move, int64_t modes) {
  const int64_t padding = moves->base - 1;
  for (int64_t pair = 0; pair < moves->pairs; pair++) {
    if (fdet_stored_end(moves, move, pair, 0) == padding && fdet_stored_end(moves, move, pair, 1) == padding) continue;
    for (int end = 0; end < 2; end++) {
      const int64_t value = fdet_stored_end(moves, move, pair, end);
      if (value <= padding || value > padding + modes)
        return fdet_fault_of(FDET_BAD_MODE, move, pair, (double)value, (double)modes);
      for (int earlier = 0; earlier < 2 * pair + end; earlier++)
        if (fdet_stored_end(moves, move, earlier / 2, earlier % 2) == value)
          return fdet_fault_of(FDET_REPEATED_MODE, move, pair, (double)value, 0);
    }
  }
  return fdet_fault_of(FDET_NO_FAULT, 0, 0, 0, 0);
}

/* src/api has checked choices that have no data. */
FDET_INLINE fdet_fault fdet_choice_fault(const fdet_index *choices, int64_t w, int64_t step, int64_t moves) {
  if (fdet_index_at(choices, w, step, moves) >= 0) return fdet_fault_of(FDET_NO_FAULT, 0, 0, 0, 0);
  const int64_t at = w * choices->stride + step;
  const int64_t value =
      choices->bits == 32 ? ((const int32_t *)choices->data)[at] : ((const int64_t *)choices->data)[at];
  return fdet_fault_of(FDET_BAD_CHOICE, w, step, (double)value, (double)moves);
}

#endif
