#include "gpu/slater/tuning.h"

#include "gpu/tuning.h"

/* The first row that reaches n applies. */
static const struct row {
  int32_t n, delay, in_band, early, alone, sweep_block;
} table[] = {
    {48, 16, 0, 0, 8, 64},
    {80, 32, 16, 8, 8, 64},
    {160, 32, 16, 8, 16, 128},
    {320, 64, 16, 0, 16, 128},
    {512, 96, 16, 0, 24, 128},
    {1024, 128, 16, 0, 48, 128},
    {FDET_MAX_ORDER, 128, 16, 0, 64, 128},
};

enum {
  /* What the kernels are made of. */
  TEAM_THREADS = 32,
  TILE_ROWS = 16,
  PACKET_BYTES = 16, /* a thread's widest read */

  /* Moves. The parts of a matrix meet through device memory, which pays only if each has much to read. */
  LONGEST_UNSHARED_DEPTH = 18,  /* one group has a quicker way with such a window */
  LEAST_SHARED_PACKETS = 10000, /* in a row, times the depth */
  LEAST_PART_PACKETS = 64,      /* of a row */

  /* Sweeps and flushes. */
  BLOCKS_PER_BAND = 2,           /* a deeper product is faster, but the blocks of a band correct one another */
  PAIRED_FLUSH_THREADS = 256,    /* in each of two groups that share a processor */
  LONE_FLUSH_ENTRIES = 32 << 10, /* with more, and few matrices, the other flushes spread over idle processors */

  /* The guard. */
  UNTRUSTED_INTERVAL = 32,  /* a matrix that is audited this often is too badly conditioned to wait for a flush */
  SINGLE_SLACK = 64,        /* in single precision, moves that are not calm are too common to hold up a launch each */
  SINGLE_SWEEP_CAUTION = 2, /* for the cancellation that a sweep does not see */
  EVERY_MOVE_CAUTION = 1000000, /* so tight that no move is calm */
  GUARD_THREADS_PER_ROW = 2,
  OFTEN_INVERTED_ORDER =
      48, /* beyond it, a lone inversion in single precision costs more than the launches of a list */
};

static const struct row *row_for(int64_t n) {
  const struct row *row = table;
  while (n > row->n) row++;
  return row;
}

/* The threads of a group are a multiple of this. */
static int64_t thread_step(const fdet_limits *limits) { return fdet_max(limits->width, TEAM_THREADS); }

/* ---- Moves ------------------------------------------------------------------------------------------------------ */

int64_t fdet_tuned_sweep_block(fdet_type type, int64_t n) {
  const int64_t most = fdet_min(row_for(n)->sweep_block, fdet_largest_sweep_block(type));
  if (type != FDET_COMPLEX128 || n <= 2 * most) return fdet_even_piece(n, most, TILE_ROWS);
  /* In complex128, blocks of 48 or 80 rows are slower than those of 64, unless two will do. */
  const int64_t step = (int64_t)2 * TILE_ROWS;
  return fdet_even_piece(n, most - most % step, step);
}

int64_t fdet_tuned_sweep_band(int64_t block) { return BLOCKS_PER_BAND * block; }

int64_t fdet_tuned_delay(int64_t n) { return fdet_max(fdet_min(row_for(n)->delay, n), 1); }

int64_t fdet_tuned_lone_delay(int64_t n) { return fdet_max(fdet_min(row_for(n)->alone, n), 1); }

fdet_window_lengths fdet_tuned_windows(int64_t n, int32_t delay) {
  const struct row *row = row_for(n);
  /* The default delay is the band's, and too long for a window alone. Any other is taken at its word. */
  const int32_t alone = delay == row->delay ? row->alone : delay;
  if (delay >= 2 * row->in_band) return (fdet_window_lengths){row->in_band, row->early, alone};
  return (fdet_window_lengths){delay >= 2 * row->early ? row->early : 0, 0, alone};
}

static int64_t packets_in_row(const fdet_walkers *walkers) {
  return fdet_max(walkers->leading * fdet_scalar_bytes(walkers->type) / PACKET_BYTES, 1);
}

int32_t fdet_tuned_part_bits(const fdet_limits *limits, const fdet_moving *moving) {
  const fdet_walkers *walkers = &moving->walkers;
  const int64_t packets = packets_in_row(walkers);
  if (moving->depth <= LONGEST_UNSHARED_DEPTH || packets * moving->depth < LEAST_SHARED_PACKETS) return 0;
  const int64_t most = fdet_min(limits->processors / walkers->count, packets / LEAST_PART_PACKETS);
  int32_t bits = 0;
  while (2 << bits <= most) bits++;
  return bits;
}

