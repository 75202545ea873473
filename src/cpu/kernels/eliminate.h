/* Blocked elimination with partial pivoting, for the inverse, the determinant and the LU factors alike.
 *
 * It works on the transpose of what is stored, so that a pivot search and a multiplier run along a row, in vectors.
 * Step k finds the pivot in row k, swaps its column with column k, and divides the row by it: that is the multiplier.
 * Every other row then loses its entry in column k times the multiplier. Gauss-Jordan elimination does so for all rows
 * and columns, and leaves the inverse; LU only for the later ones.
 *
 * The steps of one band make a leaf (leaf.h), and a few leaves a panel. All other rows take a panel's steps at once
 * (apply.h). This file gives the order. */
#ifndef FDET_CPU_ELIMINATE_H
#define FDET_CPU_ELIMINATE_H

#include "cpu/kernels/apply.h"
#include "cpu/kernels/leaf.h"

INLINE int64_t end_of_panel(const elimination *e, int64_t first) { return fdet_min(first + e->panel_rows, e->steps); }

static void make_panel(const elimination *e, panel *p, int64_t first) {
  p->first = first;
  if (first == 0 && e->source) import_plain_rows(e, e->source, 0, e->panel_rows);
  for (int64_t row = first; row < end_of_panel(e, first); row += BAND) {
    const step_run earlier = run_of_steps(e, p, first, row);
    if (row > first) apply_steps(&earlier, (row_range){row, row + BAND, 0, 0});
    eliminate_leaf(e, p, row);
  }
}

/* Applies a panel to the rows from `top` to `end` - 1. Of those after its own, the ones before `resume` are left out.
 */
static void apply_panel(const elimination *e, const panel *p, int64_t top, int64_t end, int64_t resume) {
  const int64_t last = end_of_panel(e, p->first);
  const cpu_matrix *target = last == e->steps ? e->target : NULL;
  for (int64_t row = fdet_max(top, p->first); row < fdet_min(end, last); row += BAND) {
    step_run later = run_of_steps(e, p, row, last);
    later.target = target;
    restart_band(&later);
  }
  step_run all = run_of_steps(e, p, p->first, last);
  all.source = p->first == 0 ? e->source : NULL;
  all.target = target;
  apply_steps(&all, (row_range){top, end, p->first, resume});
}

/* Applying one panel, in parts for threads. Part 0 looks ahead: it brings the next panel's rows up to date and makes
 * that panel, while the others take `part_rows` rows each, from `top` on. */
typedef struct panel_round {
  const elimination *e;
  const panel *current;
  panel *next;
  int64_t top, part_rows;
} panel_round;

static void run_round_part(const void *argument, int64_t part) {
  const panel_round *round = argument;
  const elimination *e = round->e;
  const int64_t last = end_of_panel(e, round->current->first), resume = whole_bands(end_of_panel(e, last));
  if (part > 0) {
    const int64_t top = round->top + (part - 1) * round->part_rows;
    apply_panel(e, round->current, top, fdet_min(top + round->part_rows, e->rows), resume);
  } else if (last < e->steps) {
    apply_panel(e, round->current, last, resume, last);
    make_panel(e, round->next, last);
  }
}

/* A band sees the same operations whoever does them, and when, so the bits do not depend on the threads. */
static void eliminate(elimination *e, int32_t threads) {
  for (int64_t first = 0, turn = 0; first < e->steps; first += e->panel_rows) {
    const int64_t after = whole_bands(end_of_panel(e, first)), top = e->goal == FOR_INVERSE ? 0 : after;
    if (threads == 1 || first == 0) make_panel(e, &e->panels[0], first);
    if (threads == 1) {
      apply_panel(e, &e->panels[0], top, e->rows, after);
      continue;
    }
    const int64_t rows = e->rows - top;
    const int64_t part_rows = fdet_round_up(rows / ((int64_t)threads * PARTS_PER_THREAD) + 1, STEP_ROWS);
    const panel_round round = {e, &e->panels[turn], &e->panels[turn ^ 1], top, part_rows};
    fdet_cpu_divide(threads, 1 + (rows + part_rows - 1) / part_rows, run_round_part, &round);
    turn ^= 1;
  }
}

#endif
