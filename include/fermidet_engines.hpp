// Engines in the shape of QMCPACK's, over states that borrow. This header is optional, needs C++17, and includes
// nothing of QMCPACK's. docs/migrating.md sets each operation beside the one that it replaces.
//
// A *matrix* is any class with data(), rows() and cols(), where cols() is the distance between rows and may exceed n.
// An inverse is stored transposed. A *dual* matrix has device_data() too, which on "cpu" may equal data(). A *list* is
// a range of matrices, or of std::reference_wrappers of them. Every failure throws fermidet::Error.
// SPDX-License-Identifier: BSD-3-Clause
#ifndef FERMIDET_ENGINES_HPP
#define FERMIDET_ENGINES_HPP

#include <algorithm>
#include <complex>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "fermidet.h"

namespace fermidet {

class Error : public std::runtime_error {
public:
  Error(fdet_status code, const std::string &cause) : std::runtime_error("fermidet: " + cause), status(code) {}
  fdet_status status;
};

inline void throw_unless_ok(fdet_status status) {
  if (status != FDET_OK) throw Error(status, fdet_last_error());
}

// Memory of a context. Copies share it.
template <class Item> struct Array {
  Item *get() const { return items.get(); }
  Item &operator[](size_t at) const { return get()[at]; }

  std::shared_ptr<Item> items;
};

// A device and a stream, for one thread at a time. Copies share it.
class Context {
public:
  explicit Context(const char *device = "cpu", fdet_context_options options = {}) {
    options.size = sizeof options;
    fdet_context *made = nullptr;
    throw_unless_ok(fdet_context_create(device, &options, &made));
    handle.reset(made, fdet_context_destroy);
  }

  fdet_context *get() const { return handle.get(); }
  void wait() const { throw_unless_ok(fdet_synchronize(get())); }

  // Queued. Nothing is copied onto itself.
  template <class Item> void copy(Item *to, const Item *from, size_t count) const {
    if (to != from) throw_unless_ok(fdet_copy(get(), to, from, count * sizeof(Item)));
  }

  template <class Item> Array<Item> allocate(fdet_memory memory, size_t count) const {
    void *made = nullptr;
    throw_unless_ok(fdet_allocate(get(), memory, count * sizeof(Item), &made));
    const auto release = [owner = handle, memory](Item *items) { fdet_free(owner.get(), memory, items); };
    return {{static_cast<Item *>(made), release}};
  }

private:
  std::shared_ptr<fdet_context> handle;
};

// Of the engines and the inverter that run on the CPU.
struct HostOptions {
  int threads = 1;      // used inside the caller's parallel region too, where OpenMP allows nesting
  double tolerance = 0; // of the guard; 0: the library's
};

namespace detail {

template <class T> constexpr fdet_type type_of() {
  constexpr bool real = std::is_floating_point_v<T>;
  using Real = decltype(std::real(T{}));
  static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>, "the scalar type is not one of the four");
  if (std::is_same_v<Real, float>) return real ? FDET_FLOAT32 : FDET_COMPLEX64;
  return real ? FDET_FLOAT64 : FDET_COMPLEX128;
}

template <class Item> Item &unwrap(Item &item) { return item; }
template <class Item> Item &unwrap(const std::reference_wrapper<Item> &item) { return item.get(); }
template <class Item> Item &unwrap(std::reference_wrapper<Item> &item) { return item.get(); }

inline void require(bool holds, const char *cause) {
  if (!holds) throw Error(FDET_ERROR_ARGUMENT, cause);
}

// `count` blocks of rows x n, with rows `leading` apart and no gap between blocks.
template <class T> fdet_batch blocks(const T *data, size_t count, size_t rows, size_t n, size_t leading) {
  const auto down = int64_t(leading), height = int64_t(rows);
  return {const_cast<T *>(data), nullptr, type_of<T>(), int64_t(count), height, int64_t(n), height * down, down, 1};
}

template <class T> fdet_batch through(void *const *pointers, size_t count, size_t rows, size_t n, size_t leading) {
  fdet_batch view = blocks<T>(nullptr, count, rows, n, leading);
  view.pointers = pointers;
  return view;
}

inline fdet_index row(int number) { return {nullptr, 64, 0, 1, 0, number}; }

template <class Matrix> fdet_batch square(const Matrix &matrix, size_t n) {
  require(size_t(matrix.rows()) == n && size_t(matrix.cols()) >= n, "a matrix has the wrong shape");
  return blocks(matrix.data(), 1, n, n, matrix.cols());
}

// The distance between rows, which all matrices of a list must share.
template <class List> size_t leading_of(const List &matrices, size_t n) {
  const size_t leading = std::empty(matrices) ? n : unwrap(*std::begin(matrices)).cols();
  for (auto &&item : matrices)
    require(size_t(square(unwrap(item), n).row_stride) == leading, "the matrices of a list differ in their cols()");
  return leading;
}

using Slater = std::unique_ptr<fdet_slater, void (*)(fdet_slater *)>;

template <class T> Slater borrower(const Context &context, size_t n, size_t delay, size_t capacity, double tolerance) {
  fdet_slater_options options{};
  options.size = sizeof options;
  options.delay = int64_t(delay);
  options.tolerance = tolerance;
  options.borrowed = 1;
  fdet_slater *made = nullptr;
  throw_unless_ok(fdet_slater_create(context.get(), type_of<T>(), int64_t(n), int64_t(capacity), &options, &made));
  return {made, fdet_slater_destroy};
}

inline Context host_context(const HostOptions &given) {
  fdet_context_options options{};
  options.threads = given.threads;
  options.nested = 1;
  return Context("cpu", options);
}

[[noreturn]] inline void refuse_move(size_t walker) {
  throw Error(FDET_ERROR_ARGUMENT,
              "walker " + std::to_string(walker) + " accepted a move whose ratio is zero or not finite");
}

// `sign` has two parts if T is complex.
template <class T> std::complex<double> logarithm(const double *sign, double logabsdet, int32_t info, size_t walker) {
  if (info != 0) {
    throw Error(FDET_ERROR_ARGUMENT, "the matrix of walker " + std::to_string(walker) + " is " +
                                         (info == FDET_INFO_NOT_FINITE ? "not finite" : "singular"));
  }
  return {logabsdet, std::atan2(std::is_floating_point_v<T> ? 0 : sign[1], sign[0])};
}

} // namespace detail

