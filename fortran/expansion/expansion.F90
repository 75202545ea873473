! Sums of determinants on ordinary arrays, compiled once for each scalar type. Their generic names merge below.

#define NUMBER real
module fermidet_expansion_float32
  use, intrinsic :: iso_c_binding, only: wp => c_float
#include "expansion.inc"
end module

module fermidet_expansion_float64
  use, intrinsic :: iso_c_binding, only: wp => c_double
#include "expansion.inc"
end module
#undef NUMBER

#define NUMBER complex
module fermidet_expansion_complex64
  use, intrinsic :: iso_c_binding, only: wp => c_float
#include "expansion.inc"
end module

module fermidet_expansion_complex128
  use, intrinsic :: iso_c_binding, only: wp => c_double
#include "expansion.inc"
end module

module fermidet_expansions
  use fermidet_expansion_arguments, only: fdet_expansion, fdet_species_lists
  use fermidet_expansion_c, only: fdet_expansion_options, fdet_expansion_shape, FDET_MAX_DETERMINANTS, &
                                  FDET_MAX_ORBITALS, FDET_MAX_SPECIES, FDET_MAX_TERMS
  use fermidet_expansion_states
  use fermidet_expansion_float32
  use fermidet_expansion_float64
  use fermidet_expansion_complex64
  use fermidet_expansion_complex128
  implicit none
end module
