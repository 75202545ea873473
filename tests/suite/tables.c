/* Tables of ratios: vectors that all matrices share, every layout, and more vectors than are packed together. */
#include "suite.h"

static void check_table(twin *s, int64_t tables, int64_t vectors, layout in, layout out) {
  test *t = s->t;
  scope local = scope_begin(t);
  describe(t, "n %ld, %ld tables of %ld, %s to %s", s->n, tables, vectors, layout_name(in), layout_name(out));
  const matrices values = random_matrices(t, tables, vectors, s->n);
  const fdet_batch *ratios = output(t, matrix_count(s), s->n, vectors, out);
  OK(t, fdet_slater_ratio_table(s->slater, put(t, values, in), ratios));
  const matrices each = tables == 1 ? repeated(values, matrix_count(s)) : values;
  check_close(t, "ratio table", get(t, ratios), transposed(product(t, each, s->inverse)), tolerance(t, s->n));
  scope_end(t, local);
}

static void one_for_all(test *t) {
  static const layout layouts[] = {ROW_MAJOR, COLUMN_MAJOR, SPREAD, REVERSED};
  twin *s = new_twin(t, 19, 2, (fdet_slater_options){.delay = 4, .determinants = 2});
  for (int64_t k = 0; k < (t->light ? 1 : LENGTH(layouts)) * LENGTH(layouts); k++) {
    step_moves(s, ANY_ROW, 2);
    check_table(s, 1, k % 3 ? 27 : 2, layouts[k / LENGTH(layouts)], layouts[k % LENGTH(layouts)]);
  }
  lend(s = new_twin(t, 5, 3, (fdet_slater_options){0}), ROW_MAJOR);
  check_table(s, 1, 6, ROW_MAJOR, ROW_MAJOR);

  const fdet_batch *ratios = output(t, 3, 5, 6, ROW_MAJOR);
  REFUSED(t, FDET_ERROR_ARGUMENT, "`pointers`",
          fdet_slater_ratio_table(s->slater, put(t, zeros(t, 1, 6, 5), ROW_POINTERS), ratios));
  check_view_untouched(t, ratios);
}

static void long_tables(test *t) {
  twin *s = new_twin(t, t->light ? 21 : 261, 2, (fdet_slater_options){0});
  for (layout in = ROW_MAJOR; in <= COLUMN_MAJOR; in++) {
    for (layout out = ROW_MAJOR; out <= COLUMN_MAJOR; out++)
      check_table(s, 1 + (in == out), t->light ? 53 : 270, in, out);
  }
}

const test_case tables_cases[] = {
    {"tables/one_for_all", one_for_all, ALL_TYPES, AUTO}, {"tables/long", long_tables, ALL_TYPES, AUTO}, {0}};
