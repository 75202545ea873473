// What the race of crowds asks of an engine: QMCPACK's calls, for one crowd on one stream.
#pragma once

#include <complex>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuda_runtime.h>

#include "fermidet.h"

inline void must(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

// Each walker's arrays are allocations of their own, on the device.
template <class T> struct Crowd {
  int n = 0, leading = 0, walkers = 0;
  std::vector<T *> duals, gradients, laplacians; // X[i * leading + j], G[(i * n + j) * 3 + d] and L[i * n + j]
  T *orbitals = nullptr;                         // [5][walkers][n]
};

template <class T> class Engine {
public:
  virtual ~Engine() = default;

  // Waits. `gradients` gets three for each walker. Returns the device's pointer to each walker's true row.
  virtual const std::vector<const T *> &begin_move(int row, std::vector<T> &gradients) = 0;
  virtual void end_move(int row, const std::vector<bool> &accepted, const std::vector<T> &ratios) = 0;
  virtual void flush_and_wait() = 0;
};

// `make` gets a delay of 0 if the engine is to choose.
template <class T> struct Entrant {
  std::string name;
  bool is_peer;
  std::function<std::unique_ptr<Engine<T>>(const Crowd<T> &, int delay)> make;
};

template <class T> Entrant<T> our_entrant();
template <class T> Entrant<T> cublas_entrant();

#define FOR_EACH_TYPE(apply) apply(float) apply(double) apply(std::complex<float>) apply(std::complex<double>)
