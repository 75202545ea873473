// What lies between the matrix products of a move of several rows or columns.
#include "gpu/slater/walker.hpp"

namespace fdet {
namespace {

struct BlockStep {
  fdet_block_move move;
  fdet_index lines;
  fdet_batch ratio;
  fdet_decision decision;
};

template <class T> FDET_DEVICE T ratio_of(const fdet_block_move &move, int64_t w) {
  const fdet_determinants &of = move.determinants;
  if (fdet_is_broken(move.walkers.determinants.info[w])) return not_a_number<T>();
  return convert<T>(scaled(load_sign<DoubleOf<T>>(of.sign, w), std::exp(of.logabsdet[w])));
}

// The base of the kernels that give a group to each line of each matrix.
template <class T> struct Lines {
  static constexpr int threads = 128, registers = 48;

  FDET_DEVICE Lines(const Group &whole, const fdet_block_move &of)
      : group(whole), move(of), k(static_cast<int>(of.values.rows)), j(whole.index() % k), w(whole.index() / k),
        line(of.lines[w * k + j]) {}

  template <class Get> FDET_DEVICE void fill(const fdet_batch &view, int row, int64_t length, Get get) const {
    const Matrix<T> to(view, w);
    for (int c = group.thread(); c < length; c += threads) to.set(row, c, get(c));
  }
  FDET_DEVICE void copy(const fdet_batch &from, int from_row, const fdet_batch &to, int to_row) const {
    const Matrix<T> source(from, w);
    fill(to, to_row, to.columns, [&](int c) { return source.get(from_row, c); });
  }
  FDET_DEVICE void set(const fdet_batch &view, T value) const {
    fill(view, j, view.columns, [&](int) { return value; });
  }
  FDET_DEVICE Verdict verdict() const { return static_cast<Verdict>(move.walkers.marks[w]); }

  const Group &group;
  const fdet_block_move &move;
  const int k, j;
  const int64_t w;
  const int line;
};

template <class T> struct Check {
  static constexpr int threads = 128, registers = 48;

  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const fdet_block_move &move = step.move;
    const Walker<T> walker(move.walkers, group.index());
    const int k = static_cast<int>(move.values.rows);
    int32_t *const lines = move.lines + walker.w * k;
    for (int j = group.thread(); j < k; j += threads)
      lines[j] = static_cast<int32_t>(fdet_index_at(&step.lines, walker.owner(), j, move.walkers.n));
    group.barrier();
    bool bad = false;
    for (int j = group.thread(); j < k; j += threads) {
      bad |= lines[j] < 0;
      for (int earlier = 0; earlier < (step.lines.data ? j : 0); earlier++) bad |= lines[earlier] == lines[j];
    }
    bad = group.barrier_any(bad);
    if (group.thread() != 0) return;
    walker.proposal() = {bad ? -1 : k > 0 ? lines[0] : 0, 0, move.serial, 0};
    if (bad) walker.flag(FDET_INFO_BAD_INDEX);
  }
};

template <class T> struct Fetch : Lines<T> {
  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const fdet_block_move &move = step.move;
    const Lines<T> mine(group, move);
    if (move.walkers.proposal[mine.w].row < 0)
      mine.set(move.stale, not_a_number<T>());
    else
      mine.copy(move.dual, mine.line, move.stale, mine.j);
  }
};

template <class T> struct Ratio {
  static constexpr int threads = 128, registers = 48;

  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const int64_t w = int64_t{group.index()} * threads + group.thread();
    if (w < step.move.walkers.count) Matrix<T>(step.ratio, w).set(0, 0, ratio_of<T>(step.move, w));
  }
};

