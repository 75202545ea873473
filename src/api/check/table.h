/* The vectors of a table of ratios, which all matrices of a state may share. */
#ifndef FDET_API_TABLE_H
#define FDET_API_TABLE_H

#include "api/check/call.h"

/* As fdet_check_vectors, where a single matrix of vectors serves for all `count`. A back end meets that as `count`
 * matrices with a stride of 0. The view is not set if the call has failed. */
static inline fdet_batch fdet_check_table(fdet_call *call, const char *name, const fdet_batch *view, fdet_type type,
                                          int64_t count, int64_t rows, int64_t length) {
  const bool shared = view && view->count == 1 && count != 1;
  if (shared && view->pointers)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has a count of 1, so it must have `data`, not `pointers`", name);
  const fdet_batch *checked = fdet_check_vectors(call, name, FDET_READ, view, type, shared ? 1 : count, rows, length);
  fdet_batch table = {0};
  if (checked) table = *checked;
  table.count = count;
  if (shared) table.stride = 0;
  return table;
}

#endif
