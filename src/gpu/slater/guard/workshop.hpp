// The locks of the workshops, in which one group inverts a matrix for a guard.
#pragma once

#include "gpu/slater/walker.hpp"

namespace fdet {

// Waits for a free one, and returns its number. It ends with a barrier.
FDET_DEVICE int lock_workshop(const Group &group, const fdet_workshops &workshops, int64_t w) {
  int shop = static_cast<int>(w % workshops.count);
  while (!group.barrier_any(group.thread() == 0 && port::try_lock(workshops.locks + shop)))
    shop = shop + 1 < workshops.count ? shop + 1 : 0;
  return shop;
}

// A barrier must come before this.
FDET_DEVICE void unlock_workshop(const Group &group, const fdet_workshops &workshops, int shop) {
  if (group.thread() == 0) port::unlock(workshops.locks + shop);
}

} // namespace fdet
