#include "gpu/pfaffian/tuning.h"

/* Whether so many groups share a processor. Each takes a kilobyte more than it asks for. */
static bool fits(const fdet_limits *limits, const fdet_skew_work *work, int32_t depth, bool resident, int64_t groups) {
  const int64_t bytes = fdet_skew_scratch_bytes(work->job.type, work->job.a.rows, depth, resident);
  return groups * bytes + (groups - 1) * 1024 <= limits->scratch_bytes;
}

/* A triangle in the workspace is bound by the bandwidth of its flushes, so its panel is as deep as fits. */
static int32_t streamed_depth(const fdet_limits *limits, const fdet_skew_work *work) {
  const int64_t n = work->job.a.rows, groups = fdet_max(FDET_SKEW_THREADS / work->threads, 1);
  if (n > 192 && fits(limits, work, 64, false, work->job.inverting ? 1 : groups)) return 64;
  if (n > 160 && fits(limits, work, 48, false, groups)) return 48;
  return fits(limits, work, 32, false, 1) ? 32 : 16;
}

fdet_skew_way fdet_tuned_skew_way(const fdet_limits *limits, fdet_skew_work *work) {
  const int64_t n = work->job.a.rows, count = work->job.a.count;
  if (n <= fdet_tiny_skew_order(work->job.type) && !work->second_try) return FDET_SKEW_TINY;
  /* Few matrices need a second try, so each group looks at several. */
  work->run = !work->second_try ? 1 : n <= 64 ? 32 : 8;
  work->threads = (int32_t)fdet_min(fdet_round_up(n, fdet_max(limits->width, 32)), FDET_SKEW_THREADS);
  work->depth = 16;
  if (fits(limits, work, work->depth, true, n <= 64 ? 1 : 2)) return FDET_SKEW_RESIDENT;
  work->depth = streamed_depth(limits, work);
  const bool few =
      !work->second_try && n > (fdet_is_complex(work->job.type) ? 192 : 384) && 2 * count <= limits->processors;
  if (!few && n <= FDET_SKEW_THREADS && fits(limits, work, work->depth, false, 1)) return FDET_SKEW_STREAMED;
  work->depth = fits(limits, work, 32, false, 1) ? 32 : 48;
  return FDET_SKEW_STAGED;
}

int32_t fdet_tuned_skew_groups(const fdet_limits *limits, int64_t n, int64_t count) {
  const int64_t a_block_each = n * n / 32 / FDET_SKEW_PASS_THREADS + 1;
  return (int32_t)fdet_min(a_block_each, 16 * (int64_t)limits->processors / count + 1);
}

/* Up to order 512 two parts are mostly slower than one, and from 1024 faster. */
int64_t fdet_tuned_skew_aside(const fdet_skew_work *work) {
  return work->second_try || work->job.a.rows <= 768 ? 0 : work->count / 2;
}
