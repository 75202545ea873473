/* What the calls on a sum of determinants do for one walker, once it is settled. */
#ifndef FDET_CPU_EXPANSION_TASKS_H
#define FDET_CPU_EXPANSION_TASKS_H

#include "cpu/expansion/settle.h"

/* ---- Contents --------------------------------------------------------------------------------------------------- */

INLINE cpu_matrix orbital_matrix(const sheet *s) {
  return matrix_of(orbitals_of(s), s->plan->n, s->plan->orbitals, s->plan->orbitals);
}

static void load_orbitals(const void *argument, int64_t e, const cpu_worker *worker) {
  (void)worker;
  const cpu_sum_job *job = argument;
  const cpu_population *population = &job->state->population;
  if (!fdet_cpu_is_last_entry(population, job->walkers, e)) return;
  cpu_sum_record *record = cpu_sum_record_at(job->state, cpu_listed_member(population, job->walkers, e));
  const sheet s = sheet_of(job->state, record, job->species);
  const cpu_matrix to = orbital_matrix(&s), from = cpu_matrix_at(job->view, e);
  if (to.rows) copy_matrix(&to, &from);
  cpu_note_change(job->state, record, job->species, 0);
  s.books->known &= ~FDET_HAD_TABLEAU;
  record->noted = record->inversions = 0;
}

static void read_orbitals(const void *argument, int64_t w, const cpu_worker *worker) {
  (void)worker;
  const cpu_sum_job *job = argument;
  const sheet s = sheet_of(job->state, cpu_sum_record_at(job->state, w), job->species);
  const cpu_matrix to = cpu_matrix_at(job->view, w), from = orbital_matrix(&s);
  copy_matrix(&to, &from);
}

/* ---- Ratios ----------------------------------------------------------------------------------------------------- */

/* Row i of the dual, in the orbitals' own order and padded. With x for column i of the inverse, its outer part is
 * y = x * slope, and its reference's part is x - table * y. */
OUTLINE void find_line(const sheet *s, int64_t i, scalar *restrict line, const workshop *w) {
  const int64_t n = s->plan->n, pitch = s->plan->pitch, ld = s->own->ld, width = whole_vectors(s->plan->orbitals);
  const bool broken = i < 0 || s->books->known & FDET_HAS_OVERFLOWED;
  fill_row(line, width, broken ? NOT_A_NUMBER : ZERO);
  if (broken) return;
  const scalar *inverse = tableau_of(s);
  const int32_t *order = order_of(s);
  scalar *x = w->column, *minus_y = w->row, *change = w->other_row;
  for (int64_t h = 0; h < n; h++) x[h] = inverse[h * ld + i];
  if (s->books->known & FDET_IS_APART) {
    for (int64_t h = 0; h < n; h++) line[s->plan->order[h]] = x[h];
    for (int64_t p = 0; p < s->plan->outer; p++) line[s->plan->order[n + p]] = slope_of(s)[i * pitch + p];
    return;
  }
  if (!pitch) {
    for (int64_t h = 0; h < n; h++) line[order[h]] = x[h];
    return;
  }
  fill_row(minus_y, pitch, ZERO);
  subtract_rows(minus_y, x, &(row_set){slope_of(s), pitch, NULL, slope_rows(s)}, pitch);
  dots(change, &(row_set){table_of(s), ld, NULL, n}, minus_y, pitch);
  for (int64_t h = 0; h < n; h++) line[order[h]] = sum_of(x[h], change[h]);
  for (int64_t p = 0, outer = s->plan->outer; p < outer; p++) line[order[n + p]] = negated(minus_y[p]);
}

/* The same in scratch memory, which serves where several threads may read one walker. */
INLINE const scalar *line_at(const sheet *s, int64_t i, bool keeps, const workshop *w) {
  if (i >= 0 && s->books->line == i + 1) return line_of(s);
  scalar *line = keeps ? line_of(s) : w->vectors;
  find_line(s, i, line, w);
  if (keeps) s->books->line = (int32_t)i + 1;
  return line;
}

INLINE scalar dot_with_given(const scalar *line, const scalar *given, int64_t count) {
  vector sums[2] = {splat(0), splat(0)};
  int64_t j = 0;
  for (; j + SPAN <= count; j += SPAN) add_to_dot(sums, load(given + j), load(line + j));
  if (j < count) add_to_dot(sums, load_some(given + j, count - j), load(line + j));
  return scalar_of(total(sums[0]), total(sums[1]));
}

