/* The derivatives of log psi by the orbitals: at each occupied mode, its row of the dual.
 *
 * A reference mode that is empty is a row of the tableau, in terms of the walker's particles; one that is occupied is
 * its own particle. So the dual is the transpose of those rows times the reference's dual. A skew tableau holds the
 * inverse itself, at the occupied modes. */
#ifndef FDET_CPU_LATTICE_DERIVATIVES_H
#define FDET_CPU_LATTICE_DERIVATIVES_H

#include "cpu/lattice/walker.h"
#include "cpu/simd/copy.h"

typedef struct derivative_space {
  scalar *dual, *left, *right;
  int64_t bytes;
} derivative_space;

static derivative_space derivative_space_of(const cpu_block *block, void *memory) {
  arena scratch = {memory, 0};
  const int64_t moved = fdet_min(block->particles, block->holes);
  derivative_space space;
  space.dual = take_scalars(&scratch, (block->particles + 1) * block->ld);
  space.left = take_scalars(&scratch, moved * block->ld);
  space.right = take_scalars(&scratch, moved * block->ld);
  space.bytes = scratch.used;
  return space;
}

static int64_t derivative_scratch(const cpu_lattice *lattice) {
  int64_t bytes = 0;
  for (int b = 0; !lattice->paired && b < lattice->count; b++)
    bytes = fdet_max(bytes, derivative_space_of(&lattice->blocks[b], NULL).bytes);
  return bytes;
}

/* By slots, with a row of zeros after them. */
static void find_dual(const walker *x, int b, const derivative_space *space) {
  const cpu_block *block = &x->lattice->blocks[b];
  const tableau *t = &x->tableaus[b];
  const int32_t *reference_slots = x->lattice->reference_slots;
  flush_tableau(t);
  fill_row(space->dual, (block->particles + 1) * t->ld, ZERO);
  int64_t moved = 0;
  for (int32_t m = block->first; m < block->first + block->modes; m++) {
    if (reference_slots[m] < 0) continue;
    const scalar *own = (const scalar *)block->dual + reference_slots[m] * t->ld;
    if (x->slots[m] >= 0) {
      copy_row(space->dual + x->slots[m] * t->ld, own, t->width);
      continue;
    }
    scale_row(space->left + moved * t->ld, negated(ONE), t->table + ~x->slots[m] * t->ld, t->width);
    copy_row(space->right + moved++ * t->ld, own, t->width);
  }
  for (int64_t first = 0; first < moved; first += LONGEST_DELAY)
    multiply(&(product){.c = space->dual,
                        .ld = t->ld,
                        .rows = block->particles,
                        .width = t->width,
                        .depth = fdet_min(LONGEST_DELAY, moved - first),
                        .a = {space->left + first * t->ld, 1, t->ld},
                        .b = plain_rows(space->right + first * t->ld, t->ld)});
}

/* 2^-exponent, for one that fdet_balancing_exponent gave to a row. */
INLINE double unbalancing_factor(int32_t exponent) {
  const uint64_t bits = (uint64_t)(1023 - exponent) << 52;
  double factor = 0;
  memcpy(&factor, &bits, sizeof factor);
  return factor;
}

static void write_derivatives(const walker *x, int b, const scalar *dual, const cpu_matrix *out) {
  const cpu_block *block = &x->lattice->blocks[b];
  for (int64_t i = 0; i < block->modes; i++) {
    const int32_t slot = x->slots[block->first + i];
    const double factor = unbalancing_factor(x->lattice->exponents[block->first + i]);
    const scalar *from = dual + (slot < 0 ? block->particles : slot) * block->ld;
    scalar *to = (scalar *)out->data + i * out->row_stride;
    int64_t j = 0;
    if (out->column_stride == 1 && factor <= REAL_MAX) {
      for (; j + SPAN <= out->columns; j += SPAN) store(to + j, load(from + j) * splat((real)factor));
    }
    for (; j < out->columns; j++)
      to[j * out->column_stride] =
          scalar_of((real)(real_part(from[j]) * factor), (real)(imaginary_part(from[j]) * factor));
  }
}

static void write_paired_derivatives(const walker *x, const cpu_matrix *out) {
  const tableau *t = x->tableaus;
  const int32_t *exponents = x->lattice->exponents;
  flush_tableau(t);
  fill_matrix(out, ZERO);
  int32_t *modes = cpu_part_of(x->record, x->lattice->spare), count = 0;
  for (int32_t m = 0; m < t->holes; m++) {
    modes[count] = m;
    count += x->occupied[m];
  }
  scalar *to = out->data;
  for (int32_t k = 1; k < count; k++)
    for (int32_t earlier = 0; earlier < k; earlier++) {
      const int64_t i = modes[k], j = modes[earlier];
      const double first = unbalancing_factor(exponents[i]) / 2, second = unbalancing_factor(exponents[j]);
      const scalar entry = t->table[i * t->ld + j];
      const scalar value =
          scalar_of((real)(real_part(entry) * first * second), (real)(imaginary_part(entry) * first * second));
      to[j * out->row_stride + i * out->column_stride] = value;
      to[i * out->row_stride + j * out->column_stride] = negated(value);
    }
}

static void walker_derivatives(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_lattice_job *job = argument;
  walker x;
  take_walker(&x, job->lattice, w, worker);
  for (int b = 0; b < job->lattice->count; b++) {
    const cpu_matrix out = cpu_matrix_at(&job->contents->derivatives[b], w);
    if (out.data && job->lattice->paired) write_paired_derivatives(&x, &out);
    if (!out.data || job->lattice->paired) continue;
    const derivative_space space = derivative_space_of(&job->lattice->blocks[b], worker->scratch);
    find_dual(&x, b, &space);
    write_derivatives(&x, b, space.dual, &out);
  }
}

#endif
