! The body of a module of the operations on a lattice that take arrays of its scalar type, NUMBER(wp).
use, intrinsic :: iso_c_binding, only: c_double, c_int32_t
use fermidet_arguments
use fermidet_lattice_arguments
use fermidet_lattice_c, only: c_log_derivatives => fdet_lattice_log_derivatives, c_ratios => fdet_lattice_ratios, &
                              c_parameters => fdet_lattice_parameters, c_propose => fdet_lattice_propose
use fermidet_lattice_types
use fermidet_layouts
use fermidet_types
implicit none
private
public :: fdet_lattice_load, fdet_lattice_ratios, fdet_lattice_propose, fdet_lattice_parameters
public :: fdet_lattice_log_derivatives

interface fdet_lattice_load; module procedure load; end interface
interface fdet_lattice_ratios; module procedure list_ratios; end interface
interface fdet_lattice_propose; module procedure propose; end interface
interface fdet_lattice_parameters; module procedure read_parameters; end interface
interface fdet_lattice_log_derivatives; module procedure log_derivatives; end interface

contains

integer function load(lattice, occupied, orbitals, jastrow, transposed) result(status)
  type(fdet_lattice), intent(in) :: lattice
  logical, intent(in), target, optional :: occupied(:, :)
  NUMBER(wp), intent(in), target :: orbitals(:, :)
  real(c_double), intent(in), target, optional :: jastrow(:, :)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_lattice_shape) :: shape
  type(fdet_batch) :: blocks(FDET_MAX_BLOCKS)
  call begin_lattice(args, 'load', lattice, shape)
  blocks = blocks_from(args, 'orbitals', shape, layout(orbitals), transposed)
  status = load_parts(args, lattice, occupied, blocks, jastrow)
end function

integer function list_ratios(lattice, moves, ratios) result(status)
  type(fdet_lattice), intent(in) :: lattice
  integer(c_int32_t), intent(in), target :: moves(..)
  NUMBER(wp), intent(inout), target :: ratios(:, :)
  type(arguments), target :: args
  type(fdet_moves) :: list
  type(fdet_batch), pointer :: results
  call begin_lattice(args, 'ratios', lattice)
  list = moves_from(args, moves)
  results => view_from(args, 'ratios', layout(ratios), VECTOR)
  status = args%status
  if (status == FDET_OK) status = noted(c_ratios(lattice%handle, list, results))
end function

integer function propose(lattice, moves, ratios) result(status)
  type(fdet_lattice), intent(in) :: lattice
  integer(c_int32_t), intent(in), target :: moves(..)
  NUMBER(wp), intent(inout), target :: ratios(:)
  type(arguments), target :: args
  type(fdet_moves) :: list
  type(fdet_batch), pointer :: results
  call begin_lattice(args, 'propose', lattice)
  list = moves_from(args, moves)
  results => view_from(args, 'ratios', layout(ratios), SCALAR)
  status = args%status
  if (status == FDET_OK) status = noted(c_propose(lattice%handle, list, results))
end function

integer function read_parameters(lattice, orbitals, jastrow, transposed) result(status)
  type(fdet_lattice), intent(in) :: lattice
  NUMBER(wp), intent(inout), target :: orbitals(:, :)
  real(c_double), intent(inout), target, optional :: jastrow(:, :)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_lattice_shape) :: shape
  type(fdet_batch) :: blocks(FDET_MAX_BLOCKS)
  type(fdet_batch), pointer :: couplings
  call begin_lattice(args, 'parameters', lattice, shape)
  blocks = blocks_from(args, 'orbitals', shape, layout(orbitals), transposed)
  couplings => null()
  if (present(jastrow)) couplings => view_from(args, 'jastrow', layout(jastrow), MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_parameters(lattice%handle, blocks, couplings))
end function

integer function log_derivatives(lattice, out, transposed) result(status)
  type(fdet_lattice), intent(in) :: lattice
  NUMBER(wp), intent(inout), target :: out(:, :, :)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_lattice_shape) :: shape
  type(fdet_batch) :: blocks(FDET_MAX_BLOCKS)
  call begin_lattice(args, 'log_derivatives', lattice, shape)
  blocks = blocks_from(args, 'out', shape, layout(out), transposed)
  status = args%status
  if (status == FDET_OK) status = noted(c_log_derivatives(lattice%handle, blocks))
end function
