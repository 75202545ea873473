/* The host's side of a lattice, and the checks that its calls share. */
#ifndef FDET_API_LATTICE_H
#define FDET_API_LATTICE_H

#include "api/population/state.h"
#include "lattice_rules.h"

struct fdet_lattice {
  fdet_state state;
  const fdet_lattice_operations *operations;
  fdet_lattice_state *own; /* the population, as those operations take it */
  fdet_blocks blocks;
};

static inline bool fdet_begin_lattice(fdet_call *call, const char *function, const fdet_lattice *lattice) {
  fdet_begin(call, function);
  if (lattice) call->context = lattice->state.context;
  return fdet_check_given(call, "lattice", lattice);
}

/* ---- descriptors.c: each returns the call's own copy. A count may be FDET_ANY. ---- */

fdet_occupations fdet_check_occupations(fdet_call *call, const char *name, fdet_access access,
                                        const fdet_occupations *view, int64_t count, int64_t modes);
fdet_moves fdet_check_moves(fdet_call *call, const fdet_moves *moves, int64_t count);

/* ---- entries.c: the contents of arrays whose descriptors have passed. On a GPU these do nothing. ---- */

void fdet_check_loaded_entries(fdet_call *call, const fdet_blocks *blocks, const fdet_lattice_contents *contents);
void fdet_check_move_entries(fdet_call *call, const fdet_moves *moves, int64_t modes);
void fdet_check_choice_entries(fdet_call *call, const fdet_index *choices, int64_t walkers, int64_t moves);

/* The first fault of configurations in host memory, if they have any. */
fdet_fault fdet_occupations_fault(const fdet_blocks *blocks, const fdet_occupations *occupied);

#endif
