! The tests of the Fortran module. Those here need no more than one scalar type.
program fermidet_fortran_tests
  use, intrinsic :: iso_c_binding
  use checks
  use fermidet
  use tests_float32, only: run_float32 => run
  use tests_float64, only: run_float64 => run
  use tests_complex64, only: run_complex64 => run
  use tests_complex128, only: run_complex128 => run
  implicit none

  call random_init(repeatable=.true., image_distinct=.false.)
  call ok(fdet_context_create('CPU   ', context, fdet_context_options(threads=1)))
  call run_float32('float32')
  call run_float64('float64')
  call run_complex64('complex64')
  call run_complex128('complex128')
  subject = 'any type'
  call contexts()
  call nothing_is_copied()
  call bad_arguments()
  call fdet_context_destroy(context)
  if (failures > 0) error stop 'some tests failed'

contains

  subroutine contexts()
    type(fdet_context) :: absent
    type(c_ptr) :: memory
    real(c_double), target :: given(2) = [3, 4]
    real(c_double), pointer :: copied(:)
    character(32) :: version
    integer :: count
    write (version, '(i0, ".", i0, ".", i0)') FDET_VERSION_MAJOR, FDET_VERSION_MINOR, FDET_VERSION_PATCH
    call assert(fdet_version() == version, 'the version')
    call assert(index(fdet_context_description(context), '1 thread') > 0, 'the options of a context')
    call assert(fdet_context_bytes(context) > 0, 'the bytes of a context')
    call ok(fdet_device_count('cpu', count))
    call assert(count == 1, 'the count of CPUs')
    call refused(fdet_context_create('abacus', absent), 'abacus')
    call refused(fdet_synchronize(absent), '`context`')
    call ok(fdet_context_set_stream(context, fdet_context_stream(context)))
    call ok(fdet_allocate(context, FDET_MEMORY_PINNED, c_sizeof(given), memory))
    call ok(fdet_copy(context, memory, c_loc(given), c_sizeof(given)))
    call ok(fdet_synchronize(context))
    call c_f_pointer(memory, copied, [2])
    call assert(all(nint(copied) == [3, 4]), 'a copy')
    call ok(fdet_free(context, FDET_MEMORY_PINNED, memory))
  end subroutine

  ! The library sees two arguments overlap only if it gets the address of each, not that of a copy. Pointers and
  ! arrays of assumed shape are those whose contiguity the compiler cannot know.
  subroutine nothing_is_copied()
    real(c_double), target :: storage(12)
    real(c_double), pointer :: a(:, :, :), shifted(:, :, :), numbers(:)
    storage = 1
    a(1:2, 1:2, 1:2) => storage(1:8)
    shifted(1:2, 1:2, 1:2) => storage(5:12)
    numbers => storage(1:2)
    call refused(fdet_invert(context, a, shifted), 'overlap')
    call refused(fdet_slogdet(context, a, logabsdet=numbers), 'overlap')
    call pass_on(a, numbers, a)
  end subroutine

  subroutine pass_on(a, numbers, assumed_size)
    real(c_double) :: a(:, :, :), numbers(:), assumed_size(2, 2, *)
    call refused(fdet_slogdet(context, assumed_size), 'assumed size')
    call refused(fdet_slogdet(context, a, sign=numbers), 'overlap')
  end subroutine

  subroutine bad_arguments()
    type(fdet_slater) :: slater
    real(c_double) :: a(3, 3, 2), values(3, 2), numbers(3), padded(3, 3, 3, 2)
    complex(c_double) :: phases(2)
    integer :: pivots(2, 3)
    a = 1
    values = 1
    padded = 1
    call refused(fdet_invert(context, a(:, :2, :)), 'square')
    call refused(fdet_invert(context, numbers), '`a` has 1 dimensions')
    call refused(fdet_invert(context, padded(:, :, :2, :)), 'no single stride')
    call refused(fdet_slogdet(context, a, numbers), '`sign` has 3 elements, and must have 2')
    call refused(fdet_lu_factor(context, a, pivots), '`pivots` has 2 rows')
    call refused(fdet_convert(context, 'X', a, padded(:, :, 1, :)), "'X'")
    call refused(fdet_slater_load(slater, a), '`slater` has not been created')

    call ok(fdet_slater_create(context, FDET_FLOAT64, 3, 2, slater))
    call refused(fdet_slater_load(slater, real(a)), 'float32')
    call refused(fdet_slater_load(slater, a, walkers=[0, 1]), 'out of range')
    call refused(fdet_slater_load(slater, a, logabsdet=numbers(:2)), '`inverse`')
    call refused(fdet_slater_propose(slater, 0, values), 'out of range')
    call refused(fdet_slater_propose(slater, 4, values), 'out of range')
    call refused(fdet_slater_propose(slater, [1, 2, 3], values), '`row` has 3 elements')
    call refused(fdet_slater_propose(slater, 1, transpose(values)), '`values`')
    call refused(fdet_slater_accept(slater), 'proposal')
    call refused(fdet_slater_update(slater, 1, values, mask=[.true.]), '`mask` has 1 elements')
    call refused(fdet_slater_inverse_rows(slater, 2, a), '`first`')
    call refused(fdet_slater_slogdet(slater, phases), '`sign`')
    call fdet_slater_destroy(slater)
    call refused(fdet_slater_flush(slater), '`slater`')
  end subroutine
end program
