/* The schedule of an elimination. A matrix too large for one processor goes in slabs, or beyond those in
 * blocks of columns. A block's steps are one launch, a substitution brings its pivot rows up to date, and matrix
 * products do the rest. The next block's columns come first, so that its steps run beside the other products. */
#include "gpu/lu/eliminate.h"
#include "gpu/blas/blas.h"
#include "gpu/lu/resident.h"
#include "gpu/lu/singular/review.h"
#include "gpu/lu/tuning.h"

typedef struct plan {
  fdet_device *device;
  fdet_blocked blocked;
  fdet_batch top;            /* the block's pivot rows, brought up to date */
  fdet_batch triangle;       /* of their own multipliers */
  fdet_batch multipliers[2]; /* of alternate blocks */
  int32_t *tickets;          /* by block */
  char *rooms;               /* for the review */
  bool resident, in_slabs;
  bool alone_in_slabs; /* whether a single matrix would go so */
  int64_t block;
  int64_t first, groups; /* of the next launch of panels */
} plan;

static int64_t steps_of(const fdet_elimination *job) { return fdet_min(job->a.rows, job->a.columns); }

static int64_t end_of_block(const plan *p, int64_t first) {
  return fdet_min(first + p->block, steps_of(&p->blocked.job));
}

static fdet_status take_steps(void *argument) {
  plan *p = argument;
  fdet_blocked *b = &p->blocked;
  const int64_t index = p->first / p->block, last = end_of_block(p, p->first);
  b->multipliers = p->multipliers[index % 2];
  FDET_TRY(fdet_launch_panels(p->device->port, b, (int32_t)p->first, (int32_t)last, p->tickets + index, p->groups));
  if (b->exchanged && last == b->work.columns) return FDET_OK;
  const fdet_gathering gathering = {.multipliers = fdet_gpu_block(b->multipliers, 0, b->work.rows, 0, last - p->first),
                                    .triangle = p->triangle,
                                    .rows = b->rows + (b->exchanged ? 0 : p->first),
                                    .rows_stride = b->work.rows};
  return fdet_launch_gather_triangle(p->device->port, &gathering);
}

/* For columns [left, right) of the substitution. */
static fdet_status subtract(const plan *p, const fdet_substitution *s, int64_t left, int64_t right, double kept) {
  return fdet_gpu_multiply(p->device, -1, s->multipliers,
                           fdet_gpu_block(s->target, 0, s->target.rows, left, right - left), kept,
                           fdet_gpu_block(s->source, 0, s->source.rows, left, right - left));
}

/* For `count` of its columns from `first`, going on at 0 after the last. An inverse's come round to the block's own,
 * which count as the identity's and are not read. */
static fdet_status update(const plan *p, const fdet_substitution *s, int64_t first, int64_t count) {
  const int64_t columns = s->source.columns;
  if (count == 0) return FDET_OK;
  if (fdet_fits_update(&p->device->port->limits, &s->source)) {
    const fdet_update split = {*s, (int32_t)first, (int32_t)count, (int32_t)columns};
    return fdet_launch_update(p->device->port, &split);
  }
  FDET_TRY(subtract(p, s, first, fdet_min(first + count, columns), 1));
  if (first + count <= columns) return FDET_OK;
  FDET_TRY(subtract(p, s, 0, s->identity, 1));
  return subtract(p, s, s->identity, s->identity + s->target.rows, 0);
}

/* Brings the block's pivot rows to the top of the rows that it saw. A determinant needs only the columns after it. */
static fdet_status exchange(const plan *p, int64_t first, int64_t last) {
  const fdet_blocked *b = &p->blocked;
  const int64_t rows = b->work.rows - first, left = b->job.goal == FDET_GOAL_FACTORS ? 0 : last;
  const fdet_exchange moves = {.matrix = fdet_gpu_block(b->work, first, rows, left, b->work.columns - left),
                               .multipliers = fdet_gpu_block(b->multipliers, 0, rows, 0, last - first),
                               .rows = b->rows,
                               .ranks = b->ranks,
                               .lists_stride = b->work.rows};
  return moves.matrix.columns ? fdet_launch_exchange(p->device->port, &moves) : FDET_OK;
}

static fdet_batch without_rows(fdet_batch view, int64_t rows) {
  return fdet_gpu_block(view, rows, view.rows - rows, 0, view.columns);
}

