// The steps of a walk, tried by one sub-group. Its lanes hold the next steps, and try them all at once: the first that
// passes is taken, and the later ones are tried again after it. So a rejected step costs no time of its own.
#pragma once

#include "gpu/lattice/walker.hpp"

namespace fdet::lattice {

template <class T, bool Paired> class Scout {
public:
  FDET_DEVICE Scout(const Group &whole, const fdet_lattice_work &given, const LatticeWalker<T, Paired> &of,
                    int64_t index)
      : group(whole), work(given), walker(of), w(index) {}

  FDET_DEVICE void start_at(int64_t step) { first = step - width; }

  // Returns the lane of the next step that is taken, or -1 at the end of the walk. That lane's move is turned, and if
  // it is a single hop, `hop` is its pivot.
  FDET_DEVICE int advance(Pivot<T> &hop) {
    const int lane = group.thread();
    FDET_NO_UNROLL
    for (;;) {
      if (next == width) {
        first += width;
        if (first >= work.choices.count) return -1;
        fetch();
      }
      Ratio<T> ratio{};
      if (lane >= next && first + lane < work.choices.count) ratio = is_hop() ? try_hop(hop) : walker.ratio_of(move);
      const int winner = first_lane(group, passes(ratio.minor, ratio.exponent, work.power, threshold));
      const bool applies = ratio.applies && lane <= winner;
      applied += applies;
      refused |= applies && std::isnan(threshold);
      next = lesser(winner + 1, width);
      remembers = true;
      if (winner == width) continue;
      accepted++;
      return winner;
    }
  }

  // After any change to a table.
  FDET_DEVICE void forget() { remembers = false; }

  FDET_DEVICE bool is_hop() const { return block >= 0; }

  FDET_DEVICE void report() const {
    const int total = sum_over(group, applied, width);
    const bool any_refused = group.sub_count(refused) > 0;
    if (group.thread() != 0) return;
    if (work.accepted) work.accepted[w] = accepted + (work.resumes ? work.accepted[w] : 0);
    if (work.applied) work.applied[w] = total + (work.resumes ? work.applied[w] : 0);
    if (any_refused && walker.head().noted == 0) walker.head().noted = FDET_INFO_REFUSED;
  }

  Move move;
  int block = -1; // of a single hop within one

private:
  FDET_DEVICE void fetch() {
    const int64_t step = lesser(first + group.thread(), work.choices.count - 1);
    threshold = fdet_real_at(&work.thresholds, w, 0, step);
    move = Move::of(work.moves, fdet_index_at(&work.choices, w, step, work.moves.count));
    coupling = walker.coupling(move.from[0], move.to[0]);
    block = walker.block_of(move.from[0]);
    if (move.pairs != 1 || block != walker.block_of(move.to[0])) block = -1;
    next = 0;
    remembers = false;
  }

  // The table is read once for these steps. A hop whose slots have changed since then lies on an erased line.
  FDET_DEVICE Ratio<T> try_hop(Pivot<T> &hop) {
    const int one = walker.slots()[move.from[0]], other = walker.slots()[move.to[0]];
    const double rise = walker.field()[move.to[0]] - walker.field()[move.from[0]];
    if ((one < 0) == (other < 0)) return {};
    if (one < 0) move = {move.to, move.from, 1};
    const auto tableau = walker.tableau(block);
    hop.h = Paired ? move.to[0] : ~lesser(one, other);
    hop.p = Paired ? move.from[0] : greater(one, other);
    if (!remembers) stale = tableau.stale(hop.h, hop.p);
    hop.ratio = tableau.corrected(stale, hop.h, hop.p);
    return {hop.ratio, (one < 0 ? -rise : rise) - coupling, true};
  }

  const Group &group;
  const fdet_lattice_work &work;
  const LatticeWalker<T, Paired> &walker;
  const int64_t w;
  int64_t first = -width; // the step of lane 0
  int next = width;       // the first lane whose step is still to come
  int accepted = 0, applied = 0;
  bool refused = false, remembers = false;
  double threshold = 0, coupling = 0;
  T stale{};
};

} // namespace fdet::lattice
