/* A lattice beside its model on the host, which finds every amplitude by brute force. */
#ifndef TESTS_LATTICE_MODEL_H
#define TESTS_LATTICE_MODEL_H

#include "../../harness/device.h"
#include "../../harness/promise.h"
#include "fermidet/lattice.h"

typedef struct lattice_plan {
  int64_t blocks, modes[FDET_MAX_BLOCKS], particles[FDET_MAX_BLOCKS];
  int64_t walkers, delay;
  double tolerance;
  bool paired; /* the one block's `orbitals` are then the pairing */
} lattice_plan;

typedef struct model {
  lattice_plan plan;
  int64_t modes, walkers, first[FDET_MAX_BLOCKS + 1];
  matrices orbitals[FDET_MAX_BLOCKS], jastrow;
  bool *occupied; /* a row for each walker */
  fdet_lattice *lattice;
} model;

/* Pairs of modes, or of -1. */
typedef struct move {
  int64_t ends[FDET_MAX_PAIRS][2];
} move;

typedef struct move_list {
  move *of;
  int64_t count, pairs;
} move_list;

static inline bool *configuration(const model *m, int64_t w) { return m->occupied + w * m->modes; }

/* ---- model.c: making models, and passing their arrays to the library in any layout ---- */

model *new_model(test *t, lattice_plan plan); /* as the library makes it */
void draw_orbitals(test *t, model *m);
void draw_jastrow(test *t, model *m, double size); /* dense, or sparse */
void draw_configurations(test *t, model *m, int64_t walkers);
model *random_model(test *t, lattice_plan plan); /* all three, loaded */

/* On a torus of side^2 sites, the plane waves with |kx| + |ky| <= radius: real ones for a real type. */
model *fermi_sea(test *t, int64_t side, int64_t radius, int64_t spins, int64_t walkers, double guarded);
model *as_pairing(test *t, const model *m);                  /* U J U^T of all its orbitals, where Pf J = 1; loaded */
move_list torus_bonds(test *t, int64_t side, int64_t spins); /* each site's along x, and then its along y */

enum { WITH_OCCUPIED = 1, WITH_ORBITALS = 2, WITH_JASTROW = 4, WITH_ALL = 7 };
void load_model(test *t, const model *m, int parts);

move_list new_moves(test *t, int64_t count, int64_t pairs); /* all padding */
/* Of any kind, but most of them apply to one of the walkers, and keep its numbers. */
move_list random_moves(test *t, const model *m, int64_t count, int64_t pairs);
move_list all_hops(test *t, const model *m);

fdet_moves *put_moves(test *t, move_list moves);
fdet_occupations *put_occupations(test *t, const bool *values, int64_t count, int64_t modes); /* NULL: an output */
fdet_batch *put_orbitals(test *t, const model *m);
bool *read_occupied(test *t, const model *m);
int32_t *read_info(test *t, const model *m);
int32_t *read_inversions(test *t, const model *m);
determinant *read_amplitudes(test *t, const model *m);
matrices read_ratios(test *t, const model *m, move_list moves);

/* Random steps that sample |psi|^2, on the library's side only. The model then takes over its configurations. */
int32_t *wander(test *t, model *m, move_list moves, int64_t steps);

/* ---- brute_force.c ---- */

determinant amplitude(test *t, const model *m, const bool *x);
int apply_move(const move *hops, bool *x); /* the sign of the hops; or 0, and no change, if it does not apply */
wide true_ratio(test *t, const model *m, const bool *x, const move *hops);
long double tableau_size(test *t, const model *m, const bool *x); /* the largest entry, balanced; at least 1 */

/* These compare the library's results with brute force, to within what docs/lattices.md promises. */
void check_occupied(test *t, const model *m);
void check_amplitudes(test *t, const model *m);
void check_ratio(test *t, const model *m, int64_t w, const move *hops, wide got);
void check_ratios(test *t, const model *m, move_list moves);
void check_derivatives(test *t, const model *m);

/* Both sides walk, with thresholds that rounding cannot tip. Returns how many moves were taken. */
int64_t check_walk(test *t, model *m, move_list moves, int64_t steps, double power);

/* Both sides make one move a walker, where the mask is true. */
void check_moves(test *t, model *m, move_list moves, const bool *mask);

#endif