// Delayed updates of one inverse, on the CPU.
template <class T> class WalkerEngine {
public:
  explicit WalkerEngine(const HostOptions &given = {})
      : tolerance(given.tolerance), context(detail::host_context(given)) {}

  // A delay of 0 lets the library choose.
  void resize(size_t order, size_t delay) {
    slater = detail::borrower<T>(context, order, delay, 1, tolerance);
    n = order;
    bound = {};
  }

  // Takes a fresh inverse, and drops what is pending.
  template <class Matrix> void initializeInv(const Matrix &inverse) { bind(detail::square(inverse, n), FDET_FORCE); }

  template <class Matrix, class Vector> void getInvRow(const Matrix &inverse, int row, Vector &out) {
    follow(inverse);
    const fdet_batch line = vector(out);
    const fdet_index index = detail::row(row);
    throw_unless_ok(fdet_slater_inverse_row(slater.get(), &index, &line));
  }

  // The engine finds the ratio itself, so one that is passed is not used.
  template <class Matrix, class Vector, class Ratio = T>
  void acceptRow(Matrix &inverse, int row, const Vector &orbitals, Ratio = {}) {
    follow(inverse);
    const fdet_batch values = vector(orbitals);
    uint8_t stored = 0;
    const fdet_mask committed{&stored, 8};
    const fdet_index index = detail::row(row);
    throw_unless_ok(fdet_slater_update(slater.get(), &index, &values, nullptr, nullptr, &committed, 0));
    if (!stored) detail::refuse_move(0);
  }

  template <class Matrix> void updateInvMat(Matrix &inverse) {
    follow(inverse);
    throw_unless_ok(fdet_slater_flush(slater.get()));
  }

  // An update at once, as for a T-move.
  template <class Matrix, class Vector, class Ratio = T>
  void updateRow(Matrix &inverse, int row, const Vector &orbitals, Ratio = {}) {
    acceptRow(inverse, row, orbitals);
    updateInvMat(inverse);
  }

  int getDelayCount() const { return read(fdet_slater_pending); }

  // Whether the latest inverse should be computed afresh.
  bool isWorn() const { return read(fdet_slater_info) == FDET_INFO_WORN; }

  // The inverse never leaves the host.
  template <class Matrix> void prepareForDeviceCopy(const Matrix &) const {}
  template <class Matrix> void releaseFromDeviceCopy(const Matrix &) const {}

private:
  void bind(const fdet_batch &view, uint32_t flags) {
    throw_unless_ok(fdet_slater_bind(slater.get(), &view, FDET_TRANSPOSE | flags));
    bound = view;
  }

  template <class Matrix> void follow(const Matrix &inverse) {
    if (inverse.data() != bound.data || int64_t(inverse.cols()) != bound.row_stride || !bound.count)
      bind(detail::square(inverse, n), 0);
  }

  template <class Vector> fdet_batch vector(const Vector &items) const {
    detail::require(size_t(items.size()) >= n, "a vector is shorter than a row");
    return detail::blocks(items.data(), 1, 1, n, n);
  }

  int32_t read(fdet_status (*reader)(fdet_slater *, int32_t *)) const {
    int32_t value = 0;
    if (bound.count) throw_unless_ok(reader(slater.get(), &value));
    return value;
  }

  double tolerance;
  Context context;
  detail::Slater slater{nullptr, fdet_slater_destroy};
  size_t n = 0;
  fdet_batch bound{};
};

