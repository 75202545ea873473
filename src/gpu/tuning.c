#include "gpu/tuning.h"
#include "views.h"

/* The first row that reaches n applies. */
static const struct row {
  int64_t n, delay, elimination_block, sweep_block;
} table[] = {
    {48, 8, 64, 64},    {192, 16, 64, 64},    {256, 24, 64, 64},
    {448, 32, 128, 64}, {1024, 48, 128, 128}, {FDET_MAX_ORDER, 64, 128, 128},
};

static const struct row *row_for(int64_t n) {
  const struct row *row = table;
  while (n > row->n) row++;
  return row;
}

/* The size of as few pieces of at most `most` as cover `total`, made even, in multiples of `step`. */
static int64_t even_piece(int64_t total, int64_t most, int64_t step) {
  const int64_t pieces = (total + most - 1) / most;
  return fdet_round_up((total + pieces - 1) / pieces, step);
}

int64_t fdet_tuned_elimination_block(fdet_type type, int64_t steps) {
  (void)type;
  return even_piece(steps, row_for(steps)->elimination_block, 16);
}

int64_t fdet_tuned_sweep_block(fdet_type type, int64_t n) {
  return even_piece(n, fdet_min(row_for(n)->sweep_block, fdet_largest_sweep_block(type)), 16);
}

int64_t fdet_tuned_delay(const fdet_limits *limits, fdet_type type, int64_t n) {
  (void)limits, (void)type;
  return fdet_max(fdet_min(row_for(n)->delay, n), 1);
}

int32_t fdet_tuned_move_threads(const fdet_limits *limits, const fdet_walkers *walkers, int64_t groups) {
  /* As many as let all groups run at once, but no more than the longest window has 64 bytes for. */
  const int64_t at_once = (int64_t)1024 * limits->processors / groups;
  const int64_t useful = (int64_t)walkers->delay * walkers->leading * fdet_scalar_bytes(walkers->type) / 32;
  int32_t threads = (int32_t)fdet_max(limits->width, 32);
  while (2 * (int64_t)threads <= fdet_min(fdet_min(at_once, useful), fdet_min(limits->threads, 1024))) threads *= 2;
  return threads;
}

int32_t fdet_tuned_flush_threads(const fdet_limits *limits, const fdet_walkers *walkers, int32_t depth) {
  const int64_t bytes = fdet_fused_flush_bytes(walkers->type, walkers->n, depth);
  const bool fills_device = 2 * walkers->count >= limits->processors || walkers->n <= 256;
  if (depth > FDET_FUSED_DEPTH || bytes > limits->scratch_bytes || !fills_device) return 0;
  const int64_t strips = (walkers->n + 15) / 16, most_teams = 2 * bytes > limits->scratch_bytes ? 16 : 8;
  return (int32_t)fdet_round_up(32 * even_piece(strips, most_teams, 1), 64);
}

bool fdet_tuned_few_sides(int64_t n, int64_t sides) { return sides <= (n <= 128 ? 2 : 4); }

bool fdet_tuned_vendor_factors(const fdet_batch *a) { return fdet_min(a->rows, a->columns) > 2048 * a->count; }

bool fdet_tuned_vendor_solves(const fdet_batch *b) {
  (void)b;
  return false;
}

bool fdet_tuned_vendor_adds(const fdet_blas_sum *sum) {
  const int64_t bytes = (int64_t)sum->rows * sum->columns * fdet_scalar_bytes(sum->type);
  return bytes >= (sum->count == 1 ? 1 << 20 : 64 << 20);
}
