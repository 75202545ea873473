/* fermidet_cuda_tests: what only a caller with CUDA's own run time can see. */
#include "support.h"

const test_case *const suite[] = {streams_cases, graphs_cases,  lattice_graphs_cases, pfaffian_graphs_cases,
                                  memory_cases,  threads_cases, bystanders_cases,     NULL};
const char *const usual_devices[] = {"cuda:0", NULL};
