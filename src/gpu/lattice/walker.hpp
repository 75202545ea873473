// One walker of a lattice, as its kernels see it.
//
// A mode's *slot* is its particle's column of the block's tableau, or the complement of its hole's row. A pivot swaps
// two modes' slots. With a pairing, a particle's is its place in the Pfaffian, and a hole's is -1. A mode's *field* is
// the change that a particle there makes to the logarithm of everything but the balanced determinant: of the Jastrow
// factor, and of the power of two by which its row was divided.
#pragma once

#include "gpu/lattice/skew_minor.hpp"
#include "gpu/primitives/copies.hpp"
#include "gpu/primitives/determinant.hpp"

namespace fdet::lattice {

struct Head {
  Modes from, to; // of the proposal
  int32_t pairs;  // negative if its call was skipped
  int32_t noted;  // the info, off the nodes
  int32_t inversions;
  int32_t age;    // hops since the field was summed afresh
  int64_t resume; // the first step of a walk that is left to take,
  uint32_t worn;  // and a bit for each block that must be built before it
};

// The determinant is that of the balanced rows, in the order of their slots. A reference has one too.
template <class T> struct Ledger {
  Determinant<T> determinant;
  double wear;
  int32_t pending, on_node;
};

template <class T> FDET_DEVICE Ledger<T> &ledger_at(char *ledgers, int block) {
  static_assert(sizeof(Ledger<T>) <= FDET_LEDGER_BYTES && sizeof(Head) <= FDET_HEAD_BYTES);
  return *reinterpret_cast<Ledger<T> *>(ledgers + block * FDET_LEDGER_BYTES);
}

// A move's ratio is minor * exp(exponent).
template <class T> struct Ratio {
  T minor;
  double exponent;
  bool applies;
};

// Whether a step is taken.
template <class T> FDET_DEVICE bool passes_exactly(T minor, double exponent, double power, double threshold) {
  if (is_zero(minor)) return false;
  const double modulus = is_complex<T> ? std::hypot(real(minor), imag(minor)) : magnitude(minor);
  return power * (std::log(modulus) + exponent) > threshold;
}

// A rough logarithm decides all but the close cases.
template <class T> FDET_DEVICE bool passes(T minor, double exponent, double power, double threshold) {
  constexpr float half_log_two = 0.34657359F;
  const auto squared = static_cast<float>(squared_modulus(minor));
  const double rough = power * (half_log_two * port::rough_log2(squared) + exponent) - threshold;
  if (squared > 0x1p-120F && squared < 0x1p120F && std::fabs(rough) > 0x1p-12 * power) return rough > 0;
  return passes_exactly(minor, exponent, power, threshold);
}

// Between scratch memory and device memory, on the way `In` or out. Both ends are aligned to 16 bytes.
template <bool In> FDET_DEVICE void carry(const Group &group, void *to, const void *from, int bytes) {
  auto *const words = static_cast<Packet<int32_t> *>(to);
  const auto *const given = static_cast<const Packet<int32_t> *>(from);
  FDET_NO_UNROLL
  for (int at = group.thread(); at < bytes / 16; at += group.threads()) {
    if constexpr (In)
      copy_soon(group, words[at], given + at);
    else
      words[at] = given[at];
  }
}

template <class T, bool Paired = false> struct LatticeWalker {
  static_assert(is_double<T>);

  const fdet_lattice_walkers &state;
  char *books;
  T *u, *v, *table;
  const double *jastrow;

  static FDET_DEVICE LatticeWalker at(const fdet_lattice_walkers &state, int64_t w) {
    const auto scalars = [&](const fdet_walker_array &array) {
      return reinterpret_cast<T *>(array.data + w * array.bytes);
    };
    return {state,
            state.books.data + w * state.books.bytes,
            scalars(state.u),
            scalars(state.v),
            scalars(state.table),
            state.parameters.status->jastrow};
  }

  FDET_DEVICE void put_panels_after_books() {
    char *const panels = books + static_cast<int>(state.books.bytes);
    u = reinterpret_cast<T *>(panels);
    v = reinterpret_cast<T *>(panels + state.u_used);
  }

  // Small tables come to the cache faster at once than entry by entry.
  FDET_DEVICE void prefetch_tables([[maybe_unused]] const Group &group) const {
#ifdef FDET_PREFETCH
    constexpr int most_bytes = 24 << 10;
    const int bytes = state.table.bytes <= most_bytes ? static_cast<int>(state.table.bytes) : 0;
    FDET_UNROLL_4
    for (int at = group.thread() * FDET_SECTOR_BYTES; at < bytes; at += group.threads() * FDET_SECTOR_BYTES)
      FDET_PREFETCH(reinterpret_cast<const char *>(table) + at);
#endif
  }

  FDET_DEVICE Head &head() const { return *reinterpret_cast<Head *>(books); }
  FDET_DEVICE Ledger<T> &ledger(int block) const { return ledger_at<T>(books + FDET_HEAD_BYTES, block); }
  FDET_DEVICE double *field() const { return reinterpret_cast<double *>(books + state.field_at); }
  FDET_DEVICE int16_t *slots() const { return reinterpret_cast<int16_t *>(books + state.slots_at); }
  FDET_DEVICE uint8_t *erased() const { return reinterpret_cast<uint8_t *>(books + state.erased_at); }

  FDET_DEVICE void swap_slots(int one, int other) const {
    const int16_t slot = slots()[one];
    slots()[one] = slots()[other];
    slots()[other] = slot;
  }

  FDET_DEVICE auto tableau(int block) const {
    const fdet_block_plan &plan = state.blocks[Paired ? 0 : block];
    if constexpr (Paired) {
      const int order = (state.modes + FDET_SQUARE - 1) & -FDET_SQUARE;
      return SkewTableau<T>{table, v, erased(), order, order, plan.v_stride / 2, ledger(0).pending};
    } else {
      return Tableau<T>{
          table + plan.table_at, u + plan.u_at, v + plan.v_at, erased() + plan.first_mode, plan.rows, plan.columns,
          plan.leading,          plan.u_stride, plan.v_stride, ledger(block).pending};
    }
  }

  FDET_DEVICE int block_of(int mode) const {
    int block = 0;
    FDET_NO_UNROLL
    for (int b = 1; b < state.block_count && !Paired; b++) block += mode >= state.blocks[b].first_mode;
    return block;
  }

  FDET_DEVICE double coupling(int one, int other) const {
    if (!jastrow) return 0;
    FDET_IN_DEVICE_MEMORY(jastrow);
    return jastrow[one * state.modes + other];
  }

  // A particle comes to a mode, or with a sign of -1 leaves it. This changes the fields of some evenly spaced modes,
  // whose entries are read at once. Only where there is a Jastrow matrix.
  template <int Count> FDET_DEVICE void add_to_field(int mode, double sign, int first, int spacing) const {
    FDET_IN_DEVICE_MEMORY(jastrow);
    double couplings[Count];
    FDET_UNROLL
    for (int e = 0; e < Count; e++)
      couplings[e] = jastrow[mode * state.modes + lesser(first + e * spacing, state.modes - 1)];
    FDET_UNROLL
    for (int e = 0; e < Count; e++)
      if (const int other = first + e * spacing; other < state.modes && other != mode)
        field()[other] += sign * couplings[e];
  }

  // Only where there is a Jastrow matrix.
  FDET_DEVICE fdet_neighbour neighbour(int mode, int which) const {
    FDET_IN_DEVICE_MEMORY(jastrow);
    return reinterpret_cast<const fdet_neighbour *>(jastrow +
                                                    state.modes * state.modes)[mode * FDET_NEIGHBOURS + which];
  }

  // What a hop does to the field, as the lanes of a sub-group hold it. It is asked for early, from device memory.
  struct Change {
    int from, to;
    fdet_neighbour gain, loss;
  };

  FDET_DEVICE Change change_of(const Group &group, int from, int to) const {
    Change change{from, to, {0, FDET_NO_MODE}, {0, FDET_NO_MODE}};
    if (!jastrow) return change;
    change.gain = neighbour(to, group.thread() % FDET_NEIGHBOURS);
    change.loss = neighbour(from, group.thread() % FDET_NEIGHBOURS);
    return change;
  }

  // By one sub-group, and with its barrier. It leaves out a mode that has many neighbours.
  FDET_DEVICE void change_neighbours(const Group &group, const Change &change) const {
    const bool holds = group.thread() % width < FDET_NEIGHBOURS;
    const int gainer = static_cast<int>(change.gain.mode), loser = static_cast<int>(change.loss.mode);
    if (holds && gainer >= 0) field()[gainer] += change.gain.coupling;
    group.sub_barrier();
    if (holds && loser >= 0) field()[loser] -= change.loss.coupling;
    group.sub_barrier();
  }

  // Summing the field afresh after so many hops costs little, and keeps their roundings from adding up.
  FDET_DEVICE int oldest() const { return 16 * (state.modes + 64); }

  // A mode's field where no other is occupied.
  FDET_DEVICE double bare_field(int mode) const {
    constexpr double log_two = 0.693147180559945309417;
    return state.parameters.exponents[mode] * log_two + coupling(mode, mode) / 2;
  }

  FDET_DEVICE bool is_on_node() const {
    bool on_node = false;
    FDET_NO_UNROLL
    for (int b = 0; b < state.block_count; b++) on_node |= ledger(b).on_node != 0;
    return on_node;
  }

  // The balanced determinant's ratio for one hop.
  FDET_DEVICE T entry(int from, int to) const {
    if constexpr (Paired) return tableau(0).entry(to, from);
    const int block = block_of(from);
    return block == block_of(to) ? tableau(block).entry(~slots()[to], slots()[from]) : T{};
  }

  // Returns whether the move applies.
  FDET_DEVICE bool turn(Move &move) const {
    Move turned;
    bool applies = true;
    FDET_NO_UNROLL
    for (; turned.pairs < move.pairs; turned.pairs++) {
      const int one = move.from[turned.pairs], other = move.to[turned.pairs];
      const bool occupied = slots()[one] >= 0;
      applies &= occupied != (slots()[other] >= 0);
      turned.from.push(occupied ? one : other);
      turned.to.push(occupied ? other : one);
    }
    move = turned;
    return applies;
  }

  // It turns the move.
  FDET_DEVICE Ratio<T> ratio_of(Move &move) const {
    if (!turn(move)) return {T{}, 0, false};
    const T minor = move.pairs == 1 ? entry(move.from[0], move.to[0]) : minor_of(move);
    return {minor, exponent_of(move), true};
  }

private:
  FDET_DEVICE double exponent_of(const Move &move) const {
    const auto own = [&](int i) {
      return field()[move.to[i]] - field()[move.from[i]] - coupling(move.from[i], move.to[i]);
    };
    const auto mutual = [&](int i, int j) {
      return coupling(move.from[i], move.from[j]) + coupling(move.to[i], move.to[j]) -
             coupling(move.from[i], move.to[j]) - coupling(move.to[i], move.from[j]);
    };
    if (move.pairs == 2) return own(0) + own(1) + mutual(1, 0); // with all reads under way at once
    double exponent = 0;
    FDET_NO_UNROLL
    for (int i = 0; i < move.pairs; i++) {
      exponent += own(i);
      FDET_NO_UNROLL
      for (int j = 0; j < i; j++) exponent += mutual(i, j);
    }
    return exponent;
  }

  // Past two pairs, by elimination: near a node the terms of a closed form would cancel. It keeps the zeros between
  // blocks exact.
  FDET_DEVICE T minor_of(const Move &move) const {
    if constexpr (Paired) return skew_minor(tableau(0), move);
    const int n = move.pairs;
    if (n == 2)
      return entry(move.from[0], move.to[0]) * entry(move.from[1], move.to[1]) -
             entry(move.from[1], move.to[0]) * entry(move.from[0], move.to[1]);
    T a[FDET_MAX_PAIRS][FDET_MAX_PAIRS], minor = make<T>(1);
    FDET_NO_UNROLL
    for (int i = 0; i < n; i++) {
      FDET_NO_UNROLL
      for (int j = 0; j < n; j++) a[i][j] = entry(move.from[j], move.to[i]);
    }
    FDET_NO_UNROLL
    for (int k = 0; k < n; k++) {
      int best = k;
      FDET_NO_UNROLL
      for (int i = k + 1; i < n; i++)
        if (magnitude(a[i][k]) > magnitude(a[best][k])) best = i;
      const T pivot = a[best][k], inverse = Divisor<T>::of(pivot).reciprocal();
      minor = minor * choose(best == k, pivot, -pivot);
      a[best][k] = a[k][k];
      FDET_NO_UNROLL
      for (int j = k + 1; j < n; j++) {
        const T quotient = a[best][j] * inverse;
        a[best][j] = a[k][j];
        FDET_NO_UNROLL
        for (int i = k + 1; i < n; i++) a[i][j] = multiply_add(-a[i][k], quotient, a[i][j]);
      }
    }
    return minor;
  }
};

// Copies the parts that are near, on the way `In` or out.
template <bool In, class T, bool Paired>
FDET_DEVICE void carry_walker(const Group &group, const LatticeWalker<T, Paired> &to,
                              const LatticeWalker<T, Paired> &from, fdet_nearness nearness) {
  const fdet_lattice_walkers &state = to.state;
  if (nearness >= FDET_BOOKS_NEAR) carry<In>(group, to.books, from.books, static_cast<int>(state.books.bytes));
  FDET_NO_UNROLL
  for (int b = 0; b < state.block_count && nearness == FDET_PANELS_NEAR; b++) {
    const fdet_block_plan &plan = state.blocks[b];
    const int bytes = from.ledger(b).pending * static_cast<int>(sizeof(T));
    if (!Paired) carry<In>(group, to.u + plan.u_at, from.u + plan.u_at, bytes * plan.u_stride);
    carry<In>(group, to.v + plan.v_at, from.v + plan.v_at, bytes * plan.v_stride);
  }
  if constexpr (In) close_copies(group);
}

// Returns work(Tag<T>, paired), for the type that these walkers are kept in, and their kind as a constant.
template <class Work> fdet_status by_walker(const fdet_port *port, const fdet_lattice_walkers &walkers, Work work) {
  return by_type(port, walkers.type, [&](auto tag) {
    const Tag<DoubleOf<typename decltype(tag)::Type>> kept;
    return walkers.paired ? work(kept, std::true_type()) : work(kept, std::false_type());
  });
}

} // namespace fdet::lattice
