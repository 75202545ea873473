/* Minors of levels 2 to 4 and their cofactors, in closed form, with a walker in each lane. These meet nothing but the
 * table and the slope, which stay in the cache where a graph's nodes would not. */
#ifndef FDET_CPU_EXPANSION_CLOSED_H
#define FDET_CPU_EXPANSION_CLOSED_H

#include "cpu/expansion/sheet.h"

INLINE pack pack_sum(pack a, pack b) {
  UNROLL for (int part = 0; part < PARTS; part++) a.part[part] += b.part[part];
  return a;
}

INLINE pack pack_signed(pack a, bool negative) {
  static const real signs[2] = {1, -1};
  UNROLL for (int part = 0; part < PARTS; part++) a.part[part] *= splat(signs[negative]);
  return a;
}

/* sum + a * b, or sum - a * b. */
INLINE pack pack_step(pack sum, pack a, pack b, bool subtract) {
  if (!subtract) return pack_plus_product(sum, a, b);
  UNROLL for (int part = 0; part < PARTS; part++) sum.part[part] =
      minus_product(sum.part[part], a.part[0], b.part[part]);
#if PARTS == 2
  sum.part[0] = plus_product(sum.part[0], a.part[1], b.part[1]);
  sum.part[1] = minus_product(sum.part[1], a.part[1], b.part[0]);
#endif
  return sum;
}

/* For the cancellation of one level: the sizes of its minors' terms, and of the minors. */
typedef struct level_sizes {
  vector terms, nodes;
} level_sizes;

/* These two add to `sizes` unless it is NULL. Where two terms cancel, either one shows it. */
INLINE pack minor_of_two(const pack *upper, const pack *lower, int a, int b, level_sizes *sizes) {
  const pack first = pack_product(upper[a], lower[b]), minor = pack_step(first, upper[b], lower[a], true);
  if (sizes) {
    sizes->terms = plus_product(sizes->terms, splat(2), pack_size(first));
    sizes->nodes += pack_size(minor);
  }
  return minor;
}

/* row[0] * minors[0] - row[1] * minors[1] + and so on. */
INLINE pack expand(int k, const pack *row, const pack *minors, level_sizes *sizes) {
  pack sum = pack_product(row[0], minors[0]);
  vector terms = pack_size(row[0]) * pack_size(minors[0]);
  UNROLL for (int j = 1; j < k; j++) {
    sum = pack_step(sum, row[j], minors[j], j & 1);
    terms = plus_product(terms, pack_size(row[j]), pack_size(minors[j]));
  }
  if (sizes) {
    sizes->terms += terms;
    sizes->nodes += pack_size(sum);
  }
  return sum;
}

/* The line that is number j once line `gone` is left out. */
INLINE int past(int gone, int j) { return j + (j >= gone); }

/* A minor's entries and, at level 4, the minors of each two columns in its upper two rows or in its lower two. */
typedef struct closed_minor {
  pack t[FDET_CLOSED_LEVEL][FDET_CLOSED_LEVEL], pairs[FDET_CLOSED_LEVEL][FDET_CLOSED_LEVEL];
} closed_minor;

/* The minors without row r and each column in turn. The rows are taken in order. `sizes` is by level. */
INLINE void find_minors(closed_minor *m, int k, int r, pack *minors, level_sizes *sizes) {
  UNROLL for (int at = 0; at < 16; at++) {
    if (k == 4 && r % 2 == 0 && at / 4 < at % 4)
      m->pairs[at / 4][at % 4] = minor_of_two(m->t[2 - r], m->t[3 - r], at / 4, at % 4, sizes ? sizes + 2 : NULL);
  }
  UNROLL for (int c = 0; c < k; c++) {
    const int a = past(c, 0), b = past(c, 1), d = past(c, 2);
    if (k == 2) {
      minors[c] = m->t[1 - r][1 - c];
    } else if (k == 3) {
      minors[c] = minor_of_two(m->t[past(r, 0)], m->t[past(r, 1)], a, b, sizes ? sizes + 2 : NULL);
    } else {
      const pack row[3] = {m->t[r ^ 1][a], m->t[r ^ 1][b], m->t[r ^ 1][d]};
      const pack pairs[3] = {m->pairs[b][d], m->pairs[a][d], m->pairs[a][b]};
      minors[c] = expand(3, row, pairs, sizes ? sizes + 3 : NULL);
    }
  }
}

/* `lines` is a listed determinant's. Returns its minor, and adds `weight` times its cofactors to a slope. */
INLINE pack close_minor(int k, const int32_t *lines, const pack *restrict table, bool sloping, pack weight,
                        pack *restrict slope, level_sizes *sizes) {
  closed_minor m;
  int64_t rows[FDET_CLOSED_LEVEL], columns[FDET_CLOSED_LEVEL];
  UNROLL for (int j = 0; j < k; j++) {
    rows[j] = lines[j];
    columns[j] = lines[k + j];
  }
  UNROLL for (int at = 0; at < k * k; at++) m.t[at / k][at % k] = get(table + rows[at / k] + columns[at % k]);
  pack minor = pack_of(0);
  UNROLL for (int r = 0; r < k; r++) {
    if (r > 0 && !sloping) break;
    pack minors[FDET_CLOSED_LEVEL];
    find_minors(&m, k, r, minors, r ? NULL : sizes);
    if (r == 0) minor = k == 2 ? minor_of_two(m.t[0], m.t[1], 0, 1, sizes + 2) : expand(k, m.t[0], minors, sizes + k);
    UNROLL for (int c = 0; c < k; c++) {
      pack *entry = slope + rows[r] + columns[c];
      if (sloping) set(entry, pack_step(get(entry), weight, minors[c], (r + c) & 1));
    }
  }
  return minor;
}

#endif
