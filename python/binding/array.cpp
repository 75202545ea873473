#include "array.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

namespace binding {
namespace {

Type classify(nb::dlpack::dtype dtype) {
  using code = nb::dlpack::dtype_code;
  const auto by_width = [&](int narrow, Type if_narrow, Type if_wide, Type otherwise) {
    if (dtype.bits == narrow) return if_narrow;
    return dtype.bits == 2 * narrow ? if_wide : otherwise;
  };
  switch (static_cast<code>(dtype.code)) {
  case code::Float: return by_width(32, Type::float32, Type::float64, Type::other);
  case code::Complex: return by_width(64, Type::complex64, Type::complex128, Type::other);
  case code::Int: return by_width(32, Type::int32, Type::int64, Type::other_integer);
  case code::UInt: return Type::other_integer;
  case code::Bool: return Type::boolean;
  default: return Type::other;
  }
}

struct Axis {
  int64_t length = 1, stride = 1;
};

// The axes from `first` to before `last` as one, if a single stride walks through them.
std::optional<Axis> merge(const Array &array, size_t first, size_t last) {
  Axis merged;
  for (size_t i = last; i-- > first;) {
    const int64_t length = array.memory.shape_ptr()[i], stride = array.memory.stride(i);
    if (length == 1) continue;
    if (merged.length == 1) merged.stride = stride;
    if (stride != merged.length * merged.stride && array.memory.size() > 0) return std::nullopt;
    merged.length *= length;
  }
  return merged;
}

// Whether each axis repeats itself or steps over all the finer ones. A sliding window does neither.
bool are_nested(std::array<Axis, 3> axes) {
  std::sort(axes.begin(), axes.end(), [](Axis a, Axis b) { return std::abs(a.stride) < std::abs(b.stride); });
  int64_t span = 0;
  for (const Axis &axis : axes) {
    if (axis.length > 1 && axis.stride != 0 && std::abs(axis.stride) <= span) return false;
    span += std::abs(axis.stride) * (axis.length - 1);
  }
  return true;
}

bool is_aligned(const Array &array) {
  const bool complex = array.type == Type::complex64 || array.type == Type::complex128;
  return reinterpret_cast<uintptr_t>(array.data()) % (array.memory.itemsize() / (complex ? 2 : 1)) == 0;
}

} // namespace

const char *name_of(Type type) {
  constexpr std::array names{"", "float32", "float64", "complex64", "complex128", "int32", "int64", "bool", ""};
  return names[static_cast<size_t>(type)];
}

int64_t product(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Shape extended(Shape shape, std::initializer_list<int64_t> more) {
  shape.insert(shape.end(), more);
  return shape;
}

nb::tuple to_tuple(const Shape &shape) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(shape.size())));
  if (!tuple.is_valid()) throw nb::python_error();
  Py_ssize_t i = 0;
  for (const int64_t length : shape) PyTuple_SetItem(tuple.ptr(), i++, nb::int_(length).release().ptr());
  return tuple;
}

std::string to_text(const Shape &shape) {
  std::string text;
  for (const int64_t length : shape) text += (text.empty() ? "" : ", ") + (length < 0 ? "m" : std::to_string(length));
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

bool Array::open(nb::handle exported, bool writable) {
  nb::ndarray<> target;
  if (!(writable ? nb::try_cast(exported, target, false) : nb::try_cast(exported, memory, false))) return false;
  if (writable) memory = nb::ndarray<nb::ro>(target);
  type = classify(memory.dtype());
  return true;
}

void Array::expect(const Shape &wanted) const {
  const auto fits = [](int64_t length, int64_t given) { return length < 0 || length == given; };
  if (!std::equal(wanted.begin(), wanted.end(), memory.shape_ptr(), memory.shape_ptr() + rank(), fits))
    refuse_shape(to_text(wanted));
}

void Array::refuse_shape(const std::string &wanted) const {
  const std::string message = "`" + std::string(name) + "` has shape " + to_text(shape()) + ", and must have " + wanted;
  throw nb::value_error(message.c_str());
}

void Array::refuse_type(const std::string &wanted) const {
  const nb::str message =
      nb::str("`{}` has type {}, and must be {}").format(name, source.attr("dtype"), wanted.c_str());
  throw nb::type_error(message.c_str());
}

std::optional<fdet_batch> Array::view(size_t batch) const {
  const size_t last = rank() > batch ? rank() - 1 : batch;
  const auto matrices = merge(*this, 0, batch), rows = merge(*this, batch, last), columns = merge(*this, last, rank());
  if (!matrices || !rows || !columns) return std::nullopt;
  if (memory.size() > 0 && !(is_aligned(*this) && are_nested({*matrices, *rows, *columns}))) return std::nullopt;
  return fdet_batch{data(),           nullptr,      static_cast<fdet_type>(type),
                    matrices->length, rows->length, columns->length,
                    matrices->stride, rows->stride, columns->stride};
}

bool Array::is_dense() const {
  const auto all = merge(*this, 0, rank());
  return memory.size() == 0 || (all && all->stride == 1 && is_aligned(*this));
}

} // namespace binding
