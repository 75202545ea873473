// Making and loading walkers, and the guard's own launch.
#include "gpu/pfaffian/state/guard.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet::pairs {
namespace {

struct Small {
  static constexpr int threads = 64, registers = 48;
};

// This matrix is its own dual.
template <class T> struct Begin : Small {
  static FDET_DEVICE void run(const Group &group, const fdet_pairs &pairs) {
    const fdet_walkers &state = pairs.walkers;
    const PairedWalker<T> walker(pairs, group.index());
    for (int i = 2 * group.thread() + 1; i < state.n; i += 2 * threads)
      walker.matrix(i)[i - 1] = walker.stored(i, i - 1) = make<T>(-1);
    if (group.thread() == 0) store_sign(state.determinants.sign, walker.w, make<DoubleOf<T>>(1));
  }
};

struct Reporting {
  fdet_walkers walkers;
  int32_t *info;
};

struct ReadInfo : Small {
  static FDET_DEVICE void run(const Group &group, const Reporting &reporting) {
    const fdet_walkers &state = reporting.walkers;
    const int64_t w = int64_t{group.index()} * threads + group.thread();
    if (w >= state.count) return;
    reporting.info[w] = state.guards[w].noted == FDET_INFO_NOT_SKEW ? FDET_INFO_NOT_SKEW : state.determinants.info[w];
  }
};

struct Loading {
  fdet_pairs pairs;
  fdet_skew_work work;
  fdet_slots slots;
};

template <class T> FDET_DEVICE void clear_books(const Group &group, const PairedWalker<T> &walker) {
  for (int i = group.thread(); i <= walker.state.n; i += group.threads()) walker.stamps()[i] = 0;
  if (group.thread() != 0) return;
  walker.pending() = 0;
  walker.guard() = fdet_guard{};
}

template <class T> struct Load {
  static constexpr int threads = FDET_PAIRS_THREADS, registers = 128;

  struct Rows {
    using Scalar = T;
    T *matrix;
    int n, leading;
    FDET_DEVICE T *row(int i) const { return matrix + i * leading; }
  };

  static FDET_DEVICE void run(const Group &group, const Loading &loading) {
    const int64_t item = group.index(), w = slot_of(loading.slots, item);
    if (w < 0) return;
    const PairedWalker<T> walker(loading.pairs, w);
    const Rows rows = {walker.matrix(0), walker.state.n, walker.state.leading};
    const skew::GroupJury jury(group);
    skew::Excess<T> excess = skew::read_triangle(group, {0, 1}, loading.work.job, item, rows);
    excess.bits = jury.largest(excess.bits);
    const int32_t fault = skew::find_fault(jury, loading.work, item, excess);
    clear_books(group, walker);
    if (group.thread() != 0) return;
    walker.state.marks[w] = fault;
    store_determinant(walker.state.determinants, w, 0, make<DoubleOf<T>>(1), 0);
  }
};

template <class T> struct Tend {
  static constexpr int threads = FDET_PAIRS_THREADS, registers = 128;

  static FDET_DEVICE void run(const Group &group, const fdet_pairs_tending &tending) {
    const int64_t w = slot_of(tending.slots, group.index());
    if (w < 0) return;
    const PairedWalker<T> walker(tending.pairs, w);
    const int32_t mark = walker.state.marks[w], info = walker.info();
    if (tending.loaded && mark) return reject(group, walker, mark);
    fdet_duty duty = tending.event <= FDET_PAIRS_STALE ? FDET_JUDGE : FDET_RESTART;
    if (tending.event == FDET_PAIRS_BLOCK_MOVED) {
      if (!is_stored(static_cast<Verdict>(mark))) return;
      duty = static_cast<Verdict>(mark) == Verdict::apply ? FDET_AUDIT : FDET_INVERSION;
    }
    group.barrier();
    if (tending.event == FDET_PAIRS_STALE && info == FDET_INFO_UNFLUSHED && group.thread() == 0) walker.info() = 0;
    if (tending.event == FDET_PAIRS_ARRIVE) {
      clear_books(group, walker);
      if (fdet_is_broken(info)) walker.break_as(group, info);
      if (fdet_is_regular(info) && group.thread() == 0) walker.guard().noted = info;
    }
    const bool stale = duty == FDET_INVERSION || tending.event == FDET_PAIRS_STALE;
    Guard<T>(group, walker)
        .tend(duty, stale                                ? Source::matrix
                    : tending.event == FDET_PAIRS_DEPART ? Source::patches
                                                         : Source::dual);
  }

  static FDET_DEVICE void reject(const Group &group, const PairedWalker<T> &walker, int32_t fault) {
    group.barrier();
    walker.break_as(group, FDET_INFO_NOT_FINITE);
    if (fault != FDET_INFO_NOT_SKEW) return complete_square(group, {0, 1}, walker, Source::matrix);
    FDET_NO_UNROLL
    for (int i = 0; i < walker.state.n; i++)
      for (int j = group.thread(); j < walker.state.n; j += group.threads()) walker.matrix(i)[j] = not_a_number<T>();
    if (group.thread() == 0) walker.guard().noted = fault;
  }
};

} // namespace
} // namespace fdet::pairs

fdet_status fdet_launch_pairs_begin(fdet_port *port, const fdet_pairs *pairs) {
  return fdet::launch_typed<fdet::pairs::Begin>(port, pairs->walkers.type, pairs->walkers.count, *pairs);
}

fdet_status fdet_launch_pairs_info(fdet_port *port, const fdet_pairs *pairs, int32_t *info) {
  using namespace fdet::pairs;
  return port::launch<ReadInfo>(port, fdet::pieces(pairs->walkers.count, Small::threads), Small::threads, 0,
                                Reporting{pairs->walkers, info});
}

fdet_status fdet_launch_pairs_load(fdet_port *port, const fdet_pairs *pairs, const fdet_skew_job *job, fdet_slots slots,
                                   int32_t threads) {
  using namespace fdet::pairs;
  Loading loading{*pairs, {}, slots};
  loading.work.job = *job;
  return launch_on_pairs<Load>(port, *pairs, job->a.count, threads, loading);
}

fdet_status fdet_launch_pairs_tend(fdet_port *port, const fdet_pairs_tending *tending, int32_t threads) {
  using namespace fdet::pairs;
  return launch_on_pairs<Tend>(port, tending->pairs, tending->count, threads, *tending);
}
