// Checking the contents of a call's arrays, before anything is changed. They are cut into *items*, each for a
// sub-group: a configuration, a row of a matrix, a run of moves, or a walker's choices. One launch finds the first
// faulty item. A second looks at that one again, and so reports the same fault in every run.
#include "gpu/lattice/launches.h"
#include "gpu/primitives/common.hpp"

namespace fdet::lattice {
namespace {

using Inspection = fdet_lattice_inspection;

constexpr int moves_in_item = 32;

struct Items {
  int64_t configurations, orbital_rows, jastrow_rows, runs, choosers;

  FDET_INLINE Items of(const Inspection &given) {
    const int64_t modes = given.blocks.first_mode[given.blocks.count];
    return {given.occupied.count, given.has_orbitals ? modes : 0, given.jastrow.count ? modes : 0,
            pieces(given.moves.count, moves_in_item), given.choosers};
  }
};

// The first of `count` places that has a fault, in every lane. It does not stop early, so that reads overlap.
template <class Test> FDET_DEVICE fdet_fault first_fault(const Group &group, int64_t count, Test test) {
  int64_t first = count;
  FDET_UNROLL_4
  for (int64_t at = group.thread() % width; at < count; at += width)
    first = test(at).cause == FDET_NO_FAULT ? first : lesser(first, at);
  if (group.sub_count(first < count) == 0) return {};
  FDET_NO_UNROLL
  for (int step = width / 2; step > 0; step /= 2) first = lesser(first, group.shuffle_xor(first, step));
  return test(first);
}

FDET_DEVICE fdet_fault configuration_fault(const Group &group, const Inspection &given, int64_t w) {
  const fdet_blocks *const blocks = &given.blocks;
  const fdet_fault fault = first_fault(group, given.occupied.modes, [&](int64_t mode) {
    const double value = fdet_occupation_at(&given.occupied, w, mode);
    return fdet_fault_of(value == 0 || value == 1 ? FDET_NO_FAULT : FDET_BAD_OCCUPATION, w, mode, value, 0);
  });
  FDET_NO_UNROLL
  for (int b = 0; b < blocks->count && fault.cause == FDET_NO_FAULT; b++) {
    int particles = 0;
    FDET_NO_UNROLL
    for (int mode = blocks->first_mode[b] + group.thread() % width; mode < blocks->first_mode[b + 1]; mode += width)
      particles += fdet_occupation_at(&given.occupied, w, mode) != 0;
    particles = sum_over(group, particles, width);
    if (particles != fdet_block_particles(blocks, b))
      return fdet_fault_of(FDET_BAD_PARTICLES, w, b, particles, fdet_block_particles(blocks, b));
  }
  return fault;
}

FDET_DEVICE fdet_fault pairing_fault(const Group &group, const fdet_batch &pairing, int64_t row) {
  fdet_row_scan scan{};
  const fdet_fault fault =
      first_fault(group, pairing.columns, [&](int64_t j) { return fdet_scan_pairing(&pairing, row, j, &scan); });
  FDET_NO_UNROLL
  for (int step = width / 2; step > 0; step /= 2) {
    const double worst = group.shuffle_xor(scan.worst, step);
    const int64_t where = group.shuffle_xor(scan.where, step);
    const bool yields = worst > scan.worst || (worst == scan.worst && where < scan.where);
    scan = {greater(scan.largest, group.shuffle_xor(scan.largest, step)), greater(scan.worst, worst),
            yields ? where : scan.where};
  }
  return fault.cause == FDET_NO_FAULT ? fdet_skew_fault(&pairing, row, &scan) : fault;
}

FDET_DEVICE fdet_fault orbital_fault(const Group &group, const Inspection &given, int64_t mode) {
  int b = 0;
  while (mode >= given.blocks.first_mode[b + 1]) b++;
  const fdet_batch &view = given.orbitals[b];
  const int64_t row = mode - given.blocks.first_mode[b], parts = fdet_parts(view.type);
  return first_fault(group, view.columns * parts, [&](int64_t place) {
    const void *const matrix = fdet_matrix_at(&view, 0);
    const int64_t column = place >> (parts - 1);
    const int64_t at = (row * view.row_stride + column * view.column_stride) * parts + (place & (parts - 1));
    const bool finite = fdet_is_single(view.type) ? std::isfinite(static_cast<const float *>(matrix)[at])
                                                  : std::isfinite(static_cast<const double *>(matrix)[at]);
    fdet_fault fault = fdet_fault_of(finite ? FDET_NO_FAULT : FDET_BAD_ORBITAL, b, row, 0, 0);
    fault.at[2] = static_cast<int32_t>(column);
    return fault;
  });
}

FDET_DEVICE fdet_fault fault_of(const Group &group, const Inspection &given, int64_t item) {
  const Items items = Items::of(given);
  const int64_t modes = given.blocks.first_mode[given.blocks.count];
  if (item < items.configurations) return configuration_fault(group, given, item);
  item -= items.configurations;
  if (item < items.orbital_rows)
    return given.blocks.paired ? pairing_fault(group, given.orbitals[0], item) : orbital_fault(group, given, item);
  item -= items.orbital_rows;
  if (item < items.jastrow_rows)
    return first_fault(group, modes, [&](int64_t j) { return fdet_jastrow_fault(&given.jastrow, item, j); });
  item -= items.jastrow_rows;
  if (item < items.runs) {
    const int64_t first = item * moves_in_item;
    return first_fault(group, lesser<int64_t>(given.moves.count - first, moves_in_item),
                       [&](int64_t move) { return fdet_move_fault(&given.moves, first + move, modes); });
  }
  item -= items.runs;
  return first_fault(group, item < items.choosers ? given.choices.count : 0,
                     [&](int64_t step) { return fdet_choice_fault(&given.choices, item, step, given.moves.count); });
}

struct Pass {
  Inspection given;
  bool concludes;
};

// Both launches are of one kernel, to compile it once.
struct Inspect {
  static constexpr int threads = 128, registers = 64, items = threads / port::widest;

