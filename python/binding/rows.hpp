// The methods of the states that move rows of an n x n matrix, which differ only in the C function.
#pragma once

#include <optional>

#include "state.hpp"

namespace binding {

// The arguments that every sweep has.
struct Sweep {
  template <class Own>
  Sweep(StateCall<Own> &call, nb::handle proposals_argument, nb::handle thresholds_argument,
        nb::handle coupling_argument, nb::handle out)
      : proposals(offers(call, proposals_argument, "proposals")),
        thresholds(real(call, thresholds_argument, "thresholds", {call.walkers, call.state.n})),
        coupling(coupling_argument.is_none()
                     ? std::optional<fdet_batch>()
                     : real(call, coupling_argument, "coupling", {call.walkers, call.state.n, call.state.n})),
        result(call.result(out, Type::boolean, {call.walkers, call.state.n})), accepted{Call::result_data(result), 8} {}

  template <class Own> static fdet_batch offers(StateCall<Own> &call, nb::handle argument, const char *name) {
    return call.view(argument, name, call.state.type, call.batch(), {call.state.n, call.state.n});
  }

  template <class Own>
  static fdet_batch real(StateCall<Own> &call, nb::handle argument, const char *name, const Shape &shape) {
    const Array array = call.read(argument, name);
    array.expect(shape);
    return call.view(array, real_type(call.scalar_type_of(array)), 1);
  }

  fdet_batch proposals, thresholds;
  std::optional<fdet_batch> coupling;
  Array result;
  fdet_mask accepted;
};

template <class Own, auto Function>
nb::object propose(Own &state, nb::handle row, nb::handle values, nb::handle accept, nb::handle out) {
  StateCall call(state, accept.is_none() ? Effect::proposes : Effect::commits_and_proposes);
  const Offer offer(call, row, values, call.walkers, state.n, state.n, out);
  const auto where = call.mask(accept, "accept", call.walkers);
  call.apply(Function, &offer.row, &offer.values, &offer.ratios.view, pointer(where));
  return call.give(offer.ratios.array);
}

template <class Own, auto Function>
nb::object update(Own &state, nb::handle row, nb::handle values, nb::handle mask, bool force, nb::handle out) {
  StateCall call(state);
  const Offer offer(call, row, values, call.walkers, state.n, state.n, out);
  const auto where = call.mask(mask, "mask", call.walkers);
  call.apply(Function, &offer.row, &offer.values, &offer.ratios.view, pointer(where), nullptr, force ? FDET_FORCE : 0);
  return call.give(offer.ratios.array);
}

template <class Own, auto Function, bool Columns = false>
nb::object propose_block(Own &state, nb::handle lines, nb::handle values, nb::handle out) {
  StateCall call(state, Effect::proposes);
  Array array = call.read(lines, Columns ? "columns" : "rows");
  array.expect(array.rank() <= 1 ? Shape{-1} : Shape{call.walkers, -1});
  const fdet_index index = call.indices(std::move(array), true);
  const fdet_batch block = call.view(values, "values", state.type, call.batch(), {index.count, state.n});
  const auto ratio = call.scalars(out, call.batch(), call.batch());
  call.apply(Function, &index, &block, &ratio.view);
  return call.give(ratio.array);
}

template <class Own, auto Function>
nb::object ratios(Own &state, nb::handle row, nb::handle values, nb::handle walkers, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto list = call.list(walkers, "walkers");
  const Offer offer(call, row, values, call.length(list), state.n, state.n, out);
  call.apply(Function, &offer.row, &offer.values, &offer.ratios.view, pointer(list));
  return call.give(offer.ratios.array);
}

template <class Own, auto Function> nb::object matrix(Own &state, nb::handle out) {
  StateCall call(state);
  const auto result = call.scalars(out, call.batch(), extended(call.batch(), {state.n, state.n}));
  call.apply(Function, &result.view);
  return call.give(result.array);
}

template <class Own, auto Function> nb::object inverse(Own &state, bool transpose, nb::handle out) {
  StateCall call(state);
  const auto result = call.scalars(out, call.batch(), extended(call.batch(), {state.n, state.n}));
  call.apply(Function, &result.view, transpose ? FDET_TRANSPOSE : 0);
  return call.give(result.array);
}

template <class Own, auto RowRatios, auto RatioTable>
nb::object ratios_of_all_rows(Own &state, bool own_vectors, nb::handle values, nb::handle out) {
  StateCall call(state);
  const Shape batch = call.batch();
  const Array array = call.read(values, "values");
  const Shape leading = !own_vectors && array.rank() == 2 ? Shape{} : batch; // one table may serve all
  array.expect(own_vectors ? extended(batch, {state.n, -1, state.n}) : extended(leading, {-1, state.n}));
  const auto result = call.scalars(out, batch, extended(batch, {state.n, array.from_end(2)}));
  const fdet_batch vectors = call.view(array, state.type, leading.size());
  call.apply(own_vectors ? RowRatios : RatioTable, &vectors, &result.view);
  return call.give(result.array);
}

template <class Own, auto Read> nb::object inverse_row(Own &state, nb::handle row, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const fdet_index index = call.row(row, call.walkers, state.n);
  const auto result = call.scalars(out, call.batch(), extended(call.batch(), {state.n}));
  call.apply(Read, &index, &result.view);
  return call.give(result.array);
}

template <class Own, auto Read> nb::object inverse_rows(Own &state, int64_t first, int64_t count, nb::handle out) {
  if (first < 0 || count < 0 || count > state.n - first) {
    throw nb::value_error(
        nb::str("`first` is {} and `count` is {}, out of range for {} rows").format(first, count, state.n).c_str());
  }
  StateCall call(state);
  const auto result = call.scalars(out, call.batch(), extended(call.batch(), {count, state.n}));
  call.apply(Read, first, &result.view);
  return call.give(result.array);
}

template <class Own, auto Measure> nb::object drift(Own &state) {
  StateCall call(state);
  const Array result = call.result(nb::none(), type_of(real_type(state.type)), call.batch());
  const Rounded drifts = call.rounded(result);
  call.run([&](auto *handle, fdet_context *context) {
    check(Measure(handle, drifts.target()));
    drifts.round(context);
  });
  return call.give(result);
}

template <class Own, auto Refresh> void refresh(Own &state, double tolerance, nb::handle mask) {
  StateCall call(state);
  const auto where = call.mask(mask, "mask", call.walkers);
  call.apply(Refresh, tolerance, pointer(where));
}

} // namespace binding
