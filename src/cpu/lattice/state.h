/* A lattice on the CPU.
 *
 * Each block of a walker has a tableau, with a row for each hole and a column for each particle. A mode's *slot* is its
 * particle's column, or the complement (~) of its hole's row. All tableaus start from the block's *reference*: that of
 * one well-conditioned configuration, made when the orbitals are loaded. A walker is then as many pivots away as it has
 * particles elsewhere. A load only marks walkers as unbuilt, and the next call builds each while it has it in the
 * cache.
 *
 * A paired lattice has one skew tableau, with a row and a column for every mode. Its reference is the vacuum's: the
 * balanced pairing. Its slots only tell the particles' order.
 */
#ifndef FDET_CPU_LATTICE_STATE_H
#define FDET_CPU_LATTICE_STATE_H

#include "cpu/lattice/tuning.h"
#include "cpu/population/population.h"
#include "cpu/runtime/device.h"
#include "lattice_guard.h"
#include "lattice_rules.h"

/* A checked move, without its padding. */
typedef struct cpu_move {
  int16_t ends[FDET_MAX_PAIRS][2];
  int32_t pairs;
  int32_t block;   /* of a *hop*: one pair, in a determinant that has both particles and holes; otherwise -1 */
  double coupling; /* of a hop: the Jastrow entry of its ends */
} cpu_move;

/* What a walker knows of one of its tableaus. */
typedef struct cpu_books {
  int64_t pending; /* pivots that wait for a flush */
  double wear;
  cpu_product determinant; /* of the balanced orbitals, with the particles in the order of their slots */
} cpu_books;

/* The start of a walker's record. */
typedef struct cpu_walker {
  int32_t packed_info, noted, inversions;
  int32_t field_life;        /* the hops until the field is summed afresh */
  uint32_t unbuilt, on_node; /* a bit for each block */
  cpu_move proposal;
  cpu_books books[];
} cpu_walker;

typedef struct cpu_block {
  int32_t first, modes, particles, holes;
  int32_t row_count, column_count; /* of the tableau */
  int64_t width, height;           /* its columns and rows, in whole vectors */
  int64_t ld, column_ld;           /* from one row to the next, and from one pending column to the next */
  int64_t table, columns, rows;    /* in a record: the tableau, and the two factors of its pending pivots */
  fdet_tableau_rules rules;
  void *orbitals;  /* as they were loaded, in rows of ld */
  void *reference; /* a tableau */
  void *dual;      /* of the reference: its row for a slot, times a mode's orbitals, is that mode's balanced entry */
  cpu_product determinant; /* the reference's */
  bool deficient;          /* the orbitals lack rank, so every configuration is on a node */
} cpu_block;

/* The part of a row of the Jastrow matrix outside which it is zero, in whole cache lines. */
typedef struct cpu_extent {
  int32_t first, end;
} cpu_extent;

typedef struct cpu_lattice_kernels cpu_lattice_kernels;

typedef struct cpu_lattice {
  cpu_population population;
  const cpu_lattice_kernels *kernels, *in_double;
  int64_t modes, padded_modes;
  int64_t occupied, slots, field, spare; /* in a record. The spare array serves one step at a time. */
  int64_t pivot_work, build_work;
  int64_t terms; /* that may be pending: the delay, or twice that if paired */
  bool paired;
  bool unbuilt; /* whether walkers may be so */

  /* The parameters lie in one allocation. A mode's bias is its own share in the logarithm of the amplitude: half its
   * diagonal entry of the Jastrow matrix, and the balance of its row. */
  void *parameters;
  size_t parameter_bytes;
  int8_t *block_of;
  int32_t *reference_slots, *exponents;
  double *diagonal, *bias;
  double *jastrow; /* NULL, or rows of padded_modes with zeros on the diagonal */
  cpu_extent *extents;

  cpu_move *moves; /* of the call in hand */
  int64_t move_room;
  int32_t count;
  cpu_block blocks[FDET_MAX_BLOCKS];
} cpu_lattice;

/* The arguments of a call. Each task reads those that its operation has. */
typedef struct cpu_lattice_job {
  const cpu_lattice *lattice;
  const fdet_walk *walk;
  const fdet_moves *moves;
  const fdet_batch *out;
  const fdet_mask *mask, *committed;
  const fdet_lattice_contents *contents;
} cpu_lattice_job;

