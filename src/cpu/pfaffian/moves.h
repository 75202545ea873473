/* The moves of a Pfaffian state's walker. */
#ifndef FDET_CPU_PFAFFIAN_MOVES_H
#define FDET_CPU_PFAFFIAN_MOVES_H

#include "cpu/pfaffian/walker.h"

/* ---- Single rows ------------------------------------------------------------------------------------------------- */

/* Room for a vector, a row of the dual, and the products of a vector with the dual and the window. */
typedef struct row_scratch {
  scalar *values, *own, *products;
} row_scratch;

INLINE row_scratch lay_out_rows(arena *memory, const cpu_pairs *state) {
  scalar *values = take_scalars(memory, state->ld), *own = take_scalars(memory, state->ld);
  return (row_scratch){values, own, take_scalars(memory, state->padded + 2 * state->delay + 8)};
}

INLINE row_scratch rows_of(const walker *s) { return lay_out_rows(&(arena){s->worker->scratch, 0}, s->state); }

OUTLINE void find_true_row(const walker *s, int64_t row, scalar *out) {
  const skew_elimination e = {s->dual, s->window, .pending = 2 * (int64_t)s->head->pending};
  update_row(&e, row, s->dual.data + row * s->ld, out, s->width, false);
  put(out, row, ZERO);
}

/* Vector j of a matrix, padded, and without its entry at the row. */
INLINE void take_vector(const walker *s, const cpu_matrix *values, int64_t j, int64_t row, scalar *to) {
  const scalar *from = (const scalar *)values->data + j * values->row_stride;
  fill_row(to + vector_start(s->n), s->width - vector_start(s->n), ZERO);
  if (values->column_stride == 1) {
    copy_run(to, from, s->n);
  } else {
    for (int64_t i = 0; i < s->n; i++) to[i] = from[i * values->column_stride];
  }
  put(to, row, ZERO);
}

/* Writes the ratios of vectors `first` on to `out`, from its entry `skipped` on. A negative row gives NaN. */
INLINE void write_ratios(const walker *s, int64_t row, const scalar *own, const cpu_matrix *values, int64_t first,
                         const cpu_matrix *out, int64_t skipped) {
  scalar *taken = rows_of(s).values;
  for (int64_t j = skipped; j < out->columns; j++) {
    if (row >= 0) take_vector(s, values, first + j, row, taken);
    ((scalar *)out->data)[j * out->column_stride] = row < 0 ? NOT_A_NUMBER : dot(own, taken, s->width);
  }
}

/* A code that leaves the matrix usable. */
INLINE void flag(cpu_pairs_head *head, int32_t code) {
  if (fdet_is_regular(head->pfaffian.info)) head->pfaffian.info = head->guard.noted = code;
}

INLINE void note_proposal(cpu_pairs_head *head, int64_t row, scalar ratio) {
  head->row = (int32_t)row;
  head->ratio[0] = real_part(ratio);
  head->ratio[1] = imaginary_part(ratio);
  if (row < 0) flag(head, FDET_INFO_BAD_INDEX);
}

INLINE void propose_row(const walker *s, const fdet_move *move, int64_t w) {
  const int64_t row = fdet_index_at(move->row, w, 0, s->n);
  const cpu_matrix values = cpu_matrix_at(move->values, w);
  scalar ratio = NOT_A_NUMBER;
  if (row >= 0) {
    take_vector(s, &values, 0, row, s->candidate);
    find_true_row(s, row, s->own);
    ratio = dot(s->own, s->candidate, s->width);
  }
  note_proposal(s->head, row, ratio);
  if (!move->ratios) return;
  const cpu_matrix out = cpu_matrix_at(move->ratios, w);
  *(scalar *)out.data = ratio;
  write_ratios(s, row, s->own, &values, 0, &out, 1);
}

INLINE void store_line(const walker *s, int64_t row, const scalar *values) {
  for (int64_t i = 0; i < s->n; i++) s->matrix.data[i * s->ld + row] = negated(values[i]);
  copy_row(s->matrix.data + row * s->ld, values, s->width);
}

/* The move's u is the true dual times the candidate, less 1 at the row. Its v is the true row over the ratio. */
INLINE void enter_window(const walker *s, scalar ratio) {
  const int64_t row = s->head->row, rows = 2 * (int64_t)s->head->pending;
  scalar *products = rows_of(s).products, *weights = products + s->width, *u = s->window + rows * s->ld;
  dots(products, &(row_set){s->dual.data, s->ld, NULL, s->width + rows}, s->candidate, s->width);
  for (int64_t d = 0; d < rows; d += 2) {
    const scalar with_u = weights[d];
    weights[d] = weights[d + 1];
    weights[d + 1] = negated(with_u);
  }
  copy_row(u, products, s->width);
  subtract_rows(u, weights, &(row_set){s->window, s->ld, NULL, rows}, s->width);
  put(u, row, sum_of(ratio, negated(ONE)));
  scale_row(u + s->ld, reciprocal(ratio), s->own, s->width);
  s->head->pending++;
}

