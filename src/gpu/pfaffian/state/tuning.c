/* The choices for a Pfaffian state on a GPU. The measurements are those of an H100. */
#include "gpu/pfaffian/state/state.h"

enum {
  TEAM_THREADS = 32,
  PASS_THREADS = 128,
  PASS_GROUPS_PER_PROCESSOR = 64,
  WALKERS_PER_PROCESSOR = 2, /* fewer leave the device half idle, with a group each */
  LONE_SWEEP_ORDER = 512,
  PROCESSORS_PER_LONE_SWEEP = 4
};

static int32_t whole_teams(const fdet_limits *limits, int64_t threads, int64_t most) {
  return (int32_t)fdet_min(fdet_round_up(fdet_max(threads, 1), fdet_max(limits->width, TEAM_THREADS)), most);
}

/* Every move reads the window, and a flush only adds its writes to a pass that was due. */
int32_t fdet_tuned_pairs_delay(int64_t n) { return n <= 256 ? 4 : 8; }

int32_t fdet_tuned_pairs_panel(int64_t n) { return n <= 128 ? 16 : n < 512 ? 32 : 48; }

int32_t fdet_tuned_pairs_threads(const fdet_limits *limits, int64_t n) {
  return whole_teams(limits, n, FDET_PAIRS_THREADS);
}

int32_t fdet_tuned_pairs_guard_threads(const fdet_limits *limits, int64_t n) {
  return whole_teams(limits, 2 * n, FDET_PAIRS_THREADS);
}

/* A sweep in one launch never waits for the slowest walker of a move, and so shares less. */
bool fdet_tuned_pairs_shares_moves(const fdet_limits *limits, const fdet_walkers *walkers, bool sweeping) {
  if (sweeping && walkers->n <= LONE_SWEEP_ORDER) return false;
  if (sweeping) return walkers->count * PROCESSORS_PER_LONE_SWEEP < limits->processors;
  return walkers->n > FDET_PAIRS_SCRATCH_ORDER && walkers->count < (int64_t)WALKERS_PER_PROCESSOR * limits->processors;
}

int32_t fdet_tuned_pairs_groups(const fdet_limits *limits, const fdet_walkers *walkers, int32_t *threads) {
  const int64_t bands = (walkers->n + FDET_PAIRS_BLOCK - 1) / FDET_PAIRS_BLOCK, blocks = bands * (bands + 1) / 2;
  *threads = whole_teams(limits, blocks * TEAM_THREADS, PASS_THREADS);
  const int64_t a_block_each = (blocks * TEAM_THREADS + *threads - 1) / *threads;
  return (int32_t)fdet_max(
      fdet_min(a_block_each, (int64_t)PASS_GROUPS_PER_PROCESSOR * limits->processors / walkers->count), 1);
}
