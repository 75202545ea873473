/** fermidet: fermions on a lattice. This header continues fermidet.h, whose conventions hold here too. */
/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef FERMIDET_LATTICE_H
#define FERMIDET_LATTICE_H

#include "../fermidet.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Lattices
 * ------------------------------------------------------------------------------------------------------------------
 * A walker is a configuration x, which says which of M *modes* (site and spin) are occupied. Its amplitude is::
 *
 *     psi(x) = det(the rows of `orbitals` at the occupied modes, in increasing order) * exp(x . jastrow . x / 2).
 *
 * All walkers share the orbitals and the Jastrow matrix. The orbitals are block diagonal: *block* b has the next
 * modes[b] modes, and holds particles[b] particles. There is one block for each spin, or one in all if spins mix.
 * A walker keeps a *tableau* of the ratio of every hop, so a ratio is a look-up, and only an accepted move costs work.
 *
 * With the option `paired`, the determinant gives way to a Pfaffian: that of the rows and columns of a skew M x M
 * *pairing* matrix at the occupied modes, in increasing order. Such a lattice has one block, with an even number of
 * particles. Wherever a call takes a view for each block, of the orbitals' shape, it takes one of the pairing's.
 *
 * A *move* is up to FDET_MAX_PAIRS pairs of modes. It applies where every pair holds one particle, and then swaps each
 * pair's two modes. So it is its own reverse. Its ratio is psi(after) / psi(before), times -1 for each particle that a
 * hop passes, the hops being made one after another: that is `<x| hops |psi> / <x|psi>`. The ratio is 0 where the move
 * does not apply, or would change the number of particles in a block. A pair may span two blocks if another restores
 * their numbers, as in a spin exchange.
 *
 * A *guard* keeps the tableau within the state's tolerance, or as good as a fresh one, by building it afresh within the
 * call where it may have lost that. docs/lattices.md says what that means for a ratio.
 *
 * A walker is on a *node* while its info is FDET_INFO_SINGULAR. Its amplitude is zero to working precision. Its ratios
 * and derivatives are those of slightly perturbed orbitals, so that a walk takes it off the node, however low the rank.
 * FDET_INFO_REFUSED leaves a walker usable, and stays until a load.
 *
 * A proposal lives until it is accepted. fdet_lattice_load, _walk, _gather, _pack and _unpack cancel it.
 *
 * Wrong *contents* of an array are an error of the call, which then changes nothing: an occupation that is not 0 or 1,
 * a wrong number of particles, an orbital or a pairing that is not finite, a pairing that is not skew, a Jastrow matrix
 * that is not symmetric or is past its limit, a mode out of range or named twice in a move, and a choice out of range.
 * A GPU meets them only later. It skips the call's work, and gives NaN for its ratios and -1 for its counts. Every
 * walker's info then reads FDET_INFO_BAD_INDEX until a load succeeds, and the next fdet_synchronize or
 * fdet_lattice_check names the cause.
 *
 * Once a call has run with the same sizes, it neither allocates nor waits, and can be captured in a graph; packing,
 * unpacking and changing the number of walkers cannot. A captured region must start and end with no proposal live. */

/** The most modes of a lattice. */
#define FDET_MAX_MODES 16384

/** The most blocks of a lattice. */
#define FDET_MAX_BLOCKS 16

/** The most pairs of modes in a move. */
#define FDET_MAX_PAIRS 4

/** The largest size of an entry of a Jastrow matrix. Far less projects a configuration out: exp(-746) is 0. */
#define FDET_MAX_JASTROW 10000

/** How an occupation is stored. The library writes 1 and 0. */
typedef enum fdet_encoding {
  FDET_INTEGER = 0, /* 0 or 1, in 8, 16, 32 or 64 bits, signed or not. This serves for C's and NumPy's booleans. */
  FDET_REAL = 1,    /* 0.0 or 1.0, in 32 or 64 bits */
  FDET_LOGICAL = 2  /* any bit set is 1, in 8, 16, 32 or 64 bits */
} fdet_encoding;

/** `count` configurations. Mode m of walker w lies w * stride + m * mode_stride elements past `data`. Strides may be
 * negative, and those of an input may be 0. */
typedef struct fdet_occupations {
  void *data;
  int32_t bits;
  int32_t encoding; /* an fdet_encoding */
  int64_t count, modes;
  int64_t stride, mode_stride;
} fdet_occupations;

