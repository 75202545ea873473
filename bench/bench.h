/* The benchmark. A *race* times several *entrants*, ours and the peers', on one problem, and makes a row of a *table*.
 * A *suite* is one or more tables. A function that returns false has said why, and the run goes on without it. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "peers.h"

#include <stdio.h>
#include <sys/types.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { MOST_LISTED = 32, MOST_DELAYS = 12, MOST_ENTRANTS = 96, MOST_PEERS = 4, MOST_FRAMEWORKS = 8, LABEL_BYTES = 32 };

/* LAPACK's threshold for a residual that is scaled by n, the norms and the machine epsilon. */
#define RESIDUAL_LIMIT 30.0

typedef struct shape {
  int n, batch;
} shape;

typedef struct options {
  const char *device, *json, *openblas, *mkl, *python;
  const char *only;                        /* our sweeps to time, with commas between; NULL: the suite's own */
  const struct suite *suites[MOST_LISTED]; /* NULL stands for all */
  shape shapes[MOST_LISTED];
  int delays[MOST_DELAYS];
  int suite_count, shape_count, delay_count;
  fdet_type type;         /* 0: the suite's own */
  fdet_provider provider; /* of the context with our defaults */
  int threads;            /* 0: the suite's own */
  double effort;          /* scales the time given to each entrant */
  bool no_peers;
} options;

/* ---- machine.c: the device under test ---- */

/* One way in which an array library of Python's does an operation. */
typedef struct framework {
  char name[LABEL_BYTES], variant[LABEL_BYTES], version[LABEL_BYTES];
} framework;

/* The process of frameworks.py, started at its first use. */
typedef struct interpreter {
  bool started;
  pid_t process;
  FILE *replies; /* NULL if there is no process */
  framework frameworks[MOST_FRAMEWORKS];
  int count;
} interpreter;

typedef struct machine {
  options options;
  fdet_context *context;
  bool on_cpu;
  const gpu_runtime *gpu; /* NULL on every back end but CUDA */
  peer peers[MOST_PEERS];
  int peer_count;
  interpreter python;
  double copy_rate, gemm_rates[FDET_COMPLEX128 + 1]; /* bytes and operations a second; 0 until measured */
  FILE *json;
  int json_rows;
} machine;

/* Allocations that are freed together. After one has failed, `failed` is set and the rest give NULL. */
typedef struct arena {
  machine *host;
  struct {
    void *pointer;
    fdet_memory memory;
  } blocks[MOST_LISTED];
  int count;
  bool failed;
} arena;

int failure_count(void);
bool succeeded(fdet_status status);
bool machine_open(machine *host);
bool runs_jobs_in_place(const machine *host);
/* Another context on the device and stream of the machine's own. NULL on failure. */
fdet_context *sibling_context(const machine *host, fdet_provider provider, int threads);
void *arena_take(arena *memory, size_t bytes);
void *arena_take_from(arena *memory, fdet_memory kind, size_t bytes);
void arena_free(arena *memory);
bool copy_bytes(const machine *host, void *to, const void *from, size_t bytes);
bool copy_and_wait(const machine *host, void *to, const void *from, size_t bytes);
bool run_job(const machine *host, job task);
size_t batch_bytes(const fdet_batch *a);
fdet_batch transposed(fdet_batch a);
double wall_seconds(void);

/* ---- check.c: residuals of every matrix of a batch, on a random vector ----
 * Each returns the worst one on LAPACK's scale, or NaN if it could not be computed. */

typedef struct checker {
  const machine *host;
  entry *probe, *middle, *left, *right;
  double *errors, *host_errors;
} checker;

checker checker_make(arena *memory, shape size);
double inverse_residual(const checker *check, fdet_batch a, fdet_batch inverse);
double factor_residual(const checker *check, fdet_batch a, fdet_batch lu, const int32_t *pivots);
double solve_residual(const checker *check, fdet_batch a, fdet_batch x, fdet_batch b);
double sum_residual(const checker *check, fdet_batch a, fdet_batch b, fdet_batch sum);
/* Of the matrix that has the rows of `proposals` where `accepted` says so (no data: everywhere), and else `start`'s. */
double sweep_residual(const checker *check, fdet_batch start, fdet_batch proposals, decisions accepted,
                      fdet_batch inverse);
