// Moves and ratios of a Slater state.
#include "../rows.hpp"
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
  const Sweep given(call, proposals, thresholds, coupling, out);
  call.apply(fdet_slater_sweep, &given.proposals, &given.thresholds, pointer(given.coupling), power, &given.accepted);
  return call.give(given.result);
}

nb::object ratios(Slater &state, nb::handle row, nb::handle values, nb::handle walkers, nb::handle out) {
  StateCall call(state, Effect::keeps);
  const auto list = call.list(walkers, "walkers");
  const Offer offer(call, row, values, call.length(list), state.n, state.n, out);
  call.apply(fdet_slater_ratios, &offer.row, &offer.values, &offer.ratios.view, pointer(list));
  return call.give(offer.ratios.array);
}

} // namespace

void bind_moves(nb::class_<Slater, State> &type) {
  define(type, "propose", &propose);
  define(type, "update", &update);
  define(type, "accept", &accept<Slater, fdet_slater_accept>);
  define(type, "propose_block", &propose_block);
  define(type, "sweep", &sweep);
  define(type, "ratios", &ratios);
  define(type, "ratios_of_all_rows", &ratios_of_all_rows<Slater, fdet_slater_row_ratios, fdet_slater_ratio_table>);
  define(type, "inverse_row", &inverse_row<Slater, fdet_slater_inverse_row>);
  define(type, "inverse_rows", &inverse_rows<Slater, fdet_slater_inverse_rows>);
}

} // namespace binding
