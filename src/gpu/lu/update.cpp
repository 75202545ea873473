// The product of a blocked elimination in single precision, split for the tensor cores as in primitives/tile.hpp. A
// group keeps the multipliers of a band of rows in scratch memory, and goes along the band while the pivot rows stream
// past. Two groups share a processor, so that one's reads and writes of the matrix hide behind the other's products.
//
// A sum does not mind which rows and columns make up a tile, so they are those that let every access be a whole packet.
#include "gpu/lu/launches.h"
#include "gpu/lu/split.hpp"
#include "gpu/primitives/copies.hpp"

#ifdef FDET_PORT_DOUBLE_TILES
namespace fdet {
namespace {

struct Sweep {
  fdet_update update;
  int bands, shares, share; // a group has one band, and `share` columns
};

template <class T> class Update {
  static constexpr int size = Packet<T>::size, parts = is_complex<T> ? 2 : 1;

  // A team's tiles. A group has two teams each way.
  static constexpr int down = 4 / parts, across = 4, team_rows = down * tile_rows, team_columns = across * tile_columns;
  static constexpr int tiers = 2 * down, packets = across / size, runs = 2 * packets;

  // The tensor cores cut their sums off, so they sum only a *round* of two real tiles, and the further additions are
  // ours. The pivot rows arrive in stages of two rounds.
  static constexpr int round = 2 * depth / parts, slots = round / 4, stage = 2 * round, stages = 3;

public:
  static constexpr int threads = 4 * team_threads, registers = 248, band = 2 * team_rows, step = 2 * team_columns;

  // The padding spares bank conflicts.
  struct Shared {
    Packet<T> multipliers[FDET_UPDATE_DEPTH][band / size + 2], pivot_rows[stages][stage][step / size + 1];
  };

  static FDET_DEVICE void run(const Group &group, const Sweep &sweep) {
    Update self(group, sweep);
    self.fetch_multipliers();
    self.aim();
    FDET_NO_UNROLL
    for (int k = 1; k < stages; k++) self.fetch();
    FDET_NO_UNROLL
    for (int at = self.start; at < self.end; at += step) self.subtract(at + self.team_left);
  }

private:
  FDET_DEVICE Update(const Group &whole, const Sweep &sweep)
      : group(whole), update(sweep.update), job(sweep.update.steps), shared(*static_cast<Shared *>(whole.scratch())),
        g(whole.thread() / 4 % 8), t(whole.thread() % 4), item(whole.index() / sweep.shares / sweep.bands),
        top(whole.index() / sweep.shares % sweep.bands * band), start(whole.index() % sweep.shares * sweep.share),
        end(lesser(start + sweep.share, update.count)), team_top(whole.thread() / team_threads % 2 * team_rows),
        team_left(whole.thread() / team_threads / 2 * team_columns), rows(static_cast<int>(job.source.rows)),
        steps(static_cast<int>(job.target.rows)), coming_at(start) {}

  FDET_DEVICE T *matrix(const fdet_batch &view) const { return static_cast<T *>(view.data) + item * view.stride; }

  // The column that is so many after the first.
  FDET_DEVICE int column(int at) const {
    const int j = update.first + lesser(at, update.count - size);
    return j < update.period ? j : j - update.period;
  }

  // The block's own columns count as zeros.
  FDET_DEVICE bool is_fresh(int j) const { return job.identity >= 0 && j >= job.identity && j < job.identity + steps; }

  // Those of steps past the last are zeros.
  FDET_DEVICE void fetch_multipliers() const {
    constexpr int length = band / size;
    const int i = group.thread() % length;
    const T *const from = matrix(job.multipliers) + lesser(top + i * size, (rows - 1) / size * size);
    FDET_UNROLL_4
    for (int k = group.thread() / length; k < (steps + round - 1) / round * round; k += threads / length) {
      if (k < steps)
        copy_soon(group, shared.multipliers[k][i], from + k * static_cast<int>(job.multipliers.column_stride));
      else
        shared.multipliers[k][i] = {};
    }
  }

  FDET_DEVICE void aim() { coming = matrix(job.target) + column(coming_at + group.thread() % (step / size) * size); }

  // Starts on the next stage. Steps past the last repeat it.
  FDET_DEVICE void fetch() {
    constexpr int length = step / size;
    const int first = group.thread() / length;
    FDET_UNROLL
    for (int k = 0; k < stage; k += threads / length) {
      const unsigned offset = lesser(coming_step + first + k, steps - 1) * static_cast<int>(job.target.row_stride);
      if (coming_at < end)
        copy_soon(group, shared.pivot_rows[turn][first + k][group.thread() % length], coming + offset);
    }
    close_copies(group);
    turn = turn + 1 < stages ? turn + 1 : 0;
    coming_step += stage;
    if (coming_step < steps) return;
    coming_step = 0;
    coming_at += step;
    aim();
  }

  // The number that is e-th in tile `half` of a round: the halves are its two depths, or the two parts.
  template <class Get> static FDET_DEVICE Split split_of(int half, int e, Get get) {
    return split(is_complex<T> ? part_of(get(e), half) : real(get(2 * half + e)));
  }

  struct Sums {
    float large[down][across][parts][4], small[down][across][parts][4];
  };

  FDET_DEVICE void add_level(int first, int level, const Split (&b)[across][2][2], Sums &sums) const {
    Packet<T> given[slots];
    FDET_UNROLL
    for (int s = 0; s < slots; s++)
      given[s] = shared.multipliers[first + 4 * s + t][team_top / size + 2 * level / size * 8 + g];
    float heads[2][4], tails[2][4];
    FDET_UNROLL
    for (int at = 0; at < 8; at++) {
      const int half = at / 4, e = at % 4;
      const Split a = split_of(half, e % 2, [&](int s) { return given[s].item[2 * level % size + e / 2]; });
      heads[half][e] = a.head;
      tails[half][e] = a.tail;
    }
    FDET_UNROLL
    for (int part = 0; part < parts; part++) {
      float large[across][4] = {};
      FDET_UNROLL
      for (int at = 0; at < 2 * 3 * across; at++) {
        const int half = at / (3 * across), term = at / across % 3, j = at % across;
        const auto right = [&](int e) {
          const Split x = b[j][half ^ part][e];
          const float value = term == 2 ? x.tail : x.head;
          return is_complex<T> && half > part ? -value : value;
        };
        multiply_parts(group, term == 1 ? large[j] : sums.small[level][j][part], term == 0 ? tails[half] : heads[half],
                       right(0), right(1));
      }
      FDET_UNROLL
      for (int at = 0; at < 4 * across; at++) sums.large[level][at / 4][part][at % 4] += large[at / 4][at % 4];
    }
  }

  // Column g of a tile is in this packet of 8, so that the columns of the result are in packets t and t + 4.
  FDET_DEVICE void add_round(int first, Sums &sums) const {
    Packet<T> given[slots][packets];
    FDET_UNROLL
    for (int at = 0; at < slots * packets; at++) {
      const int s = at / packets, p = at % packets;
      given[s][p] = shared.pivot_rows[turn][(first & round) + 4 * s + t][team_left / size + 8 * p + g % 2 * 4 + g / 2];
    }
    Split b[across][2][2];
    FDET_UNROLL
    for (int at = 0; at < 4 * across; at++) {
      const int j = at / 4, half = at / 2 % 2, e = at % 2;
      b[j][half][e] = split_of(half, e, [&](int s) { return given[s][j / size].item[j % size]; });
    }
    FDET_UNROLL
    for (int level = 0; level < down; level++) add_level(first, level, b, sums);
  }

  FDET_DEVICE void subtract(int at) {
    prefetch(at);
    Sums sums{};
    FDET_NO_UNROLL
    for (int first = 0; first < steps; first += round) {
      if ((first & round) == 0) {
        await_copies<stages - 2>(group);
        group.barrier();
        fetch();
      }
      add_round(first, sums);
    }
    Packet<T> products[tiers][runs], old[tiers][runs] = {};
    FDET_UNROLL
    for (int place = 0; place < tiers * runs * size; place++) {
      const int tier = place / size / runs, run = place / size % runs, u = place % size;
      const auto sum = [&](int part) {
        const int j = run / 2 * size + u, e = tier % 2 * 2 + run % 2;
        return joined(sums.large[tier / 2][j][part][e], sums.small[tier / 2][j][part][e]);
      };
      products[tier][run].item[u] = make<T>(sum(0), sum(parts - 1));
    }
    each_packet(at, [&](int tier, int run, bool exists, bool fresh, const Packet<T> *from) {
      if (exists && !fresh) old[tier][run] = *from;
    });
    each_packet(at, [&](int tier, int run, bool exists, bool /*fresh*/, Packet<T> *to) {
      Packet<T> result;
      FDET_UNROLL
      for (int u = 0; u < size; u++) result.item[u] = old[tier][run].item[u] - products[tier][run].item[u];
      if (exists) *to = result;
    });
  }

  FDET_DEVICE void prefetch([[maybe_unused]] int at) const {
#ifdef FDET_PREFETCH
    constexpr int line = 64 / sizeof(T), lines = team_columns / line, together = team_threads / lines;
    const int lane = group.thread() % team_threads, j = column(at + lane % lines * line);
    if (is_fresh(j)) return;
    FDET_UNROLL
    for (int i = 0; i < team_rows; i += together)
      FDET_PREFETCH(matrix(job.source) + (lesser(top + team_top + i + lane / lines, rows - 1) * leading() + j));
#endif
  }

  FDET_DEVICE int leading() const { return static_cast<int>(job.source.row_stride); }

  template <class Visit> FDET_DEVICE void each_packet(int at, Visit visit) const {
    const int i = top + team_top + g * size;
    FDET_UNROLL
    for (int run = 0; run < runs; run++) {
      const int beyond = at + (4 * run + t) * size, j = column(beyond), height = beyond < end ? rows - i : 0;
      T *const corner = matrix(job.source) + (i * leading() + j);
      FDET_UNROLL
      for (int tier = 0; tier < tiers; tier++) {
        const int below = tier / size * 8 * size + tier % size;
        visit(tier, run, below < height, is_fresh(j), packets_of(corner + below * leading()));
      }
    }
  }

  const Group &group;
  const fdet_update &update;
  const fdet_substitution &job;
  Shared &shared;
  const int g, t, item, top, start, end, team_top, team_left, rows, steps;
  const T *coming = nullptr;
  int coming_at, coming_step = 0, turn = 0; // of the next fetch; after one, that turn holds the oldest stage
};

// A group goes this many steps along its band, or one where that would leave processors idle.
constexpr int longest_sweep = 4;

template <class T> fdet_status launch_update(fdet_port *port, fdet_update update) {
  using Kernel = Update<T>;
  const auto whole = [](int columns) { return static_cast<int>(fdet_round_up(columns, Packet<T>::size)); };
  const int end = update.first + update.count;
  update.count = end > update.period ? whole(update.period) - whole(update.first) + whole(end - update.period)
                                     : whole(end) - whole(update.first);
  update.first = whole(update.first);
  update.period = whole(update.period);
  if (update.count == 0) return FDET_OK; // they were in the last packet of the columns before
  const int64_t bands = pieces(update.steps.source.rows, Kernel::band), all = bands * update.steps.source.count;
  const int64_t steps = pieces(update.count, Kernel::step), rounds = all * steps / (4 * port->limits.processors);
  const int64_t shares = pieces(steps, fdet_min(fdet_max(rounds, 1), longest_sweep));
  const Sweep sweep{update, static_cast<int>(bands), static_cast<int>(shares),
                    static_cast<int>(pieces(steps, shares) * Kernel::step)};
  return port::launch<Kernel>(port, all * shares, Kernel::threads, sizeof(typename Kernel::Shared), sweep);
}

} // namespace
} // namespace fdet

bool fdet_fits_update(const fdet_limits *limits, const fdet_batch *source) {
  using namespace fdet;
  const int64_t bytes = fdet_max(sizeof(Update<float>::Shared), sizeof(Update<Complex<float>>::Shared));
  const bool aligned = reinterpret_cast<uintptr_t>(source->data) % sizeof(Packet<float>) == 0;
  return fdet_is_single(source->type) && aligned && limits->splits_products && bytes <= limits->scratch_bytes;
}

fdet_status fdet_launch_update(fdet_port *port, const fdet_update *update) {
  using namespace fdet;
  return by_type(port, update->steps.source.type,
                 [&](auto tag) { return launch_update<SingleOf<typename decltype(tag)::Type>>(port, *update); });
}
#else
bool fdet_fits_update(const fdet_limits * /*limits*/, const fdet_batch * /*source*/) { return false; }
fdet_status fdet_launch_update(fdet_port *port, const fdet_update * /*update*/) {
  return port->host->fail(FDET_ERROR_UNAVAILABLE, "this port has no tensor cores");
}
#endif
