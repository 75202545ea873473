/* Making and checking the descriptors of occupations and of moves. */
#include <stdlib.h>

#include "api/lattice/lattice.h"

fdet_occupations fdet_occupation_list(const void *data, int32_t bits, int64_t count, int64_t modes) {
  return (fdet_occupations){
      .data = (void *)data, .bits = bits, .count = count, .modes = modes, .stride = modes, .mode_stride = 1};
}

fdet_moves fdet_move_list(const void *data, int32_t bits, int64_t count, int64_t pairs) {
  return (fdet_moves){.data = data,
                      .bits = bits,
                      .count = count,
                      .pairs = pairs,
                      .stride = (int64_t)(2 * (uint64_t)pairs), /* wraps only for sizes past the limit */
                      .pair_stride = 2,
                      .end_stride = 1};
}

/* ---- Occupations, whose elements may be too narrow for a view ---- */

static void check_element(fdet_call *call, const char *name, const fdet_occupations *view) {
  if (view->encoding != FDET_INTEGER && view->encoding != FDET_REAL && view->encoding != FDET_LOGICAL)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s`: %d is an unknown encoding", name, (int)view->encoding);
  const bool narrow = view->encoding != FDET_REAL && (view->bits == 8 || view->bits == 16);
  if (!narrow && view->bits != 32 && view->bits != 64)
    fdet_refuse(call, FDET_ERROR_ARGUMENT,
                "`%s` has %" PRId32 " bits; an occupation has 32 or 64 or, unless it is real, 8 or 16", name,
                view->bits);
}

/* From the first entry of a direction to its last, in elements. */
static int64_t reach_of(fdet_call *call, const char *name, const char *field, int64_t size, int64_t stride) {
  const int64_t most = FDET_MAX_BYTES / 16;
  int64_t reach = 0;
  if (!__builtin_mul_overflow(stride, size - 1, &reach) && reach <= most && reach >= -most) return reach;
  fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has a %s of %" PRId64 ", with which its extent overflows", name, field,
              stride);
  return 0;
}

/* Two elements coincide if the least multiples of the strides that are equal fit in the view. */
static bool overlaps_itself(const fdet_occupations *view) {
  const int64_t stride = llabs(view->stride), mode_stride = llabs(view->mode_stride);
  if (!stride || !mode_stride) return (!stride && view->count > 1) || (!mode_stride && view->modes > 1);
  int64_t divisor = stride;
  for (int64_t rest = mode_stride; rest;) {
    const int64_t next = divisor % rest;
    divisor = rest;
    rest = next;
  }
  return mode_stride / divisor < view->count && stride / divisor < view->modes;
}

fdet_occupations fdet_check_occupations(fdet_call *call, const char *name, fdet_access access,
                                        const fdet_occupations *view, int64_t count, int64_t modes) {
  if (!fdet_check_given(call, name, view)) return (fdet_occupations){0};
  check_element(call, name, view);
  if (view->modes != modes)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has the wrong shape: it has %" PRId64 " modes, and must have %" PRId64,
                name, view->modes, modes);
  if (count != FDET_ANY && view->count != count)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has the wrong shape: its count is %" PRId64 ", and must be %" PRId64,
                name, view->count, count);
  fdet_check_size(call, "occupied.count", view->count, FDET_MAX_COUNT);
  fdet_occupations checked = *view;
  if (checked.count <= 1 || !modes) checked.stride = 0;
  if (!checked.count || modes <= 1) checked.mode_stride = 0;
  if (!fdet_ok(call) || !checked.count || !modes) return checked;

  const int64_t down = reach_of(call, name, "stride", checked.count, checked.stride);
  const int64_t along = reach_of(call, name, "mode_stride", modes, checked.mode_stride);
  if (fdet_ok(call) && access == FDET_WRITE && overlaps_itself(&checked))
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` is an output whose strides make its elements overlap", name);
  const int64_t element = checked.bits / 8, below = (fdet_max(-down, 0) + fdet_max(-along, 0)) * element;
  const char *fault = fdet_address_fault(checked.data, &(fdet_footprint){below, element, element});
  if (fault)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` %s (its data is at 0x%" PRIxPTR ")", name, fault,
                (uintptr_t)checked.data);
  if (fdet_ok(call))
    fdet_check_array(call, name, access, (char *)checked.data - below, llabs(down) + llabs(along) + 1, element);
  return checked;
}

/* ---- Moves, which are checked as a view of real numbers of their width ---- */

fdet_moves fdet_check_moves(fdet_call *call, const fdet_moves *moves, int64_t count) {
  if (!fdet_check_given(call, "moves", moves)) return (fdet_moves){0};
  if (moves->bits != 32 && moves->bits != 64)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`moves` has %" PRId32 " bits; a mode has 32 or 64", moves->bits);
  if (moves->base != 0 && moves->base != 1)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`moves` has base %" PRId32 "; it must be 0 or 1", moves->base);
  fdet_check_size(call, "moves.pairs", moves->pairs, FDET_MAX_PAIRS);
  const fdet_batch view = {.data = (void *)moves->data,
                           .type = moves->bits == 32 ? FDET_FLOAT32 : FDET_FLOAT64,
                           .count = moves->count,
                           .rows = moves->pairs,
                           .columns = 2,
                           .stride = moves->stride,
                           .row_stride = moves->pair_stride,
                           .column_stride = moves->end_stride};
  const fdet_operand *operand =
      fdet_check_view(call, "moves", FDET_READ, &view, &(fdet_form){view.type, count, FDET_ANY, 2, false});
  if (!operand) return (fdet_moves){0};
  fdet_moves checked = *moves;
  checked.data = operand->view.data;
  checked.stride = operand->view.stride;
  checked.pair_stride = operand->view.row_stride;
  checked.end_stride = operand->view.column_stride;
  return checked;
}
