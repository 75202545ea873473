/* The kernels of Pfaffians, for one scalar type and one instruction set. */
#include "cpu/pfaffian/lanes.h"
#include "cpu/pfaffian/ratios.h"
#include "cpu/pfaffian/sweep.h"

const cpu_pfaffian_kernels CPU_TABLE(_pfaffian) = {
    .lanes = LANES,
    .eliminate_one = eliminate_one,
    .eliminate_lanes = eliminate_lanes,
    .one_scratch = one_scratch,
    .lanes_scratch = lanes_scratch,
    .measure = measure,
    .state_scratch = state_scratch,
    .table_scratch = table_scratch,
    .begin = begin_pairs,
    .load = load_pairs,
    .restart = restart_pairs,
    .arrive = arrive_pairs,
    .flush = flush_pairs,
    .move = move_pairs,
    .propose_block = propose_block,
    .sweep = sweep_pairs,
    .query = query_pairs,
    .tabulate = tabulate_pairs,
    .drift = drift_pairs,
    .refresh = refresh_pairs,
};
