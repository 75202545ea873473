! The body of a module of the operations on a sum of determinants that take arrays of its scalar type, NUMBER(wp).
use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t
use fermidet_arguments
use fermidet_expansion_arguments
use fermidet_expansion_c, only: c_load => fdet_expansion_load, c_propose => fdet_expansion_propose, &
                                c_update => fdet_expansion_update, c_ratios => fdet_expansion_ratios, &
                                c_row_ratios => fdet_expansion_row_ratios, c_orbitals => fdet_expansion_orbitals, &
                                c_inverse_row => fdet_expansion_inverse_row, &
                                c_log_derivatives => fdet_expansion_log_derivatives, fdet_expansion_options
use fermidet_layouts
use fermidet_types
implicit none
private
public :: fdet_expansion_create, fdet_expansion_load, fdet_expansion_propose, fdet_expansion_update
public :: fdet_expansion_ratios, fdet_expansion_row_ratios, fdet_expansion_inverse_row, fdet_expansion_orbitals
public :: fdet_expansion_log_derivatives

interface fdet_expansion_create; module procedure create; end interface
interface fdet_expansion_load; module procedure load; end interface
interface fdet_expansion_propose; module procedure propose; end interface
interface fdet_expansion_update; module procedure update; end interface
interface fdet_expansion_ratios; module procedure ratios_at_row; end interface
interface fdet_expansion_row_ratios; module procedure row_ratios; end interface
interface fdet_expansion_inverse_row; module procedure inverse_row; end interface
interface fdet_expansion_orbitals; module procedure read_orbitals; end interface
interface fdet_expansion_log_derivatives; module procedure log_derivatives; end interface

contains

! The sum is on the host, and is copied in any case, so it may be any section.
integer function create(context, species, terms, coefficients, walkers, expansion, options) result(status)
  type(fdet_context), intent(in) :: context
  type(fdet_species_lists), intent(in) :: species(:)
  integer(c_int32_t), intent(in), contiguous :: terms(:, :)
  NUMBER(wp), intent(in), contiguous, target :: coefficients(:)
  integer, intent(in) :: walkers
  type(fdet_expansion), intent(out) :: expansion
  type(fdet_expansion_options), intent(in), optional :: options
  type(array_layout) :: found
  found = layout(coefficients)
  status = create_from(context, found%type, species, terms, coefficients, walkers, expansion, options)
end function

integer function load(expansion, species, orbitals, walkers, transposed) result(status)
  type(fdet_expansion), intent(in) :: expansion
  integer, intent(in) :: species
  NUMBER(wp), intent(in), target :: orbitals(:, :, :)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: list
  type(fdet_batch), pointer :: from
  call begin_expansion(args, 'load', expansion, species)
  list => list_from(args, walkers)
  from => view_from(args, 'orbitals', layout(orbitals), MATRIX, transposed)
  status = args%status
  if (status == FDET_OK) status = noted(c_load(expansion%handle, species - 1_c_int64_t, from, list))
end function

! The arguments that all calls on a single row have.
subroutine take_row(args, row, values, ratios, transposed, index, vectors, results)
  type(arguments), intent(inout), target :: args
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), target, optional :: ratios(..)
  logical, intent(in), optional :: transposed
  type(fdet_index), pointer, intent(out) :: index
  type(fdet_batch), pointer, intent(out) :: vectors, results
  index => lines_from(args, 'row', row, block=.false.)
  vectors => view_from(args, 'values', layout(values), VECTOR_OR_MATRIX, transposed)
  results => null()
  if (present(ratios)) results => view_from(args, 'ratios', layout(ratios), SCALAR_OR_VECTOR)
end subroutine

integer function propose(expansion, species, row, values, ratios, transposed) result(status)
  type(fdet_expansion), intent(in) :: expansion
  integer, intent(in) :: species
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratios(..)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: vectors, results
  call begin_expansion(args, 'propose', expansion, species)
  call take_row(args, row, values, ratios, transposed, index, vectors, results)
  status = args%status
  if (status == FDET_OK) status = noted(c_propose(expansion%handle, species - 1_c_int64_t, index, vectors, results))
end function

