// Storing what the walkers share, and finding each block's reference.
#include "gpu/lattice/elimination.hpp"
#include "gpu/lattice/walker.hpp"

namespace fdet::lattice {
namespace {

// A group to each row of a matrix.
struct PerRow {
  static constexpr int threads = 128, registers = 48;
};

struct OrbitalsCopy {
  const fdet_lattice_status *status;
  fdet_batch from, to; // `from` has no matrix for the identity
};

template <class T> struct StoreOrbitals : PerRow {
  static FDET_DEVICE void run(const Group &group, const OrbitalsCopy &copy) {
    if (copy.status->skip) return;
    const int i = group.index();
    for (int j = group.thread(); j < copy.to.columns; j += threads)
      Matrix<T>(copy.to, 0).set(i, j, copy.from.count ? Matrix<T>(copy.from, 0).get(i, j) : make<T>(i == j));
  }
};

struct JastrowCopy {
  fdet_lattice_status *status;
  fdet_batch view;
  double *room; // NULL on the way out
};

struct CopyJastrow : PerRow {
  static FDET_DEVICE void run(const Group &group, const JastrowCopy &copy) {
    const int64_t i = group.index(), modes = copy.view.rows;
    if (!copy.room) return read(group, copy.status->jastrow, copy.view);
    if (copy.status->skip) return;
    for (int j = group.thread(); j < modes; j += threads) copy.room[i * modes + j] = fdet_jastrow_at(&copy.view, i, j);
    if (i == 0 && group.thread() == 0) copy.status->jastrow = copy.room;
    group.barrier();
    auto *const neighbours = reinterpret_cast<fdet_neighbour *>(copy.room + modes * modes);
    if (group.thread() < width) list(group, copy.room + i * modes, modes, neighbours + i * FDET_NEIGHBOURS);
  }

  // Lane l keeps neighbour l.
  static FDET_DEVICE void list(const Group &group, const double *row, int64_t modes, fdet_neighbour *neighbours) {
    static_assert(FDET_NEIGHBOURS <= width);
    const int lane = group.thread();
    int count = 0, own = FDET_NO_MODE;
    for (int first = 0; first < modes && count <= FDET_NEIGHBOURS; first += width) {
      bool waits = first + lane < modes && first + lane != group.index() && row[first + lane] != 0;
      for (int left = group.sub_count(waits); left > 0 && count <= FDET_NEIGHBOURS; left--) {
        const int next = first_lane(group, waits);
        waits &= lane != next;
        if (lane == count++) own = first + next;
      }
    }
    if (lane < FDET_NEIGHBOURS)
      neighbours[lane] = {own < 0 ? 0 : row[own], count > FDET_NEIGHBOURS ? FDET_MANY_MODES : own};
  }

