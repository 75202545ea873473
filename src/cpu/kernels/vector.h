/* The vector vocabulary. A vector holds LANES real numbers, or SPAN scalars with complex parts side by side. All that
 * is particular to an instruction set is in the five functions of the first section. */
#ifndef FDET_CPU_VECTOR_H
#define FDET_CPU_VECTOR_H

#include "cpu/kernels/scalar.h"

#define LANES (VECTOR_BYTES / REAL_BYTES)
enum { SPAN = LANES / PARTS };

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits vector_mask __attribute__((vector_size(VECTOR_BYTES))); /* each lane all ones or all zeros */
typedef real stored_vector __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));

/* The list f(0, x), f(1, x) and so on, with an entry for each lane. */
#define LANES_2(f, x) f(0, x), f(1, x)
#define LANES_4(f, x) LANES_2(f, x), f(2, x), f(3, x)
#define LANES_8(f, x) LANES_4(f, x), f(4, x), f(5, x), f(6, x), f(7, x)
#define LANES_16(f, x) LANES_8(f, x), f(8, x), f(9, x), f(10, x), f(11, x), f(12, x), f(13, x), f(14, x), f(15, x)
#if LANES == 2
#define EACH_LANE LANES_2
#elif LANES == 4
#define EACH_LANE LANES_4
#elif LANES == 8
#define EACH_LANE LANES_8
#else
#define EACH_LANE LANES_16
#endif

/* ---- By instruction set ----------------------------------------------------------------------------------------- */

#if defined(KERNELS_AVX512) && REAL_BYTES == 4
#define X86(name, suffix) _mm512_##name##_ps##suffix
#elif defined(KERNELS_AVX512)
#define X86(name, suffix) _mm512_##name##_pd##suffix
#elif defined(KERNELS_AVX2) && REAL_BYTES == 4
#define X86(name, suffix) _mm256_##name##_ps##suffix
#elif defined(KERNELS_AVX2)
#define X86(name, suffix) _mm256_##name##_pd##suffix
#elif defined(KERNELS_NEON) && REAL_BYTES == 4
#define NEON(name) name##_f32
#elif defined(KERNELS_NEON)
#define NEON(name) name##_f64
#endif

#if defined(X86)
#include <immintrin.h>
INLINE vector plus_product(vector sum, vector a, vector b) { return X86(fmadd, )(a, b, sum); }
INLINE vector minus_product(vector sum, vector a, vector b) { return X86(fnmadd, )(a, b, sum); }
#elif defined(NEON)
#include <arm_neon.h>
INLINE vector plus_product(vector sum, vector a, vector b) { return NEON(vfmaq)(sum, a, b); }
INLINE vector minus_product(vector sum, vector a, vector b) { return NEON(vfmsq)(sum, a, b); }
#else
INLINE vector plus_product(vector sum, vector a, vector b) { return sum + a * b; }
INLINE vector minus_product(vector sum, vector a, vector b) { return sum - a * b; }
#endif

INLINE vector choose(vector_mask mask, vector yes, vector no) {
#if defined(KERNELS_AVX2)
  return X86(blendv, )(no, yes, (vector)mask);
#else
  return (vector)((mask & (vector_mask)yes) | (~mask & (vector_mask)no));
#endif
}

/* `b` where either is NaN. */
INLINE vector larger(vector a, vector b) {
#if defined(X86)
  return X86(max, )(a, b);
#else
  return choose(a > b, a, b);
#endif
}

/* Bit i tells whether the two are equal in lane i. */
INLINE uint64_t equal_lanes(vector a, vector b) {
#if defined(KERNELS_AVX512)
  return X86(cmp, _mask)(a, b, _CMP_EQ_OQ);
#elif defined(KERNELS_AVX2)
  return (uint64_t)X86(movemask, )((vector)(a == b));
#else
  const vector_mask equal = a == b;
  uint64_t bits = 0;
  for (int lane = 0; lane < LANES; lane++) bits |= (uint64_t)equal[lane] & (uint64_t)1 << lane;
  return bits;
#endif
}

/* ---- Lanes ------------------------------------------------------------------------------------------------------ */

#define LANE_SAME(i, x) (x)
#define LANE_OVER(i, x) ((i) / (x))
#define LANE_ACROSS(i, d) (((i) ^ (d)) % LANES)
#define LANE_LOWER(i, d) ((i) & (d) ? LANES + (i) - (d) : (i))
#define LANE_UPPER(i, d) ((i) & (d) ? LANES + (i) : ((i) + (d)) % LANES)
#if defined(__clang__)
#define SHUFFLE(a, b, f, d) __builtin_shufflevector(a, b, EACH_LANE(f, d))
#else
#define SHUFFLE(a, b, f, d) __builtin_shuffle(a, b, (vector_mask){EACH_LANE(f, d)})
#endif
/* A shuffle needs a literal distance: 1, 2, 4 or 8. */
#define SHUFFLE_AT(a, b, f, d)                                                                                         \
  ((d) == 1   ? SHUFFLE(a, b, f, 1)                                                                                    \
   : (d) == 2 ? SHUFFLE(a, b, f, 2)                                                                                    \
   : (d) == 4 ? SHUFFLE(a, b, f, 4)                                                                                    \
              : SHUFFLE(a, b, f, 8))

