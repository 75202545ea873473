// A Lattice state. fermidet/_lattice.py documents the methods.
#include "../state.hpp"

#include <fermidet/lattice.h>
#include <numeric>

namespace binding {
namespace {

struct Lattice final : StateOf<fdet_lattice, fdet_lattice_destroy> {
  Lattice(const Place &where, fdet_type scalar, Shape each_modes, Shape each_particles,
          const fdet_lattice_options &options)
      : StateOf(where, scalar, 0), block_modes(std::move(each_modes)), block_particles(std::move(each_particles)),
        modes(std::accumulate(block_modes.begin(), block_modes.end(), int64_t{0})), paired(options.paired != 0) {
    create([&](fdet_context *own, fdet_lattice **made) {
      const auto blocks = static_cast<int64_t>(block_modes.size());
      return fdet_lattice_create(own, type, blocks, block_modes.data(), block_particles.data(), 0, &options, made);
    });
  }

  void describe() override {
    fdet_lattice_shape shape{};
    shape.size = sizeof shape;
    check(fdet_lattice_describe(handle, &shape));
    walkers = shape.walkers;
    capacity = shape.capacity;
    delay = shape.delay;
    tolerance = shape.tolerance;
  }

  // A pairing takes the place of the one block's orbitals.
  int64_t columns(size_t block) const { return paired ? modes : block_particles[block]; }

