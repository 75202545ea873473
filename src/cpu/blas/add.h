/* Sums and conversions of matrices. A term whose columns are contiguous is transposed in registers. One of another type
 * or layout passes through a tile on the stack. The sum may overwrite a term: each element is read before it is
 * written, and only once. */
#ifndef FDET_CPU_ADD_H
#define FDET_CPU_ADD_H

#include <stdlib.h>

#include "cpu/simd/copy.h"

typedef struct addend {
  cpu_matrix matrix;
  scalar factor;
  bool conjugate;
  int64_t stride; /* to the next matrix */
} addend;

typedef struct addition {
  addend terms[2];
  int count; /* of the terms whose factor is not 0 */
  cpu_matrix sum;
  int64_t matrices, stride; /* that are added at once, and from one sum to the next */
} addition;

INLINE bool is_one(scalar a) { return real_part(a) == 1 && imaginary_part(a) == 0; }

INLINE bool lies_in_rows(const cpu_matrix *a) { return a->type == SCALAR_TYPE && a->column_stride == 1; }

INLINE bool lies_in_columns(const cpu_matrix *a) { return a->type == SCALAR_TYPE && a->row_stride == 1; }

/* With `plain`, all factors are 1 and nothing is conjugated. */
INLINE vector weighted(const addend *term, bool plain, vector a) {
  if (plain) return a;
  if (PARTS == 2 && term->conjugate) a = conjugates(a);
  return PARTS == 2 && is_one(term->factor) ? a : scaled(term->factor, a);
}

INLINE vector load_up_to(const scalar *from, int64_t count) {
  return count == SPAN ? load(from) : load_some(from, count);
}

INLINE void store_up_to(scalar *to, vector a, int64_t count) {
  if (count == SPAN) {
    store(to, a);
  } else {
    store_some(to, a, count);
  }
}

INLINE const scalar *row_of_term(const addend *term, int64_t w, int64_t i) {
  return (const scalar *)term->matrix.data + w * term->stride + i * term->matrix.row_stride;
}

/* The first `count` of a vector's elements of the sum, from column j of the terms' rows. */
INLINE vector sum_at(const addend *terms, int used, bool plain, const scalar *const *rows, int64_t j, int64_t count) {
  vector sum = splat(0);
  UNROLL for (int t = 0; t < used; t++) {
    const vector part = weighted(&terms[t], plain, load_up_to(rows[t] + j, count));
    sum = t ? sum + part : part;
  }
  return sum;
}

INLINE void add_rows_of(const addition job, int used, bool plain) {
  for (int64_t w = 0; w < job.matrices; w++) {
    for (int64_t i = 0; i < job.sum.rows; i++) {
      const scalar *rows[2] = {NULL, NULL};
      UNROLL for (int t = 0; t < used; t++) rows[t] = row_of_term(&job.terms[t], w, i);
      scalar *sum = (scalar *)job.sum.data + w * job.stride + i * job.sum.row_stride;
      int64_t j = 0;
      UNROLL_FOUR for (; j + SPAN <= job.sum.columns; j += SPAN)
          store(sum + j, sum_at(job.terms, used, plain, rows, j, SPAN));
      const int64_t rest = job.sum.columns - j;
      if (rest) store_some(sum + j, sum_at(job.terms, used, plain, rows, j, rest), rest);
    }
  }
}

INLINE bool is_plain(const addition *job) {
  const addend *a = &job->terms[0], *b = &job->terms[1];
  return job->count == 2 && is_one(a->factor) && is_one(b->factor) && !a->conjugate && !b->conjugate;
}

/* Rows without gaps become one, and then so do matrices. */
INLINE addition flattened(addition job) {
  bool rows_join = job.sum.row_stride == job.sum.columns, matrices_join = job.stride == job.sum.rows * job.sum.columns;
  for (int t = 0; t < job.count; t++) {
    rows_join &= job.terms[t].matrix.row_stride == job.sum.columns;
    matrices_join &= job.terms[t].stride == job.stride;
  }
  if (!rows_join) return job;
  job.sum.columns *= job.sum.rows * (matrices_join ? job.matrices : 1);
  job.sum.rows = 1;
  if (matrices_join) job.matrices = 1;
  return job;
}

/* For matrices that all lie in rows. */
OUTLINE void add_rows(const addition *given) {
  const addition job = flattened(*given);
  if (is_plain(&job)) {
    add_rows_of(job, 2, true);
  } else if (job.count == 2) {
    add_rows_of(job, 2, false);
  } else if (job.count == 1) {
    add_rows_of(job, 1, false);
  } else {
    add_rows_of(job, 0, false);
  }
}

/* A square of a vector's side, or a part of one. The first term lies in columns, and the second in rows. */
INLINE void add_square(const addition *job, bool plain, const scalar *column, const scalar *row, scalar *sum,
                       int64_t height, int64_t width) {
  vector square[SPAN];
  UNROLL for (int v = 0; v < SPAN; v++, column += job->terms[0].matrix.column_stride) square[v] =
      v < width ? load_up_to(column, height) : splat(0);
  transpose(square, PARTS);
  UNROLL for (int v = 0; v < SPAN; v++, row += job->terms[1].matrix.row_stride, sum += job->sum.row_stride) {
    if (v == height) break;
    const vector second = weighted(&job->terms[1], plain, load_up_to(row, width));
    store_up_to(sum, weighted(&job->terms[0], plain, square[v]) + second, width);
  }
}

