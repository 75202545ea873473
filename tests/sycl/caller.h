/* What a caller does with SYCL, for cases written in C. A queue is a sycl::queue on the default device. */
#ifndef TESTS_SYCL_CALLER_H
#define TESTS_SYCL_CALLER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum queue_kind { IN_ORDER, OUT_OF_ORDER, IN_OWN_CONTEXT } queue_kind;

void *caller_queue(queue_kind kind);
void caller_destroy(void *queue);

/* Queues a pause of a few milliseconds. */
void caller_hold_up(void *queue);
void caller_copy(void *queue, void *to, const void *from, size_t bytes);
void caller_wait(void *queue);

void *caller_allocate_shared(void *queue, size_t bytes);
void caller_free(void *queue, void *memory);

/* Calls `work` while the queue records a graph. */
void caller_record(void *queue, void (*work)(void *argument), void *argument);

#ifdef __cplusplus
}
#endif

#endif
