/* A tableau under delayed pivots. Entry (h, p) is table(h, p) less the sum over the pending k of
 * columns(k, h) * rows(k, p).
 *
 * A pivot on (h, p) with the entry r is one more such term, (column p + e_h) (row h - e_p) / r, which also turns that
 * row and column into those of the hop back. So only a flush writes to the table. */
#ifndef FDET_CPU_LATTICE_TABLEAU_H
#define FDET_CPU_LATTICE_TABLEAU_H

#include "cpu/blas/product.h"
#include "cpu/lattice/state.h"

/* The table has `height` rows of `width`, and is zero past its `holes` rows and its particles. */
typedef struct tableau {
  scalar *table, *columns, *rows;
  int64_t holes, height, width, ld, column_ld, delay;
  cpu_books *books;
  int32_t threads;
  bool skew; /* see skew.h */
} tableau;

INLINE scalar times(scalar a, scalar b) {
  if (PARTS == 1) return scalar_of(real_part(a) * real_part(b), 0);
  return scalar_of(real_part(a) * real_part(b) - imaginary_part(a) * imaginary_part(b),
                   real_part(a) * imaginary_part(b) + imaginary_part(a) * real_part(b));
}

INLINE scalar less_product(scalar sum, scalar a, scalar b) { return sum_of(sum, negated(times(a, b))); }

INLINE scalar entry_of(const tableau *t, int64_t h, int64_t p) {
  scalar value = t->table[h * t->ld + p];
  for (int64_t k = 0; k < t->books->pending; k++)
    value = less_product(value, t->columns[k * t->column_ld + h], t->rows[k * t->ld + p]);
  return value;
}

/* ---- Flushing ---- */

/* The rows of a part that one thread takes. Those of a skew table end at the diagonal, so there are fewer. */
INLINE int64_t part_rows(const tableau *t) { return !t->skew ? 96 : t->width < 256 ? 8 : 24; }

static void flush_rows(const tableau *t, int64_t first, int64_t count) {
  multiply(&(product){.c = t->table + first * t->ld,
                      .ld = t->ld,
                      .rows = count,
                      .width = t->skew ? whole_vectors(first + count) : t->width,
                      .depth = t->books->pending,
                      .a = {t->columns + first, 1, t->column_ld},
                      .b = plain_rows(t->rows, t->ld)});
}

static void flush_part(const void *argument, int64_t part) {
  const tableau *t = argument;
  flush_rows(t, part * part_rows(t), fdet_min(part_rows(t), t->height - part * part_rows(t)));
}

OUTLINE void flush_tableau(const tableau *t) {
  if (t->books->pending == 0) return;
  const int64_t parts = (t->height + part_rows(t) - 1) / part_rows(t);
  if (t->holes * t->width >= ENTRIES_TO_DIVIDE) {
    fdet_cpu_divide(t->threads, parts, flush_part, t);
  } else if (t->skew) {
    for (int64_t part = 0; part < parts; part++) flush_part(t, part);
  } else if (t->books->pending == 1) {
    subtract_outer(t->table, t->ld, t->holes, t->columns, t->rows, t->width);
  } else {
    flush_rows(t, 0, t->height);
  }
  t->books->pending = 0;
}

/* ---- Pivots: fetch the row and the column, in either order, and then pivot ---- */

INLINE scalar *next_row(const tableau *t) { return t->rows + t->books->pending * t->ld; }
INLINE scalar *next_column(const tableau *t) { return t->columns + t->books->pending * t->column_ld; }

#define LANE_BELOW(i, top) ((const real *)((top) + (i) / PARTS * step))[(i) % PARTS]
INLINE vector load_downwards(const scalar *top, int64_t step) { return (vector){EACH_LANE(LANE_BELOW, top)}; }

/* A line of the table, with the pending terms: `lines` are theirs in the same direction, and `weights` the others. */
typedef struct fetch {
  scalar *to;
  const scalar *from, *lines, *weights;
  int64_t length, step, line_ld, weight_ld, pending;
} fetch;

INLINE vector fetch_vectors(const fetch *f, int64_t j, int vectors, bool downwards, vector most) {
  vector sums[4];
  UNROLL for (int64_t v = 0; v < vectors; v++) {
    const int64_t at = j + v * SPAN;
    sums[v] = downwards ? load_downwards(f->from + at * f->step, f->step) : load(f->from + at);
  }
  for (int64_t k = 0; k < f->pending; k++) {
    const scalar weight = f->weights[k * f->weight_ld], *line = f->lines + k * f->line_ld + j;
    UNROLL for (int64_t v = 0; v < vectors; v++) sums[v] = minus_scaled(sums[v], weight, load(line + v * SPAN));
  }
  UNROLL for (int64_t v = 0; v < vectors; v++) {
    store(f->to + j + v * SPAN, sums[v]);
    most = larger(most, magnitudes(sums[v]));
  }
  return most;
}

INLINE vector fetch_line(const fetch *f, bool downwards) {
  vector most = splat(0);
  int64_t j = 0;
  for (; j + 4 * (int64_t)SPAN <= f->length; j += 4 * (int64_t)SPAN) most = fetch_vectors(f, j, 4, downwards, most);
  for (; j < f->length; j += SPAN) most = fetch_vectors(f, j, 1, downwards, most);
  return most;
}