/* A block's new reference, in double precision and in scratch memory. */
typedef struct cpu_draft {
  void *table; /* as many rows of `ld` as there are modes */
  int64_t ld;
  int32_t *holders; /* of each row: the hole whose row of the tableau it is, or ~j for row j of the inverse */
  int32_t *chosen;  /* the mode of each particle */
  int32_t *row_exponents, *column_exponents;
  cpu_product determinant;
  bool deficient;
} cpu_draft;

/* A task's item is a walker. Scratch is in bytes. */
struct cpu_lattice_kernels {
  int64_t span;
  /* Only the kernels in double precision make drafts. Without memory it only counts the bytes, which it returns. */
  int64_t (*draft)(cpu_draft *draft, const cpu_block *block, const cpu_matrix *orbitals, const cpu_worker *worker);
  void (*adopt)(cpu_lattice *lattice, int b, const cpu_draft *draft, const cpu_matrix *orbitals);
  void (*adopt_pairing)(cpu_lattice *lattice, const cpu_matrix *pairing, double *scratch /* two for each mode */);
  void (*copy)(const cpu_matrix *to, const cpu_matrix *from);
  void (*build)(const cpu_lattice *lattice, int64_t w, const cpu_worker *worker); /* what is unbuilt */
  cpu_task *walk, *ratios, *propose, *accept, *derivatives;
  int64_t (*derivative_scratch)(const cpu_lattice *lattice);
};

static inline cpu_walker *cpu_walker_at(const cpu_lattice *lattice, int64_t w) {
  return cpu_member_at(&lattice->population, w);
}

static inline void *cpu_part_of(cpu_walker *walker, int64_t offset) { return (char *)walker + offset; }

static inline void cpu_mark_unbuilt(const cpu_lattice *lattice, cpu_walker *walker) {
  walker->unbuilt = (1U << lattice->count) - 1;
  walker->on_node = 0;
  walker->field_life = 0;
}

static inline int32_t cpu_info_of(const cpu_walker *walker) {
  return walker->on_node ? FDET_INFO_SINGULAR : walker->noted;
}

static inline cpu_move cpu_move_of(const cpu_lattice *lattice, const fdet_moves *moves, int64_t i) {
  cpu_move move = {.block = -1};
  for (int64_t pair = 0; pair < moves->pairs; pair++) {
    if (fdet_end_at(moves, i, pair, 0) < 0) continue;
    for (int end = 0; end < 2; end++) move.ends[move.pairs][end] = (int16_t)fdet_end_at(moves, i, pair, end);
    move.pairs++;
  }
  const int a = move.ends[0][0], b = move.ends[0][1];
  if (move.pairs != 1 || lattice->block_of[a] != lattice->block_of[b]) return move;
  const cpu_block *block = &lattice->blocks[lattice->block_of[a]];
  if (block->particles && block->holes && !lattice->paired) move.block = (uint8_t)lattice->block_of[a];
  if (lattice->jastrow) move.coupling = lattice->jastrow[a * lattice->padded_modes + b];
  return move;
}

/* state.c. Runs a task that builds each walker, if need be, and then has this much work. It may be interrupted. */
fdet_status fdet_cpu_run_lattice(cpu_lattice *lattice, const cpu_lattice_job *job, cpu_task *task, int64_t work,
                                 int64_t scratch, cpu_part *skipped);

static inline size_t cpu_jastrow_bytes(const cpu_lattice *lattice) {
  return (size_t)(lattice->modes * lattice->padded_modes) * sizeof(double);
}

/* contents.c */
fdet_status fdet_cpu_load_lattice(fdet_lattice_state *state, const fdet_lattice_contents *contents);
fdet_status fdet_cpu_read_lattice(fdet_lattice_state *state, const fdet_lattice_contents *contents);

/* moves.c */
fdet_status fdet_cpu_walk(fdet_lattice_state *state, const fdet_walk *walk);
fdet_status fdet_cpu_lattice_ratios(fdet_lattice_state *state, const fdet_moves *moves, const fdet_batch *ratios);
fdet_status fdet_cpu_propose_hops(fdet_lattice_state *state, const fdet_moves *moves, const fdet_batch *ratios);
fdet_status fdet_cpu_accept_hops(fdet_lattice_state *state, const fdet_mask *mask, const fdet_mask *committed);

#endif