/* One to each packet of a row, or as many as let all groups run at once. */
int32_t fdet_tuned_move_threads(const fdet_limits *limits, const fdet_walkers *walkers, int64_t windows,
                                int32_t parts) {
  const int64_t step = thread_step(limits), most = fdet_min(limits->threads, FDET_MOVE_THREADS);
  const int64_t share = (int64_t)FDET_PROCESSOR_THREADS * limits->processors / (windows * parts);
  const int64_t packets = (packets_in_row(walkers) + parts - 1) / parts;
  return (int32_t)fdet_even_piece(packets, fdet_min(fdet_max(share / step, 1) * step, most), step);
}

int32_t fdet_tuned_flush_threads(const fdet_limits *limits, const fdet_flushing *flushing) {
  const fdet_windows *windows = &flushing->windows;
  const int64_t rows = fdet_max(fdet_rows_reached(flushing), 1), splits = fdet_fused_flush_splits(flushing);
  const int64_t most_teams = fdet_min(FDET_FUSED_TEAMS, limits->threads / TEAM_THREADS);
  const bool leaves_idle = 2 * windows->count <= limits->processors && rows * windows->n > LONE_FLUSH_ENTRIES;
  if (flushing->depth > FDET_FUSED_DEPTH || splits > most_teams || leaves_idle) return 0;
  /* Two groups to a processor overlap each other's waits, if there are two and they fit. */
  const bool alone = windows->count <= limits->processors ||
                     2 * fdet_fused_flush_bytes(flushing, PAIRED_FLUSH_THREADS) > limits->scratch_bytes;
  const int64_t most_strips = fdet_max(most_teams / (alone ? 1 : 2) / splits, 1);
  const int64_t teams = splits * fdet_even_piece((rows + TILE_ROWS - 1) / TILE_ROWS, most_strips, 1);
  const int32_t threads = (int32_t)fdet_round_up(TEAM_THREADS * fdet_max(teams, 2), thread_step(limits));
  return fdet_fused_flush_bytes(flushing, threads) <= limits->scratch_bytes ? threads : 0;
}

int32_t fdet_tuned_streamed_strips(const fdet_limits *limits, const fdet_flushing *flushing) {
  const int64_t strips = fdet_max((fdet_rows_reached(flushing) + TILE_ROWS - 1) / TILE_ROWS, 1);
  const int64_t share = fdet_max((strips * flushing->windows.count + limits->processors - 1) / limits->processors, 1);
  const int32_t each = (int32_t)fdet_even_piece(strips, fdet_min(share, FDET_STREAMED_TEAMS), 1);
  return fdet_fits_streamed_flush(limits, flushing, each) ? each : 0;
}

/* ---- The guard -------------------------------------------------------------------------------------------------- */

fdet_urgency fdet_tuned_urgency(fdet_type type) {
  if (fdet_is_single(type)) return (fdet_urgency){SINGLE_SLACK, UNTRUSTED_INTERVAL, SINGLE_SWEEP_CAUTION};
  return (fdet_urgency){1, UNTRUSTED_INTERVAL, 1};
}

/* At those sizes single precision is near the tolerance anyway, so every sweep is audited. */
float fdet_tuned_caution_in_blocks(fdet_type type) { return fdet_is_single(type) ? EVERY_MOVE_CAUTION : 1; }

int32_t fdet_tuned_guard_threads(const fdet_limits *limits, const fdet_walkers *walkers) {
  const int64_t wanted = fdet_round_up(fdet_max((int64_t)GUARD_THREADS_PER_ROW * walkers->n, 1), thread_step(limits));
  return (int32_t)fdet_min(wanted, fdet_min(limits->threads, FDET_MOVE_THREADS));
}

bool fdet_tuned_inverts_often(const fdet_walkers *walkers) {
  return walkers->rules.single && fdet_is_guarded(&walkers->rules) && walkers->n > OFTEN_INVERTED_ORDER;
}

int64_t fdet_tuned_workshops(const fdet_limits *limits, int64_t wanted, int64_t bytes, size_t workspace_limit) {
  const int64_t room = (int64_t)(workspace_limit / FDET_RARE_SHARE / (size_t)fdet_max(bytes, 1));
  return fdet_max(fdet_min(fdet_min(wanted, limits->processors), room), 1);
}
