// What every kind of state has: a context of its own, a population, and calls on it. fermidet/_state.py documents the
// methods.
#pragma once

#include <atomic>
#include <nanobind/stl/unique_ptr.h>
#include <set>

#include "call.hpp"

namespace binding {

// What a call that succeeds does to the live proposal.
enum class Effect : uint8_t { cancels, keeps, proposes, commits, commits_and_proposes };

// Which threads expect a proposal of their own to be live. One that does may commit no other. One that does not may,
// so that a state can be handed on between `propose` and `accept`.
class Proposers {
public:
  void check_commit() const;
  void note(Effect effect);

private:
  // Never 0, and never that of a thread that has ended, as the system's numbers may be.
  static uint64_t this_thread();

  uint64_t latest = 0;
  std::set<uint64_t> overtaken;
};

struct State {
  State(const Place &where, fdet_type scalar, int64_t members)
      : place(where), context(std::make_shared<Context>(where.device)), type(scalar), stack(members) {}
  virtual ~State() = default;
  State(const State &) = delete;
  State &operator=(const State &) = delete;

  // Notes the four numbers below, which a call may have changed. Inside Context::use only.
  virtual void describe() = 0;

  const Place place;
  const std::shared_ptr<Context> context;
  const fdet_type type;
  const int64_t stack; // the length of the arrays' axis for a walker's members, or 0 if they have none
  std::atomic<int64_t> walkers{0}, capacity{0}, delay{0};
  std::atomic<double> tolerance{0};
  Proposers proposers; // inside Context::use only
};

// The base of one kind of state, which owns the C library's handle.
template <class Kind, void (*Destroy)(Kind *)> struct StateOf : State {
  using Handle = Kind;
  using State::State;
  ~StateOf() override { Destroy(handle); }

  // For the constructor. `make` takes the context and the place of the handle, and returns a status.
  template <class Make> void create(Make &&make) {
    Call(place, context).run([&](fdet_context *own) {
      check(make(own, &handle));
      describe();
    });
  }

  Handle *handle = nullptr;
};

// Arguments are checked outside the state's lock, so run() makes sure that they were checked for the right population.
class PopulationCall : public Call {
public:
  PopulationCall(State &own, Effect on_proposal)
      : Call(own.place, own.context), walkers(own.walkers), population(own), effect(on_proposal) {}

  // The leading axes of an array with one entry for each member of `count` walkers.
  Shape batch(int64_t count) const { return population.stack ? Shape{count, population.stack} : Shape{count}; }
  Shape batch() const { return batch(walkers); }

  // One of n rows for all of `count` walkers, or one for each.
  fdet_index row(nb::handle argument, int64_t count, int64_t n);
  std::optional<fdet_index> list(nb::handle argument, const char *name);
  int64_t length(const std::optional<fdet_index> &listed) const { return listed ? listed->count : walkers; }

  // A result in the state's type, and its view.
  struct Result {
    Array array;
    fdet_batch view;
  };
  Result scalars(nb::handle out, const Shape &leading, const Shape &shape) const;

  const int64_t walkers;

protected:
  void begin() const;
  void end() const { population.proposers.note(effect); }

private:
  State &population;
  const Effect effect;
};

template <class Own> class StateCall : public PopulationCall {
public:
  using Handle = typename Own::Handle;

  explicit StateCall(Own &own, Effect on_proposal = Effect::cancels) : PopulationCall(own, on_proposal), state(own) {}

  // `work` takes the handle and the context.
  template <class Work> void run(Work &&work) {
    Call::run([&](fdet_context *own) {
      begin();
      work(state.handle, own);
      end();
    });
  }

  // For work that is one call of the C library.
  template <class Receiver, class... Parameters, class... Arguments>
  void apply(fdet_status (*function)(Receiver *, Parameters...), Arguments... arguments) {
    run([&](Handle *handle, fdet_context * /*context*/) { check(function(handle, arguments...)); });
  }

  // The same, for a call that may change the number of walkers, even if it fails.
  template <class... Parameters, class... Arguments>
  void resize(fdet_status (*function)(Handle *, Parameters...), Arguments... arguments) {
    run([&](Handle *handle, fdet_context * /*context*/) {
      const fdet_status status = function(handle, arguments...);
      state.describe();
      check(status);
    });
  }

  Own &state;
};

// One vector of `length`, or m, for one of n rows of each member of `count` walkers, and where their ratios go.
struct Offer {
  template <class Own>
  Offer(StateCall<Own> &call, nb::handle row_argument, nb::handle values_argument, int64_t count, int64_t n,
        int64_t length, nb::handle out)
      : row(call.row(row_argument, count, n)) {
    const Shape batch = call.batch(count);
    Array array = call.read(values_argument, "values");
    array.expect(array.rank() <= batch.size() + 1 ? extended(batch, {length}) : extended(batch, {-1, length}));
    ratios = call.scalars(out, batch, array.shape(1));
    values = call.view(std::move(array), call.state.type, batch.size());
  }

