// Walks and ratios on a lattice for XLA, which keeps no state: each call loads one, works on it and reads it out.
//
// Every array starts with the same axes, which count *groups*. A group has its own moves, Jastrow matrix and orbitals
// or pairing: they are the last operands, in that order. The other arrays go on with (sweeps, walkers, entries).
#include "../xla.hpp"

#include <algorithm>
#include <array>
#include <fermidet/lattice.h>
#include <thread>

namespace binding {
namespace {

// The order of the options in fermidet/_xla_lattice.py. A determinant has -1 paired particles.
enum Option : uint8_t { with_jastrow, paired_particles, delay, tolerance, power };

// Walkers are taken in chunks. On the CPU a thread's tableaus should stay in its cache.
constexpr int64_t cached_bytes = int64_t{1} << 19, least_for_a_thread = 4, device_bytes = int64_t{1} << 31;

// All that a lattice is made from.
struct Plan {
  fdet_type type;
  Shape modes, particles;
  std::array<double, power> options;

  bool operator==(const Plan &other) const {
    return std::tie(type, modes, particles, options) ==
           std::tie(other.type, other.modes, other.particles, other.options);
  }
};

struct Kept {
  Plan plan;
  std::unique_ptr<fdet_lattice, void (*)(fdet_lattice *)> lattice;
};

// The context's lattice of the last call, or a new one in its place.
fdet_lattice *lattice_for(const XlaCall &call, const Plan &plan) {
  std::shared_ptr<void> &slot = call.owner.lattice;
  if (!slot || !(static_cast<Kept *>(slot.get())->plan == plan)) {
    slot.reset();
    const fdet_lattice_options options{sizeof options, static_cast<int64_t>(plan.options[delay]), 0,
                                       plan.options[tolerance], plan.options[paired_particles] >= 0};
    fdet_lattice *made = nullptr;
    check(fdet_lattice_create(call.context, plan.type, static_cast<int64_t>(plan.modes.size()), plan.modes.data(),
                              plan.particles.data(), 0, &options, &made));
    slot = std::make_shared<Kept>(Kept{plan, {made, fdet_lattice_destroy}});
  }
  return static_cast<Kept *>(slot.get())->lattice.get();
}

int64_t chunk_length(const XlaCall &call, const Plan &plan, int64_t walkers) {
  int64_t entries = 1;
  for (size_t b = 0; b < plan.modes.size(); b++)
    entries += plan.modes[b] * (1 + (plan.options[paired_particles] < 0 ? plan.particles[b] : plan.modes[b]));
  const bool widened = call.owner.device != "cpu" && is_single(plan.type);
  const int64_t bytes = entries * call.operands.back().bits / (widened ? 4 : 8);
  const auto [threads, limit, provider] = call.owner.options;
  int64_t most = (limit ? static_cast<int64_t>(limit) : device_bytes) / bytes;
  if (call.owner.device == "cpu") {
    static const int64_t cores = std::thread::hardware_concurrency();
    most = std::min(most, (threads ? threads : cores) * std::max(cached_bytes / bytes * 2, least_for_a_thread));
  }
  most = std::max<int64_t>(most, 1);
  const int64_t chunks = std::max<int64_t>((walkers + most - 1) / most, 1);
  return (walkers + chunks - 1) / chunks;
}

// Some consecutive walkers of one group, which are loaded.
struct Chunk {
  fdet_lattice *lattice;
  fdet_moves moves;
  int64_t group, first, count;

  void *at(const Buffer &array, int64_t sweep = 0) const {
    const int64_t walker = (group * array.from_end(3) + sweep) * array.from_end(2) + first;
    return static_cast<char *>(array.data) + walker * array.from_end(1) * (array.bits / 8);
  }

  int32_t *integers(const Buffer &array, int64_t sweep = 0) const { return static_cast<int32_t *>(at(array, sweep)); }

  fdet_batch vectors(const Buffer &array, int64_t sweep = 0) const {
    return fdet_row_major(array.scalar_type(), at(array, sweep), count, 1, array.from_end(1));
  }