/* The ratios of `count` vectors from `first` on go to a row of `out`, if that has data. Returns the first. */
INLINE scalar take_ratios(const scalar *line, const cpu_matrix *values, int64_t first, int64_t count,
                          const cpu_matrix *out, int64_t out_row, const workshop *w) {
  const int64_t length = values->columns;
  const bool in_place = values->type == SCALAR_TYPE && values->column_stride == 1;
  const int64_t ld = in_place ? values->row_stride : whole_vectors(length);
  scalar leading = ZERO;
  for (int64_t done = 0; done < count; done += VECTORS_AT_ONCE - 1) {
    const cpu_matrix some = block_of(values, first + done, 0, fdet_min(VECTORS_AT_ONCE - 1, count - done), length);
    scalar *rows = in_place ? some.data : w->vectors + ld;
    if (!in_place) import_rows(rows, ld, &some);
    for (int64_t j = 0; j < some.rows; j++) {
      const scalar ratio = dot_with_given(line, rows + j * ld, length);
      if (done + j == 0) leading = ratio;
      if (out->data)
        write_element(out->data, out->type, out_row * out->row_stride + (done + j) * out->column_stride, ratio);
    }
  }
  return leading;
}

/* Threads that share a listed walker store the same code. */
INLINE int64_t row_for(const sheet *s, const fdet_index *row, int64_t e) {
  const int64_t i = fdet_index_at(row, e, 0, s->plan->n);
  if (i < 0) __atomic_store_n(&s->record->noted, FDET_INFO_BAD_INDEX, __ATOMIC_RELAXED);
  return i;
}

static void query(const void *argument, int64_t e, const cpu_worker *worker) {
  const cpu_sum_job *job = argument;
  const fdet_expansion_query *q = job->query;
  const workshop w = workshop_of(job->state, worker);
  const int64_t walker = cpu_listed_member(&job->state->population, q->walkers, e);
  const sheet s = sheet_of(job->state, cpu_sum_record_at(job->state, walker), q->species);
  const cpu_matrix out = cpu_matrix_at(q->out, e);
  for (int64_t r = 0; r < out.rows; r++) {
    const scalar *line = line_at(&s, q->row ? row_for(&s, q->row, e) : r, !q->walkers, &w);
    if (q->values) {
      const cpu_matrix values = cpu_matrix_at(q->values, e);
      take_ratios(line, &values, r * out.columns, out.columns, &out, r, &w);
    } else {
      export_rows(&out, line, out.columns);
    }
  }
}

/* ---- Moves ------------------------------------------------------------------------------------------------------ */

INLINE scalar *candidate_of(const cpu_sum *state, const sheet *s) { return array_of(s, state->candidate); }

INLINE void propose(const cpu_sum_job *job, const sheet *s, int64_t walker, const workshop *w) {
  const fdet_expansion_query *offer = job->query;
  const int64_t i = row_for(s, offer->row, walker);
  const cpu_matrix values = cpu_matrix_at(offer->values, walker);
  const cpu_matrix out = offer->out ? cpu_matrix_at(offer->out, walker) : (cpu_matrix){0};
  s->record->row = (int32_t)i;
  if (!values.columns) { /* an empty species, in which every row is bad */
    if (out.data) fill_matrix(&out, NOT_A_NUMBER);
    return;
  }
  const cpu_matrix first = block_of(&values, 0, 0, 1, values.columns);
  import_rows(candidate_of(job->state, s), 0, &first);
  if (!(s->books->known & FDET_HAS_SLOPE)) return; /* the move is forced, and nobody wants its ratio */
  const scalar ratio = take_ratios(line_at(s, i, true, w), &values, 0, out.data ? values.rows : 1, &out, 0, w);
  s->record->ratio[0] = real_part(ratio);
  s->record->ratio[1] = imaginary_part(ratio);
}

INLINE bool commit(const cpu_sum_job *job, const sheet *s, int64_t walker, const workshop *w) {
  cpu_sum_record *record = s->record;
  if (!fdet_mask_at(job->commit->mask, walker) || record->row < 0) return false;
  const scalar ratio = scalar_of(record->ratio[0], record->ratio[1]);
  if (!job->commit->force && !fdet_takes_move(all_flags(job->state, record), is_finite(ratio), is_zero(ratio))) {
    record->noted = FDET_INFO_REFUSED;
    return false;
  }
  const int64_t count = s->plan->orbitals;
  const scalar *candidate = candidate_of(job->state, s);
  copy_run(orbitals_of(s) + record->row * count, candidate, count);
  const bool kept = fdet_can_update(s->books->known) && are_finite(candidate, count) &&
                    update_tableau(s, record->row, job->state->allowance, w);
  cpu_note_change(job->state, record, job->species, kept ? FDET_HAS_TABLEAU : 0);
  return true;
}

