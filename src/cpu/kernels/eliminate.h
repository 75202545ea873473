/* Blocked elimination with partial pivoting, for the inverse, the determinant and the LU factors alike.
 *
 * It works on the transpose of what is stored, so that a pivot search and a multiplier run along a row, in vectors.
 * Step k finds the pivot in row k, swaps its column with column k, and divides the row by it: that is the multiplier.
 * Every other row then loses its entry in column k times the multiplier. Gauss-Jordan elimination does so for all rows
 * and columns, and leaves the inverse; LU only for the later ones.
 *
 * A panel of steps is applied to other rows at once. The entries that they would have met one step at a time are found
 * by substitution, never by an inverted block, and one product does the rest. Panels are halved down to four rows. */
#ifndef FDET_CPU_ELIMINATE_H
#define FDET_CPU_ELIMINATE_H

#include "cpu/kernels/product.h"

enum { LEAF_ROWS = 4 };

typedef enum elimination_goal { FOR_INVERSE, FOR_DETERMINANT, FOR_FACTORS } elimination_goal;

/* The steps of one panel, kept for the rows outside it. */
typedef struct panel {
  int64_t first;
  scalar *multipliers; /* a row for each step, with zeros in the columns of the panel's later steps */
  scalar *triangle;    /* (k, j): what multiplier j had in the column of step k */
  scalar *strips;      /* room to pack the multipliers; NULL if they are used as they are */
} panel;

typedef struct elimination {
  elimination_goal goal;
  int64_t rows, columns, steps; /* rows are padded with zeros to whole leaves */
  int64_t width, ld, panel_rows;
  scalar *matrix, *idle_row;
  scalar *pivots;
  int32_t *swaps; /* the column that each step swapped with its own */
  int32_t *order;
  panel panels[2]; /* one is applied while the next is made */
} elimination;

INLINE void lay_out_elimination(elimination *e, arena *memory, int64_t rows, int64_t columns) {
  e->rows = fdet_round_up(rows, LEAF_ROWS);
  e->columns = columns;
  e->steps = fdet_min(rows, columns);
  e->width = whole_vectors(columns);
  e->ld = spread_stride(e->width);
  e->panel_rows = cpu_blocking_for(e->steps)->panel;
  e->matrix = take_scalars(memory, e->rows * e->ld);
  e->idle_row = take_scalars(memory, e->width);
  e->pivots = take_scalars(memory, e->steps);
  e->swaps = take_indices(memory, e->steps);
  e->order = take_indices(memory, e->steps);
  for (int i = 0; i < 2; i++) {
    panel *p = &e->panels[i];
    p->multipliers = take_scalars(memory, e->panel_rows * e->ld);
    p->triangle = take_scalars(memory, e->panel_rows * e->panel_rows);
    p->strips = e->steps >= ORDER_TO_PACK ? take_scalars(memory, e->panel_rows * whole_strips(e->width)) : NULL;
  }
}

static int64_t elimination_scratch(int64_t rows, int64_t columns) {
  arena counter = {0};
  elimination e;
  lay_out_elimination(&e, &counter, rows, columns);
  return counter.used;
}

/* The first entry of largest size from column k on, passing over NaN. Where it lies is random, so the search for it
 * gathers 64 comparisons to a branch. */
INLINE int64_t find_pivot(const scalar *row, int64_t k, int64_t width, int64_t columns) {
  int64_t start = vector_start(k);
  const vector head = choose(before_element(k), splat(-1), sizes(load(row + start)));
  vector best = larger(head, splat(0));
  for (int64_t j = start + SPAN; j < width; j += SPAN) best = larger(sizes(load(row + j)), best);
  best = largest(best);
  uint64_t hits = equal_lanes(head, best);
  for (int64_t j = start + SPAN; j < width; j += SPAN) {
    if ((j - start) * PARTS == 64) {
      if (hits) break;
      start = j;
    }
    hits |= equal_lanes(sizes(load(row + j)), best) << (j - start) * PARTS;
  }
  const int64_t found = hits ? start + __builtin_ctzll(hits) / PARTS : k;
  return found < columns ? found : k;
}

