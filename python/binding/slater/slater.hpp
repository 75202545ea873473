// A Slater state. fermidet/_slater.py and _rows.py document the methods.
#pragma once

#include "../state.hpp"

namespace binding {

struct Slater final : StateOf<fdet_slater, fdet_slater_destroy> {
  // `options.determinants` is 0 where the arrays have no axis for them.
  Slater(const Place &where, fdet_type scalar, int64_t order, int64_t count, const fdet_slater_options &options);
  void describe() override;

  const int64_t n;
};

void bind_moves(nb::class_<Slater, State> &type);

} // namespace binding
