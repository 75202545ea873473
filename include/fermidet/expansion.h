/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef FERMIDET_EXPANSION_H
#define FERMIDET_EXPANSION_H

#include "../fermidet.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Sums of determinants
 * ------------------------------------------------------------------------------------------------------------------
 * A walker has, for each *species* s of particle, an n x M matrix a_s, whose row i is all M orbitals at particle i. A
 * species has U *determinants*, each a list of n orbitals, and a *term* takes one determinant of each species::
 *
 *     psi = the sum over d of coefficients(d) * the product over s of det(a_s(:, occupations_s(terms(d, s), :))).
 *
 * The ratio of a vector at a row is psi with that row replaced, over psi. It is one dot product of length M. The first
 * call after an accepted move passes over that species' determinants, and the first on another species over the terms.
 * The arithmetic is in double precision for every type. docs/expansions.md has the method.
 *
 * A *guard* keeps every ratio within the state's tolerance of `max(1, |ratio|, |values| / |row|)`, or as good as a
 * fresh evaluation gives. Any of the determinants may be zero.
 *
 * A walker is *singular* while its info is FDET_INFO_SINGULAR: psi is zero to working precision. Its ratios are
 * finite, so that it can move off the node. It is *broken* while its info is FDET_INFO_NOT_FINITE: its results are NaN,
 * and it takes forced moves only. FDET_INFO_REFUSED and FDET_INFO_BAD_INDEX leave it usable, and stay until a load.
 *
 * A proposal lives until it is accepted. fdet_expansion_load, _update, _gather, _pack and _unpack cancel it.
 *
 * Rows and walkers out of range are treated as by a Slater state. Species are counted from 0.
 *
 * Once a call has run with the same sizes, it neither allocates nor waits, and can be captured in a graph; packing,
 * unpacking and changing the number of walkers cannot. A captured region must start and end with no proposal live. */

/** The most species of a sum. */
#define FDET_MAX_SPECIES 4096

/** The most determinants of one species. */
#define FDET_MAX_DETERMINANTS 16777216

/** The most terms of a sum. */
#define FDET_MAX_TERMS 1073741824

/** The most orbitals of one species, and the most that they and its particles may come to when multiplied. */
#define FDET_MAX_ORBITALS 134217728

/** The orbitals of a population of walkers, under one sum of determinants. */
typedef struct fdet_expansion fdet_expansion;

/** The determinants of one species. `occupations` is in host memory, and has a list of orbitals for each, where another
 * index has one for each walker. Its count is the number of particles, which may be 0. A list may be in any order,
 * which sets the sign, and two lists may be the same. */
typedef struct fdet_species {
  int64_t orbitals, determinants;
  fdet_index occupations;
} fdet_species;

/** A sum, all in host memory. `determinants` has a list for each term, with one entry for each species. Terms may
 * repeat. `coefficients` has one finite scalar of the state's type for each term, contiguous. */
typedef struct fdet_expansion_sum {
  const fdet_species *species;
  int64_t species_count, terms;
  fdet_index determinants;
  const void *coefficients;
} fdet_expansion_sum;

/** The options of a sum of determinants.
 * Zero is the default of every field: write `fdet_expansion_options o = {.size = sizeof o};` and set what you need. */
typedef struct fdet_expansion_options {
  size_t size;
  int64_t capacity; /* walkers to reserve room for, so that growing to that many does not allocate */
  double tolerance; /* of the guard; 0: 1e-8 in double precision and 1e-3 in single; INFINITY: no guard */
} fdet_expansion_options;

/** What a state holds. Set `size` to sizeof(fdet_expansion_shape) before asking. */
typedef struct fdet_expansion_shape {
  size_t size;
  fdet_type type;
  int64_t species, terms, walkers, capacity;
  double tolerance;
} fdet_expansion_shape;

/** Makes a state whose orbitals are all zero until they are loaded. The sum is copied, and has at least one species and
 * one term. `options` may be NULL. On failure `*expansion` is NULL, and the message names the entry at fault. */
FDET_API fdet_status fdet_expansion_create(fdet_context *context, fdet_type type, const fdet_expansion_sum *sum,
                                           int64_t walkers, const fdet_expansion_options *options,
                                           fdet_expansion **expansion);

/** Waits for queued work, and frees the state. NULL is allowed. */
FDET_API void fdet_expansion_destroy(fdet_expansion *expansion);

/** Tells what a state holds. */
FDET_API fdet_status fdet_expansion_describe(const fdet_expansion *expansion, fdet_expansion_shape *shape);

