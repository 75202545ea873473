// A walk of single hops on large tableaus, with a core for each block in scratch memory. It weighs the steps that
// apply one by one. A core's flush is the only pass over the table.
#include "gpu/lattice/core_flush.hpp"

namespace fdet::lattice {
namespace {

// Products with a core cancel by as much as the entries that they take from the table. So the core is flushed before it
// weighs a hop with an entry that could cost the tolerance, and before it takes one with a large product of two.
struct Hopping {
  fdet_lattice_work work;
  int core_bytes;
  double largest_entry, largest_product, to_margin;
};

// It is followed by the books, each mode's place, and the cores.
template <class T, int Capacity> struct alignas(16) Bench {
  T vector[Capacity > port::widest ? Capacity : port::widest];
  Finds<T> finds;
  int block; // to be flushed, or -1 at the end
};

FDET_INLINE int bytes_of_places(int modes) { return (modes + 15) / 16 * 16; }

// The smaller the cores, the fewer registers their flush needs, and the more walkers share a processor.
template <class T, int Capacity> class CoreWalk : Stepper<T> {
  using Base = Stepper<T>;
  using Base::group, Base::work, Base::state, Base::walker;
  using Shared = Bench<T, Capacity>;
  using Room = CoreRoom<T, Capacity>;
  static constexpr bool deep = Capacity == FDET_DEEPEST_CORE;
  enum Verdict : uint32_t { rejected, taken, close, too_large };

public:
  static constexpr int threads = deep ? 192 : 128;
  static constexpr int registers = is_complex<T>   ? (deep            ? 248
                                                      : Capacity > 16 ? 168
                                                                      : 128)
                                   : deep          ? 168
                                   : Capacity > 16 ? 128
                                                   : 80;

  static FDET_DEVICE void run(const Group &group, const Hopping &hopping) {
    if (hopping.work.walkers.parameters.status->skip) return;
    CoreWalk self(group, hopping);
    if (hopping.work.resumes && self.home().head().resume == hopping.work.choices.count) return;
    self.open();
    FDET_NO_UNROLL
    for (;;) {
      if (sub_group_of(group) == 0) self.lead();
      group.barrier();
      const int block = group.shuffle(self.shared.block, 0);
      if (block < 0) break;
      self.flush(block);
    }
    carry_walker<false>(group, self.home(), self.walker, FDET_BOOKS_NEAR);
  }

private:
  FDET_DEVICE CoreWalk(const Group &whole, const Hopping &given)
      : Base(whole, given.work, static_cast<char *>(whole.scratch()) + sizeof(Shared)), hopping(given),
        shared(*static_cast<Shared *>(whole.scratch())) {}

  FDET_DEVICE uint8_t *places() const { return reinterpret_cast<uint8_t *>(walker.books + this->books_bytes()); }
  FDET_DEVICE Room &core_of(int block) const {
    return *reinterpret_cast<Room *>(places() + bytes_of_places(state.modes) + block * hopping.core_bytes);
  }

  FDET_DEVICE void open() const {
    carry_walker<true>(group, walker, this->home(), FDET_BOOKS_NEAR);
    walker.prefetch_tables(group);
    const int words = (bytes_of_places(state.modes) + state.block_count * hopping.core_bytes) / 16;
    FDET_NO_UNROLL
    for (int at = group.thread(); at < words; at += group.threads())
      reinterpret_cast<Packet<int32_t> *>(places())[at] = {};
    await_copies<0>(group);
    group.barrier();
    if (const int block = group.thread(); block < state.block_count) {
      core_of(block).determinant = make<T>(1);
      core_of(block).wear = walker.ledger(block).wear;
    }
    this->open_books();
    group.barrier();
  }

  // Pivots that an earlier call left pending are flushed first, and every core last.
  FDET_DEVICE void lead() const {
    const auto take = [&](const Step<T> &step, bool open, Progress &progress) {
      return take_one(step, open, progress);
    };
    const int own = lesser(group.thread(), state.block_count - 1);
    int block = first_lane(group, walker.ledger(own).pending > 0);
    if (block == width && !this->is_stopped()) block = this->advance(take);
    if (block == Progress::guard) block = first_lane(group, core_of(own).size > 0);
    if (group.thread() == 0) shared.block = block < width ? block : -1;
  }

  // A core's flush counts as one pivot, whose growth is the product of its two factors' largest entries. Only the left
  // factor is a part of the new tableau, and magnifies the wear.
  FDET_DEVICE void flush(int block) const {
    Room &core = core_of(block);
    Ledger<T> &ledger = walker.ledger(block);
    if (group.shuffle(core.size, 0) == 0) {
      walker.tableau(block).template flush<2>(group);
      if (group.thread() == 0) ledger.pending = 0;
      return group.barrier();
    }
    CoreFlush<T, Capacity>(group, walker, block, core).run(shared.finds, places());
    if (sub_group_of(group) != 0) return;
    const double column = size_from<T>(Finds<T>::largest(group, shared.finds.first));
    const double growth = column * size_from<T>(Finds<T>::largest(group, shared.finds.second));
    if (group.thread() == 0) {
      ledger.wear += growth * growth;
      if (fdet_wears_out(&state.rules, &ledger.wear, column) || !(growth < state.rules.node_size)) this->condemn(block);
      ledger.determinant.take(core.determinant);
      core.determinant = make<T>(1);
      core.wear = ledger.wear;
    }
    group.sub_barrier();
  }

  FDET_DEVICE int take_one(const Step<T> &step, bool open, Progress &progress) const {
    const int lane = group.thread();
    const int one_place = places()[step.one.mode], other_place = places()[step.other.mode];
    const bool forth = step.one_held != (one_place != 0);
    if (open) progress.applies = forth != (step.other_held != (other_place != 0));
    const double exponent = this->exponent_of_step(step, forth);
    const float margin = margin_of(step.threshold, exponent);
    const int from_offset = forth ? step.one.offset : step.other.offset;
    const int to_offset = forth ? step.other.offset : step.one.offset;
    const int own_places = forth ? one_place | other_place << 8 : other_place | one_place << 8;
    const int summary = own_places | core_of(step.block).size << 16 | step.block << 24;
    FDET_NO_UNROLL
    for (uint32_t rank = open && progress.applies && step.is_hop ? width - lane : 0;;) {
      const int turn = width - static_cast<int>(group.sub_max(rank));
      if (turn == width) return width;
      rank = lane == turn ? 0 : rank;
      const int told = group.shuffle(summary, turn), block = told >> 24;
      CoreHop hop{{group.shuffle(from_offset, turn), 0},
                  {group.shuffle(to_offset, turn), 0},
                  told & 255,
                  told >> 8 & 255,
                  told >> 16 & 255};
      Border<T, Capacity> border(group, lane, core_of(block), shared.vector);
      const T product = border.weigh(walker.table, hop), own = choose(own_places == 0, step.stale - product, product);
      const float lead = port::rough_log2(static_cast<float>(squared_modulus(own))) - margin;
      const Verdict rough = lane != turn || lead < -0x1p-10F ? rejected : lead > 0x1p-10F ? taken : close;
      const uint32_t verdict =
          group.sub_max(border.size_met() > leading_bits(hopping.largest_entry) ? too_large : rough);
      if (verdict == rejected) continue;
      if (verdict == close && !group.sub_max(lane == turn && passes_exactly(own, exponent, work.power, step.threshold)))
        continue;
      if (verdict == too_large ||
          !commit(border, hop, block, shuffle(group, own, turn), this->change_of(step, forth, turn), progress)) {
        progress.due = block;
        return turn;
      }
      progress.accepted += lane == turn;
      return turn + 1;
    }
  }

  // What the binary logarithm of a squared ratio must pass. NaN, where a float would not do, makes every case close.
  FDET_DEVICE float margin_of(double threshold, double exponent) const {
    constexpr double two_over_log_two = 2.885390081777926814720;
    const auto margin = static_cast<float>(threshold * hopping.to_margin - exponent * two_over_log_two);
    return std::fabs(margin) < 120 ? margin : NAN;
  }

  // Returns false if the core must be flushed first. One that wears out is flushed next, which ends its own errors.
  FDET_DEVICE bool commit(Border<T, Capacity> &border, CoreHop &hop, int block, T ratio,
                          const typename Base::Change &change, Progress &progress) const {
    Room &core = core_of(block);
    double wear = core.wear;
    const T former = core.determinant, inverse = plain_reciprocal(ratio);
    const double product = border.complete(hop, ratio);
    if (product > hopping.largest_product && hop.size > 0) return false;
    const bool wears_out = fdet_wears_out(&state.rules, &wear, product * magnitude(inverse));
    hop.from.mode = change.from;
    hop.to.mode = change.to;
    const T determinant = former * border.take(hop, ratio, inverse, places());
    if (group.thread() == 0) {
      core.determinant = choose(hop.size > 0, determinant, make<T>(1));
      core.wear = wear;
      core.size = hop.size;
    }
    this->template change_field<deep ? 16 : 4>(change);
    const bool is_due = hop.size == state.core_delay || (hop.size > 0 && (wears_out || !is_moderate(determinant)));
    if (group.sub_max(is_due)) progress.due = block;
    return true;
  }

  static FDET_DEVICE bool is_moderate(T x) {
    return size_key(x) - leading_bits(0x1p-256) < leading_bits(0x1p256) - leading_bits(0x1p-256);
  }

  const Hopping &hopping;
  Shared &shared;
};

// Returns work(the capacity, as a constant).
template <class Work> auto by_capacity(int delay, Work work) {
  const int capacity = fdet_core_capacity(delay);
  if (capacity == 16) return work(std::integral_constant<int, 16>());
  return capacity == 32 ? work(std::integral_constant<int, 32>())
                        : work(std::integral_constant<int, FDET_DEEPEST_CORE>());
}

template <class T, int Capacity> int64_t scratch_bytes(const fdet_lattice_walkers &walkers) {
  return int64_t{sizeof(Bench<T, Capacity>)} + walkers.books.bytes + bytes_of_places(walkers.modes) +
         int64_t{walkers.block_count} * CoreRoom<T, Capacity>::bytes(walkers.core_delay);
}

} // namespace

extern "C" int64_t fdet_core_walk_scratch_bytes(const fdet_lattice_walkers *walkers) {
  return by_capacity(walkers->core_delay, [&](auto capacity) {
    constexpr int size = decltype(capacity)::value;
    return fdet_is_complex(walkers->type) ? scratch_bytes<Complex<double>, size>(*walkers)
                                          : scratch_bytes<double, size>(*walkers);
  });
}

extern "C" fdet_status fdet_launch_core_walk(fdet_port *port, const fdet_lattice_work *work, int32_t threads) {
  const fdet_lattice_walkers &walkers = work->walkers;
  const double largest_entry = std::fmin(std::fmax(std::pow(walkers.rules.budget, 0.25) / 8, 2), 1024);
  Hopping hopping{*work, 0, largest_entry, std::fmin(largest_entry * largest_entry, 1024),
                  2 / std::log(2.0) / work->power};
  const auto bytes = static_cast<size_t>(fdet_core_walk_scratch_bytes(&walkers));
  return by_type(port, walkers.type, [&](auto tag) {
    using T = DoubleOf<typename decltype(tag)::Type>;
    return by_capacity(walkers.core_delay, [&](auto capacity) {
      using Kernel = CoreWalk<T, decltype(capacity)::value>;
      hopping.core_bytes = CoreRoom<T, decltype(capacity)::value>::bytes(walkers.core_delay);
      return port::launch<Kernel>(port, work->count, threads < Kernel::threads ? threads : Kernel::threads, bytes,
                                  hopping);
    });
  });
}

} // namespace fdet::lattice
