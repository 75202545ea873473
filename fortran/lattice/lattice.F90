! Lattices on ordinary arrays: the operations of each scalar type, and the module in which their generic names merge.

#define NUMBER real
module fermidet_lattice_float32
  use, intrinsic :: iso_c_binding, only: wp => c_float
#include "lattice.inc"
end module

module fermidet_lattice_float64
  use, intrinsic :: iso_c_binding, only: wp => c_double
#include "lattice.inc"
end module
#undef NUMBER

#define NUMBER complex
module fermidet_lattice_complex64
  use, intrinsic :: iso_c_binding, only: wp => c_float
#include "lattice.inc"
end module

module fermidet_lattice_complex128
  use, intrinsic :: iso_c_binding, only: wp => c_double
#include "lattice.inc"
end module

module fermidet_lattices
  use fermidet_lattice_types
  use fermidet_lattice_states
  use fermidet_lattice_float32
  use fermidet_lattice_float64
  use fermidet_lattice_complex64
  use fermidet_lattice_complex128
  implicit none
end module
