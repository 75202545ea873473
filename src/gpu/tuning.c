#include "gpu/tuning.h"

enum {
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
