/* One move: its ratio, and how it is committed. */
#ifndef FDET_CPU_LATTICE_MOVE_H
#define FDET_CPU_LATTICE_MOVE_H

#include "cpu/lattice/walker.h"

/* A move that applies. Its ratio is minor * exp(exponent). */
typedef struct offer {
  int32_t pairs;
  int32_t from[FDET_MAX_PAIRS], to[FDET_MAX_PAIRS];
  scalar minor;
  double exponent;
} offer;

/* Of the hop between two modes, the first occupied and the second not. */
INLINE scalar entry_between(const walker *x, int32_t from, int32_t to) {
  const int8_t *block_of = x->lattice->block_of;
  return block_of[from] == block_of[to] ? entry_of(&x->tableaus[block_of[from]], ~x->slots[to], x->slots[from]) : ZERO;
}

/* By elimination with complete pivoting: near a node, an expansion would cancel terms of the third power and more. */
static scalar small_determinant(scalar a[FDET_MAX_PAIRS][FDET_MAX_PAIRS], int order) {
  scalar factor = ONE;
  for (int last = order - 1; last >= 2; last--) {
    int row = last, column = last;
    for (int i = 0; i <= last; i++)
      for (int j = 0; j <= last; j++) {
        if (size_of(a[i][j]) <= size_of(a[row][column])) continue;
        row = i;
        column = j;
      }
    const scalar value = a[row][column], inverse = reciprocal(value);
    if (!is_finite(inverse)) return ZERO;
    factor = times(factor, (row == last) == (column == last) ? value : negated(value));
    for (int i = 0; i <= last; i++) {
      const scalar multiplier = times(a[i][column], inverse);
      for (int j = 0; i != row && j <= last; j++) a[i][j] = less_product(a[i][j], multiplier, a[row][j]);
    }
    for (int j = 0; j <= last; j++) a[row][j] = a[last][j];
    for (int i = 0; i <= last; i++) a[i][column] = a[i][last];
  }
  if (order < 2) return a[0][0];
  return times(factor, less_product(times(a[0][0], a[1][1]), a[0][1], a[1][0]));
}

/* The modes of a move in the order of its Pfaffian. */
INLINE void list_modes(const offer *o, int32_t *modes) {
  for (int64_t i = 0; i < o->pairs; i++) {
    modes[2 * i] = o->to[i];
    modes[2 * i + 1] = o->from[i];
  }
}

INLINE scalar paired_minor(const walker *x, const offer *o) {
  int32_t modes[2 * FDET_MAX_PAIRS];
  list_modes(o, modes);
  return skew_minor(x->tableaus, modes, 2 * o->pairs);
}

INLINE scalar plain_minor(const walker *x, const offer *o) {
  scalar entries[FDET_MAX_PAIRS][FDET_MAX_PAIRS];
  entries[0][0] = ONE; /* for a move of no pairs */
  for (int i = 0; i < o->pairs; i++)
    for (int j = 0; j < o->pairs; j++) entries[i][j] = entry_between(x, o->from[j], o->to[i]);
  return small_determinant(entries, o->pairs);
}

/* Whether as many particles come to each block as leave it. Four bits count each block's. */
INLINE bool keeps_numbers(const cpu_lattice *lattice, const offer *o) {
  uint64_t balance = 0;
  for (int i = 0; i < o->pairs; i++)
    balance += (UINT64_C(1) << 4 * lattice->block_of[o->from[i]]) - (UINT64_C(1) << 4 * lattice->block_of[o->to[i]]);
  return balance == 0;
}

INLINE double exponent_of_offer(const walker *x, const offer *o) {
  const double *jastrow = x->lattice->jastrow;
  const int64_t ld = x->lattice->padded_modes;
  double exponent = 0;
  for (int i = 0; i < o->pairs; i++) exponent += x->field[o->to[i]] - x->field[o->from[i]];
  for (int i = 0; jastrow && i < o->pairs; i++) {
    const double *to = jastrow + o->to[i] * ld, *from = jastrow + o->from[i] * ld;
    for (int j = 0; j < o->pairs; j++) exponent -= to[o->from[j]];
    for (int j = 0; j < i; j++) exponent += to[o->to[j]] + from[o->from[j]];
  }
  return exponent;
}

/* Returns whether the move applies. If not, the minor is zero. */
OUTLINE bool make_offer(const walker *x, const cpu_move *move, offer *o) {
  o->pairs = move->pairs;
  o->minor = ZERO;
  o->exponent = 0;
  int applies = 1;
  for (int i = 0; i < move->pairs; i++) {
    const int first = x->occupied[move->ends[i][0]];
    applies &= first ^ x->occupied[move->ends[i][1]];
    o->from[i] = move->ends[i][1 - first];
    o->to[i] = move->ends[i][first];
  }
  if (!applies || !keeps_numbers(x->lattice, o)) return applies;
  o->minor = x->lattice->paired ? paired_minor(x, o) : plain_minor(x, o);
  o->exponent = exponent_of_offer(x, o);
  return true;
}

