/* A C program outside the checkout. The inverse of [[2, 1], [0, 4]] is exact in binary. */
#include <fermidet.h>
#include <stdio.h>

int main(void) {
  double a[] = {2, 1, 0, 4};
  const fdet_batch view = fdet_row_major(FDET_FLOAT64, a, 1, 2, 2);
  fdet_context *context = NULL;
  if (fdet_context_create("cpu", NULL, &context) || fdet_invert(context, &view, &view, NULL, NULL, NULL, 0)) {
    puts(fdet_last_error());
  }
  fdet_context_destroy(context);
  return !(a[0] == 0.5 && a[1] == -0.125 && a[2] == 0 && a[3] == 0.25);
}
