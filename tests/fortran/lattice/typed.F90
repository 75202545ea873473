! The tests of lattices, compiled once for each scalar type.

#define NUMBER real
module lattice_float32
  use, intrinsic :: iso_c_binding, only: wp => c_float
  use fermidet, only: scalar_type => FDET_FLOAT32
#include "typed.inc"
end module

module lattice_float64
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use fermidet, only: scalar_type => FDET_FLOAT64
#include "typed.inc"
end module
#undef NUMBER

#define NUMBER complex
module lattice_complex64
  use, intrinsic :: iso_c_binding, only: wp => c_float
  use fermidet, only: scalar_type => FDET_COMPLEX64
#include "typed.inc"
end module

module lattice_complex128
  use, intrinsic :: iso_c_binding, only: wp => c_double
  use fermidet, only: scalar_type => FDET_COMPLEX128
#include "typed.inc"
end module
