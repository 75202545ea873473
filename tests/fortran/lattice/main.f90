! The tests of lattices in Fortran. Those here need no more than one scalar type.
program lattice_tests
  use, intrinsic :: iso_c_binding
  use checks
  use fermidet
  use lattice_float32, only: run_float32 => run
  use lattice_float64, only: run_float64 => run
  use lattice_complex64, only: run_complex64 => run
  use lattice_complex128, only: run_complex128 => run
  implicit none

  ! One particle in four modes, with amplitudes 1, 2, 4 and 0.
  integer, parameter :: bonds(2, 3) = reshape([1, 2, 2, 3, 3, 4], [2, 3])
  real(c_double), parameter :: orbital(4, 1) = reshape([1, 2, 4, 0], [4, 1])
  type(fdet_lattice) :: lattice

  call ok(fdet_context_create('cpu', context, fdet_context_options(threads=1)))
  call run_float32('float32')
  call run_float64('float64')
  call run_complex64('complex64')
  call run_complex128('complex128')
  subject = 'any type'
  call ok(fdet_lattice_create(context, FDET_FLOAT64, [4], [1], 0, lattice))
  call ok(fdet_lattice_load(lattice, orbitals=orbital))
  call occupations()
  call walks()
  call population()
  call bad_arguments()
  call pairings()
  call fdet_lattice_destroy(lattice)
  call refused(fdet_lattice_accept(lattice), 'has not been created')
  call fdet_context_destroy(context)
  if (failures > 0) error stop 'some tests failed'

