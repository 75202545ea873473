/* The schedules of flushes: by a kernel that holds the rows, by one that streams them, or else by matrix products. */
#include "gpu/flush/flush.h"
#include "gpu/blas/blas.h"
#include "gpu/slater/tuning.h"

static fdet_batch rows_of(const fdet_windows *s, void *squares, int64_t top, int64_t count) {
  return fdet_gpu_block(fdet_gpu_padded(s->type, squares, s->count, s->n, s->n), top, count, 0, s->n);
}

static fdet_batch spare_rows(const fdet_windows *s, int which, int32_t count) {
  return fdet_gpu_block(fdet_gpu_padded(s->type, s->spare[which], s->count, s->delay, s->n), 0, count, 0, s->n);
}

static fdet_status apply_window(fdet_device *device, const fdet_flushing *flushing) {
  const fdet_windows *s = &flushing->windows;
  const int32_t depth = flushing->depth, height = fdet_rows_reached(flushing);
  const fdet_batch core = {s->core, NULL, s->type, s->count, depth, depth, (int64_t)s->delay * s->delay, s->delay, 1};
  const fdet_batch dual = rows_of(s, s->dual, flushing->reach == FDET_TO_BAND ? flushing->band.top : 0, height);
  const fdet_batch stale = spare_rows(s, 1, depth), fresh = spare_rows(s, 2, depth);
  FDET_TRY(fdet_launch_open_window(device->port, flushing));
  if (!fdet_is_single(s->type)) FDET_TRY(fdet_gpu_multiply(device, 1, core, stale, 0, fresh));
  FDET_TRY(fdet_gpu_correct(device, dual, spare_rows(s, 0, depth), fresh, fdet_gpu_block(stale, 0, depth, 0, height)));
  return fdet_launch_close_window(device->port, flushing);
}

/* The banded rows lie together and are fresh, so both factors are used where they are. */
static fdet_status apply_banded(fdet_device *device, const fdet_flushing *flushing) {
  const fdet_windows *s = &flushing->windows;
  const int32_t depth = flushing->depth, top = flushing->band.top, below = top + flushing->band.rows;
  const fdet_band rest[] = {{0, top}, {below, s->n - below}};
  const fdet_batch news = rows_of(s, s->matrix, top, depth), fresh = rows_of(s, s->dual, top, depth);
  fdet_batch dual[2], products[2];
  for (int i = 0; i < 2; i++) {
    dual[i] = rows_of(s, s->dual, rest[i].top, rest[i].rows);
    products[i] = fdet_gpu_block(spare_rows(s, 0, depth), 0, depth, rest[i].top, rest[i].rows);
    FDET_TRY(fdet_gpu_multiply(device, 1, news, fdet_transposed(dual[i]), 0, products[i]));
  }
  FDET_TRY(fdet_launch_drop_unmoved(device->port, flushing));
  for (int i = 1; i >= 0; i--) FDET_TRY(fdet_gpu_multiply(device, -1, fdet_transposed(products[i]), fresh, 1, dual[i]));
  return FDET_OK;
}

/* By our own product: it takes any pointers, and stops at the end of each matrix's window. */
static fdet_status apply_borrowed(fdet_device *device, const fdet_flushing *flushing) {
  const fdet_windows *s = &flushing->windows;
  const fdet_batch duals = flushing->borrowing.duals, spare = spare_rows(s, 0, flushing->depth);
  const fdet_batch products = fdet_transposed(spare);
  fdet_batch news_then_fresh = spare;
  news_then_fresh.data = s->matrix;
  const fdet_product first = {duals, fdet_transposed(news_then_fresh), products, .alpha = 1, .widths = s->pending};
  const fdet_product second = {products, news_then_fresh, duals, .alpha = -1, .beta = 1, .depths = s->pending};
  FDET_TRY(fdet_launch_multiply(device->port, &first));
  FDET_TRY(fdet_launch_borrowed_step(device->port, flushing, FDET_MAKE_FRESH));
  FDET_TRY(fdet_launch_multiply(device->port, &second));
  return fdet_launch_borrowed_step(device->port, flushing, FDET_STORE_FRESH);
}

fdet_status fdet_gpu_apply_flush(fdet_device *device, const fdet_flushing *flushing) {
  if (flushing->depth == 0) return FDET_OK;
  const int32_t threads = fdet_tuned_flush_threads(&device->port->limits, flushing);
  if (threads) return fdet_launch_fused_flush(device->port, flushing, threads);
  if (flushing->spared > 0) return FDET_OK; /* it was only for speed */
  const int32_t strips = fdet_tuned_streamed_strips(&device->port->limits, flushing);
  if (strips) return fdet_launch_streamed_flush(device->port, flushing, strips);
  if (flushing->borrowing.homes) return apply_borrowed(device, flushing);
  return flushing->reach == FDET_TO_REST ? apply_banded(device, flushing) : apply_window(device, flushing);
}
