/* Every call on Pfaffians that a graph can hold, with all its arrays made beforehand. */
#ifndef TESTS_PAIR_CALLS_H
#define TESTS_PAIR_CALLS_H

#include "pairs.h"

typedef struct pair_calls pair_calls;

enum { PAIR_CALLS = 18 };

const int64_t *pair_call_orders(const test *t); /* for for_orders */

/* With a state and outputs of its own, and the inputs of `like` unless that is NULL. */
pair_calls *new_pair_calls(test *t, int64_t n, const pair_calls *like);

/* Calls [first, end). All of them together may be repeated, and end with moves pending and no proposal live. */
void run_pair_calls(const pair_calls *c, int first, int end);

void check_same_outputs(const pair_calls *c, const pair_calls *other); /* to the bit, and all finite */

#endif