static void move(const void *argument, int64_t walker, const cpu_worker *worker) {
  const cpu_sum_job *job = argument;
  const workshop w = workshop_of(job->state, worker);
  const sheet s = sheet_of(job->state, cpu_sum_record_at(job->state, walker), job->species);
  if (job->query->values) propose(job, &s, walker, &w);
  if (job->commit) fdet_mask_set(job->commit->committed, walker, commit(job, &s, walker, &w));
}

/* ---- The sum itself --------------------------------------------------------------------------------------------- */

INLINE void judge(const sheet *s, const workshop *w) {
  if (s->books->known & (FDET_HAS_VERDICT | FDET_HAS_OVERFLOWED)) return;
  const int64_t count = s->plan->orbitals, width = whole_vectors(count);
  real sensitivity = 0;
  for (int64_t i = 0; i < s->plan->n; i++) {
    const cpu_matrix row = matrix_of(orbitals_of(s) + i * count, 1, count, count);
    import_rows(w->vectors + width, width, &row);
    sensitivity += cancellation_of(line_at(s, i, false, w), w->vectors + width, width);
  }
  s->books->known |= FDET_HAS_VERDICT | (fdet_is_too_sensitive(sensitivity) ? FDET_HAS_VANISHED : 0);
}

OUTLINE void give_derivatives(const cpu_sum *state, const cpu_sum_record *record, scalar sum, const cpu_matrix *out) {
  const int64_t species = state->plan->species;
  const scalar factor = reciprocal(sum);
  for (int64_t first = 0; first < out->columns; first += CHUNK) {
    const cpu_matrix some = block_of(out, 0, first, 1, fdet_min(CHUNK, out->columns - first));
    scalar products[CHUNK];
    fill_row(products, CHUNK, factor);
    for (int64_t s = 0; s < species; s++) {
      const scalar *minors = (const scalar *)((const char *)record + state->of[s].minors);
      const int32_t *chosen = state->plan->determinants + first * species + s;
      for (int64_t d = 0; d < some.columns; d++) products[d] = times(products[d], minors[chosen[d * species]]);
    }
    export_rows(&some, products, CHUNK);
  }
}

static void evaluate(const void *argument, int64_t walker, const cpu_worker *worker) {
  const cpu_sum_job *job = argument;
  const cpu_sum *state = job->state;
  const workshop w = workshop_of(state, worker);
  cpu_sum_record *record = cpu_sum_record_at(state, walker);
  for (int32_t s = 0; s < state->plan->species; s++) {
    const sheet each = sheet_of(state, record, s);
    judge(&each, &w);
  }
  const sheet first = sheet_of(state, record, 0);
  const scalar sum = dot(weights_of(&first), minors_of(&first), fdet_padded_count(first.plan->determinants));
  const int32_t flags = !is_finite(sum) ? FDET_HAS_OVERFLOWED : is_zero(sum) ? FDET_HAS_VANISHED : 0;
  const int32_t info = fdet_expansion_verdict(all_flags(state, record) | flags, record->noted);
  cpu_determinant psi = cpu_broken_determinant(info);
  if (fdet_is_regular(info)) {
    psi = cpu_determinant_of(product_of(sum), PARTS == 1);
    psi.info = info;
    for (int32_t s = 0; s < state->plan->species; s++) {
      const cpu_determinant *scale = &record->of[s].scale;
      cpu_turn_sign(psi.sign, (cpu_product){scale->sign[0], scale->sign[1], 0}, PARTS == 1);
      psi.logabsdet += cpu_determinant_log(scale);
    }
  }
  cpu_determinant_store(job->psi, walker, PARTS, &psi);
  if (!job->view) return;
  const cpu_matrix out = cpu_matrix_at(job->view, walker);
  if (fdet_is_regular(info)) {
    give_derivatives(state, record, sum, &out);
  } else {
    fill_matrix(&out, fdet_is_singular(info) ? ZERO : NOT_A_NUMBER);
  }
}

#endif
