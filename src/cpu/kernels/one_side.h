/* Triangular solves for one right-hand side, with the factors where the caller has them: their rows or their columns,
 * the lines, are contiguous. The blocks are cut so that what lies beside each is whole vectors. */
#ifndef FDET_CPU_ONE_SIDE_H
#define FDET_CPU_ONE_SIDE_H

#include "cpu/kernels/rows.h"
#include "cpu/kernels/tile.h"

enum { SIDE_BLOCK = (int)SPAN < TILE_ROWS ? TILE_ROWS : SPAN };

/* Solves with the lower triangle of a block, for `count` elements of x that are `way` apart. Each fills a vector, so
 * that one multiply-add lies between it and the next. Returns whether the diagonal is safe to divide by. */
INLINE bool solve_block(left_factor t, bool unit, scalar *x, int64_t way, int64_t count) {
  vector solved[SIDE_BLOCK], turned[SIDE_BLOCK];
  bool ordinary = true;
  UNROLL for (int64_t i = 0; i < SIDE_BLOCK; i++, t.data += t.row, x += way) {
    if (i == count) break;
    const scalar *at = opaque((scalar *)t.data);
    vector value = load_repeated(x);
    UNROLL for (int64_t k = 0; k < i; k++, at += t.step) {
      value = minus_product(value, splat(real_part(*at)), solved[k]);
      if (PARTS == 2) value = minus_product(value, splat(imaginary_part(*at)), turned[k]);
    }
    if (!unit) {
      ordinary &= is_ordinary(*at);
      value = scaled(ordinary_reciprocal(*at), value);
    }
    solved[i] = value, turned[i] = times_i(value);
    *x = scalar_of(value[0], value[1]);
  }
  return ordinary;
}

/* x -= the sum of solved[i] * line i, for TILE_ROWS lines. The newest weight comes last, and the end of x that is
 * needed next comes first. */
INLINE void subtract_lines(scalar *x, int64_t width, bool lower, const scalar *solved, const scalar *first,
                           int64_t ld) {
  const scalar *lines[TILE_ROWS];
  scalar weights[TILE_ROWS];
  UNROLL for (int64_t i = 0; i < TILE_ROWS; i++) {
    const int64_t k = lower ? i : TILE_ROWS - 1 - i;
    lines[i] = first + k * ld, weights[i] = solved[k];
  }
  for (int64_t left = width, j = lower ? 0 : width - SPAN; left; left -= SPAN, j += lower ? SPAN : -SPAN) {
    vector sum = load(x + j), crossed = splat(0);
    UNROLL for (int64_t i = 0; i < TILE_ROWS; i++) {
      const vector a = load(lines[i] + j);
      sum = minus_product(sum, splat(real_part(weights[i])), a);
      if (PARTS == 2) crossed = minus_product(crossed, splat(imaginary_part(weights[i])), a);
    }
    crossed = sum + times_i(crossed);
    store(x + j, PARTS == 1 ? sum : crossed);
  }
}

INLINE void subtract_dots(scalar *unsolved, const row_set *lines, const scalar *solved, int64_t width) {
  scalar sums[SIDE_BLOCK];
  dots(sums, lines, solved, width);
  for (int64_t i = 0; i < lines->count * PARTS; i++) ((real *)unsolved)[i] -= ((const real *)sums)[i];
}

/* Overwrites x with t^-1 x, and returns whether the diagonal was safe to divide by. */
INLINE bool solve_one_side(left_factor t, bool lower, bool unit, scalar *x, int64_t n) {
  const bool by_rows = t.step == 1, before = lower == by_rows; /* the triangle's part of a line */
  const int64_t ld = by_rows ? t.row : t.step, padded = (n + SIDE_BLOCK - 1) & -(int64_t)SIDE_BLOCK;
  const int64_t way = lower ? 1 : -1;
  bool ordinary = true;
  for (int64_t done = 0; done < padded; done += SIDE_BLOCK) {
    const int64_t edge = (lower ? done : padded - SIDE_BLOCK - done) + (before ? 0 : n - padded);
    const int64_t first = fdet_max(edge, 0), last = fdet_min(edge + SIDE_BLOCK, n), count = last - first;
    const int64_t beside = before ? 0 : last, width = before ? first : n - last, start = lower ? first : last - 1;
    const scalar *lines = t.data + first * ld + beside;
    if (by_rows && width) subtract_dots(x + first, &(row_set){lines, ld, NULL, count}, x + beside, width);
    const left_factor block = {from_entry(t, start, start).data, way * t.row, way * t.step};
    ordinary &= solve_block(block, unit, x + start, way, count);
    for (int64_t i = 0; !by_rows && width && i < count; i += TILE_ROWS) {
      if (count - i >= TILE_ROWS) {
        subtract_lines(x + beside, width, lower, x + first + i, lines + i * ld, ld);
      } else {
        subtract_rows(x + beside, x + first + i, &(row_set){lines + i * ld, ld, NULL, count - i}, width);
      }
    }
  }
  return ordinary;
}

OUTLINE bool solve_lower(const left_factor *t, bool unit, scalar *x, int64_t n) {
  return solve_one_side(*t, true, unit, x, n);
}
OUTLINE bool solve_upper(const left_factor *t, bool unit, scalar *x, int64_t n) {
  return solve_one_side(*t, false, unit, x, n);
}

#endif
