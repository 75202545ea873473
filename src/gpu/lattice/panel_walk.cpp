// A walk of single hops on small tableaus, with the panels in scratch memory. The lanes try their steps all at once:
// the first that passes is taken, and the later ones are tried again after it. So a rejected step costs no time of its
// own.
#include "gpu/lattice/stepper.hpp"

namespace fdet::lattice {
namespace {

template <class T> class PanelWalk : Stepper<T> {
  using Base = Stepper<T>;
  using Base::group, Base::work, Base::state, Base::walker;

public:
  static constexpr int threads = 2 * team_threads, registers = 128; // more walkers at once would overflow the cache

  static FDET_DEVICE void run(const Group &group, const fdet_lattice_work &work) {
    if (work.walkers.parameters.status->skip) return;
    PanelWalk self(group, work);
    self.open();
    FDET_NO_UNROLL
    for (;;) {
      if (sub_group_of(group) == 0) self.lead();
      group.barrier();
      const int block = group.shuffle(self.due(), 0);
      if (block == Progress::guard) break;
      self.tableau_of(block).flush(group);
      if (group.thread() == 0) self.walker.ledger(block).pending = 0;
      group.barrier();
    }
    carry_walker<false>(group, self.home(), self.walker, FDET_PANELS_NEAR);
  }

private:
  FDET_DEVICE PanelWalk(const Group &whole, const fdet_lattice_work &given)
      : Base(whole, given, static_cast<char *>(whole.scratch()) + sizeof(Packet<T>)) {
    walker.put_panels_after_books();
  }

  FDET_DEVICE int &due() const { return *static_cast<int *>(group.scratch()); }

  FDET_DEVICE Tableau<T, true> tableau_of(int block) const {
    const Tableau<T> any = walker.tableau(block);
    constexpr int stride = FDET_SMALL_LINE + pad_across<T>;
    const int at = block * depth * stride;
    return {any.table,   walker.u + at, walker.v + at, any.erased, any.rows,
            any.columns, any.leading,   stride,        stride,     any.pending};
  }

  FDET_DEVICE void open() const {
    carry_walker<true>(group, walker, this->home(), FDET_PANELS_NEAR);
    walker.prefetch_tables(group);
    await_copies<0>(group);
    group.barrier();
    this->open_books();
    group.barrier();
  }

  FDET_DEVICE void lead() const {
    const auto take = [&](const Step<T> &step, bool open, Progress &progress) {
      return take_one(step, open, progress);
    };
    const int block = this->is_stopped() ? Progress::guard : this->advance(take);
    if (group.thread() == 0) due() = block;
  }

  // A hop whose slots have changed since it was fetched lies on an erased line, so the table is not read again.
  FDET_DEVICE int take_one(const Step<T> &step, bool open, Progress &progress) const {
    const int one = walker.slots()[step.one.mode], other = walker.slots()[step.other.mode];
    const int h = ~lesser(one, other), p = greater(one, other);
    const double exponent = this->exponent_of_step(step, one >= 0);
    if (open) progress.applies = (one < 0) != (other < 0);
    bool wanted = open && progress.applies && step.is_hop;
    T ratio{};
    if (wanted) {
      ratio = tableau_of(step.block).corrected(step.stale, h, p);
      wanted = passes(ratio, exponent, work.power, step.threshold);
    }
    const int turn = first_lane(group, wanted);
    if (turn == width) return width;
    const auto change = this->change_of(step, one >= 0, turn);
    const Pivot<T> pivot{group.shuffle(h, turn), group.shuffle(p, turn), shuffle(group, ratio, turn)};
    progress.due = commit(group.shuffle(step.block, turn), pivot, change);
    progress.accepted += group.thread() == turn;
    return turn + 1;
  }

  FDET_DEVICE int commit(int block, const Pivot<T> &pivot, const typename Base::Change &change) const {
    Tableau<T, true> tableau = tableau_of(block);
    tableau.pending = group.shuffle(tableau.pending, 0);
    Ledger<T> &ledger = walker.ledger(block);
    double wear = ledger.wear;
    const T inverse = plain_reciprocal(pivot.ratio);
    uint32_t column_size = leading_bits(RealOf<T>{1}), row_size = column_size;
    tableau.extend(group.thread(), width, pivot, inverse, [&](int /*at*/, T column, T row) {
      column_size = greater(column_size, size_key(column));
      row_size = greater(row_size, size_key(row));
    });
    const double product = size_from<T>(group.sub_max(column_size)) * size_from<T>(group.sub_max(row_size));
    const bool wears_out = fdet_wears_out(&state.rules, &wear, product * magnitude(inverse));
    group.sub_barrier();
    tableau.erase(group, pivot);
    if (group.thread() == 0) {
      ledger.determinant.take(pivot.ratio);
      ledger.wear = wear;
      ledger.pending = tableau.pending + 1;
      walker.slots()[change.to] = static_cast<int16_t>(pivot.p);
      walker.slots()[change.from] = static_cast<int16_t>(~pivot.h);
      if (wears_out) this->condemn(block);
    }
    this->template change_field<4>(change);
    if (tableau.pending + 1 == state.delay) return block;
    return group.sub_max(wears_out) ? Progress::guard : Progress::nothing;
  }
};

} // namespace

extern "C" fdet_status fdet_launch_panel_walk(fdet_port *port, const fdet_lattice_work *work) {
  const fdet_lattice_walkers &walkers = work->walkers;
  const auto bytes = static_cast<size_t>(16 + walkers.books.bytes + walkers.u_used + walkers.v_used);
  return by_type(port, walkers.type, [&](auto tag) {
    const int threads = port->limits.width > team_threads ? port->limits.width : team_threads;
    return port::launch<PanelWalk<DoubleOf<typename decltype(tag)::Type>>>(port, work->count, threads, bytes, *work);
  });
}

} // namespace fdet::lattice
