// A flush of any depth and length of row, on tensor cores. A team has 16 rows of the dual, which stream past twice: on
// the way out for their products with the new rows, which stay in registers, and on the way back to be corrected. The
// new rows, and then the fresh ones, stream through scratch memory beside them.
//
// Unlike the vendor's products, it stops at the end of each matrix's window, and reads its rows where they lie. It
// works in double precision in every type, which costs the tensor cores no more than single would cost the others.
#include "gpu/flush/delayed.hpp"
#include "gpu/primitives/copies.hpp"
#include "gpu/primitives/tile.hpp"

namespace fdet {
namespace {

// With `freshens`, the launch makes the fresh rows instead: its products are the core, and it has only the way back. A
// matrix has `groups` groups, which share its rows or, if it freshens, its columns.
struct StreamedPlan {
  fdet_flushing flushing;
  int groups;
  bool freshens;
};

// The window has at most `Tiles` times 8 rows. A team takes `span` tiles of its rows in each *step*. A short window is
// streamed where there are few rows, so `splits` teams then stand side by side, and add up their products.
template <class T, int Tiles, bool Borrowed> class StreamedFlush {
  using Wide = DoubleOf<T>;
  using Left = Factor<Wide, true>;
  static constexpr int span = 32 / sizeof(Wide), splits = Tiles > 2 ? 1 : 4, columns = splits * span * tile_columns;
  static constexpr int stages = 3, packet = Packet<T>::size, lanes = columns / packet;
  static constexpr int along = columns + pad_along(sizeof(T)), across = columns + pad_across<T>;

  // A team's part of a step, which each thread copies for itself, a pair of entries at a time or one of 16 bytes.
  static constexpr int piece = packet > 1 ? 2 : 1, runs = span * 4 / piece;
  struct alignas(piece * sizeof(T)) Run {
    T item[piece];
  };
  using Own = Run[runs][team_threads];

public:
  static constexpr int threads = FDET_STREAMED_TEAMS * team_threads, registers = Tiles * sizeof(Wide) > 64 ? 248 : 168;

  // A *strip* is the teams that have the same rows.
  static int teams_for(int64_t strips) { return static_cast<int>(fdet_min(strips * splits, FDET_STREAMED_TEAMS)); }
  static int rows_for(int teams) { return teams / splits * tile_rows; }
  static int64_t scratch_bytes(int depth, int teams) {
    const int64_t shares = splits > 1 ? sizeof(Tile<Wide>) * Tiles * teams * team_threads : 0;
    return stages * (teams * sizeof(Own) + depth * along * sizeof(T)) + depth * sizeof(int) + shares;
  }
  static int steps_for(int n) { return static_cast<int>(pieces(n, columns)); }

  static FDET_DEVICE void run(const Group &group, const StreamedPlan &plan) {
    StreamedFlush self(group, plan);
    self.open();
    if (self.size == 0) return;
    FDET_NO_UNROLL
    for (int step = 0; step < stages - 1; step++) self.fetch(step);
    Tile<Wide> products[Tiles] = {};
    if (plan.freshens) self.load_core(products);
    FDET_NO_UNROLL
    for (int step = 0; step < self.outward; step++) self.multiply(self.arrive(step), products);
    if (splits > 1 && !plan.freshens) self.add_up(products);
    Left factors[Tiles];
    FDET_UNROLL
    for (int k = 0; k < Tiles; k++) factors[k] = {group, self.weights(k, products[k])};
    FDET_NO_UNROLL
    for (int step = self.outward; step < self.steps; step++) self.correct(self.arrive(step), step, factors);
  }

private:
  FDET_DEVICE StreamedFlush(const Group &whole, const StreamedPlan &given)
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
    const int top = ((plan.freshens ? 0 : part * teams) + group.thread() / team_threads) / splits * tile_rows;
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
    const int32_t *const homes = Borrowed ? flushing.borrowing.homes + window.w * flushing.windows.delay : nullptr;
    FDET_UNROLL
    for (int half = 0; half < 2; half++) {
      const int i = top + seat.row(2 * half),
                row = plan.freshens ? i : fdet_row_reached(&flushing, lesser(i, height - 1));
      lines[half] = line_of(row);
      inside[half] = i < height;
      slots[half] = plan.freshens ? i : -1;
      FDET_UNROLL_4
      for (int s = 0; s < size && !plan.freshens && flushing.reach != FDET_TO_REST; s++)
        slots[half] = (Borrowed ? homes[s] : rows[s]) == row ? s : slots[half];
    }
  }