enum { LANE_LEVELS = LANES == 2 ? 1 : LANES == 4 ? 2 : LANES == 8 ? 3 : 4 };

INLINE vector load(const void *from) { return *(const stored_vector *)from; }
INLINE void store(void *to, vector a) { *(stored_vector *)to = a; }
INLINE vector splat(real a) { return (vector){EACH_LANE(LANE_SAME, a)}; }
INLINE vector_mask splat_bits(int64_t a) { return (vector_mask){EACH_LANE(LANE_SAME, (real_bits)a)}; }
INLINE vector magnitudes(vector a) { return (vector)((vector_mask)a & ~(vector_mask)splat((real)-0.0)); }
INLINE vector only(vector_mask mask, vector a) { return (vector)(mask & (vector_mask)a); }

/* Exchanges each lane with the one at this distance. */
INLINE vector across(vector a, int distance) { return SHUFFLE_AT(a, a, LANE_ACROSS, distance); }

/* Of each pair of blocks of `size` lanes: the lower block of a, then that of b; or the upper ones. */
INLINE vector lower_blocks(vector a, vector b, int size) { return SHUFFLE_AT(a, b, LANE_LOWER, size); }
INLINE vector upper_blocks(vector a, vector b, int size) { return SHUFFLE_AT(a, b, LANE_UPPER, size); }

/* Transposes a square of elements that are `parts` lanes wide. */
INLINE void transpose(vector *rows, int parts) {
  UNROLL for (int level = parts - 1; level < LANE_LEVELS; level++) {
    const int size = 1 << level, apart = size / parts;
    UNROLL for (int i = 0; i < LANES / parts; i++) {
      if (i & apart) continue;
      const vector a = rows[i], b = rows[i + apart];
      rows[i] = lower_blocks(a, b, size);
      rows[i + apart] = upper_blocks(a, b, size);
    }
  }
}

/* Every lane gets the largest. */
INLINE vector largest(vector a) {
  UNROLL for (int level = 0; level < LANE_LEVELS; level++) a = larger(across(a, 1 << level), a);
  return a;
}

INLINE real total(vector a) {
  UNROLL for (int level = 0; level < LANE_LEVELS; level++) a += across(a, 1 << level);
  return a[0];
}

/* Four totals, for little more than the price of one. */
INLINE void store_four_totals(real *to, const vector *a) {
  const vector first = lower_blocks(a[0], a[1], 1) + upper_blocks(a[0], a[1], 1);
  const vector second = lower_blocks(a[2], a[3], 1) + upper_blocks(a[2], a[3], 1);
#if LANES == 2
  store(to, first), store(to + 2, second);
#else
  typedef real four __attribute__((vector_size(4 * REAL_BYTES), aligned(REAL_BYTES), may_alias));
  vector sums = lower_blocks(first, second, 2) + upper_blocks(first, second, 2);
  UNROLL for (int level = 2; level < LANE_LEVELS; level++) sums += across(sums, 1 << level);
  *(four *)to = (four){sums[0], sums[1], sums[2], sums[3]};
#endif
}

/* ---- Scalars ---------------------------------------------------------------------------------------------------- */

INLINE int64_t whole_vectors(int64_t count) { return (count + SPAN - 1) & -(int64_t)SPAN; }

/* Where the vector that holds element j starts. */
INLINE int64_t vector_start(int64_t j) { return j & -(int64_t)SPAN; }

/* Within the vector that holds element j: that element, and those before it. */
INLINE vector_mask element_numbers(void) { return (vector_mask){EACH_LANE(LANE_OVER, PARTS)}; }
INLINE vector_mask at_element(int64_t j) { return element_numbers() == splat_bits(j & (SPAN - 1)); }
INLINE vector_mask before_element(int64_t j) { return element_numbers() < splat_bits(j & (SPAN - 1)); }

INLINE vector repeat(scalar a) {
  return PARTS == 1 ? splat(real_part(a)) : lower_blocks(splat(real_part(a)), splat(imaginary_part(a)), 1);
}

/* row[j] = a. A whole vector is stored, because loading one straight after a narrower store stalls the processor. */
INLINE void put(scalar *row, int64_t j, scalar a) {
  scalar *home = row + vector_start(j);
  store(home, choose(at_element(j), repeat(a), load(home)));
}

INLINE vector flip_signs(vector a, scalar signs) { return (vector)((vector_mask)a ^ (vector_mask)repeat(signs)); }
INLINE vector conjugates(vector a) { return flip_signs(a, scalar_of(0, (real)-0.0)); }
INLINE vector times_i(vector a) { return flip_signs(across(a, 1), scalar_of((real)-0.0, 0)); }

/* |re| + |im|, in each lane of an element. */
INLINE vector sizes(vector a) { return PARTS == 1 ? magnitudes(a) : magnitudes(a) + across(magnitudes(a), 1); }

INLINE vector scaled(scalar factor, vector a) {
  const vector product = splat(real_part(factor)) * a;
  return PARTS == 1 ? product : plus_product(product, splat(imaginary_part(factor)), times_i(a));
}

INLINE vector minus_scaled(vector sum, scalar factor, vector a) {
  sum = minus_product(sum, splat(real_part(factor)), a);
  return PARTS == 1 ? sum : minus_product(sum, splat(imaginary_part(factor)), times_i(a));
}

#endif
