! The body of a module of the operations on arrays of type NUMBER(wp).
use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int32_t, c_int64_t, c_loc, c_ptr
use fermidet_arguments
use fermidet_c, only: c_invert => fdet_invert, c_slogdet => fdet_slogdet, c_lu_factor => fdet_lu_factor, &
                      c_lu_solve => fdet_lu_solve, c_lu_invert => fdet_lu_invert, c_lu_logdet => fdet_lu_logdet, &
                      c_geam => fdet_geam, c_convert => fdet_convert, c_load => fdet_slater_load, &
                      c_propose => fdet_slater_propose, c_propose_rows => fdet_slater_propose_rows, &
                      c_propose_columns => fdet_slater_propose_columns, c_update => fdet_slater_update, &
                      c_sweep => fdet_slater_sweep, c_ratios => fdet_slater_ratios, &
                      c_row_ratios => fdet_slater_row_ratios, c_ratio_table => fdet_slater_ratio_table, &
                      c_inverse_row => fdet_slater_inverse_row, c_inverse_rows => fdet_slater_inverse_rows, &
                      c_matrix => fdet_slater_matrix, c_inverse => fdet_slater_inverse, &
                      c_load_inverse => fdet_slater_load_inverse, c_bind => fdet_slater_bind, &
                      c_begin_move => fdet_slater_begin_move, c_end_move => fdet_slater_end_move, &
                      c_next_move => fdet_slater_next_move
use fermidet_layouts
use fermidet_types
implicit none
private
public :: fdet_invert, fdet_slogdet, fdet_lu_factor, fdet_lu_solve, fdet_lu_invert, fdet_lu_logdet, fdet_geam, &
          fdet_convert, fdet_slater_load, fdet_slater_propose, fdet_slater_propose_rows, fdet_slater_propose_columns, &
          fdet_slater_update, fdet_slater_sweep, fdet_slater_ratios, fdet_slater_row_ratios, fdet_slater_ratio_table, &
          fdet_slater_inverse_row, fdet_slater_inverse_rows, fdet_slater_matrix, fdet_slater_inverse, &
          fdet_slater_bind, fdet_slater_begin_move, fdet_slater_end_move

interface fdet_invert; module procedure invert; end interface
interface fdet_slogdet; module procedure slogdet; end interface
interface fdet_lu_factor; module procedure lu_factor; end interface
interface fdet_lu_solve; module procedure lu_solve; end interface
interface fdet_lu_invert; module procedure lu_invert; end interface
interface fdet_lu_logdet; module procedure lu_logdet; end interface
interface fdet_geam; module procedure geam; end interface
interface fdet_convert; module procedure copy, convert; end interface
interface fdet_slater_load; module procedure load; end interface
interface fdet_slater_propose; module procedure propose; end interface
interface fdet_slater_propose_rows; module procedure propose_rows; end interface
interface fdet_slater_propose_columns; module procedure propose_columns; end interface
interface fdet_slater_update; module procedure update; end interface
interface fdet_slater_sweep; module procedure sweep_float32, sweep_float64; end interface
interface fdet_slater_ratios; module procedure ratios_at_row; end interface
interface fdet_slater_row_ratios; module procedure row_ratios; end interface
interface fdet_slater_ratio_table; module procedure ratio_table; end interface
interface fdet_slater_inverse_row; module procedure inverse_row; end interface
interface fdet_slater_inverse_rows; module procedure inverse_rows; end interface
interface fdet_slater_matrix; module procedure read_matrix; end interface
interface fdet_slater_inverse; module procedure read_inverse; end interface
interface fdet_slater_bind; module procedure bind_inverses; end interface
interface fdet_slater_begin_move; module procedure begin_move; end interface
interface fdet_slater_end_move; module procedure end_move; end interface

contains

function view_of(args, name, array, form, transposed) result(view)
  type(arguments), intent(inout), target :: args
  character(*), intent(in) :: name
  NUMBER(wp), intent(in), target, optional :: array(..)
  integer, intent(in) :: form(2)
  logical, intent(in), optional :: transposed
  type(fdet_batch), pointer :: view
  view => null()
  if (present(array)) view => view_from(args, name, layout(array), form, transposed)
end function

#include "matrices.inc"
#include "slater.inc"
#include "borrow.inc"
