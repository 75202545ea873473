/* Pfaffians and skew inverses: chooses the kernel, and plans its threads and scratch. */
#include "cpu/pfaffian/kernels.h"
#include "cpu/pfaffian/tuning.h"
#include "cpu/runtime/watch.h"
#include "cpu/tuning.h"

CPU_DEFINE_CHOICE(fdet_cpu_pfaffian_kernels_for, cpu_pfaffian_kernels, _pfaffian)

/* The choice rests on the shape, the count and the cap, never on the values or the threads, so that bits repeat. */
static bool suits_lanes(const cpu_runner *runner, const cpu_pfaffian_kernels *kernels, const cpu_skew_job *job) {
  const fdet_skew_job *call = job->call;
  const int64_t n = call->a.rows, most = cpu_skew_lane_order(kernels->lanes / fdet_parts(call->type), call->inverting);
  const bool enough = call->a.count * most >= n * kernels->lanes;
  return n > 0 && n % 2 == 0 && n <= most && enough &&
         (size_t)kernels->lanes_scratch(job) <= runner->host.options.workspace_limit;
}

static fdet_status eliminate(fdet_device *device, const fdet_skew_job *call) {
  const cpu_pfaffian_kernels *kernels = fdet_cpu_pfaffian_kernels_for((cpu_device *)device, call->type);
  const cpu_skew_job job = {call, fdet_cpu_pfaffian_kernels_for((cpu_device *)device, fdet_double_of(call->type)),
                            false};
  cpu_runner *runner = cpu_runner_of(device);
  const int64_t n = call->a.rows, work = n * n * (n + 48) / (call->inverting ? 2 : 6), lanes = kernels->lanes;
  if (suits_lanes(runner, kernels, &job)) {
    const cpu_plan plan = {(call->a.count + lanes - 1) / lanes, work * lanes, kernels->lanes_scratch(&job), false};
    return fdet_cpu_run_watched(runner, &plan, kernels->eliminate_lanes, &job);
  }
  const cpu_plan plan = {call->a.count, work, kernels->one_scratch(&job), n >= 2 * (int64_t)ORDER_TO_DIVIDE};
  return fdet_cpu_run_watched(runner, &plan, kernels->eliminate_one, &job);
}

const struct fdet_pfaffian_operations fdet_cpu_pfaffian_operations = {
    .eliminate = eliminate,
    .create = fdet_cpu_create_pairs,
    .load = fdet_cpu_load_pairs,
    .read = fdet_cpu_read_pairs,
    .move = fdet_cpu_move_pairs,
    .propose_block = fdet_cpu_propose_pairs,
    .sweep = fdet_cpu_sweep_pairs,
    .query = fdet_cpu_query_pairs,
    .ratio_table = fdet_cpu_tabulate_pairs,
    .drift = fdet_cpu_drift_pairs,
    .refresh = fdet_cpu_refresh_pairs,
};
