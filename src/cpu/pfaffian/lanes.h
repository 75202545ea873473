/* Small skew matrices, one to each lane, with a pack for each element. A step takes the last open row. Each lane swaps
 * that row's partner with the row before it, by masks, so the open rows stay the first ones.
 *
 * Lanes never mix, so a matrix's bits do not depend on its neighbours. Only ordinary matrices are finished here: one
 * that is faulty or suspect, or has an extreme pivot or a large multiplier, is done again alone. */
#ifndef FDET_CPU_PFAFFIAN_LANES_H
#define FDET_CPU_PFAFFIAN_LANES_H

#include "cpu/lanes/group.h"
#include "cpu/pfaffian/one.h"

/* What a step knows of one row. */
typedef struct lane_line {
  pack u, v;
  pack moved;          /* its entry in the row that takes the partner's place */
  vector_mask partner; /* the lanes in which it is the partner */
} lane_line;

typedef struct skew_lanes {
  lane_group group; /* the lower triangles; the row after them numbers the rows; `entries` keeps the swaps */
  lane_line *lines;
  vector_mask bounded; /* every multiplier is */
} skew_lanes;

INLINE void lay_out_skew_lanes(skew_lanes *s, arena *memory, int64_t n) {
  lay_out_lanes(&s->group, memory, n);
  s->lines = take_bytes(memory, n * (int64_t)sizeof(lane_line));
}

static int64_t lanes_scratch(const cpu_skew_job *job) {
  arena counter = {0};
  skew_lanes s;
  lay_out_skew_lanes(&s, &counter, job->call->a.rows);
  return fdet_max(counter.used, one_scratch(job));
}

INLINE pack pack_negated(pack a) {
  UNROLL for (int part = 0; part < PARTS; part++) a.part[part] = -a.part[part];
  return a;
}

/* Turns the caller's entries into the skew matrices' lower triangles. */
INLINE excess_meter fold_lanes(const lane_group *g, fdet_reading reading) {
  excess_meter meter = {splat(0), splat_bits(0)};
  const bool whole = reading == FDET_READING_CHECKED || reading == FDET_READING_SKEW_PART;
  for (int64_t i = 0; i < g->n; i++) {
    pack *row = g->matrix + i * g->ld;
    const pack *column = g->matrix + i;
    for (int64_t j = 0; j < i + whole; j++, column += g->ld) {
      const pack own = reading == FDET_READING_UPPER ? pack_negated(get(column)) : get(row + j);
      const pack mirror = whole ? get(column) : pack_negated(own);
      UNROLL for (int part = 0; part < PARTS; part++) row[j].part[part] =
          skew_entries(&meter, own.part[part], mirror.part[part]);
    }
  }
  return meter;
}

/* ---- Steps. Rows k and k - 1 close. The others go in pairs, which share what they load of each column. ----------- */

/* Finds u, and v as far as row k - 1 gives it. Returns the negated reciprocal of the pivot. */
INLINE pack start_lane_step(skew_lanes *s, int64_t k, int64_t extent) {
  lane_group *g = &s->group;
  const int64_t last = k - 1;
  const pack *own = g->matrix + k * g->ld, *before = own - g->ld;
  lane_pivot pivot = first_candidate(get(own + last));
  vector distance = splat((real)last);
  for (int64_t j = 0; j < last; j++, distance -= splat(1)) consider_candidate(&pivot, get(own + j), distance);
  const pack scale = take_pivot(g, k / 2, &pivot), inverse = pack_negated(scale), first = get(own + last);
  g->entries[k / 2].part[0] = pivot.distance;
  distance = splat((real)last);
  for (int64_t j = 0; j < last; j++, distance -= splat(1)) {
    lane_line *line = s->lines + j;
    const vector_mask partner = equal(pivot.distance, distance);
    const pack moved = get(before + j);
    line->partner = partner;
    set(&line->moved, moved);
    set(&line->u, pack_product(inverse, pack_choose(partner, first, get(own + j))));
    set(&line->v, pack_choose(partner, pack_negated(moved), moved));
  }
  for (int64_t i = k + 1; i < extent; i++) {
    lane_line *line = s->lines + i;
    const pack *row = g->matrix + i * g->ld, moved = pack_negated(get(row + last));
    line->partner = first_elements(0);
    set(&line->moved, moved);
    set(&line->u, pack_product(scale, get(row + k)));
    set(&line->v, moved);
  }
  return scale;
}

