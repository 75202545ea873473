/* Launches of the lattice's kernels, and the memory that they share with its schedules. */
#ifndef FDET_GPU_LATTICE_LAUNCHES_H
#define FDET_GPU_LATTICE_LAUNCHES_H

#include "gpu/port.h"
#include "gpu/primitives/blocks.h"
#include "lattice_guard.h"
#include "lattice_rules.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- A state ---- */

enum {
  FDET_LATTICE_THREADS = 512, /* the most in a group */
  FDET_LEAST_PANEL = 8,       /* a flush reads so many rows of a panel, whatever the delay */
  FDET_SMALL_LINE = 32,       /* every panel of a small lattice has room for so many */
  FDET_SQUARE = 16,           /* a skew table is a triangle of squares of this side */
  FDET_REFERENCE_DELAY = 24,
  FDET_DEEPEST_CORE = 64,
  FDET_NEIGHBOURS = 16,
  FDET_HEAD_BYTES = 48,
  FDET_LEDGER_BYTES = 48
};

/* The row lengths of the two panels of a tableau with these rows or columns: whole tiles, and 16 bytes that spare them
 * their bank conflicts. */
FDET_INLINE int32_t fdet_u_stride(int64_t scalar_bytes, int64_t rows) {
  return (int32_t)(fdet_round_up(rows, 16) + 16 / scalar_bytes);
}
FDET_INLINE int32_t fdet_v_stride(int64_t scalar_bytes, int64_t columns) {
  return (int32_t)(fdet_round_up(columns, 8) + 16 / scalar_bytes);
}

/* A block's tableau has a row for each hole, and a column for each particle. Offsets count scalars. A skew tableau
 * has both for each mode instead, and only the panel v, whose rows are two lines long. */
typedef struct fdet_block_plan {
  int32_t first_mode, rows, columns;
  int32_t leading, u_stride, v_stride;
  int32_t table_at, u_at, v_at;    /* within a walker's arrays */
  int32_t orbitals_at, working_at; /* within the parameters' */
} fdet_block_plan;

FDET_INLINE int32_t fdet_skew_entries(int64_t modes) {
  const int64_t order = fdet_round_up(modes, FDET_SQUARE);
  return (int32_t)(order * (order + FDET_SQUARE) / 2);
}

/* The Jastrow matrix is followed by FDET_NEIGHBOURS of these for each row: its entries off the diagonal that are not 0,
 * and then FDET_NO_MODE; or, if it has more, FDET_MANY_MODES in all. */
typedef struct fdet_neighbour {
  double coupling;
  int64_t mode;
} fdet_neighbour;

enum { FDET_NO_MODE = -1, FDET_MANY_MODES = -2 };

FDET_INLINE int64_t fdet_jastrow_bytes(int64_t modes) {
  return modes * (modes * (int64_t)sizeof(double) + FDET_NEIGHBOURS * (int64_t)sizeof(fdet_neighbour));
}

/* What a call's kernels must learn on the device: the host never hears of a fault in time, and a graph outlives a load.
 */
typedef struct fdet_lattice_status {
  const double *jastrow; /* M x M; NULL until one is stored */
  int32_t finding;       /* of the inspection under way */
  int32_t skip;          /* whether the latest inspection met a fault */
  int32_t faulted;       /* whether any has since the latest load */
} fdet_lattice_status;

/* What all walkers share. Each block has a *reference*: a configuration whose tableau is small, and is known in double
 * precision. A pairing's is the vacuum, laid out as a walker's table; it has no inverse, slots or modes. */
typedef struct fdet_shared_parameters {
  fdet_lattice_status *status;
  void *orbitals;
  void *reference; /* by mode: a hole's row of that tableau, or a row of the inverse of the balanced orbitals there */
  void *inverse;   /* of the reference's orbitals, with balanced rows; in the state's type */
  void *working;   /* for finding the reference: panels, or a pairing's weights */
  char *ledgers;
  int32_t *exponents, *column_exponents; /* of the balance; both start at a block's first mode */
  int16_t *slots;
  int16_t *modes; /* of the holes by row, and then of the particles by column */
  uint8_t *erased;
} fdet_shared_parameters;