/** Copies one species' n x M `orbitals` into the listed walkers (NULL: all), and resets their info and their count of
 * inversions. If a walker is listed twice, the last entry counts. */
FDET_API fdet_status fdet_expansion_load(fdet_expansion *expansion, int64_t species, const fdet_batch *orbitals,
                                         const fdet_index *walkers);

/** Offers each walker a new row of one species. `values` is m x M: vector 0 is the candidate, which is copied, and the
 * others (its gradient and Laplacian, say) ride along. `ratios` (a vector of m; may be NULL) gets the ratio of each. */
FDET_API fdet_status fdet_expansion_propose(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                            const fdet_batch *values, const fdet_batch *ratios);

/** Commits the live proposal where `mask` is true (NULL: everywhere), and tells in `committed` (may be NULL) where it
 * did. A move whose ratio is zero or not finite is refused: the walker keeps its state and gets FDET_INFO_REFUSED. A
 * singular walker takes any move of finite ratio. With FDET_FORCE the move is stored all the same. */
FDET_API fdet_status fdet_expansion_accept(fdet_expansion *expansion, const fdet_mask *mask, const fdet_mask *committed,
                                           uint32_t flags);

/** fdet_expansion_propose, then fdet_expansion_accept, in one call. */
FDET_API fdet_status fdet_expansion_update(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                           const fdet_batch *values, const fdet_batch *ratios, const fdet_mask *mask,
                                           const fdet_mask *committed, uint32_t flags);

/** The ratios (a vector of m) of the m x M `values` at one row, for the listed walkers (NULL: all). With a list, `row`,
 * `values` and `ratios` follow the list's order, and a walker may be listed many times. */
FDET_API fdet_status fdet_expansion_ratios(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                           const fdet_batch *values, const fdet_batch *ratios,
                                           const fdet_index *walkers);

/** Each row against its own m vectors. `values` is (n * m) x M; ratios[w](i, j) is the ratio of vector i * m + j at row
 * i, and is n x m. With the orbitals' gradients and Laplacians, this is a species' kinetic energy in one call. */
FDET_API fdet_status fdet_expansion_row_ratios(fdet_expansion *expansion, int64_t species, const fdet_batch *values,
                                               const fdet_batch *ratios);

/** out[w](j) = the derivative of log(psi) by a_s(row, j): the vector of M whose plain dot product with a candidate is
 * its ratio. */
FDET_API fdet_status fdet_expansion_inverse_row(fdet_expansion *expansion, int64_t species, const fdet_index *row,
                                                const fdet_batch *out);

/** Copies out one species' orbitals. */
FDET_API fdet_status fdet_expansion_orbitals(fdet_expansion *expansion, int64_t species, const fdet_batch *out);

/** psi, as a determinant is given: 0 and -inf for a singular walker. Either array may be NULL. */
FDET_API fdet_status fdet_expansion_slogpsi(fdet_expansion *expansion, double *sign, double *logabspsi);

/** out[w](d) = the derivative of log(psi) by coefficients(d), a vector with an entry for each term. It is zero for a
 * singular walker. */
FDET_API fdet_status fdet_expansion_log_derivatives(fdet_expansion *expansion, const fdet_batch *out);

/** Copies out the info of each walker. */
FDET_API fdet_status fdet_expansion_info(fdet_expansion *expansion, int32_t *info);

/** How often the guard has built one of a walker's tables afresh, since the walker was loaded or unpacked. */
FDET_API fdet_status fdet_expansion_inversions(fdet_expansion *expansion, int32_t *inversions);

/** Makes walker w a copy of the former walker number w of the list. The list's length is the new number of walkers;
 * past the capacity, the state grows. */
FDET_API fdet_status fdet_expansion_gather(fdet_expansion *expansion, const fdet_index *walkers);

/** The size of a buffer for that many packed walkers. */
FDET_API fdet_status fdet_expansion_packed_bytes(const fdet_expansion *expansion, int64_t walkers, size_t *bytes);

/** Waits, and writes the orbitals of the listed walkers (NULL: all) into a host buffer of at least
 * fdet_expansion_packed_bytes. It holds nothing of the sum. The format is the same on every back end, and every later
 * release reads it. */
FDET_API fdet_status fdet_expansion_pack(fdet_expansion *expansion, const fdet_index *walkers, void *buffer,
                                         size_t bytes);

/** As fdet_slater_unpack. The type, and each species' numbers of particles and orbitals, must match. */
FDET_API fdet_status fdet_expansion_unpack(fdet_expansion *expansion, const fdet_index *walkers, const void *buffer,
                                           size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
