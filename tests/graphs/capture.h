/* What the cases on graphs need of a device's run time. tests/cuda and tests/emulated each provide it. */
#ifndef TESTS_GRAPHS_CAPTURE_H
#define TESTS_GRAPHS_CAPTURE_H

#include "../harness/device.h"
#include "../harness/workload.h"

extern const test_case graphs_cases[], lattice_graphs_cases[], pfaffian_graphs_cases[];

/* A cold context on a new stream, which is returned. Streams and graphs last until their scope ends. */
void *use_new_stream(test *t);

/* On the context's stream. The harness's arrays cannot be made or read in between. */
void begin_capture(test *t);
void *end_capture(test *t);
void launch_graph(test *t, void *graph);

#endif
