// Moves of single rows, and sweeps of them, with a group to each walker and a thread to each column.
#include "gpu/pfaffian/state/guard.hpp"
#include "gpu/slater/sweep/decide.hpp"

namespace fdet::pairs {
namespace {

// The even steps of a launch are its commits, and the odd ones its proposals. A proposal alone needs half the
// registers.
template <class T, bool Commits> class Moves {
public:
  static constexpr int threads = FDET_PAIRS_THREADS, registers = Commits ? 128 : 64;

  static FDET_DEVICE void run(const Group &group, const fdet_pairs_moving &moving) {
    if constexpr (Commits) {
      int step = !moving.before.given;
      fdet_duty duty = FDET_AUDIT;
      if (Moves(group, moving).take_steps(step, duty)) resume(group, moving, step, duty);
    } else {
      Moves(group, moving).propose(0);
    }
  }

private:
  FDET_DEVICE Moves(const Group &whole, const fdet_pairs_moving &given)
      : group(whole), moving(given), walker(given.pairs, walker_at(given.pairs, whole.index())),
        boards(Boards<T>::of(whole)), n(walker.state.n), pending(walker.pending()) {}

  // The guard's turn, and then what it has interrupted. Starting afresh here spares the usual path from keeping its
  // registers through a call.
  static FDET_RARE_END void resume(const Group group, const fdet_pairs_moving &moving, int step, fdet_duty duty) {
    const PairedWalker<T> walker(moving.pairs, walker_at(moving.pairs, group.index()));
    FDET_NO_UNROLL
    for (bool due = true; due; due = Moves(group, moving).take_steps(step, duty))
      Guard<T>(group, walker).tend(duty, duty == FDET_INVERSION ? Source::matrix : Source::patches);
  }

  FDET_DEVICE bool is_sweep() const { return Commits && moving.thresholds.rows > 0; }

  // Returns whether the guard must have its turn before `step`, and for what.
  FDET_DEVICE bool take_steps(int &step, fdet_duty &duty) {
    const int end = 2 * moving.count + (moving.after.given || moving.count == 0);
    Offer<T> offer{};
    if (step == 0) offer = walker.offer();
    FDET_NO_UNROLL
    while (step < end) {
      if (step % 2) offer = propose(moving.first + step++ / 2);
      if (step == end) break;
      const bool before = step++ == 0;
      const fdet_decision &decision = before ? moving.before : moving.after;
      const Ruling ruling = walker.judge(decision, offer, moving.serial + !before);
      commit(decision, ruling, offer, before && moving.passed);
      duty = duty_after(ruling);
      if (ruling.verdict == Verdict::renew || (ruling.verdict == Verdict::apply && ruling.patience == 0)) return true;
      if (step < end) group.barrier();
    }
    return false;
  }

  // A sweep's proposal has its row in `slot`, and a negative `row` if it fails the test.
  FDET_DEVICE Offer<T> propose(int turn) const {
    const int row = is_sweep() ? turn : static_cast<int>(fdet_index_at(&moving.row, walker.w, 0, n));
    Offer<T> offer{{row, row, moving.serial + 1, 0}, not_a_number<T>()};
    const int64_t wanted = moving.ratios.columns;
    if (row >= 0) {
      weigh(offer);
    } else {
      if (wanted > 1) write_nans(group, wanted, Matrix<T>(moving.ratios, walker.w));
      if (group.thread() == 0) walker.flag(FDET_INFO_BAD_INDEX);
      group.barrier();
    }
    if (group.thread() == 0) {
      walker.proposal() = offer.proposal;
      walker.ratio() = offer.ratio;
      if (wanted > 0) Matrix<T>(moving.ratios, walker.w).set(0, 0, offer.ratio);
    }
    if (row >= 0 && wanted > 1) {
      group.barrier();
      write_ratios(
          group, n, row, [&](int j) { return walker.work_row()[j]; }, Matrix<T>(moving.values, walker.w), 1, wanted,
          Matrix<T>(moving.ratios, walker.w));
    }
    return offer;
  }

  // Keeps the candidate and the true row of the dual, and finds their product.
  FDET_DEVICE void weigh(Offer<T> &offer) const {
    const int row = offer.proposal.row;
    const bool coupled = is_sweep() && moving.coupling.rows > 0;
    const Matrix<T> values = Matrix<T>(moving.values, walker.w).from(is_sweep() ? row : 0, 0);
    const double threshold = is_sweep() ? fdet_real_at(&moving.thresholds, walker.w, 0, row) : 0;
    T sum{};
    float cancellation = 0;
    double coupling = 0;
    FDET_NO_UNROLL
    for (int j = group.thread(); j < n; j += group.threads()) {
      T value = values.get(0, j);
      if (is_sweep() && j < row && walker.moved()[j]) {
        value = Matrix<T>(moving.crossings, walker.w).get(row, j);
        if (coupled) coupling += fdet_real_at(&moving.coupling, walker.w, row, j);
      }
      const T own = walker.true_entry(row, j, pending);
      value = choose(j == row, T{}, value);
      walker.offered()[j] = value;
      walker.work_row()[j] = own;
      sum = multiply_add(own, value, sum);
      cancellation += static_cast<float>(magnitude(own) * magnitude(value));
    }
    post(group, sum, boards.ratios[0]);
    post(group, cancellation, boards.cancellations);
    if (coupled) post(group, coupling, boards.couplings);
    group.barrier();
    offer.ratio = total(group, boards.ratios[0]);
    offer.proposal.cancellation = total(group, boards.cancellations);
    if (!is_sweep()) return;
    const double margin = threshold - (coupled ? total(group, boards.couplings) : 0);
    if (threshold == INFINITY || !passes(offer.ratio, margin))
      offer.proposal.row = -1;
    else if (std::isnan(margin))
      offer.ratio = not_a_number<T>(); // which is refused
  }

  FDET_DEVICE bool passes(T ratio, double margin) const {
    const auto outcome = Outcome<T>::roughly(ratio, moving.to_bits, margin, INFINITY);
    return outcome.doubtful ? is_wanted(moving.power, logarithm_of(ratio), margin) : outcome.moves;
  }

  // What a commit reads after its pass.
  FDET_DEVICE void ask_for_rest() const {
    prefetch(walker.line(0), 2 * pending * moving.pairs.padded, group.thread(), group.threads());
    prefetch(walker.offered(), n, group.thread(), group.threads());
    prefetch(walker.work_row(), n, group.thread(), group.threads());
    if (group.thread() != 0) return;
    prefetch(walker.stamps() + n, 1);
    prefetch(walker.state.determinants.logabsdet + walker.w, 1);
    prefetch(walker.state.determinants.sign + walker.w * (is_complex<T> ? 2 : 1), 1);
  }

  FDET_DEVICE void commit(const fdet_decision &decision, const Ruling &ruling, const Offer<T> &offer, bool passed) {
    const int row = offer.proposal.row;
    const bool applied = ruling.verdict == Verdict::apply, stored = is_stored(ruling.verdict);
    const bool full = pending == walker.state.delay;
    if (applied && !is_sweep()) ask_for_rest();
    if (applied && !passed) Pass<T>(group, walker, full ? pending : 0, partials()).run({0, 1});
    if (applied && !full) weigh_window();
    group.barrier();
    if (applied && full) pending = 0;
    FDET_NO_UNROLL
    for (int j = group.thread(); stored && j < n; j += group.threads()) {
      const T value = walker.offered()[j];
      if (applied) enter_window(j, row, offer.ratio);
      walker.matrix(row)[j] = value;
    }
    pending += applied;
    if (ruling.verdict == Verdict::void_proposal) pending = 0;
    walker.record(group, ruling, offer.ratio);
    if (group.thread() != group.threads() - 1) return;
    if (applied) walker.pending() = pending;
    if (stored) walker.stamp(row);
    if (is_sweep()) walker.moved()[offer.proposal.slot] = stored;
    fdet_mask_set(&decision.committed, is_sweep() ? walker.w * n + offer.proposal.slot : walker.w, stored);
  }

  FDET_DEVICE T *partials() const {
    return n <= FDET_PAIRS_SCRATCH_ORDER ? reinterpret_cast<T *>(&boards + 1) : walker.partials();
  }

  // The candidate's products with the lines of the window: a sub-group to each move.
  FDET_DEVICE void weigh_window() const {
    FDET_NO_UNROLL
    for (int k = sub_group_of(group); k < pending; k += group.threads() / width) {
      T sums[2] = {};
      FDET_UNROLL_4
      for (int j = group.thread() % width; j < n; j += width) {
        const T value = walker.offered()[j];
        sums[0] = multiply_add(walker.line(2 * k)[j], value, sums[0]);
        sums[1] = multiply_add(walker.line(2 * k + 1)[j], value, sums[1]);
      }
      const T sum = sum_each(group, sums);
      if (group.thread() % (width / 2) == 0) boards.weights[2 * k + group.thread() % width / (width / 2)] = sum;
    }
  }

  // The move's u is the true dual times the candidate, less 1 at the row. Its v is the true row over the ratio.
  FDET_DEVICE void enter_window(int j, int row, T ratio) const {
    const T own = walker.work_row()[j];
    const T product =
        Pass<T>::product_at(partials(), moving.pairs.padded, j) + walker.correction(j, pending, boards.weights, 1);
    walker.line(2 * pending)[j] = choose(j == row, ratio - make<T>(1), product);
    walker.line(2 * pending + 1)[j] = Divisor<T>::of(ratio).divide(own);
  }

  const Group &group;
  const fdet_pairs_moving &moving;
  const PairedWalker<T> walker;
  Boards<T> &boards;
  const int n;
  int pending;
};

template <class T> using Move = Moves<T, true>;
template <class T> using Proposal = Moves<T, false>;

} // namespace
} // namespace fdet::pairs

fdet_status fdet_launch_pairs_move(fdet_port *port, const fdet_pairs_moving *moving, int32_t threads) {
  using namespace fdet::pairs;
  const fdet_pairs &pairs = moving->pairs;
  if (!moving->before.given && !moving->after.given && moving->thresholds.rows == 0)
    return launch_on_pairs<Proposal>(port, pairs, pairs.walkers.count, threads, *moving);
  const int64_t partials = pairs.walkers.n <= FDET_PAIRS_SCRATCH_ORDER ? pairs.layers * pairs.padded : 0;
  return launch_on_pairs<Move>(port, pairs, pairs.walkers.count, threads, *moving, partials);
}