/* ---- Blocks, as pfaffian.h tells ----------------------------------------------------------------------------------
 */

typedef struct block_move {
  int64_t k;
  scalar *vectors; /* staged, each with zeros in the columns of later rows */
  int32_t *rows;
  scalar *outer, *images, *solved; /* the vectors without any moved column; Y; S^-1 Y */
  triangle schur;
  cpu_worker rest;
} block_move;

INLINE block_move lay_out_block(arena *memory, const cpu_pairs *state, int64_t k) {
  block_move b = {.k = k};
  b.outer = take_scalars(memory, k * state->ld);
  b.images = take_scalars(memory, 2 * k * state->ld);
  b.solved = take_scalars(memory, 2 * k * state->ld);
  b.schur = take_triangle(memory, 2 * k);
  b.rest = (cpu_worker){take_bytes(memory, 0), 1};
  return b;
}

INLINE block_move block_at(const walker *s, int64_t w) {
  block_move b = lay_out_block(&(arena){s->worker->scratch, 0}, s->state, s->state->block);
  b.vectors = (scalar *)(s->state->stage + w * s->state->staged_bytes);
  b.rows = (int32_t *)(b.vectors + b.k * s->ld);
  return b;
}

static int64_t state_scratch(const cpu_pairs *state, int64_t block) {
  arena rows = {0}, blocks = {0};
  lay_out_rows(&rows, state);
  lay_out_block(&blocks, state, block);
  const fdet_skew_job call = {.a.rows = 2 * block, .inverting = true};
  blocks.used += one_scratch(&(cpu_skew_job){&call, state->wide, false});
  return fdet_max(fdet_max(rows.used, blocks.used), guard_scratch(state));
}

/* Finds Y and S, on a flushed walker, and eliminates S. Returns its info, and leaves its Pfaffian in `value`. */
static int32_t eliminate_border(const walker *s, const block_move *b, bool inverting, double *value) {
  const int64_t k = b->k, ld = s->ld;
  copy_row(b->outer, b->vectors, k * ld);
  for (int64_t j = 0; j < k; j++) {
    for (int64_t l = 0; l < j; l++) b->outer[j * ld + b->rows[l]] = ZERO;
    copy_row(b->images + (2 * j + 1) * ld, s->dual.data + b->rows[j] * ld, s->width);
  }
  multiply(&(product){b->images, 2 * ld, k, s->width, s->n, {b->outer, ld, 1}, plain_rows(s->dual.data, ld), true});
  for (int64_t i = 0; i < 2 * k; i++) {
    const scalar *image = b->images + i * ld;
    scalar *row = b->schur.data + i * b->schur.ld;
    for (int64_t l = 0; 2 * l < i; l++) {
      const scalar between = i % 2 ? ZERO : b->vectors[i / 2 * ld + b->rows[l]];
      row[2 * l] = sum_of(between, negated(dot(image, b->outer + l * ld, s->width)));
      row[2 * l + 1] = negated(image[b->rows[l]]);
    }
  }
  int32_t info = 0;
  const fdet_batch schur = batch_of(&b->schur);
  const fdet_skew_job call = {schur, schur, inverting, FDET_READING_LOWER, SCALAR_TYPE, {.info = &info}, value};
  eliminate_one(&(cpu_skew_job){&call, s->state->wide, false}, 0, &b->rest);
  return info;
}

/* Tells whether the rows are in range and distinct. */
INLINE bool stage_block(const walker *s, const block_move *b, const cpu_pairs_job *job, int64_t w) {
  const cpu_matrix values = cpu_matrix_at(job->values, w);
  fill_row(b->vectors, b->k * s->ld, ZERO);
  for (int64_t j = 0; j < b->k; j++) {
    const int64_t row = fdet_index_at(job->rows, w, j, s->n);
    if (row < 0) return false;
    b->rows[j] = (int32_t)row;
    take_vector(s, &values, j, row, b->vectors + j * s->ld);
    for (int64_t l = 0; l < j; l++) {
      if (b->rows[l] == row) return false;
      b->vectors[l * s->ld + row] = ZERO;
    }
  }
  return true;
}