/** `count` moves of `pairs` pairs. End e (0 or 1) of pair j of move i is the mode
 * data[i * stride + j * pair_stride + e * end_stride] - base. A pair whose ends are both -1, after that subtraction, is
 * padding. A move that is all padding has a ratio of 1. */
typedef struct fdet_moves {
  const void *data;
  int32_t bits; /* 32 or 64: the width of the signed integers in `data` */
  int32_t base; /* 0 or 1 */
  int64_t count, pairs;
  int64_t stride, pair_stride, end_stride;
} fdet_moves;

/** A view of `count` x `modes` integers or booleans, stored by rows. Change the fields for anything else. */
FDET_API fdet_occupations fdet_occupation_list(const void *data, int32_t bits, int64_t count, int64_t modes);

/** A view of `count` x `pairs` x 2 modes, stored by rows and counted from 0. Change the fields for anything else. */
FDET_API fdet_moves fdet_move_list(const void *data, int32_t bits, int64_t count, int64_t pairs);

/** The configurations of a population of walkers, with their tableaus and the parameters that they share. */
typedef struct fdet_lattice fdet_lattice;

/** The options of a lattice.
 * Zero is the default of every field: write `fdet_lattice_options o = {.size = sizeof o};` and set what you need. */
typedef struct fdet_lattice_options {
  size_t size;
  int64_t delay;    /* hops that are applied to a tableau at once; more than pays counts as less; 0: the library's */
  int64_t capacity; /* walkers to reserve room for, so that growing to that many does not allocate */
  double tolerance; /* of the guard; 0: 1e-8 in double precision and 1e-3 in single; INFINITY: no guard */
  int64_t paired;   /* not 0: the amplitude is a Pfaffian */
} fdet_lattice_options;

/** What a lattice holds. Set `size` to sizeof(fdet_lattice_shape) before asking. */
typedef struct fdet_lattice_shape {
  size_t size;
  fdet_type type;
  int64_t modes, particles; /* of all blocks together */
  int64_t walkers, delay, capacity;
  double tolerance;
  int64_t blocks;
  int64_t block_modes[16]; /* 0 past the last block */
  int64_t block_particles[16];
  int64_t paired; /* 0 or 1 */
} fdet_lattice_shape;

/** Makes a lattice of 1 to FDET_MAX_BLOCKS blocks; `modes` and `particles` are host arrays with an entry for each. A
 * block may be empty or full. At first its orbitals are the leading columns of the identity, every walker occupies its
 * leading modes, and the Jastrow matrix is zero; a pairing joins those modes two by two, with entries of 1. `options`
 * may be NULL. On failure `*lattice` is NULL. */
FDET_API fdet_status fdet_lattice_create(fdet_context *context, fdet_type type, int64_t blocks, const int64_t *modes,
                                         const int64_t *particles, int64_t walkers, const fdet_lattice_options *options,
                                         fdet_lattice **lattice);

/** Waits for queued work, and frees the lattice. NULL is allowed. */
FDET_API void fdet_lattice_destroy(fdet_lattice *lattice);

/** Tells what a lattice holds. */
FDET_API fdet_status fdet_lattice_describe(const fdet_lattice *lattice, fdet_lattice_shape *shape);

/** Copies in what is not NULL, keeps the rest, and resets every walker's info and count of inversions. The count of
 * `occupied` becomes the number of walkers; past the capacity, the lattice grows. `orbitals` is a host array of one
 * view for each block, of one modes[b] x particles[b] matrix of the lattice's type. `jastrow` is one M x M matrix of
 * FDET_FLOAT32 or FDET_FLOAT64, whatever that type. It must be symmetric to within rounding, and its symmetric part is
 * kept. The first load of one allocates its room. A pairing must likewise be skew, and its skew part is kept. */
FDET_API fdet_status fdet_lattice_load(fdet_lattice *lattice, const fdet_occupations *occupied,
                                       const fdet_batch *orbitals, const fdet_batch *jastrow);

/** Metropolis steps. `choices` has one index into `moves` for each step of each walker, and its count is the number of
 * steps. At step s, walker w takes its chosen move if the ratio is not 0 and::
 *
 *     power * log|ratio| > thresholds[w](s).
 *
 * With a `power` of 2, thresholds that are logarithms of uniform numbers, and choices that ignore the configuration,
 * the walk samples `|psi|^2`. `power` is finite and positive. `thresholds` (a vector with an entry a step) is
 * FDET_FLOAT32 or FDET_FLOAT64. A NaN there rejects the step and, if the move applies, sets FDET_INFO_REFUSED.
 * accepted[w] gets the number of moves taken, and applied[w] the number that applied. Each may be NULL. */
