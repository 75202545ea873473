/* What can be asked of a Slater state without moving it: ratios, and rows of the inverse. */
#include "api/check/sweeps.h"
#include "api/check/table.h"
#include "api/slater/composites.h"

fdet_status fdet_slater_ratios(fdet_slater *slater, const fdet_index *row, const fdet_batch *values,
                               const fdet_batch *ratios, const fdet_index *walkers) {
  const fdet_row_call given = {row, values, .out = ratios};
  fdet_query query = {.row = row, .values = values, .out = ratios};
  if (slater && row && values && ratios && !walkers &&
      fdet_follows_precedent(&slater->last_query, &given, &slater->state.setup))
    return fdet_end_short(__func__, slater->operations->query(slater->own, &query));

  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->state.setup;
  const fdet_selection selection = fdet_select(&call, &slater->state, walkers);
  query.walkers = fdet_listed(&selection);
  fdet_check_lines(&call, "row", row, 1, selection.list.count, setup->n);
  query.values =
      fdet_check_vectors(&call, "values", FDET_READ, values, setup->type, selection.members, FDET_ANY, setup->n);
  if (!query.values) return fdet_end(&call);
  query.out =
      fdet_check_vectors(&call, "ratios", FDET_WRITE, ratios, setup->type, selection.members, 1, query.values->rows);
  if (!query.out || !fdet_admit(&call, &slater->state) || !fdet_has_elements(query.out)) return fdet_end(&call);
  if (!walkers) fdet_set_precedent(&slater->last_query, &call, &given, setup->walkers);
  call.status = slater->operations->query(slater->own, &query);
  return fdet_end(&call);
}

/* Checks n x m ratios, against m vectors for each row or m for all. */
static fdet_status ratios_of_all_rows(const char *function, fdet_slater *slater, bool own_vectors,
                                      const fdet_batch *values, const fdet_batch *ratios) {
  fdet_call call;
  if (!fdet_begin_loaded(&call, function, slater)) return fdet_end(&call);
  const int64_t n = slater->state.setup.n;
  const fdet_batch *results = fdet_check_per_matrix(&call, &slater->state, "ratios", FDET_WRITE, ratios, n, FDET_ANY);
  if (!results) return fdet_end(&call);
  const fdet_type type = slater->state.setup.type;
  const int64_t members = fdet_members(&slater->state), m = results->columns;
  if (own_vectors) {
    const fdet_batch *vectors = fdet_check_vectors(&call, "values", FDET_READ, values, type, members, n * m, n);
    if (fdet_admit(&call, &slater->state) && fdet_has_elements(results))
      call.status = fdet_run_row_ratios(slater, vectors, results);
  } else {
    const fdet_batch table = fdet_check_table(&call, "values", values, type, members, m, n);
    if (fdet_admit(&call, &slater->state) && fdet_has_elements(results))
      call.status = fdet_run_ratio_table(slater, &table, results);
  }
  return fdet_end_cancelling(&call, &slater->state);
}

fdet_status fdet_slater_row_ratios(fdet_slater *slater, const fdet_batch *values, const fdet_batch *ratios) {
  return ratios_of_all_rows(__func__, slater, true, values, ratios);
}

fdet_status fdet_slater_ratio_table(fdet_slater *slater, const fdet_batch *values, const fdet_batch *ratios) {
  return ratios_of_all_rows(__func__, slater, false, values, ratios);
}

fdet_status fdet_slater_inverse_row(fdet_slater *slater, const fdet_index *row, const fdet_batch *out) {
  const fdet_row_call given = {row, .out = out};
  if (slater && row && out && fdet_follows_precedent(&slater->last_query, &given, &slater->state.setup))
    return fdet_end_short(__func__, slater->operations->query(slater->own, &(fdet_query){.row = row, .out = out}));

  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->state.setup;
  fdet_check_lines(&call, "row", row, 1, setup->walkers, setup->n);
  const fdet_batch *result =
      fdet_check_vectors(&call, "out", FDET_WRITE, out, setup->type, fdet_members(&slater->state), 1, setup->n);
  if (!fdet_admit(&call, &slater->state)) return fdet_end(&call);
  fdet_set_precedent(&slater->last_query, &call, &given, setup->walkers);
  call.status = slater->operations->query(slater->own, &(fdet_query){.row = row, .out = result});
  return fdet_end(&call);
}

fdet_status fdet_slater_inverse_rows(fdet_slater *slater, int64_t first, const fdet_batch *out) {
  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->state.setup;
  const fdet_batch *result =
      fdet_check_vectors(&call, "out", FDET_WRITE, out, setup->type, fdet_members(&slater->state), FDET_ANY, setup->n);
  if (!result) return fdet_end(&call);
  fdet_check_row_range(&call, setup, first, result->rows);
  if (fdet_admit(&call, &slater->state) && result->rows) call.status = fdet_run_inverse_rows(slater, first, result);
  return fdet_end_cancelling(&call, &slater->state);
}
