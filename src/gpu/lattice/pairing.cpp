// Storing a pairing, and balancing it by the rules of lattice_balance.h. The result is the reference: the tableau of
// the vacuum.
#include "gpu/lattice/walker.hpp"
#include "lattice_balance.h"

namespace fdet::lattice {
namespace {

struct PairingCopy {
  const fdet_lattice_status *status;
  fdet_batch from, to; // `from` has no matrix for the pairing that a lattice is created with
  int32_t particles;
};

// A group to each row. It keeps the skew part; an entry that equals its mirror image's negative stays as it is.
template <class T> struct StorePairing {
  static constexpr int threads = 128, registers = 48;

  static FDET_DEVICE void run(const Group &group, const PairingCopy &copy) {
    if (copy.status->skip) return;
    const int i = group.index();
    for (int j = group.thread(); j < copy.to.columns; j += threads) {
      const int row = greater(i, j), column = lesser(i, j);
      T below = choose(row < copy.particles && row == (column ^ 1), make<T>(-1), T{});
      if (copy.from.count) {
        below = Matrix<T>(copy.from, 0).get(row, column);
        below = below - scaled(below + Matrix<T>(copy.from, 0).get(column, row), RealOf<T>{0.5});
      }
      Matrix<T>(copy.to, 0).set(i, j, choose(i == j, T{}, choose(i > j, below, -below)));
    }
  }
};

// One group takes the whole matrix, a sub-group to a row. Each round reads one array of weights and writes the other.
template <class T> class Balance {
  using Wide = DoubleOf<T>;

public:
  static constexpr int threads = FDET_LATTICE_THREADS, registers = 64;

  static FDET_DEVICE void run(const Group &group, const fdet_lattice_walkers &state) {
    if (state.parameters.status->skip) return;
    Balance self(group, state);
    self.weigh_by_means();
    FDET_NO_UNROLL
    for (int start = 0; start < FDET_BALANCING_STARTS && !self.iterate(); start++) self.weigh_by_largest();
    for (int i = group.thread(); i < state.modes; i += group.threads())
      state.parameters.exponents[i] = fdet_exponent_of_weight(self.weights[i]);
    if (group.thread() == 0) ledger_at<Wide>(state.parameters.ledgers, 0) = {};
  }

private:
  FDET_DEVICE Balance(const Group &whole, const fdet_lattice_walkers &of)
      : group(whole), pairing(static_cast<const T *>(of.parameters.orbitals)), modes(of.modes),
        leading(fdet_orbitals_leading(&of, 0)), weights(static_cast<double *>(of.parameters.working)),
        spare(weights + modes) {}

  struct Row {
    double total, count; // of the entries that are not 0
  };

  // Gives each row i the weight next(i, row), where the row's total joins term(i, j, entry). Returns whether that set
  // `unsettled` anywhere.
  template <class Term, class Join, class Next> FDET_DEVICE bool pass(Term term, Join join, Next next) {
    bool unsettled = false;
    FDET_NO_UNROLL
    for (int i = sub_group_of(group); i < modes; i += group.threads() / width) {
      double total = 0;
      int count = 0;
      FDET_UNROLL_4
      for (int j = group.thread() % width; j < modes; j += width) {
        const Wide entry = convert<Wide>(pairing[i * leading + j]);
        total = join(total, is_zero(entry) ? 0 : term(i, j, entry));
        count += !is_zero(entry);
      }
      FDET_UNROLL
      for (int step = width / 2; step > 0; step /= 2) total = join(total, group.shuffle_xor(total, step));
      const Row row{total, static_cast<double>(sum_over(group, count, width))};
      if (group.thread() % width == 0) spare[i] = next(i, row, unsettled);
    }
    return group.barrier_any(unsettled);
  }

  FDET_DEVICE void adopt() {
    double *const former = weights;
    weights = spare;
    spare = former;
  }

  static FDET_DEVICE auto adding() {
    return [](double one, double other) { return one + other; };
  }

  FDET_DEVICE void weigh_by_means() {
    for (int i = group.thread(); i < modes; i += group.threads()) weights[i] = 0;
    group.barrier();
    bool unsettled = true;
    FDET_NO_UNROLL
    for (int round = 0; round < FDET_BALANCING_ROUNDS && unsettled; round++) {
      unsettled = pass([&](int i, int j, Wide entry) { return exponent_of(entry) + weights[i] + weights[j]; }, adding(),
                       [&](int i, Row row, bool &goes_on) {
                         goes_on |= !fdet_mean_is_settled(row.total, row.count);
                         return weights[i] + fdet_step_of_mean(row.total, row.count);
                       });
      adopt();
    }
    for (int i = group.thread(); i < modes; i += group.threads()) weights[i] = fdet_weight_of_mean(weights[i]);
    group.barrier();
  }

  FDET_DEVICE void weigh_by_largest() {
    pass([](int /*i*/, int /*j*/, Wide entry) { return largest_part(entry); },
         [](double one, double other) { return greater(one, other); },
         [](int /*i*/, Row row, bool & /*goes_on*/) { return fdet_weight_of_largest(row.total); });
    adopt();
  }

  // Returns whether the rows became balanced.
  FDET_DEVICE bool iterate() {
    bool unsettled = true;
    FDET_NO_UNROLL
    for (int round = 0; round < FDET_BALANCING_ROUNDS && unsettled; round++) {
      unsettled =
          pass([&](int i, int j, Wide entry) { return squared_modulus(scaled(scaled(entry, weights[i]), weights[j])); },
               adding(),
               [&](int i, Row row, bool &goes_on) {
                 goes_on |= row.count > 0 && !fdet_row_is_balanced(row.total);
                 return row.count > 0 ? fdet_improved_weight(weights[i], row.total) : weights[i];
               });
      adopt();
    }
    return !unsettled;
  }

  const Group &group;
  const T *const pairing;
  const int modes, leading;
  double *weights, *spare;
};

// A group to each row of the table, as far as the end of the diagonal's square.
template <class T> struct StoreVacuum {
  static constexpr int threads = 128, registers = 48;
  using Wide = DoubleOf<T>;

  static FDET_DEVICE void run(const Group &group, const fdet_lattice_walkers &state) {
    const fdet_shared_parameters &parameters = state.parameters;
    if (parameters.status->skip) return;
    const int i = group.index();
    const T *const row = static_cast<const T *>(parameters.orbitals) + i * fdet_orbitals_leading(&state, 0);
    const auto weight = [&](int mode) { return power_of_two<double>(-parameters.exponents[mode]); };
    for (int j = group.thread(); j < lesser((i | (FDET_SQUARE - 1)) + 1, state.modes); j += threads)
      static_cast<Wide *>(parameters.reference)[skew_place(i, j)] =
          scaled(scaled(convert<Wide>(row[j]), weight(i)), weight(j));
  }
};

} // namespace

extern "C" fdet_status fdet_launch_store_pairing(fdet_port *port, const fdet_lattice_walkers *walkers,
                                                 const fdet_batch *pairing) {
  const PairingCopy copy{walkers->parameters.status, pairing ? *pairing : fdet_batch{},
                         fdet_block_matrix(walkers, 0, walkers->parameters.orbitals), walkers->blocks[0].columns};
  fdet_status status = launch_typed<StorePairing>(port, walkers->type, walkers->modes, copy);
  if (!status) status = launch_typed<Balance>(port, walkers->type, 1, *walkers);
  return status ? status : launch_typed<StoreVacuum>(port, walkers->type, walkers->modes, *walkers);
}

} // namespace fdet::lattice
