/* The contract between src/api/lattice and a back end, beside that of backend.h. Descriptors arrive checked. The
 * contents of arrays do so on the CPU only: a GPU checks them itself, by lattice_rules.h. */
#ifndef FDET_LATTICE_H
#define FDET_LATTICE_H

#include "backend.h"
#include "fermidet/lattice.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A back end casts this to its own struct, which starts with its population. */
typedef struct fdet_lattice_state fdet_lattice_state;

/* Block b has the modes from first_mode[b] to first_mode[b + 1] - 1, and likewise its particles. It may have no
 * particles, no holes or no modes. */
typedef struct fdet_blocks {
  int32_t count;
  int32_t first_mode[FDET_MAX_BLOCKS + 1], first_particle[FDET_MAX_BLOCKS + 1];
  bool paired; /* there is one block, and the views of its orbitals and derivatives are the pairing's, M x M */
} fdet_blocks;

/* The sections of a pack: a byte of 0 or 1 for each mode, with zeros up to a multiple of 4; and the info, which is 0,
 * FDET_INFO_REFUSED or FDET_INFO_SINGULAR. src/api has checked the particles of a pack, on every device. `pack` and
 * `unpack` both build the tableau afresh, which decides anew whether a walker is on a node. */
enum { FDET_LATTICE_OCCUPIED, FDET_LATTICE_INFO };

/* What is loaded or read. Each part may be NULL. */
typedef struct fdet_lattice_contents {
  const fdet_occupations *occupied;
  const fdet_batch *orbitals; /* one view for each block; some may have no elements */
  const fdet_batch *jastrow;
  /* On the way out only: */
  const fdet_batch *derivatives; /* one view for each block */
  fdet_determinants amplitudes;
  int32_t *inversions;
} fdet_lattice_contents;

typedef struct fdet_walk {
  const fdet_moves *moves;
  const fdet_index *choices; /* its count, the number of steps, may be 0 */
  const fdet_batch *thresholds;
  double power;
  int32_t *accepted, *applied;
} fdet_walk;

/* In the setup, n is M, `determinants` is 1 and `in_double` is not set. `create` may lower the delay, to no less
 * than 1. A state with no walkers gets `load` and `read` too, for its parameters. src/api knows whether a proposal is
 * live. */
typedef struct fdet_lattice_operations {
  fdet_status (*create)(fdet_device *device, fdet_state_setup *setup, const fdet_blocks *blocks,
                        fdet_lattice_state **state);
  /* The count of `occupied` is within the capacity, and becomes the number of walkers. Where that changes it, a GPU
   * waits for its checks and fails at once, so that no walker is lost. */
  fdet_status (*load)(fdet_lattice_state *state, const fdet_lattice_contents *contents);
  fdet_status (*read)(fdet_lattice_state *state, const fdet_lattice_contents *contents);
  fdet_status (*walk)(fdet_lattice_state *state, const fdet_walk *walk);
  fdet_status (*ratios)(fdet_lattice_state *state, const fdet_moves *moves,
                        const fdet_batch *ratios); /* of 1 or more */
  fdet_status (*propose)(fdet_lattice_state *state, const fdet_moves *moves, const fdet_batch *ratios);
  fdet_status (*accept)(fdet_lattice_state *state, const fdet_mask *mask, const fdet_mask *committed);
  fdet_status (*check)(fdet_device *device); /* NULL on the CPU. Reports and clears a fault, without waiting. */
} fdet_lattice_operations;

#ifdef __cplusplus
}
#endif

#endif
