! The operations on arrays, compiled once for each scalar type. Their generic names merge in the module `fermidet`.

#define NUMBER real
module fermidet_float32
  use, intrinsic :: iso_c_binding, only: wp => c_float, other_precision => c_double
#include "generics.inc"
end module

module fermidet_float64
  use, intrinsic :: iso_c_binding, only: wp => c_double, other_precision => c_float
#include "generics.inc"
end module
#undef NUMBER

#define NUMBER complex
module fermidet_complex64
  use, intrinsic :: iso_c_binding, only: wp => c_float, other_precision => c_double
#include "generics.inc"
end module

module fermidet_complex128
  use, intrinsic :: iso_c_binding, only: wp => c_double, other_precision => c_float
#include "generics.inc"
end module