  fdet_occupations occupations(const Buffer &array, int64_t sweep = 0) const {
    fdet_occupations found = fdet_occupation_list(at(array, sweep), array.bits, count, array.from_end(1));
    found.encoding = is_scalar(array.type) ? FDET_REAL : FDET_INTEGER;
    return found;
  }
};

// Operand 0 is the configurations, and operand `shared` the moves.
template <class Work> void for_each_chunk(const XlaCall &call, size_t shared, Work &&work) {
  const Buffer &occupied = call.operands[0], &moves = call.operands[shared];
  const size_t first_block = shared + (call.options[with_jastrow] != 0 ? 2 : 1);
  Plan plan{call.operands.back().scalar_type(), {}, {}, {}};
  std::copy_n(call.options.begin(), plan.options.size(), plan.options.begin());
  const auto paired = static_cast<int64_t>(plan.options[paired_particles]);
  for (size_t i = first_block; i < call.operands.size(); i++) {
    plan.modes.push_back(call.operands[i].from_end(2));
    plan.particles.push_back(paired < 0 ? call.operands[i].from_end(1) : paired);
  }
  fdet_lattice *const lattice = lattice_for(call, plan);
  const int64_t groups = product({occupied.shape.begin(), occupied.shape.end() - 3});
  const int64_t walkers = occupied.from_end(2), length = chunk_length(call, plan, walkers);
  for (int64_t group = 0; group < groups; group++) {
    const auto own = [&](const Buffer &array) {
      return static_cast<char *>(array.data) + product(array.shape) / groups * group * (array.bits / 8);
    };
    std::vector<fdet_batch> matrices;
    for (size_t i = shared + 1; i < call.operands.size(); i++) {
      const Buffer &array = call.operands[i];
      matrices.push_back(fdet_row_major(array.scalar_type(), own(array), 1, array.from_end(2), array.from_end(1)));
    }
    const fdet_batch *const orbitals = &matrices[first_block - shared - 1];
    const fdet_batch *const jastrow = orbitals == matrices.data() ? nullptr : matrices.data();
    const fdet_moves table = fdet_move_list(own(moves), moves.bits, moves.from_end(3), moves.from_end(2));
    for (int64_t first = 0; first < walkers; first += length) {
      const Chunk chunk{lattice, table, group, first, std::min(length, walkers - first)};
      const fdet_occupations given = chunk.occupations(occupied);
      try {
        check(fdet_lattice_load(lattice, &given, first ? nullptr : orbitals, first ? nullptr : jastrow));
        work(chunk);
        // A GPU meets wrong contents only when it gets there, and XLA can be told only now.
        check(fdet_synchronize(call.context));
      } catch (const Failure &failure) {
        if (first == 0) throw;
        throw std::runtime_error(failure.what() + (" (counting from walker " + std::to_string(first) + ")"));
      }
    }
  }
}

// From (occupied, choices, thresholds) to (occupied, accepted, applied, sign, logabspsi, scratch, info).
void walk(const XlaCall &call) {
  const Buffer &choices = call.operands[1], &thresholds = call.operands[2];
  const std::vector<Buffer> &results = call.results;
  const fdet_type type = results[3].scalar_type();
  const int64_t steps = choices.from_end(1);
  for_each_chunk(call, 3, [&](const Chunk &chunk) {
    auto *const scratch = static_cast<double *>(chunk.at(results[5]));
    for (int64_t sweep = 0; sweep < choices.from_end(3); sweep++) {
      const fdet_index chosen{chunk.at(choices, sweep), choices.bits, 0, steps, steps, 0};
      const fdet_batch limits = chunk.vectors(thresholds, sweep);
      const fdet_occupations ends = chunk.occupations(results[0], sweep);
      const Rounded sign{type, chunk.count, chunk.at(results[3], sweep), is_single(type) ? scratch : nullptr};
      const Rounded logabspsi{real_type(type), chunk.count, chunk.at(results[4], sweep),
                              is_single(type) ? scratch + 2 * chunk.count : nullptr};
      check(fdet_lattice_walk(chunk.lattice, &chunk.moves, &chosen, &limits, call.options[power],
                              chunk.integers(results[1], sweep), chunk.integers(results[2], sweep)));
      check(fdet_lattice_occupied(chunk.lattice, &ends));
      check(fdet_lattice_slogpsi(chunk.lattice, sign.target(), logabspsi.target()));
      sign.round(call.context);
      logabspsi.round(call.context);
    }
    check(fdet_lattice_info(chunk.lattice, chunk.integers(results[6])));
  });
}

// From (occupied) to (ratios, info).
void ratios(const XlaCall &call) {
  for_each_chunk(call, 1, [&](const Chunk &chunk) {
    const fdet_batch found = chunk.vectors(call.results[0]);
    check(fdet_lattice_ratios(chunk.lattice, &chunk.moves, &found));
    check(fdet_lattice_info(chunk.lattice, chunk.integers(call.results[1])));
  });
}

const XlaWork walking("lattice_walk", walk), finding_ratios("lattice_ratios", ratios);

} // namespace
} // namespace binding
