! The operations on a sum of determinants that take no array of its scalar type.
module fermidet_expansion_states
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_expansion_arguments
  use fermidet_expansion_c, only: c_accept => fdet_expansion_accept, c_describe => fdet_expansion_describe, &
                                  c_destroy => fdet_expansion_destroy, c_gather => fdet_expansion_gather, &
                                  c_info => fdet_expansion_info, c_inversions => fdet_expansion_inversions, &
                                  c_pack => fdet_expansion_pack, c_packed_bytes => fdet_expansion_packed_bytes, &
                                  c_slogpsi => fdet_expansion_slogpsi, c_unpack => fdet_expansion_unpack, &
                                  fdet_expansion_shape
  use fermidet_types
  implicit none
  private
  public :: fdet_expansion_destroy, fdet_expansion_describe, fdet_expansion_accept, fdet_expansion_slogpsi
  public :: fdet_expansion_info, fdet_expansion_inversions, fdet_expansion_gather
  public :: fdet_expansion_packed_bytes, fdet_expansion_pack, fdet_expansion_unpack

  interface fdet_expansion_destroy; module procedure destroy; end interface
  interface fdet_expansion_describe; module procedure describe; end interface
  interface fdet_expansion_accept; module procedure accept; end interface
  interface fdet_expansion_slogpsi; module procedure slogpsi_real, slogpsi_complex; end interface
  interface fdet_expansion_info; module procedure read_info; end interface
  interface fdet_expansion_inversions; module procedure read_inversions; end interface
  interface fdet_expansion_gather; module procedure gather; end interface
  interface fdet_expansion_packed_bytes; module procedure packed_bytes; end interface
  interface fdet_expansion_pack; module procedure pack_walkers; end interface
  interface fdet_expansion_unpack; module procedure unpack_walkers; end interface

contains

  subroutine destroy(expansion)
    type(fdet_expansion), intent(inout) :: expansion
    call c_destroy(expansion%handle)
    expansion%handle = c_null_ptr
  end subroutine

  integer function describe(expansion, shape) result(status)
    type(fdet_expansion), intent(in) :: expansion
    type(fdet_expansion_shape), intent(out) :: shape
    shape%size = c_sizeof(shape)
    status = noted(c_describe(expansion%handle, shape))
  end function

  integer function accept(expansion, mask, committed, force) result(status)
    type(fdet_expansion), intent(in) :: expansion
    logical, intent(in), target, optional :: mask(:)
    logical, intent(inout), target, optional :: committed(:)
    logical, intent(in), optional :: force
    type(arguments), target :: args
    type(fdet_mask), pointer :: wanted, done
    call begin_expansion(args, 'accept', expansion)
    wanted => mask_from(args, 'mask', mask, args%walkers)
    done => mask_from(args, 'committed', committed, args%walkers)
    status = args%status
    if (status == FDET_OK) status = noted(c_accept(expansion%handle, wanted, done, flag(force, FDET_FORCE)))
  end function

  integer function slogpsi(expansion, complex_sign, sign, logabspsi) result(status)
    type(fdet_expansion), intent(in) :: expansion
    logical, intent(in) :: complex_sign
    type(*), target :: sign(..)
    real(c_double), target, optional :: logabspsi(..)
    type(arguments) :: args
    type(c_ptr) :: signs, logarithms
    call begin_expansion(args, 'slogpsi', expansion)
    if (complex_sign .neqv. args%type >= FDET_COMPLEX64) &
      call refuse(args, 'sign', 'must be complex for a complex state, and real for a real one')
    signs = array_at(args, 'sign', sign, args%walkers)
    logarithms = array_at(args, 'logabspsi', logabspsi, args%walkers)
    status = args%status
    if (status == FDET_OK) status = noted(c_slogpsi(expansion%handle, signs, logarithms))
  end function

  integer function slogpsi_real(expansion, sign, logabspsi) result(status)
    type(fdet_expansion), intent(in) :: expansion
    real(c_double), intent(inout), target :: sign(..)
    real(c_double), intent(inout), target, optional :: logabspsi(..)
    status = slogpsi(expansion, .false., sign, logabspsi)
  end function

  integer function slogpsi_complex(expansion, sign, logabspsi) result(status)
    type(fdet_expansion), intent(in) :: expansion
    complex(c_double), intent(inout), target :: sign(..)
    real(c_double), intent(inout), target, optional :: logabspsi(..)
    status = slogpsi(expansion, .true., sign, logabspsi)
  end function

  integer function read_each(expansion, name, array) result(status)
    type(fdet_expansion), intent(in) :: expansion
    character(*), intent(in) :: name
    integer(c_int32_t), intent(inout), target :: array(..)
    type(arguments) :: args
    type(c_ptr) :: address
    call begin_expansion(args, name, expansion)
    address = array_at(args, name, array, args%walkers)
    status = args%status
    if (status /= FDET_OK) return
    select case (name)
    case ('info'); status = noted(c_info(expansion%handle, address))
    case default; status = noted(c_inversions(expansion%handle, address))
    end select
  end function

  integer function read_info(expansion, info) result(status)
    type(fdet_expansion), intent(in) :: expansion
    integer(c_int32_t), intent(inout), target :: info(..)
    status = read_each(expansion, 'info', info)
  end function

  integer function read_inversions(expansion, inversions) result(status)
    type(fdet_expansion), intent(in) :: expansion
    integer(c_int32_t), intent(inout), target :: inversions(..)
    status = read_each(expansion, 'inversions', inversions)
  end function

#define STATE expansion
#define STATE_TYPE fdet_expansion
#define BEGIN_STATE begin_expansion
#include "population.inc"
end module