/* Swaps columns k and `swap` in the panel's earlier multipliers, and moves column k of them to the triangle. */
INLINE void extend_triangle(const elimination *e, const panel *p, int64_t k, int64_t swap) {
  const int64_t earlier = k - p->first, ld = e->ld;
  scalar *multiplier = p->multipliers, *triangle = p->triangle + earlier * e->panel_rows;
  for (int64_t j = 0; j < earlier; j++, multiplier += ld) {
    triangle[j] = multiplier[swap];
    multiplier[swap] = multiplier[k];
    multiplier[k] = ZERO;
  }
}

/* Step k, on the rows of its own leaf. In LU the leaf's earlier rows are finished, and an idle row stands in. */
INLINE void eliminate_step(const elimination *e, const panel *p, int64_t k, bool inverting) {
  const int64_t width = e->width, home = vector_start(k), start = inverting ? 0 : home;
  scalar *row = e->matrix + k * e->ld, *multiplier = p->multipliers + (k - p->first) * e->ld;
  const int64_t swap = find_pivot(row, k, width, e->columns);
  const scalar pivot = row[swap];
  e->pivots[k] = pivot;
  e->swaps[k] = (int32_t)swap;

  put(row, swap, row[k]);
  const vector finished = choose(at_element(k), repeat(pivot), load(row + home));
  const vector_mask done = at_element(k) | before_element(k);
  store(row + home, inverting ? choose(at_element(k), repeat(scalar_of(-1, 0)), finished) : only(~done, finished));
  const scalar scale = division_factor(row + start, width - start, pivot);

  scalar *others[LEAF_ROWS - 1], entries[LEAF_ROWS - 1];
  UNROLL for (int i = 0; i < LEAF_ROWS - 1; i++) {
    const int64_t other = (k & -LEAF_ROWS) + ((k + 1 + i) & (LEAF_ROWS - 1));
    others[i] = inverting || other > k ? e->matrix + other * e->ld : e->idle_row;
    entries[i] = others[i][swap];
    put(others[i], swap, others[i][k]);
    put(others[i], k, inverting ? ZERO : entries[i]);
  }
  for (int64_t j = start; j < width; j += SPAN) {
    const vector quotient = scaled(scale, load(row + j));
    UNROLL for (int i = 0; i < LEAF_ROWS - 1; i++)
        store(others[i] + j, minus_scaled(load(others[i] + j), entries[i], quotient));
    store(multiplier + j, quotient);
    store(row + j, inverting ? -quotient : quotient);
  }
  if (!inverting) store(row + home, choose(done, finished, load(row + home)));
  extend_triangle(e, p, k, swap);
}

OUTLINE void eliminate_leaf(const elimination *e, const panel *p, int64_t first, int64_t last) {
  if (e->goal == FOR_INVERSE) {
    for (int64_t k = first; k < last; k++) eliminate_step(e, p, k, true);
  } else {
    for (int64_t k = first; k < last; k++) eliminate_step(e, p, k, false);
  }
}

/* Some consecutive steps of a panel, ready to be applied. */
typedef struct step_range {
  int64_t first, last;
  int64_t start; /* the first column that they change */
  left_factor triangle;
  right_factor multipliers;
} step_range;

INLINE step_range range_of_steps(const elimination *e, const panel *p, int64_t first, int64_t last) {
  const int64_t offset = first - p->first, start = e->goal == FOR_INVERSE ? 0 : vector_start(last);
  return (step_range){first,
                      last,
                      start,
                      {p->triangle + offset * (e->panel_rows + 1), e->panel_rows, 1},
                      plain_rows(p->multipliers + offset * e->ld + start, e->ld)};
}

/* Makes the steps' swaps in `count` rows, and moves each step's column into a row of `entries`. */
INLINE void take_entries(const elimination *e, const step_range *steps, scalar *rows, int64_t count, scalar *entries) {
  const int64_t ld = e->ld;
  for (int64_t k = steps->first; k < steps->last; k++, entries += CHUNK_ROWS) {
    scalar *own = rows + k, *swapped = rows + e->swaps[k];
    if (LEAF_ROWS % SPAN) store(entries + vector_start(count - 1), splat(0));
    for (int64_t i = 0; i < count; i += LEAF_ROWS, own += LEAF_ROWS * ld, swapped += LEAF_ROWS * ld) {
      UNROLL for (int r = 0; r < LEAF_ROWS; r++) {
        entries[i + r] = swapped[r * ld];
        swapped[r * ld] = own[r * ld];
        own[r * ld] = ZERO;
      }
    }
  }
}