/* All three arrays are on the host. */
double determinant_error(fdet_batch a, const determinant *expected, const double *sign, const double *logabsdet);

/* ---- race.c ---- */

typedef struct entrant entrant;
struct entrant {
  char name[LABEL_BYTES];    /* its column; of several entrants with one name, the fastest counts */
  char variant[LABEL_BYTES]; /* what tells those apart */
  bool is_peer, absent, as_graph;
  bool (*restore)(const entrant *self);
  bool (*run)(const entrant *self);
  double (*check)(const entrant *self);
  bool (*measure)(entrant *self, double *seconds); /* in place of those three: it times and checks itself */
  void *problem;
  const peer *library;
  const void *method;
  fdet_context *context;
  fdet_slater *state;
  int delay;
  /* The outcome. */
  bool failed;
  int runs;
  double seconds, residual, spent;
  size_t bytes; /* the memory that it holds; 0 if not known */
  void *graph;
};

typedef struct race {
  machine *host;
  fdet_type type;
  shape size;
  bool by_wall_clock; /* other host threads take part, or the host and the device both work */
  bool is_thorough;   /* many figures rest on it, so it is repeated for longer */
  double floor;       /* seconds; 0 if not known */
  double acceptance;  /* the share of a sweep's moves that were accepted, where they are decided */
  entrant entrants[MOST_ENTRANTS];
  int count;
} race;

entrant *race_enter(race *contest, entrant entering, const char *name, const char *variant);
void race_run(race *contest);

/* ---- frameworks.c ---- */

/* `task` is "inverse" or "slogdet". */
void enter_frameworks(race *contest, const char *task);
void close_frameworks(machine *host);

/* ---- floor.c ---- */

/* The larger of bytes over the rate of a copy, and real operations over that of a matrix product; 0 if not known. */
double floor_seconds(machine *host, fdet_type type, double bytes, double operations);

/* ---- table.c ---- */

typedef struct table {
  machine *host;
  const char *suite, *operation;
  fdet_type type;
  char columns[MOST_ENTRANTS][LABEL_BYTES];
  bool is_peer[MOST_ENTRANTS];
  bool against_ourselves; /* another setting of the library stands in for the peers */
  int column_count, rows;
  /* Of each column against each peer's, and last against the fastest peer. */
  double log_ratio_sums[MOST_ENTRANTS][MOST_ENTRANTS + 1];
  int ratio_counts[MOST_ENTRANTS][MOST_ENTRANTS + 1];
} table;

const char *type_name(fdet_type type);
void table_add(table *results, const race *contest);
void table_end(const table *results);
bool report_open(machine *host, int argc, char **argv);
void report_close(machine *host);

/* ---- dense.c, sweep.c, hybrid.c: one race each. They return the time of the first entrant, or NaN. ---- */

/* One way to set up the library. */
typedef struct setting {
  const char *name;
  fdet_provider provider;
  int threads;      /* on the CPU; 0: all */
  int delay;        /* of a sweep; 0: the default */
  bool is_baseline; /* it stands in for a peer */
} setting;

typedef struct lineup {
  const setting *settings;
  int setting_count;
  bool with_peers;
} lineup;

typedef struct dense_case {
  const char *name;
  operation op;
  bool one_column; /* OP_GETRS: one right-hand side, not n */
  uint32_t flags;
} dense_case;

/* Which moves a sweep accepts. Every entrant of a race follows the same rule. */
typedef enum sweep_rule {
  ACCEPT_ALL,    /* with no decision */
  ACCEPT_HALF,   /* by Metropolis' rule */
  ACCEPT_COUPLED /* the same, with a coupling to the moves accepted before */
} sweep_rule;

double race_dense(table *results, const lineup *field, const dense_case *what, shape size);
/* `only` lists our sweeps to time, with commas between. */
double race_sweep(table *results, const lineup *field, sweep_rule rule, const char *only, shape size);
double race_hybrid(table *results, shape size);

/* ---- suites.c ---- */

typedef struct suite {
  const char *name, *summary;
  void (*run)(machine *host, const char *name);
  enum { ANYWHERE, CPU_ONLY, GPU_ONLY, BY_NAME_ONLY } in_all; /* where "--suite all" runs it */
} suite;

extern const suite suites[];
extern const int suite_count;

#endif
