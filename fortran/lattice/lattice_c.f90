! The constants and structs of fermidet/lattice.h, and its handle.
module fermidet_lattice_types
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int32_t, c_int64_t, c_null_ptr, c_ptr, c_size_t
  implicit none
  private :: c_double, c_int, c_int32_t, c_int64_t, c_null_ptr, c_ptr, c_size_t

  integer(c_int), parameter :: FDET_MAX_MODES = 16384, FDET_MAX_BLOCKS = 16, FDET_MAX_PAIRS = 4
  integer(c_int), parameter :: FDET_MAX_JASTROW = 10000

  enum, bind(c)
    enumerator :: FDET_INTEGER = 0, FDET_REAL = 1, FDET_LOGICAL = 2
  end enum

  type :: fdet_lattice
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c) :: fdet_occupations
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: bits = 0, encoding = FDET_INTEGER
    integer(c_int64_t) :: count = 0, modes = 0, stride = 0, mode_stride = 0
  end type

  type, bind(c) :: fdet_moves
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: bits = 0, base = 0
    integer(c_int64_t) :: count = 0, pairs = 0, stride = 0, pair_stride = 0, end_stride = 0
  end type

  ! The module `fermidet` fills in the `size` of these two.
  type, bind(c) :: fdet_lattice_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: delay = 0, capacity = 0
    real(c_double) :: tolerance = 0
    integer(c_int64_t) :: paired = 0
  end type

  type, bind(c) :: fdet_lattice_shape
    integer(c_size_t) :: size = 0
    integer(c_int) :: type = 0
    integer(c_int64_t) :: modes = 0, particles = 0, walkers = 0, delay = 0, capacity = 0
    real(c_double) :: tolerance = 0
    integer(c_int64_t) :: blocks = 0, block_modes(FDET_MAX_BLOCKS) = 0, block_particles(FDET_MAX_BLOCKS) = 0, paired = 0
  end type
end module

! fermidet/lattice.h as it is, in the manner of the module `fermidet_c`.
module fermidet_lattice_c
  use, intrinsic :: iso_c_binding
  use fermidet_lattice_types
  use fermidet_types
  implicit none

  interface
    type(fdet_occupations) function fdet_occupation_list(data, bits, count, modes) bind(c)
      import
      type(c_ptr), value :: data
      integer(c_int32_t), value :: bits
      integer(c_int64_t), value :: count, modes
    end function
    type(fdet_moves) function fdet_move_list(data, bits, count, pairs) bind(c)
      import
      type(c_ptr), value :: data
      integer(c_int32_t), value :: bits
      integer(c_int64_t), value :: count, pairs
    end function
    integer(c_int) function fdet_lattice_create(context, type, blocks, modes, particles, walkers, options, lattice) &
      bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: type
      integer(c_int64_t), value :: blocks, walkers
      integer(c_int64_t), intent(in) :: modes(*), particles(*)
      type(fdet_lattice_options), intent(in), optional :: options
      type(c_ptr), intent(out) :: lattice
    end function
    subroutine fdet_lattice_destroy(lattice) bind(c)
      import
      type(c_ptr), value :: lattice
    end subroutine
    integer(c_int) function fdet_lattice_describe(lattice, shape) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_lattice_shape), intent(inout) :: shape
    end function
    integer(c_int) function fdet_lattice_load(lattice, occupied, orbitals, jastrow) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_occupations), intent(in), optional :: occupied
      type(fdet_batch), intent(in), optional :: orbitals(*), jastrow
    end function
    integer(c_int) function fdet_lattice_walk(lattice, moves, choices, thresholds, power, accepted, applied) bind(c)
      import
      type(c_ptr), value :: lattice, accepted, applied
      type(fdet_moves), intent(in) :: moves
      type(fdet_index), intent(in) :: choices
      type(fdet_batch), intent(in) :: thresholds
      real(c_double), value :: power
    end function
    integer(c_int) function fdet_lattice_ratios(lattice, moves, ratios) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_moves), intent(in) :: moves
      type(fdet_batch), intent(in) :: ratios
    end function
    integer(c_int) function fdet_lattice_propose(lattice, moves, ratios) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_moves), intent(in) :: moves
      type(fdet_batch), intent(in), optional :: ratios
    end function
    integer(c_int) function fdet_lattice_accept(lattice, mask, committed) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_mask), intent(in), optional :: mask, committed
    end function
    integer(c_int) function fdet_lattice_occupied(lattice, out) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_occupations), intent(in) :: out
    end function
    integer(c_int) function fdet_lattice_parameters(lattice, orbitals, jastrow) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_batch), intent(in), optional :: orbitals(*), jastrow
    end function
    integer(c_int) function fdet_lattice_slogpsi(lattice, sign, logabspsi) bind(c)
      import
      type(c_ptr), value :: lattice, sign, logabspsi
    end function
    integer(c_int) function fdet_lattice_log_derivatives(lattice, out) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_batch), intent(in) :: out(*)
    end function
    integer(c_int) function fdet_lattice_info(lattice, info) bind(c)
      import
      type(c_ptr), value :: lattice, info
    end function
    integer(c_int) function fdet_lattice_inversions(lattice, inversions) bind(c)
      import
      type(c_ptr), value :: lattice, inversions
    end function
    integer(c_int) function fdet_lattice_check(lattice) bind(c)
      import
      type(c_ptr), value :: lattice
    end function
    integer(c_int) function fdet_lattice_gather(lattice, walkers) bind(c)
      import
      type(c_ptr), value :: lattice
      type(fdet_index), intent(in) :: walkers
    end function
    integer(c_int) function fdet_lattice_packed_bytes(lattice, walkers, bytes) bind(c)
      import
      type(c_ptr), value :: lattice
      integer(c_int64_t), value :: walkers
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fdet_lattice_pack(lattice, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: lattice, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function fdet_lattice_unpack(lattice, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: lattice, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
  end interface
end module
