// Moves and ratios of a Slater state.
#include "../rows.hpp"
#include "slater.hpp"

namespace binding {
namespace {

nb::object sweep(Slater &state, nb::handle proposals, nb::handle thresholds, nb::handle coupling, double power,
                 nb::handle out) {
  StateCall call(state);
  const Sweep given(call, proposals, thresholds, coupling, out);
  call.apply(fdet_slater_sweep, &given.proposals, &given.thresholds, pointer(given.coupling), power, &given.accepted);
  return call.give(given.result);
}

} // namespace

void bind_moves(nb::class_<Slater, State> &type) {
  define(type, "propose", &propose<Slater, fdet_slater_propose>);
  define(type, "update", &update<Slater, fdet_slater_update>);
  define(type, "accept", &accept<Slater, fdet_slater_accept>);
  define(type, "propose_rows", &propose_block<Slater, fdet_slater_propose_rows>);
  define(type, "propose_columns", &propose_block<Slater, fdet_slater_propose_columns, true>);
  define(type, "sweep", &sweep);
  define(type, "ratios", &ratios<Slater, fdet_slater_ratios>);
  define(type, "ratios_of_all_rows", &ratios_of_all_rows<Slater, fdet_slater_row_ratios, fdet_slater_ratio_table>);
  define(type, "inverse_row", &inverse_row<Slater, fdet_slater_inverse_row>);
  define(type, "inverse_rows", &inverse_rows<Slater, fdet_slater_inverse_rows>);
}

} // namespace binding
