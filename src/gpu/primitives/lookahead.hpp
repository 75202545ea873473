// Asking the cache for memory ahead of its use.
#pragma once

#include "gpu/primitives/blocks.h"
#include "gpu/primitives/common.hpp"

namespace fdet {

// Asks for some scalars ahead of their use: this thread's part, of so many.
template <class T>
FDET_DEVICE void prefetch([[maybe_unused]] const T *first, int count, int thread = 0, int threads = 1) {
  constexpr int step = 2 * FDET_SECTOR_BYTES / sizeof(T);
  FDET_NO_UNROLL
  for (int j = thread * step; j < count; j += threads * step) {
#ifdef FDET_PREFETCH
    FDET_PREFETCH(first + j);
#endif
  }
}

// Groups that start together all wait for device memory together, and then all leave it idle. So the one that has
// matrix w of the view asks for that of a later group.
FDET_DEVICE void look_ahead(const fdet_lookahead &ahead, const fdet_batch &view, int64_t w, int thread, int threads) {
  const int64_t later = w + ahead.matrices;
  if (later >= ahead.end) return;
  const void *start =
      view.pointers ? view.pointers[later] : static_cast<const char *>(view.data) + later * ahead.stride;
  prefetch(static_cast<const char *>(start), ahead.bytes, thread, threads);
}

} // namespace fdet
