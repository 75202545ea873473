/* fermidet_tests: what every back end must do. The build lists the tables, one for each file here. */
#include "../harness/test.h"

#define TABLE(name) extern const test_case name[];
#include "tables.inc"
#undef TABLE

#define TABLE(name) name,
const test_case *const suite[] = {
#include "tables.inc"
    NULL};
const char *const usual_devices[] = {"cpu", "cuda:0", "hip:0", "sycl:0", NULL};
