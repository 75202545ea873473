// What is read from the walkers of a lattice. Nothing here flushes: pending pivots correct each entry as it is read.
#include "gpu/lattice/walker.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet::lattice {
namespace {

// Rounds a result to the type of its view.
template <class T> FDET_DEVICE void store(const fdet_batch &view, int64_t w, int64_t i, int64_t j, T value) {
  with_storage<T>(view.type, [&](auto tag) {
    using Stored = typename decltype(tag)::Type;
    Matrix<Stored>(view, w).set(i, j, convert<Stored>(value));
  });
}

struct Asking {
  fdet_lattice_walkers walkers;
  fdet_moves moves;
  fdet_batch ratios; // with a count of 0 if there is none
  bool proposing;
  int64_t first;
};

// A thread to each ratio.
template <class T, bool Paired> struct Ratios {
  static constexpr int threads = 128, registers = 64;

  static FDET_DEVICE void run(const Group &group, const Asking &asking) {
    const int64_t each = asking.proposing ? 1 : asking.moves.count;
    const int64_t item = (asking.first + group.index()) * threads + group.thread(), w = item / each;
    if (w >= asking.walkers.count) return;
    const int64_t place = item - w * each;
    const auto walker = LatticeWalker<T, Paired>::at(asking.walkers, w);
    const bool skip = asking.walkers.parameters.status->skip != 0;
    Move move = skip ? Move{{}, {}, -1} : Move::of(asking.moves, asking.proposing ? w : place);
    if (asking.proposing) {
      walker.head().from = move.from;
      walker.head().to = move.to;
      walker.head().pairs = move.pairs;
    }
    if (asking.ratios.count == 0) return;
    store(asking.ratios, w, 0, place, skip ? not_a_number<T>() : value_of(walker.ratio_of(move)));
  }

  // In two halves, since a small minor can make up for a power that would overflow. A zero stays one.
  static FDET_DEVICE T value_of(const Ratio<T> &ratio) {
    const double half = std::exp(ratio.exponent / 2);
    const auto raised = [&](double part) { return part == 0 ? 0 : part * half * half; };
    return make<T>(raised(real(ratio.minor)), raised(imag(ratio.minor)));
  }
};

struct Reading {
  fdet_lattice_walkers walkers;
  fdet_occupations occupied; // without data if it is not wanted
  fdet_determinants amplitudes;
  int32_t *inversions;
};

// A sub-group to each walker.
template <class T> struct Read {
  static constexpr int threads = 128, registers = 64;

  static FDET_DEVICE void run(const Group &group, const Reading &reading) {
    const fdet_lattice_walkers &state = reading.walkers;
    const int lane = group.thread() % width;
    const int64_t w = int64_t{group.index()} * (threads / port::widest) + sub_group_of(group);
    if (sub_group_of(group) >= threads / port::widest || w >= state.count) return;
    const auto walker = LatticeWalker<T>::at(state, w);
    for (int mode = lane; mode < state.modes && reading.occupied.data; mode += width)
      fdet_occupation_set(&reading.occupied, w, mode, walker.slots()[mode] >= 0);
    if (reading.amplitudes.sign || reading.amplitudes.logabsdet) store_amplitude(group, reading, walker, w);
    if (lane != 0) return;
    if (reading.amplitudes.info)
      reading.amplitudes.info[w] = state.parameters.status->faulted ? FDET_INFO_BAD_INDEX : state.info[w];
    if (reading.inversions) reading.inversions[w] = walker.head().inversions;
  }

  // The sign is that of the determinants, and of the permutation that puts their particles in the order of the modes.
  static FDET_DEVICE void store_amplitude(const Group &group, const Reading &reading, const LatticeWalker<T> &walker,
                                          int64_t w) {
    const fdet_lattice_walkers &state = reading.walkers;
    const int16_t *const slots = walker.slots();
    double logarithm = 0;
    bool odd = false;
    FDET_NO_UNROLL
    for (int mode = group.thread() % width; mode < state.modes; mode += width) {
      const int slot = slots[mode];
      if (slot < 0) continue;
      logarithm += (walker.field()[mode] + walker.bare_field(mode)) / 2;
      FDET_UNROLL_4
      for (int below = state.blocks[walker.block_of(mode)].first_mode; below < mode; below++)
        odd ^= slots[below] > slot;
    }
    logarithm = sum_over(group, logarithm, width);
    T sign = make<T>(group.sub_count(odd) % 2 ? -1 : 1);
    if (group.thread() % width != 0) return;
    FDET_NO_UNROLL
    for (int b = 0; b < state.block_count; b++) {
      sign = sign * walker.ledger(b).determinant.sign();
      logarithm += walker.ledger(b).determinant.logarithm();
    }
    store_determinant({reading.amplitudes.sign, reading.amplitudes.logabsdet, nullptr}, w, walker.is_on_node(), sign,
                      logarithm);
  }
};

struct Sharing {
  fdet_lattice_walkers walkers;
  int32_t block;
  int64_t first_walker, first;
  fdet_batch out;
};

// A group to a few of the reference's particles in one walker, and a thread to a mode. A share undoes the balance.
template <class T, bool Paired> struct Shares {
  static constexpr int threads = 128, registers = 64, rows = 16;

  static FDET_DEVICE void run(const Group &group, const Sharing &sharing) {
    const fdet_shared_parameters &parameters = sharing.walkers.parameters;
    const fdet_block_plan &plan = sharing.walkers.blocks[sharing.block];
    const int64_t each = pieces(plan.columns, rows), item = sharing.first + group.index(), w = item / each;
    const int top = static_cast<int>(item - w * each) * rows, bottom = lesser(top + rows, plan.columns);
    const auto walker = LatticeWalker<T>::at(sharing.walkers, sharing.first_walker + w);
    const Tableau<T> tableau = walker.tableau(sharing.block);
    const int16_t *const slots = walker.slots() + plan.first_mode;
    FDET_NO_UNROLL
    for (int mode = group.thread(); mode < plan.rows + plan.columns; mode += threads) {
      const int p = slots[mode];
      const double factor = std::ldexp(1.0, -parameters.exponents[plan.first_mode + mode]);
      FDET_NO_UNROLL
      for (int q = top; q < bottom; q++) {
        const int slot = slots[parameters.modes[plan.first_mode + plan.rows + q]];
        const T share = p < 0 ? T{} : slot < 0 ? tableau.entry(~slot, p) : make<T>(slot == p);
        store(sharing.out, w, q, mode, scaled(share, factor));
      }
    }
  }
};

// The same for the derivatives by a pairing, and a few of their rows. The tableau has the inverse at the occupied
// modes.
template <class T> struct Shares<T, true> {
  static constexpr int threads = 128, registers = 64, rows = 16;

  static FDET_DEVICE void run(const Group &group, const Sharing &sharing) {
    const int modes = sharing.walkers.modes;
    const int64_t each = pieces(modes, rows), item = sharing.first + group.index(), w = item / each;
    const int top = static_cast<int>(item - w * each) * rows, bottom = lesser(top + rows, modes);
    const auto walker = LatticeWalker<T, true>::at(sharing.walkers, w);
    const auto weight = [&](int mode) { return power_of_two<double>(-sharing.walkers.parameters.exponents[mode]); };
    FDET_NO_UNROLL
    for (int j = group.thread(); j < modes; j += threads) {
      FDET_NO_UNROLL
      for (int i = top; i < bottom; i++) {
        const int later = greater(i, j), earlier = lesser(i, j);
        T half{};
        if (i != j && walker.slots()[i] >= 0 && walker.slots()[j] >= 0) {
          half = scaled(scaled(walker.tableau(0).entry(later, earlier), weight(later) / 2), weight(earlier));
          half = choose(i < j, half, -half);
        }
        store(sharing.out, w, i, j, half);
      }
    }
  }
};

template <template <class, bool> class Kernel, class Arguments>
fdet_status launch_in_pieces(fdet_port *port, int64_t groups, Arguments arguments) {
  fdet_status status = FDET_OK;
  for (; !status && arguments.first < groups; arguments.first += most_groups)
    status = by_walker(port, arguments.walkers, [&](auto tag, auto paired) {
      using Typed = Kernel<typename decltype(tag)::Type, decltype(paired)::value>;
      return port::launch<Typed>(port, fdet_min(most_groups, groups - arguments.first), Typed::threads, 0, arguments);
    });
  return status;
}

} // namespace

