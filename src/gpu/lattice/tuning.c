#include "gpu/lattice/tuning.h"

/* By the longest line of a tableau. */
static const struct {
  int32_t longest, panel_delay, core_delay, complex_core_delay, core_threads;
} sizes[] = {{FDET_SMALL_LINE, 8, 8, 8, 32}, {48, 8, 16, 16, 32},    {96, 12, 16, 16, 64},
             {200, 16, 32, 32, 128},         {300, 16, 32, 32, 128}, {400, 16, 56, 32, 192},
             {INT32_MAX, 24, 56, 32, 192}};

/* A thread to each of so many, in whole teams and sub-groups. */
static int32_t threads_for(const fdet_limits *limits, int64_t count) {
  return (int32_t)fdet_min(fdet_round_up(fdet_max(count, 1), fdet_max(limits->width, 32)), FDET_LATTICE_THREADS);
}

/* By the doubles in a line of a skew tableau. The delay is as deep as lets enough panels share a processor. */
static const struct {
  int32_t longest, delay, threads;
} pairings[] = {{80, 12, 32},   {128, 16, 64},  {208, 16, 128},      {256, 12, 128},
                {336, 20, 256}, {416, 16, 256}, {INT32_MAX, 24, 512}};

/* A panel is cut down to fit in scratch memory, unless fewer than 12 pivots would be left. */
static fdet_lattice_tuning tuned_pairing(const fdet_limits *limits, fdet_type type, int64_t modes) {
  const int64_t length = fdet_round_up(modes, FDET_SQUARE) * fdet_parts(type);
  int row = 0;
  while (pairings[row].longest < length) row++;
  const int64_t books = 1024 + 12 * modes, pivot = 2 * (length + 2) * (int64_t)sizeof(double);
  const int64_t fitting = (limits->scratch_bytes - books) / pivot / 4 * 4;
  const int32_t delay = (int32_t)(fitting < 12 ? pairings[row].delay : fdet_min(pairings[row].delay, fitting));
  return (fdet_lattice_tuning){
      .delay = delay, .panel_delay = delay, .threads = threads_for(limits, pairings[row].threads)};
}

fdet_lattice_tuning fdet_tuned_lattice(const fdet_limits *limits, fdet_type type, const fdet_blocks *blocks) {
  if (blocks->paired) return tuned_pairing(limits, type, fdet_block_modes(blocks, 0));
  int64_t longest = 0, tallest = 0;
  for (int b = 0; b < blocks->count; b++) {
    const int64_t modes = fdet_block_modes(blocks, b), particles = fdet_block_particles(blocks, b);
    longest = fdet_max(longest, fdet_max(particles, modes - particles));
    tallest = fdet_max(tallest, modes);
  }
  int row = 0;
  while (sizes[row].longest < longest) row++;
  const int32_t core_delay = fdet_is_complex(type) ? sizes[row].complex_core_delay : sizes[row].core_delay;
  return (fdet_lattice_tuning){.delay = core_delay,
                               .panel_delay = sizes[row].panel_delay,
                               .fewest_steps = 16,
                               .is_small = row == 0 && blocks->count <= 4, /* more would waste their padding */
                               .threads = threads_for(limits, longest),
                               .core_threads = threads_for(limits, sizes[row].core_threads),
                               .reference_threads = threads_for(limits, 2 * tallest)};
}
