// What the guard does about one walker when a duty falls due, by one group of any size. The rules and the audit are a
// Slater state's. An inversion is in double precision, in a workshop that the group locks.
#pragma once

#include "gpu/pfaffian/state/triangle.hpp"
#include "gpu/pfaffian/steps.hpp"
#include "gpu/slater/guard/tend.hpp"

namespace fdet::pairs {

template <class T> class Guard {
  using Wide = DoubleOf<T>;
  static constexpr Share alone = {0, 1};

public:
  FDET_DEVICE Guard(const Group &whole, const PairedWalker<T> &of) : group(whole), walker(of), state(of.state) {}

  // It starts and ends with a barrier. The dual comes from `source`; from the matrix, that is an inversion. With
  // FDET_JUDGE none is counted.
  FDET_DEVICE void tend(fdet_duty duty, Source source) const {
    group.barrier();
    const int32_t former = walker.info();
    const bool trying = source != Source::matrix && fdet_is_regular(former);
    if (trying && source == Source::patches && walker.pending() > 0)
      Pass<T>(group, walker, walker.pending(), nullptr).run(alone);
    group.barrier();
    FDET_NO_UNROLL
    for (int square = 0; square <= trying; square++)
      complete_square(group, alone, walker, square ? source : Source::matrix);
    group.barrier();
    for (int i = group.thread(); i <= state.n; i += group.threads()) walker.stamps()[i] = 0;
    if (group.thread() == 0) walker.pending() = 0;
    const bool kept = state.n == 0 || fdet_guard_leaves(former, duty) ||
                      (take_steps(duty, former, trying) && source == Source::patches);
    group.barrier();
    if (kept) return;
    // This clears the padding too, which an overflow may have spoiled.
    copy_triangle<T>(
        group, alone, (state.n + 7) / 8 * 8, [&](int i, int j) { return i < state.n ? walker.dual(i)[j] : T{}; },
        [&](int i, int j, T entry) { walker.stored(i, j) = entry; });
    group.barrier();
  }

private:
  // The steps are the dual as it is, the inverse, and the inverses of matrices nearby, until one will do. They share a
  // loop so that each is inlined once. Returns whether the first did.
  FDET_DEVICE bool take_steps(fdet_duty duty, int32_t former, bool trying) const {
    constexpr int as_it_is = -2, afresh = -1;
    int32_t found = 0;
    FDET_NO_UNROLL
    for (int step = trying ? as_it_is : afresh; step < FDET_NUDGES && found != FDET_INFO_NOT_FINITE; step++) {
      if (step == afresh && group.thread() == 0) {
        fdet_guard_condemn(&walker.guard(), duty);
        if (walker.guard().noted == FDET_INFO_NOT_SKEW) walker.guard().noted = 0;
      }
      if (step > afresh) nudge(step);
      const bool inverted = step == as_it_is || invert(step > afresh);
      if (step == afresh) found = walker.info();
      if (step > afresh && inverted) {
        if (group.thread() != 0) return false;
        store_determinant(state.determinants, walker.w, 1, Wide{}, 0);
        walker.info() = fdet_singular_info(former, found);
        return false;
      }
      const fdet_duty judged = step == afresh || duty == FDET_JUDGE ? FDET_INVERSION : duty;
      if (step <= afresh && found == 0 && passes_audit<T>(group, walker, judged)) return step == as_it_is;
    }
    group.barrier();
    walker.break_as(group, FDET_INFO_NOT_FINITE);
    return false;
  }

  // Puts a regular matrix nearby into the dual, as pfaffian.h tells.
  FDET_DEVICE void nudge(int attempt) const {
    auto *const lengths = reinterpret_cast<double *>(walker.notes());
    FDET_NO_UNROLL
    for (int j = group.thread(); j < state.n; j += group.threads()) {
      double length = 0;
      FDET_NO_UNROLL
      for (int i = 0; i < state.n; i++) length = greater<double>(length, magnitude(walker.matrix(i)[j]));
      lengths[j] = length;
    }
    group.barrier();
    double longest = 0;
    FDET_NO_UNROLL
    for (int i = 0; i < state.n; i++) longest = greater(longest, lengths[i]);
    FDET_NO_UNROLL
    for (int j = group.thread(); j < state.n; j += group.threads()) {
      FDET_NO_UNROLL
      for (int i = j + 1; i < state.n; i++) {
        const double change =
            fdet_guard_nudge(&state.rules, attempt, i, j) * fdet_nudge_unit(lengths[i], lengths[j], longest);
        walker.dual(i)[j] = walker.matrix(i)[j] + make<T>(static_cast<RealOf<T>>(change));
      }
    }
  }

  FDET_DEVICE fdet_batch squares(void *array) const {
    return {array,         nullptr, state.type, state.count, state.n, state.n, int64_t{state.n} * state.leading,
            state.leading, 1};
  }

  // Inverts the matrix into the dual, and stores its Pfaffian; or inverts what is `nearby` there. Returns whether the
  // dual is finite. It starts and ends with a barrier.
  FDET_DEVICE bool invert(bool nearby) const {
    fdet_skew_work work{};
    work.job.a = squares(nearby ? state.dual : state.matrix);
    work.job.inverting = true;
    work.job.reading = FDET_READING_LOWER;
    if (!nearby) work.job.pfaffians = state.determinants;
    work.depth = walker.pairs.panel;
    const int shop = lock_workshop(group, state.workshops, walker.w), n = state.n;
    const fdet_pairs_workshop at = fdet_pairs_workshop_of(&walker.pairs);
    char *const memory = state.workshops.memory + shop * at.bytes;
    using Arrays = skew::SkewArrays<Wide, FDET_SKEW_STAGED>;
    const Arrays m = {reinterpret_cast<Wide *>(memory),
                      reinterpret_cast<Wide *>(memory + at.panel),
                      reinterpret_cast<Wide *>(memory + at.pivots),
                      reinterpret_cast<int32_t *>(memory + at.marks),
                      n,
                      fdet_skew_panel_row(n, sizeof(Wide))};

    bool finite = true;
    FDET_NO_UNROLL
    for (int j = group.thread(); j < n; j += group.threads()) m.marks[j] = 0;
    const Matrix<T> a(work.job.a, walker.w);
    FDET_NO_UNROLL
    for (int i = group.thread() / width; i < n; i += group.threads() / width) {
      FDET_UNROLL_4
      for (int j = group.thread() % width; j <= i; j += width) {
        const T entry = choose(j < i, a.get(i, j), T{});
        m.row(i)[j] = convert<Wide>(entry);
        finite &= is_finite(entry);
      }
    }
    fdet_skew_progress progress{};
    progress.info = group.barrier_any(!finite) ? FDET_INFO_NOT_FINITE : 0;
    skew::SkewSteps<Arrays> steps(group, work, m, n);
    FDET_NO_UNROLL
    for (int step = 0; !progress.info && 2 * step < n; step += work.depth / 2) {
      progress.info = steps.take_panel(step);
      progress.overflowed = group.barrier_any(!progress.info && skew::flush_panel(group, alone, work, step, n, m));
    }
    progress.odd = skew::parity_of(group, steps.odd);
    const skew::Fate fate = skew::conclude_steps(group, work, walker.w, progress, m);
    group.barrier();
    skew::write_inverse(group, alone, fdet_transposed(squares(state.dual)), walker.w, fate, m);
    group.barrier();
    unlock_workshop(group, state.workshops, shop);
    return fate == skew::written;
  }

  const Group &group;
  const PairedWalker<T> &walker;
  const fdet_walkers &state;
};

} // namespace fdet::pairs
