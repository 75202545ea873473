/* One public call, while its arguments are checked. The first failure sticks and later checks do nothing, so a function
 * lists its arguments, asks fdet_ready, calls the back end, and returns fdet_end. */
#ifndef FDET_API_CALL_H
#define FDET_API_CALL_H

#include <inttypes.h>

#include "api/runtime/context.h"
#include "api/runtime/error.h"
#include "views.h"

typedef enum fdet_access { FDET_READ, FDET_WRITE } fdet_access;

/* How far an operand extends from its first element, and how that must be aligned, in bytes. */
typedef struct fdet_footprint {
  int64_t below, above, alignment;
} fdet_footprint;

/* The first byte of an operand, and one past its last. */
typedef struct fdet_bytes {
  uintptr_t low, high;
} fdet_bytes;

/* What is wrong with an operand at `data`, or NULL. */
static inline const char *fdet_address_fault(const void *data, const fdet_footprint *footprint) {
  const uintptr_t address = (uintptr_t)data;
  if (!data) return "is NULL";
  if (address & (uintptr_t)(footprint->alignment - 1)) return "is not aligned for its type";
  if (address <= (uintptr_t)footprint->below || address > UINTPTR_MAX - (uintptr_t)footprint->above)
    return "has an extent that overflows the address space";
  return NULL;
}

static inline fdet_bytes fdet_bytes_at(const void *data, const fdet_footprint *footprint) {
  return (fdet_bytes){(uintptr_t)data - (uintptr_t)footprint->below, (uintptr_t)data + (uintptr_t)footprint->above};
}

static inline bool fdet_bytes_meet(fdet_bytes a, fdet_bytes b) { return a.low < b.high && b.low < a.high; }

/* Memory that the call reads or writes. */
typedef struct fdet_operand {
  const char *name;
  const void *argument; /* the caller's view, index or mask */
  fdet_access access;
  bool dense;                      /* it is every one of its bytes, and `view` is not set */
  fdet_footprint footprint;        /* empty without elements, and through pointers */
  fdet_bytes bytes;                /* empty without elements, and behind a GPU's array of pointers */
  const struct fdet_operand *twin; /* the output that may overwrite this input in place */
  fdet_batch view;
} fdet_operand;

enum { FDET_MAX_OPERANDS = 20 }; /* a view through pointers takes two: its matrices, and the array of pointers */

typedef struct fdet_call {
  const char *function;
  fdet_context *context;
  fdet_status status;
  int count;
  bool pageable; /* an operand of a GPU is in ordinary host memory */
  fdet_operand operands[FDET_MAX_OPERANDS];
} fdet_call;

/* What a view must be. A type of 0 and sizes of FDET_ANY leave the choice to the caller. */
enum { FDET_ANY = -1 };
typedef struct fdet_form {
  fdet_type type;
  int64_t count, rows, columns;
  bool vector; /* columns x 1 serves too, and is turned into 1 x columns */
} fdet_form;

/* Fails the call with this message, unless it has failed already. */
__attribute__((cold, format(printf, 3, 4))) void fdet_refuse(fdet_call *call, fdet_status status, const char *format,
                                                             ...);

static inline bool fdet_ok(const fdet_call *call) { return __builtin_expect(call->status == FDET_OK, 1); }

