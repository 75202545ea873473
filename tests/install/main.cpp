// A C++ program outside the checkout, with std::complex as it is. The inverse of 2i is -i/2, and its sign is i.
#include <fermidet.h>

#include <complex>
#include <iostream>
#include <memory>

int main() {
  using complex = std::complex<double>;
  complex a{0, 2};
  complex sign;
  const fdet_batch view = fdet_row_major(FDET_COMPLEX128, &a, 1, 1, 1);
  fdet_context *opened = nullptr;
  const fdet_status status = fdet_context_create("cpu", nullptr, &opened);
  const std::unique_ptr<fdet_context, decltype(&fdet_context_destroy)> context(opened, fdet_context_destroy);
  if (status != FDET_OK ||
      fdet_invert(context.get(), &view, &view, reinterpret_cast<double *>(&sign), nullptr, nullptr, 0) != FDET_OK) {
    std::cerr << fdet_last_error() << '\n';
  }
  return a == complex{0, -0.5} && sign == complex{0, 1} ? 0 : 1;
}
