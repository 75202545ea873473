/* The scalar type of this compilation. Complex arithmetic is written out: C's own calls a slow library routine. */
#ifndef FDET_CPU_SCALAR_H
#define FDET_CPU_SCALAR_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "cpu/kernels.h"

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline, unused))
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_FOUR _Pragma("GCC unroll 4")

#if defined(KERNELS_FLOAT32) || defined(KERNELS_COMPLEX64)
typedef float real;
typedef double other_real;
typedef int32_t real_bits;
#define REAL_BYTES 4
#define REAL_MAX FLT_MAX
#define ORDINARY_MIN 0x1p-60F
#else
typedef double real;
typedef float other_real;
typedef int64_t real_bits;
#define REAL_BYTES 8
#define REAL_MAX DBL_MAX
#define ORDINARY_MIN 0x1p-500
#endif

#if defined(KERNELS_COMPLEX64) || defined(KERNELS_COMPLEX128)
#define PARTS 2
#define SCALAR_TYPE (REAL_BYTES == 4 ? FDET_COMPLEX64 : FDET_COMPLEX128)
typedef struct scalar {
  real re, im;
} scalar;
INLINE scalar scalar_of(real re, real im) { return (scalar){re, im}; }
INLINE real real_part(scalar a) { return a.re; }
INLINE real imaginary_part(scalar a) { return a.im; }
#else
#define PARTS 1
#define SCALAR_TYPE (REAL_BYTES == 4 ? FDET_FLOAT32 : FDET_FLOAT64)
typedef real scalar;
INLINE scalar scalar_of(real re, real im) { return (void)im, re; }
INLINE real real_part(scalar a) { return a; }
INLINE real imaginary_part(scalar a) { return (void)a, (real)0; }
#endif

#define SCALAR_BYTES ((int64_t)sizeof(scalar))
#define ZERO scalar_of(0, 0)
#define ONE scalar_of(1, 0)
#define NOT_A_NUMBER scalar_of(NAN, NAN)

INLINE real absolute(real a) { return _Generic(a, float : fabsf, double : fabs)(a); }

/* |re| + |im|, by which LAPACK chooses pivots. */
INLINE real size_of(scalar a) {
  return PARTS == 1 ? absolute(real_part(a)) : absolute(real_part(a)) + absolute(imaginary_part(a));
}

/* Assignment would move the parts of a complex number one by one. */
INLINE void move_scalar(scalar *to, const scalar *from) { memmove(to, from, sizeof *to); }

/* Hides where a pointer came from. Otherwise the compiler keeps addresses, or what they hold, that are cheaper to find
 * again than to spill. */
INLINE scalar *opaque(scalar *pointer) {
  __asm__ volatile("" : "+r"(pointer));
  return pointer;
}

INLINE bool is_zero(scalar a) { return real_part(a) == 0 && imaginary_part(a) == 0; }

INLINE bool is_finite(scalar a) { return isfinite(real_part(a)) && isfinite(imaginary_part(a)); }

/* Whether the square of the modulus is a normal number. */
INLINE bool is_ordinary(scalar a) { return size_of(a) >= ORDINARY_MIN && size_of(a) <= 1 / ORDINARY_MIN; }

INLINE scalar ordinary_reciprocal(scalar a) {
  if (PARTS == 1) return scalar_of(1 / real_part(a), 0);
  const real re = real_part(a), im = imaginary_part(a);
  const real scale = 1 / (re * re + im * im);
  return scalar_of(re * scale, -im * scale);
}

INLINE scalar sum_of(scalar a, scalar b) {
  return scalar_of(real_part(a) + real_part(b), imaginary_part(a) + imaginary_part(b));
}

INLINE scalar negated(scalar a) { return scalar_of(-real_part(a), -imaginary_part(a)); }

/* a * 2^exponent. */
OUTLINE scalar shifted(scalar a, int exponent) {
  return scalar_of((real)scalbn(real_part(a), exponent), (real)scalbn(imaginary_part(a), exponent));
}

/* Of a finite scalar that is not zero. */
INLINE int exponent_of(scalar a) { return ilogb(fmax(absolute(real_part(a)), absolute(imaginary_part(a)))); }

/* Not finite if `a` is zero, too small or not finite. */
INLINE scalar reciprocal(scalar a) {
  if (is_ordinary(a)) return ordinary_reciprocal(a);
  if (is_zero(a) || !is_finite(a)) return NOT_A_NUMBER;
  const int exponent = exponent_of(a);
  return shifted(ordinary_reciprocal(shifted(a, -exponent)), -exponent);
}

INLINE cpu_product product_of(scalar a) { return cpu_product_of(real_part(a), imaginary_part(a)); }

INLINE cpu_product product_times(cpu_product a, scalar factor) {
  const cpu_product b = product_of(factor);
  if (PARTS == 2) return cpu_product_times(a, b);
  cpu_product product = cpu_product_of(a.re * b.re, 0);
  product.exponent += a.exponent + b.exponent;
  return product;
}

#endif