extern "C" fdet_status fdet_launch_lattice_ratios(fdet_port *port, const fdet_lattice_walkers *walkers,
                                                  const fdet_moves *moves, const fdet_batch *ratios, bool proposing) {
  const int64_t groups = pieces(walkers->count * (proposing ? 1 : moves->count), Ratios<double, false>::threads);
  return launch_in_pieces<Ratios>(port, groups,
                                  Asking{*walkers, *moves, ratios ? *ratios : fdet_batch{}, proposing, 0});
}

extern "C" fdet_status fdet_launch_lattice_read(fdet_port *port, const fdet_lattice_walkers *walkers,
                                                const fdet_lattice_contents *contents) {
  const Reading reading{*walkers, contents->occupied ? *contents->occupied : fdet_occupations{}, contents->amplitudes,
                        contents->inversions};
  if (walkers->count == 0) return FDET_OK;
  return by_walker(port, *walkers, [&](auto tag, auto /*paired*/) {
    using Kernel = Read<typename decltype(tag)::Type>;
    return port::launch<Kernel>(port, pieces(walkers->count, Kernel::threads / port::widest), Kernel::threads, 0,
                                reading);
  });
}

extern "C" fdet_status fdet_launch_lattice_shares(fdet_port *port, const fdet_lattice_walkers *walkers, int32_t block,
                                                  int64_t first, const fdet_batch *out) {
  return launch_in_pieces<Shares>(port, out->count * pieces(out->rows, Shares<double, false>::rows),
                                  Sharing{*walkers, block, first, 0, *out});
}

extern "C" fdet_status fdet_launch_paired_derivatives(fdet_port *port, const fdet_lattice_walkers *walkers,
                                                      const fdet_batch *out) {
  return launch_in_pieces<Shares>(port, walkers->count * pieces(walkers->modes, Shares<double, true>::rows),
                                  Sharing{*walkers, 0, 0, 0, *out});
}

} // namespace fdet::lattice
