! The operations on a Slater state that take no array of its scalar type.
module fermidet_states
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_c, only: c_accept => fdet_slater_accept, c_create => fdet_slater_create, &
                        c_describe => fdet_slater_describe, c_destroy => fdet_slater_destroy, &
                        c_drift => fdet_slater_drift, c_flush => fdet_slater_flush, c_gather => fdet_slater_gather, &
                        c_info => fdet_slater_info, c_inversions => fdet_slater_inversions, &
                        c_pack => fdet_slater_pack, &
                        c_packed_bytes => fdet_slater_packed_bytes, c_packed_describe => fdet_packed_describe, &
                        c_pending => fdet_slater_pending, c_refresh => fdet_slater_refresh, &
                        c_slogdet => fdet_slater_slogdet, c_unpack => fdet_slater_unpack
  use fermidet_types
  implicit none
  private
  public :: fdet_slater_create, fdet_slater_destroy, fdet_slater_describe, fdet_slater_accept, fdet_slater_flush
  public :: fdet_slater_slogdet, fdet_slater_info, fdet_slater_pending, fdet_slater_drift, fdet_slater_refresh
  public :: fdet_slater_inversions
  public :: fdet_slater_gather, fdet_slater_packed_bytes, fdet_slater_pack, fdet_slater_unpack, fdet_packed_describe

  interface fdet_slater_slogdet; module procedure slogdet_real, slogdet_complex; end interface
  interface fdet_slater_create; module procedure slater_create; end interface
  interface fdet_slater_destroy; module procedure slater_destroy; end interface
  interface fdet_slater_describe; module procedure slater_describe; end interface
  interface fdet_slater_accept; module procedure slater_accept; end interface
  interface fdet_slater_flush; module procedure slater_flush; end interface
  interface fdet_slater_info; module procedure slater_info; end interface
  interface fdet_slater_pending; module procedure slater_pending; end interface
  interface fdet_slater_inversions; module procedure slater_inversions; end interface
  interface fdet_slater_drift; module procedure slater_drift; end interface
  interface fdet_slater_refresh; module procedure slater_refresh; end interface
  interface fdet_slater_gather; module procedure gather; end interface
  interface fdet_slater_packed_bytes; module procedure packed_bytes; end interface
  interface fdet_slater_pack; module procedure pack_walkers; end interface
  interface fdet_slater_unpack; module procedure unpack_walkers; end interface
  interface fdet_packed_describe; module procedure packed_describe; end interface

