! The tests of sums of determinants in Fortran.
program fermidet_fortran_expansion
  use checks
  use fermidet
  use sums_float32, only: run_float32 => run
  use sums_float64, only: run_float64 => run
  use sums_complex64, only: run_complex64 => run
  use sums_complex128, only: run_complex128 => run
  implicit none

  call random_init(repeatable=.true., image_distinct=.false.)
  call ok(fdet_context_create('cpu', context))
  call run_float32('float32')
  call run_float64('float64')
  call run_complex64('complex64')
  call run_complex128('complex128')
  call fdet_context_destroy(context)
  if (failures > 0) error stop 'some tests failed'
end program