/* Whether the call is still good after refusing a null `pointer`. */
static inline bool fdet_check_given(fdet_call *call, const char *name, const void *pointer) {
  if (!pointer) fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` is NULL", name);
  return pointer && fdet_ok(call);
}

/* The operands are left unset: clearing them would cost as much as all the checks of a move. */
static inline void fdet_begin(fdet_call *call, const char *function) {
  call->function = function;
  call->context = NULL;
  call->status = FDET_OK;
  call->count = 0;
  call->pageable = false;
}

static inline bool fdet_begin_on(fdet_call *call, const char *function, fdet_context *context) {
  fdet_begin(call, function);
  call->context = context;
  return fdet_check_given(call, "context", context);
}

/* Pageable memory may be a local array or a compiler's temporary, which is gone once the call has returned. */
__attribute__((cold)) fdet_status fdet_wait_for_pageable(fdet_context *context);

static inline fdet_status fdet_end(const fdet_call *call) {
  const fdet_status status = call->pageable && fdet_ok(call) ? fdet_wait_for_pageable(call->context) : call->status;
  if (status != FDET_OK) fdet_publish_failure(call->function);
  return status;
}

static inline fdet_operand *fdet_add_operand(fdet_call *call, const char *name, fdet_access access) {
  fdet_operand *operand = &call->operands[call->count++];
  operand->name = name;
  operand->access = access;
  operand->dense = false;
  operand->argument = NULL;
  operand->footprint = (fdet_footprint){0};
  operand->bytes = (fdet_bytes){0};
  operand->twin = NULL;
  return operand;
}

static inline bool fdet_has_elements(const fdet_batch *view) { return view->count && view->rows && view->columns; }

/* ---- values.c ---- */

const char *fdet_type_name(fdet_type type); /* NULL for a number that is no type */
void fdet_check_type(fdet_call *call, const char *name, fdet_type type);
void fdet_check_size(fdet_call *call, const char *name, int64_t size, int64_t limit);
void fdet_check_flags(fdet_call *call, uint32_t flags, uint32_t allowed);
char fdet_check_operation(fdet_call *call, const char *name, char operation); /* returns it in upper case */
bool fdet_check_struct_size(fdet_call *call, const char *name, size_t size, size_t known);

/* Copies the caller's options, if any, over `options`, which is a struct of `known` bytes that starts with its size.
 * The first release's struct had `least` bytes. */
void fdet_read_options(fdet_call *call, const void *given, void *options, size_t least, size_t known);

/* ---- views.c: each adds an operand to the call ---- */

/* Returns the call's own copy of the view, or NULL if the call has failed. */
fdet_operand *fdet_check_view(fdet_call *call, const char *name, fdet_access access, const fdet_batch *view,
                              const fdet_form *form);

/* The same for `rows` (or FDET_ANY) vectors of `length` for each of `count` matrices. A single one may stand upright.
 */
static inline const fdet_batch *fdet_check_vectors(fdet_call *call, const char *name, fdet_access access,
                                                   const fdet_batch *view, fdet_type type, int64_t count, int64_t rows,
                                                   int64_t length) {
  const fdet_operand *operand =
      fdet_check_view(call, name, access, view, &(fdet_form){type, count, rows, length, rows == 1 || rows == FDET_ANY});
  return operand ? &operand->view : NULL;
}

/* `count` consecutive elements of `element` bytes, a power of two, in the context's memory. */
void fdet_check_array(fdet_call *call, const char *name, fdet_access access, const void *data, int64_t count,
                      int64_t element);

/* Bytes in any memory. */
void fdet_check_bytes(fdet_call *call, const char *name, fdet_access access, const void *data, size_t bytes);

/* These two pass over what is NULL. */
void fdet_check_mask(fdet_call *call, const char *name, fdet_access access, const fdet_mask *mask, int64_t count);
void fdet_check_determinants(fdet_call *call, fdet_access access, const fdet_determinants *determinants, fdet_type type,
                             int64_t count);

/* ---- indices.c ---- */

/* Whether an index without `data` stays below `limit`. */
static inline bool fdet_run_fits(const fdet_index *index, int64_t limit) {
  return index->first >= index->base && index->first - index->base <= limit - index->count;
}

/* `index` holds `count` (or FDET_ANY up to n) rows or columns of an n x n matrix for each of `walkers`. */
bool fdet_check_lines(fdet_call *call, const char *name, const fdet_index *index, int64_t count, int64_t walkers,
                      int64_t n);

/* Returns the list of walkers with a stride of 0. Its entries are checked against `walkers` if the host can read them.
 */
fdet_index fdet_check_walkers(fdet_call *call, const fdet_index *list, int64_t walkers);

/* Checks the entries of a list in host memory, which starts at entry `offset` of the caller's. */
void fdet_check_walker_entries(fdet_call *call, const fdet_index *list, int64_t offset, int64_t walkers);

/* ---- overlap.c ---- */

/* Lets `output` overwrite `input` if the two are the same view. Either may be NULL. */
void fdet_allow_in_place(const fdet_call *call, fdet_operand *input, fdet_operand *output);

/* The exact tests, for when the quick ones cannot tell. */
void fdet_check_elements_distinct(fdet_call *call, const fdet_operand *operand);
void fdet_check_disjoint(fdet_call *call, const fdet_operand *output, const fdet_operand *other);

/* Ends the checks: tells whether all have passed and no output overlaps another operand. */
static inline bool fdet_ready(fdet_call *call) {
  for (int i = 1; i < call->count; i++) {
    for (int j = 0; j < i; j++) {
      const fdet_operand *a = &call->operands[i];
      const fdet_operand *b = &call->operands[j];
      if (a->access == FDET_READ && b->access == FDET_READ) continue;
      const bool may_meet = fdet_bytes_meet(a->bytes, b->bytes) || (!a->bytes.high && !b->bytes.high);
      if (may_meet) fdet_check_disjoint(call, a->access == FDET_WRITE ? a : b, a->access == FDET_WRITE ? b : a);
    }
  }
  return fdet_ok(call);
}

#endif
