// Passes over a species' graph, and over the terms. The threads share each level's nodes, which lie in scratch memory
// if they fit.
#pragma once

#include "gpu/expansion/closed.hpp"

namespace fdet::sums {

// What a pass finds. Without weights, `largest` is the sum of the minors' sizes.
template <class T> struct Tally {
  T sum;
  double largest; // term
  fdet_growth growth;
};

// The table as it is, or one half of a split, which multiplies the reference by `ratio`. That divides row `hole` by the
// ratio, and takes multiple(h) times that row from each other one.
template <class T> struct Half {
  int hole, particle; // -1 without a split
  double ratio;
  T factor;

  FDET_DEVICE T multiple(const Sheet<T> &s, int h) const { return factor * s.table()[h * s.ld + particle]; }
  FDET_DEVICE double share() const { return hole < 0 ? 1 : ratio / 2; }

  FDET_DEVICE T entry(const Sheet<T> &s, int h, int p) const {
    const T given = s.table()[h * s.ld + p];
    if (hole < 0) return given;
    return h == hole ? scaled(given, 1 / ratio) : multiply_add(-multiple(s, h), s.table()[hole * s.ld + p], given);
  }

  // The slope by the walker's own table, from that by this one.
  FDET_DEVICE T slope(const Sheet<T> &s, const T *found, int h, int p) const {
    const int pitch = s.plan.pitch;
    if (h != hole) return found[h * pitch + p];
    T sum = scaled(found[h * pitch + p], 1 / ratio);
    for (int r = 0; r < s.plan.active; r++)
      if (r != hole) sum = multiply_add(-multiple(s, r), found[r * pitch + p], sum);
    return sum;
  }
};

template <class T> FDET_DEVICE T signed_node(const T *values, int32_t code) {
  return choose((code & 1) != 0, -values[code >> 1], values[code >> 1]);
}

template <class T> FDET_DEVICE void take_table(const Sheet<T> &s, const Half<T> &half, T *values, T *slope) {
  const int one = fdet_node_of_one(&s.plan), pitch = s.plan.pitch;
  for_each(s.group, one + 2, [&](int node) {
    const bool is_entry = node < one && node % pitch < s.outer;
    values[node] = is_entry ? half.entry(s, node / pitch, node % pitch) : make<T>(node == one ? 1 : 0);
    if (slope) slope[node] = T{};
  });
}

// `closed` has this thread's sizes from the closed forms.
template <class T> FDET_DEVICE fdet_growth climb(const Sheet<T> &s, T *values, const Sizes *closed) {
  fdet_growth growth = fdet_no_growth();
  for (int k = 2; k <= lesser<int>(s.plan.highest, FDET_TOP_LEVEL); k++) {
    const fdet_level level = s.plan.levels[k];
    Sizes sizes = choose(k == 2, closed[2], choose(k == 3, closed[3], choose(k == 4, closed[4], Sizes{0, 0})));
    for (int i = s.group.thread(); i < level.count; i += s.group.threads()) {
      const fdet_edge *const edges = level.edges + static_cast<int64_t>(i) * k;
      T sum{};
      FDET_UNROLL_4
      for (int j = 0; j < k; j++) {
        const T term = values[edges[j].entry] * values[edges[j].child];
        sum = sum + choose((j & 1) != 0, -term, term);
        sizes.re += magnitude(term);
      }
      values[level.first + i] = sum;
      sizes.im += magnitude(sum);
    }
    sizes = sum_of_all(s.group, sizes);
    fdet_note_level(&growth, sizes.re, sizes.im);
  }
  return growth;
}

template <class T> FDET_DEVICE void descend(const Sheet<T> &s, const T *values, T *weights) {
  const int64_t *const firsts = s.own.first_uses;
  const fdet_use *const uses = s.own.uses;
  const T *const given = s.weights();
  const int nodes = s.plan.nodes;
  for (int k = greater(s.plan.top, 1); k >= 1; k--) {
    const int first = s.plan.levels[k].first, count = k > 1 ? s.plan.levels[k].count : fdet_node_of_one(&s.plan);
    const auto part = [&](int i, int lane, int lanes) {
      T sum{};
      const int64_t end = firsts[first + i + 1];
      FDET_UNROLL_4
      for (int64_t e = firsts[first + i] + lane; e < end; e += lanes) {
        const fdet_use use = uses[e];
        const T *const weight = use.user < nodes ? weights + use.user : given + (use.user - nodes);
        sum = multiply_add(*weight, signed_node(values, use.factor), sum);
      }
      return sum;
    };
    const int64_t length = (firsts[first + count] - firsts[first]) / greater(count, 1);
    for_sums(s.group, count, length, width, part,
             [&](int i, T sum) { weights[first + i] = k > 1 ? sum : sum + weights[i]; });
  }
}

// Stores its share of the slope, or else of the minors, or adds it to that of the first half.
template <class T>
FDET_DEVICE Tally<T> pass_over_graph(const Sheet<T> &s, const Half<T> &half, bool sloping, bool adds) {
  T *const values = s.array(s.job.workshops.values), *const slope =
                                                         sloping ? s.array(s.job.workshops.weights) : nullptr;
  Tally<T> found{};
  const auto store = [&](T &target, T value) { target = scaled(value, half.share()) + (adds ? target : T{}); };
  T *const minors = s.minors();
  const T *const weights = s.weights();
  const auto take = [&](int u, T minor) {
    if (sloping) {
      found.sum = multiply_add(weights[u], minor, found.sum);
      found.largest = fdet_worse(found.largest, magnitude(weights[u] * minor));
    } else {
      store(minors[u], minor);
      found.largest += magnitude(minor);
    }
  };
  take_table(s, half, values, slope);
  Sizes closed[FDET_CLOSED_LEVEL + 1] = {};
  take_closed<2>(s, values, slope, closed, take);
  take_closed<3>(s, values, slope, closed, take);
  take_closed<4>(s, values, slope, closed, take);
  found.growth = climb(s, values, closed);
  const fdet_minor_list list = s.plan.lists[1];
  for (int i = s.group.thread(); i < list.count; i += s.group.threads()) {
    const int32_t *const entry = list.entries + i * fdet_listed_length(1);
    take(entry[0] >> 1, signed_node(values, 2 * entry[1] + (entry[0] & 1)));
  }
  if (!sloping) {
    found.largest = sum_of_all(s.group, found.largest);
    return found;
  }
  found.sum = scaled(sum_of_all(s.group, found.sum), half.share());
  found.largest = largest_of_all(s.group, found.largest);
  descend(s, values, slope);
  for_each(s.group, s.plan.active * s.outer,
           [&](int at) { store(s.slope()[at], half.slope(s, slope, at / s.outer, at % s.outer)); });
  return found;
}

// For a walker that has the minors of all the other species.
template <class T> FDET_DEVICE void weigh(const Sheet<T> &s) {
  const fdet_sums &sums = s.job.sums;
  const int next = (s.s + 1) % sums.species;
  const T *const partner = minors_of<T>(sums, s.w, next), *const factors = reinterpret_cast<T *>(s.plan.coefficients);
  const int32_t *const starts = s.plan.starts, *const partners = s.plan.partners;
  const auto part = [&](int u, int lane, int lanes) {
    T sum{};
    const int end = starts[u + 1];
    FDET_UNROLL_4
    for (int at = starts[u] + lane; at < end; at += lanes) {
      T term = sums.species > 1 ? factors[at] * partner[partners[at]] : factors[at];
      for (int step = 2; step < sums.species; step++) {
        const int o = (s.s + step) % sums.species;
        term = term * minors_of<T>(sums, s.w, o)[sums.determinants[int64_t{s.plan.numbers[at]} * sums.species + o]];
      }
      sum = sum + term;
    }
    return sum;
  };
  const int count = s.plan.determinants;
  for_sums(s.group, count, sums.terms / count, width, part, [&](int u, T sum) { s.weights()[u] = sum; });
}

} // namespace fdet::sums