/* Picks the partner's entries out of rows i and i + 1, in their first `open` columns. */
INLINE void pick_partner(const skew_lanes *s, int64_t i, int64_t open) {
  lane_line *const lines = s->lines, *const own = lines + i;
  const pack *upper = s->group.matrix + i * s->group.ld, *lower = upper + s->group.ld;
  const vector_mask is_upper = own[0].partner, is_lower = own[1].partner;
  pack of_upper = pack_negated(get(&own[0].v)), of_lower = pack_negated(get(&own[1].v));
  for (int64_t j = 0; j < open; j++) {
    const pack x = get_once(upper + j), y = get_once(lower + j);
    const vector_mask partner = lines[j].partner;
    set(&lines[j].v, pack_choose(is_upper, x, pack_choose(is_lower, y, get(&lines[j].v))));
    of_upper = pack_choose(partner, x, of_upper);
    of_lower = pack_choose(partner, y, of_lower);
  }
  set(&own[0].v, pack_choose(is_lower, get(lower + i), pack_negated(of_upper)));
  set(&own[1].v, pack_negated(pack_choose(is_upper, get(lower + i), of_lower)));
}

/* One row's part in an update, in registers. */
typedef struct lane_row {
  pack *entries;
  pack v, minus_u, minus_moved;
  vector_mask partner;
} lane_row;

INLINE lane_row row_of_lanes(const skew_lanes *s, int64_t i) {
  const lane_line *line = s->lines + i;
  return (lane_row){s->group.matrix + i * s->group.ld, get(&line->v), pack_negated(get(&line->u)),
                    pack_negated(get(&line->moved)), line->partner};
}

/* Updates column j of `count` rows. Only in an open column can it be `swapping`. */
INLINE void update_lane_column(const lane_row *rows, int count, const lane_line *line, int64_t j, bool swapping) {
  const pack u = get_once(&line->u), v = get_once(&line->v), moved = get(&line->moved);
  const vector_mask partner = line->partner;
  UNROLL for (int r = 0; r < count; r++) {
    pack x = get(rows[r].entries + j);
    if (swapping) x = pack_choose(partner, rows[r].minus_moved, pack_choose(rows[r].partner, moved, x));
    set(rows[r].entries + j, pack_plus_product(pack_plus_product(x, rows[r].v, u), rows[r].minus_u, v));
  }
}

INLINE void update_lane_rows(const skew_lanes *s, int64_t i, int64_t open) {
  const lane_row rows[2] = {row_of_lanes(s, i), row_of_lanes(s, i + 1)};
  for (int64_t j = 0; j < fdet_min(i, open); j++) update_lane_column(rows, 2, s->lines + j, j, true);
  for (int64_t j = open + 2; j < i; j++) update_lane_column(rows, 2, s->lines + j, j, false);
  update_lane_column(rows + 1, 1, s->lines + i, i, true);
}

/* The rest of a step of an inversion: the two rows that close, their numbers, and the size of the multipliers. */
INLINE void close_lane_rows(skew_lanes *s, int64_t k, pack scale) {
  const lane_group *g = &s->group;
  const int64_t last = k - 1;
  pack *own = g->matrix + k * g->ld, *before = own - g->ld, *numbers = g->matrix + g->n * g->ld;
  const vector last_number = numbers[last].part[0];
  vector number = last_number, most = splat(0);
  for (int64_t j = 0; j < last; j++) {
    const lane_line *line = s->lines + j;
    const pack multiplier = pack_product(scale, get(&line->v));
    most = larger(pack_size(multiplier), most);
    set(own + j, multiplier);
    set(before + j, get(&line->u));
    number = choose(line->partner, numbers[j].part[0], number);
    numbers[j].part[0] = choose(line->partner, last_number, numbers[j].part[0]);
  }
  numbers[last].part[0] = number;
  set(own + last, scale);
  for (int64_t i = k + 1; i < g->n; i++) {
    set(g->matrix + i * g->ld + k, pack_product(scale, pack_negated(get(&s->lines[i].v))));
    set(g->matrix + i * g->ld + last, pack_negated(get(&s->lines[i].u)));
  }
  s->bounded &= at_least(splat(FDET_LARGEST_MULTIPLIER), most);
}