  // A borrowed dual may have any strides, and be aligned only as its real parts are.
  static constexpr int parts = is_complex<T> ? 2 : 1;
  FDET_DEVICE bool is_lent() const { return Borrowed && !plan.freshens; }
  FDET_DEVICE int64_t column_step() const { return (is_lent() ? flushing.borrowing.duals.column_stride : 1) * parts; }
  FDET_DEVICE T *fresh_row(int slot) const { return window.spare(Borrowed ? 0 : 2, slot); }
  FDET_DEVICE RealOf<T> *line_of(int row) const {
    if (is_lent())
      return const_cast<RealOf<T> *>(Matrix<T>(flushing.borrowing.duals, window.w).address(row, seat.column(0)));
    return reinterpret_cast<RealOf<T> *>((plan.freshens ? fresh_row(row) : window.dual(row)) + seat.column(0));
  }

  FDET_DEVICE int offset() const { return group.thread() / team_threads % splits * span * tile_columns; } // in a step
  FDET_DEVICE int left_of(int step) const { return (step < outward ? step : last + outward - step) * columns; }
  FDET_DEVICE char *stage_of(unsigned step) const { return memory + step % stages * stride; }
  FDET_DEVICE T *shared_rows(char *stage) const { return reinterpret_cast<T *>(stage + teams * sizeof(Own)); }
  FDET_DEVICE Run &own(char *stage, int place) const {
    return reinterpret_cast<Own *>(stage)[group.thread() / team_threads][place][group.thread() % team_threads];
  }

  template <int Alignment, class Item> FDET_DEVICE void copy(Item &to, const void *from, bool exists) const {
    if (exists)
      copy_soon<Item, Alignment>(group, to, from);
    else
      to = {};
  }

  FDET_DEVICE void fetch_own(char *stage, int left) const {
    const int rest = (Borrowed ? flushing.windows.n : flushing.windows.leading) - left - seat.column(0);
    FDET_UNROLL
    for (int at = 0; at < 4 * span; at += Borrowed ? 1 : piece) {
      const int e = at % 4, j = at / 4 * tile_columns + e % 2;
      const RealOf<T> *const from = lines[e / 2] + left * column_step() + j * column_step();
      if constexpr (Borrowed)
        copy<sizeof(RealOf<T>)>(own(stage, at / piece).item[at % piece], from, j < rest);
      else
        copy<sizeof(Run)>(own(stage, at / piece), from, j < rest);
    }
  }

