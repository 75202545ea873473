/* The kernels of lattices, for one scalar type and one instruction set. */
#include "cpu/lattice/derivatives.h"
#include "cpu/lattice/pairing.h"
#include "cpu/lattice/reference.h"
#include "cpu/lattice/walk.h"
#include "cpu/runtime/tables.h"

const cpu_lattice_kernels CPU_TABLE(_lattice) = {
    .span = SPAN,
#if REAL_BYTES == 8
    .draft = make_draft,
#endif
    .adopt = adopt_draft,
    .adopt_pairing = adopt_pairing,
    .copy = copy_matrix,
    .build = build_walker,
    .walk = walk_walker,
    .ratios = list_ratios,
    .propose = propose_move,
    .accept = accept_proposal,
    .derivatives = walker_derivatives,
    .derivative_scratch = derivative_scratch,
};
