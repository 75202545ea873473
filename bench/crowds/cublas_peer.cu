// The peer of the race of crowds: the algorithm of ../cuda_sweep.cu, on cuBLAS's batched calls over tables of pointers,
// with as many launches, uploads and downloads as QMCPACK's engine makes in a move. It is not QMCPACK itself.
#include <algorithm>
#include <array>

#include "../cuda_common.cuh"
#include "device.cuh"

namespace {

using ::must;

void must(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(std::string("cuBLAS: ") + cublasGetStatusName(status));
}

template <class S> __global__ void copy_rows(S *const *from, S *const *to, int n) {
  for (int j = threadIdx.x; j < n; j += block) to[blockIdx.x][j] = from[blockIdx.x][j];
}

template <class S> __global__ void find_gradients(S *const *rows, S *const *kept, S *gradients, int n) {
  const int w = blockIdx.x, d = blockIdx.y;
  S sum{};
  for (int j = threadIdx.x; j < n; j += block) sum += rows[w][j] * kept[w][3 * j + d];
  sum = sum_over_block(sum);
  if (threadIdx.x == 0) gradients[3 * w + d] = sum;
}

// The core's next column holds -B U' D_i, and its next row -u' V B. The accepted walkers come first.
template <class S> __global__ void border(S *const *cores, const S *scales, int held, int delay) {
  S *const core = cores[blockIdx.x];
  for (int at = threadIdx.x; at < held * held; at += block)
    core[at / held * delay + at % held] +=
        core[held * delay + at % held] * core[at / held * delay + held] * scales[blockIdx.x];
}

template <class S> struct Closing {
  S *const *cores, *const *orbitals, *const *news, *const *gradients, *const *laplacians;
  const S *scales;
  int n, held, delay, accepted;
};

template <class S> __global__ void close_move(Closing<S> c) {
  const int w = blockIdx.x, own = threadIdx.x;
  const bool accepted = w < c.accepted;
  S &down = c.cores[w][c.held * c.delay + min(own, c.held)], &across = c.cores[w][min(own, c.held) * c.delay + c.held];
  if (own < c.held) {
    down = accepted ? down * c.scales[w] : S{};
    across = accepted ? across * c.scales[w] : S{};
  }
  if (own == c.held) down = accepted ? c.scales[w] : S{};
  const size_t plane = size_t{gridDim.x} * c.n;
  for (int j = own; j < c.n && accepted; j += block) {
    const S *const from = c.orbitals[w] + j;
    const S values[] = {from[0], from[plane], from[2 * plane], from[3 * plane], from[4 * plane]};
    c.news[w][j] = values[0];
    for (int d = 0; d < 3; d++) c.gradients[w][3 * j + d] = values[1 + d];
    c.laplacians[w][j] = values[4];
  }
}

template <class S> __global__ void subtract_picks(S *const *products, int first_row, int delay) {
  products[blockIdx.x][size_t(first_row + threadIdx.x) * delay + threadIdx.x] -= 1;
}

template <class T> class Peer : public Engine<T> {
  using S = Scalar<T>;
  using Vendors = std::conditional_t<std::is_floating_point_v<T>, T,
                                     std::conditional_t<sizeof(T) == sizeof(cuComplex), cuComplex, cuDoubleComplex>>;
  static constexpr int most_lists = 16;

public:
  Peer(const Crowd<T> &given, int most) : crowd(given), n(given.n), count(given.walkers), delay(most), order(count) {
    must(cublasCreate(&blas));
    must(cublasSetStream(blas, own.stream));
    for (int w = 0; w < count; w++) {
      const size_t tall = size_t(n) * delay;
      walkers.push_back({own.on_device<T>(tall), own.on_device<T>(tall), own.on_device<T>(tall),
                         own.on_device<T>(delay * delay), own.on_device<T>(n), own.on_device<T>(delay)});
      rows.push_back(walkers.back().row);
    }
    for (Table &table : tables) table = {own.pinned<T *>(most_lists * count), own.on_device<T *>(most_lists * count)};
    gradients = own.on_device<T>(3 * count);
    host_gradients = own.pinned<T>(3 * count);
    must(cudaDeviceSynchronize());
  }
  ~Peer() override { cublasDestroy(blas); }

  const std::vector<const T *> &begin_move(int row, std::vector<T> &results) override {
    for (int w = 0; w < count; w++) order[w] = w;
    const auto [stale, line, u, v, overlaps, core, column] = upload(tables[0], [&](int w, const Walker &x) {
      return std::array{dual_row(w, row), x.row, x.u, x.v, x.overlaps, x.core, x.core + held * delay};
    });
    copy_rows<<<count, block, 0, own.stream>>>(stale, line, n);
    gemv(CUBLAS_OP_T, n, held, 1, u, n, line, 0, overlaps, 1, count);
    gemv(CUBLAS_OP_N, held, held, -1, core, delay, overlaps, 0, column, 1, count);
    gemv(CUBLAS_OP_N, n, held, 1, v, n, column, 1, line, 1, count);
    const auto [lines, kept] = upload(tables[1], [&](int w, const Walker &x) {
      return std::array{x.row, crowd.gradients[w] + size_t(row) * n * 3};
    });
    find_gradients<<<dim3(count, 3), block, 0, own.stream>>>(lines, kept, reinterpret_cast<S *>(gradients), n);
    own.copy(host_gradients, gradients, 3 * count);
    own.wait();
    results.assign(host_gradients, host_gradients + 3 * count);
    return rows;
  }

  void end_move(int row, const std::vector<bool> &accepted, const std::vector<T> &ratios) override {
    const auto rejected = std::stable_partition(order.begin(), order.end(), [&](int w) { return accepted[w]; });
    const int taken = static_cast<int>(rejected - order.begin()), lists = 10;
    for (int at = 0; at < taken; at++)
      reinterpret_cast<T *>(tables[2].host + lists * count)[at] = T(1) / ratios[order[at]];
    const S *const scales = reinterpret_cast<S *>(tables[2].device + lists * count);
    const auto pointers = [&](int w, const Walker &x) {
      const size_t kept = size_t(row) * n;
      return std::array{dual_row(w, row),
                        x.v + held * n,
                        x.v,
                        crowd.orbitals + w * n,
                        x.overlaps,
                        x.core,
                        x.core + held,
                        x.u + held * n,
                        crowd.gradients[w] + 3 * kept,
                        crowd.laplacians[w] + kept};
    };
    const auto [stale, slot, v, values, overlaps, core, core_row, news, g, l] = upload(tables[2], pointers, 2);
    copy_rows<<<count, block, 0, own.stream>>>(stale, slot, n);
    gemv(CUBLAS_OP_T, n, held, -1, v, n, values, 0, overlaps, 1, taken);
    gemv(CUBLAS_OP_T, held, held, 1, core, delay, overlaps, 0, core_row, delay, taken);
    if (taken > 0) border<<<taken, block, 0, own.stream>>>(core, scales, held, delay);
    close_move<<<count, block, 0, own.stream>>>(Closing<S>{core, values, news, g, l, scales, n, held, delay, taken});
    next_row = row + 1;
    if (++held == delay) flush();
  }

  void flush_and_wait() override {
    flush();
    own.wait();
  }

private:
  struct Walker {
    T *u, *v, *products, *core, *row, *overlaps;
  };
  struct Table {
    T **host, **device;
  };

  T *dual_row(int w, int row) const { return crowd.duals[w] + size_t(row) * crowd.leading; }

  // Returns the device's list of each of a walker's pointers. `more` lists' worth of data behind them go along.
  template <class Pointers> auto upload(const Table &table, Pointers pointers, int more = 0) {
    std::array<S **, std::tuple_size_v<decltype(pointers(0, walkers[0]))>> lists{};
    for (int at = 0; at < count; at++) {
      const auto each = pointers(order[at], walkers[order[at]]);
      for (size_t list = 0; list < lists.size(); list++) table.host[list * count + at] = each[list];
    }
    for (size_t list = 0; list < lists.size(); list++)
      lists[list] = reinterpret_cast<S **>(table.device + list * count);
    own.copy(table.device, table.host, (lists.size() + more) * count);
    return lists;
  }

  static Vendors **cast(S **list) { return reinterpret_cast<Vendors **>(list); }

  void gemv(cublasOperation_t op, int height, int columns, float alpha, S **matrix, int leading, S **x, float beta,
            S **y, int step, int batch) const {
    if (columns == 0 || batch == 0) return;
    const Vendors a = from_real<Vendors>(alpha), b = from_real<Vendors>(beta);
    const auto product =
        for_type<Vendors>(cublasSgemvBatched, cublasDgemvBatched, cublasCgemvBatched, cublasZgemvBatched);
    must(product(blas, op, height, columns, &a, cast(matrix), leading, cast(x), 1, &b, cast(y), step, batch));
  }

  void gemm(cublasOperation_t op, int height, int columns, int depth, float alpha, S **left, int left_leading,
            S **right, int right_leading, float beta, S **out, int out_leading) const {
    const Vendors a = from_real<Vendors>(alpha), b = from_real<Vendors>(beta);
    const auto product =
        for_type<Vendors>(cublasSgemmBatched, cublasDgemmBatched, cublasCgemmBatched, cublasZgemmBatched);
    must(product(blas, op, CUBLAS_OP_N, height, columns, depth, &a, cast(left), left_leading, cast(right),
                 right_leading, &b, cast(out), out_leading, count));
  }

  void flush() {
    if (held == 0) return;
    const auto [u, v, products, core, dual] = upload(tables[3], [&](int w, const Walker &x) {
      return std::array{x.u, x.v, x.products, x.core, crowd.duals[w]};
    });
    gemm(CUBLAS_OP_T, held, n, n, 1, u, n, dual, crowd.leading, 0, products, delay);
    subtract_picks<<<count, held, 0, own.stream>>>(products, next_row - held, delay);
    gemm(CUBLAS_OP_N, n, held, held, 1, v, n, core, delay, 0, u, n);
    gemm(CUBLAS_OP_N, n, n, held, -1, u, n, products, delay, 1, dual, crowd.leading);
    held = 0;
  }

  Resources own;
  cublasHandle_t blas = nullptr;
  Crowd<T> crowd;
  int n, count, delay, held = 0, next_row = 0;
  std::vector<int> order;
  std::vector<Walker> walkers;
  std::vector<const T *> rows;
  Table tables[4];
  T *gradients, *host_gradients;
};

} // namespace

template <class T> Entrant<T> cublas_entrant() {
  return {"cuBLAS", true, [](const Crowd<T> &crowd, int delay) { return std::make_unique<Peer<T>>(crowd, delay); }};
}

#define INSTANTIATE(T) template Entrant<T> cublas_entrant();
FOR_EACH_TYPE(INSTANTIATE)
