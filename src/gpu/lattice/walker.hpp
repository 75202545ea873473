// One walker of a lattice, as its kernels see it.
//
// A mode's *slot* is its particle's column of the block's tableau, or the complement of its hole's row. A pivot swaps
// two modes' slots. Its *field* is the change that a particle there makes to the logarithm of everything but the
// balanced determinant: of the Jastrow factor, and of the power of two by which its row was divided.
#pragma once

#include "gpu/lattice/tableau.hpp"
#include "gpu/primitives/copies.hpp"
#include "gpu/primitives/determinant.hpp"

namespace fdet::lattice {

// Up to four modes, in one register.
class Modes {
public:
  FDET_DEVICE int operator[](int at) const { return static_cast<int>(bits >> 16 * at & 0xffff); }
  FDET_DEVICE void push(int mode) { bits = bits << 16 | static_cast<uint64_t>(mode); }
  FDET_DEVICE void remove(int at) {
    const uint64_t below = (uint64_t{1} << 16 * at) - 1;
    bits = (bits & below) | (bits >> 16 & ~below);
  }

private:
  uint64_t bits = 0;
};
static_assert(FDET_MAX_PAIRS <= 4 && FDET_MAX_MODES < INT16_MAX);

// The pairs that are not padding. Once it is turned, the particles are at `from`.
struct Move {
  Modes from, to;
  int pairs = 0;

  static FDET_DEVICE Move of(const fdet_moves &moves, int64_t index) {
    Move move;
    FDET_NO_UNROLL
    for (int pair = 0; pair < moves.pairs; pair++) {
      const int one = fdet_end_at(&moves, index, pair, 0), other = fdet_end_at(&moves, index, pair, 1);
      if (one < 0) continue;
      move.from.push(one);
      move.to.push(other);
      move.pairs++;
    }
    return move;
  }
};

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
  Determinant<DoubleOf<T>> determinant;
  double wear;
  int32_t pending, on_node;
};

template <class T> FDET_DEVICE Ledger<T> &ledger_at(char *ledgers, int block) {
  static_assert(sizeof(Ledger<T>) <= FDET_LEDGER_BYTES && sizeof(Head) <= FDET_HEAD_BYTES);
  return *reinterpret_cast<Ledger<T> *>(ledgers + block * FDET_LEDGER_BYTES);
}

// A move's ratio is minor * exp(exponent).
template <class T> struct Ratio {
  DoubleOf<T> minor;
  double exponent;
  bool applies;
};

// Whether a step is taken.
template <class Wide> FDET_DEVICE bool passes_exactly(Wide minor, double exponent, double power, double threshold) {
  if (is_zero(minor)) return false;
  const double modulus = is_complex<Wide> ? std::hypot(real(minor), imag(minor)) : magnitude(minor);
  return power * (std::log(modulus) + exponent) > threshold;
}

// A rough logarithm decides all but the close cases.
template <class Wide> FDET_DEVICE bool passes(Wide minor, double exponent, double power, double threshold) {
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

template <class T> struct LatticeWalker {
  using Wide = DoubleOf<T>;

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

  FDET_DEVICE Tableau<T> tableau(int block) const {
    const fdet_block_plan &plan = state.blocks[block];
    return {table + plan.table_at, u + plan.u_at, v + plan.v_at, erased() + plan.first_mode, plan.rows, plan.columns,
            plan.leading,          plan.u_stride, plan.v_stride, ledger(block).pending};
  }

  FDET_DEVICE int block_of(int mode) const {
    int block = 0;
    FDET_NO_UNROLL
    for (int b = 1; b < state.block_count; b++) block += mode >= state.blocks[b].first_mode;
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
    if (!turn(move)) return {Wide{}, 0, false};
    const Wide minor = move.pairs == 1 ? convert<Wide>(entry(move.from[0], move.to[0])) : minor_of(move);
    return {minor, exponent_of(move), true};
  }

private:
  FDET_DEVICE double exponent_of(const Move &move) const {
    double exponent = 0;
    FDET_NO_UNROLL
    for (int i = 0; i < move.pairs; i++) {
      const int from = move.from[i], to = move.to[i];
      exponent += field()[to] - field()[from] - coupling(from, to);
      FDET_NO_UNROLL
      for (int j = 0; j < i; j++)
        exponent += coupling(from, move.from[j]) + coupling(to, move.to[j]) - coupling(from, move.to[j]) -
                    coupling(to, move.from[j]);
    }
    return exponent;
  }

  // By elimination: near a node the terms of a closed form would cancel. It keeps the zeros between blocks exact.
  FDET_DEVICE Wide minor_of(const Move &move) const {
    const int n = move.pairs;
    Wide a[FDET_MAX_PAIRS][FDET_MAX_PAIRS], minor = make<Wide>(1);
    FDET_NO_UNROLL
    for (int i = 0; i < n; i++) {
      FDET_NO_UNROLL
      for (int j = 0; j < n; j++) a[i][j] = convert<Wide>(entry(move.from[j], move.to[i]));
    }
    FDET_NO_UNROLL
    for (int k = 0; k < n; k++) {
      int best = k;
      FDET_NO_UNROLL
      for (int i = k + 1; i < n; i++)
        if (magnitude(a[i][k]) > magnitude(a[best][k])) best = i;
      const Wide pivot = a[best][k], inverse = Divisor<Wide>::of(pivot).reciprocal();
      minor = minor * choose(best == k, pivot, -pivot);
      a[best][k] = a[k][k];
      FDET_NO_UNROLL
      for (int j = k + 1; j < n; j++) {
        const Wide quotient = a[best][j] * inverse;
        a[best][j] = a[k][j];
        FDET_NO_UNROLL
        for (int i = k + 1; i < n; i++) a[i][j] = multiply_add(-a[i][k], quotient, a[i][j]);
      }
    }
    return minor;
  }
};

// Copies the parts that are near, on the way `In` or out.
template <bool In, class T>
FDET_DEVICE void carry_walker(const Group &group, const LatticeWalker<T> &to, const LatticeWalker<T> &from,
                              fdet_nearness nearness) {
  const fdet_lattice_walkers &state = to.state;
  if (nearness >= FDET_BOOKS_NEAR) carry<In>(group, to.books, from.books, static_cast<int>(state.books.bytes));
  FDET_NO_UNROLL
  for (int b = 0; b < state.block_count && nearness == FDET_PANELS_NEAR; b++) {
    const fdet_block_plan &plan = state.blocks[b];
    const int bytes = from.ledger(b).pending * static_cast<int>(sizeof(T));
    carry<In>(group, to.u + plan.u_at, from.u + plan.u_at, bytes * plan.u_stride);
    carry<In>(group, to.v + plan.v_at, from.v + plan.v_at, bytes * plan.v_stride);
  }
  if constexpr (In) close_copies(group);
}

} // namespace fdet::lattice
