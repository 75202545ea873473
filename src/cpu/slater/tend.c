/* What the guard does about one matrix when a duty falls due: it audits, and if need be inverts afresh. */
#include "cpu/slater/tend.h"

/* Two sets of weights take turns at the head of the scratch memory. */
static int64_t bytes_of_weights(const cpu_state *state) {
  return fdet_round_up(2 * state->n * (int64_t)sizeof(double), CACHE_LINE);
}

int64_t fdet_cpu_guard_scratch(const cpu_state *state) {
  const int32_t threads = state->n >= ORDER_TO_DIVIDE ? state->population.runner->threads : 1;
  return fdet_max(bytes_of_weights(state) + state->in_double->invert_scratch(state->n, threads),
                  state->in_double->audit_scratch(state->n));
}

static bool passes_audit(const cpu_state *state, cpu_record *record, fdet_duty duty, const cpu_worker *worker) {
  const cpu_matrix matrix = cpu_square_at(state, record, state->matrix);
  const cpu_matrix dual = cpu_square_at(state, record, state->dual);
  const fdet_audit audit = state->in_double->audit(&matrix, &dual, worker);
  if (!fdet_guard_passes(&record->guard, &state->rules, duty, &audit, cpu_determinant_log(&record->determinant)))
    return false;
  record->determinant.info = record->guard.noted;
  return true;
}

/* Inverts the matrix into the dual or, from attempt 0 on, a matrix near it. */
static cpu_determinant invert(const cpu_state *state, cpu_record *record, const double *weights, int attempt,
                              const cpu_worker *worker) {
  const cpu_matrix matrix = cpu_square_at(state, record, state->matrix);
  const cpu_matrix dual = cpu_square_at(state, record, state->dual), inverse = cpu_transposed(dual);
  state->kernels->stage_renewal(&dual, &matrix, weights, &state->rules, attempt);
  cpu_determinant determinant = state->in_double->invert(&dual, &inverse, worker);
  determinant.logabsdet += state->kernels->finish_renewal(&dual, &matrix, weights);
  if (determinant.info == 0 && !state->kernels->is_finite(&dual)) determinant.info = FDET_INFO_NOT_FINITE;
  return determinant;
}

/* As balance.h tells. */
static cpu_determinant invert_balanced(const cpu_state *state, cpu_record *record, const cpu_worker *worker) {
  const cpu_matrix matrix = cpu_square_at(state, record, state->matrix);
  const cpu_matrix dual = cpu_square_at(state, record, state->dual);
  const cpu_worker rest = {(char *)worker->scratch + bytes_of_weights(state), worker->threads};
  const double *weights = NULL;
  int zero_pivots = 0;
  for (int pass = 1;; pass++) {
    const cpu_determinant found = invert(state, record, weights, -1, &rest);
    zero_pivots += found.info > 0;
    if (found.info < 0 || pass == FDET_MOST_PASSES || zero_pivots > FDET_MOST_ZERO_PIVOTS) return found;
    if (found.info > 0 && invert(state, record, weights, 0, &rest).info != 0) return found;
    double *next = (double *)worker->scratch + pass % 2 * state->n;
    const fdet_survey survey = state->kernels->survey(&dual, &matrix, weights, next);
    if (!fdet_wants_another_pass(&survey, state->rules.tolerance)) return found;
    weights = next;
  }
}

static void renew(const cpu_state *state, int64_t w, const cpu_worker *worker) {
  cpu_record *record = cpu_record_at(state, w);
  const cpu_matrix matrix = cpu_square_at(state, record, state->matrix);
  const int32_t former = record->determinant.info;
  cpu_determinant found = cpu_broken_determinant(FDET_INFO_NOT_FINITE);
  cpu_forget_window(record);
  if (state->kernels->is_finite(&matrix)) {
    record->determinant = found = invert_balanced(state, record, worker);
    if (found.info == 0 && passes_audit(state, record, FDET_INVERSION, worker)) return;
    record->determinant = cpu_broken_determinant(fdet_singular_info(former, found.info));
    for (int attempt = 0; attempt < FDET_NUDGES; attempt++) {
      if (invert(state, record, NULL, attempt, worker).info == 0) return;
    }
  }
  found.info = FDET_INFO_NOT_FINITE;
  state->kernels->break_matrix(state, w, &found);
}

void fdet_cpu_tend(const cpu_state *state, int64_t w, fdet_duty duty, const cpu_worker *worker) {
  cpu_record *record = cpu_record_at(state, w);
  const int32_t info = record->determinant.info;
  if (fdet_guard_leaves(info, duty)) return;
  if (duty != FDET_INVERSION && fdet_is_regular(info) && passes_audit(state, record, duty, worker)) return;
  fdet_guard_condemn(&record->guard, duty);
  renew(state, w, worker);
}
