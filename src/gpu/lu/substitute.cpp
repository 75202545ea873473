// Forward substitution on the pivot rows of a block. Multiplying by the whole triangle's inverse would be quicker, and
// loses digits on ill-conditioned matrices; only its 8 x 8 diagonal pieces are inverted, as in tiled_steps.hpp.
//
// `Gather` lays the triangle out once, as right factors. In `Substitute` a team holds a run of rows of 16 columns, as
// transposed tiles, so that a tile that is solved is the left factor for the later ones.
#include "gpu/lu/launches.h"
#include "gpu/primitives/copies.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet {
namespace {

// The piece that takes steps 8a.. to steps 8b.. is number a * side + b. Thread 4g + t has entries 2t and 2t + 1 of its
// row g: negated below the diagonal, and those of the inverse on it.
template <class T> using Piece = Pair<T>[team_threads];

template <class T> FDET_DEVICE Piece<T> *pieces_of(const fdet_batch &triangle, int64_t item) {
  return reinterpret_cast<Piece<T> *>(static_cast<T *>(triangle.data) + item * triangle.stride);
}

// A group takes 8 pivot rows.
template <class T> struct Gather {
  static constexpr int threads = 256, registers = 64;
  using Shared = T[depth][depth];

  static FDET_DEVICE void run(const Group &group, const fdet_gathering &job) {
    const int steps = static_cast<int>(job.multipliers.columns), side = static_cast<int>(job.triangle.rows) / depth;
    const int item = group.index() / side, b = group.index() % side, lane = group.thread() % team_threads;
    const Seat seat(group);
    const int i = b * depth + seat.row(0), row = job.rows[item * job.rows_stride + lesser(i, steps - 1)];
    const Matrix<T> multipliers(job.multipliers, item);
    Piece<T> *const pieces = pieces_of<T>(job.triangle, item) + b;
    Shared &diagonal = *static_cast<Shared *>(group.scratch());
    FDET_UNROLL_4
    for (int a = group.thread() / team_threads; a < side; a += threads / team_threads) {
      const auto entry = [&](int k) { return i < steps && k < i ? -multipliers.get(row, k) : T{}; };
      const Pair<T> pair{entry(a * depth + seat.column(0)), entry(a * depth + seat.column(1))};
      if (a == b)
        store_pair(&diagonal[seat.row(0)][seat.column(0)], pair.first, pair.second);
      else
        pieces[a * side][lane] = pair;
    }
    group.barrier();
    if (const int c = group.thread(); c < depth) {
      T x[depth];
      FDET_UNROLL
      for (int k = 0; k < depth; k++) {
        x[k] = make<T>(k == c);
        FDET_UNROLL
        for (int l = 0; l < k; l++) x[k] = multiply_add(diagonal[k][l], x[l], x[k]);
        reinterpret_cast<T *>(pieces[b * side])[k * depth + c] = x[k];
      }
    }
  }
};

template <class T> class Substitute {
  // The pieces arrive for `together` earlier tiles at a time.
  static constexpr int tiles = sizeof(T) > 8 ? 4 : 8, together = 4;

public:
  static constexpr int threads = 192, registers = 168;

  struct Shared {
    alignas(16) Piece<T> pieces[2][together][tiles];
    int rows[FDET_WIDEST_BLOCK];
  };

  static FDET_DEVICE void run(const Group &group, const fdet_substitution &job) {
    Substitute self(group, job);
    self.fetch(0, 0);
    for (int k = group.thread(); k < self.steps; k += group.threads())
      self.shared.rows[k] = job.rows ? job.rows[self.item * job.rows_stride + k] : k;
    group.barrier();
    FDET_NO_UNROLL
    for (int first = 0; first * depth < self.steps; first += tiles) {
      self.load(first);
      FDET_NO_UNROLL
      for (int a = 0; a < first; a += together) self.add_solved(first, a);
      self.solve(first);
    }
    await_copies<0>(group);
  }

private:
  FDET_DEVICE Substitute(const Group &whole, const fdet_substitution &given)
      : group(whole), job(given), shared(*static_cast<Shared *>(whole.scratch())), seat(whole),
        steps(static_cast<int>(given.target.rows)), columns(static_cast<int>(given.target.columns)),
        across(static_cast<int>(pieces(columns, whole.threads() / 2))), item(whole.index() / across),
        start(whole.index() % across * (whole.threads() / 2) + whole.thread() / team_threads * tile_rows) {}

  FDET_DEVICE int column(int e) const { return start + seat.row(e); }
  FDET_DEVICE int step(int b, int e) const { return b * depth + seat.column(e); }

  // Both matrices are row-major.
  FDET_DEVICE T *corner(const fdet_batch &view) const { return static_cast<T *>(view.data) + item * view.stride; }
  FDET_DEVICE T &entry_of(const fdet_batch &view, int i, int e) const {
    return corner(view)[static_cast<unsigned>(i * static_cast<int>(view.row_stride) + lesser(column(e), columns - 1))];
  }

  // Starts on the pieces from tiles a.. to the run at tile `first`.
  FDET_DEVICE void fetch(int first, int a) {
    constexpr int length = tiles * sizeof(Piece<T>) / sizeof(Packet<T>);
    const int side = static_cast<int>(job.triangle.rows) / depth;
    if (first * depth < steps) {
      const auto *const from = reinterpret_cast<const Packet<T> *>(pieces_of<T>(job.triangle, item) + a * side + first);
      auto *const to = reinterpret_cast<Packet<T> *>(shared.pieces[turn]);
      for (int at = group.thread(); at < length; at += group.threads()) {
        FDET_UNROLL
        for (int u = 0; u < together; u++)
          copy_soon(group, to[u * length + at], from + u * side * (length / tiles) + at);
      }
    }
    close_copies(group);
    turn ^= 1;
  }

  // Waits for those pieces, and starts on the next.
  FDET_DEVICE void await(int first, int a) {
    await_copies<0>(group);
    group.barrier();
    const bool last = a + together == first + tiles;
    fetch(last ? first + tiles : first, last ? 0 : a + together);
  }

  FDET_DEVICE void multiply(const Factor<T> &factor, int u, int b, Tile<T> &sum) const {
    factor.times_transposed(group, &shared.pieces[turn][u][b][0].first, depth, sum);
  }

  FDET_DEVICE void load(int first) {
    const bool identity = job.identity >= 0 && start >= job.identity && start < job.identity + steps;
    FDET_UNROLL
    for (int at = 0; at < 4 * tiles; at++) {
      const int e = at % 4, k = step(first + at / 4, e);
      T &entry = x[at / 4].entry[e];
      entry = make<T>(identity && column(e) - job.identity == k);
      if (!identity && k < steps) entry = entry_of(job.source, shared.rows[k], e);
    }
  }

  // Each thread reads back what it wrote itself.
  FDET_DEVICE void add_solved(int first, int a) {
    const auto read = [&](int u) {
      Tile<T> solved;
      FDET_UNROLL
      for (int e = 0; e < 4; e++) solved.entry[e] = column(e) < columns ? entry_of(job.target, step(a + u, e), e) : T{};
      return solved;
    };
    Tile<T> solved = read(0);
    await(first, a);
    FDET_NO_UNROLL
    for (int u = 0; u < together; u++) {
      const Factor<T> factor(group, solved);
      if (u + 1 < together) solved = read(u + 1);
      FDET_UNROLL
      for (int b = 0; b < tiles; b++) multiply(factor, u, b, x[b]);
    }
  }

  FDET_DEVICE void solve(int first) {
    FDET_UNROLL
    for (int a = 0; a < tiles; a++) {
      if ((first + a) * depth >= steps) break;
      if (a % together == 0) await(first, first + a);
      Tile<T> solved{};
      multiply(Factor<T>(group, x[a]), a % together, a, solved);
      FDET_UNROLL
      for (int e = 0; e < 4; e++)
        if (step(first + a, e) < steps && column(e) < columns)
          entry_of(job.target, step(first + a, e), e) = solved.entry[e];
      const Factor<T> factor(group, solved);
      FDET_UNROLL
      for (int b = a + 1; b < tiles; b++) multiply(factor, a % together, b, x[b]);
    }
  }

  const Group &group;
  const fdet_substitution &job;
  Shared &shared;
  const Seat seat;
  const int steps, columns, across, item, start;
  int turn = 0; // of the next fetch; while one is under way, that turn holds the pieces before
  Tile<T> x[tiles];
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_gather_triangle(fdet_port *port, const fdet_gathering *gathering) {
  using namespace fdet;
  const fdet_batch &triangle = gathering->triangle;
  return launch_typed<Gather>(port, triangle.type, triangle.count * triangle.rows / depth, *gathering,
                              sizeof(Gather<Complex<double>>::Shared));
}

fdet_status fdet_launch_substitute(fdet_port *port, const fdet_substitution *substitution) {
  using namespace fdet;
  const fdet_batch &target = substitution->target;
  return by_type(port, target.type, [&](auto tag) {
    using Kernel = Substitute<typename decltype(tag)::Type>;
    const int64_t wanted = 2 * target.columns; // smaller groups spread a small job over more processors
    const int64_t most = target.count * wanted < int64_t{Kernel::threads} * 2 * port->limits.processors
                             ? Kernel::threads / 2
                             : Kernel::threads;
    const auto threads = static_cast<int>(fdet_round_up(pieces(wanted, pieces(wanted, most)), 64));
    return port::launch<Kernel>(port, target.count * pieces(wanted, threads), threads, sizeof(typename Kernel::Shared),
                                *substitution);
  });
}
