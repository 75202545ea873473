/* The schedule of an elimination. A matrix too large for one processor goes in blocks of columns. A block is halved
 * down to panels, so that all the work but the panels and a substitution is matrix products. */
#include "gpu/operations.h"
#include "gpu/tuning.h"

enum { WORK_ARRAYS = 8 };

typedef struct plan {
  fdet_device *device;
  fdet_blocked blocked;
  fdet_batch top; /* the block's pivot rows, brought up to date */
  int64_t panel, block;
  int64_t origin; /* the block's first step */
} plan;

static fdet_status subtract(const plan *p, const fdet_substitution *s, int64_t left, int64_t right, double kept) {
  return fdet_gpu_multiply(p->device, -1, s->triangle, fdet_gpu_block(s->target, 0, s->target.rows, left, right - left),
                           kept, fdet_gpu_block(s->source, 0, s->source.rows, left, right - left));
}

/* Applies steps [first, last) to columns [left, right). If these include the steps' own, as for an inverse, those count
 * as the identity's, and are not read. */
static fdet_status apply(const plan *p, int64_t first, int64_t last, int64_t left, int64_t right) {
  if (left == right) return FDET_OK;
  const fdet_blocked *b = &p->blocked;
  const fdet_substitution substitution = {
      .triangle = fdet_gpu_block(b->multipliers, 0, b->work.rows, first - p->origin, last - first),
      .source = fdet_gpu_block(b->work, 0, b->work.rows, left, right - left),
      .target = fdet_gpu_padded(b->work.type, p->top.data, b->work.count, last - first, right - left),
      .rows = b->rows + first,
      .rows_stride = b->work.rows,
      .identity = left < last ? (int32_t)(first - left) : -1};
  FDET_TRY(fdet_launch_substitute(p->device->port, &substitution));
  if (left >= last) return subtract(p, &substitution, 0, right - left, 1);
  FDET_TRY(subtract(p, &substitution, 0, first - left, 1));
  FDET_TRY(subtract(p, &substitution, first - left, last - left, 0));
  return subtract(p, &substitution, last - left, right - left, 1);
}

/* Takes steps [first, last) within their own columns. Each panel is followed by the update that halving the block again
 * and again would place there: the last 2^i panels are applied to the next 2^i. */
static fdet_status eliminate_block(const plan *p, int64_t first, int64_t last) {
  for (int64_t done = 1, at = first; at < last; done++) {
    const int64_t next = fdet_min(at + p->panel, last), span = (done & -done) * p->panel;
    FDET_TRY(fdet_launch_panel(p->device->port, &p->blocked, (int32_t)at, (int32_t)(next - at), (int32_t)(at - first)));
    FDET_TRY(apply(p, next - span, next, next, fdet_min(next + span, last)));
    at = next;
  }
  return FDET_OK;
}

static fdet_status eliminate_chunk(plan *p) {
  const fdet_elimination *job = &p->blocked.job;
  const int64_t steps = fdet_min(job->a.rows, job->a.columns);
  const fdet_sum load = {.a = fdet_gpu_term(job->a), .a_slots = job->slots, .c = p->blocked.work, .count = job->count};
  FDET_TRY(fdet_launch_add(p->device->port, &load));
  for (p->origin = 0; p->origin < steps; p->origin += p->block) {
    const int64_t last = fdet_min(p->origin + p->block, steps);
    FDET_TRY(eliminate_block(p, p->origin, last));
    FDET_TRY(apply(p, p->origin, last, job->goal == FDET_GOAL_INVERSE ? 0 : last, job->a.columns));
  }
  return fdet_launch_finish(p->device->port, &p->blocked);
}

/* Lays the workspace out for a chunk of the job. */
static void lay_out(plan *p, fdet_elimination job) {
  const int64_t count = job.count, rows = job.a.rows, columns = job.a.columns, scalar = fdet_scalar_bytes(job.type);
  const int64_t line = count * fdet_gpu_leading(job.type, columns) * scalar,
                indices = count * rows * (int64_t)sizeof(int32_t);
  char *cursor = p->device->workspace.data;
  fdet_blocked *b = &p->blocked;
  b->job = job;
  b->work = fdet_gpu_padded(job.type, fdet_gpu_carve(&cursor, rows * line), count, rows, columns);
  p->top = fdet_gpu_padded(job.type, fdet_gpu_carve(&cursor, p->block * line), count, p->block, columns);
  void *multipliers = fdet_gpu_carve(&cursor, count * p->block * fdet_gpu_leading(job.type, rows) * scalar);
  b->multipliers = fdet_transposed(fdet_gpu_padded(job.type, multipliers, count, p->block, rows));
  b->pivots = fdet_gpu_carve(&cursor, count * rows * scalar);
  b->rows = fdet_gpu_carve(&cursor, indices);
  b->swaps = fdet_gpu_carve(&cursor, indices);
  b->positions = fdet_gpu_carve(&cursor, indices);
  b->overflowed = fdet_gpu_carve(&cursor, count * (int64_t)sizeof(int32_t));
}

static fdet_status make_plan(fdet_device *device, const fdet_elimination *job, plan *p, int64_t *chunk) {
  const int64_t rows = job->a.rows, columns = job->a.columns;
  *p = (plan){.device = device, .panel = fdet_panel_columns(job->type, rows)};
  p->block = fdet_round_up(fdet_tuned_elimination_block(fdet_min(rows, columns)), p->panel);
  const int64_t scalars =
      (rows + p->block) * fdet_gpu_leading(job->type, columns) + p->block * fdet_gpu_leading(job->type, rows) + rows;
  const int64_t item_bytes = scalars * fdet_scalar_bytes(job->type) + (3 * rows + 1) * (int64_t)sizeof(int32_t);
  return fdet_gpu_workspace(device, job->count, item_bytes, WORK_ARRAYS, chunk);
}

fdet_status fdet_gpu_prepare_elimination(fdet_device *device, const fdet_elimination *job) {
  plan p;
  int64_t chunk = 0;
  return fdet_fits_resident(&device->port->limits, job) ? FDET_OK : make_plan(device, job, &p, &chunk);
}

fdet_status fdet_gpu_eliminate(fdet_device *device, const fdet_elimination *job) {
  if (fdet_max(job->a.rows, job->a.columns) <= FDET_TINY_ORDER) return fdet_launch_tiny(device->port, job);
  if (fdet_fits_resident(&device->port->limits, job)) return fdet_launch_resident(device->port, job);
  plan p;
  int64_t chunk = 0;
  FDET_TRY(make_plan(device, job, &p, &chunk));
  for (int64_t first = 0; first < job->count; first += chunk) {
    fdet_elimination part = *job;
    part.slots.first += first;
    part.count = fdet_min(chunk, job->count - first);
    lay_out(&p, part);
    FDET_TRY(eliminate_chunk(&p));
  }
  return FDET_OK;
}
