! Pfaffians of ordinary arrays, compiled once for each scalar type. Their generic names merge in the last module.

module fermidet_pfaffian_flags
  use, intrinsic :: iso_c_binding, only: c_int32_t
  use fermidet_arguments
  use fermidet_pfaffian_c, only: FDET_LOWER, FDET_SKEW_PART, FDET_UPPER
  use fermidet_types, only: FDET_IN_DOUBLE
  implicit none
  private
  public :: flags_of

contains

  ! A triangle is named by its first letter, as in LAPACK.
  integer(c_int32_t) function flags_of(args, triangle, skew_part, in_double) result(flags)
    type(arguments), intent(inout) :: args
    character(*), intent(in), optional :: triangle
    logical, intent(in), optional :: skew_part, in_double
    flags = flag(skew_part, FDET_SKEW_PART) + flag(in_double, FDET_IN_DOUBLE)
    if (.not. present(triangle)) return
    if (scan(triangle, 'Uu') == 1) then
      flags = flags + FDET_UPPER
    else if (scan(triangle, 'Ll') == 1) then
      flags = flags + FDET_LOWER
    else
      call refuse(args, 'triangle', "must be 'U' or 'L'")
    end if
  end function
end module

#define NUMBER real
module fermidet_pfaffian_float32
  use, intrinsic :: iso_c_binding, only: wp => c_float
#include "pfaffian_generics.inc"
end module

module fermidet_pfaffian_float64
  use, intrinsic :: iso_c_binding, only: wp => c_double
#include "pfaffian_generics.inc"
end module
#undef NUMBER

#define NUMBER complex
module fermidet_pfaffian_complex64
  use, intrinsic :: iso_c_binding, only: wp => c_float
#include "pfaffian_generics.inc"
end module

module fermidet_pfaffian_complex128
  use, intrinsic :: iso_c_binding, only: wp => c_double
#include "pfaffian_generics.inc"
end module

module fermidet_pfaffian
  use fermidet_pfaffian_c, only: FDET_INFO_NOT_SKEW, fdet_pfaffian, fdet_pfaffian_options, fdet_pfaffian_shape
  use fermidet_pfaffian_float32
  use fermidet_pfaffian_float64
  use fermidet_pfaffian_complex64
  use fermidet_pfaffian_complex128
  use fermidet_pfaffian_states
  implicit none
  private :: begin_pfaffian
end module
