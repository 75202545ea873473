/* Checks of what a lattice's arrays hold, where the host can read them. Large arrays in their usual layout get a quick
 * pass first, and the rules of lattice_rules.h only find what it has seen. */
#include "api/lattice/lattice.h"

static const fdet_fault no_fault = {FDET_NO_FAULT, {0}, {0}};

static bool is_readable(const fdet_call *call) { return fdet_ok(call) && call->context->on_cpu; }

static void report(fdet_call *call, fdet_fault fault) {
  if (fault.cause && fdet_ok(call)) call->status = fdet_report_fault(fdet_fail, "", &fault);
}

static bool bytes_hold(const uint8_t *bytes, int32_t count, int32_t particles) {
  uint8_t any = 0;
  uint16_t sum = 0;
  for (int32_t m = 0; m < count; m++) {
    any |= bytes[m];
    sum += bytes[m];
  }
  return any <= 1 && sum == particles;
}

static fdet_fault block_fault(const fdet_blocks *blocks, int b, const fdet_occupations *occupied, int64_t w) {
  const int32_t first = blocks->first_mode[b], modes = fdet_block_modes(blocks, b);
  const int32_t wanted = fdet_block_particles(blocks, b);
  if (modes && occupied->bits == 8 && occupied->mode_stride == 1 &&
      bytes_hold((const uint8_t *)occupied->data + w * occupied->stride + first, modes, wanted))
    return no_fault;
  int32_t found = 0;
  for (int32_t m = first; m < first + modes; m++) {
    const double value = fdet_occupation_at(occupied, w, m);
    if (value * (value - 1) != 0) return fdet_fault_of(FDET_BAD_OCCUPATION, w, m, value, 0);
    found += (int32_t)value;
  }
  return found == wanted ? no_fault : fdet_fault_of(FDET_BAD_PARTICLES, w, b, found, wanted);
}

fdet_fault fdet_occupations_fault(const fdet_blocks *blocks, const fdet_occupations *occupied) {
  for (int64_t w = 0; w < occupied->count; w++)
    for (int b = 0; b < blocks->count; b++) {
      const fdet_fault fault = block_fault(blocks, b, occupied, w);
      if (fault.cause) return fault;
    }
  return no_fault;
}

static fdet_fault orbitals_fault(const fdet_batch *orbitals, int b) {
  for (int32_t i = 0; i < orbitals->rows; i++)
    for (int32_t j = 0; j < orbitals->columns; j++)
      for (int64_t part = 0; part < fdet_parts(orbitals->type); part++)
        if (!isfinite(fdet_part_at(orbitals, i, j, part))) return (fdet_fault){FDET_BAD_ORBITAL, {b, i, j}, {0}};
  return no_fault;
}

static fdet_fault pairing_fault(const fdet_batch *pairing) {
  for (int64_t i = 0; i < pairing->rows; i++) {
    fdet_row_scan scan = {0};
    fdet_fault fault = {0};
    for (int64_t j = 0; j < pairing->columns && !fault.cause; j++) fault = fdet_scan_pairing(pairing, i, j, &scan);
    if (!fault.cause) fault = fdet_skew_fault(pairing, i, &scan);
    if (fault.cause) return fault;
  }
  return no_fault;
}

static fdet_fault jastrow_fault(const fdet_batch *jastrow) {
  for (int64_t i = 0; i < jastrow->rows; i++)
    for (int64_t j = i; j < jastrow->rows; j++) {
      const fdet_fault fault = fdet_jastrow_fault(jastrow, i, j);
      if (fault.cause) return fault;
    }
  return no_fault;
}

void fdet_check_loaded_entries(fdet_call *call, const fdet_blocks *blocks, const fdet_lattice_contents *contents) {
  if (!is_readable(call)) return;
  if (contents->occupied) report(call, fdet_occupations_fault(blocks, contents->occupied));
  for (int b = 0; contents->orbitals && b < blocks->count; b++)
    report(call, blocks->paired ? pairing_fault(contents->orbitals) : orbitals_fault(&contents->orbitals[b], b));
  if (contents->jastrow) report(call, jastrow_fault(contents->jastrow));
}

static bool are_plain_hops(const fdet_moves *moves, int64_t modes) {
  if (moves->pairs != 1 || moves->bits != 32 || moves->stride != 2 || moves->end_stride != 1) return false;
  const uint32_t *ends = moves->data, base = (uint32_t)moves->base, limit = (uint32_t)modes;
  uint32_t any = 0;
  for (int64_t i = 0; i < moves->count; i++) {
    const uint32_t first = ends[2 * i] - base, second = ends[2 * i + 1] - base;
    any |= (uint32_t)(first >= limit) | (second >= limit) | (first == second);
  }
  return !any;
}

void fdet_check_move_entries(fdet_call *call, const fdet_moves *moves, int64_t modes) {
  if (!is_readable(call) || are_plain_hops(moves, modes)) return;
  for (int64_t i = 0; i < moves->count && fdet_ok(call); i++) report(call, fdet_move_fault(moves, i, modes));
}

static bool choices_fit(const fdet_index *choices, int64_t w, int64_t moves) {
  const uint32_t base = (uint32_t)choices->base, limit = (uint32_t)moves;
  uint64_t excess = 0;
  if (choices->bits == 32) {
    const uint32_t *own = (const uint32_t *)choices->data + w * choices->stride;
    uint32_t any = 0;
    for (int64_t step = 0; step < choices->count; step++) any |= own[step] - base >= limit;
    return !any;
  }
  const uint64_t *own = (const uint64_t *)choices->data + w * choices->stride;
  for (int64_t step = 0; step < choices->count; step++) excess |= own[step] - base >= limit;
  return !excess;
}

void fdet_check_choice_entries(fdet_call *call, const fdet_index *choices, int64_t walkers, int64_t moves) {
  for (int64_t w = 0; choices->data && choices->count && w < walkers && is_readable(call); w++) {
    if (choices_fit(choices, w, moves)) continue;
    for (int64_t step = 0; step < choices->count; step++) report(call, fdet_choice_fault(choices, w, step, moves));
  }
}
