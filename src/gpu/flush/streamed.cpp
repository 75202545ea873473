// A flush of any depth and length of row, on tensor cores. A team has 16 rows of the dual, which stream past twice: on
// the way out for their products with the new rows, which stay in registers, and on the way back to be corrected. The
// new rows, and then the fresh ones, stream through scratch memory beside them.
//
// Unlike the vendor's products, it stops at the end of each matrix's window, and reads its rows where they lie.
#include "gpu/flush/delayed.hpp"
#include "gpu/primitives/copies.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet {
namespace {

// With `freshens`, the launch makes the fresh rows instead: its products are the core, and it has only the way back. A
// matrix has `groups` groups, which share its rows or, if it freshens, its columns.
struct Plan {
  fdet_flushing flushing;
  int groups;
  bool freshens;
};

// The window has at most `Tiles` times 8 rows. A *step* takes `span` tiles of each row.
template <class T, int Tiles> class Streamed {
  static constexpr int span = (Tiles > 2 ? 32 : 64) / sizeof(T), columns = span * tile_columns;
  static constexpr int stages = Tiles > 2 ? 3 : 4, packet = Packet<T>::size, lanes = columns / packet;
  static constexpr int along = columns + pad_along(sizeof(T)), across = columns + pad_across<T>;

  // A team's part of a step, which each thread copies for itself.
  struct Own {
    Packet<T> packets[span * 4 / packet][team_threads];
  };

public:
  static constexpr int threads = FDET_STREAMED_TEAMS * team_threads, registers = Tiles * sizeof(T) > 64 ? 248 : 168;

  static int stage_bytes(int depth, int teams) { return teams * sizeof(Own) + depth * along * sizeof(T); }
  static int64_t scratch_bytes(int depth, int teams) {
    return stages * stage_bytes(depth, teams) + depth * sizeof(int);
  }
  static int steps_for(int n) { return static_cast<int>(pieces(n, columns)); }

  static FDET_DEVICE void run(const Group &group, const Plan &plan) {
    Streamed self(group, plan);
    self.open();
    if (self.size == 0) return;
    FDET_NO_UNROLL
    for (int step = 0; step < stages - 1; step++) self.fetch(step);
    Tile<T> products[Tiles] = {};
    if (plan.freshens) self.load_core(products);
    FDET_NO_UNROLL
    for (int step = 0; step < self.outward; step++) self.multiply(self.arrive(step), products);
    Factor<T, true> factors[Tiles];
    FDET_UNROLL
    for (int k = 0; k < Tiles; k++) factors[k] = {group, self.weights(k, products[k])};
    FDET_NO_UNROLL
    for (int step = self.outward; step < self.steps; step++) self.correct(self.arrive(step), step, factors);
  }

private:
  FDET_DEVICE Streamed(const Group &whole, const Plan &given)
      : group(whole), plan(given), flushing(given.flushing), window(flushing.windows, whole.index() / given.groups),
        seat(whole), part(whole.index() % given.groups), banded(window.banded()),
        size(window.pending() - (flushing.reach == FDET_TO_REST ? 0 : banded)),
        used((size + tile_columns - 1) / tile_columns), teams(whole.threads() / team_threads),
        room((flushing.depth + tile_columns - 1) / tile_columns * tile_columns),
        stride(teams * sizeof(Own) + room * along * sizeof(T)), memory(static_cast<char *>(whole.scratch())),
        rows(reinterpret_cast<int *>(memory + stages * stride)) {}

  // Finds the group's share. The last group to have read the counts of a matrix closes its flush.
  FDET_DEVICE void open() {
    const int all = (flushing.windows.n + columns - 1) / columns;
    const int height = plan.freshens ? size : fdet_rows_reached(&flushing);
    const int top = ((plan.freshens ? 0 : part * teams) + group.thread() / team_threads) * tile_rows;
    last = plan.freshens ? all * (part + 1) / plan.groups - 1 : all - 1;
    outward = plan.freshens ? 0 : all;
    steps = plan.freshens ? last + 1 - all * part / plan.groups : 2 * all;
    idle = top >= height;
    const int32_t *const list = flushing.reach == FDET_TO_REST ? window.banded_rows() : window.rows();
    for (int s = group.thread(); s < used * tile_columns; s += group.threads()) {
      rows[s] = list[lesser(s, size - 1)];
      if (plan.freshens && part == 0 && s < size && flushing.reach == FDET_TO_BAND)
        window.banded_rows()[banded + s] = rows[s];
    }
    group.barrier();
    int32_t *const arrivals = flushing.windows.arrivals + window.w;
    if (!plan.freshens && size > 0 && group.thread() == 0 && port::take_ticket(arrivals) == plan.groups - 1) {
      *arrivals = 0;
      window.close_flush(flushing.reach, size);
    }
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      const int i = top + seat.row(2 * half),
                row = plan.freshens ? i : fdet_row_reached(&flushing, lesser(i, height - 1));
      lines[half] = (plan.freshens ? window.spare(2, row) : window.dual(row)) + seat.column(0);
      inside[half] = i < height;
      slots[half] = plan.freshens ? i : -1;
      FDET_NO_UNROLL
      for (int s = 0; s < size && !plan.freshens && flushing.reach != FDET_TO_REST; s++)
        slots[half] = rows[s] == row ? s : slots[half];
    }
  }