OUTLINE void take_lane_steps(skew_lanes *lanes, bool inverting) {
  skew_lanes s = *lanes; /* a copy that no store can alias */
  const int64_t n = s.group.n;
  s.group.odd = first_elements(0);
  s.bounded = all_lanes();
  for (int64_t i = 0; inverting && i < n; i++) s.group.matrix[n * s.group.ld + i].part[0] = splat((real)i);
  for (int64_t k = n - 1; k > 0; k -= 2) {
    const int64_t open = k - 1, extent = inverting ? n : open;
    const pack scale = start_lane_step(&s, k, extent);
    for (int64_t i = 0; i < extent; i += 2) {
      if (i != open) pick_partner(&s, i, fdet_min(i, open));
    }
    /* The next step's row goes first, so that its search runs beside the other rows. */
    for (int64_t i = open - 2; i >= 0; i -= 2) update_lane_rows(&s, i, open);
    for (int64_t i = k + 1; i < extent; i += 2) update_lane_rows(&s, i, open);
    if (inverting) close_lane_rows(&s, k, scale);
  }
  lanes->group.odd = s.group.odd;
  lanes->bounded = s.bounded;
}

/* ---- Results ----------------------------------------------------------------------------------------------------- */

typedef struct lane_pfaffians {
  pack product;
  vector_mask ordinary;
  vector_mask in_range; /* every partial product is, which makes `product` good */
} lane_pfaffians;

/* A pivot lies below the diagonal, so each is negated. */
INLINE lane_pfaffians multiply_lane_pivots(const lane_group *g, real fraction) {
  const real first = g->n % 4 ? -1 : 1;
  lane_pfaffians r = {pack_choose(g->odd, pack_of(-first), pack_of(first)), all_lanes(), all_lanes()};
  vector negated_least = splat(-REAL_MAX), most = splat(0);
  for (int64_t step = 0; step < g->n / 2; step++) {
    const pack pivot = get(g->pivots + step);
    r.product = pack_product(r.product, pivot);
    r.ordinary &= ordinary_sizes(pack_size(pivot));
    r.in_range &= ordinary_sizes(pack_size(r.product));
    negated_least = larger(-pack_size(pivot), negated_least);
    most = larger(pack_size(pivot), most);
  }
  r.ordinary &= greater(-negated_least, splat(fraction) * most);
  return r;
}

INLINE cpu_product pfaffian_of_lane(const lane_group *g, const lane_pfaffians *r, int64_t lane) {
  if (holds_in(r->in_range, lane)) return product_of(lane_of(&r->product, lane));
  cpu_product pivots = {holds_in(g->odd, lane) ? -1 : 1, 0, 0};
  for (int64_t step = 0; step < g->n / 2; step++)
    pivots = product_times(pivots, negated(lane_of(g->pivots + step, lane)));
  return pivots;
}

INLINE vector_mask lanes_within(const lane_group *g, real limit) {
  vector_mask within = all_lanes();
  for (int64_t i = 1; i < g->n; i++) {
    const vector *row = (const vector *)(g->matrix + i * g->ld);
    for (int64_t j = 0; j < i * PARTS; j++) within &= at_least(splat(limit), magnitudes(row[j]));
  }
  return within;
}

/* Fills in the upper triangles, and takes back the swaps of the columns. With `turned` it gives the transposes. */
INLINE void restore_columns(const lane_group *g, bool turned) {
  const int64_t n = g->n, ld = g->ld;
  for (int64_t i = 0; i < n; i++) {
    pack *row = g->matrix + i * ld, *column = g->matrix + i;
    for (int64_t j = 0; j < i; j++, column += ld) {
      const pack x = turned ? pack_negated(get(row + j)) : get(row + j);
      set(row + j, x);
      set(column, pack_negated(x));
    }
    set(row + i, pack_of(0));
  }
  for (int64_t last = 2; last < n; last += 2) {
    const vector partner = splat((real)last) - g->entries[last / 2].part[0];
    for (pack *row = g->matrix; row < g->matrix + n * ld; row += 2 * ld) {
      const pack moved[2] = {get(row + last), get(row + ld + last)};
      pack found[2] = {get(moved), get(moved + 1)};
      vector column = splat(0);
      for (int64_t j = 0; j < last; j++, column += splat(1)) {
        const vector_mask mask = equal(partner, column);
        UNROLL for (int64_t r = 0; r < 2; r++) {
          const pack x = get_once(row + r * ld + j);
          found[r] = pack_choose(mask, x, found[r]);
          set(row + r * ld + j, pack_choose(mask, moved[r], x));
        }
      }
      UNROLL for (int64_t r = 0; r < 2; r++) set(row + r * ld + last, found[r]);
    }
  }
}

