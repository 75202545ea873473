// One matrix of a state, and the rules for changing it that all kinds of move share.
#pragma once

#include "gpu/flush/delayed.hpp"
#include "gpu/primitives/determinant.hpp"
#include "gpu/slater/launches.h"

namespace fdet {

// What a commit does with a proposal. The first three are those of fdet_fate.
enum class Verdict { refuse = FDET_REFUSE, apply = FDET_APPLY, renew = FDET_RENEW, keep, void_proposal };

// What is decided about a move, and what applying it leaves of the guard's patience. With none, an audit follows the
// next flush, or is urgent.
struct Ruling {
  Verdict verdict;
  int32_t patience;
  bool urgent;
};

// What a ruling reads of a matrix.
struct Standing {
  float ratio_limit, cancellation_limit;
  int32_t patience, info;
};

// A row's live proposal, and all that its ruling reads, with one lane's byte of the mask.
template <class T> struct Offer {
  fdet_proposal proposal;
  DoubleOf<T> ratio;
  Standing standing;
  uint8_t wanted;
};

FDET_DEVICE fdet_duty duty_after(const Ruling &ruling) {
  return ruling.verdict == Verdict::apply ? FDET_AUDIT : FDET_INVERSION;
}

FDET_DEVICE bool is_stored(Verdict verdict) { return verdict == Verdict::apply || verdict == Verdict::renew; }

template <class T> FDET_DEVICE bool can_apply(T ratio) {
  return !is_zero(ratio) && is_finite(ratio) && is_finite(Divisor<T>::of(ratio).reciprocal());
}

// Whether a proposal is still live and is wanted, and then what the guard's rules say.
FDET_DEVICE Ruling ruling_if(bool wanted, const fdet_proposal &offer, uint64_t serial, Ruling ruling) {
  if (!wanted || offer.row < 0) ruling.verdict = Verdict::keep;
  if (offer.serial != serial) ruling.verdict = Verdict::void_proposal;
  return ruling;
}

template <class T, bool Borrowed = false> class Walker : public Delayed<T, Borrowed, fdet_walkers> {
  using Base = Delayed<T, Borrowed, fdet_walkers>;

public:
  using Wide = DoubleOf<T>;
  using Base::state, Base::w, Base::dual, Base::pending, Base::banded;

  FDET_DEVICE Walker(const fdet_walkers &of, int64_t index) : Base(of, index) {}

  FDET_DEVICE T *candidate() const { return this->template part<T>(state.candidate, state.leading); }
  FDET_DEVICE T *work_row() const { return this->template part<T>(state.work_row, state.leading); }
  FDET_DEVICE Wide *terms() const { return this->template part<Wide>(state.terms, 2 * state.delay + 1); }
  FDET_DEVICE int32_t &info() const { return state.determinants.info[w]; }
  FDET_DEVICE fdet_proposal &proposal() const { return state.proposal[w]; }
  FDET_DEVICE fdet_guard &guard() const { return state.guards[w]; }
  FDET_DEVICE Wide *notes() const {
    return reinterpret_cast<Wide *>(
        this->template part<char>(state.notes, state.leading * fdet_note_bytes(state.type)));
  }
  FDET_DEVICE int owner() const { return state.share == 1 ? static_cast<int>(w) : static_cast<int>(w) / state.share; }

  FDET_DEVICE Standing standing() const {
    return {guard().ratio_limit, guard().cancellation_limit, guard().patience, info()};
  }

  // On a move of some lines that the caller wants.
  FDET_DEVICE Ruling rule_on(T ratio, float cancellation, int lines, bool force) const {
    return rule_on(standing(), ratio, cancellation, lines, force);
  }
  FDET_DEVICE Ruling rule_on(const Standing &now, T ratio, float cancellation, int lines, bool force) const {
    const float limit = now.ratio_limit, other_limit = now.cancellation_limit, slack = state.urgency.slack;
    const auto size = static_cast<float>(magnitude(ratio));
    const int32_t left = now.patience - lines, code = now.info;
    if (left > 0 && code == 0 && fdet_is_calm(limit, other_limit, size, cancellation))
      return {Verdict::apply, left, false};
    const auto verdict = static_cast<Verdict>(fdet_fate_of(code, is_finite(ratio), can_apply(ratio), force));
    if (left > 0 && fdet_is_calm(limit, other_limit, size, cancellation)) return {verdict, left, false};
    const bool trusted = guard().interval > state.urgency.interval;
    return {verdict, 0, !trusted || !fdet_is_calm(slack * limit, slack * other_limit, size, cancellation)};
  }

  // For a sub-group, in two steps, so that other reads can start between them.
  FDET_DEVICE Offer<T> offer(const Group &group, const fdet_decision &decision) const {
    Offer<T> live{proposal(), terms()[2 * state.delay], standing(), 1};
    const unsigned bytes = static_cast<unsigned>(decision.mask.bits) / 8;
    if (const auto *const mask = static_cast<const uint8_t *>(decision.mask.data))
      live.wanted = mask[uint64_t{static_cast<uint32_t>(owner())} * bytes + (group.thread() & (bytes - 1))];
    return live;
  }
  FDET_DEVICE Ruling judge(const Group &group, const fdet_decision &decision, const Offer<T> &live,
                           uint64_t serial) const {
    if (!decision.given) return {Verdict::keep, 0, false};
    const Ruling ruling = rule_on(live.standing, convert<T>(live.ratio), live.proposal.cancellation, 1, decision.force);
    return ruling_if(group.sub_count(live.wanted != 0) > 0, live.proposal, serial, ruling);
  }

  // -1 if it is out of range. The host has checked an index without data.
  FDET_DEVICE int row_of(const fdet_index &index) const {
    return static_cast<int>(index.data ? fdet_index_at(&index, owner(), 0, state.n) : index.first - index.base);
  }

  // Every kind of move is committed here, by the whole group, after a barrier since the ruling. The caller stores the
  // move, applies it to the dual, and calls the guard for a renewal or an urgent audit. `row` is its first line.
  template <class Scale>
  FDET_DEVICE void commit(const Group &group, const fdet_decision &decision, const Ruling &ruling, int row, T ratio,
                          Scale scale) const {
    const Verdict verdict = ruling.verdict;
    if (verdict == Verdict::void_proposal) break_as(group, FDET_INFO_UNFLUSHED);
    if (verdict == Verdict::apply && group.thread() == group.threads() - 1) scale();
    if (group.thread() != 0) return;
    if (verdict == Verdict::apply) guard().patience = ruling.patience;
    if (verdict == Verdict::refuse) flag(FDET_INFO_REFUSED);
    if (verdict == Verdict::renew && fdet_is_regular(info()) && is_finite(ratio)) info() = row + 1;
    fdet_mask_set(&decision.committed, w, is_stored(verdict));
  }

  // For the whole group.
  FDET_DEVICE void break_as(const Group &group, int32_t code) const {
    spoil_dual(group);
    if (group.thread() != 0) return;
    pending() = banded() = 0;
    store_determinant(state.determinants, w, code, Wide{}, 0);
  }

  FDET_DEVICE void spoil_dual(const Group &group) const {
    FDET_NO_UNROLL
    for (int i = 0; i < this->height(); i++) {
      FDET_NO_UNROLL
      for (int j = group.thread(); j < state.n; j += group.threads()) dual(i)[j] = not_a_number<T>();
    }
  }

  // The rest are for one thread. A code that leaves the matrix regular never hides one that does not.
  FDET_DEVICE void flag(int32_t code) const {
    guard().noted = code;
    if (Borrowed ? fdet_gives_way(info()) : fdet_is_regular(info())) info() = code;
  }
  FDET_DEVICE void multiply_determinant(T ratio) const {
    Determinant<T> factor;
    factor.take(ratio);
    multiply_determinant(factor.sign(), factor.logarithm());
  }
  FDET_DEVICE void multiply_determinant(Wide sign, double logarithm) const {
    const fdet_determinants &to = state.determinants;
    set_determinant(load_sign<Wide>(to.sign, w) * sign, to.logabsdet[w] + logarithm);
  }
  FDET_DEVICE void scale_determinant(Wide former_sign, double former_logarithm, Wide ratio) const {
    Determinant<Wide> factor;
    factor.take(ratio);
    set_determinant(former_sign * factor.sign(), former_logarithm + factor.logarithm());
  }
  FDET_DEVICE void set_determinant(Wide sign, double logarithm) const {
    state.determinants.logabsdet[w] = logarithm;
    store_sign(state.determinants.sign, w, Determinant<T>::phase_of(sign));
  }
};

} // namespace fdet
