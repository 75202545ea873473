/* A table of dot products, out(i, j) = row i of one matrix . row j of another, with all three in the caller's layouts.
 *
 * The rows that run along the table's contiguous direction are packed, as many as stay in the second-level cache. A few
 * rows of the other matrix then pass all of them, so the table is written once, in order, and straight from the tiles.
 */
#ifndef FDET_CPU_TABLE_H
#define FDET_CPU_TABLE_H

#include "cpu/blas/product.h"
#include "cpu/simd/copy.h"

typedef struct table_memory {
  int64_t columns; /* of the table, that are packed together */
  scalar *packed;
  scalar *rows, *results; /* for a tile's rows that are not contiguous, on their way in and out */
  const scalar *ready;    /* NULL, or all the columns as `pack_table` has left them */
} table_memory;

/* For a table of up to `longest` rows and columns, and dot products of `length`. */
INLINE table_memory lay_out_table(arena *memory, int64_t longest, int64_t length) {
  const int64_t each = (length + 1) * SCALAR_BYTES;
  table_memory t = {.columns = whole_vectors(longest)};
  if (t.columns * each > TABLE_BYTES)
    t.columns = fdet_min(t.columns, fdet_max(TABLE_BYTES / (STRIP * each), 2) * STRIP);
  t.packed = take_scalars(memory, t.columns * (length + 1));
  t.rows = take_scalars(memory, TALL_TILE_ROWS * whole_vectors(length));
  t.results = take_scalars(memory, TALL_TILE_ROWS * t.columns);
  return t;
}

/* Where contiguous columns fill no whole vectors, the last strip overlaps the one before. Returns its width, or 0. */
INLINE int64_t overlapping_width(const cpu_matrix *out) {
  const int64_t vectors = whole_vectors(out->columns) / SPAN;
  if (out->column_stride != 1 || out->columns % SPAN == 0) return 0;
  return fdet_min(vectors - 1, vectors % TILE_VECTORS ? 2 : TILE_VECTORS) * SPAN;
}

OUTLINE void pack_columns_of_table(scalar *packed, const cpu_matrix *out, const cpu_matrix *rows) {
  const int64_t length = rows->columns, width = whole_vectors(out->columns), overlapping = overlapping_width(out);
  for (int64_t j = 0; j < width; j += SPAN) {
    const int64_t first = j < width - overlapping ? j : j - width + out->columns;
    const cpu_matrix from = cpu_transposed(block_of(rows, first, 0, fdet_min(SPAN, out->columns - first), length));
    import_rows(packed + j * (length + 1), SPAN, &from);
  }
}

INLINE bool is_turned(const cpu_matrix *table) { return table->column_stride != 1 && table->row_stride == 1; }

/* For columns that many tables of this form share. Packs them, if that is how they are used and they fit. */
OUTLINE bool pack_table(void *memory, int64_t bytes, const cpu_matrix *table, const cpu_matrix *of_columns) {
  const int64_t length = of_columns->columns;
  if (is_turned(table) || whole_vectors(table->columns) * (length + 1) * SCALAR_BYTES > bytes) return false;
  pack_columns_of_table(memory, table, of_columns);
  return true;
}

/* Some rows against all that are packed: no more than a tile's height, unless none need to be staged. */
INLINE void write_table_rows(const cpu_matrix *out, const cpu_matrix *rows, const scalar *packed,
                             const table_memory *t) {
  const int64_t length = rows->columns, width = whole_vectors(out->columns), overlapping = overlapping_width(out);
  product p = {out->data,
               out->row_stride,
               out->rows,
               width - overlapping,
               length,
               {rows->data, rows->row_stride, 1},
               interleaved_rows(packed, length + 1),
               true};
  if (rows->column_stride != 1) {
    p.a = (left_factor){t->rows, whole_vectors(length), 1};
    import_rows(t->rows, p.a.row, rows);
  }
  const bool staged = out->column_stride != 1 || out->columns < SPAN;
  if (staged) {
    p.c = t->results;
    p.ld = width;
  }
  multiply(&p);
  if (staged) export_rows(out, t->results, width);
  if (!overlapping) return;
  p.b.data += p.width * (length + 1);
  p.c += out->columns - overlapping;
  p.width = overlapping;
  multiply(&p);
}

OUTLINE void write_table(const cpu_matrix *table, const cpu_matrix *of_rows, const cpu_matrix *of_columns,
                         const table_memory *t) {
  const bool turned = is_turned(table);
  const cpu_matrix out = turned ? cpu_transposed(*table) : *table;
  const cpu_matrix *left = turned ? of_columns : of_rows, *right = turned ? of_rows : of_columns;
  const int64_t length = left->columns;
  for (int64_t j = 0; j < out.columns; j += t->columns) {
    const cpu_matrix panel = block_of(&out, 0, j, out.rows, fdet_min(t->columns, out.columns - j));
    const cpu_matrix columns = block_of(right, j, 0, panel.columns, length);
    if (!t->ready) pack_columns_of_table(t->packed, &panel, &columns);
    /* Where all that is packed stays in the first-level cache, whole tiles of rows go at once. */
    const bool at_once = panel.columns * length * SCALAR_BYTES <= NEAR_TABLE_BYTES && panel.columns >= SPAN &&
                         out.column_stride == 1 && left->column_stride == 1;
    for (int64_t next = 0, height = 0; next < out.rows; next += height) {
      if (next % TABLE_ROWS_TO_ASK == 0 && next + j) fdet_cpu_stop_point();
      /* The last rows fill a tile with some that are done already. */
      height = at_once ? fdet_min(out.rows - next, TABLE_ROWS_TO_ASK) & -(int64_t)4 : 0;
      if (height == 0) height = fdet_min(out.rows - next > 4 ? TALL_TILE_ROWS : 4, out.rows);
      const int64_t i = fdet_min(next, out.rows - height);
      const cpu_matrix rows = block_of(left, i, 0, height, length),
                       part = block_of(&panel, i, 0, height, panel.columns);
      write_table_rows(&part, &rows, t->ready ? t->ready : t->packed, t);
    }
  }
}

#endif
