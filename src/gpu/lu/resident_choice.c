/* The choice among the kernels that keep a matrix on one processor. */
#include "gpu/lu/resident.h"

#include "gpu/tuning.h"
#include "singularity.h"

static bool is_tiny(const fdet_elimination *job) {
  return fdet_max(job->a.rows, job->a.columns) <= (job->goal == FDET_GOAL_FACTORS ? FDET_TINY_ORDER : 0);
}

bool fdet_fits_resident(const fdet_limits *limits, const fdet_elimination *job) {
  return is_tiny(job) || fdet_fits_judging(limits, job) || fdet_fits_tiles(limits, job);
}

bool fdet_is_one_launch(const fdet_limits *limits, const fdet_elimination *job) {
  if (!job->judged) return fdet_fits_resident(limits, job);
  const bool may_try_again = job->goal == FDET_GOAL_INVERSE && fdet_is_single(job->type);
  return !may_try_again && fdet_fits_judging(limits, job);
}

fdet_status fdet_launch_resident(fdet_port *port, const fdet_elimination *job) {
  fdet_elimination screened = *job;
  if (!job->slots.list) screened.ahead = fdet_tuned_lookahead(&port->limits, &job->a, job->slots.first + job->count);
  if (fdet_fits_judging(&port->limits, job)) {
    if (job->judged)
      screened.screening.fraction =
          (float)fdet_suspect_fraction(fdet_is_single(job->type), job->a.rows, job->goal == FDET_GOAL_INVERSE);
    return fdet_launch_judging(port, &screened);
  }
  return is_tiny(job) ? fdet_launch_tiny(port, job) : fdet_launch_tiles(port, &screened);
}
