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
} table_memory;

/* For a table of up to `longest` rows and columns, and dot products of `length`. */
INLINE table_memory lay_out_table(arena *memory, int64_t longest, int64_t length) {
  const int64_t strips = fdet_max(TABLE_BYTES / (STRIP * (length + 1) * SCALAR_BYTES), 2);
  table_memory t = {.columns = fdet_min(strips * STRIP, whole_vectors(longest))};
  t.packed = take_scalars(memory, t.columns * (length + 1));
  t.rows = take_scalars(memory, TALL_TILE_ROWS * whole_vectors(length));
  t.results = take_scalars(memory, TALL_TILE_ROWS * t.columns);
  return t;
}

INLINE right_factor pack_table_columns(scalar *packed, const cpu_matrix *rows) {
  const int64_t length = rows->columns;
  for (int64_t first = 0; first < rows->rows; first += SPAN) {
    const cpu_matrix from = cpu_transposed(block_of(rows, first, 0, fdet_min(SPAN, rows->rows - first), length));
    import_rows(packed + first * (length + 1), SPAN, &from);
  }
  return interleaved_rows(packed, length + 1);
}

/* Up to a tile's height of rows, against all that are packed. */
INLINE void write_table_rows(const cpu_matrix *out, const cpu_matrix *rows, right_factor packed,
                             const table_memory *t) {
  const int64_t length = rows->columns, direct = out->column_stride == 1 ? vector_start(out->columns) : 0;
  left_factor left = {rows->data, rows->row_stride, 1};
  if (rows->column_stride != 1) {
    left = (left_factor){t->rows, whole_vectors(length), 1};
    import_rows(t->rows, left.row, rows);
  }
  multiply(&(product){out->data, out->row_stride, out->rows, direct, length, left, packed, true});
  if (direct == out->columns) return;
  const cpu_matrix rest = block_of(out, 0, direct, out->rows, out->columns - direct);
  packed.data += direct / SPAN * packed.next_vector;
  multiply(&(product){t->results, t->columns, out->rows, whole_vectors(rest.columns), length, left, packed, true});
  export_rows(&rest, t->results, t->columns);
}

OUTLINE void write_table(const cpu_matrix *table, const cpu_matrix *of_rows, const cpu_matrix *of_columns,
                         const table_memory *t) {
  const bool turned = table->column_stride != 1 && table->row_stride == 1;
  const cpu_matrix out = turned ? cpu_transposed(*table) : *table;
  const cpu_matrix *left = turned ? of_columns : of_rows, *right = turned ? of_rows : of_columns;
  const int64_t length = left->columns;
  for (int64_t j = 0; j < out.columns; j += t->columns) {
    const cpu_matrix columns = block_of(right, j, 0, fdet_min(t->columns, out.columns - j), length);
    const right_factor packed = pack_table_columns(t->packed, &columns);
    for (int64_t i = 0; i < out.rows; i += TALL_TILE_ROWS) {
      if (i % TABLE_ROWS_TO_ASK == 0) fdet_cpu_stop_point();
      const cpu_matrix rows = block_of(left, i, 0, fdet_min(TALL_TILE_ROWS, out.rows - i), length);
      const cpu_matrix part = block_of(&out, i, j, rows.rows, columns.rows);
      write_table_rows(&part, &rows, packed, t);
    }
  }
}

#endif
