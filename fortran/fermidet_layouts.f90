! Where the elements of an array or a section lie.
module fermidet_layouts
  use, intrinsic :: iso_c_binding
  use fermidet_types
  implicit none
  private
  public :: MAX_RANK, array_layout, layout

  integer, parameter :: MAX_RANK = 5

  type :: array_layout
    type(c_ptr) :: data = c_null_ptr
    integer :: type = 0, scalar_bytes = 0, rank = 0
    integer(c_int64_t) :: extents(MAX_RANK) = 1
    integer(c_int64_t) :: steps(MAX_RANK) = 0 ! in bytes
  end type

  interface layout
    module procedure layout_float32, layout_float64, layout_complex64, layout_complex128
  end interface

contains

  function layout_float32(array) result(found)
    real(c_float), intent(in), target :: array(..)
    integer, parameter :: scalar_type = FDET_FLOAT32
    include 'layout.inc'
  end function

  function layout_float64(array) result(found)
    real(c_double), intent(in), target :: array(..)
    integer, parameter :: scalar_type = FDET_FLOAT64
    include 'layout.inc'
  end function

  function layout_complex64(array) result(found)
    complex(c_float), intent(in), target :: array(..)
    integer, parameter :: scalar_type = FDET_COMPLEX64
    include 'layout.inc'
  end function

  function layout_complex128(array) result(found)
    complex(c_double), intent(in), target :: array(..)
    integer, parameter :: scalar_type = FDET_COMPLEX128
    include 'layout.inc'
  end function
end module
