! The constants and structs of fermidet.h and fermidet/slater.h, and handles that the compiler can tell apart.
module fermidet_types
  use, intrinsic :: iso_c_binding, only: c_double, c_funptr, c_int, c_int32_t, c_int64_t, c_null_funptr, c_null_ptr, &
                                         c_ptr, c_size_t
  implicit none
  private :: c_double, c_funptr, c_int, c_int32_t, c_int64_t, c_null_funptr, c_null_ptr, c_ptr, c_size_t

  integer(c_int), parameter :: FDET_VERSION_MAJOR = 0, FDET_VERSION_MINOR = 1, FDET_VERSION_PATCH = 0
  integer(c_int), parameter :: FDET_MAX_ORDER = 32768, FDET_MAX_COUNT = 2147483647, FDET_MAX_DERIVATIVES = 3

  enum, bind(c)
    enumerator :: FDET_OK = 0, FDET_ERROR_ARGUMENT = 1, FDET_ERROR_STATE = 2, FDET_ERROR_LIMIT = 3
    enumerator :: FDET_ERROR_MEMORY = 4, FDET_ERROR_UNAVAILABLE = 5, FDET_ERROR_DEVICE = 6, FDET_ERROR_FORMAT = 7
    enumerator :: FDET_ERROR_INTERRUPTED = 8
    enumerator :: FDET_INFO_NOT_FINITE = -1, FDET_INFO_REFUSED = -2, FDET_INFO_BAD_INDEX = -3, FDET_INFO_UNFLUSHED = -4
    enumerator :: FDET_INFO_SINGULAR = -5, FDET_INFO_WORN = -6
    enumerator :: FDET_FLOAT32 = 1, FDET_FLOAT64 = 2, FDET_COMPLEX64 = 3, FDET_COMPLEX128 = 4
    enumerator :: FDET_TRANSPOSE = 1, FDET_IN_DOUBLE = 2, FDET_FORCE = 4
    enumerator :: FDET_MEMORY_DEVICE = 0, FDET_MEMORY_PINNED = 1, FDET_MEMORY_HOST = 2
    enumerator :: FDET_PROVIDER_AUTO = 0, FDET_PROVIDER_OWN = 1, FDET_PROVIDER_VENDOR = 2
  end enum

  type :: fdet_context
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: fdet_slater
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c) :: fdet_batch
    type(c_ptr) :: data = c_null_ptr, pointers = c_null_ptr
    integer(c_int) :: type = 0
    integer(c_int64_t) :: count = 0, rows = 0, columns = 0
    integer(c_int64_t) :: stride = 0, row_stride = 0, column_stride = 0
  end type

  type, bind(c) :: fdet_index
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: bits = 0, base = 0
    integer(c_int64_t) :: count = 0, stride = 0, first = 0
  end type

  type, bind(c) :: fdet_mask
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: bits = 0
  end type

  type, bind(c) :: fdet_derivatives
    type(fdet_batch) :: vectors
    integer(c_int64_t) :: step = 0
  end type

  ! The module `fermidet` fills in the `size` of these three. With `fermidet_c`, set it to their c_sizeof.
  type, bind(c) :: fdet_context_options
    integer(c_size_t) :: size = 0, workspace_limit = 0
    type(c_ptr) :: stream = c_null_ptr
    integer(c_int32_t) :: threads = 0
    integer(c_int) :: provider = FDET_PROVIDER_AUTO
    type(c_funptr) :: allocate = c_null_funptr, release = c_null_funptr
    type(c_ptr) :: pool = c_null_ptr
    type(c_funptr) :: interrupted = c_null_funptr
    type(c_ptr) :: observer = c_null_ptr
    integer(c_int64_t) :: nested = 0
  end type

  type, bind(c) :: fdet_slater_options
    integer(c_size_t) :: size = 0
    integer(c_int64_t) :: delay = 0, capacity = 0, determinants = 0, in_single = 0
    real(c_double) :: tolerance = 0
    integer(c_int64_t) :: borrowed = 0
  end type

  type, bind(c) :: fdet_slater_shape
    integer(c_size_t) :: size = 0
    integer(c_int) :: type = 0
    integer(c_int64_t) :: n = 0, walkers = 0, determinants = 0, delay = 0, capacity = 0
    real(c_double) :: tolerance = 0
  end type
end module
