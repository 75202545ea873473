// Runs a group's threads in turn. Each sub-group goes as far as it can before the next starts, and alternate groups run
// in opposite orders, so that a missing barrier changes the result.
#undef _FORTIFY_SOURCE // its longjmp refuses to change stacks

#include <algorithm>
#include <csetjmp>
#include <memory>
#include <mutex>
#include <ucontext.h>
#include <vector>

#include "port.hpp"

namespace port {
namespace {

constexpr int most_threads = 1024;
constexpr size_t stack_bytes = size_t{64} << 10, guard_bytes = 256;

enum class Stop { sub_group, group, end };

struct Copy {
  void *to;
  const void *from;
  size_t bytes;
  int closings; // since it started
};

struct Fiber {
  std::jmp_buf resume;
  std::unique_ptr<char[]> stack;
  Stop stop;
  int exchanges;
  std::vector<Copy> copies;
};

struct Machine {
  Fiber fibers[most_threads];
  Offer offers[2][most_threads];
  std::jmp_buf scheduler;
  const std::function<void(const Group &)> *kernel;
  void *scratch;
  int running, threads, index;
  bool voted, vote;
  std::mutex busy;
} machine;

// _setjmp and _longjmp switch stacks without swapcontext's two system calls.
void pause(Stop stop) {
  Fiber &fiber = machine.fibers[machine.running];
  fiber.stop = stop;
  if (!_setjmp(fiber.resume)) _longjmp(machine.scheduler, 1);
}

void live() {
  for (;;) {
    machine.fibers[machine.running].copies.clear();
    (*machine.kernel)(Group(machine.running, machine.threads, machine.index, machine.scratch));
    pause(Stop::end);
  }
}

Stop resume(int thread) {
  machine.running = thread;
  if (_setjmp(machine.scheduler)) return machine.fibers[machine.running].stop;
  Fiber &fiber = machine.fibers[machine.running];
  if (fiber.stack) _longjmp(fiber.resume, 1);
  fiber.stack.reset(new char[stack_bytes]);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack.get(), 0, stack_bytes};
  makecontext(&context, live, 0);
  setcontext(&context);
  return Stop::end;
}

// Runs every thread to its next barrier of the group, or its end. Returns false if they do not stop alike.
bool run_phase(Stop &common) {
  const auto ordered = [](int i, int count) { return machine.index % 2 ? count - 1 - i : i; };
  for (int sub = 0; sub < machine.threads / width; sub++) {
    const int first = ordered(sub, machine.threads / width) * width;
    Stop stop = Stop::sub_group;
    while (stop == Stop::sub_group) {
      stop = resume(first + ordered(0, width));
      for (int lane = 1; lane < width; lane++)
        if (resume(first + ordered(lane, width)) != stop) return false;
    }
    if (sub > 0 && stop != common) return false;
    common = stop;
  }
  return true;
}

bool run_group() {
  for (Stop stop = Stop::group; stop == Stop::group;) {
    machine.voted = machine.vote;
    machine.vote = false;
    if (!run_phase(stop)) {
      for (Fiber &fiber : machine.fibers) {
        fiber.stack.reset();
        fiber.exchanges = 0;
      }
      return false;
    }
  }
  return true;
}

} // namespace

bool Group::barrier_any(bool value) const {
  machine.vote |= value;
  pause(Stop::group);
  return machine.voted;
}

const Offer *Group::exchange(const Offer &offer) const {
  Offer *offers = machine.offers[machine.fibers[me].exchanges ^= 1];
  offers[me] = offer;
  pause(Stop::sub_group);
  return offers + (me - me % width);
}

uint32_t Group::sub_max(uint32_t value) const {
  const Offer *offers = exchange({{static_cast<double>(value)}});
  for (int lane = 0; lane < width; lane++) value = std::max(value, static_cast<uint32_t>(offers[lane].values[0]));
  return value;
}

int Group::sub_count(bool value) const {
  const Offer *offers = exchange({{value ? 1.0 : 0.0}});
  return static_cast<int>(
      std::count_if(offers, offers + width, [](const Offer &offer) { return offer.values[0] != 0; }));
}

void Group::queue_copy(void *to, const void *from, size_t bytes) const {
  std::memset(to, 0xff, bytes);
  machine.fibers[me].copies.push_back({to, from, bytes, 0});
}

void Group::close_copies() const {
  for (Copy &copy : machine.fibers[me].copies) copy.closings++;
}

void Group::finish_copies(int open) const {
  std::vector<Copy> &copies = machine.fibers[me].copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->closings > open; ++copy) std::memcpy(copy->to, copy->from, copy->bytes);
  copies.erase(copies.begin(), copy);
}

// As TF32 does: it drops the last 13 bits of each factor, and cuts the sum off.
void Group::tile_multiply_add(float (&c)[4], const float (&a)[4], float b0, float b1) const {
  const auto leading = [](float x) {
    uint32_t bits = 0;
    std::memcpy(&bits, &x, sizeof x);
    bits &= ~0x1fffU;
    std::memcpy(&x, &bits, sizeof x);
    return double{x};
  };
  double sums[4] = {c[0], c[1], c[2], c[3]};
  tile_multiply_add(sums, {leading(a[0]), leading(a[1]), leading(a[2]), leading(a[3])}, leading(b0), leading(b1));
  for (int e = 0; e < 4; e++) {
    c[e] = static_cast<float>(sums[e]);
    if (std::isfinite(c[e]) && std::fabs(c[e]) > std::fabs(sums[e])) c[e] = std::nextafter(c[e], 0.0F);
  }
}

void Group::tile_multiply_add(double (&c)[4], const double (&a)[4], double b0, double b1) const {
  const Offer *offers = exchange({{a[0], a[1], a[2], a[3], b0, b1}});
  const int g = me % width / 4, t = me % 4;
  for (int e = 0; e < 4; e++) {
    for (int k = 0; k < 8; k++)
      c[e] += offers[4 * g + k / 2].values[(e & 2) + k % 2] * offers[4 * (2 * t + e % 2) + k / 2].values[4 + k % 2];
  }
}

fdet_status run_groups(fdet_port *port, int64_t groups, int threads, size_t scratch_bytes,
                       const std::function<void(const Group &)> &kernel) {
  const auto fail = [&](const char *why) { return port->host->fail(FDET_ERROR_DEVICE, "a launch failed: %s", why); };
  if (groups < 1 || groups > INT32_MAX || threads < 1 || threads > most_threads || threads % width != 0)
    return fail("its shape is wrong");
  if (static_cast<int64_t>(scratch_bytes) > port->limits.scratch_bytes) return fail("too much scratch memory");
  const std::lock_guard<std::mutex> lock(machine.busy);
  std::vector<unsigned char> scratch(scratch_bytes + guard_bytes);
  machine.kernel = &kernel;
  machine.scratch = scratch.data();
  machine.threads = threads;
  for (machine.index = 0; machine.index < groups; machine.index++) {
    std::fill(scratch.begin(), scratch.end(), 0xff);
    if (!run_group()) return fail("the threads of a group did not all reach the same collective");
    if (std::count(scratch.end() - guard_bytes, scratch.end(), 0xff) != guard_bytes)
      return fail("a write past the scratch memory");
  }
  return FDET_OK;
}

} // namespace port