// The transposed inverse and the complex logarithm of one matrix, on the CPU, computed in double. The phase is in
// (-pi, pi]. A matrix that is singular to working precision, or not finite, throws.
class WalkerInverter {
public:
  explicit WalkerInverter(const HostOptions &given = {}) : context(detail::host_context(given)) {}

  template <class Matrix, class Inverse, class Real>
  void invert_transpose(const Matrix &matrix, Inverse &inverse, std::complex<Real> &logarithm) {
    using T = std::decay_t<decltype(*inverse.data())>;
    const fdet_batch from = detail::square(matrix, inverse.rows()), to = detail::square(inverse, inverse.rows());
    double sign[2] = {}, logabsdet = 0;
    int32_t info = 0;
    throw_unless_ok(fdet_invert(context.get(), &from, &to, sign, &logabsdet, &info, FDET_TRANSPOSE | FDET_IN_DOUBLE));
    logarithm = detail::logarithm<T>(sign, logabsdet, info, 0);
  }

private:
  Context context;
};

// The same for any of a crowd's walkers, on the context's device.
template <class T> class CrowdInverter {
public:
  // Up to `at_once` matrices are staged on the device and inverted together.
  CrowdInverter(const Context &on, size_t order, size_t at_once)
      : context(on), n(order), most(std::max<size_t>(at_once, 1)),
        staging(on.allocate<T>(FDET_MEMORY_DEVICE, most * n * n)),
        pointers(on.allocate<void *>(FDET_MEMORY_PINNED, most)),
        numbers(on.allocate<double>(FDET_MEMORY_PINNED, 3 * most)),
        info(on.allocate<int32_t>(FDET_MEMORY_PINNED, most)) {}

  // The matrices are on the host, and the inverses dual. Returns when these are on both sides, and entry w of
  // `logarithms` is that of matrix w.
  template <class Matrices, class Inverses, class Logarithms>
  void mw_invertTranspose(const Matrices &matrices, Inverses &&inverses, Logarithms &logarithms) {
    const size_t count = std::size(matrices), leading = detail::leading_of(inverses, n);
    const bool padded = detail::leading_of(matrices, n) > n;
    detail::require(std::size(inverses) == count && size_t(logarithms.size()) >= count, "the lists differ in length");
    for (size_t first = 0; first < count; first += most) {
      const size_t some = std::min(most, count - first);
      for (size_t w = 0; w < some; w++) {
        const auto &matrix = detail::unwrap(matrices[first + w]);
        for (size_t i = 0; i < (padded ? n : 1); i++)
          context.copy(staging.get() + (w * n + i) * n, matrix.data() + i * matrix.cols(), padded ? n : n * n);
        pointers[w] = detail::unwrap(inverses[first + w]).device_data();
      }
      const fdet_batch from = detail::blocks(staging.get(), some, n, n, n);
      const fdet_batch to = detail::through<T>(pointers.get(), some, n, n, leading);
      double *const signs = numbers.get(), *const sizes = signs + 2 * most;
      throw_unless_ok(
          fdet_invert(context.get(), &from, &to, signs, sizes, info.get(), FDET_TRANSPOSE | FDET_IN_DOUBLE));
      for (size_t w = 0; w < some; w++) {
        auto &inverse = detail::unwrap(inverses[first + w]);
        context.copy<T>(inverse.data(), inverse.device_data(), n * leading);
      }
      context.wait();
      constexpr size_t parts = std::is_floating_point_v<T> ? 1 : 2;
      for (size_t w = 0; w < some; w++)
        logarithms[first + w] = detail::logarithm<T>(signs + parts * w, sizes[w], info[w], first + w);
    }
  }

private:
  Context context;
  size_t n, most;
  Array<T> staging;
  Array<void *> pointers;
  Array<double> numbers;
  Array<int32_t> info;
};

