/* The drivers of walks, ratios and single moves. */
#include "cpu/lattice/state.h"

/* Reads the moves that all walkers share, once. */
static fdet_status prepare_moves(cpu_lattice *lattice, const fdet_moves *moves) {
  if (moves->count > lattice->move_room) {
    const fdet_host *host = &lattice->population.runner->host;
    void *room = NULL;
    const fdet_status status =
        host->acquire(host->context, FDET_MEMORY_HOST, (size_t)moves->count * sizeof(cpu_move), &room);
    if (status != FDET_OK) return status;
    host->release(host->context, FDET_MEMORY_HOST, lattice->moves, (size_t)lattice->move_room * sizeof(cpu_move));
    lattice->moves = room;
    lattice->move_room = moves->count;
  }
  for (int64_t i = 0; i < moves->count; i++) lattice->moves[i] = cpu_move_of(lattice, moves, i);
  return FDET_OK;
}

static void skip_walk(const void *argument, int64_t w) {
  const fdet_walk *walk = ((const cpu_lattice_job *)argument)->walk;
  if (walk->accepted) walk->accepted[w] = 0;
  if (walk->applied) walk->applied[w] = 0;
}

fdet_status fdet_cpu_walk(fdet_lattice_state *state, const fdet_walk *walk) {
  cpu_lattice *lattice = (cpu_lattice *)state;
  const fdet_status status = prepare_moves(lattice, walk->moves);
  if (status != FDET_OK) return status;
  const int64_t work = walk->choices->count * (WORK_PER_STEP + lattice->pivot_work / STEPS_PER_PIVOT);
  return fdet_cpu_run_lattice(lattice, &(cpu_lattice_job){.lattice = lattice, .walk = walk}, lattice->kernels->walk,
                              work, 0, skip_walk);
}

fdet_status fdet_cpu_lattice_ratios(fdet_lattice_state *state, const fdet_moves *moves, const fdet_batch *ratios) {
  cpu_lattice *lattice = (cpu_lattice *)state;
  const fdet_status status = prepare_moves(lattice, moves);
  if (status != FDET_OK) return status;
  return fdet_cpu_run_lattice(lattice, &(cpu_lattice_job){.lattice = lattice, .out = ratios}, lattice->kernels->ratios,
                              moves->count * WORK_PER_STEP, 0, NULL);
}

fdet_status fdet_cpu_propose_hops(fdet_lattice_state *state, const fdet_moves *moves, const fdet_batch *ratios) {
  cpu_lattice *lattice = (cpu_lattice *)state;
  return fdet_cpu_run_lattice(lattice, &(cpu_lattice_job){.lattice = lattice, .moves = moves, .out = ratios},
                              lattice->kernels->propose, 4 * (int64_t)WORK_PER_STEP, 0, NULL);
}

static void skip_accept(const void *job, int64_t w) {
  fdet_mask_set(((const cpu_lattice_job *)job)->committed, w, false);
}

fdet_status fdet_cpu_accept_hops(fdet_lattice_state *state, const fdet_mask *mask, const fdet_mask *committed) {
  cpu_lattice *lattice = (cpu_lattice *)state;
  return fdet_cpu_run_lattice(lattice, &(cpu_lattice_job){.lattice = lattice, .mask = mask, .committed = committed},
                              lattice->kernels->accept, lattice->pivot_work, 0, skip_accept);
}