  static FDET_DEVICE void read(const Group &group, const double *jastrow, const fdet_batch &view) {
    const int64_t i = group.index();
    for (int j = group.thread(); j < view.rows; j += threads) {
      const double entry = jastrow ? jastrow[i * view.rows + j] : 0;
      if (view.type == FDET_FLOAT32)
        Matrix<float>(view, 0).set(i, j, static_cast<float>(entry));
      else
        Matrix<double>(view, 0).set(i, j, entry);
    }
  }
};

struct Quest {
  fdet_lattice_walkers walkers;
  bool identity;
};

// A group takes a block. Its balanced orbitals are a tableau in which every mode is a hole, and the particles are the
// unit vectors. A pivot in each column, on its largest entry, gives those particles to the reference's modes.
template <class T> class FindReference {
  using Wide = DoubleOf<T>;
  static constexpr int16_t open = -1, shut = -2; // the slot of a mode that may be chosen, and of one that may not
  static constexpr int most_attempts = 64;       // orbitals that need more are taken to lack rank

public:
  static constexpr int threads = FDET_LATTICE_THREADS, registers = 128;

  static FDET_DEVICE void run(const Group &group, const Quest &quest) {
    if (quest.walkers.parameters.status->skip) return;
    FindReference self(group, quest.walkers);
    Ledger<Wide> ledger;
    FDET_NO_UNROLL
    for (int attempt = 0;; attempt++) {
      self.balance(attempt == 0);
      ledger = self.choose_modes(quest.identity);
      ledger.on_node |= attempt == most_attempts;
      if (ledger.on_node || quest.identity || !self.improve()) break;
    }
    if (group.thread() == 0) {
      ledger_at<Wide>(quest.walkers.parameters.ledgers, group.index()) = ledger;
      self.number_holes();
    }
    self.store_inverse();
  }

private:
  FDET_DEVICE FindReference(const Group &whole, const fdet_lattice_walkers &of)
      : group(whole), state(of), plan(of.blocks[whole.index()]), n(plan.columns), count(plan.rows + n),
        leading(fdet_orbitals_leading(&of, whole.index())),
        table(static_cast<Wide *>(of.parameters.reference) + plan.orbitals_at),
        column_exponents(of.parameters.column_exponents + plan.first_mode),
        slots(of.parameters.slots + plan.first_mode), modes(of.parameters.modes + plan.first_mode),
        erased(of.parameters.erased + 2 * plan.first_mode) {}

  FDET_DEVICE Finds<Wide> &finds() const { return *static_cast<Finds<Wide> *>(group.scratch()); }

  static FDET_DEVICE Wide shifted(T x, int by) {
    return make<Wide>(std::ldexp(static_cast<double>(real(x)), by), std::ldexp(static_cast<double>(imag(x)), by));
  }

  FDET_DEVICE void balance(bool opens_all) const {
    const T *const orbitals = static_cast<const T *>(state.parameters.orbitals) + plan.orbitals_at;
    int32_t *const exponents = state.parameters.exponents + plan.first_mode;
    for (int j = group.thread(); j < n; j += group.threads()) {
      double largest = 0;
      FDET_UNROLL_4
      for (int i = 0; i < count; i++) largest = greater(largest, largest_part(orbitals[i * leading + j]));
      column_exponents[j] = fdet_balancing_exponent(largest);
    }
    group.barrier();
    for (int i = group.thread() / width; i < count; i += group.threads() / width) {
      uint32_t size = 0;
      for (int j = group.thread() % width; j < n; j += width)
        size = greater(size, size_key(shifted(orbitals[i * leading + j], -column_exponents[j])));
      const int exponent = fdet_balancing_exponent(size_from<Wide>(group.sub_max(size)));
      for (int j = group.thread() % width; j < n; j += width)
        table[i * leading + j] = shifted(orbitals[i * leading + j], -column_exponents[j] - exponent);
      if (group.thread() % width != 0) continue;
      exponents[i] = exponent;
      slots[i] = opens_all || slots[i] >= 0 ? open : shut;
      modes[i] = -1;
    }
    for (int line = group.thread(); line < count + n; line += group.threads()) erased[line] = 0;
    group.barrier();
  }

  // Orbitals that depend on one another put every walker on a node. The identity is its own result.
  FDET_DEVICE Ledger<Wide> choose_modes(bool identity) const {
    const int u_stride = fdet_u_stride(sizeof(Wide), count), v_stride = fdet_v_stride(sizeof(Wide), n);
    Wide *const u = static_cast<Wide *>(state.parameters.working) + plan.working_at;
    Tableau<Wide> tableau{table,    u, u + FDET_REFERENCE_DELAY * u_stride, erased, count, n, leading, u_stride,
                          v_stride, 0};
    Ledger<Wide> ledger{};
    const auto take = [&](Pivot<Wide> &pivot) {
      if (fdet_is_node(&state.rules, 1, largest_part(pivot.ratio))) {
        ledger.on_node = 1;
        pivot.ratio = make<Wide>(state.rules.nudge);
      }
      ledger.determinant.take(pivot.ratio);
      ledger.determinant.take_power(column_exponents[pivot.p]);
      if (group.thread() == 0) {
        slots[pivot.h] = static_cast<int16_t>(pivot.p);
        modes[plan.rows + pivot.p] = static_cast<int16_t>(pivot.h);
      }
      return true;
    };
    FDET_NO_UNROLL
    for (int p = 0; p < n && identity; p++) {
      Pivot<Wide> pivot{p, p, make<Wide>(1)};
      take(pivot);
    }
    if (!identity)
      eliminate(
          group, tableau, FDET_REFERENCE_DELAY, finds(), [&](int mode) { return slots[mode] == open; },
          [&](int p) { return modes[plan.rows + p] < 0; }, take);
    group.barrier();
    return ledger;
  }

  // On rare orbitals the pivots choose modes whose tableau is exponentially large. This then takes its largest hop, and
  // returns true: the work is done again, on those modes. It ends with a barrier.
  FDET_DEVICE bool improve() const {
    if (plan.rows == 0 || n == 0) return false;
    const Found<Wide> found = search(
        group, finds(), count * leading, [&](int at) { return slots[at / leading] < 0 && at % leading < n; },
        [&](int at) { return table[at]; });
    const bool hops = !(largest_part(found.entry) < 32 + n / 4.0);
    if (hops && group.thread() == 0) {
      slots[found.at / leading] = 0;
      slots[modes[plan.rows + found.at % leading]] = shut;
    }
    group.barrier();
    return hops;
  }

  FDET_DEVICE void number_holes() const {
    for (int mode = 0, h = 0; mode < count; mode++) {
      if (slots[mode] >= 0) continue;
      modes[h] = static_cast<int16_t>(mode);
      slots[mode] = static_cast<int16_t>(~h);
      h++;
    }
  }

  // The row of the mode that took particle j now holds unit vector j, in terms of the reference's rows.
  FDET_DEVICE void store_inverse() const {
    T *const inverse = static_cast<T *>(state.parameters.inverse) + plan.orbitals_at;
    each_entry(group, n, n, [&](int j, int q) {
      const Wide entry = table[modes[plan.rows + j] * leading + q];
      inverse[j * leading + q] = convert<T>(scaled(entry, std::ldexp(1.0, -column_exponents[j])));
    });
  }

  const Group &group;
  const fdet_lattice_walkers &state;
  const fdet_block_plan &plan;
  const int n, count, leading;
  Wide *const table;
  int32_t *const column_exponents;
  int16_t *const slots, *const modes;
  uint8_t *const erased;
};

fdet_status copy_jastrow(fdet_port *port, const JastrowCopy &copy) {
  return copy.view.rows ? port::launch<CopyJastrow>(port, copy.view.rows, PerRow::threads, 0, copy) : FDET_OK;
}

} // namespace

extern "C" fdet_status fdet_launch_store_orbitals(fdet_port *port, const fdet_lattice_walkers *walkers, int32_t block,
                                                  const fdet_batch *orbitals) {
  const OrbitalsCopy copy{walkers->parameters.status, orbitals ? *orbitals : fdet_batch{},
                          fdet_block_matrix(walkers, block, walkers->parameters.orbitals)};
  return launch_typed<StoreOrbitals>(port, walkers->type, copy.to.rows, copy);
}

extern "C" fdet_status fdet_launch_find_references(fdet_port *port, const fdet_lattice_walkers *walkers, bool identity,
                                                   int32_t threads) {
  return by_type(port, walkers->type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    return port::launch<FindReference<T>>(port, walkers->block_count, threads, sizeof(Finds<DoubleOf<T>>),
                                          Quest{*walkers, identity});
  });
}

extern "C" fdet_status fdet_launch_store_jastrow(fdet_port *port, fdet_lattice_status *status,
                                                 const fdet_batch *jastrow, double *room) {
  return copy_jastrow(port, {status, *jastrow, room});
}

extern "C" fdet_status fdet_launch_read_jastrow(fdet_port *port, fdet_lattice_status *status,
                                                const fdet_batch *jastrow) {
  return copy_jastrow(port, {status, *jastrow, nullptr});
}

} // namespace fdet::lattice
