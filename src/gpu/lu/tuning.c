#include "gpu/lu/tuning.h"

#include "gpu/tuning.h"

enum {
  TILE_ROWS = 16,
  SMALL_BLOCK_STEPS = 80, /* up to so many steps take the small block */
  SMALL_BLOCK = 64,
  BLOCK = 128,

  /* In slabs a matrix is one group's work, which a few tall ones would wait for. */
  ALWAYS_IN_SLABS_ROWS = 512,
  PROCESSORS_PER_TALL_MATRIX = 3, /* taller ones need a batch that keeps about a third of the device busy */

  /* The vendor's library spreads one matrix over the device, where our panel is one group's work. These are orders in
   * real numbers, since a complex panel is half as wide. */
  VENDOR_FACTORS_ORDER = 1024,
  VENDOR_INVERTS_ORDER = 1536,
  VENDOR_ORDER_PER_MATRIX = 1024, /* the batch is at most the order over this, */
  VENDOR_ORDER_PER_LARGE = 512,   /* or this for factors past VENDOR_INVERTS_ORDER rows */
};

int64_t fdet_tuned_fewest_for_slabs(const fdet_limits *limits, int64_t rows) {
  return rows <= ALWAYS_IN_SLABS_ROWS ? 1 : limits->processors / PROCESSORS_PER_TALL_MATRIX + 2;
}

int64_t fdet_tuned_elimination_block(int64_t steps) {
  return fdet_even_piece(steps, steps <= SMALL_BLOCK_STEPS ? SMALL_BLOCK : BLOCK, TILE_ROWS);
}

bool fdet_tuned_vendor_factors(const fdet_batch *a, bool inverting) {
  const int64_t n = fdet_min(a->rows, a->columns), order = n * fdet_parts(a->type);
  const int64_t each = inverting || n <= VENDOR_INVERTS_ORDER ? VENDOR_ORDER_PER_MATRIX : VENDOR_ORDER_PER_LARGE;
  return order > (inverting ? VENDOR_INVERTS_ORDER : VENDOR_FACTORS_ORDER) && a->count <= order / each;
}
