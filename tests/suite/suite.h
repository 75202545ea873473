/* Each file here ends in a table of its cases, which is named after it and ended by an empty entry. */
#ifndef TESTS_SUITE_H
#define TESTS_SUITE_H

#include "../harness/twin.h"

#endif
