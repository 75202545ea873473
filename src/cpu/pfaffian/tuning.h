/* The tuning constants of Pfaffians on the CPU. */
#ifndef FDET_CPU_PFAFFIAN_TUNING_H
#define FDET_CPU_PFAFFIAN_TUNING_H

#include <stdbool.h>
#include <stdint.h>

enum {
  DEEPEST_PANEL = 48,
  LARGEST_LANE_ORDER = 48,
  LARGEST_FETCH = 512 * 1024, /* the bytes of a matrix that is fetched while the one before it is eliminated */
};

/* The rows of a panel, two for each step. A deeper one makes fewer passes over the matrix, and slower steps. */
static inline int64_t cpu_panel_depth(int64_t n) { return n <= 192 ? 16 : n <= 768 ? 24 : DEEPEST_PANEL; }

/* Up to this order, matrices go one to a lane, if there are enough of them. `span` is the scalars in a vector. */
static inline int64_t cpu_skew_lane_order(int64_t span, bool inverting) {
  if (span <= 2) return inverting ? 8 : 12;
  if (span >= 16) return inverting ? 32 : LARGEST_LANE_ORDER;
  return inverting ? 32 : 40;
}

/* Up to this order, a group's inverses go out as vectors. */
static inline int64_t cpu_skew_group_order(int64_t lanes) { return 2 * lanes; }

/* The default delay of a state. */
static inline int64_t cpu_pairs_delay(int64_t n) { return n <= 16 ? 2 : n <= 48 ? 4 : n <= 192 ? 8 : 16; }

#endif