// Delayed updates of a crowd's inverses, on the context's device. It takes all its memory when it is made. Results and
// decisions pass through pinned memory, and closing a move opens the next row's. So a drifted move is one launch and no
// copy while the rows come in order, and otherwise two, besides its share of the flushes.
template <class T> class CrowdEngine {
public:
  CrowdEngine(const Context &on, size_t order, size_t delay, size_t capacity, double tolerance = 0)
      : context(on), n(order), most(capacity), pitch((n + 15) / 16 * 16),
        slater(detail::borrower<T>(on, n, delay, most, tolerance)),
        rows(on.allocate<T>(FDET_MEMORY_DEVICE, most * pitch)),
        host_rows(on.allocate<T>(FDET_MEMORY_PINNED, most * pitch)),
        ratios(on.allocate<T>(FDET_MEMORY_PINNED, 4 * most)),
        pointers(on.allocate<void *>(FDET_MEMORY_PINNED, 3 * most)),
        tables(on.allocate<void *>(FDET_MEMORY_DEVICE, 2 * most)),
        masks(on.allocate<uint8_t>(FDET_MEMORY_PINNED, 2 * most)),
        info(on.allocate<int32_t>(FDET_MEMORY_PINNED, most)) {
    row_list.reserve(most);
    host_inverses.reserve(most);
    worn_list.reserve(most);
  }

  // Takes a new crowd, which may be empty: its dual inverses, and device pointers to each walker's gradients
  // G[(i * n + j) * 3 + d] and Laplacians L[i * n + j]. Nothing may be pending.
  template <class Inverses, class Pointers>
  void bind(Inverses &&inverses, const Pointers &gradients, const Pointers &laplacians) {
    const size_t count = std::size(inverses), given_leading = detail::leading_of(inverses, n);
    detail::require(std::size(gradients) == count && std::size(laplacians) == count, "the lists differ in length");
    if (count > most) throw Error(FDET_ERROR_LIMIT, "a crowd of " + std::to_string(count) + " is past the capacity");
    if (queued) wait();
    for (size_t w = 0; w < count; w++) pointers[w] = detail::unwrap(inverses[w]).device_data();
    const fdet_batch view = detail::through<T>(pointers.get(), count, n, n, given_leading);
    throw_unless_ok(fdet_slater_bind(slater.get(), &view, FDET_TRANSPOSE));
    queued = true;
    walkers = count;
    leading = given_leading;
    opened_ahead = false;
    ready_row = -1;
    host_inverses.clear();
    for (size_t w = 0; w < count; w++) {
      host_inverses.emplace_back(detail::unwrap(inverses[w]).data(), static_cast<T *>(pointers[w]));
      pointers[most + w] = gradients[w];
      pointers[most + count + w] = laplacians[w];
    }
    context.copy(tables.get(), pointers.get() + most, 2 * count);
  }

  // Waits. gradients[w][d] becomes the gradient of walker w's logarithm by particle `row`.
  template <class Gradients> void mw_evalGrad(int row, Gradients &gradients) {
    const fdet_derivatives sets[] = {kept_gradients()};
    detail::require(size_t(gradients.size()) >= walkers, "there are fewer results than walkers");
    if (row != ready_row || !opened_ahead) begin_move(row, sets, 1);
    read_gradients(gradients);
  }

  // The same, with the device's walkers x n derivatives by the spin.
  template <class Gradients, class Spins>
  void mw_evalGradWithSpin(const T *by_spin, int row, Gradients &gradients, Spins &spin_gradients) {
    detail::require(size_t(gradients.size()) >= walkers && size_t(spin_gradients.size()) >= walkers,
                    "there are fewer results than walkers");
    const fdet_derivatives sets[] = {kept_gradients(), {detail::blocks(by_spin, walkers, 1, n, n), 0}};
    begin_move(row, sets, 2);
    read_gradients(gradients);
    for (size_t w = 0; w < walkers; w++) spin_gradients[w] = ratios[4 * w + 3];
  }

  // Each walker's true row, ready for any stream, until the next call. Right after mw_evalGrad it is the row that that
  // call found, so do not replace an inverse between the two.
  const std::vector<const T *> &mw_getInvRow(int row, bool on_host) {
    if (row != ready_row || row < 0) begin_move(row, nullptr, 0);
    ready_row = -1;
    opened_ahead = false;
    if (on_host) context.copy<T>(host_rows.get(), rows.get(), walkers * pitch);
    if (on_host || queued) wait();
    row_list.clear();
    for (size_t w = 0; w < walkers; w++) row_list.push_back((on_host ? host_rows : rows).get() + w * pitch);
    return row_list;
  }

  // `orbitals` is the device's [5][walkers][n]: values, gradients and Laplacians, which must stay until the next call
  // that waits. That call throws if an accepted ratio was zero or not finite. Until mw_updateInvMat, G and L are the
  // engine's to write, like the inverses.
  template <class Decisions> void mw_accept_rejectRow(int row, const Decisions &accepted, const T *orbitals) {
    detail::require(size_t(accepted.size()) == walkers, "there must be one decision for each walker");
    if (undecided) wait();
    for (size_t w = 0; w < walkers; w++) masks[w] = accepted[w] ? 1 : 0;
    fdet_batch values = detail::blocks(orbitals, walkers, 5, n, n);
    values.stride = int64_t(n);
    values.row_stride = int64_t(walkers * n);
    const fdet_derivatives sets[] = {kept_gradients(),
                                     {detail::through<T>(tables.get() + walkers, walkers, 1, n, n), int64_t(n)}};
    const fdet_mask mask{masks.get(), 8}, committed{masks.get() + most, 8};
    const fdet_batch line = true_rows(), results = results_of(1);
    const bool has_next = size_t(row) + 1 < n;
    throw_unless_ok(has_next
                        ? fdet_slater_next_move(slater.get(), row, &values, &mask, &committed, sets, 2, &results, &line)
                        : fdet_slater_end_move(slater.get(), row, &values, &mask, &committed, sets, 2));
    queued = undecided = true;
    opened_ahead = has_next;
    ready_row = has_next ? row + 1 : -1;
  }

  // Queued. The device's inverses are then exact, and the caller's.
  void mw_updateInvMat() {
    throw_unless_ok(fdet_slater_flush(slater.get()));
    queued = true;
    opened_ahead = false;
    ready_row = -1;
  }

  // Flushes, downloads the inverses, and waits. Returns the walkers whose inverses should be computed afresh.
  const std::vector<size_t> &mw_transferAinv_D2H() {
    mw_updateInvMat();
    for (const auto &[host, device] : host_inverses) context.copy<T>(host, device, n * leading);
    if (walkers) throw_unless_ok(fdet_slater_info(slater.get(), info.get()));
    wait();
    worn_list.clear();
    for (size_t w = 0; w < walkers; w++)
      if (info[w] != 0) worn_list.push_back(w);
    return worn_list;
  }

private:
  void wait() {
    context.wait();
    const size_t decided = undecided ? walkers : 0;
    queued = undecided = false;
    for (size_t w = 0; w < decided; w++)
      if (masks[w] != masks[most + w]) detail::refuse_move(w);
  }

  fdet_derivatives kept_gradients() const {
    fdet_derivatives set{detail::through<T>(tables.get(), walkers, 3, n, n), int64_t(3 * n)};
    set.vectors.row_stride = 1;
    set.vectors.column_stride = 3;
    return set;
  }

  fdet_batch true_rows() const { return detail::blocks(rows.get(), walkers, 1, n, pitch); }
  fdet_batch results_of(size_t sets) const { return detail::blocks(ratios.get(), walkers, 1, sets + 2, 4); }

  void begin_move(int row, const fdet_derivatives *sets, int32_t count) {
    const fdet_batch line = true_rows(), results = results_of(size_t(count));
    throw_unless_ok(fdet_slater_begin_move(slater.get(), row, sets, count, count ? &results : nullptr, &line));
    queued = true;
    opened_ahead = false;
    ready_row = row;
  }

  template <class Gradients> void read_gradients(Gradients &out) {
    opened_ahead = false;
    wait();
    for (size_t w = 0; w < walkers; w++)
      for (size_t d = 0; d < 3; d++) out[w][d] = ratios[4 * w + d];
  }

  Context context;
  size_t n, most, pitch; // the true rows are `pitch` apart, and so aligned to 64 bytes
  detail::Slater slater;
  Array<T> rows, host_rows, ratios;
  Array<void *> pointers, tables; // to the inverses, G and L; and the device's copy of the last two
  Array<uint8_t> masks;           // wanted, and committed
  Array<int32_t> info;
  std::vector<const T *> row_list;
  std::vector<std::pair<T *, T *>> host_inverses;
  std::vector<size_t> worn_list;
  size_t walkers = 0, leading = 0;
  int ready_row = -1;
  bool opened_ahead = false;              // the latest decision has found that row, and its gradients
  bool queued = false, undecided = false; // work may be on the stream; a move's `committed` is yet to be seen
};

} // namespace fermidet

#endif