  FDET_DEVICE int left_of(int step) const { return (step < outward ? step : last + outward - step) * columns; }
  FDET_DEVICE char *stage_of(unsigned step) const { return memory + step % stages * stride; }
  FDET_DEVICE T *shared_rows(char *stage) const { return reinterpret_cast<T *>(stage + teams * sizeof(Own)); }
  FDET_DEVICE Packet<T> &own(char *stage, int place) const {
    return reinterpret_cast<Own *>(stage)[group.thread() / team_threads].packets[place][group.thread() % team_threads];
  }

  FDET_DEVICE void copy(Packet<T> &to, const T *from, bool exists) const {
    if (exists)
      copy_soon(group, to, from);
    else
      to = {};
  }

  FDET_DEVICE void fetch(int step) const {
    if (step < steps) {
      char *const stage = stage_of(step);
      const int left = left_of(step), leading = flushing.windows.leading, rest = leading - left;
      if (!plan.freshens && !idle) {
        FDET_UNROLL
        for (int place = 0; place < span * 4 / packet; place++) {
          const int e = place * packet % 4, j = place * packet / 4 * tile_columns + e % 2;
          copy(own(stage, place), lines[e / 2] + left + j, j + seat.column(0) < rest);
        }
      }
      const bool out = step < outward, listed = out || plan.freshens || flushing.reach == FDET_TO_REST;
      const int j = group.thread() % lanes * packet, length = out ? along : across;
      const T *const from = (out ? window.matrix(0) : listed ? window.dual(0) : window.spare(2, 0)) + left + j;
      T *const to = shared_rows(stage) + j;
      FDET_UNROLL_4
      for (int s = group.thread() / lanes; s < used * tile_columns; s += group.threads() / lanes)
        copy(*packets_of(to + s * length), from + (listed ? rows[s] : lesser(s, size - 1)) * leading, j < rest);
    }
    close_copies(group);
  }

  // Waits for a step's stage, and starts to refill the one before.
  FDET_DEVICE char *arrive(int step) const {
    await_copies<stages - 2>(group);
    group.barrier();
    fetch(step + stages - 1);
    return stage_of(step);
  }

  FDET_DEVICE Tile<T> tile_of(char *stage, int u) const {
    Tile<T> tile;
    FDET_UNROLL
    for (int e = 0; e < 4; e += packet) {
      const Packet<T> entries = own(stage, (4 * u + e) / packet);
      FDET_UNROLL
      for (int i = 0; i < packet; i++) tile.entry[e + i] = entries.item[i];
    }
    return tile;
  }

  FDET_DEVICE void load_core(Tile<T> (&products)[Tiles]) const {
    FDET_UNROLL
    for (int at = 0; at < 4 * Tiles; at++) {
      const int e = at % 4, t = at / 4 * tile_columns + seat.column(e);
      if (t < size && inside[e / 2]) products[at / 4].entry[e] = window.core(slots[e / 2])[t];
    }
  }

  FDET_DEVICE void multiply(char *stage, Tile<T> (&products)[Tiles]) const {
    if (idle) return;
    Factor<T, true> factors[span];
    FDET_UNROLL
    for (int u = 0; u < span; u++) factors[u] = {group, tile_of(stage, u)};
    const T *const news = shared_rows(stage);
    FDET_UNROLL
    for (int k = 0; k < Tiles; k++) {
      if (k >= used) break;
      FDET_UNROLL
      for (int u = 0; u < span; u++)
        factors[u].times_transposed(group, news + (k * along + u) * tile_columns, along, products[k]);
    }
  }

  // A row of the window becomes its fresh row: it starts from zero, and takes that one with a weight of 1.
  FDET_DEVICE Tile<T> weights(int k, Tile<T> tile) const {
    FDET_UNROLL
    for (int e = 0; e < 4 && !plan.freshens; e++) {
      const int s = k * tile_columns + seat.column(e);
      tile.entry[e] = choose(slots[e / 2] < 0 && s < size, -tile.entry[e], make<T>(s == slots[e / 2]));
    }
    return tile;
  }

