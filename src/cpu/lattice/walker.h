/* A walker in hand, and the building of its tableaus. */
#ifndef FDET_CPU_LATTICE_WALKER_H
#define FDET_CPU_LATTICE_WALKER_H

#include "cpu/lattice/field.h"
#include "cpu/lattice/skew.h"

typedef struct walker {
  const cpu_lattice *lattice;
  cpu_walker *record;
  uint8_t *occupied;
  int32_t *slots;
  double *field;
  tableau tableaus[FDET_MAX_BLOCKS];
} walker;

/* Copies a block's reference, and its slots. */
INLINE void start_from_reference(const walker *x, int b, bool nudged) {
  const cpu_block *block = &x->lattice->blocks[b];
  const tableau *t = &x->tableaus[b];
  copy_row(t->table, block->reference, t->height * t->ld);
  memcpy(x->slots + block->first, x->lattice->reference_slots + block->first, (size_t)block->modes * sizeof(int32_t));
  *t->books = (cpu_books){.determinant = block->determinant};
  for (int64_t h = 0; nudged && h < t->holes; h++)
    for (int64_t p = 0; p < block->particles; p++)
      t->table[h * t->ld + p] = sum_of(t->table[h * t->ld + p], scalar_of((real)fdet_nudge_at(&block->rules, h, p), 0));
}

/* Takes each mode that the reference lacks from the particle, among those that must leave, with the largest entry.
 * Returns false, at once, if that meets a node, which it cannot when nudged. */
static bool pivot_from_reference(const walker *x, int b, bool nudged) {
  const cpu_block *block = &x->lattice->blocks[b];
  tableau deeper = x->tableaus[b];
  deeper.delay = fdet_max(deeper.delay, BUILDING_DELAY);
  const tableau *t = &deeper;
  start_from_reference(x, b, nudged);
  scalar *open = cpu_part_of(x->record, x->lattice->spare);
  int32_t *homes = (int32_t *)(open + t->width), *entering = homes + block->particles + 1, count = 0;
  fill_row(open, t->width, ZERO);
  for (int32_t m = block->first; m < block->first + block->modes; m++) {
    const int32_t slot = x->slots[m];
    homes[slot < 0 ? block->particles : slot] = m;
    entering[count] = m;
    count += x->occupied[m] & (slot < 0);
  }
  for (int32_t p = 0; p < block->particles; p++) {
    const real leaves = (real)(1 - x->occupied[homes[p]]);
    open[p] = scalar_of(leaves, leaves);
  }
  const real least = (real)(nudged ? fdet_least_pivot(&block->rules) : 1 / block->rules.node_size);
  for (int32_t i = 0; i < count; i++) {
    const int32_t h = ~x->slots[entering[i]];
    fetch_row(t, h);
    const int32_t p = (int32_t)largest_open(next_row(t), open, t->width);
    const scalar value = next_row(t)[p];
    if (!nudged && !(size_of(value) > least)) return false;
    fetch_column(t, p);
    put(open, p, ZERO);
    pivot(t, h, p, raise_pivot(t, h, p, value, least));
    x->slots[entering[i]] = p;
    x->slots[homes[p]] = ~h;
  }
  flush_tableau(t);
  return true;
}

INLINE real largest_in_table(const tableau *t) {
  vector most = splat(0);
  for (int64_t h = 0; h < t->holes; h++) {
    vector own = splat(0);
    for (int64_t j = 0; j < (t->skew ? h : t->width); j += SPAN)
      own = larger(own, magnitudes(load(t->table + h * t->ld + j)));
    most = larger(most, own);
  }
  return largest(most)[0];
}

/* Fills the occupied modes of the vacuum's tableau two by two, each time at an entry that is about the largest of its
 * two rows. Returns as pivot_from_reference does. */
