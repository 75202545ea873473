// Elimination of a matrix of a few hundred rows, in slabs.
//
// `Reduce` takes the slabs of a matrix in turn: it applies all earlier steps to each, and then takes the slab's own.
// `Invert` has a group for each slab of the identity, whose rows it holds in their final order. A slab is read once and
// written once, where matrix products would read and write it for each block of steps.
#include "gpu/lu/permute_columns.hpp"
#include "gpu/lu/slab.hpp"
#include "gpu/primitives/slots.hpp"

#include <iterator>

#ifdef FDET_PORT_COPIES
namespace fdet {
namespace {

template <class T, int Size> class Reduce : public Slab<T, Size, true> {
  using Base = Slab<T, Size, true>;
  using Base::Base;
  using Base::group, Base::blocked, Base::job, Base::shared, Base::seat, Base::item, Base::rows, Base::steps,
      Base::held, Base::row, Base::tiers, Base::entry_at;

public:
  using Base::stack, Base::tiles, Base::span;
  static int64_t groups(const fdet_elimination &job) { return job.count; }

  static FDET_DEVICE void run(const Group &group, const fdet_blocked &blocked) {
    const int64_t w = slot_of(blocked.job.slots, group.index());
    if (w < 0) return;
    Reduce self(group, blocked, group.index());
    self.each_row([&](int i) { self.of_row(i) = first_rank(i, self.rows); });
    // Later slabs cost more, so the narrow one comes first.
    int count = (self.steps - 1) / depth % tiles + 1;
    FDET_NO_UNROLL
    for (int left = 0; left < self.steps; left += count * tile_columns, count = tiles) {
      self.load(w, left);
      group.barrier();
      self.stream(0, left);
      FDET_NO_UNROLL
      for (int j = 0; j < count; j++) self.take_steps(left + j * depth, j, count);
    }
    self.each_row([&](int i) {
      if (i < self.rows) blocked.ranks[self.item * self.rows + i] = self.of_row(i);
    });
    if (group.thread() == 0) blocked.overflowed[self.item] = blocked.progress[self.item] = 0;
  }

private:
  // The rows that a thread holds whole, while pivots are found.
  FDET_DEVICE int whole_row(int r) const { return this->top_row + r * team_threads + group.thread() % team_threads; }
  template <class Visit> FDET_DEVICE void each_row(Visit visit) const {
    FDET_UNROLL
    for (int r = 0; r < stack; r++) visit(whole_row(r));
  }

  FDET_DEVICE void load(int64_t w, int left) {
    load_stored_tiles<T, 2 * stack, tiles>(job.a, w, seat, this->top_row, left,
                                           [&](int j, int level, const Tile<T> &tile) { held[level][j] = tile; });
  }

  // Writes the panel as part of the factors, and keeps only its multipliers.
  FDET_DEVICE void part_factors(int first) const {
    T *const work = static_cast<T *>(blocked.work.data) + item * blocked.work.stride + first + seat.column(0);
    FDET_UNROLL
    for (int tier = 0; tier < tiers; tier++) {
      const Pair<T> pair = this->own_pair(first, tier);
      const int k = first + seat.column(0), rank = this->of_tier(tier);
      if (row(tier) < rows && k < steps)
        store_pair(work + row(tier) * blocked.work.row_stride, pair.first, pair.second);
      this->set_own_pair(first, tier, choose(takes_part(rank, k, false), pair.first, T{}),
                         choose(takes_part(rank, k + 1, false), pair.second, T{}));
    }
  }

  // Takes the steps of tile `own`, and applies them to the later ones of the slab's `count`.
  FDET_DEVICE void take_steps(int first, int own, int count) {
    FDET_UNROLL
    for (int j = 0; j < tiles; j++) {
      if (j != own) continue;
      FDET_UNROLL
      for (int tier = 0; tier < tiers; tier++)
        this->set_own_pair(first, tier, held[tier / 2][j].entry[tier % 2 * 2],
                           held[tier / 2][j].entry[tier % 2 * 2 + 1]);
    }
    team_barrier(group);
    find_multipliers(first);
    group.barrier();
    if (group.thread() < width) record(first);
    if (job.goal == FDET_GOAL_FACTORS) {
      group.barrier();
      part_factors(first);
      team_barrier(group);
    }
    this->each_packet(first, this->own_packets(first), [](const Packet<T> &near, Packet<T> &far) { far = near; });
    if (own + 1 == count) return;
    this->share_pivot_rows(first);
    this->apply(first, (1U << count) - (2U << own));
  }

  FDET_DEVICE void find_multipliers(int first) const {
    const auto fetch = [&] {
      Panel<T, stack, depth, Base::height> panel;
      FDET_UNROLL
      for (int r = 0; r < stack; r++) {
        panel.rank[r] = this->of_row(whole_row(r));
        FDET_UNROLL
        for (int c = 0; c < depth; c++) panel.value[r][c] = entry_at(first, whole_row(r), c);
      }
      return panel;
    };
    const auto panel = eliminate_panel(GroupCrew<Base::threads>(group, shared.board), shared.pivots.steps, first,
                                       lesser(depth, steps - first), job.goal, fetch,
                                       [&](int r, int c, T entry) { entry_at(first, whole_row(r), c) = entry; });
    FDET_UNROLL
    for (int r = 0; r < stack; r++) {
      this->of_row(whole_row(r)) = panel.rank[r];
      shared.pivots.note(first, whole_row(r), panel.rank[r]);
    }
  }

  // A thread to each step, and to each column of the triangle's inverse.
  FDET_DEVICE void record(int first) const {
    const int c = group.thread(), count = lesser(depth, steps - first);
    T x[1][depth];
    shared.pivots.solve(
        group, count, [&](int i, int l) { return entry_at(first, i, l); }, [&](int, int i) { return make<T>(i == c); },
        x);
    if (c >= depth) return;
    FDET_UNROLL
    for (int i = 0; i < depth; i++)
      shared.inverses[Base::turn(first)][i][c] = this->stored_inverse(first)[i * depth + c] = x[0][i];
    if (c >= count) return;
    const int64_t at = item * rows + first + c;
    static_cast<T *>(blocked.pivots)[at] = shared.pivots.steps[c].pivot;
    blocked.swaps[at] = shared.pivots.steps[c].swap;
    blocked.rows[at] = shared.pivots.rows[c];
  }
};

template <class T, int Size> class Invert : public Slab<T, Size, false> {
  using Base = Slab<T, Size, false>;
  using Base::Base;
  using Base::group, Base::blocked, Base::job, Base::shared, Base::seat, Base::item, Base::rows, Base::held, Base::row,
      Base::tiers, Base::parts;

public:
  using Base::stack, Base::tiles, Base::span;
  static int64_t groups(const fdet_elimination &job) { return job.count * pieces(job.a.rows, span); }

  static FDET_DEVICE void run(const Group &group, const fdet_blocked &blocked) {
    const int n = static_cast<int>(blocked.job.a.rows), slabs = (n + span - 1) / span,
              left = group.index() % slabs * span;
    const int64_t item = group.index() / slabs, w = slot_of(blocked.job.slots, item);
    if (w < 0) return;
    Invert self(group, blocked, item);
    for (int i = group.thread(); i < stack * group.threads(); i += group.threads())
      self.of_row(i) = i < n ? blocked.rows[item * n + i] : i;
    self.each([&](int tier, int c, T &entry) { entry = make<T>(self.row(tier) == left + c); });
    group.barrier();
    self.stream(left, n);
    const bool permutes_later = blocked.job.out.column_stride == 1;
    self.store(w, left, permutes_later);
    if (!permutes_later) return;
    group.barrier();
    if (group.barrier_any(group.thread() == 0 && port::arrive(blocked.progress + item) == slabs - 1)) self.permute(w);
  }

private:
  // The identity's column that a thread holds as entry `at` of a row. Neighbours hold consecutive ones, and so store
  // whole sectors.
  FDET_DEVICE int column_at(int at) const { return at * tile_columns / 2 + seat.column(0) / 2; }

  // Calls visit(tier, column of the slab, entry).
  template <class Visit> FDET_DEVICE void each(Visit visit) {
    FDET_UNROLL
    for (int at = 0; at < 2 * tiles * tiers; at++) {
      const int j = at / (2 * tiers), odd = at / tiers % 2, tier = at % tiers;
      visit(tier, column_at(at / tiers), held[tier / 2][j].entry[tier % 2 * 2 + odd]);
    }
  }

  // The identity's column k stands for the result's column that is numbered as step k's pivot row. Where the result's
  // rows are contiguous it waits in place k, for the last of the matrix's groups to permute them all.
  FDET_DEVICE void store(int64_t w, int left, bool permutes_later) {
    T scales[tiers];
    FDET_UNROLL
    for (int tier = 0; tier < tiers; tier++)
      scales[tier] = Divisor<T>::of(static_cast<const T *>(blocked.pivots)[item * rows + lesser(row(tier), rows - 1)])
                         .reciprocal();
    bool overflowed = false;
    with_storage<T>(job.out.type, [&](auto tag) {
      using Stored = typename decltype(tag)::Type;
      using Real = RealOf<Stored>;
      Real *const out = job.out.pointers ? static_cast<Real *>(job.out.pointers[w])
                                         : static_cast<Real *>(job.out.data) + w * job.out.stride * parts;
      FDET_IN_DEVICE_MEMORY(out);
      const bool aligned = !is_complex<T> || reinterpret_cast<uintptr_t>(out) % sizeof(Stored) == 0;
      Real *starts[tiers], zero = 0; // unless something is not finite
      FDET_UNROLL
      for (int tier = 0; tier < tiers; tier++) starts[tier] = out + row(tier) * job.out.row_stride * parts;
      FDET_UNROLL
      for (int at = 0; at < 2 * tiles; at++) {
        const int k = left + column_at(at);
        if (k >= rows) continue;
        const int64_t across = (permutes_later ? k : this->of_row(k)) * job.out.column_stride * parts;
        FDET_UNROLL
        for (int tier = 0; tier < tiers; tier++) {
          const auto value = convert<Stored>(held[tier / 2][at / 2].entry[tier % 2 * 2 + at % 2] * scales[tier]);
          if (row(tier) >= rows) continue;
          zero += real(value) * 0;
          if constexpr (is_complex<T>) zero += imag(value) * 0;
          if (aligned) {
            *reinterpret_cast<Stored *>(starts[tier] + across) = value;
          } else {
            starts[tier][across] = real(value);
            starts[tier][across + 1] = imag(value);
          }
        }
      }
      overflowed = zero != 0;
    });
    if (overflowed) port::atomic_max(blocked.overflowed + item, 1);
  }

  FDET_DEVICE void permute(int64_t w) const {
    static_assert(Base::threads / team_threads * Base::height * sizeof(T) <= sizeof shared.multipliers);
    with_storage<T>(job.out.type, [&](auto tag) {
      permute_columns<Base::height>(group, Matrix<typename decltype(tag)::Type>(job.out, w), rows, shared.multipliers,
                                    [&](int k) { return this->of_row(k); });
    });
  }
};

// Returns work(Reduce, Invert), as tags, for the shape that takes this many rows, or for the tallest.
template <class T, int Size = 0, class Work> auto by_height(int64_t rows, Work work) {
  if constexpr (Size + 1 < std::size(slab_shapes<T>)) {
    // Two groups share a processor if they fill half of the next shape, whose slabs are wider.
    constexpr int half = slab_shapes<T>[Size + 1].height / 2;
    if (rows > slab_shapes<T>[Size].height || (Size == 0 && rows <= half)) return by_height<T, Size + 1>(rows, work);
  }
  return work(Tag<Reduce<T, Size>>(), Tag<Invert<T, Size>>());
}

template <class Kernel> bool fits_slab(const fdet_limits &limits, int64_t rows, Tag<Kernel> /*kernel*/) {
  return rows <= Kernel::height && int64_t{sizeof(typename Kernel::Shared)} <= limits.scratch_bytes;
}

template <class Kernel> fdet_status launch_slabs(fdet_port *port, const fdet_blocked &blocked, Tag<Kernel> /*kernel*/) {
  const int64_t threads = fdet_round_up(pieces(blocked.job.a.rows, Kernel::stack), team_threads);
  return port::launch<Kernel>(port, Kernel::groups(blocked.job), static_cast<int>(threads),
                              sizeof(typename Kernel::Shared), blocked);
}

} // namespace
} // namespace fdet

