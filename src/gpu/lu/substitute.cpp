// Forward substitution on the pivot rows of a block. Multiplying by the triangle's inverse would be quicker, and loses
// digits on ill-conditioned matrices. A team holds a run of rows of 16 columns, as transposed tiles, so that a tile
// that is solved is the left factor for the later ones. The triangle passes through scratch memory.
#include "gpu/lu/launches.h"
#include "gpu/primitives/tile.hpp"

namespace fdet {
namespace {

template <class T> class Substitute {
  static constexpr int run_rows = sizeof(T) > 8 ? 32 : 64, tiles = run_rows / tile_columns,
                       leading = run_rows + pad_across<T>;

public:
  static constexpr int threads = 256, registers = 128;

  struct Shared {
    alignas(16) T triangle[run_rows][leading]; // negated, by columns
    int rows[run_rows];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_substitution &job) {
    Substitute self(group, job);
    for (int first = 0; first < self.depth; first += run_rows) {
      const int count = lesser(run_rows, self.depth - first);
      self.load(first, count);
      for (int left = 0; left <= first; left += run_rows) {
        if (left > 0) group.barrier();
        self.share_triangle(first, count, left);
        group.barrier();
        if (left < first) self.add_solved(left);
      }
      self.solve(first, count);
    }
  }

private:
  FDET_DEVICE Substitute(const Group &whole, const fdet_substitution &given)
      : group(whole), job(given), shared(*static_cast<Shared *>(whole.scratch())), seat(whole),
        depth(static_cast<int>(given.target.rows)), columns(static_cast<int>(given.target.columns)),
        across(static_cast<int>(pieces(columns, whole.threads() / 2))), item(whole.index() / across),
        start(whole.index() % across * (whole.threads() / 2) + whole.thread() / team_threads * tile_rows) {}

  FDET_DEVICE int column(int e) const { return start + seat.row(e); }
  FDET_DEVICE int step(int b, int e) const { return b * tile_columns + seat.column(e); }

  FDET_DEVICE void load(int first, int count) {
    if (first > 0) group.barrier();
    if (const int i = group.thread(); i < run_rows) {
      const int k = first + lesser(i, count - 1);
      shared.rows[i] = job.rows ? job.rows[item * job.rows_stride + k] : k;
    }
    group.barrier();
    if (job.identity >= 0 && start >= job.identity && start < job.identity + depth) {
      FDET_UNROLL
      for (int at = 0; at < 4 * tiles; at++)
        x[at / 4].entry[at % 4] = make<T>(column(at % 4) - job.identity == first + step(at / 4, at % 4));
      return;
    }
    const Matrix<T> source(job.source, item);
    FDET_UNROLL
    for (int b = 0; b < tiles; b++) {
      if (b * tile_columns >= count) break;
      FDET_UNROLL
      for (int e = 0; e < 4; e++) x[b].entry[e] = source.get(shared.rows[step(b, e)], lesser(column(e), columns - 1));
    }
  }

  FDET_DEVICE void share_triangle(int first, int count, int left) const {
    constexpr int together = 8;
    const Matrix<T> triangle(job.triangle, item);
    const int i = group.thread() % run_rows, row = shared.rows[i], stride = group.threads() / run_rows;
    const int known = i >= count ? 0 : left < first ? run_rows : i;
    const int wanted = left < first ? run_rows : static_cast<int>(fdet_round_up(count, tile_columns));
    for (int from = group.thread() / run_rows; from < wanted; from += together * stride) {
      T values[together];
      FDET_UNROLL
      for (int u = 0; u < together; u++)
        values[u] = triangle.get(row, left + (from + u * stride < known ? from + u * stride : 0));
      FDET_UNROLL
      for (int u = 0; u < together; u++) {
        const int l = from + u * stride;
        if (l < wanted) shared.triangle[l][i] = choose(l < known, -values[u], T{});
      }
    }
  }

  // Each thread reads back what it wrote itself.
  FDET_DEVICE void add_solved(int left) {
    const Matrix<T> target(job.target, item);
    FDET_NO_UNROLL
    for (int a = 0; a < tiles; a++) {
      Tile<T> solved;
      FDET_UNROLL
      for (int e = 0; e < 4; e++) solved.entry[e] = target.get_within(left + step(a, e), column(e), depth, columns);
      const Factor<T> factor(group, solved);
      FDET_UNROLL
      for (int b = 0; b < tiles; b++)
        factor.times(group, &shared.triangle[a * tile_columns][b * tile_columns], leading, x[b]);
    }
  }

  FDET_DEVICE void solve(int first, int count) {
    const Matrix<T> target(job.target, item);
    const int quad = group.thread() % width / 4 * 4;
    FDET_UNROLL
    for (int a = 0; a < tiles; a++) {
      if (a * tile_columns >= count) break;
      T(&entry)[4] = x[a].entry;
      FDET_UNROLL
      for (int l = 0; l < tile_columns - 1; l++) {
        const Pair<T> pair = load_pair(&shared.triangle[a * tile_columns + l][step(a, 0)]);
        FDET_UNROLL
        for (int e = 0; e < 4; e += 2) {
          const T solved = shuffle(group, entry[e + l % 2], quad + l / 2);
          entry[e] = multiply_add(pair.first, solved, entry[e]);
          entry[e + 1] = multiply_add(pair.second, solved, entry[e + 1]);
        }
      }
      FDET_UNROLL
      for (int e = 0; e < 4; e++)
        if (step(a, e) < count && column(e) < columns) target.set(first + step(a, e), column(e), entry[e]);
      const Factor<T> factor(group, x[a]);
      FDET_UNROLL
      for (int b = a + 1; b < tiles; b++)
        if (b * tile_columns < count)
          factor.times(group, &shared.triangle[a * tile_columns][b * tile_columns], leading, x[b]);
    }
  }

  const Group &group;
  const fdet_substitution &job;
  Shared &shared;
  const Seat seat;
  const int depth, columns, across, item, start;
  Tile<T> x[tiles] = {};
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_substitute(fdet_port *port, const fdet_substitution *substitution) {
  using namespace fdet;
  const fdet_batch &target = substitution->target;
  return by_type(port, target.type, [&](auto tag) {
    using Kernel = Substitute<typename decltype(tag)::Type>;
    const int64_t wanted = 2 * target.columns, even_share = pieces(wanted, pieces(wanted, Kernel::threads));
    const auto threads = static_cast<int>(fdet_round_up(even_share, 64));
    return port::launch<Kernel>(port, target.count * pieces(wanted, threads), threads, sizeof(typename Kernel::Shared),
                                *substitution);
  });
}
