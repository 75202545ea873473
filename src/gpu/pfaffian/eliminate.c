/* The schedule of Pfaffians and skew inverses. An inversion in single arithmetic is followed by one in double, which
 * takes only the matrices that the first has left in doubt, so the host is never asked. */
#include "gpu/pfaffian/eliminate.h"

#include "gpu/pfaffian/tuning.h"
#include "gpu/tuning.h"

typedef struct attempt {
  fdet_skew_way way;
  fdet_skew_work work;
} attempt;

typedef struct plan {
  attempt attempts[2];
  int count;
} plan;

static void lay_out_attempt(attempt *a, fdet_arena *arena) {
  fdet_skew_work *work = &a->work;
  if (a->way != FDET_SKEW_STREAMED && a->way != FDET_SKEW_STAGED) return;
  const int32_t n = (int32_t)work->job.a.rows, bytes = (int32_t)fdet_scalar_bytes(work->job.type);
  const int64_t triangles = a->way == FDET_SKEW_STAGED ? work->count : (work->count + work->run - 1) / work->run;
  work->triangles = fdet_take(arena, triangles * fdet_triangle_start(n, 0), bytes);
  if (a->way != FDET_SKEW_STAGED) return;
  work->panels = fdet_take(arena, work->count * work->depth * fdet_skew_panel_row(n, bytes), bytes);
  work->pivots = fdet_take(arena, work->count * n, bytes);
  work->marks = fdet_take_indices(arena, work->count * fdet_round_up(n, 2));
  work->progress = fdet_take(arena, work->count, sizeof *work->progress);
}

/* The attempts run one after the other, in the same memory. */
static void lay_out(void *argument, fdet_arena *arena, int64_t count) {
  plan *p = argument;
  int32_t *doubts = p->count > 1 ? fdet_take_indices(arena, count) : NULL;
  const fdet_arena start = *arena;
  for (int i = 0; i < p->count; i++) {
    fdet_arena own = start;
    p->attempts[i].work.count = count;
    p->attempts[i].work.doubts = doubts;
    lay_out_attempt(&p->attempts[i], &own);
    arena->used = fdet_max(arena->used, own.used);
  }
}

/* Some of the items, in stages. */
typedef struct part {
  fdet_port *port;
  const fdet_skew_work *work;
  int64_t first, count;
} part;

static fdet_status run_stage(const part *p, fdet_skew_pass pass, int32_t step) {
  const fdet_limits *limits = &p->port->limits;
  const int64_t n = p->work->job.a.rows;
  const bool fits = fdet_skew_scratch_bytes(p->work->job.type, n, p->work->depth, false) <= limits->scratch_bytes;
  fdet_skew_stage stage = {*p->work, p->first, p->count, pass, 1, step, fits};
  if (pass != FDET_SKEW_STEPS && pass != FDET_SKEW_CONCLUDE) {
    stage.groups = fdet_tuned_skew_groups(limits, n, p->count);
    stage.work.threads = FDET_SKEW_PASS_THREADS;
  }
  return fdet_launch_skew_stage(p->port, &stage);
}

static fdet_status run_part(void *argument) {
  const part *p = argument;
  const int64_t n = p->work->job.a.rows;
  FDET_TRY(run_stage(p, FDET_SKEW_READ, 0));
  for (int32_t step = 0; step < n / 2; step += p->work->depth / 2) {
    FDET_TRY(run_stage(p, FDET_SKEW_STEPS, step));
    if (n % 2) break;
    FDET_TRY(run_stage(p, FDET_SKEW_FLUSH, step));
  }
  FDET_TRY(run_stage(p, FDET_SKEW_CONCLUDE, 0));
  return p->work->job.inverting ? run_stage(p, FDET_SKEW_WRITE, 0) : FDET_OK;
}

/* Steps leave most processors idle, which the flushes of another part can use. */
static fdet_status run_stages(fdet_port *port, const fdet_skew_work *work) {
  const int64_t count = fdet_tuned_skew_aside(work);
  part aside = {port, work, 0, count}, rest = {port, work, count, work->count - count};
  FDET_TRY(fdet_port_fill(port, work->progress, 0, (size_t)work->count * sizeof *work->progress));
  if (count == 0) return run_part(&rest);
  FDET_TRY(fdet_port_run_aside(port, run_part, &aside));
  const fdet_status status = run_part(&rest), joined = fdet_port_join(port); /* also after a failure */
  return status ? status : joined;
}

static fdet_status run_attempt(fdet_port *port, const attempt *a) {
  if (a->way == FDET_SKEW_TINY) return fdet_launch_tiny_skew(port, &a->work);
  return a->way == FDET_SKEW_STAGED ? run_stages(port, &a->work) : fdet_launch_whole_skew(port, &a->work);
}

static plan plan_for(const fdet_device *device, const fdet_skew_job *job) {
  const fdet_type wide = fdet_double_of(job->type);
  /* A plug-in that was built without that type leaves the doubt standing. */
  const bool retries = job->inverting && wide != job->type && job->a.rows > 2 && FDET_GPU_TYPES >> wide & 1;
  plan p = {{{.work.job = *job}, {.work = {*job, .second_try = true}}}, 1 + retries};
  p.attempts[1].work.job.type = wide;
  for (int i = 0; i < p.count; i++) p.attempts[i].way = fdet_tuned_skew_way(&device->port->limits, &p.attempts[i].work);
  return p;
}

fdet_status fdet_gpu_prepare_skew(fdet_device *device, const fdet_skew_job *job) {
  plan p = plan_for(device, job);
  int64_t chunk = 0;
  return fdet_gpu_plan_chunks(device, lay_out, &p, job->a.count, &chunk);
}

fdet_status fdet_gpu_eliminate_skew(fdet_device *device, const fdet_skew_job *job) {
  plan p = plan_for(device, job);
  int64_t chunk = 0;
  FDET_TRY(fdet_gpu_plan_chunks(device, lay_out, &p, job->a.count, &chunk));
  for (int64_t first = 0; first < job->a.count; first += chunk) {
    fdet_gpu_carve_chunk(device, lay_out, &p, fdet_min(chunk, job->a.count - first));
    p.attempts[0].work.ahead = fdet_tuned_lookahead(&device->port->limits, &job->a, job->a.count);
    for (int i = 0; i < p.count; i++) {
      p.attempts[i].work.first = first;
      FDET_TRY(run_attempt(device->port, &p.attempts[i]));
    }
  }
  return FDET_OK;
}