static void propose_block(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const walker s = walker_at(job->state, w, worker);
  const block_move b = block_at(&s, w);
  const bool sound = stage_block(&s, &b, job, w);
  double value[2] = {NAN, NAN};
  flush_walker(&s);
  if (sound && !fdet_is_broken(s.head->pfaffian.info)) eliminate_border(&s, &b, false, value);
  const scalar ratio = scalar_of((real)value[0], (real)value[1]);
  note_proposal(s.head, sound ? 0 : -1, ratio);
  if (job->out) *scalars_at(job->out, w) = ratio;
}

/* Tells whether the dual could be updated. */
static bool apply_block(const walker *s, const block_move *b) {
  const int64_t rows = 2 * b->k, ld = s->ld;
  if (eliminate_border(s, b, true, NULL)) return false;
  for (int64_t j = 0; j < b->k; j++) {
    const int64_t row = b->rows[j];
    fill_row(s->dual.data + row * ld, s->width, ZERO);
    for (int64_t i = 0; i < s->n; i++) s->dual.data[i * ld + row] = ZERO;
    for (int64_t i = 0; i < rows; i++) b->images[i * ld + row] = i == 2 * j ? ONE : ZERO;
  }
  const left_factor inverse = {b->schur.data, b->schur.ld, 1};
  multiply(&(product){b->solved, ld, rows, s->width, rows, inverse, plain_rows(b->images, ld), true});
  multiply(&(product){s->dual.data, ld, s->n, s->width, rows, {b->images, 1, ld}, plain_rows(b->solved, ld), false});
  mirror_triangle(&s->dual, REAL_MAX);
  return true;
}

/* ---- Commits ----------------------------------------------------------------------------------------------------- */

INLINE void count_move(cpu_pairs_head *head, scalar ratio, int64_t rows) {
  cpu_determinant_scale(&head->pfaffian, product_of(ratio), PARTS == 1);
  head->guard.patience -= (int32_t)rows;
}

/* An audit costs no more than the move, so one always follows. */
OUTLINE void commit_block(const walker *s, int64_t w, scalar ratio, fdet_fate fate) {
  const block_move b = block_at(s, w);
  if (!b.k) return;
  for (int64_t j = 0; j < b.k; j++) store_line(s, b.rows[j], b.vectors + j * s->ld);
  const bool applied = fate == FDET_APPLY && apply_block(s, &b);
  if (applied) count_move(s->head, ratio, 1);
  tend(s, applied ? FDET_AUDIT : FDET_INVERSION);
}

INLINE void commit_row(const walker *s, scalar ratio, fdet_fate fate) {
  cpu_pairs_head *head = s->head;
  store_line(s, head->row, s->candidate);
  if (fate == FDET_RENEW) {
    tend(s, FDET_INVERSION);
    return;
  }
  const float cancellation =
      fdet_is_guarded(&s->state->rules) ? (float)cancellation_of(s->candidate, s->own, s->width) : 0;
  const fdet_guard *guard = &head->guard;
  const bool calm = guard->patience > 1 &&
                    fdet_is_calm(guard->ratio_limit, guard->cancellation_limit, (float)size_of(ratio), cancellation);
  enter_window(s, ratio);
  count_move(head, ratio, 1);
  if (!calm || head->pending == s->state->delay) flush_walker(s);
  if (!calm) tend(s, FDET_AUDIT);
}

/* For a proposal that is wanted. Tells whether it was committed. */
static bool commit_proposal(const walker *s, int64_t w, bool force, bool block) {
  cpu_pairs_head *head = s->head;
  const scalar ratio = scalar_of((real)head->ratio[0], (real)head->ratio[1]);
  const fdet_fate fate = fdet_fate_of(head->pfaffian.info, is_finite(ratio), is_finite(reciprocal(ratio)), force);
  if (fate == FDET_REFUSE) {
    flag(head, FDET_INFO_REFUSED);
  } else if (block) {
    commit_block(s, w, ratio, fate);
  } else {
    commit_row(s, ratio, fate);
  }
  return fate != FDET_REFUSE;
}

INLINE void decide(const walker *s, int64_t w, const fdet_commit *commit, bool block) {
  const bool wanted = fdet_mask_at(commit->mask, w) && s->head->row >= 0;
  fdet_mask_set(commit->committed, w, wanted && commit_proposal(s, w, commit->force, block));
}

static void move_pairs(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_pairs_job *job = argument;
  const fdet_move *move = job->move;
  const walker s = walker_at(job->state, w, worker);
  if (move->before) decide(&s, w, move->before, job->state->block >= 0);
  if (move->values) propose_row(&s, move, w);
  if (move->after) decide(&s, w, move->after, false);
}

#endif
