/* At small n on a CPU, the checks of a move cost as much as its arithmetic. So a state remembers, as a *precedent*, the
 * arguments that last passed them. A call that differs only in its addresses and its row repeats just the checks that
 * depend on those, with the same functions. In any doubt it takes the long way, which alone refuses. */
#ifndef FDET_API_PRECEDENT_H
#define FDET_API_PRECEDENT_H

#include "api/check/call.h"

/* The arguments of a call at one row of each walker. Each may be NULL. `out` and `committed` are written. */
typedef struct fdet_row_call {
  const fdet_index *row;
  const fdet_batch *values, *out;
  const fdet_mask *mask, *committed;
} fdet_row_call;

/* An argument that has not passed yet has an empty footprint. */
typedef struct fdet_precedent {
  int64_t walkers;
  fdet_index row;
  fdet_batch values, out;
  int32_t mask_bits, committed_bits;
  fdet_footprint of_row, of_values, of_out, of_mask, of_committed;
  fdet_bytes lent; /* the caller's inverses, which no output may meet */
} fdet_precedent;

/* Notes the arguments, as the caller gave them, of a call that has passed its checks on a state of so many walkers. */
void fdet_set_precedent(fdet_precedent *precedent, const fdet_call *call, const fdet_row_call *given, int64_t walkers);

static inline bool fdet_same_form(const fdet_batch *a, const fdet_batch *b) {
  return a->pointers == b->pointers && a->type == b->type && a->count == b->count && a->rows == b->rows &&
         a->columns == b->columns && a->stride == b->stride && a->row_stride == b->row_stride &&
         a->column_stride == b->column_stride;
}

/* Whether an operand with a known footprint may lie at `data`, clear of the output. */
static inline bool fdet_may_lie_at(const void *data, const fdet_footprint *footprint, fdet_bytes output) {
  return footprint->above && !fdet_address_fault(data, footprint) &&
         !fdet_bytes_meet(fdet_bytes_at(data, footprint), output);
}

static inline bool fdet_row_follows(const fdet_precedent *known, const fdet_index *row, int64_t n, fdet_bytes output) {
  const fdet_index *former = &known->row;
  if (!former->count || row->count != former->count || row->base != former->base) return false;
  if (!row->data) return fdet_run_fits(row, n);
  return row->bits == former->bits && row->stride == former->stride &&
         fdet_may_lie_at(row->data, &known->of_row, output);
}

/* A call with no row has only masks. One with a row and no values asks for that row of the inverse. */
__attribute__((always_inline)) static inline bool
fdet_follows_precedent(const fdet_precedent *known, const fdet_row_call *given, const fdet_state_setup *setup) {
  fdet_bytes output = known->lent;
  if (known->walkers != setup->walkers || !known->walkers || (given->out && given->committed)) return false;
  if (given->out) {
    if (!fdet_same_form(given->out, &known->out) || !fdet_may_lie_at(given->out->data, &known->of_out, output))
      return false;
    output = fdet_bytes_at(given->out->data, &known->of_out);
  }
  if (given->committed) {
    if (given->committed->bits != known->committed_bits ||
        !fdet_may_lie_at(given->committed->data, &known->of_committed, output))
      return false;
    output = fdet_bytes_at(given->committed->data, &known->of_committed);
  }
  if (given->mask &&
      (given->mask->bits != known->mask_bits || !fdet_may_lie_at(given->mask->data, &known->of_mask, output)))
    return false;
  if (!given->row) return true;
  if (!fdet_row_follows(known, given->row, setup->n, output)) return false;
  if (!given->values) return !known->values.type;
  return fdet_same_form(given->values, &known->values) &&
         fdet_may_lie_at(given->values->data, &known->of_values, output);
}

#endif
