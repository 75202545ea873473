! The calls on a Pfaffian state that take no array of its scalar type.
module fermidet_pfaffian_states
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_pfaffian_c, only: fdet_pfaffian, fdet_pfaffian_options, fdet_pfaffian_shape, &
                                 c_slog => fdet_pfaffian_slogpf, c_create => fdet_pfaffian_create, &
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

  interface fdet_pfaffian_create; module procedure create; end interface
  interface fdet_pfaffian_destroy; module procedure destroy; end interface
  interface fdet_pfaffian_describe; module procedure describe; end interface
  interface fdet_pfaffian_accept; module procedure accept; end interface
  interface fdet_pfaffian_flush; module procedure flush_window; end interface
  interface fdet_pfaffian_info; module procedure read_info; end interface
  interface fdet_pfaffian_pending; module procedure read_pending; end interface
  interface fdet_pfaffian_inversions; module procedure read_inversions; end interface
  interface fdet_pfaffian_drift; module procedure read_drift; end interface
  interface fdet_pfaffian_refresh; module procedure refresh; end interface
  interface fdet_pfaffian_gather; module procedure gather; end interface
  interface fdet_pfaffian_packed_bytes; module procedure packed_bytes; end interface
  interface fdet_pfaffian_pack; module procedure pack_walkers; end interface
  interface fdet_pfaffian_unpack; module procedure unpack_walkers; end interface
  interface fdet_pfaffian_slogpf; module procedure slog_real, slog_complex; end interface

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

#define STATE pfaffian
#define STATE_TYPE fdet_pfaffian
#define BEGIN_STATE begin_pfaffian
#define SHAPE_TYPE fdet_pfaffian_shape
#define AMPLITUDE 'pf'
#define LOGARITHM logabspf
#define MOVES_ROWS
#define KEEPS_INVERSES
#define OPTIONS_TYPE fdet_pfaffian_options
#include "population.inc"
end module
