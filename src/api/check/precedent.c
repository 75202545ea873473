#include "api/check/precedent.h"

/* Empty for an argument that was no operand, or that the checks have changed. */
static fdet_footprint footprint_of(const fdet_call *call, const void *argument, const fdet_batch *view) {
  for (int i = 0; argument && i < call->count; i++) {
    const fdet_operand *operand = &call->operands[i];
    if (operand->argument != argument) continue;
    if (!view || (!view->pointers && fdet_same_form(view, &operand->view))) return operand->footprint;
  }
  return (fdet_footprint){0};
}

void fdet_set_precedent(fdet_precedent *precedent, const fdet_call *call, const fdet_row_call *given, int64_t walkers) {
  if (!fdet_ok(call) || !call->context->on_cpu) return;
  if (precedent->walkers != walkers) *precedent = (fdet_precedent){.walkers = walkers, .lent = precedent->lent};
  if (given->mask) {
    precedent->mask_bits = given->mask->bits;
    precedent->of_mask = footprint_of(call, given->mask, NULL);
  }
  if (given->committed) {
    precedent->committed_bits = given->committed->bits;
    precedent->of_committed = footprint_of(call, given->committed, NULL);
  }
  if (!given->row) return;
  precedent->row = *given->row;
  precedent->of_row = footprint_of(call, given->row, NULL);
  precedent->values = given->values ? *given->values : (fdet_batch){0};
  precedent->of_values = footprint_of(call, given->values, given->values);
  if (given->out) precedent->out = *given->out;
  precedent->of_out = footprint_of(call, given->out, given->out);
}
