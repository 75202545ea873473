! The calls on a Pfaffian state that take no array of its scalar type.
module fermidet_pfaffian_states
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_pfaffian_c, only: fdet_pfaffian, fdet_pfaffian_options, fdet_pfaffian_shape, &
                                 c_slogpf => fdet_pfaffian_slogpf, c_create => fdet_pfaffian_create, &
                                 c_destroy => fdet_pfaffian_destroy, c_describe => fdet_pfaffian_describe, &
                                 c_accept => fdet_pfaffian_accept, c_flush => fdet_pfaffian_flush, &
                                 c_info => fdet_pfaffian_info, c_pending => fdet_pfaffian_pending, &
                                 c_inversions => fdet_pfaffian_inversions, c_gather => fdet_pfaffian_gather, &
                                 c_packed_bytes => fdet_pfaffian_packed_bytes, c_pack => fdet_pfaffian_pack, &
                                 c_unpack => fdet_pfaffian_unpack, c_drift => fdet_pfaffian_drift, &
                                 c_refresh => fdet_pfaffian_refresh
  use fermidet_types
  implicit none
  private
  public :: begin_pfaffian, fdet_pfaffian_slogpf, fdet_pfaffian_create, fdet_pfaffian_destroy, &
            fdet_pfaffian_describe, fdet_pfaffian_accept, fdet_pfaffian_flush, fdet_pfaffian_info, &
            fdet_pfaffian_pending, fdet_pfaffian_inversions, fdet_pfaffian_gather, fdet_pfaffian_packed_bytes, &
            fdet_pfaffian_pack, fdet_pfaffian_unpack, fdet_pfaffian_drift, fdet_pfaffian_refresh

  interface fdet_pfaffian_create; module procedure pfaffian_create; end interface
  interface fdet_pfaffian_destroy; module procedure pfaffian_destroy; end interface
  interface fdet_pfaffian_describe; module procedure pfaffian_describe; end interface
  interface fdet_pfaffian_accept; module procedure pfaffian_accept; end interface
  interface fdet_pfaffian_flush; module procedure pfaffian_flush; end interface
  interface fdet_pfaffian_info; module procedure pfaffian_info; end interface
  interface fdet_pfaffian_pending; module procedure pfaffian_pending; end interface
  interface fdet_pfaffian_inversions; module procedure pfaffian_inversions; end interface
  interface fdet_pfaffian_drift; module procedure pfaffian_drift; end interface
  interface fdet_pfaffian_refresh; module procedure pfaffian_refresh; end interface
  interface fdet_pfaffian_gather; module procedure gather; end interface
  interface fdet_pfaffian_packed_bytes; module procedure packed_bytes; end interface
  interface fdet_pfaffian_pack; module procedure pack_walkers; end interface
  interface fdet_pfaffian_unpack; module procedure unpack_walkers; end interface
  interface fdet_pfaffian_slogpf; module procedure real_slogpf, complex_slogpf; end interface

