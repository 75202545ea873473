! The tests of sums of determinants that are the same for every scalar type.

#define NUMBER real
module sums_float32
  use, intrinsic :: iso_fortran_env, only: wp => real32
#include "typed.inc"
end module

module sums_float64
  use, intrinsic :: iso_fortran_env, only: wp => real64
#include "typed.inc"
end module
#undef NUMBER

#define NUMBER complex
module sums_complex64
  use, intrinsic :: iso_fortran_env, only: wp => real32
#include "typed.inc"
end module

module sums_complex128
  use, intrinsic :: iso_fortran_env, only: wp => real64
#include "typed.inc"
end module
