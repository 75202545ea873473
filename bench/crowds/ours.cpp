// Our entrant: fermidet::CrowdEngine, on a stream of its own.
#include "engine.hpp"
#include "fermidet_engines.hpp"

namespace {

// The race downloads the duals itself.
template <class T> struct OnDevice {
  T *data() const { return items; }
  T *device_data() const { return items; }
  int rows() const { return n; }
  int cols() const { return leading; }

  T *items;
  int n, leading;
};

template <class T> struct Triples {
  size_t size() const { return items.size() / 3; }
  T *operator[](size_t w) const { return &items[3 * w]; }

  std::vector<T> &items;
};

template <class T> class Ours : public Engine<T> {
public:
  Ours(const Crowd<T> &crowd, int delay)
      : context("cuda"), engine(context, crowd.n, delay, crowd.walkers), orbitals(crowd.orbitals) {
    std::vector<OnDevice<T>> duals;
    duals.reserve(crowd.walkers);
    for (T *dual : crowd.duals) duals.push_back({dual, crowd.n, crowd.leading});
    engine.bind(duals, crowd.gradients, crowd.laplacians);
  }

  const std::vector<const T *> &begin_move(int row, std::vector<T> &gradients) override {
    Triples<T> triples{gradients};
    engine.mw_evalGrad(row, triples);
    return engine.mw_getInvRow(row, false);
  }

  void end_move(int row, const std::vector<bool> &accepted, const std::vector<T> & /*ratios*/) override {
    engine.mw_accept_rejectRow(row, accepted, orbitals);
  }

  void flush_and_wait() override {
    engine.mw_updateInvMat();
    context.wait();
  }

private:
  fermidet::Context context;
  fermidet::CrowdEngine<T> engine;
  const T *orbitals;
};

} // namespace

template <class T> Entrant<T> our_entrant() {
  return {"fermidet", false, [](const Crowd<T> &crowd, int delay) { return std::make_unique<Ours<T>>(crowd, delay); }};
}

#define INSTANTIATE(T) template Entrant<T> our_entrant();
FOR_EACH_TYPE(INSTANTIATE)