  const Shape block_modes, block_particles;
  const int64_t modes;
  const bool paired;
};

// First raises for the wrong contents that a GPU has met since the last call.
template <auto Function, class... Arguments> fdet_status checked(fdet_lattice *lattice, Arguments... arguments) {
  const fdet_status earlier = fdet_lattice_check(lattice);
  return earlier == FDET_OK ? Function(lattice, arguments...) : earlier;
}

template <auto Function, class... Arguments> void apply_checked(StateCall<Lattice> &call, Arguments... arguments) {
  call.apply(checked<Function, Arguments...>, arguments...);
}

fdet_occupations occupations(Call &call, nb::handle argument, int64_t modes) {
  Array array = call.read(argument, "occupied");
  array.expect({-1, modes});
  if (array.type == Type::complex64 || array.type == Type::complex128) array.refuse_type("bool, an integer or real");
  const bool real = !is_integer(array.type) && array.type != Type::boolean;
  const std::optional<fdet_batch> view = array.type == Type::other ? std::nullopt : array.view(1);
  fdet_occupations found = fdet_occupation_list(array.data(), array.bits(), array.from_end(2), modes);
  found.encoding = real ? FDET_REAL : FDET_INTEGER;
  if (view) {
    found.stride = view->stride;
    found.mode_stride = view->column_stride;
    call.keep(std::move(array));
  } else {
    const Type wide = array.type == Type::other ? Type::float32 : real ? Type::float64 : Type::int64;
    found.bits = wide == Type::float32 ? 32 : 64;
    found.data = call.dense(std::move(array), wide);
  }
  return found;
}

// (count, k, 2), or (count, 2) for hops. A negative count stands for any.
fdet_moves move_list(Call &call, nb::handle argument, int64_t count) {
  Array array = call.read(argument, "moves");
  const bool hops = array.rank() == 2;
  array.expect(hops ? Shape{count, 2} : Shape{count, -1, 2});
  const int64_t length = array.shape()[0], pairs = hops ? 1 : array.from_end(2);
  const fdet_index entries = call.indices(std::move(array), true);
  return fdet_move_list(entries.data, entries.bits, length, pairs);
}

fdet_batch real_view(Call &call, nb::handle argument, const char *name, const Shape &shape, size_t batch) {
  const Array array = call.read(argument, name);
  array.expect(shape);
  return call.view(array, real_type(call.scalar_type_of(array)), batch);
}

void load(Lattice &state, nb::handle occupied, nb::handle orbitals, nb::handle jastrow) {
  StateCall call(state);
  std::optional<fdet_occupations> configurations;
  std::optional<fdet_batch> pairs;
  std::vector<fdet_batch> blocks;
  if (!occupied.is_none()) configurations = occupations(call, occupied, state.modes);
  if (!jastrow.is_none()) pairs = real_view(call, jastrow, "jastrow", {state.modes, state.modes}, 0);
  if (!orbitals.is_none()) {
    if (nb::len(orbitals) != state.block_modes.size()) {
      const nb::str text("`orbitals` has {} blocks, and must have {}");
      throw nb::value_error(text.format(nb::len(orbitals), state.block_modes.size()).c_str());
    }
    const char *const name = state.paired ? "pairing" : "orbitals";
    for (size_t b = 0; b < state.block_modes.size(); b++)
      blocks.push_back(call.view(orbitals[b], name, state.type, {}, {state.block_modes[b], state.columns(b)}));
  }
  call.run([&](fdet_lattice *lattice, fdet_context * /*context*/) {
    const fdet_batch *const views = blocks.empty() ? nullptr : blocks.data();
    const fdet_status status = checked<fdet_lattice_load>(lattice, pointer(configurations), views, pointer(pairs));
    state.describe();
    check(status);
  });
}

// With a number of `paired` particles, `orbitals` holds the pairing.
std::unique_ptr<Lattice> make(const Place &place, nb::handle occupied, nb::handle orbitals, nb::handle jastrow,
                              nb::handle paired, int64_t delay, int64_t capacity, double tolerance) {
  const Call call(place);
  const bool is_paired = !paired.is_none();
  Shape modes, particles;
  fdet_type type = FDET_FLOAT32;
  nb::list blocks;
  for (const nb::handle block : orbitals) {
    const Array array = call.read(block, is_paired ? "pairing" : "orbitals");
    if (is_paired && (array.rank() != 2 || array.from_end(1) != array.from_end(2)))
      array.refuse_shape("(modes, modes)");
    if (array.rank() != 2 || array.from_end(1) > array.from_end(2))
      array.refuse_shape("(modes, particles), with no more particles than modes, or be a list of such blocks");
    modes.push_back(array.from_end(2));
    particles.push_back(is_paired ? nb::cast<int64_t>(paired) : array.from_end(1));
    type = call.common_type(array, type);
    blocks.append(array.source);
  }
  const fdet_lattice_options options{sizeof options, delay, capacity, tolerance, is_paired};
  auto state = std::make_unique<Lattice>(place, type, modes, particles, options);
  load(*state, occupied, blocks, jastrow);
  return state;
}

nb::tuple walk(Lattice &state, nb::handle moves, nb::handle choices, nb::handle thresholds, double power,
               nb::handle accepted_out, bool with_applied) {
  StateCall call(state);
  const fdet_moves table = move_list(call, moves, -1);
  Array array = call.read(choices, "choices");
  array.expect({call.walkers, -1});
  const fdet_index chosen = call.indices(std::move(array), true);
  const fdet_batch limits = real_view(call, thresholds, "thresholds", {call.walkers, chosen.count}, 1);
  std::vector<Array> counts{call.result(accepted_out, Type::int32, {call.walkers})};
  if (with_applied) counts.push_back(call.result(nb::none(), Type::int32, {call.walkers}));
  const auto target = [&](size_t i) { return static_cast<int32_t *>(Call::result_data(counts[i])); };
  apply_checked<fdet_lattice_walk>(call, &table, &chosen, &limits, power, target(0),
                                   with_applied ? target(1) : nullptr);
  return nb::make_tuple(call.give(counts[0]), with_applied ? call.give(counts[1]) : nb::none());
}

nb::object ratios(Lattice &state, nb::handle moves, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const fdet_moves table = move_list(call, moves, -1);
  const auto result = call.scalars(out, call.batch(), {call.walkers, table.count});
  apply_checked<fdet_lattice_ratios>(call, &table, &result.view);
  return call.give(result.array);
}

nb::object propose(Lattice &state, nb::handle moves, nb::handle out) {
  StateCall call(state, Effect::proposes);
  const fdet_moves offered = move_list(call, moves, call.walkers);
  const auto result = call.scalars(out, call.batch(), call.batch());
  apply_checked<fdet_lattice_propose>(call, &offered, &result.view);
  return call.give(result.array);
}

nb::object commit(Lattice &state, nb::handle mask, nb::handle out) {
  StateCall call(state, Effect::commits);
  const auto where = call.mask(mask, "mask", call.walkers);
  const Array result = call.result(out, Type::boolean, call.batch());
  const fdet_mask committed{Call::result_data(result), 8};
  apply_checked<fdet_lattice_accept>(call, pointer(where), &committed);
  return call.give(result);
}

nb::object occupied(Lattice &state, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const Array result = call.result(out, Type::boolean, {call.walkers, state.modes});
  const fdet_batch view = Call::result_view(result, 1);
  const fdet_occupations target{view.data, 8, FDET_INTEGER, call.walkers, state.modes, view.stride, view.column_stride};
  apply_checked<fdet_lattice_occupied>(call, &target);
  return call.give(result);
}

// A new array in the shape of each block's orbitals, after the `leading` axes.
struct Blocks {
  Blocks(const StateCall<Lattice> &call, const Shape &leading) {
    for (size_t b = 0; b < call.state.block_modes.size(); b++) {
      const Shape shape = extended(leading, {call.state.block_modes[b], call.state.columns(b)});
      arrays.push_back(call.result(nb::none(), type_of(call.state.type), shape));
      views.push_back(Call::result_view(arrays.back(), leading.size()));
    }
  }

