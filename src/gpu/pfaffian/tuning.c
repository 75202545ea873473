#include "gpu/pfaffian/tuning.h"

/* Whether so many groups share a processor. Each takes a kilobyte more than it asks for. */
static bool fits(const fdet_limits *limits, const fdet_skew_work *work, int32_t depth, bool resident, int64_t groups) {
  const int64_t bytes = fdet_skew_scratch_bytes(work->job.type, work->job.a.rows, depth, resident);
  return groups * bytes + (groups - 1) * 1024 <= limits->scratch_bytes;
}

fdet_skew_way fdet_tuned_skew_way(const fdet_limits *limits, fdet_skew_work *work) {
  const int64_t n = work->job.a.rows, count = work->job.a.count;
  if (n <= fdet_min(FDET_TINY_SKEW_ORDER, limits->width) && !work->second_try) return FDET_SKEW_TINY;
  /* Few matrices need a second try, so each group looks at several. */
  work->run = !work->second_try ? 1 : n <= 64 ? 64 : 8;
  if (fits(limits, work, 16, true, 2)) {
    work->depth = 16;
    work->threads = (int32_t)fdet_min(fdet_round_up(n, 64) * (n > 64 ? 2 : 1), FDET_RESIDENT_SKEW_THREADS);
    return FDET_SKEW_RESIDENT;
  }
  work->threads = (int32_t)fdet_min(fdet_round_up(n, 64), FDET_SKEW_THREADS);
  work->depth = fits(limits, work, 32, false, 1) ? 32 : 16;
  const bool few = work->second_try ? n > 512 : 2 * count <= limits->processors;
  if (!few && fits(limits, work, work->depth, false, 1)) return FDET_SKEW_STREAMED;
  if (!fits(limits, work, work->depth, false, 1)) work->depth = 32;
  return FDET_SKEW_STAGED;
}

int32_t fdet_tuned_skew_groups(const fdet_limits *limits, int64_t n, int64_t count) {
  const int64_t a_block_each = n * n / (32 * FDET_SKEW_PASS_THREADS) + 1;
  return (int32_t)fdet_min(a_block_each, 16 * limits->processors / count + 1);
}
