! The operations on a sum of determinants that take no array of its scalar type.
module fermidet_expansion_states
  use, intrinsic :: iso_c_binding
  use fermidet_arguments
  use fermidet_expansion_arguments
  use fermidet_expansion_c, only: c_accept => fdet_expansion_accept, c_describe => fdet_expansion_describe, &
                                  c_destroy => fdet_expansion_destroy, c_gather => fdet_expansion_gather, &
                                  c_info => fdet_expansion_info, c_inversions => fdet_expansion_inversions, &
                                  c_pack => fdet_expansion_pack, c_packed_bytes => fdet_expansion_packed_bytes, &
                                  c_slog => fdet_expansion_slogpsi, c_unpack => fdet_expansion_unpack, &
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
  interface fdet_expansion_slogpsi; module procedure slog_real, slog_complex; end interface
  interface fdet_expansion_info; module procedure read_info; end interface
  interface fdet_expansion_inversions; module procedure read_inversions; end interface
  interface fdet_expansion_gather; module procedure gather; end interface
  interface fdet_expansion_packed_bytes; module procedure packed_bytes; end interface
  interface fdet_expansion_pack; module procedure pack_walkers; end interface
  interface fdet_expansion_unpack; module procedure unpack_walkers; end interface

contains

#define STATE expansion
#define STATE_TYPE fdet_expansion
#define BEGIN_STATE begin_expansion
#define SHAPE_TYPE fdet_expansion_shape
#define AMPLITUDE 'psi'
#define LOGARITHM logabspsi
#define MOVES_ROWS
#include "population.inc"
end module