contains

  function at(modes) result(occupied)
    integer, intent(in) :: modes(:)
    logical :: occupied(4, size(modes))
    occupied = spread([1, 2, 3, 4], 2, size(modes)) == spread(modes, 1, 4)
  end function

  subroutine check_places(modes, what)
    integer, intent(in) :: modes(:)
    character(*), intent(in) :: what
    logical :: occupied(4, size(modes))
    call ok(fdet_lattice_occupied(lattice, occupied))
    call assert(all(occupied .eqv. at(modes)), what)
  end subroutine

  subroutine occupations()
    integer :: integers(8, 2), info(2)
    real(c_float) :: singles(4, 2)
    complex(c_double) :: parts(4, 2)
    real(c_double) :: doubles(4, 2)
    call ok(fdet_lattice_load(lattice, merge(1, 0, at([2, 1, 3]))))
    call check_places([2, 1, 3], 'integers')
    call ok(fdet_lattice_load(lattice, merge(1.0_c_float, 0.0_c_float, at([3]))))
    call check_places([3], 'single precision')
    parts = merge(1, 0, at([4, 2]))
    call ok(fdet_lattice_load(lattice, real(parts)))
    integers = 7
    call ok(fdet_lattice_occupied(lattice, integers(::2, :)))
    call ok(fdet_lattice_occupied(lattice, singles))
    call ok(fdet_lattice_occupied(lattice, doubles))
    call assert(all(integers(::2, :) == nint(real(parts))) .and. all(integers(2::2, :) == 7), 'a section of integers')
    call assert(all(abs(singles - real(parts)) + abs(doubles - real(parts)) <= 0), 'real numbers')
    call ok(fdet_lattice_info(lattice, info))
    call assert(all(info == [FDET_INFO_SINGULAR, 0]), 'the info of a node')
    call ok(fdet_lattice_propose(lattice, bonds(:, [3, 1])))
    call ok(fdet_lattice_accept(lattice))
    call ok(fdet_lattice_inversions(lattice, info))
    call assert(all(info == [1, 0]), 'the inversions')
    call check_places([3, 1], 'off the node')
  end subroutine

  ! Each hop doubles the amplitude, and a threshold of 1 lies between log 2 and 2 log 2.
  subroutine walks()
    integer, parameter :: choices(3, 2) = reshape([1, 2, 3, 2, 1, 1], [3, 2])
    integer :: accepted(2), applied(2)
    real(c_double) :: thresholds(3, 2)
    thresholds = 1
    call ok(fdet_lattice_load(lattice, at([1, 1])))
    call ok(fdet_lattice_walk(lattice, bonds, choices, real(thresholds, c_float), power=1.0_c_double))
    call check_places([1, 1], 'a walk with a power of 1')
    call ok(fdet_lattice_walk(lattice, bonds, choices, thresholds, accepted=accepted, applied=applied))
    call check_places([3, 2], 'a walk')
    call assert(all(accepted == [2, 1]) .and. all(applied == [3, 2]), 'the counts of a walk')
  end subroutine

  subroutine population()
    type(fdet_lattice_shape) :: shape
    integer(c_int8_t), allocatable :: buffer(:)
    integer(c_size_t) :: bytes
    call ok(fdet_lattice_gather(lattice, [2, 1, 2]))
    call ok(fdet_lattice_describe(lattice, shape))
    call assert(shape%walkers == 3 .and. shape%block_modes(1) == 4 .and. shape%block_particles(1) == 1, 'the shape')
    call ok(fdet_lattice_packed_bytes(lattice, 1, bytes))
    allocate (buffer(bytes))
    call ok(fdet_lattice_pack(lattice, buffer, [2]))
    call ok(fdet_lattice_unpack(lattice, buffer, [3]))
    call check_places([2, 3, 3], 'gathered and unpacked')
  end subroutine

  ! Two particles, whose amplitude is one entry of the pairing.
  subroutine pairings()
    real(c_double), parameter :: pairing(3, 3) = reshape([0, -2, -6, 2, 0, -1, 6, 1, 0], [3, 3])
    type(fdet_lattice) :: paired
    real(c_double) :: ratios(1, 1), sign(1), logabspsi(1), derivatives(3, 3, 1)
    call ok(fdet_lattice_create(context, FDET_FLOAT64, [3], [2], 1, paired, fdet_lattice_options(paired=1)))
    call ok(fdet_lattice_load(paired, orbitals=pairing))
    call ok(fdet_lattice_slogpsi(paired, sign, logabspsi))
    call ok(fdet_lattice_ratios(paired, bonds(:, 2:2), ratios))
    call ok(fdet_lattice_log_derivatives(paired, derivatives))
    call assert(abs(sign(1) * exp(logabspsi(1)) - 2) + abs(ratios(1, 1) - 3) < 1d-14, 'a Pfaffian and its ratio')
    call assert(all(abs(4 * derivatives(:, :, 1) - reshape([0, -1, 0, 1, 0, 0, 0, 0, 0], [3, 3])) < 1d-14), &
                'the derivatives by a pairing')
    call refused(fdet_lattice_load(paired, orbitals=abs(pairing)), 'not skew')
    call fdet_lattice_destroy(paired)
  end subroutine

  subroutine bad_arguments()
    type(fdet_lattice) :: other
    real(c_double) :: ratios(3, 3)
    call refused(fdet_lattice_create(context, FDET_FLOAT64, [4, 4], [1], 1, other), '`particles` has 1 blocks')
    call refused(fdet_lattice_load(lattice, orbitals=orbital(:3, :)), 'has 3 modes, and must have 4')
    call refused(fdet_lattice_load(lattice, orbitals=spread(orbital(:, 1), 2, 2)), 'has 2 columns, and must have 1')
    call refused(fdet_lattice_load(lattice, orbitals=real(orbital, c_float)), 'must have type float64')
    call refused(fdet_lattice_load(lattice, at([1, 5, 1])), 'has 0 particles')
    call refused(fdet_lattice_load(lattice, merge(2, 0, at([1]))), 'must be 0 or 1')
    call refused(fdet_lattice_load(lattice, jastrow=merge(1d0, 0d0, at([2, 2, 2, 2]))), 'not symmetric')
    call refused(fdet_lattice_ratios(lattice, bonds + 1, ratios), 'names mode 5')
    call refused(fdet_lattice_ratios(lattice, bonds - 1, ratios), 'names mode 0')
    call refused(fdet_lattice_ratios(lattice, transpose(bonds), ratios), 'modes to a pair')
    call refused(fdet_lattice_ratios(lattice, bonds(:, 1), ratios), 'dimensions')
    call refused(fdet_lattice_walk(lattice, bonds, bonds(:, :2), ratios(:2, :)), '`choices` has 4 elements')
    call refused(fdet_lattice_walk(lattice, bonds, bonds, ratios(:2, :)), '`choices` is 4')
    call ok(fdet_lattice_check(lattice))
    call check_places([2, 3, 3], 'after the refusals')
  end subroutine
end program
