// The derivative of a determinant, for the matrices that have no inverse to give it.
#pragma once

#include "fermidet.h"

namespace binding {

// Takes what fdet_invert left in `dual` and `info`, and overwrites dual[w] with the cofactor matrix of a[w] wherever
// info[w] is not 0 and a[w] is finite. Both batches are row-major without padding. It waits for the device, and
// computes on the host.
void fill_in_cofactors(fdet_context *context, const fdet_batch &a, const fdet_batch &dual, const int32_t *info);

// The same for the Pfaffian of the skew part. Its cofactor (i, j) is its derivative by entry (i, j) of that part.
void fill_in_skew_cofactors(fdet_context *context, const fdet_batch &a, const fdet_batch &dual, const int32_t *info);

} // namespace binding