contains

  subroutine begin_pfaffian(args, verb, pfaffian)
    type(arguments), intent(inout) :: args
    character(*), intent(in) :: verb
    type(fdet_pfaffian), intent(in) :: pfaffian
    type(fdet_pfaffian_shape) :: shape
    call begin(args, 'fdet_pfaffian_' // verb)
    shape%size = c_sizeof(shape)
    if (c_describe(pfaffian%handle, shape) /= FDET_OK) call refuse(args, 'pfaffian', 'has not been created')
    args%type = shape%type
    args%n = shape%n
    args%walkers = shape%walkers
    args%determinants = 1
    args%matrices = shape%walkers
  end subroutine

  integer function pfaffian_create(context, type, n, walkers, pfaffian, options) result(status)
    type(fdet_context), intent(in) :: context
    integer(c_int), intent(in) :: type, n, walkers
    type(fdet_pfaffian), intent(out) :: pfaffian
    type(fdet_pfaffian_options), intent(in), optional :: options
    type(fdet_pfaffian_options) :: sized
    if (present(options)) sized = options
    sized%size = c_sizeof(sized)
    status = noted(c_create(context%handle, type, int(n, c_int64_t), int(walkers, c_int64_t), sized, pfaffian%handle))
  end function

  subroutine pfaffian_destroy(pfaffian)
    type(fdet_pfaffian), intent(inout) :: pfaffian
    call c_destroy(pfaffian%handle)
    pfaffian%handle = c_null_ptr
  end subroutine

  integer function pfaffian_describe(pfaffian, shape) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    type(fdet_pfaffian_shape), intent(out) :: shape
    shape%size = c_sizeof(shape)
    status = noted(c_describe(pfaffian%handle, shape))
  end function

  integer function pfaffian_accept(pfaffian, mask, committed, force) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    logical, intent(in), target, optional :: mask(:), force
    logical, intent(inout), target, optional :: committed(..)
    type(arguments), target :: args
    type(fdet_mask), pointer :: wanted, done
    call begin_pfaffian(args, 'accept', pfaffian)
    wanted => mask_from(args, 'mask', mask, args%walkers)
    done => mask_from(args, 'committed', committed, args%walkers)
    status = args%status
    if (status == FDET_OK) status = noted(c_accept(pfaffian%handle, wanted, done, flag(force, FDET_FORCE)))
  end function

  integer function pfaffian_flush(pfaffian) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    status = noted(c_flush(pfaffian%handle))
  end function

  integer function read_slogpf(pfaffian, is_complex, sign, logabspf) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    logical, intent(in) :: is_complex
    type(*), target :: sign(..)
    real(c_double), intent(inout), target, optional :: logabspf(..)
    type(arguments) :: args
    type(c_ptr) :: signs, logarithms
    call begin_pfaffian(args, 'slogpf', pfaffian)
    if (is_complex .neqv. args%type >= FDET_COMPLEX64) &
      call refuse(args, 'sign', 'must be complex if the state is, and real otherwise')
    signs = array_at(args, 'sign', sign, args%walkers)
    logarithms = array_at(args, 'logabspf', logabspf, args%walkers)
    status = args%status
    if (status == FDET_OK) status = noted(c_slogpf(pfaffian%handle, signs, logarithms))
  end function

  integer function real_slogpf(pfaffian, sign, logabspf) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    real(c_double), intent(inout), target :: sign(..)
    real(c_double), intent(inout), target, optional :: logabspf(..)
    status = read_slogpf(pfaffian, .false., sign, logabspf)
  end function

  integer function complex_slogpf(pfaffian, sign, logabspf) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    complex(c_double), intent(inout), target :: sign(..)
    real(c_double), intent(inout), target, optional :: logabspf(..)
    status = read_slogpf(pfaffian, .true., sign, logabspf)
  end function

  integer function read_each(verb, pfaffian, each) result(status)
    character(*), intent(in) :: verb
    type(fdet_pfaffian), intent(in) :: pfaffian
    type(*), target :: each(..)
    type(arguments) :: args
    type(c_ptr) :: address
    call begin_pfaffian(args, verb, pfaffian)
    address = array_at(args, verb, each, args%walkers)
    status = args%status
    if (status /= FDET_OK) return
    select case (verb)
    case ('info'); status = noted(c_info(pfaffian%handle, address))
    case ('pending'); status = noted(c_pending(pfaffian%handle, address))
    case ('drift'); status = noted(c_drift(pfaffian%handle, address))
    case default; status = noted(c_inversions(pfaffian%handle, address))
    end select
  end function

  integer function pfaffian_info(pfaffian, info) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    integer(c_int32_t), intent(inout), target :: info(..)
    status = read_each('info', pfaffian, info)
  end function

  integer function pfaffian_pending(pfaffian, pending) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    integer(c_int32_t), intent(inout), target :: pending(..)
    status = read_each('pending', pfaffian, pending)
  end function

  integer function pfaffian_drift(pfaffian, drift) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    real(c_double), intent(inout), target :: drift(..)
    status = read_each('drift', pfaffian, drift)
  end function

  integer function pfaffian_refresh(pfaffian, tolerance, mask) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    real(c_double), intent(in), optional :: tolerance
    logical, intent(in), target, optional :: mask(:)
    type(arguments), target :: args
    type(fdet_mask), pointer :: chosen
    real(c_double) :: limit
    call begin_pfaffian(args, 'refresh', pfaffian)
    chosen => mask_from(args, 'mask', mask, args%walkers)
    limit = 0
    if (present(tolerance)) limit = tolerance
    status = args%status
    if (status == FDET_OK) status = noted(c_refresh(pfaffian%handle, limit, chosen))
  end function

  integer function pfaffian_inversions(pfaffian, inversions) result(status)
    type(fdet_pfaffian), intent(in) :: pfaffian
    integer(c_int32_t), intent(inout), target :: inversions(..)
    status = read_each('inversions', pfaffian, inversions)
  end function

#define STATE pfaffian
#define STATE_TYPE fdet_pfaffian
#define BEGIN_STATE begin_pfaffian
#include "population.inc"
end module
