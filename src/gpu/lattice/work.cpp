// All that changes a walker: building, committing a move, flushing and walking. A group takes one walker, and keeps as
// much of it in scratch memory as the schedule says.
//
// The first sub-group *leads*: it tries the steps, keeps the books and watches the guard. It gives one order at a time,
// which the whole group carries out between two barriers. Each walker so flushes and rebuilds when it needs to, and the
// host counts nothing.
#include "gpu/lattice/build.hpp"
#include "gpu/lattice/scout.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet::lattice {
namespace {

enum class Verb { hop, flush, build, sum_field, stop };

template <class T> struct Order {
  Verb verb;
  int block, from, to;
  Pivot<T> pivot;
};

template <class T> struct alignas(16) Desk {
  Order<T> order;
  Move move; // the hops that are left of the move in hand
  Finds<T> finds;
};

FDET_DEVICE int lowest_bit(uint32_t mask) {
  int bit = 0;
  FDET_NO_UNROLL
  while (!(mask >> bit & 1)) bit++;
  return bit;
}

// Every lane of the leading sub-group has the same members, but for the scout's.
template <class T, bool Paired> class Leader {
public:
  FDET_DEVICE Leader(const Group &whole, const fdet_lattice_work &given, const LatticeWalker<T, Paired> &of,
                     Desk<T> &shared, int64_t index)
      : group(whole), work(given), walker(of), desk(shared), w(index), scout(whole, given, of, index) {}

  FDET_DEVICE void open() {
    const bool builds = work.task <= FDET_TASK_DEPART;
    if (builds) worn = (1U << work.walkers.block_count) - 1;
    age = builds ? walker.oldest() : walker.head().age;
    FDET_NO_UNROLL
    for (int b = 0; b < work.walkers.block_count && work.task == FDET_TASK_FLUSH; b++)
      if (walker.ledger(b).pending > 0) full |= 1U << b;
    if (work.task == FDET_TASK_COMMIT) take_proposal();
    if (!work.resumes) return;
    worn = walker.head().worn;
    scout.start_at(walker.head().resume);
  }

  FDET_DEVICE void give_order() {
    const bool is_free = !full && hops == 0 && !worn && age < walker.oldest();
    if (is_free && work.task == FDET_TASK_WALK && order_step()) return;
    if (hops > 0 && !full) return Paired ? order_largest_flip() : order_largest_hop();
    if (group.thread() != 0) return;
    desk.order.verb = full ? Verb::flush : worn ? Verb::build : age >= walker.oldest() ? Verb::sum_field : Verb::stop;
    desk.order.block = full || worn ? lowest_bit(full ? full : worn) : 0;
  }

  FDET_DEVICE void record(const Order<T> &order) {
    if (order.verb == Verb::hop) {
      record_hop(order);
    } else if (order.verb == Verb::sum_field) {
      age = 0;
    } else {
      full &= ~(1U << order.block);
      if (order.verb == Verb::build) worn &= ~(1U << order.block);
      if (group.thread() == 0) walker.ledger(order.block).pending = 0;
      scout.forget();
    }
    group.sub_barrier();
  }

  FDET_DEVICE void close() const {
    if (work.task == FDET_TASK_WALK) scout.report();
    if (group.thread() != 0) return;
    walker.head().age = age;
    walker.head().worn = 0;
    work.walkers.info[w] = walker.is_on_node() ? FDET_INFO_SINGULAR : walker.head().noted;
  }

private:
  FDET_DEVICE void take_proposal() {
    Head &head = walker.head();
    Move move{head.from, head.to, head.pairs};
    const bool taken = !is_zero(walker.ratio_of(move).minor);
    hops = taken ? move.pairs : 0;
    if (group.thread() == 0) {
      desk.move = move;
      fdet_mask_set(&work.committed, w, taken);
      if (!taken && head.noted == 0) head.noted = FDET_INFO_REFUSED;
    }
    group.sub_barrier();
  }

  // Returns whether it has given an order. If the step has several hops, it only puts them on the desk.
  FDET_DEVICE bool order_step() {
    FDET_NO_UNROLL
    while (hops == 0) {
      Pivot<T> pivot{};
      const int winner = scout.advance(pivot);
      if (winner < 0) return false;
      const int pairs = group.shuffle(scout.move.pairs, winner);
      if (pairs == 1) {
        if (group.thread() == winner)
          desk.order = {Verb::hop, scout.block, scout.move.from[0], scout.move.to[0], pivot};
        return true;
      }
      if (group.thread() == winner) desk.move = scout.move;
      hops = pairs;
      group.sub_barrier();
    }
    return false;
  }

  // Several hops are pivots within their minor, the largest entry first, so that none is on a zero.
  FDET_DEVICE void order_largest_hop() {
    static_assert(FDET_MAX_PAIRS * FDET_MAX_PAIRS <= 16 && width >= 16);
    const int lane = group.thread(), i = lane / FDET_MAX_PAIRS % FDET_MAX_PAIRS, j = lane % FDET_MAX_PAIRS;
    Move move = desk.move;
    const int to = move.to[i], from = move.from[j], block = walker.block_of(from);
    const bool able = lane < 16 && i < hops && j < hops && block == walker.block_of(to);
    const T ratio = able ? walker.entry(from, to) : T{};
    const uint32_t key = able ? (size_key(ratio) | 15) + 1 + lane : 0;
    const uint32_t best = group.sub_max(key);
    group.sub_barrier();
    hops--;
    if (key != best) return;
    move.to.remove(i);
    move.from.remove(j);
    desk.move = move;
    desk.order = {Verb::hop, block, from, to, {~walker.slots()[to], walker.slots()[from], ratio}};
  }

  // The same in a skew tableau, where a pivot may fill two modes, or empty two, on the way. Its ratio is a factor of
  // the move's Pfaffian, with the sign. The books take the move's own hops meanwhile.
  FDET_DEVICE void order_largest_flip() {
    const Move move = desk.move;
    if (hops == move.pairs) flipped = 0;
    uint32_t key = 0;
    Pivot<T> pivot{};
    FDET_NO_UNROLL
    for (int at = group.thread(); at < Ends::count(move.pairs); at += width) {
      const Ends ends = Ends::at(at);
      if (ends.bits() & flipped) continue;
      const bool odd = ends.is_odd(flipped);
      const int h = mode_at_end(move, odd ? ends.second : ends.first),
                p = mode_at_end(move, odd ? ends.first : ends.second);
      const T ratio = walker.entry(p, h);
      const uint32_t own = (size_key(ratio) | 31) + 1 + at;
      if (own < key) continue;
      key = own;
      pivot = {h, p, ratio};
    }
    const uint32_t best = group.sub_max(key);
    flipped |= Ends::at(static_cast<int>(best & 31)).bits();
    hops--;
    if (key == best) desk.order = {Verb::hop, 0, move.from[hops], move.to[hops], pivot};
  }

  FDET_DEVICE void record_hop(const Order<T> &order) {
    const double column = size_from<T>(Finds<T>::largest(group, desk.finds.first));
    const double row = size_from<T>(Finds<T>::largest(group, desk.finds.second));
    walker.tableau(order.block).erase(group, order.pivot);
    Ledger<T> ledger = walker.ledger(order.block);
    const double growth = fdet_pivot_growth(largest_part(order.pivot.ratio), column, row);
    const bool wears_out = fdet_wears_out(&work.walkers.rules, &ledger.wear, growth) || ledger.on_node;
    ledger.determinant.take(order.pivot.ratio);
    ledger.pending++;
    group.sub_barrier();
    if (group.thread() == 0) {
      walker.ledger(order.block) = ledger;
      walker.swap_slots(order.from, order.to);
      if (wears_out && !worn && walker.head().inversions < INT32_MAX) walker.head().inversions++;
    }
    if (wears_out) worn |= 1U << order.block;
    if (ledger.pending == work.walkers.delay) full |= 1U << order.block;
    age++;
  }

  const Group &group;
  const fdet_lattice_work &work;
  const LatticeWalker<T, Paired> &walker;
  Desk<T> &desk;
  const int64_t w;
  Scout<T, Paired> scout;
  uint32_t full = 0, worn = 0; // a bit for each block that is to be flushed, or built
  uint32_t flipped = 0;        // a bit for each end of the move in hand that has had its pivot
  int hops = 0, age = 0;
};

// With `Near`, the compiler knows that the books and both panels are in scratch memory.
template <class T, bool Paired, bool Near> struct Work {
  static constexpr int threads = FDET_LATTICE_THREADS, registers = 128;
  using Walker = LatticeWalker<T, Paired>;

  static FDET_DEVICE void run(const Group &group, const fdet_lattice_work &work) {
    const int64_t w = slot_of(work.slots, group.index());
    if (w < 0 || stands_aside(group, work, w)) return;
    Desk<T> &desk = *static_cast<Desk<T> *>(group.scratch());
    const Walker walker = placed(work, Walker::at(work.walkers, w), reinterpret_cast<char *>(&desk + 1));
    carry_walker<true>(group, walker, Walker::at(work.walkers, w), Near ? FDET_PANELS_NEAR : work.nearness);
    await_copies<0>(group);
    group.barrier();
    if (work.task < FDET_TASK_DEPART) settle_in(group, work, walker, w);

    const bool leads = sub_group_of(group) == 0;
    Leader<T, Paired> leader(group, work, walker, desk, w);
    if (leads) leader.open();
    FDET_NO_UNROLL
    for (;;) {
      if (leads) leader.give_order();
      group.barrier();
      const Order<T> order = desk.order;
      if (order.verb == Verb::hop)
        hop(group, walker, desk, order);
      else if (order.verb == Verb::flush)
        walker.tableau(order.block).flush(group);
      else if (order.verb == Verb::build)
        Build<T, Paired>(group, walker, order.block, desk.finds).run();
      else if (order.verb == Verb::sum_field)
        sum_field(group, walker);
      else
        break;
      group.barrier();
      if (leads) leader.record(order);
    }
    if (leads) leader.close();
    group.barrier();
    carry_walker<false>(group, Walker::at(work.walkers, w), walker, Near ? FDET_PANELS_NEAR : work.nearness);
  }

  static FDET_DEVICE bool stands_aside(const Group &group, const fdet_lattice_work &work, int64_t w) {
    if (work.task == FDET_TASK_COMMIT) {
      const bool wanted = fdet_mask_at(&work.mask, w) && Walker::at(work.walkers, w).head().pairs >= 0;
      group.barrier(); // the two masks may be one array
      if (!wanted && group.thread() == 0) fdet_mask_set(&work.committed, w, false);
      return !wanted;
    }
    if (work.sources) return work.sources[w] >= 0;
    if ((work.task == FDET_TASK_LOAD || work.task == FDET_TASK_MEND || work.task == FDET_TASK_WALK) &&
        work.walkers.parameters.status->skip) {
      if (group.thread() == 0 && work.accepted) work.accepted[w] = -1;
      if (group.thread() == 0 && work.applied) work.applied[w] = -1;
      return true;
    }
    const Walker walker = Walker::at(work.walkers, w);
    const Head &head = walker.head();
    if (work.task == FDET_TASK_MEND) return !head.worn;
    return work.resumes && head.resume == work.choices.count && !head.worn && head.age < walker.oldest();
  }

  static FDET_DEVICE Walker placed(const fdet_lattice_work &work, Walker walker, char *books) {
    if (Near || work.nearness == FDET_BOOKS_NEAR) walker.books = books;
    if (Near) walker.put_panels_after_books();
    return walker;
  }

  // Gives a walker its configuration, and a new head.
  static FDET_DEVICE void settle_in(const Group &group, const fdet_lattice_work &work, const Walker &walker,
                                    int64_t w) {
    FDET_NO_UNROLL
    for (int mode = group.thread(); mode < work.walkers.modes; mode += group.threads()) {
      const fdet_block_plan &plan = work.walkers.blocks[walker.block_of(mode)];
      if (work.task == FDET_TASK_START)
        walker.slots()[mode] = mode - plan.first_mode < plan.columns ? 0 : -1;
      else if (work.occupied.data)
        walker.slots()[mode] = fdet_occupation_at(&work.occupied, w, mode) != 0 ? 0 : -1;
    }
    if (group.thread() == 0) {
      const bool refused = work.task == FDET_TASK_ARRIVE && work.walkers.info[w] == FDET_INFO_REFUSED;
      walker.head() = {{}, {}, -1, work.sources ? FDET_INFO_BAD_INDEX : refused ? FDET_INFO_REFUSED : 0, 0, 0, 0, 0};
    }
    group.barrier();
  }

  static FDET_DEVICE void hop(const Group &group, const Walker &walker, Desk<T> &desk, const Order<T> &order) {
    constexpr int together = 4;
    const auto change = walker.change_of(group, order.from, order.to);
    uint32_t column_size = 0, row_size = 0;
    const T inverse = Divisor<T>::of(order.pivot.ratio).reciprocal();
    walker.tableau(order.block)
        .extend(group.thread(), group.threads(), order.pivot, inverse, [&](int /*at*/, T column, T row) {
          column_size = greater(column_size, size_key(column));
          row_size = greater(row_size, size_key(row));
        });
    desk.finds.post(group, column_size, row_size);
    const bool dense = change.gain.mode == FDET_MANY_MODES || change.loss.mode == FDET_MANY_MODES;
    if (group.sub_max(!dense && group.thread() >= group.threads() - width)) walker.change_neighbours(group, change);
    FDET_NO_UNROLL
    for (int first = group.thread(); first < walker.state.modes && dense; first += together * group.threads()) {
      walker.template add_to_field<together>(order.to, 1, first, group.threads());
      walker.template add_to_field<together>(order.from, -1, first, group.threads());
    }
  }

  static FDET_DEVICE void sum_field(const Group &group, const Walker &walker) {
    constexpr int together = 8;
    const int modes = walker.state.modes;
    FDET_NO_UNROLL
    for (int mode = group.thread(); mode < modes; mode += group.threads()) {
      double sum = 0;
      fdet_neighbour next = walker.jastrow ? walker.neighbour(mode, 0) : fdet_neighbour{0, FDET_NO_MODE};
      FDET_NO_UNROLL
      for (int which = 1; next.mode >= 0; which++) {
        if (walker.slots()[next.mode] >= 0) sum += next.coupling;
        if (which == FDET_NEIGHBOURS) break;
        next = walker.neighbour(mode, which);
      }
      FDET_NO_UNROLL
      for (int first = 0; first < modes && next.mode == FDET_MANY_MODES; first += together) {
        double terms[together];
        FDET_UNROLL
        for (int e = 0; e < together; e++) {
          const int other = first + e;
          terms[e] = other < modes && other != mode && walker.slots()[other] >= 0 ? walker.coupling(other, mode) : 0;
        }
        FDET_UNROLL
        for (int e = 0; e < together; e++) sum += terms[e];
      }
      walker.field()[mode] = walker.bare_field(mode) + sum;
    }
  }
};

} // namespace

extern "C" int64_t fdet_lattice_scratch_bytes(const fdet_lattice_walkers *walkers, fdet_nearness nearness) {
  const int64_t parts[] = {
      for_any_type(walkers->type, [](auto scalar) { return int64_t{sizeof(Desk<DoubleOf<decltype(scalar)>>)}; }),
      walkers->books.bytes, walkers->u_used + walkers->v_used};
  int64_t bytes = 0;
  for (int part = 0; part <= nearness; part++) bytes += parts[part];
  return bytes;
}

extern "C" fdet_status fdet_launch_lattice_work(fdet_port *port, const fdet_lattice_work *work, int32_t threads) {
  if (work->count == 0) return FDET_OK;
  const auto bytes = static_cast<size_t>(fdet_lattice_scratch_bytes(&work->walkers, work->nearness));
  return by_walker(port, work->walkers, [&](auto tag, auto paired) {
    using T = typename decltype(tag)::Type;
    if (work->nearness >= FDET_PANELS_NEAR)
      return port::launch<Work<T, decltype(paired)::value, true>>(port, work->count, threads, bytes, *work);
    return port::launch<Work<T, decltype(paired)::value, false>>(port, work->count, threads, bytes, *work);
  });
}

} // namespace fdet::lattice
