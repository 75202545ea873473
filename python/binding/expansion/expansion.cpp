// A sum of determinants. fermidet/_expansion.py documents it, and puts the sum into the arrays that this takes.
#include <nanobind/stl/vector.h>

#include "../state.hpp"
#include "fermidet/expansion.h"

namespace binding {
namespace {

using Lists = nb::ndarray<const int64_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

fdet_index index_of(const Lists &lists) {
  const auto count = static_cast<int64_t>(lists.shape(1));
  return {lists.data(), 64, 0, count, count, 0};
}

struct Expansion final : StateOf<fdet_expansion, fdet_expansion_destroy> {
  struct Species {
    int64_t number, n, orbitals;
  };

  Expansion(const Place &where, fdet_type scalar, const fdet_expansion_sum &sum, int64_t count,
            const fdet_expansion_options &options)
      : StateOf(where, scalar, 0), terms(sum.terms) {
    for (int64_t s = 0; s < sum.species_count; s++)
      all.push_back({s, sum.species[s].occupations.count, sum.species[s].orbitals});
    create([&](fdet_context *own, fdet_expansion **made) {
      return fdet_expansion_create(own, type, &sum, count, &options, made);
    });
  }

  void describe() override {
    fdet_expansion_shape shape{};
    shape.size = sizeof shape;
    check(fdet_expansion_describe(handle, &shape));
    walkers = shape.walkers;
    capacity = shape.capacity;
    tolerance = shape.tolerance;
  }

  const Species &species(nb::handle argument) const {
    if (!PyIndex_Check(argument.ptr()))
      throw nb::type_error(nb::str("`species` is {!r}, and must be an integer").format(argument).c_str());
    const Py_ssize_t number = PyNumber_AsSsize_t(argument.ptr(), nullptr);
    if (number == -1 && PyErr_Occurred()) throw nb::python_error();
    if (number < 0 || static_cast<size_t>(number) >= all.size())
      from_errors("refuse_index")("species", argument, all.size());
    return all.at(static_cast<size_t>(number));
  }

