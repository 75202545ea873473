! fermidet/expansion.h as it is. See fermidet_c.
module fermidet_expansion_c
  use, intrinsic :: iso_c_binding
  use fermidet_types
  implicit none

  integer(c_int), parameter :: FDET_MAX_SPECIES = 4096, FDET_MAX_DETERMINANTS = 16777216
  integer(c_int), parameter :: FDET_MAX_TERMS = 1073741824, FDET_MAX_ORBITALS = 134217728

  type, bind(c) :: fdet_species
    integer(c_int64_t) :: orbitals = 0, determinants = 0
    type(fdet_index) :: occupations
  end type

  type, bind(c) :: fdet_expansion_sum
    type(c_ptr) :: species = c_null_ptr
    integer(c_int64_t) :: species_count = 0, terms = 0
    type(fdet_index) :: determinants
    type(c_ptr) :: coefficients = c_null_ptr
  end type

  type, bind(c) :: fdet_expansion_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: capacity = 0
    real(c_double) :: tolerance = 0
  end type

  type, bind(c) :: fdet_expansion_shape
    integer(c_size_t) :: size = 0
    integer(c_int) :: type = 0
    integer(c_int64_t) :: species = 0, terms = 0, walkers = 0, capacity = 0
    real(c_double) :: tolerance = 0
  end type

  interface
    integer(c_int) function fdet_expansion_create(context, type, sum, walkers, options, expansion) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: type
      type(fdet_expansion_sum), intent(in) :: sum
      integer(c_int64_t), value :: walkers
      type(fdet_expansion_options), intent(in), optional :: options
      type(c_ptr), intent(out) :: expansion
    end function
    subroutine fdet_expansion_destroy(expansion) bind(c)
      import
      type(c_ptr), value :: expansion
    end subroutine
    integer(c_int) function fdet_expansion_describe(expansion, shape) bind(c)
      import
      type(c_ptr), value :: expansion
      type(fdet_expansion_shape), intent(inout) :: shape
    end function
    integer(c_int) function fdet_expansion_load(expansion, species, orbitals, walkers) bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: species
      type(fdet_batch), intent(in) :: orbitals
      type(fdet_index), intent(in), optional :: walkers
    end function
    integer(c_int) function fdet_expansion_propose(expansion, species, row, values, ratios) bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: species
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratios
    end function
    integer(c_int) function fdet_expansion_accept(expansion, mask, committed, flags) bind(c)
      import
      type(c_ptr), value :: expansion
      type(fdet_mask), intent(in), optional :: mask, committed
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_expansion_update(expansion, species, row, values, ratios, mask, committed, flags) &
      bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: species
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratios
      type(fdet_mask), intent(in), optional :: mask, committed
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_expansion_ratios(expansion, species, row, values, ratios, walkers) bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: species
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values, ratios
      type(fdet_index), intent(in), optional :: walkers
    end function
    integer(c_int) function fdet_expansion_row_ratios(expansion, species, values, ratios) bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: species
      type(fdet_batch), intent(in) :: values, ratios
    end function
    integer(c_int) function fdet_expansion_inverse_row(expansion, species, row, out) bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: species
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_expansion_orbitals(expansion, species, out) bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: species
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_expansion_slogpsi(expansion, sign, logabspsi) bind(c)
      import
      type(c_ptr), value :: expansion, sign, logabspsi
    end function
    integer(c_int) function fdet_expansion_log_derivatives(expansion, out) bind(c)
      import
      type(c_ptr), value :: expansion
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_expansion_info(expansion, info) bind(c)
      import
      type(c_ptr), value :: expansion, info
    end function
    integer(c_int) function fdet_expansion_inversions(expansion, inversions) bind(c)
      import
      type(c_ptr), value :: expansion, inversions
    end function
    integer(c_int) function fdet_expansion_gather(expansion, walkers) bind(c)
      import
      type(c_ptr), value :: expansion
      type(fdet_index), intent(in) :: walkers
    end function
    integer(c_int) function fdet_expansion_packed_bytes(expansion, walkers, bytes) bind(c)
      import
      type(c_ptr), value :: expansion
      integer(c_int64_t), value :: walkers
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fdet_expansion_pack(expansion, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: expansion, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function fdet_expansion_unpack(expansion, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: expansion, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
  end interface
end module
