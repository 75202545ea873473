/* What the drivers ask of the kernels, which exist once for each scalar type and instruction set. */
#ifndef FDET_CPU_KERNELS_H
#define FDET_CPU_KERNELS_H

#include "backend.h"
#include "cpu/lu/determinant.h"
#include "cpu/runtime/runner.h"
#include "views.h"

/* One matrix of a view. */
typedef struct cpu_matrix {
  void *data;
  fdet_type type;
  int64_t rows, columns, row_stride, column_stride;
} cpu_matrix;

static inline cpu_matrix cpu_matrix_at(const fdet_batch *view, int64_t w) {
  void *data = view->rows && view->columns ? fdet_matrix_at(view, w) : NULL;
  return (cpu_matrix){data, view->type, view->rows, view->columns, view->row_stride, view->column_stride};
}

static inline cpu_matrix cpu_transposed(cpu_matrix a) {
  return (cpu_matrix){a.data, a.type, a.columns, a.rows, a.column_stride, a.row_stride};
}

typedef struct cpu_invert_job {
  const fdet_batch *a, *inverse; /* `inverse` may be NULL */
  const fdet_determinants *determinants;
  const struct cpu_kernels *wide; /* those in double precision, for a second try */
} cpu_invert_job;

typedef struct cpu_factor_job {
  const fdet_batch *a;
  int32_t *pivots, *info;
} cpu_factor_job;

typedef struct cpu_solve_job {
  char operation;
  bool inverting; /* `b` is only written, and gets the inverse */
  const fdet_batch *lu, *b;
  const int32_t *pivots;
  int32_t *info;
} cpu_solve_job;

typedef struct cpu_add_job {
  const fdet_term *a, *b;
  const fdet_batch *c;
  int64_t group; /* the matrices in an item, which is 1 with pointers */
  bool whole;    /* an item is too short to share out or to interrupt */
} cpu_add_job;

typedef struct cpu_state cpu_state;

/* The arguments of a call on a state. Each task reads those that its operation has. */
typedef struct cpu_state_job {
  const cpu_state *state;
  const fdet_index *lines, *walkers;
  const fdet_batch *values, *out;
  const fdet_move *move;
  const fdet_sweep *sweep;
  const fdet_query *query;
  int64_t groups;            /* of the matrices, which are the items of a move, a flush or a query */
  bool thronged;             /* they do not fit the cache */
  const void *packed_values; /* NULL, or by `pack_table` */
} cpu_state_job;

/* A task's item is one matrix, unless it says otherwise. Scratch is in bytes. */
typedef struct cpu_kernels {
  int64_t span;  /* scalars in a vector */
  int64_t lanes; /* real numbers in a vector */

  /* The source may have the other precision. */
  void (*copy)(const cpu_matrix *to, const cpu_matrix *from);
  cpu_task *add;

  /* The matrices may have single precision where the kernels have double. `inverse` may be NULL. */
  cpu_determinant (*invert)(const cpu_matrix *a, const cpu_matrix *inverse, const cpu_worker *worker);
  cpu_task *invert_lanes, *factor_lanes; /* an item is `lanes` matrices */
  cpu_task *invert_one, *lu_factor, *lu_solve;
  int64_t (*elimination_scratch)(int64_t rows, int64_t columns);
  int64_t (*invert_scratch)(int64_t n, int32_t threads); /* for `invert` with an inverse, on up to so many threads */
  int64_t (*one_scratch)(const cpu_invert_job *job, int32_t threads);
  int64_t (*lanes_scratch)(const cpu_invert_job *job);
  int64_t (*factor_lanes_scratch)(int64_t n);
  int64_t (*solve_scratch)(int64_t n, int64_t columns, int32_t threads);

  cpu_task *move, *propose_block, *sweep, *flush, *query, *row_ratios, *ratio_table, *inverse_rows;
  double (*drift)(const cpu_state *state, int64_t w, const cpu_worker *worker); /* flushes */
  /* Its scratch is four padded rows, and four scalars. */
  double (*drift_of)(const cpu_matrix *padded, const cpu_matrix *dual, const cpu_worker *worker);
  bool (*is_finite)(const cpu_matrix *padded);
  fdet_audit (*audit)(const cpu_matrix *padded, const cpu_matrix *dual, const cpu_worker *worker);
  int64_t (*audit_scratch)(int64_t n);
  void (*stage_renewal)(const cpu_matrix *to, const cpu_matrix *padded, const double *weights,
                        const fdet_guard_rules *rules, int attempt);
  double (*finish_renewal)(const cpu_matrix *dual, const cpu_matrix *padded, const double *weights);
  fdet_survey (*survey)(const cpu_matrix *dual, const cpu_matrix *padded, const double *weights, double *found);
  void (*break_matrix)(const cpu_state *state, int64_t w, const cpu_determinant *determinant);
  int64_t (*flush_scratch)(const cpu_state *state); /* enough for single rows too */
  /* Enough for any of these with a window, or a block move, of `lines`. */
  int64_t (*state_scratch)(const cpu_state *state, int64_t lines, bool columns);
  int64_t (*table_scratch)(const cpu_state *state, int64_t vectors);
  bool (*pack_table)(void *memory, int64_t bytes, const cpu_matrix *table, const cpu_matrix *values);
} cpu_kernels;

#endif