/* All of a hop but the tableau's part. One on a node is marked unbuilt. */
INLINE void move_particle(const walker *x, int b, int32_t from, int32_t to) {
  cpu_walker *record = x->record;
  swap_indices(x->slots, from, to);
  x->occupied[to] = 1;
  x->occupied[from] = 0;
  if (x->lattice->jastrow) {
    change_field(x->lattice, x->field, from, false);
    change_field(x->lattice, x->field, to, true);
    record->field_life--;
  }
  record->unbuilt |= record->on_node & 1U << b;
}

/* Moves a particle within a determinant. A tableau that the guard gives up is marked unbuilt, and takes no more pivots.
 */
OUTLINE void hop(const walker *x, int b, int32_t from, int32_t to) {
  const cpu_lattice *lattice = x->lattice;
  const tableau *t = &x->tableaus[b];
  cpu_walker *record = x->record;
  const int32_t p = x->slots[from], h = ~x->slots[to];
  move_particle(x, b, from, to);
  if (record->unbuilt >> b & 1) return;
  const fdet_tableau_rules *rules = &lattice->blocks[b].rules;
  if (is_short(t) && is_ordinary(t->table[h * t->ld + p])) {
    if (fdet_wears_out(rules, &t->books->wear, pivot_short(t, h, p))) record->unbuilt |= 1U << b;
    return;
  }
  const vector row = fetch_row(t, h), column = fetch_column(t, p);
  const scalar value = next_row(t)[p];
  if (fdet_wears_out(rules, &t->books->wear, fdet_pivot_growth(size_of(value), largest(column)[0], largest(row)[0]))) {
    record->unbuilt |= 1U << b;
  } else {
    pivot(t, h, p, value);
  }
}

INLINE void end_move(const walker *x) {
  if (x->record->unbuilt) x->record->inversions += x->record->inversions < INT32_MAX;
  build_what_is_due(x);
}

/* A pivot may fill two modes, or empty two, on the way. */
INLINE void commit_paired(const walker *x, const offer *o) {
  const tableau *t = x->tableaus;
  int32_t modes[2 * FDET_MAX_PAIRS];
  list_modes(o, modes);
  for (int i = 0; i < o->pairs; i++) move_particle(x, 0, o->from[i], o->to[i]);
  t->books->determinant = product_times(t->books->determinant, o->minor);
  for (int left = 2 * o->pairs; left > 0 && !x->record->unbuilt; left -= 2) {
    const mode_pair pair = take_largest_pair(t, modes, left);
    const vector first = fetch_skew_line(t, pair.first, 0), second = fetch_skew_line(t, pair.second, 1);
    const double growth = fdet_pivot_growth(size_of(next_row(t)[pair.second]), largest(first)[0], largest(second)[0]);
    if (fdet_wears_out(&x->lattice->blocks[0].rules, &t->books->wear, growth)) {
      x->record->unbuilt = 1;
    } else {
      skew_pivot(t, pair);
    }
  }
}

INLINE void commit_hops(const walker *x, offer *o) {
  const int8_t *block_of = x->lattice->block_of;
  for (int left = o->pairs; left > 0; left--) {
    int from = 0, to = 0;
    real most = -1;
    for (int i = 0; i < left; i++)
      for (int j = 0; j < left; j++) {
        if (block_of[o->from[i]] != block_of[o->to[j]]) continue;
        const real size = left == 1 ? 0 : size_of(entry_between(x, o->from[i], o->to[j]));
        if (size <= most) continue;
        most = size;
        from = i;
        to = j;
      }
    hop(x, block_of[o->from[from]], o->from[from], o->to[to]);
    o->from[from] = o->from[left - 1];
    o->to[to] = o->to[left - 1];
  }
}

/* The minor must not be zero. Its pivots are taken the largest first, so that none is on a zero. */
OUTLINE void commit(const walker *x, offer *o) {
  if (x->lattice->paired) {
    commit_paired(x, o);
  } else {
    commit_hops(x, o);
  }
  end_move(x);
}

static void accept_proposal(const void *argument, int64_t w, const cpu_worker *worker) {
  const cpu_lattice_job *job = argument;
  bool moves = fdet_mask_at(job->mask, w);
  if (moves) {
    walker x;
    offer o;
    take_walker(&x, job->lattice, w, worker);
    make_offer(&x, &x.record->proposal, &o);
    moves = !is_zero(o.minor);
    if (moves) {
      commit(&x, &o);
    } else {
      x.record->noted = FDET_INFO_REFUSED;
    }
  }
  fdet_mask_set(job->committed, w, moves);
}

#endif
