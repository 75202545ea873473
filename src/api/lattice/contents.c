/* Loading a lattice, and reading it back. */
#include <stdio.h>

#include "api/lattice/lattice.h"

/* The views of a call that takes one for each block, and perhaps a Jastrow matrix. */
typedef struct view_set {
  int count;
  struct {
    char name[24];
    const fdet_batch *given;
    fdet_form form;
  } of[FDET_MAX_BLOCKS + 1];
  fdet_batch checked[FDET_MAX_BLOCKS + 1];
} view_set;

static const char *name_of_orbitals(const fdet_lattice *lattice) {
  return lattice->blocks.paired ? "pairing" : "orbitals";
}

/* These two return where the checked views will be, or NULL if none is given. */
static const fdet_batch *add_blocks(view_set *set, const fdet_lattice *lattice, const char *name,
                                    const fdet_batch *views, int64_t count) {
  if (!views) return NULL;
  const fdet_blocks *blocks = &lattice->blocks;
  for (int b = 0; b < blocks->count; b++) {
    (void)snprintf(set->of[b].name, sizeof set->of[b].name, blocks->paired ? "%s" : "%s[%d]", name, b);
    set->of[b].given = &views[b];
    set->of[b].form = (fdet_form){lattice->state.setup.type, count, fdet_block_modes(blocks, b),
                                  fdet_block_columns(blocks, b), false};
  }
  set->count = blocks->count;
  return set->checked;
}

static const fdet_batch *add_jastrow(fdet_call *call, view_set *set, int64_t modes, const fdet_batch *jastrow) {
  if (!jastrow) return NULL;
  if (fdet_is_complex(jastrow->type))
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`jastrow` has type %s, and must be real", fdet_type_name(jastrow->type));
  (void)snprintf(set->of[set->count].name, sizeof set->of[0].name, "jastrow");
  set->of[set->count].given = jastrow;
  set->of[set->count].form = (fdet_form){0, 1, modes, modes, false};
  return &set->checked[set->count++];
}

/* A call has no room for so many operands, so outputs are checked against each other two at a time. */
static void check_set(fdet_call *call, view_set *set, fdet_access access) {
  const int before = call->count;
  for (int i = 0; i < set->count; i++) {
    const fdet_operand *operand = fdet_check_view(call, set->of[i].name, access, set->of[i].given, &set->of[i].form);
    if (!operand) return;
    set->checked[i] = operand->view;
    const int with_one = call->count;
    for (int j = 0; access == FDET_WRITE && j < i; j++) {
      if (fdet_check_view(call, set->of[j].name, access, set->of[j].given, &set->of[j].form)) fdet_ready(call);
      call->count = with_one;
    }
    call->count = before;
  }
}

fdet_status fdet_lattice_load(fdet_lattice *lattice, const fdet_occupations *occupied, const fdet_batch *orbitals,
                              const fdet_batch *jastrow) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  fdet_state *state = &lattice->state;
  view_set set;
  set.count = 0;
  fdet_lattice_contents contents = {.orbitals = add_blocks(&set, lattice, name_of_orbitals(lattice), orbitals, 1)};
  contents.jastrow = add_jastrow(&call, &set, state->setup.n, jastrow);
  check_set(&call, &set, FDET_READ);
  fdet_occupations configurations = {.count = state->setup.walkers};
  if (occupied) {
    configurations = fdet_check_occupations(&call, "occupied", FDET_READ, occupied, FDET_ANY, state->setup.n);
    contents.occupied = &configurations;
  }
  if (configurations.count != state->setup.walkers) fdet_check_not_capturing(&call, "change the number of walkers");
  fdet_check_loaded_entries(&call, &lattice->blocks, &contents);
  (void)fdet_admit(&call, state);
  fdet_make_room(&call, state, configurations.count);
  if (fdet_ok(&call)) call.status = lattice->operations->load(lattice->own, &contents);
  if (fdet_ok(&call)) state->setup.walkers = configurations.count;
  return fdet_end_cancelling(&call, state);
}

static fdet_status read_walkers(fdet_call *call, fdet_lattice *lattice, const fdet_lattice_contents *contents) {
  if (fdet_admit(call, &lattice->state)) call->status = lattice->operations->read(lattice->own, contents);
  return fdet_end(call);
}

fdet_status fdet_lattice_occupied(fdet_lattice *lattice, const fdet_occupations *out) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  const fdet_state_setup *setup = &lattice->state.setup;
  const fdet_occupations checked = fdet_check_occupations(&call, "out", FDET_WRITE, out, setup->walkers, setup->n);
  return read_walkers(&call, lattice, &(fdet_lattice_contents){.occupied = &checked});
}

fdet_status fdet_lattice_parameters(fdet_lattice *lattice, const fdet_batch *orbitals, const fdet_batch *jastrow) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  view_set set;
  set.count = 0;
  fdet_lattice_contents contents = {.orbitals = add_blocks(&set, lattice, name_of_orbitals(lattice), orbitals, 1)};
  contents.jastrow = add_jastrow(&call, &set, lattice->state.setup.n, jastrow);
  check_set(&call, &set, FDET_WRITE);
  (void)fdet_admit(&call, &lattice->state);
  if (fdet_ok(&call)) call.status = lattice->operations->read(lattice->own, &contents);
  return fdet_end(&call);
}

fdet_status fdet_lattice_slogpsi(fdet_lattice *lattice, double *sign, double *logabspsi) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  const fdet_state_setup *setup = &lattice->state.setup;
  if (sign) fdet_check_array(&call, "sign", FDET_WRITE, sign, setup->walkers * fdet_parts(setup->type), sizeof *sign);
  if (logabspsi) fdet_check_array(&call, "logabspsi", FDET_WRITE, logabspsi, setup->walkers, sizeof *logabspsi);
  return read_walkers(&call, lattice, &(fdet_lattice_contents){.amplitudes = {sign, logabspsi, NULL}});
}

fdet_status fdet_lattice_log_derivatives(fdet_lattice *lattice, const fdet_batch *out) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice) || !fdet_check_given(&call, "out", out)) return fdet_end(&call);
  view_set set;
  const fdet_batch *derivatives = add_blocks(&set, lattice, "out", out, lattice->state.setup.walkers);
  check_set(&call, &set, FDET_WRITE);
  return read_walkers(&call, lattice, &(fdet_lattice_contents){.derivatives = derivatives});
}

fdet_status fdet_lattice_info(fdet_lattice *lattice, int32_t *info) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  fdet_check_array(&call, "info", FDET_WRITE, info, lattice->state.setup.walkers, sizeof *info);
  return read_walkers(&call, lattice, &(fdet_lattice_contents){.amplitudes.info = info});
}

fdet_status fdet_lattice_inversions(fdet_lattice *lattice, int32_t *inversions) {
  fdet_call call;
  if (!fdet_begin_lattice(&call, __func__, lattice)) return fdet_end(&call);
  fdet_check_array(&call, "inversions", FDET_WRITE, inversions, lattice->state.setup.walkers, sizeof *inversions);
  return read_walkers(&call, lattice, &(fdet_lattice_contents){.inversions = inversions});
}

fdet_status fdet_lattice_check(fdet_lattice *lattice) {
  fdet_call call;
  if (fdet_begin_lattice(&call, __func__, lattice) && lattice->operations->check)
    call.status = lattice->operations->check(call.context->device);
  return fdet_end(&call);
}
