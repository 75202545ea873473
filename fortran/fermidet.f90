! fermidet on ordinary arrays, with indices from 1. docs/fortran.md gives the conventions, and fermidet.h what each
! function computes.
module fermidet
  use fermidet_types
  use fermidet_contexts
  use fermidet_states
  use fermidet_float32
  use fermidet_float64
  use fermidet_complex64
  use fermidet_complex128
  use fermidet_expansions
  use fermidet_lattices
  use fermidet_pfaffian
  implicit none
end module
