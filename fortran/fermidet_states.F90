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
                        c_slog => fdet_slater_slogdet, c_unpack => fdet_slater_unpack
  use fermidet_types
  implicit none
  private
  public :: fdet_slater_create, fdet_slater_destroy, fdet_slater_describe, fdet_slater_accept, fdet_slater_flush
  public :: fdet_slater_slogdet, fdet_slater_info, fdet_slater_pending, fdet_slater_drift, fdet_slater_refresh
  public :: fdet_slater_inversions
  public :: fdet_slater_gather, fdet_slater_packed_bytes, fdet_slater_pack, fdet_slater_unpack, fdet_packed_describe

  interface fdet_slater_slogdet; module procedure slog_real, slog_complex; end interface
  interface fdet_slater_create; module procedure create; end interface
  interface fdet_slater_destroy; module procedure destroy; end interface
  interface fdet_slater_describe; module procedure describe; end interface
  interface fdet_slater_accept; module procedure accept; end interface
  interface fdet_slater_flush; module procedure flush_window; end interface
  interface fdet_slater_info; module procedure read_info; end interface
  interface fdet_slater_pending; module procedure read_pending; end interface
  interface fdet_slater_inversions; module procedure read_inversions; end interface
  interface fdet_slater_drift; module procedure read_drift; end interface
  interface fdet_slater_refresh; module procedure refresh; end interface
  interface fdet_slater_gather; module procedure gather; end interface
  interface fdet_slater_packed_bytes; module procedure packed_bytes; end interface
  interface fdet_slater_pack; module procedure pack_walkers; end interface
  interface fdet_slater_unpack; module procedure unpack_walkers; end interface
  interface fdet_packed_describe; module procedure packed_describe; end interface

contains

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
#define SHAPE_TYPE fdet_slater_shape
#define AMPLITUDE 'det'
#define LOGARITHM logabsdet
#define MOVES_ROWS
#define KEEPS_INVERSES
#define OPTIONS_TYPE fdet_slater_options
#include "population.inc"
end module
