// A block's tableau, built afresh by one group in its own memory. It starts from the reference's, and takes a pivot for
// each of the reference's particles that the walker lacks: about half of them, which is a third of the work of solving.
// A pairing's starts from the vacuum's, and takes a pivot for each two particles.
#pragma once

#include "gpu/lattice/elimination.hpp"
#include "gpu/lattice/walker.hpp"

namespace fdet::lattice {

template <class T, bool Paired> class Build {
  // In place of the slot of a mode that differs from the reference, until its pivot. They keep the sign's meaning.
  static constexpr int16_t to_fill = INT16_MAX, to_empty = INT16_MIN;

public:
  FDET_DEVICE Build(const Group &whole, const LatticeWalker<T, Paired> &of, int which, Finds<T> &room)
      : group(whole), walker(of), block(which), plan(of.state.blocks[which]), finds(room),
        slots(of.slots() + plan.first_mode), modes(of.state.parameters.modes + plan.first_mode) {}

  // Only the signs of the slots count. A barrier must follow. The two attempts share a loop, to be inlined once.
  FDET_DEVICE void run() const {
    const Ledger<T> &reference = ledger_at<T>(walker.state.parameters.ledgers, block);
    Ledger<T> ledger = reference;
    FDET_NO_UNROLL
    for (;; ledger.on_node = 1) {
      ledger.determinant = reference.determinant;
      group.barrier();
      if constexpr (Paired)
        start_from_vacuum(ledger.on_node);
      else
        start(ledger.on_node);
      group.barrier();
      const bool finished = exchange(ledger);
      const double size = finished ? largest_entry() : HUGE_VAL;
      ledger.wear = fdet_fresh_wear(size, plan.columns);
      if (ledger.on_node || !fdet_is_node(&walker.state.rules, size, 1)) break;
    }
    if (group.thread() == 0) walker.ledger(block) = ledger;
  }

private:
  FDET_DEVICE void start(bool nudged) const {
    const fdet_shared_parameters &parameters = walker.state.parameters;
    const Tableau<T> tableau = walker.tableau(block);
    FDET_NO_UNROLL
    for (int mode = group.thread(); mode < plan.rows + plan.columns; mode += group.threads()) {
      const int16_t there = parameters.slots[plan.first_mode + mode];
      const bool occupied = slots[mode] >= 0;
      slots[mode] = occupied == (there >= 0) ? there : occupied ? to_fill : to_empty;
      tableau.erased[mode] = 0;
    }
    const T *const reference = static_cast<const T *>(parameters.reference) + plan.orbitals_at;
    const int leading = fdet_orbitals_leading(&walker.state, block), count = plan.rows * plan.columns;
    constexpr int together = 4;
    FDET_NO_UNROLL
    for (int first = group.thread(); first < count; first += together * group.threads()) {
      T entries[together];
      int places[together];
      FDET_UNROLL
      for (int e = 0; e < together; e++) {
        const int at = lesser(first + e * group.threads(), count - 1), h = at / plan.columns, p = at - h * plan.columns;
        entries[e] = reference[modes[h] * leading + p];
        if (nudged) entries[e] = entries[e] + make<T>(fdet_nudge_at(&walker.state.rules, modes[h], p));
        places[e] = h * plan.leading + p;
      }
      FDET_UNROLL
      for (int e = 0; e < together; e++)
        if (first + e * group.threads() < count) tableau.table[places[e]] = entries[e];
    }
  }

  // Of a skew table.
  template <class Visit> FDET_DEVICE void each_packet(const void *table, Visit visit) const {
    const int count = static_cast<int>(walker.state.table.bytes / 16);
    constexpr int together = 8;
    FDET_NO_UNROLL
    for (int first = group.thread(); first < count; first += together * group.threads()) {
      Packet<T> packets[together];
      FDET_UNROLL
      for (int e = 0; e < together; e++)
        packets[e] = static_cast<const Packet<T> *>(table)[lesser(first + e * group.threads(), count - 1)];
      FDET_UNROLL
      for (int e = 0; e < together; e++)
        if (const int at = first + e * group.threads(); at < count) visit(at, packets[e]);
    }
  }

  FDET_DEVICE void start_from_vacuum(bool nudged) const {
    const int count = walker.state.modes;
    FDET_NO_UNROLL
    for (int mode = group.thread(); mode < walker.tableau(0).rows; mode += group.threads()) {
      if (mode < count) slots[mode] = slots[mode] >= 0 ? to_fill : -1;
      walker.erased()[mode] = 0;
    }
    each_packet(walker.state.parameters.reference,
                [&](int at, const Packet<T> &packet) { packets_of(walker.table)[at] = packet; });
    if (!nudged) return;
    group.barrier();
    each_entry(group, count, count, [&](int i, int j) {
      if (j >= i) return;
      T &entry = walker.table[skew_place(i, j)];
      entry = entry + make<T>(fdet_nudge_at(&walker.state.rules, i, j));
    });
  }

  // Returns false at a pivot that shows a node, unless that is known.
  FDET_DEVICE bool exchange(Ledger<T> &ledger) const {
    const fdet_tableau_rules *const rules = &walker.state.rules;
    auto tableau = walker.tableau(block);
    tableau.pending = 0;
    int filled = 0;
    const auto is_open_row = [&](int h) {
      return Paired ? h < walker.state.modes && slots[h] == to_fill : slots[modes[h]] == to_fill;
    };
    const auto is_open_column = [&](int p) {
      return Paired ? is_open_row(p) : slots[modes[plan.rows + p]] == to_empty;
    };
    return eliminate(group, tableau, walker.state.delay, finds, is_open_row, is_open_column, [&](Pivot<T> &pivot) {
      const double size = largest_part(pivot.ratio), least = fdet_least_pivot(rules);
      if (!ledger.on_node && fdet_is_node(rules, 1, size)) return false;
      if (ledger.on_node && size < least) pivot.ratio = make<T>(least);
      ledger.determinant.take(pivot.ratio);
      if (group.thread() == 0) {
        slots[Paired ? pivot.h : modes[pivot.h]] = static_cast<int16_t>(Paired ? filled : pivot.p);
        slots[Paired ? pivot.p : modes[plan.rows + pivot.p]] = static_cast<int16_t>(Paired ? filled + 1 : ~pivot.h);
      }
      filled += 2;
      return true;
    });
  }

  FDET_DEVICE double largest_entry() const {
    const T *const table = walker.table + plan.table_at;
    uint32_t size = 0;
    if constexpr (Paired)
      each_packet(table, [&](int /*at*/, const Packet<T> &packet) {
        size = greater(size, greater(size_key(packet.item[0]), size_key(packet.item[Packet<T>::size - 1])));
      });
    else
      each_entry(group, plan.rows, plan.columns,
                 [&](int h, int p) { size = greater(size, size_key(table[h * plan.leading + p])); });
    finds.post(group, size, 0);
    group.barrier();
    return size_from<T>(Finds<T>::largest(group, finds.first));
  }

  const Group &group;
  const LatticeWalker<T, Paired> &walker;
  const int block;
  const fdet_block_plan &plan;
  Finds<T> &finds;
  int16_t *const slots;
  const int16_t *const modes;
};

} // namespace fdet::lattice