/* One of a walker's arrays. Its size is a multiple of 16 bytes. */
typedef struct fdet_walker_array {
  char *data;
  int64_t bytes;
} fdet_walker_array;

/* A walker's *books* are its head, a ledger for each block, and by mode its field, slots and erased lines. It is
 * in double precision for every type: in single, the guard's builds would cost more than the narrower type saves. */
typedef struct fdet_lattice_walkers {
  fdet_type type; /* of the parameters and the results */
  bool paired;
  int32_t modes, block_count;
  int32_t delay, core_delay; /* the most pivots in a block's panels, and the most rows in its core */
  int64_t count;
  fdet_tableau_rules rules;
  fdet_walker_array books, table, u, v;
  int32_t u_used, v_used;                /* bytes, by pivots; flushing a core may take more */
  int32_t field_at, slots_at, erased_at; /* bytes into the books */
  int32_t *info;
  fdet_shared_parameters parameters;
  fdet_block_plan blocks[FDET_MAX_BLOCKS];
} fdet_lattice_walkers;

/* Of a block's matrices among the parameters: their columns, and their row length. */
FDET_INLINE int32_t fdet_orbitals_columns(const fdet_lattice_walkers *walkers, int32_t block) {
  return walkers->paired ? walkers->modes : walkers->blocks[block].columns;
}
FDET_INLINE int32_t fdet_orbitals_leading(const fdet_lattice_walkers *walkers, int32_t block) {
  return (fdet_orbitals_columns(walkers, block) + 7) / 8 * 8;
}

/* A block's part of the parameters' `orbitals` or `inverse`, with a row for each mode. */
static inline fdet_batch fdet_block_matrix(const fdet_lattice_walkers *walkers, int32_t block, void *array) {
  const fdet_block_plan *plan = &walkers->blocks[block];
  char *data = (char *)array + plan->orbitals_at * fdet_scalar_bytes(walkers->type);
  const int32_t columns = fdet_orbitals_columns(walkers, block), leading = fdet_orbitals_leading(walkers, block);
  const fdet_batch view = {data, NULL, walkers->type, 1, plan->rows + plan->columns, columns, 0, leading, 1};
  return view;
}

/* ---- inspect.cpp ---- */

/* The arrays whose contents a call takes. One with a count of 0 is absent. */
typedef struct fdet_lattice_inspection {
  fdet_blocks blocks;
  fdet_occupations occupied;
  fdet_batch orbitals[FDET_MAX_BLOCKS], jastrow;
  fdet_moves moves;
  fdet_index choices;
  int64_t choosers; /* the walkers that have choices */
  fdet_lattice_status *status;
  fdet_fault *fault; /* pinned; it keeps a fault that it has already */
  bool has_orbitals;
  bool loads;   /* whether passing clears `faulted` */
  bool awaited; /* whether the host reports the fault itself, so that failing does not set `faulted` */
} fdet_lattice_inspection;

/* Sets the status's `skip`. */
fdet_status fdet_launch_lattice_inspection(fdet_port *port, const fdet_lattice_inspection *inspection);

/* ---- parameters.cpp ---- */

/* Unless the call is skipped. Without `orbitals`, it stores the leading columns of the identity. */
fdet_status fdet_launch_store_orbitals(fdet_port *port, const fdet_lattice_walkers *walkers, int32_t block,
                                       const fdet_batch *orbitals);
fdet_status fdet_launch_find_references(fdet_port *port, const fdet_lattice_walkers *walkers, bool identity,
                                        int32_t threads);
fdet_status fdet_launch_store_jastrow(fdet_port *port, fdet_lattice_status *status, const fdet_batch *jastrow,
                                      double *room);

fdet_status fdet_launch_read_jastrow(fdet_port *port, fdet_lattice_status *status, const fdet_batch *jastrow);

/* ---- pairing.cpp ---- */