  fdet_index row;
  fdet_batch values{};
  PopulationCall::Result ratios{};
};

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Whether the option `precision` asks for inversions in single precision.
bool in_single(nb::handle precision, fdet_type type);

// ---- Methods that differ between kinds only in the C function. Bind one as define(type, "flush", &plain<Own, f>).

template <class Own, auto Function> void plain(Own &state) { StateCall(state).apply(Function); }

template <class Own, auto Read> nb::object integers(Own &state) {
  StateCall call(state, Effect::keeps);
  const Array result = call.result(nb::none(), Type::int32, call.batch());
  call.apply(Read, static_cast<int32_t *>(result.data()));
  return call.give(result);
}

template <class Own, auto Read> nb::tuple sign_and_logarithm(Own &state, nb::handle sign, nb::handle logarithm) {
  StateCall call(state, Effect::keeps);
  const Determinants result(call, sign, logarithm, state.type, call.batch());
  call.run([&](auto *handle, fdet_context *context) {
    check(Read(handle, result.signs.target(), result.logarithms.target()));
    result.round(context);
  });
  return nb::make_tuple(call.give(result.sign), call.give(result.logabsdet));
}

template <class Own, auto Accept> nb::object accept(Own &state, nb::handle mask, bool force, nb::handle out) {
  StateCall call(state, Effect::commits);
  const auto where = call.mask(mask, "mask", call.walkers);
  const Array result = call.result(out, Type::boolean, call.batch());
  const fdet_mask committed{Call::result_data(result), 8};
  call.apply(Accept, pointer(where), &committed, force ? FDET_FORCE : 0);
  return call.give(result);
}

template <class Own, auto Gather> void gather(Own &state, nb::handle indices) {
  if (indices.is_none()) throw nb::type_error("`indices` is None, and must be a list of walkers");
  StateCall call(state);
  const auto list = call.list(indices, "indices");
  call.resize(Gather, pointer(list));
}

template <class Own, auto PackedBytes, auto Pack> nb::object pack(Own &state, nb::handle walkers) {
  StateCall call(state);
  const auto list = call.list(walkers, "walkers");
  size_t size = 0;
  call.apply(PackedBytes, call.length(list), &size);
  nb::object data = nb::steal(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  if (!data.is_valid()) throw nb::python_error();
  call.apply(Pack, pointer(list), PyBytes_AsString(data.ptr()), size);
  return data;
}

template <class Own, auto Unpack> void unpack(Own &state, const Bytes &data, nb::handle walkers) {
  StateCall call(state);
  const auto list = call.list(walkers, "walkers");
  call.resize(Unpack, pointer(list), data.data(), data.size());
}

// The class of one kind, with all that fermidet._state.State asks of it.
template <class Own, auto Info, auto Inversions, auto Gather, auto PackedBytes, auto Pack, auto Unpack>
nb::class_<Own, State> bind_kind(nb::module_ &module, const char *name) {
  nb::class_<Own, State> type(module, name);
  define(type, "info", &integers<Own, Info>);
  define(type, "inversions", &integers<Own, Inversions>);
  define(type, "gather", &gather<Own, Gather>);
  define(type, "pack", &pack<Own, PackedBytes, Pack>);
  define(type, "unpack", &unpack<Own, Unpack>);
  return type;
}

void bind_slater(nb::module_ &module);

} // namespace binding