  FDET_DEVICE void correct(char *stage, int step, const Factor<T, true> (&factors)[Tiles]) const {
    if (idle) return;
    Tile<T> held[span];
    FDET_UNROLL
    for (int u = 0; u < span; u++) {
      held[u] = tile_of(stage, u);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) held[u].entry[e] = choose(slots[e / 2] < 0, held[u].entry[e], T{});
    }
    const T *const fresh = shared_rows(stage);
    FDET_UNROLL
    for (int k = 0; k < Tiles; k++) {
      if (k >= used) break;
      FDET_UNROLL
      for (int u = 0; u < span; u++) factors[k].times(group, fresh + (k * across + u) * tile_columns, across, held[u]);
    }
    const int left = left_of(step), start = left + seat.column(0), n = flushing.windows.n;
    FDET_UNROLL
    for (int at = 0; at < 2 * span; at++) {
      const int j = at / 2 * tile_columns;
      const T *const entries = held[at / 2].entry + at % 2 * 2;
      if (inside[at % 2] && start + j < flushing.windows.leading)
        store_pair(lines[at % 2] + left + j, choose(start + j < n, entries[0], T{}),
                   choose(start + j + 1 < n, entries[1], T{}));
    }
  }

  const Group &group;
  const Plan &plan;
  const fdet_flushing &flushing;
  const Delayed<T> window;
  const Seat seat;
  const int part, banded, size, used, teams, room, stride;
  char *const memory;
  int *const rows;
  int outward = 0, steps = 0, last = 0; // the steps of the way out, and in all; and the one where the way back starts
  T *lines[2] = {};                     // this thread's two rows, from its first column,
  int slots[2] = {};                    // their slots or -1,
  bool inside[2] = {}, idle = false;    // and whether they exist, or none of the team's
};

// Returns work(Tag<Kernel>) for the least kernel that holds the window.
template <class T, class Work> auto by_depth(int depth, Work work) {
  constexpr int most = 128 / sizeof(T);
  if (depth <= 2 * tile_columns) return work(Tag<Streamed<T, 2>>());
  if (depth <= most / 2 * tile_columns) return work(Tag<Streamed<T, most / 2>>());
  return work(Tag<Streamed<T, most>>());
}

int room_of(const fdet_flushing &flushing) { return static_cast<int>(fdet_round_up(flushing.depth, tile_columns)); }

} // namespace
} // namespace fdet

bool fdet_fits_streamed_flush(const fdet_limits *limits, const fdet_flushing *flushing, int32_t teams) {
  using namespace fdet;
  return for_any_type(flushing->windows.type, [&](auto scalar) {
    using T = decltype(scalar);
    if constexpr (whole_on_tensor_cores<T>) {
      const int most = static_cast<int>(fdet_max(teams, pieces(flushing->depth, tile_rows)));
      const auto bytes = [&](auto tag) { return decltype(tag)::Type::scratch_bytes(room_of(*flushing), most); };
      return flushing->depth * sizeof(T) <= 1024 && by_depth<T>(flushing->depth, bytes) <= limits->scratch_bytes;
    } else {
      return false;
    }
  });
}

fdet_status fdet_launch_streamed_flush(fdet_port *port, const fdet_flushing *flushing, int32_t teams) {
  using namespace fdet;
  const fdet_windows &windows = flushing->windows;
  const auto launch = [&](auto tag) {
    using Kernel = typename decltype(tag)::Type;
    const auto start = [&](int64_t groups, int64_t with_teams, bool freshens) {
      const int each = static_cast<int>(with_teams);
      return port::launch<Kernel>(port, windows.count * groups, each * team_threads,
                                  Kernel::scratch_bytes(room_of(*flushing), each),
                                  Plan{*flushing, static_cast<int>(groups), freshens});
    };
    const int64_t shares = fdet_min(pieces(4 * port->limits.processors, windows.count), Kernel::steps_for(windows.n));
    const fdet_status status =
        flushing->reach == FDET_TO_REST ? FDET_OK : start(shares, pieces(flushing->depth, tile_rows), true);
    return status ? status : start(fdet_max(pieces(fdet_rows_reached(flushing), teams * tile_rows), 1), teams, false);
  };
  return by_type(port, windows.type, [&](auto tag) -> fdet_status {
    using T = typename decltype(tag)::Type;
    if constexpr (whole_on_tensor_cores<T>) return by_depth<T>(flushing->depth, launch);
    return FDET_ERROR_UNAVAILABLE;
  });
}
