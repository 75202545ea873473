#include "state.hpp"

namespace binding {

uint64_t Proposers::this_thread() {
  static std::atomic<uint64_t> count{0};
  thread_local const uint64_t number = ++count;
  return number;
}

void Proposers::check_commit() const {
  if (!overtaken.empty() && overtaken.count(this_thread())) {
    throw std::runtime_error("another thread has made a proposal on this state since this thread's, which is lost: "
                             "give each thread its own state, or hold a lock from `propose` to `accept`");
  }
}

void Proposers::note(Effect effect) {
  if (effect == Effect::keeps || (effect == Effect::cancels && !latest && overtaken.empty())) return;
  const uint64_t caller = this_thread();
  const bool commits = effect == Effect::commits || effect == Effect::commits_and_proposes;
  if (commits || latest == caller) latest = 0;
  if (!overtaken.empty()) overtaken.erase(caller);
  if (effect != Effect::proposes && effect != Effect::commits_and_proposes) return;
  if (latest) overtaken.insert(latest);
  latest = caller;
}

fdet_index PopulationCall::row(nb::handle argument, int64_t count, int64_t n) {
  if (PyLong_CheckExact(argument.ptr()) || nb::isinstance(argument, place.numpy_integer)) {
    int64_t number = -1;
    if (!nb::try_cast(argument, number) || number < 0 || number >= n) from_errors("refuse_index")("row", argument, n);
    return fdet_row(number);
  }
  Array array = read(argument, "row");
  if (array.rank() > 0) array.expect({count});
  return indices(std::move(array), false);
}

std::optional<fdet_index> PopulationCall::list(nb::handle argument, const char *name) {
  if (argument.is_none()) return std::nullopt;
  Array array = read(argument, name);
  array.expect({-1});
  const fdet_index listed = indices(std::move(array), true);
  // A GPU would report a bad entry only later, which cannot be helped for its own arrays.
  if (PyList_Check(argument.ptr()) || PyTuple_Check(argument.ptr()) || PyRange_Check(argument.ptr()))
    from_errors("check_indices")(name, argument, walkers);
  return listed;
}

PopulationCall::Result PopulationCall::scalars(nb::handle out, const Shape &leading, const Shape &shape) const {
  Array array = result(out, type_of(population.type), shape);
  const fdet_batch found = result_view(array, leading.size());
  return {std::move(array), found};
}

void PopulationCall::begin() const {
  if (population.walkers != walkers)
    throw std::runtime_error("another thread changed the number of walkers during this call");
  if (effect == Effect::commits || effect == Effect::commits_and_proposes) population.proposers.check_commit();
}

bool in_single(nb::handle precision, fdet_type type) {
  return !precision.is_none() && !nb::cast<bool>(from_errors("wants_double")(precision, is_single(type)));
}

namespace {

void synchronize(State &state) {
  Call(state.place, state.context).run([](fdet_context *context) { check(fdet_synchronize(context)); });
}

size_t bytes(State &state) {
  size_t held = 0;
  use_without_gil(*state.context, [&](fdet_context *context) { held = fdet_context_bytes(context); });
  return held;
}

} // namespace

void bind_state(nb::module_ &module) {
  nb::class_<State>(module, "State")
      .def_prop_ro("delay", [](const State &state) { return state.delay.load(); })
      .def_prop_ro("tolerance", [](const State &state) { return state.tolerance.load(); })
      .def_prop_ro("walkers", [](const State &state) { return state.walkers.load(); })
      .def_prop_ro("capacity", [](const State &state) { return state.capacity.load(); })
      .def_prop_ro("dtype", [](const State &state) { return state.place.dtypes[state.type]; })
      .def_prop_ro("nbytes", &bytes)
      .def("synchronize", &synchronize);
  bind_slater(module);
}

} // namespace binding