/* Writes the inverses of a whole group as vectors, if they are small and have contiguous lines. */
OUTLINE bool export_skew_group(const lane_group *g, const fdet_batch *view, int64_t first) {
  const bool turned = view->column_stride != 1;
  if (g->n > cpu_skew_group_order(LANES) || !suits_vectors(g->n) || view->type != SCALAR_TYPE ||
      (turned && view->row_stride != 1))
    return false;
  void *matrices[LANES];
  for (int64_t lane = 0; lane < LANES; lane++) matrices[lane] = scalars_at(view, first + lane);
  restore_columns(g, turned);
  export_lanes(g, turned ? view->column_stride : view->row_stride, matrices);
  return true;
}

/* Otherwise an inverse goes out element by element, since each lane has its own order of the rows. */
INLINE void export_lane(const lane_group *g, int64_t lane, const cpu_matrix *to, fdet_type type) {
  int64_t down[LARGEST_LANE_ORDER], along[LARGEST_LANE_ORDER];
  void *data = to->data;
  for (int64_t i = 0; i < g->n; i++) {
    const int64_t number = (int64_t)real_part(lane_of(g->matrix + g->n * g->ld + i, lane));
    const int64_t row = down[i] = number * to->row_stride, column = along[i] = number * to->column_stride;
    const pack *entries = g->matrix + i * g->ld;
    for (int64_t j = 0; j < i; j++) {
      const scalar x = lane_of(entries + j, lane);
      write_element(data, type, row + along[j], x);
      write_element(data, type, down[j] + column, negated(x));
    }
    write_element(data, type, row + column, ZERO);
  }
}

static void eliminate_lanes(const void *argument, int64_t group, const cpu_worker *worker) {
  const fdet_skew_job *call = ((const cpu_skew_job *)argument)->call;
  const int64_t first = group * LANES, count = fdet_min(LANES, call->a.count - first);
  skew_lanes s;
  const lane_group *g = &s.group;
  lay_out_skew_lanes(&s, &(arena){worker->scratch, 0}, call->a.rows);
  void *matrices[LANES];
  for (int64_t lane = 0; lane < LANES; lane++)
    matrices[lane] = fdet_matrix_at(&call->a, first + fdet_min(lane, count - 1));
  import_lanes(g, &call->a, matrices);
  const excess_meter meter = fold_lanes(g, call->reading);
  take_lane_steps(&s, call->inverting);
  lane_pfaffians results = multiply_lane_pivots(g, suspect_fraction(call));
  if (call->inverting) results.ordinary &= s.bounded & lanes_within(g, range_of(call->a.type));
  uint32_t again = 0;
  for (int64_t lane = 0; lane < count; lane++) {
    if (!holds_in(results.ordinary, lane) || fault_of(call, first + lane, excess_in(&meter, lane))) {
      again |= 1U << lane;
      continue;
    }
    store_pfaffian(call, first + lane, pfaffian_of_lane(g, &results, lane), 0, 0);
  }
  const bool done = !call->inverting || (!again && count == LANES && export_skew_group(g, &call->inverse, first));
  for (int64_t lane = 0; !done && lane < count; lane++) {
    if (again >> lane & 1) continue;
    const cpu_matrix inverse = cpu_matrix_at(&call->inverse, first + lane);
    if (inverse.type == SCALAR_TYPE) {
      export_lane(g, lane, &inverse, SCALAR_TYPE);
    } else {
      export_lane(g, lane, &inverse, inverse.type);
    }
  }
  for (; again; again &= again - 1) eliminate_one(argument, first + __builtin_ctz(again), worker);
}

#endif