  FDET_DEVICE void fetch(int step) const {
    if (step < steps) {
      char *const stage = stage_of(step);
      const int left = left_of(step), leading = flushing.windows.leading, rest = leading - left;
      if (!plan.freshens && !idle) fetch_own(stage, left + offset());
      const bool out = step < outward, listed = out || plan.freshens || flushing.reach == FDET_TO_REST;
      const int j = group.thread() % lanes * packet, length = out ? along : across;
      const T *const from = (out ? window.matrix(0) : listed ? window.dual(0) : fresh_row(0)) + left + j;
      T *const to = shared_rows(stage) + j;
      FDET_UNROLL_4
      for (int s = group.thread() / lanes; s < used * tile_columns; s += group.threads() / lanes)
        copy<sizeof(Packet<T>)>(*packets_of(to + s * length), from + (listed ? rows[s] : lesser(s, size - 1)) * leading,
                                j < rest);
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

  FDET_DEVICE Tile<Wide> tile_of(char *stage, int u) const {
    Tile<Wide> tile;
    FDET_UNROLL
    for (int e = 0; e < 4; e += piece) {
      const Run entries = own(stage, (4 * u + e) / piece);
      FDET_UNROLL
      for (int i = 0; i < piece; i++) tile.entry[e + i] = convert<Wide>(entries.item[i]);
    }
    return tile;
  }

  FDET_DEVICE void load_core(Tile<Wide> (&products)[Tiles]) const {
    FDET_UNROLL
    for (int at = 0; at < 4 * Tiles; at++) {
      const int e = at % 4, t = at / 4 * tile_columns + seat.column(e);
      if (t < size && inside[e / 2]) products[at / 4].entry[e] = window.core(slots[e / 2])[t];
    }
  }

  FDET_DEVICE void multiply(char *stage, Tile<Wide> (&products)[Tiles]) const {
    if (idle) return;
    Left factors[span];
    FDET_UNROLL
    for (int u = 0; u < span; u++) factors[u] = {group, tile_of(stage, u)};
    const T *const news = shared_rows(stage) + seat.row(0) * along + offset() + seat.column(0);
    FDET_UNROLL
    for (int k = 0; k < Tiles; k++) {
      if (k >= used) break;
      FDET_UNROLL
      for (int u = 0; u < span; u++) {
        const Pair<T> pair = load_pair(news + (k * along + u) * tile_columns);
        factors[u].times_column(group, convert<Wide>(pair.first), convert<Wide>(pair.second), products[k]);
      }
    }
  }

  FDET_DEVICE void add_up(Tile<Wide> (&products)[Tiles]) const {
    auto *const shares = reinterpret_cast<Wide *>(rows + room);
    const int team = group.thread() / team_threads, first = group.thread() - team % splits * team_threads;
    FDET_UNROLL
    for (int at = 0; at < 4 * Tiles; at++)
      shares[at * group.threads() + group.thread()] = products[at / 4].entry[at % 4];
    group.barrier();
    FDET_UNROLL
    for (int at = 0; at < 4 * Tiles; at++) {
      Wide sum{};
      FDET_UNROLL
      for (int other = 0; other < splits; other++)
        sum = sum + shares[at * group.threads() + first + other * team_threads];
      products[at / 4].entry[at % 4] = sum;
    }
  }

  // A row of the window becomes its fresh row: it starts from zero, and takes that one with a weight of 1.
  FDET_DEVICE Tile<Wide> weights(int k, Tile<Wide> tile) const {
    FDET_UNROLL
    for (int e = 0; e < 4 && !plan.freshens; e++) {
      const int s = k * tile_columns + seat.column(e);
      tile.entry[e] = choose(slots[e / 2] < 0 && s < size, -tile.entry[e], make<Wide>(s == slots[e / 2]));
    }
    return tile;
  }

  FDET_DEVICE void correct(char *stage, int step, const Left (&factors)[Tiles]) const {
    if (idle) return;
    Tile<Wide> held[span];
    FDET_UNROLL
    for (int u = 0; u < span; u++) {
      held[u] = tile_of(stage, u);
      FDET_UNROLL
      for (int e = 0; e < 4; e++) held[u].entry[e] = choose(slots[e / 2] < 0, held[u].entry[e], Wide{});
    }
    const T *const fresh = shared_rows(stage) + seat.column(0) * across + offset() + seat.row(0);
    FDET_UNROLL
    for (int k = 0; k < Tiles; k++) {
      if (k >= used) break;
      FDET_UNROLL
      for (int u = 0; u < span; u++) {
        const T *const at = fresh + (k * across + u) * tile_columns;
        factors[k].times_column(group, convert<Wide>(at[0]), convert<Wide>(at[across]), held[u]);
      }
    }
    store(held, left_of(step) + offset());
  }

  // Our own rows get their padding too.
  FDET_DEVICE void store(const Tile<Wide> (&held)[span], int left) const {
    const int rest = flushing.windows.n - left - seat.column(0);
    const int end = rest + (is_lent() ? 0 : flushing.windows.leading - flushing.windows.n);
    FDET_UNROLL
    for (int at = 0; at < 2 * span; at++) {
      const int j = at / 2 * tile_columns;
      const Wide *const entries = held[at / 2].entry + at % 2 * 2;
      const T pair[2] = {choose(j < rest, convert<T>(entries[0]), T{}),
                         choose(j + 1 < rest, convert<T>(entries[1]), T{})};
      RealOf<T> *const to = lines[at % 2] + left * column_step() + j * column_step();
      if constexpr (Borrowed) {
        FDET_UNROLL
        for (int i = 0; i < 2 * parts; i++)
          if (inside[at % 2] && j + i / parts < end)
            to[i / parts * column_step() + i % parts] = i % parts ? imag(pair[i / parts]) : real(pair[i / parts]);
      } else if (inside[at % 2] && j < end) {
        store_pair(reinterpret_cast<T *>(to), pair[0], pair[1]);
      }
    }
  }

  const Group &group;
  const StreamedPlan &plan;
  const fdet_flushing &flushing;
  const Delayed<T, Borrowed> window;
  const Seat seat;
  const int part, banded, size, used, teams, room, stride;
  char *const memory;
  int *const rows;
  int outward = 0, steps = 0, last = 0; // the steps of the way out, and in all; and the one where the way back starts
  RealOf<T> *lines[2] = {};             // this thread's two rows, from its first column,
  int slots[2] = {};                    // their slots or -1,
  bool inside[2] = {}, idle = false;    // and whether they exist, or none of the team's
};

constexpr int borrowed_tiles = 8;
template <class T> constexpr int most_tiles = 128 / sizeof(DoubleOf<T>);

// Returns work(Tag<Kernel>) for the least kernel that holds the window.
template <class T, class Work> auto by_depth(const fdet_flushing &flushing, Work work) {
  if (flushing.borrowing.homes) return work(Tag<StreamedFlush<T, borrowed_tiles, true>>());
  if (flushing.depth <= 2 * tile_columns) return work(Tag<StreamedFlush<T, 2, false>>());
  if (flushing.depth <= most_tiles<T> / 2 * tile_columns)
    return work(Tag<StreamedFlush<T, most_tiles<T> / 2, false>>());
  return work(Tag<StreamedFlush<T, most_tiles<T>, false>>());
}

int room_of(const fdet_flushing &flushing) { return static_cast<int>(fdet_round_up(flushing.depth, tile_columns)); }

} // namespace
} // namespace fdet

bool fdet_fits_streamed_flush(const fdet_limits *limits, const fdet_flushing *flushing, int32_t strips) {
  using namespace fdet;
  return for_any_type(flushing->windows.type, [&](auto scalar) {
    using T = decltype(scalar);
    if constexpr (whole_on_tensor_cores<DoubleOf<T>>) {
      const auto bytes = [&](auto tag) {
        using Kernel = typename decltype(tag)::Type;
        return Kernel::scratch_bytes(room_of(*flushing),
                                     Kernel::teams_for(fdet_max(strips, pieces(flushing->depth, tile_rows))));
      };
      return flushing->depth <= (flushing->borrowing.homes ? borrowed_tiles : most_tiles<T>)*tile_columns &&
             by_depth<T>(*flushing, bytes) <= limits->scratch_bytes;
    } else {
      return false;
    }
  });
}

fdet_status fdet_launch_streamed_flush(fdet_port *port, const fdet_flushing *flushing, int32_t strips) {
  using namespace fdet;
  const fdet_windows &windows = flushing->windows;
  const auto launch = [&](auto tag) {
    using Kernel = typename decltype(tag)::Type;
    const auto start = [&](int64_t groups, int teams, bool freshens) {
      return port::launch<Kernel>(port, windows.count * groups, teams * team_threads,
                                  Kernel::scratch_bytes(room_of(*flushing), teams),
                                  StreamedPlan{*flushing, static_cast<int>(groups), freshens});
    };
    if (flushing->reach != FDET_TO_REST) {
      const int64_t groups =
          fdet_min(pieces(int64_t{2} * port->limits.processors, windows.count), Kernel::steps_for(windows.n));
      if (const fdet_status status = start(groups, Kernel::teams_for(pieces(flushing->depth, tile_rows)), true))
        return status;
    }
    const int teams = Kernel::teams_for(strips);
    return start(fdet_max(pieces(fdet_rows_reached(flushing), Kernel::rows_for(teams)), 1), teams, false);
  };
  return by_type(port, windows.type, [&](auto tag) -> fdet_status {
    using T = typename decltype(tag)::Type;
    if constexpr (whole_on_tensor_cores<DoubleOf<T>>)
      return by_depth<T>(*flushing, launch);
    else
      return FDET_ERROR_UNAVAILABLE;
  });
}
