#include "test.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FAILURES = 4 }; /* a case that has failed this often has said enough */

void run_guarded(test *t, void (*body)(test *t)) {
  if (!setjmp(t->exit)) body(t);
  /* A clean-up that fails comes back here, and the rest still run. */
  scope_end(t, NULL);
}

void skip(test *t, const char *why) {
  t->skipped = why;
  longjmp(t->exit, 1);
}

void skip_if_light(test *t) {
  if (t->light) skip(t, "too large for a light run");
}

void describe(test *t, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(t->where, sizeof t->where, format, arguments);
  va_end(arguments);
}

bool fail_at(test *t, const char *file, int line, const char *format, ...) {
  char message[800];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  const char *folder = strrchr(file, '/');
  printf("FAIL %s (%s) %s:%d: %s\n", t->name, t->where, folder ? folder + 1 : file, line, message);
  if (++t->failures >= MOST_FAILURES) longjmp(t->exit, 1);
  return false;
}

void require_ok(test *t, const char *file, int line, const char *call, fdet_status status) {
  if (status == FDET_OK) return;
  fail_at(t, file, line, "%.*s gave status %d: %s", (int)strcspn(call, "("), call, status, fdet_last_error());
  longjmp(t->exit, 1);
}

void check_refused(test *t, const char *file, int line, fdet_status want, const char *cause, fdet_status got) {
  if (got == want && *fdet_last_error() && strstr(fdet_last_error(), cause)) return;
  fail_at(t, file, line, "wanted status %d naming \"%s\", got %d: %s", want, cause, got, got ? fdet_last_error() : "");
}

static void *allocate_or_exit(size_t bytes) {
  void *memory = calloc(1, bytes ? bytes : 1);
  if (memory) return memory;
  perror("fermidet_tests");
  exit(EXIT_FAILURE);
}

scope scope_begin(const test *t) { return t->cleanups; }

void scope_end(test *t, scope begun) {
  while (t->cleanups != begun) {
    cleanup newest = *t->cleanups;
    free(t->cleanups);
    t->cleanups = newest.older;
    newest.run(t, newest.object);
  }
}

void defer(test *t, void (*run)(test *t, void *object), void *object) {
  cleanup *newest = allocate_or_exit(sizeof *newest);
  *newest = (cleanup){t->cleanups, run, object};
  t->cleanups = newest;
}

static void free_scratch(test *t, void *memory) {
  (void)t;
  free(memory);
}

void *scratch(test *t, int64_t count, size_t size) {
  void *memory = allocate_or_exit((size_t)count * size);
  defer(t, free_scratch, memory);
  return memory;
}

/* SplitMix64. */
uint64_t random_bits(test *t) {
  t->random += 0x9e3779b97f4a7c15U;
  uint64_t bits = (t->random ^ (t->random >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

int64_t random_below(test *t, int64_t limit) { return limit > 0 ? (int64_t)(random_bits(t) % (uint64_t)limit) : 0; }

bool one_in(test *t, int64_t chances) { return random_below(t, chances) == 0; }

double random_between(test *t, double low, double high) {
  return low + (high - low) * ((double)(random_bits(t) >> 11) + 0.5) * 0x1p-53;
}

double random_normal(test *t) {
  double radius = sqrt(-2 * log(random_between(t, 0, 1)));
  return radius * cos(random_between(t, 0, 2 * M_PI));
}

int64_t *random_permutation(test *t, int64_t n) {
  int64_t *order = scratch(t, n, sizeof *order);
  for (int64_t i = 0; i < n; i++) {
    int64_t j = random_below(t, i + 1);
    order[i] = order[j];
    order[j] = i;
  }
  return order;
}
