// The state Pfaffian. fermidet/_pfaffian_state.py and _rows.py document its methods.
#include "../rows.hpp"

#include "fermidet/pfaffian.h"
#include "pfaffian.hpp"

namespace binding {
namespace {

struct Pfaffian final : StateOf<fdet_pfaffian, fdet_pfaffian_destroy> {
  Pfaffian(const Place &where, fdet_type scalar, int64_t order, int64_t count, const fdet_pfaffian_options &options)
      : StateOf(where, scalar, 0), n(order) {
    create([&](fdet_context *own, fdet_pfaffian **made) {
      return fdet_pfaffian_create(own, type, n, count, &options, made);
    });
  }

  void describe() override {
    fdet_pfaffian_shape shape{};
    shape.size = sizeof shape;
    check(fdet_pfaffian_describe(handle, &shape));
    walkers = shape.walkers;
    capacity = shape.capacity;
    delay = shape.delay;
    tolerance = shape.tolerance;
  }

  const int64_t n;
};

void load(Pfaffian &state, nb::handle a, nb::handle walkers, uint32_t reading) {
  StateCall call(state);
  const auto list = call.list(walkers, "walkers");
  const fdet_batch matrices = call.view(a, "a", state.type, call.batch(call.length(list)), {state.n, state.n});
  call.apply(fdet_pfaffian_load, &matrices, pointer(list), reading);
}

std::unique_ptr<Pfaffian> from_matrices(const Place &place, nb::handle a, uint32_t reading, int64_t delay,
                                        int64_t capacity, double tolerance) {
  const Call call(place);
  const Array array = call.read(a, "a");
  if (array.rank() != 3 || array.from_end(1) != array.from_end(2) || array.from_end(1) % 2)
    array.refuse_shape("(walkers, n, n), with an even n");
  const fdet_pfaffian_options options{sizeof options, delay, capacity, tolerance};
  auto state =
      std::make_unique<Pfaffian>(place, call.scalar_type_of(array), array.from_end(1), array.from_end(3), options);
  load(*state, array.source, nb::none(), reading);
  return state;
}

std::unique_ptr<Pfaffian> without_walkers(const Place &place, int type, int64_t n, int64_t delay, int64_t capacity,
                                          double tolerance) {
  const fdet_pfaffian_options options{sizeof options, delay, capacity, tolerance};
  return std::make_unique<Pfaffian>(place, static_cast<fdet_type>(type), n, 0, options);
}

nb::object sweep(Pfaffian &state, nb::handle proposals, nb::handle crossings, nb::handle thresholds,
                 nb::handle coupling, double power, nb::handle out) {
  StateCall call(state);
  const fdet_batch crossed = Sweep::offers(call, crossings, "crossings");
  const Sweep given(call, proposals, thresholds, coupling, out);
  call.apply(fdet_pfaffian_sweep, &given.proposals, &crossed, &given.thresholds, pointer(given.coupling), power,
             &given.accepted);
  return call.give(given.result);
}

} // namespace

void bind_pfaffian_state(nb::module_ &module) {
  auto type = bind_kind<Pfaffian, fdet_pfaffian_info, fdet_pfaffian_inversions, fdet_pfaffian_gather,
                        fdet_pfaffian_packed_bytes, fdet_pfaffian_pack, fdet_pfaffian_unpack>(module, "Pfaffian");
  type.def_ro("n", &Pfaffian::n);
  type.def_prop_ro("type", [](const Pfaffian &state) { return static_cast<int>(state.type); });
  define(module, "pfaffian_from_matrices", &from_matrices);
  define(module, "pfaffian_without_walkers", &without_walkers);
  define(type, "load", &load);
  define(type, "propose", &propose<Pfaffian, fdet_pfaffian_propose>);
  define(type, "update", &update<Pfaffian, fdet_pfaffian_update>);
  define(type, "propose_rows", &propose_block<Pfaffian, fdet_pfaffian_propose_rows>);
  define(type, "accept", &accept<Pfaffian, fdet_pfaffian_accept>);
  define(type, "ratios", &ratios<Pfaffian, fdet_pfaffian_ratios>);
  define(type, "sweep", &sweep);
  define(type, "ratios_of_all_rows",
         &ratios_of_all_rows<Pfaffian, fdet_pfaffian_row_ratios, fdet_pfaffian_ratio_table>);
  define(type, "inverse_row", &inverse_row<Pfaffian, fdet_pfaffian_inverse_row>);
  define(type, "inverse_rows", &inverse_rows<Pfaffian, fdet_pfaffian_inverse_rows>);
  define(type, "drift", &drift<Pfaffian, fdet_pfaffian_drift>);
  define(type, "refresh", &refresh<Pfaffian, fdet_pfaffian_refresh>);
  define(type, "matrix", &matrix<Pfaffian, fdet_pfaffian_matrix>);
  define(type, "inverse", &inverse<Pfaffian, fdet_pfaffian_inverse>);
  define(type, "slogpf", &sign_and_logarithm<Pfaffian, fdet_pfaffian_slogpf>);
  define(type, "pending", &integers<Pfaffian, fdet_pfaffian_pending>);
  define(type, "flush", &plain<Pfaffian, fdet_pfaffian_flush>);
}

} // namespace binding
