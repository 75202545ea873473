/* The kernels of Pfaffians, for one scalar type and one instruction set. */
#include "cpu/pfaffian/lanes.h"

const cpu_pfaffian_kernels CPU_TABLE(_pfaffian) = {
    .lanes = LANES,
    .eliminate_one = eliminate_one,
    .eliminate_lanes = eliminate_lanes,
    .one_scratch = one_scratch,
    .lanes_scratch = lanes_scratch,
};
