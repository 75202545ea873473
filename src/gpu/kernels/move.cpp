// Single-row moves: committing one proposal, making the next and committing that, in one launch with a group to each
// matrix. And the ratios and rows of the inverse that are asked for in between.
#include "window.hpp"

namespace fdet {
namespace {

template <class T> struct Move {
  static constexpr int threads = 1024, registers = 64;

  struct Offer {
    fdet_proposal proposal;
    T ratio;
  };

  static FDET_DEVICE void run(const Group &group, const fdet_moving &moving) {
    const fdet_walkers &state = moving.walkers;
    // Alternate moves go through memory in opposite orders, and so start with what the cache still holds.
    const bool backwards = moving.serial % 2 != 0;
    Window<T> window(group, state, backwards ? state.count - 1 - group.index() : group.index());
    const bool proposes = moving.values.rows > 0;
    const int row = proposes ? static_cast<int>(fdet_index_at(&moving.row, window.owner(), 0, state.n)) : -1;

    if (moving.before.given) {
      const T *const terms = window.terms();
      for (int s = group.thread(); s < state.delay; s += group.threads())
        window.weights[s] = terms[s], window.overlaps[s] = terms[state.delay + s];
      commit(window, moving.before, {window.proposal(), terms[2 * state.delay]}, moving.serial);
    }
    if (!proposes) return;
    const Offer offer = propose(window, moving, row, backwards);
    if (moving.after.given) commit(window, moving.after, offer, offer.proposal.serial);
  }

  static FDET_DEVICE void commit(Window<T> &window, const fdet_decision &decision, const Offer &offer,
                                 uint64_t serial) {
    const Group &group = window.group;
    const Verdict verdict = window.judge(decision, offer.proposal, serial, offer.ratio);
    const int row = offer.proposal.row;
    group.barrier();
    window.record(group, decision, verdict, row, offer.ratio);
    if (verdict == Verdict::force || verdict == Verdict::void_proposal) window.size = 0;
    if (is_stored(verdict)) {
      // By entries, as `propose` writes them: a thread then overwrites only what it has read itself.
      const T *const from = window.candidate();
      copy_each(
          group.thread(), window.state.n, group.threads(), [&](int j) { return from[j]; }, window.matrix(row));
    }
    if (verdict != Verdict::apply) return;
    window.absorb(row, offer.proposal.slot, offer.ratio);
    if (group.thread() == group.threads() - 1) {
      Determinant<T> factor;
      factor.take(offer.ratio);
      window.multiply_determinant(factor.sign(), factor.logarithm());
    }
  }

  static FDET_DEVICE Offer propose(Window<T> &window, const fdet_moving &moving, int row, bool backwards) {
    const Group &group = window.group;
    const fdet_walkers &state = moving.walkers;
    const Matrix<T> values(moving.values, window.w), ratios(moving.ratios, window.w);
    const int wanted = static_cast<int>(moving.ratios.columns);
    T *const candidate = window.candidate(), *const terms = window.terms();
    copy_each(
        group.thread(), state.n, group.threads(), [&](int j) { return values.get(0, j); }, candidate);
    group.barrier();

    Offer offer{{row, 0, moving.serial + 1}, not_a_number<T>()};
    if (row >= 0) {
      const int slot = offer.proposal.slot = window.express(row, candidate, backwards),
                count = greater(window.size, slot + 1);
      T sum{};
      for (int s = group.thread() % width; s < count; s += width)
        sum = multiply_add(window.weights[s], window.overlaps[s], sum);
      offer.ratio = sum_over(group, sum, width);
      for (int s = group.thread(); s < count; s += group.threads())
        terms[s] = window.weights[s], terms[state.delay + s] = window.overlaps[s];
      if (wanted > 1) window.write_ratios(row, slot, window.line(), values, 1, wanted, ratios);
    }
    for (int v = group.thread(); v < (row >= 0 ? lesser(wanted, 1) : wanted); v += group.threads())
      ratios.set(0, v, offer.ratio);
    if (group.thread() == 0) {
      window.proposal() = offer.proposal;
      terms[2 * state.delay] = offer.ratio;
      if (row < 0) window.flag(FDET_INFO_BAD_INDEX);
    }
    return offer;
  }
};

template <class T> struct Probe {
  static constexpr int threads = 1024, registers = 64;

  static FDET_DEVICE void run(const Group &group, const fdet_probing &probing) {
    const fdet_walkers &state = probing.walkers;
    const int64_t item = probing.first + group.index(), w = listed_matrix(state, probing.list, item);
    const int row = static_cast<int>(fdet_index_at(&probing.row, item / state.share, 0, state.n));
    const Matrix<T> out(probing.out, item);
    if (w < 0 || row < 0) {
      for (int64_t j = group.thread(); j < probing.out.columns; j += group.threads()) out.set(0, j, not_a_number<T>());
      if (w >= 0 && group.thread() == 0) Walker<T>(state, w).flag(FDET_INFO_BAD_INDEX);
      return;
    }
    Window<T> window(group, state, w);
    group.barrier();
    const int slot = window.express(row, nullptr, false), vectors = static_cast<int>(probing.values.rows);
    if (vectors == 0) return window.each_of_true_row(row, slot, [&](int j, T entry) { out.set(0, j, entry); });
    // A matrix may be listed many times, so the room for the true row goes with the group, not with the matrix.
    window.write_ratios(row, slot, Walker<T>(state, group.index()).line(), Matrix<T>(probing.values, item), 0, vectors,
                        out);
  }
};

template <template <class> class Kernel, class Arguments>
fdet_status launch_on_windows(fdet_port *port, int64_t groups, int threads, const Arguments &arguments) {
  return by_type(port, arguments.walkers.type, [&](auto tag) {
    using T = typename decltype(tag)::Type;
    return port::launch<Kernel<T>>(port, groups, threads, Window<T>::scratch_bytes(arguments.walkers.delay), arguments);
  });
}

} // namespace
} // namespace fdet

fdet_status fdet_launch_move(fdet_port *port, const fdet_moving *moving, int32_t threads) {
  return fdet::launch_on_windows<fdet::Move>(port, moving->walkers.count, threads, *moving);
}

fdet_status fdet_launch_probe(fdet_port *port, const fdet_probing *probing, int32_t threads) {
  return fdet::launch_on_windows<fdet::Probe>(port, probing->count, threads, *probing);
}
