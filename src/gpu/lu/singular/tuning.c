#include "gpu/lu/singular/tuning.h"

#include "gpu/tuning.h"

enum {
  WIDEST_SUB_GROUP = 64, /* of any vendor */

  /* A group's threads share one matrix, so small ones get small groups. */
  SMALL_REVIEW_ORDER = 32,
  MEDIUM_REVIEW_ORDER = 96,
  MEDIUM_REVIEW_THREADS = 256,
  SURVEYED_ORDER = 256,         /* from here on, one group takes longer over a suspect than a launch does */
  LEAST_ROOMS_BYTES = 32 << 20, /* rooms for second tries get this much, which hardly shows, */
  MATRICES_PER_ROOM = 16,       /* or one for each so many matrices */

  REVIEW_SCRATCH_BYTES = 3 << 10, /* beside a second try's */
  MOST_ROOM_IN_SCRATCH = 40 << 10,
  STAGED_ROW_BYTES = 256, /* wider panels spare the room's traffic less than their own steps cost */
};

int32_t fdet_tuned_review_threads(const fdet_limits *limits, int64_t n) {
  if (n <= SMALL_REVIEW_ORDER) return WIDEST_SUB_GROUP;
  const int64_t wanted = n <= MEDIUM_REVIEW_ORDER ? MEDIUM_REVIEW_THREADS : FDET_REVIEW_THREADS;
  return (int32_t)fdet_min(wanted, limits->threads - limits->threads % WIDEST_SUB_GROUP);
}

/* As many as run at once, since most find nothing to do. Large matrices get twice as many, to even out their work. */
int64_t fdet_tuned_review_groups(const fdet_limits *limits, int64_t n) {
  const int threads = n <= MEDIUM_REVIEW_ORDER ? FDET_REVIEW_THREADS : FDET_PROCESSOR_THREADS;
  return (int64_t)limits->processors * (threads / fdet_tuned_review_threads(limits, n));
}

bool fdet_tuned_surveys(int64_t n) { return n >= SURVEYED_ORDER; }

bool fdet_tuned_room_in_scratch(const fdet_limits *limits, fdet_type type, int64_t n) {
  return fdet_room_bytes(type, n) <= fdet_min(MOST_ROOM_IN_SCRATCH, limits->scratch_bytes - REVIEW_SCRATCH_BYTES);
}

int32_t fdet_tuned_staged_columns(const fdet_limits *limits, fdet_type type, int64_t n) {
  int32_t columns = (int32_t)(STAGED_ROW_BYTES / fdet_scalar_bytes(fdet_double_of(type)));
  while (columns > 0 && fdet_part_of_room_bytes(type, n, columns) > limits->scratch_bytes - REVIEW_SCRATCH_BYTES)
    columns -= 8;
  return columns;
}

int64_t fdet_tuned_rooms(int64_t count, int64_t room_bytes, size_t workspace_limit) {
  const int64_t wanted = fdet_max(LEAST_ROOMS_BYTES / room_bytes, count / MATRICES_PER_ROOM);
  return fdet_max(fdet_min(wanted, (int64_t)(workspace_limit / FDET_RARE_SHARE) / room_bytes), 1);
}
