/* A block's reference. The balanced orbitals are the tableau of all the modes over n imaginary particles, one in each
 * orbital. Pivots that take each to a mode, the best of those left, give both a tableau and its inverse. Further
 * pivots on any large entries then make the configuration a well-conditioned one. */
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

/* Puts a particle in each orbital, at one of the open modes. */
static void choose_modes(cpu_draft *draft, const cpu_block *block, const tableau *t, scalar *open) {
  const real least = 1 / block->rules.node_size;
  for (int32_t m = 0; m < block->modes; m++) draft->holders[m] = m;
  for (int32_t p = 0; p < block->particles; p++) {
    fetch_column(t, p);
    const int64_t h = largest_open(next_column(t), open, t->height);
    fetch_row(t, h);
    const scalar value = next_row(t)[p];
    draft->deficient |= !(size_of(value) >= least);
    pivot(t, h, p, raise_pivot(t, h, p, value, least));
    open[h] = ZERO;
    draft->chosen[p] = (int32_t)h;
    draft->holders[h] = ~p;
  }
  flush_tableau(t);
}

/* The largest size in the holes' rows, and its row. NaN counts as infinite. */
static real largest_hop(const cpu_draft *draft, const tableau *t, int64_t *row) {
  real most = 0;
  for (int64_t h = 0; h < t->holes; h++) {
    if (draft->holders[h] < 0) continue;
    vector own = splat(0), poison = splat(0);
    for (int64_t j = 0; j < t->width; j += SPAN) {
      own = larger(own, sizes(load(t->table + h * t->ld + j)));
      poison += load(t->table + h * t->ld + j);
    }
    const real size = isfinite(total(poison)) ? largest(own)[0] : INFINITY;
    if (size > most) *row = h;
    if (size > most) most = size;
  }
  return most;
}

/* Each hop at least doubles the determinant, so they end. Returns the largest size before them, which has magnified the
 * rounding errors; entries that are far below it are not to be trusted. */
static real take_large_hops(const cpu_draft *draft, const tableau *t, scalar *open) {
  int64_t h = 0;
  const real first = largest_hop(draft, t, &h);
  fill_row(open, t->width, OPEN);
  for (real size = first; size > 2 * PARTS && size > first * 0x1p-36 && size < 1 / ORDINARY_MIN;) {
    fetch_row(t, h);
    const int64_t p = largest_open(next_row(t), open, t->width);
    fetch_column(t, p);
    pivot(t, h, p, next_row(t)[p]);
    flush_tableau(t);
    const int32_t hole = draft->holders[h];
    draft->holders[h] = draft->chosen[p];
    draft->chosen[p] = hole;
    size = largest_hop(draft, t, &h);
  }
  return first;
}

/* Pivoting by columns can, on rare orbitals, choose modes that are exponentially badly conditioned. The work then
 * starts again from the better ones. Orbitals that never yield are taken to lack rank, so that their walkers tell. */
static void find_reference(cpu_draft *draft, const cpu_block *block, const tableau *t, const cpu_matrix *orbitals,
                           scalar *line) {
  for (int attempt = 0; attempt < REFERENCE_ATTEMPTS; attempt++) {
    *t->books = (cpu_books){.determinant = {1, 0, 0}};
    fill_row(t->table + t->holes * t->ld, (t->height - t->holes) * t->ld, ZERO);
    if (orbitals->data) import_rows(t->table, t->ld, orbitals);
    balance_orbitals(draft, t, block->particles, line);
    fill_row(line, t->height, ZERO);
    for (int32_t i = 0; i < (attempt ? block->particles : block->modes); i++)
      line[attempt ? draft->chosen[i] : i] = OPEN;
    choose_modes(draft, block, t, line);
    if (draft->deficient || take_large_hops(draft, t, line) < REFERENCE_GROWTH) return;
  }
  draft->deficient = true;
}

static int64_t make_draft(cpu_draft *draft, const cpu_block *block, const cpu_matrix *orbitals,
                          const cpu_worker *worker) {
  arena scratch = {worker->scratch, 0};
  cpu_books books;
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
  draft->holders = take_indices(&scratch, block->modes);
  draft->chosen = take_indices(&scratch, block->particles);
  draft->row_exponents = take_indices(&scratch, block->modes);
  draft->column_exponents = take_indices(&scratch, block->particles);
  if (!worker->scratch) return scratch.used;

  find_reference(draft, block, &t, orbitals, line);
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
  memcpy(lattice->exponents + block->first, draft->row_exponents, (size_t)block->modes * sizeof(int32_t));
  for (int32_t p = 0; p < block->particles; p++) slots[draft->chosen[p]] = p;
  for (int32_t row = 0, h = 0; row < block->modes; row++) {
    const int32_t holder = draft->holders[row];
    if (holder >= 0) {
      for (int64_t p = 0; p < block->particles; p++) reference[h * block->ld + p] = draft_entry(draft, row, p, 1);
      slots[holder] = ~h++;
    } else {
      const double factor = scalbn(1, -draft->column_exponents[~holder]);
      for (int64_t p = 0; p < block->particles; p++) dual[p * block->ld + ~holder] = draft_entry(draft, row, p, factor);
    }
  }
}

#endif
