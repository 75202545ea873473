#include "gpu/tuning.h"

enum {
  /* For each processor. What is asked for much earlier leaves the cache before its use. */
  LOOKAHEAD_BYTES = 48 << 10,

  /* Solves. With many sides the factors are read once, with few once a side. */
  SMALL_SOLVE_ORDER = 128,
  FEW_SIDES_IF_SMALL = 2,
  FEW_SIDES = 4,

  /* Where the vendor's library is faster. */
  VENDOR_SOLVES_ROWS = 1024,
  VENDOR_SOLVES_ONE_SIDE_ROWS = 2048,
  VENDOR_ADDS_BYTES = 1 << 20,        /* of a single matrix, */
  VENDOR_ADDS_BATCH_BYTES = 64 << 20, /* and of each in a batch, which takes a call a matrix */
};

int64_t fdet_even_piece(int64_t total, int64_t most, int64_t step) {
  const int64_t pieces = (total + most - 1) / most;
  return fdet_round_up((total + pieces - 1) / pieces, step);
}

/* Only for matrices that are nearly dense. */
fdet_lookahead fdet_tuned_lookahead(const fdet_limits *limits, const fdet_batch *view, int64_t end) {
  const int64_t scalar = fdet_scalar_bytes(view->type), entries = view->rows * view->columns;
  const int64_t extent = (view->rows - 1) * view->row_stride + (view->columns - 1) * view->column_stride + 1;
  if (entries == 0 || view->row_stride < 0 || view->column_stride < 0 || 2 * extent > 3 * entries)
    return (fdet_lookahead){0};
  const int64_t matrices = (int64_t)limits->processors * LOOKAHEAD_BYTES / (entries * scalar);
  return (fdet_lookahead){matrices > 0 ? end : 0, view->stride * scalar, (int32_t)matrices, (int32_t)(extent * scalar)};
}

bool fdet_tuned_few_sides(int64_t n, int64_t sides) {
  return sides <= (n <= SMALL_SOLVE_ORDER ? FEW_SIDES_IF_SMALL : FEW_SIDES);
}

bool fdet_tuned_vendor_solves(const fdet_batch *b) {
  if (b->count > 1 || b->rows < VENDOR_SOLVES_ROWS) return false;
  if (fdet_is_single(b->type)) return 2 * b->columns >= b->rows;
  return fdet_is_complex(b->type) && b->columns == 1 && b->rows >= VENDOR_SOLVES_ONE_SIDE_ROWS;
}

bool fdet_tuned_vendor_adds(const fdet_blas_sum *sum) {
  const int64_t bytes = (int64_t)sum->rows * sum->columns * fdet_scalar_bytes(sum->type);
  return bytes >= (sum->count == 1 ? VENDOR_ADDS_BYTES : VENDOR_ADDS_BATCH_BYTES);
}