template <class T> struct Judge {
  static constexpr int threads = 128, registers = 64;

  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const fdet_block_move &move = step.move;
    const fdet_determinants &factor = move.determinants;
    const Walker<T> walker(move.walkers, group.index());
    const int64_t w = walker.w;
    // A core whose inverse overflowed is as useless as a ratio that did.
    const T ratio = choose(factor.info[w] < 0, not_a_number<T>(), ratio_of<T>(move, w));
    const fdet_proposal offer = walker.proposal();
    const bool wanted = fdet_mask_at(&step.decision.mask, walker.owner());
    const auto most = static_cast<float>(wanted ? cancellation(group, move, w) : 0);
    const int k = static_cast<int>(move.values.rows);
    Ruling ruling = ruling_if(wanted, offer, move.serial, walker.rule_on(ratio, most, k, step.decision.force));
    if (group.barrier_any(ruling.patience == 0)) ruling.patience = 0;
    walker.commit(group, step.decision, ruling, offer.row, ratio,
                  [&] { walker.multiply_determinant(load_sign<DoubleOf<T>>(factor.sign, w), factor.logabsdet[w]); });
    if (group.thread() == 0) move.walkers.marks[w] = static_cast<int32_t>(ruling.verdict);
  }

  // The largest among this sub-group's lines.
  static FDET_DEVICE double cancellation(const Group &group, const fdet_block_move &move, int64_t w) {
    const Matrix<T> values(move.values, w), stale(move.stale, w);
    double most = 0;
    for (int line = group.thread() / width; line < move.values.rows; line += threads / width) {
      RealOf<T> sum = 0;
      FDET_UNROLL_4
      for (int j = group.thread() % width; j < move.walkers.n; j += width)
        sum += magnitude(values.get(line, j)) * magnitude(stale.get(line, j));
      most = fdet_worse(most, sum_over(group, sum, width));
    }
    return most;
  }
};

template <class T> struct Commit : Lines<T> {
  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const fdet_block_move &move = step.move;
    const Lines<T> mine(group, move);
    if (is_stored(mine.verdict())) mine.copy(move.values, mine.j, move.matrix, mine.line);
    if (move.joins || mine.verdict() == Verdict::apply) return;
    mine.set(move.values, T{});
    mine.set(move.stale, T{});
    mine.set(move.core, T{});
  }
};

template <class T> struct Store : Lines<T> {
  static FDET_DEVICE void run(const Group &group, const BlockStep &step) {
    const fdet_block_move &move = step.move;
    const Lines<T> mine(group, move);
    if (mine.verdict() == Verdict::apply) mine.copy(move.fresh, mine.j, move.dual, mine.line);
  }
};

template <template <class> class Kernel> fdet_status launch_on_matrices(fdet_port *port, const BlockStep &step) {
  return launch_typed<Kernel>(port, step.move.walkers.type, step.move.walkers.count, step);
}

template <template <class> class Kernel> fdet_status launch_on_lines(fdet_port *port, const BlockStep &step) {
  const fdet_batch &values = step.move.values;
  return launch_typed<Kernel>(port, values.type, values.count * values.rows, step);
}

} // namespace
} // namespace fdet

fdet_status fdet_launch_fetch_lines(fdet_port *port, const fdet_block_move *move, const fdet_index *lines) {
  const fdet::BlockStep step{*move, *lines, {}, {}};
  const fdet_status status = fdet::launch_on_matrices<fdet::Check>(port, step);
  return status ? status : fdet::launch_on_lines<fdet::Fetch>(port, step);
}

fdet_status fdet_launch_block_ratio(fdet_port *port, const fdet_block_move *move, const fdet_batch *ratio) {
  using namespace fdet;
  return launch_typed<Ratio>(port, ratio->type, pieces(ratio->count, Ratio<float>::threads),
                             BlockStep{*move, {}, *ratio, {}});
}

fdet_status fdet_launch_commit_lines(fdet_port *port, const fdet_block_move *move, const fdet_decision *decision) {
  const fdet::BlockStep step{*move, {}, {}, *decision};
  const fdet_status status = fdet::launch_on_matrices<fdet::Judge>(port, step);
  return status ? status : fdet::launch_on_lines<fdet::Commit>(port, step);
}

fdet_status fdet_launch_store_lines(fdet_port *port, const fdet_block_move *move) {
  return fdet::launch_on_lines<fdet::Store>(port, {*move, {}, {}, {}});
}
