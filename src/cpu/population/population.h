/* The walkers of a state of any kind. Each member has one *record*, in which its kind declares its arrays. A record
 * holds no pointer, and so can be copied whole. A walker's records are consecutive, at a place that a table gives, so
 * that branching copies only the duplicates. */
#ifndef FDET_CPU_POPULATION_H
#define FDET_CPU_POPULATION_H

#include "cpu/runtime/runner.h"
#include "cpu/tuning.h"
#include "kinds.h"

typedef struct cpu_population cpu_population;
typedef void cpu_member_step(const cpu_population *population, int64_t w, const cpu_worker *worker);

/* What a kind of state does for its population. */
typedef struct cpu_kind {
  void (*destroy)(cpu_population *population); /* gives back all but the records */
  fdet_status (*flush)(const cpu_population *population);
  cpu_member_step *begin;  /* makes a member of a record that is all zero */
  cpu_member_step *depart; /* before it is packed */
  cpu_member_step *arrive; /* once its sections are unpacked */
} cpu_kind;

struct cpu_population {
  cpu_runner *runner;
  const cpu_kind *kind;
  int64_t walkers, capacity, share; /* `share` members make a walker */
  int64_t record_bytes;
  char *records;
  int32_t *places; /* a permutation of 0 .. capacity - 1, after the records; then twice as many spare entries */
  bool divisible;  /* whether one member can keep all the threads busy */
  fdet_type type;
  int64_t step_scratch; /* the bytes that a step of the kind needs */
  fdet_sections sections;
  struct {
    int64_t offset, pitch;
  } packed[FDET_MOST_SECTIONS]; /* where each section lies in a record, and the bytes from row to row */
};

/* ---- Making one: start, declare, and fill ---- */

cpu_population fdet_cpu_start_population(cpu_runner *runner, const cpu_kind *kind, const fdet_state_setup *setup);

/* These add an array to the record, and return its offset. The second is for a section, with its rows `pitch` apart. */
int64_t fdet_cpu_declare(cpu_population *population, int64_t bytes);
int64_t fdet_cpu_declare_section(cpu_population *population, int section, int64_t pitch);

/* For a section of one row, within an array that is declared already. */
void fdet_cpu_place_section(cpu_population *population, int section, size_t offset);

/* Makes the setup's walkers. If that fails, it destroys the state. */
fdet_status fdet_cpu_fill_population(cpu_population *population, const fdet_state_setup *setup);

extern const fdet_population_operations fdet_cpu_population_operations;

/* ---- Finding members ---- */

static inline int64_t cpu_walker_of(const cpu_population *population, int64_t w) {
  return population->share <= 1 ? w : w / population->share; /* with == the compiler would always divide */
}

/* Entry e of a call on listed walkers stands for this member. */
static inline int64_t cpu_listed_member(const cpu_population *population, const fdet_index *walkers, int64_t e) {
  if (!walkers) return e;
  const int64_t entry = cpu_walker_of(population, e);
  return e + (fdet_index_at(walkers, 0, entry, population->walkers) - entry) * population->share;
}

static inline int64_t cpu_count_members(const cpu_population *population, const fdet_index *walkers) {
  return (walkers ? walkers->count : population->walkers) * population->share;
}

static inline void *cpu_member_at(const cpu_population *population, int64_t w) {
  const int64_t walker = cpu_walker_of(population, w);
  return population->records +
         (w + (population->places[walker] - walker) * population->share) * population->record_bytes;
}

/* Of the entries of a list that name one walker, the last is the one that writes. The first call prepares the second.
 */
void fdet_cpu_find_last_entries(const cpu_population *population, const fdet_index *walkers);
bool fdet_cpu_is_last_entry(const cpu_population *population, const fdet_index *walkers, int64_t e);

/* ---- Visiting them ---- */

/* A task for each member, or each listed one, with the work and scratch of one. */
typedef struct cpu_visit {
  const cpu_population *population;
  const fdet_index *walkers;
  cpu_task *task;
  const void *job;
  int64_t work, scratch;
  cpu_part *skipped; /* may be NULL: for each entry that an interruption left undone */
} cpu_visit;

static inline cpu_plan cpu_plan_of(const cpu_visit *visit) {
  const cpu_population *population = visit->population;
  return (cpu_plan){cpu_count_members(population, visit->walkers), visit->work, visit->scratch, population->divisible};
}

/* As fdet_cpu_run. Often there is nothing to plan, and a small move would feel the cost. */
static inline fdet_status fdet_cpu_run_short(cpu_runner *runner, const cpu_plan *plan, cpu_task *task,
                                             const void *job) {
  if ((size_t)plan->scratch > runner->workspace_bytes || (runner->threads > 1 && (plan->items > 1 || plan->divisible)))
    return fdet_cpu_run(runner, plan, task, job);
  const cpu_worker alone = {runner->workspace, 1};
  for (int64_t item = 0; item < plan->items; item++) task(job, item, &alone);
  return FDET_OK;
}

static inline fdet_status fdet_cpu_visit(const cpu_visit *visit) {
  const cpu_plan plan = cpu_plan_of(visit);
  return fdet_cpu_run_short(visit->population->runner, &plan, visit->task, visit->job);
}

/* The caller may interrupt this. The task is done for a member wholly or not at all, and may change only its record. */
fdet_status fdet_cpu_visit_watched(const cpu_visit *visit);

#endif
