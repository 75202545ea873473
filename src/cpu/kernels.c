/* The kernels for one scalar type and one instruction set, which the build chooses by defining KERNELS_<type>,
 * KERNELS_<set>, VECTOR_BYTES and VECTOR_REGISTERS. All is static but the table, whose name is KERNEL_TABLE. */
#include "cpu/blas/add.h"
#include "cpu/guard/audit.h"
#include "cpu/guard/renewal.h"
#include "cpu/lanes/factor_group.h"
#include "cpu/lu/solve.h"
#include "cpu/slater/sweep.h"
#include "cpu/slater/throng.h"

static bool is_finite_matrix(const cpu_matrix *padded) {
  return rows_within(padded->data, padded->row_stride, padded->rows, whole_vectors(padded->columns), REAL_MAX);
}

const cpu_kernels KERNEL_TABLE = {
    .span = SPAN,
    .lanes = LANES,
    .copy = copy_matrix,
    .add = add,
    .invert = invert,
    .invert_lanes = invert_lanes,
    .invert_one = invert_one,
    .lu_factor = lu_factor,
    .factor_lanes = factor_lanes,
    .factor_lanes_scratch = factor_lanes_scratch,
    .lu_solve = lu_solve,
    .elimination_scratch = elimination_scratch,
    .invert_scratch = invert_scratch,
    .one_scratch = one_scratch,
    .lanes_scratch = lanes_scratch,
    .solve_scratch = solve_scratch,
    .move = move,
    .propose_block = propose_block,
    .sweep = sweep,
    .flush = flush,
    .query = query,
    .row_ratios = row_ratios,
    .ratio_table = ratio_table,
    .inverse_rows = inverse_rows,
    .drift = drift,
    .drift_of = drift_of,
    .is_finite = is_finite_matrix,
    .audit = audit_matrix,
    .audit_scratch = audit_scratch,
    .stage_renewal = stage_renewal,
    .finish_renewal = finish_renewal,
    .survey = survey_dual,
    .break_matrix = break_matrix,
    .flush_scratch = flush_scratch,
    .state_scratch = state_scratch,
    .table_scratch = table_scratch,
    .pack_table = pack_table,
};