/* Applies the steps of the block at `first`, and takes those of the next. */
static fdet_status advance(plan *p, int64_t first) {
  fdet_port *port = p->device->port;
  const fdet_blocked *b = &p->blocked;
  const int64_t last = end_of_block(p, first), next = end_of_block(p, last);
  const int64_t left = b->exchanged ? last : 0, columns = b->work.columns - left;
  const int64_t top = b->exchanged ? first : 0, rows = b->work.rows - top;
  if (b->exchanged) FDET_TRY(exchange(p, first, last));
  if (columns == 0) return FDET_OK;
  fdet_substitution substitution = {
      .triangle = p->triangle,
      .multipliers = fdet_gpu_block(b->multipliers, 0, rows, 0, last - first),
      .source = fdet_gpu_block(b->work, top, rows, left, columns),
      .target = fdet_gpu_padded(b->work.type, p->top.data, b->work.count, last - first, columns),
      .rows = b->exchanged ? NULL : b->rows + first,
      .rows_stride = b->work.rows,
      .identity = b->exchanged ? -1 : (int32_t)first};
  FDET_TRY(fdet_launch_substitute(port, &substitution));
  if (b->job.goal == FDET_GOAL_DETERMINANT) {
    substitution.multipliers = without_rows(substitution.multipliers, last - first);
    substitution.source = without_rows(substitution.source, last - first);
  }
  p->first = last;
  p->groups = fdet_tuned_groups_aside(&port->limits, &substitution.source, columns - (next - last));
  if (next == last || !p->groups) {
    p->groups = INT32_MAX;
    FDET_TRY(update(p, &substitution, last - left, columns));
    return next == last ? FDET_OK : take_steps(p);
  }
  FDET_TRY(update(p, &substitution, last - left, next - last));
  FDET_TRY(fdet_port_run_aside(port, take_steps, p));
  const fdet_status status = update(p, &substitution, next - left, columns - (next - last));
  const fdet_status joined = fdet_port_join(port); /* also after a failure: the steps use the workspace */
  return status ? status : joined;
}

static fdet_status eliminate_blocks(plan *p) {
  const fdet_blocked *b = &p->blocked;
  const fdet_elimination *job = &b->job;
  const fdet_sum load = {.a = fdet_gpu_term(job->a), .a_slots = job->slots, .c = b->work, .count = job->count};
  const int32_t *const end = p->tickets + steps_of(job) / p->block + 1;
  FDET_TRY(fdet_port_fill(p->device->port, b->overflowed, 0, (size_t)(end - b->overflowed) * sizeof *end));
  FDET_TRY(fdet_launch_add(p->device->port, &load));
  p->blocked.exchanged = job->goal != FDET_GOAL_INVERSE;
  p->first = 0;
  p->groups = INT32_MAX;
  FDET_TRY(take_steps(p));
  for (int64_t first = 0; first < steps_of(job); first += p->block) FDET_TRY(advance(p, first));
  return FDET_OK;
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
  if (p->resident) return fdet_launch_resident(port, &p->blocked.job);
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
  const int64_t side = in_slabs ? 0 : fdet_triangle_side(p->block);
  p->triangle = fdet_take_padded(arena, type, count, side, side);
  if (in_slabs)
    b->multipliers = fdet_take_padded(arena, type, count, fdet_round_up(columns, 8), fdet_slab_length(rows));
  for (int k = 0; k < 2 && !in_slabs; k++)
    p->multipliers[k] = fdet_transposed(fdet_take_padded(arena, type, count, p->block, fdet_panel_height(type, rows)));
  b->pivots = fdet_take(arena, count * rows, fdet_scalar_bytes(type));
  b->rows = fdet_take_indices(arena, count * rows);
  b->swaps = fdet_take_indices(arena, count * rows);
  b->ranks = fdet_take_indices(arena, count * rows);
  b->overflowed = fdet_take_indices(arena, count); /* from here on, blocks start with zeros */
  b->progress = fdet_take_indices(arena, count);
  p->tickets = fdet_take_indices(arena, columns / p->block + 1);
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
  const int64_t rows = job->a.rows;
  *p = (plan){.device = device, .blocked.job = *job, .resident = is_resident(device, job)};
  if (!p->resident) {
    p->block = fdet_tuned_elimination_block(job->type, rows, steps_of(job));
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
  if (fdet_is_one_launch(&device->port->limits, job)) return fdet_launch_resident(device->port, job);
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