  nb::list give(const Call &call) const {
    nb::list given;
    for (const Array &array : arrays) given.append(call.give(array));
    return given;
  }

  std::vector<Array> arrays;
  std::vector<fdet_batch> views;
};

nb::list log_derivatives(Lattice &state) {
  StateCall call(state, Effect::keeps);
  const Blocks result(call, call.batch());
  apply_checked<fdet_lattice_log_derivatives>(call, result.views.data());
  return result.give(call);
}

nb::list orbitals(Lattice &state) {
  StateCall call(state, Effect::keeps);
  const Blocks result(call, {});
  call.apply(fdet_lattice_parameters, result.views.data(), nullptr);
  return result.give(call);
}

nb::object jastrow(Lattice &state, bool in_double) {
  StateCall call(state, Effect::keeps);
  const Array result = call.result(nb::none(), in_double ? Type::float64 : Type::float32, {state.modes, state.modes});
  const fdet_batch view = Call::result_view(result, 0);
  call.apply(fdet_lattice_parameters, nullptr, &view);
  return call.give(result);
}

} // namespace

void bind_lattice(nb::module_ &module); // module.cpp calls it

void bind_lattice(nb::module_ &module) {
  auto type = bind_kind<Lattice, fdet_lattice_info, fdet_lattice_inversions, fdet_lattice_gather,
                        fdet_lattice_packed_bytes, fdet_lattice_pack, fdet_lattice_unpack>(module, "Lattice");
  type.def_ro("modes", &Lattice::modes);
  module.attr("MAX_MODES") = FDET_MAX_MODES;
  module.attr("MAX_PAIRS") = FDET_MAX_PAIRS;
  define(module, "make_lattice", &make);
  define(type, "load", &load);
  define(type, "walk", &walk);
  define(type, "ratios", &ratios);
  define(type, "propose", &propose);
  define(type, "accept", &commit);
  define(type, "occupied", &occupied);
  define(type, "slogpsi", &sign_and_logarithm<Lattice, checked<fdet_lattice_slogpsi, double *, double *>>);
  define(type, "log_derivatives", &log_derivatives);
  define(type, "orbitals", &orbitals);
  define(type, "jastrow", &jastrow);
}

} // namespace binding
