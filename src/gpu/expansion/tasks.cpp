// What the calls on a sum of determinants do for one walker, once it is settled.
#include "gpu/expansion/tableau.hpp"

namespace fdet::sums {
namespace {

// Row i of the dual, in the orbitals' own order. With x for column i of the inverse, its outer part is y = x * slope,
// and its reference's part is x - table * y.
template <class T> FDET_DEVICE const T *find_line(const Sheet<T> &s, int64_t i) {
  T *const line = s.line(), *const y = s.row();
  const bool broken = i < 0 || s.is(FDET_HAS_OVERFLOWED);
  for_each(s.group, s.plan.orbitals, [&](int j) { line[j] = choose(broken, not_a_number<T>(), T{}); });
  if (broken) return line;
  const T *const x = s.tableau() + i, *const slope = s.slope(), *const table = s.table();
  if (s.is(FDET_IS_APART)) {
    for_each(s.group, s.ld,
             [&](int j) { line[s.plan.order[j]] = j < s.n ? x[j * s.ld] : slope[i * s.outer + j - s.n]; });
    return line;
  }
  const int32_t *const order = s.order();
  for_dots(
      s.group, s.outer, s.slope_rows(), 1, [&](int p, int h) { return x[h * s.ld] * slope[h * s.outer + p]; },
      [&](int p, T sum) { line[order[s.n + p]] = y[p] = sum; });
  for_dots(
      s.group, s.n, s.outer, 8, [&](int h, int p) { return table[h * s.ld + p] * y[p]; },
      [&](int h, T sum) { line[order[h]] = x[h * s.ld] - sum; });
  return line;
}

template <class T> FDET_DEVICE int64_t row_for(const Sheet<T> &s, int64_t e) {
  const int64_t i = fdet_index_at(&s.job.row, e, 0, s.n);
  if (i < 0 && s.group.thread() == 0) s.job.sums.noted[s.w] = FDET_INFO_BAD_INDEX;
  return i;
}

// Gives take(j, ratio) those of `count` vectors of entry e, from `first` on.
template <class T, class Take>
FDET_DEVICE void take_ratios(const Sheet<T> &s, int64_t i, int64_t e, int64_t first, int count, Take take) {
  const T *const line = find_line(s, i);
  for_dots(
      s.group, count, s.plan.orbitals, 8, [&](int v, int j) { return line[j] * get<T>(s.job.values, e, first + v, j); },
      [&](int v, T sum) { take(v, choose(i < 0, not_a_number<T>(), sum)); });
}

template <class T> struct Query {
  static constexpr int threads = FDET_SUM_THREADS, registers = 64;

  static FDET_DEVICE void run(const Group &group, const fdet_sum_job &job) {
    const int64_t item = job.workshops.first + group.index(), e = item / job.out.rows, r = item % job.out.rows;
    const int64_t w = job.has_walkers ? listed_member(job.walkers, e, job.sums.count, 1, job.sums.bad_walker) : e;
    const int count = static_cast<int>(job.out.columns);
    const auto give = [&](int j, T value) { set(job.out, e, r, j, value); };
    if (w < 0) return for_each(group, count, [&](int j) { give(j, not_a_number<T>()); });
    const Sheet<T> s(group, job, w, job.species);
    const int64_t i = job.has_row ? row_for(s, e) : r;
    if (job.has_values) return take_ratios(s, i, e, r * count, count, give);
    const T *const line = find_line(s, i);
    for_each(group, count, [&](int j) { give(j, line[j]); });
  }
};

template <class T> struct Move {
  static constexpr int threads = FDET_SUM_THREADS, registers = 80;

  static FDET_DEVICE void run(const Group &group, const fdet_sum_job &job) {
    Sheet<T> s(group, job, job.workshops.first + group.index(), job.species);
    T *const candidate = static_cast<T *>(job.sums.candidates) + s.w * job.sums.most_orbitals;
    fdet_sum_proposal &live = job.sums.proposals[s.w];
    if (job.has_values) propose(s, candidate, live);
    if (!job.commits) return;
    const fdet_sum_proposal proposal = live;
    const T ratio = make<T>(proposal.ratio[0], proposal.ratio[1]);
    const bool sound = job.force || fdet_takes_move(all_flags(job.sums, s.w), is_finite(ratio), is_zero(ratio));
    // A graph that was launched since the proposal may have used it up, or made its own.
    const bool wanted = fdet_mask_at(&job.mask, s.w) && proposal.row >= 0, taken = sound && proposal.species == s.s + 1;
    group.barrier();
    if (wanted && taken) commit(s, candidate, proposal.row);
    if (group.thread() != 0) return;
    live.species = 0;
    if (wanted && !taken) job.sums.noted[s.w] = FDET_INFO_REFUSED;
    fdet_mask_set(&job.committed, s.w, wanted && taken);
  }

  static FDET_DEVICE void propose(const Sheet<T> &s, T *candidate, fdet_sum_proposal &live) {
    const fdet_sum_job &job = s.job;
    const int64_t i = row_for(s, s.w);
    if (s.group.thread() == 0) live = {{0, 0}, s.s + 1, static_cast<int32_t>(i)};
    for_each(s.group, s.plan.orbitals, [&](int j) { candidate[j] = get<T>(job.values, s.w, 0, j); });
    if (!s.is(FDET_HAS_SLOPE)) return; // the move is forced, and nobody wants its ratio
    take_ratios(s, i, s.w, 0, job.has_out ? static_cast<int>(job.values.rows) : 1, [&](int v, T ratio) {
      if (job.has_out) set(job.out, s.w, 0, v, ratio);
      if (v > 0) return;
      live.ratio[0] = real(ratio);
      live.ratio[1] = imag(ratio);
    });
  }

  static FDET_DEVICE void commit(Sheet<T> &s, const T *candidate, int i) {
    const int count = s.plan.orbitals;
    bool finite = true;
    for (int j = s.group.thread(); j < count; j += s.group.threads()) {
      s.orbitals()[i * count + j] = candidate[j];
      finite = finite && is_finite(candidate[j]);
    }
    const bool kept = !s.group.barrier_any(!finite) && fdet_can_update(s.books.known) && update_tableau(s, i);
    if (s.group.thread() != 0) return;
    books_of(s.job.sums, s.w)[s.s] = s.books;
    note_change(s.job.sums, s.w, s.s, kept ? FDET_HAS_TABLEAU : 0);
  }
};

template <class T> struct Evaluate {
  static constexpr int threads = FDET_SUM_THREADS, registers = 64;

  static FDET_DEVICE void run(const Group &group, const fdet_sum_job &job) {
    const fdet_sums &sums = job.sums;
    const int64_t w = job.workshops.first + group.index();
    for (int species = 0; species < sums.species; species++) judge(Sheet<T>(group, job, w, species));
    const Sheet<T> first(group, job, w, 0);
    T sum{};
    for (int u = group.thread(); u < first.plan.determinants; u += group.threads())
      sum = multiply_add(first.weights()[u], first.minors()[u], sum);
    sum = sum_of_all(group, sum);
    const int32_t flags = !is_finite(sum) ? FDET_HAS_OVERFLOWED : is_zero(sum) ? FDET_HAS_VANISHED : 0;
    const int32_t info = fdet_expansion_verdict(all_flags(sums, w) | flags, sums.noted[w]);
    if (group.thread() == 0) give_psi(job, w, sum, info);
    if (!job.has_out) return;
    const T factor = Divisor<T>::of(sum).reciprocal();
    for_each(group, sums.terms, [&](int d) {
      T product = factor;
      for (int s = 0; s < sums.species; s++)
        product = product * minors_of<T>(sums, w, s)[sums.determinants[int64_t{d} * sums.species + s]];
      set(job.out, w, 0, d,
          choose(fdet_is_regular(info), product, choose(fdet_is_singular(info), T{}, not_a_number<T>())));
    });
  }

  static FDET_DEVICE void judge(Sheet<T> s) {
    if (s.is(FDET_HAS_VERDICT | FDET_HAS_OVERFLOWED)) return;
    const int count = s.plan.orbitals;
    double sensitivity = 0;
    for (int i = 0; i < s.n; i++) {
      const T *const line = find_line(s, i), *const row = s.orbitals() + i * count;
      for_each(s.group, count, [&](int j) { sensitivity += magnitude(line[j]) * magnitude(row[j]); });
    }
    const bool vanishes = fdet_is_too_sensitive(sum_of_all(s.group, sensitivity));
    s.books.known |= FDET_HAS_VERDICT | (vanishes ? FDET_HAS_VANISHED : 0);
    s.save();
  }

  static FDET_DEVICE void give_psi(const fdet_sum_job &job, int64_t w, T sum, int32_t info) {
    fdet_gpu_value psi = times(fdet_gpu_value{{1, 0}, 0}, sum);
    for (int s = 0; s < job.sums.species; s++) psi = times<T>(psi, books_of(job.sums, w)[s].scale);
    const int32_t state = fdet_is_regular(info) ? 0 : fdet_is_singular(info) ? 1 : info;
    store_determinant(job.psi, w, state, make<T>(psi.sign[0], psi.sign[1]), psi.logarithm);
    if (job.psi.info) job.psi.info[w] = info;
  }
};

struct Transferring {
  fdet_sum_transfer job;
  int64_t first;
};

template <class T> struct Transfer {
  static constexpr int threads = 64, registers = 48;

  static FDET_DEVICE void run(const Group &group, const Transferring &part) {
    const fdet_sum_transfer &job = part.job;
    const fdet_sums &sums = job.sums;
    const int64_t item = part.first + group.index(), slot = slot_of(job.slots, item);
    const bool loses = job.event == FDET_SUM_LOSE, loads = job.event == FDET_SUM_LOAD;
    if ((slot < 0) != loses) return;
    const int64_t w = loses ? item : slot, count = job.view.columns;
    T *const all = static_cast<T *>(sums.orbitals) + w * sums.scalars, *const own =
                                                                           all + sums.of[job.species].plan.offset;
    for (int64_t at = group.thread(); loses && at < sums.scalars; at += threads) all[at] = not_a_number<T>();
    for (int64_t at = group.thread(); at < job.view.rows * count; at += threads) {
      if (loads) {
        own[at] = get<T>(job.view, item, at / count, at % count);
      } else {
        set(job.view, item, at / count, at % count, own[at]);
      }
    }
    if (group.thread() != 0 || job.event == FDET_SUM_READ) return;
    if (loads) {
      note_change(sums, w, job.species, 0);
      books_of(sums, w)[job.species].known &= ~FDET_HAD_TABLEAU;
    }
    for (int s = 0; !loads && s < sums.species; s++) books_of(sums, w)[s].known = 0;
    sums.noted[w] = loads ? 0 : fdet_noted_of(sums.noted[w]);
    if (job.event != FDET_SUM_DEPART) sums.inversions[w] = 0;
  }
};

} // namespace
} // namespace fdet::sums

fdet_status fdet_launch_sum_query(fdet_port *port, const fdet_sum_job *job) {
  return fdet::sums::launch_job<fdet::sums::Query>(port, *job);
}

fdet_status fdet_launch_sum_move(fdet_port *port, const fdet_sum_job *job) {
  return fdet::sums::launch_job<fdet::sums::Move>(port, *job);
}

fdet_status fdet_launch_sum_evaluate(fdet_port *port, const fdet_sum_job *job) {
  return fdet::sums::launch_job<fdet::sums::Evaluate>(port, *job);
}

fdet_status fdet_launch_sum_transfer(fdet_port *port, const fdet_sum_transfer *transfer) {
  using namespace fdet::sums;
  fdet_status status = FDET_OK;
  for (Transferring part{*transfer, 0}; !status && part.first < transfer->count; part.first += FDET_SUM_GROUPS) {
    const int64_t groups = fdet_min(FDET_SUM_GROUPS, transfer->count - part.first);
    status = launch_wide<Transfer>(port, transfer->sums.type, groups, Transfer<double>::threads, 0, part);
  }
  return status;
}
