/* A Metropolis sweep in one call, a block of rows at a time.
 *
 * One product gives the table of overlaps between the block's rows of the dual and its proposals. Its diagonal holds
 * the next ratio as long as each accepted move is eliminated from it, in place. A rejected proposal stays in its own
 * column, and is never used. What is left among the accepted rows and columns is their core, which is folded in. */
#ifndef FDET_CPU_SWEEP_H
#define FDET_CPU_SWEEP_H

#include "cpu/kernels/block.h"

typedef struct sweeper {
  folding folding;
  scalar *proposals, *table;
  int32_t *accepted; /* the rows that have moved in this sweep */
  int64_t count;
} sweeper;

INLINE void lay_out_sweeper(sweeper *k, const cpu_state *state, arena *memory, int64_t lines) {
  lay_out_folding(&k->folding, state, memory, lines);
  k->proposals = take_scalars(memory, lines * state->width);
  k->table = take_scalars(memory, lines * whole_vectors(lines));
  k->accepted = take_indices(memory, state->n);
  k->count = 0;
}

/* Each operation starts at the beginning of the scratch, after any flush that it needs. */
static int64_t state_scratch(const cpu_state *state, int64_t lines, bool columns) {
  arena rows = {0}, block = {0}, folds = {0};
  sweeper k;
  lay_out_rows(state, &rows);
  lay_out_block(state, &block, lines, lines);
  lay_out_sweeper(&k, state, &folds, lines);
  if (columns) take_scalars(&folds, state->n * state->ld);
  return fdet_max(fdet_max(rows.used, block.used), folds.used);
}

static double coupling_sum(const fdet_batch *coupling, int64_t w, int64_t row, const sweeper *k) {
  const fdet_batch view = *coupling;
  double even = 0, odd = 0; /* two chains of additions, to halve the wait */
  int64_t j = 0;
  for (; j + 1 < k->count; j += 2) {
    even += fdet_real_at(&view, w, row, k->accepted[j]);
    odd += fdet_real_at(&view, w, row, k->accepted[j + 1]);
  }
  return j < k->count ? even + odd + fdet_real_at(&view, w, row, k->accepted[j]) : even + odd;
}

/* Whether power * log|ratio| + coupled > threshold. The bits of a double, read as an integer, give its logarithm to
 * base 2 within 0.09, which nearly always decides. */
INLINE bool passes(scalar ratio, double power, double coupled, double threshold) {
  if (is_ordinary(ratio)) {
    const double square =
        (double)real_part(ratio) * real_part(ratio) + (double)imaginary_part(ratio) * imaginary_part(ratio);
    int64_t bits = 0;
    memcpy(&bits, &square, sizeof bits);
    const double rough = ((double)bits * 0x1p-52 - 1023) * (CPU_LOG_2 / 2);
    if (power * (rough - 0.001) + coupled > threshold) return true;
    if (power * (rough + 0.031) + coupled < threshold) return false;
  }
  const bool regular = is_finite(ratio) && !is_zero(ratio);
  return power * (regular ? cpu_product_log(product_of(ratio)) : log(size_of(ratio))) + coupled > threshold;
}

/* Makes the Metropolis test and, if the move is taken, brings the determinant up to date. */
INLINE bool decide(const slater *s, const fdet_sweep *sweep, int64_t w, int64_t row, scalar ratio, const sweeper *k) {
  const double coupled = sweep->coupling ? coupling_sum(sweep->coupling, w, row, k) : 0;
  if (!passes(ratio, sweep->power, coupled, fdet_real_at(sweep->thresholds, w, 0, row))) return false;
  if (!is_ordinary(ratio) && !is_finite(reciprocal(ratio))) {
    cpu_flag(s->record, FDET_INFO_REFUSED);
    return false;
  }
  cpu_determinant_scale(&s->record->determinant, product_of(ratio), PARTS == 1);
  return true;
}