/* Stores it and finds its reference, unless the call is skipped. Without `pairing`, it pairs the leading modes. */
fdet_status fdet_launch_store_pairing(fdet_port *port, const fdet_lattice_walkers *walkers, const fdet_batch *pairing);

/* ---- work.cpp ---- */

/* All that changes a walker. The first four build its tableaus afresh. */
typedef enum fdet_lattice_task {
  FDET_TASK_START,  /* at the leading modes of each block */
  FDET_TASK_LOAD,   /* at `occupied` if that has data, and otherwise where it is */
  FDET_TASK_ARRIVE, /* at `occupied`, with the info of a pack */
  FDET_TASK_DEPART, /* where it is */
  FDET_TASK_FLUSH,
  FDET_TASK_MEND, /* builds what the guard has condemned, in mid-walk */
  FDET_TASK_COMMIT,
  FDET_TASK_WALK
} fdet_lattice_task;

/* What a group keeps of its walker in scratch memory. Each includes the one before. */
typedef enum fdet_nearness { FDET_NOTHING_NEAR, FDET_BOOKS_NEAR, FDET_PANELS_NEAR } fdet_nearness;

typedef struct fdet_lattice_work {
  fdet_lattice_walkers walkers;
  fdet_lattice_task task;
  fdet_nearness nearness;
  fdet_slots slots;
  int64_t count;
  const int32_t *sources; /* of a gather, or NULL: only those gathered from -1 start, and their info says so */
  fdet_occupations occupied;
  fdet_mask mask, committed;
  fdet_moves moves;
  fdet_index choices;
  fdet_batch thresholds;
  double power;
  int32_t *accepted, *applied;
  bool resumes; /* whether a walk goes on from where an earlier launch left each walker */
} fdet_lattice_work;

int64_t fdet_lattice_scratch_bytes(const fdet_lattice_walkers *walkers, fdet_nearness nearness);
fdet_status fdet_launch_lattice_work(fdet_port *port, const fdet_lattice_work *work, int32_t threads);

/* ---- panel_walk.cpp and core_walk.cpp ---- */

/* The rows that a kernel has for a core of this delay. Its flush takes as many of v, with whole pairs of tiles, and a
 * square of u. */
FDET_INLINE int32_t fdet_core_capacity(int32_t delay) {
  return delay <= 16 ? 16 : delay <= 32 ? 32 : FDET_DEEPEST_CORE;
}

/* Walks of single hops in determinants, as far as the guard lets each walker go. The first needs a small lattice, with
 * FDET_PANELS_NEAR. */
fdet_status fdet_launch_panel_walk(fdet_port *port, const fdet_lattice_work *work);
int64_t fdet_core_walk_scratch_bytes(const fdet_lattice_walkers *walkers);
fdet_status fdet_launch_core_walk(fdet_port *port, const fdet_lattice_work *work, int32_t threads);

/* ---- measure.cpp ---- */

/* Every move's ratio for every walker; or, proposing, that of move w for walker w, where `ratios` may be NULL. */
fdet_status fdet_launch_lattice_ratios(fdet_port *port, const fdet_lattice_walkers *walkers, const fdet_moves *moves,
                                       const fdet_batch *ratios, bool proposing);

/* Each part of the contents may be NULL. Only the occupations, amplitudes and inversions are read. */
fdet_status fdet_launch_lattice_read(fdet_port *port, const fdet_lattice_walkers *walkers,
                                     const fdet_lattice_contents *contents);

/* For the walkers from `first` on: out(q, m) is the share of the particle at mode m in the reference's particle q. */
fdet_status fdet_launch_lattice_shares(fdet_port *port, const fdet_lattice_walkers *walkers, int32_t block,
                                       int64_t first, const fdet_batch *out);

/* The derivatives by a pairing, for all walkers. */
fdet_status fdet_launch_paired_derivatives(fdet_port *port, const fdet_lattice_walkers *walkers, const fdet_batch *out);

#ifdef __cplusplus
}
#endif

#endif
