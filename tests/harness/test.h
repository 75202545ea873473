/* What a case runs in: its parameters, checks, clean-up and random numbers. */
#ifndef TESTS_TEST_H
#define TESTS_TEST_H

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>

#include "fermidet.h"

#define LENGTH(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))
#define PRINTS(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef struct test test;

typedef struct cleanup {
  struct cleanup *older;
  void (*run)(test *t, void *object);
  void *object;
} cleanup;

struct test {
  struct device *device;
  struct pool *pool; /* the one behind `context` */
  fdet_context *context;
  fdet_type type;
  fdet_provider provider;
  bool light;
  bool in_turn;     /* the threads of a case run one after another */
  const char *data; /* the folder of converted data files, or NULL */
  uint64_t random;
  char name[160], where[240];
  int failures;
  const char *skipped; /* why, or NULL */
  cleanup *cleanups;
  jmp_buf exit;
};

/* A case runs once for each type and provider that it names. On "cpu" there is one provider. */
enum {
  FLOAT32 = 1 << FDET_FLOAT32,
  FLOAT64 = 1 << FDET_FLOAT64,
  COMPLEX64 = 1 << FDET_COMPLEX64,
  COMPLEX128 = 1 << FDET_COMPLEX128,
  ALL_TYPES = FLOAT32 | FLOAT64 | COMPLEX64 | COMPLEX128
};
enum {
  AUTO = 1 << FDET_PROVIDER_AUTO,
  OWN = 1 << FDET_PROVIDER_OWN,
  VENDOR = 1 << FDET_PROVIDER_VENDOR,
  ALL_PROVIDERS = AUTO | OWN | VENDOR,
  GPU_ONLY = VENDOR << 1,
  CPU_ONLY = VENDOR << 2
};
typedef struct test_case {
  const char *name;
  void (*run)(test *t);
  int types, providers;
} test_case;

/* Each program defines its tables of cases, and the devices that it tries when none is named. NULL ends both. */
extern const test_case *const suite[];
extern const char *const usual_devices[];

/* Runs `body`, then its clean-up, however it ends. */
void run_guarded(test *t, void (*body)(test *t));
_Noreturn void skip(test *t, const char *why);
void skip_if_light(test *t);

/* Names the sizes and layouts in hand, for any failure that follows. */
void describe(test *t, const char *format, ...) PRINTS(2);

/* Reports a failure. The case goes on, unless it has failed several times. */
bool fail_at(test *t, const char *file, int line, const char *format, ...) PRINTS(4);
#define CHECK(t, condition, ...) ((void)((condition) || fail_at(t, __FILE__, __LINE__, __VA_ARGS__)))
#define EXPECT(t, condition) CHECK(t, condition, "%s", #condition)

/* Ends the case unless the call succeeds. */
void require_ok(test *t, const char *file, int line, const char *call, fdet_status status);
#define OK(t, call) require_ok(t, __FILE__, __LINE__, #call, call)

/* The call must fail with `status`, and its message must hold `cause`. */
void check_refused(test *t, const char *file, int line, fdet_status want, const char *cause, fdet_status got);
#define REFUSED(t, status, cause, call) check_refused(t, __FILE__, __LINE__, status, cause, call)

/* Whatever the harness hands out lives until its scope, or the case, ends. */
typedef const cleanup *scope;
scope scope_begin(const test *t);
void scope_end(test *t, scope begun);
void defer(test *t, void (*run)(test *t, void *object), void *object);
void *scratch(test *t, int64_t count, size_t size); /* zeroed host memory */

uint64_t random_bits(test *t);
int64_t random_below(test *t, int64_t limit);
bool one_in(test *t, int64_t chances);
double random_between(test *t, double low, double high);
double random_normal(test *t);
int64_t *random_permutation(test *t, int64_t n);

static inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t greater(int64_t a, int64_t b) { return a > b ? a : b; }

#endif
