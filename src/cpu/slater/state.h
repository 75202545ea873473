/* How a Slater state lies in memory. Each matrix is a member of its population. */
#ifndef FDET_CPU_STATE_H
#define FDET_CPU_STATE_H

#include "cpu/population/population.h"
#include "cpu/runtime/device.h"

/* The start of a record. */
typedef struct cpu_record {
  cpu_determinant determinant;

  /* The window and the run: see window.h. */
  int32_t moved, settled;
  int32_t first, end;

  /* The live proposal. */
  int32_t line; /* its row, or the first line of its block; -1 if an index is bad */
  double ratio[2];

  fdet_guard guard;

  int32_t rows[]; /* the window's, the settled ones first; `delay` of them */
} cpu_record;

/* The proposed blocks, apart from the records because their size is the caller's. */
typedef struct cpu_stage {
  char *memory;
  size_t bytes;
  bool live; /* false if the latest proposal was a single row */
  int64_t lines;
  bool columns;
  bool direct;                             /* the block goes straight into the dual, not through the window */
  int64_t core_ld;                         /* scalars from one row of its core to the next */
  int64_t values, fresh, core, bytes_each; /* byte offsets in one matrix's part, which starts with the lines */
} cpu_stage;

struct cpu_state {
  cpu_population population;
  const cpu_kernels *kernels, *in_double;
  fdet_guard_rules rules;
  double window_limit;
  fdet_type type;
  int64_t n, delay;
  int64_t run_rows;   /* the usual length of a run: a power of two */
  int64_t sweep_rows; /* rows decided together in a one-call sweep */
  int64_t rows_ahead; /* in a throng, a visit fetches the candidate of the matrix so far on */

  int64_t width;                        /* n, padded with zeros to whole vectors */
  int64_t ld;                           /* scalars from one row to the next, in each of these: */
  int64_t candidate, run, matrix, dual; /* byte offsets in a record */
  int64_t places;                       /* likewise; unless it borrows, they are the window's rows */
  int64_t scratch;                      /* bytes that a proposal or a flush needs */
  int64_t guard_scratch;                /* and that the guard does */

  cpu_stage stage;

  bool borrowed; /* `matrix` and `dual` then hold just the window's rows */
  fdet_batch duals;
};

static inline cpu_record *cpu_record_at(const cpu_state *state, int64_t w) {
  return cpu_member_at(&state->population, w);
}

static inline cpu_matrix cpu_square_at(const cpu_state *state, cpu_record *record, int64_t offset) {
  return (cpu_matrix){(char *)record + offset, state->type, state->n, state->n, state->ld, 1};
}

/* Empties the window and the run, whatever they hold. */
static inline void cpu_forget_window(cpu_record *record) {
  record->moved = record->settled = record->first = record->end = 0;
}

/* A code that leaves the matrix regular never hides one that does not, and shows again after it. */
static inline void cpu_flag(cpu_record *record, int32_t info) {
  record->guard.noted = info;
  if (fdet_gives_way(record->determinant.info)) record->determinant.info = info;
}

/* The visit of each matrix, or each listed one, with the work and scratch of one. */
static inline cpu_visit cpu_visit_of(const cpu_state_job *job, cpu_task *task, int64_t work, int64_t scratch) {
  return (cpu_visit){&job->state->population, job->walkers, task, job, work, scratch, NULL};
}

static inline fdet_status fdet_cpu_run_state(const cpu_state_job *job, cpu_task *task, int64_t work, int64_t scratch) {
  const cpu_visit visit = cpu_visit_of(job, task, work, scratch);
  return fdet_cpu_visit(&visit);
}

static inline fdet_status fdet_cpu_run_state_watched(const cpu_state_job *job, cpu_task *task, int64_t work,
                                                     int64_t scratch) {
  const cpu_visit visit = cpu_visit_of(job, task, work, scratch);
  return fdet_cpu_visit_watched(&visit);
}

/* ---- moves.c ---- */

fdet_status fdet_cpu_flush(const cpu_state *state);

/* ---- state.c ---- */

/* Forgets the window, and clears the dual's padding, which an overflow may have turned into NaN. */
void fdet_cpu_discard_window(const cpu_state *state, cpu_record *record);

/* Starts the guard of a matrix whose dual and determinant have come from outside. */
void fdet_cpu_adopt(const cpu_state *state, int64_t w, const cpu_worker *worker);

#endif
