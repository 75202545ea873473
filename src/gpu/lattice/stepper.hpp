// What the kernels for walks of single hops share. A group takes a walker, with its books in scratch memory. The first
// sub-group takes the steps alone, and with no barrier: its lanes hold the next steps. The others only join a flush.
//
// They have no room for the guard's work. A walker that needs any stops, and work.cpp takes the rest of its steps.
#pragma once

#include "gpu/lattice/walker.hpp"

namespace fdet::lattice {

// A mode's row or column. The offsets of one of each add up to their entry's, among all of a walker's tables.
struct alignas(8) Line {
  int32_t offset, mode;
};

// What one lane knows of its step, until the next flush.
template <class T> struct Step {
  Line one, other;
  int block;
  int one_held, other_held; // when it was fetched
  int is_hop, is_padding;   // a pair that spans two blocks is neither
  double threshold, coupling;
  T stale;
};

// What the lanes know of a run of steps: whether their own applied, how many they took, and what is due.
struct Progress {
  static constexpr int nothing = -1, guard = width; // otherwise a block's flush is due
  int applies = 0, accepted = 0, due = nothing;
};

template <class T> class Stepper {
protected:
  using Walker = LatticeWalker<T>;
  using Change = typename Walker::Change;

  FDET_DEVICE Stepper(const Group &whole, const fdet_lattice_work &given, char *books)
      : group(whole), work(given), state(given.walkers), walker(home()) {
    walker.books = books;
  }

  FDET_DEVICE Walker home() const { return Walker::at(state, group.index()); }
  FDET_DEVICE int books_bytes() const { return static_cast<int>(state.books.bytes); }

  // Once the books have come. A barrier must follow.
  FDET_DEVICE void open_books() const {
    if (group.thread() != 0 || work.resumes) return;
    walker.head().resume = 0;
    walker.head().worn = 0;
    if (work.accepted) work.accepted[group.index()] = 0;
    if (work.applied) work.applied[group.index()] = 0;
  }

  FDET_DEVICE bool is_stopped() const {
    const int block = lesser(group.thread(), state.block_count - 1);
    return group.sub_max(walker.ledger(block).on_node | walker.head().worn) != 0;
  }

  // By one thread.
  FDET_DEVICE void condemn(int block) const {
    Head &head = walker.head();
    if (!head.worn && head.inversions < INT32_MAX) head.inversions++;
    head.worn |= 1U << block;
  }

  // Takes steps until something is due, and returns it. The end of the walk counts as the guard. take_one(step, open,
  // progress) goes through the open lanes' steps until one is taken, and returns the first lane that is still to come.
  template <class TakeOne> FDET_DEVICE int advance(TakeOne take_one) const {
    const int lane = group.thread();
    int64_t first = group.shuffle(walker.head().resume, 0);
    int applied = 0, refused = 0;
    Progress progress;
    FDET_NO_UNROLL
    while (progress.due == Progress::nothing && first < work.choices.count) {
      const int count = static_cast<int>(lesser<int64_t>(work.choices.count - first, width));
      const Step<T> step = fetch(first + lesser(lane, count - 1));
      int next = 0;
      FDET_NO_UNROLL
      while (progress.due == Progress::nothing && next < count)
        next = lesser(take_one(step, lane >= next && lane < count, progress), count);
      const bool applies = lane < next && (progress.applies || step.is_padding);
      applied += applies;
      progress.accepted += applies && step.is_padding && step.threshold < 0;
      refused |= applies && std::isnan(step.threshold);
      first += next;
    }
    report(first, sum_over(group, progress.accepted, width), sum_over(group, applied, width),
           group.sub_max(refused) != 0);
    return progress.due == Progress::nothing ? Progress::guard : progress.due;
  }

  // The logarithm of the ratio's other factors, for a hop from the step's first mode if it goes `forth`.
  FDET_DEVICE double exponent_of_step(const Step<T> &step, bool forth) const {
    const double rise = walker.field()[step.other.mode] - walker.field()[step.one.mode];
    return (forth ? rise : -rise) - step.coupling;
  }

  FDET_DEVICE Change change_of(const Step<T> &step, bool forth, int turn) const {
    const int from = forth ? step.one.mode : step.other.mode, to = forth ? step.other.mode : step.one.mode;
    const int modes = group.shuffle(from | to << 16, turn);
    return walker.change_of(group, modes & 0xffff, modes >> 16);
  }

  // It ends with a barrier of the sub-group. A row that has many neighbours is read so many entries to a lane at once.
  template <int Together> FDET_DEVICE void change_field(const Change &change) const {
    const int gainer = static_cast<int>(change.gain.mode), loser = static_cast<int>(change.loss.mode);
    walker.change_neighbours(group, change);
    FDET_NO_UNROLL
    for (uint32_t rows = group.sub_max((gainer == FDET_MANY_MODES) | (loser == FDET_MANY_MODES) << 1); rows;
         rows &= rows - 1) {
      FDET_NO_UNROLL
      for (int first = 0; first < state.modes; first += Together * width)
        walker.template add_to_field<Together>(rows & 1 ? change.to : change.from, rows & 1 ? 1 : -1,
                                               first + group.thread(), width);
      group.sub_barrier();
    }
  }

  const Group &group;
  const fdet_lattice_work &work;
  const fdet_lattice_walkers &state;
  Walker walker;

private:
  FDET_DEVICE void prefetch_choice([[maybe_unused]] int64_t index) const {
#ifdef FDET_PREFETCH
    const fdet_index &choices = work.choices;
    if (choices.data && index < choices.count)
      FDET_PREFETCH(static_cast<const char *>(choices.data) +
                    ((group.index() * choices.stride + index) * (choices.bits == 32 ? 4 : 8)));
#endif
  }

  FDET_DEVICE Step<T> fetch(int64_t index) const {
    Step<T> step{};
    step.threshold = fdet_real_at(&work.thresholds, group.index(), 0, index);
    const int64_t choice = fdet_index_at(&work.choices, group.index(), index, work.moves.count);
    prefetch_choice(index + 2 * width);
    const int stored = fdet_end_at(&work.moves, choice, 0, 0);
    const int one = greater(stored, 0), other = greater(fdet_end_at(&work.moves, choice, 0, 1), 0);
    step.is_padding = stored < 0;
    step.coupling = walker.coupling(one, other);
    step.block = walker.block_of(one);
    const fdet_block_plan &plan = state.blocks[step.block];
    step.is_hop = !step.is_padding && other >= plan.first_mode && other < plan.first_mode + plan.rows + plan.columns;
    const int one_slot = walker.slots()[one], other_slot = walker.slots()[other];
    step.one_held = one_slot >= 0;
    step.other_held = other_slot >= 0;
    step.one = {step.one_held ? one_slot : plan.table_at + ~one_slot * plan.leading, one};
    step.other = {step.other_held ? other_slot : plan.table_at + ~other_slot * plan.leading, other};
    if (step.is_hop && step.one_held != step.other_held) step.stale = walker.table[step.one.offset + step.other.offset];
    return step;
  }

  FDET_DEVICE void report(int64_t resume, int accepted, int applied, bool refused) const {
    Head &head = walker.head();
    group.sub_barrier();
    if (group.thread() == 0) {
      head.resume = resume;
      head.age = lesser(head.age + lesser(accepted, walker.oldest()), walker.oldest());
      if (refused && head.noted == 0) state.info[group.index()] = head.noted = FDET_INFO_REFUSED;
      if (work.accepted) work.accepted[group.index()] += accepted;
      if (work.applied) work.applied[group.index()] += applied;
    }
    group.sub_barrier();
  }
};

} // namespace fdet::lattice
