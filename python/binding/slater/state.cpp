// Making, loading and reading a Slater state.
#include "../rows.hpp"
#include "slater.hpp"

namespace binding {

Slater::Slater(const Place &where, fdet_type scalar, int64_t order, int64_t count, const fdet_slater_options &options)
    : StateOf(where, scalar, options.determinants), n(order) {
  create(
      [&](fdet_context *own, fdet_slater **made) { return fdet_slater_create(own, type, n, count, &options, made); });
}

void Slater::describe() {
  fdet_slater_shape shape{};
  shape.size = sizeof shape;
  check(fdet_slater_describe(handle, &shape));
  walkers = shape.walkers;
  capacity = shape.capacity;
  delay = shape.delay;
  tolerance = shape.tolerance;
}

namespace {

void load(Slater &state, nb::handle a, nb::handle walkers, nb::handle inverse, nb::handle sign, nb::handle logabsdet,
          bool transpose) {
  StateCall call(state);
  const auto list = call.list(walkers, "walkers");
  const Shape batch = call.batch(call.length(list));
  const fdet_batch matrices = call.view(a, "a", state.type, batch, {state.n, state.n});
  if (inverse.is_none()) return call.apply(fdet_slater_load, &matrices, pointer(list));
  const fdet_batch inverses = call.view(inverse, "inverse", state.type, batch, {state.n, state.n});
  // Widened by the C library, because JAX may have no doubles.
  std::vector<std::pair<fdet_batch, fdet_batch>> copies;
  const auto widen = [&](nb::handle argument, const char *name, bool complex) -> const double * {
    if (argument.is_none()) return nullptr;
    const Array array = call.read(argument, name);
    array.expect(batch);
    const fdet_type type = scalar_type(complex, is_single(call.scalar_type_of(array)));
    double *const wide = call.scratch(product(batch) * (complex ? 2 : 1));
    copies.emplace_back(call.view(array, type, batch.size()),
                        fdet_row_major(scalar_type(complex, false), wide, product(batch), 1, 1));
    return wide;
  };
  const double *const signs = widen(sign, "sign", is_complex(state.type));
  const double *const logarithms = widen(logabsdet, "logabsdet", false);
  call.run([&](fdet_slater *slater, fdet_context *context) {
    for (const auto &[from, to] : copies) check(fdet_convert(context, 'N', &from, &to));
    check(fdet_slater_load_inverse(slater, &matrices, pointer(list), &inverses, signs, logarithms,
                                   transpose ? FDET_TRANSPOSE : 0));
  });
}

std::unique_ptr<Slater> from_matrices(const Place &place, nb::handle a, int64_t delay, int64_t capacity,
                                      double tolerance, nb::handle precision) {
  const Call call(place);
  const Array array = call.read(a, "a");
  const Shape shape = array.shape();
  const bool stacked = shape.size() == 4 && shape[1] > 0;
  if ((shape.size() != 3 && !stacked) || array.from_end(1) != array.from_end(2))
    array.refuse_shape("(walkers, n, n) or (walkers, determinants, n, n), with at least one determinant");
  const fdet_type type = call.scalar_type_of(array);
  const int64_t stack = stacked ? shape[1] : 0;
  const fdet_slater_options options{sizeof options, delay, capacity, stack, in_single(precision, type), tolerance, 0};
  auto state = std::make_unique<Slater>(place, type, shape.back(), shape[0], options);
  load(*state, array.source, nb::none(), nb::none(), nb::none(), nb::none(), false);
  return state;
}

fdet_slater_shape describe_packed(const Bytes &data) {
  fdet_slater_shape shape{};
  shape.size = sizeof shape;
  check(fdet_packed_describe(data.data(), data.size(), &shape));
  return shape;
}

// The number of walkers, and the bytes of one's matrices and inverses.
nb::tuple measure_packed(const Bytes &data) {
  const fdet_slater_shape shape = describe_packed(data);
  const int64_t scalar = int64_t{is_single(shape.type) ? 4 : 8} * (is_complex(shape.type) ? 2 : 1);
  return nb::make_tuple(shape.walkers, 2 * shape.determinants * shape.n * shape.n * scalar);
}

std::unique_ptr<Slater> from_packed(const Place &place, const Bytes &data, bool stacked, int64_t delay,
                                    int64_t capacity, double tolerance, nb::handle precision) {
  const fdet_slater_shape shape = describe_packed(data);
  const int64_t stack = stacked || shape.determinants > 1 ? shape.determinants : 0;
  const bool single = in_single(precision, shape.type);
  const fdet_slater_options options{sizeof options, delay ? delay : shape.delay, capacity, stack, single, tolerance, 0};
  auto state = std::make_unique<Slater>(place, shape.type, shape.n, 0, options);
  unpack<Slater, fdet_slater_unpack>(*state, data, nb::none());
  return state;
}

nb::tuple shape(Slater &state) { return to_tuple(extended(StateCall(state).batch(), {state.n, state.n})); }

} // namespace

void bind_slater(nb::module_ &module) {
  auto type = bind_kind<Slater, fdet_slater_info, fdet_slater_inversions, fdet_slater_gather, fdet_slater_packed_bytes,
                        fdet_slater_pack, fdet_slater_unpack>(module, "Slater");
  type.def_prop_ro("shape", &shape);
  define(module, "from_matrices", &from_matrices);
  define(module, "from_packed", &from_packed);
  define(module, "measure_packed", &measure_packed);
  define(type, "load", &load);
  define(type, "matrix", &matrix<Slater, fdet_slater_matrix>);
  define(type, "inverse", &inverse<Slater, fdet_slater_inverse>);
  define(type, "slogdet", &sign_and_logarithm<Slater, fdet_slater_slogdet>);
  define(type, "pending", &integers<Slater, fdet_slater_pending>);
  define(type, "drift", &drift<Slater, fdet_slater_drift>);
  define(type, "refresh", &refresh<Slater, fdet_slater_refresh>);
  define(type, "flush", &plain<Slater, fdet_slater_flush>);
  bind_moves(type);
}

} // namespace binding
