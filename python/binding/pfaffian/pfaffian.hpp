// The parts of bind_pfaffian.
#pragma once

#include "../call.hpp"

namespace binding {

void bind_pfaffian_state(nb::module_ &module);

} // namespace binding
