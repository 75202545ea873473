/* The kernels of a sum of determinants for one instruction set. A state in single precision uses those in double. */
#include "cpu/expansion/state.h"
#include "cpu/runtime/tables.h"

#if defined(KERNELS_FLOAT64) || defined(KERNELS_COMPLEX128)
#include "cpu/expansion/tasks.h"

const cpu_sum_kernels CPU_TABLE(_expansion) = {.lanes = LANES,
                                               .load = load_orbitals,
                                               .orbitals = read_orbitals,
                                               .settle = settle,
                                               .query = query,
                                               .move = move,
                                               .evaluate = evaluate,
                                               .scratch = workshop_bytes};
#else
const cpu_sum_kernels CPU_TABLE(_expansion) = {0};
#endif
