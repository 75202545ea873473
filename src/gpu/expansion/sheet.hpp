// What a group works on: one species of one walker. Every thread holds the same copy of its books and takes the same
// branches. A step that writes memory ends with a barrier.
#pragma once

#include "gpu/expansion/launches.h"
#include "gpu/primitives/determinant.hpp"
#include "gpu/primitives/slots.hpp"

namespace fdet::sums {

// ---- The whole group at work ----

static_assert(FDET_SETTLE_THREADS / 16 * sizeof(Complex<double>) <= FDET_PARTIAL_BYTES);

// Joins the values of all threads, in an order that never changes. It is a barrier.
template <class T, class Join> FDET_DEVICE T reduce(const Group &group, T value, Join join) {
  FDET_UNROLL
  for (int step = width / 2; step > 0; step /= 2) value = join(value, shuffle_xor(group, value, step));
  T *const partials = static_cast<T *>(group.scratch());
  if (group.thread() % width == 0) partials[group.thread() / width] = value;
  group.barrier();
  value = partials[0];
  for (int sub = 1; sub < group.threads() / width; sub++) value = join(value, partials[sub]);
  group.barrier();
  return value;
}

template <class T> FDET_DEVICE T sum_of_all(const Group &group, T value) {
  return reduce(group, value, [](T a, T b) { return a + b; });
}

// Of numbers that are not negative, where NaN counts as infinite.
FDET_DEVICE double largest_of_all(const Group &group, double value) {
  return reduce(group, fdet_worse(0, value), [](double a, double b) { return greater(a, b); });
}

// Calls work(i) for each i below `count`.
template <class Work> FDET_DEVICE void for_each(const Group &group, int count, Work work) {
  for (int i = group.thread(); i < count; i += group.threads()) work(i);
  group.barrier();
}

// The first i below `count` whose size(i) is the largest, or 0.
template <class Size> FDET_DEVICE int find_largest(const Group &group, int count, Size size) {
  using Entry = Complex<double>; // a size and its place
  Entry best{0, 0};
  for (int i = group.thread(); i < count; i += group.threads())
    best = choose(size(i) > best.re, Entry{size(i), static_cast<double>(i)}, best);
  const auto better = [](Entry a, Entry b) { return choose(a.re > b.re || (a.re == b.re && a.im < b.im), a, b); };
  return static_cast<int>(reduce(group, best, better).im);
}

// `count` sums of about `length` terms. Each goes to a run of lanes, which add part(i, lane, lanes) and give the total
// to take(i, total). A run is at least `least` lanes long, if the sums are, and longer if that keeps more threads busy.
template <class Part, class Take>
FDET_DEVICE void for_sums(const Group &group, int count, int64_t length, int least, Part part, Take take) {
  int lanes = 1;
  while (lanes < width && 2 * lanes <= length && (lanes < least || count <= group.threads() / (2 * lanes))) lanes *= 2;
  const int lane = group.thread() % lanes;
  for (int first = 0; first < count; first += group.threads() / lanes) {
    const int i = first + group.thread() / lanes;
    decltype(part(0, 0, 0)) sum{};
    if (i < count) sum = part(i, lane, lanes);
    sum = sum_over(group, sum, lanes);
    if (i < count && lane == 0) take(i, sum);
  }
  group.barrier();
}

// The same for dot products of one length, with terms term(i, j).
template <class Term, class Take>
FDET_DEVICE void for_dots(const Group &group, int count, int length, int least, Term term, Take take) {
  const auto part = [&](int i, int lane, int lanes) {
    decltype(term(0, 0)) sum{};
    FDET_UNROLL_4
    for (int j = lane; j < length; j += lanes) sum = sum + term(i, j);
    return sum;
  };
  for_sums(group, count, length, least, part, take);
}

// ---- The caller's views, in either precision ----

template <class T> FDET_DEVICE T get(const fdet_batch &view, int64_t w, int64_t i, int64_t j) {
  return fdet_is_single(view.type) ? convert<T>(Matrix<SingleOf<T>>(view, w).get(i, j)) : Matrix<T>(view, w).get(i, j);
}

template <class T> FDET_DEVICE void set(const fdet_batch &view, int64_t w, int64_t i, int64_t j, T value) {
  if (fdet_is_single(view.type)) {
    Matrix<SingleOf<T>>(view, w).set(i, j, convert<SingleOf<T>>(value));
  } else {
    Matrix<T>(view, w).set(i, j, value);
  }
}

// ---- A walker ----

FDET_DEVICE fdet_gpu_books *books_of(const fdet_sums &sums, int64_t w) {
  return reinterpret_cast<fdet_gpu_books *>(sums.records + w * sums.record_bytes);
}

FDET_DEVICE int32_t all_flags(const fdet_sums &sums, int64_t w) {
  int32_t flags = 0;
  for (int s = 0; s < sums.species; s++) flags |= books_of(sums, w)[s].known;
  return flags;
}

// For one thread: forgets what depends on the orbitals of species s, but for the flags in `kept`.
FDET_DEVICE void note_change(const fdet_sums &sums, int64_t w, int s, int32_t kept) {
  for (int o = 0; o < sums.species; o++) {
    int32_t &known = books_of(sums, w)[o].known;
    known = o == s ? fdet_after_own(known) | kept : fdet_after_other(known);
  }
}

template <class T> FDET_DEVICE T *minors_of(const fdet_sums &sums, int64_t w, int s) {
  return reinterpret_cast<T *>(sums.records + w * sums.record_bytes + sums.of[s].minors);
}

template <class T> FDET_DEVICE fdet_gpu_value value_of(const Determinant<T> &product) {
  const T sign = product.sign();
  return {{real(sign), imag(sign)}, product.logarithm()};
}

template <class T> FDET_DEVICE fdet_gpu_value times(const fdet_gpu_value &a, const fdet_gpu_value &b) {
  const T sign = Determinant<T>::phase_of(make<T>(a.sign[0], a.sign[1]) * make<T>(b.sign[0], b.sign[1]));
  return {{real(sign), imag(sign)}, a.logarithm + b.logarithm};
}

template <class T> FDET_DEVICE fdet_gpu_value times(const fdet_gpu_value &a, T factor) {
  Determinant<T> product;
  product.take(factor);
  return times<T>(a, value_of(product));
}

template <class T> struct Sheet {
  FDET_DEVICE Sheet(const Group &threads, const fdet_sum_job &call, int64_t walker, int species)
      : group(threads), job(call), own(call.sums.of[species]), plan(own.plan), w(walker), s(species), n(plan.n),
        outer(plan.outer), ld(n + outer), books(books_of(call.sums, walker)[species]) {}

  template <class Item> FDET_DEVICE Item *in_record(int64_t offset) const {
    return reinterpret_cast<Item *>(job.sums.records + w * job.sums.record_bytes + offset);
  }
  template <class Item> FDET_DEVICE Item *in_workshop(int64_t offset) const {
    return reinterpret_cast<Item *>(job.workshops.memory + group.index() * job.workshops.bytes_each + offset);
  }

  FDET_DEVICE T *array(const fdet_sum_array &where) const {
    T *const near = reinterpret_cast<T *>(static_cast<char *>(group.scratch()) + (where.in_scratch ? where.offset : 0));
    return where.in_scratch ? near : in_workshop<T>(where.offset);
  }

  // n x M.
  FDET_DEVICE T *orbitals() const { return static_cast<T *>(job.sums.orbitals) + w * job.sums.scalars + plan.offset; }
  // The walker's reference, and then its outer orbitals.
  FDET_DEVICE int32_t *order() const { return in_record<int32_t>(own.order); }
  // The largest size in each row of the orbitals.
  FDET_DEVICE double *lengths() const { return in_record<double>(own.lengths); }
  // n x ld, of which the table is the last `outer` columns.
  FDET_DEVICE T *tableau() const { return in_record<T>(own.tableau); }
  FDET_DEVICE T *table() const { return tableau() + n; }
  // Over the sum, with rows of `outer`.
  FDET_DEVICE T *slope() const { return in_record<T>(own.slope); }
  FDET_DEVICE int slope_rows() const { return is(FDET_IS_AWAY) ? n : plan.active; }
  FDET_DEVICE T *minors() const { return in_record<T>(own.minors); }
  FDET_DEVICE T *weights() const { return in_record<T>(own.weights); }

  FDET_DEVICE T *row() const { return in_workshop<T>(job.workshops.row); }
  FDET_DEVICE T *column() const { return in_workshop<T>(job.workshops.column); }
  FDET_DEVICE T *line() const { return in_workshop<T>(job.workshops.line); }

  FDET_DEVICE bool is(int32_t flags) const { return (books.known & flags) != 0; }

  FDET_DEVICE void save() const {
    group.barrier();
    if (group.thread() == 0) books_of(job.sums, w)[s] = books;
    group.barrier();
  }

  const Group &group;
  const fdet_sum_job &job;
  const fdet_gpu_species &own;
  const fdet_species_plan &plan;
  const int64_t w;
  const int s, n, outer, ld;
  fdet_gpu_books books;
};

// A state in single precision uses the kernels in double.
template <template <class> class Kernel, class Arguments>
fdet_status launch_wide(fdet_port *port, fdet_type type, int64_t groups, int threads, size_t scratch_bytes,
                        const Arguments &arguments) {
  return by_type(port, type, [&](auto tag) {
    using Typed = Kernel<DoubleOf<typename decltype(tag)::Type>>;
    return port::launch<Typed>(port, groups, threads, scratch_bytes, arguments);
  });
}

template <template <class> class Kernel> fdet_status launch_job(fdet_port *port, const fdet_sum_job &job) {
  const fdet_sum_workshops &shops = job.workshops;
  return launch_wide<Kernel>(port, job.sums.type, shops.count, shops.threads, shops.scratch_bytes, job);
}

} // namespace fdet::sums
