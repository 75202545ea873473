// The steps of a block move that lie between its matrix products, with a group to each walker.
#include "gpu/pfaffian/state/walker.hpp"

namespace fdet::pairs {
namespace {

struct BlockStep {
  fdet_pairs_block block;
  fdet_index rows;
  fdet_batch view; // the values, or the ratio
  fdet_decision decision;
};

struct Step {
  static constexpr int threads = 128, registers = 64;

  // Calls visit(i, j) for each entry of a shape.
  template <class Visit> static FDET_DEVICE void each(const Group &group, int64_t rows, int64_t columns, Visit visit) {
    FDET_NO_UNROLL
    for (int i = group.thread() / width; i < rows; i += threads / width) {
      FDET_NO_UNROLL
      for (int j = group.thread() % width; j < columns; j += width) visit(i, j);
    }
  }
};

template <class T> struct Border : Step {
  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const fdet_pairs_block &block = step.block;
    const PairedWalker<T> walker(block.pairs, group.index());
    const int n = walker.state.n, k = static_cast<int>(step.rows.count);
    int32_t *const rows = block.rows + walker.w * k, *const turns = walker.moved(); // by row: its place, from 1
    for (int j = group.thread(); j < n; j += threads) turns[j] = 0;
    group.barrier();
    for (int i = group.thread(); i < k; i += threads) {
      rows[i] = static_cast<int32_t>(fdet_index_at(&step.rows, walker.w, i, n));
      if (rows[i] >= 0) port::atomic_max(turns + rows[i], i + 1);
    }
    group.barrier();
    bool bad = false;
    for (int i = group.thread(); i < k; i += threads) bad |= rows[i] < 0 || turns[rows[i]] != i + 1;
    bad = group.barrier_any(bad);
    if (group.thread() == 0) {
      walker.proposal() = {bad ? -1 : 0, 0, block.serial, 0};
      if (bad) walker.flag(FDET_INFO_BAD_INDEX);
    }
    const Matrix<T> values(step.view, walker.w), vectors(block.vectors, walker.w), border(block.border, walker.w);
    each(group, k, n, [&](int i, int j) {
      const T value = choose(bad || turns[j] > i, T{}, values.get(i, j));
      vectors.set(i, j, value);
      border.set(2 * i, j, choose(turns[j] > 0, T{}, value));
      border.set(2 * i + 1, j, make<T>(j == rows[i]));
    });
    const Matrix<T> schur(block.schur, walker.w);
    each(group, 2 * k, 2 * k, [&](int i, int j) {
      schur.set(i, j, !bad && j < i && i % 2 == 0 && j % 2 == 0 ? values.get(i / 2, rows[j / 2]) : T{});
    });
  }
};

template <class T> struct BlockRatio : Step {
  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const int64_t w = int64_t{group.index()} * threads + group.thread();
    if (w >= step.block.pairs.walkers.count) return;
    const PairedWalker<T> walker(step.block.pairs, w);
    const bool sound = walker.proposal().row >= 0 && !fdet_is_broken(walker.info());
    walker.ratio() = choose(sound, convert<T>(load_sign<DoubleOf<T>>(step.block.values, w)), not_a_number<T>());
    if (step.view.rows > 0) Matrix<T>(step.view, w).set(0, 0, walker.ratio());
  }
};

template <class T> struct CommitBlock : Step {
  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const fdet_pairs_block &block = step.block;
    const PairedWalker<T> walker(block.pairs, group.index());
    const int n = walker.state.n, k = static_cast<int>(block.vectors.rows);
    const int32_t *const rows = block.rows + walker.w * k;
    const Offer<T> offer = walker.offer();
    Ruling ruling = walker.judge(step.decision, offer, block.serial);
    const bool stored = is_stored(ruling.verdict);
    ruling.patience = walker.guard().patience - 1; // an audit costs no more than the move, so one always follows
    if (ruling.verdict == Verdict::apply && block.info[walker.w] != 0) ruling.verdict = Verdict::renew;
    if (stored && k == 0) ruling.verdict = Verdict::keep;
    group.barrier();
    walker.record(group, ruling, offer.ratio);
    if (group.thread() == 0) {
      walker.state.marks[walker.w] = static_cast<int32_t>(ruling.verdict);
      fdet_mask_set(&step.decision.committed, walker.w, stored);
      for (int i = 0; i < k && stored; i++) walker.stamp(rows[i]);
    }
    const Matrix<T> vectors(block.vectors, walker.w), images(block.images, walker.w), schur(block.schur, walker.w);
    if (stored) each(group, k, n, [&](int i, int j) { walker.matrix(rows[i])[j] = vectors.get(i, j); });
    if (ruling.verdict == Verdict::apply) {
      each(group, k, n, [&](int i, int j) { walker.dual(greater(rows[i], j))[lesser(rows[i], j)] = T{}; });
      each(group, 2 * k, k, [&](int i, int j) { images.set(i, rows[j], make<T>(i == 2 * j)); });
    } else {
      each(group, 2 * k, n, [&](int i, int j) { images.set(i, j, T{}); });
      each(group, 2 * k, 2 * k, [&](int i, int j) { schur.set(i, j, T{}); });
    }
  }
};

} // namespace
} // namespace fdet::pairs

fdet_status fdet_launch_pairs_border(fdet_port *port, const fdet_pairs_block *block, const fdet_index *rows,
                                     const fdet_batch *values) {
  using namespace fdet::pairs;
  const fdet_walkers &state = block->pairs.walkers;
  return fdet::launch_typed<Border>(port, state.type, state.count, BlockStep{*block, *rows, *values, {}});
}

fdet_status fdet_launch_pairs_block_ratio(fdet_port *port, const fdet_pairs_block *block, const fdet_batch *ratio) {
  using namespace fdet::pairs;
  const fdet_walkers &state = block->pairs.walkers;
  return fdet::launch_typed<BlockRatio>(port, state.type, fdet::pieces(state.count, Step::threads),
                                        BlockStep{*block, {}, ratio ? *ratio : fdet_batch{}, {}});
}

fdet_status fdet_launch_pairs_commit_block(fdet_port *port, const fdet_pairs_block *block,
                                           const fdet_decision *decision) {
  using namespace fdet::pairs;
  const fdet_walkers &state = block->pairs.walkers;
  return fdet::launch_typed<CommitBlock>(port, state.type, state.count, BlockStep{*block, {}, {}, *decision});
}
