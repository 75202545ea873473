! The tests that are the same for every scalar type.

#define NUMBER real
module tests_float32
  use, intrinsic :: iso_fortran_env, only: wp => real32, other_precision => real64
  use fermidet, only: scalar_type => FDET_FLOAT32
#include "typed.inc"
end module

module tests_float64
  use, intrinsic :: iso_fortran_env, only: wp => real64, other_precision => real32
  use fermidet, only: scalar_type => FDET_FLOAT64
#include "typed.inc"
end module
#undef NUMBER

#define NUMBER complex
module tests_complex64
  use, intrinsic :: iso_fortran_env, only: wp => real32, other_precision => real64
  use fermidet, only: scalar_type => FDET_COMPLEX64
#include "typed.inc"
end module

module tests_complex128
  use, intrinsic :: iso_fortran_env, only: wp => real64, other_precision => real32
  use fermidet, only: scalar_type => FDET_COMPLEX128
#include "typed.inc"
end module
