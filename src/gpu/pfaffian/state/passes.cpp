// The launches that only read or complete a state: passes that many groups share, and queries.
#include "gpu/pfaffian/state/triangle.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet::pairs {
namespace {

template <class T> struct SharedPass {
  static constexpr int threads = FDET_PAIRS_THREADS, registers = 128;

  static FDET_DEVICE void run(const Group &group, const fdet_pairs_passing &passing) {
    const PairedWalker<T> walker(passing.pairs, walker_at(passing.pairs, group.index() / passing.groups));
    const Share share = {group.index() % passing.groups, passing.groups};
    if (passing.pass >= FDET_PAIRS_COMPLETE_MATRIX) {
      const bool dual = passing.pass == FDET_PAIRS_COMPLETE_DUAL;
      if (dual && !fdet_is_regular(walker.info())) return; // its square is as the guard left it
      return complete_square(group, share, walker, dual ? Source::patches : Source::matrix);
    }
    const bool flushing = passing.pass == FDET_PAIRS_FLUSH;
    const int pending = walker.pending();
    if (flushing ? pending == 0
                 : walker.judge(passing.decision, walker.offer(), passing.serial).verdict != Verdict::apply)
      return;
    Pass<T>(group, walker, flushing || pending == walker.state.delay ? pending : 0,
            flushing ? nullptr : walker.partials())
        .run(share);
  }
};

// A group to each row of the output.
template <class T> struct Probe {
  static constexpr int threads = FDET_PAIRS_THREADS, registers = sizeof(T) > 8 ? 128 : 64;

  static FDET_DEVICE void run(const Group &group, const fdet_pairs_probing &probing) {
    const fdet_walkers &state = probing.pairs.walkers;
    const int64_t at = probing.first + group.index(), item = at / probing.out.rows, i = at - item * probing.out.rows;
    const int64_t w = probing.listed ? listed_member(probing.list, item, state.count, 1, state.bad_walker) : item;
    const int row = static_cast<int>(fdet_index_at(&probing.row, item, i, state.n));
    const Matrix<T> out = Matrix<T>(probing.out, item).from(i, 0);
    const PairedWalker<T> walker(probing.pairs, w);
    if (w < 0 || row < 0) {
      if (w >= 0 && group.thread() == 0) walker.flag(FDET_INFO_BAD_INDEX);
      return write_nans(group, probing.out.columns, out);
    }
    const int pending = walker.pending();
    const auto own = [&](int j) {
      return probing.complete ? choose(j == row, T{}, walker.dual(row)[j]) : walker.true_entry(row, j, pending);
    };
    if (probing.values.rows > 0)
      return write_ratios(group, state.n, row, own, Matrix<T>(probing.values, item).from(i * probing.out.columns, 0), 0,
                          probing.out.columns, out);
    for (int j = group.thread(); j < state.n; j += group.threads()) out.set(0, j, own(j));
  }
};

} // namespace
} // namespace fdet::pairs

fdet_status fdet_launch_pairs_pass(fdet_port *port, const fdet_pairs_passing *passing, int32_t threads) {
  using namespace fdet::pairs;
  const int64_t groups = passing->pairs.walkers.count * passing->groups;
  return launch_on_pairs<SharedPass>(port, passing->pairs, groups, threads, *passing);
}

fdet_status fdet_launch_pairs_probe(fdet_port *port, const fdet_pairs_probing *probing, int32_t threads) {
  using namespace fdet;
  const int64_t all = probing->out.count * probing->out.rows;
  fdet_status status = FDET_OK;
  for (fdet_pairs_probing part = *probing; !status && part.first < all; part.first += most_groups)
    status =
        pairs::launch_on_pairs<pairs::Probe>(port, part.pairs, fdet_min(most_groups, all - part.first), threads, part);
  return status;
}
