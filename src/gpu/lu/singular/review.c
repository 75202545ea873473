/* The memory and the launches that judge the suspects of fdet_invert and fdet_slogdet. */
#include "gpu/lu/singular/review.h"

#include <stdlib.h>

#include "gpu/lu/singular/tuning.h"
#include "singularity.h"

/* Only an inversion in place needs them. They lie as the matrices do. */
static fdet_batch take_spares(const fdet_elimination *job, fdet_arena *arena) {
  if (job->goal != FDET_GOAL_INVERSE || !fdet_is_in_place(&job->a, &job->out)) return (fdet_batch){0};
  const fdet_batch spares = fdet_take_padded(arena, job->a.type, job->count, job->a.rows, job->a.rows);
  return llabs(job->a.row_stride) < llabs(job->a.column_stride) ? fdet_transposed(spares) : spares;
}

static int64_t room_bytes(const fdet_elimination *job) { return fdet_room_bytes(job->type, job->a.rows); }

static int32_t count_groups(const fdet_device *device, const fdet_elimination *job) {
  return (int32_t)fdet_min(job->count, fdet_tuned_review_groups(&device->port->limits, job->a.rows));
}

static bool may_try_again(const fdet_elimination *job) {
  return job->goal == FDET_GOAL_INVERSE && fdet_is_single(job->type);
}

static bool has_room_in_scratch(const fdet_device *device, const fdet_elimination *job) {
  return may_try_again(job) && fdet_tuned_room_in_scratch(&device->port->limits, job->type, job->a.rows);
}

/* A smaller batch never has more. */
static int32_t count_rooms(const fdet_device *device, const fdet_elimination *job) {
  if (!may_try_again(job) || has_room_in_scratch(device, job)) return 0;
  const int64_t rooms = fdet_tuned_rooms(job->count, room_bytes(job), device->host->options.workspace_limit);
  return (int32_t)fdet_min(rooms, count_groups(device, job));
}

/* The bands of a survey come before the rooms. */
static int64_t survey_bytes(const fdet_elimination *job) {
  if (!may_try_again(job) || !fdet_tuned_surveys(job->a.rows)) return 0;
  return fdet_round_up(job->count * fdet_survey_bands(job->a.rows) * FDET_BAND_BYTES, FDET_GPU_ALIGNMENT);
}

char *fdet_gpu_lay_out_review(const fdet_device *device, fdet_elimination *chunk, fdet_arena *arena) {
  if (!chunk->judged) return NULL;
  fdet_screening *screening = &chunk->screening;
  screening->fraction =
      (float)fdet_suspect_fraction(fdet_is_single(chunk->type), chunk->a.rows, chunk->goal == FDET_GOAL_INVERSE);
  screening->suspects = fdet_take_indices(arena, chunk->count);
  screening->spares = take_spares(chunk, arena);
  return fdet_take(arena, 1, survey_bytes(chunk) + count_rooms(device, chunk) * room_bytes(chunk));
}

fdet_status fdet_gpu_screen(fdet_device *device, const fdet_screen *screen) {
  return screen->job.judged ? fdet_launch_screen(device->port, screen) : FDET_OK;
}

/* Where only a few groups can have a room, all of them first clear the suspects that need none. */
fdet_status fdet_gpu_review(fdet_device *device, const fdet_elimination *chunk, char *rooms) {
  if (!chunk->judged) return FDET_OK;
  const int32_t with_rooms = count_rooms(device, chunk);
  fdet_review review = {.job = *chunk,
                        .groups = count_groups(device, chunk),
                        .threads = fdet_tuned_review_threads(&device->port->limits, chunk->a.rows),
                        .room_in_scratch = has_room_in_scratch(device, chunk),
                        .bands = survey_bytes(chunk) ? rooms : NULL};
  if (review.bands) FDET_TRY(fdet_launch_survey(device->port, &review));
  if (2 * with_rooms < review.groups) FDET_TRY(fdet_launch_review(device->port, &review));
  review.groups = with_rooms;
  review.rooms = with_rooms ? rooms + survey_bytes(chunk) : NULL;
  review.staged_columns = fdet_tuned_staged_columns(&device->port->limits, chunk->type, chunk->a.rows);
  return with_rooms ? fdet_launch_review(device->port, &review) : FDET_OK;
}
