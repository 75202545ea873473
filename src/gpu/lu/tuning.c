#include "gpu/lu/tuning.h"

#include "gpu/lu/launches.h"
#include "gpu/tuning.h"

enum {
  TILE_ROWS = 16,
  SMALL_BLOCK_STEPS = 80, /* up to so many steps take the small block */
  SMALL_BLOCK = 64,
  BLOCK = FDET_UPDATE_DEPTH,
  LARGE_BLOCK = 192,        /* in double, where a shallower product waits for memory, */
  LARGE_BLOCK_STEPS = 1536, /* from so many steps on, */
  LARGE_BLOCK_PANEL = 4,    /* unless panels are narrower than this */

  STEPS_AS_COLUMNS = 1000,  /* a block's steps keep processors about as busy as a product with so many columns */
  PAIRED_PANELS_ROWS = 768, /* up to here, two panels share a processor */

  /* In slabs a matrix is one group's work, which a few tall ones would wait for. */
  ALWAYS_IN_SLABS_ROWS = 512,
  PROCESSORS_PER_TALL_MATRIX = 3, /* taller ones need a batch that keeps about a third of the device busy */

  /* The vendor's library spreads one column over the device, where ours is one group's work. It wins where a column no
   * longer fits the registers, and on a single complex128 matrix somewhat earlier. */
  SPILLED_ROWS = 6144,
  VENDOR_ORDER_PER_MATRIX = 512, /* the batch is at most the order, in real numbers, over this */
  LONE_COMPLEX_ROWS = 4096,
};

int64_t fdet_tuned_fewest_for_slabs(const fdet_limits *limits, int64_t rows) {
  return rows <= ALWAYS_IN_SLABS_ROWS ? 1 : limits->processors / PROCESSORS_PER_TALL_MATRIX + 2;
}

int64_t fdet_tuned_elimination_block(fdet_type type, int64_t rows, int64_t steps) {
  const bool large =
      !fdet_is_single(type) && steps >= LARGE_BLOCK_STEPS && fdet_panel_columns(type, rows) >= LARGE_BLOCK_PANEL;
  return fdet_even_piece(steps, large ? LARGE_BLOCK : steps <= SMALL_BLOCK_STEPS ? SMALL_BLOCK : BLOCK, TILE_ROWS);
}

/* So that both end together. A large batch fills the device with either. */
int64_t fdet_tuned_groups_aside(const fdet_limits *limits, const fdet_batch *matrices, int64_t columns) {
  const int64_t places = (int64_t)limits->processors * (matrices->rows <= PAIRED_PANELS_ROWS ? 2 : 1);
  if (2 * matrices->count > limits->processors) return 0;
  return fdet_max(places * STEPS_AS_COLUMNS / (STEPS_AS_COLUMNS + columns), 2 * matrices->count);
}

bool fdet_tuned_vendor_factors(const fdet_batch *a) {
  const int64_t n = fdet_min(a->rows, a->columns);
  if (n > SPILLED_ROWS) return a->count <= n * fdet_parts(a->type) / VENDOR_ORDER_PER_MATRIX;
  return n > LONE_COMPLEX_ROWS && a->type == FDET_COMPLEX128 && a->count == 1;
}
