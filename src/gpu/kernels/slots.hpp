// From a kernel's items to the matrices of a view.
#pragma once

#include "arithmetic.h"
#include "common.hpp"

namespace fdet {

// Negative if the item is skipped.
FDET_DEVICE int64_t slot_of(const fdet_slots &slots, int64_t item) {
  return slots.list ? slots.list[slots.first + item] : slots.first + item;
}

// A launch that could need more groups than a grid has goes in pieces of this many.
constexpr int64_t most_groups = int64_t{1} << 21;

} // namespace fdet
