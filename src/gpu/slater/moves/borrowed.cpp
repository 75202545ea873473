// Moves and probes on duals that are the caller's, with a group to each matrix.
#include "gpu/primitives/slots.hpp"
#include "gpu/slater/moves/borrowed_window.hpp"

namespace fdet {
namespace {

template <class T> FDET_DEVICE Matrix<T> set_of(const fdet_kept &kept, int set, int64_t w) {
  return Matrix<T>(kept.of[set].view, w).moved_on(kept.of[set].offset);
}

// The derivatives were last touched a sweep ago, and are needed last.
template <class T>
FDET_DEVICE void prefetch([[maybe_unused]] const Group &group, [[maybe_unused]] const fdet_kept &kept,
                          [[maybe_unused]] int64_t w) {
#ifdef FDET_PREFETCH
  const fdet_batch &view = kept.of[0].view;
  for (int j = group.thread(); kept.count > 0 && j < view.columns && view.rows > 0; j += group.threads())
    FDET_PREFETCH(set_of<T>(kept, 0, w).address(0, j));
#endif
}

template <class T> FDET_DEVICE void spoil(const Group &group, const fdet_batch &view, int64_t w, int64_t row) {
  for (int64_t j = group.thread(); j < view.columns; j += group.threads())
    Matrix<T>(view, w).set(row, j, not_a_number<T>());
}

template <class T>
FDET_DEVICE void copy_out(const Group &group, const T *line, const fdet_batch &view, int64_t item, int64_t row) {
  if (view.columns == 0) return;
  const Matrix<T> to(view, item);
  FDET_UNROLL_4
  for (int j = group.thread(); j < view.columns; j += group.threads()) to.set(row, j, line[j]);
}

template <class T, bool Lean>
FDET_DEVICE void open_move(const BorrowedWindow<T, Lean> &window, const T *line, const fdet_opening &opening,
                           int64_t item) {
  copy_out(window.group, line, opening.line, item, 0);
  if (opening.ratios.columns == 0) return;
  Matrix<T> out(opening.ratios, item);
  FDET_NO_UNROLL
  for (int set = 0; set < opening.kept.count; set++) {
    const int vectors = static_cast<int>(opening.kept.of[set].view.rows);
    if (vectors > 0) window.write_few_products(line, set_of<T>(opening.kept, set, item), vectors, out);
    out = out.from(0, vectors);
  }
}

template <class T, bool Lean> struct BorrowedProbe {
  static constexpr int threads = FDET_MOVE_THREADS, registers = 128;

  static FDET_DEVICE void run(const Group &group, const fdet_borrowed_probing &given) {
    const fdet_probing &probing = given.probing;
    const fdet_walkers &state = probing.walkers;
    const int64_t item = probing.first + group.index();
    const int64_t w = listed_member(probing.list, item, state.count, state.share, state.bad_walker);
    const int row = static_cast<int>(fdet_index_at(&probing.row, item / state.share, 0, state.n));
    if (w < 0 || row < 0 || fdet_is_broken(state.determinants.info[w])) {
      spoil<T>(group, probing.out, item, probing.out_row);
      spoil<T>(group, given.opening.line, item, 0);
      if (w >= 0 && row < 0 && group.thread() == 0) Walker<T, true>(state, w).flag(FDET_INFO_BAD_INDEX);
      return;
    }
    prefetch<T>(group, given.opening.kept, item);
    BorrowedWindow<T, Lean> window(group, state, given.borrowing, w, probing.depth);
    // A matrix may be listed many times, so the room for the true row goes with the group, not with the matrix.
    T *const line = Walker<T, true>(state, group.index()).work_row();
    window.find_true_row(line, row, probing.list.count == 0);
    open_move(window, line, given.opening, item);
    if (probing.out.columns == 0 || given.opening.ratios.columns > 0) return;
    if (probing.values.rows == 0) return copy_out(group, line, probing.out, item, probing.out_row);
    window.write_products(line, Matrix<T>(probing.values, item).from(probing.first_vector, 0), 0,
                          static_cast<int>(probing.out.columns), Matrix<T>(probing.out, item).from(probing.out_row, 0));
  }
};

template <class T, bool Lean> class BorrowedMove {
  using Wide = DoubleOf<T>;

public:
  static constexpr int threads = FDET_MOVE_THREADS, registers = 128;

  static FDET_DEVICE void run(const Group &group, const fdet_borrowed_moving &given) {
    const fdet_moving &moving = given.moving;
    // The masks may lie with the host, so they are read first, and once.
    const int owner = group.index() / moving.walkers.share;
    const bool wanted_before = moving.before.given && fdet_mask_at(&moving.before.mask, owner);
    const bool wanted_after = moving.after.given && fdet_mask_at(&moving.after.mask, owner);
    prefetch<T>(group, given.opening.kept, group.index());
    BorrowedMove self(group, given);
    if (moving.before.given) self.commit(moving.before, wanted_before, moving.serial);
    if (moving.values.rows == 0) return;
    // A move that is rejected beforehand costs nothing, unless its ratio is asked for or its row may be bad.
    if (moving.after.given && moving.ratios.columns == 0 && !moving.row.data && !wanted_after) {
      if (group.thread() == 0) fdet_mask_set(&moving.after.committed, self.window.w, false);
    } else {
      self.propose();
      if (moving.after.given && self.commit(moving.after, wanted_after, moving.serial + 1)) self.keep_derivatives();
    }
    if (given.next_row >= 0) self.open_next();
  }

private:
  FDET_DEVICE BorrowedMove(const Group &whole, const fdet_borrowed_moving &arguments)
      : group(whole), given(arguments), moving(arguments.moving), state(moving.walkers),
        window(whole, state, arguments.borrowing, whole.index(), moving.depth) {}

  FDET_DEVICE void open_next() {
    if (window.broken) {
      spoil<T>(group, given.opening.line, window.w, 0);
      spoil<T>(group, given.opening.ratios, window.w, 0);
      return;
    }
    window.find_true_row(window.work_row(), given.next_row, true);
    open_move(window, window.work_row(), given.opening, window.w);
  }

  // Ends with a barrier.
  FDET_DEVICE void propose() {
    const int row = static_cast<int>(fdet_index_at(&moving.row, window.owner(), 0, state.n));
    const int slot = window.slot_among(window.homes, window.size, row);
    const bool sound = row >= 0 && !window.broken;
    fdet_proposal proposal{row, slot, moving.serial + 1, 0};
    Wide ratio = not_a_number<Wide>();
    if (sound) {
      const Matrix<T> values(moving.values, window.w);
      window.copy_in(window.candidate(), values, 0);
      if (slot == window.size) window.copy_in(window.dual(slot), window.duals, row);
      group.barrier();
      ratio = weigh_candidate(proposal);
      if (const int wanted = static_cast<int>(moving.ratios.columns); wanted > 1) {
        window.write_ratios(slot == window.size ? window.dual(slot) : nullptr, window.work_row(), values, 1, wanted,
                            Matrix<T>(moving.ratios, window.w));
      }
    } else {
      spoil<T>(group, moving.ratios, window.w, 0);
    }
    if (group.thread() == 0) {
      if (moving.ratios.columns > 0) Matrix<T>(moving.ratios, window.w).set(0, 0, convert<T>(ratio));
      window.proposal() = proposal;
      window.terms()[2 * state.delay] = ratio;
      if (row < 0) window.flag(FDET_INFO_BAD_INDEX);
    }
    group.barrier();
  }

  // The first sub-group gets the ratio, and what the guard wants to know. A candidate out of range has an infinite
  // cancellation.
  FDET_DEVICE Wide weigh_candidate(fdet_proposal &proposal) {
    T *const candidate = window.candidate(), *const stale = window.dual(proposal.slot);
    Portion<T> own{};
    RealOf<T> largest = 0;
    FDET_UNROLL_4
    for (int j = group.thread(); j < state.n; j += group.threads()) {
      own.overlap = multiply_add(candidate[j], stale[j], own.overlap);
      own.cancellation += magnitude(candidate[j]) * magnitude(stale[j]);
      largest = magnitude(candidate[j]) > largest ? magnitude(candidate[j]) : largest;
    }
    const auto range = static_cast<RealOf<T>>(fdet_guard_range(&state.rules));
    const bool too_large = group.barrier_any(largest > range), large_enough = group.barrier_any(largest * range > 1);
    const bool entering = proposal.slot == window.size && window.size > 0;
    const bool known = entering && window.knows_crossings(proposal.row);
    window.enter(own);
    window.overlap_with(candidate);
    if (entering && !known) window.cross_with(stale);
    window.add_up(window.size);
    if (known) window.recall_crossings();
    window.template pass<false, true>(window.first_piece(), -1, {}, proposal.slot);
    group.barrier();
    if (group.thread() >= width) return {};
    double terms = 0;
    const Wide ratio = window.store_terms(
        proposal.slot, [&](Wide weight, Wide overlap) { terms += magnitude(weight) * magnitude(overlap); });
    terms = sum_over(group, window.size > 0 ? terms : 0, width);
    proposal.cancellation = too_large || !large_enough ? INFINITY : window.cancellation() + static_cast<float>(terms);
    return ratio;
  }

  // Returns whether the move was stored. Ends with a barrier.
  FDET_DEVICE bool commit(const fdet_decision &decision, bool wanted, uint64_t serial) {
    const fdet_proposal proposal = window.proposal();
    const Wide ratio = window.terms()[2 * state.delay];
    const auto piece = window.first_piece();
    const Ruling ruling{can_apply(convert<T>(ratio)) && !window.broken ? Verdict::apply : Verdict::refuse, 0, false};
    const Ruling judged = ruling_if(wanted, proposal, serial, ruling);
    const bool applies = judged.verdict == Verdict::apply;
    group.barrier();
    if (applies) {
      window.template pass<true, false>(piece, proposal.slot, ratio, 0);
      copy_row(window.matrix(proposal.slot), window.candidate(), state.leading, group.thread(), group.threads());
    }
    window.commit(group, decision, judged, proposal.row, convert<T>(ratio), [] {});
    if (applies && group.thread() == 0) {
      window.note_absorbed(proposal.slot, proposal.slot);
      window.slot_rows[proposal.slot] = proposal.slot;
      window.homes[proposal.slot] = proposal.row;
      window.forget_crossings();
      if (fdet_is_guarded(&state.rules) &&
          fdet_guard_wears_out(&window.guard(), &state.rules, magnitude(ratio), magnitude(ratio - make<Wide>(1)),
                               proposal.cancellation))
        window.info() = FDET_INFO_WORN;
    }
    if (judged.verdict == Verdict::void_proposal) window.broken = true;
    group.barrier();
    return applies;
  }

  FDET_DEVICE void keep_derivatives() const {
    auto from = Matrix<T>(moving.values, window.w).from(1, 0);
    FDET_NO_UNROLL
    for (int set = 0; set < given.kept.count; set++) {
      const fdet_batch &view = given.kept.of[set].view;
      if (view.rows == 0) continue;
      window.copy_vectors(set_of<T>(given.kept, set, window.w), from, static_cast<int>(view.rows));
      from = from.from(view.rows, 0);
    }
  }

  const Group &group;
  const fdet_borrowed_moving &given;
  const fdet_moving &moving;
  const fdet_walkers &state;
  BorrowedWindow<T, Lean> window;
};

} // namespace
} // namespace fdet

fdet_status fdet_launch_borrowed_move(fdet_port *port, const fdet_borrowed_moving *moving, int32_t threads) {
  using namespace fdet;
  return launch_on_windows<BorrowedMove, false>(port, moving->moving.walkers.count, threads, moving->moving, *moving);
}

fdet_status fdet_launch_borrowed_probe(fdet_port *port, const fdet_borrowed_probing *probing, int32_t threads) {
  using namespace fdet;
  return launch_on_windows<BorrowedProbe, false>(port, probing->probing.count, threads, probing->probing, *probing);
}