contains

  integer function slater_create(context, type, n, walkers, slater, options) result(status)
    type(fdet_context), intent(in) :: context
    integer(c_int), intent(in) :: type, n, walkers
    type(fdet_slater), intent(out) :: slater
    type(fdet_slater_options), intent(in), optional :: options
    type(fdet_slater_options) :: sized
    if (present(options)) sized = options
    sized%size = c_sizeof(sized)
    status = noted(c_create(context%handle, type, int(n, c_int64_t), int(walkers, c_int64_t), sized, slater%handle))
  end function

  subroutine slater_destroy(slater)
    type(fdet_slater), intent(inout) :: slater
    call c_destroy(slater%handle)
    slater%handle = c_null_ptr
  end subroutine

  integer function slater_describe(slater, shape) result(status)
    type(fdet_slater), intent(in) :: slater
    type(fdet_slater_shape), intent(out) :: shape
    shape%size = c_sizeof(shape)
    status = noted(c_describe(slater%handle, shape))
  end function

  integer function slater_accept(slater, mask, committed, force) result(status)
    type(fdet_slater), intent(in) :: slater
    logical, intent(in), target, optional :: mask(:)
    logical, intent(inout), target, optional :: committed(..)
    logical, intent(in), optional :: force
    type(arguments), target :: args
    type(fdet_mask), pointer :: wanted, done
    call begin(args, 'fdet_slater_accept', slater)
    wanted => mask_from(args, 'mask', mask, args%walkers)
    done => mask_from(args, 'committed', committed, args%matrices)
    status = args%status
    if (status == FDET_OK) status = noted(c_accept(slater%handle, wanted, done, flag(force, FDET_FORCE)))
  end function

  integer function slater_flush(slater) result(status)
    type(fdet_slater), intent(in) :: slater
    status = noted(c_flush(slater%handle))
  end function

  integer function slogdet(slater, complex_sign, sign, logabsdet) result(status)
    type(fdet_slater), intent(in) :: slater
    logical, intent(in) :: complex_sign
    type(*), target :: sign(..)
    real(c_double), target, optional :: logabsdet(..)
    type(arguments) :: args
    type(c_ptr) :: signs, logarithms
    call begin(args, 'fdet_slater_slogdet', slater)
    if (complex_sign .neqv. args%type >= FDET_COMPLEX64) &
      call refuse(args, 'sign', 'must be complex for a complex state, and real for a real one')
    signs = array_at(args, 'sign', sign, args%matrices)
    logarithms = array_at(args, 'logabsdet', logabsdet, args%matrices)
    status = args%status
    if (status == FDET_OK) status = noted(c_slogdet(slater%handle, signs, logarithms))
  end function

  integer function slogdet_real(slater, sign, logabsdet) result(status)
    type(fdet_slater), intent(in) :: slater
    real(c_double), intent(inout), target :: sign(..)
    real(c_double), intent(inout), target, optional :: logabsdet(..)
    status = slogdet(slater, .false., sign, logabsdet)
  end function

  integer function slogdet_complex(slater, sign, logabsdet) result(status)
    type(fdet_slater), intent(in) :: slater
    complex(c_double), intent(inout), target :: sign(..)
    real(c_double), intent(inout), target, optional :: logabsdet(..)
    status = slogdet(slater, .true., sign, logabsdet)
  end function

  ! Calls the C function of that name, which writes one number for each matrix.
  ! gfortran 16 cannot pass a renamed C function as an argument.
  integer function read_each(slater, name, array) result(status)
    type(fdet_slater), intent(in) :: slater
    character(*), intent(in) :: name
    type(*), target :: array(..)
    type(arguments) :: args
    type(c_ptr) :: address
    call begin(args, 'fdet_slater_' // name, slater)
    address = array_at(args, name, array, args%matrices)
    status = args%status
    if (status /= FDET_OK) return
    select case (name)
    case ('info'); status = noted(c_info(slater%handle, address))
    case ('pending'); status = noted(c_pending(slater%handle, address))
    case ('inversions'); status = noted(c_inversions(slater%handle, address))
    case default; status = noted(c_drift(slater%handle, address))
    end select
  end function

  integer function slater_info(slater, info) result(status)
    type(fdet_slater), intent(in) :: slater
    integer(c_int32_t), intent(inout), target :: info(..)
    status = read_each(slater, 'info', info)
  end function

  integer function slater_pending(slater, pending) result(status)
    type(fdet_slater), intent(in) :: slater
    integer(c_int32_t), intent(inout), target :: pending(..)
    status = read_each(slater, 'pending', pending)
  end function

  integer function slater_inversions(slater, inversions) result(status)
    type(fdet_slater), intent(in) :: slater
    integer(c_int32_t), intent(inout), target :: inversions(..)
    status = read_each(slater, 'inversions', inversions)
  end function

  integer function slater_drift(slater, drift) result(status)
    type(fdet_slater), intent(in) :: slater
    real(c_double), intent(inout), target :: drift(..)
    status = read_each(slater, 'drift', drift)
  end function

  integer function slater_refresh(slater, tolerance, mask) result(status)
    type(fdet_slater), intent(in) :: slater
    real(c_double), intent(in), optional :: tolerance
    logical, intent(in), target, optional :: mask(:)
    type(arguments), target :: args
    type(fdet_mask), pointer :: chosen
    real(c_double) :: limit
    call begin(args, 'fdet_slater_refresh', slater)
    chosen => mask_from(args, 'mask', mask, args%walkers)
    limit = 0
    if (present(tolerance)) limit = tolerance
    status = args%status
    if (status == FDET_OK) status = noted(c_refresh(slater%handle, limit, chosen))
  end function

  integer function packed_describe(buffer, shape) result(status)
    integer(c_int8_t), intent(in), target :: buffer(:)
    type(fdet_slater_shape), intent(out) :: shape
    type(arguments) :: args
    call begin(args, 'fdet_packed_describe')
    shape%size = c_sizeof(shape)
    status = noted(c_packed_describe(array_at(args, 'buffer', buffer, size(buffer, kind=c_int64_t)), &
                                     size(buffer, kind=c_size_t), shape))
  end function

  subroutine begin_slater(args, verb, slater)
    type(arguments), intent(inout) :: args
    character(*), intent(in) :: verb
    type(fdet_slater), intent(in) :: slater
    call begin(args, 'fdet_slater_' // verb, slater)
  end subroutine

#define STATE slater
#define STATE_TYPE fdet_slater
#define BEGIN_STATE begin_slater
#include "population.inc"
end module
