/* A Pfaffian state on the CPU. A record holds a walker's whole matrix and dual, both skew, and the window: two rows, u
 * and v, for each pending move. The true dual is the stored one plus v u^T - u v^T for each, and so is skew whatever
 * the rounding. */
#ifndef FDET_CPU_PFAFFIAN_STATE_H
#define FDET_CPU_PFAFFIAN_STATE_H

#include "cpu/pfaffian/kernels.h"
#include "cpu/population/population.h"

/* The start of a record. */
typedef struct cpu_pairs_head {
  cpu_determinant pfaffian;
  fdet_guard guard; /* its `noted` is FDET_INFO_NOT_SKEW for a matrix that is broken for that reason */
  int32_t pending;
  int32_t row; /* of the live proposal, or the first of a block; -1 if an index was bad */
  double ratio[2];
} cpu_pairs_head;

struct cpu_pairs {
  cpu_population population;
  const cpu_pfaffian_kernels *kernels, *wide;
  const cpu_kernels *plain, *plain_wide; /* the determinant's, for copies and audits */
  fdet_guard_rules rules;
  int64_t n, delay;
  int64_t padded, ld; /* the rows of a matrix, and their length */
  /* Where the arrays start in a record, in bytes. The window follows the dual. `own` is the true row of the dual at the
   * candidate's row, and `moved` lists the rows that the sweep in hand has moved. */
  int64_t matrix, dual, candidate, own, moved;
  int64_t scratch;
  /* A live block move: its size, or -1; and for each walker its vectors, and then its rows. */
  int64_t block, staged_bytes;
  char *stage;
  size_t stage_bytes;
};

static inline cpu_pairs_head *cpu_pairs_at(const cpu_pairs *state, int64_t w) {
  return cpu_member_at(&state->population, w);
}

/* The matrix or the dual. */
static inline cpu_matrix cpu_pairs_square(const cpu_pairs *state, cpu_pairs_head *head, int64_t offset) {
  return (cpu_matrix){(char *)head + offset, state->population.type, state->n, state->n, state->ld, 1};
}

#endif
