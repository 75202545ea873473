// Brings a walker's minors, weights and slopes up to date. It takes the first way that the guard trusts: the graph, the
// graph on a split, another reference, or an inverse for each determinant. The ways are rounds of one loop, so that the
// kernel holds each step once.
#include "gpu/expansion/apart.hpp"

namespace fdet::sums {
namespace {

template <class T> class Settler {
public:
  FDET_DEVICE Settler(Sheet<T> &sheet, bool for_slope) : s(sheet), sloping(for_slope) {}

  // Provides the slope, or else the minors.
  FDET_DEVICE void provide(bool others_broken) {
    if (!s.is(FDET_HAS_TABLEAU) && s.is(FDET_HAD_TABLEAU)) count_inversion();
    int tries = 0;
    for (bool done = false; !done;) {
      if (!s.is(FDET_HAS_TABLEAU) && !build()) continue;
      if (s.is(FDET_IS_BROKEN) || (sloping && others_broken)) return give_up();
      if (apart || s.is(FDET_IS_APART)) {
        done = step_apart();
        continue;
      }
      const bool away = s.is(FDET_IS_AWAY);
      if (away) {
        clear();
      } else {
        pass_at_home();
      }
      const bool usable = away || trusts(1);
      fdet_leader leader{-1, 0, 0};
      if (usable && (away || s.plan.far_count)) leader = eliminate_minors(s, sloping, shift, found);
      if (away && fdet_follows_leader(leader, tries++)) {
        change_reference(leader.determinant);
        continue;
      }
      const int exponent = leader.exponent;
      const double most = usable && sloping ? largest() : 0;
      if (away) {
        done = shift != 0 || (exponent >= -FDET_MINOR_EXPONENT && exponent <= FDET_MINOR_EXPONENT);
        if (!done) shift = exponent;
        if (done && !trusts_away(s, leader.cofactor, found.largest)) done = step_apart();
      } else {
        done = usable && exponent <= FDET_MINOR_EXPONENT && is_in_order(most);
        if (!done) take_next_way();
      }
      if (done && !apart) keep(most);
    }
  }

private:
  FDET_DEVICE void count_inversion() const {
    int32_t &count = s.job.sums.inversions[s.w];
    if (s.group.thread() == 0 && count < INT32_MAX) count++;
  }

  FDET_DEVICE bool trusts(double condition) const {
    return fdet_trusts_home(&s.plan, &s.books.health, growth, condition, s.job.sums.allowance);
  }

  FDET_DEVICE void change_reference(int32_t next) {
    reference = next;
    s.books.known &= ~FDET_HAS_TABLEAU;
  }

  // Tells whether the tableau is worth using.
  FDET_DEVICE bool build() {
    build_tableau(s, reference, apart);
    if (reference != FDET_AT_HOME || (fdet_can_update(s.books.known) && trusts(1))) return true;
    change_reference(FDET_BY_PIVOTING);
    return false;
  }

  FDET_DEVICE void give_up() {
    if (!sloping) for_each(s.group, s.plan.determinants, [&](int u) { s.minors()[u] = T{}; });
    s.books.known |= sloping ? FDET_HAS_SLOPE | FDET_HAS_OVERFLOWED : FDET_HAS_MINORS;
  }

  FDET_DEVICE void clear() {
    found = {T{}, 0, fdet_no_growth()};
    for_each(s.group, sloping ? s.n * s.outer : 0, [&](int at) { s.slope()[at] = T{}; });
  }

  // Takes in the determinant that is the reference, or starts, and asks for the next. Tells whether all is done.
  FDET_DEVICE bool step_apart() {
    int next = 0;
    if (apart) {
      add_apart(s, reference, sloping, top, found);
      next = reference + 1;
    } else {
      apart = true;
      shift = 0;
      found = {T{}, 0, fdet_no_growth()};
      for_each(s.group, sloping ? s.n * s.ld : 0, [&](int at) { dual_at(s, at % s.n, at / s.n) = T{}; });
    }
    while (sloping && next < s.plan.determinants && is_zero(s.weights()[next])) next++;
    if (next < s.plan.determinants) {
      change_reference(next);
      return false;
    }
    finish_apart(s, sloping, top);
    keep(sloping ? largest() : 0);
    return true;
  }

  FDET_DEVICE void pass_at_home() {
    Half<T> half{-1, -1, 1, T{}};
    if (split > 0) {
      const auto size = [&](int at) { return magnitude(s.table()[at / s.outer * s.ld + at % s.outer]); };
      const int at = find_largest(s.group, s.plan.active * s.outer, size);
      half.hole = at / s.outer;
      half.particle = at % s.outer;
    }
    growth = 1;
    FDET_NO_UNROLL
    for (int i = 0; i < (split > 0 ? 2 : 1); i++) {
      if (split > 0) {
        half.ratio = i ? 1 - split : 1 + split;
        const T entry = s.table()[half.hole * s.ld + half.particle];
        half.factor = Divisor<T>::of(entry).divide(make<T>((half.ratio - 1) / half.ratio));
      }
      const Tally<T> own = pass_over_graph(s, half, sloping, i > 0);
      growth = fdet_worse(growth, fdet_split_growth(split, &own.growth));
      if (split == 0) found = own;
      found.sum = i ? found.sum + own.sum : own.sum;
    }
  }

  // Of the slope's entries and the sum's terms.
  FDET_DEVICE double largest() const {
    double most = found.largest;
    for (int at = s.group.thread(); at < s.slope_rows() * s.outer; at += s.group.threads())
      most = fdet_worse(most, magnitude(s.slope()[at]));
    return largest_of_all(s.group, most);
  }

  FDET_DEVICE bool is_in_order(double most) const {
    if (!sloping) return found.largest < power_of_two<double>(FDET_MINOR_EXPONENT);
    return most <= DBL_MAX && trusts(fdet_condition_of(magnitude(found.sum), most));
  }

  FDET_DEVICE void take_next_way() {
    if (split == 0 && fdet_may_split(&s.plan, &s.books.health, &found.growth, s.job.sums.allowance)) {
      split = fdet_split_factor(&found.growth);
      return;
    }
    count_inversion();
    change_reference(FDET_BY_PIVOTING);
  }

  FDET_DEVICE void keep(double most) {
    if (!sloping) {
      constexpr double log_two = 0.693147180559945309417;
      s.books.scale = s.books.reference;
      s.books.scale.logarithm += shift * log_two;
      s.books.known |= FDET_HAS_MINORS;
      return;
    }
    const double size = magnitude(found.sum);
    s.books.known |= FDET_HAS_SLOPE;
    if (!(size <= DBL_MAX && most <= DBL_MAX)) {
      s.books.known |= FDET_HAS_OVERFLOWED;
      return;
    }
    if (fdet_sum_vanishes(size, found.largest)) s.books.known |= FDET_HAS_VANISHED;
    const auto divisor = Divisor<T>::of(choose(size > 0, found.sum, make<T>(fdet_least_sum(most))));
    for_each(s.group, s.slope_rows() * s.outer, [&](int at) { s.slope()[at] = divisor.divide(s.slope()[at]); });
    if (apart) for_each(s.group, s.n * s.ld, [&](int at) { s.tableau()[at] = divisor.divide(s.tableau()[at]); });
  }

  Sheet<T> &s;
  const bool sloping;
  int32_t reference = FDET_AT_HOME;
  double split = 0; // its factor, once that is the way
  double growth = 1;
  int shift = 0;
  bool apart = false;
  double top = -DBL_MAX;
  Tally<T> found{};
};

template <class T> struct Settle {
  static constexpr int threads = FDET_SETTLE_THREADS, registers = 128;

  static FDET_DEVICE void run(const Group &group, const fdet_sum_job &job) {
    const int64_t w = job.workshops.first + group.index();
    fdet_gpu_books *const books = books_of(job.sums, w);
    if (job.species != FDET_EVERY_SPECIES && books[job.species].known & FDET_HAS_SLOPE) return;
    FDET_NO_UNROLL
    for (bool again = false;; again = true) {
      settle(group, job, w);
      int doubts = 0;
      for (int s = 0; s < job.sums.species; s++) doubts |= fdet_doubts_of(books[s].known);
      if (again || !fdet_settles_again(doubts)) return;
      group.barrier();
      for_each(group, job.sums.species, [&](int s) { books[s].known = fdet_after_doubt(books[s].known); });
    }
  }

  // All the minors that are needed come first, and then the slopes.
  static FDET_DEVICE void settle(const Group &group, const fdet_sum_job &job, int64_t w) {
    const int count = job.sums.species;
    const bool every = job.species == FDET_EVERY_SPECIES;
    FDET_NO_UNROLL
    for (int step = 0; step < 2 * count; step++) {
      const bool sloping = step >= count;
      const int species = sloping ? step - count : step;
      if (!every && sloping != (species == job.species)) continue;
      Sheet<T> s(group, job, w, species);
      if (s.is(sloping ? FDET_HAS_SLOPE : FDET_HAS_MINORS)) continue;
      if (sloping && !s.is(FDET_HAS_WEIGHTS)) {
        weigh(s);
        s.books.known |= FDET_HAS_WEIGHTS;
      }
      Settler<T>(s, sloping).provide(sloping && all_flags(job.sums, w) & FDET_IS_BROKEN);
      s.save();
    }
  }
};

} // namespace
} // namespace fdet::sums

fdet_status fdet_launch_settle(fdet_port *port, const fdet_sum_job *job) {
  return fdet::sums::launch_job<fdet::sums::Settle>(port, *job);
}
