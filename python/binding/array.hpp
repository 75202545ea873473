// An argument or result as DLPack describes it, and the views of it that the C library takes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <optional>
#include <vector>

#include "context.hpp"

namespace binding {

namespace nb = nanobind;

// The four scalar types keep their numbers from fdet_type.
enum class Type : uint8_t { other, float32, float64, complex64, complex128, int32, int64, boolean, other_integer };

const char *name_of(Type type);
inline Type type_of(fdet_type type) { return static_cast<Type>(type); }
inline bool is_scalar(Type type) { return type >= Type::float32 && type <= Type::complex128; }
inline bool is_integer(Type type) { return type == Type::int32 || type == Type::int64 || type == Type::other_integer; }

using Shape = std::vector<int64_t>;

int64_t product(const Shape &shape);
Shape extended(Shape shape, std::initializer_list<int64_t> more);
nb::tuple to_tuple(const Shape &shape);
// As Python prints a shape, with "m" for a negative length.
std::string to_text(const Shape &shape);

struct Array {
  const char *name;
  nb::object source;
  nb::ndarray<nb::ro> memory{};
  Type type = Type::other;

  // Reads an object that speaks DLPack, or a capsule, and tells whether it could.
  bool open(nb::handle exported, bool writable);

  size_t rank() const { return memory.ndim(); }
  void *data() const { return const_cast<void *>(memory.data()); }
  int32_t bits() const { return memory.dtype().bits; }
  // The length of an axis, counted from the last, which is 1.
  int64_t from_end(size_t axis) const { return memory.shape_ptr()[rank() - axis]; }
  Shape shape(size_t dropped = 0) const { return {memory.shape_ptr(), memory.shape_ptr() + rank() - dropped}; }

  // Raises ValueError unless the array has this shape, in which a negative length stands for any.
  void expect(const Shape &wanted) const;
  [[noreturn]] void refuse_shape(const std::string &wanted) const;
  [[noreturn]] void refuse_type(const std::string &wanted) const;

  // The first `batch` axes count matrices, the last is their columns, and those between are their rows. Empty if the
  // strides or the alignment do not allow that.
  std::optional<fdet_batch> view(size_t batch) const;
  bool is_dense() const;
};

} // namespace binding