OUTLINE void apply_steps(const elimination *e, const step_range *steps, int64_t first_row, int64_t last_row) {
  _Alignas(CACHE_LINE) scalar entries[PANEL_MAX_ROWS * CHUNK_ROWS];
  const int64_t depth = steps->last - steps->first, ld = e->ld;
  for (int64_t first = first_row; first < last_row; first += CHUNK_ROWS) {
    const int64_t count = fdet_min(CHUNK_ROWS, last_row - first);
    scalar *rows = e->matrix + first * ld;
    take_entries(e, steps, rows, count, entries);
    substitute(steps->triangle, true, entries, CHUNK_ROWS, depth, whole_vectors(count));
    multiply(&(product){rows + steps->start,
                        ld,
                        count,
                        e->width - steps->start,
                        depth,
                        {entries, 1, CHUNK_ROWS},
                        steps->multipliers,
                        false});
    if (e->goal != FOR_FACTORS) continue;
    for (int64_t i = 0; i < count; i++)
      for (int64_t k = 0; k < depth; k++) rows[i * ld + steps->first + k] = entries[k * CHUNK_ROWS + i];
  }
}

/* Steps `first` to `last` - 1, on their own rows. */
static void eliminate_rows(const elimination *e, const panel *p, int64_t first, // NOLINT(misc-no-recursion)
                           int64_t last) {
  if (last - first <= LEAF_ROWS) {
    eliminate_leaf(e, p, first, last);
    return;
  }
  const int64_t middle = first + fdet_round_up((last - first) / 2, LEAF_ROWS);
  eliminate_rows(e, p, first, middle);
  const step_range early = range_of_steps(e, p, first, middle);
  apply_steps(e, &early, middle, fdet_round_up(last, LEAF_ROWS));
  eliminate_rows(e, p, middle, last);
  if (e->goal != FOR_INVERSE) return;
  const step_range late = range_of_steps(e, p, middle, last);
  apply_steps(e, &late, first, middle);
}

static step_range make_panel(const elimination *e, panel *p, int64_t first) {
  const int64_t last = fdet_min(first + e->panel_rows, e->steps);
  p->first = first;
  eliminate_rows(e, p, first, last);
  step_range steps = range_of_steps(e, p, first, last);
  if (p->strips)
    steps.multipliers = pack_strips(p->strips, steps.multipliers.data, e->ld, last - first, e->width - steps.start);
  return steps;
}

/* Applying one panel, in parts for threads. Part 0 looks ahead: it brings the next panel's rows up to date and makes
 * that panel, while the others take a chunk of rows each. */
typedef struct panel_round {
  const elimination *e;
  step_range steps, *next_steps;
  panel *next;
  int64_t later, later_chunks; /* the rows after the next panel */
} panel_round;

static void run_round_part(const void *argument, int64_t part) {
  const panel_round *round = argument;
  const elimination *e = round->e;
  const step_range *steps = &round->steps;
  if (part > round->later_chunks) {
    const int64_t first = (part - 1 - round->later_chunks) * CHUNK_ROWS;
    apply_steps(e, steps, first, fdet_min(first + CHUNK_ROWS, steps->first));
  } else if (part > 0) {
    const int64_t first = round->later + (part - 1) * CHUNK_ROWS;
    apply_steps(e, steps, first, fdet_min(first + CHUNK_ROWS, e->rows));
  } else if (steps->last < e->steps) {
    apply_steps(e, steps, steps->last, round->later);
    *round->next_steps = make_panel(e, round->next, steps->last);
  }
}

static void eliminate(elimination *e, int32_t threads) {
  if (e->goal != FOR_INVERSE) fill_row(e->idle_row, e->width, ZERO);
  step_range next = make_panel(e, &e->panels[0], 0);
  for (int64_t first = 0, turn = 1; first < e->steps; first += e->panel_rows, turn ^= 1) {
    const int64_t later = fdet_round_up(fdet_min(next.last + e->panel_rows, e->steps), LEAF_ROWS);
    const panel_round round = {e, next, &next, &e->panels[turn], later, count_chunks(e->rows - later)};
    const int64_t earlier_chunks = e->goal == FOR_INVERSE ? count_chunks(first) : 0;
    fdet_cpu_divide(threads, 1 + round.later_chunks + earlier_chunks, run_round_part, &round);
  }
}

#endif
