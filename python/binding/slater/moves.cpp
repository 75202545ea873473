// Moves and ratios of a Slater state.
#include "slater.hpp"

namespace binding {
namespace {

nb::object propose(Slater &state, nb::handle row, nb::handle values, nb::handle accept, nb::handle out) {
  StateCall call(state, accept.is_none() ? Effect::proposes : Effect::commits_and_proposes);
  const Offer offer(call, row, values, call.walkers, state.n, state.n, out);
  const auto where = call.mask(accept, "accept", call.walkers);
  call.apply(fdet_slater_propose, &offer.row, &offer.values, &offer.ratios.view, pointer(where));
  return call.give(offer.ratios.array);
}

nb::object update(Slater &state, nb::handle row, nb::handle values, nb::handle mask, bool force, nb::handle out) {
  StateCall call(state);
  const Offer offer(call, row, values, call.walkers, state.n, state.n, out);
  const auto where = call.mask(mask, "mask", call.walkers);
  call.apply(fdet_slater_update, &offer.row, &offer.values, &offer.ratios.view, pointer(where), nullptr,
             force ? FDET_FORCE : 0);
  return call.give(offer.ratios.array);
}

nb::object propose_block(Slater &state, bool columns, nb::handle lines, nb::handle values, nb::handle out) {
  StateCall call(state, Effect::proposes);
  Array array = call.read(lines, columns ? "columns" : "rows");
  array.expect(array.rank() <= 1 ? Shape{-1} : Shape{call.walkers, -1});
  const fdet_index index = call.indices(std::move(array), true);
  const fdet_batch block = call.view(values, "values", state.type, call.batch(), {index.count, state.n});
  const auto ratio = call.scalars(out, call.batch(), call.batch());
  call.apply(columns ? fdet_slater_propose_columns : fdet_slater_propose_rows, &index, &block, &ratio.view);
  return call.give(ratio.array);
}

nb::object sweep(Slater &state, nb::handle proposals, nb::handle thresholds, nb::handle coupling, double power,
                 nb::handle out) {
  StateCall call(state);
  const int64_t n = state.n;
  const auto real = [&](nb::handle argument, const char *name, const Shape &shape) {
    const Array array = call.read(argument, name);
    array.expect(shape);
    return call.view(array, real_type(call.scalar_type_of(array)), 1);
  };
  const fdet_batch rows = call.view(proposals, "proposals", state.type, call.batch(), {n, n});
  const fdet_batch limits = real(thresholds, "thresholds", {call.walkers, n});
  std::optional<fdet_batch> pairs;
  if (!coupling.is_none()) pairs = real(coupling, "coupling", {call.walkers, n, n});
  const Array result = call.result(out, Type::boolean, {call.walkers, n});
  const fdet_mask accepted{Call::result_data(result), 8};
  call.apply(fdet_slater_sweep, &rows, &limits, pointer(pairs), power, &accepted);
  return call.give(result);
}

nb::object ratios(Slater &state, nb::handle row, nb::handle values, nb::handle walkers, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto list = call.list(walkers, "walkers");
  const Offer offer(call, row, values, call.length(list), state.n, state.n, out);
  call.apply(fdet_slater_ratios, &offer.row, &offer.values, &offer.ratios.view, pointer(list));
  return call.give(offer.ratios.array);
}

nb::object ratios_of_all_rows(Slater &state, bool own_vectors, nb::handle values, nb::handle out) {
  StateCall call(state);
  const Shape batch = call.batch();
  const Array array = call.read(values, "values");
  const Shape leading = !own_vectors && array.rank() == 2 ? Shape{} : batch; // one table may serve all
  array.expect(own_vectors ? extended(batch, {state.n, -1, state.n}) : extended(leading, {-1, state.n}));
  const auto result = call.scalars(out, batch, extended(batch, {state.n, array.from_end(2)}));
  const fdet_batch vectors = call.view(array, state.type, leading.size());
  call.apply(own_vectors ? fdet_slater_row_ratios : fdet_slater_ratio_table, &vectors, &result.view);
  return call.give(result.array);
}

nb::object inverse_row(Slater &state, nb::handle row, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const fdet_index index = call.row(row, call.walkers, state.n);
  const auto result = call.scalars(out, call.batch(), extended(call.batch(), {state.n}));
  call.apply(fdet_slater_inverse_row, &index, &result.view);
  return call.give(result.array);
}

nb::object inverse_rows(Slater &state, int64_t first, int64_t count, nb::handle out) {
  if (first < 0 || count < 0 || count > state.n - first) {
    throw nb::value_error(
        nb::str("`first` is {} and `count` is {}, out of range for {} rows").format(first, count, state.n).c_str());
  }
  StateCall call(state);
  const auto result = call.scalars(out, call.batch(), extended(call.batch(), {count, state.n}));
  call.apply(fdet_slater_inverse_rows, first, &result.view);
  return call.give(result.array);
}

} // namespace

void bind_moves(nb::class_<Slater, State> &type) {
  define(type, "propose", &propose);
  define(type, "update", &update);
  define(type, "accept", &accept<Slater, fdet_slater_accept>);
  define(type, "propose_block", &propose_block);
  define(type, "sweep", &sweep);
  define(type, "ratios", &ratios);
  define(type, "ratios_of_all_rows", &ratios_of_all_rows);
  define(type, "inverse_row", &inverse_row);
  define(type, "inverse_rows", &inverse_rows);
}

} // namespace binding
