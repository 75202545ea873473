! Turns a lattice's arrays into the descriptors of the C interface, in the manner of fermidet_arguments.
module fermidet_lattice_arguments
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_lattice_c, only: c_describe => fdet_lattice_describe, c_load => fdet_lattice_load
  use fermidet_lattice_types
  use fermidet_layouts
  use fermidet_types
  implicit none
  private
  public :: begin_lattice, occupations_of, moves_from, blocks_from, load_parts

  interface occupations_of
    module procedure of_logicals, of_integers, of_singles, of_doubles
  end interface

contains

  subroutine begin_lattice(args, verb, lattice, shape)
    type(arguments), intent(inout) :: args
    character(*), intent(in) :: verb
    type(fdet_lattice), intent(in) :: lattice
    type(fdet_lattice_shape), intent(out), optional :: shape
    type(fdet_lattice_shape) :: found
    call begin(args, 'fdet_lattice_' // verb)
    found%size = c_sizeof(found)
    if (c_describe(lattice%handle, found) /= FDET_OK) call refuse(args, 'lattice', 'has not been created')
    args%type = found%type
    args%walkers = found%walkers
    args%determinants = 1
    args%matrices = found%walkers
    if (present(shape)) shape = found
  end subroutine

  ! ---- Occupations: (M, W) ----

  function logical_layout(array) result(found)
    logical, intent(in), target :: array(..)
    integer, parameter :: scalar_type = 0
    include 'layout.inc'
  end function

  function integer_layout(array) result(found)
    integer(c_int32_t), intent(in), target :: array(..)
    integer, parameter :: scalar_type = 0
    include 'layout.inc'
  end function

  type(fdet_occupations) function occupations_from(args, array, encoding) result(occupied)
    type(arguments), intent(inout), target :: args
    type(array_layout), intent(in) :: array
    integer(c_int), intent(in) :: encoding
    type(fdet_batch), pointer :: view
    view => view_from(args, 'occupied', array, VECTOR)
    occupied = fdet_occupations(view%data, 8 * array%scalar_bytes, encoding, view%count, view%columns, view%stride, &
                                view%column_stride)
  end function

  type(fdet_occupations) function of_logicals(args, array)
    type(arguments), intent(inout) :: args
    logical, intent(in), target :: array(:, :)
    of_logicals = occupations_from(args, logical_layout(array), FDET_LOGICAL)
  end function

  type(fdet_occupations) function of_integers(args, array)
    type(arguments), intent(inout) :: args
    integer(c_int32_t), intent(in), target :: array(:, :)
    of_integers = occupations_from(args, integer_layout(array), FDET_INTEGER)
  end function

  type(fdet_occupations) function of_singles(args, array)
    type(arguments), intent(inout) :: args
    real(c_float), intent(in), target :: array(:, :)
    of_singles = occupations_from(args, layout(array), FDET_REAL)
  end function

  type(fdet_occupations) function of_doubles(args, array)
    type(arguments), intent(inout) :: args
    real(c_double), intent(in), target :: array(:, :)
    of_doubles = occupations_from(args, layout(array), FDET_REAL)
  end function

  ! ---- Moves: (2, k, K), or (2, K) for hops ----

  type(fdet_moves) function moves_from(args, array) result(moves)
    type(arguments), intent(inout), target :: args
    integer(c_int32_t), intent(in), target :: array(..)
    type(fdet_batch), pointer :: view
    if (rank(array) /= 2 .and. rank(array) /= 3) then
      call expect(args, 'moves', 'dimensions', int(rank(array), c_int64_t), 3_c_int64_t)
      return
    end if
    view => view_from(args, 'moves', integer_layout(array), VECTOR_OR_MATRIX, transposed=.true.)
    call expect(args, 'moves', 'modes to a pair', view%columns, 2_c_int64_t)
    moves = fdet_moves(view%data, 32, 1, view%count, view%rows, view%stride, view%row_stride, view%column_stride)
  end function

  ! ---- Orbitals: (M, n, ...), where each block has its own modes and the first of the n columns; or a pairing ----

  function blocks_from(args, name, shape, array, transposed) result(blocks)
    type(arguments), intent(inout), target :: args
    character(*), intent(in) :: name
    type(fdet_lattice_shape), intent(in) :: shape
    type(array_layout), intent(in) :: array
    logical, intent(in), optional :: transposed
    type(fdet_batch) :: blocks(FDET_MAX_BLOCKS)
    type(fdet_batch), pointer :: whole
    integer(c_int64_t) :: columns(FDET_MAX_BLOCKS)
    integer(c_intptr_t) :: offset
    integer :: b
    whole => view_from(args, name, array, MATRIX, transposed)
    call expect(args, name, 'modes', whole%rows, shape%modes)
    columns = merge(shape%block_modes, shape%block_particles, shape%paired /= 0)
    call expect(args, name, 'columns', whole%columns, maxval(columns))
    do b = 1, int(shape%blocks)
      offset = sum(shape%block_modes(:b - 1)) * whole%row_stride * array%scalar_bytes
      blocks(b) = whole
      blocks(b)%data = transfer(transfer(whole%data, offset) + offset, c_null_ptr)
      blocks(b)%rows = shape%block_modes(b)
      blocks(b)%columns = columns(b)
    end do
  end function

  ! Ends a load, whose orbitals have been looked at if it has any.
  integer function load_parts(args, lattice, occupied, orbitals, jastrow) result(status)
    type(arguments), intent(inout), target :: args
    type(fdet_lattice), intent(in) :: lattice
    logical, intent(in), target, optional :: occupied(:, :)
    type(fdet_batch), intent(in), optional :: orbitals(FDET_MAX_BLOCKS)
    real(c_double), intent(in), target, optional :: jastrow(:, :)
    type(fdet_occupations), target :: given
    type(fdet_occupations), pointer :: configurations
    type(fdet_batch), pointer :: couplings
    nullify (configurations, couplings)
    if (present(occupied)) then
      given = occupations_of(args, occupied)
      configurations => given
    end if
    if (present(jastrow)) couplings => view_from(args, 'jastrow', layout(jastrow), MATRIX)
    status = args%status
    if (status == FDET_OK) status = noted(c_load(lattice%handle, configurations, orbitals, couplings))
  end function
end module