  static FDET_DEVICE void run(const Group &group, const Pass &pass) {
    const Inspection &given = pass.given;
    fdet_lattice_status &status = *given.status;
    const int sub = sub_group_of(group), finding = pass.concludes ? status.finding : 0;
    if (sub >= (pass.concludes ? 1 : items)) return;
    const int64_t item = pass.concludes ? INT32_MAX - finding : int64_t{group.index()} * items + sub;
    const fdet_fault fault = fault_of(group, given, item);
    if (group.thread() % width != 0) return;
    if (pass.concludes)
      conclude(given, fault);
    else if (fault.cause != FDET_NO_FAULT)
      port::atomic_max(&status.finding, static_cast<int32_t>(INT32_MAX - item));
  }

  static FDET_DEVICE void conclude(const Inspection &given, const fdet_fault &fault) {
    fdet_lattice_status &status = *given.status;
    status.finding = 0;
    status.skip = fault.cause != FDET_NO_FAULT;
    if (status.skip ? !given.awaited : given.loads) status.faulted = status.skip;
    if (status.skip && given.fault->cause == FDET_NO_FAULT) *given.fault = fault;
  }
};

} // namespace

extern "C" fdet_status fdet_launch_lattice_inspection(fdet_port *port, const fdet_lattice_inspection *inspection) {
  const Items items = Items::of(*inspection);
  const int64_t count = items.configurations + items.orbital_rows + items.jastrow_rows + items.runs + items.choosers;
  const int64_t groups = fdet_max(pieces(count, Inspect::items), 1);
  const fdet_status status = port::launch<Inspect>(port, groups, Inspect::threads, 0, Pass{*inspection, false});
  return status ? status : port::launch<Inspect>(port, 1, port::widest, 0, Pass{*inspection, true});
}

} // namespace fdet::lattice
