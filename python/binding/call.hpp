// One call from Python: its arguments become descriptors, its results are allocated, and it runs without the GIL.
#pragma once

#include <array>

#include "array.hpp"
#include "flight.hpp"

namespace binding {

// The methods of one fermidet._kinds.Kind, which says what they do, looked up once. Some may be None.
struct Place {
  explicit Place(const nb::object &source);

  nb::object kind, array_type, take, claim, compact, empty, to_dlpack, finish, stream, numpy_integer;
  std::array<nb::object, static_cast<size_t>(Type::other_integer)> dtypes;
  std::string device;
  bool waits;
};

class Call {
public:
  Call(const Place &where, std::shared_ptr<Context> own) : place(where), context(std::move(own)) { held.reserve(8); }
  explicit Call(const Place &where) : Call(where, shared_context(where.device)) {}

  // ---- Inputs. The call keeps alive what the descriptors point to.
  Array read(nb::handle argument, const char *name) const;
  // The scalar type in which the array is computed with, and the one that holds both it and `other`.
  fdet_type scalar_type_of(const Array &array) const;
  fdet_type common_type(const Array &array, fdet_type other) const;
  fdet_batch view(Array array, fdet_type type, size_t batch);
  fdet_batch view(nb::handle argument, const char *name, fdet_type type, const Shape &batch,
                  std::initializer_list<int64_t> inner);
  void *dense(Array array, Type type);
  void keep(Array array) { held.push_back(std::move(array)); }
  // Lists of indices along the last axis, or single ones if not `listed`; one for each walker if an axis is left.
  fdet_index indices(Array array, bool listed);
  std::optional<fdet_mask> mask(nb::handle argument, const char *name, int64_t walkers);

  // ---- Results. `out` may be None.
  Array result(nb::handle out, Type type, const Shape &shape) const;
  static fdet_batch result_view(const Array &result, size_t batch);
  static void *result_data(const Array &result);
  // Device memory for the length of the call.
  double *scratch(int64_t count);
  Rounded rounded(const Array &result);
  nb::object give(const Array &result) const;

  template <class Work> void run(Work &&work) {
    void *stream = nullptr;
    std::shared_ptr<void> owner = current_stream(stream);
    const auto on_stream = [&](fdet_context *handle) {
      if (owner) {
        check(fdet_context_set_stream(handle, stream));
        owner.swap(context->stream_owner);
      }
      work(handle);
      if (place.waits) check(fdet_synchronize(handle));
    };
    use_without_gil(*context, on_stream, !overwrites_input());
  }

  const Place &place;

private:
  bool open(Array &array, bool writable) const;
  void compact(Array &array, Type type) const;
  std::shared_ptr<void> current_stream(void *&stream) const;
  // Such a call is never stopped, because it would leave neither its input nor its result.
  bool overwrites_input() const;

  std::shared_ptr<Context> context;
  std::vector<Array> held;
  mutable std::vector<const void *> outs; // where the caller's `out` arrays start
  std::vector<std::vector<double>> host_scratch;
};

// Where a call puts its determinants.
struct Determinants {
  Determinants(Call &call, nb::handle sign_out, nb::handle logabsdet_out, fdet_type type, const Shape &shape)
      : sign(call.result(sign_out, type_of(type), shape)),
        logabsdet(call.result(logabsdet_out, type_of(real_type(type)), shape)), signs(call.rounded(sign)),
        logarithms(call.rounded(logabsdet)) {}

  void round(fdet_context *context) const {
    signs.round(context);
    logarithms.round(context);
  }

  Array sign, logabsdet;
  Rounded signs, logarithms;
};

template <class T> const T *pointer(const std::optional<T> &value) { return value ? &*value : nullptr; }

inline auto optional_argument(size_t /*place*/) { return nb::arg().none(); }

template <class Scope, class Function, size_t... Index>
void define_with(Scope &scope, const char *name, Function function, std::index_sequence<Index...> /*arguments*/) {
  scope.def(name, function, optional_argument(Index)...);
}

// Binds a function or method whose arguments may be None, which nanobind has to be told for each.
template <class Scope, class Result, class... Arguments>
void define(Scope &scope, const char *name, Result (*function)(Arguments...)) {
  constexpr size_t self = std::is_same_v<Scope, nb::module_> ? 0 : 1;
  define_with(scope, name, function, std::make_index_sequence<sizeof...(Arguments) - self>());
}

// An object of the module fermidet._errors.
nb::object from_errors(const char *name);

void bind_matrix_functions(nb::module_ &module);
void bind_state(nb::module_ &module);
void bind_xla_handlers(nb::module_ &module);

} // namespace binding
