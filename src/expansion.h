/* The contract between src/api and a back end for sums of determinants, under the terms of backend.h.
 *
 * A walker keeps, for each species, a *tableau* [B | T]: the inverse of its matrix at the n orbitals of a *reference*,
 * and the *table*, which is that inverse times the *outer* orbitals. A determinant over the reference's is a *minor* of
 * the table, whose rows are its *holes*, whose columns are its *particles*, and whose order is its *level*.
 *
 * The API makes a *plan* of the sum for one reference, the *home*. Its *graph* expands each minor along its last row
 * into minors one level down, which are shared. A pass up the graph gives the minors. A pass down, from their
 * *weights*, gives the *slope*: the sum's derivative by the table. Neither divides. Levels 2 to 4 are taken in
 * closed form instead. A *far* determinant is one that the graph has no room for. Those, and all of a walker that is
 * *away* from the home, are eliminated one by one.
 *
 * All arithmetic is in double precision. */
#ifndef FDET_EXPANSION_H
#define FDET_EXPANSION_H

#include "backend.h"
#include "fermidet/expansion.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  FDET_TOP_LEVEL = 8,     /* of the graph */
  FDET_CLOSED_LEVEL = 4,  /* minors from level 2 to this one stay out of the graph */
  FDET_EXPANSION_STEP = 8 /* rows of a tableau, and lists of minors, are padded to a multiple of this */
};

/* The sections of a pack: all species' orbitals, in double precision, and the code of a refusal or a bad index. */
enum { FDET_EXPANSION_ORBITALS, FDET_EXPANSION_INFO };

/* The product of two nodes: an entry of the table, and a minor one level down. */
typedef struct fdet_edge {
  int32_t entry, child;
} fdet_edge;

/* Node first + i of level k is the sum of edges i * k to i * k + k - 1, with the signs + - + and so on. */
typedef struct fdet_level {
  int32_t first, count;
  fdet_edge *edges;
} fdet_level;

/* Some determinants, in order. Each is twice its number, plus 1 if it is minus its minor. In list 1 its node follows.
 * In list k over 1 the nodes of the first entries of its k holes' rows follow, and then its k particles. */
typedef struct fdet_minor_list {
  int32_t count, *entries;
} fdet_minor_list;

typedef struct fdet_species_plan {
  int32_t n, orbitals, determinants;
  int64_t offset;       /* the scalars of the earlier species' orbitals */
  int32_t outer, pitch; /* the orbitals that some determinant has and the home lacks; that number, padded */
  int32_t active;       /* the home's first so many orbitals are missing from some determinant */
  int32_t *order;       /* the home's orbitals, then the outer ones */
  int32_t *occupations; /* determinants x n */

  /* The nodes are the table's active rows, `pitch` apart, then the numbers 1 and 0, and then the levels from 2 on. */
  int32_t nodes, top;
  fdet_level levels[FDET_TOP_LEVEL + 1];
  int32_t *node_of; /* for each determinant: twice its node, plus 1 if their signs differ. Any other has the 0. */
  fdet_minor_list lists[FDET_CLOSED_LEVEL + 1]; /* those with a node, and those in closed form by level */
  int32_t far_count, *far;
  int32_t highest; /* the level of any determinant */

  /* The terms in the order of this species' determinants. Those of determinant u are starts[u] to starts[u + 1] - 1. */
  int32_t *starts;
  double *coefficients; /* one or two numbers each */
  int32_t *partners;    /* their determinants of the next species, the first following the last */
  int32_t *numbers;     /* their places in the caller's order, if there are more than two species */
} fdet_species_plan;

/* It lives in host memory, for as long as the state. */
typedef struct fdet_expansion_plan {
  int32_t species, terms;
  fdet_species_plan *of;
  int32_t *determinants; /* terms x species */
  int64_t scalars;       /* in the orbitals of one walker */
  int32_t most_orbitals; /* of any species */
} fdet_expansion_plan;

/* Entry e of a call is walker e, or entry e of `walkers`. Without `row`, row i of `out` is for row i of the species,
 * and its vectors follow those of row i - 1. Without `values`, `out` gets the row of the dual itself. */
typedef struct fdet_expansion_query {
  int32_t species;
  const fdet_index *row, *walkers;
  const fdet_batch *values, *out;
} fdet_expansion_query;

/* `offer`, if it has values, makes a proposal, and may lack `out`. Then `commit`, unless NULL, commits the live one,
 * which is for the offer's species. */
typedef struct fdet_expansion_move {
  fdet_expansion_query offer;
  const fdet_commit *commit;
} fdet_expansion_move;

struct fdet_expansion_operations {
  fdet_status (*create)(fdet_device *device, const fdet_state_setup *setup, const fdet_expansion_plan *plan,
                        fdet_population **population);
  fdet_status (*load)(fdet_population *population, int32_t species, const fdet_batch *orbitals,
                      const fdet_index *walkers);
  fdet_status (*orbitals)(fdet_population *population, int32_t species, const fdet_batch *out);
  fdet_status (*move)(fdet_population *population, const fdet_expansion_move *move);
  fdet_status (*query)(fdet_population *population, const fdet_expansion_query *query);
  /* psi and the info, and the derivatives by the coefficients unless those are NULL. */
  fdet_status (*evaluate)(fdet_population *population, const fdet_determinants *psi, const fdet_batch *derivatives);
  fdet_status (*inversions)(fdet_population *population, int32_t *inversions);
};

#ifdef __cplusplus
}
#endif

#endif