integer function update(expansion, species, row, values, ratios, mask, committed, force, transposed) result(status)
  type(fdet_expansion), intent(in) :: expansion
  integer, intent(in) :: species
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target, optional :: ratios(..)
  logical, intent(in), target, optional :: mask(:)
  logical, intent(inout), target, optional :: committed(:)
  logical, intent(in), optional :: force, transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: vectors, results
  type(fdet_mask), pointer :: wanted, done
  call begin_expansion(args, 'update', expansion, species)
  call take_row(args, row, values, ratios, transposed, index, vectors, results)
  wanted => mask_from(args, 'mask', mask, args%walkers)
  done => mask_from(args, 'committed', committed, args%walkers)
  status = args%status
  if (status == FDET_OK) status = noted(c_update(expansion%handle, species - 1_c_int64_t, index, vectors, results, &
                                                 wanted, done, flag(force, FDET_FORCE)))
end function

integer function ratios_at_row(expansion, species, row, values, ratios, walkers, transposed) result(status)
  type(fdet_expansion), intent(in) :: expansion
  integer, intent(in) :: species
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(..)
  integer(c_int32_t), intent(in), target, optional :: walkers(:)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_index), pointer :: list, index
  type(fdet_batch), pointer :: vectors, results
  call begin_expansion(args, 'ratios', expansion, species)
  list => list_from(args, walkers)
  call take_row(args, row, values, ratios, transposed, index, vectors, results)
  status = args%status
  if (status == FDET_OK) &
    status = noted(c_ratios(expansion%handle, species - 1_c_int64_t, index, vectors, results, list))
end function

integer function row_ratios(expansion, species, values, ratios, transposed) result(status)
  type(fdet_expansion), intent(in) :: expansion
  integer, intent(in) :: species
  NUMBER(wp), intent(in), target :: values(..)
  NUMBER(wp), intent(inout), target :: ratios(:, :, :)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: vectors, results
  call begin_expansion(args, 'row_ratios', expansion, species)
  vectors => view_from(args, 'values', layout(values), MATRIX_OR_STACK, transposed)
  results => view_from(args, 'ratios', layout(ratios), MATRIX)
  status = args%status
  if (status == FDET_OK) status = noted(c_row_ratios(expansion%handle, species - 1_c_int64_t, vectors, results))
end function

integer function inverse_row(expansion, species, row, out) result(status)
  type(fdet_expansion), intent(in) :: expansion
  integer, intent(in) :: species
  integer(c_int32_t), intent(in), target :: row(..)
  NUMBER(wp), intent(inout), target :: out(:, :)
  type(arguments), target :: args
  type(fdet_index), pointer :: index
  type(fdet_batch), pointer :: to
  call begin_expansion(args, 'inverse_row', expansion, species)
  index => lines_from(args, 'row', row, block=.false.)
  to => view_from(args, 'out', layout(out), VECTOR)
  status = args%status
  if (status == FDET_OK) status = noted(c_inverse_row(expansion%handle, species - 1_c_int64_t, index, to))
end function

integer function read_orbitals(expansion, species, out, transposed) result(status)
  type(fdet_expansion), intent(in) :: expansion
  integer, intent(in) :: species
  NUMBER(wp), intent(inout), target :: out(:, :, :)
  logical, intent(in), optional :: transposed
  type(arguments), target :: args
  type(fdet_batch), pointer :: to
  call begin_expansion(args, 'orbitals', expansion, species)
  to => view_from(args, 'out', layout(out), MATRIX, transposed)
  status = args%status
  if (status == FDET_OK) status = noted(c_orbitals(expansion%handle, species - 1_c_int64_t, to))
end function

integer function log_derivatives(expansion, out) result(status)
  type(fdet_expansion), intent(in) :: expansion
  NUMBER(wp), intent(inout), target :: out(:, :)
  type(arguments), target :: args
  type(fdet_batch), pointer :: to
  call begin_expansion(args, 'log_derivatives', expansion)
  to => view_from(args, 'out', layout(out), VECTOR)
  status = args%status
  if (status == FDET_OK) status = noted(c_log_derivatives(expansion%handle, to))
end function
