/* A block's reference. The balanced orbitals are the tableau of all the modes over n imaginary particles, one in each
 * orbital. Pivots that take each to a mode, the best of those left, give both the reference and its inverse. */
#ifndef FDET_CPU_LATTICE_REFERENCE_H
#define FDET_CPU_LATTICE_REFERENCE_H

#include "cpu/lattice/tableau.h"
#include "cpu/simd/copy.h"

INLINE double largest_part(scalar a) {
  return absolute(real_part(a)) > absolute(imaginary_part(a)) ? absolute(real_part(a)) : absolute(imaginary_part(a));
}

#if REAL_BYTES == 8
static void balance_orbitals(const cpu_draft *draft, const tableau *t, int64_t n, scalar *factors) {
  fill_row(factors, t->width, ZERO);
  for (int64_t m = 0; m < t->holes; m++)
    for (int64_t j = 0; j < t->width; j += SPAN)
      store(factors + j, larger(load(factors + j), magnitudes(load(t->table + m * t->ld + j))));
  for (int64_t j = 0; j < n; j++) {
    draft->column_exponents[j] = fdet_balancing_exponent(largest_part(factors[j]));
    const real factor = scalbn(1, -draft->column_exponents[j]);
    factors[j] = scalar_of(factor, factor);
  }
  for (int64_t m = 0; m < t->holes; m++) {
    scalar *row = t->table + m * t->ld;
    vector most = splat(0);
    for (int64_t j = 0; j < t->width; j += SPAN) {
      store(row + j, load(row + j) * load(factors + j));
      most = larger(most, magnitudes(load(row + j)));
    }
    draft->row_exponents[m] = fdet_balancing_exponent(largest(most)[0]);
    scale_row(row, scalar_of(scalbn(1, -draft->row_exponents[m]), 0), row, t->width);
  }
}

static void choose_modes(cpu_draft *draft, const cpu_block *block, const tableau *t, scalar *open) {
  const real least = 1 / block->rules.node_size;
  fill_row(open, t->height, ZERO);
  for (int64_t m = 0; m < t->holes; m++) open[m] = OPEN;
  for (int64_t p = 0; p < block->particles; p++) {
    fetch_column(t, p);
    const int64_t h = largest_open(next_column(t), open, t->height);
    fetch_row(t, h);
    const scalar value = next_row(t)[p];
    draft->deficient |= !(size_of(value) >= least);
    pivot(t, h, p, raise_pivot(t, h, p, value, least));
    open[h] = ZERO;
    draft->chosen[p] = (int32_t)h;
  }
  flush_tableau(t);
}

static int64_t make_draft(cpu_draft *draft, const cpu_block *block, const cpu_matrix *orbitals,
                          const cpu_worker *worker) {
  arena scratch = {worker->scratch, 0};
  cpu_books books = {.determinant = {1, 0, 0}};
  const int64_t width = whole_vectors(block->particles), height = whole_vectors(block->modes);
  tableau t = {.holes = block->modes,
               .height = height,
               .width = width,
               .ld = width | SPAN,
               .column_ld = height | SPAN,
               .delay = cpu_lattice_delay(height * width * SCALAR_BYTES),
               .books = &books,
               .threads = worker->threads};
  t.table = take_scalars(&scratch, height * t.ld);
  t.columns = take_scalars(&scratch, t.delay * t.column_ld);
  t.rows = take_scalars(&scratch, t.delay * t.ld);
  scalar *line = take_scalars(&scratch, height);
  *draft = (cpu_draft){.table = t.table, .ld = t.ld};
  draft->chosen = take_indices(&scratch, block->particles);
  draft->row_exponents = take_indices(&scratch, block->modes);
  draft->column_exponents = take_indices(&scratch, block->particles);
  if (!worker->scratch) return scratch.used;

  fill_row(t.table + t.holes * t.ld, (height - t.holes) * t.ld, ZERO);
  if (orbitals->data) import_rows(t.table, t.ld, orbitals);
  balance_orbitals(draft, &t, block->particles, line);
  choose_modes(draft, block, &t, line);
  draft->determinant = books.determinant;
  for (int64_t j = 0; j < block->particles; j++) draft->determinant.exponent += draft->column_exponents[j];
  return scratch.used;
}
#endif

INLINE scalar draft_entry(const cpu_draft *draft, int64_t m, int64_t j, double factor) {
  const double *parts = (const double *)draft->table + (m * draft->ld + j) * PARTS;
  return scalar_of((real)(parts[0] * factor), (real)(parts[PARTS - 1] * factor));
}

static void adopt_draft(cpu_lattice *lattice, int b, const cpu_draft *draft, const cpu_matrix *orbitals) {
  cpu_block *block = &lattice->blocks[b];
  scalar *reference = block->reference, *dual = block->dual;
  int32_t *slots = lattice->reference_slots + block->first;
  if (orbitals->data) import_rows(block->orbitals, block->ld, orbitals);
  block->determinant = draft->determinant;
  block->deficient = draft->deficient;
  for (int32_t m = 0; m < block->modes; m++) {
    lattice->exponents[block->first + m] = draft->row_exponents[m];
    slots[m] = -1;
  }
  for (int32_t j = 0; j < block->particles; j++) {
    const double factor = scalbn(1, -draft->column_exponents[j]);
    slots[draft->chosen[j]] = j;
    for (int64_t p = 0; p < block->particles; p++)
      dual[p * block->ld + j] = draft_entry(draft, draft->chosen[j], p, factor);
  }
  for (int32_t m = 0, h = 0; m < block->modes; m++) {
    if (slots[m] >= 0) continue;
    for (int64_t p = 0; p < block->particles; p++) reference[h * block->ld + p] = draft_entry(draft, m, p, 1);
    slots[m] = ~h++;
  }
}

#endif
