// The matrix product for layouts that the vendor's does not take, and for ports without one. A group makes a 64 x 32
// block of the result; each team holds 16 of its rows, reads its left factors itself, and shares the right ones.
#include "gpu/blas/launches.h"
#include "gpu/primitives/slots.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet {
namespace {

constexpr int block_rows = 64, block_columns = 32;
constexpr int block_depth(int64_t scalar_bytes) { return scalar_bytes > 8 ? 16 : 32; }

struct Blocks {
  fdet_product product;
  int64_t across, down, first;
  bool b_runs_down;
};

template <class T> struct Multiply {
  static constexpr int threads = block_rows / tile_rows * team_threads, registers = sizeof(T) > 4 ? 168 : 128;
  static constexpr int leading = block_columns + pad_across<T>, tiles = block_columns / tile_columns;
  static constexpr int step = block_depth(sizeof(T)), turns = step * block_columns / threads;

  static FDET_DEVICE void run(const Group &group, const Blocks &blocks) {
    const fdet_product &p = blocks.product;
    const int64_t block = blocks.first + group.index(), band = block / blocks.across, w = band / blocks.down;
    const int left = static_cast<int>(block - band * blocks.across) * block_columns;
    const int top = static_cast<int>(band - w * blocks.down) * block_rows + group.thread() / team_threads * tile_rows;
    fdet_batch a_shape = p.a, c_shape = p.c;
    if (p.depths) a_shape.columns = p.depths[w];
    if (p.widths) c_shape.columns = p.widths[w];
    if (left >= c_shape.columns) return;
    const int whole_depth = static_cast<int>(a_shape.columns), columns = static_cast<int>(c_shape.columns) - left;
    const Matrix<T> a(p.a, w), b = Matrix<T>(p.b, w).from(0, left), c(p.c, w);
    const Seat seat(group);
    T *const shared = static_cast<T *>(group.scratch());
    if (p.beta != 0) prefetch(group, c, c_shape, top, left);

    // A thread copies entries (k, j) of the right factor that are a fixed way apart.
    const int k = blocks.b_runs_down ? group.thread() % step : group.thread() / block_columns;
    const int j = blocks.b_runs_down ? group.thread() / step : group.thread() % block_columns;
    const int k_step = blocks.b_runs_down ? 0 : threads / block_columns,
              j_step = blocks.b_runs_down ? threads / step : 0;

    Tile<T> sums[tiles] = {};
    FDET_NO_UNROLL
    for (int done = 0; done < whole_depth; done += lesser(step, whole_depth - done)) {
      const int rest = whole_depth - done;
      T copies[turns] = {};
      Matrix<T> from = b.from(int64_t{done} + k, j);
      FDET_UNROLL
      for (int turn = 0; turn < turns; turn++, from = from.from(k_step, j_step))
        if (k + turn * k_step < rest && j + turn * j_step < columns) copies[turn] = from.get(0, 0);
      Tile<T> factors[step / tile_columns];
      load_tiles<T, 1, step / tile_columns>(a, a_shape, seat, top, done,
                                            [&](int at, int /*level*/, const Tile<T> &tile) { factors[at] = tile; });
      if (rest > 2 * step) prefetch(group, a, a_shape, top, done + 2 * step);
      group.barrier();
      FDET_UNROLL
      for (int turn = 0; turn < turns; turn++) shared[(k + turn * k_step) * leading + j + turn * j_step] = copies[turn];
      group.barrier();
      FDET_UNROLL
      for (int at = 0; at < step / tile_columns; at++) {
        if (at * tile_columns >= rest) break;
        const UnsplitFactor<T> factor(group, factors[at]);
        FDET_UNROLL
        for (int u = 0; u < tiles; u++)
          if (u * tile_columns < columns)
            factor.times(group, shared + (at * leading + u) * tile_columns, leading, sums[u]);
      }
    }

    FDET_UNROLL
    for (int e = 0; e < 4 * tiles; e++)
      sums[e / 4].entry[e % 4] = scaled(sums[e / 4].entry[e % 4], static_cast<RealOf<T>>(p.alpha));
    if (p.beta != 0) {
      load_tiles<T, 1, tiles>(c, c_shape, seat, top, left, [&](int u, int /*level*/, const Tile<T> &tile) {
        FDET_UNROLL
        for (int e = 0; e < 4; e++)
          sums[u].entry[e] = sums[u].entry[e] + scaled(tile.entry[e], static_cast<RealOf<T>>(p.beta));
      });
    }
    const Matrix<T> corner = c.from(top, left);
    FDET_UNROLL
    for (int e = 0; e < 4 * tiles; e++) {
      const int row = seat.row(e % 4), column = e / 4 * tile_columns + seat.column(e % 4);
      if (row < p.c.rows - top && column < columns) corner.set(row, column, sums[e / 4].entry[e % 4]);
    }
  }

  // A team's rows, for about one step from column `left`.
  static FDET_DEVICE void prefetch([[maybe_unused]] const Group &group, [[maybe_unused]] const Matrix<T> &matrix,
                                   [[maybe_unused]] const fdet_batch &shape, [[maybe_unused]] int top,
                                   [[maybe_unused]] int left) {
#ifdef FDET_PREFETCH
    constexpr int line = 64 / sizeof(T);
    const int i = top + group.thread() % team_threads / 2;
    FDET_UNROLL
    for (int j = 0; j < step; j += 2 * line)
      if (const int64_t at = int64_t{left} + j + group.thread() % 2 * line; i < shape.rows && at < shape.columns)
        FDET_PREFETCH(matrix.address(i, at));
#endif
  }
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_multiply(fdet_port *port, const fdet_product *product) {
  using namespace fdet;
  Blocks blocks{*product, pieces(product->c.columns, block_columns), pieces(product->c.rows, block_rows), 0,
                runs_down(product->b)};
  const int64_t total = blocks.across * blocks.down * product->c.count;
  const int64_t scalar_bytes = fdet_scalar_bytes(product->c.type);
  const size_t scratch_bytes = block_depth(scalar_bytes) * (block_columns * scalar_bytes + 16);
  fdet_status status = FDET_OK;
  for (; !status && blocks.first < total; blocks.first += most_groups)
    status = launch_typed<Multiply>(port, product->c.type, fdet_min(most_groups, total - blocks.first), blocks,
                                    scratch_bytes);
  return status;
}
