/* The schedule of an elimination. A matrix too large for one processor goes in slabs, or beyond those in
 * blocks of columns. A block is halved down to panels, so that all the work but the panels and a substitution is matrix
 * products. */
#include "gpu/lu/eliminate.h"
#include "gpu/blas/blas.h"
#include "gpu/lu/singular/review.h"
#include "gpu/lu/tuning.h"

typedef struct plan {
  fdet_device *device;
  fdet_blocked blocked;
  fdet_batch top; /* the block's pivot rows, brought up to date */
  char *rooms;    /* for the review */
  bool resident, in_slabs;
  bool alone_in_slabs; /* whether a single matrix would go so */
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

static fdet_status eliminate_blocks(plan *p) {
  const fdet_elimination *job = &p->blocked.job;
  const int64_t steps = fdet_min(job->a.rows, job->a.columns);
  const fdet_sum load = {.a = fdet_gpu_term(job->a), .a_slots = job->slots, .c = p->blocked.work, .count = job->count};
  FDET_TRY(fdet_launch_add(p->device->port, &load));
  for (p->origin = 0; p->origin < steps; p->origin += p->block) {
    const int64_t last = fdet_min(p->origin + p->block, steps);
    FDET_TRY(eliminate_block(p, p->origin, last));
    FDET_TRY(apply(p, p->origin, last, job->goal == FDET_GOAL_INVERSE ? 0 : last, job->a.columns));
  }
  return FDET_OK;
}

static fdet_status eliminate_resident(fdet_port *port, const fdet_elimination *job) {
  const bool tiny = fdet_max(job->a.rows, job->a.columns) <= FDET_TINY_ORDER;
  return tiny ? fdet_launch_tiny(port, job) : fdet_launch_resident(port, job);
}

static fdet_status screen(const plan *p) {
  const fdet_elimination *job = &p->blocked.job;
  fdet_batch pivots = fdet_gpu_padded(job->type, p->blocked.pivots, job->count, 1, job->a.rows);
  pivots.stride = job->a.rows;
  return fdet_gpu_screen(p->device, &(fdet_screen){.job = *job, .pivots = pivots});
}

static fdet_status eliminate_chunk(plan *p) {
  fdet_port *port = p->device->port;
  const fdet_goal goal = p->blocked.job.goal;
  if (p->resident) return eliminate_resident(port, &p->blocked.job);
  FDET_TRY(p->in_slabs ? fdet_launch_slabs(port, &p->blocked) : eliminate_blocks(p));
  FDET_TRY(screen(p));
  if (goal == FDET_GOAL_INVERSE && p->in_slabs) FDET_TRY(fdet_launch_slab_inverse(port, &p->blocked));
  if (goal == FDET_GOAL_FACTORS || (goal == FDET_GOAL_INVERSE && !p->in_slabs))
    FDET_TRY(fdet_launch_unload(port, &p->blocked));
  return fdet_launch_conclude(port, &p->blocked);
}

static void lay_out_steps(plan *p, fdet_arena *arena, bool in_slabs) {
  fdet_blocked *b = &p->blocked;
  const fdet_type type = b->job.type;
  const int64_t count = b->job.count, rows = b->job.a.rows, columns = b->job.a.columns;
  b->work = fdet_take_padded(arena, type, count, in_slabs && b->job.goal != FDET_GOAL_FACTORS ? 0 : rows, columns);
  p->top = fdet_take_padded(arena, type, count, in_slabs ? 0 : p->block, columns);
  b->multipliers = in_slabs ? fdet_take_padded(arena, type, count, fdet_round_up(columns, 8), fdet_slab_length(rows))
                            : fdet_transposed(fdet_take_padded(arena, type, count, p->block, rows));
  b->pivots = fdet_take(arena, count * rows, fdet_scalar_bytes(type));
  b->rows = fdet_take_indices(arena, count * rows);
  b->swaps = fdet_take_indices(arena, count * rows);
  b->ranks = fdet_take_indices(arena, count * rows);
  b->overflowed = fdet_take_indices(arena, count);
}

/* It takes the room of a single matrix's schedule at the least, so that a smaller batch never needs more. */
static void lay_out(void *argument, fdet_arena *arena, int64_t count) {
  plan *p = argument;
  p->blocked.job.count = count;
  p->rooms = fdet_gpu_lay_out_review(p->device, &p->blocked.job, arena);
  if (p->resident) return;
  fdet_arena alone = {NULL, arena->used};
  lay_out_steps(p, &alone, p->alone_in_slabs);
  lay_out_steps(p, arena, p->in_slabs);
  arena->used = fdet_max(arena->used, alone.used);
}

static bool is_resident(const fdet_device *device, const fdet_elimination *job) {
  return fdet_max(job->a.rows, job->a.columns) <= FDET_TINY_ORDER || fdet_fits_resident(&device->port->limits, job);
}

static fdet_status make_plan(fdet_device *device, const fdet_elimination *job, plan *p, int64_t *chunk) {
  const int64_t rows = job->a.rows, columns = job->a.columns;
  *p = (plan){.device = device, .blocked.job = *job, .resident = is_resident(device, job)};
  if (!p->resident) {
    p->panel = fdet_panel_columns(job->type, rows);
    p->block = fdet_round_up(fdet_tuned_elimination_block(fdet_min(rows, columns)), p->panel);
    const int64_t fewest = fdet_tuned_fewest_for_slabs(&device->port->limits, rows);
    const bool can_use_slabs = fdet_fits_slabs(&device->port->limits, job);
    p->alone_in_slabs = can_use_slabs && fewest <= 1;
    p->in_slabs = can_use_slabs && fewest <= job->count;
  }
  return fdet_gpu_plan_chunks(device, lay_out, p, job->count, chunk);
}

fdet_status fdet_gpu_prepare_elimination(fdet_device *device, const fdet_elimination *job) {
  plan p;
  int64_t chunk = 0;
  return is_resident(device, job) && !job->judged ? FDET_OK : make_plan(device, job, &p, &chunk);
}

bool fdet_gpu_skips_unlisted(const fdet_device *device, const fdet_elimination *job) {
  const fdet_limits *limits = &device->port->limits;
  if (fdet_fits_resident(limits, job)) return true;
  return fdet_fits_slabs(limits, job) && fdet_tuned_fewest_for_slabs(limits, job->a.rows) <= job->count;
}

fdet_status fdet_gpu_eliminate(fdet_device *device, const fdet_elimination *job) {
  if (is_resident(device, job) && !job->judged) return eliminate_resident(device->port, job);
  plan p;
  int64_t chunk = 0;
  FDET_TRY(make_plan(device, job, &p, &chunk));
  for (int64_t first = 0; first < job->count; first += chunk) {
    p.blocked.job.slots.first = job->slots.first + first;
    fdet_gpu_carve_chunk(device, lay_out, &p, fdet_min(chunk, job->count - first));
    FDET_TRY(eliminate_chunk(&p));
    FDET_TRY(fdet_gpu_review(device, &p.blocked.job, p.rooms));
  }
  return FDET_OK;
}