FDET_API fdet_status fdet_lattice_walk(fdet_lattice *lattice, const fdet_moves *moves, const fdet_index *choices,
                                       const fdet_batch *thresholds, double power, int32_t *accepted, int32_t *applied);

/** ratios[w] (a vector with an entry a move) gets the ratio of each of `moves` for walker w. With the terms of a
 * Hamiltonian, this is the local energy in one call. */
FDET_API fdet_status fdet_lattice_ratios(fdet_lattice *lattice, const fdet_moves *moves, const fdet_batch *ratios);

/** Offers move w to walker w; the moves are copied. `ratios` (1 x 1; may be NULL) gets the ratio of each. */
FDET_API fdet_status fdet_lattice_propose(fdet_lattice *lattice, const fdet_moves *moves, const fdet_batch *ratios);

/** Commits the live proposal where `mask` is true (NULL: everywhere), and tells in `committed` (may be NULL) where it
 * did. A move that does not apply, or whose determinant's ratio is 0, is refused: the walker stays as it is, and gets
 * FDET_INFO_REFUSED. */
FDET_API fdet_status fdet_lattice_accept(fdet_lattice *lattice, const fdet_mask *mask, const fdet_mask *committed);

/** Copies out the configurations. */
FDET_API fdet_status fdet_lattice_occupied(fdet_lattice *lattice, const fdet_occupations *out);

/** Copies out the parameters, into views like those of fdet_lattice_load. Either argument may be NULL. */
FDET_API fdet_status fdet_lattice_parameters(fdet_lattice *lattice, const fdet_batch *orbitals,
                                             const fdet_batch *jastrow);

/** psi = sign * exp(logabspsi), stored as a determinant is. Either array may be NULL. */
FDET_API fdet_status fdet_lattice_slogpsi(fdet_lattice *lattice, double *sign, double *logabspsi);

/** `out` is a host array of one view for each block, with a modes[b] x particles[b] matrix for each walker.
 * out[b][w](m, j) gets the derivative of log psi by entry (m, j) of that block's orbitals, with no conjugate. It is 0
 * where m is empty. That by a pairing is of its skew part: half the transposed inverse, where both modes are occupied.
 */
FDET_API fdet_status fdet_lattice_log_derivatives(fdet_lattice *lattice, const fdet_batch *out);

/** Copies out the info of each walker. */
FDET_API fdet_status fdet_lattice_info(fdet_lattice *lattice, int32_t *info);

/** How often the guard has built each walker's tableau afresh, since the latest load or since it was unpacked.
 * fdet_lattice_gather copies the count. */
FDET_API fdet_status fdet_lattice_inversions(fdet_lattice *lattice, int32_t *inversions);

/** Fails, once, if the device has by now met wrong contents in an earlier call. It does not wait. */
FDET_API fdet_status fdet_lattice_check(fdet_lattice *lattice);

/** Makes walker w a copy of the former walker number w of the list. The list's length is the new number of walkers;
 * past the capacity, the lattice grows. */
FDET_API fdet_status fdet_lattice_gather(fdet_lattice *lattice, const fdet_index *walkers);

/** The size of a buffer for that many packed walkers: about M bytes each. */
FDET_API fdet_status fdet_lattice_packed_bytes(const fdet_lattice *lattice, int64_t walkers, size_t *bytes);

/** Waits, and writes the configurations and info of the listed walkers (NULL: all) into a host buffer of at least
 * fdet_lattice_packed_bytes. A pack holds neither tableaus nor parameters. The packed walkers' tableaus are built
 * afresh, as those of unpacked ones are, so that with the same parameters a restored run repeats bit for bit. */
FDET_API fdet_status fdet_lattice_pack(fdet_lattice *lattice, const fdet_index *walkers, void *buffer, size_t bytes);

/** Restores walkers as fdet_slater_unpack does, under the lattice's present parameters. The type, M and the number of
 * particles in each block must match. */
FDET_API fdet_status fdet_lattice_unpack(fdet_lattice *lattice, const fdet_index *walkers, const void *buffer,
                                         size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