INLINE void add_squares_of(const addition job, bool plain) {
  for (int64_t w = 0; w < job.matrices; w++) {
    for (int64_t i = 0; i < job.sum.rows; i += SPAN) {
      const int64_t height = fdet_min(SPAN, job.sum.rows - i), step = job.terms[0].matrix.column_stride;
      const scalar *columns = row_of_term(&job.terms[0], w, i), *rows = row_of_term(&job.terms[1], w, i);
      scalar *sum = (scalar *)job.sum.data + w * job.stride + i * job.sum.row_stride;
      int64_t j = 0;
      for (; height == SPAN && j + SPAN <= job.sum.columns; j += SPAN)
        add_square(&job, plain, columns + j * step, rows + j, sum + j, SPAN, SPAN);
      for (; j < job.sum.columns; j += SPAN)
        add_square(&job, plain, columns + j * step, rows + j, sum + j, height, fdet_min(SPAN, job.sum.columns - j));
    }
  }
}

OUTLINE void add_squares(const addition *job) {
  if (is_plain(job)) {
    add_squares_of(*job, true);
  } else {
    add_squares_of(*job, false);
  }
}

INLINE bool lies_all_in_rows(const addition *job) {
  bool all = lies_in_rows(&job->sum);
  for (int t = 0; t < job->count; t++) all &= lies_in_rows(&job->terms[t].matrix);
  return all;
}

INLINE bool suits_squares(const addition *job) {
  return job->count == 2 && lies_in_rows(&job->sum) && lies_in_columns(&job->terms[0].matrix) &&
         lies_in_rows(&job->terms[1].matrix);
}

/* A block must fit in a tile, unless all matrices lie in rows. */
static void add_block(const addition *job, int64_t i, int64_t j, int64_t rows, int64_t columns) {
  _Alignas(CACHE_LINE) scalar tiles[2][COPY_TILE * COPY_TILE];
  addition block = *job;
  for (int t = 0; t < job->count; t++) {
    const cpu_matrix term = block_of(&job->terms[t].matrix, i, j, rows, columns);
    block.terms[t].matrix = lies_in_rows(&term) ? term : matrix_of(tiles[t], rows, columns, COPY_TILE);
    if (!lies_in_rows(&term)) copy_matrix(&block.terms[t].matrix, &term);
  }
  const cpu_matrix sum = block_of(&job->sum, i, j, rows, columns);
  block.sum = lies_in_rows(&sum) ? sum : matrix_of(tiles[0], rows, columns, COPY_TILE);
  add_rows(&block);
  if (!lies_in_rows(&sum)) copy_matrix(&sum, &block.sum);
}

static void add_band(const void *argument, int64_t band) {
  const addition *job = argument;
  const addend *first = &job->terms[0];
  const int64_t i = band * COPY_TILE, rows = fdet_min(COPY_TILE, job->sum.rows - i);
  if (job->count == 1 && is_one(first->factor) && !first->conjugate) {
    const cpu_matrix to = block_of(&job->sum, i, 0, rows, job->sum.columns);
    const cpu_matrix from = block_of(&first->matrix, i, 0, rows, job->sum.columns);
    copy_matrix(&to, &from);
    return;
  }
  const int64_t step = lies_all_in_rows(job) ? job->sum.columns : COPY_TILE;
  for (int64_t j = 0; j < job->sum.columns; j += step) add_block(job, i, j, rows, fdet_min(step, job->sum.columns - j));
}

INLINE addition addition_at(const cpu_add_job *views, int64_t w) {
  const bool by_columns = llabs(views->c->row_stride) < llabs(views->c->column_stride);
  addition job = {.sum = cpu_matrix_at(views->c, w), .matrices = 1, .stride = views->c->stride};
  if (by_columns) job.sum = cpu_transposed(job.sum);
  for (int t = 0; t < 2; t++) {
    const fdet_term *term = t ? views->b : views->a;
    if (!term || (term->factor[0] == 0 && term->factor[1] == 0)) continue;
    const cpu_matrix matrix = cpu_matrix_at(&term->matrix, w);
    job.terms[job.count++] =
        (addend){by_columns ? cpu_transposed(matrix) : matrix, scalar_of((real)term->factor[0], (real)term->factor[1]),
                 PARTS == 2 && term->conjugate, term->matrix.stride};
  }
  if (job.count == 2 && lies_in_rows(&job.terms[0].matrix) && !lies_in_rows(&job.terms[1].matrix)) {
    const addend first = job.terms[0];
    job.terms[0] = job.terms[1];
    job.terms[1] = first;
  }
  return job;
}

/* An item is a group of small matrices, or one of any size. */
static void add(const void *argument, int64_t group, const cpu_worker *worker) {
  const cpu_add_job *views = argument;
  const int64_t first = group * views->group, end = fdet_min(first + views->group, views->c->count);
  for (int64_t w = first; w < end; w++) {
    addition job = addition_at(views, w);
    const bool in_rows = lies_all_in_rows(&job), small = job.sum.rows * job.sum.columns <= SQUARES_ELEMENTS;
    if (in_rows && views->whole) {
      job.matrices = end - first;
      add_rows(&job);
      return;
    }
    if (views->whole && small && suits_squares(&job)) {
      job.matrices = end - first;
      add_squares(&job);
      return;
    }
    fdet_cpu_divide(worker->threads, (job.sum.rows + COPY_TILE - 1) / COPY_TILE, add_band, &job);
  }
}

#endif
