/* Fetching memory that is needed soon. An address may lie past any array. */
#ifndef FDET_CPU_FETCH_H
#define FDET_CPU_FETCH_H

#include "cpu/simd/scalar.h"
#include "cpu/tuning.h"

/* Into the first-level cache: a line that stops at the second has to be waited for once more. */
INLINE void fetch_line(uintptr_t address) {
  __builtin_prefetch((const void *)address, 0, 3); // NOLINT(performance-no-int-to-ptr)
}

/* A core has room for few requests, and drops those that come in a burst. So rows are queued, and a kernel that passes
 * along a row of its own fetches one of them at the same pace. */
enum { QUEUED_ROWS = 128 };

typedef struct fetch_queue {
  uint32_t taken, added;
  const void *rows[QUEUED_ROWS];
} fetch_queue;

INLINE void queue_row(fetch_queue *queue, const void *row) { queue->rows[queue->added++ % QUEUED_ROWS] = row; }

/* Forgets all but the latest rows, for which it is not too late. */
INLINE void trim_queue(fetch_queue *queue, uint32_t rows) {
  queue->taken = queue->added - queue->taken > rows ? queue->added - rows : queue->taken;
}

/* The queue may be NULL. If it has no row, one that is in the cache stands in. */
INLINE uintptr_t row_to_fetch(fetch_queue *queue, const void *cached) {
  if (!queue) return (uintptr_t)cached;
  const bool any = queue->taken != queue->added;
  const void *row = queue->rows[queue->taken % QUEUED_ROWS];
  queue->taken += any;
  return (uintptr_t)(any ? row : cached);
}

INLINE void fetch_element(uintptr_t row, int64_t j) { fetch_line(row + (uintptr_t)(j * SCALAR_BYTES)); }

/* Matrices that move in step meet the same rows. So a kernel can fetch for the next one, whose rows lie `apart` bytes
 * from its own. */
INLINE void fetch_counterpart(const scalar *element, uintptr_t apart) { fetch_line((uintptr_t)element + apart); }

/* Long stretches of memory are stacked instead, and each tile of a product takes a piece from the top. */
enum { MOST_STRETCHES = 6 };

typedef struct fetch_stack {
  int count;
  struct {
    uintptr_t at, end;
  } stretches[MOST_STRETCHES];
} fetch_stack;

INLINE void stack_stretch(fetch_stack *stack, const void *start, int64_t bytes) {
  if (bytes <= 0) return;
  stack->stretches[stack->count].at = (uintptr_t)start;
  stack->stretches[stack->count++].end = (uintptr_t)start + (uintptr_t)bytes;
}

INLINE int64_t stacked_bytes(const fetch_stack *stack) {
  uintptr_t bytes = 0;
  for (int i = 0; i < stack->count; i++) bytes += stack->stretches[i].end - stack->stretches[i].at;
  return (int64_t)bytes;
}

/* Where a piece of this size starts. The stack must not be empty. */
INLINE uintptr_t take_piece(fetch_stack *stack, uintptr_t bytes) {
  const uintptr_t at = stack->stretches[stack->count - 1].at, end = stack->stretches[stack->count - 1].end;
  stack->stretches[stack->count - 1].at = at + bytes;
  if (at + bytes < end) return at;
  stack->count--;
  return end - bytes;
}

#endif
