/* The calls that only a state that borrows takes. */
#include <string.h>

#include "api/slater/slater.h"

enum { MOST_SETS = FDET_MAX_DERIVATIVES + 1 }; /* of one call: the last is read at the next row */

static int64_t most_matrices(const fdet_state_setup *setup) { return setup->capacity * setup->determinants; }

size_t fdet_slater_bytes(const fdet_state_setup *setup) {
  const int64_t pointers = setup->borrowed ? (1 + MOST_SETS) * most_matrices(setup) : 0;
  return sizeof(fdet_slater) + (size_t)pointers * sizeof(void *);
}

void fdet_prepare_loans(fdet_call *call, const fdet_state_setup *setup) {
  fdet_context *context = call->context;
  if (context->on_cpu)
    call->status = fdet_scratch_reserve(context, &context->addresses, (size_t)most_matrices(setup) * sizeof(uintptr_t));
}

static bool check_borrows(fdet_call *call, const fdet_slater *slater) {
  if (!slater->state.setup.borrowed)
    fdet_refuse(call, FDET_ERROR_STATE, "this call is for a state that was made with the option `borrowed`");
  return fdet_ok(call);
}

/* ---- Binding ---- */

static void check_count(fdet_call *call, const fdet_state_setup *setup, int64_t count) {
  if (count > most_matrices(setup))
    fdet_refuse(call, FDET_ERROR_LIMIT, "`inverses` has a count of %" PRId64 ", past the state's capacity of %" PRId64,
                count, most_matrices(setup));
  if (count % setup->determinants)
    fdet_refuse(call, FDET_ERROR_ARGUMENT,
                "`inverses` has a count of %" PRId64 ", which is no multiple of the %" PRId64 " determinants a walker",
                count, setup->determinants);
  if (count != setup->walkers * setup->determinants) fdet_check_not_capturing(call, "change the number of walkers");
}

fdet_status fdet_slater_bind(fdet_slater *slater, const fdet_batch *inverses, uint32_t flags) {
  fdet_call call;
  if (!fdet_begin_slater(&call, __func__, slater) || !check_borrows(&call, slater) ||
      !fdet_check_given(&call, "inverses", inverses))
    return fdet_end(&call);
  fdet_state_setup *setup = &slater->state.setup;
  fdet_check_flags(&call, flags, FDET_TRANSPOSE | FDET_FORCE);
  if (slater->loan.stale && !(flags & FDET_FORCE))
    fdet_refuse(&call, FDET_ERROR_STATE,
                "moves are pending, which the former inverses still lack: call fdet_slater_flush first");
  check_count(&call, setup, inverses->count);
  const fdet_form form = {setup->type, FDET_ANY, setup->n, setup->n, false};
  const fdet_operand *checked = fdet_check_view(&call, "inverses", FDET_WRITE, inverses, &form);
  fdet_admit(&call, &slater->state);
  if (!checked || !fdet_ok(&call)) return fdet_end(&call);

  fdet_loan loan = {.bound = true, .pageable = call.pageable && !checked->view.pointers, .operand = *checked};
  loan.operand.access = FDET_READ;
  fdet_batch *view = &loan.operand.view;
  if (view->pointers && call.context->on_cpu)
    view->pointers =
        memcpy((void *)slater->pointers, (const void *)view->pointers, (size_t)view->count * sizeof(void *));
  const fdet_batch duals = fdet_dual_of(view, flags);
  call.status = slater->operations->bind(slater->own, &duals);
  if (fdet_ok(&call)) {
    slater->loan = loan;
    slater->last_move = slater->last_query = (fdet_precedent){.lent = loan.operand.bytes};
    setup->walkers = view->count / setup->determinants;
  }
  return fdet_end_cancelling(&call, &slater->state);
}

/* ---- Drifted moves ---- */

/* The address `bytes` further on. NULL stays NULL, so that the check of the view finds it. */
static void *moved_on(void *address, int64_t bytes) {
  return address ? (void *)((uintptr_t)address + (uintptr_t)bytes) : NULL; // NOLINT(performance-no-int-to-ptr)
}

/* Takes in one set of derivatives at a row, as the call's set `number`, and returns the number of its vectors. */
static int64_t check_set(fdet_call *call, fdet_slater *slater, int64_t row, const fdet_derivatives *set, int32_t number,
                         fdet_access access, fdet_kept *kept) {
  static const char *const names[MOST_SETS] = {"derivatives[0]", "derivatives[1]", "derivatives[2]",
                                               "derivatives[0] at the next row"};
  const fdet_state_setup *setup = &slater->state.setup;
  const char *name = names[number];
  const int64_t scalar = fdet_scalar_bytes(setup->type), most = FDET_MAX_BYTES / scalar / setup->n;
  if (set->step > most || set->step < -most) {
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`%s` has a step of %" PRId64 ", with which its extent overflows", name,
                set->step);
    return 0;
  }
  const int64_t matrices = fdet_members(&slater->state), bytes = row * set->step * scalar;
  fdet_batch view = set->vectors;
  view.data = moved_on(view.data, bytes);
  const bool hidden = view.pointers && !call->context->on_cpu;
  if (view.pointers && !hidden && view.count == matrices) {
    void **own = slater->pointers + (1 + number) * most_matrices(setup);
    for (int64_t w = 0; w < matrices; w++) own[w] = moved_on(view.pointers[w], bytes);
    view.pointers = own;
  }
  const fdet_batch *checked = fdet_check_vectors(call, name, access, &view, setup->type, matrices, FDET_ANY, setup->n);
  if (!checked) return 0;
  kept->of[kept->count].view = *checked;
  kept->of[kept->count++].offset = hidden && checked->pointers ? row * set->step : 0;
  return checked->rows;
}

