// The one handler of XLA's FFI on each platform, which finds the work that a call names.
#include "xla.hpp"

#include <map>
#include <xla/ffi/api/ffi.h>

#include "call.hpp"

namespace binding {
namespace {

namespace ffi = xla::ffi;

auto &works() {
  static std::map<std::string_view, void (*)(const XlaCall &)> all;
  return all;
}

Type classify(ffi::DataType type) {
  switch (type) {
  case ffi::DataType::F32: return Type::float32;
  case ffi::DataType::F64: return Type::float64;
  case ffi::DataType::C64: return Type::complex64;
  case ffi::DataType::C128: return Type::complex128;
  case ffi::DataType::S8:
  case ffi::DataType::S16:
  case ffi::DataType::U8:
  case ffi::DataType::U16:
  case ffi::DataType::U32:
  case ffi::DataType::U64: return Type::other_integer;
  case ffi::DataType::S32: return Type::int32;
  case ffi::DataType::S64: return Type::int64;
  case ffi::DataType::PRED: return Type::boolean;
  default: return Type::other;
  }
}

Buffer buffer_of(const ffi::AnyBuffer &buffer) {
  const auto bits = static_cast<int32_t>(8 * ffi::ByteWidth(buffer.element_type()));
  const auto lengths = buffer.dimensions();
  return {buffer.untyped_data(), classify(buffer.element_type()), bits, {lengths.begin(), lengths.end()}};
}

ffi::Error run(const std::string &device, void *stream, ffi::RemainingArgs operands, std::string_view name,
               ffi::Span<const double> options, ffi::RemainingRets results) try {
  // A context for each of XLA's streams, which it may destroy at any time: the context never has to leave one.
  const std::shared_ptr<Context> owner = shared_context(device, stream);
  XlaCall call{*owner, nullptr, {}, {}, {options.begin(), options.end()}};
  for (size_t i = 0; i < operands.size(); i++)
    call.operands.push_back(buffer_of(operands.get<ffi::AnyBuffer>(i).value()));
  for (size_t i = 0; i < results.size(); i++)
    call.results.push_back(buffer_of(*results.get<ffi::AnyBuffer>(i).value()));
  owner->use([&](fdet_context *context) {
    check(fdet_context_set_stream(context, stream));
    call.context = context;
    works().at(name)(call);
  });
  return ffi::Error::Success();
} catch (const std::exception &failure) {
  return ffi::Error::Internal(std::string("fermidet: ") + failure.what());
}

constexpr auto on_cpu = [](auto... rest) { return run("cpu", nullptr, rest...); };

constexpr auto on_cuda = [](void *stream, int32_t ordinal, auto... rest) {
  return run("cuda:" + std::to_string(ordinal), stream, rest...);
};

constexpr auto on_hip = [](void *stream, int32_t ordinal, auto... rest) {
  return run("hip:" + std::to_string(ordinal), stream, rest...);
};

template <class Binding> auto with_operands(Binding binding) {
  return std::move(binding)
      .RemainingArgs()
      .template Attr<std::string_view>("work")
      .template Attr<ffi::Span<const double>>("options")
      .RemainingRets();
}

auto with_stream() { return ffi::Ffi::Bind().Ctx<ffi::PlatformStream<void *>>().Ctx<ffi::DeviceOrdinal>(); }

XLA_FFI_DEFINE_HANDLER(cpu_handler, on_cpu, with_operands(ffi::Ffi::Bind()));
XLA_FFI_DEFINE_HANDLER(cuda_handler, on_cuda, with_operands(with_stream()));
XLA_FFI_DEFINE_HANDLER(hip_handler, on_hip, with_operands(with_stream()));

} // namespace

XlaWork::XlaWork(const char *name, void (*work)(const XlaCall &)) noexcept { works().emplace(name, work); }

fdet_type Buffer::scalar_type() const {
  if (!is_scalar(type)) throw std::invalid_argument("an array must be float32, float64, complex64 or complex128");
  return static_cast<fdet_type>(type);
}

XlaDeterminants::XlaDeterminants(const XlaCall &call) {
  const fdet_type type = call.results[0].scalar_type();
  const int64_t count = product(call.results[0].shape);
  auto *const scratch = static_cast<double *>(call.results[2].data);
  signs = {type, count, call.results[0].data, is_single(type) ? scratch : nullptr};
  logarithms = {real_type(type), count, call.results[1].data, is_single(type) ? scratch + 2 * count : nullptr};
}

// In float32 both are one batch of two, since a small call's time is that of its launches.
void XlaDeterminants::round(fdet_context *context) const {
  if (signs.type != FDET_FLOAT32) {
    signs.round(context);
    logarithms.round(context);
    return;
  }
  fdet_batch from = fdet_row_major(FDET_FLOAT64, signs.scratch, 2, 1, signs.count);
  fdet_batch to = fdet_row_major(FDET_FLOAT32, signs.result, 2, 1, signs.count);
  from.stride = logarithms.target() - signs.target();
  to.stride = (reinterpret_cast<intptr_t>(logarithms.result) - reinterpret_cast<intptr_t>(signs.result)) /
              static_cast<intptr_t>(sizeof(float));
  check(fdet_convert(context, 'N', &from, &to));
}

void bind_xla_handlers(nb::module_ &module) {
  nb::dict handlers;
  handlers["cpu"] = nb::capsule(reinterpret_cast<void *>(cpu_handler));
  handlers["CUDA"] = nb::capsule(reinterpret_cast<void *>(cuda_handler));
  handlers["ROCM"] = nb::capsule(reinterpret_cast<void *>(hip_handler));
  module.attr("XLA_HANDLERS") = handlers;
  nb::list names;
  for (const auto &work : works()) names.append(nb::str(work.first.data(), work.first.size()));
  module.attr("XLA_WORKS") = names;
}

} // namespace binding
