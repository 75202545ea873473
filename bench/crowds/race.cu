// fermidet_crowds [TYPE ...] [n:walkers:delay[:our delay,...] ...]
//
// Drifted sweeps as QMCPACK makes them: four threads, each with a crowd and its own streams, both waits in each move,
// and no graph. Half the moves are accepted. The engine's calls are timed apart from the orbitals' stand-in and from
// the download. Each entrant's best round counts. All get the same moves, and must end with the right inverse and the
// same gradients.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>
#include <sstream>
#include <utility>

#include "device.cuh"

namespace {

constexpr int crowds = 4, rounds = 3, least_moves = 700, planes = 5;

struct Shape {
  int n, walkers, delay;
  std::vector<int> our_delays{0};
};

// Those of QMCPACK's NiO tests.
const std::vector<Shape> usual_shapes = {{24, 256, 8},  {48, 128, 16}, {96, 64, 16},  {192, 32, 32},
                                         {384, 16, 32}, {768, 4, 32},  {1536, 4, 64}, {3072, 4, 64}};

__host__ __device__ uint32_t mix(uint32_t a, uint32_t b) {
  a = (a ^ (a >> 15)) * 0x2C1B3C6DU + b * 0x9E3779B1U;
  a = (a ^ (a >> 13)) * 0x297A2D39U;
  return a ^ (a >> 16);
}

__host__ __device__ float noise(uint32_t bits) { return static_cast<float>(bits >> 8) / (1 << 23) - 1; }

// A row of the identity with some noise, so that every matrix of the run is well conditioned.
template <class S> __host__ __device__ S orbital(int move, int n, int w, int plane, int j) {
  const uint32_t bits = mix(mix(move, w * planes + plane), j);
  const double scale = 0.5F / sqrtf(static_cast<float>(n)); // its products are exact, so the host gets the same bits
  const double re = scale * noise(bits) + static_cast<double>(plane == 0 && j == move % n);
  if constexpr (std::is_floating_point_v<S>)
    return static_cast<S>(re);
  else
    return S(re, scale * noise(mix(bits, 1)));
}

bool is_accepted(int move, int w) { return mix(mix(move, w), 7) % 2 == 0; }

template <class S> __global__ void fill_orbitals(S *orbitals, const S *const *rows, S *ratios, int move, int n) {
  const int w = blockIdx.x, plane = blockIdx.y;
  const S *const row = plane == 0 ? rows[w] : nullptr;
  S sum{};
  for (int j = threadIdx.x; j < n; j += block) {
    const S value = orbitals[(size_t(plane) * gridDim.x + w) * n + j] = orbital<S>(move, n, w, plane, j);
    if (row) sum += value * row[j];
  }
  sum = sum_over_block(sum);
  if (row && threadIdx.x == 0) ratios[w] = sum;
}

template <class S> __global__ void set_diagonal(S *dual, int leading) { dual[size_t{blockIdx.x} * (leading + 1)] = 1; }

// Seconds, and then what shows that the work was done.
struct Tally {
  double engine = 0, orbitals = 0, download = 0, gradients = 0, residual = 0;
};

class Stopwatch {
public:
  double lap() {
    const auto former = std::exchange(latest, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(latest - former).count();
  }

private:
  std::chrono::steady_clock::time_point latest = std::chrono::steady_clock::now();
};

template <class T> class Driver {
  using S = Scalar<T>;

public:
  explicit Driver(const Shape &shape) : n(shape.n), walkers(shape.walkers), accepted(walkers), gradients(3 * walkers) {
    constexpr int alignment = 64 / sizeof(T);
    crowd = {n, (n + alignment - 1) / alignment * alignment, walkers};
    for (int w = 0; w < walkers; w++) {
      crowd.duals.push_back(own.on_device<T>(size_t(n) * crowd.leading));
      crowd.gradients.push_back(own.on_device<T>(size_t(n) * n * 4));
      crowd.laplacians.push_back(crowd.gradients.back() + size_t(n) * n * 3);
    }
    crowd.orbitals = own.on_device<T>(size_t(planes) * walkers * n);
    rows = own.pinned<const T *>(walkers);
    ratios = own.pinned<T>(walkers);
    host_dual = own.pinned<T>(size_t(n) * crowd.leading);
  }

  void start(const Entrant<T> &entrant, int delay) {
    engine.reset();
    for (int w = 0; w < walkers; w++) {
      must(cudaMemset(crowd.duals[w], 0, sizeof(T) * n * crowd.leading));
      must(cudaMemset(crowd.gradients[w], 0, sizeof(T) * n * n * 4));
      set_diagonal<<<n, 1>>>(reinterpret_cast<S *>(crowd.duals[w]), crowd.leading);
    }
    must(cudaDeviceSynchronize());
    engine = entrant.make(crowd, delay);
    move = 0;
    latest_moves.assign(n, -1);
  }

  // Sweeps that end early only warm the engine up.
  Tally run(int sweeps, int moves) {
    Tally tally;
    Stopwatch watch;
    for (int sweep = 0; sweep < sweeps; sweep++, move += n) {
      for (int row = 0; row < moves; row++) make_move(row, tally, watch);
      engine->flush_and_wait();
      tally.engine += watch.lap();
    }
    return tally;
  }

  void download(Tally &tally) {
    Stopwatch watch;
    for (int w = walkers - 1; w >= 0; w--) own.copy(host_dual, crowd.duals[w], size_t(n) * crowd.leading);
    own.wait();
    tally.download = watch.lap();
    tally.residual = residual();
  }

private:
  void make_move(int row, Tally &tally, Stopwatch &watch) {
    const std::vector<const T *> &true_rows = engine->begin_move(row, gradients);
    tally.engine += watch.lap();
    for (const T gradient : gradients) tally.gradients += std::norm(gradient);
    std::copy(true_rows.begin(), true_rows.end(), rows);
    fill_orbitals<<<dim3(walkers, planes), block, 0, own.stream>>>(reinterpret_cast<S *>(crowd.orbitals),
                                                                   reinterpret_cast<const S *const *>(rows),
                                                                   reinterpret_cast<S *>(ratios), move + row, n);
    for (int w = 0; w < walkers; w++) accepted[w] = is_accepted(move + row, w);
    if (accepted[0]) latest_moves[row] = move + row;
    own.wait();
    host_ratios.assign(ratios, ratios + walkers);
    tally.orbitals += watch.lap();
    engine->end_move(row, accepted, host_ratios);
  }

  // Of the first walker: the largest entry of dual * matrix^T - I, in a few of its columns.
  double residual() const {
    double worst = 0;
    for (int i : {0, n / 3, n / 2, n - 1}) {
      while (i > 0 && latest_moves[i] < 0) i--;
      std::vector<T> row(n);
      for (int j = 0; j < n; j++) row[j] = latest_moves[i] < 0 ? T(i == j) : T(orbital<S>(latest_moves[i], n, 0, 0, j));
      for (int k = 0; k < n; k++) {
        std::complex<double> sum = -double(i == k);
        for (int j = 0; j < n; j++) sum += row[j] * host_dual[size_t(k) * crowd.leading + j];
        if (!(std::abs(sum) <= worst)) worst = std::isnan(std::abs(sum)) ? INFINITY : std::abs(sum);
      }
    }
    return worst;
  }

  Resources own;
  int n, walkers, move = 0;
  Crowd<T> crowd;
  std::unique_ptr<Engine<T>> engine;
  std::vector<bool> accepted;
  std::vector<T> gradients, host_ratios;
  std::vector<int> latest_moves; // that the first walker has accepted at each row
  const T **rows;
  T *ratios, *host_dual;
};

template <class T> using Drivers = std::vector<std::unique_ptr<Driver<T>>>;

// The mean over the crowds, with the times in microseconds a move.
template <class T> Tally time_entrant(const Drivers<T> &drivers, const Entrant<T> &entrant, int n, int delay) {
  const int sweeps = (least_moves + n - 1) / n;
  const auto in_threads = [&](int count, int moves) {
    std::vector<std::future<Tally>> running;
    for (const auto &driver : drivers)
      running.push_back(std::async(std::launch::async, &Driver<T>::run, driver.get(), count, moves));
    std::vector<Tally> tallies;
    for (auto &crowd : running) tallies.push_back(crowd.get());
    return tallies;
  };
  for (const auto &driver : drivers) driver->start(entrant, delay);
  in_threads(1, std::min(n, 128));
  std::vector<Tally> tallies = in_threads(sweeps, n);
  drivers[0]->download(tallies[0]);
  Tally mean{0, 0, 1e6 * tallies[0].download / n, 0, tallies[0].residual};
  for (const Tally &tally : tallies) {
    mean.engine += 1e6 * tally.engine / (crowds * sweeps * n);
    mean.orbitals += 1e6 * tally.orbitals / (crowds * sweeps * n);
    mean.gradients += tally.gradients;
  }
  return mean;
}

// Prints a line for each entrant, and returns whether all were right.
template <class T> bool race(const char *type, const Shape &shape) {
  const double tolerance = sizeof(std::real(T{})) == sizeof(float) ? 1e-3 : 1e-10;
  Drivers<T> drivers;
  for (int crowd = 0; crowd < crowds; crowd++) drivers.push_back(std::make_unique<Driver<T>>(shape));
  std::vector<std::pair<Entrant<T>, int>> field = {{cublas_entrant<T>(), shape.delay}};
  for (const int delay : shape.our_delays) field.emplace_back(our_entrant<T>(), delay);

  bool right = true;
  std::vector<Tally> best(field.size(), Tally{INFINITY});
  for (int round = 0; round < rounds; round++) {
    for (size_t at = 0; at < field.size(); at++) {
      const Tally tally = time_entrant(drivers, field[at].first, shape.n, field[at].second);
      if (tally.engine < best[at].engine) best[at] = tally;
      right &= tally.residual < tolerance && std::abs(tally.gradients / best[0].gradients - 1) < tolerance;
    }
  }

  double best_peer = INFINITY;
  for (size_t at = 0; at < field.size(); at++) {
    const auto &[entrant, delay] = field[at];
    const Tally &tally = best[at];
    if (entrant.is_peer) best_peer = std::min(best_peer, tally.engine);
    std::printf("%s,%d,%d,%s,%d,%.1f,%.1f,%.1f,%.0e,", type, shape.n, shape.walkers, entrant.name.c_str(), delay,
                tally.engine, tally.orbitals, tally.download, tally.residual);
    if (!entrant.is_peer) std::printf("%.2f", best_peer / tally.engine);
    std::puts(right ? "" : " WRONG");
    std::fflush(stdout);
  }
  return right;
}

Shape parse_shape(const std::string &text) {
  std::istringstream fields(text);
  Shape shape{};
  char separator = 0;
  fields >> shape.n >> separator >> shape.walkers >> separator >> shape.delay;
  if (!fields || std::min({shape.n, shape.walkers, shape.delay}) < 1 || shape.delay > std::min(shape.n, block))
    throw std::runtime_error(text + " is neither a type nor n:walkers:delay, with a delay of at most n and 256");
  std::vector<int> ours;
  for (int delay = 0; fields >> separator >> delay;) ours.push_back(delay);
  if (!ours.empty()) shape.our_delays = ours;
  return shape;
}

} // namespace

int main(int count, char **arguments) try {
  using Race = std::pair<std::string, bool (*)(const char *, const Shape &)>;
  const std::vector<Race> all = {{"float64", race<double>},
                                 {"float32", race<float>},
                                 {"complex128", race<std::complex<double>>},
                                 {"complex64", race<std::complex<float>>}};
  std::vector<Race> races;
  std::vector<Shape> shapes;
  for (const std::string &argument : std::vector<std::string>(arguments + 1, arguments + count)) {
    const auto named = std::find_if(all.begin(), all.end(), [&](const Race &one) { return one.first == argument; });
    if (named == all.end())
      shapes.push_back(parse_shape(argument));
    else
      races.push_back(*named);
  }
  cudaDeviceProp device{};
  must(cudaGetDeviceProperties(&device, 0));
  std::printf("# %s; microseconds a move\ntype,n,walkers,engine,delay,determinant,orbitals,download,residual,ratio\n",
              device.name);
  bool right = true;
  for (const auto &[type, run] : races.empty() ? all : races)
    for (const Shape &shape : shapes.empty() ? usual_shapes : shapes) right &= run(type.c_str(), shape);
  return right ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