/* Returns the number of vectors in all sets. */
static int64_t check_kept(fdet_call *call, fdet_slater *slater, int64_t row, const fdet_derivatives *derivatives,
                          int32_t count, fdet_access access, fdet_kept *kept) {
  const int64_t n = slater->state.setup.n;
  if (row < 0 || row >= n)
    fdet_refuse(call, FDET_ERROR_ARGUMENT, "`row` is %" PRId64 ", out of range for n = %" PRId64, row, n);
  fdet_check_size(call, "count", count, FDET_MAX_DERIVATIVES);
  kept->count = 0;
  if (count && !fdet_check_given(call, "derivatives", derivatives)) return 0;
  int64_t vectors = 0;
  for (int32_t set = 0; set < count && fdet_ok(call); set++)
    vectors += check_set(call, slater, row, &derivatives[set], set, access, kept);
  return vectors;
}

/* Either output of a move's opening may be NULL. */
static void check_opening(fdet_call *call, const fdet_slater *slater, int64_t vectors, fdet_query *query) {
  const fdet_state_setup *setup = &slater->state.setup;
  const int64_t matrices = fdet_members(&slater->state);
  if (query->out)
    query->out = fdet_check_vectors(call, "ratios", FDET_WRITE, query->out, setup->type, matrices, 1, vectors);
  if (query->line)
    query->line = fdet_check_vectors(call, "inverse_row", FDET_WRITE, query->line, setup->type, matrices, 1, setup->n);
}

fdet_status fdet_slater_begin_move(fdet_slater *slater, int64_t row, const fdet_derivatives *derivatives, int32_t count,
                                   const fdet_batch *ratios, const fdet_batch *inverse_row) {
  fdet_call call;
  if (!fdet_begin_loaded(&call, __func__, slater) || !check_borrows(&call, slater)) return fdet_end(&call);
  fdet_kept kept;
  const fdet_index index = fdet_row(row);
  fdet_query query = {.row = &index, .out = ratios, .kept = &kept, .line = inverse_row};
  check_opening(&call, slater, check_kept(&call, slater, row, derivatives, count, FDET_READ, &kept), &query);
  if (fdet_admit(&call, &slater->state)) call.status = slater->operations->query(slater->own, &query);
  return fdet_end(&call);
}

/* Takes in the first set at the next row too. Where its view is the same there, that has been checked. */
static void look_ahead(fdet_call *call, fdet_slater *slater, int64_t row, const fdet_derivatives *set,
                       const fdet_kept *kept, fdet_kept *ahead) {
  if (set->step == 0 || (kept->of[0].view.pointers && !call->context->on_cpu)) {
    *ahead = (fdet_kept){1, {{kept->of[0].view, row * set->step}}};
    return;
  }
  check_set(call, slater, row, set, MOST_SETS - 1, FDET_READ, ahead);
}

/* `next` is NULL, or has the caller's outputs for the next row. */
static fdet_status end_move(const char *function, fdet_slater *slater, int64_t row, const fdet_batch *values,
                            const fdet_commit *commit, const fdet_derivatives *derivatives, int32_t count,
                            const fdet_query *next) {
  fdet_call call;
  if (!fdet_begin_loaded(&call, function, slater) || !check_borrows(&call, slater)) return fdet_end(&call);
  const fdet_state_setup *setup = &slater->state.setup;
  const int64_t matrices = fdet_members(&slater->state);
  fdet_kept kept = {0}, ahead = {0};
  const int64_t vectors = check_kept(&call, slater, row, derivatives, count, FDET_WRITE, &kept);
  if (next && row == setup->n - 1)
    fdet_refuse(&call, FDET_ERROR_ARGUMENT, "`row` is the last, and has no next: call fdet_slater_end_move");
  if (!fdet_ok(&call)) return fdet_end(&call);
  const fdet_index index = fdet_row(row), next_index = fdet_row(row + 1);
  fdet_move move = {.row = &index, .after = commit, .kept = &kept};
  move.values = fdet_check_vectors(&call, "values", FDET_READ, values, setup->type, matrices, 1 + vectors, setup->n);
  fdet_check_mask(&call, "mask", FDET_READ, commit->mask, setup->walkers);
  fdet_check_mask(&call, "committed", FDET_WRITE, commit->committed, matrices);
  fdet_query then = {.row = &next_index, .kept = &ahead};
  if (next) {
    then.out = next->out;
    then.line = next->line;
    if (count) look_ahead(&call, slater, row + 1, derivatives, &kept, &ahead);
    check_opening(&call, slater, ahead.of[0].view.rows, &then);
    move.then = &then;
  }
  if (fdet_admit(&call, &slater->state)) {
    call.status = slater->operations->move(slater->own, &move);
    slater->loan.stale = true;
  }
  return fdet_end_cancelling(&call, &slater->state);
}

fdet_status fdet_slater_end_move(fdet_slater *slater, int64_t row, const fdet_batch *values, const fdet_mask *mask,
                                 const fdet_mask *committed, const fdet_derivatives *derivatives, int32_t count) {
  return end_move(__func__, slater, row, values, &(fdet_commit){mask, committed, false}, derivatives, count, NULL);
}

fdet_status fdet_slater_next_move(fdet_slater *slater, int64_t row, const fdet_batch *values, const fdet_mask *mask,
                                  const fdet_mask *committed, const fdet_derivatives *derivatives, int32_t count,
                                  const fdet_batch *ratios, const fdet_batch *inverse_row) {
  return end_move(__func__, slater, row, values, &(fdet_commit){mask, committed, false}, derivatives, count,
                  &(fdet_query){.out = ratios, .line = inverse_row});
}
