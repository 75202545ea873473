! fermidet/pfaffian.h as it is. See fermidet_c.
module fermidet_pfaffian_c
  use, intrinsic :: iso_c_binding
  use fermidet_types
  implicit none

  integer(c_int32_t), parameter :: FDET_INFO_NOT_SKEW = -7
  integer(c_int32_t), parameter :: FDET_UPPER = 8, FDET_LOWER = 16, FDET_SKEW_PART = 32

  type :: fdet_pfaffian
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c) :: fdet_pfaffian_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: delay = 0, capacity = 0
    real(c_double) :: tolerance = 0
  end type

  type, bind(c) :: fdet_pfaffian_shape
    integer(c_size_t) :: size = 0
    integer(c_int) :: type = 0
    integer(c_int64_t) :: n = 0, walkers = 0, delay = 0, capacity = 0
    real(c_double) :: tolerance = 0
  end type

  interface
    integer(c_int) function fdet_slogpf(context, a, sign, logabspf, info, flags) bind(c)
      import
      type(c_ptr), value :: context, sign, logabspf, info
      type(fdet_batch), intent(in) :: a
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_pf(context, a, pf, info, flags) bind(c)
      import
      type(c_ptr), value :: context, pf, info
      type(fdet_batch), intent(in) :: a
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_skew_invert(context, a, inverse, sign, logabspf, info, flags) bind(c)
      import
      type(c_ptr), value :: context, sign, logabspf, info
      type(fdet_batch), intent(in) :: a, inverse
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_pfaffian_create(context, type, n, walkers, options, pfaffian) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: type
      integer(c_int64_t), value :: n, walkers
      type(fdet_pfaffian_options), intent(in), optional :: options
      type(c_ptr), intent(out) :: pfaffian
    end function
    subroutine fdet_pfaffian_destroy(pfaffian) bind(c)
      import
      type(c_ptr), value :: pfaffian
    end subroutine
    integer(c_int) function fdet_pfaffian_describe(pfaffian, shape) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_pfaffian_shape), intent(inout) :: shape
    end function
    integer(c_int) function fdet_pfaffian_load(pfaffian, a, walkers, flags) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_batch), intent(in) :: a
      type(fdet_index), intent(in), optional :: walkers
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_pfaffian_propose(pfaffian, row, values, ratios, accept) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratios
      type(fdet_mask), intent(in), optional :: accept
    end function
    integer(c_int) function fdet_pfaffian_propose_rows(pfaffian, rows, values, ratio) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_index), intent(in) :: rows
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratio
    end function
    integer(c_int) function fdet_pfaffian_accept(pfaffian, mask, committed, flags) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_mask), intent(in), optional :: mask, committed
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_pfaffian_update(pfaffian, row, values, ratios, mask, committed, flags) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values
      type(fdet_batch), intent(in), optional :: ratios
      type(fdet_mask), intent(in), optional :: mask, committed
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_pfaffian_sweep(pfaffian, proposals, crossings, thresholds, coupling, power, &
                                                accepted) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_batch), intent(in) :: proposals, crossings, thresholds
      type(fdet_batch), intent(in), optional :: coupling
      real(c_double), value :: power
      type(fdet_mask), intent(in), optional :: accepted
    end function
    integer(c_int) function fdet_pfaffian_ratios(pfaffian, row, values, ratios, walkers) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: values, ratios
      type(fdet_index), intent(in), optional :: walkers
    end function
    integer(c_int) function fdet_pfaffian_row_ratios(pfaffian, values, ratios) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_batch), intent(in) :: values, ratios
    end function
    integer(c_int) function fdet_pfaffian_ratio_table(pfaffian, values, ratios) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_batch), intent(in) :: values, ratios
    end function
    integer(c_int) function fdet_pfaffian_inverse_rows(pfaffian, first, out) bind(c)
      import
      type(c_ptr), value :: pfaffian
      integer(c_int64_t), value :: first
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_pfaffian_inverse_row(pfaffian, row, out) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_index), intent(in) :: row
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_pfaffian_flush(pfaffian) bind(c)
      import
      type(c_ptr), value :: pfaffian
    end function
    integer(c_int) function fdet_pfaffian_matrix(pfaffian, out) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_batch), intent(in) :: out
    end function
    integer(c_int) function fdet_pfaffian_inverse(pfaffian, out, flags) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_batch), intent(in) :: out
      integer(c_int32_t), value :: flags
    end function
    integer(c_int) function fdet_pfaffian_slogpf(pfaffian, sign, logabspf) bind(c)
      import
      type(c_ptr), value :: pfaffian, sign, logabspf
    end function
    integer(c_int) function fdet_pfaffian_info(pfaffian, info) bind(c)
      import
      type(c_ptr), value :: pfaffian, info
    end function
    integer(c_int) function fdet_pfaffian_pending(pfaffian, pending) bind(c)
      import
      type(c_ptr), value :: pfaffian, pending
    end function
    integer(c_int) function fdet_pfaffian_inversions(pfaffian, inversions) bind(c)
      import
      type(c_ptr), value :: pfaffian, inversions
    end function
    integer(c_int) function fdet_pfaffian_drift(pfaffian, drift) bind(c)
      import
      type(c_ptr), value :: pfaffian, drift
    end function
    integer(c_int) function fdet_pfaffian_refresh(pfaffian, tolerance, mask) bind(c)
      import
      type(c_ptr), value :: pfaffian
      real(c_double), value :: tolerance
      type(fdet_mask), intent(in), optional :: mask
    end function
    integer(c_int) function fdet_pfaffian_gather(pfaffian, walkers) bind(c)
      import
      type(c_ptr), value :: pfaffian
      type(fdet_index), intent(in) :: walkers
    end function
    integer(c_int) function fdet_pfaffian_packed_bytes(pfaffian, walkers, bytes) bind(c)
      import
      type(c_ptr), value :: pfaffian
      integer(c_int64_t), value :: walkers
      integer(c_size_t), intent(out) :: bytes
    end function
    integer(c_int) function fdet_pfaffian_pack(pfaffian, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: pfaffian, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function fdet_pfaffian_unpack(pfaffian, walkers, buffer, bytes) bind(c)
      import
      type(c_ptr), value :: pfaffian, buffer
      type(fdet_index), intent(in), optional :: walkers
      integer(c_size_t), value :: bytes
    end function
  end interface
end module
