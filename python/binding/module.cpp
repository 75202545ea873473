// The module fermidet._native: errors, devices, settings and memory.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"

namespace binding {

void bind_lattice(nb::module_ &module);
void bind_pfaffian(nb::module_ &module);
void bind_expansion(nb::module_ &module);

namespace {

void translate(const std::exception_ptr &thrown, void * /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure &failure) {
    if (failure.status == FDET_ERROR_INTERRUPTED) return PyErr_SetNone(PyExc_KeyboardInterrupt);
    PyErr_SetString(from_errors("BY_STATUS")[nb::int_(static_cast<int>(failure.status))].ptr(), failure.what());
  }
}

int32_t device_count(const std::string &back_end) {
  int32_t count = 0;
  check(fdet_device_count(back_end.c_str(), &count));
  return count;
}

std::string describe_device(const std::string &device) {
  Context context(device);
  std::string description;
  use_without_gil(context, [&](fdet_context *handle) { description = fdet_context_description(handle); });
  return description;
}

// Memory of the C library, for a framework whose own arrays may not be written to.
struct Block {
  ~Block() {
    if (!data) return;
    use_without_gil(*context, [&](fdet_context *handle) { fdet_free(handle, FDET_MEMORY_DEVICE, data); });
  }

  std::shared_ptr<Context> context;
  void *data = nullptr;
};

nb::ndarray<nb::array_api> allocate(const std::string &device, std::tuple<int, int> dlpack_device,
                                    const std::vector<size_t> &shape, std::tuple<uint8_t, uint8_t> dlpack_type) {
  const nb::dlpack::dtype dtype{std::get<0>(dlpack_type), std::get<1>(dlpack_type), 1};
  size_t bytes = dtype.bits / 8;
  for (const size_t length : shape)
    if (__builtin_mul_overflow(bytes, std::max<size_t>(length, 1), &bytes)) throw std::bad_alloc();
  auto *const block = new Block{shared_context(device)};
  const nb::capsule owner(block, [](void *unused) noexcept { delete static_cast<Block *>(unused); });
  use_without_gil(*block->context,
                  [&](fdet_context *handle) { check(fdet_allocate(handle, FDET_MEMORY_DEVICE, bytes, &block->data)); });
  const auto [device_type, ordinal] = dlpack_device;
  return {block->data, shape.size(), shape.data(), owner, nullptr, dtype, device_type, ordinal};
}

} // namespace
} // namespace binding

NB_MODULE(_native, module) { // NOLINT(performance-unnecessary-value-param)
  using namespace binding;
  nb::set_leak_warnings(false); // places and their kinds refer to each other, and live as long as the process
  nb::register_exception_translator(translate);
  Flight::prepare();

  nb::class_<Place>(module, "Place").def(nb::init<nb::object>());
  module.attr("VERSION") = fdet_version();
  module.attr("MAX_ORDER") = FDET_MAX_ORDER;
  module.def("configure", [](int32_t threads, size_t workspace_limit, int provider) {
    configure({threads, workspace_limit, static_cast<fdet_provider>(provider)});
  });
  module.def("device_count", &device_count);
  module.def("describe_device", &describe_device);
  module.def("allocate", &allocate);
  bind_matrix_functions(module);
  bind_state(module);
  bind_lattice(module);
  bind_pfaffian(module);
  bind_expansion(module);
#ifdef FERMIDET_XLA
  bind_xla_handlers(module);
#endif
}
