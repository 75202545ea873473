! The body of a module of the Pfaffian's operations on arrays of type NUMBER(wp).
use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int32_t, c_int64_t, c_ptr
use fermidet_arguments
use fermidet_layouts
use fermidet_pfaffian_c, only: fdet_pfaffian, c_slogpf => fdet_slogpf, c_pf => fdet_pf, &
                               c_skew_invert => fdet_skew_invert, c_load => fdet_pfaffian_load, &
                               c_propose => fdet_pfaffian_propose, c_propose_rows => fdet_pfaffian_propose_rows, &
                               c_update => fdet_pfaffian_update, c_ratios => fdet_pfaffian_ratios, &
                               c_row_ratios => fdet_pfaffian_row_ratios, c_inverse_row => fdet_pfaffian_inverse_row, &
                               c_matrix => fdet_pfaffian_matrix, c_inverse => fdet_pfaffian_inverse, &
                               c_sweep => fdet_pfaffian_sweep, c_ratio_table => fdet_pfaffian_ratio_table, &
                               c_inverse_rows => fdet_pfaffian_inverse_rows
use fermidet_pfaffian_flags
use fermidet_pfaffian_states, only: begin_pfaffian
use fermidet_types
implicit none
private
public :: fdet_slogpf, fdet_pf, fdet_skew_invert, fdet_pfaffian_load, fdet_pfaffian_propose, &
          fdet_pfaffian_propose_rows, fdet_pfaffian_update, fdet_pfaffian_ratios, fdet_pfaffian_row_ratios, &
          fdet_pfaffian_inverse_row, fdet_pfaffian_matrix, fdet_pfaffian_inverse, fdet_pfaffian_sweep, &
          fdet_pfaffian_ratio_table, fdet_pfaffian_inverse_rows

interface fdet_slogpf; module procedure slogpf; end interface
interface fdet_pf; module procedure plain_pf; end interface
interface fdet_skew_invert; module procedure skew_invert; end interface
interface fdet_pfaffian_load; module procedure pfaffian_load; end interface
interface fdet_pfaffian_propose; module procedure pfaffian_propose; end interface
interface fdet_pfaffian_propose_rows; module procedure pfaffian_propose_rows; end interface
interface fdet_pfaffian_update; module procedure pfaffian_update; end interface
interface fdet_pfaffian_ratios; module procedure pfaffian_ratios; end interface
interface fdet_pfaffian_row_ratios; module procedure pfaffian_row_ratios; end interface
interface fdet_pfaffian_inverse_row; module procedure pfaffian_inverse_row; end interface
interface fdet_pfaffian_inverse_rows; module procedure pfaffian_inverse_rows; end interface
interface fdet_pfaffian_ratio_table; module procedure pfaffian_ratio_table; end interface
interface fdet_pfaffian_sweep; module procedure pfaffian_sweep_float32, pfaffian_sweep_float64; end interface
interface fdet_pfaffian_matrix; module procedure pfaffian_matrix; end interface
interface fdet_pfaffian_inverse; module procedure pfaffian_inverse; end interface

contains

#include "skew_matrices.inc"

#include "pfaffian_moves.inc"