bool fdet_fits_slabs(const fdet_limits *limits, const fdet_elimination *job) {
  using namespace fdet;
  const int64_t rows = job->a.rows;
  return job->a.columns <= rows && for_any_type(job->type, [&](auto scalar) {
           return by_height<decltype(scalar)>(rows, [&](auto reduce, auto invert) {
             return fits_slab(*limits, rows, reduce) && fits_slab(*limits, rows, invert);
           });
         });
}

fdet_status fdet_launch_slabs(fdet_port *port, const fdet_blocked *blocked) {
  using namespace fdet;
  return by_type(port, blocked->job.type, [&](auto tag) {
    return by_height<typename decltype(tag)::Type>(
        blocked->job.a.rows, [&](auto reduce, auto /*invert*/) { return launch_slabs(port, *blocked, reduce); });
  });
}

fdet_status fdet_launch_slab_inverse(fdet_port *port, const fdet_blocked *blocked) {
  using namespace fdet;
  return by_type(port, blocked->job.type, [&](auto tag) {
    return by_height<typename decltype(tag)::Type>(
        blocked->job.a.rows, [&](auto /*reduce*/, auto invert) { return launch_slabs(port, *blocked, invert); });
  });
}
#else
bool fdet_fits_slabs(const fdet_limits * /*limits*/, const fdet_elimination * /*job*/) { return false; }
fdet_status fdet_launch_slabs(fdet_port *port, const fdet_blocked * /*blocked*/) {
  return port->host->fail(FDET_ERROR_UNAVAILABLE, "this port has no kernels for slabs");
}
fdet_status fdet_launch_slab_inverse(fdet_port *port, const fdet_blocked *blocked) {
  return fdet_launch_slabs(port, blocked);
}
#endif
