// The launches of the guard's own: after a load, a flush, a block move and a sweep. Most groups find nothing to do.
#include "gpu/primitives/slots.hpp"
#include "gpu/slater/guard/tend.hpp"
#include "gpu/slater/sweep/decide.hpp"

namespace fdet {
namespace {

struct Tender {
  static constexpr int threads = FDET_MOVE_THREADS, registers = 128;
};

template <class T> FDET_DEVICE bool is_overdue(const Walker<T> &walker) {
  return walker.guard().patience <= 0 && fdet_is_regular(walker.info());
}

struct TendingRounds {
  fdet_tending tending;
  int groups;
};

// A group has every so manyth item, and first looks at all of them at once.
template <class T> struct Tend : Tender {
  static FDET_DEVICE void run(const Group &group, const TendingRounds &rounds) {
    const fdet_tending &tending = rounds.tending;
    const fdet_walkers &state = tending.walkers;
    bool any = false;
    for (int64_t item = group.index() + int64_t{group.thread()} * rounds.groups; item < tending.count;
         item += int64_t{group.threads()} * rounds.groups) {
      const int64_t w = slot_of(tending.slots, item);
      any |= w >= 0 && is_due(tending, w);
      if (w >= 0 && tending.lists) state.marks[w] = -1;
    }
    if (!group.barrier_any(any)) return;
    FDET_NO_UNROLL
    for (int64_t item = group.index(); item < tending.count; item += rounds.groups) {
      const int64_t w = slot_of(tending.slots, item);
      if (w < 0 || !is_due(tending, w)) continue;
      const fdet_duty duty = renews(tending, w) ? FDET_INVERSION : tending.duty;
      if (!tend(group, Walker<T>(state, w), duty, tending.band, !tending.lists) && group.thread() == 0)
        state.marks[w] = static_cast<int32_t>(w);
    }
  }

  static FDET_DEVICE bool renews(const fdet_tending &tending, int64_t w) {
    return tending.after_block && static_cast<Verdict>(tending.walkers.marks[w]) == Verdict::renew;
  }
  static FDET_DEVICE bool is_due(const fdet_tending &tending, int64_t w) {
    return tending.duty != FDET_AUDIT || renews(tending, w) || is_overdue(Walker<T>(tending.walkers, w));
  }
};

struct Finishing {
  fdet_sweeping sweeping;
  bool lists;
};

// Makes one by one, with the guard after each, the moves that a sweep's own kernels stopped short of.
template <class T> struct FinishSweep : Tender {
  static FDET_DEVICE void run(const Group &group, const Finishing &finishing) {
    const fdet_sweeping &sweeping = finishing.sweeping;
    const Walker<T> walker(sweeping.walkers, group.index());
    const int first = sweeping.walkers.stops[walker.w], n = sweeping.walkers.n;
    bool due = is_overdue(walker), done = true;
    fdet_duty duty = FDET_AUDIT;
    FDET_NO_UNROLL
    for (int row = first; row <= n; row++) {
      if (due) done = tend(group, walker, duty, {}, !finishing.lists || first < n);
      if (row == n) break;
      const Ruling ruling = move(group, sweeping, walker, row);
      due = ruling.verdict == Verdict::renew || (ruling.verdict == Verdict::apply && ruling.patience == 0);
      duty = duty_after(ruling);
    }
    if (group.thread() == 0) sweeping.walkers.marks[walker.w] = done ? -1 : static_cast<int32_t>(walker.w);
  }

  static FDET_DEVICE Ruling move(const Group &group, const fdet_sweeping &sweeping, const Walker<T> &walker, int row) {
    group.barrier();
    const Matrix<T> proposals(sweeping.proposals, walker.w);
    T ratio{};
    double cancellation = 0;
    for (int j = group.thread() % width; j < walker.state.n; j += width) {
      ratio = multiply_add(walker.dual(row)[j], proposals.get(row, j), ratio);
      cancellation += magnitude(walker.dual(row)[j]) * magnitude(proposals.get(row, j));
    }
    ratio = sum_over(group, ratio, width);
    const double margin = margin_after(group, sweeping, walker, row, row);
    Ruling ruling = walker.rule_on(ratio, static_cast<float>(sum_over(group, cancellation, width)), 1, false);
    if (std::isnan(margin)) ruling.verdict = Verdict::refuse;
    if (!is_wanted(sweeping.power, logarithm_of(ratio), margin)) ruling.verdict = Verdict::keep;
    const Verdict verdict = ruling.verdict;
    group.barrier();
    walker.commit(group, {}, ruling, row, ratio, [&] { walker.multiply_determinant(ratio); });
    if (!is_stored(verdict)) return ruling;
    copy_each(
        group.thread(), walker.state.n, group.threads(), [&](int j) { return proposals.get(row, j); },
        walker.matrix(row));
    if (group.thread() == 0) {
      fdet_mask_set(&sweeping.accepted, walker.w * walker.state.n + row, true);
      walker.work_row()[row] = make<T>(1);
      walker.rows()[0] = row;
      walker.core(0)[0] = convert<DoubleOf<T>>(Divisor<T>::of(ratio).reciprocal());
      walker.pending() = verdict == Verdict::apply;
    }
    group.barrier();
    flush_alone(group, walker, {});
    return ruling;
  }
};

template <template <class> class Kernel, class Arguments>
fdet_status launch_tender(fdet_port *port, fdet_type type, int64_t groups, int threads, const Arguments &arguments) {
  return by_type(port, type, [&](auto tag) {
    return port::launch<Kernel<typename decltype(tag)::Type>>(port, groups, threads, 0, arguments);
  });
}

} // namespace
} // namespace fdet

fdet_status fdet_launch_tend(fdet_port *port, const fdet_tending *tending, int32_t threads) {
  // Audits are seldom due, and then the launch of more groups than run at once would take most of the time.
  const int64_t at_once = int64_t{port->limits.processors} * fdet_max(FDET_MOVE_THREADS / threads, 1);
  const int64_t groups = tending->duty == FDET_AUDIT ? fdet_min(tending->count, at_once) : tending->count;
  return fdet::launch_tender<fdet::Tend>(port, tending->walkers.type, groups, threads,
                                         fdet::TendingRounds{*tending, static_cast<int>(groups)});
}

fdet_status fdet_launch_finish_sweep(fdet_port *port, const fdet_sweeping *sweeping, bool lists, int32_t threads) {
  const fdet_walkers &walkers = sweeping->walkers;
  return fdet::launch_tender<fdet::FinishSweep>(port, walkers.type, walkers.count, threads,
                                                fdet::Finishing{*sweeping, lists});
}
