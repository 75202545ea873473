! fermidet/pfaffian.h as it is. See fermidet_c.
module fermidet_pfaffian_c
  use, intrinsic :: iso_c_binding
  use fermidet_types
  implicit none

  integer(c_int32_t), parameter :: FDET_INFO_NOT_SKEW = -7
  integer(c_int32_t), parameter :: FDET_UPPER = 8, FDET_LOWER = 16, FDET_SKEW_PART = 32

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
  end interface
end module