  const int64_t terms;
  std::vector<Species> all;
};

// The type in which these orbitals are held, given whether the coefficients are complex.
int type_for(const Place &place, const nb::list &orbitals, bool complex) {
  const Call call(place);
  fdet_type type = complex ? FDET_COMPLEX64 : FDET_FLOAT32;
  for (const nb::handle array : orbitals) type = call.common_type(call.read(array, "orbitals"), type);
  return type;
}

std::unique_ptr<Expansion> make(const Place &place, int type, const std::vector<int64_t> &orbitals,
                                const std::vector<Lists> &occupations, const Lists &terms, const Bytes &coefficients,
                                int64_t walkers, int64_t capacity, double tolerance) {
  std::vector<fdet_species> species;
  species.reserve(occupations.size());
  for (size_t s = 0; s < occupations.size(); s++)
    species.push_back({orbitals.at(s), static_cast<int64_t>(occupations[s].shape(0)), index_of(occupations[s])});
  const fdet_expansion_sum sum{species.data(), static_cast<int64_t>(species.size()),
                               static_cast<int64_t>(terms.shape(0)), index_of(terms), coefficients.data()};
  const fdet_expansion_options options{sizeof options, capacity, tolerance};
  return std::make_unique<Expansion>(place, static_cast<fdet_type>(type), sum, walkers, options);
}

void load(Expansion &state, nb::handle species, nb::handle orbitals, nb::handle walkers) {
  StateCall call(state);
  const auto &own = state.species(species);
  const auto list = call.list(walkers, "walkers");
  const fdet_batch view = call.view(orbitals, "orbitals", state.type, {call.length(list)}, {own.n, own.orbitals});
  call.apply(fdet_expansion_load, own.number, &view, pointer(list));
}

nb::object orbitals(Expansion &state, nb::handle species, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto &own = state.species(species);
  const auto result = call.scalars(out, call.batch(), {call.walkers, own.n, own.orbitals});
  call.apply(fdet_expansion_orbitals, own.number, &result.view);
  return call.give(result.array);
}

nb::object log_derivatives(Expansion &state, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto result = call.scalars(out, call.batch(), {call.walkers, state.terms});
  call.apply(fdet_expansion_log_derivatives, &result.view);
  return call.give(result.array);
}

nb::object propose(Expansion &state, nb::handle species, nb::handle row, nb::handle values, nb::handle out) {
  StateCall call(state, Effect::proposes);
  const auto &own = state.species(species);
  const Offer offer(call, row, values, call.walkers, own.n, own.orbitals, out);
  call.apply(fdet_expansion_propose, own.number, &offer.row, &offer.values, &offer.ratios.view);
  return call.give(offer.ratios.array);
}

nb::object update(Expansion &state, nb::handle species, nb::handle row, nb::handle values, nb::handle mask, bool force,
                  nb::handle out) {
  StateCall call(state);
  const auto &own = state.species(species);
  const Offer offer(call, row, values, call.walkers, own.n, own.orbitals, out);
  const auto where = call.mask(mask, "mask", call.walkers);
  call.apply(fdet_expansion_update, own.number, &offer.row, &offer.values, &offer.ratios.view, pointer(where), nullptr,
             force ? FDET_FORCE : 0);
  return call.give(offer.ratios.array);
}

// A forced move without its ratio, which spares a pass over the determinants where the slope is stale.
void store(Expansion &state, nb::handle species, nb::handle row, nb::handle values, nb::handle mask) {
  StateCall call(state);
  const auto &own = state.species(species);
  const fdet_index index = call.row(row, call.walkers, own.n);
  const fdet_batch view = call.view(values, "values", state.type, call.batch(), {own.orbitals});
  const auto where = call.mask(mask, "mask", call.walkers);
  call.apply(fdet_expansion_update, own.number, &index, &view, nullptr, pointer(where), nullptr, FDET_FORCE);
}

nb::object ratios(Expansion &state, nb::handle species, nb::handle row, nb::handle values, nb::handle walkers,
                  nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto &own = state.species(species);
  const auto list = call.list(walkers, "walkers");
  const Offer offer(call, row, values, call.length(list), own.n, own.orbitals, out);
  call.apply(fdet_expansion_ratios, own.number, &offer.row, &offer.values, &offer.ratios.view, pointer(list));
  return call.give(offer.ratios.array);
}

nb::object row_ratios(Expansion &state, nb::handle species, nb::handle values, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto &own = state.species(species);
  const Array array = call.read(values, "values");
  array.expect({call.walkers, own.n, -1, own.orbitals});
  const auto result = call.scalars(out, call.batch(), array.shape(1));
  const fdet_batch vectors = call.view(array, state.type, 1);
  call.apply(fdet_expansion_row_ratios, own.number, &vectors, &result.view);
  return call.give(result.array);
}

nb::object inverse_row(Expansion &state, nb::handle species, nb::handle row, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto &own = state.species(species);
  const fdet_index index = call.row(row, call.walkers, own.n);
  const auto result = call.scalars(out, call.batch(), {call.walkers, own.orbitals});
  call.apply(fdet_expansion_inverse_row, own.number, &index, &result.view);
  return call.give(result.array);
}

} // namespace

void bind_expansion(nb::module_ &module) {
  auto type = bind_kind<Expansion, fdet_expansion_info, fdet_expansion_inversions, fdet_expansion_gather,
                        fdet_expansion_packed_bytes, fdet_expansion_pack, fdet_expansion_unpack>(module, "Expansion");
  define(module, "expansion_type", &type_for);
  define(module, "make_expansion", &make);
  define(type, "load", &load);
  define(type, "orbitals", &orbitals);
  define(type, "slogpsi", &sign_and_logarithm<Expansion, fdet_expansion_slogpsi>);
  define(type, "log_derivatives", &log_derivatives);
  define(type, "propose", &propose);
  define(type, "update", &update);
  define(type, "store", &store);
  define(type, "accept", &accept<Expansion, fdet_expansion_accept>);
  define(type, "ratios", &ratios);
  define(type, "row_ratios", &row_ratios);
  define(type, "inverse_row", &inverse_row);
}

} // namespace binding
