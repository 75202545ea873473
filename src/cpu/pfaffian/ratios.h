/* What can be asked of a Pfaffian state's walker without moving it: ratios, and rows of the dual. */
#ifndef FDET_CPU_PFAFFIAN_RATIOS_H
#define FDET_CPU_PFAFFIAN_RATIOS_H

#include "cpu/blas/table.h"
#include "cpu/pfaffian/moves.h"

/* A walker may be listed many times, so its info is set in one atomic step. */
INLINE void flag_bad_row(cpu_pairs_head *head) {
  if (!fdet_is_regular(__atomic_load_n(&head->pfaffian.info, __ATOMIC_RELAXED))) return;
  __atomic_store_n(&head->pfaffian.info, FDET_INFO_BAD_INDEX, __ATOMIC_RELAXED);
  __atomic_store_n(&head->guard.noted, FDET_INFO_BAD_INDEX, __ATOMIC_RELAXED);
}

static void query_pairs(const void *argument, int64_t e, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const fdet_pairs_query *query = job->query;
  const walker s = walker_at(job->state, cpu_listed_member(&job->state->population, query->walkers, e), worker);
  const cpu_matrix whole = cpu_matrix_at(query->out, e);
  scalar *own = rows_of(&s).own;
  if (fdet_query_flushes(query, s.n)) flush_walker(&s);
  for (int64_t i = 0; i < whole.rows; i++) {
    const int64_t row = fdet_index_at(query->rows, e, i, s.n);
    const cpu_matrix out = block_of(&whole, i, 0, 1, whole.columns);
    if (row < 0) {
      fill_matrix(&out, NOT_A_NUMBER);
      flag_bad_row(s.head);
      continue;
    }
    find_true_row(&s, row, own);
    if (query->values) {
      const cpu_matrix values = cpu_matrix_at(query->values, e);
      write_ratios(&s, row, own, &values, i * out.columns, &out, 0);
    } else {
      export_rows(&out, own, s.ld);
    }
  }
}

static int64_t table_scratch(const cpu_pairs *state, int64_t vectors) {
  arena memory = {0};
  lay_out_table(&memory, fdet_max(state->n, vectors), state->n);
  return memory.used;
}

static void tabulate_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const walker s = walker_at(job->state, w, worker);
  const cpu_matrix out = cpu_matrix_at(job->out, w), dual = square_of(&s.dual), values = cpu_matrix_at(job->values, w);
  const table_memory t = lay_out_table(&(arena){worker->scratch, 0}, fdet_max(s.n, out.columns), s.n);
  flush_walker(&s);
  write_table(&out, &dual, &values, &t);
}

#endif