/* These two return the largest part in each lane. */
OUTLINE vector fetch_row(const tableau *t, int64_t h) {
  return fetch_line(&(fetch){next_row(t), t->table + h * t->ld, t->rows, t->columns + h, t->width, 1, t->ld,
                             t->column_ld, t->books->pending},
                    false);
}

OUTLINE vector fetch_column(const tableau *t, int64_t p) {
  return fetch_line(&(fetch){next_column(t), t->table + p, t->columns, t->rows + p, t->height, t->ld, t->column_ld,
                             t->ld, t->books->pending},
                    true);
}

INLINE void add_to_element(scalar *line, int64_t j, scalar a) {
  scalar *home = line + vector_start(j);
  store(home, load(home) + only(at_element(j), repeat(a)));
}

/* The entry must be ordinary. Of the other entries, only the column's are divided by it. */
INLINE void pivot(const tableau *t, int64_t h, int64_t p, scalar value) {
  scalar *column = next_column(t);
  add_to_element(next_row(t), p, negated(ONE));
  add_to_element(column, h, ONE);
  scale_row(column, ordinary_reciprocal(value), column, t->height);
  t->books->determinant = product_times(t->books->determinant, value);
  if (++t->books->pending == t->delay) flush_tableau(t);
}

/* ---- Pivots with no delay, on rows that are short enough to stay in registers ---- */

enum { SHORT_VECTORS = VECTOR_REGISTERS / 4 };

INLINE bool is_short(const tableau *t) { return t->delay == 1 && t->width <= SHORT_VECTORS * (int64_t)SPAN; }

/* The number of each lane's element, in a vector that starts at `first`. */
INLINE vector places(int first) { return __builtin_convertvector(element_numbers() + first, vector); }

/* One pass, which reads each entry of the column as it comes to its row. Returns the pivot's growth. */
INLINE double pivot_short_rows(const tableau *t, int64_t h, int64_t p, int vectors) {
  const int64_t ld = t->ld;
  scalar *own = t->table + h * ld, *end = t->table + t->holes * ld;
  const scalar value = own[p], inverse = ordinary_reciprocal(value);
  vector row[SHORT_VECTORS], in_row = splat(0), in_column = splat(0);
  UNROLL for (int64_t v = 0; v < vectors; v++) {
    const vector entries = load(own + v * SPAN);
    const vector_mask at_pivot = equal(places((int)v * SPAN), splat((real)p));
    in_row = roughly_larger(in_row, magnitudes(entries));
    row[v] = scaled(inverse, entries - only(at_pivot, repeat(ONE)));
  }
  for (scalar *at = t->table; at < end; at += ld) {
    const scalar factor = at[p];
    in_column = roughly_larger(in_column, magnitudes(PARTS == 1 ? repeat(factor) : load_repeated(at + p)));
    UNROLL for (int64_t v = 0; v < vectors; v++)
        store(at + v * SPAN, minus_scaled(load(at + v * SPAN), factor, row[v]));
  }
  UNROLL for (int64_t v = 0; v < vectors; v++) store(own + v * SPAN, load(own + v * SPAN) - row[v]);
  const real column = PARTS == 1 ? in_column[0] : larger(in_column, across(in_column, 1))[0];
  return fdet_pivot_growth(size_of(value), column, largest(in_row)[0]);
}

/* The entry must be ordinary. */
INLINE double pivot_short(const tableau *t, int64_t h, int64_t p) {
  t->books->determinant = product_times(t->books->determinant, t->table[h * t->ld + p]);
  switch (t->width / SPAN) {
  case 1: return pivot_short_rows(t, h, p, 1);
  case 2: return pivot_short_rows(t, h, p, 2);
  case 3: return pivot_short_rows(t, h, p, 3);
#if VECTOR_REGISTERS > 16
  case 4: return pivot_short_rows(t, h, p, 4);
  case 5: return pivot_short_rows(t, h, p, 5);
  case 6: return pivot_short_rows(t, h, p, 6);
  case 7: return pivot_short_rows(t, h, p, 7);
#endif
  default: return pivot_short_rows(t, h, p, SHORT_VECTORS);
  }
}

/* Changes a fetched entry that is too small for a pivot. */
INLINE scalar raise_pivot(const tableau *t, int64_t h, int64_t p, scalar value, real least) {
  if (size_of(value) >= least) return value;
  const scalar raised = scalar_of(least, 0);
  t->table[h * t->ld + p] = sum_of(t->table[h * t->ld + p], sum_of(raised, negated(value)));
  next_row(t)[p] = next_column(t)[h] = raised;
  return raised;
}

/* The first of the largest elements of a line, among those that are *open*: 1 in both parts, where the others are 0.
 * One at least must be. */
INLINE int64_t largest_open(const scalar *line, const scalar *open, int64_t length) {
  vector most = splat(0);
  for (int64_t j = 0; j < length; j += SPAN) most = larger(sizes(load(line + j)) * load(open + j), most);
  most = largest(most);
  for (int64_t first = 0;; first += 64 / PARTS) {
    uint64_t found = 0;
    for (int64_t j = first; j < fdet_min(first + 64 / PARTS, length); j += SPAN) {
      const vector_mask less = greater(most, sizes(load(line + j)));
      found |= (uint64_t)bits_of(greater(load(open + j), splat(0)) & ~less) << (j - first) * PARTS;
    }
    if (found) return first + __builtin_ctzll(found) / PARTS;
  }
}

#define OPEN scalar_of(1, 1)

#endif