static bool pivot_from_vacuum(const walker *x, bool nudged) {
  const cpu_block *block = &x->lattice->blocks[0];
  tableau deeper = x->tableaus[0];
  deeper.delay = fdet_max(deeper.delay, BUILDING_DELAY);
  const tableau *t = &deeper;
  scalar *open = cpu_part_of(x->record, x->lattice->spare);
  copy_triangle(t, block->reference);
  *t->books = (cpu_books){.determinant = {1, 0, 0}};
  fill_row(open, t->width, ZERO);
  for (int64_t m = 0; m < block->modes; m++) {
    open[m] = scalar_of(x->occupied[m], x->occupied[m]);
    x->slots[m] = -1;
    for (int64_t j = 0; nudged && j < m; j++)
      t->table[m * t->ld + j] = sum_of(t->table[m * t->ld + j], scalar_of((real)fdet_nudge_at(&block->rules, m, j), 0));
  }
  const real least = (real)(nudged ? fdet_least_pivot(&block->rules) : 1 / block->rules.node_size);
  for (int32_t slot = 0, first = 0; slot < block->particles; slot += 2) {
    while (is_zero(open[first])) first++;
    const mode_pair pair = find_skew_pivot(t, open, first);
    if (!(size_of(next_row(t)[pair.second]) > least)) {
      if (!nudged) return false;
      raise_skew_pivot(t, pair, least);
    }
    t->books->determinant = product_times(t->books->determinant, next_row(t)[pair.second]);
    x->slots[pair.first] = slot;
    x->slots[pair.second] = slot + 1;
    skew_pivot(t, pair);
  }
  flush_tableau(t);
  return true;
}

INLINE bool pivot_afresh(const walker *x, int b, bool nudged) {
  return x->lattice->paired ? pivot_from_vacuum(x, nudged) : pivot_from_reference(x, b, nudged);
}

OUTLINE void build_tableau(const walker *x, int b) {
  const cpu_block *block = &x->lattice->blocks[b];
  const tableau *t = &x->tableaus[b];
  const double size = !block->deficient && pivot_afresh(x, b, false) ? largest_in_table(t) : INFINITY;
  x->record->on_node &= ~(1U << b);
  if (fdet_is_node(&block->rules, size, 1)) {
    pivot_afresh(x, b, true);
    x->record->on_node |= 1U << b;
  }
  t->books->wear = fdet_fresh_wear(size, block->particles);
}

INLINE void build_what_is_due(const walker *x) {
  cpu_walker *record = x->record;
  for (; record->unbuilt; record->unbuilt &= record->unbuilt - 1) build_tableau(x, __builtin_ctz(record->unbuilt));
  if (record->field_life > 0) return;
  sum_field(x->lattice, x->occupied, x->field, cpu_part_of(record, x->lattice->spare));
  record->field_life = HOPS_PER_FIELD;
}

OUTLINE void take_walker(walker *x, const cpu_lattice *lattice, int64_t w, const cpu_worker *worker) {
  cpu_walker *record = cpu_walker_at(lattice, w);
  x->lattice = lattice;
  x->record = record;
  x->occupied = cpu_part_of(record, lattice->occupied);
  x->slots = cpu_part_of(record, lattice->slots);
  x->field = cpu_part_of(record, lattice->field);
  for (int b = 0; b < lattice->count; b++) {
    const cpu_block *block = &lattice->blocks[b];
    x->tableaus[b] = (tableau){.table = cpu_part_of(record, block->table),
                               .columns = cpu_part_of(record, block->columns),
                               .rows = cpu_part_of(record, block->rows),
                               .holes = block->row_count,
                               .height = block->height,
                               .width = block->width,
                               .ld = block->ld,
                               .column_ld = block->column_ld,
                               .delay = lattice->terms,
                               .books = &record->books[b],
                               .threads = worker->threads,
                               .skew = lattice->paired};
  }
  build_what_is_due(x);
}

static void build_walker(const cpu_lattice *lattice, int64_t w, const cpu_worker *worker) {
  walker x;
  take_walker(&x, lattice, w, worker);
}

#endif