/* The step on the vectors at j and `other`, which may be the same. If `at_home`, the first holds the slot's column. */
INLINE void eliminate_vectors(scalar *table, int64_t ld, int64_t count, int64_t slot, int64_t j, int64_t other,
                              scalar scale, bool at_home) {
  scalar *own = table + slot * ld;
  const vector_mask stay = at_home ? ~at_element(slot) : all_lanes();
  const vector first = scaled(scale, choose(stay, load(own + j), repeat(ONE))),
               second = scaled(scale, load(own + other));
  scalar *row = table;
  UNROLL_FOUR for (int64_t i = 0; i < count; i++, row += ld) {
    const scalar overlap = row[slot];
    const vector a = minus_scaled(only(stay, load(row + j)), overlap, first),
                 b = minus_scaled(load(row + other), overlap, second);
    store(row + other, b), store(row + j, a);
  }
  store(own + other, second), store(own + j, first);
}

/* A Gauss-Jordan step on the diagonal, two vectors at a time. Those with the slot's own column come last. */
INLINE void eliminate_slot(scalar *table, int64_t ld, int64_t count, int64_t slot) {
  const scalar scale = reciprocal(table[slot * ld + slot]);
  const int64_t home = vector_start(slot), pair = home & ~(int64_t)SPAN;
  for (int64_t j = 0; j < ld; j += 2 * (int64_t)SPAN) {
    if (j != pair) eliminate_vectors(table, ld, count, slot, j, fdet_min(j + SPAN, ld - SPAN), scale, false);
  }
  eliminate_vectors(table, ld, count, slot, home, fdet_min(home ^ SPAN, ld - SPAN), scale, true);
}

static void sweep_block(const slater *s, const fdet_sweep *sweep, int64_t w, int64_t first, sweeper *k) {
  const int64_t count = fdet_min(s->state->sweep_rows, s->n - first), ld = whole_vectors(count), earlier = k->count;
  const cpu_matrix all = cpu_matrix_at(sweep->proposals, w), proposals = block_of(&all, first, 0, count, s->n);
  row_set offered = {proposals.data, proposals.row_stride, NULL, count};
  if (proposals.column_stride != 1 || s->n != s->width) {
    import_rows(k->proposals, s->width, &proposals);
    offered = (row_set){k->proposals, s->width, NULL, count};
  }
  folding *f = &k->folding;
  f->new_rows = pack_transposed(f->transposed, &offered, s->width);
  multiply(&(product){k->table, ld, count, ld, s->n, {s->dual + first * s->ld, s->ld, 1}, f->new_rows, true});

  for (int64_t slot = 0; slot < count; slot++) {
    const int64_t row = first + slot;
    const bool taken = decide(s, sweep, w, row, k->table[slot * ld + slot], k);
    fdet_mask_set(sweep->accepted, w * s->n + row, taken);
    if (!taken) continue;
    eliminate_slot(k->table, ld, count, slot);
    copy_row(s->matrix + row * s->ld, row_in(&offered, slot), s->width);
    k->accepted[k->count++] = (int32_t)row;
  }

  const row_set moved = {s->matrix, s->ld, k->accepted + earlier, k->count - earlier};
  if (moved.count == 0) return;
  if (moved.count < count) {
    for (int64_t i = 0; i < moved.count; i++)
      for (int64_t j = 0; j < moved.count; j++)
        k->table[i * ld + j] = k->table[(moved.list[i] - first) * ld + moved.list[j] - first];
    f->new_rows = pack_transposed(f->transposed, &moved, s->width);
  }
  fold(f, s->dual, moved.list, moved.count, (left_factor){k->table, ld, 1}, s->worker->threads);
}

static void sweep(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_state_job *job = argument;
  const slater s = slater_at(job->state, w, worker);
  flush_window(&s);
  arena memory = scratch_of(&s);
  sweeper k;
  lay_out_sweeper(&k, s.state, &memory, s.state->sweep_rows);
  for (int64_t first = 0; first < s.n; first += s.state->sweep_rows) sweep_block(&s, job->sweep, w, first, &k);
  cpu_determinant_settle(&s.record->determinant);
}

#endif
